// c = a b, in tiles. A work-group of GROUP_X by GROUP_Y items steps through the depth DEPTH at a time, with a tile of
// each factor in local memory. Each item sums ROWS rows of one vector of WIDTH columns.
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define TILE_ROWS (GROUP_Y * ROWS)

typedef JOIN(float, WIDTH) lanes;

kernel void matmul_tiled(global const float* a, global const lanes* b, global lanes* c, int columns, int depth) {
    local float a_tile[TILE_ROWS][DEPTH];
    local lanes b_tile[DEPTH][GROUP_X];
    const int x = get_local_id(0), y = get_local_id(1);
    const int column = get_global_id(0), top = get_group_id(1) * TILE_ROWS, pitch = columns / WIDTH;

    lanes sums[ROWS];
#pragma unroll
    for (int row = 0; row < ROWS; ++row) sums[row] = 0;
    for (int start = 0; start < depth; start += DEPTH) {
        for (int row = y; row < TILE_ROWS; row += GROUP_Y) {
            for (int k = x; k < DEPTH; k += GROUP_X) a_tile[row][k] = a[(top + row) * depth + start + k];
        }
        for (int k = y; k < DEPTH; k += GROUP_Y) b_tile[k][x] = b[(start + k) * pitch + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < DEPTH; ++k) {
#pragma unroll
            for (int row = 0; row < ROWS; ++row) sums[row] += a_tile[y * ROWS + row][k] * b_tile[k][x];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#pragma unroll
    for (int row = 0; row < ROWS; ++row) c[(top + y * ROWS + row) * pitch + column] = sums[row];
}

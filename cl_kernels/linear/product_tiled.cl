// Matrix products for a GPU, and of integers. A group of SIDE x SIDE work-items makes a tile of TILE x TILE results. It
// takes DEPTH steps at a time through local memory, and meanwhile fetches the next ones into registers. Neighbouring
// work-items read along whichever axis of a matrix is contiguous.
//
// `batches` has three entries for each product: where A, B and the output start. With WINDOW, row i of A is what the
// window sees at pixel i, tap by tap. With WEIGHT_BITS, B is block-quantised, and its strides count values.
#include <clgraft/portable.h>
#include <clgraft/window.h>

#define ITEMS (SIDE * SIDE)
#define EACH (TILE / SIDE)
#define LOADS (TILE * DEPTH / ITEMS)
// A work-item has runs of four rows and columns: each is one wide read of local memory, without bank conflicts.
#define PLACE(lane, i) ((i) / 4 * 4 * SIDE + (lane)*4 + (i) % 4)
// The place across the tile, and the step, of a work-item's load number i.
#define ACROSS(along_depth, i) ((along_depth) ? (item + (i)*ITEMS) / DEPTH : (item + (i)*ITEMS) % TILE)
#define STEP(along_depth, i) ((along_depth) ? item % DEPTH : (item + (i)*ITEMS) / TILE)

#ifdef ZEROS_TYPE
#define ZERO_AT(at) (float)ZEROS_LOAD(zeros[(at) / BLOCK])
#else
#define ZERO_AT(at) (float)(1 << (WEIGHT_BITS - 1))
#endif
#ifdef WEIGHT_BITS
#define B_VALUE_AT(at) (b[(at)*WEIGHT_BITS / 8] >> (uint)((at)*WEIGHT_BITS % 8) & ((1 << WEIGHT_BITS) - 1))
#define B_AT(at) (((float)B_VALUE_AT(at) - ZERO_AT(at)) * SCALES_LOAD(scales[(at) / BLOCK]))
#else
#define B_AT(at) B_LOAD(b[at])
#endif

CLGRAFT_KERNEL void unit_product(CLGRAFT_GLOBAL const A_TYPE* CLGRAFT_RESTRICT a,
                                 CLGRAFT_GLOBAL const B_TYPE* CLGRAFT_RESTRICT b,
                                 CLGRAFT_GLOBAL const long* CLGRAFT_RESTRICT batches, CLGRAFT_OUTPUT, int row_count,
                                 int column_count, int depth, long a_stride, long a_step, long b_stride, long b_step,
                                 long output_stride
#if WINDOW
                                 , int channels, CLGRAFT_WINDOW
#endif
#ifdef WEIGHT_BITS
                                 , CLGRAFT_GLOBAL const SCALES_TYPE* CLGRAFT_RESTRICT scales
#endif
#ifdef ZEROS_TYPE
                                 , CLGRAFT_GLOBAL const ZEROS_TYPE* CLGRAFT_RESTRICT zeros
#endif
) {
    CLGRAFT_LOCAL CLGRAFT_ALIGNED(16) SUM a_tile[DEPTH][TILE + 4];
    CLGRAFT_LOCAL CLGRAFT_ALIGNED(16) SUM b_tile[DEPTH][TILE + 4];
    const int item = CLGRAFT_LOCAL_ID, lane_x = item % SIDE, lane_y = item / SIDE;
    const uint across = (column_count + TILE - 1) / TILE, down = (row_count + TILE - 1) / TILE;
    const uint group = CLGRAFT_GROUP_ID;
    const int first_column = group % across * TILE, first_row = group / across % down * TILE;
    batches += group / across / down * 3L;
    a += batches[0];
    b += batches[1];

    // Past the edges the last row or column is read again. Those results are not stored.
    long a_starts[LOADS], b_starts[LOADS];
#if WINDOW
    clgraft_corner corners[LOADS];
#endif
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
        const int row = min(first_row + ACROSS(A_ALONG_DEPTH, i), row_count - 1);
#if WINDOW
        CLGRAFT_FIND_CORNER(corners[i], row);
        a_starts[i] = CLGRAFT_PIXEL_AT(corners[i].image, corners[i].z, corners[i].y, corners[i].x) * a_stride;
#else
        a_starts[i] = row * a_stride;
#endif
        b_starts[i] = min(first_column + ACROSS(B_ALONG_DEPTH, i), column_count - 1) * b_stride;
    }

    SUM sums[EACH][EACH], a_next[LOADS], b_next[LOADS];
#pragma unroll
    for (int i = 0; i < EACH * EACH; ++i) sums[i / EACH][i % EACH] = 0;

    for (int start = 0; start < depth + DEPTH; start += DEPTH) {
#if WINDOW
        const int k = start + STEP(1, 0), tap = k / channels, line = tap / size_x, plane = line / size_y;
        const int z = plane * dilation_z, y = (line - plane * size_y) * dilation_y, x = (tap - line * size_x) * dilation_x;
        const long shift = CLGRAFT_PIXEL_AT(0, z, y, x) * a_stride + (k - tap * channels);
#endif
#pragma unroll
        for (int i = 0; i < LOADS; ++i) {
#if WINDOW
            const bool inside = k < depth && CLGRAFT_IS_INSIDE(corners[i].z + z, corners[i].y + y, corners[i].x + x);
            a_next[i] = inside ? A_LOAD(a[a_starts[i] + shift]) : 0;
#else
            const int a_k = start + STEP(A_ALONG_DEPTH, i);
            a_next[i] = a_k < depth ? A_LOAD(a[a_starts[i] + a_k * a_step]) : 0;
#endif
            const int b_k = start + STEP(B_ALONG_DEPTH, i);
            b_next[i] = b_k < depth ? B_AT((ulong)(b_starts[i] + b_k * b_step)) : 0;
        }
        // Local memory holds the steps before `start`.
        if (start > 0) {
            CLGRAFT_GPU_UNROLL
            for (int step = 0; step < DEPTH; ++step) {
                SUM a_values[EACH], b_values[EACH];
#pragma unroll
                for (int i = 0; i < EACH; ++i) {
                    a_values[i] = a_tile[step][PLACE(lane_y, i)];
                    b_values[i] = b_tile[step][PLACE(lane_x, i)];
                }
#pragma unroll
                for (int i = 0; i < EACH * EACH; ++i) sums[i / EACH][i % EACH] += a_values[i / EACH] * b_values[i % EACH];
            }
        }
        CLGRAFT_BARRIER();
#pragma unroll
        for (int i = 0; i < LOADS; ++i) {
            a_tile[STEP(A_ALONG_DEPTH, i)][ACROSS(A_ALONG_DEPTH, i)] = a_next[i];
            b_tile[STEP(B_ALONG_DEPTH, i)][ACROSS(B_ALONG_DEPTH, i)] = b_next[i];
        }
        CLGRAFT_BARRIER();
    }

    // The results go through local memory, DEPTH rows at a time. Neighbours then store neighbouring elements, and the
    // fused nodes are compiled once, not once for each register.
    for (int band = 0; band < TILE; band += DEPTH) {
#pragma unroll
        for (int i = 0; i < EACH; ++i) {
            const uint row = PLACE(lane_y, i) - band;
            if (row >= DEPTH) continue;
#pragma unroll
            for (int j = 0; j < EACH; ++j) a_tile[row][PLACE(lane_x, j)] = sums[i][j];
        }
        CLGRAFT_BARRIER();
#pragma unroll 1
        for (int i = 0; i < LOADS; ++i) {
            const int row = first_row + band + STEP(0, i), column = first_column + ACROSS(0, i);
            if (row < row_count && column < column_count)
                CLGRAFT_STORE(batches[2] + row * output_stride + column, (Y_VALUE)a_tile[STEP(0, i)][ACROSS(0, i)]);
        }
        CLGRAFT_BARRIER();
    }
}

// Matrix products for a CPU. A strip of six rows of A meets a panel of 16 columns of B in twelve AVX registers. A is
// read where it lies, and stays in the first cache while the panels of one block stream from the second.
//
// `batches` has three entries for each product: where A, the packed B and the output start. With WINDOW, row i of A is
// what the window sees at pixel i, tap by tap, and `zeros` stands in for the padding.
#include <clgraft/cpu.h>
#include <clgraft/window.h>

#define STRIP 6
#define MAX_PANELS 16

// These are macros because PoCL optimises a function before it inlines it, and the sums would then stay in memory.
#define STEP(height, k)                                                                                                \
    {                                                                                                                  \
        const float16 weights = clgraft_load16(k, panel);                                                              \
        _Pragma("unroll") for (int r = 0; r < height; ++r) sums[r] += rows[r][k] * weights;                            \
    }

// Each fourth step fetches from `ahead`, which then moves on by `pace`.
#define ACCUMULATE(height, run)                                                                                        \
    long k = 0;                                                                                                        \
    _Pragma("unroll 1") for (; k + 4 <= run; k += 4, ahead += pace) {                                                  \
        CLGRAFT_PREFETCH(ahead);                                                                                       \
        STEP(height, k) STEP(height, k + 1) STEP(height, k + 2) STEP(height, k + 3)                                    \
    }                                                                                                                  \
    _Pragma("unroll 1") for (; k < run; ++k) STEP(height, k)                                                           \
    panel += run * 16;

#if WINDOW
// Where no row meets the padding at the sides, the taps along x are one run of memory.
#define MULTIPLY(height)                                                                                               \
    for (int z = 0; z < size_z * dilation_z; z += dilation_z) {                                                        \
        for (int y = 0; y < size_y * dilation_y; y += dilation_y) {                                                    \
            for (int x = 0; x < (in_one_run ? 1 : size_x * dilation_x); x += dilation_x) {                             \
                const long shift = CLGRAFT_PIXEL_AT(0, z, y, x) * a_stride, run = in_one_run ? size_x * depth : depth; \
                global const float* rows[STRIP];                                                                       \
                _Pragma("unroll") for (int r = 0; r < height; ++r) {                                                   \
                    const bool inside = CLGRAFT_IS_INSIDE(corners[r].z + z, corners[r].y + y, corners[r].x + x);       \
                    rows[r] = inside ? a + (starts[r] + shift) : zeros;                                                \
                }                                                                                                      \
                ACCUMULATE(height, run)                                                                                \
            }                                                                                                          \
        }                                                                                                              \
    }
#else
#define MULTIPLY(height)                                                                                               \
    global const float* rows[STRIP];                                                                                   \
    _Pragma("unroll") for (int r = 0; r < height; ++r) rows[r] = a + starts[r];                                        \
    ACCUMULATE(height, depth)
#endif

#define MULTIPLY_BLOCK(height)                                                                                         \
    for (int p = 0; p < block_width; ++p) {                                                                            \
        const long pace = ahead < ahead_end ? 64 / sizeof(B_TYPE) : 0;                                                 \
        float16 sums[STRIP];                                                                                           \
        _Pragma("unroll") for (int r = 0; r < height; ++r) sums[r] = 0;                                                \
        MULTIPLY(height)                                                                                               \
        _Pragma("unroll") for (int r = 0; r < height; ++r) tile[r][p] = sums[r];                                       \
    }

#if WINDOW
#define WINDOW_PARAMETERS , global const float* restrict zeros, CLGRAFT_WINDOW
#define WINDOW_ARGUMENTS , zeros, CLGRAFT_PASS_WINDOW
#else
#define WINDOW_PARAMETERS
#define WINDOW_ARGUMENTS
#endif
#define PARAMETERS                                                                                                     \
    global const float* restrict a, global const B_TYPE* restrict b, global const long* restrict batches,              \
        CLGRAFT_OUTPUT, int batch_count, int row_count, int column_count, int panels_in_block, long depth,             \
        long panel_size, long a_stride, long output_stride WINDOW_PARAMETERS

// A share is measured in panels times strips, since the last block may be narrow.
CLGRAFT_OUT_OF_LINE void unit_multiply(long first, long last, PARAMETERS) {
    const int panels = (column_count + 15) / 16, blocks = (panels + panels_in_block - 1) / panels_in_block;
    const int strips = (row_count + STRIP - 1) / STRIP;
    const long batch_cost = (long)panels * strips, block_cost = (long)panels_in_block * strips;
    float16 tile[STRIP][MAX_PANELS];

    for (long at = first / batch_cost * blocks + first % batch_cost / block_cost;; ++at) {
        const long batch = at / blocks;
        const int block = at - batch * blocks, first_panel = block * panels_in_block;
        const long before = batch * batch_cost + block * block_cost;
        if (before >= last) break;
        const int block_width = min(panels_in_block, panels - first_panel);
        const int first_strip = (max(first - before, 0L) + block_width - 1) / block_width;
        const int last_strip = min((last - before + block_width - 1) / block_width, (long)strips);
        global const B_TYPE* const first_of_block = b + batches[batch * 3 + 1] + first_panel * panel_size;
        // Weights come from main memory. The next block's are fetched while this one is at work.
        global const B_TYPE* ahead = first_of_block + block_width * panel_size;
        global const B_TYPE* const ahead_end = ahead + (strips > 2 ? block_width * panel_size : 0);

        for (int strip = first_strip; strip < last_strip; ++strip) {
            const int first_row = strip * STRIP, height = min(STRIP, row_count - first_row);
            long starts[STRIP];
#if WINDOW
            clgraft_corner corners[STRIP];
            bool in_one_run = dilation_x == 1 && a_stride == depth;
#pragma unroll 1
            for (int r = 0; r < STRIP; ++r) {
                clgraft_corner corner;
                CLGRAFT_FIND_CORNER(corner, min(first_row + r, row_count - 1));
                corners[r] = corner;
                starts[r] = batches[batch * 3] + CLGRAFT_PIXEL_AT(corner.image, corner.z, corner.y, corner.x) * a_stride;
                in_one_run &= corner.x >= 0 && corner.x + size_x <= input_x;
            }
#else
#pragma unroll
            for (int r = 0; r < STRIP; ++r) starts[r] = batches[batch * 3] + min(first_row + r, row_count - 1) * a_stride;
#endif
            global const B_TYPE* panel = first_of_block;
            if (height > 4) {
                MULTIPLY_BLOCK(6)
            } else {
                // Fewer rows would only wait for the latency of their sums.
                MULTIPLY_BLOCK(4)
            }
            const int width = min(block_width * 16, column_count - first_panel * 16);
            const long index = batches[batch * 3 + 2] + first_row * output_stride + first_panel * 16;
#pragma unroll 1
            for (int r = 0; r < height; ++r) CLGRAFT_STORE_N(index + r * output_stride, (const float*)tile[r], width);
        }
    }
}

kernel void unit_product(PARAMETERS) {
    const long cost = (long)batch_count * ((column_count + 15) / 16) * ((row_count + STRIP - 1) / STRIP);
    unit_multiply(CLGRAFT_SHARE(cost, 0), CLGRAFT_SHARE(cost, 1), a, b, batches, CLGRAFT_PASS_OUTPUT, batch_count,
                  row_count, column_count, panels_in_block, depth, panel_size, a_stride, output_stride WINDOW_ARGUMENTS);
}

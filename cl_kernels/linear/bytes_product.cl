// The sums of (a - zero) b. A strip of six rows of A is copied, with what its windows see, and then meets the
// panels of one block. The arguments are as in product_packed.cl.
#include <clgraft/bytes.inc>
#include <clgraft/window.h>

#define STRIP 6
#define MAX_PANELS 16
// The odd pitch keeps the rows in different sets of the cache.
#define PITCH (MAX_DEPTH + 320)

typedef uchar16 __attribute__((aligned(1), may_alias)) unit_bytes;
typedef int __attribute__((may_alias)) unit_word;

CLGRAFT_FUNCTION void unit_copy(uchar* to, global const uchar* from, long count) {
    if (count < 16) {
#pragma unroll 1
        for (long i = 0; i < count; ++i) to[i] = from[i] ^ A_FLIP;
        return;
    }
#define COPY_16(at) *(unit_bytes*)(to + (at)) = *(global const unit_bytes*)(from + (at)) ^ (uchar)A_FLIP
#pragma unroll 2
    for (long i = 0; i < count - 16; i += 16) COPY_16(i);
    COPY_16(count - 16);
}

#if WINDOW
#define WINDOW_PARAMETERS , CLGRAFT_WINDOW
#define WINDOW_ARGUMENTS , CLGRAFT_PASS_WINDOW

// What the window sees at a pixel. The padding stands for zero.
CLGRAFT_FUNCTION void unit_gather(uchar* to, global const uchar* a, int pixel, uchar zero, long depth,
                                  long a_stride, CLGRAFT_WINDOW) {
    clgraft_corner corner;
    CLGRAFT_FIND_CORNER(corner, pixel);
    // Where no tap meets the padding at the sides, those along x are one run of memory.
    const bool in_one_run = dilation_x == 1 && a_stride == depth && corner.x >= 0 && corner.x + size_x <= input_x;
    const long run = in_one_run ? size_x * depth : depth;
    for (int z = corner.z; z < corner.z + size_z * dilation_z; z += dilation_z) {
        for (int y = corner.y; y < corner.y + size_y * dilation_y; y += dilation_y) {
            for (int x = corner.x; x < corner.x + (in_one_run ? 1 : size_x * dilation_x); x += dilation_x, to += run) {
                if (CLGRAFT_IS_INSIDE(z, y, x)) {
                    unit_copy(to, a + CLGRAFT_PIXEL_AT(corner.image, z, y, x) * a_stride, run);
                } else {
                    CLGRAFT_VECTOR_LOOP
                    for (long i = 0; i < run; ++i) to[i] = zero;
                }
            }
        }
    }
}
#else
#define WINDOW_PARAMETERS
#define WINDOW_ARGUMENTS
#endif

#define PARAMETERS                                                                                                     \
    global const uchar* restrict a, global const int16* restrict b, global const long* restrict batches, CLGRAFT_OUTPUT, \
        int batch_count, int row_count, int column_count, int panels_in_block, long depth, long total_depth,           \
        long panel_size, long a_stride, long output_stride, global const uchar* restrict a_zero WINDOW_PARAMETERS

#define STEP(height, group, place)                                                                                     \
    {                                                                                                                  \
        const unit_word* const words = rows + (place);                                                                 \
        CLGRAFT_PREFETCH((group) + 32);                                                                                \
        LOAD_GROUP(group);                                                                                             \
        _Pragma("unroll") for (int r = 0; r < height; ++r) DOT(sums[r], words[r * PITCH / 4]);                         \
    }

// The sums take nearly all registers, and keep them only in a function of their own.
#define MULTIPLY(name, height)                                                                                         \
    CLGRAFT_OUT_OF_LINE void name(const unit_word* rows, global const int16* panel, long groups, uint zero, int16* tile) { \
        const int16 first_sums = as_int16(as_uint16(panel[groups]) * -zero);                                           \
        SUMS(sums[height]);                                                                                            \
        _Pragma("unroll") for (int r = 0; r < height; ++r) SET(sums[r], first_sums);                                   \
        _Pragma("unroll 1") for (long k = 0; k < groups; ++k) STEP(height, panel + k, k)                               \
        _Pragma("unroll 1") for (long i = 0; DOT_BITS == 0 && i < EXTRA_COUNT(panel, groups); ++i)                     \
            STEP(height, EXTRA_GROUPS(panel, groups) + i, EXTRA_PLACES(panel, groups)[i])                              \
        _Pragma("unroll") for (int r = 0; r < height; ++r) tile[r * MAX_PANELS] = GET(sums[r]);                        \
    }
MULTIPLY(unit_whole_strip, STRIP)
MULTIPLY(unit_short_strip, 2)

CLGRAFT_OUT_OF_LINE void unit_multiply(long first, long last, PARAMETERS) {
    const int panels = (column_count + 15) / 16, blocks = (panels + panels_in_block - 1) / panels_in_block;
    const int strips = (row_count + STRIP - 1) / STRIP;
    const long batch_cost = (long)panels * strips, block_cost = (long)panels_in_block * strips;
    const long groups = (total_depth + 3) / 4;
    const uchar zero = *a_zero ^ A_FLIP;
    uchar rows[STRIP][PITCH] CLGRAFT_ALIGNED(64);
    int16 tile[STRIP][MAX_PANELS];
    for (int i = 0; i < STRIP * 3; ++i) rows[i / 3][total_depth + i % 3] = 0;

    for (long at = first / batch_cost * blocks + first % batch_cost / block_cost;; ++at) {
        const long batch = at / blocks;
        const int block = at - batch * blocks, first_panel = block * panels_in_block;
        const long before = batch * batch_cost + block * block_cost;
        if (before >= last) break;
        const int block_width = min(panels_in_block, panels - first_panel);
        const int first_strip = (max(first - before, 0L) + block_width - 1) / block_width;
        const int last_strip = min((last - before + block_width - 1) / block_width, (long)strips);
        for (int strip = first_strip; strip < last_strip; ++strip) {
            const int first_row = strip * STRIP, height = min(STRIP, row_count - first_row);
#pragma unroll 1
            for (int r = 0; r < (height > 2 ? STRIP : 2); ++r) {
                const int row = min(first_row + r, row_count - 1);
#if WINDOW
                unit_gather(rows[r], a + batches[batch * 3], row, zero, depth, a_stride, CLGRAFT_PASS_WINDOW);
#else
                unit_copy(rows[r], a + batches[batch * 3] + row * a_stride, depth);
#endif
            }
            for (int p = 0; p < block_width; ++p) {
                global const int16* panel = b + batches[batch * 3 + 1] + (first_panel + p) * panel_size;
                if (height > 2) unit_whole_strip((const unit_word*)rows, panel, groups, zero, tile[0] + p);
                if (height <= 2) unit_short_strip((const unit_word*)rows, panel, groups, zero, tile[0] + p);
            }
            const int width = min(block_width * 16, column_count - first_panel * 16);
            const long index = batches[batch * 3 + 2] + first_row * output_stride + first_panel * 16;
#pragma unroll 1
            for (int r = 0; r < height; ++r) CLGRAFT_STORE_N(index + r * output_stride, (const int*)tile[r], width);
        }
    }
}

kernel void unit_byte_product(PARAMETERS) {
    const long cost = (long)batch_count * ((column_count + 15) / 16) * ((row_count + STRIP - 1) / STRIP);
    unit_multiply(CLGRAFT_SHARE(cost, 0), CLGRAFT_SHARE(cost, 1), a, b, batches, CLGRAFT_PASS_OUTPUT, batch_count,
                  row_count, column_count, panels_in_block, depth, total_depth, panel_size, a_stride, output_stride,
                  a_zero WINDOW_ARGUMENTS);
}

// Matrix products for a CPU. A strip of rows of A meets WIDE panels of 16 columns of B in registers. The depth is taken a
// slab at a time: the strip's part stays in the first cache, while the block's panels stream from the second.
//
// `batches` has three entries for each product: where A, the packed B and the output start. With WINDOW, row i of A is
// what the window sees at pixel i, tap by tap. `padding` has what lies outside the image. With FILTERS, row i is
// instead the sum over the taps, channel by channel: see unit_filter_runs.
#include <clgraft/product_tiles.inc>
#include <clgraft/window.h>

#define MAX_PANELS 16
// The strips whose sums wait for the next slab.
#define BAND 36

#if WINDOW
#define WINDOW_PARAMETERS , CLGRAFT_WINDOW
#define WINDOW_ARGUMENTS , CLGRAFT_PASS_WINDOW
#define STRIDE_X stride_x
#define TAPS (size_z * size_y * size_x)

// Lists the runs of a strip from `begin` of the depth on, until `end` or a full list. Returns how far it got.
CLGRAFT_FUNCTION long unit_list_runs(unit_runs* list, global const A_TYPE* a, global const A_TYPE* padding, int first_row,
                                     int height, long begin, long end, long channels, long a_stride, CLGRAFT_WINDOW) {
    int fronts[STRIP], tops[STRIP], lefts[STRIP];
    long starts[STRIP];
    clgraft_corner corner;
    bool is_within_sides = true, is_within = true;
    const int line_end = output_x * stride_x - pad_x;
    CLGRAFT_FIND_CORNER(corner, first_row);
    long start = CLGRAFT_PIXEL_AT(corner.image, corner.z, corner.y, corner.x) * a_stride;
#pragma unroll 1
    for (int r = 0;;) {
        fronts[r] = corner.z, tops[r] = corner.y, lefts[r] = corner.x, starts[r] = start;
        is_within_sides &= corner.x >= 0 & corner.x + size_x <= input_x;
        is_within &= CLGRAFT_IS_INSIDE(corner.z, corner.y, corner.x) &
                     CLGRAFT_IS_INSIDE(corner.z + (size_z - 1) * dilation_z, corner.y + (size_y - 1) * dilation_y,
                                       corner.x + (size_x - 1) * dilation_x);
        if (++r == STRIP) break;
        if (r >= height) continue;
        start += stride_x * a_stride;
        if ((corner.x += stride_x) != line_end) continue;
        CLGRAFT_FIND_CORNER(corner, first_row + r);
        start = CLGRAFT_PIXEL_AT(corner.image, corner.z, corner.y, corner.x) * a_stride;
    }
    // Where no row meets the padding at the sides, the taps along x are one run of memory.
    const bool in_one_run = is_within_sides && dilation_x == 1 && a_stride == channels;
    const int across = in_one_run ? 1 : size_x;
    const long whole = in_one_run ? size_x * channels : channels;
    int z = 0, y = 0, x = 0;
    long skipped = 0;
    if (begin > 0) {
        const int taken = begin / whole;
        x = taken % across, y = taken / across % size_y, z = taken / across / size_y, skipped = begin % whole;
    }
    const int last_left = min(line_end - stride_x, input_x - 1 - (size_x - 1) * dilation_x);
    const bool is_one_line = lefts[STRIP - 1] - lefts[0] == (STRIP - 1) * stride_x;
    list->room = is_within && is_one_line ? (last_left - lefts[STRIP - 1]) / stride_x : -1;
    int count = 0;
    for (; begin < end && count < MAX_RUNS; skipped = 0) {
        unit_run* const run = list->items + count++;
        const int deep = z * dilation_z, down = y * dilation_y, right = x * dilation_x;
        const long shift = CLGRAFT_PIXEL_AT(0, deep, down, right) * a_stride + skipped;
#pragma clang loop unroll(disable) vectorize(disable)
        for (int r = 0; r < (is_within ? 0 : STRIP); ++r)
            run->rows[r] = CLGRAFT_IS_INSIDE(fronts[r] + deep, tops[r] + down, lefts[r] + right) ? a + (starts[r] + shift) : padding;
        if (is_within) CLGRAFT_EACH(r, STRIP) run->rows[r] = a + (starts[r] + shift);
        begin += run->length = min(whole - skipped, end - begin);
        if (++x < across) continue;
        x = 0;
        if (++y == size_y) y = 0, ++z;
    }
    list->count = count;
    return begin;
}
#else
#define WINDOW_PARAMETERS
#define WINDOW_ARGUMENTS
#define STRIDE_X 1
#define TAPS 1

CLGRAFT_FUNCTION long unit_list_runs(unit_runs* list, global const A_TYPE* a, global const A_TYPE* padding, int first_row,
                                     int height, long begin, long end, long channels, long a_stride) {
#pragma unroll
    for (int r = 0; r < STRIP; ++r) list->items[0].rows[r] = a + (first_row + min(r, height - 1)) * a_stride + begin;
    list->items[0].length = end - begin;
    list->count = 1;
    return end;
}
#endif

// Makes the list that of the strip which starts so many pixels further on, if it has the room.
CLGRAFT_FUNCTION bool unit_move_runs(unit_runs* list, int pixels, long pixel_stride) {
    if (!WINDOW || (list->room -= pixels) < 0) return false;
#pragma clang loop unroll(disable) vectorize(disable)
    for (int i = 0; i < list->count; ++i) CLGRAFT_EACH(r, STRIP) list->items[i].rows[r] += pixels * pixel_stride;
    return true;
}

// Fetches the runs of the next strip, which mostly lie so much further on.
CLGRAFT_FUNCTION void unit_expect_runs(const unit_runs* list, long distance) {
    for (int i = 0; i < (WINDOW ? list->count : 1); ++i) {
        const unit_run* const run = list->items + i;
#pragma unroll 1
        for (long k = 0; k < run->length && run->length >= 16; k += 64 / sizeof(A_TYPE))
            CLGRAFT_EACH(r, STRIP) CLGRAFT_PREFETCH(run->rows[r] + distance + k);
    }
}

#if FILTERS
#define FILTER_PARAMETERS global const float *restrict filters, global const float *restrict bias,
#define FILTER_ARGUMENTS filters, bias,
#else
#define FILTER_PARAMETERS
#define FILTER_ARGUMENTS
#endif

#define PARAMETERS                                                                                                     \
    global const A_TYPE* restrict a, global const A_TYPE* restrict padding, FILTER_PARAMETERS                          \
        global const B_TYPE* restrict b,                                                                               \
        global const long* restrict batches, CLGRAFT_OUTPUT, int batch_count, int row_count, int column_count,         \
        int panels_in_block, long channels, long depth, long slab, long panel_size, long a_stride,                     \
        long output_stride WINDOW_PARAMETERS

// A share is measured in panels times strips, since the last block may be narrow.
CLGRAFT_OUT_OF_LINE void unit_multiply(long first, long last, PARAMETERS) {
    const int panels = (column_count + 15) / 16, blocks = (panels + panels_in_block - 1) / panels_in_block;
    const int strips = (row_count + STRIP - 1) / STRIP;
    // The other strips lack one row, so that no tile is wasted.
    const int tall_strips = max(row_count - strips * (STRIP - 1), 0);
    const long batch_cost = (long)panels * strips, block_cost = (long)panels_in_block * strips;
    const bool has_slabs = slab < depth;
    unit_sums held[BAND * STRIP * MAX_PANELS];
    unit_strip strip;

    for (long at = first / batch_cost * blocks + first % batch_cost / block_cost;; ++at) {
        const long batch = at / blocks;
        const int block = at - batch * blocks, first_panel = block * panels_in_block;
        const long before = batch * batch_cost + block * block_cost;
        if (before >= last) break;
        const int block_width = min(panels_in_block, panels - first_panel);
        const int width = min(block_width * 16, column_count - first_panel * 16);
        const int first_strip = (max(first - before, 0L) + block_width - 1) / block_width;
        const int last_strip = min((last - before + block_width - 1) / block_width, (long)strips);
        global const B_TYPE* const first_of_block = b + batches[batch * 3 + 1] + first_panel * panel_size;

        for (int top = first_strip, bottom; top < last_strip; top = bottom) {
            bottom = has_slabs && last_strip - top > BAND ? top + min(BAND, (last_strip - top) / 2) : last_strip;
            // Weights come from main memory. While a slab is at work, its tiles fetch the next, each a part of a panel.
            const int tiles_for_panel = clamp((bottom - top) * ((block_width + WIDE - 1) / WIDE) / block_width, 1, 8);
            const long pace = strips > 2 ? 16 / tiles_for_panel + (16 % tiles_for_panel != 0) : 0;
            for (long begin = 0; begin < depth; begin += slab) {
                const long end = min(begin + slab, depth), steps = (end - begin + PER_WORD - 1) / PER_WORD;
                global const B_TYPE* next =
                    first_of_block + (end < depth ? end / PER_WORD * 16 : bottom < last_strip ? 0 : block_width * panel_size);
                int fetched_parts = 0, fetched_panels = 0;
                strip.runs.room = -1;
                for (int number = top; number < bottom; ++number) {
                    const int first_row = number * (STRIP - 1) + min(number, tall_strips);
                    const int height = min(STRIP - (number >= tall_strips), row_count - first_row);
                    const bool is_listed = unit_move_runs(&strip.runs, STRIP - (number > tall_strips), a_stride * STRIDE_X);
#if FILTERS
                    if (!is_listed)
                        unit_list_runs(&strip.runs, a, padding, first_row, height, 0, TAPS * channels, channels,
                                       a_stride WINDOW_ARGUMENTS);
                    unit_filter_runs(&strip, begin, end, channels, filters, bias);
#else
                    for (long taken = begin; taken < end;) {
                        const long from = taken;
                        taken = is_listed ? end
                                          : unit_list_runs(&strip.runs, a + batches[batch * 3], padding, first_row, height,
                                                           from, end, channels, a_stride WINDOW_ARGUMENTS);
                        if (from > begin) strip.runs.room = -1;
                        unit_take_runs(&strip, from - begin, padding);
                        if (number + 1 < bottom) unit_expect_runs(&strip.runs, height * a_stride * STRIDE_X);
                    }
#endif
                    unit_sums* const sums = held + (has_slabs ? (number - top) * STRIP * block_width : 0);
                    const long index = batches[batch * 3 + 2] + first_row * output_stride + first_panel * 16;
                    for (int p = 0; p < block_width;) {
#pragma clang loop unroll(disable) vectorize(disable)
                        for (int r = 0; r < (end == depth ? height : 0); ++r)
                            CLGRAFT_EACH(w, WIDE) CLGRAFT_EXPECT(index + r * output_stride + (p + w) * 16);
                        const bool fetches = fetched_panels < block_width;
                        p += unit_multiply_tile(&strip, height, first_of_block + p * panel_size + begin / PER_WORD * 16,
                                                panel_size, block_width - p, begin > 0, sums + p, block_width,
                                                fetches ? next + fetched_parts * pace * steps : first_of_block,
                                                fetches ? pace : 0);
                        if (++fetched_parts == tiles_for_panel) fetched_parts = 0, ++fetched_panels, next += panel_size;
                    }
                    if (end < depth) continue;
                    const int together = output_stride == block_width * 16 && width == output_stride ? height : 1;
#pragma unroll 1
                    for (int r = 0; r < height; r += together)
                        CLGRAFT_STORE_N(index + r * output_stride, (const Y_VALUE*)(sums + r * block_width), width * together);
                }
            }
        }
    }
}

kernel void unit_product(PARAMETERS) {
    const long cost = (long)batch_count * ((column_count + 15) / 16) * ((row_count + STRIP - 1) / STRIP);
    unit_multiply(CLGRAFT_SHARE(cost, 0), CLGRAFT_SHARE(cost, 1), a, padding, FILTER_ARGUMENTS b,
                  batches, CLGRAFT_PASS_OUTPUT, batch_count,
                  row_count, column_count, panels_in_block, channels, depth, slab, panel_size, a_stride,
                  output_stride WINDOW_ARGUMENTS);
}

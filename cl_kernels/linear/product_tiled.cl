// Matrix products for a GPU, and of integers. A group of SIDE x SIDE work-items makes a tile of TILE x TILE results. It
// multiplies DEPTH steps from one half of its local memory while it fetches the next ones for the other.
//
// A work-item fetches quads: four neighbours along whichever axis of a matrix is contiguous. They are one load if the
// matrix is WIDE. With HALVES, local memory holds f16 as it is. INDEX is unsigned, and holds any position in A
// or B.
//
// With WINDOW, row i of A is what the window sees at pixel i, tap by tap. `taps` then has a pair of numbers for
// each step, or for each quad if A is wide: how far the element is from the window's corner,
// and its tap's place. A place has a field for each axis, with a clear bit above it. One sum and one difference then
// compare all axes with the part of the window that lies in the image.
#include <clgraft/product_gpu.inc>
#include <clgraft/window.h>

#define ITEMS (SIDE * SIDE)
#define EACH (TILE / SIDE)
#define QUADS (TILE * DEPTH / 4 / ITEMS)
// A work-item has runs of four rows and columns: each is one wide read of local memory, without bank conflicts.
#define PLACE(lane, i) ((i) / 4 * 4 * SIDE + (lane)*4 + (i) % 4)
// The place across the tile, and the step, at which a work-item's quad number i starts. Along the depth, its quads share
// a row where they can.
#define SHARERS (ITEMS < TILE ? 1 : ITEMS / TILE)
#define IN_ROW (DEPTH / 4 / SHARERS)
#define ACROSS(along_depth, i) ((along_depth) ? item / SHARERS + (i) / IN_ROW * ITEMS : (item + (i)*ITEMS) % (TILE / 4) * 4)
#define STEP(along_depth, i) ((along_depth) ? (item % SHARERS + (i) % IN_ROW * SHARERS) * 4 : (item + (i)*ITEMS) / (TILE / 4))

#if HALVES
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define HELD half
#define HOLD(load, stored) as_half(stored)
#else
#define HELD SUM
#define HOLD(load, stored) (SUM) load(stored)
#endif

// Past the edges of a matrix its last row or column is read again, and those results are not stored. Past the depth,
// all is zero, unless that is made of WHOLE_STEPS.
#define START(along_depth, is_wide, i, first_across, count, stride, step)                                              \
    (min(first_across + ACROSS(along_depth, i), count - (is_wide && !along_depth ? 4 : 1)) * stride +                  \
     (first + STEP(along_depth, i)) * step)
#define FETCH(type, to, from, at, along_depth, is_wide, i, left_across, stride, step)                                  \
    if (is_wide && WHOLE_STEPS) {                                                                                      \
        if (left > 0) CLGRAFT_LOAD_4(type, to, from + at);                                                             \
    } else if (is_wide) {                                                                                              \
        _Pragma("unroll") for (int j = 0; j < 4; ++j) to[j] = 0;                                                       \
        if (STEP(along_depth, i) < left) CLGRAFT_LOAD_4(type, to, from + at);                                          \
    } else {                                                                                                           \
        _Pragma("unroll") for (int j = 0; j < 4; ++j) {                                                                \
            const bool exists = along_depth ? STEP(1, i) + j < left                                                    \
                                            : (STEP(0, i) < left) & (ACROSS(0, i) + j < left_across);                  \
            to[j] = exists ? from[at + j * (INDEX)(along_depth ? step : stride)] : 0;                                  \
        }                                                                                                              \
    }                                                                                                                  \
    at += DEPTH * (INDEX)step
#define PUT(operand, along_depth, i, quad)                                                                             \
    if (along_depth) {                                                                                                 \
        _Pragma("unroll") for (int j = 0; j < 4; ++j)                                                                  \
            memory.steps[half_index][operand][STEP(1, i) + j][ACROSS(1, i) / 4].lane[ACROSS(1, i) % 4] = quad.lane[j]; \
    } else {                                                                                                           \
        memory.steps[half_index][operand][STEP(0, i)][ACROSS(0, i) / 4] = quad;                                        \
    }

// A wide matrix has a stride of 1 along its quads.
#define A_STRIDE (A_WIDE && !A_ALONG_DEPTH ? 1 : a_stride)
#define A_STEP (A_WIDE && A_ALONG_DEPTH ? 1 : a_step)
#define B_STRIDE (B_WIDE && !B_ALONG_DEPTH ? 1 : b_stride)
#define B_STEP (B_WIDE && B_ALONG_DEPTH ? 1 : b_step)

typedef struct CLGRAFT_ALIGNED(HALVES ? 8 : 16) {
    HELD lane[4];
} unit_quad;

// The gap after a step puts those of a quad in different banks.
typedef union {
    unit_quad steps[2][2][DEPTH][TILE / 4 + 1];
    SUM results[BAND][TILE + 4];
} unit_memory;

#if WINDOW
// How many of a window's taps along an axis lie before this position.
CLGRAFT_FUNCTION uint unit_taps_before(int position, int corner, int size, int dilation) {
    return min((max(position - corner, 0) + dilation - 1) / dilation, size);
}
#define TAPS_BEFORE(z_, y_, x_)                                                                                        \
    (unit_taps_before(z_, corner.z, size_z, dilation_z) * one_z + unit_taps_before(y_, corner.y, size_y, dilation_y) * one_y + \
     unit_taps_before(x_, corner.x, size_x, dilation_x))
#define IS_SEEN(i, place) ((~(((uint)(place) + lowest[i]) & (highest[i] - (uint)(place))) & clear_bits) == 0)
#define PER_ENTRY (A_WIDE ? 4 : 1)

typedef struct CLGRAFT_ALIGNED(2 * sizeof(TAPS_TYPE)) {
    TAPS_TYPE distance, place;
} unit_tap;
#endif

CLGRAFT_KERNEL CLGRAFT_GROUP_OF(ITEMS) void unit_product(PRODUCT_PARAMETERS
#if WINDOW
                                 , CLGRAFT_GLOBAL const TAPS_TYPE* CLGRAFT_RESTRICT taps, uint one_y,
                                 uint one_z, uint clear_bits, CLGRAFT_WINDOW
#if BYTES
                                 , CLGRAFT_GLOBAL const FILLER_TYPE* CLGRAFT_RESTRICT filler
#endif
#endif
) {
    CLGRAFT_LOCAL unit_memory memory;
    // The mask tells the compiler that this is small and not negative.
    const int item = CLGRAFT_LOCAL_ID & (ITEMS - 1);
    const int lane_x = item % SIDE, lane_y = item / SIDE;
    const uint across = (column_count + TILE - 1) / TILE, down = (row_count + TILE - 1) / TILE;
    const uint group = CLGRAFT_GROUP_ID, rest = group / across / down, part = rest % (uint)parts;
    const int first_column = group % across * TILE, first_row = group / across % down * TILE;
    const int first = part * part_depth;
    FIND_STARTS(rest / (uint)parts);

    INDEX a_at[QUADS], b_at[QUADS];
#if WINDOW
    uint lowest[QUADS], highest[QUADS];
#if BYTES
    const A_TYPE padding = (uchar)*filler * 0x01010101u;
#else
    const A_TYPE padding = 0;
#endif
    taps += (first + STEP(1, 0)) / PER_ENTRY * 2;
#endif
#pragma unroll
    for (int i = 0; i < QUADS; ++i) {
#if WINDOW
        clgraft_corner corner;
        CLGRAFT_FIND_CORNER(corner, min(first_row + ACROSS(1, i), row_count - 1));
        a_at[i] = a_first + CLGRAFT_PIXEL_AT(corner.image, corner.z, corner.y, corner.x) * a_stride;
        lowest[i] = clear_bits - TAPS_BEFORE(0, 0, 0);
        highest[i] = clear_bits + TAPS_BEFORE(input_z, input_y, input_x) - (one_z + one_y + 1);
#else
        a_at[i] = a_first + START(A_ALONG_DEPTH, A_WIDE, i, first_row, row_count, A_STRIDE, A_STEP);
#endif
        b_at[i] = b_first + START(B_ALONG_DEPTH, B_WIDE, i, first_column, column_count, B_STRIDE, B_STEP);
    }

    SUM sums[EACH][EACH];
#pragma unroll
    for (int i = 0; i < EACH * EACH; ++i) sums[i / EACH][i % EACH] = 0;

    A_TYPE a_next[QUADS][4];
#ifdef WEIGHT_BITS
    uint b_next[QUADS];
    float b_scales[QUADS], b_zeros[QUADS];
#else
    B_TYPE b_next[QUADS][4];
#endif
    // The first turn only fetches, and what the last one fetches goes unused.
    const int last_turn = (min(depth - first, part_depth) + DEPTH - 1) / DEPTH;
#pragma unroll 1
    for (int turn = 0, left = depth - first; turn <= last_turn; ++turn, left -= DEPTH) {
        const int half_index = turn & 1;
#pragma unroll
        for (int i = 0; i < QUADS; ++i) {
#if WINDOW && A_WIDE
            const unit_tap tap = ((CLGRAFT_GLOBAL const unit_tap*)taps)[i % IN_ROW * SHARERS];
#pragma unroll
            for (int j = 0; j < 4; ++j) a_next[i][j] = padding;
            if (IS_SEEN(i, tap.place)) CLGRAFT_LOAD_4(A_TYPE, a_next[i], a + (a_at[i] + tap.distance));
#elif WINDOW
#pragma unroll
            for (int j = 0; j < 4; j += 2) {
                TAPS_TYPE two[4];
                CLGRAFT_LOAD_4(TAPS_TYPE, two, taps + (i % IN_ROW * SHARERS * 4 + j) * 2);
                a_next[i][j] = IS_SEEN(i, two[1]) ? a[a_at[i] + two[0]] : padding;
                a_next[i][j + 1] = IS_SEEN(i, two[3]) ? a[a_at[i] + two[2]] : padding;
            }
#else
            FETCH(A_TYPE, a_next[i], a, a_at[i], A_ALONG_DEPTH, A_WIDE, i, row_count - first_row, A_STRIDE, A_STEP);
#endif
#ifdef WEIGHT_BITS
            b_next[i] = 0;
            b_scales[i] = b_zeros[i] = 0.0f;
            if (STEP(1, i) < left) {
                b_next[i] = b[b_at[i] / PER_WORD] >> (uint)(b_at[i] % PER_WORD * WEIGHT_BITS);
                b_scales[i] = SCALE_AT(b_at[i]);
                b_zeros[i] = ZERO_AT(b_at[i]);
            }
            b_at[i] += DEPTH;
#else
            FETCH(B_TYPE, b_next[i], b, b_at[i], B_ALONG_DEPTH, B_WIDE, i, column_count - first_column, B_STRIDE, B_STEP);
#endif
        }
#if WINDOW
        taps += DEPTH / PER_ENTRY * 2;
#endif
        if (turn > 0) {
            CLGRAFT_GPU_UNROLL
            for (int step = 0; step < DEPTH; ++step) {
                unit_quad a_values[EACH / 4], b_values[EACH / 4];
#pragma unroll
                for (int i = 0; i < EACH / 4; ++i) {
                    a_values[i] = memory.steps[half_index ^ 1][0][step][i * SIDE + lane_y];
                    b_values[i] = memory.steps[half_index ^ 1][1][step][i * SIDE + lane_x];
                }
#pragma unroll
                for (int i = 0; i < EACH * EACH; ++i) {
                    const int y = i / EACH, x = i % EACH;
                    sums[y][x] = unit_add_product(sums[y][x], a_values[y / 4].lane[y % 4], b_values[x / 4].lane[x % 4]);
                }
            }
        }
#pragma unroll
        for (int i = 0; i < QUADS; ++i) {
            unit_quad a_quad, b_quad;
#pragma unroll
            for (int j = 0; j < 4; ++j) {
                a_quad.lane[j] = HOLD(A_LOAD, a_next[i][j]);
#ifdef WEIGHT_BITS
                b_quad.lane[j] = unit_weight(b_next[i], j, b_zeros[i]) * b_scales[i];
#else
                b_quad.lane[j] = HOLD(B_LOAD, b_next[i][j]);
#endif
            }
            PUT(0, A_ALONG_DEPTH, i, a_quad)
            PUT(1, B_ALONG_DEPTH, i, b_quad)
        }
        CLGRAFT_BARRIER();
    }

    // The results go through local memory, BAND rows at a time. Neighbours then store neighbouring elements, and the
    // fused nodes are not compiled for each register.
    const long output = output_first + part * part_size + first_column;
#pragma unroll 1
    for (int band = 0; band < TILE; band += BAND) {
#pragma unroll
        for (int i = 0; i < EACH; ++i) {
            const uint row = PLACE(lane_y, i) - band;
            if (row >= BAND) continue;
#pragma unroll
            for (int j = 0; j < EACH; ++j) memory.results[row][PLACE(lane_x, j)] = sums[i][j];
        }
        CLGRAFT_BARRIER();
#pragma unroll 1
        for (uint i = item * RUN; i < BAND * TILE; i += ITEMS * RUN) {
            const int row = first_row + band + i / TILE, column = i % TILE;
            if (row >= row_count || first_column + column >= column_count) continue;
            Y_VALUE values[RUN];
#pragma unroll
            for (int j = 0; j < RUN; ++j) values[j] = (Y_VALUE)memory.results[i / TILE][column + j];
#if RUN == 4
            CLGRAFT_STORE_4(output + row * output_stride + column, values);
#else
            CLGRAFT_STORE(output + row * output_stride + column, values[0]);
#endif
        }
        CLGRAFT_BARRIER();
    }
}

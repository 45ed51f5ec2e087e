// The tiles of product_packed.cl. A step of the depth gives each column of B a word, with PER_WORD values: one float, two
// of bf16, or four bytes. Floats of A are read where they lie, unless they are filtered. The others are first copied.
#if PER_WORD == 4
#include <clgraft/bytes.inc>
#else
#include <clgraft/cpu.h>
#endif

#define MAX_RUNS (WINDOW ? 256 : 1)

// A stretch of the depth that is contiguous in each row.
typedef struct {
    global const A_TYPE* rows[STRIP];
    long length;
} unit_run;

typedef struct {
    unit_run items[MAX_RUNS];
    int count;
    // By how many pixels the strip can move along its line and still meet no padding. Negative if it has met some.
    int room;
} unit_runs;

#if PER_WORD == 4
typedef int16 unit_sums;
#else
typedef float16 unit_sums;
#define SUMS(name) float16 name
#define SET(sums, values) sums = (values)
#define GET(sums) (sums)
#define FIRST_SUMS(panel) (float16)0
#endif

#if PER_WORD == 1 && !FILTERS

typedef struct {
    unit_runs runs;
} unit_strip;

CLGRAFT_FUNCTION void unit_take_runs(unit_strip* strip, long place, global const float* padding) {}

#define STEP(height, width, k)                                                                                         \
    {                                                                                                                  \
        float16 weights[width];                                                                                        \
        CLGRAFT_EACH(w, width) weights[w] = clgraft_load16(k, panel + w * panel_size);                                 \
        CLGRAFT_EACH(r, height) CLGRAFT_EACH(w, width) sums[r][w] += rows[r][k] * weights[w];                          \
    }

// A narrow tile is too short a loop by itself.
#define ACCUMULATE(height, width)                                                                                      \
    for (int i = 0; i < (WINDOW ? strip->runs.count : 1); ++i) {                                                       \
        global const float* rows[height];                                                                              \
        CLGRAFT_EACH(r, height) rows[r] = strip->runs.items[i].rows[r];                                                \
        const long length = strip->runs.items[i].length;                                                               \
        long k = 0;                                                                                                    \
        _Pragma("unroll 1") for (; WIDE == 1 && k + 4 <= length; k += 4, ahead += 4 * pace) {                          \
            CLGRAFT_PREFETCH(ahead);                                                                                   \
            CLGRAFT_EACH(j, 4) STEP(height, width, k + j)                                                              \
        }                                                                                                              \
        _Pragma("unroll 1") for (; k < length; ++k, ahead += pace) {                                                   \
            CLGRAFT_PREFETCH(ahead);                                                                                   \
            STEP(height, width, k)                                                                                     \
        }                                                                                                              \
        panel += length * 16;                                                                                          \
    }

#else

// In words. It is odd in cache lines, which keeps the rows in different sets of the cache.
#define PITCH (MAX_SLAB / PER_WORD + 80)

typedef int __attribute__((may_alias)) unit_word;

typedef struct {
    unit_word words[STRIP][PITCH] CLGRAFT_ALIGNED(64);
    unit_runs runs;
    long steps;
    uint zero;
} unit_strip;

#if PER_WORD == 4

typedef uchar unit_element;
typedef uchar16 __attribute__((aligned(1), may_alias)) unit_bytes;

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

// `padding` is A's zero point, and the sums are those of (a - zero) b.
#define ZERO(padding) (*(padding) ^ A_FLIP)
#define FIRST_SUMS(panel) as_int16(as_uint16(VECTORS(panel)[strip->steps]) * -strip->zero)
#define ADD_EXTRAS(height, width)                                                                                      \
    CLGRAFT_EACH(w, DOT_BITS == 0 ? width : 0) {                                                                       \
        global const int16* const own = VECTORS(panel + w * panel_size);                                               \
        _Pragma("unroll 1") for (long i = 0; i < EXTRA_COUNT(own, strip->steps); ++i) {                                \
            const unit_group extra = LOAD_GROUP(EXTRA_GROUPS(own, strip->steps) + i);                                  \
            const unit_word* const words = strip->words[0] + EXTRA_PLACES(own, strip->steps)[i];                       \
            CLGRAFT_EACH(r, height) DOT(sums[r][w], words[r * PITCH], extra);                                          \
        }                                                                                                              \
    }

#elif PER_WORD == 1

typedef float __attribute__((may_alias)) unit_element;
typedef float16 unit_group;
#define LOAD_GROUP(from) as_float16(*(from))
#define ADD_EXTRAS(height, width)
#define PUT(to, values) *(int16 *)(to) = as_int16(values)
#define DOT(sums, word, group) sums += as_float(word) * (group)

#else

typedef ushort __attribute__((may_alias)) unit_element;
typedef ushort16 __attribute__((aligned(2), may_alias)) unit_halves;
typedef int16 unit_group;
#define LOAD_GROUP(from) (*(from))
#define ZERO(padding) 0
#define ADD_EXTRAS(height, width)

#if HAS_BF16 && defined(__AVX512F__)

#define PUT(to, values) __asm__("vcvtneps2bf16 %1, %%ymm15\n\tvmovdqu %%ymm15, %0" : "=m"(*(unit_halves*)(to)) : "v"(values) : "ymm15")
#define LOAD_FIRST(from, count) __builtin_ia32_loadups512_mask((const float*)(size_t)(from), (float16)0, (1 << (count)) - 1)
#define DOT(sums, word, group) __asm__("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"((int16)(word)), "v"(group))

#else

CLGRAFT_FUNCTION float16 unit_load_first(global const float* from, int count) {
    float lanes[16] = {0};
    for (int i = 0; i < count; ++i) lanes[i] = from[i];
    return vload16(0, lanes);
}
#define PUT(to, values) CLGRAFT_EACH(lane, 16)(to)[lane] = clgraft_to_bfloat(((const float*)&(values))[lane])
#define LOAD_FIRST unit_load_first
#define DOT(sums, word, group)                                                                                         \
    sums = sums + as_float((word) << 16) * as_float16((group) << 16) + as_float((word) & -65536) * as_float16((group) & -65536)

#endif

// It may write up to 15 more.
CLGRAFT_FUNCTION void unit_copy(unit_element* to, global const float* from, long count) {
#pragma unroll 1
    for (long i = 0; i < count; i += 16) {
        const float16 values = i + 16 <= count ? vload16(0, from + i) : LOAD_FIRST(from + i, count - i);
        PUT(to + i, values);
    }
}
#endif

#if FILTERS

// Works out the strip's channels from `begin` to `end`, which are multiples of 16. The runs have all taps, and `filters`
// is [taps, channels]. Without a window there is no bias. The results are held between LOW and HIGH.
CLGRAFT_OUT_OF_LINE void unit_filter_runs(
    unit_strip* restrict strip, long begin, long end, long channels, global const float* filters, global const float* bias) {
    for (long c = begin; c < end; c += 16) {
        float16 sums[STRIP];
        CLGRAFT_EACH(r, STRIP) sums[r] = WINDOW ? vload16(0, bias + c) : (float16)-0.0f;
        global const float* taps = filters + c;
#pragma unroll 1
        for (int i = 0; i < (WINDOW ? strip->runs.count : 1); ++i) {
            const unit_run* const run = strip->runs.items + i;
            long at = c;
#pragma unroll 1
            do {
                const float16 weights = vload16(0, taps);
                CLGRAFT_EACH(r, STRIP) sums[r] += vload16(0, run->rows[r] + at) * weights;
                taps += channels;
            } while (WINDOW && (at += channels) < run->length);
        }
        CLGRAFT_EACH(r, STRIP) {
            const float16 above = sums[r] < LOW ? (float16)LOW : sums[r], held = above > HIGH ? (float16)HIGH : above;
            PUT((unit_element*)strip->words[r] + (c - begin), held);
        }
    }
    strip->steps = (end - begin) / PER_WORD;
}

#else

// Copies the listed runs to their place in the depth.
CLGRAFT_FUNCTION void unit_take_runs(unit_strip* strip, long place, global const A_TYPE* padding) {
    strip->zero = ZERO(padding);
    long end = place;
#pragma unroll 1
    for (int r = 0; r < STRIP; ++r) {
        unit_element* const row = (unit_element*)strip->words[r];
        end = place;
#pragma unroll 1
        for (int i = 0; i < (WINDOW ? strip->runs.count : 1); end += strip->runs.items[i++].length) {
            const unit_run* const run = strip->runs.items + i;
            if (WINDOW && run->rows[r] == padding) {
                CLGRAFT_VECTOR_LOOP for (long k = 0, length = run->length; k < length; ++k) row[end + k] = ZERO(padding);
            } else {
                unit_copy(row + end, run->rows[r], run->length);
            }
        }
        CLGRAFT_EACH(i, PER_WORD - 1) row[end + i] = 0;
    }
    strip->steps = (end + PER_WORD - 1) / PER_WORD;
}

#endif

#define VECTORS(panel) ((global const int16*)(panel))
#define ACCUMULATE(height, width)                                                                                      \
    _Pragma("unroll 1") for (long k = 0, steps = strip->steps; k < steps; ++k, ahead += pace) {                        \
        /* With no block to fetch, memory sets the pace, and its own fetching ahead stops at each page. */             \
        if (STRIP == 2) CLGRAFT_EACH(w, width) CLGRAFT_PREFETCH(VECTORS(panel + w * panel_size) + k + 32);             \
        if (STRIP > 2) CLGRAFT_PREFETCH(ahead);                                                                        \
        unit_group groups[width];                                                                                      \
        CLGRAFT_EACH(w, width) groups[w] = LOAD_GROUP(VECTORS(panel + w * panel_size) + k);                            \
        CLGRAFT_EACH(r, height) CLGRAFT_EACH(w, width) DOT(sums[r][w], strip->words[r][k], groups[w]);                 \
    }                                                                                                                  \
    ADD_EXTRAS(height, width)

#endif

#define TILE_PARAMETERS                                                                                                \
    const unit_strip* restrict strip, global const B_TYPE* panel, long panel_size, bool goes_on,                       \
        unit_sums* restrict tile, long pitch, global const B_TYPE* ahead, long pace
#define TILE_ARGUMENTS strip, panel, panel_size, goes_on, tile, pitch, ahead, pace

// The sums take nearly all registers, and keep them only in a function of their own. Each step fetches from `ahead`,
// which then moves on by `pace`.
#define TILE(name, height, width)                                                                                      \
    CLGRAFT_OUT_OF_LINE void name(TILE_PARAMETERS) {                                                                   \
        SUMS(sums[height][width]);                                                                                     \
        if (goes_on) {                                                                                                 \
            CLGRAFT_EACH(r, height) CLGRAFT_EACH(w, width) SET(sums[r][w], tile[r * pitch + w]);                       \
        } else {                                                                                                       \
            CLGRAFT_EACH(r, height) CLGRAFT_EACH(w, width) SET(sums[r][w], FIRST_SUMS(panel + w * panel_size));        \
        }                                                                                                              \
        ACCUMULATE(height, width)                                                                                      \
        CLGRAFT_EACH(r, height) CLGRAFT_EACH(w, width) tile[r * pitch + w] = GET(sums[r][w]);                          \
    }
TILE(unit_tall_tile, STRIP, WIDE)
TILE(unit_short_tile, STRIP - 1, WIDE)
#if NARROW_TILES
TILE(unit_two_panels, STRIP, 2)
TILE(unit_one_panel, STRIP, 1)
#endif

// NARROW_TILES is set where the panels are no multiple of WIDE.
// Multiplies the strip by as many of the `left` panels as a tile takes, and returns that number.
CLGRAFT_FUNCTION int unit_multiply_tile(const unit_strip* strip, int height, global const B_TYPE* panel, long panel_size,
                                        int left, bool goes_on, unit_sums* tile, long pitch, global const B_TYPE* ahead,
                                        long pace) {
#if NARROW_TILES
    if (left == 1) return unit_one_panel(TILE_ARGUMENTS), 1;
    if (left < WIDE) return unit_two_panels(TILE_ARGUMENTS), 2;
#endif
    if (height == STRIP) return unit_tall_tile(TILE_ARGUMENTS), WIDE;
    return unit_short_tile(TILE_ARGUMENTS), WIDE;
}

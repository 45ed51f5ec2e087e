// Rows of f32 times block-quantised weights, for a CPU. With INT8, a processor that multiplies bytes does so; any other
// takes the exact way. With LONGEST there is one row, of at most that many values.
#include <clgraft/one_row.h>
#include <clgraft/quantized.h>

#if defined(INT8) && defined(__AVX2__)
#define IN_BYTES
#endif

#ifdef ZEROS_TYPE
#define ZERO(chunk) CLGRAFT_ZERO_POINT(chunk)
#define ZERO_TERM(chunk, offset) (ZERO(chunk) * (offset))
#else
#define ZERO(chunk) CLGRAFT_USUAL_ZERO
// The records have it multiplied in.
#define ZERO_TERM(chunk, offset) (offset)
#endif

// Adds one chunk of weights times RECORD_OF(r) to SUM_OF(r), for each row r below `height`.
#define MULTIPLY_BYTES(height, chunk, RECORD_OF, SUM_OF)                                                               \
    {                                                                                                                  \
        short16 low[height], high[height];                                                                             \
        _Pragma("unroll") for (int i = 0; i < CLGRAFT_CHUNK / 4; ++i) {                                                \
            const uint16 plane = CLGRAFT_WORDS(chunk)[i / CLGRAFT_PLANES] >> i % CLGRAFT_PLANES * WEIGHT_BITS &        \
                                 0x01010101u * ((1 << WEIGHT_BITS) - 1);                                               \
            _Pragma("unroll") for (int r = 0; r < height; ++r) {                                                       \
                const uint8 values = RECORD_OF(r)[i];                                                                  \
                CLGRAFT_ADD_PRODUCTS(low[r], plane.lo, values, i == 0)                                                 \
                CLGRAFT_ADD_PRODUCTS(high[r], plane.hi, values, i == 0)                                                \
            }                                                                                                          \
        }                                                                                                              \
        _Pragma("unroll") for (int r = 0; r < height; ++r) {                                                           \
            const float16 whole = convert_float16((int16)(clgraft_add_pairs(low[r]), clgraft_add_pairs(high[r])));     \
            SUM_OF(r) += (whole * as_float(RECORD_OF(r)[CLGRAFT_RECORD - 2]) +                                         \
                          ZERO_TERM(chunk, as_float(RECORD_OF(r)[CLGRAFT_RECORD - 1]))) *                              \
                         CLGRAFT_SCALE(chunk);                                                                         \
        }                                                                                                              \
    }

#define STREAMS 3
// The panels whose results are stored together.
#define WIDE 4

kernel void unit_quantized_product(CLGRAFT_ROW_PARAMETERS, global const uint* restrict weights,
                                   global const SCALES_TYPE* restrict scales,
#ifdef ZEROS_TYPE
                                   global const ZEROS_TYPE* restrict zeros,
#endif
#ifdef RECORDS_TYPE
                                   global const uint* restrict records,
#endif
                                   CLGRAFT_OUTPUT, int row_count, int column_count, int chunks, int band) {
    const int panels = (column_count + 15) / 16;
#if ROW_STEP
    CLGRAFT_WORK_OUT_ROW(chunks * CLGRAFT_CHUNK)
#else
    global const float* const a = given;
#endif
#ifdef LONGEST
#ifdef IN_BYTES
    uint records[LONGEST / CLGRAFT_CHUNK * CLGRAFT_RECORD];
#pragma unroll 1
    for (int c = 0; c < chunks; ++c) CLGRAFT_QUANTIZE(a + c * CLGRAFT_CHUNK, records + c * CLGRAFT_RECORD, ZERO_FACTOR)
#endif
    // Memory sets the pace, and it delivers several streams faster than one. Each is a stretch of the share.
    const int first = CLGRAFT_SHARE(panels, 0), last = CLGRAFT_SHARE(panels, 1);
    const int stretch = (last - first + STREAMS - 1) / STREAMS;
    for (int panel = first; panel < first + stretch; ++panel) {
        float16 results[STREAMS];
        const int count = (last - panel + stretch - 1) / stretch;
        for (int p = 0; p < STREAMS; ++p) results[p] = 0;
#pragma unroll 1
        for (long c = 0; c < chunks; ++c) {
#pragma unroll 1
            for (int p = 0; p < count; ++p) {
                const long chunk = (long)(panel + p * stretch) * chunks + c;
                // The processor's own fetching ahead stops at each page.
#pragma unroll
                for (int w = 0; w < CLGRAFT_CHUNK_WORDS; ++w) CLGRAFT_PREFETCH(CLGRAFT_WORDS(chunk) + 16 + w);
                CLGRAFT_PREFETCH(scales + (chunk / (BLOCK / CLGRAFT_CHUNK) + 4) * 16);
#ifdef IN_BYTES
#define RECORD_OF(r) (records + c * CLGRAFT_RECORD)
#define SUM_OF(r) results[p]
                MULTIPLY_BYTES(1, chunk, RECORD_OF, SUM_OF)
#else
                const float16 zero = ZERO(chunk);
                float16 parts[2] = {0, 0};
#pragma unroll
                for (int i = 0; i < CLGRAFT_CHUNK; ++i) {
                    parts[i % 2] +=
                        a[c * CLGRAFT_CHUNK + i] *
                        CLGRAFT_WEIGHT(CLGRAFT_WORDS(chunk)[i / CLGRAFT_PER_WORD], i % CLGRAFT_PER_WORD, zero);
                }
                results[p] += (parts[0] + parts[1]) * CLGRAFT_SCALE(chunk);
#endif
            }
        }
#pragma unroll 1
        for (int p = 0, column = panel * 16; p < count; ++p, column += stretch * 16)
            CLGRAFT_STORE_N(column, (const float*)(results + p), min(16, column_count - column));
    }
#else
    // A unit of work is a band of rows, at most TALLEST, times WIDE panels. Rows past the last repeat it.
    const int bands = (row_count + band - 1) / band;
    const long units = (long)bands * ((panels + WIDE - 1) / WIDE);
    float16 tile[TALLEST][WIDE];
    for (long unit = CLGRAFT_SHARE(units, 0), last = CLGRAFT_SHARE(units, 1); unit < last; ++unit) {
        const int first = unit / bands * WIDE, count = min(WIDE, panels - first);
        const long first_row = unit % bands * band;
        const int height = min((long)band, row_count - first_row);
#ifdef IN_BYTES
#define STRIP 4
#define RECORD_OF(r) (rows[r] + c * CLGRAFT_RECORD)
#define SUM_OF(r) tile[top + r][p]
        for (int top = 0; top < height; top += STRIP) {
            global const uint* rows[STRIP];
#pragma unroll
            for (int r = 0; r < STRIP; ++r)
                rows[r] = records + (first_row + min(top + r, height - 1)) * chunks * CLGRAFT_RECORD;
#pragma unroll 1
            for (int p = 0; p < count; ++p) {
#pragma unroll
                for (int r = 0; r < STRIP; ++r) SUM_OF(r) = 0;
#pragma unroll 1
                for (long c = 0, chunk = (long)(first + p) * chunks; c < chunks; ++c, ++chunk)
                    MULTIPLY_BYTES(STRIP, chunk, RECORD_OF, SUM_OF)
            }
        }
#else
#define STRIP 6
#define SLAB 256
        // A slab of one panel is turned into floats, and serves the whole band from the first cache.
        float16 slab[SLAB];
        for (int start = 0; start < chunks; start += SLAB / CLGRAFT_CHUNK) {
            const int taken = min(SLAB / CLGRAFT_CHUNK, chunks - start);
#pragma unroll 1
            for (int p = 0; p < count; ++p) {
#pragma unroll 1
                for (long c = 0, chunk = (long)(first + p) * chunks + start; c < taken; ++c, ++chunk) {
                    const float16 zero = ZERO(chunk), scale = CLGRAFT_SCALE(chunk);
#pragma unroll 1
                    for (int w = 0; w < CLGRAFT_CHUNK_WORDS; ++w) {
                        const uint16 word = CLGRAFT_WORDS(chunk)[w];
#pragma unroll
                        for (int i = 0; i < CLGRAFT_PER_WORD; ++i)
                            slab[c * CLGRAFT_CHUNK + w * CLGRAFT_PER_WORD + i] = CLGRAFT_WEIGHT(word, i, zero) * scale;
                    }
                }
#pragma unroll 1
                for (int top = 0; top < height; top += STRIP) {
                    global const float* rows[STRIP];
                    float16 sums[STRIP];
#pragma unroll
                    for (int r = 0; r < STRIP; ++r) {
                        rows[r] = a + ((first_row + min(top + r, height - 1)) * chunks + start) * CLGRAFT_CHUNK;
                        sums[r] = 0;
                    }
#pragma unroll 4
                    for (long k = 0; k < taken * CLGRAFT_CHUNK; ++k) {
#pragma unroll
                        for (int r = 0; r < STRIP; ++r) sums[r] += rows[r][k] * slab[k];
                    }
#pragma unroll
                    for (int r = 0; r < STRIP; ++r)
                        tile[top + r][p] = start == 0 ? sums[r] : tile[top + r][p] + sums[r];
                }
            }
        }
#endif
#pragma unroll 1
        for (int r = 0; r < height; ++r) {
            CLGRAFT_STORE_N((first_row + r) * column_count + first * 16, (const float*)tile[r],
                            min(count * 16, column_count - first * 16));
        }
    }
#endif
}

// The transforms of Winograd's F(4x4, 3x3), for a CPU. Between them lie 36 matrix products, with a quarter of the
// multiplications. The points are 0, +-A, +-B and infinity; these round far less than the usual 1 and 2. Tensors are
// channels-last, with a multiple of 16 channels.
//
// The transforms mix a tile's 6x6 pixels, and a filter's nine taps. Every result of the tile thus gets the rounding error
// of the largest of them, or its NaN, even one whose window does not hold it. So the results are summed directly where
// the pixels or the taps are uneven, and where several results turn out far smaller than the terms that gave them.
#include <clgraft/cpu.h>

#define A 0.625f
#define B 1.5f
#define MAX_RUN 128

// Magnitudes are compared by their bits, which puts NaN above all.
#define MAGNITUDE(v) (as_int16(v) & INT_MAX)
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
// Trained networks nearly always stay within this ratio. Below the second bound no transform overflows.
#define IS_EVEN(most, least) ((most) <= 32 * (least) && (most) < 0x1p90f)
// A result below this share of its largest term has lost so many bits to that term's rounding.
#define DROWNING 0x1p-10f

CLGRAFT_FUNCTION int unit_largest(int16 all) {
    const int8 eight = LARGER(all.lo, all.hi);
    const int4 four = LARGER(eight.lo, eight.hi);
    const int2 two = LARGER(four.lo, four.hi);
    return LARGER(two.x, two.y);
}

#if defined(WIDEN)

CLGRAFT_FUNCTION void unit_widen(const float16* g, int step, float16* u) {
    const float16 even_a = g[0] + A * A * g[2 * step], even_b = g[0] + B * B * g[2 * step];
    u[0] = g[0] * (1 / (A * A * B * B));
    u[step] = (even_a + A * g[step]) * (1 / (2 * A * A * (A * A - B * B)));
    u[2 * step] = (even_a - A * g[step]) * (1 / (2 * A * A * (A * A - B * B)));
    u[3 * step] = (even_b + B * g[step]) * (1 / (2 * B * B * (B * B - A * A)));
    u[4 * step] = (even_b - B * g[step]) * (1 / (2 * B * B * (B * B - A * A)));
    u[5 * step] = g[2 * step];
}

// From [filters, channels, 3, 3] to 36 matrices, packed as product_pack.cl does, and to nine such of the taps themselves.
kernel void unit_winograd(global const float* restrict weights, global float16* restrict packed,
                          global float16* restrict taps, int filters, int channels) {
    const long units = (long)filters / 16 * channels, last = CLGRAFT_SHARE(units, 1);
    for (long unit = CLGRAFT_SHARE(units, 0); unit < last; ++unit) {
        global const float* from = weights + (unit / channels * 16 * channels + unit % channels) * 9;
        float16 g[3][6], tall[6][6], u[6];
#pragma unroll 1
        for (int lane = 0; lane < 16; ++lane, from += channels * 9L) {
#pragma unroll
            for (int tap = 0; tap < 9; ++tap) ((float*)&g[tap / 3][tap % 3])[lane] = from[tap];
        }
#pragma unroll
        for (int tap = 0; tap < 9; ++tap) taps[tap * units + unit] = g[tap / 3][tap % 3];
#pragma unroll 1
        for (int x = 0; x < 3; ++x) unit_widen(g[0] + x, 6, tall[0] + x);
#pragma unroll 1
        for (int y = 0; y < 6; ++y) {
            unit_widen(tall[y], 1, u);
#pragma unroll
            for (int x = 0; x < 6; ++x) packed[(y * 6 + x) * units + unit] = u[x];
        }
    }
}

#elif defined(WEIGH)

// One work-item marks the vectors of filters that have an uneven one, where a tap counts as its largest weight. A
// channel's scale is the largest weight that the other vectors give it.
kernel void unit_winograd(global const float16* restrict taps, global uchar* restrict uneven_filters,
                          global float* restrict scales, int vectors, int channels) {
    const long tap_size = (long)vectors * channels;
    // With this floor, an input that would overflow its transform is never even.
    for (int c = 0; c < channels; ++c) scales[c] = 0x1p-32f;
    for (int vector = 0; vector < vectors; ++vector, taps += channels) {
        int16 most = 0, least = INT_MAX;
#pragma unroll 1
        for (int tap = 0; tap < 9; ++tap) {
            int16 size = 0;
            for (int c = 0; c < channels; ++c) size = LARGER(size, MAGNITUDE(taps[tap * tap_size + c]));
            most = LARGER(most, size);
            least = SMALLER(least, size);
        }
        const bool is_even = all(IS_EVEN(as_float16(most), as_float16(least)));
        uneven_filters[vector] = !is_even;
        for (int c = 0; is_even && c < channels; ++c) {
            int16 size = as_int(scales[c]);
#pragma unroll 1
            for (int tap = 0; tap < 9; ++tap) size = LARGER(size, MAGNITUDE(taps[tap * tap_size + c]));
            scales[c] = as_float(unit_largest(size));
        }
    }
}

#elif defined(SPREAD)

CLGRAFT_FUNCTION void unit_spread(const float16* d, float16* v) {
    const float16 even_a = d[4] - B * B * d[2], odd_a = d[3] - B * B * d[1];
    const float16 even_b = d[4] - A * A * d[2], odd_b = d[3] - A * A * d[1];
    v[0] = A * A * B * B * d[0] + (d[4] - (A * A + B * B) * d[2]);
    v[1] = even_a + A * odd_a;
    v[2] = even_a - A * odd_a;
    v[3] = even_b + B * odd_b;
    v[4] = even_b - B * odd_b;
    v[5] = A * A * B * B * d[1] + (d[5] - (A * A + B * B) * d[3]);
}

#define PARAMETERS                                                                                                     \
    global const float* restrict input, global const float16* restrict scales, global float16* restrict spread,        \
    global uchar* restrict uneven_tiles, int tiles, int tiles_down, int tiles_across, int height, int width,           \
    int channels, long pitch, int top, int left

// From the input to 36 matrices of [tiles, channels], which lie `pitch` vectors apart. It also marks the uneven tiles,
// where a pixel counts as its largest channel after scaling.
CLGRAFT_OUT_OF_LINE void unit_spread_tiles(long first_unit, long last_unit, PARAMETERS) {
    const int vectors = channels / 16;
    for (int tile = first_unit; tile < last_unit; ++tile) {
        const int line = tile / tiles_across, image = line / tiles_down;
        const int y0 = (line - image * tiles_down) * 4 - top, x0 = (tile - line * tiles_across) * 4 - left;
        int most = 0, least = as_int(INFINITY);
#pragma unroll 1
        for (int y = max(y0, 0); y < min(y0 + 6, height); ++y) {
#pragma unroll 1
            for (int x = max(x0, 0); x < min(x0 + 6, width); ++x) {
                global const float* pixel = input + (((long)image * height + y) * width + x) * channels;
                int16 sizes = 0;
#pragma unroll 2
                for (int c = 0; c < vectors; ++c) sizes = LARGER(sizes, MAGNITUDE(vload16(c, pixel) * scales[c]));
                const int size = unit_largest(sizes);
                most = LARGER(most, size);
                least = SMALLER(least, size);
            }
        }
        uneven_tiles[tile] = !IS_EVEN(as_float(most), as_float(least));
        for (int c = 0; c < vectors; ++c) {
            float16 d[6], v[6], across[6][6];
#pragma unroll 1
            for (int y = 0; y < 6; ++y) {
                const long pixel = ((long)image * height + y0 + y) * width + x0;
                const uint limit = (uint)(y0 + y) < (uint)height ? width : 0;
#pragma unroll
                for (int x = 0; x < 6; ++x) d[x] = (uint)(x0 + x) < limit ? vload16((pixel + x) * vectors + c, input) : 0;
                unit_spread(d, v);
#pragma unroll
                for (int x = 0; x < 6; ++x) across[x][y] = v[x];
            }
#pragma unroll 1
            for (int x = 0; x < 6; ++x) {
                unit_spread(across[x], v);
#pragma unroll
                for (int y = 0; y < 6; ++y) spread[(y * 6 + x) * pitch + (long)tile * vectors + c] = v[y];
            }
        }
    }
}

kernel void unit_winograd(PARAMETERS) {
    unit_spread_tiles(CLGRAFT_SHARE(tiles, 0), CLGRAFT_SHARE(tiles, 1), input, scales, spread, uneven_tiles, tiles,
                      tiles_down, tiles_across, height, width, channels, pitch, top, left);
}

#elif defined(NARROW)

CLGRAFT_FUNCTION void unit_narrow(const float16* m, float16* y) {
    const float16 even_a = m[1] + m[2], odd_a = m[1] - m[2], even_b = m[3] + m[4], odd_b = m[3] - m[4];
    y[0] = m[0] + even_a + even_b;
    y[1] = A * odd_a + B * odd_b;
    y[2] = A * A * even_a + B * B * even_b;
    y[3] = A * A * A * odd_a + B * B * B * odd_b + m[5];
}

// Four neighbouring results of one vector of filters, as plain sums. The first one's window starts at (y0, x0) of the
// image, and `zeros` stands in for the padding.
CLGRAFT_FUNCTION void unit_sum_directly(global const float* image, int height, int width, int depth, int y0, int x0,
                                        global const float* zeros, global const float16* taps, long tap_size,
                                        float16* results) {
    float16 sums[4] = {0, 0, 0, 0};
#pragma unroll 1
    for (int tap = 0; tap < 9; ++tap, taps += tap_size) {
        global const float* seen[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            const int y = y0 + tap / 3, x = x0 + tap % 3 + i;
            seen[i] = (uint)y < (uint)height && (uint)x < (uint)width ? image + ((long)y * width + x) * depth : zeros;
        }
#pragma unroll 2
        for (long k = 0; k < depth; ++k) {
#pragma unroll
            for (int i = 0; i < 4; ++i) sums[i] += seen[i][k] * taps[k];
        }
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) results[i] = sums[i];
}

#define PARAMETERS                                                                                                     \
    global const float16* restrict products, global const uchar* restrict uneven_tiles,                                \
    global const uchar* restrict uneven_filters, global const float* restrict input,                                   \
    global const float* restrict zeros, global const float16* restrict taps, CLGRAFT_OUTPUT, int tiles,                \
    int tiles_down, int tiles_across, int height, int width, int channels, long pitch, int input_height,               \
    int input_width, int depth, int top, int left

// From 36 matrices of [tiles, channels] to the output. The input has `depth` channels.
CLGRAFT_OUT_OF_LINE void unit_narrow_tiles(long first_unit, long last_unit, PARAMETERS) {
    const int vectors = channels / 16;
    float16 results[4][4][MAX_RUN / 16];
    for (int tile = first_unit; tile < last_unit; ++tile) {
        const int line = tile / tiles_across, image = line / tiles_down;
        const int y0 = (line - image * tiles_down) * 4, x0 = (tile - line * tiles_across) * 4;
        for (int first = 0; first < channels; first += MAX_RUN) {
            const int run = min(channels - first, MAX_RUN);
            for (int c = 0; c < run / 16; ++c) {
                const long vector = first / 16 + c;
                float16 m[6], v[4], down[4][6];
                global const float16* from = products + (long)tile * vectors + vector;
                int16 largest = 0, drowned = 0;
#pragma unroll 1
                for (int x = 0; x < 6; ++x) {
#pragma unroll
                    for (int y = 0; y < 6; ++y) {
                        m[y] = from[(y * 6 + x) * pitch];
                        largest = LARGER(largest, MAGNITUDE(m[y]));
                    }
                    unit_narrow(m, v);
#pragma unroll
                    for (int y = 0; y < 4; ++y) down[y][x] = v[y];
                }
                const int16 noise = as_int16(as_float16(largest) * DROWNING);
                const int rows = min(height - y0, 4);
#pragma unroll 1
                for (int y = 0; y < rows; ++y) {
                    unit_narrow(down[y], v);
#pragma unroll
                    for (int x = 0; x < 4; ++x) {
                        results[y][x][c] = v[x];
                        drowned -= MAGNITUDE(v[x]) < (x0 + x < width ? noise : 0);
                    }
                }
                // One or two may be small by chance, unless they are a whole side of the tile.
                const bool is_drowned = unit_largest(drowned) >= min(min(rows, width - x0), 3);
                if (!uneven_tiles[tile] && !uneven_filters[vector] && !is_drowned) continue;
#pragma unroll 1
                for (int y = 0; y < rows; ++y) {
                    unit_sum_directly(input + (long)image * input_height * input_width * depth, input_height,
                                      input_width, depth, y0 + y - top, x0 - left, zeros, taps + vector * depth,
                                      (long)vectors * depth, v);
#pragma unroll
                    for (int x = 0; x < 4; ++x) results[y][x][c] = v[x];
                }
            }
#pragma unroll 1
            for (int i = 0; i < 16; ++i) {
                const int y = y0 + i / 4, x = x0 + i % 4;
                if (y < height && x < width)
                    CLGRAFT_STORE_N((((long)image * height + y) * width + x) * channels + first, (const float*)results[i / 4][i % 4], run);
            }
        }
    }
}

kernel void unit_winograd(PARAMETERS) {
    unit_narrow_tiles(CLGRAFT_SHARE(tiles, 0), CLGRAFT_SHARE(tiles, 1), products, uneven_tiles, uneven_filters, input,
                      zeros, taps, CLGRAFT_PASS_OUTPUT, tiles, tiles_down, tiles_across, height, width, channels, pitch,
                      input_height, input_width, depth, top, left);
}

#endif

// The transforms of Winograd's F(4x4, 3x3), for a CPU. Between them lie 36 matrix products, with a quarter of the
// multiplications. The points are 0, +-A, +-B and infinity; these round far less than the usual 1 and 2. Tensors are
// channels-last, with a multiple of 16 channels.
#include <clgraft/cpu.h>

#define A 0.625f
#define B 1.5f
#define MAX_RUN 128

#if STAGE == 0

CLGRAFT_FUNCTION void unit_widen(const float16* g, int step, float16* u) {
    const float16 even_a = g[0] + A * A * g[2 * step], even_b = g[0] + B * B * g[2 * step];
    u[0] = g[0] * (1 / (A * A * B * B));
    u[step] = (even_a + A * g[step]) * (1 / (2 * A * A * (A * A - B * B)));
    u[2 * step] = (even_a - A * g[step]) * (1 / (2 * A * A * (A * A - B * B)));
    u[3 * step] = (even_b + B * g[step]) * (1 / (2 * B * B * (B * B - A * A)));
    u[4 * step] = (even_b - B * g[step]) * (1 / (2 * B * B * (B * B - A * A)));
    u[5 * step] = g[2 * step];
}

// From [filters, channels, 3, 3] to 36 matrices, packed as product_pack.cl does.
kernel void unit_winograd(global const float* restrict weights, global float16* restrict packed, int filters,
                          int channels) {
    const long units = (long)filters / 16 * channels, last = CLGRAFT_SHARE(units, 1);
    for (long unit = CLGRAFT_SHARE(units, 0); unit < last; ++unit) {
        global const float* from = weights + (unit / channels * 16 * channels + unit % channels) * 9;
        float16 g[3][6], tall[6][6], u[6];
#pragma unroll 1
        for (int lane = 0; lane < 16; ++lane, from += channels * 9L) {
#pragma unroll
            for (int tap = 0; tap < 9; ++tap) ((float*)&g[tap / 3][tap % 3])[lane] = from[tap];
        }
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

#elif STAGE == 1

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

// From the input to 36 matrices of [tiles, channels], which lie `pitch` vectors apart.
kernel void unit_winograd(global const float* restrict input, global float16* restrict spread, int tiles,
                          int tiles_down, int tiles_across, int height, int width, int channels, long pitch, int top,
                          int left) {
    const int last = CLGRAFT_SHARE(tiles, 1), vectors = channels / 16;
    for (int tile = CLGRAFT_SHARE(tiles, 0); tile < last; ++tile) {
        const int line = tile / tiles_across, image = line / tiles_down;
        const int y0 = (line - image * tiles_down) * 4 - top, x0 = (tile - line * tiles_across) * 4 - left;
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

#else

CLGRAFT_FUNCTION void unit_narrow(const float16* m, float16* y) {
    const float16 even_a = m[1] + m[2], odd_a = m[1] - m[2], even_b = m[3] + m[4], odd_b = m[3] - m[4];
    y[0] = m[0] + even_a + even_b;
    y[1] = A * odd_a + B * odd_b;
    y[2] = A * A * even_a + B * B * even_b;
    y[3] = A * A * A * odd_a + B * B * B * odd_b + m[5];
}

// From 36 matrices of [tiles, channels] to the output.
kernel void unit_winograd(global const float16* restrict products, CLGRAFT_OUTPUT, int tiles, int tiles_down,
                          int tiles_across, int height, int width, int channels, long pitch) {
    const int last = CLGRAFT_SHARE(tiles, 1), vectors = channels / 16;
    float16 results[4][4][MAX_RUN / 16];
    for (int tile = CLGRAFT_SHARE(tiles, 0); tile < last; ++tile) {
        const int line = tile / tiles_across, image = line / tiles_down;
        const int y0 = (line - image * tiles_down) * 4, x0 = (tile - line * tiles_across) * 4;
        for (int first = 0; first < channels; first += MAX_RUN) {
            const int run = min(channels - first, MAX_RUN);
            for (int c = 0; c < run / 16; ++c) {
                global const float16* from = products + (long)tile * vectors + first / 16 + c;
                float16 m[6], v[4], down[4][6];
#pragma unroll 1
                for (int x = 0; x < 6; ++x) {
#pragma unroll
                    for (int y = 0; y < 6; ++y) m[y] = from[(y * 6 + x) * pitch];
                    unit_narrow(m, v);
#pragma unroll
                    for (int y = 0; y < 4; ++y) down[y][x] = v[y];
                }
#pragma unroll 1
                for (int y = 0; y < 4; ++y) {
                    unit_narrow(down[y], v);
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

#endif

// A convolution in which each channel has one filter of its own, for a CPU. Tensors are channels-last. The filters are
// [taps, channels] and the bias is [channels]. With SLIDES, the pixels of a line share what they load. There are then 16
// channels or more, the window has no dilation along x, and SIZE_X and STRIDE_X are defined. With MAXIMUM too, it
// pools: `bias` and `zeros` then hold minus infinity, and the filters are not read.
#include <clgraft/cpu.h>
#include <clgraft/window.h>

// The pixels of a line that are summed together, and the channels that are stored together.
#define ACROSS 7
#define MAX_RUN 1024
#define MAX_ROWS 64

#define PARAMETERS                                                                                                     \
    global const float* restrict input, global const float* restrict filters, global const float* restrict bias,       \
        global const float* restrict zeros, CLGRAFT_OUTPUT, int lines, int channels, CLGRAFT_WINDOW

#if SLIDES
#define SPAN ((ACROSS - 1) * STRIDE_X + SIZE_X)

// `seen` has the pixels that a stretch sees, with zeros for the padding.
CLGRAFT_OUT_OF_LINE void unit_slide(global const float* (*seen)[SPAN], int rows, global const float* filters,
                                    global const float* bias, long channels, long start, long run, float* restrict results) {
#pragma unroll 1
    for (long next = 0; next < run; next += 16) {
        // The last vector overlaps the one before.
        const long at = min(next, run - 16), c = start + at;
        float16 sums[ACROSS];
        CLGRAFT_EACH(p, ACROSS) sums[p] = vload16(0, bias + c);
#pragma unroll 1
        for (int row = 0; row < rows; ++row) {
#ifdef MAXIMUM
#define TAKE(most) most = ((pixel > most) | (pixel != pixel)) ? pixel : most
#else
#define TAKE(sum) sum += pixel * weights[i]
            float16 weights[SIZE_X];
            CLGRAFT_EACH(i, SIZE_X) weights[i] = vload16(0, filters + (c + (row * SIZE_X + i) * channels));
#endif
            CLGRAFT_EACH(x, SPAN) {
                const float16 pixel = vload16(0, seen[row][x] + c);
                CLGRAFT_EACH(i, SIZE_X) {
                    if (x >= i && (x - i) % STRIDE_X == 0 && (x - i) / STRIDE_X < ACROSS) TAKE(sums[(x - i) / STRIDE_X]);
                }
            }
        }
        CLGRAFT_EACH(p, ACROSS) vstore16(sums[p], 0, results + p * run + at);
    }
}
#endif

// The unit of work is a stretch of ACROSS pixels.
CLGRAFT_OUT_OF_LINE void unit_convolve(long first, long last, PARAMETERS) {
    float CLGRAFT_ALIGNED(64) results[ACROSS * (MAX_RUN + 16)];
    const int stretches = (output_x + ACROSS - 1) / ACROSS, rows = size_z * size_y;
    for (long at = first; at < last;) {
        const int line = at / stretches;
        clgraft_corner corner;
        CLGRAFT_FIND_CORNER(corner, line * output_x);
        for (int left = (at - (long)line * stretches) * ACROSS; left < output_x && at < last; left += ACROSS, ++at) {
            const int x0 = corner.x + left * stride_x, pixels = min(ACROSS, output_x - left);
#define EACH_ROW                                                                                                       \
    for (int k = 0, row = 0, z = corner.z; k < size_z; ++k, z += dilation_z)                                           \
        _Pragma("unroll 1") for (int j = 0, y = corner.y; j < size_y; ++j, ++row, y += dilation_y)
#define SEEN(x) (CLGRAFT_IS_INSIDE(z, y, x0 + (x)) ? input + CLGRAFT_PIXEL_AT(corner.image, z, y, x0 + (x)) * channels : zeros)
#if SLIDES
            global const float* seen[MAX_ROWS][SPAN];
            EACH_ROW {
                const uint limit = CLGRAFT_IS_INSIDE(z, y, 0) ? input_x : 0;
                long offset = CLGRAFT_PIXEL_AT(corner.image, z, y, x0) * channels;
#pragma clang loop unroll(disable) vectorize(disable)
                for (int x = 0; x < SPAN; ++x, offset += channels) seen[row][x] = (uint)(x0 + x) < limit ? input + offset : zeros;
            }
#endif
            for (int start = 0, run; start < channels; start += run) {
                run = channels - start < MAX_RUN + 16 ? channels - start : MAX_RUN;
#if SLIDES
                unit_slide(seen, rows, filters, bias, channels, start, run, results);
#else
#pragma unroll 1
                for (int p = 0; p < pixels; ++p) {
                    float* const sums = results + p * run;
                    CLGRAFT_VECTOR_LOOP for (int c = 0; c < run; ++c) sums[c] = bias[start + c];
                    EACH_ROW {
#pragma unroll 1
                        for (int i = 0; i < size_x; ++i) {
                            global const float* const pixel = SEEN(p * stride_x + i * dilation_x) + start;
                            global const float* const weights = filters + ((long)row * size_x + i) * channels + start;
                            CLGRAFT_VECTOR_LOOP for (int c = 0; c < run; ++c) sums[c] += pixel[c] * weights[c];
                        }
                    }
                }
#endif
                const int together = run == channels ? pixels : 1;
#pragma unroll 1
                for (int p = 0; p < pixels; p += together)
                    CLGRAFT_STORE_N(((long)line * output_x + left + p) * channels + start, results + p * run, run * together);
            }
        }
    }
}

kernel void unit_depthwise(PARAMETERS) {
    const long units = (long)lines * ((output_x + ACROSS - 1) / ACROSS);
    unit_convolve(CLGRAFT_SHARE(units, 0), CLGRAFT_SHARE(units, 1), input, filters, bias, zeros, CLGRAFT_PASS_OUTPUT, lines,
                  channels, CLGRAFT_PASS_WINDOW);
}

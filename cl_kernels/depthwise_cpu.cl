// A convolution in which each channel has one filter of its own, for a CPU. Tensors are channels-last, and the filters
// are [taps, channels].
#include <clgraft/cpu.h>
#include <clgraft/window.h>

#define MAX_RUN 256

#define FOR_EACH_TAP(statement)                                                                                        \
    for (int z = from_z; z < to_z; ++z) {                                                                              \
        for (int y = from_y; y < to_y; ++y) {                                                                          \
            const long pixel = CLGRAFT_PIXEL_AT(corner.image, corner.z + z * dilation_z, corner.y + y * dilation_y,    \
                                                left + from_x * dilation_x);                                           \
            global const float* seen = input + pixel * channels + first + c;                                           \
            global const float* weight = filters + (((long)z * size_y + y) * size_x + from_x) * channels + first + c;  \
            _Pragma("unroll 1") for (int x = from_x; x < to_x; ++x) {                                                  \
                statement;                                                                                             \
                seen += (long)dilation_x * channels;                                                                   \
                weight += channels;                                                                                    \
            }                                                                                                          \
        }                                                                                                              \
    }

// How many of the window's taps lie before position `limit`.
CLGRAFT_FUNCTION int unit_taps_before(int limit, int start, int size, int dilation) {
    if (start >= limit) return 0;
    return start + (size - 1) * dilation < limit ? size : (limit - start + dilation - 1) / dilation;
}

kernel void unit_depthwise(global const float* restrict input, global const float* restrict filters, CLGRAFT_OUTPUT,
                           int pixels, int channels, CLGRAFT_WINDOW) {
    float16 results[MAX_RUN / 16];
    const int last = CLGRAFT_SHARE(pixels, 1);
    for (int at = CLGRAFT_SHARE(pixels, 0); at < last;) {
        clgraft_corner corner;
        CLGRAFT_FIND_CORNER(corner, at);
        const int from_z = unit_taps_before(0, corner.z, size_z, dilation_z);
        const int to_z = unit_taps_before(input_z, corner.z, size_z, dilation_z);
        const int from_y = unit_taps_before(0, corner.y, size_y, dilation_y);
        const int to_y = unit_taps_before(input_y, corner.y, size_y, dilation_y);
        const int line_end = min(last, at - at % output_x + output_x);
        for (int left = corner.x; at < line_end; ++at, left += stride_x) {
            const int from_x = unit_taps_before(0, left, size_x, dilation_x);
            const int to_x = unit_taps_before(input_x, left, size_x, dilation_x);
            for (int first = 0; first < channels; first += MAX_RUN) {
                const int run = min(channels - first, MAX_RUN);
                int c = 0;
                for (; c + 32 <= run; c += 32) {
                    float16 low = 0, high = 0;
                    FOR_EACH_TAP(low += vload16(0, seen) * vload16(0, weight);
                                 high += vload16(1, seen) * vload16(1, weight))
                    results[c / 16] = low;
                    results[c / 16 + 1] = high;
                }
                for (; c + 8 <= run; c += 8) {
                    float8 sum = 0;
                    FOR_EACH_TAP(sum += vload8(0, seen) * vload8(0, weight))
                    vstore8(sum, 0, (float*)results + c);
                }
                for (; c < run; ++c) {
                    float sum = 0;
                    FOR_EACH_TAP(sum += *seen * *weight)
                    ((float*)results)[c] = sum;
                }
                CLGRAFT_STORE_N((long)at * channels + first, (const float*)results, run);
            }
        }
    }
}

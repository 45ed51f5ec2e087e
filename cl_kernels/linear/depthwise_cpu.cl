// A convolution in which each channel has one filter of its own, for a CPU. Tensors are channels-last, and the filters
// are [TAPS, channels]. Each tap of a pixel gets a pointer, with `zeros` for the padding, so the loops over channels have
// no branch.
#include <clgraft/cpu.h>
#include <clgraft/window.h>

#define MAX_RUN 512
#if TAPS <= 25
#define FOR_EACH_TAP _Pragma("unroll") for (int tap = 0; tap < TAPS; ++tap)
#else
#define FOR_EACH_TAP _Pragma("unroll 1") for (int tap = 0; tap < TAPS; ++tap)
#endif

kernel void unit_depthwise(global const float* restrict input, global const float* restrict filters,
                           global const float* restrict zeros, CLGRAFT_OUTPUT, int pixels, int channels, CLGRAFT_WINDOW) {
    int4 places[TAPS];
    long offsets[TAPS];
#pragma unroll 1
    for (int tap = 0; tap < TAPS; ++tap) {
        const int4 place = (int4)(tap % size_x * dilation_x, tap / size_x % size_y * dilation_y, tap / size_x / size_y * dilation_z, 0);
        places[tap] = place;
        offsets[tap] = CLGRAFT_PIXEL_AT(0, place.z, place.y, place.x) * channels;
    }
    const int4 reach = places[TAPS - 1];

    float16 results[MAX_RUN / 16];
    const int last = CLGRAFT_SHARE(pixels, 1);
    for (int at = CLGRAFT_SHARE(pixels, 0); at < last;) {
        clgraft_corner corner;
        CLGRAFT_FIND_CORNER(corner, at);
        const int line_end = min(last, at - at % output_x + output_x);
        for (; at < line_end; ++at, corner.x += stride_x) {
            const long start = CLGRAFT_PIXEL_AT(corner.image, corner.z, corner.y, corner.x) * channels;
            global const float* seen[TAPS];
            if (CLGRAFT_IS_INSIDE(corner.z, corner.y, corner.x) &
                CLGRAFT_IS_INSIDE(corner.z + reach.z, corner.y + reach.y, corner.x + reach.x)) {
                FOR_EACH_TAP seen[tap] = input + (start + offsets[tap]);
            } else {
                FOR_EACH_TAP {
                    const int4 place = places[tap];
                    const bool inside = CLGRAFT_IS_INSIDE(corner.z + place.z, corner.y + place.y, corner.x + place.x);
                    seen[tap] = inside ? input + (start + offsets[tap]) : zeros;
                }
            }
            for (long first = 0; first < channels; first += MAX_RUN) {
                const long end = min(first + MAX_RUN, (long)channels);
                long c = first;
#pragma unroll 1
                for (; c + 16 <= end; c += 16) {
                    float16 sum = 0;
                    FOR_EACH_TAP sum += vload16(0, seen[tap] + c) * vload16(0, filters + (long)tap * channels + c);
                    results[(c - first) / 16] = sum;
                }
                if (c + 8 <= end) {
                    float8 sum = 0;
                    FOR_EACH_TAP sum += vload8(0, seen[tap] + c) * vload8(0, filters + (long)tap * channels + c);
                    results[(c - first) / 16].lo = sum;
                    c += 8;
                }
#pragma clang loop unroll(disable) vectorize(disable)
                for (; c < end; ++c) {
                    float sum = 0;
                    FOR_EACH_TAP sum += seen[tap][c] * filters[(long)tap * channels + c];
                    ((float*)results)[c - first] = sum;
                }
                CLGRAFT_STORE_N((long)at * channels + first, (const float*)results, end - first);
            }
        }
    }
}

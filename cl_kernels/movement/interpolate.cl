// Resamples the middle axis of x, [blocks, length, pitch], to `new_length` places. Each is a weighted sum of `taps`
// elements, listed in the tables. The rows run along that axis if the pitch is 1, and otherwise along the last.
// A weight of zero is skipped, so that an infinity reaches only the places that it has a part in.
#include <clgraft/shares.h>

#define RUN 64

CLGRAFT_FUNCTION float unit_blend(CLGRAFT_GLOBAL const X_TYPE* x, INDEX pitch, CLGRAFT_GLOBAL const long* sources,
                                  CLGRAFT_GLOBAL const float* weights, INDEX taps) {
    float sum = 0;
    for (INDEX tap = 0; tap < taps && weights[tap] != 0; ++tap)
        sum += weights[tap] * (float)X_LOAD(x[(INDEX)sources[tap] * pitch]);
    return sum;
}

CLGRAFT_KERNEL void unit_interpolate(CLGRAFT_GLOBAL const X_TYPE* x, CLGRAFT_GLOBAL const long* sources,
                                     CLGRAFT_GLOBAL const float* weights, CLGRAFT_OUTPUT, INDEX length, INDEX pitch,
                                     INDEX new_length, INDEX taps, CLGRAFT_SHARE_PARAMETERS) {
    CLGRAFT_FIND_SHARE;
    const INDEX block_rows = pitch == 1 ? 1 : new_length;
    INDEX block = first_row / block_rows, place = first_row % block_rows;
    for (INDEX row = first_row; row < end_row; ++row) {
        CLGRAFT_GLOBAL const X_TYPE* from = x + block * length * pitch;
#if ON_CPU
        for (INDEX c = first_column; c < end_column; c += RUN) {
            const int run = (int)min((INDEX)RUN, end_column - c);
            float sums[RUN];
            if (pitch == 1) {
                for (int i = 0; i < run; ++i)
                    sums[i] = unit_blend(from, 1, sources + (c + i) * taps, weights + (c + i) * taps, taps);
            } else {
                for (int i = 0; i < RUN; ++i) sums[i] = 0;
                for (INDEX tap = place * taps; tap < (place + 1) * taps && weights[tap] != 0; ++tap) {
                    CLGRAFT_GLOBAL const X_TYPE* line = from + sources[tap] * pitch + c;
                    const float weight = weights[tap];
                    CLGRAFT_VECTOR_LOOP
                    for (int i = 0; i < run; ++i) sums[i] += weight * (float)X_LOAD(line[i]);
                }
            }
            CLGRAFT_STORE_N(row * width + c, sums, run);
        }
#else
        CLGRAFT_EACH_COLUMN(c, first_column, end_column) {
            const INDEX tap = (pitch == 1 ? c : place) * taps;
            CLGRAFT_STORE(row * width + c,
                          unit_blend(pitch == 1 ? from : from + c, pitch, sources + tap, weights + tap, taps));
        }
#endif
        if (++place == block_rows) place = 0, ++block;
    }
}

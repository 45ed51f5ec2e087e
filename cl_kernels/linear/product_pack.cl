// Lays matrices out for product_packed.cl: panels of 16 columns, each row after row, with zeros past the last column.
// Row (tap, channel) of a matrix lies at tap * tap_stride + channel * row_stride.
#include <clgraft/cpu.h>

kernel void unit_pack(global const B_TYPE* restrict b, global const long* restrict offsets,
                      global P_TYPE* restrict packed, long matrices, long taps, long channels, long columns,
                      long tap_stride, long row_stride, long column_stride) {
    const long panels = (columns + 15) / 16, units = matrices * panels;
    const long first = CLGRAFT_SHARE(units, 0), last = CLGRAFT_SHARE(units, 1);
    // Where rows are contiguous, a few of them are dealt out to all panels at a time, so that each is read in order.
    const long band = column_stride == 1 ? 16 : channels;
    for (long start = 0; start < channels; start += band) {
        const long end = min(start + band, channels);
        for (long unit = first; unit < last; ++unit) {
            const long column = unit % panels * 16;
            const int width = min(columns - column, 16L);
            for (long tap = 0; tap < taps; ++tap) {
                global const B_TYPE* from =
                    b + offsets[unit / panels] + tap * tap_stride + start * row_stride + column * column_stride;
                global P_TYPE* to = packed + ((unit * taps + tap) * channels + start) * 16;
#pragma clang loop unroll(disable) vectorize(disable)
                for (long row = start; row < end; ++row, from += row_stride, to += 16) {
                    if (width < 16) {
#pragma clang loop unroll(disable) vectorize(disable)
                        for (int i = 0; i < 16; ++i) to[i] = i < width ? from[i * column_stride] : 0;
                    } else if (column_stride == 1) {
                        vstore16(vload16(0, from), 0, to);
                    } else {
#pragma clang loop unroll_count(4) vectorize(disable)
                        for (int i = 0; i < 16; ++i) to[i] = from[i * column_stride];
                    }
                }
            }
        }
    }
}

// Lays matrices out in the panels of bytes.inc. Row (tap, channel) lies at tap * tap_stride + channel * row_stride.
#include <clgraft/bytes.inc>

kernel void unit_pack_bytes(global const B_TYPE* restrict b, global const long* restrict offsets,
                            global int16* restrict packed, long matrices, long taps, long channels, long columns,
                            long tap_stride, long row_stride, long column_stride, long panel_size) {
    const long panels = (columns + 15) / 16, groups = (taps * channels + 3) / 4, last = CLGRAFT_SHARE(matrices * panels, 1);
    for (long unit = CLGRAFT_SHARE(matrices * panels, 0); unit < last; ++unit) {
        const long column = unit % panels * 16, first = offsets[unit / panels] + column * column_stride;
        const int width = min(columns - column, 16L);
        global int16* const panel = packed + unit * panel_size;
        int16 sums = 0;
        int extras = 0;
        for (long group = 0, tap = 0, channel = 0; group < groups; ++group) {
            int16 rows[4];
#pragma unroll 1
            for (int k = 0; k < 4; ++k) {
                rows[k] = 0;
#pragma unroll 1
                for (int i = 0; i < width && tap < taps; ++i)
                    ((int*)&rows[k])[i] = b[first + tap * tap_stride + channel * row_stride + i * column_stride] - B_MIDDLE;
                sums += rows[k];
                if (++channel == channels) channel = 0, ++tap;
            }
#define WORDS(part) (part(0) & 255 | (part(1) & 255) << 8 | (part(2) & 255) << 16 | (part(3) & 255) << 24)
#define WHOLE(k) rows[k]
#define HALF(k) (rows[k] >> 1)
#define OTHER_HALF(k) (rows[k] - HALF(k))
            const bool saturates = DOT_BITS == 0 && any(abs(rows[0] + rows[1]) > 128 | abs(rows[2] + rows[3]) > 128);
            panel[group] = saturates ? WORDS(HALF) : WORDS(WHOLE);
            if (!saturates) continue;
            EXTRA_PLACES(panel, groups)[extras] = group;
            EXTRA_GROUPS(panel, groups)[extras++] = WORDS(OTHER_HALF);
        }
        panel[groups] = sums;
        EXTRA_COUNT(panel, groups) = extras;
    }
}

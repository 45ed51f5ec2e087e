// Copies a strided view into a dense output, with margins. Axis 0 is the innermost. Along an axis, place p of the
// output is element p - before of the `length` that the view has; `mode` says what lies outside those.
#include <clgraft/shares.h>

#define MODE_CONSTANT 0
#define MODE_EDGE 1
#define MODE_REFLECT 2

// The element that stands for `place`, or -1 for the constant.
CLGRAFT_FUNCTION INDEX unit_source(INDEX place, INDEX length, INDEX mode) {
    if (place >= 0 && place < length) return place;
    if (mode == MODE_CONSTANT) return -1;
    if (mode == MODE_EDGE || length == 1) return place < 0 ? 0 : length - 1;
    const INDEX period = mode == MODE_REFLECT ? 2 * length - 2 : length;
    place %= period;
    if (place < 0) place += period;
    return place < length ? place : period - place;
}

#define AXIS(n) INDEX size##n, INDEX before##n, INDEX length##n, INDEX stride##n
#define LOCATE(n)                                                                                                      \
    if (rank > n) {                                                                                                    \
        const INDEX source = unit_source(rest % size##n - before##n, length##n, mode);                                 \
        rest /= size##n;                                                                                               \
        plane_inside = plane_inside && source >= 0;                                                                    \
        plane += source * stride##n;                                                                                   \
    }

CLGRAFT_KERNEL void unit_strided_copy(CLGRAFT_GLOBAL const BITS* x, CLGRAFT_GLOBAL const BITS* filler_tensor,
                                      CLGRAFT_GLOBAL BITS* CLGRAFT_RESTRICT y, long filler_bits, INDEX reads_filler,
                                      INDEX mode, INDEX rank, INDEX offset, AXIS(0), AXIS(1), AXIS(2), AXIS(3), AXIS(4),
                                      AXIS(5), AXIS(6), AXIS(7), CLGRAFT_SHARE_PARAMETERS) {
    CLGRAFT_FIND_SHARE;
    const BITS filler = reads_filler ? *filler_tensor : (BITS)filler_bits;
    const INDEX low = min(max(before0, first_column), end_column);
    const INDEX high = min(max(before0 + length0, low), end_column);
    const bool has_margin = low > first_column || high < end_column;
    for (INDEX row = first_row; row < end_row;) {
        INDEX rest = row / size1;
        INDEX plane = offset;
        bool plane_inside = true;
        LOCATE(2) LOCATE(3) LOCATE(4) LOCATE(5) LOCATE(6) LOCATE(7)

        for (INDEX place = row % size1; place < size1 && row < end_row; ++place, ++row) {
            const INDEX source = unit_source(place - before1, length1, mode);
            const INDEX at = plane + source * stride1;
            CLGRAFT_GLOBAL BITS* to = y + row * width;
            if (!plane_inside || source < 0) {
                CLGRAFT_EACH_COLUMN(c, first_column, end_column) to[c] = filler;
                continue;
            }
            if (stride0 == 1) {
                CLGRAFT_EACH_COLUMN(c, low, high) to[c] = x[at + c - before0];
            } else if (stride0 == 0 && low < high) {
                const BITS repeated = x[at];
                CLGRAFT_EACH_COLUMN(c, low, high) to[c] = repeated;
            } else {
                CLGRAFT_EACH_COLUMN(c, low, high) to[c] = x[at + (c - before0) * stride0];
            }
#pragma unroll 1
            for (int side = 0; has_margin && side < 2; ++side) {
                const INDEX from = side == 0 ? first_column : high, end = side == 0 ? low : end_column;
                if (mode == MODE_CONSTANT) {
                    CLGRAFT_EACH_COLUMN(c, from, end) to[c] = filler;
                } else {
                    CLGRAFT_EACH_COLUMN(c, from, end) to[c] = x[at + unit_source(c - before0, length0, mode) * stride0];
                }
            }
        }
    }
}

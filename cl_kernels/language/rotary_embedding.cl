// A group rotates `share` rows. Row (b, s) of x takes the tables' row b * batch_step + s * row_step, plus what
// `positions` holds at b * batch_stride + s * row_stride.
#include <clgraft/heads.h>

CLGRAFT_KERNEL void unit_rotary_embedding(CLGRAFT_HEADS(const X_TYPE, x), CLGRAFT_HEADS(X_TYPE, y),
                                          CLGRAFT_GLOBAL const X_TYPE* CLGRAFT_RESTRICT cosines,
                                          CLGRAFT_GLOBAL const X_TYPE* CLGRAFT_RESTRICT sines,
#ifdef POSITIONS_TYPE
                                          CLGRAFT_GLOBAL const POSITIONS_TYPE* positions, CLGRAFT_FAULTS,
                                          long batch_stride, long row_stride, long table_rows,
#endif
                                          long batch_step, long row_step, long rows, long share, int heads, int length,
                                          int size, int pairs) {
    const long first = CLGRAFT_GROUP_ID * share, last = min(first + share, rows);
    for (long row = first; row < last; ++row) {
        const long h = row % heads, s = row / heads % length, b = row / heads / length;
        long position = b * batch_step + s * row_step;
#ifdef POSITIONS_TYPE
        const long given = positions[b * batch_stride + s * row_stride];
        position = (long)((ulong)position + (ulong)given);
        if (given < 0 || position < 0 || position >= table_rows) {
            CLGRAFT_FAULT(given < 0 || position < 0 ? given : position);
            continue;
        }
#endif
        CLGRAFT_ROTATE(CLGRAFT_ROW(y, b, h, s), CLGRAFT_ROW(x, b, h, s), cosines + position * pairs,
                       sines + position * pairs, pairs, size)
    }
}

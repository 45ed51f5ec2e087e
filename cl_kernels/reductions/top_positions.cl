// Each row of y is first a heap of the best positions so far, with the worst at its root, and is then sorted in place.
#include <clgraft/portable.h>

#define ROW_PARAMETERS CLGRAFT_GLOBAL const X_TYPE *row, long width
#define ROW_ARGUMENTS row, width

CLGRAFT_FUNCTION bool unit_is_above(ROW_PARAMETERS, long worse, long better) {
    for (long i = 0; i < WIDTH; ++i) {
        const X_VALUE a = X_LOAD(row[(GREATEST ? better : worse) * WIDTH + i]);
        const X_VALUE b = X_LOAD(row[(GREATEST ? worse : better) * WIDTH + i]);
        const bool a_is_nan = isnan((float)a), b_is_nan = isnan((float)b);
        if (a != b && !(a_is_nan && b_is_nan)) return a > b || a_is_nan;
    }
    return better < worse;
}

#include <clgraft/heap.inc>

CLGRAFT_KERNEL void unit_top_positions(CLGRAFT_GLOBAL const X_TYPE* x, CLGRAFT_GLOBAL Y_TYPE* y,
                                       CLGRAFT_GLOBAL X_TYPE* items, long rows, long length, long width, long count,
                                       long share) {
    const long first = (long)CLGRAFT_GLOBAL_ID * share;
    for (long job = first; job < first + share && job < rows; ++job) {
        CLGRAFT_GLOBAL const X_TYPE* row = x + job * length * WIDTH;
        CLGRAFT_GLOBAL Y_TYPE* heap = y + job * count;
        for (long i = count - 1; i >= 0; --i) unit_sink(ROW_ARGUMENTS, heap, count, i, i);
        for (long i = count; i < length; ++i) {
            if (unit_is_above(ROW_ARGUMENTS, heap[0], i)) unit_sink(ROW_ARGUMENTS, heap, count, 0, i);
        }
        for (long size = count - 1; size > 0; --size) {
            const long last = heap[size];
            heap[size] = heap[0];
            unit_sink(ROW_ARGUMENTS, heap, size, 0, last);
        }
        for (long i = 0; i < count * WIDTH; ++i) items[job * count * WIDTH + i] = row[heap[i / WIDTH] * WIDTH + i % WIDTH];
    }
}

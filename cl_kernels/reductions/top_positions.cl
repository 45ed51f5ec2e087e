// Each row of y is first a heap of the best positions so far, with the worst at its root, and is then sorted in place.
#include <clgraft/portable.h>

CLGRAFT_FUNCTION bool unit_is_better(CLGRAFT_GLOBAL const X_TYPE* row, long first, long second) {
    const X_VALUE a = X_LOAD(row[GREATEST ? first : second]), b = X_LOAD(row[GREATEST ? second : first]);
    const bool a_is_nan = isnan((float)a), b_is_nan = isnan((float)b);
    return a == b || (a_is_nan && b_is_nan) ? first < second : a > b || a_is_nan;
}

CLGRAFT_FUNCTION void unit_sink(CLGRAFT_GLOBAL const X_TYPE* row, CLGRAFT_GLOBAL Y_TYPE* heap, long size, long place,
                                long position) {
    for (long child = 2 * place + 1; child < size; place = child, child = 2 * place + 1) {
        if (child + 1 < size && unit_is_better(row, heap[child], heap[child + 1])) ++child;
        if (!unit_is_better(row, position, heap[child])) break;
        heap[place] = heap[child];
    }
    heap[place] = position;
}

CLGRAFT_KERNEL void unit_top_positions(CLGRAFT_GLOBAL const X_TYPE* x, CLGRAFT_GLOBAL Y_TYPE* y, long rows, long length,
                                       long count, long share) {
    const long first = (long)CLGRAFT_GLOBAL_ID * share;
    for (long job = first; job < first + share && job < rows; ++job) {
        CLGRAFT_GLOBAL const X_TYPE* row = x + job * length;
        CLGRAFT_GLOBAL Y_TYPE* heap = y + job * count;
        for (long i = count - 1; i >= 0; --i) unit_sink(row, heap, count, i, i);
        for (long i = count; i < length; ++i) {
            if (unit_is_better(row, i, heap[0])) unit_sink(row, heap, count, 0, i);
        }
        for (long size = count - 1; size > 0; --size) {
            const long last = heap[size];
            heap[size] = heap[0];
            unit_sink(row, heap, size, 0, last);
        }
    }
}

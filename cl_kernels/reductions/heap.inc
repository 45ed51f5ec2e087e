// A heap of positions in `row`. The includer defines ROW_PARAMETERS, ROW_ARGUMENTS, and unit_is_above(row..., a, b).

// Puts `position` at `place`, or as far below it as it belongs.
CLGRAFT_FUNCTION void unit_sink(ROW_PARAMETERS, CLGRAFT_GLOBAL Y_TYPE* heap, long size, long place, long position) {
    for (long child = 2 * place + 1; child < size; place = child, child = 2 * place + 1) {
        if (child + 1 < size && unit_is_above(ROW_ARGUMENTS, heap[child + 1], heap[child])) ++child;
        if (!unit_is_above(ROW_ARGUMENTS, heap[child], position)) break;
        heap[place] = heap[child];
    }
    heap[place] = position;
}

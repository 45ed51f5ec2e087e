// A work-item takes one class of one image. The boxes that score enough wait in a heap, with the best at its root.
#include <clgraft/portable.h>

#define ROW_PARAMETERS CLGRAFT_GLOBAL const float* row
#define ROW_ARGUMENTS row

CLGRAFT_FUNCTION bool unit_is_above(ROW_PARAMETERS, long a, long b) {
    return row[a] > row[b] || (!(row[a] < row[b]) && a < b);
}

#include <clgraft/heap.inc>

typedef struct {
    float low[2], high[2];
} unit_box;

CLGRAFT_FUNCTION unit_box unit_read(CLGRAFT_GLOBAL const float* from) {
    unit_box box;
    for (int i = 0; i < 2; ++i) {
        const float a = from[i], b = from[i + 2];
        box.low[i] = CENTRED ? a - b / 2 : a < b ? a : b;
        box.high[i] = CENTRED ? a + b / 2 : a < b ? b : a;
    }
    return box;
}

CLGRAFT_FUNCTION float unit_area(unit_box box) { return (box.high[0] - box.low[0]) * (box.high[1] - box.low[1]); }

CLGRAFT_FUNCTION bool unit_overlap(unit_box a, unit_box b, float limit) {
    unit_box both;
    for (int i = 0; i < 2; ++i) {
        both.low[i] = a.low[i] > b.low[i] ? a.low[i] : b.low[i];
        both.high[i] = a.high[i] < b.high[i] ? a.high[i] : b.high[i];
        if (!(both.high[i] > both.low[i])) return false;
    }
    return unit_area(both) / (unit_area(a) + unit_area(b) - unit_area(both)) > limit;
}

CLGRAFT_KERNEL void unit_suppression(CLGRAFT_GLOBAL const float* boxes, CLGRAFT_GLOBAL const float* scores,
                                     CLGRAFT_GLOBAL const float* limit, CLGRAFT_GLOBAL const float* least_score,
                                     CLGRAFT_GLOBAL Y_TYPE* kept, CLGRAFT_GLOBAL Y_TYPE* heap, long classes, long length,
                                     long most) {
    const long job = (long)CLGRAFT_GLOBAL_ID;
    CLGRAFT_GLOBAL const float* row = scores + job * length;
    boxes += job / classes * length * 4;
    kept += job * most;
    heap += job * length;
    long size = 0, count = 0;
    for (long i = 0; i < length; ++i) {
        if (!HAS_FLOOR || row[i] > *least_score) heap[size++] = i;
    }
    for (long i = size / 2 - 1; i >= 0; --i) unit_sink(row, heap, size, i, heap[i]);
    while (size > 0 && count < most) {
        const long best = heap[0];
        --size;
        unit_sink(row, heap, size, 0, heap[size]);
        const unit_box box = unit_read(boxes + best * 4);
        long other = 0;
        while (other < count && !unit_overlap(box, unit_read(boxes + kept[other] * 4), *limit)) ++other;
        if (other == count) kept[count++] = best;
    }
    while (count < most) kept[count++] = -1;
}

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

// With one of the kept boxes from `first` up to `end`. Each of their four sides has a list of `most` floats.
CLGRAFT_FUNCTION bool unit_overlaps(unit_box box, CLGRAFT_GLOBAL const float* sides, long most, long first, long end,
                                    float limit) {
    int found = 0;
    CLGRAFT_VECTOR_LOOP
    for (long k = first; k < end; ++k) {
        const unit_box other = {{sides[k], sides[most + k]}, {sides[2 * most + k], sides[3 * most + k]}};
#define SHARED(i) ((box.high[i] < other.high[i] ? box.high[i] : other.high[i]) - (box.low[i] > other.low[i] ? box.low[i] : other.low[i]))
        const float both = SHARED(0) * SHARED(1);
        found |= (SHARED(0) > 0) & (SHARED(1) > 0) & (both / (unit_area(box) + unit_area(other) - both) > limit);
    }
    return found;
}

CLGRAFT_KERNEL void unit_suppression(CLGRAFT_GLOBAL const float* boxes, CLGRAFT_GLOBAL const float* scores,
                                     CLGRAFT_GLOBAL const float* limit, CLGRAFT_GLOBAL const float* least_score,
                                     CLGRAFT_GLOBAL Y_TYPE* kept, CLGRAFT_GLOBAL Y_TYPE* heap,
                                     CLGRAFT_GLOBAL float* sides, long classes, long length, long most) {
    const long job = (long)CLGRAFT_GLOBAL_ID;
    CLGRAFT_GLOBAL const float* row = scores + job * length;
    boxes += job / classes * length * 4;
    kept += job * most;
    heap += job * length;
    sides += job * 4 * most;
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
        bool is_covered = false;
        for (long first = 0; first < count && !is_covered; first += 128)
            is_covered = unit_overlaps(box, sides, most, first, first + 128 < count ? first + 128 : count, *limit);
        if (is_covered) continue;
        for (int i = 0; i < 4; ++i) sides[i * most + count] = i < 2 ? box.low[i] : box.high[i - 2];
        kept[count++] = best;
    }
    while (count < most) kept[count++] = -1;
}

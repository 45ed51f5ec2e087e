// One work-group. Each work-item counts a stretch of the flags, and then writes its places after those of the earlier ones.
#include <clgraft/portable.h>

CLGRAFT_KERNEL void unit_true_places(CLGRAFT_GLOBAL const FLAGS_TYPE* CLGRAFT_RESTRICT flags,
                                     CLGRAFT_GLOBAL const SIZES_TYPE* CLGRAFT_RESTRICT sizes,
                                     CLGRAFT_GLOBAL Y_TYPE* CLGRAFT_RESTRICT places, CLGRAFT_GLOBAL Y_TYPE* total,
                                     long length) {
    CLGRAFT_LOCAL long counts[GROUP];
    const int lane = CLGRAFT_LOCAL_ID;
    const long first = length * lane / GROUP, end = length * (lane + 1) / GROUP;
    long own = 0;
    for (long i = first; i < end; ++i) own += flags[i] != 0;
    counts[lane] = own;
    CLGRAFT_BARRIER();
    long next = 0, all = 0;
    for (int other = 0; other < GROUP; ++other) {
        next += other < lane ? counts[other] : 0;
        all += counts[other];
    }
    if (lane == 0) *total = all;
    for (long i = first; own > 0; ++i) {
        if (flags[i] == 0) continue;
        long rest = i;
        for (int axis = RANK - 1; axis > 0; rest /= sizes[axis--]) places[next * RANK + axis] = rest % sizes[axis];
        places[next++ * RANK] = rest;
        --own;
    }
    for (long i = all * RANK + lane; i < length * RANK; i += GROUP) places[i] = 0;
}

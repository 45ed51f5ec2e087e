// The positions and values are [outer, picks, inner]. A job is all picks of one column, in their order, so that equal
// positions need no atomics and give the same result in every run.
#include <clgraft/portable.h>

CLGRAFT_KERNEL void unit_scatter(CLGRAFT_GLOBAL const POSITIONS_TYPE* positions, CLGRAFT_GLOBAL const Y_TYPE* values,
                                 CLGRAFT_GLOBAL Y_TYPE* y, long count, long picks, long inner, long jobs, long share) {
    const long first = (long)CLGRAFT_GLOBAL_ID * share;
    for (long job = first; job < first + share && job < jobs; ++job) {
        long from = job / inner * (picks - 1) * inner + job;
        for (long pick = 0; pick < picks; ++pick, from += inner) {
            const long to = positions[from];
            if (to < 0 || to >= count) continue;
#ifdef JOINED
            const Y_VALUE a = Y_LOAD(y[to]), b = Y_LOAD(values[from]);
            y[to] = Y_STORE((Y_VALUE)JOINED);
#else
            y[to] = values[from];
#endif
        }
    }
}

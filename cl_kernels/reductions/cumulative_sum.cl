// Running sums along the middle axis of [outer, length, inner], in parts of `piece` rows that are counted from where
// the sum starts. With TOTALS it gives only each part's total, as [outer, parts, inner]. `carries` has that shape too,
// and holds what each part starts from.
#include <clgraft/portable.h>

CLGRAFT_KERNEL void unit_cumulative_sum(CLGRAFT_GLOBAL const X_TYPE* CLGRAFT_RESTRICT x,
#ifdef CARRIES_TYPE
                                        CLGRAFT_GLOBAL const CARRIES_TYPE* CLGRAFT_RESTRICT carries,
#endif
                                        CLGRAFT_OUTPUT, long length, long inner, long parts, long jobs, int piece,
                                        int share, int exclusive, int reverse) {
    const long first = (long)CLGRAFT_GLOBAL_ID * share;
    for (long job = first; job < first + share && job < jobs; ++job) {
        const long rest = job / inner;
        const long outer = rest / parts;
        const long skipped = (rest - outer * parts) * piece;
        const int count = length - skipped < piece ? (int)(length - skipped) : piece;
        const long pitch = reverse ? -inner : inner;
        long at = (outer * length + (reverse ? length - 1 - skipped : skipped)) * inner + (job - rest * inner);
#ifdef CARRIES_TYPE
        const ACCUMULATOR carry = carries[job];
#else
        const ACCUMULATOR carry = 0;
#endif
        // In blocks, so that the sum does not drift.
        ACCUMULATOR blocks = 0;
        for (int start = 0; start < count; start += 32) {
            ACCUMULATOR sum = 0;
            for (int i = start; i < start + 32 && i < count; ++i, at += pitch) {
                const ACCUMULATOR before = sum;
                sum += (ACCUMULATOR)X_LOAD(x[at]);
#ifndef TOTALS
                CLGRAFT_STORE(at, (Y_VALUE)(carry + (blocks + (exclusive ? before : sum))));
#endif
            }
            blocks += sum;
        }
#ifdef TOTALS
        CLGRAFT_STORE(job, (Y_VALUE)blocks);
#endif
    }
}

// One row times a packed matrix, for a CPU. Memory sets the pace, and it delivers several streams faster than one.
// `batches` and the panels are as in product_packed.cl.
#include <clgraft/one_row.h>

#define STREAMS 6

kernel void unit_product_row(CLGRAFT_ROW_PARAMETERS, global const B_TYPE* restrict b,
                             global const long* restrict batches, CLGRAFT_OUTPUT, int batch_count, int column_count,
                             long depth) {
#if ROW_STEP
    CLGRAFT_WORK_OUT_ROW(depth)
#else
    global const float* const a = given;
#endif
    const int panels = (column_count + 15) / 16;
    const long last = CLGRAFT_SHARE((long)batch_count * panels, 1);
    for (long at = CLGRAFT_SHARE((long)batch_count * panels, 0); at < last;) {
        const long batch = at / panels;
        const int first = at - batch * panels, count = min(last - at, (long)min(panels - first, STREAMS));
        const long row = batches[batch * 3];
        global const B_TYPE* streams[STREAMS];
        float16 sums[STREAMS], results[STREAMS];
#pragma unroll
        for (int i = 0; i < STREAMS; ++i) {
            streams[i] = b + batches[batch * 3 + 1] + (first + min(i, count - 1)) * depth * 16;
            sums[i] = 0;
        }
#pragma unroll 1
        for (long k = 0; k < depth; ++k) {
#pragma unroll
            for (int i = 0; i < STREAMS; ++i) sums[i] += a[row + k] * clgraft_load16(k, streams[i]);
        }
#pragma unroll
        for (int i = 0; i < STREAMS; ++i) results[i] = sums[i];
        CLGRAFT_STORE_N(batches[batch * 3 + 2] + first * 16, (const float*)results, min(count * 16, column_count - first * 16));
        at += count;
    }
}

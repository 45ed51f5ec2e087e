// One row times block-quantised weights, for a GPU. LANES neighbouring work-items read the words of one column.
#include <clgraft/portable.h>

#define PER_WORD (32 / WEIGHT_BITS)

CLGRAFT_KERNEL void unit_quantized_row(CLGRAFT_GLOBAL const X_TYPE* CLGRAFT_RESTRICT x,
                                       CLGRAFT_GLOBAL const uint* CLGRAFT_RESTRICT weights,
                                       CLGRAFT_GLOBAL const SCALES_TYPE* CLGRAFT_RESTRICT scales,
#ifdef ZEROS_TYPE
                                       CLGRAFT_GLOBAL const ZEROS_TYPE* CLGRAFT_RESTRICT zeros,
#endif
                                       CLGRAFT_OUTPUT, int column_count, int words) {
    CLGRAFT_LOCAL float sums[GROUP];
    const int item = CLGRAFT_LOCAL_ID, lane = item % LANES;
    const long column = (long)CLGRAFT_GROUP_ID * (GROUP / LANES) + item / LANES;
    float sum = 0.0f;
    for (int w = lane; w < words && column < column_count; w += LANES) {
        const uint word = weights[column * words + w];
        const ulong block = (ulong)(column * words + w) / (BLOCK / PER_WORD);
#ifdef ZEROS_TYPE
        const float zero = (float)ZEROS_LOAD(zeros[block]);
#else
        const float zero = (float)(1 << (WEIGHT_BITS - 1));
#endif
        float part = 0.0f;
#pragma unroll
        for (int i = 0; i < PER_WORD; ++i)
            part += X_LOAD(x[w * PER_WORD + i]) * ((float)(word >> i * WEIGHT_BITS & ((1u << WEIGHT_BITS) - 1)) - zero);
        sum += part * SCALES_LOAD(scales[block]);
    }
    sums[item] = sum;
    CLGRAFT_BARRIER();
    if (lane != 0 || column >= column_count) return;
    for (int i = 1; i < LANES; ++i) sum += sums[item + i];
    CLGRAFT_STORE(column, sum);
}

// Joins what attention_tiled.cl has found for each part of the keys, with a work-item for each result.
#include <clgraft/attention.h>

CLGRAFT_KERNEL void unit_attention_parts(CLGRAFT_GLOBAL const float* CLGRAFT_RESTRICT found, CLGRAFT_OUTPUT, long count,
                                         int parts, int empty_is_nan, int keeps_nan) {
    const long index = CLGRAFT_GLOBAL_ID;
    if (index >= count) return;
    found += index / VALUE_SIZE * parts * CLGRAFT_PART_SIZE;
    float most = -INFINITY, sum = 0.0f, total = 0.0f;
    for (int i = 0; i < parts; ++i) most = fmax(most, found[i * CLGRAFT_PART_SIZE + VALUE_SIZE]);
    for (int i = 0; i < parts; ++i, found += CLGRAFT_PART_SIZE) {
        const float fade = most > -INFINITY ? clgraft_exp(found[VALUE_SIZE] - most) : 0.0f;
        sum += found[index % VALUE_SIZE] * fade;
        total += found[VALUE_SIZE + 1] * fade;
    }
    CLGRAFT_STORE(index, CLGRAFT_RESULT(sum, total));
}

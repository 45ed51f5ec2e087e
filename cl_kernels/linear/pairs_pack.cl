// From panels of f32 to panels of bf16, in which a word has a column's values of two rows. A last odd row gets zeros.
#include <clgraft/cpu.h>

kernel void unit_pack_pairs(global const float* restrict panels, global int* restrict pairs, long count, long depth) {
    const long steps = (depth + 1) / 2;
    for (long panel = CLGRAFT_SHARE(count, 0), last = CLGRAFT_SHARE(count, 1); panel < last; ++panel) {
        for (long k = 0; k < depth; k += 2) {
            global const float* const from = panels + (panel * depth + k) * 16;
            const bool is_whole = k + 1 < depth;
            CLGRAFT_VECTOR_LOOP for (int i = 0; i < 16; ++i) {
                const uint second = clgraft_to_bfloat(from[is_whole ? i + 16 : i]);
                pairs[(panel * steps + k / 2) * 16 + i] = clgraft_to_bfloat(from[i]) | (is_whole ? second << 16 : 0);
            }
        }
    }
}

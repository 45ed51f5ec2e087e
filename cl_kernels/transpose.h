// Transposes 8 by 8 elements in registers. OpenCL C only.
#ifndef CLGRAFT_TRANSPOSE_H
#define CLGRAFT_TRANSPOSE_H

// Three rounds interleave single elements, pairs and halves. On x86 each shuffle is one instruction.
#define CLGRAFT_TRANSPOSE_8X8(vector, from, from_pitch, to, to_pitch)                                                  \
    do {                                                                                                               \
        vector cg_singles[8], cg_pairs[8];                                                                             \
        _Pragma("unroll") for (int cg_i = 0; cg_i < 8; cg_i += 2) {                                                    \
            const vector cg_a = vload8(0, (from) + cg_i * (from_pitch));                                               \
            const vector cg_b = vload8(0, (from) + (cg_i + 1) * (from_pitch));                                         \
            cg_singles[cg_i] = (vector)(cg_a.s0, cg_b.s0, cg_a.s1, cg_b.s1, cg_a.s4, cg_b.s4, cg_a.s5, cg_b.s5);       \
            cg_singles[cg_i + 1] = (vector)(cg_a.s2, cg_b.s2, cg_a.s3, cg_b.s3, cg_a.s6, cg_b.s6, cg_a.s7, cg_b.s7);   \
        }                                                                                                              \
        _Pragma("unroll") for (int cg_i = 0; cg_i < 4; ++cg_i) {                                                       \
            const vector cg_a = cg_singles[cg_i / 2 * 4 + cg_i % 2], cg_b = cg_singles[cg_i / 2 * 4 + cg_i % 2 + 2];   \
            cg_pairs[2 * cg_i] = (vector)(cg_a.s01, cg_b.s01, cg_a.s45, cg_b.s45);                                     \
            cg_pairs[2 * cg_i + 1] = (vector)(cg_a.s23, cg_b.s23, cg_a.s67, cg_b.s67);                                 \
        }                                                                                                              \
        _Pragma("unroll") for (int cg_i = 0; cg_i < 4; ++cg_i) {                                                       \
            vstore8((vector)(cg_pairs[cg_i].lo, cg_pairs[cg_i + 4].lo), 0, (to) + cg_i * (to_pitch));                  \
            vstore8((vector)(cg_pairs[cg_i].hi, cg_pairs[cg_i + 4].hi), 0, (to) + (cg_i + 4) * (to_pitch));            \
        }                                                                                                              \
    } while (0)

#endif

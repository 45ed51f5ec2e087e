// The input of a product, on a CPU. With a ROW_STEP of 0 it is `given`. Otherwise it is one row of whole vectors:
// `factors` times the RMS norm of `given` for 1, or times its swish for 2.
#ifndef CLGRAFT_ONE_ROW_H
#define CLGRAFT_ONE_ROW_H

#include <clgraft/cpu.h>

#define CLGRAFT_ROW_PARAMETERS                                                                                         \
    global const float *restrict given, long given_start, global const float *restrict factors, long factor_start,     \
        float epsilon

// Declares `a`, a private array with that row.
#define CLGRAFT_WORK_OUT_ROW(length)                                                                                   \
    float CLGRAFT_ALIGNED(64) a[1 << 14];                                                                              \
    {                                                                                                                  \
        float16 cg_squares = 0;                                                                                        \
        for (int cg_i = 0; ROW_STEP == 1 && cg_i < (length) / 16; ++cg_i)                                              \
            cg_squares += vload16(cg_i, given + given_start) * vload16(cg_i, given + given_start);                     \
        const float cg_scale = 1.0f / sqrt(clgraft_add_lanes(cg_squares) / (float)(length) + epsilon);                 \
        CLGRAFT_VECTOR_LOOP for (int cg_i = 0; cg_i < (length); ++cg_i) {                                              \
            const float cg_x = given[given_start + cg_i];                                                              \
            a[cg_i] =                                                                                                  \
                cg_x * (ROW_STEP == 1 ? cg_scale : 1.0f / clgraft_one_plus_exp(-cg_x)) * factors[factor_start + cg_i]; \
        }                                                                                                              \
    }

#endif

// What the kernels on [batch, heads, positions, size] share. The elements of a head's row are neighbours.
#ifndef CLGRAFT_HEADS_H
#define CLGRAFT_HEADS_H

#include <clgraft/fault.h>
#include <clgraft/portable.h>

// The parameters of a tensor: its buffer, and where its rows lie.
#define CLGRAFT_HEADS(type, name)                                                                                      \
    CLGRAFT_GLOBAL type *CLGRAFT_RESTRICT name, long name##_start, long name##_batch, long name##_head, long name##_row
#define CLGRAFT_ROW(name, b, h, row) (name + (name##_start + (b)*name##_batch + (h)*name##_head + (row)*name##_row))

// The GROUP work-items of a group share the elements of a row.
#define CLGRAFT_EACH_ELEMENT(i, first, end)                                                                            \
    CLGRAFT_VECTOR_LOOP for (int i = (first) + (GROUP == 1 ? 0 : CLGRAFT_LOCAL_ID); i < (end); i += GROUP)

// Turns the first `pairs` pairs of a row of X_TYPE, and copies the rest.
#define CLGRAFT_ROTATE(to, from, cosines, sines, pairs, size)                                                          \
    {                                                                                                                  \
        CLGRAFT_EACH_ELEMENT(cg_i, 0, pairs) {                                                                         \
            const int cg_first = INTERLEAVED ? 2 * cg_i : cg_i, cg_second = cg_first + (INTERLEAVED ? 1 : (pairs));    \
            const float cg_x = X_LOAD((from)[cg_first]), cg_y = X_LOAD((from)[cg_second]);                             \
            const float cg_cos = X_LOAD((cosines)[cg_i]), cg_sin = X_LOAD((sines)[cg_i]);                              \
            (to)[cg_first] = X_STORE(cg_x * cg_cos - cg_y * cg_sin);                                                   \
            (to)[cg_second] = X_STORE(cg_y * cg_cos + cg_x * cg_sin);                                                  \
        }                                                                                                              \
        CLGRAFT_EACH_ELEMENT(cg_i, 2 * (pairs), size)(to)[cg_i] = (from)[cg_i];                                        \
    }

#endif

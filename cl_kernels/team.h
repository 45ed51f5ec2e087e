// Combines values among the work-items of a team, on a GPU. The order is fixed, so results do not vary between runs.
//
// The kernel defines GROUP, and SUB_GROUPS as 1 or 0. With 1, the group has at least 32 work-items, and those of one
// sub-group exchange values directly if the compiler has a function for that. All else goes through local memory.
#ifndef CLGRAFT_TEAM_H
#define CLGRAFT_TEAM_H

#include <clgraft/portable.h>

// A team is made of lanes. Those of a sub-group are neighbours, which OpenCL does not promise of local ids.
#if defined(__CUDACC__)
#define CLGRAFT_LANE CLGRAFT_LOCAL_ID
#define CLGRAFT_SHUFFLES(span) (SUB_GROUPS && (span) < 32)
#define CLGRAFT_SHUFFLE(value, span) __shfl_xor_sync(0xffffffffu, value, span)
#elif defined(cl_intel_subgroups)
#define CLGRAFT_LANE                                                                                                   \
    (SUB_GROUPS ? (int)(get_sub_group_id() * get_max_sub_group_size() + get_sub_group_local_id()) : CLGRAFT_LOCAL_ID)
#define CLGRAFT_SHUFFLES(span) (SUB_GROUPS && (span) < (int)get_max_sub_group_size())
#define CLGRAFT_SHUFFLE(value, span) intel_sub_group_shuffle_xor(value, (uint)(span))
#else
#define CLGRAFT_LANE CLGRAFT_LOCAL_ID
#define CLGRAFT_SHUFFLES(span) 0
#define CLGRAFT_SHUFFLE(value, span) (value)
#endif

// Declares `lane`, and room for folding up to `count` values at once. The two halves of that take turns, so that a step
// needs only one barrier.
#define CLGRAFT_TEAMS(type, count)                                                                                     \
    CLGRAFT_LOCAL type cg_exchange[2][count][GROUP];                                                                   \
    const int lane = CLGRAFT_LANE;                                                                                     \
    int cg_turn = 0

// Every member ends with the team's results in its array `values`. A team has `size` lanes, `pitch` apart, and both are
// powers of two. The whole group must take part.
#define CLGRAFT_FOLD_TEAM(values, count, combine, size, pitch)                                                         \
    _Pragma("unroll 1") for (int cg_span = (pitch); cg_span < (size) * (pitch); cg_span *= 2) {                        \
        if (CLGRAFT_SHUFFLES(cg_span)) {                                                                               \
            _Pragma("unroll") for (int cg_i = 0; cg_i < (count); ++cg_i) {                                             \
                const CLGRAFT_TYPE_OF(+(values)[0]) cg_other = CLGRAFT_SHUFFLE((values)[cg_i], cg_span);               \
                (values)[cg_i] = combine((values)[cg_i], cg_other);                                                    \
            }                                                                                                          \
        } else {                                                                                                       \
            _Pragma("unroll") for (int cg_i = 0; cg_i < (count); ++cg_i) cg_exchange[cg_turn][cg_i][lane] =            \
                (values)[cg_i];                                                                                        \
            CLGRAFT_BARRIER();                                                                                         \
            _Pragma("unroll") for (int cg_i = 0; cg_i < (count); ++cg_i)(values)[cg_i] =                               \
                combine((values)[cg_i], cg_exchange[cg_turn][cg_i][lane ^ cg_span]);                                   \
            cg_turn ^= 1;                                                                                              \
        }                                                                                                              \
    }

#define CLGRAFT_ADD(a, b) ((a) + (b))

#endif

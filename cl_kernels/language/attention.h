// What the kernels of attention share. Each takes the keys a block at a time, and keeps for each query the greatest
// score so far, and the sums of the weights and of the weighted values, both relative to that score.
//
// KEY_SIZE, VALUE_SIZE and ACCESS are defined. So are FAULT_PARAMETER and REPORT(length), as nothing if there are no
// lengths. `sharing` query heads read one head of keys.
#ifndef CLGRAFT_ATTENTION_H
#define CLGRAFT_ATTENTION_H

#include <clgraft/heads.h>

// What an element of the mask adds to a score.
#define CLGRAFT_BIAS(element) (MASK_SELECTS ? ((element) != 0 ? 0.0f : -INFINITY) : MASK_LOAD(element))

// Adding so large a number gives that number. Taking it outright also hides a score of NaN, as selecting does.
#define CLGRAFT_APPLY_BIAS(score, bias) (score) = (bias) <= -1e30f ? (bias) : (score) + (bias)

// Declares `length`. Without HAS_LENGTHS, `lengths` only fills its place, as `mask` does without MASKED.
#define CLGRAFT_FIND_LENGTH(b, longest)                                                                                \
    const long cg_length = HAS_LENGTHS ? (long)lengths[b] : key_count;                                                 \
    const int length = cg_length >= 0 && cg_length <= (longest) ? cg_length : 0;                                       \
    if (length != cg_length) REPORT(cg_length)

#define CLGRAFT_ATTENTION_PARAMETERS                                                                                   \
    CLGRAFT_HEADS(ACCESS X_TYPE, q), CLGRAFT_HEADS(ACCESS X_TYPE, k), CLGRAFT_HEADS(ACCESS X_TYPE, v),                 \
        CLGRAFT_HEADS(const MASK_TYPE, mask), long mask_step, CLGRAFT_GLOBAL const LENGTHS_TYPE *lengths,              \
        int batch_count, int key_heads, int sharing, int query_count, int key_count, int follows_length, int shift,    \
        int lowest_start, int look_back, int look_ahead, float scale, float cap, int empty_is_nan,                     \
        int keeps_nan FAULT_PARAMETER

// Query s sees the keys from CLGRAFT_FIRST_KEY(s) up to CLGRAFT_END_KEY(s), if the second is the greater. Neither
// falls as s grows.
#define CLGRAFT_POSITION(s) (max(follows_length * length + shift, lowest_start) + (int)(s))
#define CLGRAFT_FIRST_KEY(s) max(CLGRAFT_POSITION(s) - look_back, 0)
#define CLGRAFT_END_KEY(s) min(CLGRAFT_POSITION(s) + look_ahead + 1, length)

// The output lies as [batch, queries, heads, size].
#define CLGRAFT_RESULT_AT(b, h, s) ((((long)(b)*query_count + (s)) * key_heads * sharing + (h)) * VALUE_SIZE)
// Where the keys are divided among groups, each part gives a query its sums, its greatest score and its total weight.
#define CLGRAFT_PART_SIZE (VALUE_SIZE + 2)
// From the sums of the weighted values and of the weights.
#define CLGRAFT_RESULT(sum, total)                                                                                     \
    ((total) > 0.0f ? (sum) * (1.0f / (total)) : ((total) == 0.0f ? empty_is_nan : keeps_nan) ? NAN : 0.0f)

#endif

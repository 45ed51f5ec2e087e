// Attention for one query of each head, on a CPU. Vectors run along the head, whose sizes are multiples of 8. A
// work-item takes its heads together, so that it passes through the keys and values once.
//
// With COPIES defined, q, k and v are outputs: a work-item first does the work of kv_cache.cl for its heads of keys.
#include <clgraft/attention.h>
#include <clgraft/cpu.h>

#define TOGETHER 8
#define KEYS 32
// Vectors of one result that stay in registers.
#define RUN                                                                                                            \
    (VALUE_SIZE % 64 == 0   ? 8                                                                                        \
     : VALUE_SIZE % 48 == 0 ? 6                                                                                        \
     : VALUE_SIZE % 40 == 0 ? 5                                                                                        \
     : VALUE_SIZE % 32 == 0 ? 4                                                                                        \
     : VALUE_SIZE % 16 == 0 ? 2                                                                                        \
                            : 1)

CLGRAFT_FUNCTION float8 unit_load(int index, global const X_TYPE* from) {
#if FROM_HALF
    return vload_half8(index, (global const half*)from);
#elif FROM_BFLOAT
    return as_float8(convert_uint8(vload8(index, from)) << 16);
#else
    return vload8(index, from);
#endif
}

// In each half, the sums of neighbours: those of a, and then those of b.
CLGRAFT_FUNCTION float8 unit_add_pairs(float8 a, float8 b) {
    return (float8)(a.s02, b.s02, a.s46, b.s46) + (float8)(a.s13, b.s13, a.s57, b.s57);
}

#define FETCH(row, size)                                                                                               \
    _Pragma("unroll") for (int at = 0; at < size; at += 64 / sizeof(X_TYPE)) CLGRAFT_PREFETCH((row) + at)

kernel void unit_attention_row(CLGRAFT_OUTPUT, CLGRAFT_ATTENTION_PARAMETERS
#ifdef COPIES
                               , CLGRAFT_HEADS(const X_TYPE, new_q), CLGRAFT_HEADS(const X_TYPE, new_k),
                               CLGRAFT_HEADS(const X_TYPE, new_v),
#if COPIES
                               CLGRAFT_HEADS(const X_TYPE, past_k), CLGRAFT_HEADS(const X_TYPE, past_v),
#endif
                               global const X_TYPE* restrict cosines, global const X_TYPE* restrict sines, int pairs,
                               long longest
#endif
) {
    const int heads = key_heads * sharing;
#ifdef COPIES
    const int grain = sharing;
#else
    const int grain = 1, longest = key_count;
#endif
    const long grains = (long)batch_count * heads / grain;
    for (long unit = CLGRAFT_SHARE(grains, 0) * grain, last = CLGRAFT_SHARE(grains, 1) * grain; unit < last;) {
        const long b = unit / heads;
        const int first_head = unit % heads, count = min(last - unit, (long)min(heads - first_head, TOGETHER));
        unit += count;
        CLGRAFT_FIND_LENGTH(b, longest);
#ifdef COPIES
        if (length != cg_length) continue;
#if HAS_LENGTHS && !COPIES
        if (length < key_count) CLGRAFT_OVERWRITES();
#endif
#pragma unroll 1
        for (int head = first_head; head < first_head + count; ++head) {
            const int h = head / sharing, start = max(length - 1, 0), fresh = 1;
            const int key_size = KEY_SIZE, value_size = VALUE_SIZE;
            CLGRAFT_ROTATE(CLGRAFT_ROW(q, b, head, 0), CLGRAFT_ROW(new_q, b, head, 0), cosines + (long)start * pairs,
                           sines + (long)start * pairs, pairs, KEY_SIZE)
#ifdef KEEPS_REST
            const int end = start + fresh;
#else
            const int end = key_count;
#endif
            for (long t = COPIES ? 0 : start; head % sharing == 0 && t < end; ++t) {
#include <clgraft/cache_row.inc>
            }
        }
#endif
        float8 queries[TOGETHER][KEY_SIZE / 8], sums[TOGETHER][VALUE_SIZE / 8];
        float16 totals[TOGETHER];
        float greatest[TOGETHER];
#pragma unroll 1
        for (int i = 0; i < count; ++i) {
            for (int d = 0; d < KEY_SIZE / 8; ++d)
                queries[i][d] = unit_load(d, CLGRAFT_ROW(q, b, first_head + i, 0)) * scale;
            for (int d = 0; d < VALUE_SIZE / 8; ++d) sums[i][d] = 0;
            totals[i] = 0;
            greatest[i] = -INFINITY;
        }
        for (int start = CLGRAFT_FIRST_KEY(0), end = CLGRAFT_END_KEY(0); start < end; start += KEYS) {
            const int taken = min(KEYS, end - start);
#pragma unroll 1
            for (int i = 0; i < count; ++i) {
                const int h = first_head + i;
                global const X_TYPE* const keys = CLGRAFT_ROW(k, b, h / sharing, start);
                global const X_TYPE* const values = CLGRAFT_ROW(v, b, h / sharing, start);
                const bool fetches = i == 0 || h % sharing == 0;
                float16 block[KEYS / 16];
                float* const scores = (float*)block;
#pragma unroll 1
                for (int j = 0; j < taken; j += 8) {
                    global const X_TYPE* rows[8];
                    float8 dots[8];
#pragma unroll
                    for (int r = 0; r < 8; ++r) rows[r] = keys + min(j + r, taken - 1) * k_row, dots[r] = 0;
#pragma unroll 1
                    for (int r = 0; fetches && r < 8; ++r) FETCH(keys + (KEYS + j + r) * k_row, KEY_SIZE);
#pragma unroll 4
                    for (int d = 0; d < KEY_SIZE / 8; ++d) {
#pragma unroll
                        for (int r = 0; r < 8; ++r) dots[r] += queries[i][d] * unit_load(d, rows[r]);
                    }
                    const float8 low =
                        unit_add_pairs(unit_add_pairs(dots[0], dots[1]), unit_add_pairs(dots[2], dots[3]));
                    const float8 high =
                        unit_add_pairs(unit_add_pairs(dots[4], dots[5]), unit_add_pairs(dots[6], dots[7]));
                    vstore8((float8)(low.lo, high.lo) + (float8)(low.hi, high.hi), 0, scores + j);
                }
#if CAPPED
                CLGRAFT_VECTOR_LOOP
                for (int j = 0; j < taken; ++j) scores[j] = cap * clgraft_tanh(scores[j] / cap);
#endif
#if MASKED
                CLGRAFT_VECTOR_LOOP
                for (int j = 0; j < taken; ++j)
                    CLGRAFT_APPLY_BIAS(scores[j], CLGRAFT_BIAS(CLGRAFT_ROW(mask, b, h, 0)[(start + j) * mask_step]));
#endif
#pragma unroll 1
                for (int j = taken; j < KEYS; ++j) scores[j] = -INFINITY;
                const float most =
                    clgraft_greatest_lane(CLGRAFT_GREATER(CLGRAFT_GREATER((float16)greatest[i], block[0]), block[1]));
                const float centre = most > -INFINITY ? most : 0.0f;
                const float fade = most == greatest[i] ? 1.0f : clgraft_exp(greatest[i] - centre);
                greatest[i] = most;
                block[0] = clgraft_decay(block[0] - centre);
                block[1] = clgraft_decay(block[1] - centre);
                totals[i] = totals[i] * fade + (block[0] + block[1]);
#pragma unroll 1
                for (int d = 0; d < VALUE_SIZE / 8; d += RUN) {
                    float8 run[RUN];
#pragma unroll
                    for (int r = 0; r < RUN; ++r) run[r] = sums[i][d + r] * fade;
#pragma unroll 1
                    for (int j = 0; j < taken; ++j) {
                        if (fetches) FETCH(values + (KEYS + j) * v_row + d * 8, RUN * 8);
#pragma unroll
                        for (int r = 0; r < RUN; ++r) run[r] += scores[j] * unit_load(d + r, values + j * v_row);
                    }
#pragma unroll
                    for (int r = 0; r < RUN; ++r) sums[i][d + r] = run[r];
                }
            }
        }
#pragma unroll 1
        for (int i = 0; i < count; ++i) {
            const float total = clgraft_add_lanes(totals[i]);
            for (int d = 0; d < VALUE_SIZE / 8; ++d) sums[i][d] = CLGRAFT_RESULT(sums[i][d], total);
            CLGRAFT_STORE_N(CLGRAFT_RESULT_AT(b, first_head + i, 0), (const float*)sums[i], VALUE_SIZE);
        }
    }
}

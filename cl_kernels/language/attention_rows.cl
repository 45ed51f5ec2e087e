// Attention for many queries, on a CPU. The lanes of a vector are 16 queries that share their keys, so both products
// multiply a vector by single keys and values, and the softmax needs no step across lanes.
#include <clgraft/attention.h>
#include <clgraft/cpu.h>
#include <clgraft/transpose.h>

// So many vectors of queries use a block of keys once it has been copied.
#define SETS 2
#define KEYS 48
#define KEY_PITCH ((KEY_SIZE + 7) / 8 * 8)
#define VALUE_PITCH ((VALUE_SIZE + 7) / 8 * 8)
// The elements of the results that stay in registers.
#define RUN (VALUE_PITCH % 6 == 0 ? 6 : 4)

#define COPY_ROW(to, from, size, pitch, factor)                                                                        \
    {                                                                                                                  \
        global const X_TYPE* const source = from;                                                                      \
        CLGRAFT_VECTOR_LOOP for (int d = 0; d < size; ++d)(to)[d] = X_LOAD(source[d]) * (factor);                      \
        _Pragma("unroll") for (int d = size; d < pitch; ++d)(to)[d] = 0.0f;                                            \
    }

kernel void unit_attention_rows(CLGRAFT_OUTPUT, CLGRAFT_ATTENTION_PARAMETERS) {
    // Row r of a head of keys is query r / sharing of its head number r % sharing.
    const int row_count = query_count * sharing, tiles = (row_count + 16 * SETS - 1) / (16 * SETS);
    const long units = (long)batch_count * key_heads * tiles;
    float16 queries[SETS][KEY_PITCH], sums[SETS][VALUE_PITCH], weights[KEYS];
    float16 greatest[SETS], totals[SETS];
    float CLGRAFT_ALIGNED(32) keys[KEYS][KEY_PITCH], CLGRAFT_ALIGNED(32) values[KEYS][VALUE_PITCH];
    int first_keys[SETS][16], end_keys[SETS][16];
#if MASKED
    global const MASK_TYPE* masks[SETS][16];
#endif
    for (long unit = CLGRAFT_SHARE(units, 0), last = CLGRAFT_SHARE(units, 1); unit < last; ++unit) {
        const long b = unit / tiles / key_heads;
        const int head = unit / tiles % key_heads, turn = unit % tiles;
        // Early and late queries take turns, since a causal mask gives the late ones more work.
        const int top = (turn % 2 == 0 ? turn / 2 : tiles - 1 - turn / 2) * 16 * SETS;
        const int sets = min(SETS, (row_count - top + 15) / 16);
        CLGRAFT_FIND_LENGTH(b, key_count);
#pragma unroll 1
        for (int set = 0; set < sets; ++set) {
#pragma unroll 1
            for (int lane = 0; lane < 16; ++lane) {
                const int row = min(top + set * 16 + lane, row_count - 1);
                const int s = row / sharing, h = head * sharing + row % sharing;
                COPY_ROW(keys[lane], CLGRAFT_ROW(q, b, h, s), KEY_SIZE, KEY_PITCH, scale)
                first_keys[set][lane] = CLGRAFT_FIRST_KEY(s);
                end_keys[set][lane] = CLGRAFT_END_KEY(s);
#if MASKED
                masks[set][lane] = CLGRAFT_ROW(mask, b, h, s);
#endif
            }
#pragma unroll 1
            for (int i = 0; i < KEY_PITCH / 4; ++i)
                CLGRAFT_TRANSPOSE_8X8(float8, keys[i % 2 * 8] + i / 2 * 8, KEY_PITCH,
                                      (float*)(queries[set] + i / 2 * 8) + i % 2 * 8, 16);
            for (int d = 0; d < VALUE_PITCH; ++d) sums[set][d] = 0;
            greatest[set] = -INFINITY;
            totals[set] = 0;
        }

        for (int start = first_keys[0][0], end = end_keys[sets - 1][15]; start < end; start += KEYS) {
            const int copied = min(KEYS, end - start);
#pragma unroll 1
            for (int j = 0; j < (copied + 5) / 6 * 6; ++j) {
                const int key = start + min(j, copied - 1);
                COPY_ROW(keys[j], CLGRAFT_ROW(k, b, head, key), KEY_SIZE, KEY_PITCH, 1.0f)
                COPY_ROW(values[j], CLGRAFT_ROW(v, b, head, key), VALUE_SIZE, VALUE_PITCH, 1.0f)
            }
#pragma unroll 1
            for (int set = 0; set < sets; ++set) {
                const int taken = min(copied, end_keys[set][15] - start);
                if (taken <= 0) continue;
#pragma unroll 1
                for (int j = 0; j < taken; j += 6) {
                    float16 dots[6];
#pragma unroll
                    for (int r = 0; r < 6; ++r) dots[r] = 0;
#pragma unroll 4
                    for (long d = 0; d < KEY_PITCH; ++d) {
#pragma unroll
                        for (int r = 0; r < 6; ++r) dots[r] += keys[j + r][d] * queries[set][d];
                    }
#pragma unroll
                    for (int r = 0; r < 6; ++r) weights[j + r] = dots[r];
                }
#if CAPPED
                CLGRAFT_VECTOR_LOOP
                for (int i = 0; i < taken * 16; ++i)
                    ((float*)weights)[i] = cap * clgraft_tanh(((float*)weights)[i] / cap);
#endif
#if MASKED
                int biased = 0;
                if (mask_row == 0 && (mask_head == 0 || sharing == 1)) {
#pragma unroll 1
                    for (; biased < taken; ++biased)
                        CLGRAFT_APPLY_BIAS(weights[biased], (float16)CLGRAFT_BIAS(masks[set][0][(start + biased) * mask_step]));
                }
#pragma unroll 1
                for (; mask_step == 1 && biased + 8 <= taken; biased += 8) {
                    float16 across[8];
                    float along[16][8];
#pragma unroll 1
                    for (int lane = 0; lane < 16; ++lane) {
                        global const MASK_TYPE* const source = masks[set][lane] + start + biased;
#pragma unroll
                        for (int j = 0; j < 8; ++j) along[lane][j] = CLGRAFT_BIAS(source[j]);
                    }
#pragma unroll 1
                    for (int i = 0; i < 16; i += 8) CLGRAFT_TRANSPOSE_8X8(float8, along[i], 8, (float*)across + i, 16);
#pragma unroll
                    for (int j = 0; j < 8; ++j) CLGRAFT_APPLY_BIAS(weights[biased + j], across[j]);
                }
#pragma unroll 1
                for (int i = biased * 16; i < taken * 16; ++i)
                    CLGRAFT_APPLY_BIAS(((float*)weights)[i], CLGRAFT_BIAS(masks[set][i % 16][(start + i / 16) * mask_step]));
#endif
                if (start < first_keys[set][15] || start + taken > end_keys[set][0]) {
                    const int16 firsts = vload16(0, first_keys[set]), ends = vload16(0, end_keys[set]);
#pragma unroll 1
                    for (int j = 0; j < taken; ++j)
                        weights[j] = ((start + j >= firsts) & (start + j < ends)) ? weights[j] : (float16)-INFINITY;
                }
                float16 most = greatest[set];
#pragma unroll 2
                for (int j = 0; j < taken; ++j) most = CLGRAFT_GREATER(most, weights[j]);
                const float16 centre = most > -INFINITY ? most : (float16)0.0f;
                const float16 fade = clgraft_decay(greatest[set] - centre);
                greatest[set] = most;
                float16 total = 0;
#pragma unroll 1
                for (int j = 0; j < taken; ++j) total += weights[j] = clgraft_decay(weights[j] - centre);
                totals[set] = totals[set] * fade + total;
#pragma unroll 1
                for (long d = 0; d < VALUE_PITCH; d += RUN) {
                    float16 run[RUN];
#pragma unroll
                    for (int r = 0; r < RUN; ++r) run[r] = 0;
#pragma unroll 2
                    for (long j = 0; j < taken; ++j) {
#pragma unroll
                        for (int r = 0; r < RUN; ++r) run[r] += values[j][d + r] * weights[j];
                    }
#pragma unroll
                    for (int r = 0; r < RUN; ++r) sums[set][d + r] = sums[set][d + r] * fade + run[r];
                }
            }
        }

#pragma unroll 1
        for (int set = 0; set < sets; ++set) {
#pragma unroll 1
            for (int i = 0; i < VALUE_PITCH / 4; ++i)
                CLGRAFT_TRANSPOSE_8X8(float8, (float*)(sums[set] + i / 2 * 8) + i % 2 * 8, 16,
                                      values[i % 2 * 8] + i / 2 * 8, VALUE_PITCH);
#pragma unroll 1
            for (int lane = 0, row = top + set * 16; lane < 16 && row < row_count; ++lane, ++row) {
                const float total = ((const float*)&totals[set])[lane];
                for (int d = 0; d < VALUE_PITCH / 8; ++d)
                    vstore8(CLGRAFT_RESULT(vload8(d, values[lane]), total), d, values[lane]);
                CLGRAFT_STORE_N(CLGRAFT_RESULT_AT(b, head * sharing + row % sharing, row / sharing), values[lane],
                                VALUE_SIZE);
            }
        }
    }
}

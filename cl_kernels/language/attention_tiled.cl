// Attention for a GPU. A group of DOWN x ACROSS work-items takes ROWS queries that share their keys, and KEYS keys at a
// time. A work-item has every DOWN-th query, and every ACROSS-th key and element of a result.
// With SPLIT, `parts` groups divide those keys, and attention_parts.cl finishes their work.
#include <clgraft/attention.h>

#define GROUP (DOWN * ACROSS)
#define OWN_ROWS (ROWS / DOWN)
#define OWN_KEYS ((KEYS + ACROSS - 1) / ACROSS)
#define OWN_ELEMENTS ((VALUE_SIZE + ACROSS - 1) / ACROSS)
// An odd pitch puts neighbouring rows in different banks.
#define PITCH ((KEY_SIZE > VALUE_SIZE ? KEY_SIZE : VALUE_SIZE) | 1)

// Row r of a head of keys is query r / sharing of its head number r % sharing. Rows past the last repeat it.
#define QUERY(r) (min(top + (r), row_count - 1) / sharing)
#define HEAD(r) (head * sharing + min(top + (r), row_count - 1) % sharing)

#define LOAD_BLOCK(name, size)                                                                                         \
    _Pragma("unroll 1") for (int i = item; i < KEYS * size; i += GROUP) block[i / size][i % size] =                    \
        start + i / size < end ? X_LOAD(CLGRAFT_ROW(name, b, head, start + i / size)[i % size]) : 0.0f

CLGRAFT_KERNEL CLGRAFT_GROUP_OF(GROUP) void unit_attention_tiled(CLGRAFT_OUTPUT, CLGRAFT_ATTENTION_PARAMETERS, int parts) {
    CLGRAFT_LOCAL float queries[ROWS][KEY_SIZE | 1];
    CLGRAFT_LOCAL float block[KEYS][PITCH];
    CLGRAFT_LOCAL float weights[ROWS][KEYS + 1];
    CLGRAFT_LOCAL float greatest[ROWS];
    CLGRAFT_LOCAL float totals[ROWS];
    CLGRAFT_LOCAL float fades[ROWS];
    const int item = CLGRAFT_LOCAL_ID, x = item % ACROSS, y = item / ACROSS;
    const int row_count = query_count * sharing, tiles = (row_count + ROWS - 1) / ROWS;
    const uint tile = (uint)CLGRAFT_GROUP_ID / (SPLIT ? parts : 1);
    const long b = tile / tiles / key_heads;
    const int head = tile / tiles % key_heads, top = tile % tiles * ROWS;
    CLGRAFT_FIND_LENGTH(b, key_count);

#pragma unroll 1
    for (int i = item; i < ROWS * KEY_SIZE; i += GROUP) {
        const int r = i / KEY_SIZE;
        queries[r][i % KEY_SIZE] = X_LOAD(CLGRAFT_ROW(q, b, HEAD(r), QUERY(r))[i % KEY_SIZE]) * scale;
    }
    for (int r = item; r < ROWS; r += GROUP) greatest[r] = -INFINITY, totals[r] = 0.0f;
    float sums[OWN_ROWS][OWN_ELEMENTS];
#pragma unroll
    for (int i = 0; i < OWN_ROWS * OWN_ELEMENTS; ++i) sums[i / OWN_ELEMENTS][i % OWN_ELEMENTS] = 0.0f;

    // There is always one turn, so that every work-item passes the same barriers.
    int start = CLGRAFT_FIRST_KEY(QUERY(0)), end = CLGRAFT_END_KEY(QUERY(ROWS - 1));
#if SPLIT
    const int part = (uint)CLGRAFT_GROUP_ID - tile * parts, span = (max(end - start - 1, 0) / KEYS / parts + 1) * KEYS;
    start += part * span;
    end = min(end, start + span);
#endif
    do {
        LOAD_BLOCK(k, KEY_SIZE);
        CLGRAFT_BARRIER();
        float dots[OWN_ROWS][OWN_KEYS];
#pragma unroll
        for (int i = 0; i < OWN_ROWS * OWN_KEYS; ++i) dots[i / OWN_KEYS][i % OWN_KEYS] = 0.0f;
#pragma unroll 1
        for (int d = 0; d < KEY_SIZE; ++d) {
#pragma unroll
            for (int i = 0; i < OWN_ROWS * OWN_KEYS; ++i) {
                dots[i / OWN_KEYS][i % OWN_KEYS] +=
                    queries[y + i / OWN_KEYS * DOWN][d] * block[(x + i % OWN_KEYS * ACROSS) % KEYS][d];
            }
        }
#pragma unroll
        for (int i = 0; i < OWN_ROWS * OWN_KEYS; ++i) {
            const int j = x + i % OWN_KEYS * ACROSS;
            if (j < KEYS) weights[y + i / OWN_KEYS * DOWN][j] = dots[i / OWN_KEYS][i % OWN_KEYS];
        }
        CLGRAFT_BARRIER();

        LOAD_BLOCK(v, VALUE_SIZE);
#pragma unroll 1
        for (int i = item; i < ROWS * KEYS; i += GROUP) {
            const int r = i / KEYS, key = start + i % KEYS, s = QUERY(r);
            const bool is_seen = key >= CLGRAFT_FIRST_KEY(s) && key < CLGRAFT_END_KEY(s);
            float score = weights[r][i % KEYS];
#if CAPPED
            score = cap * clgraft_tanh(score / cap);
#endif
#if MASKED
            if (is_seen) CLGRAFT_APPLY_BIAS(score, CLGRAFT_BIAS(CLGRAFT_ROW(mask, b, HEAD(r), s)[key * mask_step]));
#endif
            weights[r][i % KEYS] = is_seen ? score : -INFINITY;
        }
        CLGRAFT_BARRIER();
#pragma unroll 1
        for (int r = item; r < ROWS; r += GROUP) {
            float most = greatest[r];
            for (int j = 0; j < KEYS; ++j) most = weights[r][j] > most ? weights[r][j] : most;
            fades[r] = most > -INFINITY ? clgraft_exp(greatest[r] - most) : 0.0f;
            greatest[r] = most;
        }
        CLGRAFT_BARRIER();
#pragma unroll 1
        for (int i = item; i < ROWS * KEYS; i += GROUP) {
            const float most = greatest[i / KEYS];
            weights[i / KEYS][i % KEYS] = clgraft_exp(weights[i / KEYS][i % KEYS] - (most > -INFINITY ? most : 0.0f));
        }
        CLGRAFT_BARRIER();

#pragma unroll 1
        for (int r = item; r < ROWS; r += GROUP) {
            float total = 0.0f;
            for (int j = 0; j < KEYS; ++j) total += weights[r][j];
            totals[r] = totals[r] * fades[r] + total;
        }
#pragma unroll
        for (int i = 0; i < OWN_ROWS * OWN_ELEMENTS; ++i)
            sums[i / OWN_ELEMENTS][i % OWN_ELEMENTS] *= fades[y + i / OWN_ELEMENTS * DOWN];
#pragma unroll 1
        for (int j = 0; j < KEYS; ++j) {
#pragma unroll
            for (int i = 0; i < OWN_ROWS * OWN_ELEMENTS; ++i) {
                sums[i / OWN_ELEMENTS][i % OWN_ELEMENTS] +=
                    weights[y + i / OWN_ELEMENTS * DOWN][j] *
                    block[j][min(x + i % OWN_ELEMENTS * ACROSS, VALUE_SIZE - 1)];
            }
        }
        CLGRAFT_BARRIER();
        start += KEYS;
    } while (start < end);

    // Through local memory, so that the fused nodes are compiled once, and not once for each register.
#pragma unroll
    for (int i = 0; i < OWN_ROWS * OWN_ELEMENTS; ++i) {
        const int d = x + i % OWN_ELEMENTS * ACROSS;
        if (d < VALUE_SIZE) block[y + i / OWN_ELEMENTS * DOWN][d] = sums[i / OWN_ELEMENTS][i % OWN_ELEMENTS];
    }
    CLGRAFT_BARRIER();
#pragma unroll 1
    for (int i = item; i < min(ROWS, row_count - top) * VALUE_SIZE; i += GROUP) {
        const int r = i / VALUE_SIZE, d = i % VALUE_SIZE;
        const long at = CLGRAFT_RESULT_AT(b, HEAD(r), QUERY(r));
#if SPLIT
        const long own = (at / VALUE_SIZE * parts + part) * CLGRAFT_PART_SIZE;
        CLGRAFT_STORE(own + d, block[r][d]);
        if (d == 0) CLGRAFT_STORE(own + VALUE_SIZE, greatest[r]), CLGRAFT_STORE(own + VALUE_SIZE + 1, totals[r]);
#else
        CLGRAFT_STORE(at + d, CLGRAFT_RESULT(block[r][d], totals[r]));
#endif
    }
}

// One row times a matrix, for a GPU. A team of TEAM work-items divides the depth of EACH columns. The row comes through
// local memory, SLAB steps at a time, so a group reads it once.
//
// Neighbouring work-items read along whichever axis of B is contiguous. Along the depth they are one team, and each
// takes RUN steps at a time. Otherwise they are of different teams, and four columns are one load.
#include <clgraft/product_gpu.inc>

#define TEAMS (GROUP / TEAM)
// The gaps put runs of 32 steps in different banks.
#define SPACED(k) ((k) + (k) / 32 * 4)

#define WORDS (RUN / PER_WORD)

CLGRAFT_KERNEL CLGRAFT_GROUP_OF(GROUP) void unit_product_row(PRODUCT_PARAMETERS) {
    CLGRAFT_LOCAL CLGRAFT_ALIGNED(16) SUM row[SPACED(SLAB)];
    CLGRAFT_TEAMS(SUM, EACH);
    const uint member = B_ALONG_DEPTH ? (uint)lane % TEAM : (uint)lane / TEAMS;
    const uint team = B_ALONG_DEPTH ? (uint)lane / TEAM : (uint)lane % TEAMS;
    const uint across = (column_count + TEAMS * EACH - 1) / (TEAMS * EACH);
    const uint group = CLGRAFT_GROUP_ID, part = group / across % (uint)parts;
    const int first_column = (group % across * TEAMS + team) * EACH;
    const int first = part * part_depth, end = min(depth - first, part_depth) + first;
    FIND_STARTS(group / across / (uint)parts);

    // Past the edge the last columns are read again. Those results are not stored.
    long starts[EACH];
    SUM sums[EACH];
#pragma unroll
    for (int c = 0; c < EACH; ++c) {
        starts[c] = b_first + min(first_column + c, column_count - (B_ALONG_DEPTH ? 1 : EACH)) * b_stride;
        sums[c] = 0;
    }

    // There is always one turn, so that every work-item passes the same barriers.
    int start = first;
    do {
        const uint count = min(end - start, SLAB);
#pragma unroll 4
        for (uint k = lane; k < count; k += GROUP) row[SPACED(k)] = (SUM)A_LOAD(a[a_first + (start + k) * a_step]);
        CLGRAFT_BARRIER();
#if defined(WEIGHT_BITS)
#pragma unroll 1
        for (uint k = member * RUN; k < count; k += TEAM * RUN) {
            uint words[EACH][WORDS];
            float totals[EACH], block_zeros[EACH];
#pragma unroll
            for (int c = 0; c < EACH; ++c) {
                const ulong at = starts[c] + start + k;
#if WORDS == 4
                CLGRAFT_LOAD_4(uint, words[c], b + at / PER_WORD);
#else
#pragma unroll
                for (int w = 0; w < WORDS; ++w) words[c][w] = b[at / PER_WORD + w];
#endif
                block_zeros[c] = ZERO_AT(at);
                totals[c] = 0.0f;
            }
            CLGRAFT_GPU_UNROLL
            for (int i = 0; i < RUN; ++i) {
                const float x = row[SPACED(k + i / 32 * 32) + i % 32];
#pragma unroll
                for (int c = 0; c < EACH; ++c) totals[c] += x * unit_weight(words[c][i / PER_WORD], i % PER_WORD, block_zeros[c]);
            }
#pragma unroll
            for (int c = 0; c < EACH; ++c) sums[c] += totals[c] * SCALE_AT((ulong)starts[c] + start + k);
        }
#elif B_ALONG_DEPTH
#pragma unroll 2
        for (uint k = member * RUN; k < count; k += TEAM * RUN) {
#pragma unroll
            for (int c = 0; c < EACH; ++c) {
                B_TYPE values[RUN];
#if RUN == 4
                CLGRAFT_LOAD_4(B_TYPE, values, b + starts[c] + start + k);
#else
                values[0] = b[starts[c] + (start + k) * b_step];
#endif
#pragma unroll
                for (int i = 0; i < RUN; ++i) sums[c] = unit_add_product(sums[c], row[SPACED(k) + i], (SUM)B_LOAD(values[i]));
            }
        }
#else
#pragma unroll 4
        for (uint k = member; k < count; k += TEAM) {
            B_TYPE values[EACH];
#if EACH == 4
            CLGRAFT_LOAD_4(B_TYPE, values, b + starts[0] + (start + k) * b_step);
#else
            values[0] = b[starts[0] + (start + k) * b_step];
#endif
#pragma unroll
            for (int c = 0; c < EACH; ++c) sums[c] = unit_add_product(sums[c], row[SPACED(k)], (SUM)B_LOAD(values[c]));
        }
#endif
        CLGRAFT_BARRIER();
        start += SLAB;
    } while (start < end);

    CLGRAFT_FOLD_TEAM(sums, EACH, CLGRAFT_ADD, TEAM, B_ALONG_DEPTH ? 1 : TEAMS)
#pragma unroll 1
    for (int c = member; c < EACH && first_column + c < column_count; c += TEAM) {
        SUM sum = sums[0];
#pragma unroll
        for (int other = 1; other < EACH; ++other) sum = other == c ? sums[other] : sum;
        CLGRAFT_STORE(output_first + part * part_size + first_column + c, (Y_VALUE)sum);
    }
}

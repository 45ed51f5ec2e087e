// Normalises each row of [rows, length] in one launch. SOFTMAX, LOG_SOFTMAX, STANDARD or RMS is defined.
//
// A first pass over the row finds its centre: the maximum, the mean, or zero. A second sums over x - centre. For
// STANDARD it also finds what the rounded mean has missed, so that a large mean costs no accuracy. For LOG_SOFTMAX
// it counts the maxima apart, so that a logarithm near zero keeps its digits. The third stores.
#include <clgraft/team.h>

#if defined(SOFTMAX) || defined(LOG_SOFTMAX)
#define EXPONENTIAL
// It passes over NaN, which then spoils the sum.
#define GATHER(a, b) ((b) > (a) ? (b) : (a))
#define NOTHING (-INFINITY)
#else
#define GATHER(a, b) ((a) + (b))
#define NOTHING 0.0f
#endif


#ifdef LOG_SOFTMAX
#define SUMMED(difference, term) ((difference) == 0.0f ? (difference) : (term))
#define RESIDUE(difference) ((difference) == 0.0f ? (difference) + 1.0f : 0.0f)
#else
#define SUMMED(difference, term) (term)
#define RESIDUE(difference) (difference)
#endif

// The result is (x - centre - shift) * scale; for SOFTMAX, exp(x - centre) * scale.
typedef struct {
    float shift;
    float scale;
} unit_fit;

CLGRAFT_FUNCTION float unit_centre(float gathered, int length) {
#ifdef STANDARD
    return gathered / (float)length;
#else
    return gathered;
#endif
}

CLGRAFT_FUNCTION unit_fit unit_finish(float sum, float residue, int length, float epsilon) {
    unit_fit fit = {0.0f, 1.0f};
#if defined(SOFTMAX)
    fit.scale = 1.0f / sum;
#elif defined(LOG_SOFTMAX)
    fit.shift = log1p(sum + (residue - 1.0f));
#else
#ifdef STANDARD
    fit.shift = residue / (float)length;
#endif
    const float variance = sum / (float)length - fit.shift * fit.shift;
    fit.scale = 1.0f / sqrt((variance < 0.0f ? 0.0f : variance) + epsilon);
#endif
    return fit;
}

#ifdef BUFFER
#include <clgraft/cpu.h>

CLGRAFT_FUNCTION float16 unit_load(global const X_TYPE* from) {
#ifdef FROM_HALF
    return vload_half16(0, (global const half*)from);
#elif defined(FROM_BFLOAT)
    return as_float16(convert_uint16(vload16(0, from)) << 16);
#else
    return vload16(0, from);
#endif
}

// The end of a row. Lanes past it hold elements of the next, or zeros past the tensor's `end`.
CLGRAFT_FUNCTION float16 unit_load_tail(global const X_TYPE* from, global const X_TYPE* end) {
    if (end - from >= 16) return unit_load(from);
    float lanes[16];
#pragma unroll 1
    for (int i = 0; i < 16; ++i) lanes[i] = i < end - from ? X_LOAD(from[i]) : 0.0f;
    return vload16(0, lanes);
}

CLGRAFT_FUNCTION float16 unit_first(int count, float16 lanes, float otherwise) {
    return (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15) < count ? lanes : (float16)otherwise;
}

CLGRAFT_FOLD(unit_gather_lanes, GATHER)

#ifdef EXPONENTIAL
#define TERM(difference) SUMMED(difference, clgraft_decay(difference))
#else
#define TERM(difference) ((difference) * (difference))
#endif

#ifdef SOFTMAX
#define RESULT(lanes) (clgraft_decay((lanes) - centre) * fit.scale)
#else
#define RESULT(lanes) (((lanes) - centre - fit.shift) * fit.scale)
#endif

#else

#define EACH_HELD(count) CLGRAFT_GPU_UNROLL for (int h = 0, i = member; h < HELD; ++h, i += team) if (i < (count))
#if LONG
#define EACH_OTHER(count) _Pragma("unroll 1") for (int i = member + HELD * team; i < (count); i += team)
#else
#define EACH_OTHER(count) for (int i = 0; i < 0; ++i)
#endif

// Adds to the sum and the residue. Returns what the fit then applies to.
CLGRAFT_FUNCTION float unit_add_term(float* sums, float difference) {
#ifdef EXPONENTIAL
    const float term = exp(difference);
#else
    const float term = difference * difference;
#endif
    sums[0] += SUMMED(difference, term);
    sums[1] += RESIDUE(difference);
#ifdef SOFTMAX
    return term;
#else
    return difference;
#endif
}
#endif

// No run of stores crosses a multiple of `segment`.
CLGRAFT_KERNEL void unit_normalise(CLGRAFT_GLOBAL const X_TYPE* CLGRAFT_RESTRICT x, CLGRAFT_OUTPUT,
#ifdef MEANS_TYPE
                                   CLGRAFT_GLOBAL float* means, CLGRAFT_GLOBAL float* scales,
#endif
#ifdef FACTORS_TYPE
                                   CLGRAFT_GLOBAL const FACTORS_TYPE* CLGRAFT_RESTRICT factors,
#endif
#ifdef BIASES_TYPE
                                   CLGRAFT_GLOBAL const BIASES_TYPE* CLGRAFT_RESTRICT biases,
#endif
                                   float epsilon, long rows, int length, int segment, int share, int turns) {
#ifdef BUFFER
    // For a CPU: the work-item takes its share of rows in turn.
    float16 buffer[BUFFER / 16];
    global const X_TYPE* const end = x + rows * length;
    const int whole = length & ~15;
    const long first = (long)get_global_id(0) * share;
    for (long row = first; row < first + share && row < rows; ++row) {
        global const X_TYPE* const from = x + row * length;
        const float16 tail = whole < length ? unit_load_tail(from + whole, end) : (float16)0.0f;
        float16 gathered = NOTHING;
#ifndef RMS
        float16 alternate = unit_first(length - whole, tail, NOTHING);
        for (int i = 0; i + 32 <= whole; i += 32) {
            gathered = GATHER(gathered, unit_load(from + i));
            alternate = GATHER(alternate, unit_load(from + i + 16));
        }
        if (whole & 16) gathered = GATHER(gathered, unit_load(from + whole - 16));
        gathered = GATHER(gathered, alternate);
#endif
        const float centre = unit_centre(unit_gather_lanes(gathered), length);

        float16 sums = 0.0f;
        float16 residues = 0.0f;
        if (whole < length) {
            sums = unit_first(length - whole, TERM(tail - centre), 0.0f);
            residues = unit_first(length - whole, RESIDUE(tail - centre), 0.0f);
        }
        const float16 tail_terms = sums;
        // In blocks, so that a long sum does not drift.
        for (int start = 0; start < whole; start += 1024) {
            const int stop = start + 1024 < whole ? start + 1024 : whole;
            float16 block_sums = 0.0f;
            float16 block_residues = 0.0f;
            for (int i = start; i < stop; i += 16) {
                CLGRAFT_PREFETCH(from + length + i);
                CLGRAFT_EXPECT(row * length + i);
                const float16 difference = unit_load(from + i) - centre;
                const float16 terms = TERM(difference);
#ifdef SOFTMAX
                buffer[(uint)i % BUFFER / 16] = terms;
#endif
                block_sums += terms;
                block_residues += RESIDUE(difference);
            }
            sums += block_sums;
            residues += block_residues;
        }
        const unit_fit fit = unit_finish(clgraft_add_lanes(sums), clgraft_add_lanes(residues), length, epsilon);
#ifdef MEANS_TYPE
        means[row] = centre + fit.shift;
        scales[row] = fit.scale;
#endif

        for (int start = 0, left = segment, count; start < length; start += count) {
            count = left < BUFFER ? left : BUFFER;
            left = left > count ? left - count : segment;
            const int vectors = count / 16;
#ifdef SOFTMAX
            if (length <= BUFFER) {
                for (int i = 0; i < vectors; ++i) buffer[i] *= fit.scale;
                if (whole < length) buffer[vectors] = tail_terms * fit.scale;
            } else
#endif
            {
                for (int i = 0; i < vectors; ++i) buffer[i] = RESULT(unit_load(from + start + 16 * i));
                if (count % 16 != 0) buffer[vectors] = RESULT(unit_load_tail(from + start + 16 * vectors, end));
            }
            CLGRAFT_STORE_N(row * length + start, (const float*)buffer, count);
        }
    }
#else
    // For a GPU: the work-group takes its share of rows at once, each with a team of work-items, and does so `turns`
    // times. A work-item keeps HELD elements in registers. It reads any others, of a LONG row, in each pass.
    CLGRAFT_TEAMS(float, 2);
    const int team = GROUP / share, member = lane & (team - 1);
#ifdef FACTORS_TYPE
    float own_factors[HELD], own_biases[HELD];
    EACH_HELD(length) {
        own_factors[h] = FACTORS_LOAD(factors[i]);
#ifdef BIASES_TYPE
        own_biases[h] = BIASES_LOAD(biases[i]);
#endif
    }
#endif
    int turn = 0;
    do {
        const long row = ((long)CLGRAFT_GROUP_ID * turns + turn) * share + lane / team;
        const int count = row < rows ? length : 0;
        CLGRAFT_GLOBAL const X_TYPE* const from = x + row * count;
        float held[HELD], found[2] = {NOTHING, 0.0f};
#pragma unroll
        for (int h = 0; h < HELD; ++h) held[h] = member + h * team < count ? X_LOAD(from[member + h * team]) : NOTHING;
#ifndef RMS
#pragma unroll
        for (int h = 0; h < HELD; ++h) found[0] = GATHER(found[0], held[h]);
        EACH_OTHER(count) found[0] = GATHER(found[0], X_LOAD(from[i]));
        CLGRAFT_FOLD_TEAM(found, 1, GATHER, team, 1)
#endif
        const float centre = unit_centre(found[0], length);

        found[0] = 0.0f;
        EACH_HELD(count) held[h] = unit_add_term(found, held[h] - centre);
        EACH_OTHER(count) unit_add_term(found, X_LOAD(from[i]) - centre);
#if defined(STANDARD) || defined(LOG_SOFTMAX)
        CLGRAFT_FOLD_TEAM(found, 2, CLGRAFT_ADD, team, 1)
#else
        CLGRAFT_FOLD_TEAM(found, 1, CLGRAFT_ADD, team, 1)
#endif
        const unit_fit fit = unit_finish(found[0], found[1], length, epsilon);
#ifdef MEANS_TYPE
        if (member == 0 && row < rows) {
            means[row] = centre + fit.shift;
            scales[row] = fit.scale;
        }
#endif

        EACH_HELD(count) {
            float result = (held[h] - fit.shift) * fit.scale;
#if defined(BIASES_TYPE)
            result = result * own_factors[h] + own_biases[h];
#elif defined(FACTORS_TYPE)
            result *= own_factors[h];
#endif
            CLGRAFT_STORE(row * length + i, result);
        }
        EACH_OTHER(count) CLGRAFT_STORE(row * length + i, (unit_add_term(found, X_LOAD(from[i]) - centre) - fit.shift) * fit.scale);
    } while (++turn < turns);
#endif
}

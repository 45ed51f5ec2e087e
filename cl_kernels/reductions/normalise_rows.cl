// Normalises each row of [rows, length] in one launch. SOFTMAX, LOG_SOFTMAX, STANDARD or RMS is defined.
//
// A first pass over the row finds its centre: the maximum, the mean, or zero. A second sums over x - centre. For
// STANDARD it also finds what the rounded mean has missed, so that a large mean costs no accuracy. For LOG_SOFTMAX
// it counts the maxima apart, so that a logarithm near zero keeps its digits. The third stores.
#include <clgraft/portable.h>

#if defined(SOFTMAX) || defined(LOG_SOFTMAX)
#define EXPONENTIAL
// It passes over NaN, which then spoils the sum.
#define GATHER(a, b) ((b) > (a) ? (b) : (a))
#define NOTHING (-INFINITY)
#else
#define GATHER(a, b) ((a) + (b))
#define NOTHING 0.0f
#endif
#define ADD(a, b) ((a) + (b))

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
#endif

// No run of stores crosses a multiple of `segment`.
CLGRAFT_KERNEL void unit_normalise(CLGRAFT_GLOBAL const X_TYPE* CLGRAFT_RESTRICT x, CLGRAFT_OUTPUT,
#ifdef MEANS_TYPE
                                   CLGRAFT_GLOBAL float* means, CLGRAFT_GLOBAL float* scales,
#endif
                                   float epsilon, long rows, int length, int segment, int share) {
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
    // For a GPU: the work-group takes its share of rows at once, each with a team of work-items.
    CLGRAFT_LOCAL float gathered[GROUP];
    CLGRAFT_LOCAL float sums[GROUP];
    CLGRAFT_LOCAL float residues[GROUP];
    const int team = GROUP / share;
    const int lane = CLGRAFT_LOCAL_ID;
    const int member = lane & (team - 1);
    const long row = (long)CLGRAFT_GROUP_ID * share + lane / team;
    const int count = row < rows ? length : 0;
    CLGRAFT_GLOBAL const X_TYPE* const from = x + row * count;
    float centre = NOTHING;
#ifndef RMS
#pragma unroll 4
    for (int i = member; i < count; i += team) centre = GATHER(centre, X_LOAD(from[i]));
    gathered[lane] = centre;
    CLGRAFT_BARRIER();
    for (int span = team / 2; span > 0; span /= 2) {
        if (member < span) gathered[lane] = GATHER(gathered[lane], gathered[lane + span]);
        CLGRAFT_BARRIER();
    }
    centre = unit_centre(gathered[lane - member], length);
#endif

    float sum = 0.0f;
    float residue = 0.0f;
#pragma unroll 4
    for (int i = member; i < count; i += team) {
        const float difference = X_LOAD(from[i]) - centre;
#ifdef EXPONENTIAL
        sum += SUMMED(difference, exp(difference));
#else
        sum += difference * difference;
        #endif
        residue += RESIDUE(difference);
    }
    sums[lane] = sum;
    residues[lane] = residue;
    CLGRAFT_BARRIER();
    for (int span = team / 2; span > 0; span /= 2) {
        if (member < span) {
            sums[lane] += sums[lane + span];
#if defined(STANDARD) || defined(LOG_SOFTMAX)
            residues[lane] += residues[lane + span];
#endif
        }
        CLGRAFT_BARRIER();
    }
    const unit_fit fit = unit_finish(sums[lane - member], residues[lane - member], length, epsilon);
#ifdef MEANS_TYPE
    if (member == 0 && row < rows) {
        means[row] = centre + fit.shift;
        scales[row] = fit.scale;
    }
#endif

#pragma unroll 4
    for (int i = member; i < count; i += team) {
#ifdef SOFTMAX
        CLGRAFT_STORE(row * length + i, exp(X_LOAD(from[i]) - centre) * fit.scale);
#else
        CLGRAFT_STORE(row * length + i, (X_LOAD(from[i]) - centre - fit.shift) * fit.scale);
#endif
    }
#endif
}

// One pass of a reduction: [outer, length, inner] to [outer, parts, inner], where each part covers `piece` rows.
//
// A job takes `columns` columns of one part. Its lanes cover `depth` rows at a time, a power of two, and are folded at
// the end. No lane adds more than 64 times in a row, so that long sums do not drift.
//
// The operation is SUM, PRODUCT or BEATS(a, b), with IDENTITY, in the type ACCUMULATOR. At most one of these is defined:
//   SQUARES       sums x^2
//   EXPONENTIALS  sums exp(x - centre)
//   MOMENTS       sums (x - centre)^2, and x - centre for the second output
//   TIE_ORDER     gives the position of the best, and its value for the second output. 1 prefers the first, -1 the last
#include <clgraft/team.h>

#ifdef MOMENTS
typedef float unit_other;
#else
typedef int unit_other;
#endif

typedef struct {
    ACCUMULATOR value;
    unit_other other;
} unit_state;

CLGRAFT_FUNCTION unit_state unit_pair(ACCUMULATOR value, unit_other other) {
    const unit_state result = {value, other};
    return result;
}

CLGRAFT_FUNCTION unit_state unit_nothing(void) {
#ifdef TIE_ORDER
    return unit_pair(IDENTITY, INT_MAX);
#else
    return unit_pair(IDENTITY, 0);
#endif
}

CLGRAFT_FUNCTION unit_state unit_term(X_TYPE stored, float centre, int position) {
    const ACCUMULATOR value = (ACCUMULATOR)X_LOAD(stored);
#if defined(SQUARES)
    return unit_pair(value * value, 0);
#elif defined(EXPONENTIALS)
    return unit_pair(clgraft_exp(value - centre), 0);
#elif defined(MOMENTS)
    return unit_pair((value - centre) * (value - centre), value - centre);
#elif defined(TIE_ORDER)
    return unit_pair(value, TIE_ORDER * position);
#else
    return unit_pair(value, 0);
#endif
}

// NaN beats every number.
CLGRAFT_FUNCTION unit_state unit_combine(unit_state a, unit_state b) {
#if defined(MOMENTS)
    return unit_pair(a.value + b.value, a.other + b.other);
#elif defined(SUM)
    return unit_pair(a.value + b.value, 0);
#elif defined(PRODUCT)
    return unit_pair(a.value * b.value, 0);
#elif defined(TIE_ORDER)
    const bool a_wins = BEATS(a.value, b.value) | ((a.value != a.value) & (b.value == b.value));
    const bool b_wins = BEATS(b.value, a.value) | ((b.value != b.value) & (a.value == a.value));
    const bool takes_b = b_wins | (!a_wins & (b.other < a.other));
    return unit_pair(takes_b ? b.value : a.value, takes_b ? b.other : a.other);
#else
    return unit_pair((BEATS(b.value, a.value) | (b.value != b.value)) ? b.value : a.value, 0);
#endif
}

#ifdef SHORT_ROWS
// The tensor is [inner, length], and each lane takes one of its rows.
#define ROW_PITCH 1
#define COLUMN_PITCH length
#else
#define ROW_PITCH inner
#define COLUMN_PITCH 1
#endif

typedef struct {
    long first_row;
    int rows;
    int columns;
    // Where its first element lies in the input, among the centres and in the output.
    long input;
    long centre;
    long output;
} unit_job;

CLGRAFT_FUNCTION unit_job unit_locate(uint index, long length, long inner, int piece, int parts, int columns, int tiles) {
    const uint rest = index / (uint)tiles;
    const uint outer = rest / (uint)parts;
    const long column = (long)(index - rest * tiles) * columns;
    unit_job job;
    job.first_row = (long)(rest - outer * parts) * piece;
    job.rows = length - job.first_row < piece ? (int)(length - job.first_row) : piece;
    job.columns = inner - column < columns ? (int)(inner - column) : columns;
    job.input = (outer * length + job.first_row) * ROW_PITCH + column * COLUMN_PITCH;
    job.centre = outer * inner + column;
    job.output = rest * inner + column;
    return job;
}

#ifdef CENTRES_TYPE
#define CENTRE(column) centres[job.centre + (column)]
#define LANE_CENTRE(i) lane_centres[i]
#else
#define CENTRE(column) 0.0f
#define LANE_CENTRE(i) 0.0f
#endif

#ifdef EARLIER_TYPE
#define POSITION(row, column) earlier[job.input + (row) * ROW_PITCH + (column) * COLUMN_PITCH]
#else
#define POSITION(row, column) (job.first_row + (row))
#endif

// A position counts `per_row` for each row.
#if defined(TIE_ORDER)
#define FIRST_RESULT(state, column, per_row) POSITION(TIE_ORDER * (state).other / (per_row), column)
#define SECOND_RESULT(state) SECOND_STORE((state).value)
#elif defined(SUM)
#define FIRST_RESULT(state, column, per_row) (RESULT)((DIVIDED)(state).value / (DIVIDED)divisor)
#define SECOND_RESULT(state) ((state).other / (float)divisor)
#else
#define FIRST_RESULT(state, column, per_row) (RESULT)(state).value
#endif

CLGRAFT_KERNEL void unit_reduce(CLGRAFT_GLOBAL const X_TYPE* CLGRAFT_RESTRICT x,
#ifdef CENTRES_TYPE
                                CLGRAFT_GLOBAL const float* CLGRAFT_RESTRICT centres,
#endif
#ifdef EARLIER_TYPE
                                CLGRAFT_GLOBAL const long* CLGRAFT_RESTRICT earlier,
#endif
                                CLGRAFT_OUTPUT,
#ifdef SECOND_TYPE
                                CLGRAFT_GLOBAL SECOND_TYPE* CLGRAFT_RESTRICT second,
#endif
                                long length, long inner, long divisor, int piece, int parts, int columns, int tiles,
                                int depth, int jobs, int share) {
#ifdef LANES
    // For a CPU: the work-item takes its share of jobs in turn, and lanes are the elements of arrays. Where depth is
    // above one, a job has all columns, so its lanes are neighbours in memory.
    ACCUMULATOR values[LANES];
    unit_other others[LANES];
    float lane_centres[LANES];
    RESULT results[LANES];
#define LANE(i) unit_pair(values[i], others[i])
#define ADD_TO_LANE(i, added)                                                                                          \
    {                                                                                                                  \
        const unit_state total = unit_combine(LANE(i), added);                                                         \
        values[i] = total.value;                                                                                       \
        others[i] = total.other;                                                                                       \
    }
#define TERM(k) unit_term(from[(k) * pitch + i * COLUMN_PITCH], LANE_CENTRE(i), (row + (k) * depth) * job.columns + i)
    const long pitch = depth * ROW_PITCH;
    const uint first = (uint)CLGRAFT_GLOBAL_ID * share;
    for (uint index = first; index < first + share && index < (uint)jobs; ++index) {
        const unit_job job = unit_locate(index, length, inner, piece, parts, columns, tiles);
        const int lanes = depth * job.columns;
        CLGRAFT_VECTOR_LOOP
        for (int i = 0; i < lanes; ++i) {
            values[i] = unit_nothing().value;
            others[i] = unit_nothing().other;
        }
#ifdef CENTRES_TYPE
        for (int start = 0; start < lanes; start += job.columns) {
            CLGRAFT_VECTOR_LOOP
            for (int i = 0; i < job.columns; ++i) lane_centres[start + i] = CENTRE(i);
        }
#endif
        int row = 0;
        CLGRAFT_GLOBAL const X_TYPE* from = x + job.input;
        for (; row + 4 * depth <= job.rows; row += 4 * depth, from += 4 * pitch) {
            CLGRAFT_VECTOR_LOOP
            for (int i = 0; i < lanes; ++i)
                ADD_TO_LANE(i, unit_combine(unit_combine(TERM(0), TERM(1)), unit_combine(TERM(2), TERM(3))))
        }
        for (; row < job.rows; row += depth, from += pitch) {
            const int live = job.rows - row < depth ? (job.rows - row) * job.columns : lanes;
            CLGRAFT_VECTOR_LOOP
            for (int i = 0; i < live; ++i) ADD_TO_LANE(i, TERM(0))
        }
        for (int span = lanes / 2; span >= job.columns; span /= 2) {
            CLGRAFT_VECTOR_LOOP
            for (int i = 0; i < span; ++i) ADD_TO_LANE(i, LANE(i + span))
        }
        CLGRAFT_VECTOR_LOOP
        for (int i = 0; i < job.columns; ++i) {
            results[i] = FIRST_RESULT(LANE(i), i, job.columns);
#ifdef SECOND_TYPE
            second[job.output + i] = SECOND_RESULT(LANE(i));
#endif
        }
        CLGRAFT_STORE_N(job.output, results, job.columns);
    }
#else
    // For a GPU: the work-group takes its share of jobs at once, and lanes are work-items.
    CLGRAFT_LOCAL ACCUMULATOR values[GROUP];
    CLGRAFT_LOCAL unit_other others[GROUP];
    const int lane = CLGRAFT_LANE;
    const int line = lane / columns;
    const int column = lane - line * columns;
    const int slot = line / depth;
    const int level = line - slot * depth;
    const uint index = (uint)CLGRAFT_GROUP_ID * share + slot;
    const unit_job job = unit_locate(index, length, inner, piece, parts, columns, tiles);
    const bool is_live = slot < share && index < (uint)jobs && column < job.columns;
    unit_state state = unit_nothing();
    if (is_live) {
#define TERM(k) unit_term(x[job.input + column + (row + (k) * depth) * inner], centre, row + (k) * depth)
        const float centre = CENTRE(column);
        int row = level;
        for (; row + 3 * depth < job.rows; row += 4 * depth)
            state = unit_combine(state, unit_combine(unit_combine(TERM(0), TERM(1)), unit_combine(TERM(2), TERM(3))));
        for (; row < job.rows; row += depth) state = unit_combine(state, TERM(0));
    }
    // Each level is written once, just before it is read, so one barrier a step is enough.
    for (int span = depth / 2; span > 0; span /= 2) {
#if SUB_GROUPS
        if (columns == 1 && CLGRAFT_SHUFFLES(span)) {
            state = unit_combine(state, unit_pair(CLGRAFT_SHUFFLE(state.value, span), CLGRAFT_SHUFFLE(state.other, span)));
            continue;
        }
#endif
        if (level >= span && level < 2 * span) {
            values[lane] = state.value;
            others[lane] = state.other;
        }
        CLGRAFT_BARRIER();
        if (is_live && level < span)
            state = unit_combine(state, unit_pair(values[lane + span * columns], others[lane + span * columns]));
    }
    if (is_live && level == 0) {
        CLGRAFT_STORE(job.output + column, FIRST_RESULT(state, column, 1));
#ifdef SECOND_TYPE
        second[job.output + column] = SECOND_RESULT(state);
#endif
    }
#endif
}

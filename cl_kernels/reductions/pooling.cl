// Slides a window over [outer, depth, height, width, inner]. It takes the MAXIMUM, the AVERAGE or the sum of SQUARES.
// COMPENSATED keeps the sum over a large window from drifting.
#include <clgraft/portable.h>

// The tests for NaN serve integers too.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wtautological-compare"
#endif

typedef struct {
    int input, size, stride, dilation, pad_begin, pad_end, output;
} unit_axis;

#define AXIS_PARAMETERS(a)                                                                                             \
    int a##_input, int a##_size, int a##_stride, int a##_dilation, int a##_pad_begin, int a##_pad_end, int a##_output
#define AXIS(a) {a##_input, a##_size, a##_stride, a##_dilation, a##_pad_begin, a##_pad_end, a##_output}

// One window along one axis. Its element k lies at start + k * dilation, inside the input from `first` up to `end`.
typedef struct {
    int start, first, end;
    // What an average divides by.
    int counted;
} unit_window;

// How many of 0, step, 2 * step... are below `limit`, up to `most`.
CLGRAFT_FUNCTION int unit_steps_below(int limit, int step, int most) {
    if (limit <= 0) return 0;
    const int count = step == 1 ? limit : (limit - 1) / step + 1;
    return count < most ? count : most;
}

CLGRAFT_FUNCTION unit_window unit_place(unit_axis axis, int position, int counts_padding) {
    unit_window window;
    window.start = position * axis.stride - axis.pad_begin;
    window.first = unit_steps_below(-window.start, axis.dilation, axis.size);
    window.end = unit_steps_below(axis.input - window.start, axis.dilation, axis.size);
    window.counted = counts_padding ? unit_steps_below(axis.input + axis.pad_end - window.start, axis.dilation, axis.size)
                                    : window.end - window.first;
    return window;
}

// Takes the last digit, in base `size`, from `rest`.
CLGRAFT_FUNCTION int unit_digit(uint* rest, int size) {
    const uint before = *rest;
    *rest = before / (uint)size;
    return (int)(before - *rest * size);
}

CLGRAFT_FUNCTION void unit_take(X_VALUE* result, float* lost, X_VALUE value) {
#ifdef SQUARES
    value *= value;
#endif
#if defined(MAXIMUM)
    *result = ((value > *result) | (value != value)) ? value : *result;
#elif defined(COMPENSATED)
    const float added = value + *lost;
    const float sum = *result + added;
    *lost = clgraft_abs(sum) < INFINITY ? added - (sum - *result) : 0.0f;
    *result = sum;
#else
    *result += value;
#endif
}

#ifdef INDICES_TYPE
#define INDEX_PARAMETERS , CLGRAFT_GLOBAL long* indices, long z_pitch, long y_pitch, long x_pitch
#else
#define INDEX_PARAMETERS
#endif

CLGRAFT_KERNEL void unit_pooling(CLGRAFT_GLOBAL const X_TYPE* CLGRAFT_RESTRICT source, CLGRAFT_OUTPUT,
                                 AXIS_PARAMETERS(z), AXIS_PARAMETERS(y), AXIS_PARAMETERS(x), int inner,
                                 int counts_padding, int jobs, int share INDEX_PARAMETERS) {
    const unit_axis depth = AXIS(z), height = AXIS(y), width = AXIS(x);
#define FOR_EACH_LINE                                                                                                  \
    for (int kz = along_z.first, z = along_z.start + kz * z_dilation; kz < along_z.end; ++kz, z += z_dilation)         \
        for (int ky = along_y.first, y = along_y.start + ky * y_dilation; ky < along_y.end; ++ky, y += y_dilation)
#define LINE ((((long)outer * z_input + z) * y_input + y) * x_input)

#ifdef LANES
    // For a CPU: a job is up to LANES neighbouring outputs. They lie along the inner axis, or ALONG_WIDTH where that
    // has one element.
    X_VALUE results[LANES];
    float lost[LANES];
    const uint first_job = (uint)get_global_id(0) * share;
    for (uint job = first_job; job < first_job + share && job < (uint)jobs; ++job) {
        uint outer = job;
#ifdef ALONG_WIDTH
        const int column = 0;
        const int out_x = unit_digit(&outer, (x_output - 1) / LANES + 1) * LANES;
        const int lanes = x_output - out_x < LANES ? x_output - out_x : LANES;
#else
        const int column = unit_digit(&outer, (inner - 1) / LANES + 1) * LANES;
        const int out_x = unit_digit(&outer, x_output);
        const int lanes = inner - column < LANES ? inner - column : LANES;
#endif
        const long at = ((long)outer * x_output + out_x) * inner + column;
        const unit_window along_x = unit_place(width, out_x, counts_padding);
        const unit_window along_y = unit_place(height, unit_digit(&outer, y_output), counts_padding);
        const unit_window along_z = unit_place(depth, unit_digit(&outer, z_output), counts_padding);
        CLGRAFT_VECTOR_LOOP
        for (int i = 0; i < lanes; ++i) {
            results[i] = IDENTITY;
            lost[i] = 0.0f;
        }
        FOR_EACH_LINE {
#ifdef ALONG_WIDTH
            for (int kx = unit_place(width, out_x + lanes - 1, 0).first; kx < along_x.end; ++kx) {
                const int x = along_x.start + kx * x_dilation;
                const int end = unit_steps_below(x_input - x, x_stride, lanes);
                CLGRAFT_VECTOR_LOOP
                for (long i = unit_steps_below(-x, x_stride, lanes); i < end; ++i)
                    unit_take(&results[i], &lost[i], X_LOAD(source[LINE + x + i * x_stride]));
            }
#else
            for (int kx = along_x.first; kx < along_x.end; ++kx) {
                global const X_TYPE* from = source + (LINE + along_x.start + kx * x_dilation) * inner + column;
                CLGRAFT_VECTOR_LOOP
                for (int i = 0; i < lanes; ++i) unit_take(&results[i], &lost[i], X_LOAD(from[i]));
            }
#endif
        }
#ifdef AVERAGE
        const float lines = (float)along_z.counted * (float)along_y.counted;
#ifdef ALONG_WIDTH
        for (int i = 0; i < lanes; ++i) results[i] /= lines * (float)unit_place(width, out_x + i, counts_padding).counted;
#else
        CLGRAFT_VECTOR_LOOP
        for (int i = 0; i < lanes; ++i) results[i] /= lines * (float)along_x.counted;
#endif
#endif
        CLGRAFT_STORE_N(at, results, lanes);
    }
#else
    // For a GPU: a job is one output.
    const uint job = (uint)CLGRAFT_GLOBAL_ID;
    if (job >= (uint)jobs) return;
    uint outer = job;
    const int column = unit_digit(&outer, inner);
    const unit_window along_x = unit_place(width, unit_digit(&outer, x_output), counts_padding);
    const unit_window along_y = unit_place(height, unit_digit(&outer, y_output), counts_padding);
    const unit_window along_z = unit_place(depth, unit_digit(&outer, z_output), counts_padding);
    X_VALUE result = IDENTITY;
    float lost = 0.0f;
    long best = -1;
    FOR_EACH_LINE {
        for (int kx = along_x.first; kx < along_x.end; ++kx) {
            const int x = along_x.start + kx * x_dilation;
            const X_VALUE value = X_LOAD(source[(LINE + x) * inner + column]);
#ifdef INDICES_TYPE
            if (best < 0 || value > result || (value != value && result == result))
                best = z * z_pitch + y * y_pitch + x * x_pitch;
#endif
            unit_take(&result, &lost, value);
        }
    }
#ifdef INDICES_TYPE
    indices[job] = best < 0 ? best : ((long)outer * inner + column) * z_input * y_input * x_input + best;
#endif
#ifdef AVERAGE
    result /= (float)along_z.counted * (float)along_y.counted * (float)along_x.counted;
#endif
    CLGRAFT_STORE(job, result);
#endif
}

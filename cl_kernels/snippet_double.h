// What snippets on f64 need besides <clgraft/snippet.h>.
#ifndef CLGRAFT_SNIPPET_DOUBLE_H
#define CLGRAFT_SNIPPET_DOUBLE_H

#include <clgraft/snippet.h>

#ifdef __CUDACC__

#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1p-1022
#define DBL_EPSILON 0x1p-52
#define M_E 2.718281828459045
#define M_LN2 0.6931471805599453
#define M_PI 3.141592653589793
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476

// These are templates so that the versions for float win where neither fits better.
#define CLGRAFT_OF_DOUBLES                                                                                             \
    template <class = void>                                                                                            \
    CLGRAFT_FUNCTION double
namespace clgraft_snippet {
CLGRAFT_OF_DOUBLES mix(double x, double y, double share) { return x + (y - x) * share; }
CLGRAFT_OF_DOUBLES sign(double x) { return x > 0 ? 1 : x < 0 ? -1 : x == x ? x : 0; }
CLGRAFT_OF_DOUBLES step(double edge, double x) { return x < edge ? 0 : 1; }
CLGRAFT_OF_DOUBLES mad(double a, double b, double c) { return a * b + c; }
CLGRAFT_OF_DOUBLES degrees(double x) { return x * (180 / M_PI); }
CLGRAFT_OF_DOUBLES radians(double x) { return x * (M_PI / 180); }
CLGRAFT_OF_DOUBLES pown(double x, int n) { return pow(x, (double)n); }
CLGRAFT_OF_DOUBLES powr(double x, double y) { return x < 0 ? NAN : pow(x, y); }
CLGRAFT_OF_DOUBLES smoothstep(double low, double high, double x) {
    const double t = fmin(fmax((x - low) / (high - low), 0.0), 1.0);
    return t * t * (3 - 2 * t);
}
} // namespace clgraft_snippet

#else

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
CLGRAFT_ABS(double, fabs(x))

#endif

CLGRAFT_SATURATIONS(double, clgraft_saturate_double_)

// Of the two floats around an inexact value, the one whose last bit is set. Rounding that to fewer bits gives what
// rounding the double itself would.
CLGRAFT_FUNCTION float clgraft_round_to_odd(double x) {
    const float nearest = (float)x;
    const int truncated = CLGRAFT_BITS(nearest) - (fabs((double)nearest) > fabs(x) ? 1 : 0);
    return CLGRAFT_FROM_BITS(truncated | ((double)nearest != x ? 1 : 0));
}

#endif

// OpenCL C's scalar names that CUDA lacks, for snippets.
#ifndef CLGRAFT_SNIPPET_CUDA_H
#define CLGRAFT_SNIPPET_CUDA_H

// A snippet that can end without a value would give garbage.
#pragma nv_diag_error 117, 940
// Functions and operands that a snippet leaves unused.
#pragma nv_diag_suppress 177

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#define INFINITY __int_as_float(0x7f800000)
#define HUGE_VALF INFINITY
#define NAN __int_as_float(0x7fc00000)
#define FLT_MAX 0x1.fffffep127f
#define MAXFLOAT FLT_MAX
#define FLT_MIN 0x1p-126f
#define FLT_EPSILON 0x1p-23f
#define CHAR_MAX 127
#define CHAR_MIN (-128)
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX 0x7fffffff
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffffU
#define LONG_MAX 0x7fffffffffffffffL
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX 0xffffffffffffffffUL
#define M_E_F 2.718281828f
#define M_LOG2E_F 1.442695041f
#define M_LOG10E_F 0.4342944819f
#define M_LN2_F 0.6931471806f
#define M_LN10_F 2.302585093f
#define M_PI_F 3.141592654f
#define M_PI_2_F 1.570796327f
#define M_PI_4_F 0.7853981634f
#define M_1_PI_F 0.3183098862f
#define M_2_PI_F 0.6366197724f
#define M_2_SQRTPI_F 1.128379167f
#define M_SQRT2_F 1.414213562f
#define M_SQRT1_2_F 0.7071067812f

// In a namespace, so that a kernel that includes this header can still be called "mix" or "step".
namespace clgraft_snippet {

template <class T>
CLGRAFT_FUNCTION T clamp(T x, T low, T high) {
    return min(max(x, low), high);
}
template <class T, class Condition>
CLGRAFT_FUNCTION T select(T otherwise, T chosen, Condition condition) {
    return condition ? chosen : otherwise;
}

CLGRAFT_FUNCTION float clamp(float x, float low, float high) { return fminf(fmaxf(x, low), high); }
CLGRAFT_FUNCTION float mix(float x, float y, float share) { return x + (y - x) * share; }
CLGRAFT_FUNCTION float sign(float x) { return x > 0.0f ? 1.0f : x < 0.0f ? -1.0f : x == x ? x : 0.0f; }
CLGRAFT_FUNCTION float step(float edge, float x) { return x < edge ? 0.0f : 1.0f; }
CLGRAFT_FUNCTION float mad(float a, float b, float c) { return a * b + c; }
CLGRAFT_FUNCTION float degrees(float x) { return x * 57.29577951f; }
CLGRAFT_FUNCTION float radians(float x) { return x * 0.01745329252f; }
CLGRAFT_FUNCTION float pown(float x, int n) { return powf(x, (float)n); }
CLGRAFT_FUNCTION float powr(float x, float y) { return x < 0.0f ? NAN : powf(x, y); }

CLGRAFT_FUNCTION float smoothstep(float low, float high, float x) {
    const float t = clamp((x - low) / (high - low), 0.0f, 1.0f);
    return t * t * (3.0f - 2.0f * t);
}

CLGRAFT_FUNCTION float native_exp(float x) { return __expf(x); }
CLGRAFT_FUNCTION float native_log(float x) { return __logf(x); }
CLGRAFT_FUNCTION float native_sin(float x) { return __sinf(x); }
CLGRAFT_FUNCTION float native_cos(float x) { return __cosf(x); }
CLGRAFT_FUNCTION float native_sqrt(float x) { return sqrtf(x); }
CLGRAFT_FUNCTION float native_rsqrt(float x) { return rsqrtf(x); }
CLGRAFT_FUNCTION float native_divide(float x, float y) { return __fdividef(x, y); }
CLGRAFT_FUNCTION float native_recip(float x) { return __fdividef(1.0f, x); }

// The deleted templates keep an argument of another type from being converted first.
template <class T>
float as_float(T) = delete;
template <class T>
int as_int(T) = delete;
template <class T>
uint as_uint(T) = delete;
CLGRAFT_FUNCTION float as_float(int bits) { return __int_as_float(bits); }
CLGRAFT_FUNCTION float as_float(uint bits) { return __int_as_float((int)bits); }
CLGRAFT_FUNCTION int as_int(float value) { return __float_as_int(value); }
CLGRAFT_FUNCTION int as_int(uint bits) { return (int)bits; }
CLGRAFT_FUNCTION uint as_uint(float value) { return (uint)__float_as_int(value); }
CLGRAFT_FUNCTION uint as_uint(int bits) { return (uint)bits; }

} // namespace clgraft_snippet

// What a snippet's body starts with.
#define CLGRAFT_SNIPPET_NAMES using namespace clgraft_snippet;

CLGRAFT_FUNCTION float clgraft_from_half(ushort bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

CLGRAFT_FUNCTION ushort clgraft_to_half(float value) {
    ushort bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

#endif

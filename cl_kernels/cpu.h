// What OpenCL kernels that are shaped for a CPU have in common.
#ifndef CLGRAFT_CPU_H
#define CLGRAFT_CPU_H

#include <clgraft/snippet.h>

#pragma clang diagnostic ignored "-Wpsabi"

// Asks for a cache line that will be needed soon, but not at once. The address need not be valid.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define CLGRAFT_PREFETCH(pointer) __builtin_prefetch((const void*)(size_t)(pointer), 0, 2)
#else
#define CLGRAFT_PREFETCH(pointer)
#endif

// For the body of a long kernel, which must call no work-item function. PoCL compiles a kernel twice, alone and within
// its launcher, but such a function once.
#define CLGRAFT_OUT_OF_LINE static __attribute__((noinline)) CLGRAFT_WHOLE_REGISTERS

// A loop that is unrolled whole, so that arrays which it indexes stay in registers.
#define CLGRAFT_EACH(name, count) _Pragma("unroll") for (int name = 0; name < (count); ++name)

// Vector number `index` of f32, or of f16 held as ushort. The pointer is aligned to a vector.
CLGRAFT_FUNCTION __attribute__((overloadable)) float16 clgraft_load16(long index, global const float* from) {
    return ((global const float16*)from)[index];
}
CLGRAFT_FUNCTION __attribute__((overloadable)) float16 clgraft_load16(long index, global const ushort* from) {
    return vloada_half16(index, (global const half*)from);
}

// exp(x) for x <= 0, as in clgraft_exp, but zero where the result would be subnormal.
CLGRAFT_FUNCTION float16 clgraft_decay(float16 x) {
    // The sum's last bits are the nearest integer to x / ln(2), with the bias of an exponent.
    const float rounder = 0x1.8p23f + 127.0f;
    const float16 rounded = x * 1.44269504f + rounder;
    const float16 n = rounded - rounder;
    const float16 r = (x - n * 0.693359375f) + n * 2.12194440e-4f;
    const float16 p = CLGRAFT_EXP_TAIL(r);
    const float16 y = (1.0f + r * (1.0f + r * p)) * as_float16(as_uint16(rounded) << 23);
    return x < -87.3f ? (float16)0.0f : y;
}

#define CLGRAFT_FOLD(name, combine)                                                                                    \
    CLGRAFT_FUNCTION float name(float16 lanes) {                                                                       \
        const float8 eight = combine(lanes.lo, lanes.hi);                                                              \
        const float4 four = combine(eight.lo, eight.hi);                                                               \
        const float2 two = combine(four.lo, four.hi);                                                                  \
        return combine(two.x, two.y);                                                                                  \
    }
#define CLGRAFT_SUM(a, b) ((a) + (b))
// It passes over a `b` of NaN.
#define CLGRAFT_GREATER(a, b) ((b) > (a) ? (b) : (a))
CLGRAFT_FOLD(clgraft_add_lanes, CLGRAFT_SUM)
CLGRAFT_FOLD(clgraft_greatest_lane, CLGRAFT_GREATER)

// The work-items divide `units` evenly: this one takes those from CLGRAFT_SHARE(units, 0) up to CLGRAFT_SHARE(units,
// 1).
#define CLGRAFT_SHARE(units, end) ((units) * (long)(get_global_id(0) + (end)) / (long)get_global_size(0))

#endif

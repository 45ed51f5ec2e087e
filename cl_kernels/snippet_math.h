// Scalar functions without branches, tables or calls, so that a compiler can vectorise a loop over them. They are valid
// OpenCL C, CUDA and C++, given CLGRAFT_FUNCTION, CLGRAFT_BITS and CLGRAFT_FROM_BITS. Each is within 3 units in the
// last place (erf: 4), keeps NaN and takes infinities. The polynomials are minimax fits for relative error.
#ifndef CLGRAFT_SNIPPET_MATH_H
#define CLGRAFT_SNIPPET_MATH_H

CLGRAFT_FUNCTION float clgraft_abs(float x) { return CLGRAFT_FROM_BITS(CLGRAFT_BITS(x) & 0x7fffffff); }

CLGRAFT_FUNCTION float clgraft_with_sign_of(float magnitude, float x) {
    return CLGRAFT_FROM_BITS(CLGRAFT_BITS(magnitude) | (CLGRAFT_BITS(x) & ~0x7fffffff));
}

// (exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2, of a scalar or a vector.
#define CLGRAFT_EXP_TAIL(r)                                                                                            \
    (4.999999404e-1f +                                                                                                 \
     (r) * (1.666652113e-1f + (r) * (4.166839272e-2f + (r) * (8.368734270e-3f + (r)*1.381444279e-3f))))

// exp(x) = 2^n exp(r), where |r| <= ln(2) / 2.
CLGRAFT_FUNCTION float clgraft_exp(float x) {
    const bool in_range = x > -104.0f;
    const float above = in_range ? x : 0.0f;
    const float c = above < 89.0f ? above : 89.0f;
    const int n = (int)(c * 1.44269504f + 256.5f) - 256;
    // The first part of ln(2) has so few bits that its product with n is exact.
    const float r = (c - (float)n * 0.693359375f) + (float)n * 2.12194440e-4f;
    const float p = CLGRAFT_EXP_TAIL(r);
    // 2^n is applied in two halves, since it may itself overflow or be subnormal.
    const int first = n >> 1;
    const float y =
        (1.0f + (r + r * r * p)) * CLGRAFT_FROM_BITS((first + 127) << 23) * CLGRAFT_FROM_BITS((n - first + 127) << 23);
    const float otherwise = x < 0.0f ? 0.0f : x;
    return in_range ? y : otherwise;
}

// 1 + exp(x), as a sigmoid divides by it. The sum needs no subnormal power, and is infinite from 88.4 on.
CLGRAFT_FUNCTION float clgraft_one_plus_exp(float x) {
#if !defined(__CUDACC__) && (defined(__x86_64__) || defined(__aarch64__))
    const float above = x < -20.0f ? -20.0f : x, c = above > 89.0f ? 89.0f : above;
    // The sum's last bits are the nearest integer to c / ln(2), with the bias of an exponent.
    const float rounded = c * 1.44269504f + (0x1.8p23f + 127.0f), n = rounded - (0x1.8p23f + 127.0f);
    const float r = (c - n * 0.693359375f) + n * 2.12194440e-4f;
    const float p = CLGRAFT_EXP_TAIL(r);
    return 1.0f + (1.0f + r * (1.0f + r * p)) * CLGRAFT_FROM_BITS((int)((unsigned int)CLGRAFT_BITS(rounded) << 23));
#else
    return 1.0f + exp(x);
#endif
}

// log(x) = n ln(2) + 2 atanh(s), where x = 2^n (1 + f), s = f / (2 + f) and 1 + f lies between sqrt(1/2) and sqrt(2).
CLGRAFT_FUNCTION float clgraft_log(float x) {
    const bool subnormal = x < 0x1p-126f;
    const int shifted = CLGRAFT_BITS(clgraft_abs(subnormal ? x * 0x1p23f : x)) - 0x3f3504f3;
    const float n = (float)((shifted >> 23) - (subnormal ? 23 : 0));
    const float f = CLGRAFT_FROM_BITS((shifted & 0x007fffff) + 0x3f3504f3) - 1.0f;
    const float s = f / (2.0f + f);
    const float z = s * s;
    const float tail = z * (6.666677594e-1f + z * (3.997758031e-1f + z * 2.987081110e-1f));
    const float y = n * 0.693359375f + (f - (s * (f - tail) + n * 2.12194440e-4f));
    const float infinity = CLGRAFT_FROM_BITS(0x7f800000);
    const float not_positive = x == 0.0f ? -infinity : CLGRAFT_FROM_BITS(0x7fc00000);
    const float positive = x < infinity ? y : x;
    return x > 0.0f ? positive : not_positive;
}

CLGRAFT_FUNCTION float clgraft_tanh(float x) {
    const float a = clgraft_abs(x);
    const float z = x * x;
    const float p = -3.333328068e-1f +
                    z * (1.333144158e-1f + z * (-5.373967066e-2f + z * (2.063893341e-2f + z * -5.704804324e-3f)));
    const float inner = a + a * z * p;
    const float outer = 1.0f - 2.0f / (clgraft_exp(2.0f * a) + 1.0f);
    return clgraft_with_sign_of(a >= 0.625f ? outer : inner, x);
}

// From 1 on, erfc(x)^(-1/8) is close to a polynomial.
CLGRAFT_FUNCTION float clgraft_erf(float x) {
    const float a = clgraft_abs(x);
    const float z = x * x;
    const float high = -2.685381100e-2f + z * (5.188324023e-3f + z * (-8.010156453e-4f + z * 7.853719580e-5f));
    const float inner = a + a * (1.28379166e-1f + z * (-3.761262596e-1f + z * (1.128358543e-1f + z * high)));
    const float t = (a < 4.0f ? a : 4.0f) - 1.0f;
    float p = 5.695778131e-2f + t * (1.781264134e-2f + t * (1.149407937e-3f + t * 2.223553602e-3f));
    p = 1.260112166f + t * (4.156652093e-1f + t * (2.015192360e-1f + t * p));
    p *= p;
    p *= p;
    const float outer = 1.0f - 1.0f / (p * p);
    return clgraft_with_sign_of(a >= 1.0f ? outer : inner, x);
}

#if !defined(__CUDACC__) && (defined(__x86_64__) || defined(__aarch64__)) &&                                           \
    (defined(cl_khr_fp64) || defined(__cplusplus))
// The sine of x plus some whole turns. The digits are those of 1 / (2 pi) in base 2^24. A float's product with each is
// exact, and so is its fraction. No x is therefore too large.
CLGRAFT_FUNCTION float clgraft_sine_after(float x, float turns_ahead) {
    const int digits[] = {0x28be60, 0xdb9391, 0x54a7f, 0x9d5f4, 0x7d4d37, 0x7036d8, 0xa5664f, 0x10e410};
    double turns = turns_ahead, place = 1;
#ifdef __clang__
#pragma unroll
#endif
    for (int i = 0; i < 8; ++i) {
        place *= 0x1p-24f;
        const double product = x * (digits[i] * place);
        turns += product - __builtin_rint(product);
    }
    const double halves = __builtin_rint(2 * turns);
    const float y = (float)((turns - halves / 2) * ((double)0x1.921fb6p2f - 0x1.777a5cp-23f));
    const float z = y * y;
    const float high = 1.0f / 362880 + z * (-1.0f / 39916800 + z * (1.0f / 6227020800.0f));
    const float sine = y + y * z * (-1.0f / 6 + z * (1.0f / 120 + z * (-1.0f / 5040 + z * high)));
    // The last bit of this sum is that of the whole number.
    return CLGRAFT_BITS((float)halves + 0x1.8p23f) & 1 ? -sine : sine;
}

CLGRAFT_FUNCTION float clgraft_rint(float x) { return __builtin_rintf(x); }
CLGRAFT_FUNCTION float clgraft_sin(float x) { return x == 0 ? x : clgraft_sine_after(x, 0); }
CLGRAFT_FUNCTION float clgraft_cos(float x) { return clgraft_sine_after(x, 0.25f); }
#else
CLGRAFT_FUNCTION float clgraft_rint(float x) { return rint(x); }
CLGRAFT_FUNCTION float clgraft_sin(float x) { return sin(x); }
CLGRAFT_FUNCTION float clgraft_cos(float x) { return cos(x); }
#endif

// Conversions that truncate, saturate and give zero for NaN. `limit` is the first float past the type's range.
#define CLGRAFT_SATURATE(real, name, type, lowest, highest, limit)                                                     \
    CLGRAFT_FUNCTION type name(real x) {                                                                               \
        const real number = x == x ? x : (real)0;                                                                      \
        const real above = number > (real)(lowest) ? number : (real)(lowest);                                          \
        if ((real)(highest) < (limit)) return (type)(above < (real)(highest) ? above : (real)(highest));               \
        return above < (limit) ? (type)above : (type)(highest);                                                        \
    }
#define CLGRAFT_SATURATIONS(real, prefix)                                                                              \
    CLGRAFT_SATURATE(real, prefix##i8, signed char, -128, 127, 128.0f)                                                 \
    CLGRAFT_SATURATE(real, prefix##u8, unsigned char, 0, 255, 256.0f)                                                  \
    CLGRAFT_SATURATE(real, prefix##i16, short, -32768, 32767, 32768.0f)                                                \
    CLGRAFT_SATURATE(real, prefix##u16, unsigned short, 0, 65535, 65536.0f)                                            \
    CLGRAFT_SATURATE(real, prefix##i32, int, -0x7fffffff - 1, 0x7fffffff, 0x1p31f)                                     \
    CLGRAFT_SATURATE(real, prefix##u32, unsigned int, 0, 0xffffffffU, 0x1p32f)                                         \
    CLGRAFT_SATURATE(real, prefix##i64, long, -0x7fffffffffffffffL - 1, 0x7fffffffffffffffL, 0x1p63f)                  \
    CLGRAFT_SATURATE(real, prefix##u64, unsigned long, 0, 0xffffffffffffffffUL, 0x1p64f)
CLGRAFT_SATURATIONS(float, clgraft_saturate_)

CLGRAFT_FUNCTION float clgraft_from_bfloat(unsigned short bits) {
    return CLGRAFT_FROM_BITS((int)((unsigned int)bits << 16));
}

// To nearest, ties to even. Rounding a NaN could make it infinite.
CLGRAFT_FUNCTION unsigned short clgraft_to_bfloat(float value) {
    const unsigned int bits = (unsigned int)CLGRAFT_BITS(value);
    const unsigned int rounded = bits + 0x7fffU + (bits >> 16 & 1U);
    return (unsigned short)(((bits & 0x7fffffffU) > 0x7f800000U ? bits | 0x400000U : rounded) >> 16);
}

#endif

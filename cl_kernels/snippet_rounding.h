// A quotient and a square root that are correctly rounded on every device. OpenCL lets a driver's be some units off,
// and floor(41.0f / 41.0f) then be 0. The engine defines CLGRAFT_ROUGH_DIVISION where it cannot ask for better.
#ifndef CLGRAFT_SNIPPET_ROUNDING_H
#define CLGRAFT_SNIPPET_ROUNDING_H

#ifndef CLGRAFT_ROUGH_DIVISION

CLGRAFT_FUNCTION float clgraft_divide(float x, float y) { return x / y; }
CLGRAFT_FUNCTION float clgraft_sqrt(float x) { return sqrt(x); }

#else

#ifndef CLGRAFT_DRIVER_DIVIDE
#define CLGRAFT_DRIVER_DIVIDE(a, b) ((a) / (b))
#define CLGRAFT_DRIVER_SQRT(x) sqrt(x)
#endif

CLGRAFT_FUNCTION float clgraft_scaled(float x, int shift) { return shift == 0 ? x : ldexp(x, shift); }

// top / bottom * 2^shift, for positive numbers whose remainder fma gives exactly. One step of Newton's leaves two
// candidates, and the remainder chooses. It does so after the scaling, which rounds a subnormal result once more.
CLGRAFT_FUNCTION float clgraft_nearest_quotient(float top, float bottom, int shift) {
    const float inverse = CLGRAFT_DRIVER_DIVIDE(1.0f, bottom), guess = top * inverse;
    const float first = clgraft_scaled(fma(fma(-guess, bottom, top), inverse, guess), shift);
    const float rest = fma(-clgraft_scaled(first, -shift), bottom, top);
    const float second = as_float(as_uint(first) + (rest > 0.0f ? 1 : -1));
    return first < INFINITY && fabs(fma(-clgraft_scaled(second, -shift), bottom, top)) < fabs(rest) ? second : first;
}

CLGRAFT_FUNCTION float clgraft_divide(float a, float b) {
    const float top = fabs(a), bottom = fabs(b), signed_as = as_float(as_int(a) ^ as_int(b));
    if (top > 0x1p-60f && top < 0x1p60f && bottom > 0x1p-60f && bottom < 0x1p60f)
        return copysign(clgraft_nearest_quotient(top, bottom, 0), signed_as);
    if (a == 0.0f || b == 0.0f || !isfinite(a) || !isfinite(b)) return CLGRAFT_DRIVER_DIVIDE(a, b);
    int top_exponent, bottom_exponent;
    const float top_mantissa = frexp(top, &top_exponent), bottom_mantissa = frexp(bottom, &bottom_exponent);
    return copysign(clgraft_nearest_quotient(top_mantissa, bottom_mantissa, top_exponent - bottom_exponent), signed_as);
}

CLGRAFT_FUNCTION float clgraft_sqrt(float x) {
    if (!(x > 0.0f && x < INFINITY)) return CLGRAFT_DRIVER_SQRT(x);
    // Scaled so that neither the remainder underflows nor the root's square overflows.
    const float square = x < 1.0f ? x * 0x1p100f : x * 0x1p-20f, guess = CLGRAFT_DRIVER_SQRT(square);
    const float first = fma(fma(-guess, guess, square), CLGRAFT_DRIVER_DIVIDE(0.5f, guess), guess);
    const bool is_low = fma(-first, first, square) > 0.0f;
    const float second = as_float(as_uint(first) + (is_low ? 1 : -1));
    // The root is above the middle of the two exactly if the square is above their product.
    const bool is_nearer = (fma(-first, second, square) > 0.0f) == is_low;
    return (is_nearer ? second : first) * (x < 1.0f ? 0x1p-50f : 0x1p10f);
}

#endif

// What the / of a snippet becomes on such a device. Any quotient but a float's stays as it is, a constant one too.
#define clgraft_any_divide(a, b)                                                                                       \
    __builtin_choose_expr(__builtin_types_compatible_p(__typeof__((a) / (b)), float), clgraft_divide(a, b), (a) / (b))
// The same for operands that hold divisions themselves, whose text would triple at each level.
#define clgraft_outer_divide(a, b)                                                                                     \
    ({                                                                                                                 \
        const __auto_type cg_top = (a);                                                                                \
        const __auto_type cg_bottom = (b);                                                                             \
        clgraft_any_divide(cg_top, cg_bottom);                                                                         \
    })

#endif

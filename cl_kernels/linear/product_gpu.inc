// What the products for a GPU share. `batches` has three entries for each product: where A, B and the output start.
//
// The depth is cut into `parts` of `part_depth` each, which different groups sum. Part i goes to the output's elements
// from i * part_size on.
//
// Terms are summed as SUM. With BYTES, an element is four i8 that are neighbours along the depth. With WEIGHT_BITS, B
// is block-quantised, and its strides count values.
#include <clgraft/team.h>

#define PRODUCT_PARAMETERS                                                                                             \
    CLGRAFT_GLOBAL const A_TYPE *CLGRAFT_RESTRICT a, CLGRAFT_GLOBAL const B_TYPE *CLGRAFT_RESTRICT b,                  \
        CLGRAFT_GLOBAL const long *CLGRAFT_RESTRICT batches, CLGRAFT_OUTPUT, int row_count, int column_count,          \
        int depth, int parts, int part_depth, long part_size, long a_stride, long a_step, long b_stride, long b_step,  \
        long output_stride, long a_first, long b_first, long output_first SCALES_PARAMETER ZEROS_PARAMETER

// Moves the three starts on to those of a product. The first one's are parameters, so that most launches wait for no load.
#define FIND_STARTS(product)                                                                                           \
    if ((product) != 0)                                                                                                \
        a_first = batches[(product)*3L], b_first = batches[(product)*3L + 1], output_first = batches[(product)*3L + 2]

#ifdef WEIGHT_BITS
#define SCALES_PARAMETER , CLGRAFT_GLOBAL const SCALES_TYPE* CLGRAFT_RESTRICT scales
#else
#define SCALES_PARAMETER
#endif
#ifdef ZEROS_TYPE
#define ZEROS_PARAMETER , CLGRAFT_GLOBAL const ZEROS_TYPE* CLGRAFT_RESTRICT zeros
#else
#define ZEROS_PARAMETER
#endif

#ifdef WEIGHT_BITS
#define PER_WORD (32 / WEIGHT_BITS)
// Value i of a word, less its block's zero point. Under the right exponent its bits are a float's own, since GPUs
// convert integers at a fraction of their speed.
CLGRAFT_FUNCTION float unit_weight(uint word, int i, float zero) {
    const int shift = i * WEIGHT_BITS % 16;
    const uint bits = (word >> (i * WEIGHT_BITS - shift) & ((1u << WEIGHT_BITS) - 1) << shift) | (uint)(150 - shift) << 23;
#ifdef ZEROS_TYPE
    return (CLGRAFT_FROM_BITS(bits) - (float)(1 << (23 - shift))) - zero;
#else
    return CLGRAFT_FROM_BITS(bits) - (float)((1 << (23 - shift)) + (1 << (WEIGHT_BITS - 1)));
#endif
}
#ifdef ZEROS_TYPE
#define ZERO_AT(at) (float)ZEROS_LOAD(zeros[(at) / BLOCK])
#else
#define ZERO_AT(at) 0.0f
#endif
#define SCALE_AT(at) SCALES_LOAD(scales[(at) / BLOCK])
#endif

CLGRAFT_FUNCTION SUM unit_add_product(SUM sum, SUM x, SUM y) {
#if !BYTES
    return sum + x * y;
#elif DOT_PRODUCT && (defined(__CUDACC__) || defined(__NV_CL_C_VERSION))
    __asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(x), "r"(y));
    return sum;
#elif DOT_PRODUCT && defined(__opencl_c_integer_dot_product_input_4x8bit_packed)
    return sum + (uint)dot_4x8packed_ss_int(x, y);
#else
    // AMD's compiler makes one instruction of this.
#pragma unroll
    for (int i = 0; i < 32; i += 8) sum += (uint)((int)(signed char)(x >> i) * (int)(signed char)(y >> i));
    return sum;
#endif
}

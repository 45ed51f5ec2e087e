// Block-quantised weights on a CPU. Weights, scales and zero points come in the panels of quantized_pack.cl, so a
// vector holds one 32-bit word of each of 16 columns. WEIGHT_BITS and BLOCK are defined; ZEROS_TYPE is if there are
// zero points.
#ifndef CLGRAFT_QUANTIZED_H
#define CLGRAFT_QUANTIZED_H

#include <clgraft/cpu.h>

#define CLGRAFT_PER_WORD (32 / WEIGHT_BITS)
// The values of a row are taken a chunk at a time. A longer one could overflow the sums of 16 bits.
#define CLGRAFT_CHUNK (BLOCK < 32 ? BLOCK : 32)
#define CLGRAFT_CHUNK_WORDS (CLGRAFT_CHUNK / CLGRAFT_PER_WORD)
#define CLGRAFT_USUAL_ZERO ((float)(1 << (WEIGHT_BITS - 1)))

// These take the number of a chunk, counted through all panels.
#define CLGRAFT_WORDS(chunk) ((global const uint16*)weights + (chunk)*CLGRAFT_CHUNK_WORDS)
#define CLGRAFT_SCALE(chunk) clgraft_load16((ulong)(chunk) / (BLOCK / CLGRAFT_CHUNK), scales)
#define CLGRAFT_ZERO_POINT(chunk) convert_float16(vload16((ulong)(chunk) / (BLOCK / CLGRAFT_CHUNK), zeros))

// Value i of a word, less the zero point.
#define CLGRAFT_WEIGHT(word, i, zero)                                                                                  \
    (convert_float16(as_int16((word) >> (i)*WEIGHT_BITS & ((1u << WEIGHT_BITS) - 1))) - (zero))

// A chunk of activations in 8 bits is a record of words: the values, then their scale, and then what a zero point of
// one adds to a sum. The values lie as the planes of the weights do: a plane is one value of each byte of a word.
#define CLGRAFT_RECORD (CLGRAFT_CHUNK / 4 + 2)
#define CLGRAFT_PLANES (8 / WEIGHT_BITS)
#define CLGRAFT_BY_PLANE(bytes) (WEIGHT_BITS == 4 ? (bytes).s024613578ace9bdf : (bytes).s048c159d26ae37bf)

// A value that is not finite makes the scale NaN.
#define CLGRAFT_QUANTIZE(from, record, zero_factor)                                                                    \
    {                                                                                                                  \
        float16 cg_values[CLGRAFT_CHUNK / 16], cg_sums = 0;                                                            \
        int16 cg_largest = 0;                                                                                          \
        _Pragma("unroll") for (int cg_i = 0; cg_i < CLGRAFT_CHUNK / 16; ++cg_i) {                                      \
            cg_values[cg_i] = vload16(cg_i, from);                                                                     \
            cg_largest = max(cg_largest, as_int16(cg_values[cg_i]) & 0x7fffffff);                                      \
        }                                                                                                              \
        const int8 cg_eight = max(cg_largest.lo, cg_largest.hi);                                                       \
        const int4 cg_four = max(cg_eight.lo, cg_eight.hi);                                                            \
        const int2 cg_two = max(cg_four.lo, cg_four.hi);                                                               \
        const float cg_most = as_float(max(cg_two.x, cg_two.y));                                                       \
        const float cg_factor = cg_most > 1e-36f ? 127.0f / cg_most : 0.0f;                                            \
        const float cg_scale = cg_most * (1.0f / 127.0f) + (cg_most - cg_most);                                        \
        _Pragma("unroll") for (int cg_i = 0; cg_i < CLGRAFT_CHUNK / 16; ++cg_i) {                                      \
            /* The last bits of this sum are the nearest integer. */                                                   \
            const float16 cg_rounded = cg_values[cg_i] * cg_factor + 0x1.8p23f;                                        \
            cg_sums += cg_rounded - 0x1.8p23f;                                                                         \
            vstore4(as_uint4(CLGRAFT_BY_PLANE(convert_uchar16(as_uint16(cg_rounded)))), cg_i, record);                 \
        }                                                                                                              \
        (record)[CLGRAFT_RECORD - 2] = as_uint(cg_scale);                                                              \
        (record)[CLGRAFT_RECORD - 1] = as_uint(clgraft_add_lanes(cg_sums) * -cg_scale * (zero_factor));                \
    }

#ifdef __AVX2__
// Adds, for each of eight columns, two sums of two products. Given intrinsics, the compiler would regroup the additions
// and run out of registers.
#define CLGRAFT_ADD_PRODUCTS(pairs, weights, values, is_first)                                                         \
    {                                                                                                                  \
        short16 cg_products;                                                                                           \
        __asm__ volatile("vpmaddubsw %2, %1, %0" : "=x"(cg_products) : "x"(weights), "x"(values));                     \
        if (is_first) {                                                                                                \
            pairs = cg_products;                                                                                       \
        } else {                                                                                                       \
            __asm__ volatile("vpaddw %1, %0, %0" : "+x"(pairs) : "x"(cg_products));                                    \
        }                                                                                                              \
    }

CLGRAFT_FUNCTION int8 clgraft_add_pairs(short16 pairs) {
    int8 sums;
    __asm__("vpmaddwd %2, %1, %0" : "=x"(sums) : "x"(pairs), "x"((short16)1));
    return sums;
}
#endif

#endif

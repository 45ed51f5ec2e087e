// What generated kernels need in order to be both OpenCL C and CUDA. A user's kernel may include it too.
#ifndef CLGRAFT_SNIPPET_H
#define CLGRAFT_SNIPPET_H

#ifdef __CUDACC__

#define CLGRAFT_KERNEL extern "C" __global__
#define CLGRAFT_FUNCTION static __device__ __forceinline__
#define CLGRAFT_GLOBAL
#define CLGRAFT_RESTRICT __restrict__
#define CLGRAFT_ALIGNED(bytes) __align__(bytes)
#define CLGRAFT_GLOBAL_ID ((size_t)blockIdx.x * blockDim.x + threadIdx.x)
#define CLGRAFT_VECTOR_LOOP _Pragma("unroll")
#define CLGRAFT_BITS(value) __float_as_int(value)
#define CLGRAFT_FROM_BITS(bits) __int_as_float(bits)
#define CLGRAFT_TYPE_OF(expression) decltype(expression)

template <class clgraft_number>
CLGRAFT_FUNCTION auto clgraft_any_abs(clgraft_number x) -> decltype(+x) {
    return x <= 0 ? 0 - x : x;
}

#include <clgraft/snippet_cuda.h>

#else

#define CLGRAFT_KERNEL kernel
#if defined(__clang__) && defined(__AVX512F__)
// Without it, the compiler splits a vector of 16 floats in two. A function that is inlined passes it to its caller.
#define CLGRAFT_WHOLE_REGISTERS __attribute__((min_vector_width(512)))
#else
#define CLGRAFT_WHOLE_REGISTERS
#endif
#define CLGRAFT_FUNCTION static inline __attribute__((always_inline, unused)) CLGRAFT_WHOLE_REGISTERS
#define CLGRAFT_GLOBAL global
#define CLGRAFT_SNIPPET_NAMES
#define CLGRAFT_RESTRICT restrict
#define CLGRAFT_ALIGNED(bytes) __attribute__((aligned(bytes)))
#define CLGRAFT_GLOBAL_ID get_global_id(0)
#define CLGRAFT_BITS(value) as_int(value)
#define CLGRAFT_FROM_BITS(bits) as_float(bits)
#define CLGRAFT_TYPE_OF(expression) __typeof__(expression)

#define CLGRAFT_ABS(type, value)                                                                                       \
    CLGRAFT_FUNCTION __attribute__((overloadable)) type clgraft_any_abs(type x) { return value; }
CLGRAFT_ABS(float, x <= 0 ? 0 - x : x)
// A comparison of integers would become an instruction that Oclgrind lacks.
CLGRAFT_ABS(int, abs(x))
CLGRAFT_ABS(uint, x)
CLGRAFT_ABS(long, abs(x))
CLGRAFT_ABS(ulong, x)

// A snippet that can end without a value would give garbage.
#pragma clang diagnostic error "-Wreturn-type"
#pragma clang diagnostic ignored "-Wpass-failed"

#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
// Unrolled first, a short loop would be left to the far weaker straight-line vectoriser.
#define CLGRAFT_VECTOR_LOOP _Pragma("clang loop unroll(disable) vectorize(enable)")
#else
#define CLGRAFT_VECTOR_LOOP
#endif

// PoCL's scalar vload_half and vstore_half keep a loop from being vectorised; clang's built-ins do not.
#if defined(__clang__) && (defined(__F16C__) || defined(__aarch64__))
#define CLGRAFT_LOAD_HALF(pointer) __builtin_load_halff(pointer)
#define CLGRAFT_STORE_HALF(value, pointer) __builtin_store_halff(value, pointer)
#else
#define CLGRAFT_LOAD_HALF(pointer) vload_half(0, pointer)
#define CLGRAFT_STORE_HALF(value, pointer) vstore_half_rte(value, 0, pointer)
#endif

CLGRAFT_FUNCTION float clgraft_from_half(ushort bits) { return CLGRAFT_LOAD_HALF((const half*)&bits); }

CLGRAFT_FUNCTION ushort clgraft_to_half(float value) {
    ushort bits;
    CLGRAFT_STORE_HALF(value, (half*)&bits);
    return bits;
}

#endif

// The compiler would use half of each AVX-512 register. CLGRAFT_MASKED_LOOP is for short rows, whose end then needs no
// code of its own. Its results must not be read again soon: a load would wait for a store with a mask.
#if defined(__clang__) && defined(__AVX512F__)
#define CLGRAFT_MASKED_LOOP                                                                                            \
    _Pragma("clang loop unroll(disable) vectorize_width(16) interleave_count(1) vectorize_predicate(enable)")
#define CLGRAFT_LONG_LOOP _Pragma("clang loop unroll(disable) vectorize_width(16) interleave_count(2)")
#else
#define CLGRAFT_MASKED_LOOP CLGRAFT_VECTOR_LOOP
#define CLGRAFT_LONG_LOOP
#endif

// These move four neighbours between global memory and a private array. Their index in the buffer is a multiple of
// four. NVIDIA's devices do that in one access only if they are told of the alignment, which the engine sees to.
#if defined(__CUDACC__) || defined(__NV_CL_C_VERSION)
#define CLGRAFT_QUAD_OF(type)                                                                                          \
    typedef struct CLGRAFT_ALIGNED(sizeof(type) < 4 ? 4 * sizeof(type) : 16) {                                         \
        type x, y, z, w;                                                                                               \
    } cg_quad_type
#define CLGRAFT_READ_QUAD(from) (*(CLGRAFT_GLOBAL const cg_quad_type*)(from))
#define CLGRAFT_WRITE_QUAD(quad, to) *(CLGRAFT_GLOBAL cg_quad_type*)(to) = (quad)
#else
#define CLGRAFT_VECTOR_OF(type) type##4
#define CLGRAFT_QUAD_OF(type) typedef CLGRAFT_VECTOR_OF(type) cg_quad_type
#define CLGRAFT_READ_QUAD(from) vload4(0, from)
#define CLGRAFT_WRITE_QUAD(quad, to) vstore4(quad, 0, to)
#endif
#define CLGRAFT_LOAD_4(type, to, from)                                                                                 \
    do {                                                                                                               \
        CLGRAFT_QUAD_OF(type);                                                                                         \
        const cg_quad_type cg_quad = CLGRAFT_READ_QUAD(from);                                                          \
        (to)[0] = cg_quad.x, (to)[1] = cg_quad.y, (to)[2] = cg_quad.z, (to)[3] = cg_quad.w;                            \
    } while (0)
#define CLGRAFT_WRITE_4(type, to, from)                                                                                \
    do {                                                                                                               \
        CLGRAFT_QUAD_OF(type);                                                                                         \
        const cg_quad_type cg_quad = {(from)[0], (from)[1], (from)[2], (from)[3]};                                     \
        CLGRAFT_WRITE_QUAD(cg_quad, to);                                                                               \
    } while (0)

// The operands are brought to one type, as in a sum.
#define clgraft_any_min(a, b) min((CLGRAFT_TYPE_OF((a) + (b)))(a), (CLGRAFT_TYPE_OF((a) + (b)))(b))
#define clgraft_any_max(a, b) max((CLGRAFT_TYPE_OF((a) + (b)))(a), (CLGRAFT_TYPE_OF((a) + (b)))(b))
#define clgraft_any_clamp(x, low, high) clgraft_any_min(clgraft_any_max(x, low), high)

#include <clgraft/snippet_math.h>
#include <clgraft/snippet_rounding.h>

#endif

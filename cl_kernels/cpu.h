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

// Vector number `index` of f32, or of f16 held as ushort. The pointer is aligned to a vector.
CLGRAFT_FUNCTION __attribute__((overloadable)) float16 clgraft_load16(long index, global const float* from) {
    return ((global const float16*)from)[index];
}
CLGRAFT_FUNCTION __attribute__((overloadable)) float16 clgraft_load16(long index, global const ushort* from) {
    return vloada_half16(index, (global const half*)from);
}

// The work-items divide `units` evenly: this one takes those from CLGRAFT_SHARE(units, 0) up to CLGRAFT_SHARE(units,
// 1).
#define CLGRAFT_SHARE(units, end) ((units) * (long)(get_global_id(0) + (end)) / (long)get_global_size(0))

#endif

// OpenCL C's scalar names that CUDA lacks, for snippets.
#ifndef CLGRAFT_SNIPPET_CUDA_H
#define CLGRAFT_SNIPPET_CUDA_H

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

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

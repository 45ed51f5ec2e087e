// `half` for a CUDA kernel that does without the toolkit's <cuda_fp16.h>: 16 bits that convert to and from float.
#ifndef CLGRAFT_CUDA_HALF_H
#define CLGRAFT_CUDA_HALF_H

#include <clgraft/snippet.h>

struct half {
    unsigned short bits;

    half() = default;
    __device__ half(float value) : bits(clgraft_to_half(value)) {}
    __device__ operator float() const { return clgraft_from_half(bits); }
};

#endif

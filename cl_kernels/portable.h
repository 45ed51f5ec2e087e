// Lets a kernel be both OpenCL C and CUDA. Such a kernel has no vector types and no pointers to local memory, which
// macros cannot carry over safely. It declares local arrays at its top, with CLGRAFT_LOCAL, and is launched along one
// axis. CLGRAFT_GROUP_OF, after CLGRAFT_KERNEL, lets the compiler share out the registers for that size of group.
#ifndef CLGRAFT_PORTABLE_H
#define CLGRAFT_PORTABLE_H

#include <clgraft/snippet.h>

#ifdef __CUDACC__
#define CLGRAFT_GROUP_OF(size) __launch_bounds__(size, 2)
#define CLGRAFT_LOCAL __shared__
#define CLGRAFT_BARRIER() __syncthreads()
#define CLGRAFT_LOCAL_ID ((int)threadIdx.x)
#define CLGRAFT_GROUP_ID ((size_t)blockIdx.x)
#else
#define CLGRAFT_GROUP_OF(size) __attribute__((reqd_work_group_size(size, 1, 1)))
#define CLGRAFT_LOCAL local
#define CLGRAFT_BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define CLGRAFT_LOCAL_ID ((int)get_local_id(0))
#define CLGRAFT_GROUP_ID get_group_id(0)
#endif

// Unrolls a long loop, except on a CPU: PoCL would take many seconds to compile it.
#if !defined(__CUDACC__) && (defined(__x86_64__) || defined(__aarch64__))
#define CLGRAFT_GPU_UNROLL _Pragma("unroll 1")
#else
#define CLGRAFT_GPU_UNROLL _Pragma("unroll")
#endif

#endif

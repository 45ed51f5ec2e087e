// Lets a kernel fail its run. Put CLGRAFT_FAULTS among its parameters, where its descriptor has a fault argument, and
// call CLGRAFT_FAULT(value) with the integer that the message should show. The call returns, and the kernel goes on.
// Of several calls in one launch, one counts.
#ifndef CLGRAFT_FAULT_H
#define CLGRAFT_FAULT_H

// The record is an int that tells whether there was a fault, another for CLGRAFT_OVERWRITES, and a long with the value.
// With that macro a built-in says that it has changed old elements of a tensor that it otherwise appends to.
#ifdef __CUDACC__
#define CLGRAFT_OVERWRITES() atomicCAS((int*)clgraft_fault + 1, 0, 1)
#define CLGRAFT_FAULTS unsigned char* clgraft_fault
#define CLGRAFT_FAULT(value)                                                                                           \
    do {                                                                                                               \
        if (atomicCAS((int*)clgraft_fault, 0, 1) == 0) ((long long*)clgraft_fault)[1] = (value);                       \
    } while (0)
#else
#define CLGRAFT_OVERWRITES() atomic_cmpxchg((global int*)clgraft_fault + 1, 0, 1)
#define CLGRAFT_FAULTS global uchar* clgraft_fault
#define CLGRAFT_FAULT(value)                                                                                           \
    do {                                                                                                               \
        if (atomic_cmpxchg((global int*)clgraft_fault, 0, 1) == 0) ((global long*)clgraft_fault)[1] = (value);         \
    } while (0)
#endif

#endif

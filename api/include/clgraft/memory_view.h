/* For a runtime that manages the storage of tensors itself. */
#ifndef CLGRAFT_MEMORY_VIEW_H
#define CLGRAFT_MEMORY_VIEW_H

#include <clgraft/clgraft.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A tensor in the storage of a memory from clgraft_memory_allocate, which it keeps alive. The offset is in bytes, and a
 * multiple of 4096. Neither of the two memories waits for the runs that use the other. */
CLGRAFT_API clgraft_status clgraft_memory_view(const clgraft_memory* memory, size_t offset,
                                               const clgraft_layout* layout, clgraft_memory** view);
/* Copies all the storage of one memory to another of the same engine and layout, on the device, and waits. Memories
 * that overlap in part are refused. */
CLGRAFT_API clgraft_status clgraft_memory_copy(clgraft_memory* source, clgraft_memory* target);
/* Not zero if kernels work in the very storage that the memory wraps. Between runs, the host may then use that storage
 * without mapping it. */
CLGRAFT_API clgraft_status clgraft_memory_is_host_storage(const clgraft_memory* memory, int32_t* is_host_storage);

#ifdef __cplusplus
}
#endif

#endif

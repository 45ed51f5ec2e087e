/* Types and shapes before anything runs, and whether a node can run at all. */
#ifndef CLGRAFT_INFERENCE_H
#define CLGRAFT_INFERENCE_H

/* NOLINTBEGIN(modernize-*) */
#include <clgraft/clgraft.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct clgraft_node_info {
    size_t struct_size;
    const char* id;
    const char* kind; /* "custom_gpu_primitive" for a kernel */
    const char* const* inputs;
    size_t input_count;
    /* Each has a type and a shape, whose sizes are numbers or expressions over the named dimensions. A size that they
     * do not decide is "?". The shape, or the type too, is unset where it cannot be inferred. */
    const clgraft_layout* const* outputs;
    size_t output_count;
    /* Empty, or why the node cannot run at any sizes. */
    const char* problem;
} clgraft_node_info;

/* All the nodes, each after those that it reads. It needs no device, and fails where making a program would fail on the
 * graph's structure. The list is valid until the next such call for this topology. */
CLGRAFT_API clgraft_status clgraft_topology_infer(clgraft_topology* topology, const clgraft_node_info* const** nodes,
                                                  size_t* count);

/* Whether the engine can run one node, given as exactly one of `kernel` and `primitive`, on inputs of these layouts.
 * Their sizes may be names. The reason is empty if it can, and otherwise says why not; free it with
 * clgraft_string_free. The node's kind, attributes, types and shapes count, and whether the device has its source or
 * its implementation. Nothing is compiled, and what is wrong only at some sizes of a name does not count. */
CLGRAFT_API clgraft_status clgraft_engine_why_unsupported(clgraft_engine* engine,
                                                          const clgraft_custom_gpu_primitive* kernel,
                                                          const clgraft_primitive* primitive,
                                                          const clgraft_layout* const* inputs, size_t input_count,
                                                          char** reason);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif

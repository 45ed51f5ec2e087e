/* Sharing an ONNX model with another runtime: which nodes clgraft can take, and topologies for parts of the model.
 * The execution provider for ONNX Runtime is built on this. */
#ifndef CLGRAFT_ONNX_PARTS_H
#define CLGRAFT_ONNX_PARTS_H

/* NOLINTBEGIN(modernize-*) */
#include <clgraft/onnx.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A model that has been read and bound, but not imported. It may be shared between threads. */
typedef struct clgraft_onnx_model clgraft_onnx_model;

/* The values of each tensor whose external data has this location. */
typedef struct clgraft_onnx_weight {
    size_t struct_size;
    const char* location;
    const void* data;
    size_t size;
} clgraft_onnx_weight;

/* About one node of the model's graph, with all that is in its bodies or its function. */
typedef struct clgraft_onnx_verdict {
    size_t struct_size;
    const char* problem; /* empty, or why clgraft cannot run it at any sizes */
    int64_t is_bound;    /* not zero: a binding takes its place, so another runtime would not give the same result */
    size_t unit;         /* the index of the first node that must be in one part with it; that may be its own */
} clgraft_onnx_verdict;

typedef struct clgraft_onnx_survey {
    size_t struct_size;
    const clgraft_onnx_verdict* const* nodes; /* in the model's order */
    size_t node_count;
    /* For each binding and custom layer: empty, or why it matches nothing here. An import would refuse that. */
    const char* const* unmatched;
    size_t binding_count;
} clgraft_onnx_survey;

/* Reads a serialised model. The weights are copied, into a file without a name where there is room. An attribute that
 * has its default counts as left out, since runtimes add those. `options` may be null. Its on_notice is also called by
 * later imports, and so must outlive the model. */
CLGRAFT_API clgraft_status clgraft_onnx_model_open(const void* bytes, size_t size, const clgraft_onnx_weight* weights,
                                                   size_t weight_count, const clgraft_onnx_options* options,
                                                   clgraft_onnx_model** model);
CLGRAFT_API void clgraft_onnx_model_release(clgraft_onnx_model* model);
/* Valid while the model lives. */
CLGRAFT_API clgraft_status clgraft_onnx_model_get_survey(const clgraft_onnx_model* model,
                                                         const clgraft_onnx_survey** survey);
/* Imports all that the part's outputs need, back to its inputs and to constants. `layouts` has an entry for each of
 * those inputs, whose sizes may be names. The topology shares the model's weights. */
CLGRAFT_API clgraft_status clgraft_onnx_model_import(const clgraft_onnx_model* model, const clgraft_onnx_group* group,
                                                     const clgraft_layout* const* layouts, clgraft_topology** topology);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif

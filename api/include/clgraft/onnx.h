/* Importing ONNX models, with your own kernels in them. docs/onnx.md is the manual. */
#ifndef CLGRAFT_ONNX_H
#define CLGRAFT_ONNX_H

/* NOLINTBEGIN(modernize-*) */
#include <clgraft/clgraft.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A macro whose value is an attribute of the ONNX node. */
typedef struct clgraft_onnx_define {
    size_t struct_size;
    const char* name;
    const char* attribute;
    const clgraft_attribute* default_value; /* for a node that lacks it; null: that is an error. Its name is not read */
} clgraft_onnx_define;

/* One of several nodes of an implementation: exactly one of the two. Its inputs are "x0", "x1" and so on for those of
 * the binding, and outputs of earlier nodes. */
typedef struct clgraft_onnx_node {
    size_t struct_size;
    const clgraft_custom_gpu_primitive* kernel;
    const clgraft_primitive* primitive;
} clgraft_onnx_node;

/* A group of a model's nodes: all that its outputs need, back to its inputs and to constants. Both are tensors' names.
 */
typedef struct clgraft_onnx_group {
    size_t struct_size;
    const char* const* inputs;
    size_t input_count;
    const char* const* outputs;
    size_t output_count;
} clgraft_onnx_group;

/* Runs a kernel, a snippet or another primitive in place of the nodes that it matches. It must match at least one.
 *
 * A node's attribute NAME replaces the value of a scalar argument or snippet parameter with that name, and is what
 * attr(NAME) gives. A list's items are NAME_0, NAME_1 and so on, and its length is NAME_size. An attribute that is
 * not taken in one of these ways, by a define, by `when` or by `ignored` is an error. */
typedef struct clgraft_onnx_binding {
    size_t struct_size;
    /* At least one of these, or else `between`. A binding that names a node goes before one that does not. */
    const char* op_type; /* "Type" in any domain, or "domain::Type" */
    const char* node;    /* a node's name; for a node without one, its first output's */
    /* Exactly one of these, or else `nodes`. The node gives the id and the inputs. A type or shape that an output
     * leaves unset comes from the model. */
    const clgraft_custom_gpu_primitive* kernel;
    const clgraft_primitive* primitive;
    const clgraft_onnx_define* defines;
    size_t define_count;
    const clgraft_attribute* when; /* it matches only nodes whose attributes have these values */
    size_t when_count;
    const char* const* ignored; /* attributes that make no difference to it */
    size_t ignored_count;
    const size_t* inputs; /* the positions of the node's inputs that it gets; none: all, and it must read them all */
    size_t input_count;
    const size_t* outputs; /* the positions of the node's outputs that it gives; none: the first ones */
    size_t output_count;
    const char* const* required; /* attributes that a node must have, or for which ONNX has a default */
    size_t required_count;
    const clgraft_onnx_node* nodes;
    size_t node_count;
    const char* const* results; /* the outputs of `nodes` that it gives; none: those of the last */
    size_t result_count;
    /* Takes the place of a group, which then counts as one node with no attributes. */
    const clgraft_onnx_group* between;
    /* Not zero: also of each other group with the same operators, attributes and inner constants. */
    int64_t every_match;
    /* With `between` or a tolerance, a program's first run also runs what the binding replaces, and fails with MISMATCH
     * if the results differ by more. Zero selects each type's own. */
    double tolerance;
    int64_t differs; /* not zero: no run compares it */
} clgraft_onnx_binding;

/* Says what an import assumed or left unused. It is called during the import, on the calling thread. */
typedef void (*clgraft_notice_callback)(void* user_data, const char* message);

typedef struct clgraft_onnx_options {
    size_t struct_size;
    const clgraft_onnx_binding* const* bindings;
    size_t binding_count;
    const char* const* binding_files; /* JSON */
    size_t binding_file_count;
    const char* const* binding_texts; /* what such files would hold */
    size_t binding_text_count;
    const char* const* custom_layer_files; /* OpenVINO's XML */
    size_t custom_layer_file_count;
    const char* const* custom_layer_texts;
    size_t custom_layer_text_count;
    /* For bound outputs whose shape neither the binding nor the model gives: attributes of the type LAYOUT, each named
     * after a tensor, a node or an operator type. */
    const clgraft_attribute* output_layouts;
    size_t output_layout_count;
    /* The folder for the paths in the texts above, and that of a model given as bytes. Without it, such a model can
     * name no file. */
    const char* base_dir;
    /* Nonzero lets the model's CustomKernel nodes run. Their code has the rights of this process. */
    int64_t allow_embedded_kernels;
    clgraft_notice_callback on_notice;
    void* notice_user_data;
    /* Not zero: leave spelled-out operators and batch normalisations as the model has them. */
    int64_t disable_rewrites;
    const char* const* taps; /* tensors that become outputs too */
    size_t tap_count;
    /* Not zero: the topology keeps what every binding replaces, for clgraft_network_compare(). */
    int64_t keep_originals;
} clgraft_onnx_options;

/* `options` may be null. */
CLGRAFT_API clgraft_status clgraft_onnx_load(const char* path, const clgraft_onnx_options* options,
                                             clgraft_topology** topology);
CLGRAFT_API clgraft_status clgraft_onnx_from_bytes(const void* bytes, size_t size, const clgraft_onnx_options* options,
                                                   clgraft_topology** topology);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif

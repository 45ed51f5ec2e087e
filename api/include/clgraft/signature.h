/* The parameters of the kernels in a source, for callers who bind arguments by name. */
#ifndef CLGRAFT_SIGNATURE_H
#define CLGRAFT_SIGNATURE_H

/* NOLINTBEGIN(modernize-*) */
#include <clgraft/clgraft.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t clgraft_parameter_kind;
enum {
    CLGRAFT_PARAMETER_VALUE = 0,
    CLGRAFT_PARAMETER_GLOBAL_POINTER = 1,
    CLGRAFT_PARAMETER_CONSTANT_POINTER = 2,
    CLGRAFT_PARAMETER_LOCAL_POINTER = 3,
    CLGRAFT_PARAMETER_OTHER = 4,         /* one that clgraft cannot pass, such as a pipe */
    CLGRAFT_PARAMETER_HOOKED_OUTPUT = 5, /* CLGRAFT_OUTPUT, which has no name and no type */
    CLGRAFT_PARAMETER_IMAGE = 6,
    CLGRAFT_PARAMETER_SAMPLER = 7
};

typedef struct clgraft_kernel_parameter {
    size_t struct_size;
    const char* name; /* on CUDA, "arg0" and so on where macros hide the names */
    const char* type; /* as OpenCL C spells it, such as "float4"; for a pointer, what it points to */
    clgraft_parameter_kind kind;
    int32_t is_read_only; /* a pointer to const or to constant memory, or a read_only image */
    /* What the compiler says `type` stands for: a built-in type such as "float4", or "void", "enum", "struct", "union"
     * or "array". Empty for an incomplete type, and for the last four kinds of parameter. */
    const char* underlying_type;
    uint64_t type_bytes; /* the size of `type`; zero where it has none */
} clgraft_kernel_parameter;

typedef struct clgraft_kernel_signature {
    size_t struct_size;
    const char* entry_point;
    const clgraft_kernel_parameter* const* parameters;
    size_t parameter_count;
    uint64_t required_local_size[3]; /* reqd_work_group_size, or zeros */
    /* What its source and headers show of the work sizes that it needs. In doubt, the last two are set. */
    int64_t uses_global_id;         /* it names get_global_id(0) */
    int64_t uses_higher_dimensions; /* it asks about a dimension other than 0 */
    int64_t uses_groups;            /* it asks about its work-group, or shares memory with it */
} clgraft_kernel_signature;

typedef struct clgraft_signature_list clgraft_signature_list;

/* Compiles the descriptor's source with its options and defines, through the cache, and lists its kernels by name. On
 * CUDA only the entry point is listed, or the only kernel. The arguments are not looked at. The layout defines come
 * from input_layouts, output_layouts, gws and lws. Output 0 stands in for a missing output, and an f32 tensor of one
 * element for any other.
 */
CLGRAFT_API clgraft_status clgraft_signature_list_create(clgraft_engine* engine,
                                                         const clgraft_custom_gpu_primitive* kernel,
                                                         clgraft_signature_list** list);
CLGRAFT_API void clgraft_signature_list_release(clgraft_signature_list* list);
/* Null past the last kernel. Valid while the list lives. */
CLGRAFT_API const clgraft_kernel_signature* clgraft_signature_list_get(const clgraft_signature_list* list,
                                                                       size_t index);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif

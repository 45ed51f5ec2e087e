/* The C API of clgraft (C99). With the other .h files beside it, these are all that the library exports.
 *
 * Errors   A call that can fail returns a status; clgraft_last_error() then has the details. A failed call changes
 *          none of its out-parameters, and every handle stays usable.
 * Structs  A struct with a struct_size field may grow at its end. Zero it, then set struct_size to its sizeof. Zero in
 *          a field selects the default, and a null string is an empty one. In an array of such structs the first
 *          element's struct_size is the stride; that goes for those inside the DTOs of clgraft_topology_get_node() too.
 *          No struct has padding, so some flags and enumerators take 64 bits. The library copies what it is handed.
 * Handles  Handles are counted and keep their engine alive. Releasing a null handle does nothing. The caller releases
 *          every handle that a call gives. Any other pointer is lent while its handle lives, unless the call says more.
 * Threads  Engines, programs, memories and events may be shared between threads. A topology or a network serves one
 *          thread at a time, clgraft_network_cancel() excepted.
 * fork()   In a child forked after a device was listed or opened, calls that need a device fail with UNSUPPORTED.
 */
#ifndef CLGRAFT_CLGRAFT_H
#define CLGRAFT_CLGRAFT_H

/* NOLINTBEGIN(modernize-*) */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Of these headers. clgraft_version() tells the library's. */
#define CLGRAFT_VERSION_MAJOR 0
#define CLGRAFT_VERSION_MINOR 1
#define CLGRAFT_VERSION_PATCH 0

#define CLGRAFT_API __attribute__((visibility("default")))

/* ---- Errors ---- */

typedef int32_t clgraft_status;
enum {
    CLGRAFT_STATUS_OK = 0,
    CLGRAFT_STATUS_INVALID_VALUE = 1,
    CLGRAFT_STATUS_ATTRIBUTE_NOT_SET = 2,
    CLGRAFT_STATUS_UNSUPPORTED = 3,
    CLGRAFT_STATUS_FILE_ERROR = 4,
    CLGRAFT_STATUS_BUILD_FAILED = 5,
    CLGRAFT_STATUS_NO_DEVICE = 6,
    CLGRAFT_STATUS_DEVICE_FAILED = 7,
    CLGRAFT_STATUS_OUT_OF_MEMORY = 8,
    CLGRAFT_STATUS_CANCELLED = 9,
    CLGRAFT_STATUS_INTERNAL_ERROR = 10,
    CLGRAFT_STATUS_MISMATCH = 11 /* a binding does not give what it replaces */
};

/* No string in it is null. */
typedef struct clgraft_error {
    size_t struct_size;
    int64_t status;
    const char* message;   /* complete: it names the node, where there is one */
    const char* node;      /* the id of the node at fault */
    const char* build_log; /* the compiler's output, with the user's file names and lines */
} clgraft_error;

/* The calling thread's latest failure, valid until its next one. Never null. */
CLGRAFT_API const clgraft_error* clgraft_last_error(void);
CLGRAFT_API const char* clgraft_version(void);
/* Frees a string that a call returned through a char**. */
CLGRAFT_API void clgraft_string_free(char* text);

/* ---- Layouts ---- */

typedef int32_t clgraft_data_type;
enum {
    CLGRAFT_TYPE_UNSET = 0,
    CLGRAFT_TYPE_F32 = 1,
    CLGRAFT_TYPE_F16 = 2,
    CLGRAFT_TYPE_I8 = 3,
    CLGRAFT_TYPE_U8 = 4,
    CLGRAFT_TYPE_I32 = 5,
    CLGRAFT_TYPE_I64 = 6,
    CLGRAFT_TYPE_BOOL = 7, /* one byte: 0 or 1 */
    CLGRAFT_TYPE_I16 = 8,
    CLGRAFT_TYPE_U16 = 9,
    CLGRAFT_TYPE_U32 = 10,
    CLGRAFT_TYPE_U64 = 11,
    CLGRAFT_TYPE_F64 = 12,
    CLGRAFT_TYPE_BF16 = 13 /* the upper half of an f32 */
};

/* An integer: the expression in text, such as "ceil_div(N, 4)", or value where text is null or empty. */
typedef struct clgraft_expr {
    int64_t value;
    const char* text;
} clgraft_expr;

typedef int32_t clgraft_shape_source;
enum {
    CLGRAFT_SHAPE_GIVEN = 0,
    CLGRAFT_SHAPE_LIKE_INPUT = 1, /* shape, order and padding, and the type if unset, are those of like_input */
    CLGRAFT_SHAPE_UNSET = 2       /* left to inference */
};

/* The shape is in logical order (b, f, y, x at rank 4). Order and padding affect memory alone. */
typedef struct clgraft_layout {
    size_t struct_size;
    clgraft_data_type data_type;
    clgraft_shape_source shape_source;
    const clgraft_expr* shape;
    size_t rank;
    const int64_t* order; /* the axes, outermost first: byxf is 0, 2, 3, 1. None: logical order */
    size_t order_count;
    const int64_t* lower_padding; /* elements before each axis, or none */
    size_t lower_padding_count;
    const int64_t* upper_padding;
    size_t upper_padding_count;
    size_t like_input;
} clgraft_layout;

/* ---- A user's kernel ---- */

typedef int32_t clgraft_argument_kind;
enum {
    CLGRAFT_ARGUMENT_INPUT = 0,         /* index */
    CLGRAFT_ARGUMENT_OUTPUT = 1,        /* index */
    CLGRAFT_ARGUMENT_SCRATCH_BYTES = 2, /* integer */
    CLGRAFT_ARGUMENT_LOCAL_BYTES = 3,   /* integer */
    CLGRAFT_ARGUMENT_F32 = 4,           /* real */
    CLGRAFT_ARGUMENT_I32 = 5,           /* integer, as are the next three */
    CLGRAFT_ARGUMENT_U32 = 6,
    CLGRAFT_ARGUMENT_I64 = 7,
    CLGRAFT_ARGUMENT_U64 = 8,   /* from 2^63 on, integer.text has its decimal digits */
    CLGRAFT_ARGUMENT_FAULT = 9, /* message */
    CLGRAFT_ARGUMENT_I8 = 10,   /* integer, as are the next three */
    CLGRAFT_ARGUMENT_U8 = 11,
    CLGRAFT_ARGUMENT_I16 = 12,
    CLGRAFT_ARGUMENT_U16 = 13,
    CLGRAFT_ARGUMENT_F16 = 14, /* real, as is the next */
    CLGRAFT_ARGUMENT_F64 = 15,
    CLGRAFT_ARGUMENT_VECTOR = 16, /* members: scalars of one kind */
    CLGRAFT_ARGUMENT_STRUCT = 17, /* members: scalars, vectors and structs */
    CLGRAFT_ARGUMENT_SAMPLER = 18 /* sampler */
};

typedef int32_t clgraft_fill;
enum { CLGRAFT_FILL_NONE = 0, CLGRAFT_FILL_INTEGER = 1, CLGRAFT_FILL_REAL = 2 };

typedef struct clgraft_kernel_argument {
    size_t struct_size;
    clgraft_argument_kind kind;
    clgraft_fill fill; /* an output is filled with `integer` or `real` before every launch */
    size_t index;
    clgraft_expr integer;
    double real;
    int64_t reinterpret; /* non-zero: the parameter may point to another element type */
    const char* name;    /* lets clgraft_network_set_parameter() change a scalar between runs */
    int64_t partial;     /* non-zero: the kernel may leave elements of this output unwritten, and so undefined */
    const char* guessed; /* if not empty, this output's size is a guess, and this says what to do about a misfit */
    const char* message; /* the error that a fault becomes; "{}" in it stands for the kernel's value */
    /* 1 + the index of an input, or zero for none. This output starts as a copy of that input. No other reader of the
     * input sees the change, and nothing is copied when there is none. */
    size_t from_input_plus_one;
    const struct clgraft_kernel_argument* members;
    size_t member_count;
    const char* sampler; /* as in OpenCL C: "CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR" */
} clgraft_kernel_argument;

typedef struct clgraft_define {
    size_t struct_size;
    const char* name;
    const char* value;
    int64_t is_expression; /* non-zero: value is an integer expression, and the kernel sees its result */
} clgraft_define;

/* An attribute of a node, for attr(NAME), or the size of a named dimension. */
typedef struct clgraft_named_integer {
    const char* name;
    int64_t value;
} clgraft_named_integer;

/* The value of an expression over these named dimensions. */
CLGRAFT_API clgraft_status clgraft_evaluate(const char* expression, const clgraft_named_integer* dimensions,
                                            size_t count, int64_t* value);

/* <clgraft/custom_gpu_primitive.hpp> describes each field of these three. */
typedef struct clgraft_tunable {
    size_t struct_size;
    const char* name;
    const int64_t* values;
    size_t value_count;
} clgraft_tunable;

typedef struct clgraft_kernel_variant {
    size_t struct_size;
    const char* name;
    const char* guard;
    const char* kernel_entry_point;
    const char* cuda_entry_point;
    const char* const* kernels_code;
    size_t kernels_code_count;
    const char* const* kernel_files;
    size_t kernel_file_count;
    const char* const* cuda_code;
    size_t cuda_code_count;
    const char* const* cuda_files;
    size_t cuda_file_count;
    const char* build_options;
    const char* cuda_build_options;
    const clgraft_kernel_argument* kernel_arguments;
    size_t kernel_argument_count;
    const clgraft_expr* gws;
    size_t gws_count;
    const clgraft_expr* lws;
    size_t lws_count;
    const clgraft_define* defines;
    size_t define_count;
    const clgraft_tunable* tunables;
    size_t tunable_count;
    const char* const* constraints;
    size_t constraint_count;
    const clgraft_expr* global_offset;
    size_t global_offset_count;
} clgraft_kernel_variant;

typedef struct clgraft_custom_gpu_primitive {
    size_t struct_size;
    const char* id;
    const char* const* inputs;
    size_t input_count;
    const char* const* kernels_code;
    size_t kernels_code_count;
    const char* kernel_entry_point;
    const clgraft_kernel_argument* kernel_arguments;
    size_t kernel_argument_count;
    const char* build_options;
    const clgraft_layout* const* output_layouts;
    size_t output_count;
    const clgraft_expr* gws; /* none: one item for each element of output 0 */
    size_t gws_count;
    const clgraft_expr* lws; /* none: the implementation chooses */
    size_t lws_count;
    const char* device;
    const char* const* kernel_files;
    size_t kernel_file_count;
    const char* const* include_dirs;
    size_t include_dir_count;
    const clgraft_layout* const* input_layouts;
    size_t input_layout_count;
    const clgraft_define* defines;
    size_t define_count;
    const clgraft_named_integer* attributes;
    size_t attribute_count;
    int64_t store_hook;
    const char* const* cuda_code;
    size_t cuda_code_count;
    const char* const* cuda_files;
    size_t cuda_file_count;
    const char* cuda_entry_point;
    const char* cuda_build_options;
    const clgraft_tunable* tunables;
    size_t tunable_count;
    const char* const* constraints;
    size_t constraint_count;
    const clgraft_kernel_variant* variants;
    size_t variant_count;
    size_t shape_inputs;
    const clgraft_expr* global_offset;
    size_t global_offset_count;
} clgraft_custom_gpu_primitive;

/* ---- Every other primitive: a kind with named attributes (docs/primitives.md) ---- */

typedef int64_t clgraft_attribute_type;
enum {
    CLGRAFT_ATTRIBUTE_INTEGER = 0,     /* integer */
    CLGRAFT_ATTRIBUTE_REAL = 1,        /* real */
    CLGRAFT_ATTRIBUTE_TEXT = 2,        /* text; also a data type, by its name */
    CLGRAFT_ATTRIBUTE_INTEGERS = 3,    /* integers, count */
    CLGRAFT_ATTRIBUTE_REALS = 4,       /* reals, count */
    CLGRAFT_ATTRIBUTE_TEXTS = 5,       /* texts, count */
    CLGRAFT_ATTRIBUTE_LAYOUT = 6,      /* layout */
    CLGRAFT_ATTRIBUTE_LAYOUTS = 7,     /* layouts, count */
    CLGRAFT_ATTRIBUTE_BYTES = 8,       /* bytes, count */
    CLGRAFT_ATTRIBUTE_NAMED_REALS = 9, /* texts, reals, count */
    CLGRAFT_ATTRIBUTE_EXPRESSIONS = 10 /* expressions, count. INTEGERS may stand for it */
};

typedef struct clgraft_attribute {
    size_t struct_size;
    const char* name;
    clgraft_attribute_type type;
    int64_t integer;
    double real;
    const char* text;
    const clgraft_layout* layout;
    size_t count;
    const int64_t* integers;
    const double* reals;
    const char* const* texts;
    const clgraft_layout* const* layouts;
    const void* bytes;
    const clgraft_expr* expressions;
} clgraft_attribute;

typedef struct clgraft_primitive {
    size_t struct_size;
    const char* kind;
    const char* id;
    const char* const* inputs;
    size_t input_count;
    const clgraft_attribute* attributes;
    size_t attribute_count;
    const char* device;
} clgraft_primitive;

/* The reference page of all kinds and their attributes, in Markdown. */
CLGRAFT_API clgraft_status clgraft_describe_primitives(char** markdown);

/* ---- Topology: a graph of nodes. It needs no device ---- */

typedef struct clgraft_topology clgraft_topology;

/* Types for whatever a node leaves unset. */
typedef struct clgraft_graph_defaults {
    size_t struct_size;
    int64_t compute_data_type;      /* of a custom_op */
    int64_t intermediate_data_type; /* of inner tensors */
    int64_t io_data_type;           /* of the graph's inputs and outputs */
} clgraft_graph_defaults;

CLGRAFT_API clgraft_status clgraft_topology_create(clgraft_topology** topology);
/* Reads a topology file, whose paths are relative to its folder, or a model whose name ends in .onnx. */
CLGRAFT_API clgraft_status clgraft_topology_load(const char* path, clgraft_topology** topology);
CLGRAFT_API clgraft_status clgraft_topology_from_json(const char* json, const char* base_dir,
                                                      clgraft_topology** topology);
CLGRAFT_API clgraft_status clgraft_topology_to_json(const clgraft_topology* topology, char** json);
/* Writes a topology file. Large constants go to .npy files in a folder beside it: "net.json" has "net.data".
 * They are named by their contents, and those of earlier saves stay. */
CLGRAFT_API clgraft_status clgraft_topology_save(const clgraft_topology* topology, const char* path);
CLGRAFT_API void clgraft_topology_retain(clgraft_topology* topology);
CLGRAFT_API void clgraft_topology_release(clgraft_topology* topology);

/* Nodes may be added in any order. A failed call leaves the topology as it was. */
CLGRAFT_API clgraft_status clgraft_topology_add_kernel(clgraft_topology* topology,
                                                       const clgraft_custom_gpu_primitive* kernel);
CLGRAFT_API clgraft_status clgraft_topology_add(clgraft_topology* topology, const clgraft_primitive* primitive);
/* With none set, every output that no node consumes is an output of the graph. */
CLGRAFT_API clgraft_status clgraft_topology_set_outputs(clgraft_topology* topology, const char* const* names,
                                                        size_t count);
CLGRAFT_API clgraft_status clgraft_topology_set_defaults(clgraft_topology* topology,
                                                         const clgraft_graph_defaults* defaults);
CLGRAFT_API clgraft_status clgraft_topology_node_count(const clgraft_topology* topology, size_t* count);
/* Sets one of *kernel and *primitive to the node and the other to null. Valid while the topology lives. */
CLGRAFT_API clgraft_status clgraft_topology_get_node(clgraft_topology* topology, size_t index,
                                                     const clgraft_custom_gpu_primitive** kernel,
                                                     const clgraft_primitive** primitive);

/* ---- Devices and engines ---- */

typedef int32_t clgraft_backend;
enum { CLGRAFT_BACKEND_OPENCL = 0, CLGRAFT_BACKEND_CUDA = 1 };

typedef int32_t clgraft_device_type;
enum { CLGRAFT_DEVICE_CPU = 0, CLGRAFT_DEVICE_GPU = 1, CLGRAFT_DEVICE_ACCELERATOR = 2 };

typedef struct clgraft_device_info {
    size_t struct_size;
    size_t index; /* selects the device when written as a device spec */
    clgraft_backend backend;
    clgraft_device_type type;
    const char* name;
    const char* platform;
    const char* driver_version;
    uint64_t compute_units; /* cores, or the parts of a GPU that each run whole work-groups */
    uint64_t global_memory_bytes;
    uint64_t max_buffer_bytes;
    uint64_t local_memory_bytes;
    uint64_t max_work_group_size;
    int64_t shares_host_memory; /* non-zero: clgraft_memory_wrap_host() spares a copy */
    /* Non-zero: kernels can compute in half, compute in double, and take images. */
    int64_t supports_f16;
    int64_t supports_f64;
    int64_t supports_images;
    /* The work-items that run in step: a warp, a wave or a sub-group. Zero if the driver does not say. */
    uint64_t sub_group_size;
    int64_t supports_sub_groups; /* non-zero: they can exchange values without local memory */
    /* The lanes of the device's own vectors of f32, f16 and 8-bit integers. Zero for a type that it lacks. */
    uint64_t float_vector_width;
    uint64_t half_vector_width;
    uint64_t byte_vector_width;
    /* The products of 8-bit integers that one instruction sums. Zero if there is no such instruction. */
    uint64_t dot_product_width;
    int64_t supports_bf16; /* non-zero: one instruction multiplies bf16 and sums in f32 */
} clgraft_device_info;

typedef struct clgraft_device_list clgraft_device_list;

/* The OpenCL devices, then the CUDA ones. Fails with NO_DEVICE and the likely causes where there is none. */
CLGRAFT_API clgraft_status clgraft_device_list_create(clgraft_device_list** list);
CLGRAFT_API void clgraft_device_list_release(clgraft_device_list* list);
/* Null past the last device. Valid while the list lives. */
CLGRAFT_API const clgraft_device_info* clgraft_device_list_get(const clgraft_device_list* list, size_t index);

typedef struct clgraft_engine clgraft_engine;

/* Called before each program is compiled, and with done == total after the last. One call at a time.
 * It must not throw. */
typedef void (*clgraft_progress_callback)(void* user_data, size_t done, size_t total, const char* node);

/* Called before each launch of a kernel or host operator, and with a null node once that has ended. Fused nodes are
 * joined by " + ". A loop is reported in the same way, around the launches of all its turns but the first. One call at
 * a time. It must neither throw nor call clgraft. */
typedef void (*clgraft_launch_callback)(void* user_data, const char* node);

typedef struct clgraft_engine_config {
    size_t struct_size;
    /* An index, a type ("gpu", "cpu:1"), a backend ("cuda", "opencl:0") or part of a name. Default: $CLGRAFT_DEVICE,
     * else the first OpenCL GPU, else the first device. */
    const char* device;
    const char* cache_dir;      /* default: $CLGRAFT_CACHE_DIR, else clgraft in the XDG cache folder */
    uint64_t cache_limit_bytes; /* default: $CLGRAFT_CACHE_LIMIT_MB, else 1 GiB */
    int64_t disable_disk_cache;
    void* native_context; /* the caller's cl_context, which is retained; `device` then selects among its devices */
    /* The caller's in-order cl_command_queue, which implies its context and device; or its CUstream, if `device`
     * selects a CUDA device. Runs and transfers are ordered on it. */
    void* native_queue;
    clgraft_progress_callback on_progress;
    void* progress_user_data;
    /* For naming the node that crashes or hangs. With it set, the engine launches one node at a time, and waits. */
    clgraft_launch_callback on_launch;
    void* launch_user_data;
    /* Where tuning results are kept: see <clgraft/tuning.h>. Default: $CLGRAFT_TUNING, else clgraft/tuning.jsonl in the
     * XDG data folder. "off" selects no file, so that no result is used or stored. */
    const char* tuning_file;
} clgraft_engine_config;

typedef struct clgraft_native_handles {
    size_t struct_size;
    void* context; /* cl_context or CUcontext */
    void* device;  /* cl_device_id or CUdevice */
    void* queue;   /* cl_command_queue or CUstream */
} clgraft_native_handles;

typedef struct clgraft_cache_stats {
    size_t struct_size;
    uint64_t hits;     /* kernels found in memory or on disk */
    uint64_t compiles; /* programs built from source */
} clgraft_cache_stats;

/* config may be null. */
CLGRAFT_API clgraft_status clgraft_engine_create(const clgraft_engine_config* config, clgraft_engine** engine);
CLGRAFT_API void clgraft_engine_retain(clgraft_engine* engine);
CLGRAFT_API void clgraft_engine_release(clgraft_engine* engine);
CLGRAFT_API clgraft_status clgraft_engine_get_device(const clgraft_engine* engine, const clgraft_device_info** info);
/* The caller sets struct_size in these two. The native handles are borrowed. */
CLGRAFT_API clgraft_status clgraft_engine_get_native(const clgraft_engine* engine, clgraft_native_handles* handles);
CLGRAFT_API clgraft_status clgraft_engine_get_cache_stats(const clgraft_engine* engine, clgraft_cache_stats* stats);
/* Writes every compiled program to the disk cache now. Otherwise that happens when the host learns that its first run
 * has ended, or when the engine is destroyed. Once exit() has begun, nothing is written either way. */
CLGRAFT_API clgraft_status clgraft_engine_flush_cache(clgraft_engine* engine);

/* The disk cache; a null or empty dir is the default one. The JSON object has dir, entries, bytes and limit_bytes. */
CLGRAFT_API clgraft_status clgraft_cache_describe(const char* dir, char** json);
CLGRAFT_API clgraft_status clgraft_cache_clear(const char* dir);

/* ---- Host operators: what a custom_op node runs ---- */

typedef struct clgraft_op_call clgraft_op_call;
struct clgraft_op_call {
    size_t struct_size;
    const char* node;
    const void* data; /* the node's opaque bytes */
    size_t data_size;
    clgraft_data_type compute_data_type;
    clgraft_backend backend;
    const clgraft_layout* const* input_layouts;
    size_t input_count;
    const clgraft_layout* const* output_layouts; /* in infer: as the node states them, perhaps unset */
    size_t output_count;
    const clgraft_native_handles* native; /* null in infer */
    void* const* inputs;                  /* cl_mem or CUdeviceptr, perhaps larger than the layout. Only in execute */
    void* const* outputs;
    void* state; /* what prepare returned */
    /* Only in infer. Parts of the layout may be unset; parts that the node states too must agree. */
    clgraft_status (*set_output_layout)(const clgraft_op_call* call, size_t index, const clgraft_layout* layout);
    /* The message for the failure that the callback is about to return. */
    void (*set_error)(const clgraft_op_call* call, const char* message);
    void* engine_data;
};

/* Callbacks may run on any thread, and at once for different nodes or networks. All but execute may be null. */
typedef struct clgraft_op_implementation {
    size_t struct_size;
    const char* custom_op_id; /* "plugin.operation" */
    void* user_data;
    clgraft_status (*infer)(void* user_data, const clgraft_op_call* call);
    /* Once for each node, network and set of shapes: the place to compile and allocate. */
    clgraft_status (*prepare)(void* user_data, const clgraft_op_call* call, void** state);
    /* The inputs are ready in the order of native->queue, not on the host. Enqueue work there; waiting is allowed. */
    clgraft_status (*execute)(void* user_data, const clgraft_op_call* call);
    void (*release_state)(void* user_data, void* state);
    /* When the engine is destroyed. Not called if the registration failed. */
    void (*release)(void* user_data);
} clgraft_op_implementation;

CLGRAFT_API clgraft_status clgraft_engine_register_op(clgraft_engine* engine,
                                                      const clgraft_op_implementation* implementation);
/* Registers all of a shared library's operators, or none. */
CLGRAFT_API clgraft_status clgraft_engine_load_plugin(clgraft_engine* engine, const char* path);
/* Defined by a plug-in, which need not link to clgraft: returns its array of *count implementations. */
CLGRAFT_API const clgraft_op_implementation* clgraft_plugin_ops(size_t* count);

/* ---- Memory ----
 * A memory remembers the runs that use it. Host access waits for them, and so do the runs of other networks. */

typedef struct clgraft_memory clgraft_memory;

typedef int32_t clgraft_access;
enum { CLGRAFT_ACCESS_READ_WRITE = 0, CLGRAFT_ACCESS_READ = 1 };

/* The memory starts out as zeros. */
CLGRAFT_API clgraft_status clgraft_memory_allocate(clgraft_engine* engine, const clgraft_layout* layout,
                                                   clgraft_memory** memory);
/* Uses the caller's cl_mem, which is retained, or CUdeviceptr, without a copy. */
CLGRAFT_API clgraft_status clgraft_memory_wrap_native(clgraft_engine* engine, const clgraft_layout* layout,
                                                      void* buffer, clgraft_memory** memory);
/* OpenCL only: uses host storage, in place where the device shares memory with the host. The storage must outlive the
 * memory and its runs. Access it between runs only while the memory is mapped. */
CLGRAFT_API clgraft_status clgraft_memory_wrap_host(clgraft_engine* engine, const clgraft_layout* layout, void* data,
                                                    size_t bytes, clgraft_memory** memory);
CLGRAFT_API void clgraft_memory_retain(clgraft_memory* memory);
CLGRAFT_API void clgraft_memory_release(clgraft_memory* memory);
CLGRAFT_API clgraft_status clgraft_memory_get_layout(const clgraft_memory* memory, const clgraft_layout** layout);
CLGRAFT_API clgraft_status clgraft_memory_get_native(const clgraft_memory* memory, void** buffer);
/* Gives the storage itself, in the layout's order and with its padding. A run refuses a mapped memory. A
 * memory that is mapped for reading alone cannot also be mapped for writing, or written. */
CLGRAFT_API clgraft_status clgraft_memory_map(clgraft_memory* memory, clgraft_access access, void** data);
CLGRAFT_API clgraft_status clgraft_memory_unmap(clgraft_memory* memory, void* data);
/* Copy all elements from or to a dense host array in logical order. */
CLGRAFT_API clgraft_status clgraft_memory_write(clgraft_memory* memory, const void* data, size_t bytes);
CLGRAFT_API clgraft_status clgraft_memory_read(clgraft_memory* memory, void* data, size_t bytes);

/* ---- NumPy files, as dense host arrays in logical order ---- */

typedef struct clgraft_array clgraft_array;

/* With convert_to unset, the array has the file's type. A value that convert_to cannot hold is an error. */
CLGRAFT_API clgraft_status clgraft_array_load_npy(const char* path, clgraft_data_type convert_to,
                                                  clgraft_array** array);
CLGRAFT_API clgraft_status clgraft_array_get(const clgraft_array* array, const clgraft_layout** layout,
                                             const void** data);
/* A structured array is u8, with a last axis for the bytes of a record. This gives its dtype as the file has it, such
 * as "[('id', '<i4'), ('at', '<f4', (2,))]". It is empty for any other array. */
CLGRAFT_API clgraft_status clgraft_array_get_record(const clgraft_array* array, const char** record);
CLGRAFT_API void clgraft_array_release(clgraft_array* array);
/* Replaces the file whole, or not at all. */
CLGRAFT_API clgraft_status clgraft_save_npy(const char* path, const clgraft_layout* layout, const void* data,
                                            size_t bytes);
/* The same, for a structured array unless `record` is empty. */
CLGRAFT_API clgraft_status clgraft_save_npy_records(const char* path, const clgraft_layout* layout, const char* record,
                                                    const void* data, size_t bytes);

/* ---- Events ---- */

typedef struct clgraft_event clgraft_event;

typedef struct clgraft_profile_entry {
    size_t struct_size;
    const char* node; /* fused nodes are joined by " + " */
    const char* device;
    size_t stream;
    int64_t start_ns; /* from the device's clock, counted from the start of the run's first entry */
    int64_t end_ns;
} clgraft_profile_entry;

/* The caller's cl_event, which is retained, or CUevent. */
CLGRAFT_API clgraft_status clgraft_event_wrap_native(clgraft_engine* engine, void* native, clgraft_event** event);
CLGRAFT_API void clgraft_event_retain(clgraft_event* event);
CLGRAFT_API void clgraft_event_release(clgraft_event* event);
/* Fails if a kernel of the run has reported a fault, as does reading one of that run's outputs. */
CLGRAFT_API clgraft_status clgraft_event_wait(clgraft_event* event);
CLGRAFT_API clgraft_status clgraft_event_is_complete(clgraft_event* event, int32_t* complete);
CLGRAFT_API clgraft_status clgraft_event_get_native(const clgraft_event* event, void** native);
/* Waits for the run, whose network must have profiling on. The entries are valid while the event lives. */
CLGRAFT_API clgraft_status clgraft_event_get_profile(clgraft_event* event, const clgraft_profile_entry* const** entries,
                                                     size_t* count);

/* ---- Programs: a topology checked and compiled for an engine. Immutable ---- */

typedef struct clgraft_program clgraft_program;

/* Which family of built-in kernels to use. Each is correct on any device; forcing one is for tests and comparisons. */
typedef int64_t clgraft_kernel_style;
enum { CLGRAFT_STYLE_DEVICE = 0, CLGRAFT_STYLE_CPU = 1, CLGRAFT_STYLE_GPU = 2 };

typedef struct clgraft_program_options {
    size_t struct_size;
    size_t streams; /* the most queues on each device, up to 64; default 1 */
    int64_t disable_fusion;
    int64_t disable_buffer_reuse;
    clgraft_kernel_style kernel_style;
    /* Each is "NAME=OPTION", or "NODE.NAME=OPTION" for one node: it selects a variant wherever that one is usable. */
    const char* const* choices;
    size_t choice_count;
    /* Non-zero: every run is a checked one, which is slow and has ended when execute returns: <clgraft/check.h>. */
    int64_t check;
    /* Each is "OUTPUT=INPUT", where "*" stands for the same text on both sides. Each run's output is then the next
     * run's input, and stays on the device. Neither is among the program's inputs and outputs. */
    const char* const* carried;
    size_t carried_count;
    /* A clgraft_data_type: f32, f16 or bf16. Products and convolutions round their operands to it, and sum in f32. The
     * default is the model's own arithmetic. */
    int64_t precision;
} clgraft_program_options;

typedef struct clgraft_input_info {
    size_t struct_size;
    const char* name;
    const clgraft_layout* layout; /* as declared: it may have named dimensions */
} clgraft_input_info;

typedef struct clgraft_carried_info {
    size_t struct_size;
    const char* output;
    const char* input;
    const clgraft_layout* layout; /* the input's, dense: it may have named dimensions */
    int64_t axis;                 /* along which it grows, or -1 */
} clgraft_carried_info;

/* options may be null. With named dimensions, kernels are compiled and checked when a network first has the shapes. */
CLGRAFT_API clgraft_status clgraft_program_create(clgraft_engine* engine, const clgraft_topology* topology,
                                                  const clgraft_program_options* options, clgraft_program** program);
CLGRAFT_API void clgraft_program_retain(clgraft_program* program);
CLGRAFT_API void clgraft_program_release(clgraft_program* program);
/* The arrays are valid while the program lives. */
CLGRAFT_API clgraft_status clgraft_program_get_inputs(const clgraft_program* program,
                                                      const clgraft_input_info* const** inputs, size_t* count);
CLGRAFT_API clgraft_status clgraft_program_get_outputs(const clgraft_program* program, const char* const** names,
                                                       size_t* count);
CLGRAFT_API clgraft_status clgraft_program_get_carried(const clgraft_program* program,
                                                       const clgraft_carried_info* const** carried, size_t* count);

/* ---- Networks: the buffers, kernel objects and queues that run a program ---- */

typedef struct clgraft_network clgraft_network;

typedef struct clgraft_network_config {
    size_t struct_size;
    int64_t profiling;
    void* native_queue; /* as in the engine's config, for this network's runs alone */
} clgraft_network_config;

typedef int32_t clgraft_plan_format;
enum { CLGRAFT_PLAN_TEXT = 0, CLGRAFT_PLAN_DOT = 1, CLGRAFT_PLAN_JSON = 2 };

/* config may be null. */
CLGRAFT_API clgraft_status clgraft_network_create(clgraft_program* program, const clgraft_network_config* config,
                                                  clgraft_network** network);
CLGRAFT_API void clgraft_network_retain(clgraft_network* network);
/* The last release waits for the network's runs. */
CLGRAFT_API void clgraft_network_release(clgraft_network* network);
/* The network keeps the memory until another is set. Null lets go of it. A carried input takes a copy of the values,
 * and null makes it start anew. */
CLGRAFT_API clgraft_status clgraft_network_set_input(clgraft_network* network, const char* name,
                                                     clgraft_memory* memory);
/* Later runs write this output into the caller's memory; null hands it back to the network. It may be the very memory
 * of an input, which a run then replaces. Nothing is copied if the output starts as that input and is its only reader.
 */
CLGRAFT_API clgraft_status clgraft_network_set_output(clgraft_network* network, const char* name,
                                                      clgraft_memory* memory);
/* Changes a named scalar argument, or a parameter of an elementwise node, for later runs. Nothing is compiled. */
CLGRAFT_API clgraft_status clgraft_network_set_parameter(clgraft_network* network, const char* node, const char* name,
                                                         double value);
CLGRAFT_API clgraft_status clgraft_network_set_integer_parameter(clgraft_network* network, const char* node,
                                                                 const char* name, int64_t value);
CLGRAFT_API clgraft_status clgraft_network_set_unsigned_parameter(clgraft_network* network, const char* node,
                                                                  const char* name, uint64_t value);
/* Compiles, checks and allocates for the shapes of the inputs that are set, which execute otherwise does itself. */
CLGRAFT_API clgraft_status clgraft_network_prepare(clgraft_network* network);
/* These two prepare first. The layout is valid until the network next prepares for other shapes.
 * A program with loops, or with sizes that the device works out, runs in segments. Only a run prepares those, and the
 * layout then has neither a type nor a shape. Their plans are those of the latest run; without one, a run is made. */
CLGRAFT_API clgraft_status clgraft_network_get_output_layout(clgraft_network* network, const char* name,
                                                             const clgraft_layout** layout);
CLGRAFT_API clgraft_status clgraft_network_describe_plan(clgraft_network* network, clgraft_plan_format format,
                                                         char** text);
/* Prepares, and gives what the network then runs as a new topology that needs no file: its kernels, host operators and
 * constants, with the same names of inputs and outputs. It holds for this device, these shapes, the parameters as they
 * are set, and the values of any input that the plan is specialised for. There, it gives the same bits. */
CLGRAFT_API clgraft_status clgraft_network_get_lowered(clgraft_network* network, clgraft_topology** topology);
/* Submits one run, ordered after wait_for and the network's earlier runs, and returns without waiting for the device,
 * unless a host operator, a copy between devices, the check of a guess or the proof of a graft does. done may be null.
 * After a failure or a cancel, all queues have drained, the first error is returned and the network can run again. */
CLGRAFT_API clgraft_status clgraft_network_execute(clgraft_network* network, clgraft_event* const* wait_for,
                                                   size_t wait_count, clgraft_event** done);
/* The latest run's output. Later runs leave it unchanged while the handle is held, unless the caller bound it. */
CLGRAFT_API clgraft_status clgraft_network_get_output(clgraft_network* network, const char* name,
                                                      clgraft_memory** memory);
/* A whole run on dense arrays of the host's, in two calls however many tensors there are. The lists have an entry for
 * each of the program's inputs, or outputs, in its order. A device that shares the host's memory uses the arrays where
 * they are, so they must be aligned as its kernels need. The first call prepares, and gives the outputs' layouts: equal
 * ones are one object, valid until its next call. The second runs and waits. It lets go of all the arrays, even if it
 * fails. So does a failure of the first. Where the layouts have no shape, use clgraft_network_execute() in place of the
 * second, and unset the inputs afterwards. */
CLGRAFT_API clgraft_status clgraft_network_lend_inputs(clgraft_network* network, void* const* arrays,
                                                       const clgraft_layout* const* layouts, size_t count,
                                                       const clgraft_layout* const** output_layouts);
CLGRAFT_API clgraft_status clgraft_network_run_into(clgraft_network* network, void* const* arrays, size_t count);
/* A carried tensor starts empty along the axis that grows, or as zeros. A run that fails leaves it as it was. If no
 * wait has returned that run's fault, the next call that needs the tensor returns it, and does nothing else. */
CLGRAFT_API clgraft_status clgraft_network_reset_carried(clgraft_network* network);
/* These three wait for the latest run. The first keeps so much of each tensor's growing axis, which all must have. */
CLGRAFT_API clgraft_status clgraft_network_cut_carried(clgraft_network* network, int64_t length);
/* That of the first tensor that grows, or zero. */
CLGRAFT_API clgraft_status clgraft_network_get_carried_length(clgraft_network* network, int64_t* length);
/* A dense copy, by the name of the input or of the output. */
CLGRAFT_API clgraft_status clgraft_network_get_carried(clgraft_network* network, const char* name,
                                                       clgraft_memory** memory);
/* From any thread: the execute call in progress, if any, submits no further step and returns CANCELLED. */
CLGRAFT_API clgraft_status clgraft_network_cancel(clgraft_network* network);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif

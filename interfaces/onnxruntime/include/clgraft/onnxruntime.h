/* The C API of libclgraft_ort, which holds CustomGelu and CustomKernel for ONNX Runtime (docs/onnxruntime.md).
 * The library also exports RegisterCustomOps, which ONNX Runtime calls when it is given the library's path. */
#ifndef CLGRAFT_ONNXRUNTIME_H
#define CLGRAFT_ONNXRUNTIME_H

/* NOLINTBEGIN(modernize-*) */
#include <onnxruntime_c_api.h>

#if ORT_API_VERSION < 17
#error "clgraft needs ONNX Runtime 1.17 or later"
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define CLGRAFT_ORT_DOMAIN "custom.ops"

/* Zero it, then set struct_size to its sizeof. A null string is an empty one. */
typedef struct clgraft_ort_options {
    size_t struct_size;
    /* Non-zero: CustomKernel nodes may run. Their kernels are code, with all the rights of the process. */
    int64_t allow_embedded_kernels;
    const char* kernel_dir; /* the folder of the files that CustomKernel nodes name; none: they may name no file */
    const char* device;     /* the OpenCL device of the CPU provider's operators, as in clgraft_engine_config */
} clgraft_ort_options;

/* Adds the operators, which last as long as the process. options may be null. Null means success. */
__attribute__((visibility("default"))) OrtStatus*
clgraft_ort_add_operators(const OrtApi* api, OrtCustomOpDomain* domain, const clgraft_ort_options* options);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif

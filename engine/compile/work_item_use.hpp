#pragma once

#include "backends/backend.hpp"
#include "compile/source_library.hpp"

namespace clgraft::core {

/// clgraft_kernel_signature describes the fields.
struct work_item_use {
    bool global_id = false;
    bool dimensions = false;
    bool groups = false;
};

/// Looks at the descriptor's OpenCL source, headers and macros, but not at the bodies of its other `kernels`.
/// No driver tells which built-ins a kernel reaches. A preprocessor probe could tell it only of a whole file, and would
/// cost a second build.
work_item_use find_work_item_use(const custom_gpu_primitive& kernel, const std::string& entry_point,
                                 const driver::signature_table& kernels, source_library& sources);

} // namespace clgraft::core

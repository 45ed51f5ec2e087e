#pragma once

#include "compile/kernel_text.hpp"

#include <clgraft/op_implementation.hpp>

namespace clgraft::core {

/// clgraft_kernel_signature describes the fields.
struct work_item_use {
    bool global_id = false;
    bool dimensions = false;
    bool groups = false;
};

/// No driver tells which built-ins a kernel reaches. A preprocessor probe could tell it only of a whole file, and would
/// cost a second build.
work_item_use find_work_item_use(token_list reachable, backend kind);

} // namespace clgraft::core

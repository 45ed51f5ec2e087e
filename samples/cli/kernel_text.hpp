#pragma once

#include <clgraft/signature.hpp>

namespace cli {

/// What a kernel's text shows of the work sizes that it needs. It errs towards needing more.
struct work_item_use {
    /// It names get_global_id(0).
    bool has_global_id = false;
    /// It asks about a dimension other than 0.
    bool has_more_dimensions = false;
    /// It asks about its group, or shares local memory with it.
    bool has_groups = false;
};

/// Looks at the file but for its comments and its other kernels. Headers are not read.
work_item_use find_work_item_use(const std::string& path, const std::string& entry_point,
                                 const std::vector<clgraft::kernel_signature>& kernels);

} // namespace cli

#pragma once

#include "compile/trial_builds.hpp"
#include "compile/work_item_use.hpp"

namespace clgraft::core {

struct listed_kernel {
    std::string entry_point;
    driver::kernel_signature signature;
    work_item_use use = {};
    /// These two are by parameter: the type that it has as f32, or unset; and for an image, see `image_calls`.
    std::vector<data_type> widened = {};
    std::vector<std::set<std::string>> image_calls = {};
    /// See `dynamic_shared_array`.
    std::string shared_array = {};
};

/// See clgraft_signature_list_create. The descriptor's inputs may have the names of their parameters. Without an entry
/// point, a CUDA source of several kernels gives their names alone.
std::vector<listed_kernel> read_signatures(custom_gpu_primitive kernel, const driver::device_facts& device,
                                           kernel_cache& kernels);

} // namespace clgraft::core

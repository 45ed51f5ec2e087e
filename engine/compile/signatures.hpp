#pragma once

#include "compile/kernel_cache.hpp"
#include "compile/work_item_use.hpp"

namespace clgraft::core {

/// In a signature that read_signatures gives, the name of the parameter that stands for CLGRAFT_OUTPUT.
inline constexpr std::string_view hooked_parameter = "cg_hooked";

struct listed_kernel {
    std::string entry_point;
    driver::kernel_signature signature;
    work_item_use use;
};

/// See clgraft_signature_list_create.
std::vector<listed_kernel> read_signatures(custom_gpu_primitive kernel, const driver::device_facts& device,
                                           kernel_cache& kernels);

} // namespace clgraft::core

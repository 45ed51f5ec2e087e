#pragma once

#include "compile/kernel_cache.hpp"

namespace clgraft::core {

/// In a signature that read_signatures gives, the name of the parameter that stands for CLGRAFT_OUTPUT.
inline constexpr std::string_view hooked_parameter = "cg_hooked";

/// See clgraft_signature_list_create.
driver::signature_table read_signatures(custom_gpu_primitive kernel, const driver::device_facts& device,
                                        kernel_cache& kernels);

} // namespace clgraft::core

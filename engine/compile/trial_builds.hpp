// Compiles a user's kernel by itself, before there is a plan.
#pragma once

#include "compile/kernel_cache.hpp"

namespace clgraft::core {

/// In such a build, the name of the parameter that stands for CLGRAFT_OUTPUT.
inline constexpr std::string_view hooked_parameter = "cg_hooked";

/// Each takes a call that has its `inputs` and `outputs`, and no layout defines yet.
class trial_builds {
public:
    explicit trial_builds(source_library& sources) : sources_(sources) {}

    driver::signature_table signatures(kernel_call call, const driver::device_facts& device, kernel_cache& kernels);

    /// The type that the kernel can only have as f32, or unset. That is f16 where it is written on a type that the
    /// tensors decide, and does not compile with half. It is bf16 where a template would compute on its bits.
    data_type type_to_widen(const kernel_call& given, const driver::device_facts& device, kernel_cache& kernels);

private:
    /// Returns the type of its template, or unset.
    data_type complete(kernel_call& call, backend kind);

    source_library& sources_;
};

} // namespace clgraft::core

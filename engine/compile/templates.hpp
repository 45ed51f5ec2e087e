// Kernels that are written on a type that the tensors decide: `T`, a CUDA template's, or INPUT0_TYPE and its like.
#pragma once

#include "compile/kernel_text.hpp"
#include "compile/source_library.hpp"
#include "ir/graph.hpp"

namespace clgraft::core {

/// The macro that is given a type if the source does not compile without one.
inline const std::string template_name = "T";

/// Whether a parameter's declaration has such a type.
bool is_templated(const kernel_heading& heading, size_t position);

/// Adds the layout defines that the source uses, and sets the template's type: that of the first input whose parameter
/// has it, or else output; failing that, input 0's. A call without arguments is matched by the names of its inputs.
/// Returns the type of a CUDA template that this instantiates, or that `T` may need; or unset.
data_type add_tensor_types(kernel_call& call, std::span<const tensor_layout> inputs, backend kind,
                           source_library& sources);

} // namespace clgraft::core

// A descriptor's variants and tunables.
#pragma once

#include "ir/expression.hpp"

#include <clgraft/custom_gpu_primitive.hpp>

namespace clgraft::core {

/// The choices that a kernel has beside its tunables, and the option of each that changes nothing.
inline const std::string variant_choice = "variant";
inline const std::string general_variant = "general";
inline const std::string local_size_choice = "lws";
inline const std::string any_local_size = "auto";

/// The kernel that the variant stands for. It has no variants itself.
custom_gpu_primitive with_variant(custom_gpu_primitive general, const kernel_variant& variant);

/// Whether the guard holds, and the variant has a kernel for the scope's device.
bool applies(const kernel_variant& variant, const expression_scope& scope);

/// Whether the kernel's other tunables have values that, with the `fixed` ones, meet its constraints.
bool is_satisfiable(const custom_gpu_primitive& kernel, named_integers fixed, const expression_scope& scope);

/// The numbers in an option such as "16" or "8x4". None if it is anything else.
std::vector<int64_t> numbers_of(std::string_view option);

} // namespace clgraft::core

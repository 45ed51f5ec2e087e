#pragma once

#include <optional>
#include <string_view>

namespace clgraft {

/// The text of a file in cl_kernels/, by its name.
std::optional<std::string_view> embedded_file(std::string_view name);

} // namespace clgraft

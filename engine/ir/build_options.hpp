#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace clgraft::core {

/// Splits at white space outside quotes. The quotes stay.
std::vector<std::string> split_options(std::string_view options);

/// One of those tokens as a shell would pass it on.
std::string without_quotes(std::string_view token);

/// The names of the macros that -D defines.
std::vector<std::string> macros_of(std::string_view options);

/// Whether an OpenCL or CUDA option lets the compiler give up accuracy, infinities, NaN or subnormals.
bool relaxes_math(std::string_view options);

} // namespace clgraft::core

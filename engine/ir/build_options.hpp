#pragma once

#include <clgraft/custom_gpu_primitive.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace clgraft::core {

/// Splits at white space outside quotes. The quotes stay.
std::vector<std::string> split_options(std::string_view options);

/// One of those tokens as a shell would pass it on.
std::string without_quotes(std::string_view token);

/// The macros that -D defines. A name keeps its parameters, and a missing value is 1.
std::vector<define> defines_of(std::string_view options);

/// Whether an OpenCL or CUDA option lets the compiler give up accuracy, infinities, NaN or subnormals.
bool relaxes_math(std::string_view options);

} // namespace clgraft::core

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace clgraft::core {

/// Splits at white space outside quotes. The quotes stay.
std::vector<std::string> split_options(std::string_view options);

/// One of those tokens as a shell would pass it on.
std::string without_quotes(std::string_view token);

} // namespace clgraft::core

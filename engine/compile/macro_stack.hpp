#pragma once

#include <string>
#include <string_view>

namespace clgraft::core {

/// Does the work of #pragma push_macro and pop_macro, which NVRTC ignores: a pop becomes the definition that it
/// restores, from the source or a -D option. Where that depends on an #if, the pragma stays. Lines keep their numbers.
std::string without_macro_pragmas(const std::string& source, std::string_view options);

} // namespace clgraft::core

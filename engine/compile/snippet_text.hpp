#pragma once

#include <string>
#include <vector>

namespace clgraft::core {

/// A snippet as it goes into a kernel. Its lines keep their numbers.
struct snippet_text {
    std::string code;
    /// Otherwise it is statements with their own `return`.
    bool is_expression = true;
    /// The macros that it defines.
    std::vector<std::string> macros;
};

/// Refuses a snippet that is empty, or is statements without a `return`. With `own_math`, it calls the functions of
/// snippet_math.h in place of the driver's.
snippet_text prepare_snippet(const std::string& written, bool own_math);

} // namespace clgraft::core

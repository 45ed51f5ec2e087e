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

/// Which of clgraft's functions take the place of the driver's.
struct own_functions {
    /// Those of snippet_math.h.
    bool math = false;
    /// The division and square root of snippet_rounding.h.
    bool rounding = false;
};

/// Refuses a snippet that is empty, or is statements without a `return`.
/// `on_doubles` keeps its literals and functions those of double.
snippet_text prepare_snippet(const std::string& written, own_functions own, bool on_doubles = false);

} // namespace clgraft::core

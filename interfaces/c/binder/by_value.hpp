// A lone kernel's scalars, vectors and structs, whose types come from its signature.
#pragma once

#include "binder/parameters.hpp"
#include "binder/values.hpp"

namespace clgraft::binder {

/// With zeros for values. Nothing if the compiler does not tell the types.
std::optional<kernel_argument> blank_value(const parameter& declared);

/// Reads the text of the setting "value". `inputs` are those that its expressions may name. Nothing if a number needs
/// its "TYPE:".
std::optional<kernel_argument> parse_value(const parameter& declared, const std::string& text, const name_list& inputs);

} // namespace clgraft::binder

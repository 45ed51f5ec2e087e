// The numbers and expressions in a lone kernel's settings. The engine's expressions know inputs by position alone.
#pragma once

#include <clgraft/custom_gpu_primitive.hpp>

#include <functional>
#include <optional>

namespace clgraft::binder {

using name_list = std::vector<std::string>;

/// It may end in f, as in C.
std::optional<double> parse_real(std::string_view text);

/// A whole number, also as "4.0", "0xff" or "true"; or else an expression.
expr parse_integer(const std::string& text);

/// The items of a list with commas. Braces and square brackets count for nothing.
std::vector<std::string> split_values(std::string_view text);

/// With a position wherever count, dim or rank names an input. Refuses a name that is not among `inputs`.
expr by_position(const expr& given, const name_list& inputs);

/// The same, but 1 if it needs an input that is not among `inputs`. An input whose name is empty has any.
expr by_position_or_one(const expr& given, const name_list& inputs);

/// Replaces each expression of the kernel and its variants, except in its own arguments and outputs.
void rewrite_expressions(custom_gpu_primitive& kernel, const std::function<expr(const expr&)>& rewrite);

} // namespace clgraft::binder

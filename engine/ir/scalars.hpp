// The numbers that a kernel takes by value: alone, in vectors and in structs.
#pragma once

#include <clgraft/custom_gpu_primitive.hpp>

#include <variant>

namespace clgraft::core {

using number = std::variant<int64_t, uint64_t, double>;

/// Calls `visit` on the argument if it is a scalar, and otherwise on each scalar in it, in their order.
template <class Argument, class Visit>
void for_each_scalar(Argument& argument, Visit&& visit) {
    if (argument.is_scalar()) visit(argument);
    for (auto& member : argument.members) for_each_scalar(member, visit);
}

/// The same for all the arguments of a kernel or a variant.
template <class Launch, class Visit>
void for_each_scalar_of(Launch& launch, Visit&& visit) {
    for (auto& argument : launch.kernel_arguments) for_each_scalar(argument, visit);
}

/// Hands the name of each vector and struct on to its scalars, as "NAME[0]", "NAME[1]" and so on.
void name_members(custom_gpu_primitive& kernel);

/// The value of a text of digits from 2^63 on, which no expression can have.
std::optional<uint64_t> unsigned_literal(const expr& text);

/// Nothing for an expression.
std::optional<number> fixed_value(const kernel_argument& scalar);

/// Throws if the kind cannot hold the value.
std::string encode_scalar(argument_kind kind, const number& value);
/// Gives the scalar the value of these bytes, which are of its kind.
void decode_scalar(std::string_view bytes, kernel_argument& target);

} // namespace clgraft::core

// Checks scalars, vectors and structs against their parameters.
#pragma once

#include "backends/backend.hpp"
#include "ir/graph.hpp"

namespace clgraft::core {

/// The bytes that the kernel gets, at the dimensions that are being planned for. Sets the offsets of the argument's
/// parts. Those are the compiler's where it tells them, and otherwise follow from the types.
std::string encode_value(call_argument& argument, const driver::parameter& declared, backend kind);

/// The end of a message: what the name of the parameter's type hides, if anything.
std::string meaning_of(const driver::parameter& declared);

/// Whether an enum, a struct or the like may have a member of this scalar type, signed or not.
bool may_hold(const driver::type_facts& type, const std::string& scalar);

} // namespace clgraft::core

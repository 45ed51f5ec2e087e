#pragma once

#include <string>

namespace clgraft::core {

/// The snippet with each division as a call of snippet_rounding.h, since C cannot give / another meaning. Lines keep
/// their numbers. The snippet must have no macro or typedef of its own, which could hide where an operand ends.
std::string with_own_division(const std::string& code);

} // namespace clgraft::core

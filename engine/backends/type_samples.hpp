// C has no way to list a struct's members. So a compiler is made to initialise two samples of it from flat lists, which
// run through the members however they are nested, and their bytes are read.
#pragma once

#include "backends/backend.hpp"
#include <optional>

namespace clgraft::driver {

/// Each member of the first sample is given this number. No two of its bytes are alike, so what a member has made of it
/// tells the member's kind and size.
inline constexpr int64_t sample_mark = 0x0807060504030201;

/// In the second sample, a signed integer is -1 and an unsigned one 0. A bool may be 1.
std::vector<type_facts::field> fields_in(std::string_view marks, std::string_view signs);

/// Nothing unless the name is that of a built-in scalar or vector. Its size is OpenCL C's.
std::optional<type_facts> built_in_type(const std::string& name);

} // namespace clgraft::driver

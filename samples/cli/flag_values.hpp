// How flags spell names, sizes and shapes.
#pragma once

#include <clgraft/layout.hpp>

namespace cli {

/// Whether it is an identifier of C.
bool is_name(const std::string& text);

/// NAME and VALUE, if the item starts with an identifier and "=".
std::optional<std::pair<std::string, std::string>> split_assignment(const std::string& item);

/// Expressions parted by commas, perhaps in brackets; or numbers parted by x.
clgraft::expr_list parse_sizes(std::string text);

/// "[TYPE:]SIZES". The type is unset if none is given.
clgraft::layout parse_shape(const std::string& text);

} // namespace cli

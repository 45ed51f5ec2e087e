// How flags spell names, numbers, sizes and shapes.
#pragma once

#include "console.hpp"

#include <clgraft/layout.hpp>

#include <charconv>
#include <map>

namespace cli {

/// Whether it is an identifier of C.
bool is_name(const std::string& text);

/// NAME and VALUE, if the item starts with an identifier and "=".
std::optional<std::pair<std::string, std::string>> split_assignment(const std::string& item);

/// What is before the last "=", and the number after it. `form` is for the refusal.
template <class Number>
std::pair<std::string, Number> split_number(const std::string& assignment, std::string_view form) {
    const size_t equals = assignment.rfind('=');
    const char* end = assignment.data() + assignment.size();
    Number value{};
    const auto parsed = std::from_chars(equals == std::string::npos ? end : &assignment[equals + 1], end, value);
    if (parsed.ec != std::errc{} || parsed.ptr != end) refuse("expected {}, got \"{}\"", form, assignment);
    return {assignment.substr(0, equals), value};
}

/// Splits each NAME=FILE by the names that there are, since either part may hold a '='. With one name, FILE is enough.
std::map<std::string, std::string> assign_files(const std::vector<std::string>& given,
                                                const std::vector<std::string>& names, const std::string& flag);

/// Expressions parted by commas, perhaps in brackets; or numbers parted by x.
clgraft::expr_list parse_sizes(std::string text);

/// "[TYPE:]SIZES". The type is unset if none is given.
clgraft::layout parse_shape(const std::string& text);

} // namespace cli

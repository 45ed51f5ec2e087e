// The built-in types of kernels, as OpenCL C spells them.
#pragma once

#include <array>
#include <clgraft/data_type.hpp>
#include <map>
#include <optional>
#include <string>

namespace clgraft::core {

/// The OpenCL C name of a tensor's elements.
inline std::string kernel_type_name(data_type type) { return std::string(detail::row_of(type).kernel_name); }

/// What our own kernels compute with. These two names are valid in CUDA too.
inline std::string value_type_name(data_type type) { return std::string(detail::row_of(type).value_name); }

/// What they hold the elements in: an f16 is its bits, since few devices have `half`.
inline std::string storage_type_name(data_type type) {
    if (type == data_type::f16) return "ushort";
    return type == data_type::boolean ? kernel_type_name(type) : value_type_name(type);
}

struct scalar_row {
    std::string_view name;
    size_t bytes;
};

/// In the order of CLGRAFT_SCALAR_CODE in type_probe.h.
inline constexpr std::array scalar_rows{scalar_row{"bool", 1},  scalar_row{"char", 1},   scalar_row{"uchar", 1},
                                        scalar_row{"short", 2}, scalar_row{"ushort", 2}, scalar_row{"int", 4},
                                        scalar_row{"uint", 4},  scalar_row{"long", 8},   scalar_row{"ulong", 8},
                                        scalar_row{"half", 2},  scalar_row{"float", 4},  scalar_row{"double", 8}};

/// The scalar and the width of a type such as "float4"; nothing for any other name.
inline std::optional<std::pair<scalar_row, size_t>> parse_built_in(const std::string& type) {
    // Only CUDA has vectors of one.
    static const std::map<std::string, size_t> widths{{"", 1},  {"1", 1}, {"2", 2},  {"3", 3},
                                                      {"4", 4}, {"8", 8}, {"16", 16}};
    const size_t end = type.find_last_not_of("0123456789") + 1;
    const auto width = widths.find(type.substr(end));
    for (const scalar_row& row : scalar_rows) {
        if (row.name == type.substr(0, end) && width != widths.end()) return {{row, width->second}};
    }
    return {};
}

inline std::optional<std::string> element_of(const std::string& type) {
    const auto parsed = parse_built_in(type);
    return parsed ? std::optional<std::string>(parsed->first.name) : std::nullopt;
}

} // namespace clgraft::core

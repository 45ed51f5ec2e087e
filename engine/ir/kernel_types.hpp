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

/// What they hold the elements in: a narrow float is its bits, since few devices have `half`.
inline std::string storage_type_name(data_type type) {
    if (is_narrow_float(type)) return "ushort";
    return type == data_type::boolean ? kernel_type_name(type) : value_type_name(type);
}

/// The source that converts between those two.
inline std::string loaded_as(data_type type, const std::string& stored) {
    if (!is_narrow_float(type)) return stored;
    return (type == data_type::f16 ? "clgraft_from_half(" : "clgraft_from_bfloat(") + stored + ")";
}

inline std::string stored_as(data_type type, const std::string& value) {
    if (!is_narrow_float(type)) return value;
    return (type == data_type::f16 ? "clgraft_to_half(" : "clgraft_to_bfloat(") + value + ")";
}

/// The type in which floats are summed.
inline data_type computed_as(data_type type) { return is_narrow_float(type) ? data_type::f32 : type; }

/// The first type of tensor whose elements a kernel knows by this name; or unset.
inline data_type type_named(std::string_view scalar) {
    // A kernel may see truth values as bytes, or under their own name.
    return detail::find_data_type(
        [&](const detail::type_row& row) { return scalar == row.kernel_name || scalar == row.name; });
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
        if (row.name == std::string_view(type).substr(0, end) && width != widths.end()) return {{row, width->second}};
    }
    return {};
}

inline std::optional<std::string> element_of(const std::string& type) {
    const auto parsed = parse_built_in(type);
    return parsed ? std::optional<std::string>(parsed->first.name) : std::nullopt;
}

} // namespace clgraft::core

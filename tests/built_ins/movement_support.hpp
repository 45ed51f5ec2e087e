// What the cases of the primitives that move data share.
#pragma once

#include "table.hpp"

#include <fmt/ranges.h>

namespace test::movement {

using namespace clgraft;

inline constexpr std::array all_types{data_type::f32, data_type::f16, data_type::i8,     data_type::u8,
                                      data_type::i32, data_type::i64, data_type::boolean};

template <class Primitive, class Edit>
Primitive with(Edit edit) {
    Primitive node;
    edit(node);
    return node;
}

inline host_tensor tabulate(data_type type, const extents& shape,
                            const std::function<double(const extents&)>& element) {
    host_tensor result(type, shape);
    for_each_place(shape, [&](const extents& place) { result.at(place) = element(place); });
    return result;
}

inline size_t from_start(int64_t axis, size_t rank) { return static_cast<size_t>(axis) + (axis < 0 ? rank : 0); }

inline std::string title(std::string_view what, const input_spec& x) {
    return fmt::format("{} of {}", what, to_string(x.layout));
}

inline void append(std::vector<table_case>& cases, std::initializer_list<table_case> more) {
    cases.insert(cases.end(), more);
}

} // namespace test::movement

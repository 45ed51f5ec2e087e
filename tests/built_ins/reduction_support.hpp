// What the cases of reductions, normalisations and pooling share.
#pragma once

#include "table.hpp"

#include <fmt/ranges.h>

namespace test {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// For each place along the other axes, in logical order, the indices of the elements along these axes.
inline std::vector<std::vector<size_t>> groups_along(const extents& shape, const extents& axes) {
    host_tensor kept;
    kept.shape = shape;
    for (const int64_t axis : axes) kept.shape.at(static_cast<size_t>(axis < 0 ? axis + std::ssize(shape) : axis)) = 1;
    std::vector<std::vector<size_t>> groups(host_tensor(kept.type, kept.shape).values.size());
    size_t index = 0;
    for_each_place(shape, [&](const extents& place) {
        int64_t group = 0;
        for (size_t axis = 0; axis < shape.size(); ++axis)
            group = group * kept.shape[axis] + place[axis] % kept.shape[axis];
        groups[static_cast<size_t>(group)].push_back(index++);
    });
    return groups;
}

inline double lowest_of(clgraft::data_type type) {
    if (is_floating(type)) return -infinity;
    return with_element_type(
        type, [](auto zero) { return static_cast<double>(std::numeric_limits<decltype(zero)>::lowest()); });
}

/// Checks that the node, on inputs of these layouts, is refused with these words.
template <class Primitive>
void check_refused(Primitive node, const std::vector<clgraft::layout>& inputs, std::vector<std::string> words) {
    clgraft::topology graph;
    node.id = "culprit";
    for (const clgraft::layout& input : inputs) {
        node.input.push_back(fmt::format("x{}", node.input.size()));
        graph.add(clgraft::input_layout(node.input.back(), input));
    }
    graph.add(node);
    words.push_back(node.id);
    check_fails([&] { clgraft::network(shared_engine(), graph).prepare(); }, words);
}

} // namespace test

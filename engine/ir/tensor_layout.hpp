#pragma once

#include "ir/dim.hpp"

#include <clgraft/layout.hpp>

#include <span>

namespace clgraft::core {

/// A `layout` whose sizes are dims. Its members mean what those of a `layout` do.
struct tensor_layout {
    struct margins {
        dim_list lower = {};
        dim_list upper = {};
        bool empty() const { return lower.empty() && upper.empty(); }
        dim before(size_t axis) const { return axis < lower.size() ? lower[axis] : 0; }
        dim after(size_t axis) const { return axis < upper.size() ? upper[axis] : 0; }
    };

    clgraft::data_type data_type = clgraft::data_type::unset;
    dim_list shape;
    axis_order order;
    margins padding;

    tensor_layout() = default;
    tensor_layout(clgraft::data_type type, dim_list sizes, axis_order axes = {})
        : data_type(type), shape(std::move(sizes)), order(std::move(axes)) {}
    /// From one whose shape is all numbers.
    explicit tensor_layout(const layout& described);

    size_t rank() const { return shape.size(); }
    bool is_dense() const { return order.empty() && padding.empty(); }
    bool is_fixed() const { return shape.is_fixed() && padding.lower.is_fixed() && padding.upper.is_fixed(); }

    std::vector<int64_t> memory_order() const;
    dim count() const;
    dim padded_count() const;
    dim bytes() const;
    dim_list pitches() const;
    dim offset() const;

    /// As dim's methods of these names.
    layout value() const;
    layout sample() const;
    /// Gives `target`, which came from one of those two, the sizes at other dimensions.
    void resize(layout& target, const size_values& values) const;

    friend bool operator==(const tensor_layout& a, const tensor_layout& b) {
        return a.data_type == b.data_type && a.order == b.order && a.padding.lower == b.padding.lower &&
               a.padding.upper == b.padding.upper && a.shape == b.shape;
    }
};

/// For messages.
std::string to_string(const tensor_layout& described);

/// Checks it, and spells it in the one way that makes equal layouts compare equal.
tensor_layout normalised(tensor_layout described);

/// The shape that NumPy's broadcasting gives.
dim_list broadcast_shape(std::span<const tensor_layout> operands);

} // namespace clgraft::core

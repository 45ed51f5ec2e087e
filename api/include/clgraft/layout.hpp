#pragma once

#include <clgraft/data_type.hpp>
#include <clgraft/expr.hpp>

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

namespace clgraft {

inline constexpr size_t max_rank = 8;

/// clDNN's named orders, outermost axis first. Below rank 4 the missing axes are dropped.
enum class format { bfyx, byxf, yxfb, fyxb };

inline constexpr std::array all_formats{format::bfyx, format::byxf, format::yxfb, format::fyxb};

inline std::string to_string(format named) {
    return std::array{"bfyx", "byxf", "yxfb", "fyxb"}.at(static_cast<size_t>(named));
}

/// The axes as they lie in memory, outermost first. Empty means logical order.
struct axis_order : std::vector<int64_t> {
    axis_order() = default;
    axis_order(std::initializer_list<int64_t> axes) : std::vector<int64_t>(axes) {}
    axis_order(std::vector<int64_t> axes) : std::vector<int64_t>(std::move(axes)) {}
    axis_order(format named) {
        for (const char axis : to_string(named)) push_back(static_cast<int64_t>(std::string_view("bfyx").find(axis)));
    }
};

/// Elements before and after each axis, in logical order. An empty list means none.
struct padding {
    std::vector<int64_t> lower = {};
    std::vector<int64_t> upper = {};

    bool empty() const { return lower.empty() && upper.empty(); }
    int64_t before(size_t axis) const { return axis < lower.size() ? lower[axis] : 0; }
    int64_t after(size_t axis) const { return axis < upper.size() ? upper[axis] : 0; }
    bool operator==(const padding&) const = default;
};

enum class shape_source : clgraft_shape_source {
    given = CLGRAFT_SHAPE_GIVEN,
    like_input = CLGRAFT_SHAPE_LIKE_INPUT,
    unset = CLGRAFT_SHAPE_UNSET,
};

/// An element type, a shape in logical order (b, f, y, x at rank 4), and how it lies in memory. The methods that
/// measure it throw unless the shape is all numbers, and when a size overflows.
struct layout {
    clgraft::data_type data_type = clgraft::data_type::unset;
    expr_list shape;
    axis_order order;
    clgraft::padding padding;
    shape_source source = shape_source::unset;
    size_t like_input = 0;

    layout() = default;
    layout(clgraft::data_type type, expr_list dimensions, axis_order axes = {}, clgraft::padding margins = {})
        : data_type(type), shape(std::move(dimensions)), order(std::move(axes)), padding(std::move(margins)),
          source(shape_source::given) {}

    /// The layout of one of the node's inputs, with another type if one is given.
    static layout like(size_t input, clgraft::data_type type = clgraft::data_type::unset) {
        layout result = unshaped(type);
        result.source = shape_source::like_input;
        result.like_input = input;
        return result;
    }

    /// A layout whose shape is left to inference.
    static layout unshaped(clgraft::data_type type, axis_order axes = {}, clgraft::padding margins = {}) {
        layout result(type, {}, std::move(axes), std::move(margins));
        result.source = shape_source::unset;
        return result;
    }

    size_t rank() const { return shape.size(); }
    bool is_dense() const { return order.empty() && padding.empty(); }

    std::vector<int64_t> dims() const {
        if (source != shape_source::given) throw error(status::attribute_not_set, "the shape is not set");
        std::vector<int64_t> result = shape.values();
        for (const int64_t size : result) {
            if (size < 0) detail::refuse("the shape " + to_string(shape) + " has a negative dimension");
        }
        return result;
    }

    /// The order written out: one entry for each axis.
    std::vector<int64_t> memory_order() const {
        std::vector<int64_t> logical(rank());
        std::iota(logical.begin(), logical.end(), 0);
        if (order.empty()) return logical;
        std::vector<int64_t> axes = order;
        if (axes.size() == 4) std::erase_if(axes, [&](int64_t axis) { return axis >= std::ssize(shape) && axis < 4; });
        if (!std::is_permutation(axes.begin(), axes.end(), logical.begin(), logical.end())) {
            detail::refuse("the order " + to_string(expr_list(order)) + " must name each axis of " + to_string(shape) +
                           " once");
        }
        return axes;
    }

    /// The number of elements, padding left out.
    int64_t count() const {
        int64_t total = 1;
        for (const int64_t size : dims()) total = multiply(total, size);
        return total;
    }

    /// The number of elements, padding included.
    int64_t padded_count() const {
        int64_t total = 1;
        for (const int64_t size : padded_dims()) total = multiply(total, size);
        return total;
    }

    size_t bytes() const {
        return static_cast<size_t>(multiply(padded_count(), static_cast<int64_t>(size_of(data_type))));
    }

    /// For each logical axis, the distance in elements between neighbours.
    std::vector<int64_t> pitches() const {
        const std::vector<int64_t> sizes = padded_dims();
        const std::vector<int64_t> axes = memory_order();
        std::vector<int64_t> result(rank());
        int64_t pitch = 1;
        for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
            result[static_cast<size_t>(*axis)] = pitch;
            pitch = multiply(pitch, sizes[static_cast<size_t>(*axis)]);
        }
        return result;
    }

    /// Where the first element lies, in elements.
    int64_t offset() const {
        const std::vector<int64_t> steps = pitches();
        int64_t total = 0;
        for (size_t axis = 0; axis < rank(); ++axis) total = add(total, multiply(steps[axis], padding.before(axis)));
        return total;
    }

    bool operator==(const layout&) const = default;

private:
    std::vector<int64_t> padded_dims() const {
        std::vector<int64_t> sizes = dims();
        for (size_t axis = 0; axis < sizes.size(); ++axis) {
            sizes[axis] = add(add(sizes[axis], padding.before(axis)), padding.after(axis));
        }
        return sizes;
    }
    int64_t add(int64_t a, int64_t b) const { return __builtin_add_overflow(a, b, &a) ? overflow() : a; }
    int64_t multiply(int64_t a, int64_t b) const { return __builtin_mul_overflow(a, b, &a) ? overflow() : a; }
    int64_t overflow() const {
        detail::refuse("the size of " + to_string(data_type) + to_string(shape) + " overflows 64 bits");
    }
};

/// The named format that has this layout's order, if there is one.
inline std::optional<format> format_of(const layout& described) {
    if (described.rank() > 4) return std::nullopt;
    for (const format named : all_formats) {
        if (layout(described.data_type, described.shape, named).memory_order() == described.memory_order())
            return named;
    }
    return std::nullopt;
}

/// For messages: "f32[N, 3]", followed by the order and padding where there are any.
inline std::string to_string(const layout& described) {
    std::string text = to_string(described.data_type);
    if (described.source == shape_source::given) text += to_string(described.shape);
    if (described.source == shape_source::like_input) text += " like input " + std::to_string(described.like_input);
    if (!described.order.empty()) {
        const auto* named = std::find_if(all_formats.begin(), all_formats.end(),
                                         [&](format candidate) { return axis_order(candidate) == described.order; });
        text += " order " + (named != all_formats.end() ? to_string(*named) : to_string(expr_list(described.order)));
    }
    if (!described.padding.empty()) {
        text += " padding " + to_string(expr_list(described.padding.lower)) + " and " +
                to_string(expr_list(described.padding.upper));
    }
    return text;
}

} // namespace clgraft

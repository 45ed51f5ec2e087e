#include "ir/tensor_layout.hpp"

#include "ir/errors.hpp"

namespace clgraft::core {
namespace {

dim_list padded_shape(const tensor_layout& described) {
    dim_list sizes = described.shape;
    for (size_t axis = 0; axis < sizes.size() && !described.padding.empty(); ++axis)
        sizes[axis] += described.padding.before(axis) + described.padding.after(axis);
    return sizes;
}

/// Names the layout if the arithmetic overflows.
template <class Measure>
auto measured(const tensor_layout& described, Measure measure) {
    try {
        return measure();
    } catch (const error&) {
        refuse("the size of {}{} overflows 64 bits", to_string(described.data_type), to_string(described.shape));
    }
}

/// Sizes without values are spelled out.
layout for_message(const tensor_layout& described) {
    layout shown = described.sample();
    for (size_t axis = 0; axis < shown.rank(); ++axis) {
        if (!described.shape[axis].has_value()) shown.shape[axis] = described.shape[axis].expression();
    }
    return shown;
}

void check_padding(const dim_list& side, const tensor_layout& described) {
    if (!side.empty() && side.size() != described.rank()) {
        refuse("the padding {} must have one entry for each of the {} axes of {}", to_string(side), described.rank(),
               to_string(described.shape));
    }
    if (std::ranges::any_of(side, [](const dim& size) { return size < 0; }))
        refuse("the padding {} is negative", to_string(side));
}

} // namespace

tensor_layout::tensor_layout(const layout& described)
    : data_type(described.data_type), shape(described.dims()),
      order(described.order), padding{described.padding.lower, described.padding.upper} {}

std::vector<int64_t> tensor_layout::memory_order() const {
    if (!order.empty()) return for_message(*this).memory_order();
    std::vector<int64_t> logical(rank());
    std::iota(logical.begin(), logical.end(), 0);
    return logical;
}

dim tensor_layout::count() const {
    return measured(*this, [&] { return shape.product(); });
}

dim tensor_layout::padded_count() const {
    return padding.empty() ? count() : measured(*this, [&] { return padded_shape(*this).product(); });
}

dim tensor_layout::bytes() const {
    const size_t size = size_of(data_type);
    return measured(*this, [&] { return padded_count() * size; });
}

dim_list tensor_layout::pitches() const {
    const std::vector<int64_t> axes = memory_order();
    return measured(*this, [&] {
        const dim_list sizes = padded_shape(*this);
        dim_list result(rank());
        dim pitch = 1;
        for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
            result[static_cast<size_t>(*axis)] = pitch;
            pitch *= sizes[static_cast<size_t>(*axis)];
        }
        return result;
    });
}

dim tensor_layout::offset() const {
    if (padding.empty()) return 0;
    const dim_list steps = pitches();
    return measured(*this, [&] {
        dim total = 0;
        for (size_t axis = 0; axis < rank(); ++axis) total += steps[axis] * padding.before(axis);
        return total;
    });
}

layout tensor_layout::value() const {
    return {data_type, shape.values(), order, {padding.lower.values(), padding.upper.values()}};
}

layout tensor_layout::sample() const {
    return {data_type, shape.samples(), order, {padding.lower.samples(), padding.upper.samples()}};
}

void tensor_layout::resize(layout& target, const size_values& values) const {
    for (size_t axis = 0; axis < rank(); ++axis) target.shape[axis] = shape[axis].at(values);
    if (!padding.empty()) target.padding = {padding.lower.at(values), padding.upper.at(values)};
}

std::string to_string(const tensor_layout& described) { return to_string(for_message(described)); }

tensor_layout normalised(tensor_layout described) {
    if (described.rank() > max_rank)
        refuse("the shape {} has rank {}; the most is {}", to_string(described.shape), described.rank(), max_rank);
    check_padding(described.padding.lower, described);
    check_padding(described.padding.upper, described);
    if (std::ranges::any_of(described.shape, [](const dim& size) { return size < 0; }))
        refuse("the shape {} has a negative dimension", to_string(described.shape));
    described.bytes();
    if (described.is_dense()) return described;
    described.pitches();
    described.offset();
    described.order = described.memory_order();
    if (std::ranges::is_sorted(described.order)) described.order.clear();
    if (described.padding.empty()) return described;
    const dim_list none(described.rank());
    described.padding.lower.resize(none.size());
    described.padding.upper.resize(none.size());
    if (described.padding.lower == none && described.padding.upper == none) described.padding = {};
    return described;
}

dim_list broadcast_shape(std::span<const tensor_layout> operands) {
    dim_list shape;
    for (const tensor_layout& operand : operands) {
        const dim_list& own = operand.shape;
        if (own.size() > shape.size()) shape.insert(shape.begin(), own.size() - shape.size(), 1);
        for (size_t axis = 0; axis < own.size(); ++axis) {
            dim& size = shape[shape.size() - own.size() + axis];
            if (!size.is(1) && !size.is(own[axis]) && own[axis] != 1 && size != 1 && size != own[axis]) {
                refuse("the input shapes do not broadcast: {}",
                       quoted_list(operands, [](const tensor_layout& item) { return to_string(item.shape); }));
            }
            size = broadcast_size(size, own[axis]);
        }
    }
    return shape;
}

} // namespace clgraft::core

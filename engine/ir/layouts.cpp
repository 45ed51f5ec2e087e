#include "ir/layouts.hpp"

#include "ir/errors.hpp"

#include <cstring>

namespace clgraft::core {
namespace {

void check_padding(const std::vector<int64_t>& side, const layout& described) {
    if (!side.empty() && side.size() != described.rank()) {
        refuse("the padding {} must have one entry for each of the {} axes of {}", to_string(expr_list(side)),
               described.rank(), to_string(described.shape));
    }
    if (std::any_of(side.begin(), side.end(), [](int64_t size) { return size < 0; })) {
        refuse("the padding {} is negative", to_string(expr_list(side)));
    }
}

/// Calls visit(dense offset, storage offset, size), all in bytes, for runs that together cover every element.
template <class Visit>
void for_each_run(const layout& described, Visit visit) {
    const size_t total = dense_bytes(described);
    if (total == 0) return;
    if (described.is_dense()) return visit(0, 0, total);
    const size_t element = size_of(described.data_type);
    const std::vector<int64_t> dims = described.dims();
    const std::vector<int64_t> pitches = described.pitches();
    std::vector<int64_t> position(dims.size());
    int64_t offset = described.offset();
    for (size_t dense = 0; dense < total; dense += element) {
        visit(dense, static_cast<size_t>(offset) * element, element);
        for (size_t axis = dims.size(); axis-- > 0;) {
            offset += pitches[axis];
            if (++position[axis] < dims[axis]) break;
            offset -= position[axis] * pitches[axis];
            position[axis] = 0;
        }
    }
}

template <class Value>
std::string encode(data_type type, Value value) {
    return with_element_type(type, [&](auto zero) {
        const auto element = checked_cast<decltype(zero)>(value);
        if (!element) refuse("{} cannot hold the value {}", to_string(type), value);
        return std::string(reinterpret_cast<const char*>(&*element), sizeof zero);
    });
}

} // namespace

layout normalised(layout described) {
    if (described.rank() > max_rank) {
        refuse("the shape {} has rank {}; the most is {}", to_string(described.shape), described.rank(), max_rank);
    }
    check_padding(described.padding.lower, described);
    check_padding(described.padding.upper, described);
    described.bytes();
    described.like_input = 0;
    if (described.is_dense()) return described;

    described.offset();
    described.order = described.memory_order();
    if (std::is_sorted(described.order.begin(), described.order.end())) described.order.clear();
    const std::vector<int64_t> none(described.rank());
    described.padding.lower.resize(none.size());
    described.padding.upper.resize(none.size());
    if (described.padding.lower == none && described.padding.upper == none) described.padding = {};
    return described;
}

layout resolve_layout(const layout& declared, const expression_scope& scope, data_type fallback) {
    layout result = declared;
    if (declared.source == shape_source::like_input) {
        if (declared.like_input >= scope.inputs.size()) {
            refuse("a layout is like input {}, but the node has {} inputs", declared.like_input, scope.inputs.size());
        }
        if (!declared.is_dense() || !declared.shape.empty()) {
            refuse("a layout that is like an input takes its shape, order and padding from there");
        }
        result = scope.inputs[declared.like_input];
        if (declared.data_type != data_type::unset) result.data_type = declared.data_type;
    }
    if (result.data_type == data_type::unset) result.data_type = fallback;
    for (expr& size : result.shape) size = evaluate(size, scope);
    return normalised(std::move(result));
}

layout requested_layout(const layout& wanted, const layout& source, const expression_scope& scope) {
    layout result = wanted;
    if (result.source == shape_source::unset) {
        result.source = shape_source::given;
        result.shape = source.shape;
    }
    result = resolve_layout(result, scope, source.data_type);
    if (result.shape != source.shape) {
        refuse("a reorder keeps the shape: expected {}, got {}", to_string(source.shape), to_string(result.shape));
    }
    return result;
}

std::vector<int64_t> broadcast_shape(std::span<const layout> operands) {
    std::vector<int64_t> shape;
    for (const layout& operand : operands) {
        const std::vector<int64_t> dims = operand.dims();
        if (dims.size() > shape.size()) shape.insert(shape.begin(), dims.size() - shape.size(), 1);
        for (size_t axis = 0; axis < dims.size(); ++axis) {
            int64_t& size = shape[shape.size() - dims.size() + axis];
            if (size == 1) size = dims[axis];
            if (dims[axis] != 1 && dims[axis] != size) {
                refuse("the input shapes do not broadcast: {}",
                       quoted_list(operands, [](const layout& item) { return to_string(item.shape); }));
            }
        }
    }
    return shape;
}

size_t dense_bytes(const layout& described) {
    return static_cast<size_t>(described.count()) * size_of(described.data_type);
}

void scatter(const layout& described, const std::byte* dense, std::byte* storage) {
    for_each_run(described,
                 [&](size_t from, size_t to, size_t size) { std::memcpy(storage + to, dense + from, size); });
}

void gather(const layout& described, const std::byte* storage, std::byte* dense) {
    for_each_run(described,
                 [&](size_t to, size_t from, size_t size) { std::memcpy(dense + to, storage + from, size); });
}

std::string encode_element(data_type type, int64_t value) { return encode(type, value); }
std::string encode_element(data_type type, double value) { return encode(type, value); }

} // namespace clgraft::core

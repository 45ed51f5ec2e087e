#include "ir/layouts.hpp"

#include "ir/errors.hpp"

#include <cstring>

namespace clgraft::core {
namespace {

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

layout fixed_layout(const layout& declared) { return resolve_layout(declared, {}).value(); }

tensor_layout resolve_layout(const layout& declared, const expression_scope& scope, data_type fallback) {
    tensor_layout result(declared.data_type, {}, declared.order);
    result.padding = {declared.padding.lower, declared.padding.upper};
    for (const expr& size : declared.shape) result.shape.push_back(evaluate(size, scope));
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
    if (declared.source == shape_source::unset && result.data_type != data_type::unset)
        fail(status::attribute_not_set, "the shape is not set");
    return normalised(std::move(result));
}

tensor_layout requested_layout(const layout& wanted, const tensor_layout& source, const expression_scope& scope) {
    if (wanted.source == shape_source::unset) {
        tensor_layout result(wanted.data_type != data_type::unset ? wanted.data_type : source.data_type, source.shape,
                             wanted.order);
        result.padding = {wanted.padding.lower, wanted.padding.upper};
        return normalised(std::move(result));
    }
    tensor_layout result = resolve_layout(wanted, scope, source.data_type);
    if (result.shape != source.shape) {
        refuse("a reorder keeps the shape: expected {}, got {}", to_string(source.shape), to_string(result.shape));
    }
    return result;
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
std::string encode_element(data_type type, uint64_t value) { return encode(type, value); }
std::string encode_element(data_type type, double value) { return encode(type, value); }

} // namespace clgraft::core

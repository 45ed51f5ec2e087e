// Data movement on the host. Each function lists the source's elements that make up the result.
#include "host/evaluate.hpp"
#include "unit_kernel.hpp"

#include <cstring>

namespace clgraft::primitives::host {
namespace {

/// The position that stands for a zero.
constexpr int64_t nowhere = -1;

integers pitches_of(const integers& shape) { return layout(data_type::u8, shape).pitches(); }

constant_ptr picked(const constant& source, const integers& places, const layout& result) {
    const size_t size = size_of(result.data_type);
    std::vector<std::byte> bytes(places.size() * size);
    for (size_t i = 0; i < places.size(); ++i) {
        if (places[i] != nowhere)
            std::memcpy(&bytes[i * size], source.values.data() + static_cast<size_t>(places[i]) * size, size);
    }
    return core::make_constant({result.data_type, result.shape}, std::move(bytes));
}

int64_t checked_index(int64_t index, int64_t size) {
    if (index < -size || index >= size) refuse("the index {} is outside an axis of {} elements", index, size);
    return index < 0 ? index + size : index;
}

} // namespace

integers positions(const integers& shape, const integers& strides, int64_t offset) {
    if (std::count(shape.begin(), shape.end(), 0) != 0) return {};
    integers result{offset};
    for (size_t axis = shape.size(); axis-- > 0;) {
        const size_t inner = result.size();
        result.resize(inner * static_cast<size_t>(shape[axis]));
        for (size_t i = inner; i < result.size(); ++i) result[i] = result[i - inner] + strides[axis];
    }
    return result;
}

integers broadcast_positions(const integers& source, const integers& shape) {
    integers strides = pitches_of(source);
    for (size_t axis = 0; axis < source.size(); ++axis) strides[axis] = source[axis] == 1 ? 0 : strides[axis];
    strides.insert(strides.begin(), shape.size() - source.size(), 0);
    return positions(shape, strides);
}

constant_ptr evaluate(const permute& described, const constant_list& operands, const layout& result) {
    const integers pitches = pitches_of(operands[0]->layout.dims());
    integers strides(pitches.rbegin(), pitches.rend());
    for (size_t i = 0; i < described.axes.size(); ++i)
        strides[i] = pitches[checked_axis(described.axes[i], pitches.size())];
    return picked(*operands[0], positions(result.dims(), strides), result);
}

constant_ptr evaluate(const concatenation& described, const constant_list& operands, const layout& result) {
    const integers shape = result.dims();
    const auto axis = static_cast<ptrdiff_t>(checked_axis(described.axis, shape.size()));
    const layout leading(result.data_type, integers(shape.begin(), shape.begin() + axis));
    const auto rows = static_cast<size_t>(result.count() == 0 ? 0 : leading.count());
    std::vector<std::byte> bytes;
    for (size_t row = 0; row < rows; ++row) {
        for (const constant_ptr& part : operands) {
            const size_t length = part->values.size() / rows;
            bytes.insert(bytes.end(), part->values.data() + row * length, part->values.data() + (row + 1) * length);
        }
    }
    return core::make_constant({result.data_type, shape}, std::move(bytes));
}

constant_ptr evaluate(const slice& described, const constant_list& operands, const layout& result) {
    if (result.count() == 0) return picked(*operands[0], {}, result);
    const integers source = operands[0]->layout.dims();
    const integers shape = result.dims();
    integers strides = pitches_of(source);
    int64_t offset = 0;
    for (size_t i = 0; i < described.starts.size(); ++i) {
        const size_t axis = described.axes.empty() ? i : checked_axis(described.axes[i], source.size());
        const int64_t start = described.starts[i].value();
        offset += std::clamp<int64_t>(start < 0 ? start + source[axis] : start, 0, source[axis] - 1) * strides[axis];
        // A step that is never taken may be huge.
        if (!described.steps.empty() && shape[axis] > 1) strides[axis] *= described.steps[i];
    }
    return picked(*operands[0], positions(shape, strides, offset), result);
}

constant_ptr evaluate(const gather& described, const constant_list& operands, const layout& result) {
    if (result.count() == 0) return picked(*operands[0], {}, result);
    const integers source = operands[0]->layout.dims();
    const size_t axis = checked_axis(described.axis, source.size());
    const int64_t inner = pitches_of(source)[axis];
    const integers indices = elements<int64_t>(*operands[1]);
    integers places;
    for (int64_t row = 0; std::ssize(places) < result.count(); ++row) {
        for (const int64_t index : indices) {
            const int64_t first = (row * source[axis] + checked_index(index, source[axis])) * inner;
            for (int64_t i = 0; i < inner; ++i) places.push_back(first + i);
        }
    }
    return picked(*operands[0], places, result);
}

constant_ptr evaluate(const gather_elements& described, const constant_list& operands, const layout& result) {
    const integers source = operands[0]->layout.dims();
    const size_t axis = checked_axis(described.axis, source.size());
    integers strides = pitches_of(source);
    const int64_t pitch = std::exchange(strides[axis], 0);
    const integers indices = elements<int64_t>(*operands[1]);
    integers places = positions(result.dims(), strides);
    for (size_t i = 0; i < places.size(); ++i) places[i] += checked_index(indices[i], source[axis]) * pitch;
    return picked(*operands[0], places, result);
}

constant_ptr evaluate(const gather_nd& described, const constant_list& operands, const layout& result) {
    const integers source = operands[0]->layout.dims();
    const integers pitches = pitches_of(source);
    integers tuples = operands[1]->layout.dims();
    const auto depth = static_cast<size_t>(tuples.back());

    tuples.pop_back();
    const auto batch = static_cast<size_t>(described.batch_dims);
    integers strides(tuples.size());
    std::copy_n(pitches.begin(), batch, strides.begin());
    const integers indices = elements<int64_t>(*operands[1]);
    auto index = indices.begin();
    integers places;
    for (int64_t first : positions(tuples, strides)) {
        for (size_t axis = batch; axis < batch + depth; ++axis)
            first += checked_index(*index++, source[axis]) * pitches[axis];
        for (int64_t i = 0; i < pitches[batch + depth - 1]; ++i) places.push_back(first + i);
    }
    return picked(*operands[0], places, result);
}

constant_ptr evaluate(const broadcast& /*described*/, const constant_list& operands, const layout& result) {
    return picked(*operands[0], broadcast_positions(operands[0]->layout.dims(), result.dims()), result);
}

constant_ptr evaluate(const tile& /*described*/, const constant_list& operands, const layout& result) {
    if (result.count() == 0) return picked(*operands[0], {}, result);
    const integers source = operands[0]->layout.dims();
    const integers pitches = pitches_of(source);
    integers shape;
    integers strides;
    for (size_t axis = 0; axis < source.size(); ++axis) {
        shape.insert(shape.end(), {result.shape[axis].value() / source[axis], source[axis]});
        strides.insert(strides.end(), {0, pitches[axis]});
    }
    return picked(*operands[0], positions(shape, strides), result);
}

constant_ptr evaluate(const triangle& described, const constant_list& operands, const layout& result) {
    const integers shape = result.dims();
    const int64_t columns = shape.back();
    const int64_t rows = shape[shape.size() - 2];
    integers places = positions(shape, pitches_of(shape));
    for (int64_t& place : places) {
        const int64_t diagonal = place % columns - place / columns % rows;
        if (described.upper ? diagonal < described.diagonal : diagonal > described.diagonal) place = nowhere;
    }
    return picked(*operands[0], places, result);
}

} // namespace clgraft::primitives::host

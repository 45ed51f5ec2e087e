#include "movement/shares.hpp"

#include <cstring>

namespace clgraft::primitives {
namespace {

/// The run fails, but later nodes still read the output, and so may a caller who waits on a queue of their own.
int64_t out_of_range_bits(data_type type) { return element_bits(type, is_floating(type) ? std::nan("") : 0); }

int64_t product(std::span<const int64_t> sizes) {
    return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

int64_t index_at(const core::constant& indices, int64_t position) {
    const auto read = [&](auto index) -> int64_t {
        std::memcpy(&index, indices.values.data() + static_cast<size_t>(position) * sizeof index, sizeof index);
        return index;
    };
    return indices.layout.data_type == data_type::i32 ? read(int32_t{}) : read(int64_t{});
}

/// The indices come in tuples, for `depth` axes from `first_axis` on. Their values are checked if the host has them.
/// Otherwise the kernel must check them, and this returns the message of its fault.
std::string check_indices(const lowering& builder, const value_list& inputs, size_t first_axis, size_t depth) {
    const layout indices = builder.layout_of(inputs[1]);
    if (indices.data_type != data_type::i32 && indices.data_type != data_type::i64)
        refuse("the indices must be i32 or i64, got {}", to_string(indices));
    const std::vector<int64_t> dims = builder.layout_of(inputs[0]).dims();
    const auto outside = [&](const auto& index, const std::string& axes) {
        return fmt::format("the index {} is outside {} of {}", index, axes, to_string(expr_list(dims)));
    };
    const auto known = builder.known(inputs[1]);
    if (!known) {
        return outside("{}", depth > 1
                                 ? fmt::format("its axis, among axes {} to {}", first_axis, first_axis + depth - 1)
                                 : fmt::format("axis {}", first_axis));
    }
    for (int64_t position = 0, count = indices.count(); position < count; ++position) {
        const size_t axis = first_axis + static_cast<size_t>(position) % depth;
        if (const int64_t index = index_at(*known, position); index < -dims[axis] || index >= dims[axis])
            refuse("{}", outside(index, fmt::format("axis {}", axis)));
    }
    return {};
}

/// The tensors of one launch. They have no padding.
struct gathering {
    value_id source;
    value_id indices;
    layout output;
    int64_t filler_bits;
    /// Empty if an index that is out of range is no fault.
    std::string fault;

    value_id launch(lowering& builder, const std::string& name, std::vector<int64_t> sizes, row_shape rows) const {
        unit_kernel kernel(builder, name + ".cl", "unit_" + name);
        kernel.input_bits(source).input("INDICES", indices).output_bits(output).longs({filler_bits});
        kernel.define("REPORTS", fault.empty() ? 0 : 1);
        if (!fault.empty()) kernel.argument(arg::fault(fault));
        return launch_shares(builder, kernel, std::move(sizes), rows,
                             std::max(builder.layout_of(source).count(), builder.layout_of(indices).count()));
    }

    /// From each block of the source, of these lengths by the rows' width, `picks` rows.
    value_id rows(lowering& builder, std::span<const int64_t> lengths, int64_t picks, int64_t index_pitch,
                  row_shape shape) const {
        std::vector<int64_t> sizes{product(lengths), picks, index_pitch, std::ssize(lengths)};
        sizes.insert(sizes.end(), lengths.begin(), lengths.end());
        sizes.resize(4 + max_rank);
        return launch(builder, "gather_rows", sizes, shape);
    }
};

value_id gather_along(lowering& builder, value_id source, size_t axis, value_id indices, int64_t filler_bits,
                      const std::string& fault) {
    const layout input = builder.layout_of(source);
    const layout picked = builder.layout_of(indices);
    // The axes of the indices take the place of the gathered one, in the shape and in memory.
    const auto gathered = static_cast<int64_t>(axis);
    const auto added = std::ssize(picked.shape);
    layout output(input.data_type, input.shape);
    output.shape.insert(output.shape.erase(output.shape.begin() + gathered), picked.shape.begin(), picked.shape.end());
    for (const int64_t other : input.memory_order()) {
        if (other != gathered) output.order.push_back(other < gathered ? other : other + added - 1);
        for (int64_t i = 0; other == gathered && i < added; ++i) output.order.push_back(gathered + i);
    }
    const gathering work{unpadded(builder, source), builder.arrange(indices), core::normalised(output), filler_bits,
                         fault};
    const around_axis around(input, axis);
    const int64_t picks = picked.count();
    if (around.inner == 1)
        return work.launch(builder, "gather_elements", {around.length, 1, 1, 0}, {around.outer, picks});
    return work.rows(builder, {&around.length, 1}, picks, 0, {around.outer * picks, around.inner});
}

} // namespace

value_id gather_or_fill(lowering& builder, value_id source, size_t axis, value_id indices, int64_t filler_bits) {
    return gather_along(builder, source, axis, indices, filler_bits, {});
}

value_id lower(const gather& described, lowering& builder, const value_list& inputs) {
    const layout input = builder.layout_of(inputs[0]);
    const size_t axis = checked_axis(described.axis, input.rank());
    const std::string fault = check_indices(builder, inputs, axis, 1);
    const auto known = builder.known(inputs[1]);
    if (!known || known->layout.count() != 1)
        return gather_along(builder, inputs[0], axis, inputs[1], out_of_range_bits(input.data_type), fault);

    const int64_t index = index_at(*known, 0);
    slice one;
    one.axes = {described.axis};
    one.starts = {index};
    one.ends = {index == -1 ? input.shape[axis].value() : index + 1};
    std::vector<int64_t> shape = input.dims();
    shape.insert(shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis)), known->layout.rank(), 1);
    return builder.reshape(lower(one, builder, {inputs[0]}), shape);
}

value_id lower(const gather_elements& described, lowering& builder, const value_list& inputs) {
    const layout input = builder.layout_of(inputs[0]);
    const layout picked = builder.layout_of(inputs[1]);
    const size_t axis = checked_axis(described.axis, input.rank());
    const std::string fault = check_indices(builder, inputs, axis, 1);
    // Along the other axes, only as much of the data is read as the indices cover.
    slice covered;
    bool fits = picked.rank() == input.rank();
    for (size_t i = 0; fits && i < input.rank(); ++i) {
        covered.starts.emplace_back(0);
        covered.ends.push_back(i == axis ? input.shape[i] : picked.shape[i]);
        fits = covered.ends[i].value() <= input.shape[i].value();
    }
    if (!fits) {
        refuse("the indices {} must have the rank of the data {}, and be no larger except along axis {}",
               to_string(picked.shape), to_string(input.shape), axis);
    }
    const gathering work{unpadded(builder, lower(covered, builder, {inputs[0]})),
                         builder.arrange(inputs[1], input.order),
                         {input.data_type, picked.shape, input.order},
                         out_of_range_bits(input.data_type),
                         fault};
    const around_axis around(work.output, axis);
    const int64_t block_rows = around.inner == 1 ? 1 : around.length;
    const int64_t width = around.inner == 1 ? around.length : around.inner;
    return work.launch(builder, "gather_elements", {input.shape[axis].value(), around.inner, block_rows, width},
                       {around.outer * block_rows, width});
}

value_id lower(const gather_nd& described, lowering& builder, const value_list& inputs) {
    const layout input = builder.layout_of(inputs[0]);
    const std::vector<int64_t> dims = input.dims();
    std::vector<int64_t> shape = builder.layout_of(inputs[1]).dims();
    const auto batch = static_cast<size_t>(described.batch_dims);
    const auto shapes = [&] {
        return fmt::format("the data {} and the indices {}", to_string(input.shape), to_string(expr_list(shape)));
    };
    if (batch >= std::min(dims.size(), shape.size()))
        refuse("batch_dims is {}, but must be below the ranks of {}, and not negative", described.batch_dims, shapes());
    if (!std::equal(dims.begin(), dims.begin() + described.batch_dims, shape.begin()))
        refuse("{} must agree in their first {} axes", shapes(), batch);
    const auto depth = static_cast<size_t>(shape.back());
    if (depth > dims.size() - batch)
        refuse("{} do not fit: a tuple can name at most {} axes", shapes(), dims.size() - batch);
    const std::string fault = check_indices(builder, inputs, batch, depth);

    shape.pop_back();
    const int64_t picks = product(std::span(shape).subspan(batch));
    const int64_t rows = product(shape);
    const auto copied = std::span(dims).subspan(batch + depth);
    shape.insert(shape.end(), copied.begin(), copied.end());
    const gathering work{builder.arrange(inputs[0]), builder.arrange(inputs[1]),
                         core::normalised({input.data_type, shape}), out_of_range_bits(input.data_type), fault};
    return work.rows(builder, std::span(dims).subspan(batch, depth), picks, picks, {rows, product(copied)});
}

} // namespace clgraft::primitives

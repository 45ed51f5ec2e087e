#include "movement/shares.hpp"

#include <cstring>

namespace clgraft::primitives {
namespace {

/// The run fails, but later nodes still read the output, and so may a caller who waits on a queue of their own.
int64_t out_of_range_bits(data_type type) { return element_bits(type, is_floating(type) ? std::nan("") : 0); }

int64_t index_at(const core::constant& indices, int64_t position) {
    const auto read = [&](auto index) -> int64_t {
        std::memcpy(&index, indices.values.data() + static_cast<size_t>(position) * sizeof index, sizeof index);
        return index;
    };
    return indices.layout.data_type == data_type::i32 ? read(int32_t{}) : read(int64_t{});
}

std::string outside(const std::string& index, const std::string& axes, const dim_list& shape) {
    // A plan keeps this text for all the shapes that it serves.
    std::vector<std::string> sizes;
    for (const dim& size : shape) sizes.push_back(size.expression());
    return fmt::format("the index {} is outside {} of [{}]", index, axes, fmt::join(sizes, ", "));
}

/// The indices come in tuples, for `depth` axes from `first_axis` on. Their values are checked if they are a constant.
void check_indices(const lowering& builder, const value_list& inputs, size_t first_axis, size_t depth) {
    const tensor_layout indices = builder.layout_of(inputs[1]);
    if (indices.data_type != data_type::i32 && indices.data_type != data_type::i64)
        refuse("the indices must be i32 or i64, got {}", to_string(indices));
    const core::constant_ptr known = builder.constant_of(inputs[1]);
    const dim_list shape = builder.layout_of(inputs[0]).shape;
    // Only the extremes are compared, so that a long list leaves few guards.
    std::vector<std::pair<int64_t, int64_t>> seen(depth, {0, -1});
    for (int64_t position = 0, count = known ? known->layout.count() : 0; position < count; ++position) {
        const size_t place = static_cast<size_t>(position) % depth;
        auto& [least, most] = seen[place];
        least = std::min(least, index_at(*known, position));
        most = std::max(most, index_at(*known, position));
    }
    for (size_t place = 0; place < depth; ++place) {
        const auto [least, most] = seen[place];
        const dim& size = shape[first_axis + place];
        if (least < -size || most >= size)
            refuse("{}", outside(std::to_string(most >= size ? most : least),
                                 fmt::format("axis {}", first_axis + place), shape));
    }
}

/// The message for a kernel that must check the indices itself. Empty if they are a constant.
std::string fault_of(const lowering& builder, const value_list& inputs, size_t first_axis, size_t depth) {
    if (builder.constant_of(inputs[1])) return {};
    return outside("{}",
                   depth > 1 ? fmt::format("its axis, among axes {} to {}", first_axis, first_axis + depth - 1)
                             : fmt::format("axis {}", first_axis),
                   builder.layout_of(inputs[0]).shape);
}

/// The tensors of one launch. They have no padding.
struct gathering {
    value_id source;
    value_id indices;
    tensor_layout output;
    int64_t filler_bits;
    /// Empty if an index that is out of range is no fault.
    std::string fault;

    value_id launch(lowering& builder, const std::string& name, dim_list sizes, row_shape rows) const {
        unit_kernel kernel(builder, name + ".cl", "unit_" + name);
        kernel.input_bits(source).input("INDICES", indices).output_bits(output).longs({filler_bits});
        kernel.define("REPORTS", fault.empty() ? 0 : 1);
        if (!fault.empty()) kernel.argument(arg::fault(fault));
        return launch_shares(builder, kernel, std::move(sizes), rows,
                             max(builder.layout_of(source).count(), builder.layout_of(indices).count()));
    }

    /// From each block of the source, of these lengths by the rows' width, `picks` rows.
    value_id rows(lowering& builder, const dim_list& lengths, const dim& picks, const dim& index_pitch,
                  row_shape shape) const {
        dim_list sizes{lengths.product(), picks, index_pitch, std::ssize(lengths)};
        sizes.insert(sizes.end(), lengths.begin(), lengths.end());
        sizes.resize(4 + max_rank);
        return launch(builder, "gather_rows", sizes, shape);
    }
};

dim_list gathered_shape(const dim_list& source, size_t axis, const dim_list& indices) {
    return source.part(0, axis).append(indices).append(source.part(axis + 1, source.size()));
}

value_id gather_along(lowering& builder, value_id source, size_t axis, value_id indices, int64_t filler_bits,
                      const std::string& fault) {
    const tensor_layout input = builder.layout_of(source);
    const tensor_layout picked = builder.layout_of(indices);
    // The axes of the indices take the place of the gathered one, in the shape and in memory.
    const auto gathered = static_cast<int64_t>(axis);
    const auto added = std::ssize(picked.shape);
    tensor_layout output(input.data_type, gathered_shape(input.shape, axis, picked.shape));
    for (const int64_t other : input.memory_order()) {
        if (other != gathered) output.order.push_back(other < gathered ? other : other + added - 1);
        for (int64_t i = 0; other == gathered && i < added; ++i) output.order.push_back(gathered + i);
    }
    const gathering work{unpadded(builder, source), builder.arrange(indices), core::normalised(output), filler_bits,
                         fault};
    const around_axis around(input, axis);
    const dim picks = picked.count();
    if (around.inner == 1)
        return work.launch(builder, "gather_elements", {around.length, 1, 1, 0}, {around.outer, picks});
    return work.rows(builder, {around.length}, picks, 0, {around.outer * picks, around.inner});
}

} // namespace

value_id gather_or_fill(lowering& builder, value_id source, size_t axis, value_id indices, int64_t filler_bits) {
    return gather_along(builder, source, axis, indices, filler_bits, {});
}

tensor_layout infer(const gather& described, const lowering& builder, const value_list& inputs) {
    const tensor_layout input = builder.layout_of(inputs[0]);
    const size_t axis = checked_axis(described.axis, input.rank());
    check_indices(builder, inputs, axis, 1);
    return core::normalised({input.data_type, gathered_shape(input.shape, axis, builder.layout_of(inputs[1]).shape)});
}

value_id lower(const gather& described, lowering& builder, const value_list& inputs, const tensor_layout& result) {
    const tensor_layout input = builder.layout_of(inputs[0]);
    const size_t axis = checked_axis(described.axis, input.rank());
    const std::optional<dim_list> listed = builder.listed_elements(inputs[1]);
    if (!listed || listed->size() != 1 || listed->front() < -input.shape[axis] ||
        listed->front() >= input.shape[axis]) {
        return gather_along(builder, inputs[0], axis, inputs[1], out_of_range_bits(input.data_type),
                            fault_of(builder, inputs, axis, 1));
    }
    const dim index = listed->front() < 0 ? listed->front() + input.shape[axis] : listed->front();
    // Along the outermost axis, the result is some rows of a taller tensor, which need no copy.
    const bool takes_rows = axis == 0 && input.is_dense() && result.rank() != 0 && result.rank() + 1 == input.rank();
    const dim rows = takes_rows ? result.shape[0] : 1;
    dim_list taller = result.shape;
    if (takes_rows) taller[0] *= input.shape[0];
    slice one;
    one.axes = {static_cast<int64_t>(axis)};
    one.starts = builder.quote({index * rows});
    one.ends = builder.quote({(index + 1) * rows});
    if (takes_rows) return apply(builder, one, {builder.reshape(inputs[0], taller)});
    return builder.reshape(apply(builder, one, {inputs[0]}), result.shape);
}

tensor_layout infer(const gather_elements& described, const lowering& builder, const value_list& inputs) {
    const tensor_layout input = builder.layout_of(inputs[0]);
    const tensor_layout picked = builder.layout_of(inputs[1]);
    const size_t axis = checked_axis(described.axis, input.rank());
    check_indices(builder, inputs, axis, 1);
    bool is_misfit = picked.rank() != input.rank();
    for (size_t i = 0; !is_misfit && i < input.rank(); ++i) is_misfit = i != axis && picked.shape[i] > input.shape[i];
    if (is_misfit) {
        refuse("the indices {} must have the rank of the data {}, and be no larger except along axis {}",
               to_string(picked.shape), to_string(input.shape), axis);
    }
    return {input.data_type, picked.shape};
}

value_id lower(const gather_elements& described, lowering& builder, const value_list& inputs,
               const tensor_layout& result) {
    const tensor_layout input = builder.layout_of(inputs[0]);
    const size_t axis = checked_axis(described.axis, input.rank());
    // Along the other axes, only as much of the data is read as the indices cover.
    dim_list ends = result.shape;
    ends[axis] = input.shape[axis];
    slice covered;
    covered.starts.resize(ends.size());
    covered.ends = builder.quote(ends);
    const gathering work{unpadded(builder, apply(builder, covered, {inputs[0]})),
                         builder.arrange(inputs[1], input.order),
                         {input.data_type, result.shape, input.order},
                         out_of_range_bits(input.data_type),
                         fault_of(builder, inputs, axis, 1)};
    const around_axis around(work.output, axis);
    const dim block_rows = around.inner == 1 ? 1 : around.length;
    const dim width = around.inner == 1 ? around.length : around.inner;
    return work.launch(builder, "gather_elements", {input.shape[axis], around.inner, block_rows, width},
                       {around.outer * block_rows, width});
}

tensor_layout infer(const gather_nd& described, const lowering& builder, const value_list& inputs) {
    const tensor_layout input = builder.layout_of(inputs[0]);
    const dim_list& dims = input.shape;
    const dim_list shape = builder.layout_of(inputs[1]).shape;
    const auto batch = static_cast<size_t>(described.batch_dims);
    const auto shapes = [&] {
        return fmt::format("the data {} and the indices {}", to_string(dims), to_string(shape));
    };
    if (batch >= std::min(dims.size(), shape.size()))
        refuse("batch_dims is {}, but must be below the ranks of {}, and not negative", described.batch_dims, shapes());
    if (dims.part(0, batch) != shape.part(0, batch)) refuse("{} must agree in their first {} axes", shapes(), batch);
    const size_t depth = builder.as_rank(shape.back());
    if (depth > dims.size() - batch)
        refuse("{} do not fit: a tuple can name at most {} axes", shapes(), dims.size() - batch);
    check_indices(builder, inputs, batch, depth);
    return core::normalised(
        {input.data_type, shape.part(0, shape.size() - 1).append(dims.part(batch + depth, dims.size()))});
}

value_id lower(const gather_nd& described, lowering& builder, const value_list& inputs, const tensor_layout& result) {
    const dim_list dims = builder.layout_of(inputs[0]).shape;
    const dim_list shape = builder.layout_of(inputs[1]).shape;
    const auto batch = static_cast<size_t>(described.batch_dims);
    const size_t depth = builder.as_rank(shape.back());
    const dim picks = shape.part(batch, shape.size() - 1).product();
    const gathering work{builder.arrange(inputs[0]), builder.arrange(inputs[1]), result,
                         out_of_range_bits(result.data_type), fault_of(builder, inputs, batch, depth)};
    return work.rows(builder, dims.part(batch, batch + depth), picks, picks,
                     {shape.part(0, shape.size() - 1).product(), dims.part(batch + depth, dims.size()).product()});
}

} // namespace clgraft::primitives

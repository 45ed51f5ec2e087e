#include "inner_primitives.hpp"
#include "ir/layouts.hpp"
#include "linear/clblast.hpp"
#include "linear/product.hpp"

namespace clgraft::primitives {
namespace {

value_id transposed(lowering& builder, value_id matrix) {
    std::vector<int64_t> axes(builder.layout_of(matrix).rank());
    std::iota(axes.begin(), axes.end(), 0);
    if (axes.size() >= 2) std::swap(axes[axes.size() - 1], axes[axes.size() - 2]);
    return builder.permute(matrix, axes);
}

/// A product reads a part of a larger tensor where it lies.
value_id reshaped(lowering& builder, value_id tensor, const dim_list& shape) {
    const dim_list current = builder.layout_of(tensor).shape;
    return shape.size() == 2 && current == shape ? tensor : builder.reshape(tensor, shape);
}

/// Each matrix of a tensor [..., rows, columns], in logical order.
matrices matrices_of(const lowering& builder, value_id tensor) {
    const tensor_layout described = builder.layout_of(tensor);
    const dim_list pitches = described.pitches();
    const size_t rank = described.rank();
    // Along an axis of one element any stride would do, and 1 is the one that kernels like.
    const dim column_stride = described.shape.back() == 1 ? 1 : pitches[rank - 1];
    matrices result{tensor, {described.offset()}, pitches[rank - 2], column_stride};
    for (size_t axis = 0; axis + 2 < rank; ++axis) {
        dim_list offsets;
        for (const dim& outer : result.offsets) {
            for (int64_t i = 0, count = described.shape[axis].value(); i < count; ++i)
                offsets.push_back(outer + i * pitches[axis]);
        }
        result.offsets = std::move(offsets);
    }
    return result;
}

/// Which of a tensor's matrices serves the given one of the broadcast batch.
size_t matrix_for(int64_t index, const std::vector<int64_t>& batch, const dim_list& dims) {
    int64_t result = 0;
    int64_t pitch = 1;
    for (size_t axis = batch.size(); axis-- > 0; index /= batch[axis]) {
        result += index % batch[axis] % dims[axis].value() * pitch;
        pitch *= dims[axis].value();
    }
    return static_cast<size_t>(result);
}

/// a [..., M, K] times b [..., K, N], of one rank and not empty. `output` is dense, with the elements of [batch, M, N].
value_id multiply_batches(lowering& builder, value_id a, value_id b, dim_list batch, const tensor_layout& output,
                          std::optional<value_id> a_zero = {}) {
    if (!a_zero && chooses_clblast(builder, a, b))
        return builder.reshape(multiply_with_clblast(builder, a, b), output.shape);
    dim_list a_dims = builder.layout_of(a).shape;
    const dim_list b_dims = builder.layout_of(b).shape;
    // Taken from B, so that packing constant weights depends on no size of A.
    const dim depth = b_dims[b_dims.size() - 2];
    if (b_dims.part(0, b_dims.size() - 2).product() == 1) {
        // With one B, all rows of A make one matrix.
        a_dims = {a_dims.part(0, a_dims.size() - 1).product(), depth};
        a = reshaped(builder, a, a_dims);
        batch.clear();
    }
    if (a_zero || packs(builder, output.data_type)) {
        const tensor_layout current = builder.layout_of(a);
        const data_type read = a_zero ? current.data_type : data_type::f32;
        if (current.data_type != read || (depth > 1 && current.pitches().back() != 1)) a = builder.arrange(a, {}, read);
    }
    product wanted{a_dims[a_dims.size() - 2], b_dims.back(), depth, matrices_of(builder, a), matrices_of(builder, b)};
    const std::vector<int64_t> counts = batch.values();
    for (int64_t i = 0, count = batch.product().value(); i < count; ++i)
        wanted.batch.push_back(
            {matrix_for(i, counts, a_dims), matrix_for(i, counts, b_dims), i * wanted.rows * wanted.columns});
    wanted.output = output;
    wanted.a_zero = a_zero;
    wanted.output_row_stride = wanted.columns;
    return multiply(builder, wanted);
}

/// The shapes of NumPy's matmul: the operands as matrices of one rank, their batch, and the result.
struct product_shapes {
    dim_list a;
    dim_list b;
    dim_list batch = {};
    dim_list result = {};
};

product_shapes shapes_of(const gemm& described, const lowering& builder, const value_list& inputs) {
    const auto seen = [&](value_id id, bool is_transposed) {
        dim_list sizes = builder.layout_of(id).shape;
        if (is_transposed && sizes.size() >= 2) std::swap(sizes.back(), sizes[sizes.size() - 2]);
        return sizes;
    };
    const dim_list a_given = seen(inputs[0], described.transpose_a);
    const dim_list b_given = seen(inputs[1], described.transpose_b);
    const auto both = [&] { return fmt::format("A is {} and B is {}", to_string(a_given), to_string(b_given)); };
    if (a_given.empty() || b_given.empty()) refuse("it takes no scalars, but {}", both());
    product_shapes found{a_given, b_given};
    auto& [a, b, batch, result] = found;
    if (b.size() == 1) b.emplace_back(1);
    const size_t rank = std::max(a.size(), b.size());
    a.insert(a.begin(), rank - a.size(), 1);
    b.insert(b.begin(), rank - b.size(), 1);
    if (a[rank - 1] != b[rank - 2])
        refuse("A needs as many columns as B has rows, but after any transposing {}", both());
    for (size_t axis = 0; axis + 2 < rank; ++axis) {
        if (a[axis] != 1 && b[axis] != 1 && a[axis] != b[axis]) refuse("the batch axes do not broadcast: {}", both());
        batch.push_back(broadcast_size(a[axis], b[axis]));
    }
    result = batch;
    if (a_given.size() > 1) result.push_back(a[rank - 2]);
    if (b_given.size() > 1) result.push_back(b[rank - 1]);
    return found;
}

/// The text that multiplies a term by this factor.
std::string times(double factor, data_type type) {
    if (factor == 1) return "";
    if (is_floating(type)) return real_literal(factor, type) + " * ";
    const auto whole = core::checked_cast<int64_t>(factor);
    if (!whole) refuse("alpha and beta must be whole numbers for {}, got {}", to_string(type), factor);
    return fmt::format("{}UL * ", static_cast<uint64_t>(*whole));
}

} // namespace

tensor_layout infer(const gemm& described, const lowering& builder, const value_list& inputs) {
    const data_type type = common_type(builder, inputs);
    if (size_of(type) == 1) refuse("it takes floats, or integers of 16 bits or more, got {}", to_string(type));
    tensor_layout result = core::normalised({type, shapes_of(described, builder, inputs).result});
    times(described.alpha, type);
    if (inputs.size() < 3) return result;
    if (described.beta != 0) times(described.beta, type);
    const std::array operands{result, builder.layout_of(inputs[2])};
    if (core::broadcast_shape(operands) != result.shape)
        refuse("C is {}, which is larger than the product, {}", to_string(operands[1].shape), to_string(result.shape));
    return result;
}

value_id lower(const gemm& described, lowering& builder, const value_list& inputs, const tensor_layout& result) {
    const data_type type = result.data_type;
    const product_shapes shapes = shapes_of(described, builder, inputs);
    const tensor_layout sums(core::computed_as(type), result.shape);
    const auto operand = [&](value_id id, bool is_transposed, const dim_list& shape) {
        return reshaped(builder, is_transposed ? transposed(builder, id) : id, shape);
    };
    value_list terms{sums.count() == 0 || shapes.a.back() == 0
                         ? add_zeros(builder, sums.data_type, sums.shape)
                         : multiply_batches(builder, operand(inputs[0], described.transpose_a, shapes.a),
                                            operand(inputs[1], described.transpose_b, shapes.b), shapes.batch, sums)};
    std::string code = times(described.alpha, type) + (is_floating(type) ? "x0" : "(ulong)x0");
    // As in BLAS, a beta of zero leaves C unread.
    if (inputs.size() > 2 && described.beta != 0) {
        terms.push_back(inputs[2]);
        code += " + " + times(described.beta, type) + "x1";
    }
    if (terms.size() == 1 && described.alpha == 1) return builder.arrange(terms.front(), {}, type);
    return builder.add(elementwise({}, {}, code, type), terms, {});
}

tensor_layout infer(const byte_product& /*described*/, const lowering& builder, const value_list& inputs) {
    return core::normalised({data_type::i32, shapes_of(gemm(), builder, inputs).result});
}

value_id lower(const byte_product& /*described*/, lowering& builder, const value_list& inputs,
               const tensor_layout& result) {
    const product_shapes shapes = shapes_of(gemm(), builder, inputs);
    if (result.count() == 0 || shapes.a.back() == 0) return add_zeros(builder, result.data_type, result.shape);
    const value_list operands{builder.reshape(inputs[0], shapes.a), builder.reshape(inputs[1], shapes.b), inputs[2]};
    if (!multiplies_bytes(builder, shapes.a.back())) {
        const value_list centred = centred_bytes(builder, operands, data_type::i16);
        return multiply_batches(builder, centred[0], centred[1], shapes.batch, result);
    }
    axis_order depth_last = std::vector<int64_t>(shapes.b.size());
    std::iota(depth_last.begin(), depth_last.end(), 0);
    std::swap(depth_last.back(), depth_last[depth_last.size() - 2]);
    const auto sum = [&](const value_list& given) {
        return multiply_batches(builder, given[0], given[1], shapes.batch, result, given[2]);
    };
    return sum_bytes(builder, operands, {}, depth_last, sum, [&](value_id weights) {
        reduction down;
        down.mode = "sum";
        down.axes = {-2};
        down.keep_dims = true;
        return apply(builder, down, {weights});
    });
}

value_id decompose(const fully_connected& /*described*/, lowering& builder, const value_list& inputs) {
    const dim_list given = builder.layout_of(inputs[0]).shape;
    const dim_list weights = builder.layout_of(inputs[1]).shape;
    const size_t kept = given.size() + 1 - weights.size();
    if (weights.size() < 2 || weights.size() > given.size() + 1 ||
        weights.part(1, weights.size()) != given.part(kept, given.size())) {
        refuse("the weights must be [outputs, the last axes of the input...], but the input is {} and they are {}",
               to_string(given), to_string(weights));
    }
    const dim depth = weights.part(1, weights.size()).product();
    value_list operands = inputs;
    operands[0] = builder.reshape(inputs[0], given.part(0, kept).append({depth}));
    operands[1] = builder.reshape(inputs[1], {weights.front(), depth});
    gemm product;
    product.transpose_b = true;
    return apply(builder, product, operands);
}

} // namespace clgraft::primitives

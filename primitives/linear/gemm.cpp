#include "built_ins.hpp"
#include "ir/layouts.hpp"
#include "linear/clblast.hpp"
#include "linear/product.hpp"

namespace clgraft::primitives {
namespace {

using shape = std::vector<int64_t>;

int64_t count_of(const shape& dims) { return layout(data_type::u8, dims).count(); }

value_id transposed(lowering& builder, value_id matrix) {
    shape axes(builder.layout_of(matrix).rank());
    std::iota(axes.begin(), axes.end(), 0);
    if (axes.size() >= 2) std::swap(axes[axes.size() - 1], axes[axes.size() - 2]);
    return builder.permute(matrix, axes);
}

/// Each matrix of a tensor [..., rows, columns], in logical order.
matrices matrices_of(const lowering& builder, value_id tensor) {
    const layout described = builder.layout_of(tensor);
    const shape pitches = described.pitches();
    const size_t rank = described.rank();
    // Along an axis of one element any stride would do, and 1 is the one that kernels like.
    const int64_t column_stride = described.shape.back().value() == 1 ? 1 : pitches[rank - 1];
    matrices result{tensor, {described.offset()}, pitches[rank - 2], column_stride};
    for (size_t axis = 0; axis + 2 < rank; ++axis) {
        shape offsets;
        for (const int64_t outer : result.offsets) {
            for (int64_t i = 0; i < described.shape[axis].value(); ++i) offsets.push_back(outer + i * pitches[axis]);
        }
        result.offsets = std::move(offsets);
    }
    return result;
}

/// Which of a tensor's matrices serves the given one of the broadcast batch.
size_t matrix_for(int64_t index, const shape& batch, const shape& dims) {
    int64_t result = 0;
    int64_t pitch = 1;
    for (size_t axis = batch.size(); axis-- > 0; index /= batch[axis]) {
        result += index % batch[axis] % dims[axis] * pitch;
        pitch *= dims[axis];
    }
    return static_cast<size_t>(result);
}

/// a [..., M, K] times b [..., K, N], of one rank and not empty. `output` is dense, with the elements of [batch, M, N].
value_id multiply_batches(lowering& builder, value_id a, value_id b, shape batch, const layout& output) {
    if (chooses_clblast(builder, a, b)) return builder.reshape(multiply_with_clblast(builder, a, b), output.dims());
    shape a_dims = builder.layout_of(a).dims();
    const shape b_dims = builder.layout_of(b).dims();
    const int64_t depth = a_dims.back();
    if (count_of(b_dims) == depth * b_dims.back()) {
        // With one B, all rows of A make one matrix.
        a_dims = {count_of(a_dims) / depth, depth};
        a = builder.reshape(a, a_dims);
        batch.clear();
    }
    if (packs(builder, output.data_type)) {
        const layout current = builder.layout_of(a);
        if (current.data_type != data_type::f32 || (depth > 1 && current.pitches().back() != 1))
            a = builder.arrange(a, {}, data_type::f32);
    }
    product wanted{a_dims[a_dims.size() - 2], b_dims.back(), depth, matrices_of(builder, a), matrices_of(builder, b)};
    for (int64_t i = 0, count = count_of(batch); i < count; ++i)
        wanted.batch.push_back(
            {matrix_for(i, batch, a_dims), matrix_for(i, batch, b_dims), i * wanted.rows * wanted.columns});
    wanted.output = output;
    wanted.output_row_stride = wanted.columns;
    return multiply(builder, wanted);
}

/// NumPy's matmul. The product of f16 is f32.
value_id matmul(lowering& builder, value_id a, value_id b) {
    const layout a_given = builder.layout_of(a);
    const layout b_given = builder.layout_of(b);
    const auto shapes = [&] {
        return fmt::format("A is {} and B is {}", to_string(a_given.shape), to_string(b_given.shape));
    };
    if (a_given.rank() == 0 || b_given.rank() == 0) refuse("it takes no scalars, but {}", shapes());
    shape a_dims = a_given.dims();
    shape b_dims = b_given.dims();
    if (b_dims.size() == 1) b_dims.push_back(1);
    const size_t rank = std::max(a_dims.size(), b_dims.size());
    a_dims.insert(a_dims.begin(), rank - a_dims.size(), 1);
    b_dims.insert(b_dims.begin(), rank - b_dims.size(), 1);
    if (a_dims[rank - 1] != b_dims[rank - 2])
        refuse("A needs as many columns as B has rows, but after any transposing {}", shapes());
    shape batch;
    for (size_t axis = 0; axis + 2 < rank; ++axis) {
        if (a_dims[axis] != b_dims[axis] && a_dims[axis] != 1 && b_dims[axis] != 1)
            refuse("the batch axes do not broadcast: {}", shapes());
        batch.push_back(a_dims[axis] == 1 ? b_dims[axis] : a_dims[axis]);
    }
    layout output(is_floating(a_given.data_type) ? data_type::f32 : a_given.data_type, batch);
    if (a_given.rank() > 1) output.shape.emplace_back(a_dims[rank - 2]);
    if (b_given.rank() > 1) output.shape.emplace_back(b_dims[rank - 1]);
    if (output.count() == 0 || a_dims.back() == 0) return empty_sum(builder, output);
    return multiply_batches(builder, builder.reshape(a, a_dims), builder.reshape(b, b_dims), batch, output);
}

/// The text that multiplies a term by this factor.
std::string times(double factor, data_type type) {
    if (factor == 1) return "";
    if (is_floating(type)) return float_literal(factor) + " * ";
    const auto whole = core::checked_cast<int64_t>(factor);
    if (!whole) refuse("alpha and beta must be whole numbers for {}, got {}", to_string(type), factor);
    return fmt::format("{}UL * ", static_cast<uint64_t>(*whole));
}

} // namespace

value_id lower(const gemm& described, lowering& builder, const value_list& inputs) {
    const data_type type = common_type(builder, inputs);
    if (!is_floating(type) && type != data_type::i32 && type != data_type::i64)
        refuse("it takes f32, f16, i32 or i64, got {}", to_string(type));
    const value_id product = matmul(builder, described.transpose_a ? transposed(builder, inputs[0]) : inputs[0],
                                    described.transpose_b ? transposed(builder, inputs[1]) : inputs[1]);
    value_list terms{product};
    std::string code = times(described.alpha, type) + (is_floating(type) ? "x0" : "(ulong)x0");
    if (inputs.size() > 2) {
        const std::array operands{builder.layout_of(product), builder.layout_of(inputs[2])};
        if (expr_list(core::broadcast_shape(operands)) != operands[0].shape)
            refuse("C is {}, which is larger than the product, {}", to_string(operands[1].shape),
                   to_string(operands[0].shape));
    }
    // As in BLAS, a beta of zero leaves C unread.
    if (inputs.size() > 2 && described.beta != 0) {
        terms.push_back(inputs[2]);
        code += " + " + times(described.beta, type) + "x1";
    }
    if (terms.size() == 1 && described.alpha == 1) return builder.arrange(product, {}, type);
    return builder.add(elementwise({}, {}, code, type), terms, {}, {});
}

value_id lower(const fully_connected& /*described*/, lowering& builder, const value_list& inputs) {
    const shape given = builder.layout_of(inputs[0]).dims();
    const shape weights = builder.layout_of(inputs[1]).dims();
    if (weights.size() < 2 || weights.size() > given.size() + 1 ||
        !std::equal(weights.rbegin(), weights.rend() - 1, given.rbegin())) {
        refuse("the weights must be [outputs, the last axes of the input...], but the input is {} and they are {}",
               to_string(expr_list(given)), to_string(expr_list(weights)));
    }
    const int64_t depth = count_of({weights.begin() + 1, weights.end()});
    shape flat(given.begin(), given.end() - (std::ssize(weights) - 1));
    flat.push_back(depth);
    value_list operands = inputs;
    operands[0] = builder.reshape(inputs[0], flat);
    operands[1] = builder.reshape(inputs[1], {weights.front(), depth});
    gemm product;
    product.transpose_b = true;
    return lower(product, builder, operands);
}

} // namespace clgraft::primitives

#include "linear/clblast.hpp"

#include "ir/kernel_types.hpp"

#include "built_ins.hpp"

namespace clgraft::primitives {
namespace {

struct operand {
    value_id tensor;
    /// 'T' if the tensor holds the transposed matrices, else 'N'.
    char form;
};

/// Dense f32, with this batch and with zeros after the depth. Matrices that lie transposed stay so.
operand prepared(lowering& builder, value_id tensor, std::vector<int64_t> batch, size_t depth_axis, int64_t zeros) {
    const layout given = builder.layout_of(tensor).value();
    const size_t rank = given.rank();
    pad longer;
    longer.pads_end.resize(rank);
    longer.pads_end[depth_axis] = zeros;
    broadcast repeated;
    batch.resize(rank, 1);
    repeated.shape = batch;
    tensor = apply(builder, repeated, {apply(builder, longer, {tensor})});

    const layout current = builder.layout_of(tensor).value();
    const std::vector<int64_t> pitches = current.pitches();
    const bool is_transposed = current.shape[rank - 2].value() > 1 && current.shape[rank - 1].value() > 1 &&
                               pitches[rank - 2] < pitches[rank - 1];
    std::vector<int64_t> axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    if (is_transposed) std::swap(axes[rank - 2], axes[rank - 1]);
    return {builder.arrange(builder.permute(tensor, axes), {}, data_type::f32), is_transposed ? 'T' : 'N'};
}

} // namespace

bool fits_clblast(const dim_list& a, const dim_list& b) {
    // Each factor is held down, so that nothing overflows.
    constexpr int64_t most = int64_t{1} << 24;
    dim batch = 1;
    for (size_t axis = 0; axis + 2 < a.size(); ++axis) batch = min(batch * min(max(a[axis], b[axis]), most), most);
    // It indexes with int, in copies that it pads to whole tiles. A batch is the third axis of its launches.
    const auto tiled = [](const dim& size) { return ceil_div(min(size, most), 128) * 128; };
    const dim rows = tiled(a[a.size() - 2]);
    const dim depth = tiled(a.back());
    const dim columns = tiled(b.back());
    constexpr int64_t limit = int64_t{1} << 31;
    return batch < 65536 && batch * min(rows * depth + depth * columns + rows * columns, limit) < limit;
}

bool chooses_clblast(lowering& builder, value_id a, value_id b) {
    const tensor_layout left = builder.layout_of(a);
    const bool suits = builder.device().backend == backend::opencl &&
                       core::computed_as(left.data_type) == data_type::f32 &&
                       fits_clblast(left.shape, builder.layout_of(b).shape);
    return builder.choose("gemm", {{"own"}, {"clblast", suits}}) == "clblast";
}

value_id multiply_with_clblast(lowering& builder, value_id a, value_id b) {
    const std::vector<int64_t> a_dims = builder.layout_of(a).shape.values();
    const std::vector<int64_t> b_dims = builder.layout_of(b).shape.values();
    const size_t rank = a_dims.size();
    const int64_t depth = a_dims.back();
    std::vector<int64_t> batch;
    for (size_t axis = 0; axis + 2 < rank; ++axis) batch.push_back(std::max(a_dims[axis], b_dims[axis]));
    std::vector<int64_t> shape = batch;
    shape.insert(shape.end(), {a_dims[rank - 2], b_dims.back()});
    if (builder.layout_of(b).count() == depth * b_dims.back()) {
        // With one B, all rows of A make one matrix.
        a = builder.reshape(a, {builder.layout_of(a).count() / depth, depth});
        b = builder.reshape(b, {depth, b_dims.back()});
        batch.clear();
    }
    // Two copies cost less than a call for each matrix.
    const int64_t zeros = batch.empty() ? 0 : (clblast_batch_depth - depth % clblast_batch_depth) % clblast_batch_depth;
    const operand left = prepared(builder, a, batch, batch.size() + 1, zeros);
    const operand right = prepared(builder, b, batch, batch.size(), zeros);
    const custom_op call({}, {}, clblast_op_id, {layout()}, blob::copy_of(std::array{left.form, right.form}),
                         data_type::f32);
    return builder.reshape(builder.add(call, {left.tensor, right.tensor}).front(), shape);
}

} // namespace clgraft::primitives

// The operators that write, pick or mark elements by their positions.
#include "inner_primitives.hpp"
#include "ir/layouts.hpp"
#include "onnx/operators/call.hpp"
#include "unit_kernel.hpp"

namespace clgraft::primitives::onnx {
namespace {

/// Equal positions must differ only along the axes from `first` up to `end`.
term scattered(const term& data, const term& positions, const term& values, size_t first, size_t end,
               const std::string& reduction) {
    if (data.shape().product() == 0 && values.shape().product() > 0)
        refuse("there are updates, but the data {} has no elements", to_string(data.shape()));
    if (reduction == "mean") {
        const data_type type = common_type(data.builder(), {data.id(), values.id()});
        if (type == data_type::boolean || (!is_floating(type) && size_of(type) == 8))
            core::fail(status::unsupported, "a mean takes floats, or integers of up to 32 bits; got {}",
                       to_string(type));
        const data_type wide = is_floating(type) ? core::computed_as(type) : data_type::i64;
        const term sums = scattered(data.as(wide), positions, values.as(wide), first, end, "add");
        const term one = sums.number(1);
        const term counts =
            scattered(one.expanded(data.shape()), positions, one.expanded(values.shape()), first, end, "add");
        // Integers round down.
        return ((is_floating(type) ? sums : sums - sums.with("mod", counts)) / counts).as(type);
    }
    const dim_list shape = values.shape();
    const dim_list slab{shape.part(0, first).product(), shape.part(first, end).product(),
                        shape.part(end, shape.size()).product()};
    const value_list inputs{data.id(), positions.expanded(shape).reshaped(slab).id(), values.reshaped(slab).id()};
    return {data.builder(), apply(data.builder(), scatter{reduction}, inputs)};
}

const std::string& reduction_of(const call& node) {
    return node.one_of("reduction", {"none", "add", "mul", "max", "min", "mean"});
}

/// The indices broadcast to the values.
term scattered_along(const term& data, size_t axis, const term& indices, const term& values,
                     const std::string& reduction) {
    const dim_list sizes = data.shape();
    const dim_list shape = values.shape();
    bool is_misfit = shape.size() != sizes.size();
    for (size_t i = 0; !is_misfit && i < sizes.size(); ++i) is_misfit = i != axis && shape[i] > sizes[i];
    if (is_misfit) {
        refuse("the updates {} must have the rank of the data {}, and be no larger except along axis {}",
               to_string(shape), to_string(sizes), axis);
    }
    const term own = checked_indices(indices, sizes[axis]);
    term positions = own.number(0);
    for (size_t i = 0; i < sizes.size(); ++i)
        positions = positions * own.size(sizes[i]) + (i == axis ? own : own.counting(shape[i], sizes.size() - i - 1));
    return scattered(data, positions, values, axis, axis + 1, reduction);
}

term decompose_scatter_elements(const call& node) {
    return scattered_along(node[0], node.axis(node[0].rank()), node[1], node.shaped("updates", node[1].shape()),
                           reduction_of(node));
}

term decompose_scatter_nd(const call& node) {
    const dim_list sizes = node[0].shape();
    const dim_list shape = node[1].shape();
    if (shape.empty() || node.builder.as_rank(shape.back()) > sizes.size())
        refuse("the indices {} must end in tuples of at most {} axes", to_string(shape), sizes.size());
    const size_t depth = node.builder.as_rank(shape.back());
    const size_t last = shape.size() - 1;
    const dim_list block = sizes.part(depth, sizes.size());
    const term values = node.shaped("updates", shape.part(0, last).append(block));
    const term within = values.counting(block.product());
    term start = within.number(0);
    for (size_t i = 0; i < depth; ++i)
        start = start * start.size(sizes[i]) + checked_indices(node[1].part(last, i, i + 1), sizes[i]);
    return scattered(node[0], start * start.size(block.product()) + within,
                     values.reshaped(shape.part(0, last).append({block.product()})), 0, last, reduction_of(node));
}

term decompose_tensor_scatter(const call& node) {
    const term cache = node[0];
    const size_t axis = node.axis(cache.rank());
    if (axis == 0) refuse("\"axis\" cannot be that of the batch");
    dim_list shape = cache.shape();
    if (node[1].rank() == cache.rank()) shape[axis] = node[1].shape()[axis];
    term places = cache.counting(shape[axis], cache.rank() - axis - 1);
    if (node.has("write_indices"))
        places = places + node.shaped("write_indices", {shape[0]}).unsqueezed(1, cache.rank() - 1);
    if (node.one_of("mode", {"linear", "circular"}) == "circular")
        places = places.with("mod", places.size(cache.shape()[axis]));
    return scattered_along(cache, axis, counted_from_start(places, cache.shape()[axis]), node.shaped("update", shape),
                           "none");
}

term decompose_col2im(const call& node) {
    const dim_list given = node[0].shape();
    const dim_list block = node.size_list("block_shape");
    if (given.size() != 3 || block.product() < 1 || given[1] % block.product() != 0) {
        refuse("it takes [batch, channels times the elements of the block {}, blocks], got {}", to_string(block),
               to_string(given));
    }
    const dim_list shape = dim_list{given[0], given[1] / block.product()}.append(node.size_list("image_shape"));
    const term zeros = node[0].number(0).expanded(shape);
    const term positions = windows_of(node, zeros.counting(shape.product()).reshaped(shape), block, -1);
    const dim blocks = positions.shape().part(2 + block.size(), positions.rank()).product();
    const term values = node.shaped("input", {given[0], given[1], blocks}).reshaped(positions.shape());
    return scattered(zeros, positions, values, 2, values.rank(), "add");
}

std::vector<term> decompose_top_k(const call& node) {
    const term x = node[0];
    const size_t axis = node.axis(x.rank());
    const dim_list count = node.has("k") ? dim_list{node.integer("k")} : node.size_list("K");
    if (count.size() != 1 || count[0] < 0 || count[0] > x.shape()[axis])
        refuse("K is {}, but must be one number from 0 to {}", to_string(count), x.shape()[axis]);
    node.flag("sorted");
    const term rows = x.with_axis_moved(axis, x.rank() - 1);
    const dim_list others = rows.shape().part(0, x.rank() - 1);
    const value_list best = apply(node.builder, top_positions{count[0], node.flag("largest")},
                                  {rows.reshaped({others.product(), x.shape()[axis], 1}).id()});
    const auto in_place = [&](value_id id) {
        return term(node.builder, id).reshaped(dim_list(others).append(count)).with_axis_moved(x.rank() - 1, axis);
    };
    return {in_place(best[1]), in_place(best[0])};
}

term decompose_reverse_sequence(const call& node) {
    const term x = node[0];
    const size_t time = node.flag("time_axis") ? 1 : 0;
    if (x.rank() < 2 || node.flag("batch_axis") == (time == 1))
        refuse("time and the batch must be the first two axes of {}", to_string(x.shape()));
    const term steps = x.counting(x.shape()[time], x.rank() - time - 1);
    const dim choices = x.shape()[time] + 1;
    const term given =
        counted_from_start(node.shaped("sequence_lens", {x.shape()[1 - time]}).as(data_type::i64), choices);
    const term lengths = checked_indices(given, choices).unsqueezed(1, x.rank() + time - 2);
    return x.taken_along(time, (steps < lengths).picks(lengths - 1 - steps, steps).expanded(x.shape()));
}

term decompose_one_hot(const call& node) {
    const size_t axis = node.axis(node[0].rank() + 1);
    const dim_list depth = is_floating(node[1].type())
                               ? dim_list{core::checked_cast<int64_t>(std::trunc(node.real("depth"))).value_or(-1)}
                               : node.size_list("depth");
    if (depth.size() != 1 || depth[0] < 0) refuse("\"depth\" must be one size, not {}", to_string(depth));
    term indices = node[0].as(data_type::i64).unsqueezed(axis);
    if (node.opset >= 11) indices = (indices < 0).picks(indices + indices.size(depth[0]), indices);
    const term values = node.shaped("values", {2});
    const term is_on = indices.with("equal", indices.counting(depth[0], indices.rank() - axis - 1));
    return is_on.picks(values.part(0, 1, 2), values.part(0, 0, 1));
}

term decompose_eye_like(const call& node) {
    const term x = node[0];
    if (x.rank() != 2) refuse("it takes a matrix, got {}", to_string(x.shape()));
    const term diagonal = x.counting(x.shape()[1]) - x.counting(x.shape()[0], 1);
    return diagonal.with("equal", diagonal.size(node.integer("k"))).as(node.element_type("dtype", x.type()));
}

term decompose_center_crop_pad(const call& node) {
    const dim_list shape = node[0].shape();
    const integers axes = node.has("axes") ? node.axes(shape.size()) : axes_between(0, shape.size());
    const dim_list wanted = node.size_list("shape");
    if (wanted.size() != axes.size()) refuse("\"shape\" must have {} sizes, got {}", axes.size(), to_string(wanted));
    dim_list before(shape.size());
    dim_list after(shape.size());
    for (size_t i = 0; i < axes.size(); ++i) {
        const auto axis = static_cast<size_t>(axes[i]);
        const dim more = wanted[i] - shape[axis];
        before[axis] = select(is_less(more, 0), -(-more / 2), more / 2);
        after[axis] = more - before[axis];
    }
    return node[0].padded(before, after);
}

} // namespace

term checked_indices(const term& indices, const dim& length) { return indices.counting(length).taken(0, indices); }

term counted_from_start(const term& indices, const dim& length) {
    // It moves as far before the start, to be out of range too.
    return (indices < 0).picks(indices.with("max", -0x1p62) - indices.size(length), indices);
}

/// Notes for docs/onnx-operators.md:
/// - Scatter ScatterElements ScatterND TensorScatter: An index that is out of range is an error. Updates of one element
///   are applied in their order. `mean` takes no 64-bit integers.
/// - TopK: The results are always sorted, and NaN is the greatest. The host must know `K`.
/// - OneHot: The host must know `depth`.
/// - Col2Im CenterCropPad: The host must know `image_shape`, `block_shape` and `shape`.
std::vector<operator_row> indexing_operators() {
    const parameter x = in("data");
    const parameter reduction = attr("reduction", "none").from(16);
    const std::vector<parameter> elements{x, in("indices"), in("updates"), attr("axis", 0), reduction};
    return {
        {"Scatter", elements, decompose_scatter_elements},
        {"ScatterElements", elements, decompose_scatter_elements},
        {"ScatterND", {x, in("indices"), in("updates"), reduction}, decompose_scatter_nd},
        {"TensorScatter",
         {x, in("update"), optional_in("write_indices"), attr("axis", -2), attr("mode", "linear")},
         decompose_tensor_scatter},
        {"Col2Im", with_window({in("input"), in("image_shape"), in("block_shape"), attr("dilations", integers())}),
         decompose_col2im},
        {"TopK",
         {x, in("K").from(10), required_attr("k", 0).before(10), attr("axis", -1), attr("largest", 1).from(11),
          attr("sorted", 1).from(11)},
         decompose_top_k,
         2},
        {"ReverseSequence",
         {x, in("sequence_lens"), attr("batch_axis", 1), attr("time_axis", 0)},
         decompose_reverse_sequence},
        {"OneHot", {in("indices"), in("depth"), in("values"), attr("axis", -1)}, decompose_one_hot},
        {"EyeLike", {x, attr("dtype", 0), attr("k", 0)}, decompose_eye_like},
        {"CenterCropPad", {x, in("shape"), attr("axes", integers())}, decompose_center_crop_pad},
    };
}

} // namespace clgraft::primitives::onnx

// GridSample, AffineGrid, which makes its grids, and RoiAlign.
#include "inner_primitives.hpp"

#include "onnx/operators/call.hpp"

namespace clgraft::primitives::onnx {
namespace {

/// The elements that go into each sample, as [batch, samples, taps].
struct taps {
    term positions;
    term weights;
    term is_inside;
};

term cubic_weight(const term& distance) {
    constexpr double slope = -0.75;
    return (distance > 1)
        .picks((((distance - 5) * distance + 8) * distance - 4) * slope,
               ((slope + 2) * distance - (slope + 3)) * distance * distance + 1);
}

/// `coordinate` is [batch, samples, 1], and runs from -1 to 1 across the axis.
taps taps_along(const call& node, const term& coordinate, const dim& length, int count) {
    const bool aligned = node.flag("align_corners");
    const term size = coordinate.size(length);
    const term place = aligned ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
    const term held = place.with("max", -0x1p40).with("min", 0x1p40);
    const term base = held.of(count == 1 ? "round" : "floor");
    const term offsets = base.counting(count) - (count == 4 ? 1 : 0);
    const term distance = (held - base - offsets.as(base.type())).of("abs");
    term index = base.as(data_type::i64) + offsets;
    if (node.one_of("padding_mode", {"zeros", "border", "reflection"}) == "reflection") {
        const dim period = 2 * (aligned ? length - 1 : length);
        index = index.with("mod", index.size(period));
        index = index.with("min", index.size(aligned ? period : period - 1) - index);
    }
    const term within = index.with("max", 0).with("min", index.size(length - 1));
    return {within, count == 4 ? cubic_weight(distance) : 1 - distance, index.with("equal", within)};
}

/// Each tap of `a` with each of `b`.
term paired(const term& a, const std::string& mode, const term& b) {
    return a.unsqueezed(3)
        .with(mode, b.unsqueezed(2))
        .reshaped(a.shape().part(0, 2).append({a.shape()[2] * b.shape()[2]}));
}

term decompose_grid_sample(const call& node) {
    const term x = node[0];
    const dim_list sizes = x.shape();
    const size_t rank = x.rank();
    if (rank < 3 || node[1].rank() != rank || sizes.part(2, rank).product() == 0) {
        refuse("it takes [batch, channels, spatial...] with some elements and a grid of that rank, got {} and {}",
               to_string(sizes), to_string(node[1].shape()));
    }
    const dim_list samples = node[1].shape().part(1, rank - 1);
    const term grid = node.shaped("grid", dim_list{sizes[0]}.append(samples).append({rank - 2}))
                          .widened()
                          .reshaped({sizes[0], samples.product(), rank - 2});
    const std::string& mode = node.one_of("mode", {"nearest", "linear", "bilinear", "cubic", "bicubic"});
    const int count = mode == "nearest" ? 1 : mode.ends_with("linear") ? 2 : 4;
    // The grid names the last axis first.
    const auto along = [&](size_t axis) {
        return taps_along(node, grid.part(2, rank - axis - 1, rank - axis), sizes[axis], count);
    };
    taps all = along(2);
    for (size_t axis = 3; axis < rank; ++axis) {
        const taps next = along(axis);
        all = {paired(all.positions * all.positions.size(sizes[axis]), "sum", next.positions),
               paired(all.weights, "prod", next.weights), paired(all.is_inside, "and", next.is_inside)};
    }
    gather_nd rows;
    rows.batch_dims = 1;
    const term pixels = x.with_axis_moved(1, rank - 1).reshaped({sizes[0], sizes.part(2, rank).product(), sizes[1]});
    term values(node.builder, apply(node.builder, rows, {pixels.id(), all.positions.unsqueezed(3).id()}));
    if (count > 1) {
        const data_type real = x.type() == data_type::f64 ? x.type() : grid.type();
        values = values.as(real) * all.weights.as(real).unsqueezed(3);
    }
    if (node.get<std::string>("padding_mode") == "zeros")
        values = all.is_inside.unsqueezed(3).picks(values, values.number(0));
    if (count > 1) values = values.reduced("sum", {2}).as(x.type());
    return values.reshaped(dim_list{sizes[0]}.append(samples).append({sizes[1]})).with_axis_moved(rank - 1, 1);
}

term decompose_affine_grid(const call& node) {
    const dim_list sizes = node.size_list("size");
    if (sizes.size() != 4 && sizes.size() != 5) refuse("\"size\" must have 4 or 5 sizes, got {}", to_string(sizes));
    const size_t axes = sizes.size() - 2;
    const term theta = node.shaped("theta", {sizes[0], axes, axes + 1}).widened();
    const auto column = [&](size_t index) {
        return theta.part(2, index, index + 1).reshaped({sizes[0], axes}).unsqueezed(1, axes);
    };
    term grid = column(axes);
    for (size_t index = 0; index < axes; ++index) {
        const dim& length = sizes[sizes.size() - index - 1];
        const term from_middle = theta.counting(length, index + 1).as(theta.type()) * 2 - theta.size(length - 1);
        grid = grid + column(index) * (from_middle / theta.size(max(length - (node.flag("align_corners") ? 1 : 0), 1)));
    }
    return grid.as(node[0].type());
}

value_id decompose_roi_align(const call& node) {
    const dim_list images = node[0].shape();
    if (images.size() != 4 || images[2] * images[3] == 0 || node[2].rank() != 1)
        refuse(
            "it takes images [batch, channels, height, width] with some pixels, and a list of indices; got {} and {}",
            to_string(images), to_string(node[2].shape()));
    const region_align described{node.integer("output_height"),
                                 node.integer("output_width"),
                                 node.integer("sampling_ratio"),
                                 node.real("spatial_scale"),
                                 node.opset >= 16 && node.one_of("coordinate_transformation_mode",
                                                                 {"half_pixel", "output_half_pixel"}) == "half_pixel",
                                 node.one_of("mode", {"avg", "max"}) == "max"};
    if (described.height < 1 || described.width < 1 || described.samples < 0 || described.samples > 65536)
        refuse("the output's sides must be positive, and \"sampling_ratio\" from 0 to 65536");
    const term owners = checked_indices(counted_from_start(node[2].as(data_type::i64), images[0]), images[0]);
    return apply(node.builder, described,
                 {node.inputs[0], node.shaped("rois", {owners.shape()[0], 4}).id(), owners.id()});
}

} // namespace

/// Notes for docs/onnx-operators.md:
/// - GridSample AffineGrid: An axis of one element has the coordinate 0, as in PyTorch. The host must know `size`.
/// - RoiAlign: A batch index that is out of range is an error. A region with over 65,536 samples along a cell's side
///   gives NaN.
std::vector<operator_row> sampling_operators() {
    const parameter align_corners = attr("align_corners", 0);
    return {
        {"GridSample",
         {in("X"), in("grid"), align_corners, attr("mode", "linear"), attr("padding_mode", "zeros")},
         decompose_grid_sample},
        {"AffineGrid", {in("theta"), in("size"), align_corners}, decompose_affine_grid},
        {"RoiAlign",
         {in("X"), in("rois"), in("batch_indices"), attr("coordinate_transformation_mode", "half_pixel").from(16),
          attr("mode", "avg"), attr("output_height", 1), attr("output_width", 1), attr("sampling_ratio", 0),
          attr("spatial_scale", 1.0)},
         decompose_roi_align},
    };
}

} // namespace clgraft::primitives::onnx

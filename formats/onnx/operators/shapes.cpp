// The operators that make tensors, or move their elements.
#include "ir/layouts.hpp"
#include "onnx/operators/call.hpp"
#include "unit_kernel.hpp"

#include <numeric>

namespace clgraft::primitives::onnx {
namespace {

/// Range is always worked out on the host.
constexpr int64_t max_range_count = int64_t{1} << 27;

value_id tensor_attribute(const call& node) {
    if (!node.has("value") || !node.has("value_layout")) refuse(R"("value" and "value_layout" go together)");
    return node.builder.add(core::make_constant(node.get<layout>("value_layout"), node.get<blob>("value")));
}

value_id decompose_constant(const call& node) {
    value_list given;
    const auto add = [&](std::string_view name, data_type type, bool is_list, const auto& values) {
        if (node.has(name))
            given.push_back(
                node.builder.add(make_tensor(type, is_list ? integers{std::ssize(values)} : integers(), values)));
    };
    if (node.has("value") || node.has("value_layout")) given.push_back(tensor_attribute(node));
    add("value_int", data_type::i64, false, integers{node.integer("value_int")});
    add("value_ints", data_type::i64, true, node.integer_list("value_ints"));
    add("value_float", data_type::f32, false, reals{node.real("value_float")});
    add("value_floats", data_type::f32, true, node.real_list("value_floats"));
    if (given.size() != 1) refuse("it takes one value attribute, got {}", given.size());
    return given.front();
}

value_id decompose_constant_of_shape(const call& node) {
    const bool is_given = node.has("value") || node.has("value_layout");
    const value_id value = is_given ? tensor_attribute(node) : scalar(node.builder, data_type::f32, 0);
    if (node.layout_of(value).count() != 1)
        refuse("\"value\" must have one element, got {}", to_string(node.layout_of(value)));
    return expand(node.builder, node.builder.reshape(value, {}), node.size_list("input"));
}

value_id decompose_shape(const call& node) {
    const dim_list dims = node.dims(node.inputs[0]);
    const int64_t rank = std::ssize(dims);
    const auto clamped = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
    const int64_t start = clamped(node.integer("start"));
    const int64_t end = std::max(start, node.has("end") ? clamped(node.integer("end")) : rank);
    return node.builder.add_elements({data_type::i64, {end - start}}, {dims.begin() + start, dims.begin() + end});
}

size_t range_count(double count) {
    if (!(count <= max_range_count)) refuse("the range has {} elements; the most is {}", count, max_range_count);
    return count > 0 ? static_cast<size_t>(count) : 0;
}

/// For a range whose bounds follow from the dimensions. Nothing for any other.
std::optional<value_id> range_of_sizes(const call& node, data_type type) {
    dim_list given;
    for (const value_id id : node.inputs) given.append(node.builder.listed_elements(id).value_or(dim_list(2)));
    if (given.size() != 3 || given.is_fixed() || !given[2].is_fixed() || given[2] == 0) return {};
    const dim count =
        max(given[2] > 0 ? ceil_div(given[1] - given[0], given[2]) : ceil_div(given[0] - given[1], -given[2]), 0);
    if (count > max_range_count) refuse("the range has {} elements; the most is {}", count, max_range_count);
    const auto count_up = [](const constant_list& /*operands*/, const layout& result, const integers& sizes) {
        integers values(static_cast<size_t>(result.count()));
        for (size_t i = 0; i < values.size(); ++i) values[i] = sizes[0] + static_cast<int64_t>(i) * sizes[1];
        return make_tensor(result.data_type, result.dims(), values);
    };
    return node.builder.add({type, {count}}, {{}, {given[0], given[2]}, count_up});
}

value_id decompose_range(const call& node) {
    const data_type type = node.type(node.inputs[0]);
    if (node.type(node.inputs[1]) != type || node.type(node.inputs[2]) != type)
        refuse("start, limit and delta must have one type");
    if (is_narrow_float(type)) node.require_f32_stash();
    if (const std::optional<value_id> made = range_of_sizes(node, type)) return *made;
    if (node.real("delta") == 0) refuse("\"delta\" is zero");
    if (is_floating(type)) {
        const double start = node.real("start");
        const double delta = node.real("delta");
        const double distance = node.real("limit") - start;
        reals values(
            range_count(std::ceil((type == data_type::f64 ? distance : static_cast<float>(distance)) / delta)));
        for (size_t i = 0; i < values.size(); ++i) values[i] = start + static_cast<double>(i) * delta;
        return node.builder.add(make_tensor(type, {std::ssize(values)}, values));
    }
    // The distance may not fit a signed integer.
    const bool rises = node.integer("delta") > 0;
    const bool is_empty =
        rises ? node.integer("limit") <= node.integer("start") : node.integer("limit") >= node.integer("start");
    const auto start = static_cast<uint64_t>(node.integer("start"));
    const auto delta = static_cast<uint64_t>(node.integer("delta"));
    const uint64_t distance = static_cast<uint64_t>(node.integer("limit")) - start;
    const uint64_t last = rises ? (distance - 1) / delta : (0 - distance - 1) / (0 - delta);
    integers values(is_empty ? 0 : range_count(static_cast<double>(last) + 1));
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int64_t>(start + i * delta);
    return node.builder.add(make_tensor(type, {std::ssize(values)}, values));
}

value_list decompose_dropout(const call& node) {
    const value_id x = node.inputs[0];
    if (node.has("training_mode") && node.flag("training_mode") && node.real("ratio") != 0)
        core::fail(status::unsupported,
                   "training mode drops elements at random, and is supported only with a ratio of 0");
    if (node.output_count == 1) return {x};
    const value_id one = scalar(node.builder, node.opset < 10 ? node.type(x) : data_type::boolean, 1);
    return {x, expand(node.builder, one, node.dims(x))};
}

value_id decompose_reshape(const call& node) {
    const dim_list dims = node.dims(node.inputs[0]);
    dim_list shape = node.size_list("shape");
    const bool copies_zeros = !node.flag("allowzero");
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (!copies_zeros || !(shape[axis] == 0)) continue;
        if (axis >= dims.size()) {
            refuse("a 0 in the shape {} copies axis {}, which {} does not have", to_string(shape), axis,
                   to_string(dims));
        }
        shape[axis] = dims[axis];
    }
    reshape described;
    described.shape = node.builder.quote(shape);
    return apply(node.builder, described, {node.inputs[0]});
}

value_id decompose_flatten(const call& node) {
    const size_t rank = node.rank(node.inputs[0]);
    const int64_t axis = node.integer("axis");
    return as_matrix(node.builder, node.inputs[0], std::cmp_equal(axis, rank) ? rank : checked_axis(axis, rank));
}

value_id decompose_squeeze(const call& node) {
    const dim_list dims = node.dims(node.inputs[0]);
    const integers axes = node.axes(dims.size());
    if (node.builder.only_infers() && node.builder.setup().trace->has_guess())
        return node.builder.add_input({node.type(node.inputs[0]), dim_list(dims.size() - axes.size())});
    dim_list shape;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
        const bool is_named = std::count(axes.begin(), axes.end(), static_cast<int64_t>(axis)) != 0;
        if (is_named && dims[axis] != 1) refuse("axis {} of {} must have one element", axis, to_string(dims));
        if (axes.empty() ? node.builder.as_rank(is_equal(dims[axis], 1)) == 0 : !is_named) shape.push_back(dims[axis]);
    }
    return node.builder.reshape(node.inputs[0], shape);
}

value_id decompose_unsqueeze(const call& node) {
    dim_list shape = node.dims(node.inputs[0]);
    integers axes = node.axes(shape.size() + node.integer_list("axes").size());
    std::sort(axes.begin(), axes.end());
    for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
    return node.builder.reshape(node.inputs[0], shape);
}

value_id transposed(lowering& builder, value_id source, const integers& axes) {
    return term(builder, source).permuted(axes).id();
}

value_id decompose_blocks(const call& node, bool to_space) {
    lowering& builder = node.builder;
    const value_id x = node.inputs[0];
    const dim_list dims = node.dims(x);
    const int64_t block = node.integer("blocksize");
    const bool depth_first = node.one_of("mode", {"DCR", "CRD"}) == "DCR";
    if (dims.size() != 4) refuse("it takes [batch, channels, height, width], got {}", to_string(dims));
    if (block < 1 || block > std::numeric_limits<int16_t>::max())
        refuse("\"blocksize\" is from 1 to 32767, not {}", block);
    if (to_space ? dims[1] % (block * block) != 0 : dims[2] % block != 0 || dims[3] % block != 0)
        refuse("blocks of {0} by {0} do not divide {1}", block, to_string(dims));
    const auto [batch, channels, height, width] = std::array{dims[0], dims[1], dims[2], dims[3]};
    if (to_space) {
        const dim left = channels / (block * block);
        const value_id split = builder.reshape(x, depth_first ? dim_list{batch, block, block, left, height, width}
                                                              : dim_list{batch, left, block, block, height, width});
        const value_id moved =
            transposed(builder, split, depth_first ? integers{0, 3, 4, 1, 5, 2} : integers{0, 1, 4, 2, 5, 3});
        return builder.reshape(moved, {batch, left, height * block, width * block});
    }
    const value_id split = builder.reshape(x, {batch, channels, height / block, block, width / block, block});
    const value_id moved =
        transposed(builder, split, depth_first ? integers{0, 3, 5, 1, 2, 4} : integers{0, 1, 3, 5, 2, 4});
    return builder.reshape(moved, {batch, channels * block * block, height / block, width / block});
}

/// For the built-ins whose one field is an axis.
template <class Primitive>
value_id along_axis(const call& node) {
    Primitive described;
    described.axis = node.integer("axis");
    return compute(node.builder, described, node.inputs);
}

dim_list split_sizes(const call& node, const dim& length) {
    const auto parts = static_cast<int64_t>(node.output_count);
    dim_list sizes = node.size_list("split");
    if (node.has("num_outputs")) {
        if (!sizes.empty()) refuse(R"(it has both "split" and "num_outputs")");
        if (node.integer("num_outputs") != parts)
            refuse("\"num_outputs\" is {}, but the node has {} outputs", node.integer("num_outputs"), parts);
    } else if (sizes.empty() && length % parts != 0) {
        refuse("an axis of {} elements does not split into {} equal parts", length, parts);
    }
    if (sizes.empty()) {
        sizes.assign(node.output_count, ceil_div(length, parts));
        sizes.back() = length - sizes.front() * (parts - 1);
    }
    const auto is_outside = [&](const dim& size) { return size < 0 || size > length; };
    if (sizes.size() != node.output_count || std::ranges::any_of(sizes, is_outside) ||
        std::accumulate(sizes.begin(), sizes.end(), dim(0)) != length) {
        refuse("the sizes {} must be {} that add up to {}, none of them negative", to_string(sizes), parts, length);
    }
    return sizes;
}

value_list decompose_split(const call& node) {
    const dim_list dims = node.dims(node.inputs[0]);
    slice part;
    part.axes = {node.integer("axis")};
    value_list results;
    dim end = 0;
    for (const dim& size : split_sizes(node, dims[checked_axis(part.axes[0], dims.size())])) {
        part.starts = node.builder.quote({end});
        part.ends = node.builder.quote({end += size});
        results.push_back(compute(node.builder, part, {node.inputs[0]}));
    }
    return results;
}

value_id decompose_slice(const call& node) {
    const dim_list dims = node.dims(node.inputs[0]);
    slice described;
    described.axes = node.axes(dims.size());
    dim_list starts = node.size_list("starts");
    described.ends = node.builder.quote(node.size_list("ends"));
    described.steps = node.integer_list("steps");
    // Going backwards from before the first element, ONNX takes that element, where Python takes none.
    for (size_t i = 0; i < std::min({starts.size(), described.steps.size(), dims.size()}); ++i) {
        const dim& size = dims[i < described.axes.size() ? static_cast<size_t>(described.axes[i]) : i];
        if (described.steps[i] < 0) starts[i] = select(is_less(starts[i], -size), 0, starts[i]);
    }
    described.starts = node.builder.quote(starts);
    return compute(node.builder, described, {node.inputs[0]});
}

value_id decompose_gather_nd(const call& node) {
    gather_nd described;
    described.batch_dims = node.integer("batch_dims");
    return compute(node.builder, described, node.inputs);
}

value_id decompose_tile(const call& node) {
    tile described;
    described.repeats = node.builder.quote(node.size_list("repeats"));
    return compute(node.builder, described, {node.inputs[0]});
}

value_id decompose_trilu(const call& node) {
    triangle described;
    described.upper = node.flag("upper");
    described.diagonal = node.has("k") ? node.integer("k") : 0;
    return compute(node.builder, described, {node.inputs[0]});
}

/// The axes that Pad and Resize work on: those that are named, or all.
integers named_or_all_axes(const call& node, size_t rank) {
    return node.has("axes") ? node.axes(rank) : axes_between(0, rank);
}

/// Puts the entries of a list for some axes among those for all. It may hold several such runs, one after another.
template <class List>
List spread(std::string_view name, const List& given, const integers& axes, List all, size_t runs = 1) {
    if (given.size() != axes.size() * runs)
        refuse("\"{}\" must have {} elements for {} axes, got {}", name, axes.size() * runs, axes.size(), given.size());
    for (size_t i = 0; i < given.size(); ++i)
        all[i / axes.size() * (all.size() / runs) + static_cast<size_t>(axes[i % axes.size()])] = given[i];
    return all;
}

value_id decompose_pad(const call& node) {
    const size_t rank = node.rank(node.inputs[0]);
    const dim_list pads = spread("pads", node.size_list("pads"), named_or_all_axes(node, rank), dim_list(2 * rank), 2);
    pad described;
    described.pads_begin = node.builder.quote(pads.part(0, rank));
    described.pads_end = node.builder.quote(pads.part(rank, 2 * rank));
    described.mode = node.one_of("mode", {"constant", "reflect", "edge", "wrap"});
    value_list inputs{node.inputs[0]};
    if (described.mode == "constant") {
        described.value = node.real("value");
        if (const auto value = node.input("constant_value"); value && !(node.layout_of(*value).count() == 0))
            inputs.push_back(*value);
    }
    return apply(node.builder, described, inputs);
}

/// Sets the output shape, and the scales where they are not just the ratios of the shapes.
void set_resized_shape(const call& node, const dim_list& dims, const integers& axes, resample& described) {
    const reals scales = node.real_list("scales");
    const dim_list sizes = node.size_list("sizes");
    const std::string policy =
        node.opset < 18 ? "stretch" : node.one_of("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (scales.empty() == sizes.empty()) refuse(R"(it takes either "scales" or "sizes")");
    dim_list shape = sizes.empty() ? dims : spread("sizes", sizes, axes, dims);
    if (!scales.empty()) {
        described.scales = spread("scales", scales, axes, reals(dims.size(), 1));
    } else if (policy != "stretch") {
        reals ratios;
        for (const int64_t axis : axes) {
            const auto at = static_cast<size_t>(axis);
            ratios.push_back(static_cast<double>(shape[at].value()) / static_cast<double>(dims[at].value()));
        }
        const auto [least, most] = std::minmax_element(ratios.begin(), ratios.end());
        described.scales =
            spread("sizes", reals(axes.size(), policy == "not_larger" ? *least : *most), axes, reals(dims.size(), 1));
    }
    for (size_t axis = 0; axis < described.scales.size(); ++axis) {
        const double scale = described.scales[axis];
        if (scale == 1 && sizes.empty()) continue;
        if (!dims[axis].has_value()) {
            shape[axis] = scaled_size(node.builder, dims[axis], scale);
            continue;
        }
        // The product is an f32, so that 10 times 0.7 is 7.
        const double scaled = static_cast<float>(scale * static_cast<double>(dims[axis].value()));
        const auto size = core::checked_cast<int64_t>(std::floor(sizes.empty() ? scaled : scaled + 0.5));
        if (!(scale > 0) || !size) refuse("axis {} of {} cannot be scaled by {}", axis, to_string(dims), scale);
        shape[axis] = *size;
    }
    described.sizes = node.builder.quote(shape);
}

/// Opset 10 takes the element before a position on an axis that grows, and the one after it on an axis that shrinks.
value_id resize_as_in_opset_10(const call& node, resample described) {
    value_id x = node.inputs[0];
    described.mode = node.one_of("mode", {"nearest", "linear"});
    described.coordinates = "asymmetric";
    described.rounding = "floor";
    resample shrink = described;
    shrink.rounding = "ceil";
    bool shrinks = false;
    for (size_t axis = 0; described.mode == "nearest" && axis < described.scales.size(); ++axis) {
        if (described.scales[axis] < 1) {
            described.scales[axis] = 1;
            shrinks = true;
        } else {
            shrink.scales[axis] = 1;
            shrink.sizes[axis] = node.builder.quote({node.dims(x)[axis]}).front();
        }
    }
    if (shrinks) x = apply(node.builder, shrink, {x});
    return apply(node.builder, described, {x});
}

value_id decompose_resize(const call& node) {
    const dim_list dims = node.dims(node.inputs[0]);
    const integers axes = named_or_all_axes(node, dims.size());
    resample described;
    set_resized_shape(node, dims, axes, described);
    if (node.opset < 11) return resize_as_in_opset_10(node, described);
    described.mode = node.one_of("mode", {"nearest", "linear", "cubic"});
    described.coordinates = node.one_of("coordinate_transformation_mode",
                                        {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                         "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
    described.rounding = node.one_of("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    described.cubic_coefficient = node.real("cubic_coeff_a");
    described.exclude_outside = node.flag("exclude_outside");
    described.antialias = node.flag("antialias");
    if (described.coordinates == "tf_crop_and_resize") {
        reals whole(dims.size(), 0);
        whole.resize(2 * dims.size(), 1);
        described.region = spread("roi", node.real_list("roi"), axes, whole, 2);
        described.outside_value = node.real("extrapolation_value");
    }
    return apply(node.builder, described, {node.inputs[0]});
}

} // namespace

value_id as_matrix(lowering& builder, value_id source, size_t axis) {
    const dim_list dims = builder.layout_of(source).shape;
    return builder.reshape(source, {dims.part(0, axis).product(), dims.part(axis, dims.size()).product()});
}

/// Notes for docs/onnx-operators.md:
/// - Constant: It takes no sparse tensors or strings.
/// - ConstantOfShape Range: The host must know all inputs. A range has at most 2^27 elements.
/// - Dropout: Training mode needs a ratio of 0. The host must know `training_mode`, and then `ratio`.
/// - Reshape Flatten Squeeze Unsqueeze Transpose Identity: They copy nothing where the memory order allows it. The host
///   must know `shape` and `axes`.
/// - Split: It must name its last output. The host must know `split`.
/// - Slice: The host must know `starts`, `ends`, `axes` and `steps`. A slice to `INT64_MAX` with a step of -1 is empty,
///   as in ONNX. ONNX Runtime's is reversed.
/// - Gather GatherElements GatherND: An index that is out of range is an error.
/// - Expand Tile Trilu Pad: The host must know `shape`, `repeats`, `k`, `pads` and `axes`.
/// - Resize Upsample: An output size is the f32 product of the size and the scale, rounded down. Linear resizing of u8
///   rounds, as in ONNX, where ONNX Runtime truncates. The host must know `roi`, `scales` and `sizes`.
std::vector<operator_row> shape_operators() {
    const parameter x = in("data");
    const parameter value = attr("value", blob());
    const parameter value_layout = attr("value_layout", layout());
    const parameter blocksize = required_attr("blocksize", 0);
    return {
        {"Constant",
         {value, value_layout, attr("value_int", 0).from(12), attr("value_ints", integers()).from(12),
          attr("value_float", 0.0).from(12), attr("value_floats", reals()).from(12)},
         decompose_constant},
        {"ConstantOfShape", {in("input"), value, value_layout}, decompose_constant_of_shape},
        {"Shape", {x, attr("start", 0).from(15), attr("end", 0).from(15)}, decompose_shape},
        {"Size",
         {x},
         [](const call& node) {
             return node.builder.add_elements({data_type::i64, {}}, {node.layout_of(node.inputs[0]).count()});
         }},
        {"Range", {in("start"), in("limit"), in("delta"), attr("stash_type", 1).from(27)}, decompose_range},
        {"Identity", {x}, [](const call& node) { return node.inputs[0]; }},
        {"Dropout",
         {x, optional_in("ratio").from(12), optional_in("training_mode").from(12), attr("ratio", 0.5).before(12),
          attr("seed", 0).from(12)},
         decompose_dropout,
         2},
        {"Reshape", {x, in("shape"), attr("allowzero", 0).from(14)}, decompose_reshape},
        {"Flatten", {x, attr("axis", 1)}, decompose_flatten},
        {"Squeeze", {x, optional_in("axes").from(13), attr("axes", integers()).before(13)}, decompose_squeeze},
        {"Unsqueeze", {x, in("axes").from(13), required_attr("axes", integers()).before(13)}, decompose_unsqueeze},
        {"Transpose",
         {x, attr("perm", integers())},
         [](const call& node) { return transposed(node.builder, node.inputs[0], node.integer_list("perm")); }},
        {"DepthToSpace",
         {x, blocksize, attr("mode", "DCR").from(11)},
         [](const call& node) { return decompose_blocks(node, true); }},
        {"SpaceToDepth",
         {x, blocksize, attr("mode", "DCR").from(28)},
         [](const call& node) { return decompose_blocks(node, false); }},
        {"Concat", {any_inputs(), required_attr("axis", 0)}, along_axis<concatenation>},
        {"Split",
         {x, optional_in("split").from(13), attr("axis", 0), attr("split", integers()).before(13),
          attr("num_outputs", 0).from(18)},
         decompose_split,
         std::numeric_limits<size_t>::max()},
        {"Slice",
         {x, in("starts").from(10), in("ends").from(10), optional_in("axes").from(10), optional_in("steps").from(10),
          required_attr("starts", integers()).before(10), required_attr("ends", integers()).before(10),
          attr("axes", integers()).before(10)},
         decompose_slice},
        {"Gather", {x, in("indices"), attr("axis", 0)}, along_axis<gather>},
        {"GatherElements", {x, in("indices"), attr("axis", 0)}, along_axis<gather_elements>},
        {"GatherND", {x, in("indices"), attr("batch_dims", 0).from(12)}, decompose_gather_nd},
        {"Expand",
         {x, in("shape")},
         [](const call& node) { return expand(node.builder, node.inputs[0], node.size_list("shape")); }},
        {"Tile", {x, in("repeats")}, decompose_tile},
        {"Trilu", {x, optional_in("k"), attr("upper", 1)}, decompose_trilu},
        {"Pad",
         {x, in("pads").from(11), optional_in("constant_value").from(11), optional_in("axes").from(18),
          attr("mode", "constant"), required_attr("pads", integers()).before(11), attr("value", 0.0).before(11)},
         decompose_pad},
        {"Upsample",
         {in("X"), in("scales").from(9), required_attr("scales", reals()).before(9), attr("mode", "nearest")},
         decompose_resize},
        {"Resize",
         {in("X"), optional_in("roi").from(11), optional_in("scales"), optional_in("sizes").from(11),
          attr("mode", "nearest"), attr("coordinate_transformation_mode", "half_pixel").from(11),
          attr("nearest_mode", "round_prefer_floor").from(11), attr("cubic_coeff_a", -0.75).from(11),
          attr("exclude_outside", 0).from(11), attr("extrapolation_value", 0.0).from(11), attr("antialias", 0).from(18),
          attr("axes", integers()).from(18), attr("keep_aspect_ratio_policy", "stretch").from(18)},
         decompose_resize},
    };
}

} // namespace clgraft::primitives::onnx

// slice, broadcast, tile and pad, which are all one strided copy; and concatenation.
#include "movement/shares.hpp"

namespace clgraft::primitives {
namespace {

/// In the order of the kernel's modes.
enum class margin { constant, edge, reflect, wrap };

/// Place p along this axis of the output is element p - before of the view, which has `length` of them.
struct copied_axis {
    dim size = 1;
    dim before = 0;
    dim length = 1;
    dim stride = 0;

    bool is_whole() const { return before == 0 && length == size; }
    bool operator==(const copied_axis&) const = default;
};

struct strided_copy {
    /// At first, a copy of the whole tensor.
    strided_copy(const lowering& builder, value_id id) : source(id), input(builder.layout_of(id)), order(input.order) {
        const dim_list pitches = input.pitches();
        for (const dim& size : input.shape) axes.push_back({size, 0, size, pitches[axes.size()]});
    }

    value_id source;
    tensor_layout input;
    axis_order order;
    dim offset = input.offset();
    /// In the output's logical order.
    std::vector<copied_axis> axes;
    margin mode = margin::constant;
    int64_t filler_bits = 0;
    std::optional<value_id> filler_tensor;
};

/// Innermost first, and as few as can be, so that the rows are long.
std::vector<copied_axis> merged_axes(const strided_copy& copy, const tensor_layout& output) {
    const bool margins_merge = copy.mode == margin::constant || copy.mode == margin::wrap;
    const std::vector<int64_t> order = output.memory_order();
    std::vector<copied_axis> merged;
    for (auto next = order.rbegin(); next != order.rend(); ++next) {
        copied_axis axis = copy.axes[static_cast<size_t>(*next)];
        if (axis.length == 1 && copy.mode != margin::constant) axis = {axis.size, 0, axis.size, 0};
        if (axis.size == 1 && axis.is_whole()) continue;
        if (merged.empty() || !merged.back().is_whole() || axis.stride != merged.back().stride * merged.back().size ||
            !(margins_merge || axis.is_whole())) {
            merged.push_back(axis);
            continue;
        }
        const copied_axis inner = merged.back();
        merged.back() = {axis.size * inner.size, axis.before * inner.size, axis.length * inner.size, inner.stride};
    }
    // A row that only repeats is quicker as several rows.
    if (copy.mode == margin::wrap && !merged.empty() && merged.size() < max_rank) {
        const copied_axis row = merged.front();
        if (row.before == 0 && row.size > row.length && row.size % row.length == 0) {
            merged.front() = {row.size / row.length, 0, row.size / row.length, 0};
            merged.insert(merged.begin(), {row.length, 0, row.length, row.stride});
        }
    }
    return merged;
}

value_id add_copy(lowering& builder, const strided_copy& copy) {
    if (copy.axes == strided_copy(builder, copy.source).axes && copy.offset == copy.input.offset()) return copy.source;
    tensor_layout output(copy.input.data_type, {}, copy.order);
    for (const copied_axis& axis : copy.axes) output.shape.emplace_back(axis.size);
    output = core::normalised(output);

    std::vector<copied_axis> axes = output.count() != 0 ? merged_axes(copy, output) : std::vector<copied_axis>();
    dim_list sizes{copy.filler_tensor ? 1 : 0, static_cast<int64_t>(copy.mode), std::ssize(axes), copy.offset};
    axes.resize(max_rank);
    for (const copied_axis& axis : axes) sizes.insert(sizes.end(), {axis.size, axis.before, axis.length, axis.stride});
    unit_kernel kernel(builder, "strided_copy.cl", "unit_strided_copy");
    kernel.input_bits(copy.source).input_bits(copy.filler_tensor.value_or(copy.source)).output_bits(output);
    kernel.longs({copy.filler_bits});
    const dim width = axes.front().size;
    return launch_shares(builder, kernel, sizes, {output.count() / width, width}, copy.input.padded_count());
}

struct sliced_axis {
    dim first = 0;
    dim size = 0;
    int64_t step = 1;
};

sliced_axis slice_range(const dim& size, const dim& start, const dim& end, int64_t step) {
    const auto place = [&](const dim& given) {
        // Only a number is ever so large that the sum would overflow.
        const dim from_start = given.is_fixed() && given >= 0 ? given : select(is_less(given, 0), given + size, given);
        return step > 0 ? clamp(from_start, 0, size) : clamp(from_start, -1, size - 1);
    };
    const dim distance = max(step > 0 ? place(end) - place(start) : place(start) - place(end), 0);
    // No axis is as long as the longest step.
    const int64_t stride = step > 0 ? step : -std::max(step, -std::numeric_limits<int64_t>::max());
    return {place(start), (distance - 1) / stride + 1, step};
}

/// For each axis of the input.
std::vector<sliced_axis> sliced_axes(const slice& described, const lowering& builder, const value_list& inputs) {
    const size_t count = described.starts.size();
    const auto require_length = [&](std::string_view attribute, size_t given) {
        if (given != count) refuse("it has {} starts, but {} {}", count, given, attribute);
    };
    require_length("ends", described.ends.size());
    if (!described.axes.empty()) require_length("axes", described.axes.size());
    if (!described.steps.empty()) require_length("steps", described.steps.size());
    std::vector<sliced_axis> axes;
    for (const dim& size : builder.layout_of(inputs.front()).shape) axes.push_back({0, size});
    std::vector<bool> is_sliced(axes.size());
    for (size_t i = 0; i < count; ++i) {
        const size_t index =
            checked_axis(described.axes.empty() ? static_cast<int64_t>(i) : described.axes[i], axes.size());
        if (is_sliced[index]) refuse("axis {} is given twice", index);
        is_sliced[index] = true;
        const int64_t step = described.steps.empty() ? 1 : described.steps[i];
        if (step == 0) refuse("the step for axis {} is zero", index);
        axes[index] = slice_range(axes[index].size, builder.evaluate(described.starts[i], inputs),
                                  builder.evaluate(described.ends[i], inputs), step);
    }
    return axes;
}

/// Whether a slice is better read where it lies. The generated kernels are slow on short rows.
bool suits_window(const tensor_layout& input, const std::vector<sliced_axis>& axes) {
    constexpr int64_t shortest_row = 16;
    if (std::ranges::any_of(axes, [](const sliced_axis& axis) { return axis.step != 1; })) return false;
    const std::vector<int64_t> order = input.memory_order();
    dim row = 1;
    for (auto next = order.rbegin(); next != order.rend(); ++next) {
        const auto axis = static_cast<size_t>(*next);
        row *= axes[axis].size;
        if (row >= shortest_row) return true;
        if (axes[axis].size != input.shape[axis]) break;
    }
    return false;
}

dim_list pads_of(std::string_view attribute, const expr_list& given, const lowering& builder,
                 const value_list& inputs) {
    const tensor_layout input = builder.layout_of(inputs.front());
    if (given.empty()) return dim_list(input.rank());
    require_one_for_each_axis(attribute, given.size(), input);
    return builder.evaluate(given, inputs);
}

margin margin_of(const pad& described) {
    return static_cast<margin>(position_among("mode", described.mode, {"constant", "edge", "reflect", "wrap"}));
}

/// What negative pads leave of an axis: the elements that they cut from its start, and the rest.
std::pair<dim, dim> left_by(const dim& begin, const dim& end, const dim& length) {
    const dim cut_before = -clamp(begin, -length, 0);
    return {cut_before, length - cut_before + clamp(end, cut_before - length, 0)};
}

/// Where the input's rows would also be the rows of a dense output, that costs nothing and suits more readers.
axis_order broadcast_order(const tensor_layout& input, const dim_list& shape) {
    const auto added = std::ssize(shape) - std::ssize(input.shape);
    axis_order order = std::vector<int64_t>(static_cast<size_t>(added));
    std::iota(order.begin(), order.end(), 0);
    int64_t innermost = std::ssize(shape) - 1;
    for (const int64_t axis : input.memory_order()) {
        order.push_back(added + axis);
        if (input.shape[static_cast<size_t>(axis)] != 1) innermost = added + axis;
    }
    return innermost == std::ssize(shape) - 1 ? axis_order() : order;
}

constexpr size_t parts_per_launch = 16;

/// The parts have one order, and no padding.
value_id join(lowering& builder, const value_list& parts, size_t axis) {
    if (parts.size() == 1) return parts.front();
    if (parts.size() > parts_per_launch) {
        value_list joined;
        for (size_t first = 0; first < parts.size(); first += parts_per_launch) {
            const auto group = std::span(parts).subspan(first, std::min(parts_per_launch, parts.size() - first));
            joined.push_back(join(builder, {group.begin(), group.end()}, axis));
        }
        return join(builder, joined, axis);
    }
    tensor_layout output = builder.layout_of(parts.front());
    const around_axis around(output, axis);
    unit_kernel kernel(builder, "concatenate.cl", "unit_concatenate");
    dim_list sizes{std::ssize(parts)};
    dim length = 0;
    for (size_t i = 0; i < parts_per_launch; ++i) {
        const dim own = i < parts.size() ? builder.layout_of(parts[i]).shape[axis] : 0;
        kernel.input_bits(i < parts.size() ? parts[i] : parts.front());
        sizes.push_back(own * around.inner);
        length += own;
    }
    output.shape[axis] = length;
    kernel.output_bits(core::normalised(output));
    return launch_shares(builder, kernel, sizes, {around.outer, length * around.inner}, 0);
}

/// Writes only the new part, after a tensor that can grow where it lies.
value_id append(lowering& builder, value_id kept, value_id added, const tensor_layout& result) {
    const tensor_layout before = builder.layout_of(kept);
    const dim count = builder.layout_of(added).count();
    const int64_t group = items_per_group(builder, 128);
    const int64_t share = is_cpu(builder) ? 1 << 16 : 4 * group;
    unit_kernel kernel(builder, "append.cl", "unit_append");
    kernel.input_bits(builder.arrange(added, before.order)).output_bits({result.data_type, result.shape, before.order});
    kernel.starting_as(kept).define("GROUP", group).longs({before.count(), count, share});
    return kernel.launch(ceil_div(count, share), group).front();
}

} // namespace

tensor_layout infer(const slice& described, const lowering& builder, const value_list& inputs) {
    tensor_layout result(builder.layout_of(inputs.front()).data_type, {});
    for (const sliced_axis& axis : sliced_axes(described, builder, inputs)) result.shape.push_back(axis.size);
    return result;
}

value_id lower(const slice& described, lowering& builder, const value_list& inputs, const tensor_layout& result) {
    const std::vector<sliced_axis> axes = sliced_axes(described, builder, inputs);
    strided_copy copy(builder, inputs.front());
    const bool is_empty = result.count() == 0;
    dim_list firsts;
    for (size_t i = 0; i < axes.size(); ++i) {
        const auto& [first, size, step] = axes[i];
        const dim stride = copy.axes[i].stride;
        firsts.push_back(is_empty ? 0 : first);
        copy.offset += firsts.back() * stride;
        // A step that is never taken may be huge.
        copy.axes[i] = {size, 0, size, step != 1 && size > 1 ? stride * step : stride};
    }
    if (!is_empty && suits_window(copy.input, axes)) return builder.window(copy.source, firsts, result.shape);
    return add_copy(builder, copy);
}

tensor_layout infer(const broadcast& described, const lowering& builder, const value_list& inputs) {
    const tensor_layout input = builder.layout_of(inputs.front());
    const tensor_layout wanted = core::normalised({input.data_type, builder.evaluate(described.shape, inputs)});
    return core::normalised({input.data_type, core::broadcast_shape(std::array{input, wanted})});
}

value_id lower(const broadcast& /*described*/, lowering& builder, const value_list& inputs,
               const tensor_layout& result) {
    strided_copy copy(builder, inputs.front());
    const dim_list& shape = result.shape;
    if (result.count() == copy.input.count()) return builder.reshape(copy.source, shape);
    copy.order = broadcast_order(copy.input, shape);
    copy.axes.insert(copy.axes.begin(), shape.size() - copy.axes.size(), {});
    for (size_t i = 0; i < shape.size(); ++i) {
        if (copy.axes[i].size != shape[i]) copy.axes[i] = {shape[i], 0, shape[i], 0};
    }
    return add_copy(builder, copy);
}

tensor_layout infer(const tile& described, const lowering& builder, const value_list& inputs) {
    const tensor_layout input = builder.layout_of(inputs.front());
    require_one_for_each_axis("repeats", described.repeats.size(), input);
    tensor_layout result(input.data_type, input.shape);
    for (size_t i = 0; i < result.rank(); ++i) {
        const dim repeats = builder.evaluate(described.repeats[i], inputs);
        if (repeats < 0) refuse("axis {} cannot repeat {} times", i, repeats);
        result.shape[i] *= repeats;
    }
    return core::normalised(result);
}

value_id lower(const tile& /*described*/, lowering& builder, const value_list& inputs, const tensor_layout& result) {
    strided_copy copy(builder, inputs.front());
    copy.mode = margin::wrap;
    for (size_t i = 0; i < copy.axes.size(); ++i) copy.axes[i].size = result.shape[i];
    return add_copy(builder, copy);
}

tensor_layout infer(const pad& described, const lowering& builder, const value_list& inputs) {
    const tensor_layout input = builder.layout_of(inputs.front());
    const margin mode = margin_of(described);
    if (mode == margin::constant && inputs.size() == 2) {
        const tensor_layout given = builder.layout_of(inputs[1]);
        if (given.data_type != input.data_type || given.count() != 1)
            refuse("input 1 must be one {}, got {}", to_string(input.data_type), to_string(given));
    } else if (mode == margin::constant) {
        element_bits(input.data_type, described.value);
    }
    const dim_list begins = pads_of("pads_begin", described.pads_begin, builder, inputs);
    const dim_list ends = pads_of("pads_end", described.pads_end, builder, inputs);
    tensor_layout result(input.data_type, input.shape);
    std::optional<size_t> emptied;
    for (size_t i = 0; i < input.rank(); ++i) {
        result.shape[i] += begins[i] + ends[i];
        if (result.shape[i] < 0)
            refuse("the pads {} and {} remove more than the {} of axis {}", begins[i], ends[i], input.shape[i], i);
        if (mode != margin::constant && left_by(begins[i], ends[i], input.shape[i]).second == 0) emptied = i;
    }
    if (emptied && result.count() != 0)
        refuse("the mode \"{}\" repeats elements, but axis {} has none", described.mode, *emptied);
    return core::normalised(result);
}

value_id lower(const pad& described, lowering& builder, const value_list& inputs, const tensor_layout& result) {
    strided_copy copy(builder, inputs.front());
    copy.mode = margin_of(described);
    if (copy.mode == margin::constant && inputs.size() == 2) {
        copy.filler_tensor = unpadded(builder, inputs[1]);
    } else if (copy.mode == margin::constant) {
        copy.filler_bits = element_bits(copy.input.data_type, described.value);
    }
    const dim_list begins = pads_of("pads_begin", described.pads_begin, builder, inputs);
    const dim_list ends = pads_of("pads_end", described.pads_end, builder, inputs);
    for (size_t i = 0; i < copy.axes.size(); ++i) {
        copied_axis& axis = copy.axes[i];
        const auto [cut, length] = left_by(begins[i], ends[i], axis.length);
        copy.offset += cut * axis.stride;
        axis = {result.shape[i], clamp(begins[i], 0, result.shape[i]), length, axis.stride};
    }
    return add_copy(builder, copy);
}

tensor_layout infer(const concatenation& described, const lowering& builder, const value_list& inputs) {
    const tensor_layout first = builder.layout_of(inputs.front());
    const size_t axis = checked_axis(described.axis, first.rank());
    tensor_layout result(first.data_type, first.shape);
    result.shape[axis] = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
        const tensor_layout part = builder.layout_of(inputs[i]);
        dim_list expected = first.shape;
        if (part.rank() == first.rank()) expected[axis] = part.shape[axis];
        if (part.data_type != first.data_type || part.shape != expected) {
            refuse("the inputs may differ only along axis {}, but input 0 is {} and input {} is {}", axis,
                   to_string(first), i, to_string(part));
        }
        result.shape[axis] += part.shape[axis];
    }
    return core::normalised(result);
}

value_id lower(const concatenation& described, lowering& builder, const value_list& inputs,
               const tensor_layout& result) {
    const size_t axis = checked_axis(described.axis, result.rank());
    if (inputs.size() == 2 && builder.grows_along(inputs[0], axis))
        return append(builder, inputs[0], inputs[1], result);
    value_list parts = inputs;
    // With many parts, a plan for each set of empty ones would seldom be used again.
    std::erase_if(parts, [&](value_id id) {
        const dim size = builder.layout_of(id).shape[axis];
        return (inputs.size() <= 2 || size.is_fixed()) && size == 0;
    });
    if (parts.size() <= 1) return parts.empty() ? inputs.front() : parts.front();
    // The order that spares the most elements a copy. A constant is copied only once.
    std::map<std::vector<int64_t>, dim> votes{{{}, 0}};
    for (const value_id id : parts) {
        if (!builder.is_on_host(id)) votes[builder.layout_of(id).order] += builder.layout_of(id).count();
    }
    const auto fewer = [](const auto& a, const auto& b) { return a.second < b.second; };
    const axis_order order = std::max_element(votes.begin(), votes.end(), fewer)->first;
    for (value_id& id : parts) id = builder.arrange(id, order);
    return join(builder, parts, axis);
}

} // namespace clgraft::primitives

// slice, broadcast, tile and pad, which are all one strided copy; and concatenation.
#include "movement/shares.hpp"

namespace clgraft::primitives {
namespace {

/// In the order of the kernel's modes.
enum class margin { constant, edge, reflect, wrap };

/// Place p along this axis of the output is element p - before of the view, which has `length` of them.
struct copied_axis {
    int64_t size = 1;
    int64_t before = 0;
    int64_t length = 1;
    int64_t stride = 0;

    bool is_whole() const { return before == 0 && length == size; }
    bool operator==(const copied_axis&) const = default;
};

struct strided_copy {
    /// At first, a copy of the whole tensor.
    strided_copy(const lowering& builder, value_id id) : source(id), input(builder.layout_of(id)), order(input.order) {
        const std::vector<int64_t> pitches = input.pitches();
        for (const int64_t size : input.dims()) axes.push_back({size, 0, size, pitches[axes.size()]});
    }

    value_id source;
    layout input;
    axis_order order;
    int64_t offset = input.offset();
    /// In the output's logical order.
    std::vector<copied_axis> axes;
    margin mode = margin::constant;
    int64_t filler_bits = 0;
    std::optional<value_id> filler_tensor;
};

/// Innermost first, and as few as can be, so that the rows are long.
std::vector<copied_axis> merged_axes(const strided_copy& copy, const layout& output) {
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
    layout output(copy.input.data_type, {}, copy.order);
    for (const copied_axis& axis : copy.axes) output.shape.emplace_back(axis.size);
    output = core::normalised(output);

    std::vector<copied_axis> axes = output.count() != 0 ? merged_axes(copy, output) : std::vector<copied_axis>();
    std::vector<int64_t> sizes{copy.filler_tensor ? 1 : 0, static_cast<int64_t>(copy.mode), std::ssize(axes),
                               copy.offset};
    axes.resize(max_rank);
    for (const copied_axis& axis : axes) sizes.insert(sizes.end(), {axis.size, axis.before, axis.length, axis.stride});
    unit_kernel kernel(builder, "strided_copy.cl", "unit_strided_copy");
    kernel.input_bits(copy.source).input_bits(copy.filler_tensor.value_or(copy.source)).output_bits(output);
    kernel.longs({copy.filler_bits});
    const int64_t width = axes.front().size;
    return launch_shares(builder, kernel, sizes, {output.count() / width, width}, copy.input.padded_count());
}

/// The first element, and how many there are.
std::pair<int64_t, int64_t> slice_range(int64_t size, int64_t start, int64_t end, int64_t step) {
    const auto place = [&](int64_t given) {
        return std::clamp<int64_t>(given < 0 ? given + size : given, step > 0 ? 0 : -1, step > 0 ? size : size - 1);
    };
    const int64_t distance = step > 0 ? place(end) - place(start) : place(start) - place(end);
    if (distance <= 0) return {0, 0};
    return {place(start), std::abs((distance - 1) / step) + 1};
}

int64_t checked_sum(int64_t a, int64_t b) {
    int64_t sum = 0;
    if (__builtin_add_overflow(a, b, &sum)) refuse("the output's size overflows 64 bits");
    return sum;
}

std::vector<int64_t> pads_of(std::string_view attribute, const expr_list& given, const lowering& builder,
                             const value_list& inputs) {
    const layout input = builder.layout_of(inputs.front());
    if (given.empty()) return std::vector<int64_t>(input.rank());
    require_one_for_each_axis(attribute, given.size(), input);
    return builder.evaluate(given, inputs);
}

/// Where the input's rows would also be the rows of a dense output, that costs nothing and suits more readers.
axis_order broadcast_order(const layout& input, const std::vector<int64_t>& shape) {
    const auto added = std::ssize(shape) - std::ssize(input.shape);
    axis_order order = std::vector<int64_t>(static_cast<size_t>(added));
    std::iota(order.begin(), order.end(), 0);
    int64_t innermost = std::ssize(shape) - 1;
    for (const int64_t axis : input.memory_order()) {
        order.push_back(added + axis);
        if (input.shape[static_cast<size_t>(axis)].value() != 1) innermost = added + axis;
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
    layout output = builder.layout_of(parts.front());
    const around_axis around(output, axis);
    unit_kernel kernel(builder, "concatenate.cl", "unit_concatenate");
    std::vector<int64_t> sizes{std::ssize(parts)};
    int64_t length = 0;
    for (size_t i = 0; i < parts_per_launch; ++i) {
        const int64_t own = i < parts.size() ? builder.layout_of(parts[i]).shape[axis].value() : 0;
        kernel.input_bits(i < parts.size() ? parts[i] : parts.front());
        sizes.push_back(own * around.inner);
        length = checked_sum(length, own);
    }
    output.shape[axis] = length;
    kernel.output_bits(core::normalised(output));
    return launch_shares(builder, kernel, sizes, {around.outer, length * around.inner}, 0);
}

} // namespace

value_id lower(const slice& described, lowering& builder, const value_list& inputs) {
    const size_t count = described.starts.size();
    const auto require_length = [&](std::string_view attribute, size_t given) {
        if (given != count) refuse("it has {} starts, but {} {}", count, given, attribute);
    };
    require_length("ends", described.ends.size());
    if (!described.axes.empty()) require_length("axes", described.axes.size());
    if (!described.steps.empty()) require_length("steps", described.steps.size());

    strided_copy copy(builder, inputs.front());
    std::vector<bool> is_sliced(copy.axes.size());
    for (size_t i = 0; i < count; ++i) {
        const size_t index =
            checked_axis(described.axes.empty() ? static_cast<int64_t>(i) : described.axes[i], copy.axes.size());
        if (is_sliced[index]) refuse("axis {} is given twice", index);
        is_sliced[index] = true;
        const int64_t step = described.steps.empty() ? 1 : described.steps[i];
        if (step == 0) refuse("the step for axis {} is zero", index);
        copied_axis& axis = copy.axes[index];
        const auto [first, size] = slice_range(axis.size, builder.evaluate(described.starts[i], inputs),
                                               builder.evaluate(described.ends[i], inputs), step);
        copy.offset += first * axis.stride;
        axis = {size, 0, size, size > 1 ? axis.stride * step : axis.stride};
    }
    return add_copy(builder, copy);
}

value_id lower(const broadcast& described, lowering& builder, const value_list& inputs) {
    strided_copy copy(builder, inputs.front());
    const layout wanted = core::normalised({copy.input.data_type, builder.evaluate(described.shape, inputs)});
    const std::vector<int64_t> shape = core::broadcast_shape(std::array{copy.input, wanted});
    if (layout(wanted.data_type, shape).count() == copy.input.count()) return builder.reshape(copy.source, shape);
    copy.order = broadcast_order(copy.input, shape);
    copy.axes.insert(copy.axes.begin(), shape.size() - copy.axes.size(), {});
    for (size_t i = 0; i < shape.size(); ++i) {
        if (copy.axes[i].size != shape[i]) copy.axes[i] = {shape[i], 0, shape[i], 0};
    }
    return add_copy(builder, copy);
}

value_id lower(const tile& described, lowering& builder, const value_list& inputs) {
    strided_copy copy(builder, inputs.front());
    require_one_for_each_axis("repeats", described.repeats.size(), copy.input);
    copy.mode = margin::wrap;
    for (size_t i = 0; i < copy.axes.size(); ++i) {
        const int64_t repeats = builder.evaluate(described.repeats[i], inputs);
        if (repeats < 0) refuse("axis {} cannot repeat {} times", i, repeats);
        if (__builtin_mul_overflow(copy.axes[i].length, repeats, &copy.axes[i].size))
            refuse("the output's size overflows 64 bits");
    }
    return add_copy(builder, copy);
}

value_id lower(const pad& described, lowering& builder, const value_list& inputs) {
    strided_copy copy(builder, inputs.front());
    copy.mode = static_cast<margin>(position_among("mode", described.mode, {"constant", "edge", "reflect", "wrap"}));
    if (copy.mode == margin::constant && inputs.size() == 2) {
        const layout given = builder.layout_of(inputs[1]);
        if (given.data_type != copy.input.data_type || given.count() != 1)
            refuse("input 1 must be one {}, got {}", to_string(copy.input.data_type), to_string(given));
        copy.filler_tensor = unpadded(builder, inputs[1]);
    } else if (copy.mode == margin::constant) {
        copy.filler_bits = element_bits(copy.input.data_type, described.value);
    }
    const std::vector<int64_t> begins = pads_of("pads_begin", described.pads_begin, builder, inputs);
    const std::vector<int64_t> ends = pads_of("pads_end", described.pads_end, builder, inputs);
    std::optional<size_t> emptied;
    for (size_t i = 0; i < copy.axes.size(); ++i) {
        copied_axis& axis = copy.axes[i];
        const int64_t size = checked_sum(axis.length, checked_sum(begins[i], ends[i]));
        if (size < 0) refuse("the pads {} and {} remove more than the {} of axis {}", begins[i], ends[i], axis.size, i);
        const int64_t cut_before = -std::clamp<int64_t>(begins[i], -axis.length, 0);
        const int64_t cut_after = -std::clamp<int64_t>(ends[i], cut_before - axis.length, 0);
        copy.offset += cut_before * axis.stride;
        axis = {size, std::clamp<int64_t>(begins[i], 0, size), axis.length - cut_before - cut_after, axis.stride};
        if (axis.length == 0) emptied = i;
    }
    const auto is_empty = [](const copied_axis& axis) { return axis.size == 0; };
    if (emptied && copy.mode != margin::constant && std::none_of(copy.axes.begin(), copy.axes.end(), is_empty))
        refuse("the mode \"{}\" repeats elements, but axis {} has none", described.mode, *emptied);
    return add_copy(builder, copy);
}

value_id lower(const concatenation& described, lowering& builder, const value_list& inputs) {
    const layout first = builder.layout_of(inputs.front());
    const size_t axis = checked_axis(described.axis, first.rank());
    value_list parts;
    for (size_t i = 0; i < inputs.size(); ++i) {
        const layout part = builder.layout_of(inputs[i]);
        expr_list expected = first.shape;
        if (part.rank() == first.rank()) expected[axis] = part.shape[axis];
        if (part.data_type != first.data_type || part.shape != expected) {
            refuse("the inputs may differ only along axis {}, but input 0 is {} and input {} is {}", axis,
                   to_string(first), i, to_string(part));
        }
        if (part.shape[axis].value() != 0) parts.push_back(inputs[i]);
    }
    if (parts.size() <= 1) return parts.empty() ? inputs.front() : parts.front();

    // The order that spares the most elements a copy. A constant is copied only once.
    std::map<std::vector<int64_t>, int64_t> votes{{{}, 0}};
    for (const value_id id : parts) {
        if (!builder.known(id)) votes[builder.layout_of(id).order] += builder.layout_of(id).count();
    }
    const auto fewer = [](const auto& a, const auto& b) { return a.second < b.second; };
    const axis_order order = std::max_element(votes.begin(), votes.end(), fewer)->first;
    for (value_id& id : parts) id = builder.arrange(id, order);
    return join(builder, parts, axis);
}

} // namespace clgraft::primitives

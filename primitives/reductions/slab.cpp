#include "slab.hpp"

namespace clgraft::primitives {

axis_set one_axis(int64_t axis, size_t rank) {
    axis_set axes(rank);
    axes[checked_axis(axis, rank)] = true;
    return axes;
}

axis_set axes_from(size_t first, size_t rank) {
    axis_set axes(first, false);
    axes.resize(rank, true);
    return axes;
}

std::vector<slab> slabs_of(const tensor_layout& described, const axis_set& axes) {
    dim_list sizes;
    std::vector<size_t> combined;
    bool previous = false;
    for (const int64_t axis : described.memory_order()) {
        const dim size = described.shape[static_cast<size_t>(axis)];
        if (size == 1) continue;
        const bool current = axes[static_cast<size_t>(axis)];
        if (sizes.empty() || current != previous) {
            if (current) combined.push_back(sizes.size());
            sizes.push_back(1);
        }
        sizes.back() *= size;
        previous = current;
    }
    if (combined.empty()) return {{described.count(), 1, 1}};
    // The longest goes first, since it leaves the least to do.
    std::stable_sort(combined.begin(), combined.end(), [&](size_t a, size_t b) { return sizes[a] > sizes[b]; });
    std::vector<slab> slabs;
    for (const size_t run : combined) {
        slab& added = slabs.emplace_back(slab{1, std::exchange(sizes[run], 1), 1});
        for (size_t other = 0; other < sizes.size(); ++other) {
            if (other < run) added.outer *= sizes[other];
            if (other > run) added.inner *= sizes[other];
        }
    }
    return slabs;
}

tensor_layout reduced_layout(const tensor_layout& described, const axis_set& axes, bool keep_dims, data_type type) {
    tensor_layout result(type, {});
    std::vector<int64_t> new_axis(axes.size(), -1);
    for (size_t axis = 0; axis < axes.size(); ++axis) {
        if (axes[axis] && !keep_dims) continue;
        new_axis[axis] = std::ssize(result.shape);
        result.shape.push_back(axes[axis] ? dim(1) : described.shape[axis]);
    }
    for (const int64_t axis : described.memory_order()) result.order.push_back(new_axis[static_cast<size_t>(axis)]);
    std::erase(result.order, -1);
    return result;
}

value_id dense_or_channels_last(lowering& builder, value_id source) {
    const tensor_layout described = builder.layout_of(source);
    std::vector<int64_t> long_axes = described.memory_order();
    std::erase_if(long_axes, [&](int64_t axis) { return described.shape[static_cast<size_t>(axis)] == 1; });
    const bool is_dense = std::is_sorted(long_axes.begin(), long_axes.end());
    const bool is_both = is_dense && described.order == channels_last(described.rank());
    return builder.arrange(source, is_dense && !is_both ? axis_order() : channels_last(described.rank()));
}

value_id unflatten(lowering& builder, value_id flat, const tensor_layout& described) {
    dim_list stored;
    std::vector<int64_t> axes(described.rank());
    for (const int64_t axis : described.memory_order()) {
        axes[static_cast<size_t>(axis)] = std::ssize(stored);
        stored.push_back(described.shape[static_cast<size_t>(axis)]);
    }
    return builder.permute(builder.reshape(flat, stored), axes);
}

dim jobs_per_item(const lowering& builder, const dim& jobs, const dim& elements) {
    if (!is_cpu(builder)) return 1;
    // Enough shares to balance the cores, each long enough to hide the cost of a work-group.
    const dim balanced = ceil_div(jobs, 8 * static_cast<int64_t>(builder.device().compute_units));
    return max(min(balanced, 1 << 20), ceil_div(4096, max(elements, 1)));
}

data_type sum_type(data_type type) {
    if (is_floating(type)) return core::computed_as(type);
    return detail::row_of(type).family == 'u' ? data_type::u64 : data_type::i64;
}

std::string accumulator_name(data_type type) { return is_floating(type) ? core::value_type_name(type) : "ulong"; }

std::string lowest_value(data_type type) {
    if (is_floating(type)) return "(-INFINITY)";
    return detail::row_of(type).family == 'i' ? fmt::format("(-{} - 1)", highest_value(type)) : "0";
}

std::string highest_value(data_type type) {
    return with_element_type(type, [](auto zero) -> std::string {
        if constexpr (std::is_integral_v<decltype(zero)>)
            return std::to_string(std::numeric_limits<decltype(zero)>::max()) +
                   (std::is_same_v<decltype(zero), uint64_t> ? "UL" : "");
        return "INFINITY";
    });
}

std::string finite_literal(std::string_view name, double value) {
    if (!std::isfinite(static_cast<float>(value))) refuse("{} must be a finite float, got {}", name, value);
    return "(" + float_literal(value) + ")";
}

} // namespace clgraft::primitives

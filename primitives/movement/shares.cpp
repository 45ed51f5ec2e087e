#include "movement/shares.hpp"

#include <bit>
#include <cstring>

namespace clgraft::primitives {
namespace {

struct share {
    dim rows_each = 1;
    dim span = 1;
    int64_t lanes = 1;
    int64_t group = 1;
};

/// Enough shares to balance the cores, each long enough to hide the cost of a work-group.
share cpu_share(const device_info& device, row_shape output) {
    const dim even = ceil_div(output.rows * output.width, 4 * static_cast<int64_t>(device.compute_units));
    const dim chunk = clamp(ceil_div(even, 64) * 64, 4096, 65536);
    return {max(chunk / output.width, 1), min(chunk, output.width), 1, 1};
}

/// A lane takes several columns, over which it spreads the cost of finding its row.
share gpu_share(const device_info& device, row_shape output) {
    constexpr int64_t columns_each = 4;
    const auto group = static_cast<int64_t>(std::bit_floor(std::min<uint64_t>(device.max_work_group_size, 128)));
    const dim wanted = max(ceil_div(output.width, columns_each), min(output.width, 16));
    const int64_t lanes = power_of_two_within(2 * min(wanted, group) - 1);
    return {1, lanes * columns_each, lanes, group};
}

} // namespace

value_id launch_shares(lowering& builder, unit_kernel& kernel, dim_list sizes, row_shape output,
                       const dim& input_count) {
    if (output.width == 0) output = {0, 1};
    const bool on_cpu = is_cpu(builder);
    const share each = on_cpu ? cpu_share(builder.device(), output) : gpu_share(builder.device(), output);
    const dim pieces = ceil_div(output.width, each.span);
    sizes.insert(sizes.end(), {output.rows, output.width, each.rows_each, pieces, each.span,
                               std::countr_zero(static_cast<uint64_t>(each.lanes))});

    // A kernel may add a few of these together.
    const auto is_large = [](const dim& size) { return size >= 1 << 29 || size <= -(1 << 29); };
    const bool wide = on_cpu || is_large(input_count) || is_large(output.rows * output.width) ||
                      std::any_of(sizes.begin(), sizes.end(), is_large);
    kernel.define("INDEX", wide ? "long" : "int").define("ON_CPU", on_cpu ? 1 : 0);
    for (const dim& size : sizes) kernel.argument({wide ? arg::i64(0) : arg::i32(0), size});
    const dim teams = ceil_div(output.rows, each.rows_each) * pieces;
    return kernel.launch(ceil_div(teams, each.group / each.lanes), each.group).front();
}

around_axis::around_axis(const tensor_layout& described, size_t axis) : length(described.shape[axis]) {
    dim* side = &outer;
    for (const int64_t other : described.memory_order()) {
        if (static_cast<size_t>(other) == axis) {
            side = &inner;
        } else {
            *side *= described.shape[static_cast<size_t>(other)];
        }
    }
}

int64_t element_bits(data_type type, double value) {
    static_assert(std::endian::native == std::endian::little);
    const std::string bytes = core::encode_element(type, value);
    int64_t bits = 0;
    std::memcpy(&bits, bytes.data(), bytes.size());
    return bits;
}

size_t position_among(std::string_view attribute, const std::string& value, const std::vector<std::string>& names) {
    const auto found = std::find(names.begin(), names.end(), value);
    if (found == names.end()) refuse("unknown {} \"{}\"; it takes: {}", attribute, value, core::quoted_list(names));
    return static_cast<size_t>(found - names.begin());
}

void require_one_for_each_axis(std::string_view attribute, size_t entries, const tensor_layout& described) {
    if (entries == described.rank()) return;
    refuse("{} must have one entry for each of the {} axes of {}, got {}", attribute, described.rank(),
           to_string(described.shape), entries);
}

} // namespace clgraft::primitives

#include "movement/shares.hpp"

#include <bit>
#include <cstring>

namespace clgraft::primitives {
namespace {

struct share {
    int64_t rows_each = 1;
    int64_t span = 1;
    int64_t lanes = 1;
    int64_t group = 1;
};

int64_t power_of_two_above(int64_t size) { return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size))); }

/// Enough shares to balance the cores, each long enough to hide the cost of a work-group.
share cpu_share(const device_info& device, row_shape output) {
    const int64_t even = ceil_div(output.rows * output.width, 4 * static_cast<int64_t>(device.compute_units));
    const int64_t chunk = std::clamp<int64_t>(ceil_div(even, 64) * 64, 4096, 65536);
    return {std::max<int64_t>(chunk / output.width, 1), std::min(chunk, output.width), 1, 1};
}

/// A lane takes several columns, over which it spreads the cost of finding its row.
share gpu_share(const device_info& device, row_shape output) {
    constexpr int64_t columns_each = 4;
    const auto group = static_cast<int64_t>(std::bit_floor(std::min<uint64_t>(device.max_work_group_size, 128)));
    const int64_t wanted = std::max(ceil_div(output.width, columns_each), std::min<int64_t>(output.width, 16));
    const int64_t lanes = power_of_two_above(std::min(wanted, group));
    return {1, lanes * columns_each, lanes, group};
}

} // namespace

value_id launch_shares(lowering& builder, unit_kernel& kernel, std::vector<int64_t> sizes, row_shape output,
                       int64_t input_count) {
    if (output.width == 0) output = {0, 1};
    const bool on_cpu = is_cpu(builder);
    const share each = on_cpu ? cpu_share(builder.device(), output) : gpu_share(builder.device(), output);
    const int64_t pieces = ceil_div(output.width, each.span);
    sizes.insert(sizes.end(), {output.rows, output.width, each.rows_each, pieces, each.span,
                               std::countr_zero(static_cast<uint64_t>(each.lanes))});

    // A kernel may add a few of these together.
    const auto is_large = [](int64_t size) { return std::abs(size) >= int64_t{1} << 29; };
    const bool wide = on_cpu || is_large(input_count) || is_large(output.rows * output.width) ||
                      std::any_of(sizes.begin(), sizes.end(), is_large);
    kernel.define("INDEX", wide ? "long" : "int").define("ON_CPU", on_cpu ? 1 : 0);
    for (const int64_t size : sizes) kernel.argument(wide ? arg::i64(size) : arg::i32(size));
    const int64_t teams = ceil_div(output.rows, each.rows_each) * pieces;
    return kernel.launch({ceil_div(teams, each.group / each.lanes)}, {each.group}).front();
}

around_axis::around_axis(const layout& described, size_t axis) : length(described.shape[axis].value()) {
    int64_t* side = &outer;
    for (const int64_t other : described.memory_order()) {
        if (static_cast<size_t>(other) == axis) {
            side = &inner;
        } else {
            *side *= described.shape[static_cast<size_t>(other)].value();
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

void require_one_for_each_axis(std::string_view attribute, size_t entries, const layout& described) {
    if (entries == described.rank()) return;
    refuse("{} must have one entry for each of the {} axes of {}, got {}", attribute, described.rank(),
           to_string(described.shape), entries);
}

} // namespace clgraft::primitives

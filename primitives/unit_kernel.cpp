#include "unit_kernel.hpp"

#include <numeric>

#include "ir/kernel_types.hpp"

#include <embedded_files.hpp>

namespace clgraft::primitives {

unit_kernel::unit_kernel(lowering& builder, std::string_view file, std::string entry_point) : builder_(builder) {
    auto& code = builder.device().backend == backend::cuda ? call_.descriptor.cuda_code : call_.descriptor.kernels_code;
    code.emplace_back(embedded_file(file).value());
    call_.descriptor.kernel_entry_point = std::move(entry_point);
}

unit_kernel& unit_kernel::define(const std::string& name, std::string value) {
    clgraft::define added{name, std::move(value)};
    std::vector<clgraft::define>& all = call_.descriptor.defines;
    if (std::ranges::find(all, added) == all.end()) all.push_back(std::move(added));
    return *this;
}

unit_kernel& unit_kernel::define(const std::string& name, int64_t value) {
    return define(name, value < 0 ? fmt::format("({})", value) : std::to_string(value));
}

kernel_argument unit_kernel::typed(const std::string& name, data_type type, kernel_argument buffer) {
    const std::string stored = core::storage_type_name(type);
    if (type == data_type::f64) core::require_doubles(builder_.device());
    define(name + "_TYPE", stored).define(name + "_VALUE", is_narrow_float(type) ? "float" : stored);
    define(name + "_LOAD(x)", core::loaded_as(type, "(x)")).define(name + "_STORE(x)", core::stored_as(type, "(x)"));
    buffer.reinterpret = type == data_type::f16;
    return buffer;
}

unit_kernel& unit_kernel::input(const std::string& name, value_id id) {
    argument(typed(name, builder_.layout_of(id).data_type, arg::input(inputs_.size())));
    inputs_.push_back(id);
    return *this;
}

unit_kernel& unit_kernel::output(const std::string& name, const tensor_layout& described) {
    argument(typed(name, described.data_type, arg::output(call_.outputs.size())));
    call_.outputs.push_back(described);
    return *this;
}

unit_kernel& unit_kernel::input_words(const std::string& name, value_id id) {
    return define(name + "_TYPE", "uint").define(name + "_LOAD(x)", "(x)").input_bits(id);
}

unit_kernel& unit_kernel::input_bits(value_id id) {
    argument(arg::input(inputs_.size()).reinterpreted());
    inputs_.push_back(id);
    return *this;
}

unit_kernel& unit_kernel::output_bits(const tensor_layout& described) {
    argument(arg::output(call_.outputs.size()).reinterpreted());
    call_.outputs.push_back(described);
    const size_t bytes = size_of(described.data_type);
    return define("BITS", bytes == 1 ? "uchar" : bytes == 2 ? "ushort" : bytes == 4 ? "uint" : "ulong");
}

unit_kernel& unit_kernel::hooked_output(const std::string& name, const tensor_layout& described) {
    call_.descriptor.store_hook = true;
    return output(name, described);
}

unit_kernel& unit_kernel::writes_only(const dim& elements) {
    call_.arguments.back().partial = elements < call_.outputs.back().count();
    return *this;
}

unit_kernel& unit_kernel::starting_as(value_id id) {
    call_.arguments.back().from_input = inputs_.size();
    inputs_.push_back(id);
    return *this;
}

unit_kernel& unit_kernel::ints(std::initializer_list<dim> values) {
    for (const dim& value : values) {
        if (value < std::numeric_limits<int32_t>::min() || value > std::numeric_limits<int32_t>::max())
            core::fail(status::unsupported, "its kernel takes sizes below 2^31, and one is {}", value);
        argument({arg::i32(0), value});
    }
    return *this;
}

unit_kernel& unit_kernel::longs(std::initializer_list<dim> values) {
    for (const dim& value : values) argument({arg::i64(0), value});
    return *this;
}

unit_kernel& unit_kernel::argument(core::call_argument added) {
    if (added.kind == argument_kind::fault) added.size = core::fault_bytes;
    call_.arguments.push_back(std::move(added));
    return *this;
}

value_list unit_kernel::launch(const dim& groups, int64_t local_size) {
    call_.gws = {groups * local_size};
    call_.lws = {local_size};
    return builder_.add_unit(call_, inputs_);
}

int64_t group_size(const lowering& builder, uint64_t most) {
    return power_of_two_within(static_cast<int64_t>(std::min<uint64_t>(builder.device().max_work_group_size, most)));
}

unit_kernel& add_teams(lowering& builder, unit_kernel& kernel, int64_t group) {
    // No sub-group that <clgraft/team.h> uses is wider.
    const bool shuffles = builder.device().supports_sub_groups && group >= 32 &&
                          builder.choose_for_device("sub_groups", {{"on"}, {"off"}}) == "on";
    return kernel.define("GROUP", group).define("SUB_GROUPS", shuffles ? 1 : 0);
}

dim share_count(const lowering& builder, const dim& units, const dim& cycles) {
    // Less work than this is done sooner than it is shared out.
    constexpr int64_t least_cycles = 8000;
    const auto cores = static_cast<int64_t>(builder.device().compute_units);
    const dim useful = units / ceil_div(least_cycles, cycles);
    // Several shares for each core let one take over from another that is late. A part of a round would idle the rest.
    return select(is_less(useful, cores), max(useful, 1), min(useful / cores, 8) * cores);
}

value_id add_zeros(lowering& builder, data_type type, const dim_list& shape) {
    const auto zeros = [](const core::constant_list& /*operands*/, const layout& result,
                          const std::vector<int64_t>& /*sizes*/) {
        return core::make_constant(result, std::vector<std::byte>(result.bytes()));
    };
    return builder.add({type, shape}, {{}, {}, zeros});
}

value_id add_counting(lowering& builder, const dim& first, const dim_list& shape) {
    const auto count = [](const core::constant_list& /*operands*/, const layout& result,
                          const std::vector<int64_t>& sizes) {
        std::vector<int64_t> values(static_cast<size_t>(result.count()));
        std::iota(values.begin(), values.end(), sizes.front());
        return core::make_constant(result, blob::copy_of(values));
    };
    return builder.add({data_type::i64, shape}, {{}, {first}, count});
}

int64_t power_of_two_within(const dim& limit) {
    int64_t power = 1;
    while (power < int64_t{1} << 61 && 2 * power <= limit) power *= 2;
    return power;
}

size_t checked_axis(int64_t axis, size_t rank) {
    const auto count = static_cast<int64_t>(rank);
    if (axis < -count || axis >= count) refuse("there is no axis {} at rank {}", axis, rank);
    return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

bool broadcasts_to(const dim_list& shape, const dim_list& target) {
    const auto fits = [](const dim& size, const dim& wanted) { return !(size != 1 && size != wanted); };
    return shape.size() <= target.size() && std::equal(shape.rbegin(), shape.rend(), target.rbegin(), fits);
}

data_type common_type(const lowering& builder, const value_list& inputs) {
    const data_type type = builder.layout_of(inputs.front()).data_type;
    for (size_t i = 1; i < inputs.size(); ++i) {
        if (const data_type other = builder.layout_of(inputs[i]).data_type; other != type)
            refuse("input 0 is {}, but input {} is {}; convert one with a reorder", to_string(type), i,
                   to_string(other));
    }
    return type;
}

data_type common_float_type(const lowering& builder, const value_list& inputs) {
    const tensor_layout first = builder.layout_of(inputs.front());
    if (core::computed_as(first.data_type) != data_type::f32)
        refuse("it takes f32, f16 or bf16, got {}", to_string(first));
    return common_type(builder, inputs);
}

axis_order channels_last(size_t rank) {
    axis_order order = std::vector<int64_t>(rank);
    std::iota(order.begin(), order.end(), 0);
    if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    return order;
}

} // namespace clgraft::primitives

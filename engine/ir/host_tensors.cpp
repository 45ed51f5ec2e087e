// The part of `lowering` for tensors whose elements the host has.
#include "ir/errors.hpp"
#include "ir/layouts.hpp"
#include "ir/lowering.hpp"

#include <cstring>
#include <set>

namespace clgraft::core {
namespace {

/// Inference has no use for the elements of a larger tensor.
constexpr int64_t max_inferred_count = 4096;

constant_ptr of_elements(const constant_list& /*operands*/, const layout& result,
                         const std::vector<int64_t>& elements) {
    std::vector<std::byte> bytes(result.bytes());
    with_element_type(result.data_type, [&](auto stored) {
        using element = decltype(stored);
        for (size_t i = 0; i < elements.size(); ++i) {
            stored = static_cast<element>(
                static_cast<std::conditional_t<std::is_integral_v<element>, int64_t, double>>(elements[i]));
            std::memcpy(&bytes[i * sizeof stored], &stored, sizeof stored);
        }
    });
    return make_constant(result, std::move(bytes));
}

/// Nothing unless all are whole numbers that their type holds with their neighbours.
std::optional<dim_list> whole_elements(const constant& data) {
    return with_element_type(data.layout.data_type, [&](auto zero) -> std::optional<dim_list> {
        using element = decltype(zero);
        dim_list elements;
        std::conditional_t<std::is_same_v<element, bool>, uint8_t, element> stored{};
        for (size_t offset = 0; offset < data.values.size(); offset += sizeof stored) {
            std::memcpy(static_cast<void*>(&stored), data.values.data() + offset, sizeof stored);
            if constexpr (std::is_integral_v<element>) {
                if (stored > 0 && static_cast<int64_t>(stored) < 0) return {};
                elements.emplace_back(static_cast<element>(stored));
            } else {
                const auto real = static_cast<double>(stored);
                if (!(std::fabs(real) <= 0x1p24) || real != std::trunc(real) || (real == 0 && std::signbit(real)))
                    return {};
                elements.emplace_back(static_cast<int64_t>(real));
            }
        }
        return elements;
    });
}

} // namespace

value_id lowering::add(constant_ptr data) {
    graph_.values.push_back({id_, tensor_layout(data->layout), device_, data});
    return graph_.values.size() - 1;
}

value_id lowering::add(const tensor_layout& result, host_recipe recipe) {
    value made{id_, normalised(result), device_};
    constant_list operands;
    bool varies = !result.is_fixed() || !recipe.sizes.is_fixed();
    for (const value_id id : recipe.operands) {
        operands.push_back(graph_.values[id].data);
        varies = varies || graph_.values[id].recipe;
    }
    if (!only_infers() || (!varies && result.count() <= max_inferred_count))
        made.data = recipe.compute(operands, made.layout.sample(), recipe.sizes.samples());
    if (varies || !made.data) made.recipe = std::make_shared<const host_recipe>(std::move(recipe));
    graph_.values.push_back(std::move(made));
    return graph_.values.size() - 1;
}

value_id lowering::add_elements(const tensor_layout& result, dim_list elements) {
    return add(result, {{}, std::move(elements), of_elements, true});
}

constant_ptr lowering::known(value_id id) const {
    if (only_infers() || !graph_.values[id].recipe) return graph_.values[id].data;
    for (std::set<value_id> left{id}; !left.empty();) {
        const value& next = graph_.values[left.extract(std::prev(left.end())).value()];
        if (!next.recipe) continue;
        next.layout.value();
        next.recipe->sizes.values();
        left.insert(next.recipe->operands.begin(), next.recipe->operands.end());
    }
    return graph_.values[id].data;
}

std::optional<dim_list> lowering::listed_elements(value_id id) const {
    const value& held = graph_.values[id];
    if (held.recipe) return held.recipe->lists_elements ? std::optional(held.recipe->sizes) : std::nullopt;
    return held.data && held.layout.count() <= max_listed_count ? whole_elements(*held.data) : std::nullopt;
}

constant_ptr lowering::require_known(value_id id, std::string_view what) const {
    if (constant_ptr data = known(id); data || only_infers()) return data;
    std::set<value_id> sources{id};
    for (auto op = graph_.operations.rbegin(); op != graph_.operations.rend(); ++op) {
        const auto is_source = [&](value_id output) { return sources.contains(output); };
        if (std::ranges::any_of(op->outputs, is_source)) sources.insert(op->inputs.begin(), op->inputs.end());
    }
    values_needed needed;
    for (const value_id input : graph_.inputs) {
        if (!sources.contains(input)) continue;
        if (layout_of(input).count() > max_specialising_count) {
            fail(status::unsupported,
                 "{} must be known before the run, but depends on the values of the input \"{}\", which has more than "
                 "{} elements",
                 what, graph_.values[input].name, max_specialising_count);
        }
        needed.inputs.push_back(input);
    }
    if (!needed.inputs.empty()) throw needed;
    fail(status::unsupported, "{} must be known before the run, but \"{}\" is only worked out on the device", what,
         graph_.values[id].name);
}

} // namespace clgraft::core

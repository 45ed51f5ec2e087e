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

bool can_be_listed(const tensor_layout& described) {
    return !is_floating(described.data_type) && described.count() <= max_listed_count;
}

} // namespace

std::string element_name(size_t input, size_t element) { return fmt::format("clgraft_element_{}_{}", input, element); }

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

value_id lowering::add_input_values(size_t index, const constant_ptr& data) {
    const tensor_layout described(data->layout);
    std::optional<dim_list> elements = setup_.trace && can_be_listed(described) ? whole_elements(*data) : std::nullopt;
    if (!elements) return add(data);
    graph_.dependence.listed_inputs.insert(index);
    for (size_t i = 0; i < elements->size(); ++i) {
        dim& element = (*elements)[i];
        element = setup_.trace->dimension(element_name(index, i), element.value(), false);
        // Such a number stands for "to the end", and arithmetic on it would overflow.
        constexpr int64_t far = int64_t{1} << 31;
        if (element < -far || element > far) element = element.value();
    }
    return add_elements(described, std::move(*elements));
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

constant_ptr lowering::require_known(value_id id, std::string_view what, bool may_specialise) const {
    if (constant_ptr data = known(id); data || only_infers()) return data;
    std::set<value_id> sources{id};
    bool follows_other_node = false;
    for (auto op = graph_.operations.rbegin(); op != graph_.operations.rend(); ++op) {
        if (std::ranges::none_of(op->outputs, [&](value_id output) { return sources.contains(output); })) continue;
        sources.insert(op->inputs.begin(), op->inputs.end());
        follows_other_node =
            follows_other_node || (op->nodes.front() != id_ && !std::holds_alternative<view>(op->body));
    }
    values_needed needed;
    bool are_wanted = true;
    for (const value_id input : graph_.inputs) {
        if (!sources.contains(input)) continue;
        const bool is_small = layout_of(input).count() <= max_specialising_count;
        if (!is_small && !follows_other_node) {
            fail(status::unsupported, "{} must be known to the host, but \"{}\" has more than {} elements", what,
                 graph_.values[input].name, max_specialising_count);
        }
        are_wanted = are_wanted && (!follows_other_node || can_be_listed(layout_of(input)) ||
                                    (is_small && may_specialise && !setup_.is_segment));
        needed.inputs.push_back(input);
    }
    if (are_wanted && !needed.inputs.empty()) throw needed;
    throw cut_needed{
        {status::unsupported,
         fmt::format("node \"{}\": {} must be known to the host, but only the device can work it out", id_, what),
         id_}};
}

std::optional<bool> lowering::require_condition(value_id id) const {
    if (layout_of(id).count() != 1) refuse("a condition has one element, got {}", to_string(layout_of(id)));
    std::optional<dim_list> elements = listed_elements(id);
    if (const constant_ptr data = elements ? nullptr : require_known(id, "the condition", false))
        elements = whole_elements(*data);
    if (!elements || elements->empty() || !elements->front().has_value()) return {};
    return elements->front() != 0;
}

} // namespace clgraft::core

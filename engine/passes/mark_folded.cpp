#include "passes/passes.hpp"

namespace clgraft::core {
namespace {

/// Whether the same inputs always give the same outputs, with no other effect.
bool is_fixed_function(const operation& op) {
    if (const auto* call = std::get_if<kernel_call>(&op.body)) {
        const auto is_fixed = [](const call_argument& argument) {
            return std::ranges::all_of(
                argument.values(), [](const call_argument& item) { return item.name.empty() && item.size.is_fixed(); });
        };
        return call->gws.is_fixed() && call->global_offset.is_fixed() && std::ranges::all_of(call->arguments, is_fixed);
    }
    if (std::holds_alternative<view>(op.body)) return true;
    const auto* group = std::get_if<snippet_group>(&op.body);
    return group != nullptr && group->steps.front().parameters.empty();
}

} // namespace

void mark_folded_operations(graph& target) {
    std::vector<bool> is_constant(target.values.size());
    std::vector<bool> is_output(target.values.size());
    for (size_t id = 0; id < target.values.size(); ++id) is_constant[id] = target.values[id].is_constant();
    const std::vector<value_id> storage = viewed_values(target);
    for (const value_id id : target.outputs) is_output[storage[id]] = true;
    for (operation& op : target.operations) {
        op.folded = !op.inputs.empty() && is_fixed_function(op) &&
                    std::all_of(op.inputs.begin(), op.inputs.end(), [&](value_id id) { return is_constant[id]; }) &&
                    std::none_of(op.outputs.begin(), op.outputs.end(),
                                 [&](value_id id) { return is_output[id] || !target.values[id].layout.is_fixed(); });
        for (const value_id id : op.outputs) is_constant[id] = op.folded;
    }
}

} // namespace clgraft::core

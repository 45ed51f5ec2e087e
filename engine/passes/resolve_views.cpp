#include "passes/passes.hpp"

namespace clgraft::core {
namespace {

bool is_view(const operation& op) { return std::holds_alternative<view>(op.body); }

} // namespace

std::vector<value_id> viewed_values(const graph& target) {
    std::vector<value_id> storage(target.values.size());
    std::iota(storage.begin(), storage.end(), 0);
    for (const operation& op : target.operations) {
        if (is_view(op)) storage[op.outputs.front()] = storage[op.inputs.front()];
    }
    return storage;
}

void resolve_views(graph& target) {
    if (std::none_of(target.operations.begin(), target.operations.end(), is_view)) return;
    const std::vector<value_id> storage = viewed_values(target);
    // The buffer of a graph output is the caller's, so that value stands for the one it views.
    std::vector<value_id> holder = storage;
    for (const value_id id : target.outputs) holder[storage[id]] = id;
    std::erase_if(target.operations, is_view);
    for (operation& op : target.operations) {
        for (value_id& id : op.inputs) id = holder[storage[id]];
        for (value_id& id : op.outputs) id = holder[storage[id]];
    }
}

} // namespace clgraft::core

#include "passes/passes.hpp"

namespace clgraft::core {

void drop_dead_operations(graph& target) {
    std::vector<bool> needed(target.values.size());
    for (const value_id id : target.outputs) needed[id] = true;
    // An operation with no outputs is there for its effect on the host.
    const auto is_dead = [&](const operation& op) {
        return !op.outputs.empty() &&
               std::none_of(op.outputs.begin(), op.outputs.end(), [&](value_id id) { return needed[id]; });
    };
    for (auto op = target.operations.rbegin(); op != target.operations.rend(); ++op) {
        if (is_dead(*op)) continue;
        for (const value_id id : op->inputs) needed[id] = true;
    }
    std::erase_if(target.operations, is_dead);
}

} // namespace clgraft::core

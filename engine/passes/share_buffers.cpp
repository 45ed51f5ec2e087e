#include "passes/passes.hpp"

#include <numeric>

namespace clgraft::core {

void share_buffers(graph& target) {
    std::vector<size_t> readers(target.values.size());
    std::vector<bool> is_intermediate(target.values.size());
    for (const operation& op : target.operations) {
        for (const value_id id : op.inputs) ++readers[id];
        for (const value_id id : op.outputs) is_intermediate[id] = !op.folded;
    }
    for (const value_id id : target.outputs) is_intermediate[id] = false;

    // Backwards, so that all of a chain of such kernels get the buffer of the last, which may be the caller's.
    value_list holder(target.values.size());
    std::iota(holder.begin(), holder.end(), 0);
    for (auto op = target.operations.rbegin(); op != target.operations.rend(); ++op) {
        for (value_id& id : op->outputs) id = holder[id];
        const auto* call = std::get_if<kernel_call>(&op->body);
        for (size_t i = 0; call != nullptr && i < call->arguments.size(); ++i) {
            const std::optional<size_t>& port = call->arguments[i].from_input;
            if (!port || call->has_guess()) continue;
            const auto reads_it = [&](const call_argument& other) {
                return other.from_input == port || (other.kind == argument_kind::input && other.index == *port);
            };
            value_id& source = op->inputs[*port];
            const value_id output = op->outputs[call->arguments[i].index];
            if (is_intermediate[source] && readers[source] == 1 &&
                std::ranges::count_if(call->arguments, reads_it) == 1 &&
                target.values[source].layout.bytes() == target.values[output].layout.bytes())
                source = holder[source] = output;
        }
    }
}

} // namespace clgraft::core

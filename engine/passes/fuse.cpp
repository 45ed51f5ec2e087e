#include "ir/build_options.hpp"
#include "passes/passes.hpp"

#include <set>

namespace clgraft::core {
namespace {

// A device need accept no more than 1,024 bytes of arguments, and compile time grows with the function.
constexpr size_t max_group_inputs = 12;
constexpr size_t max_group_steps = 64;
constexpr size_t max_group_parameters = 32;

constexpr size_t none = std::numeric_limits<size_t>::max();

struct group {
    /// Operation indices, last first. The first is the root, whose output and position the fused kernel takes.
    std::vector<size_t> members;
    std::set<value_id> inputs;
    size_t parameters = 0;
    size_t hooked_kernel = none;
};

class fuser {
public:
    explicit fuser(graph& target)
        : graph_(target), consumers_(target.values.size()), group_of_(target.operations.size(), none) {
        for (size_t index = 0; index < target.operations.size(); ++index) {
            for (const value_id id : target.operations[index].inputs) consumers_[id].push_back(index);
        }
        for (const value_id id : target.outputs) consumers_[id].push_back(none);
    }

    void run() {
        std::vector<operation>& operations = graph_.operations;
        for (size_t index = operations.size(); index-- > 0;) {
            if (std::holds_alternative<snippet_group>(operations[index].body)) place_snippet(index);
        }
        for (size_t index = operations.size(); index-- > 0;) place_hooked_kernel(index);
        for (const group& current : groups_) merge(current);
        std::erase_if(operations, [](const operation& op) { return op.nodes.empty(); });
    }

private:
    /// The group that holds every consumer of the operation's first output, if it could also hold the operation.
    size_t sole_consumer(const operation& op) const {
        const std::vector<size_t>& readers = consumers_[op.outputs.front()];
        if (readers.empty() || readers.back() == none) return none;
        const size_t candidate = group_of_[readers.front()];
        const bool shared =
            std::any_of(readers.begin(), readers.end(), [&](size_t i) { return group_of_[i] != candidate; });
        return shared || graph_.operations[readers.front()].folded != op.folded ? none : candidate;
    }

    static group grown(group current, size_t index, const operation& op) {
        current.members.push_back(index);
        current.inputs.erase(op.outputs.front());
        current.inputs.insert(op.inputs.begin(), op.inputs.end());
        current.parameters += std::get<snippet_group>(op.body).steps.front().parameters.size();
        return current;
    }

    void place_snippet(size_t index) {
        const operation& op = graph_.operations[index];
        if (const size_t consumer = sole_consumer(op); consumer != none) {
            group larger = grown(groups_[consumer], index, op);
            if (larger.members.size() <= max_group_steps && larger.inputs.size() <= max_group_inputs &&
                larger.parameters <= max_group_parameters) {
                groups_[consumer] = std::move(larger);
                group_of_[index] = consumer;
                return;
            }
        }
        group_of_[index] = groups_.size();
        groups_.push_back(grown({}, index, op));
    }

    void place_hooked_kernel(size_t index) {
        const operation& op = graph_.operations[index];
        const auto* call = std::get_if<kernel_call>(&op.body);
        const size_t consumer = call != nullptr && call->descriptor.store_hook ? sole_consumer(op) : none;
        if (consumer == none || groups_[consumer].hooked_kernel != none) return;
        // The kernel's options would apply to the group too, and void its accuracy.
        if (relaxes_math(call->descriptor.build_options) || relaxes_math(call->descriptor.cuda_build_options)) return;
        const size_t root = groups_[consumer].members.front();
        const auto shape_of = [&](const operation& item) { return graph_.values[item.outputs.front()].layout.shape; };
        if (shape_of(op) != shape_of(graph_.operations[root])) return;
        // The kernel moves down to the root, so its other outputs must not be needed before that.
        for (size_t output = 1; output < op.outputs.size(); ++output) {
            const std::vector<size_t>& readers = consumers_[op.outputs[output]];
            if (!readers.empty() && readers.front() <= root) return;
        }
        groups_[consumer].hooked_kernel = index;
    }

    /// Leaves the fused operation at the root. The operations that it took in are left empty.
    void merge(const group& current) {
        std::vector<operation>& operations = graph_.operations;
        const size_t root = current.members.front();
        operation fused{
            {}, operations[root].device, {}, operations[root].outputs, snippet_group{}, operations[root].folded};
        std::map<value_id, operand> known;
        auto* steps = &std::get<snippet_group>(fused.body).steps;
        if (current.hooked_kernel != none) {
            fused = std::exchange(operations[current.hooked_kernel], {});
            known[fused.outputs.front()] = {true, 0};
            fused.outputs.front() = operations[root].outputs.front();
            steps = &std::get<kernel_call>(fused.body).epilogue.steps;
        }
        const size_t own_inputs = fused.inputs.size();
        for (auto member = current.members.rbegin(); member != current.members.rend(); ++member) {
            operation op = std::exchange(operations[*member], {});
            snippet step = std::move(std::get<snippet_group>(op.body).steps.front());
            for (operand& source : step.operands) {
                const value_id id = op.inputs[source.index];
                const auto [entry, is_new] = known.try_emplace(id, operand{false, fused.inputs.size() - own_inputs});
                if (is_new) fused.inputs.push_back(id);
                source = entry->second;
            }
            known[op.outputs.front()] = {true, steps->size()};
            if (fused.nodes.empty() || fused.nodes.back() != step.node) fused.nodes.push_back(step.node);
            steps->push_back(std::move(step));
        }
        operations[root] = std::move(fused);
    }

    graph& graph_;
    /// For each value, the operations that read it, in order; then `none` if it is an output of the graph.
    std::vector<std::vector<size_t>> consumers_;
    std::vector<size_t> group_of_;
    std::vector<group> groups_;
};

} // namespace

void fuse(graph& target) {
    const auto is_snippet = [](const operation& op) { return std::holds_alternative<snippet_group>(op.body); };
    if (std::any_of(target.operations.begin(), target.operations.end(), is_snippet)) fuser(target).run();
}

} // namespace clgraft::core

#include "runtime/check/guess_check.hpp"

#include "ir/errors.hpp"
#include "passes/grafts.hpp"
#include "plan/node_scalars.hpp"
#include "runtime/check/task_check.hpp"

namespace clgraft::core {

std::map<size_t, size_t> inputs_with_settings(const task& planned, const plan& owner) {
    int64_t largest = 0;
    for (const value_id id : planned.inputs) largest = std::max(largest, owner.values[id].layout.count());
    std::map<size_t, size_t> found;
    for (const task_details::buffer& item : planned.details->buffers) {
        if (item.use == task_details::role::input && item.launch_argument && may_hold_settings(item.layout, largest) &&
            !owner.values[planned.inputs[item.port]].data)
            found[*item.launch_argument] = item.layout.bytes();
    }
    return found;
}

void check_guess(const task& planned, bound_task& bound, driver::device& device, const buffer_table& buffers) {
    host_values values(buffers.size());
    std::vector<std::string> advice;
    for (const task_details::buffer& item : planned.details->buffers) {
        if (!item.guessed.empty() && std::find(advice.begin(), advice.end(), item.guessed) == advice.end())
            advice.push_back(item.guessed);
        if (item.use != task_details::role::input) continue;
        const value_id id = planned.inputs[item.port];
        values[id] = read_buffer<byte_list>(bound.queue(), *buffers[id], item.layout.bytes());
    }
    std::vector<check_entry> report;
    check_task(planned, bound, device, nullptr, values, report, false);
    const bool is_proof = std::ranges::count(advice, proof_mark) != 0;
    std::string findings;
    for (const check_entry& entry : report) {
        if (entry.kind != check_kind::results_differ &&
            (is_proof ? is_finding(entry.kind) : entry.kind != check_kind::input_changed))
            findings += "\n  " + entry.message;
    }
    if (is_proof && !findings.empty())
        fail(status::mismatch, "the kernel cannot stand for what it replaces:{}", findings);
    if (!findings.empty()) {
        refuse("the kernel is faulty, or does not fit the shape or work size that was guessed for it: {}{}",
               fmt::join(advice, "; "), findings);
    }
}

} // namespace clgraft::core

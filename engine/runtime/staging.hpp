#pragma once

#include "runtime/bound_plan.hpp"
#include "runtime/sharing.hpp"

namespace clgraft::core {

/// Gives a run's tasks stand-ins for the memories that they cannot use directly, and copies to and from those.
class staging {
public:
    using memory_list = std::vector<std::shared_ptr<memory>>;

    /// Both are the network's lists, and must outlive this.
    staging(const memory_list& inputs, const memory_list& caller_outputs)
        : inputs_(inputs), caller_outputs_(caller_outputs) {}

    /// What the tasks read: the inputs, with a stand-in for each that is misaligned.
    memory_list choose_sources();
    /// What the tasks write. An output that is misaligned goes to another memory first. So does one that is also an
    /// input, unless the plan updates it in place.
    memory_list choose_targets(const memory_list& outputs, bound_plan& current, sharing_table& shares) const;

    /// These come before and after the tasks. Each adds its stand-ins to `written`.
    void copy_in(driver::stream& queue, const memory_list& sources, memory_list& written) const;
    static void copy_out(driver::stream& queue, const memory_list& targets, const memory_list& outputs,
                         memory_list& written);

private:
    const memory_list& inputs_;
    const memory_list& caller_outputs_;
    std::map<size_t, std::shared_ptr<memory>> aligned_inputs_;
};

} // namespace clgraft::core

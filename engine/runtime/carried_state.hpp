#pragma once

#include "runtime/memory.hpp"
#include "runtime/program.hpp"
#include "runtime/run_end.hpp"
#include "runtime/sharing.hpp"

namespace clgraft::core {

/// A network's carried tensors. They stand among its inputs, and their buffers have room to grow. A run that fails
/// leaves them as they were. The clgraft_network functions give the public methods' contracts.
class carried_state {
public:
    using memory_list = std::vector<std::shared_ptr<memory>>;

    /// `inputs` is the network's list, and must outlive this.
    carried_state(const program& compiled, memory_list& inputs);

    bool empty() const { return slots_.empty(); }
    bool has_input(size_t index) const { return is_input_[index]; }
    bool has_output(size_t index) const { return is_output_[index]; }

    /// Gives those that nothing has set or written their starting values, for the shapes of the other inputs.
    void start();
    /// Undoes the latest run if a kernel has reported a fault. It waits only if one could.
    /// The fault is thrown from here if no wait has thrown it yet, since a run must not be dropped in silence.
    void settle();
    /// Refuses to go on without a tensor's values.
    void require_all() const;

    void reset();
    void cut(int64_t length);
    int64_t length();
    /// By the name of either end.
    std::shared_ptr<memory> copy_of(const std::string& name);
    void set(size_t input, memory* values);

    /// Sets the carried ones among a run's outputs.
    void choose_outputs(const plan& current, sharing_table& shares, memory_list& outputs);
    /// After the run has been submitted, or has failed to be. `end` may be null.
    void advance(const memory_list& outputs, std::shared_ptr<run_end> end);
    /// `has_overwrite` is as for `fault_records`.
    void abandon(const memory_list& outputs, bool has_overwrite);

private:
    struct slot {
        const carried_tensor* described = nullptr;
        /// It has its starting value, or none yet.
        bool is_fresh = true;
        /// A run that failed has overwritten it.
        bool is_lost = false;
        /// What the latest run started from, until that has been settled.
        std::shared_ptr<memory> before = {};
        bool was_fresh = false;
        /// The latest run gave it to a user's kernel, which may do more than append.
        bool is_exposed = false;
        /// Where the next run writes, unless it works in place.
        std::shared_ptr<driver::buffer> spare = {};
    };

    std::shared_ptr<memory>& now(const slot& item) const { return inputs_[item.described->input]; }
    /// Whether writing `next` may have changed what `before` held, instead of adding to it.
    static bool overwrites(const slot& item, const memory& next, const memory& before, bool has_overwrite);
    void await_latest_run();
    std::shared_ptr<driver::buffer> allocate(const carried_tensor& described, const layout& wanted) const;

    const program& program_;
    memory_list& inputs_;
    std::vector<slot> slots_;
    std::vector<bool> is_input_;
    std::vector<bool> is_output_;
    std::shared_ptr<run_end> unsettled_;
};

} // namespace clgraft::core

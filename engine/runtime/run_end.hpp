#pragma once

#include "runtime/faults.hpp"

namespace clgraft::core {

/// The end of a run that leaves work for the host: to store new programs, or to look for faults. Whoever first waits
/// for it does that work before they see a result, since the process may end at any time afterwards. Every wait throws
/// the run's fault, or that of a run whose output it read. Thread-safe.
class run_end final : public driver::event {
public:
    struct duties {
        std::shared_ptr<const core::plan> plan = {};
        /// The devices whose caches should store the plan's programs, and the engine that they are in.
        std::vector<device_slot*> stores = {};
        std::shared_ptr<engine> owner = {};
        std::shared_ptr<fault_records> records = {};
        /// The runs that wrote its inputs, and may have faulted. They end before it does.
        std::vector<std::shared_ptr<run_end>> sources = {};
    };

    run_end(std::shared_ptr<driver::event> done, duties left);

    void wait() override;
    bool is_complete() override { return done_->is_complete(); }
    driver::time_span timing() override { return done_->timing(); }

    /// Does the work, once the run has ended. Returns the fault, or null.
    std::exception_ptr settle();
    /// False once it is known to have none.
    bool may_have_fault() const;
    /// Whether a wait has thrown its fault.
    bool was_thrown() const { return was_thrown_; }
    /// Once it is settled: as `fault_records::has_overwrite`.
    bool has_overwrite() const { return has_overwrite_; }

private:
    /// Returns a source that must be settled first, or null when this one is.
    std::shared_ptr<run_end> try_to_settle();

    std::shared_ptr<driver::event> done_;
    mutable std::mutex mutex_;
    /// Empty once it is settled, so that a memory which remembers the run keeps no plan alive.
    std::optional<duties> left_;
    std::exception_ptr fault_;
    std::atomic<bool> was_thrown_ = false;
    std::atomic<bool> has_overwrite_ = false;
};

} // namespace clgraft::core

// What kernels report through <clgraft/fault.h>.
#pragma once

#include "runtime/bound_task.hpp"

#include <span>

namespace clgraft::core {

/// Throws the task's error if this record, which its kernel was given as zeros, holds a fault.
void throw_if_reported(const task& reporter, std::span<const std::byte> record);

/// The records of some tasks, for one run at a time. Those on one device lie in one buffer, so that a run without a
/// fault costs one read for each device, and no fill. The tasks must outlive it.
class fault_records {
public:
    fault_records(std::span<const task> tasks, const std::vector<device_slot*>& devices);

    /// Calls point(id, buffer) for each record. They hold zeros.
    void lend(const std::function<void(value_id, const std::shared_ptr<driver::buffer>&)>& point);
    /// Once the tasks have ended: throws the first one's fault, if there is any.
    void collect();
    /// What that has found, even if it threw: a kernel has called CLGRAFT_OVERWRITES.
    bool has_overwrite() const { return has_overwrite_; }

private:
    struct device_part {
        /// A queue of its own, since the caller's may be gone, or busy with other work.
        std::shared_ptr<driver::stream> queue;
        std::shared_ptr<driver::buffer> whole;
        size_t bytes = 0;
    };
    struct record {
        const task* reporter = nullptr;
        size_t offset = 0;
        std::shared_ptr<driver::buffer> buffer = {};
    };

    std::map<size_t, device_part> parts_;
    std::vector<record> records_;
    std::atomic<bool> are_zeros_ = false;
    bool has_overwrite_ = false;
};

} // namespace clgraft::core

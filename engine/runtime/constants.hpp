#pragma once

#include "runtime/bound_task.hpp"

namespace clgraft::core {

/// A new buffer that holds the constant.
std::shared_ptr<driver::buffer> upload(const constant& data, const device_slot& slot);

/// A program's constants on their devices, known by what they were made from, so that its plans share them. A constant
/// lives as long as a plan has it. Not thread-safe.
class constant_store {
public:
    /// Sets target.constants, uploading and folding only what no living plan has.
    void provide(plan& target, const std::vector<device_slot*>& devices);

private:
    std::map<digest, std::weak_ptr<driver::buffer>> known_;
};

} // namespace clgraft::core

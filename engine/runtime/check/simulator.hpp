#pragma once

#include "runtime/check/entries.hpp"

namespace clgraft::core {

/// Oclgrind sees every access, and writes the faulty ones to its log. This turns them into findings.
class simulator {
public:
    struct placed_buffer {
        const task_details::buffer* described = nullptr;
        uint64_t address = 0;
    };

    /// Null unless the device is Oclgrind, with a log file. Adds a notice for what its settings leave unchecked.
    static std::unique_ptr<simulator> attach(driver::device& device, std::vector<check_entry>& report);
    simulator(driver::device& device, std::string log_path);

    /// Whether Oclgrind has reached its limit of errors, after which it logs none.
    bool is_exhausted() const;
    uint64_t address_of(driver::stream& queue, const driver::buffer& buffer);
    /// Call it before a launch, and `findings` after.
    void skip_log();
    /// Throws if Oclgrind could not run the kernel.
    std::vector<check_entry> findings(const task& ran, const std::vector<placed_buffer>& buffers) const;

private:
    size_t log_size() const;
    std::string read_log(size_t from) const;

    std::string log_path_;
    size_t skipped_ = 0;
    std::unique_ptr<driver::kernel> address_kernel_;
    std::shared_ptr<driver::buffer> address_;
};

} // namespace clgraft::core

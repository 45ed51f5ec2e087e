#include "ir/host_memory.hpp"

#include "ir/errors.hpp"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <filesystem>
#include <fstream>

namespace clgraft::core {
namespace {

constexpr uint64_t no_limit = std::numeric_limits<uint64_t>::max();

/// The least limit of the process's control group and those above it, in version 2 or 1.
uint64_t control_group_limit() {
    uint64_t least = no_limit;
    std::ifstream groups("/proc/self/cgroup");
    for (std::string line; std::getline(groups, line);) {
        const bool is_unified = line.starts_with("0::/");
        if (!is_unified && line.find(":memory:/") == std::string::npos) continue;
        const std::filesystem::path root = is_unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
        for (std::filesystem::path group = line.substr(line.find('/'));; group = group.parent_path()) {
            std::ifstream file(root / group.relative_path() / (is_unified ? "memory.max" : "memory.limit_in_bytes"));
            if (uint64_t bytes = 0; file >> bytes) least = std::min(least, bytes);
            if (!group.has_relative_path()) break;
        }
    }
    return least;
}

memory_limit machine_limit() {
    struct sysinfo machine {};
    if (sysinfo(&machine) != 0) return {no_limit, "the machine"};
    const uint64_t memory = uint64_t{machine.totalram} * machine.mem_unit;
    const uint64_t swap = uint64_t{machine.totalswap} * machine.mem_unit;
    const uint64_t group = control_group_limit();
    return {std::min(group, memory) + swap, group < memory ? "its control group" : "the machine"};
}

} // namespace

memory_limit host_memory_limit() {
    static const memory_limit of_machine = machine_limit();
    memory_limit least = of_machine;
    for (const auto& [resource, origin] : {std::pair(RLIMIT_AS, "ulimit -v"), std::pair(RLIMIT_DATA, "ulimit -d")}) {
        if (rlimit set{}; getrlimit(resource, &set) == 0 && set.rlim_cur < least.bytes) least = {set.rlim_cur, origin};
    }
    return least;
}

void fail_for_memory(const std::string& need) {
    const memory_limit limit = host_memory_limit();
    fail(status::out_of_memory, "the host is out of memory: {}, and {} allows the process {} bytes in all", need,
         limit.origin, limit.bytes);
}

void check_host_memory(const std::string& what, uint64_t bytes) {
    // Any process has this much, and asking takes time.
    constexpr uint64_t small = 1U << 20U;
    if (bytes > small && bytes > host_memory_limit().bytes)
        fail_for_memory(fmt::format("{} needs {} bytes", what, bytes));
}

} // namespace clgraft::core

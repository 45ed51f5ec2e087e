#pragma once

#include <cstdint>
#include <new>
#include <string>

namespace clgraft::core {

/// The most memory that the process can have, and what sets it: the machine, a control group or ulimit.
struct memory_limit {
    uint64_t bytes = 0;
    const char* origin = "";
};

memory_limit host_memory_limit();

/// Throws out_of_memory, with the limit. `need` says what wanted memory, as in "reading x.npy needs 100 bytes".
[[noreturn]] void fail_for_memory(const std::string& need);

/// Throws out_of_memory at once if the process can never have so much. Linux would promise it, and then kill the
/// process.
void check_host_memory(const std::string& what, uint64_t bytes);

/// Runs an action that takes so many bytes of the host's memory, and says so if they are not to be had.
template <class Action>
decltype(auto) with_memory(const std::string& what, uint64_t bytes, Action&& action) {
    check_host_memory(what, bytes);
    try {
        return action();
    } catch (const std::bad_alloc&) {
        fail_for_memory(what + " needs " + std::to_string(bytes) + " bytes");
    }
}

} // namespace clgraft::core

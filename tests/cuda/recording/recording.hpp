// A libcuda.so.1 for machines without a GPU. Device memory is host memory. Work waits in its stream until something
// waits for it, so a missing wait gives wrong values. Kernels pass through the real NVRTC, and then run as host code
// made from the same source; for that, CLGRAFT_NVRTC must name this library too.
// Device 0 is an sm_90, unless $RECORDING_ARCHITECTURE gives another number.
// Device 1 is newer than any NVRTC, and can load kernels but not run them.
#pragma once

#include <array>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace recording {

struct launch {
    std::string symbol;
    std::array<unsigned, 3> grid;
    std::array<unsigned, 3> block;
    unsigned shared_bytes;
    void* stream;
};

struct compilation {
    std::string cubin;
    std::string ptx;
    /// With the assembler's report of registers and spills.
    std::string log;
};

struct history {
    /// The name of each driver function called, without its version.
    std::vector<std::string> calls;
    std::vector<launch> launches;
    std::vector<compilation> compilations;
    /// Breaches of the driver's rules. Each is printed too, and its call fails.
    std::vector<std::string> faults;
};

/// What has happened since the last call.
history take();
/// Allocations, streams, events, modules and holds on a context.
size_t live_objects();
/// The next call of this function returns `code` and does nothing.
void fail_next(const std::string& function, int code);

} // namespace recording
#pragma GCC visibility pop

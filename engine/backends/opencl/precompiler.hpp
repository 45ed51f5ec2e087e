#pragma once

#include <CL/opencl.hpp>

namespace clgraft::driver::opencl {

/// One process can run only one of PoCL's compilers at a time. So another process builds a program and asks for its
/// binary, which leaves both in PoCL's own cache. The binary costs as much as all first launches do. This only saves
/// time: nothing is lost if the process cannot start, or fails.
class precompiler {
public:
    precompiler(const std::string& source, const std::string& options, const cl::Device& target);
    precompiler(const precompiler&) = delete;
    precompiler& operator=(const precompiler&) = delete;
    /// Stops the process. It also stops when this one ends, in whatever way.
    ~precompiler();

    /// Call this at most once, and before `wait`.
    void wait_for_build() const;
    void wait() const;

private:
    int socket_ = -1;
};

} // namespace clgraft::driver::opencl

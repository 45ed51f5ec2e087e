#pragma once

#include <CL/opencl.hpp>

namespace clgraft::driver::opencl {

/// PoCL compiles each kernel at its first launch, and once more when the program's binary is asked for. One process can
/// compile only one kernel at a time. So another process asks for that binary meanwhile, which leaves the work in
/// PoCL's own cache. It only saves time: nothing is lost if it cannot start, or fails.
class precompiler {
public:
    /// The program has been built from source.
    precompiler(const cl::Program& program, const cl::Device& target);
    precompiler(const precompiler&) = delete;
    precompiler& operator=(const precompiler&) = delete;
    /// Stops the process. It also stops when this one ends, in whatever way.
    ~precompiler();

    void wait() const;

private:
    int socket_ = -1;
};

} // namespace clgraft::driver::opencl

// PoCL compiles each kernel for a CPU into a library, with a function that runs one work-group. Once a launch has made
// the driver load that library, a chain can call the function itself.
#pragma once

#include "backends/backend.hpp"
#include "backends/opencl/chain.hpp"

#include <optional>

namespace clgraft::driver::opencl {

/// Whether the context's only device is a CPU under a release of PoCL whose functions we know how to call.
bool takes_direct_calls(const cl::Context& context, const cl::Device& target);

/// A copy of a kernel's arguments, and its function once that has been found.
class direct_call {
public:
    /// No other code in the process may have this kernel's symbol.
    explicit direct_call(const kernel_signature& signature);

    void set_buffer(size_t index, const buffer& argument);
    void set_scalar(size_t index, std::string_view bytes);
    /// Adds a launch with the present arguments. Returns false if only the driver can make it.
    bool add_to(chain& work, const launch_size& size);

private:
    struct argument {
        /// A pointer or a scalar. Empty for anything else.
        std::optional<uint64_t> word;
        cl_mem memory = nullptr;
    };

    std::string symbol_;
    bool has_local_variables_;
    std::vector<argument> arguments_;
    /// It keeps its library loaded.
    std::shared_ptr<void> function_;
    /// How many libraries the process had ever loaded at the last search.
    uint64_t searched_at_ = 0;
};

} // namespace clgraft::driver::opencl

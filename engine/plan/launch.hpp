#pragma once

#include "compile/kernel_cache.hpp"
#include "ir/graph.hpp"

namespace clgraft::core {

/// A kernel call that has been checked against its signature and its device: binding it cannot fail on the user's
/// account.
struct kernel_launch {
    struct local_memory {
        size_t bytes = 0;
    };
    /// A tensor, the bytes of a value, local memory or a sampler.
    using argument = std::variant<value_id, std::string, local_memory, sampler_mode>;

    std::shared_ptr<driver::module> module;
    std::string entry_point;
    std::vector<argument> arguments;
    driver::launch_size size;
    std::vector<parameter_binding> parameters;
    /// The tensors whose parameters are `constant`.
    std::vector<value_id> in_constant_memory;
    /// By argument, the tensors whose parameters are images.
    std::map<size_t, driver::image_view> images = {};
    /// See driver::kernel::allow_chaining.
    bool may_be_chained = false;

    bool is_empty() const { return size.global[0] == 0 || size.global[1] == 0 || size.global[2] == 0; }
};

/// The launch has the numbers at the dimensions that are being planned for, and its checks leave guards.
/// Adds a value to the graph, and to the operation's outputs, for each scratch buffer.
kernel_launch make_launch(operation& op, graph& owner, const kernel_source& source, const compiled_program& compiled,
                          const driver::device_facts& device);

} // namespace clgraft::core

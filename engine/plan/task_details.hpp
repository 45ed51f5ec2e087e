#pragma once

#include "compile/kernel_source.hpp"

namespace clgraft::core {

/// A task's buffers as its author knows them. Only a task that will be checked keeps this.
struct task_details {
    enum class role { input, output, scratch };

    struct buffer {
        role use = role::input;
        /// Its position among the task's inputs, or among its outputs, where scratch buffers come last.
        size_t port = 0;
        std::string tensor = {};
        /// As the kernel sees it, whatever other views it has.
        clgraft::layout layout = {};
        /// Its position among the launch's arguments, and among those that the user wrote. A store hook parts the two.
        std::optional<size_t> launch_argument = {};
        std::optional<size_t> written_argument = {};
        bool is_filled = false;
        bool is_partial = false;
        /// The argument's advice, if its size is a guess.
        std::string guessed = {};
    };

    std::vector<buffer> buffers;
    /// Unset for a host operator.
    std::optional<kernel_source> source;
};

/// For an operation whose kernel has been generated, and whose views are not yet resolved. A check holds for one
/// set of sizes, so the plan then depends on all of the operation's.
std::shared_ptr<const task_details> make_details(const operation& op, const graph& owner, const kernel_source* source);

} // namespace clgraft::core

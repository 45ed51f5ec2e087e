#pragma once

#include <clgraft/clgraft.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace clgraft {

enum class status : clgraft_status {
    ok = CLGRAFT_STATUS_OK,
    invalid_value = CLGRAFT_STATUS_INVALID_VALUE,
    attribute_not_set = CLGRAFT_STATUS_ATTRIBUTE_NOT_SET,
    unsupported = CLGRAFT_STATUS_UNSUPPORTED,
    file_error = CLGRAFT_STATUS_FILE_ERROR,
    build_failed = CLGRAFT_STATUS_BUILD_FAILED,
    no_device = CLGRAFT_STATUS_NO_DEVICE,
    device_failed = CLGRAFT_STATUS_DEVICE_FAILED,
    out_of_memory = CLGRAFT_STATUS_OUT_OF_MEMORY,
    cancelled = CLGRAFT_STATUS_CANCELLED,
    internal_error = CLGRAFT_STATUS_INTERNAL_ERROR,
    mismatch = CLGRAFT_STATUS_MISMATCH,
};

/// What the C++ API throws. what() is complete: it names the node, where there is one.
class error : public std::runtime_error {
public:
    error(status code, const std::string& message, std::string node = {}, std::string build_log = {})
        : std::runtime_error(message), code_(code), node_(std::move(node)), build_log_(std::move(build_log)) {}

    status code() const { return code_; }
    const std::string& node() const { return node_; }
    const std::string& build_log() const { return build_log_; }

private:
    status code_;
    std::string node_;
    std::string build_log_;
};

namespace detail {

[[noreturn]] inline void refuse(const std::string& message) { throw error(status::invalid_value, message); }

/// Runs `action`, and lays an error that names no node yet to this one.
template <class Action>
decltype(auto) with_node(const std::string& id, Action&& action) {
    try {
        return action();
    } catch (const error& failure) {
        if (!failure.node().empty() || id.empty()) throw;
        throw error(failure.code(), "node \"" + id + "\": " + failure.what(), id, failure.build_log());
    }
}

} // namespace detail
} // namespace clgraft

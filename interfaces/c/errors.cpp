#include "handles.hpp"
#include "ir/host_memory.hpp"

#include <cstring>
#include <filesystem>

namespace {

struct last_failure {
    std::string message;
    std::string node;
    std::string build_log;
    clgraft_error view{sizeof view, CLGRAFT_STATUS_OK, "", "", ""};
};

thread_local last_failure last;

clgraft_status record(clgraft::status code, const char* message, const std::string& node = {},
                      const std::string& log = {}) {
    last.message = message;
    last.node = node;
    last.build_log = log;
    last.view = {sizeof last.view, static_cast<int64_t>(code), last.message.c_str(), last.node.c_str(),
                 last.build_log.c_str()};
    return static_cast<clgraft_status>(code);
}

clgraft_status classify_current_exception() {
    using clgraft::status;
    try {
        throw;
    } catch (const clgraft::error& failure) {
        return record(failure.code(), failure.what(), failure.node(), failure.build_log());
    } catch (const std::bad_alloc&) {
        try {
            clgraft::core::fail_for_memory("the call needs more than is left");
        } catch (const clgraft::error& failure) {
            return record(failure.code(), failure.what());
        }
    } catch (const std::length_error&) {
        return record(status::invalid_value, "a count is larger than memory can hold");
    } catch (const std::filesystem::filesystem_error& failure) {
        return record(status::file_error, failure.what());
    } catch (const std::exception& failure) {
        return record(status::internal_error, failure.what());
    } catch (...) {
        return record(status::internal_error, "a callback threw an unknown exception");
    }
}

} // namespace

clgraft_status clgraft::api::record_current_exception() noexcept {
    try {
        return classify_current_exception();
    } catch (...) {
        last.view = {sizeof last.view, CLGRAFT_STATUS_OUT_OF_MEMORY, "the host is out of memory", "", ""};
        return CLGRAFT_STATUS_OUT_OF_MEMORY;
    }
}

char* clgraft::api::copy_string(const std::string& text) {
    char* copy = new char[text.size() + 1];
    std::memcpy(copy, text.c_str(), text.size() + 1);
    return copy;
}

const clgraft_error* clgraft_last_error() { return &last.view; }
const char* clgraft_version() { return CLGRAFT_VERSION; }
void clgraft_string_free(char* text) { delete[] text; }

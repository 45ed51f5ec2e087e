#pragma once

#include <clgraft/error.hpp>

#include <memory>
#include <string>

namespace clgraft::detail {

inline void check(clgraft_status code) {
    if (code == CLGRAFT_STATUS_OK) return;
    const clgraft_error* last = clgraft_last_error();
    throw error(static_cast<status>(code), last->message, last->node, last->build_log);
}

/// Calls a C function whose last parameter receives its result.
template <class Result, class Function, class... Arguments>
Result query(Function function, Arguments... arguments) {
    Result result{};
    check(function(arguments..., &result));
    return result;
}

template <class Function, class... Arguments>
std::string query_text(Function function, Arguments... arguments) {
    const std::unique_ptr<char, void (*)(char*)> text(query<char*>(function, arguments...), clgraft_string_free);
    return text.get();
}

/// Shares one reference to a C handle: copies refer to the same object.
template <class Native, void (*Release)(Native*)>
class handle {
public:
    /// Takes over a reference that the caller holds.
    explicit handle(Native* adopted) : native_(adopted, Release) {}

    /// The C handle, borrowed.
    Native* get() const { return native_.get(); }

private:
    std::shared_ptr<Native> native_;
};

} // namespace clgraft::detail

#pragma once

#include <clgraft/engine.hpp>

#include <string>
#include <vector>

namespace clgraft {

/// clgraft_profile_entry describes the fields.
struct profile_entry {
    std::string node;
    std::string device;
    size_t stream = 0;
    int64_t start_ns = 0;
    int64_t end_ns = 0;
};

/// The end of a run, or an event of the caller's that a run should wait for.
class event : public detail::handle<clgraft_event, clgraft_event_release> {
public:
    using handle::handle;

    /// Takes a cl_event or a CUevent.
    static event wrap_native(const engine& owner, void* native) {
        return event(detail::query<clgraft_event*>(clgraft_event_wrap_native, owner.get(), native));
    }

    void wait() const { detail::check(clgraft_event_wait(get())); }
    bool is_complete() const { return detail::query<int32_t>(clgraft_event_is_complete, get()) != 0; }
    void* native() const { return detail::query<void*>(clgraft_event_get_native, get()); }

    /// Waits for the run, whose network must have profiling on.
    std::vector<profile_entry> profile() const {
        const clgraft_profile_entry* const* entries = nullptr;
        const auto count = detail::query<size_t>(clgraft_event_get_profile, get(), &entries);
        std::vector<profile_entry> result;
        for (size_t i = 0; i < count; ++i) {
            const clgraft_profile_entry& entry = *entries[i];
            result.push_back({entry.node, entry.device, entry.stream, entry.start_ns, entry.end_ns});
        }
        return result;
    }
};

} // namespace clgraft

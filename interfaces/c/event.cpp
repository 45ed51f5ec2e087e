#include "handles.hpp"

using namespace clgraft;
using namespace clgraft::api;

namespace {

const core::event& event_of(const clgraft_event* event) { return *required(event, "event").object; }

} // namespace

clgraft_status clgraft_event_wrap_native(clgraft_engine* engine, void* native, clgraft_event** event) {
    return produce(event, [&] {
        const std::shared_ptr<core::engine>& owner = required(engine, "engine").object;
        if (native == nullptr) core::refuse("the native event is null");
        return new clgraft_event(
            std::make_shared<core::event>(core::event{owner, owner->primary().device->wrap_event(native)}));
    });
}

void clgraft_event_retain(clgraft_event* event) { retain(event); }
void clgraft_event_release(clgraft_event* event) { release(event); }

clgraft_status clgraft_event_wait(clgraft_event* event) {
    return guarded([&] { event_of(event).native->wait(); });
}

clgraft_status clgraft_event_is_complete(clgraft_event* event, int32_t* complete) {
    return produce(complete, [&] { return event_of(event).native->is_complete() ? 1 : 0; });
}

clgraft_status clgraft_event_get_native(const clgraft_event* event, void** native) {
    return produce(native, [&] { return event_of(event).native->native; });
}

clgraft_status clgraft_event_get_profile(clgraft_event* event, const clgraft_profile_entry* const** entries,
                                         size_t* count) {
    return produce(count, [&] {
        const core::event& run = event_of(event);
        auto& first = required(entries, "entries");
        const auto* list = event->dtos.get<std::vector<const clgraft_profile_entry*>>(0, [&](dto_storage& storage) {
            std::vector<const clgraft_profile_entry*> made;
            for (const profile_entry& entry : run.profile()) {
                made.push_back(storage.keep(clgraft_profile_entry{sizeof(clgraft_profile_entry),
                                                                  storage.text(entry.node), storage.text(entry.device),
                                                                  entry.stream, entry.start_ns, entry.end_ns}));
            }
            return storage.keep(std::move(made));
        });
        first = list->data();
        return list->size();
    });
}

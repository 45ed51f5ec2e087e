#include "handles.hpp"
#include "ir/layouts.hpp"

#include <clgraft/memory_view.h>

using namespace clgraft;
using namespace clgraft::api;

namespace {

core::memory& memory_of(const clgraft_memory* memory) { return *required(memory, "memory").object; }

} // namespace

clgraft_status clgraft_memory_allocate(clgraft_engine* engine, const clgraft_layout* layout, clgraft_memory** memory) {
    return produce(memory, [&] {
        return new clgraft_memory(core::memory::allocate(required(engine, "engine").object, from_dto(layout)));
    });
}

clgraft_status clgraft_memory_wrap_native(clgraft_engine* engine, const clgraft_layout* layout, void* buffer,
                                          clgraft_memory** memory) {
    return produce(memory, [&] {
        return new clgraft_memory(
            core::memory::wrap_native(required(engine, "engine").object, from_dto(layout), buffer));
    });
}

clgraft_status clgraft_memory_wrap_host(clgraft_engine* engine, const clgraft_layout* layout, void* data, size_t bytes,
                                        clgraft_memory** memory) {
    return produce(memory, [&] {
        return new clgraft_memory(
            core::memory::wrap_host(required(engine, "engine").object, from_dto(layout), data, bytes));
    });
}

clgraft_status clgraft_memory_view(const clgraft_memory* memory, size_t offset, const clgraft_layout* layout,
                                   clgraft_memory** view) {
    return produce(view, [&] {
        constexpr size_t alignment = 4096;
        const core::memory& whole = memory_of(memory);
        const clgraft::layout described = core::fixed_layout(from_dto(layout));
        const size_t bytes = described.bytes();
        const size_t room = whole.get_layout().bytes();
        if (offset % alignment != 0) core::refuse("the offset must be a multiple of {}, got {}", alignment, offset);
        if (offset > room || bytes > room - offset)
            core::refuse("{} takes {} bytes at offset {}, but the memory has {}", to_string(described), bytes, offset,
                         room);
        auto& device = *whole.owner()->primary().device;
        auto storage = bytes == 0 ? device.allocate(0) : device.slice(whole.buffer(), offset, bytes);
        return new clgraft_memory(std::make_shared<core::memory>(whole.owner(), described, std::move(storage)));
    });
}

clgraft_status clgraft_memory_copy(clgraft_memory* source, clgraft_memory* target) {
    return guarded([&] {
        const core::memory& from = memory_of(source);
        core::memory& to = memory_of(target);
        const clgraft::layout& described = from.get_layout();
        if (from.owner() != to.owner()) core::refuse("the memories belong to two engines");
        if (described != to.get_layout())
            core::refuse("{} cannot be copied to {}", to_string(described), to_string(to.get_layout()));
        if (from.is_mapped_against(false) || to.is_mapped_against(true)) core::refuse("a memory is still mapped");
        for (const auto& user : from.conflicts(false, 0)) user->wait();
        for (const auto& user : to.conflicts(true, 0)) user->wait();
        const driver::buffer_region& read = from.buffer()->region;
        const driver::buffer_region& written = to.buffer()->region;
        const size_t distance = std::max(read.start, written.start) - std::min(read.start, written.start);
        if (described.bytes() == 0 || (read.space == written.space && distance == 0)) return;
        if (read.space == written.space && distance < described.bytes()) core::refuse("the memories overlap");
        auto& queue = *from.owner()->primary().transfers;
        queue.copy(*to.buffer(), *from.buffer(), described.bytes());
        queue.finish();
    });
}

clgraft_status clgraft_memory_is_host_storage(const clgraft_memory* memory, int32_t* is_host_storage) {
    return produce(is_host_storage, [&] { return memory_of(memory).buffer()->host != nullptr ? 1 : 0; });
}

void clgraft_memory_retain(clgraft_memory* memory) { retain(memory); }
void clgraft_memory_release(clgraft_memory* memory) { release(memory); }

clgraft_status clgraft_memory_get_layout(const clgraft_memory* memory, const clgraft_layout** layout) {
    return produce(layout, [&] {
        const clgraft::layout& described = memory_of(memory).get_layout();
        return memory->dtos.get<clgraft_layout>(0, [&](dto_storage& storage) { return to_dto(described, storage); });
    });
}

clgraft_status clgraft_memory_get_native(const clgraft_memory* memory, void** buffer) {
    return produce(buffer, [&] { return memory_of(memory).buffer()->native; });
}

clgraft_status clgraft_memory_map(clgraft_memory* memory, clgraft_access access, void** data) {
    return produce(data, [&] {
        return memory_of(memory).map(detail::read_enum(access, CLGRAFT_ACCESS_READ, "access") ==
                                     CLGRAFT_ACCESS_READ_WRITE);
    });
}

clgraft_status clgraft_memory_unmap(clgraft_memory* memory, void* data) {
    return guarded([&] { memory_of(memory).unmap(data); });
}

clgraft_status clgraft_memory_write(clgraft_memory* memory, const void* data, size_t bytes) {
    return guarded([&] { memory_of(memory).write(data, bytes); });
}

clgraft_status clgraft_memory_read(clgraft_memory* memory, void* data, size_t bytes) {
    return guarded([&] { memory_of(memory).read(data, bytes); });
}

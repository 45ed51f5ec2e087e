#include "handles.hpp"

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

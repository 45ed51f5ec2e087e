#include "device_memory.hpp"

#include "graph.hpp"

#include <clgraft/memory_view.h>

#include <bit>
#include <sys/mman.h>

namespace clgraft::ort {
namespace {

/// What clgraft_memory_view needs of an offset.
constexpr size_t view_alignment = 4096;
constexpr size_t least_kept_bytes = size_t{64} << 20U;

/// Up to a quarter more, so that a tensor that grows finds its last buffer again. Some drivers refuse a part of a
/// buffer that ends where the whole does.
size_t size_class(size_t bytes) {
    const size_t step = std::max(view_alignment, std::bit_floor(bytes) / 4);
    return (bytes / step + 1) * step;
}

struct data_transfer : OrtDataTransferImpl {
    ort_api api;

    explicit data_transfer(const ort_api& table) : OrtDataTransferImpl{}, api(table) {
        ort_version_supported = provider_api_version;
        Release = [](OrtDataTransferImpl* self) noexcept { delete static_cast<data_transfer*>(self); };
        CanCopy = [](const OrtDataTransferImpl* self, const OrtMemoryDevice* from, const OrtMemoryDevice* to) noexcept {
            const OrtEpApi& devices = *static_cast<const data_transfer*>(self)->api->GetEpApi();
            const auto is_ours = [&](auto* item) { return devices.MemoryDevice_GetVendorId(item) == memory_vendor_id; };
            const auto is_host = [&](auto* item) {
                return devices.MemoryDevice_GetDeviceType(item) == OrtMemoryInfoDeviceType_CPU;
            };
            return is_ours(from) ? is_ours(to) || is_host(to) : is_host(from) && is_ours(to);
        };
        CopyTensors = [](OrtDataTransferImpl* self, const OrtValue** from, OrtValue** to, OrtSyncStream** /*streams*/,
                         size_t count) noexcept {
            const auto& own = *static_cast<const data_transfer*>(self);
            return own.api.guard([&] {
                for (size_t i = 0; i < count; ++i) own.copy(from[i], to[i]);
            });
        };
    }

    void copy(const OrtValue* from, const OrtValue* to) const {
        const auto bytes = api.query<size_t>(&OrtApi::GetTensorSizeInBytes, from);
        if (const auto room = api.query<size_t>(&OrtApi::GetTensorSizeInBytes, to); room != bytes)
            refuse("a tensor of {} bytes cannot be copied to one of {}", bytes, room);
        if (bytes == 0) return;
        const tensor source{{data_type::u8, {bytes}}, api.data_of(from)};
        const tensor target{source.layout, api.data_of(to)};
        device_memory* read = device_memory::behind(api, api->GetEpApi()->Value_GetMemoryDevice(from));
        device_memory* written = device_memory::behind(api, api->GetEpApi()->Value_GetMemoryDevice(to));
        if (read == nullptr) {
            written->find(target).write_bytes(source.data, bytes);
        } else if (written == nullptr) {
            detail::check(clgraft_memory_read(read->find(source).get(), target.data, bytes));
        } else if (read != written) {
            written->find(target).write_bytes(read->find(source).read_bytes().data(), bytes);
        } else if (source.data != target.data) {
            detail::check(clgraft_memory_copy(read->find(source).get(), written->find(target).get()));
        }
    }
};

} // namespace

device_memory::device_memory(const ort_api& api, size_t index)
    : OrtAllocator{}, index_(index),
      info_(api.query<OrtMemoryInfo*>(&OrtApi::CreateMemoryInfo_V2, "clgraft", OrtMemoryInfoDeviceType_GPU,
                                      memory_vendor_id, static_cast<int32_t>(index), OrtDeviceMemoryType_DEFAULT,
                                      view_alignment, OrtDeviceAllocator)) {
    version = provider_api_version;
    Info = [](const OrtAllocator* self) { return static_cast<const device_memory*>(self)->info(); };
    // An allocator has no status to return. ONNX Runtime's own throw, and it catches that.
    Alloc =
        Reserve = [](OrtAllocator* self, size_t bytes) { return static_cast<device_memory*>(self)->allocate(bytes); };
    Free = [](OrtAllocator* self, void* address) { static_cast<device_memory*>(self)->free(address); };
}

device_memory& device_memory::of(const ort_api& api, size_t index) {
    static std::mutex mutex;
    static auto& known = *new std::map<size_t, device_memory*>;
    const std::lock_guard lock(mutex);
    device_memory*& found = known[index];
    if (found == nullptr) found = new device_memory(api, index);
    return *found;
}

device_memory* device_memory::behind(const ort_api& api, const OrtMemoryDevice* device) {
    const OrtEpApi& devices = *api->GetEpApi();
    const bool is_ours = devices.MemoryDevice_GetVendorId(device) == memory_vendor_id;
    return is_ours ? &of(api, devices.MemoryDevice_GetDeviceId(device)) : nullptr;
}

void* device_memory::allocate(size_t bytes) {
    if (bytes == 0) return nullptr;
    const engine& owner = base();
    const size_t most = owner.device().max_buffer_bytes;
    const size_t wanted = bytes < most ? std::min(size_class(bytes), most) : bytes;
    const std::lock_guard lock(mutex_);
    auto spare = std::ranges::find(free_, wanted, [&](std::byte* item) { return blocks_.at(item).bytes; });
    std::byte* address = spare != free_.end() ? *spare : nullptr;
    if (address != nullptr) {
        free_.erase(spare);
        free_bytes_ -= wanted;
        blocks_.at(address).is_free = false;
    } else {
        if (used_bytes_ + free_bytes_ + wanted > owner.device().global_memory_bytes / 2) keep_at_most(0);
        const memory storage = memory::allocate(owner, {data_type::u8, {wanted}});
        void* reserved = mmap(nullptr, wanted, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (reserved == MAP_FAILED) throw std::bad_alloc();
        address = blocks_.emplace(static_cast<std::byte*>(reserved), block{wanted, storage}).first->first;
    }
    used_bytes_ += wanted;
    return address;
}

void device_memory::free(void* address) {
    const std::lock_guard lock(mutex_);
    const auto found = blocks_.find(static_cast<std::byte*>(address));
    if (found == blocks_.end() || std::exchange(found->second.is_free, true)) return;
    used_bytes_ -= found->second.bytes;
    free_bytes_ += found->second.bytes;
    free_.push_back(found->first);
    keep_at_most(std::max({least_kept_bytes, used_bytes_, found->second.bytes}));
}

void device_memory::keep_at_most(size_t bytes) {
    for (; free_bytes_ > bytes && !is_exiting(); free_.pop_front()) {
        const auto oldest = blocks_.extract(free_.front());
        free_bytes_ -= oldest.mapped().bytes;
        munmap(oldest.key(), oldest.mapped().bytes);
    }
}

void device_memory::trim() {
    const std::lock_guard lock(mutex_);
    keep_at_most(0);
}

memory device_memory::find(const tensor& given) {
    auto* const address = static_cast<std::byte*>(given.data);
    const std::lock_guard lock(mutex_);
    auto found = blocks_.upper_bound(address);
    if (found == blocks_.begin() || (--found)->second.is_free ||
        static_cast<size_t>(address - found->first) >= found->second.bytes)
        refuse("a tensor is not in the memory of device {}: it must come from the provider's allocator", index_);
    dto_storage storage;
    return memory(detail::query<clgraft_memory*>(clgraft_memory_view, found->second.storage.get(),
                                                 static_cast<size_t>(address - found->first),
                                                 to_dto(given.layout, storage)));
}

memory device_memory::find(const engine& owner, const tensor& given) {
    memory view = find(given);
    return owner.get() == base().get() ? view : memory::wrap_native(owner, given.layout, view.native());
}

OrtDataTransferImpl* make_data_transfer(const ort_api& api) { return new data_transfer(api); }

} // namespace clgraft::ort

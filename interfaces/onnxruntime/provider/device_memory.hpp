#pragma once

#include "ort_api.hpp"
#include "tensor_binder.hpp"

#include <list>
#include <map>

namespace clgraft::ort {

/// No PCI vendor has this number. With a real one, that vendor's own provider would take our addresses for its own.
inline constexpr uint32_t memory_vendor_id = 0x1434C;

/// The allocator of one OpenCL device. ONNX Runtime adds offsets to what it allocates, which a cl_mem does not allow.
/// So each buffer stands behind a range of addresses that are reserved, and that the host can neither read nor write.
class device_memory : public OrtAllocator {
public:
    /// One for each device, for good. Nothing is opened before the first allocation.
    static device_memory& of(const ort_api& api, size_t index);
    /// Null for memory that is not ours.
    static device_memory* behind(const ort_api& api, const OrtMemoryDevice* device);

    const OrtMemoryInfo* info() const { return info_; }

    /// Refuses a tensor that does not lie in one allocation.
    memory find(const tensor& given);
    /// For an engine of the same context.
    memory find(const engine& owner, const tensor& given);

    /// Lets go of the buffers that are kept for later allocations.
    void trim();

private:
    struct block {
        size_t bytes;
        memory storage;
        bool is_free = false;
    };

    device_memory(const ort_api& api, size_t index);
    const engine& base() const { return shared_engine::of(std::to_string(index_)).get(); }
    void* allocate(size_t bytes);
    void free(void* address);
    /// The mutex must be held.
    void keep_at_most(size_t bytes);

    size_t index_;
    OrtMemoryInfo* info_;
    std::mutex mutex_;
    std::map<std::byte*, block> blocks_;
    /// The earliest freed first.
    std::list<std::byte*> free_;
    size_t free_bytes_ = 0;
    size_t used_bytes_ = 0;
};

/// Copies among the host and our devices. Its Release deletes it.
OrtDataTransferImpl* make_data_transfer(const ort_api& api);

} // namespace clgraft::ort

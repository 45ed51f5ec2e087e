#include "backends/cuda/cuda.hpp"
#include "backends/cuda/objects.hpp"
#include "ir/errors.hpp"

namespace clgraft::driver::cuda {
namespace {

int architecture_of(int device) {
    return 10 * device_attribute(device, device_capability_major) + device_attribute(device, device_capability_minor);
}

template <class Value>
Value pointer_attribute(address pointer, int attribute) {
    Value value{};
    cu().pointer_attribute(&value, attribute, pointer);
    return value;
}

class cuda_device final : public device {
public:
    explicit cuda_device(int ordinal) : owner_(std::make_shared<device_context>(ordinal)) {}

    std::shared_ptr<buffer> allocate(size_t bytes) override {
        const current_context scope(*owner_);
        address start = 0;
        const int code = cu().memory_allocate.unchecked(&start, std::max<size_t>(bytes, 1));
        if (code != 0) throw_failure(code, fmt::format("allocating {} bytes", bytes).c_str());
        return std::make_shared<cuda_buffer>(owner_, start, bytes, true);
    }

    std::shared_ptr<buffer> slice(const std::shared_ptr<buffer>& whole, size_t offset, size_t bytes) override {
        auto part = std::make_shared<cuda_buffer>(owner_, whole->region.start + offset, bytes, false);
        part->whole = whole;
        return part;
    }

    std::shared_ptr<buffer> wrap_native(void* native, size_t bytes) override {
        const auto start = reinterpret_cast<address>(native);
        // An empty tensor's pointer may be anything, such as the end of an allocation.
        if (bytes != 0) check_pointer(start, bytes);
        return std::make_shared<cuda_buffer>(owner_, start, bytes, false);
    }

    std::shared_ptr<buffer> wrap_host(void* /*data*/, size_t /*bytes*/) override {
        core::fail(status::unsupported,
                   "a CUDA device cannot use host storage in place; allocate a memory and write to "
                   "it, or wrap a device pointer");
    }

    std::shared_ptr<stream> open_stream(void* native, bool /*profiling*/) override {
        return make_stream(owner_, native);
    }

    std::shared_ptr<event> wrap_event(void* native) override { return adopt_event(owner_, native); }

    std::shared_ptr<module> build(const std::string& source, const std::string& options,
                                  const std::vector<std::string>& entry_points) override {
        return load_module(owner_, compile(source, options, entry_points, architecture_of(owner_->device)));
    }

    std::shared_ptr<module> load(std::string_view binary, signature_table kernels) override {
        return load_module(owner_, {std::string(binary), std::move(kernels)});
    }

private:
    void check_pointer(address start, size_t bytes) const {
        const current_context scope(*owner_);
        int type = 0;
        if (cu().pointer_attribute.unchecked(&type, pointer_memory_type, start) != 0)
            core::refuse("the native buffer is not a CUDA device pointer");
        if (type == memory_type_device && pointer_attribute<int>(start, pointer_is_managed) == 0) {
            if (const int ordinal = pointer_attribute<int>(start, pointer_device); ordinal != owner_->ordinal)
                core::refuse("the device pointer belongs to cuda:{}, but the engine is on cuda:{}", ordinal,
                             owner_->ordinal);
        }
        const address end = pointer_attribute<address>(start, pointer_range_start) +
                            pointer_attribute<size_t>(start, pointer_range_bytes);
        if (end - start < bytes)
            core::refuse("the layout needs {} bytes, but the device pointer's allocation ends after {}", bytes,
                         end - start);
    }

    context_pointer owner_;
};

device_facts facts_of(int ordinal) {
    int device = 0;
    cu().device_get(&device, ordinal);
    const auto limit = [&](int attribute) { return static_cast<size_t>(device_attribute(device, attribute)); };
    std::array<char, 256> name{};
    cu().device_name(name.data(), name.size() - 1, device);
    size_t memory_bytes = 0;
    cu().device_memory(&memory_bytes, device);

    device_facts facts = facts_of_architecture(architecture_of(device));
    facts.name = name.data();
    facts.platform = "CUDA";
    facts.driver_version = fmt::format("{}.{}", cu().release / 1000, cu().release % 1000 / 10);
    facts.compute_units = limit(device_multiprocessors);
    facts.global_memory_bytes = memory_bytes;
    facts.max_buffer_bytes = memory_bytes;
    facts.local_memory_bytes = limit(device_most_shared_bytes);
    facts.max_work_group_size = limit(device_max_threads);

    for (int axis = 0; axis < 3; ++axis) {
        facts.max_local_size.at(axis) = limit(device_max_block_x + axis);
        facts.max_group_count.at(axis) = limit(device_max_grid_x + axis);
    }
    facts.max_constant_bytes = limit(device_constant_bytes);

    return facts;
}

} // namespace

device_facts facts_of_architecture(int architecture) {
    device_facts facts;
    facts.backend = backend::cuda;
    facts.type = device_type::gpu;
    facts.compiler_identity = compiler_identity(architecture);
    facts.supports_f16 = facts.supports_f64 = facts.supports_sub_groups = true;
    facts.sub_group_size = 32;
    facts.half_vector_width = 2;
    facts.dot_product_width = architecture >= 61 ? 4 : 0;
    return facts;
}

int device_attribute(int device, int attribute) {
    int value = 0;
    cu().device_attribute(&value, attribute, device);
    return value;
}

cuda_buffer::cuda_buffer(context_pointer context, address first, size_t size, bool is_owned)
    : owner(std::move(context)), start(first), owned(is_owned) {
    native = reinterpret_cast<void*>(start);
    bytes = size;
    // All devices and the host share one address space.
    region = {nullptr, start};
}

cuda_buffer::~cuda_buffer() {
    if (!owned) return;
    const current_context scope(*owner);
    cu().memory_free.unchecked(start);
}

std::vector<device_entry> list_devices() {
    if (!cu().problem.empty()) return {};
    int count = 0;
    cu().device_count(&count);
    std::vector<device_entry> entries;
    for (int ordinal = 0; ordinal < count; ++ordinal)
        entries.push_back({facts_of(ordinal), {}, [ordinal] { return std::make_shared<cuda_device>(ordinal); }});
    return entries;
}

std::string explain_absence() {
    return "no CUDA device: " +
           (cu().problem.empty() ? "the driver lists none; check CUDA_VISIBLE_DEVICES" : cu().problem);
}

} // namespace clgraft::driver::cuda

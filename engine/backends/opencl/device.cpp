#include "backends/opencl/objects.hpp"
#include "ir/errors.hpp"
#include "ir/host_memory.hpp"

#include <sys/mman.h>

namespace clgraft::driver::opencl {
namespace {

std::string_view code_name(cl_int code) {
#define CLGRAFT_NAMED(name)                                                                                            \
    { name, #name }
    static const std::map<cl_int, std::string_view> names{
        CLGRAFT_NAMED(CL_DEVICE_NOT_AVAILABLE),
        CLGRAFT_NAMED(CL_COMPILER_NOT_AVAILABLE),
        CLGRAFT_NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
        CLGRAFT_NAMED(CL_OUT_OF_RESOURCES),
        CLGRAFT_NAMED(CL_OUT_OF_HOST_MEMORY),
        CLGRAFT_NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
        CLGRAFT_NAMED(CL_INVALID_VALUE),
        CLGRAFT_NAMED(CL_INVALID_CONTEXT),
        CLGRAFT_NAMED(CL_INVALID_COMMAND_QUEUE),
        CLGRAFT_NAMED(CL_INVALID_MEM_OBJECT),
        CLGRAFT_NAMED(CL_INVALID_BINARY),
        CLGRAFT_NAMED(CL_INVALID_ARG_VALUE),
        CLGRAFT_NAMED(CL_INVALID_ARG_SIZE),
        CLGRAFT_NAMED(CL_INVALID_WORK_GROUP_SIZE),
        CLGRAFT_NAMED(CL_INVALID_OPERATION),
        CLGRAFT_NAMED(CL_INVALID_BUFFER_SIZE),
        CLGRAFT_NAMED(CL_INVALID_GLOBAL_WORK_SIZE),
    };
#undef CLGRAFT_NAMED
    const auto found = names.find(code);
    return found != names.end() ? found->second : "an OpenCL error";
}

struct opencl_buffer final : buffer {
    cl::Buffer handle;

    opencl_buffer(cl::Buffer owned, size_t size) : handle(std::move(owned)) {
        native = handle();
        bytes = size;
        region.space = native;
    }
};

constexpr size_t huge_page = size_t{2} << 20U;

/// Storage for a CPU's buffer. A large one starts on a huge page and asks for such pages: a CPU takes far fewer faults
/// in filling it, and far fewer misses of its address cache in streaming through it.
class host_storage {
public:
    explicit host_storage(size_t bytes) : mapped_bytes_(bytes >= huge_page ? bytes + huge_page : 0) {
        if (mapped_bytes_ == 0) {
            whole_ = start_ = operator new(bytes, widest_vector);
            return;
        }
        // Linux would promise more than it has, and kill the process once that is used.
        const uint64_t held = held_bytes.fetch_add(mapped_bytes_);
        whole_ = held + bytes > core::host_memory_limit().bytes
                     ? MAP_FAILED
                     : mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (whole_ == MAP_FAILED) {
            held_bytes -= mapped_bytes_;
            core::fail_for_memory(fmt::format("a buffer needs {} bytes beside the {} that others hold", bytes, held));
        }
        start_ = static_cast<char*>(whole_) + (huge_page - reinterpret_cast<uintptr_t>(whole_) % huge_page) % huge_page;
        madvise(start_, bytes, MADV_HUGEPAGE);
    }
    host_storage(const host_storage&) = delete;
    host_storage& operator=(const host_storage&) = delete;
    ~host_storage() {
        if (mapped_bytes_ != 0) {
            munmap(whole_, mapped_bytes_);
            held_bytes -= mapped_bytes_;
        } else {
            operator delete(whole_, widest_vector);
        }
    }

    void* start() const { return start_; }

private:
    static constexpr std::align_val_t widest_vector{sizeof(cl_long16)};
    static inline std::atomic<uint64_t> held_bytes = 0;

    size_t mapped_bytes_;
    void* whole_ = nullptr;
    void* start_ = nullptr;
};

class opencl_device final : public device {
public:
    explicit opencl_device(context_pointer owner) : owner_(std::move(owner)) {}

    std::shared_ptr<buffer> allocate(size_t bytes) override {
        if (facts.works_in_host_storage ? bytes != 0 : facts.type == device_type::cpu && bytes >= huge_page)
            return allocate_on_host(bytes);
        return std::make_shared<opencl_buffer>(create_buffer(CL_MEM_READ_WRITE, std::max<size_t>(bytes, 1), nullptr),
                                               bytes);
    }

    std::shared_ptr<buffer> slice(const std::shared_ptr<buffer>& whole, size_t offset, size_t bytes) override {
        const cl_buffer_region part{offset, std::max<size_t>(bytes, 1)};
        cl_int code = CL_SUCCESS;
        cl::Buffer made(
            clCreateSubBuffer(static_cast<cl_mem>(whole->native), 0, CL_BUFFER_CREATE_TYPE_REGION, &part, &code));
        check(code, "clCreateSubBuffer");
        auto result = std::make_shared<opencl_buffer>(std::move(made), bytes);
        result->region = {whole->region.space, whole->region.start + offset};
        if (whole->host != nullptr) result->host = static_cast<std::byte*>(whole->host) + offset;
        return result;
    }

    std::shared_ptr<buffer> wrap_native(void* native, size_t bytes) override {
        auto result = std::make_shared<opencl_buffer>(cl::Buffer(static_cast<cl_mem>(native), true), bytes);
        const cl::Buffer& given = result->handle;
        if (info<CL_MEM_TYPE>(given) != CL_MEM_OBJECT_BUFFER) core::refuse("the cl_mem is an image, not a buffer");
        if (info<CL_MEM_CONTEXT>(given)() != owner_->context()) core::refuse("the cl_mem belongs to another context");
        if (const size_t size = info<CL_MEM_SIZE>(given); size < bytes) {
            core::refuse("the layout needs {} bytes, but the cl_mem has {}", bytes, size);
        }
        const cl_mem_flags flags = info<CL_MEM_FLAGS>(given);
        result->readable = (flags & CL_MEM_WRITE_ONLY) == 0;
        result->writable = (flags & CL_MEM_READ_ONLY) == 0;
        const cl::Memory parent = info<CL_MEM_ASSOCIATED_MEMOBJECT>(given);
        const cl::Memory& root = parent() != nullptr ? parent : given;
        result->region = {root(), info<CL_MEM_OFFSET>(given)};
        if ((info<CL_MEM_FLAGS>(root) & CL_MEM_USE_HOST_PTR) != 0) {
            result->region = {nullptr, reinterpret_cast<uintptr_t>(info<CL_MEM_HOST_PTR>(root)) + result->region.start};
        }
        return result;
    }

    std::shared_ptr<buffer> wrap_host(void* data, size_t bytes) override {
        if (bytes == 0) return allocate(0);
        auto result =
            std::make_shared<opencl_buffer>(create_buffer(CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, bytes, data), bytes);
        result->region = {nullptr, reinterpret_cast<uintptr_t>(data)};
        if (facts.works_in_host_storage) result->host = data;
        return result;
    }

    std::shared_ptr<stream> open_stream(void* native, bool profiling) override {
        std::shared_ptr<stream> plain = make_stream(owner_, native, profiling);
        return owner_->has_chains ? with_chains(std::move(plain), *owner_) : plain;
    }

    std::shared_ptr<event> wrap_event(void* native) override { return adopt_event(owner_, native); }

    std::shared_ptr<module> build(const std::string& source, const std::string& options,
                                  const std::vector<std::string>& /*entry_points*/) override {
        return build_module(*owner_, source, options);
    }

    std::shared_ptr<module> load(std::string_view binary, signature_table kernels) override {
        return load_module(*owner_, binary, std::move(kernels));
    }

private:
    std::shared_ptr<buffer> allocate_on_host(size_t bytes) {
        auto pages = std::make_unique<host_storage>(bytes);
        std::shared_ptr<buffer> result = wrap_host(pages->start(), bytes);
        // Queued work, and callers who have the cl_mem, may keep it longer than we do.
        const auto release = [](cl_mem /*buffer*/, void* owned) { delete static_cast<host_storage*>(owned); };
        check(clSetMemObjectDestructorCallback(static_cast<cl_mem>(result->native), release, pages.get()),
              "clSetMemObjectDestructorCallback");
        static_cast<void>(pages.release());
        return result;
    }

    cl::Buffer create_buffer(cl_mem_flags flags, size_t bytes, void* data) const {
        return create<cl::Buffer>(fmt::format("allocating {} bytes", bytes), owner_->context, flags, bytes, data);
    }

    context_pointer owner_;
};

} // namespace

void throw_failure(cl_int code, std::string_view call) {
    const bool no_memory = code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY;
    core::fail(no_memory ? status::out_of_memory : status::device_failed, "{} failed with {} ({})", call,
               code_name(code), code);
}

std::shared_ptr<device> make_device(const cl::Context& context, const cl::Device& chosen) {
    return std::make_shared<opencl_device>(std::make_shared<device_context>(context, chosen));
}

} // namespace clgraft::driver::opencl

#include "backends/cuda/objects.hpp"
#include "ir/errors.hpp"

namespace clgraft::driver::cuda {
namespace {

/// What a block may use of shared memory unless its function asks for more.
constexpr size_t default_shared_bytes = size_t{48} << 10U;
constexpr size_t shared_alignment = 16;

class cuda_module final : public module, public std::enable_shared_from_this<cuda_module> {
public:
    cuda_module(context_pointer owner, std::string binary) : owner_(std::move(owner)), binary_(std::move(binary)) {
        const current_context scope(*owner_);
        cu().module_load(&handle_, binary_.c_str());
    }

    ~cuda_module() override {
        const current_context scope(*owner_);
        cu().module_unload.unchecked(handle_);
    }

    void add_kernel(const std::string& entry_point, kernel_signature signature) {
        const current_context scope(*owner_);
        void* function = nullptr;
        cu().module_function(&function, handle_, signature.symbol.c_str());
        const auto attribute = [&](int name) {
            int value = 0;
            cu().function_attribute(&value, name, function);
            return static_cast<size_t>(value);
        };
        signature.max_group_size = attribute(function_max_threads);
        signature.static_local_bytes = attribute(function_static_shared_bytes);
        functions_.emplace(entry_point, function);
        kernels.emplace(entry_point, std::move(signature));
    }

    std::unique_ptr<kernel> create_kernel(const std::string& entry_point) override {
        return std::make_unique<cuda_kernel>(shared_from_this(), owner_, functions_.at(entry_point),
                                             kernels.at(entry_point));
    }

    std::string binary() override { return binary_; }

private:
    context_pointer owner_;
    std::string binary_;
    void* handle_ = nullptr;
    std::map<std::string, void*> functions_;
};

} // namespace

cuda_kernel::cuda_kernel(std::shared_ptr<const void> code, context_pointer owner, void* function,
                         const kernel_signature& signature)
    : code_(std::move(code)), owner_(std::move(owner)), function_(function),
      static_shared_bytes_(signature.static_local_bytes), values_(signature.parameters.size()),
      pointers_(values_.size()) {}

void cuda_kernel::set_buffer(size_t index, const buffer& argument) {
    const address start = static_cast<const cuda_buffer&>(argument).start;
    set_scalar(index, {reinterpret_cast<const char*>(&start), sizeof start});
}

void cuda_kernel::set_scalar(size_t index, std::string_view bytes) {
    pointers_.at(index) = (values_.at(index) = bytes).data();
}

void cuda_kernel::set_local(size_t index, size_t bytes) {
    local_bytes_[index] = bytes;
    // What `extern __shared__` sees starts at zero, and its index is the last.
    const auto unnamed = local_bytes_.find(values_.size());
    size_t end = unnamed != local_bytes_.end() ? unnamed->second : 0;
    for (const auto& [position, size] : local_bytes_) {
        if (position == values_.size()) break;
        const uint64_t start = (end + shared_alignment - 1) / shared_alignment * shared_alignment;
        set_scalar(position, {reinterpret_cast<const char*>(&start), sizeof start});
        end = start + size;
    }
    dynamic_shared_bytes_ = end;
    if (static_shared_bytes_ + end <= default_shared_bytes) return;
    const auto most = static_cast<size_t>(device_attribute(owner_->device, device_most_shared_bytes));
    if (static_shared_bytes_ + end > most) {
        core::refuse("with each piece aligned to {} bytes it needs {} bytes of local memory, but the device has {}",
                     shared_alignment, static_shared_bytes_ + end, most);
    }
    // The limit belongs to the function, which other nodes share: only the greatest suits them all.
    const current_context scope(*owner_);
    cu().function_set_attribute(function_, function_dynamic_shared_bytes,
                                static_cast<int>(most - static_shared_bytes_));
}

void cuda_kernel::launch(void* queue, const launch_size& size) {
    const auto block = [&](size_t axis) { return static_cast<unsigned>(std::max<size_t>(size.local[axis], 1)); };
    const auto grid = [&](size_t axis) { return static_cast<unsigned>(size.global[axis] / block(axis)); };
    cu().launch(function_, grid(0), grid(1), grid(2), block(0), block(1), block(2),
                static_cast<unsigned>(dynamic_shared_bytes_), queue, pointers_.data(), nullptr);
}

std::shared_ptr<module> load_module(const context_pointer& owner, compiled_code code) {
    auto result = std::make_shared<cuda_module>(owner, std::move(code.binary));
    for (auto& [entry_point, signature] : code.kernels) result->add_kernel(entry_point, std::move(signature));
    return result;
}

} // namespace clgraft::driver::cuda

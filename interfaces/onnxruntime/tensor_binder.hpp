#pragma once

#include "engines.hpp"

#include <clgraft/memory.hpp>

#include <functional>
#include <optional>

namespace clgraft::ort {

/// Dense storage that ONNX Runtime owns.
struct tensor {
    clgraft::layout layout;
    void* data = nullptr;
    /// It comes from the execution provider's allocator. Otherwise it is the host's, or on CUDA the device's.
    bool is_on_device = false;
};

/// For the tensors that are on the device.
using device_finder = std::function<memory(const engine&, const tensor&)>;

memory empty_memory(const shared_engine& owner, const layout& described);

/// Gives the tensors of one network's runs their memories: in each run the inputs in order, then the outputs.
class tensor_binder {
public:
    /// Kernels use host storage in place only if its address is a multiple of `alignment`.
    tensor_binder(const shared_engine& owner, size_t alignment, device_finder find_on_device)
        : owner_(&owner), alignment_(alignment), find_on_device_(std::move(find_on_device)) {}

    void start();

    /// Null if the tensor has the same memory as in the run before. Valid until the next call.
    const memory* bind(const tensor& given, bool is_output);

    /// Whether an output of this run has the memory of an input.
    bool replaces_input() const { return replaces_input_; }

    /// After the run: makes sure that the host's storage has the results.
    void fetch_outputs() const;

    /// For an output that the network has kept in a memory of its own.
    void deliver(const memory& result, const tensor& target) const;

private:
    enum class placing {
        /// A memory for this run alone.
        passing,
        /// Kernels work in the tensor itself, so the memory serves while that stays where it is.
        direct,
        /// A memory of our own, which serves any tensor of its layout.
        copy
    };

    struct slot {
        tensor given;
        size_t bytes = 0;
        bool is_output = false;
        placing how = placing::passing;
        std::optional<memory> storage = {};
    };

    /// `target` has what the run before left there. Returns whether its memory stays.
    bool place(slot& target, const tensor& given, bool is_output);

    const shared_engine* owner_;
    size_t alignment_;
    device_finder find_on_device_;
    std::vector<slot> slots_;
    /// How many of the slots this run has had.
    size_t count_ = 0;
    bool replaces_input_ = false;
};

} // namespace clgraft::ort

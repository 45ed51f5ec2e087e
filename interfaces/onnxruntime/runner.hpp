#pragma once

#include "engines.hpp"

#include <clgraft/network.hpp>

#include <functional>
#include <list>

namespace clgraft::ort {

/// Dense storage that ONNX Runtime owns: on the host for an OpenCL engine, on the device for a CUDA one.
struct tensor {
    clgraft::layout layout;
    void* data = nullptr;
};

/// Runs one node's graph on tensors of any shape, for any number of threads at once.
class runner {
public:
    /// Adds the nodes that follow the inputs, which input_name names.
    using graph_builder = std::function<void(topology&)>;
    using output_allocator = std::function<void*(size_t index, const layout&)>;

    /// Kernels use host storage in place only if its address is a multiple of `alignment`.
    runner(graph_builder build, size_t alignment, bool may_fault = false)
        : build_(std::move(build)), alignment_(alignment), may_fault_(may_fault) {}

    /// On OpenCL `stream` is null, and the outputs are complete on return. On CUDA the run is only queued on it, unless
    /// the kernel may report a fault.
    void run(shared_engine& owner, void* stream, const std::vector<tensor>& inputs, const output_allocator& allocate);

private:
    /// A program serves all inputs of the same types and ranks.
    using program_key = std::pair<const shared_engine*, std::vector<std::pair<data_type, size_t>>>;

    struct worker {
        program_key key;
        void* stream;
        network net;
        std::vector<std::string> outputs;
        /// By position among the inputs and then the outputs: device memory for a tensor that is not used in place.
        std::map<size_t, memory> copies = {};
    };

    worker take_worker(const shared_engine& owner, void* stream, const std::vector<tensor>& inputs);
    void give_back(worker finished);

    graph_builder build_;
    size_t alignment_;
    bool may_fault_;
    std::mutex mutex_;
    std::map<program_key, program> programs_;
    /// The latest used first.
    std::list<worker> idle_;
};

} // namespace clgraft::ort

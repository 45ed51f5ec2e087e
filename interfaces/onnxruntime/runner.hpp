#pragma once

#include "tensor_binder.hpp"

#include <clgraft/network.hpp>

#include <functional>
#include <list>
#include <optional>

namespace clgraft::ort {

struct runner_options {
    /// Kernels use host storage in place only if its address is a multiple of this. A user's kernel may read through a
    /// pointer to float16, and ONNX Runtime's own tensors are aligned for that.
    size_t alignment = 64;
    bool may_fault = false;
    device_finder find_on_device = {};
    /// The program's choices, once a run has had an output in the storage of an input.
    std::vector<std::string> choices_in_place = {};
    data_type precision = data_type::unset;
};

/// Runs one graph on tensors of any shape, for any number of threads at once.
class runner {
public:
    using graph_maker = std::function<topology(const std::vector<input_info>& inputs)>;
    using output_allocator = std::function<tensor(size_t index, const layout&)>;

    /// `inputs` has what the model says of them, which may be nothing; "?" is a size without a name. ONNX Runtime does
    /// not hold tensors to that. So where a run's tensors differ, the graph is made anew, with fewer assumptions.
    runner(graph_maker make, std::vector<input_info> inputs, runner_options options)
        : make_(std::move(make)), declared_(std::move(inputs)), options_(std::move(options)) {}

    /// Makes the graph now, if all inputs have a type and a rank. Nothing is compiled before the first run.
    void prepare(const shared_engine& owner);

    /// On OpenCL `stream` is null, and the outputs are complete on return. On CUDA the run is only queued on it, unless
    /// the kernel may report a fault.
    void run(shared_engine& owner, void* stream, const std::vector<tensor>& inputs, const output_allocator& allocate);

private:
    /// A form serves all inputs of the same types and ranks.
    using form_key = std::pair<const shared_engine*, std::vector<std::pair<data_type, size_t>>>;

    struct form {
        std::vector<input_info> inputs;
        topology graph;
        std::vector<std::string> choices;
        std::optional<program> compiled = {};
    };

    struct worker {
        std::shared_ptr<const form> source;
        void* stream;
        network net;
        std::vector<std::string> outputs;
        tensor_binder memories;
    };

    /// The mutex must be held.
    const std::shared_ptr<form>& form_for(const shared_engine& owner, const std::vector<tensor>& inputs);
    worker take_worker(const shared_engine& owner, void* stream, const std::vector<tensor>& inputs);
    /// False if the forms have had to change first.
    bool attempt(shared_engine& owner, void* stream, const std::vector<tensor>& inputs,
                 const output_allocator& allocate);
    void give_back(worker finished);

    graph_maker make_;
    std::vector<input_info> declared_;
    runner_options options_;
    std::mutex mutex_;
    std::vector<std::string> choices_;
    std::map<form_key, std::shared_ptr<form>> forms_;
    /// The latest used first.
    std::list<worker> idle_;
};

} // namespace clgraft::ort

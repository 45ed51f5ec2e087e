#pragma once

#include "device_memory.hpp"
#include "graph.hpp"
#include "runner.hpp"

#include <clgraft/detail/handle.hpp>

namespace clgraft::ort {

using onnx_model = detail::handle<clgraft_onnx_model, clgraft_onnx_model_release>;

/// A group of nodes that runs as one network. Any number of threads may run it at once.
class fused_node : public OrtNodeComputeInfo {
public:
    struct place {
        shared_engine* owner = nullptr;
        /// Null where ONNX Runtime keeps the tensors on the host.
        device_memory* tensors = nullptr;
    };

    /// `fused` is what ONNX Runtime has made of some nodes of `whole`, for which `model` stands.
    fused_node(const ort_api& api, const OrtNode* fused, const graph& whole, const onnx_model& model, place where,
               bool has_users_code, data_type precision);

private:
    runner make_runner(const OrtNode* fused, const graph& whole, const onnx_model& model, bool has_users_code,
                       data_type precision);
    tensor tensor_of(const OrtValue* value) const;
    void run(OrtKernelContext* context);

    ort_api api_;
    place place_;
    /// Among the fused node's inputs, those that are no weights.
    std::vector<size_t> positions_;
    std::vector<std::string> outputs_;
    runner runner_;
};

} // namespace clgraft::ort

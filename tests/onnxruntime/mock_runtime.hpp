// Stands in for ONNX Runtime's CUDA provider, which cannot start without a GPU. Any other OrtApi call is a null
// pointer.
#pragma once

#include <clgraft/onnxruntime.h>

#include <string>
#include <vector>

/// ONNX Runtime leaves these types incomplete.
struct OrtValue {
    std::vector<int64_t> shape;
    void* data = nullptr;
    int device = 0;
};

/// All tensors are float. A run sets the shapes of the outputs.
struct OrtKernelContext {
    std::vector<OrtValue> inputs;
    std::vector<OrtValue> outputs;
    void* stream = nullptr;
    int stream_device = 0;
};

struct OrtKernelInfo {
    size_t input_count = 1;
    size_t output_count = 1;
    std::string descriptor = {};
};

namespace mock {

/// A node of the CUDA provider, with kernels allowed. Failures are thrown as std::runtime_error.
class cuda_node {
public:
    explicit cuda_node(const std::string& operator_name, const OrtKernelInfo& info = {});
    cuda_node(const cuda_node&) = delete;
    cuda_node& operator=(const cuda_node&) = delete;
    ~cuda_node() { operator_->KernelDestroy(kernel_); }

    void compute(OrtKernelContext& context) const;

private:
    const OrtCustomOp* operator_ = nullptr;
    void* kernel_ = nullptr;
};

} // namespace mock

#include "mock_runtime.hpp"

#include <algorithm>
#include <memory>
#include <stdexcept>

struct OrtStatus : std::string {};
struct OrtCustomOpDomain : std::vector<const OrtCustomOp*> {};
struct OrtTensorTypeAndShapeInfo : std::vector<int64_t> {};
struct OrtMemoryInfo {
    int device;
};

namespace mock {
namespace {

template <class Result, class Value>
OrtStatus* give(Result* result, Value value) {
    *result = value;
    return nullptr;
}

template <class Object>
Object* owned_by_caller(Object value) {
    return new Object(std::move(value));
}

OrtStatus* give_text(const std::string& text, char* buffer, size_t* size) {
    if (buffer != nullptr) std::copy_n(text.c_str(), std::min(*size, text.size() + 1), buffer);
    return give(size, text.size() + 1);
}

OrtApi make_api() {
    OrtApi api{};
    api.CreateStatus = [](OrtErrorCode, const char* message) noexcept { return owned_by_caller(OrtStatus{{message}}); };
    api.GetErrorMessage = [](const OrtStatus* status) noexcept { return status->c_str(); };
    api.ReleaseStatus = [](OrtStatus* status) noexcept { delete status; };
    api.CreateCustomOpDomain = [](const char*, auto out) noexcept {
        return give(out, owned_by_caller(OrtCustomOpDomain{}));
    };
    api.CustomOpDomain_Add = [](auto domain, auto op) noexcept { return give(&domain->emplace_back(), op); };

    api.KernelInfo_GetNodeName = [](auto, auto out, auto size) noexcept { return give_text("mine", out, size); };
    api.KernelInfo_GetInputCount = [](auto info, auto out) noexcept { return give(out, info->input_count); };
    api.KernelInfo_GetOutputCount = [](auto info, auto out) noexcept { return give(out, info->output_count); };
    api.KernelInfoGetAttribute_string = [](auto info, auto, auto out, auto size) noexcept {
        return give_text(info->descriptor, out, size);
    };

    api.KernelContext_GetGPUComputeStream = [](auto run, auto out) noexcept { return give(out, run->stream); };
    api.KernelContext_GetResource = [](auto run, int, int, auto out) noexcept {
        return give(out, reinterpret_cast<void*>(intptr_t{run->stream_device}));
    };
    api.KernelContext_GetInputCount = [](auto run, auto out) noexcept { return give(out, run->inputs.size()); };
    api.KernelContext_GetInput = [](auto run, size_t i, auto out) noexcept { return give(out, &run->inputs.at(i)); };
    api.KernelContext_GetOutput = [](auto run, size_t i, auto dims, size_t rank, auto out) noexcept {
        run->outputs.at(i).shape.assign(dims, dims + rank);
        return give(out, &run->outputs[i]);
    };

    api.GetTensorMutableData = [](auto value, auto out) noexcept { return give(out, value->data); };
    api.GetTensorMemoryInfo = [](auto value, auto out) noexcept {
        static const OrtMemoryInfo devices[] = {{0}, {1}};
        return give(out, &devices[value->device]);
    };
    api.MemoryInfoGetId = [](auto info, auto out) noexcept { return give(out, info->device); };
    api.GetTensorTypeAndShape = [](auto value, auto out) noexcept {
        return give(out, owned_by_caller(OrtTensorTypeAndShapeInfo{value->shape}));
    };
    api.ReleaseTensorTypeAndShapeInfo = [](OrtTensorTypeAndShapeInfo* info) noexcept { delete info; };
    api.GetTensorElementType = [](auto, auto out) noexcept { return give(out, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT); };
    api.GetDimensionsCount = [](auto info, auto out) noexcept { return give(out, info->size()); };
    api.GetDimensions = [](auto info, auto out, size_t count) noexcept -> OrtStatus* {
        std::copy_n(info->begin(), count, out);
        return nullptr;
    };
    return api;
}

const OrtApi api = make_api();

void check(OrtStatus* status) {
    if (const std::unique_ptr<OrtStatus> owned(status); owned) throw std::runtime_error(*owned);
}

} // namespace

cuda_node::cuda_node(const std::string& operator_name, const OrtKernelInfo& info) {
    OrtCustomOpDomain domain;
    const clgraft_ort_options options{sizeof options, 1, nullptr, nullptr};
    check(clgraft_ort_add_operators(&api, &domain, &options));
    for (const OrtCustomOp* op : domain) {
        if (op->GetName(op) == operator_name &&
            op->GetExecutionProviderType(op) == std::string("CUDAExecutionProvider"))
            operator_ = op;
    }
    if (operator_ == nullptr) throw std::runtime_error("the CUDA provider has no " + operator_name);
    check(operator_->CreateKernelV2(operator_, &api, &info, &kernel_));
}

void cuda_node::compute(OrtKernelContext& context) const { check(operator_->KernelComputeV2(kernel_, &context)); }

} // namespace mock

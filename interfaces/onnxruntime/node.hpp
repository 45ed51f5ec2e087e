#pragma once

#include "ort_api.hpp"
#include "runner.hpp"

#include <compare>

namespace clgraft::ort {

/// What the application chose: see clgraft_ort_options.
struct settings {
    bool allow_embedded_kernels = false;
    std::string kernel_dir;
    std::string device;

    /// Refuses a CustomKernel, unless those are allowed.
    void require_permission() const;

    auto operator<=>(const settings&) const = default; // NOLINT(modernize-use-nullptr): it mistakes the implicit 0
};

enum class operation { gelu, kernel };

inline const char* name_of(operation kind) { return kind == operation::gelu ? "CustomGelu" : "CustomKernel"; }

/// One node of a session, which ONNX Runtime calls a kernel. `compute` may be called by several threads at once.
class node {
public:
    /// `provider` is CUDA for the CUDA provider, and OpenCL for the CPU provider.
    node(const ort_api& api, const OrtKernelInfo* info, operation kind, backend provider, const settings& chosen);

    OrtStatus* compute(OrtKernelContext* context) noexcept;

private:
    runner make_runner(const OrtKernelInfo* info, const settings& chosen) const;
    int cuda_device(const OrtKernelContext* context) const;
    int device_of(const OrtValue* value) const;
    void run(OrtKernelContext* context);

    ort_api api_;
    operation kind_;
    std::string name_;
    runner runner_;
    /// Null for the CUDA provider, whose device shows only in a run.
    shared_engine* opencl_ = nullptr;
};

} // namespace clgraft::ort

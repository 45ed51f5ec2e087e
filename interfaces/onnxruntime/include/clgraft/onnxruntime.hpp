// Registers CustomGelu and CustomKernel in a program that links to both ONNX Runtime and libclgraft_ort.
#pragma once

#include <clgraft/onnxruntime.h>
#include <onnxruntime_cxx_api.h>

#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>

namespace clgraft::ort {

/// clgraft_ort_options describes the fields.
struct options {
    bool allow_embedded_kernels = false;
    std::string kernel_dir = {};
    std::string device = {};
};

/// Adds the operators to a domain of the caller's, which must outlive its sessions. Throws Ort::Exception.
inline void RegisterCustomOps(Ort::CustomOpDomain& domain, const options& chosen = {}) {
    const clgraft_ort_options dto{sizeof dto, chosen.allow_embedded_kernels ? 1 : 0, chosen.kernel_dir.c_str(),
                                  chosen.device.c_str()};
    Ort::ThrowOnError(clgraft_ort_add_operators(&Ort::GetApi(), domain, &dto));
}

/// The domain "custom.ops" with the operators in it, for Ort::SessionOptions::Add. It is never destroyed.
inline Ort::CustomOpDomain& GetCustomOpDomain(const options& chosen = {}) {
    static std::mutex mutex;
    static auto& domains = *new std::map<std::tuple<bool, std::string, std::string>, Ort::CustomOpDomain>;
    const std::lock_guard<std::mutex> lock(mutex);
    const auto key = std::make_tuple(chosen.allow_embedded_kernels, chosen.kernel_dir, chosen.device);
    if (const auto known = domains.find(key); known != domains.end()) return known->second;
    Ort::CustomOpDomain domain(CLGRAFT_ORT_DOMAIN);
    RegisterCustomOps(domain, chosen);
    return domains.emplace(key, std::move(domain)).first->second;
}

} // namespace clgraft::ort

// CustomGelu and CustomKernel, as ONNX Runtime is told of them.
#pragma once

#include "node.hpp"

namespace clgraft::ort {

inline constexpr std::string_view cpu_name = "CPUExecutionProvider";
inline constexpr std::string_view cuda_name = "CUDAExecutionProvider";
inline constexpr std::string_view provider_name = "ClgraftExecutionProvider";

/// ONNX Runtime copies neither operators nor domains, and never says when it has done with them. So each distinct
/// choice of settings and providers gets one set, for good.
struct registration {
    std::vector<const OrtCustomOp*> operators;
    OrtCustomOpDomain* domain = nullptr;

    void add_to(const ort_api& api, OrtCustomOpDomain* target) const;
};

/// The providers are among the names above.
const registration& registration_for(const ort_api& api, settings chosen,
                                     const std::vector<std::string_view>& providers);

/// From the session config entries.
settings read_settings(const ort_api& api, const OrtSessionOptions* options);

} // namespace clgraft::ort

#pragma once

#include "operators.hpp"

namespace clgraft::ort {

/// What a session has asked of the provider: docs/execution-provider.md.
struct provider_options {
    std::string device;
    std::vector<std::string> bindings;
    std::vector<std::string> custom_layers;
    std::string cache_dir;
    std::string tuning_file;
    data_type precision = data_type::unset;
    bool keeps_scraps = false;
    /// For CustomKernel nodes.
    settings embedded;

    bool has_bindings() const { return !bindings.empty() || !custom_layers.empty(); }
};

/// Refuses a key or a value that means nothing.
provider_options read_provider_options(const ort_api& api, const OrtSessionOptions* session);

} // namespace clgraft::ort

// The operators that exporters spell out, and what takes their place.
#pragma once

#include "rewrites/spelled_attention.hpp"

#include <clgraft/primitives.hpp>

namespace clgraft::primitives::rewrites {

/// For each filter of a convolution: what its weights are multiplied by, and its new bias.
struct scaled_filters {
    std::string convolution;
    std::vector<float> factors;
    std::vector<float> biases;
};

struct rewrite {
    /// The node that marks the pattern, and the one that gives its result. What only that one reads is no longer
    /// needed.
    std::string anchor;
    std::string root;
    std::variant<gelu, layer_norm, rms_norm, scaled_filters, spelled_attention> replacement;
    /// For a normalisation: x, and then any scale and bias. These are constants that span the normalised axes, and may
    /// have more axes of one element before those. They may be wider than x where that has one element.
    core::value_list inputs;
};

std::vector<rewrite> find_rewrites(const typed_graph& source);

} // namespace clgraft::primitives::rewrites

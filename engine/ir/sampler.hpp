#pragma once

#include <string_view>

namespace clgraft::core {

struct sampler_mode {
    /// In the order of OpenCL's constants.
    enum class addressing { none, clamp_to_edge, clamp, repeat, mirrored_repeat };

    bool normalised = false;
    addressing address = addressing::none;
    bool linear = false;
};

/// Takes flags as OpenCL C has them, joined by "|". What they leave out has OpenCL C's default.
sampler_mode parse_sampler(std::string_view flags);

} // namespace clgraft::core

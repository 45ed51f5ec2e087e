// Matrix products and convolutions. Tensors with spatial axes have the shape [batch, channels, spatial...].
#pragma once

#include <clgraft/primitives/window.hpp>

namespace clgraft {

struct gemm : built_in {
    static constexpr std::string_view kind = "gemm";
    bool transpose_a = false;
    bool transpose_b = false;
    double alpha = 1;
    double beta = 1;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("transpose_a", self.transpose_a, "Swap the last two axes of A.");
        field("transpose_b", self.transpose_b, "Swap the last two axes of B.");
        field("alpha", self.alpha, "The factor of the product.");
        field("beta", self.beta, "The factor of C.");
    }
};

struct fully_connected : built_in {
    static constexpr std::string_view kind = "fully_connected";

    using built_in::built_in;

    static void fields(auto& /*self*/, auto&& /*field*/) {}
};

struct convolution : windowed {
    static constexpr std::string_view kind = "convolution";
    int64_t groups = 1;

    using windowed::windowed;

    static void fields(auto& self, auto&& field) {
        windowed::fields(self, field);
        field("groups", self.groups, "Each group of filters sees its own share of the channels.");
    }
};

struct deconvolution : windowed {
    static constexpr std::string_view kind = "deconvolution";
    int64_t groups = 1;
    std::vector<int64_t> output_padding;

    using windowed::windowed;

    static void fields(auto& self, auto&& field) {
        windowed::fields(self, field);
        field("groups", self.groups, "Each group of filters sees its own share of the channels.");
        field("output_padding", self.output_padding, "More elements at the end of each spatial axis; none: zeros.");
    }
};

} // namespace clgraft

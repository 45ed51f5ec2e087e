// Primitives that combine many elements into one: reductions, normalisations and pooling.
#pragma once

#include <clgraft/primitives/window.hpp>

namespace clgraft {

struct reduction : built_in {
    static constexpr std::string_view kind = "reduction";
    std::string mode = "sum";
    std::vector<int64_t> axes;
    bool keep_dims = false;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("mode", self.mode, "`sum`, `mean`, `min`, `max`, `prod` or `l2`.");
        field("axes", self.axes, "Negative: from the end. None: all.");
        field("keep_dims", self.keep_dims, "Keep each reduced axis, with one element.");
    }
};

struct arg_min_max : built_in {
    static constexpr std::string_view kind = "arg_min_max";
    std::string mode = "max";
    int64_t axis = -1;
    bool keep_dims = false;
    bool last_index = false;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("mode", self.mode, "`min` or `max`.");
        field("axis", self.axis, "Negative: from the end.");
        field("keep_dims", self.keep_dims, "Keep each reduced axis, with one element.");
        field("last_index", self.last_index, "Of equal elements, give the last.");
    }
};

struct cumulative_sum : built_in {
    static constexpr std::string_view kind = "cumulative_sum";
    int64_t axis = -1;
    bool exclusive = false;
    bool reverse = false;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("axis", self.axis, "Negative: from the end.");
        field("exclusive", self.exclusive, "Leave each element out of its own sum.");
        field("reverse", self.reverse, "Sum from the end.");
    }
};

struct softmax : built_in {
    static constexpr std::string_view kind = "softmax";
    int64_t axis = -1;
    bool log = false;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("axis", self.axis, "Negative: from the end.");
        field("log", self.log, "Give the logarithm.");
    }
};

struct layer_norm : built_in {
    static constexpr std::string_view kind = "layer_norm";
    int64_t axis = -1;
    double epsilon = 1e-5;
    bool statistics = false;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("axis", self.axis, "The first of the axes that are normalised together.");
        field("epsilon", self.epsilon, "Added to the variance.");
        field("statistics", self.statistics,
              "Also give the mean and the reciprocal deviation, as f32 outputs 1 and 2.");
    }
};

struct rms_norm : built_in {
    static constexpr std::string_view kind = "rms_norm";
    int64_t axis = -1;
    double epsilon = 1e-5;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("axis", self.axis, "The first of the axes that are normalised together.");
        field("epsilon", self.epsilon, "Added to the mean square.");
    }
};

struct group_norm : built_in {
    static constexpr std::string_view kind = "group_norm";
    int64_t groups = 1;
    double epsilon = 1e-5;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("groups", self.groups, "It must divide the number of channels.");
        field("epsilon", self.epsilon, "Added to the variance.");
    }
};

struct instance_norm : built_in {
    static constexpr std::string_view kind = "instance_norm";
    double epsilon = 1e-5;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) { field("epsilon", self.epsilon, "Added to the variance."); }
};

struct batch_norm : built_in {
    static constexpr std::string_view kind = "batch_norm";
    double epsilon = 1e-5;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) { field("epsilon", self.epsilon, "Added to the variance."); }
};

struct lrn : built_in {
    static constexpr std::string_view kind = "lrn";
    int64_t size = 5;
    double alpha = 1e-4;
    double beta = 0.75;
    double bias = 1;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("size", self.size, "The number of channels in the window.");
        field("alpha", self.alpha, "Scales the mean square.");
        field("beta", self.beta, "The exponent.");
        field("bias", self.bias, "Added before the power is taken.");
    }
};

struct pooling : windowed {
    static constexpr std::string_view kind = "pooling";
    std::string mode = "max";
    std::vector<int64_t> size;
    bool ceil_mode = false;
    bool count_padding = false;
    std::string indices = "none";

    using windowed::windowed;

    static void fields(auto& self, auto&& field) {
        windowed::fields(self, field);
        field("mode", self.mode, "`max` or `average`.");
        field("size", self.size, "The window; none: all of each spatial axis.");
        field("ceil_mode", self.ceil_mode, "Keep a last window that reaches past the padding.");
        field("count_padding", self.count_padding, "The average counts the padding as zeros.");
        field("indices", self.indices,
              "`row_major` or `column_major`: output 1 is the i64 position of each maximum in the whole input, with "
              "the spatial axes in that order.");
    }
};

} // namespace clgraft

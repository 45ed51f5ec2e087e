// Primitives that move elements of any type. Their expressions can use named dimensions and dim(INPUT, AXIS).
#pragma once

#include <clgraft/primitive.hpp>

#include <string_view>

namespace clgraft {

struct reshape : built_in {
    static constexpr std::string_view kind = "reshape";
    expr_list shape;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("shape", self.shape, "One size may be -1, for what is left.");
    }
};

struct permute : built_in {
    static constexpr std::string_view kind = "permute";
    std::vector<int64_t> axes;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("axes", self.axes, "Axis i of the output is this axis of the input. None: all, reversed.");
    }
};

struct concatenation : built_in {
    static constexpr std::string_view kind = "concatenation";
    int64_t axis = 0;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) { field("axis", self.axis, "Negative: from the end."); }
};

struct slice : built_in {
    static constexpr std::string_view kind = "slice";
    std::vector<int64_t> axes;
    expr_list starts;
    expr_list ends;
    std::vector<int64_t> steps;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("axes", self.axes, "None: the first axes, one for each start.");
        field("starts", self.starts, "As in Python: negative counts from the end, and both ends are clamped.");
        field("ends", self.ends, "");
        field("steps", self.steps, "They may be negative. None: ones.");
    }
};

struct gather : built_in {
    static constexpr std::string_view kind = "gather";
    int64_t axis = 0;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) { field("axis", self.axis, "Negative: from the end."); }
};

struct gather_elements : built_in {
    static constexpr std::string_view kind = "gather_elements";
    int64_t axis = 0;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) { field("axis", self.axis, "Negative: from the end."); }
};

struct gather_nd : built_in {
    static constexpr std::string_view kind = "gather_nd";
    int64_t batch_dims = 0;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("batch_dims", self.batch_dims, "The leading axes that the data and the indices share.");
    }
};

struct broadcast : built_in {
    static constexpr std::string_view kind = "broadcast";
    expr_list shape;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("shape", self.shape, "The input and this shape broadcast as in NumPy.");
    }
};

struct tile : built_in {
    static constexpr std::string_view kind = "tile";
    expr_list repeats;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) { field("repeats", self.repeats, "One for each axis."); }
};

struct pad : built_in {
    static constexpr std::string_view kind = "pad";
    expr_list pads_begin;
    expr_list pads_end;
    std::string mode = "constant";
    double value = 0;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("pads_begin", self.pads_begin, "One for each axis; a negative one removes elements. None: zeros.");
        field("pads_end", self.pads_end, "");
        field("mode", self.mode, "`constant`, `edge`, `reflect` or `wrap`.");
        field("value", self.value, "The constant, unless input 1 gives it.");
    }
};

struct triangle : built_in {
    static constexpr std::string_view kind = "triangle";
    bool upper = true;
    int64_t diagonal = 0;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("upper", self.upper, "Keep the upper triangle of the last two axes, not the lower.");
        field("diagonal", self.diagonal, "Where it starts: positive is above the main diagonal.");
    }
};

struct resample : built_in {
    static constexpr std::string_view kind = "resample";
    std::string mode = "nearest";
    expr_list sizes;
    std::vector<double> scales;
    std::string coordinates = "half_pixel";
    std::string rounding = "round_prefer_floor";
    double cubic_coefficient = -0.75;
    bool exclude_outside = false;
    bool antialias = false;
    std::vector<double> region;
    double outside_value = 0;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("mode", self.mode, "`nearest`, `linear` or `cubic`.");
        field("sizes", self.sizes, "The output shape. None: the input shape times the scales, rounded down.");
        field("scales", self.scales, "One for each axis. None: the sizes over the input shape.");
        field("coordinates", self.coordinates,
              "`half_pixel`, `half_pixel_symmetric`, `pytorch_half_pixel`, `align_corners`, `asymmetric`, "
              "`tf_half_pixel_for_nn` or `tf_crop_and_resize`, as in ONNX.");
        field("rounding", self.rounding, "For `nearest`: also `round_prefer_ceil`, `floor` or `ceil`.");
        field("cubic_coefficient", self.cubic_coefficient, "");
        field("exclude_outside", self.exclude_outside, "Give no weight to samples outside the input.");
        field("antialias", self.antialias, "Widen the filter when shrinking.");
        field("region", self.region,
              "For `tf_crop_and_resize`: the start of each axis and then its end, as fractions.");
        field("outside_value", self.outside_value, "For `tf_crop_and_resize`: what lies outside the input.");
    }
};

struct shorten : built_in {
    static constexpr std::string_view kind = "shorten";
    int64_t axis = 0;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) { field("axis", self.axis, "A negative one counts from the end."); }
};

} // namespace clgraft

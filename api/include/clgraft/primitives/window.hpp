#pragma once

#include <clgraft/primitive.hpp>

#include <string_view>

namespace clgraft {

/// The base of primitives that slide a window over the spatial axes of [batch, channels, spatial...].
struct windowed : built_in {
    std::vector<int64_t> strides;
    std::vector<int64_t> dilations;
    std::vector<int64_t> pads_begin;
    std::vector<int64_t> pads_end;
    std::string auto_pad = "none";

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("strides", self.strides, "One for each spatial axis; none: ones.");
        field("dilations", self.dilations, "The distance between the window's elements; none: ones.");
        field("pads_begin", self.pads_begin, "Elements before each spatial axis; none: zeros.");
        field("pads_end", self.pads_end, "Elements after each spatial axis; none: zeros.");
        field("auto_pad", self.auto_pad,
              "`same_upper` or `same_lower` pads so that the stride alone scales the size. An odd element goes to the "
              "end or to the start.");
    }
};

} // namespace clgraft

#pragma once

#include "backends/backend.hpp"
#include "ir/graph.hpp"

#include <set>

namespace clgraft::core {

/// Checks a tensor against an image parameter. `calls` is what `image_calls` gives for that.
driver::image_view view_as_image(const call_argument& argument, const layout& tensor, const driver::parameter& declared,
                                 const std::set<std::string>& calls, const driver::device_facts& device);

/// Whether an image can have elements of this type.
bool suits_image(data_type type);

} // namespace clgraft::core

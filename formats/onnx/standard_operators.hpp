// What ONNX says of its operators, for those that a binding replaces. Some of them are not built in.
#pragma once

#include "onnx/model.hpp"

namespace clgraft::formats::onnx {

/// Whether its output 0 has the type and shape of input 0, whatever its attributes and other inputs.
bool keeps_its_input_shape(const node& source);

/// Whether it is an operator of ONNX's whose outputs need not have the shape of input 0.
bool has_its_own_shape(const node& source);

/// The numbers that ONNX gives the attributes which the node leaves out.
std::map<std::string, attribute> omitted_defaults(const node& source);

/// Marks the attributes that say no more than their absence would.
void mark_implied(node& target);

} // namespace clgraft::formats::onnx

// ONNX's operators, as the primitive kinds "onnx.<OpType>". docs/topology.md has the form of their nodes.
#pragma once

#include <cstdint>
#include <string_view>

namespace clgraft::primitives {

struct primitive_kind;

inline constexpr int64_t newest_onnx_opset = 29;

/// Whether "onnx.<type>" is a kind.
bool is_onnx_operator(std::string_view type);

/// The kind with this full name, or null.
const primitive_kind* find_onnx_kind(std::string_view name);

} // namespace clgraft::primitives

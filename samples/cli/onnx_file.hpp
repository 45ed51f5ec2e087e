#pragma once

#include "commands.hpp"

#include <clgraft/topology.hpp>

namespace cli {

bool is_onnx_file(const std::string& path);
/// The model, with the bindings that the flags name.
clgraft::topology load_onnx_file(const options& given);

} // namespace cli

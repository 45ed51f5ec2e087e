#pragma once

#include "commands.hpp"

#include <clgraft/topology.hpp>

namespace cli {

/// A topology file or an ONNX model. The flags for ONNX are refused with anything else.
clgraft::topology load_graph(const options& given);

} // namespace cli

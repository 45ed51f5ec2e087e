#pragma once

#include "document.hpp"
#include "model.hpp"

namespace clgraft::formats::onnx {

document import_model(model source);

} // namespace clgraft::formats::onnx

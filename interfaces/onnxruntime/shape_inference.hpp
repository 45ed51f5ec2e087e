// ONNX Runtime shows an input of unknown rank as a scalar, and takes an output's type only together with its shape.
// So an output whose rank would come from such an input is left as the model declares it.
#pragma once

#include "ort_api.hpp"

namespace clgraft::ort {

void infer_gelu(const ort_api& api, OrtShapeInferContext* context);
void infer_kernel(const ort_api& api, OrtShapeInferContext* context);

} // namespace clgraft::ort

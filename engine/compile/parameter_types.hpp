#pragma once

#include "backends/backend.hpp"

namespace clgraft::core {

/// Fills in what each parameter's type stands for, in the kernels that an OpenCL device built from this source. Drivers
/// give only the name of a typedef or a struct, so for those a probe is compiled behind the source, and run.
/// That triples the time of a build, so it is spared for the tensors of a `generated` source: the engine chose their
/// types, or it is a tuner's candidate, which is built again as it was written before it can win.
void resolve_parameter_types(driver::device& device, const std::string& source, const std::string& options,
                             bool generated, driver::signature_table& kernels);

} // namespace clgraft::core

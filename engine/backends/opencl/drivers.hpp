// Which OpenCL drivers there are.
#pragma once

#include <CL/opencl.hpp>

#include <filesystem>

namespace clgraft::driver::opencl {

/// The folder of libclgraft, which also holds the files that it looks for.
const std::filesystem::path& library_folder();

/// The devices of the loader's drivers. If none is a CPU and OCL_ICD_VENDORS is not set, those of one more driver
/// follow: the first that exists of those in the library folder's cpu-drivers.txt, which has a path on each line. That
/// serves packages such as pip's, which cannot register a driver with the loader.
std::vector<cl::Device> all_devices();

} // namespace clgraft::driver::opencl

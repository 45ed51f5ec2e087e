#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace clgraft::driver::opencl {

/// Which driver to install, for each kind of GPU that Linux lists under `sysfs`.
std::vector<std::string> advice_for_gpus(const std::filesystem::path& sysfs);

} // namespace clgraft::driver::opencl

// <clgraft/study.h> gives the contracts.
#pragma once

#include "runtime/network.hpp"

#include <clgraft/onnx.hpp>

namespace clgraft::study {

std::string describe_grafts(const std::vector<core::graft>& grafts);
std::string survey(core::network& source);
std::string compare(core::network& source);
std::string extract(core::network& tapped, const std::filesystem::path& path, const onnx_group& ends,
                    const std::filesystem::path& folder);

} // namespace clgraft::study

#pragma once

#include "document.hpp"
#include "json/json_values.hpp"

namespace clgraft::formats {

/// One item of a topology's "nodes".
any_primitive read_topology_node(const json& value, const std::filesystem::path& base_dir);

} // namespace clgraft::formats

#pragma once

#include "passes/grafts.hpp"
#include "table.hpp"

#include <clgraft/topology.hpp>

#include <deque>
#include <filesystem>
#include <unordered_set>

namespace clgraft::formats {

/// Refuses more than a topology may have.
void check_node_count(size_t count);

/// A built-in primitive or one of ONNX's operators. Throws on an unknown kind, and lists the known ones.
const primitives::primitive_kind& find_kind(std::string_view name);

/// Refuses a node that is wrong on its own. Errors name it.
core::node make_node(any_primitive described);

/// A topology as the user described it, beside the engine's view of each node.
class document {
public:
    /// Refuses a node that is wrong on its own, or whose id is taken, and then changes nothing.
    void add(any_primitive described, std::vector<std::string> tensor_names = {});

    any_primitive description(size_t index) const;
    const std::deque<core::node>& nodes() const { return nodes_; }
    core::checked_topology validated() const {
        return core::validate({nodes_.begin(), nodes_.end()}, outputs, defaults);
    }

    std::vector<std::string> outputs;
    graph_defaults defaults;
    std::vector<core::graft> grafts;

private:
    std::deque<core::node> nodes_;
    std::unordered_set<std::string> ids_;
    /// The latest kernel of each source. A network repeats its kernels, and then holds each once.
    std::map<core::digest, std::shared_ptr<const custom_gpu_primitive>> kernels_;
};

inline constexpr int topology_format_version = 1;

/// Paths in the text are relative to `base_dir`. If that is empty, they stay as they are.
document read_topology_json(std::string_view text, const std::filesystem::path& base_dir);
std::string write_topology_json(const document& source);
/// Large constants go to .npy files in a folder beside the file.
void save_topology(const document& source, const std::filesystem::path& path);

} // namespace clgraft::formats

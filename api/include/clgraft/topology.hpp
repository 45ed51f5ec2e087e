#pragma once

#include <clgraft/detail/handle.hpp>
#include <clgraft/dto.hpp>

#include <string>
#include <variant>
#include <vector>

namespace clgraft {

/// Types for whatever a node leaves unset.
struct graph_defaults {
    data_type compute_data_type = data_type::unset;
    data_type intermediate_data_type = data_type::unset;
    data_type io_data_type = data_type::unset;

    bool operator==(const graph_defaults&) const = default;
};

/// The reference page of all kinds of primitive, in Markdown.
inline std::string describe_primitives() { return detail::query_text(clgraft_describe_primitives); }

/// The value of an expression over these named dimensions.
inline int64_t evaluate_expression(const expr& expression, const std::map<std::string, int64_t>& dimensions) {
    std::vector<clgraft_named_integer> sizes;
    sizes.reserve(dimensions.size());
    for (const auto& [name, size] : dimensions) sizes.push_back({name.c_str(), size});
    return detail::query<int64_t>(clgraft_evaluate, to_string(expression).c_str(), sizes.data(), sizes.size());
}

using any_primitive = std::variant<custom_gpu_primitive, primitive>;

/// A graph of nodes, added in any order. It needs no device. Copies refer to the same graph.
class topology : public detail::handle<clgraft_topology, clgraft_topology_release> {
public:
    using handle::handle;
    topology() : handle(detail::query<clgraft_topology*>(clgraft_topology_create)) {}
    template <class First, class Second, class... Rest>
    topology(const First& first, const Second& second, const Rest&... rest) : topology() {
        add(first, second, rest...);
    }

    static topology load(const std::string& path) {
        return topology(detail::query<clgraft_topology*>(clgraft_topology_load, path.c_str()));
    }

    static topology from_json(const std::string& json, const std::string& base_dir = {}) {
        dto_storage storage;
        return topology(
            detail::query<clgraft_topology*>(clgraft_topology_from_json, storage.text(json), base_dir.c_str()));
    }

    std::string to_json() const { return detail::query_text(clgraft_topology_to_json, get()); }

    /// Large constants go to .npy files in a folder beside the file: "net.json" has "net.data".
    void save(const std::string& path) const { detail::check(clgraft_topology_save(get(), path.c_str())); }

    template <class... Nodes>
    void add(const Nodes&... nodes) {
        (add_one(nodes), ...);
    }

    /// With none set, every output that no node consumes is an output of the graph.
    void set_outputs(const std::vector<std::string>& names) {
        dto_storage storage;
        detail::check(clgraft_topology_set_outputs(get(), storage.texts(names), names.size()));
    }

    void set_defaults(const graph_defaults& defaults) {
        const clgraft_graph_defaults dto{sizeof dto, static_cast<int64_t>(defaults.compute_data_type),
                                         static_cast<int64_t>(defaults.intermediate_data_type),
                                         static_cast<int64_t>(defaults.io_data_type)};
        detail::check(clgraft_topology_set_defaults(get(), &dto));
    }

    /// Copies of the nodes, in the order they were added. unpack<T> turns a primitive into its struct.
    std::vector<any_primitive> nodes() const {
        std::vector<any_primitive> result;
        const auto count = detail::query<size_t>(clgraft_topology_node_count, get());
        for (size_t index = 0; index < count; ++index) {
            const clgraft_custom_gpu_primitive* kernel = nullptr;
            const auto* other =
                detail::query<const clgraft_primitive*>(clgraft_topology_get_node, get(), index, &kernel);
            result.push_back(kernel != nullptr ? any_primitive(from_dto(kernel)) : any_primitive(from_dto(other)));
        }
        return result;
    }

private:
    void add_one(const custom_gpu_primitive& kernel) {
        dto_storage storage;
        detail::check(clgraft_topology_add_kernel(get(), to_dto(kernel, storage)));
    }

    void add_one(const primitive& generic) {
        dto_storage storage;
        detail::check(clgraft_topology_add(get(), to_dto(generic, storage)));
    }

    template <typed_primitive T>
    void add_one(const T& typed) {
        add_one(pack(typed));
    }
};

} // namespace clgraft

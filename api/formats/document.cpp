#include "document.hpp"

#include "ir/errors.hpp"
#include "table.hpp"

namespace clgraft::formats {

void check_node_count(size_t count) {
    constexpr size_t max_node_count = 1000000;
    if (count > max_node_count) core::refuse("a topology has at most {} nodes", max_node_count);
}

void document::add(any_primitive described) {
    check_node_count(nodes_.size() + 1);
    core::node made = primitives::make_node(described);
    if (!ids_.insert(made.id).second) core::with_node(made.id, [] { core::refuse("another node has the same id"); });
    if (auto* generic = std::get_if<primitive>(&described))
        made.description = std::make_shared<const primitive>(std::move(*generic));
    nodes_.push_back(std::move(made));
}

any_primitive document::description(size_t index) const {
    if (index >= nodes_.size()) core::refuse("there is no node {}; the topology has {}", index, nodes_.size());
    if (nodes_[index].description) return *nodes_[index].description;
    return *nodes_[index].kernel;
}

} // namespace clgraft::formats

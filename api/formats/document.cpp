#include "document.hpp"

#include "ir/errors.hpp"
#include "table.hpp"

namespace clgraft::formats {

void document::add(any_primitive described) {
    core::node made = primitives::make_node(described);
    if (!ids_.insert(made.id).second) core::with_node(made.id, [] { core::refuse("another node has the same id"); });
    nodes_.push_back(std::move(made));
    descriptions_.push_back(std::move(described));
}

} // namespace clgraft::formats

#pragma once

#include "ir/lowering.hpp"

#include <span>

namespace clgraft::primitives {

struct field {
    std::string name;
    /// Its type is the field's.
    attribute default_value;
    std::string description;
};

/// One row of the table of primitives.
struct primitive_kind {
    std::string_view name;
    std::string_view summary;
    std::vector<field> fields;
    /// Checks the attributes and the number of inputs.
    std::function<core::node(const primitive&)> make_node;
    /// More Markdown for the reference page; may be null.
    std::string (*details)() = nullptr;
    /// For its nodes. Null where an attribute that is absent can mean something else than its default does.
    decltype(core::node::own_attributes) own_attributes = nullptr;
};

std::span<const primitive_kind> all_kinds();

/// Null if there is none of that name.
const primitive_kind* find_kind(std::string_view name);

/// docs/primitives.md.
std::string reference_page();

} // namespace clgraft::primitives

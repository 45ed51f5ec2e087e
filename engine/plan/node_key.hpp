// What tells nodes apart in the file of tuning results. It is a stored format.
#pragma once

#include "compile/source_library.hpp"
#include "ir/lowering.hpp"

namespace clgraft::core {

/// A kernel's entry point, or another node's type.
const std::string& kind_of(const node& item);

/// Tells a node from any that could give other results or run at another speed, except by its node_scalars. It depends
/// on no id and no path.
class node_key {
public:
    /// Of the builder's current node.
    node_key(const node& item, const lowering& builder, const value_list& inputs, source_library& sources);

    /// As dim's methods of these names.
    std::string value() const;
    std::string sample() const;
    std::string at(const size_values& values) const;

    bool is_fixed() const;
    /// Whether the two are equal at all dimensions.
    bool is(const node_key& other) const;

    using field = std::variant<std::string, dim>;

private:
    std::vector<field> fields_;
};

} // namespace clgraft::core

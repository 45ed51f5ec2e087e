#pragma once

#include "ir/tensor_layout.hpp"
#include <clgraft/engine.hpp>
#include <clgraft/layout.hpp>

#include <map>
#include <span>
#include <string>

namespace clgraft::core {

using named_integers = std::map<std::string, int64_t>;

/// What a node's expressions can refer to.
struct expression_scope {
    const named_sizes* dimensions = nullptr;
    std::span<const tensor_layout> inputs = {};
    const named_integers* attributes = nullptr;
    /// These two are null in a layout, which must be the same however and wherever a node runs.
    const device_info* device = nullptr;
    const named_integers* tunables = nullptr;
    /// What "#0", "#1" and so on stand for: the sizes that one operator hands to another.
    std::span<const dim> quoted = {};
};

/// Throws on bad syntax, an unknown name, overflow and division by zero.
dim evaluate(const expr& expression, const expression_scope& scope);

/// Checks syntax and names alone, for use before shapes are known: the scope's values are not read.
void check_expression(const expr& expression, const expression_scope& scope);

/// The identifiers in an expression's text, whatever they stand for.
std::vector<std::string> names_in(std::string_view text);

} // namespace clgraft::core

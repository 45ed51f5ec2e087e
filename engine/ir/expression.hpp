#pragma once

#include <clgraft/layout.hpp>

#include <map>
#include <span>
#include <string>

namespace clgraft::core {

using named_integers = std::map<std::string, int64_t>;

/// What a node's expressions can refer to.
struct expression_scope {
    const named_integers* dimensions = nullptr;
    std::span<const layout> inputs = {};
    const named_integers* attributes = nullptr;
};

/// Throws on bad syntax, an unknown name, overflow and division by zero.
int64_t evaluate(const expr& expression, const expression_scope& scope);

/// Checks syntax and names alone, for use before shapes are known: the scope's values are not read.
void check_expression(const expr& expression, const expression_scope& scope);

} // namespace clgraft::core

// The values of the flags that describe a lone kernel.
#pragma once

#include <clgraft/layout.hpp>

#include <map>

namespace cli {

/// A flag's NAME=VALUE pairs. Each is taken once, so that those left over can be refused.
class assignments {
public:
    /// With `needs_values` off, the items are bare names.
    assignments(std::string flag, const std::vector<std::string>& items, bool needs_values = true);

    bool has(const std::string& name) const { return values_.contains(name); }
    std::optional<std::string> take(const std::string& name);
    /// `fitting` says what the flag is for.
    void refuse_leftovers(const std::string& fitting) const;

private:
    std::string flag_;
    std::map<std::string, std::string> values_;
};

/// NAME and VALUE, if the item starts with an identifier and "=".
std::optional<std::pair<std::string, std::string>> split_assignment(const std::string& item);

/// An expression in which count and dim may name an input: "dim(x, -1)". An input whose name is empty has any.
clgraft::expr parse_expression(const std::string& text, const std::vector<std::string>& inputs);

/// Expressions parted by commas, perhaps in brackets; or numbers parted by x.
clgraft::expr_list parse_sizes(std::string text, const std::vector<std::string>& inputs);

/// "[TYPE:]SIZES" or "[TYPE:]INPUT". The type is unset if none is given.
clgraft::layout parse_shape(const std::string& text, const std::vector<std::string>& inputs);

/// It may end in f, as in C.
std::optional<double> parse_real(std::string text);

} // namespace cli

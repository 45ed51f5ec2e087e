// Arithmetic on the few integers that make up a shape, as expressions. A shape that is worked out from another thus
// still follows the dimensions.
#pragma once

#include "host/evaluate.hpp"

namespace clgraft::primitives::host {

using listed = std::optional<dim_list>;

/// Nothing where these operands give no expression. The lists have one length.
listed listed_result(const activation& described, const std::vector<dim_list>& operands);
listed listed_result(const eltwise& described, const std::vector<dim_list>& operands);
/// Over all the elements.
listed listed_total(const std::string& mode, const dim_list& operand);

/// The elements at these positions. A negative position gives zero.
dim_list at_positions(const dim_list& elements, const integers& places);

/// Whether the type holds each of them exactly.
bool holds_all(data_type type, const dim_list& elements);

} // namespace clgraft::primitives::host

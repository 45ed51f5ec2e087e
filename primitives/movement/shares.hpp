// What the primitives that move data have in common.
#pragma once

#include "built_ins.hpp"
#include "ir/layouts.hpp"
#include "unit_kernel.hpp"

namespace clgraft::primitives {

/// How a kernel of <clgraft/shares.h> sees its output.
struct row_shape {
    dim rows = 0;
    dim width = 0;
};

/// Passes the sizes as INDEX, then CLGRAFT_SHARE_PARAMETERS, and adds the kernel. `input_count` bounds the positions
/// that it reads.
value_id launch_shares(lowering& builder, unit_kernel& kernel, dim_list sizes, row_shape output,
                       const dim& input_count);

/// A tensor without padding, as it lies in memory around one of its axes.
struct around_axis {
    around_axis(const tensor_layout& described, size_t axis);

    dim outer = 1;
    dim length = 1;
    dim inner = 1;
};

/// An element's bytes as an integer, for a kernel that casts it to BITS. Refuses a value that the type cannot hold.
int64_t element_bits(data_type type, double value);

/// `gather`, with no check of the indices: one that is out of range gives the filler.
value_id gather_or_fill(lowering& builder, value_id source, size_t axis, value_id indices, int64_t filler_bits);

/// The position of the value among the names. Refuses any other, as a value of this attribute.
size_t position_among(std::string_view attribute, const std::string& value, const std::vector<std::string>& names);

/// Refuses a list that does not have one entry for each axis.
void require_one_for_each_axis(std::string_view attribute, size_t entries, const tensor_layout& described);

} // namespace clgraft::primitives

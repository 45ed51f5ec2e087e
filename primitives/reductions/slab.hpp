// What the kernels of this folder share: a view of a tensor as it lies in memory, and how work is divided.
#pragma once

#include "built_ins.hpp"
#include "unit_kernel.hpp"

namespace clgraft::primitives {

/// A tensor without padding, as [outer, length, inner]. The middle axis is the one that is combined.
struct slab {
    dim outer = 1;
    dim length = 1;
    dim inner = 1;
};

/// For each axis, whether it is combined.
using axis_set = std::vector<bool>;

axis_set one_axis(int64_t axis, size_t rank);
axis_set axes_from(size_t first, size_t rank);

/// A slab for each run of these axes that are neighbours in memory, and at least one. Each is what is left once those
/// before it are reduced.
std::vector<slab> slabs_of(const tensor_layout& described, const axis_set& axes);

/// The layout that is left by a reduction, in the same order.
tensor_layout reduced_layout(const tensor_layout& described, const axis_set& axes, bool keep_dims, data_type type);

/// [batch, channels, spatial...] in logical order if it lies so, and otherwise channels-last.
value_id dense_or_channels_last(lowering& builder, value_id source);

/// A tensor of rank 1 as the storage of another layout.
value_id unflatten(lowering& builder, value_id flat, const tensor_layout& described);

/// How many jobs of this many elements a work-item takes: one, except on a CPU.
dim jobs_per_item(const lowering& builder, const dim& jobs, const dim& elements);

/// What partial sums and products of this type are stored in.
data_type sum_type(data_type type);

/// As kernel source. Sums of integers are unsigned, so that they wrap.
std::string accumulator_name(data_type type);
std::string lowest_value(data_type type);
std::string highest_value(data_type type);
/// Refuses, naming it, a value that no float holds.
std::string finite_literal(std::string_view name, double value);

} // namespace clgraft::primitives

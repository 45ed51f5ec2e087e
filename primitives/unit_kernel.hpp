#pragma once

#include "ir/ceil_div.hpp"
#include "ir/kernel_types.hpp"
#include "nodes.hpp"

namespace clgraft::primitives {

/// Puts together the descriptor of a built-in's kernel. Arguments are added in the order of its parameters.
///
/// The source is a file of cl_kernels/. Its file-scope names start with "unit_", so that it can share a program with
/// others, and CUDA devices get the same text: see <clgraft/portable.h>. Each distinct set of defines is compiled, so
/// sizes that can change are arguments.
///
/// Several tensors of one type may share a name. A tensor named T defines T_TYPE, what its buffer holds (ushort for f16
/// and bf16); T_VALUE, what one computes with (float for those); and the conversions T_LOAD(stored) and T_STORE(value).
class unit_kernel {
public:
    unit_kernel(lowering& builder, std::string_view file, std::string entry_point);

    unit_kernel& define(const std::string& name, std::string value);
    unit_kernel& define(const std::string& name, int64_t value);
    unit_kernel& input(const std::string& name, value_id id);
    unit_kernel& output(const std::string& name, const tensor_layout& described);
    /// As `input`, but the kernel sees the bytes as uint.
    unit_kernel& input_words(const std::string& name, value_id id);
    /// For a kernel that only moves elements: the output defines BITS, the unsigned type of their size, so that types
    /// of one size share a binary.
    unit_kernel& input_bits(value_id id);
    unit_kernel& output_bits(const tensor_layout& described);
    /// Output 0, as CLGRAFT_OUTPUT.
    unit_kernel& hooked_output(const std::string& name, const tensor_layout& described);
    /// Follows an output. If that has more elements than these, a checked run allows the rest to stay undefined.
    unit_kernel& writes_only(const dim& elements);
    /// Follows an output, which then starts as this tensor: see `from_input`.
    unit_kernel& starting_as(value_id id);
    /// Parameters of type int.
    unit_kernel& ints(std::initializer_list<dim> values);
    /// Parameters of type long.
    unit_kernel& longs(std::initializer_list<dim> values);
    unit_kernel& argument(core::call_argument added);

    /// Adds the kernel to the graph, and returns its outputs. `groups` counts work-groups. The local size must not
    /// depend on a size that can change, since PoCL compiles again for each.
    value_list launch(const dim& groups, int64_t local_size);

private:
    kernel_argument typed(const std::string& name, data_type type, kernel_argument buffer);

    lowering& builder_;
    core::kernel_call call_;
    value_list inputs_;
};

/// Whether to prefer kernels shaped for a CPU: few work-items, each alone in its group, with long vectorised loops.
inline bool is_cpu(const lowering& builder) {
    return builder.device().type == device_type::cpu && builder.device().backend == backend::opencl;
}

/// How many work-items should divide this many units of work on a CPU, where a unit costs about `cycles`.
dim share_count(const lowering& builder, const dim& units, const dim& cycles);

/// The work-group size of kernels that are shaped for a GPU: a power of two.
int64_t group_size(const lowering& builder, uint64_t most = 256);
/// The same for a kernel whose work-items are each alone on a CPU.
inline int64_t items_per_group(const lowering& builder, uint64_t most = 256) {
    return is_cpu(builder) ? 1 : group_size(builder, most);
}

/// Defines what <clgraft/team.h> needs, for groups of this size.
unit_kernel& add_teams(lowering& builder, unit_kernel& kernel, int64_t group);

using core::ceil_div;

/// The tensor in its own order, without padding.
inline value_id unpadded(lowering& builder, value_id id) { return builder.arrange(id, builder.layout_of(id).order); }

template <class Element>
value_id add_table(lowering& builder, const layout& described, const std::vector<Element>& values) {
    return builder.add(core::make_constant(described, blob::copy_of(values)));
}

/// A dense tensor of zeros.
value_id add_zeros(lowering& builder, data_type type, const dim_list& shape);

/// The integers from `first` on, as i64.
value_id add_counting(lowering& builder, const dim& first, const dim_list& shape);

/// The greatest power of two that is no more than the limit, and at least one.
int64_t power_of_two_within(const dim& limit);

/// From 0 to rank - 1. A negative axis counts from the end.
size_t checked_axis(int64_t axis, size_t rank);

/// False only where it is known not to.
bool broadcasts_to(const dim_list& shape, const dim_list& target);

/// Refuses inputs that differ in type. Returns the type.
data_type common_type(const lowering& builder, const value_list& inputs);
/// Also refuses one that is not computed with as f32.
data_type common_float_type(const lowering& builder, const value_list& inputs);

/// The order in which convolutions keep their tensors: batch, the spatial axes, channels.
axis_order channels_last(size_t rank);

} // namespace clgraft::primitives

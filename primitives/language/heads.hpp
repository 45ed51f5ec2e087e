// What the primitives of language models share.
#pragma once

#include "built_ins.hpp"
#include "unit_kernel.hpp"

namespace clgraft::primitives {

/// Whether to run the primitive's own kernel, and not its decomposition. That can take far more memory, so it runs only
/// where the kernel is not `possible`, or the user selects it.
bool chooses_fused(lowering& builder, bool possible = true);

/// Refuses a tensor that is not [batch, heads, positions, size]. Returns its shape.
dim_list heads_shape(const lowering& builder, value_id id, std::string_view what);
/// Refuses anything but i32 or i64 of [batch].
void check_lengths(const lowering& builder, value_id id, const dim& batch);

/// The tensor, or a copy if the elements along its last axis are not neighbours.
value_id with_whole_rows(lowering& builder, value_id id);

/// Whether the choice "cache=in_place" holds for past keys that already have `total` positions. The present ones then
/// start as them, and only the new positions are written.
bool keeps_rest(const lowering& builder, value_id past_keys, const dim& total);

/// Whether these past keys and values have room for `total` positions: as above, or because they are carried.
bool grow_in_place(const lowering& builder, const value_list& pasts, const dim& total);

/// These add the arguments of CLGRAFT_HEADS, in <clgraft/heads.h>. The type is X_TYPE.
void add_heads(lowering& builder, unit_kernel& kernel, value_id input);
void add_heads(unit_kernel& kernel, const tensor_layout& output, std::optional<value_id> start = {});

/// How to launch a kernel whose groups each take a `share` of the units, which have about so many elements each.
struct unit_shares {
    unit_shares(const lowering& builder, const dim& units, const dim& elements);

    int64_t group = 1;
    dim share = 1;
    dim groups;
};

/// A kv_cache and the attention on its results as one launch, where that saves time: for one token on a CPU. The cache
/// has been applied, which then goes unused. Returns the attention's result and the present keys and values, or none.
value_list attend_while_caching(lowering& builder, const kv_cache& update, const value_list& cache_inputs,
                                const attention& described, const value_list& inputs);

/// The part of one axis from `first` up to `end`.
value_id part_of(lowering& builder, value_id source, int64_t axis, const dim& first, const dim& end);

/// The snippet on these inputs, in logical order.
value_id add_formula(lowering& builder, const std::string& code, const value_list& inputs,
                     data_type type = data_type::unset);

} // namespace clgraft::primitives

// For each primitive, the function that checks its fields and says how it is lowered. table.cpp lists them.
#pragma once

#include "ir/errors.hpp"
#include "ir/lowering.hpp"

namespace clgraft::primitives {

using core::dim;
using core::dim_list;
using core::lowering;
using core::node;
using core::refuse;
using core::tensor_layout;
using core::value_id;
using core::value_list;

inline void require_inputs(const node_base& described, size_t count) {
    if (described.input.size() != count) refuse("it takes {} inputs, got {}", count, described.input.size());
}

inline void require_inputs(const node_base& described, size_t least, size_t most) {
    if (least == most) return require_inputs(described, least);
    const size_t given = described.input.size();
    if (given < least) refuse("it takes at least {} inputs, got {}", least, given);
    if (given > most) refuse("it takes at most {} inputs, got {}", most, given);
}

/// A node with one output, whose layouts are the engine's to choose.
template <class Lower>
node lowered_by(const node_base& described, Lower lower) {
    node result{described};
    result.free_layouts = true;
    result.lower = [lower](lowering& builder, const value_list& inputs) { return value_list{lower(builder, inputs)}; };
    return result;
}

node make_node(custom_gpu_primitive described);
node make_node(const input_layout& described);
node make_node(const data& described);
node make_node(const elementwise& described);
node make_node(const custom_op& described);
node make_node(const reorder& described);
/// These three check their fields when the node is made.
node make_node(const gelu& described);
node make_node(const activation& described);
node make_node(const eltwise& described);

/// The value as an f32 in a snippet: exact, and the same in every locale.
std::string float_literal(double value);
/// The same, as what elements of this type are computed with.
std::string real_literal(double value, data_type type);

/// Turns a built-in's snippet for floats into one for f64.
std::string in_doubles(std::string code);

std::string activation_details();
std::string eltwise_details();

} // namespace clgraft::primitives

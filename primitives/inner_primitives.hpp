// Primitives that only decompositions use. They have no kind, and trust their callers for types and shapes.
#pragma once

#include "built_ins.hpp"

namespace clgraft::primitives {

/// Input 0 with elements replaced. Inputs 1 and 2 are [outer, picks, inner]: i64 positions in the whole of input 0, and
/// the values for them. A position outside it is skipped. Equal positions must differ only in their pick, and are
/// taken in that order.
struct scatter {
    /// "none", "add", "mul", "max" or "min": how a value joins the one that is there.
    std::string reduction;
};

/// The i64 positions of the greatest or least elements of each row of a matrix, best first. NaN is the greatest. Of
/// equal elements, the earlier is better.
struct top_positions {
    dim count;
    bool greatest = true;
};

/// The steps of a recurrent layer, in f32, with G gates of H units in D directions. Inputs: what x and the biases add
/// to the gates [steps, batch, D, G H]; the weights of the state [D, H, G H]; an LSTM's peepholes or the bias of a
/// GRU's last gate [D, any]; the i32 lengths [batch]; the first state and cell [D, batch, H]. Outputs: each state
/// [steps, D, batch, H], and the last state and cell.
struct recurrence {
    /// 1 for a plain RNN, 3 for a GRU and 4 for an LSTM.
    int64_t gates = 1;
    /// The last direction runs backwards.
    bool reverses = false;
    /// An LSTM forgets as much as it takes in; a GRU resets after its product.
    bool is_variant = false;
    /// The bound on what a gate's function is given.
    double limit = 0;
    /// Source in terms of x. Each direction has as many.
    std::vector<std::string> functions = {};
};

inline size_t output_count(const recurrence& /*described*/) { return 3; }

tensor_layout infer(const scatter& described, const lowering& builder, const value_list& inputs);
value_id lower(const scatter& described, lowering& builder, const value_list& inputs, const tensor_layout& result);
tensor_layout infer(const top_positions& described, const lowering& builder, const value_list& inputs);
value_id lower(const top_positions& described, lowering& builder, const value_list& inputs,
               const tensor_layout& result);
layout_list infer(const recurrence& described, const lowering& builder, const value_list& inputs);
value_list lower(const recurrence& described, lowering& builder, const value_list& inputs, const layout_list& result);

} // namespace clgraft::primitives

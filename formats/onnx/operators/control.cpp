// What If, Loop and Scan become: see control_flow.cpp.
#include "ir/layouts.hpp"
#include "onnx/operators/call.hpp"
#include "unit_kernel.hpp"

namespace clgraft::primitives::onnx {
namespace {

/// For inference: another tensor of this layout. No rewrite looks through it.
value_id stand_in(const call& node, const tensor_layout& described) {
    return node.builder.add(core::typed_operator(), node.inputs, {{described.data_type, described.shape}}).front();
}

value_id unranked(const call& node, value_id like) {
    const value_id made = stand_in(node, {node.type(like), {node.builder.setup().trace->unknown()}});
    node.builder.forget_rank(made);
    return made;
}

/// Input 1 if the condition is as `when` says, and otherwise an absent tensor.
value_id decompose_gate(const call& node) {
    const std::optional<bool> holds = node.builder.require_condition(node.inputs[0]);
    if (node.builder.only_infers()) return stand_in(node, node.layout_of(node.inputs[1]));
    return holds == node.flag("when") ? node.inputs[1] : core::absent_value;
}

value_id decompose_choice(const call& node) {
    if (node.inputs[0] == core::absent_value) return core::absent_value;
    const std::optional<bool> holds = node.builder.require_condition(node.inputs[0]);
    const value_id chosen = node.inputs[holds == false ? 2 : 1];
    if (!node.builder.only_infers()) return chosen;
    tensor_layout result = node.layout_of(chosen);
    const dim_list other = node.dims(node.inputs[2]);
    if (!holds && other.size() != result.rank()) return unranked(node, chosen);
    for (size_t axis = 0; !holds && axis < other.size(); ++axis) {
        if (!other[axis].is(result.shape[axis])) result.shape[axis] = node.builder.setup().trace->unknown();
    }
    return stand_in(node, result);
}

// The runtime does the work of these two, so they only infer. A carried tensor may change its shape from turn to turn.
value_list infer_begin(const call& node) {
    value_list outputs{stand_in(node, {data_type::i64, {}}), stand_in(node, {data_type::boolean, {}})};
    for (size_t i = 2; i < node.inputs.size(); ++i) {
        const bool is_carried = std::cmp_less(i - 2, node.integer("carried"));
        outputs.push_back(is_carried ? unranked(node, node.inputs[i]) : stand_in(node, node.layout_of(node.inputs[i])));
    }
    return outputs;
}

value_list infer_end(const call& node) {
    value_list outputs;
    const dim turns = node.builder.setup().trace->unknown();
    for (size_t i = 2; i < node.inputs.size(); ++i) {
        const value_id id = node.inputs[i];
        const bool is_carried = std::cmp_less(i - 2, node.integer("carried"));
        outputs.push_back(is_carried ? unranked(node, id)
                                     : stand_in(node, {node.type(id), dim_list{turns}.append(node.dims(id))}));
    }
    return outputs;
}

template <bool IsEnd>
void mark_loop(node& made, const checked_node& checked) {
    const int64_t carried = std::get<int64_t>(checked.attributes.at("carried"));
    if (carried < 0 || carried > std::ssize(made.input) - 2 || made.output_count != made.input.size() - (IsEnd ? 2 : 0))
        refuse("{} inputs and {} outputs do not fit a loop that carries {} tensors", made.input.size(),
               made.output_count, carried);
    made.loop = {IsEnd, static_cast<size_t>(carried)};
    if (const auto empty = checked.attributes.find("empty"); empty != checked.attributes.end())
        made.loop->empty = std::get<std::vector<layout>>(empty->second);
}

/// Brings the axis that Scan walks to the front, in the order of its turns. `undone` goes the other way.
term decompose_turns(const call& node) {
    const size_t axis = node.axis(node[0].rank());
    const term x = node.flag("undone") ? node[0] : node[0].with_axis_moved(axis, 0);
    const term ordered = node.flag("reversed") ? x.taken(0, -1 - x.counting(x.shape()[0])) : x;
    return node.flag("undone") ? ordered.with_axis_moved(0, axis) : ordered;
}

} // namespace

/// Notes for docs/onnx-operators.md:
/// - If Scan: The host must know the condition or the number of turns. `Scan` needs opset 9.
/// - Loop: The host must know the condition and the number of turns. Without a condition it goes on when its body gives
///   false, as in ONNX and not in ONNX Runtime.
std::vector<operator_row> control_operators() {
    constexpr size_t any = std::numeric_limits<size_t>::max();
    const parameter carried = required_attr("carried", 0);
    return {
        {"clgraft::Gate", {in("condition"), in("x"), attr("when", 1)}, decompose_gate},
        {"clgraft::Choice",
         {in("condition"), in("then"), in("else")},
         decompose_choice,
         1,
         [](node& made, const checked_node& /*checked*/) { made.takes_absent = true; }},
        {"clgraft::LoopBegin", {any_inputs(), carried}, infer_begin, any, mark_loop<false>},
        {"clgraft::LoopEnd",
         {any_inputs(), carried, attr("empty", std::vector<layout>())},
         infer_end,
         any,
         mark_loop<true>},
        {"clgraft::Turns", {in("x"), attr("axis", 0), attr("reversed", 0), attr("undone", 0)}, decompose_turns},
    };
}

} // namespace clgraft::primitives::onnx

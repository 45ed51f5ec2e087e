// The operators whose output's size the data decides. Each fills a tensor of the greatest size, and then shortens it.
#include "inner_primitives.hpp"
#include "onnx/operators/call.hpp"

namespace clgraft::primitives::onnx {
namespace {

/// What `true_places` gives.
struct found_places {
    explicit found_places(const term& flags)
        : found_places(flags.builder(), apply(flags.builder(), true_places(), {flags.as(data_type::boolean).id()})) {}

    /// For flags of rank 1.
    term positions() const { return places.reshaped({places.shape()[0]}); }
    /// Of a tensor that has an item for each flag along this axis, as many as are true.
    term keep(const term& whole, size_t axis = 0) const {
        return {whole.builder(), whole.builder().shorten(whole.id(), axis, count.id())};
    }

    term places;
    term count;

private:
    found_places(lowering& builder, const value_list& made) : places(builder, made[0]), count(builder, made[1]) {}
};

term flattened(const term& x) { return x.reshaped({x.shape().product()}); }

term decompose_non_zero(const call& node) {
    // A scalar has no coordinates, but ONNX Runtime and NumPy give it one.
    const found_places found(node[0].rank() == 0 ? flattened(node[0]) : node[0]);
    return found.keep(found.places.permuted({1, 0}), 1);
}

term decompose_compress(const call& node) {
    if (node[1].type() != data_type::boolean || node[1].rank() != 1)
        refuse("the condition must be a list of bool, got {}", to_string(node.layout_of(node.inputs[1])));
    const term x = node.has("axis") ? node[0] : flattened(node[0]);
    const size_t axis = node.axis(x.rank());
    const found_places found(node[1].part(0, 0, min(node[1].shape()[0], x.shape()[axis])));
    return found.keep(x.taken(axis, found.positions()), axis);
}

/// The positions that sort the items of [items, elements].
term sorting(const term& items) {
    const dim count = items.shape()[0];
    return term(items.builder(), apply(items.builder(), top_positions{count, false}, {items.unsqueezed(0).id()})[0])
        .reshaped({count});
}

/// A list of zeros, to which each value is added at its position.
term summed_at(const term& positions, const term& values) {
    const dim count = positions.shape()[0];
    const value_list inputs{values.number(0).expanded({count}).id(), positions.reshaped({1, count, 1}).id(),
                            values.expanded({count}).reshaped({1, count, 1}).id()};
    return {values.builder(), apply(values.builder(), scatter{"add"}, inputs)};
}

std::vector<term> decompose_unique(const call& node) {
    const term x = node.has("axis") ? node[0] : flattened(node[0]);
    const size_t axis = node.axis(x.rank());
    const dim count = x.shape()[axis];
    const term moved = x.with_axis_moved(axis, 0);
    const term items = moved.reshaped({count, moved.shape().part(1, x.rank()).product()});
    const term order = sorting(items);
    const term each = order.counting(count);
    const term sorted = items.taken(0, order);
    const term differs =
        sorted.with("equal", sorted.taken(0, each - 1)).of("not").as(data_type::i32).reduced("sum", {1}) > 0;
    const term is_first = differs.with("or", each.with("equal", 0));
    const found_places found(is_first);
    term firsts = order.taken(0, found.positions());
    term groups = term(node.builder, compute(node.builder, cumulative_sum(), {is_first.as(data_type::i64).id()})) - 1;
    if (!node.flag("sorted")) {
        const term by_appearance = sorting((each < found.count).picks(firsts, each.size(count)).unsqueezed(1));
        firsts = firsts.taken(0, by_appearance);
        groups = summed_at(by_appearance, each).taken(0, groups);
    }
    return {found.keep(x.taken(axis, firsts), axis), found.keep(firsts), summed_at(order, groups),
            found.keep(summed_at(groups, each.number(1)))};
}

term decompose_suppression(const call& node) {
    const dim_list shape = node[1].shape();
    if (shape.size() != 3) refuse("the scores must be [batch, classes, boxes], got {}", to_string(shape));
    const dim_list limit =
        node.has("max_output_boxes_per_class") ? node.size_list("max_output_boxes_per_class") : dim_list{0};
    if (limit.size() != 1) refuse("\"max_output_boxes_per_class\" must have one element, got {}", limit.size());
    const auto scalar_of = [&](std::string_view name) { return node.named(name).reshaped({}).as(data_type::f32); };
    const term scores = node[1].as(data_type::f32);
    value_list inputs{node.shaped("boxes", {shape[0], shape[2], 4}).as(data_type::f32).id(), scores.id(),
                      (node.has("iou_threshold") ? scalar_of("iou_threshold") : scores.number(0)).id()};
    if (node.has("score_threshold")) inputs.push_back(scalar_of("score_threshold").id());
    const term kept(
        node.builder,
        apply(node.builder, suppression{clamp(limit[0], 0, shape[2]), node.flag("center_point_box")}, inputs));
    const found_places found(kept > -1);
    const term boxes(node.builder, apply(node.builder, gather_nd(), {kept.id(), found.places.id()}));
    return found.keep(found.places.part(1, 0, 2).followed_by(boxes.unsqueezed(1), 1));
}

} // namespace

/// Notes for docs/onnx-operators.md:
/// - NonZero Compress Unique: The data decides their sizes. To `Unique`, each NaN is a value of its own.
/// - NonMaxSuppression: The data decides its size. Of boxes with equal scores, the earlier is kept. The host must know
///   `max_output_boxes_per_class`.
std::vector<operator_row> selection_operators() {
    std::vector<operator_row> rows{
        {"NonZero", {in("X")}, decompose_non_zero},
        {"Compress", {in("input"), in("condition"), attr("axis", 0)}, decompose_compress},
        {"Unique", {in("X"), attr("axis", 0), attr("sorted", 1)}, decompose_unique, 4},
        {"NonMaxSuppression",
         {in("boxes"), in("scores"), optional_in("max_output_boxes_per_class"), optional_in("iou_threshold"),
          optional_in("score_threshold"), attr("center_point_box", 0)},
         decompose_suppression},
    };
    for (operator_row& row : rows)
        row.mark = [](node& made, const checked_node& /*checked*/) { made.decides_sizes = true; };
    return rows;
}

} // namespace clgraft::primitives::onnx

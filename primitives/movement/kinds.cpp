// The rows of the table, and the primitives that need no kernel of their own.
#include "movement/shares.hpp"
#include "rows.hpp"

namespace clgraft::primitives {

namespace {

std::vector<int64_t> axes_of(const permute& described, size_t rank) {
    std::vector<int64_t> axes(described.axes.empty() ? rank : 0);
    std::iota(axes.rbegin(), axes.rend(), 0);
    for (const int64_t axis : described.axes) axes.push_back(static_cast<int64_t>(checked_axis(axis, rank)));
    return axes;
}

} // namespace

value_id decompose(const reshape& described, lowering& builder, const value_list& inputs) {
    dim_list shape = builder.evaluate(described.shape, inputs);
    const auto open = std::find(shape.begin(), shape.end(), -1);
    if (open == shape.end()) return builder.reshape_part(inputs.front(), shape);
    const dim_list asked = shape;
    *open = 1;
    if (std::any_of(shape.begin(), shape.end(), [](const dim& size) { return size <= 0; }))
        refuse("beside one -1, every size must be positive, but the shape is {}", to_string(asked));
    const tensor_layout input = builder.layout_of(inputs.front());
    const dim others = tensor_layout(input.data_type, shape).count();
    if (input.count() % others != 0)
        refuse("the {} elements of {} do not divide into the shape {}", input.count(), to_string(input.shape),
               to_string(asked));
    *open = input.count() / others;
    return builder.reshape_part(inputs.front(), shape);
}

value_id decompose(const shorten& described, lowering& builder, const value_list& inputs) {
    return builder.shorten(inputs[0], checked_axis(described.axis, builder.layout_of(inputs[0]).rank()), inputs[1]);
}

tensor_layout infer(const permute& described, const lowering& builder, const value_list& inputs) {
    const tensor_layout input = builder.layout_of(inputs.front());
    const std::vector<int64_t> axes = axes_of(described, input.rank());
    if (!std::ranges::is_permutation(axes, input.memory_order()))
        refuse("{} must name each axis of {} once", to_string(expr_list(axes)), to_string(input.shape));
    tensor_layout result(input.data_type, {});
    for (const int64_t axis : axes) result.shape.push_back(input.shape[static_cast<size_t>(axis)]);
    return result;
}

value_id lower(const permute& described, lowering& builder, const value_list& inputs, const tensor_layout& result) {
    return builder.permute_part(inputs.front(), axes_of(described, result.rank()));
}

tensor_layout infer(const triangle& /*described*/, const lowering& builder, const value_list& inputs) {
    const tensor_layout input = builder.layout_of(inputs.front());
    if (input.rank() < 2) refuse("it takes a tensor of rank 2 or more, got {}", to_string(input));
    return {input.data_type, input.shape};
}

value_id lower(const triangle& described, lowering& builder, const value_list& inputs, const tensor_layout& result) {
    if (result.count() == 0) return inputs.front();
    const dim rows = result.shape[result.rank() - 2];
    const dim columns = result.shape.back();
    // As a snippet over the columns and each row's place on the diagonal, it fuses with its neighbours.
    const elementwise keep({}, {}, described.upper ? "x1 >= x2 ? x0 : 0" : "x1 <= x2 ? x0 : 0");
    return builder.add(keep, {inputs.front(), add_counting(builder, 0, {columns}),
                              add_counting(builder, clamp(described.diagonal, -rows, columns), {rows, 1})});
}

std::vector<primitive_kind> movement_kinds() {
    return {
        row<reshape>(
            1, 1,
            "The same elements, in logical order, under another shape. It takes any type, as do the other "
            "primitives that move data. It launches nothing unless the engine keeps the input in an order that "
            "the new shape cannot describe. A size of 0 is a size: `dim(0, AXIS)` keeps one of the input's."),
        row<permute>(
            1, 1,
            "The axes in another order; a negative one counts from the end. The elements move only when a reader "
            "needs them to, and then inside the kernel that makes them if that has a store hook."),
        row<concatenation>(
            1, any_number,
            "The inputs side by side along an axis. They have one type, and differ in no other axis. Any "
            "may be empty."),
        row<slice>(1, 1,
                   "A range of each of some axes, which may be empty. With steps of 1 it is mostly a view, which "
                   "elementwise nodes read with no copy."),
        row<shorten>(
            2, 2,
            "The start of input 0 along an axis. Input 1 is the length: one integer, which a kernel may have "
            "worked out. A length that input 0 does not have is an error. See [control-flow.md](control-flow.md)."),
        row<gather>(
            2, 2,
            "Input 0 at the indices in input 1, whose axes take the place of `axis`. Indices are i32 or i64, and "
            "a negative one counts from the end. One that is out of range is an error that names the node and "
            "the index: when the plan is made if the indices are a constant, and otherwise from the run."),
        row<gather_elements>(2, 2,
                             "For each index in input 1, the element of input 0 at the same place, but at that index "
                             "along `axis`. Input 1 has the rank of input 0, and is no larger along the other axes. "
                             "Indices are as for `gather`."),
        row<gather_nd>(
            2, 2,
            "The last axis of input 1 holds tuples of indices into the axes of input 0 that follow the batch "
            "axes. The output has the other axes of input 1, and then those of input 0 that a tuple does not "
            "reach. Indices are as for `gather`."),
        row<broadcast>(1, 1, "The input, repeated along new axes and along those of size 1."),
        row<tile>(1, 1, "The input, repeated along each axis. Zero repeats give an empty tensor."),
        row<pad>(
            1, 2,
            "Input 0 with margins. Negative pads remove their elements first, and the margins repeat what is left. "
            "`reflect` does not repeat the edge, and goes back and forth if the margin is longer than the axis. "
            "Input 1, if given, is the constant: one element of the same type."),
        row<triangle>(1, 1, "The input, of rank 2 or more, with zeros outside a triangle of each matrix."),
        row<resample>(
            1, 1,
            "ONNX's Resize, along any axes. `nearest` moves elements of any type exactly. `linear` and `cubic` "
            "take all types but bool and work in float; integers are then rounded to nearest, and saturate. "
            "Samples past an edge repeat it. An axis that keeps its size, scale and region is left as it is. "
            "`align_corners` and `tf_crop_and_resize` map by the lengths alone, even where scales are given."),
    };
}

} // namespace clgraft::primitives

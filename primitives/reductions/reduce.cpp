// reduction and arg_min_max, and the passes that the normalisations use too.
#include "reduce.hpp"

namespace clgraft::primitives {
namespace {

constexpr int64_t cpu_lanes = 512;
/// The most rows that one lane takes. It adds them four at a time.
constexpr int64_t most_steps = 256;

/// One launch of reduce.cl, which describes these numbers. It leaves `parts` rows.
class reduce_pass {
public:
    reduce_pass(lowering& builder, value_id source, const slab& shape)
        : builder_(builder), kernel_(builder, "reduce.cl", "unit_reduce"), shape_(shape), walked_(shape),
          type_(builder.layout_of(source).data_type) {
        kernel_.input("X", source);
        if (is_like_mask()) {
            take_whole_rows();
        } else {
            is_cpu(builder) ? divide_for_cpu() : divide_for_gpu();
        }
    }

    unit_kernel& kernel() { return kernel_; }
    slab left() const { return {shape_.outer, parts(), shape_.inner}; }
    bool is_last() const { return parts() == 1; }
    tensor_layout partial(data_type type) const { return {type, {shape_.outer * parts() * shape_.inner}}; }

    void set_operation(reducer how) {
        if (how == reducer::least || how == reducer::greatest) {
            const bool is_least = how == reducer::least;
            kernel_.define("BEATS(a, b)", is_least ? "((a) < (b))" : "((a) > (b))").define("ACCUMULATOR", "X_VALUE");
            kernel_.define("IDENTITY", is_least ? highest_value(type_) : lowest_value(type_));
            return;
        }
        kernel_.define("ACCUMULATOR", accumulator_name(type_))
            .define("DIVIDED", core::value_type_name(sum_type(type_)));
        kernel_.define(how == reducer::product ? "PRODUCT" : "SUM", 1)
            .define("IDENTITY", how == reducer::product ? 1 : 0);
        if (how == reducer::sum_of_squares) kernel_.define("SQUARES", 1);
        if (how == reducer::sum_of_exponentials) kernel_.define("EXPONENTIALS", 1);
    }

    value_list launch(const tensor_layout& result, const dim& divisor,
                      const std::optional<tensor_layout>& second = {}) {
        kernel_.hooked_output("Y", result)
            .define("RESULT", result.data_type == data_type::boolean ? "bool" : "Y_VALUE");
        if (second) kernel_.output("SECOND", *second);
        kernel_.longs({walked_.length, walked_.inner, is_last() ? divisor : 1});
        kernel_.ints({piece_, parts(), columns_, tiles(), depth_, jobs(), share_});
        return kernel_.launch(ceil_div(jobs(), share_), items_per_group(builder_));
    }

private:
    dim parts() const { return max(ceil_div(walked_.length, piece_), 1); }
    dim tiles() const { return ceil_div(walked_.inner, columns_); }
    dim jobs() const { return walked_.outer * parts() * tiles(); }

    /// A decoder sums its mask, which grows with every token. No length of that may need another plan or kernel.
    bool is_like_mask() const {
        return !is_floating(type_) && !shape_.length.is_fixed() && shape_.inner == 1 && shape_.outer <= 1024 &&
               shape_.length <= 1 << 20;
    }

    /// Sums of integers do not drift.
    void take_whole_rows() {
        depth_ = is_cpu(builder_) ? 16 : group_size(builder_);
        is_cpu(builder_) ? kernel_.define("LANES", cpu_lanes) : kernel_.define("GROUP", depth_).define("SUB_GROUPS", 0);
        piece_ = max(ceil_div(shape_.length, depth_), 1) * depth_;
        share_ = jobs_per_item(builder_, jobs(), piece_);
    }

    void divide_for_cpu() {
        kernel_.define("LANES", cpu_lanes);
        // Folding the lanes of so short a row would cost more than the row.
        if (shape_.inner == 1 && shape_.length <= 64) {
            kernel_.define("SHORT_ROWS", 1);
            walked_ = {1, shape_.length, shape_.outer};
            columns_ = 64;
        } else {
            columns_ = clamp(shape_.inner, 1, cpu_lanes);
            depth_ = power_of_two_within(min(128 / columns_, shape_.length / 8));
        }
        piece_ = depth_ * most_steps;
        share_ = jobs_per_item(builder_, jobs(), columns_ * min(piece_, shape_.length));
    }

    void divide_for_gpu() {
        const int64_t group = group_size(builder_);
        const bool has_rows_of_floats = shape_.inner == 1 && core::computed_as(type_) == data_type::f32;
        has_rows_of_floats ? add_teams(builder_, kernel_, group)
                           : kernel_.define("GROUP", group).define("SUB_GROUPS", 0);
        columns_ = clamp(shape_.inner, 1, std::min<int64_t>(group, 32));
        depth_ = power_of_two_within(min(group / columns_, shape_.length / 4));
        share_ = group / (columns_ * depth_);
        // Shorter parts until the device is full, or until a second launch would cost more than it gains.
        const dim enough = 8 * static_cast<int64_t>(builder_.device().compute_units) * share_;
        piece_ = depth_ * most_steps;
        while (piece_ > depth_ * 16 && jobs() < enough) piece_ /= 2;
    }

    lowering& builder_;
    unit_kernel kernel_;
    slab shape_;
    slab walked_;
    data_type type_;
    dim columns_ = 1;
    int64_t depth_ = 1;
    dim piece_ = 1;
    dim share_ = 1;
};

data_type partial_type(data_type type, reducer how) {
    if (how == reducer::least || how == reducer::greatest) return type;
    return sum_type(type);
}

/// What combines partial results.
reducer continued(reducer how) {
    return how == reducer::sum_of_squares || how == reducer::sum_of_exponentials ? reducer::sum : how;
}

reducer reducer_of(const std::string& mode) {
    if (mode == "sum" || mode == "mean") return reducer::sum;
    if (mode == "min") return reducer::least;
    if (mode == "max") return reducer::greatest;
    if (mode == "prod") return reducer::product;
    if (mode == "l2") return reducer::sum_of_squares;
    refuse(R"(the mode is "sum", "mean", "min", "max", "prod" or "l2", not "{}")", mode);
}

axis_set named_axes(const std::vector<int64_t>& named, size_t rank) {
    axis_set axes(rank, named.empty());
    for (const int64_t axis : named) {
        const size_t index = checked_axis(axis, rank);
        if (axes[index]) refuse("the axes {} name axis {} twice", to_string(expr_list(named)), index);
        axes[index] = true;
    }
    return axes;
}

/// One step of Newton's method leaves the root of a float at most one too high.
constexpr const char* integer_root = "long root = clgraft_saturate_i64(sqrt((float)x0));"
                                     "if (root > 0) root = (root + x0 / root) / 2;"
                                     "return root > 0 && root > x0 / root ? root - 1 : root;";

} // namespace

value_id reduce(lowering& builder, value_id source, slab shape, reducer how, const tensor_layout& result,
                reduce_options options) {
    const data_type partial = partial_type(builder.layout_of(source).data_type, how);
    for (;; how = continued(how), options.centres.reset()) {
        reduce_pass pass(builder, source, shape);
        pass.set_operation(how);
        if (options.centres) pass.kernel().input("CENTRES", *options.centres);
        source = pass.launch(pass.is_last() ? result : pass.partial(partial), options.divisor).front();
        if (pass.is_last()) return source;
        shape = pass.left();
    }
}

moments moments_about(lowering& builder, value_id source, const slab& shape, value_id centres) {
    reduce_pass pass(builder, source, shape);
    pass.set_operation(reducer::sum);
    pass.kernel().define("MOMENTS", 1).input("CENTRES", centres);
    value_list sums = pass.launch(pass.partial(data_type::f32), shape.length, pass.partial(data_type::f32));
    for (value_id& sum : sums) {
        if (!pass.is_last()) sum = reduce(builder, sum, pass.left(), reducer::sum, flat_results(shape), {shape.length});
    }
    return {sums[1], sums[0]};
}

tensor_layout infer(const reduction& described, const lowering& builder, const value_list& inputs) {
    const reducer how = reducer_of(described.mode);
    const tensor_layout input = builder.layout_of(inputs.front());
    if (input.data_type == data_type::boolean && how != reducer::least && how != reducer::greatest)
        refuse(R"(the mode for bool is "min" or "max", not "{}")", described.mode);
    const axis_set axes = named_axes(described.axes, input.rank());
    return {input.data_type, reduced_layout(input, axes, described.keep_dims, input.data_type).shape};
}

value_id lower(const reduction& described, lowering& builder, const value_list& inputs, const tensor_layout& result) {
    reducer how = reducer_of(described.mode);
    value_id current = unpadded(builder, inputs.front());
    const tensor_layout input = builder.layout_of(current);
    const data_type type = input.data_type;
    const axis_set axes = named_axes(described.axes, input.rank());
    const data_type partial = partial_type(type, how);
    const bool takes_root = how == reducer::sum_of_squares;

    const std::vector<slab> slabs = slabs_of(input, axes);
    dim count = slabs.back().length;
    if (slabs.size() == 1 && count.is_fixed() && count == 1 && !takes_root)
        return builder.reshape(current, result.shape);
    for (size_t i = 0; i + 1 < slabs.size(); ++i, how = continued(how)) {
        current = reduce(builder, current, slabs[i], how, {partial, {slabs[i].outer * slabs[i].inner}});
        count *= slabs[i].length;
    }
    const bool divides = described.mode == "mean" && (count > 0 || is_floating(type));
    current =
        reduce(builder, current, slabs.back(), how,
               reduced_layout(input, axes, described.keep_dims, takes_root ? partial : type), {divides ? count : 1});
    if (!takes_root) return current;
    return builder.add(elementwise({}, {}, is_floating(type) ? "sqrt(x0)" : integer_root, type), {current});
}

tensor_layout infer(const arg_min_max& described, const lowering& builder, const value_list& inputs) {
    if (described.mode != "min" && described.mode != "max")
        refuse(R"(the mode is "min" or "max", not "{}")", described.mode);
    const tensor_layout input = builder.layout_of(inputs.front());
    const axis_set axes = one_axis(described.axis, input.rank());
    tensor_layout result(data_type::i64, reduced_layout(input, axes, described.keep_dims, data_type::i64).shape);
    if (input.shape[checked_axis(described.axis, input.rank())] == 0 && result.count() != 0)
        refuse("axis {} of {} is empty, so it has no {}", described.axis, to_string(input.shape), described.mode);
    return result;
}

value_id lower(const arg_min_max& described, lowering& builder, const value_list& inputs,
               const tensor_layout& /*result*/) {
    value_id values = unpadded(builder, inputs.front());
    const tensor_layout input = builder.layout_of(values);
    const axis_set axes = one_axis(described.axis, input.rank());
    const tensor_layout result = reduced_layout(input, axes, described.keep_dims, data_type::i64);
    slab shape = slabs_of(input, axes).front();
    for (std::optional<value_id> positions;;) {
        reduce_pass pass(builder, values, shape);
        pass.set_operation(described.mode == "min" ? reducer::least : reducer::greatest);
        pass.kernel().define("TIE_ORDER", described.last_index ? -1 : 1);
        if (positions) pass.kernel().input("EARLIER", *positions);
        const value_list found =
            pass.launch(pass.is_last() ? result : pass.partial(data_type::i64), 1, pass.partial(input.data_type));
        if (pass.is_last()) return found[0];
        positions = found[0];
        values = found[1];
        shape = pass.left();
    }
}

} // namespace clgraft::primitives

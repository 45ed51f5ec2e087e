// How an operator's row describes its inputs and attributes, and how its decomposition reads them.
#pragma once

#include "host/term.hpp"

#include <limits>
#include <span>

namespace clgraft::primitives::onnx {

using namespace host;

/// An input or an attribute, in the opsets from `since` up to but not including `until`.
struct parameter {
    enum class role { input, any_inputs, attribute };

    std::string_view name;
    role what = role::input;
    bool required = true;
    /// For an attribute: its default, whose type is the attribute's.
    attribute fallback = {};
    int64_t since = 0;
    int64_t until = std::numeric_limits<int64_t>::max();
    /// If not, a node is refused that has the input, or another value than the default.
    bool is_implemented = true;

    parameter from(int64_t opset) const { return {name, what, required, fallback, opset, until, is_implemented}; }
    parameter before(int64_t opset) const { return {name, what, required, fallback, since, opset, is_implemented}; }
    parameter not_implemented() const { return {name, what, required, fallback, since, until, false}; }
    bool exists_in(int64_t opset) const { return opset >= since && opset < until; }
};

inline parameter in(std::string_view name) { return {name}; }
inline parameter optional_in(std::string_view name) { return {name, parameter::role::input, false}; }
/// One or more.
inline parameter any_inputs() { return {"inputs", parameter::role::any_inputs}; }
inline parameter attr(std::string_view name, attribute fallback) {
    return {name, parameter::role::attribute, false, std::move(fallback)};
}
inline parameter required_attr(std::string_view name, attribute like) {
    return {name, parameter::role::attribute, true, std::move(like)};
}

class call;
struct checked_node;

/// Gives one value or term, or a list with at least the outputs that the node asks for.
class decomposition {
public:
    template <std::invocable<const call&> Steps>
    decomposition(Steps steps) : steps_([steps](const call& node) { return ids_of(steps(node)); }) {}
    value_list operator()(const call& node) const { return steps_(node); }

private:
    static value_list ids_of(value_id id) { return {id}; }
    static value_list ids_of(value_list ids) { return ids; }
    static value_list ids_of(const term& result) { return {result.id()}; }
    static value_list ids_of(const std::vector<term>& results);

    std::function<value_list(const call&)> steps_;
};

struct operator_row {
    /// "DOMAIN::NAME" outside ONNX's own domain.
    std::string_view type;
    /// The inputs among them are in ONNX's order.
    std::vector<parameter> parameters;
    decomposition decompose;
    size_t most_outputs = 1;
    /// If set, it tells the engine what else is special about the node.
    void (*mark)(node&, const checked_node&) = nullptr;
};

std::vector<operator_row> arithmetic_operators();
std::vector<operator_row> control_operators();
std::vector<operator_row> einsum_operators();
std::vector<operator_row> indexing_operators();
std::vector<operator_row> language_operators();
std::vector<operator_row> layer_operators();
std::vector<operator_row> quantised_layer_operators();
std::vector<operator_row> quantiser_operators();
std::vector<operator_row> random_operators();
std::vector<operator_row> recurrent_operators();
std::vector<operator_row> sampling_operators();
std::vector<operator_row> selection_operators();
std::vector<operator_row> shape_operators();
std::vector<operator_row> signal_operators();
std::vector<operator_row> statistic_operators();

/// A node that has been checked against its operator's row.
struct checked_node {
    const operator_row* row = nullptr;
    int64_t opset = 0;
    size_t output_count = 1;
    std::map<std::string, attribute, std::less<>> attributes = {};
    /// For each named input that is present, its place among the node's inputs.
    std::map<std::string_view, size_t> places = {};
    integers absent_outputs = {};
};

/// A node while it is decomposed. Where an attribute became an input in a later opset, one name reads either.
class call {
public:
    call(const checked_node& node, lowering& target, const value_list& given)
        : builder(target), inputs(given), opset(node.opset), output_count(node.output_count), node_(node) {}

    lowering& builder;
    /// Those that are present.
    const value_list& inputs;
    const int64_t opset;
    const size_t output_count;

    tensor_layout layout_of(value_id id) const { return builder.layout_of(id); }
    dim_list dims(value_id id) const { return layout_of(id).shape; }
    size_t rank(value_id id) const { return layout_of(id).rank(); }
    data_type type(value_id id) const { return layout_of(id).data_type; }

    term operator[](size_t place) const { return {builder, inputs[place]}; }
    /// An input that the node has.
    term named(std::string_view name) const { return (*this)[node_.places.at(name)]; }
    /// The same. Refuses it if it has another shape.
    term shaped(std::string_view name, const dim_list& shape) const;

    /// Whether the node gives this input or attribute.
    bool has(std::string_view name) const { return node_.places.contains(name) || node_.attributes.contains(name); }
    std::optional<value_id> input(std::string_view name) const;
    /// If not, any value can fill that output's place.
    bool wants(int64_t output) const {
        return std::cmp_less(output, output_count) && std::ranges::count(node_.absent_outputs, output) == 0;
    }

    /// The attribute, or its default. That also holds in the opsets that lack it.
    template <class T>
    const T& get(std::string_view name) const {
        return std::get<T>(find(name));
    }

    // These read an attribute, or the values of an input, which must then be known. A list that is absent is empty.
    // Inference goes on with made-up values where it cannot know them.
    int64_t integer(std::string_view name) const;
    double real(std::string_view name) const;
    integers integer_list(std::string_view name) const;
    reals real_list(std::string_view name) const;

    /// The same for sizes, which stay expressions where the input follows from shapes.
    dim_list size_list(std::string_view name) const;
    /// Refuses anything but 0 and 1.
    bool flag(std::string_view name) const;
    /// Refuses any other text.
    const std::string& one_of(std::string_view name, std::initializer_list<std::string_view> allowed) const;
    /// One of ONNX's codes for element types. Zero gives `otherwise`.
    data_type element_type(std::string_view name, data_type otherwise = data_type::unset) const;
    /// The integer "axis", from 0 to rank - 1.
    size_t axis(size_t rank) const;
    /// The list "axes", each from 0 to rank - 1. Refuses one that is named twice.
    integers axes(size_t rank) const;
    /// Refuses a "stash_type" other than f32.
    void require_f32_stash() const;

private:
    const attribute& find(std::string_view name) const;

    const checked_node& node_;
};

/// Before opset 13, the axis and all that follow it count as one.
term softmax_along(const term& x, int64_t axis, int64_t opset, bool log = false);

/// The result has the scale's type.
value_id decompose_rms_norm(const call& node);

/// With the attributes that all operators on sliding windows have.
std::vector<parameter> with_window(std::vector<parameter> own);
/// The spatial shape of the weights, which "kernel_shape" may repeat.
dim_list filter_shape(const call& node, const term& weights);
/// From those attributes.
convolution convolution_of(const call& node, const term& weights);
pooling pooling_of(const call& node, bool averages);
/// Axis 2 of input 0, and those after it.
integers spatial_axes(const call& node, size_t least_rank);
/// The elements under each of the node's windows, as [batch, channels, window..., places...].
term windows_of(const call& node, term x, const dim_list& size, double padding = 0, bool ceil_mode = false);

/// From 0 on. One that is out of range is an error.
term checked_indices(const term& indices, const dim& length);
/// For i64 indices of which a negative one is out of range, and does not count from the end.
term counted_from_start(const term& indices, const dim& length);

term lp_norm(const term& x, int64_t order, const integers& axes, bool keep_dims);

/// The axes before `axis` as rows, and the rest as columns.
value_id as_matrix(lowering& builder, value_id source, size_t axis);

} // namespace clgraft::primitives::onnx

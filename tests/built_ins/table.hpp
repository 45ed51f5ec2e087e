// The one table of cases for built-in primitives. Tag a test that calls check_cases with "[table]", and it also runs on
// Oclgrind and on CUDA.
//
//   clgraft_built_in_tests -# "[#linear]"   runs the cases of one file
//   CLGRAFT_CASE=TEXT                       only those whose name has this text
//   CLGRAFT_LARGE_CASES=skip|compile        leaves out, or only compiles, those that are too large to simulate
//   CLGRAFT_LOWERED_CASES=all               runs every case from its lowered topology too, not one of each kind
//   CLGRAFT_CASE_STYLE=gpu                  only the kernels for a GPU, with each option but in no other way
//   CLGRAFT_SAMPLE_CASES=1                  only every fifth, and none from its lowered topology
#pragma once

#include "support.hpp"

#include <fmt/format.h>

#include <optional>

namespace test {

using extents = std::vector<int64_t>;

/// Dense, in logical order.
struct host_tensor {
    clgraft::data_type type = clgraft::data_type::f32;
    extents shape;
    std::vector<double> values;

    host_tensor() = default;
    /// All zeros.
    host_tensor(clgraft::data_type element, extents dimensions);

    size_t rank() const { return shape.size(); }
    /// Throws if the place is outside the tensor.
    size_t index_of(const extents& place) const;
    double& at(const extents& place) { return values[index_of(place)]; }
    double at(const extents& place) const { return values[index_of(place)]; }
};

using host_tensors = std::vector<host_tensor>;

/// The element that NumPy's broadcasting puts at a place of a larger shape.
double broadcast_at(const host_tensor& tensor, const extents& place);

/// Visits each place of a shape, in logical order.
void for_each_place(const extents& shape, const std::function<void(const extents&)>& visit);

/// One input of a case: `input_spec({2, 3}, data_type::f16).between(0, 1).constant()`. The reference sees the values as
/// the type holds them.
struct input_spec {
    clgraft::layout layout;
    double low = -2;
    double high = 2;
    std::optional<std::vector<double>> given;
    bool is_constant = false;

    explicit input_spec(const extents& shape, clgraft::data_type type = clgraft::data_type::f32);

    /// Random values; for integers, both ends are included.
    input_spec between(double least, double most) const;
    input_spec with_values(std::vector<double> values) const;
    input_spec in_order(clgraft::axis_order order) const;
    input_spec channels_last() const;
    /// The padding of a run-time input holds NaN, or ones in every bit.
    input_spec padded(extents lower, extents upper) const;
    /// A `data` node, in place of an input of the graph.
    input_spec constant() const;
};

/// A float may be off by relative * |expected| + of_rms * (the root mean square of the finite expected values) +
/// absolute. Unless all three are zero, an f16 gets one unit in its last place more. Integers are always exact.
struct tolerance {
    double relative = 4e-6;
    double of_rms = 4e-6;
    double absolute = 0;
};

inline constexpr tolerance exact{0, 0, 0};

struct table_case {
    /// From the inputs to all outputs, whose types and shapes are checked too.
    using reference_function = std::function<host_tensors(const host_tensors&)>;

    std::string name;
    /// The last one gives the outputs. Ids are local to the case, whose inputs are "x0", "x1" and so on. A node that
    /// lists no inputs takes all of those if it is the first, and otherwise the node before it.
    std::vector<clgraft::primitive> nodes;
    std::vector<input_spec> inputs;
    reference_function reference;
    tolerance allowed;
    /// Whether it runs on simulators. By default, if its inputs and outputs have at most 4096 elements together.
    std::optional<bool> is_small;

    /// The reference may return one tensor or a list.
    template <class Primitive, class Reference>
    table_case(std::string title, const Primitive& node, std::vector<input_spec> specs, Reference function,
               tolerance limits = {})
        : name(std::move(title)), inputs(std::move(specs)),
          reference([function](const host_tensors& given) { return host_tensors{function(given)}; }), allowed(limits) {
        then(node);
    }

    /// Adds a node, which the reference must cover too.
    template <class Primitive>
    table_case& then(const Primitive& node) {
        if constexpr (clgraft::typed_primitive<Primitive>) {
            nodes.push_back(clgraft::pack(node));
        } else {
            nodes.push_back(node);
        }
        return *this;
    }
};

/// Runs each case in both kernel styles, and with each option of each choice in its plan, into poisoned outputs, and
/// again as a checked run. A small one also runs from a plan that was made for other sizes. Inputs and outputs lie
/// between guard regions. The cases share one topology, so that their kernels compile together.
void check_cases(const std::vector<table_case>& cases);

/// Checks that the graph's lowered topology, saved and loaded, gives the same outputs bit for bit. Returns it.
clgraft::topology check_round_trip(const clgraft::topology& graph, const named_memories& inputs,
                                   const clgraft::program_options& options = {},
                                   const clgraft::engine& owner = shared_engine());

} // namespace test

#pragma once

#include "support.hpp"

#include <onnx_schema.pb.h>

namespace test {

namespace schema = clgraft::onnx_schema;
using names = std::vector<std::string>;
using attributes = std::map<std::string, clgraft::attribute>;
using integers = std::vector<int64_t>;
using reals = std::vector<double>;

/// A type may be "domain::Type". A text attribute "@NAME" refers to the enclosing function's.
void set_node(schema::NodeProto& node, const std::string& type, const names& inputs, const names& outputs,
              const attributes& given = {});
void set_attribute(schema::AttributeProto& target, const std::string& name, const clgraft::attribute& value);
void set_tensor(schema::TensorProto& target, const integers& shape, const floats& values);

/// Writes ONNX models. In a shape, text is a named dimension and -1 an unknown one.
struct model_builder {
    explicit model_builder(int64_t opset = 17);

    schema::GraphProto& graph() { return *proto.mutable_graph(); }
    std::string input(const std::string& name, const clgraft::expr_list& shape, int type = schema::TensorProto::FLOAT);
    void output(const std::string& name, const std::optional<clgraft::expr_list>& shape = {});
    schema::TensorProto& initializer(const std::string& name, const integers& shape, const floats& values);
    schema::NodeProto& node(const std::string& type, const names& inputs, const names& outputs,
                            const attributes& given = {});

    /// These make up a name for their result, and return it.
    std::string op(const std::string& type, const names& inputs, const attributes& given = {});
    std::string constant(const integers& shape, const floats& values);
    std::string scalar(double value) { return op("Constant", {}, {{"value_float", value}}); }

    std::string bytes() const { return proto.SerializeAsString(); }
    clgraft::topology load(const clgraft::onnx_options& options = {}) const;
    void check_refused(const names& words, const clgraft::onnx_options& options = {},
                       clgraft::status code = clgraft::status::invalid_value) const;

    schema::ModelProto proto;
};

/// Options whose notices are kept, one on each line.
struct noting_options : clgraft::onnx_options {
    noting_options();
    noting_options(const noting_options&) = delete;
    noting_options& operator=(const noting_options&) = delete;
    ~noting_options() = default;

    std::string notices;
};

size_t count_kind(const clgraft::topology& graph, const std::string& kind);
names ids_of(const clgraft::topology& graph);

/// Runs a graph with the one input "x", and returns its first output.
floats run_on(const clgraft::topology& graph, const clgraft::expr_list& shape, const floats& x);

template <class Function>
reals mapped(const floats& x, Function function) {
    reals result;
    for (const float value : x) result.push_back(function(double{value}));
    return result;
}

} // namespace test

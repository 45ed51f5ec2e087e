// The shapes of bound kernels' outputs that their bindings leave open.
#include "model_builder.hpp"

#include <fmt/format.h>

using namespace clgraft;
using namespace test;

namespace {

/// Binds a kernel with one open output. `body` has the inputs a and b, the output y and the work-item i.
onnx_options open_binding(const std::string& type, const std::string& body, const expr_list& gws = {},
                          size_t inputs = 1) {
    const std::string source = fmt::format(
        "kernel void k(global const float* a, {}global OUTPUT0_TYPE* y) {{ int i = get_global_id(0); {}; }}",
        inputs == 2 ? "global const float* b, " : "", body);
    custom_gpu_primitive made = kernel("", names(inputs, "x"), source, {});
    made.input.clear();
    made.gws = gws;
    return {.bindings = {{.op_type = type, .implementation = made, .ignored = {"axis", "perm", "stash_type"}}}};
}

/// y = Neg(TYPE(x)), where x is [N, 3].
model_builder before_neg(const std::string& type, const attributes& given = {},
                         const std::optional<expr_list>& stated = {}) {
    model_builder model;
    model.node(type, {model.input("x", {"N", 3})}, {"t"}, given).set_name("mine");
    model.node("Neg", {"t"}, {"y"});
    model.output("y", stated);
    return model;
}

const floats six{1, 2, 3, 6, 5, 4};

memory result_on_six(const topology& graph, const program_options& options = {}) {
    return run(graph, {{"x", tensor(f32({2, 3}), six)}}, options).at("y");
}

} // namespace

TEST_CASE("a bound standard operator keeps its own shape and type") {
    const topology turned =
        before_neg("Transpose").load(open_binding("Transpose", "y[i] = a[i % 2 * 3 + i / 2] * NUM_INPUTS"));
    for (const topology& same : {turned, topology::from_json(turned.to_json())}) {
        const memory y = result_on_six(same);
        CHECK(y.get_layout() == f32({3, 2}));
        CHECK(y.read<float>() == floats{-1, -6, -2, -5, -3, -4});
    }
    network net(shared_engine(), turned);
    net.set_input_data("x", tensor(f32({2, 3}), six));
    CHECK(launches(net) == 2);

    const memory places = result_on_six(before_neg("ArgMax", {{"axis", int64_t{1}}})
                                            .load(open_binding("ArgMax", "y[i] = a[3 * i] > a[3 * i + 2] ? 0 : 2")));
    CHECK(places.get_layout() == layout(data_type::i64, {2, 1}));
    CHECK(places.read<int64_t>() == std::vector<int64_t>{-2, 0});

    model_builder wider;
    wider.node("Add", {wider.constant({3}, {10, 20, 30}), wider.input("x", {"N", 3})}, {"y"});
    wider.output("y");
    CHECK(result_on_six(wider.load(open_binding("Add", "y[i] = a[i % 3] + b[i]", {}, 2))).read<float>() ==
          floats{11, 22, 33, 16, 25, 34});
}

TEST_CASE("a snippet in place of a standard operator gives that operator's type") {
    model_builder model;
    const std::string x = model.input("x", {"N", 3});
    model.node("Where", {model.op("Less", {x, model.scalar(4)}), x, model.scalar(9)}, {"y"});
    model.output("y");
    model.graph().mutable_output(0)->clear_type();
    const onnx_options options{
        .bindings = {{.op_type = "Where", .implementation = pack(elementwise("", {}, "x0 ? x1 : x2"))}}};
    CHECK(result_on_six(model.load(options)).read<float>() == floats{1, 2, 3, 9, 9, 9});
}

TEST_CASE("a standard operator's shape goes before one that the model had for another batch") {
    for (const std::string type : {"Relu", "Flatten"}) {
        model_builder model;
        model.node(type, {model.input("x", {"N", 3})}, {"y"});
        model.output("y", expr_list{1, 3});
        CHECK(result_on_six(model.load(open_binding(type, "y[i] = a[i]"))).read<float>() == six);
    }
}

TEST_CASE("an operator that only its binding can run still has its shape") {
    model_builder model;
    model.node("LayerNormalization", {model.input("x", {"N", 3}), model.constant({3}, {1, 0, -1})}, {"y"},
               {{"stash_type", int64_t{11}}});
    model.output("y");
    CHECK(
        result_on_six(model.load(open_binding("LayerNormalization", "y[i] = a[i] * b[i % 3]", {}, 2))).read<float>() ==
        floats{1, 0, -3, 6, 0, -4});
}

TEST_CASE("a guessed shape that the kernel does not fit is an error that says how to give it") {
    const auto check = [](const std::string& body, const expr_list& gws, const std::string& finding) {
        const topology graph = before_neg("my::Op").load(open_binding("Op", body, gws));
        for (const topology& same : {graph, topology::from_json(graph.to_json())})
            CHECK(check_fails([&] { result_on_six(same); }, {"--layer-output Op=", finding}).node() == "mine");
    };
    const std::string row_sum = "y[i] = a[3 * i] + a[3 * i + 1] + a[3 * i + 2]";
    check(row_sum, {"dim(0, 0)"}, "unwritten");
    check(row_sum, {}, "outside argument 0");
    check("y[2 * i] = y[2 * i + 1] = a[i]", {}, "past the end");

    onnx_options given = open_binding("Op", row_sum);
    given.output_layouts = {{"Op", f32({"dim(0, 0)"})}};
    CHECK(result_on_six(before_neg("my::Op").load(given)).read<float>() == floats{-6, -15});
}

TEST_CASE("a guess is checked for each shape and each scalar") {
    onnx_options options = open_binding("Op", "");
    auto& made = std::get<custom_gpu_primitive>(options.bindings.front().implementation);
    made.kernels_code = {"kernel void k(global const float* a, global float* y, int n) {",
                         "    if (get_global_id(0) < n) y[get_global_id(0)] = a[get_global_id(0)]; }"};
    made.kernel_arguments.push_back(arg::i32(6).named("n"));
    network net(shared_engine(), before_neg("my::Op").load(options));
    const auto on_rows = [&](int64_t rows) {
        return run(net, {"y"}, {{"x", tensor(f32({rows, 3}), floats(static_cast<size_t>(rows) * 3, 1))}})
            .at("y")
            .read<float>();
    };
    CHECK(on_rows(2) == floats(6, -1));
    check_fails([&] { on_rows(3); }, {"unwritten"});
    net.set_parameter("mine", "n", 5);
    check_fails([&] { on_rows(2); }, {"unwritten"});
    net.set_parameter("mine", "n", 9);
    CHECK(on_rows(3) == floats(9, -1));
    CHECK(on_rows(2) == floats(6, -1));
}

TEST_CASE("a guess that the rest of the model contradicts is named") {
    const onnx_options turning = open_binding("Op", "y[i] = a[i % 2 * 3 + i / 2]");
    check_fails(
        [&] {
            result_on_six(before_neg("my::Op", {}, expr_list{3, "N"}).load(turning));
        },
        {"\"mine\"", "f32[2, 3]", "[3, 2]", "--layer-output Op="});
    CHECK(result_on_six(before_neg("my::Op", {}, expr_list{"N", -1}).load(turning)).get_layout() == f32({2, 3}));

    model_builder model;
    model.node("MatMul", {model.op("my::Op", {model.input("x", {2, 3})}), model.constant({2, 1}, {1, 1})}, {"y"});
    model.output("y");
    check_fails([&] { result_on_six(model.load(turning)); }, {"node \"y\"", "--layer-output Op="});
}

TEST_CASE("a binding gets ONNX's default for an attribute that a standard operator leaves out") {
    const onnx_options options{
        .bindings = {{.op_type = "HardSigmoid",
                      .implementation = pack(elementwise("", {}, "alpha * x0 + beta + own", data_type::unset,
                                                         {{"alpha", 9}, {"beta", 9}, {"own", 100}}))}}};
    check_close(result_on_six(before_neg("HardSigmoid", {{"beta", 0.25}}).load(options)).read<float>(),
                mapped(six, [](double x) { return -(0.2 * x + 100.25); }), 0, 1e-6);
}

TEST_CASE("a standard operator has its own shape, or must be given one if it is not built in") {
    const std::string row_sum = "y[i] = a[3 * i] + a[3 * i + 1] + a[3 * i + 2]";
    model_builder sums;
    sums.node("ReduceL1", {sums.input("x", {"N", 3})}, {"y"});
    sums.output("y");
    const memory total = result_on_six(sums.load(open_binding("ReduceL1", "y[i] = a[0] + a[5]")));
    CHECK(total.get_layout() == f32({1, 1}));
    CHECK(total.read<float>() == floats{5});

    onnx_options options = open_binding("Det", row_sum);
    check_fails([&] { before_neg("Det").load(options); }, {"--layer-output Det="}, status::attribute_not_set);
    options.output_layouts = {{"Det", f32({"dim(0, 0)"})}};
    CHECK(result_on_six(before_neg("Det").load(options)).read<float>() == floats{-6, -15});
}

TEST_CASE("a shape that may be left from another batch is checked, and gives way to one that is given") {
    model_builder model;
    model.node("my::Op", {model.input("x", {"N", 3})}, {"y"});
    model.output("y", expr_list{1, 3});
    onnx_options options = open_binding("Op", "y[i] = a[i]", {"count(0)"});
    check_fails([&] { result_on_six(model.load(options)); }, {"past the end", "--layer-output Op="});
    options.output_layouts = {{"Op", f32({"dim(0, 0)", 3})}};
    CHECK(result_on_six(model.load(options)).read<float>() == six);

    options = open_binding("Op", "y[1] = a[4]", {1});
    auto& counting = std::get<custom_gpu_primitive>(options.bindings.front().implementation);
    counting.kernel_arguments.back() = arg::output(0).filled(0);
    CHECK(result_on_six(model.load(options)).read<float>() == floats{0, 5, 0});
}

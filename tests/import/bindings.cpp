#include "from_c.h"
#include "gelu_reference.hpp"
#include "job.hpp"
#include "model_builder.hpp"

using namespace clgraft;
using namespace test;

namespace {

/// y = TYPE(x), in a node named "n".
model_builder one_node(const std::string& type, const attributes& given = {}, int64_t opset = 20) {
    model_builder model(opset);
    model.node(type, {model.input("x", {"N", 2})}, {"y"}, given).set_name("n");
    model.output("y");
    return model;
}

any_primitive snippet(const std::string& code, const named_reals& parameters = {}) {
    return pack(elementwise("", {}, code, data_type::unset, parameters));
}

onnx_options from_json(const std::string& bindings) {
    return {.binding_texts = {R"({"version": 1, "bindings": [)" + bindings + "]}"}};
}

floats result_of(const model_builder& model, const onnx_options& options) {
    return run_on(model.load(options), {2, 2}, {1, -2, 3, -4});
}

const std::string doubling = json{
    {"kernels_code", unary("2 * x[i]")},
    {"kernel_entry_point", "k"},
    {"kernel_arguments", {{{"input", 0}}, {{"output", 0}}}},
    {"output_layouts",
     {{{"like", 0}}}}}.dump();

} // namespace

TEST_CASE("a binding to a node goes before one to its type, and that before the built-in operator") {
    model_builder model;
    model.input("x", {"N", 2});
    model.node("Relu", {"x"}, {"a"}).set_name("first");
    model.node("Relu", {"a"}, {"y"});
    model.output("y");
    const onnx_binding by_type{.op_type = "ai.onnx::Relu", .implementation = snippet("x0 + 1")};
    const onnx_binding by_name{.node = "first", .implementation = snippet("x0 * 10")};
    CHECK(result_of(model, {.bindings = {by_type}}) == floats{3, 0, 5, -2});
    CHECK(result_of(model, {.bindings = {by_name}}) == floats{10, 0, 30, 0});
    CHECK(result_of(model, {.bindings = {by_name, by_type}}) == floats{11, -19, 31, -39});
    model.check_refused({"both bindings[0] and bindings[1]"}, {.bindings = {by_type, by_type}});
    model.graph().mutable_node(1)->set_name("first");
    model.check_refused({"matches several nodes"}, {.bindings = {by_name}});
}

TEST_CASE("a binding that matches nothing is an error") {
    const model_builder model = one_node("Relu");
    const auto check = [&](onnx_binding binding, const names& words) {
        binding.implementation = snippet("x0");
        model.check_refused(words, {.bindings = {binding}});
    };
    check({.op_type = "relu"}, {"bindings[0] matches no node", "\"relu\"", "\"Relu\""});
    check({.op_type = "my::Relu"}, {"matches no node"});
    check({.node = "m"}, {"none is named \"m\"", "\"n\""});
    check({.op_type = "Abs", .node = "n"}, {"does not have the type \"Abs\""});
    check({.op_type = "Relu", .when = {{"mode", "fast"}}}, {"\"when\""});
    model.check_refused({"needs an op_type or a node"}, {.bindings = {{}}}, status::attribute_not_set);
}

TEST_CASE("attributes arrive exactly, as scalars, defines and sizes") {
    const float odd = std::nextafter(0.1F, 1.F);
    const model_builder model = one_node("my::Probe", {{"alpha", double{odd}},
                                                       {"tiny", -1.17549435e-38},
                                                       {"count", int64_t{9}},
                                                       {"pads", integers{4, -5}},
                                                       {"table", reals{0.5, -HUGE_VAL}},
                                                       {"mode", "NEAR"}});
    const onnx_options options = from_json(R"json({"op_type": "my::Probe", "implementation": {
        "kernels_code": ["enum { FAR, NEAR };",
            "kernel void k(global const float* x, global float* y, float alpha, int left, int right, float beta) {",
            "  const float all[] = {alpha, TINY, left, right, beta, TABLE[0], TABLE_1, TABLE_SIZE + MODE, OTHER};",
            "  y[get_global_id(0)] = all[get_global_id(0)]; }"],
        "kernel_entry_point": "k",
        "kernel_arguments": [{"input": 0}, {"output": 0}, {"f32": 0, "name": "alpha"}, {"i32": 0, "name": "pads_0"},
                             {"i32": "attr(pads_1) * attr(pads_size)"}, {"f32": 1.5, "name": "beta"}],
        "defines": {"TINY": {"attribute": "tiny"}, "TABLE": {"attribute": "table"}, "MODE": {"attribute": "mode"},
                    "OTHER": {"attribute": "other", "default": -0.3}},
        "attributes": {"extra": 1},
        "output_layouts": [{"shape": ["attr(count) * attr(extra) + dim(0, 0) - N"]}]}})json");
    CHECK(result_of(model, options) == floats{odd, -1.17549435e-38F, 4, -10, 1.5, 0.5, -INFINITY, 3, -0.3F});
}

TEST_CASE("an attribute or an input is never dropped in silence") {
    const model_builder model = one_node("my::Op", {{"alpha", 3.0}, {"sizes", integers{1, 2}}, {"text", "a; b"}});
    onnx_binding binding{.op_type = "Op",
                         .implementation = snippet("x0 * alpha + sizes_0", {{"alpha", 0}, {"sizes_0", 0}})};
    model.check_refused({"node \"n\"", "\"sizes\", \"text\"", "not all of their items"}, {.bindings = {binding}});
    binding.ignored = {"sizes"};
    binding.defines = {{"TEXT", "text"}};
    model.check_refused({"only words and numbers"}, {.bindings = {binding}});
    binding.defines = {{"BETA", "beta"}};
    model.check_refused({"no attribute \"beta\"", "no default"}, {.bindings = {binding}}, status::attribute_not_set);
    binding.defines = {};
    binding.when = {{"text", "a; b"}};
    CHECK(result_of(model, {.bindings = {binding}}) == floats{4, -5, 10, -11});

    model_builder two;
    two.output(two.op("my::Op", {two.input("x", {"N", 2}), two.scalar(5)}));
    two.check_refused({"does not read input 1"}, {.bindings = {{.op_type = "Op", .implementation = snippet("x0")}}});
    two.check_refused({"does not read input 1"}, from_json(R"({"op_type": "Op", "implementation": )" + doubling + "}"));
    CHECK(result_of(two, {.bindings = {{.op_type = "Op", .implementation = snippet("x0 - x1"), .inputs = {1, 0}}}}) ==
          floats{4, 7, 2, 9});
    two.graph().mutable_node(1)->add_output("second");
    two.output("second");
    two.check_refused({"uses its output 1"}, {.bindings = {{.op_type = "Op", .implementation = snippet("x0 + x1")}}});
}

TEST_CASE("a binding to Gelu takes the operator and its spelled-out form alike, but only the form that it names") {
    model_builder model = one_node("Gelu", {{"approximate", "none"}});
    const std::string curve = model.op("Erf", {model.op("Div", {"y", model.scalar(std::sqrt(2))})});
    model.node("Mul", {model.op("Mul", {"y", model.op("Add", {curve, model.scalar(1)})}), model.scalar(0.5)}, {"z"});
    model.graph().mutable_output(0)->set_name("z");
    onnx_binding binding{.op_type = "Gelu", .implementation = snippet("x0 + 1")};
    CHECK(result_of(model, {.bindings = {binding}}) == floats{3, 0, 5, -2});
    CHECK(count_kind(model.load({.bindings = {{.node = curve + "/Gelu", .implementation = snippet("x0")}}}),
                     "onnx.Gelu") == 1);

    model.output(model.op("Gelu", {"x"}, {{"approximate", "tanh"}}));
    model.check_refused({"does not take", "\"approximate\""}, {.bindings = {binding}});
    binding.when = {{"approximate", "none"}};
    CHECK(count_kind(model.load({.bindings = {binding}}), "onnx.Gelu") == 1);
    CHECK(count_kind(model.load({.bindings = {binding}}), "elementwise") == 2);
}

TEST_CASE("a bound function is not inlined, and keeps its defaults") {
    model_builder model = one_node("my::Shift");
    schema::FunctionProto& function = *model.proto.add_functions();
    function.set_domain("my");
    function.set_name("Shift");
    set_attribute(*function.add_attribute_proto(), "amount", 2.0);
    const auto run_from_c = [&] {
        const std::string bytes = model.bytes();
        clgraft_topology* made = nullptr;
        REQUIRE(import_with_shift(bytes.data(), bytes.size(), &made) == CLGRAFT_STATUS_OK);
        return run_on(topology(made), {1, 2}, {1, 2});
    };
    CHECK(run_from_c() == floats{3, 4});
    function.clear_attribute_proto();
    CHECK(run_from_c() == floats{8, 9});
}

TEST_CASE("a kernel's own order and padding end at its node") {
    model_builder model;
    model.output(model.op("my::Copy", {model.op("my::Fill", {model.input("x", {"N", 2})})}));
    const layout padded(data_type::f32, {"dim(0, 0)", 2}, {1, 0}, {{1, 0}, {0, 0}});
    const std::string fill = R"(kernel void k(global const float* x, global float* y) {
        const int i = get_global_id(0);
        y[OUTPUT0_OFFSET + i / 2 * OUTPUT0_PITCHES[0] + i % 2 * OUTPUT0_PITCHES[1]] = x[i]; })";
    custom_gpu_primitive first = kernel("", {"x"}, fill, padded);
    first.input.clear();
    onnx_options options = from_json(R"({"op_type": "Copy", "implementation": )" + doubling + "}");
    options.bindings.push_back({.op_type = "Fill", .implementation = first});
    CHECK(result_of(model, options) == floats{2, -4, 6, -8});
}

TEST_CASE("a file of bindings is read strictly") {
    const model_builder model = one_node("Relu");
    model.check_refused({"binding_texts[0]", "version 2"}, {.binding_texts = {R"({"version": 2})"}},
                        status::unsupported);
    model.check_refused({"item 0", "unknown key \"optype\""}, from_json(R"({"optype": "Relu"})"));
    model.check_refused(
        {"implementation", "unknown key \"expresion\""},
        from_json(R"({"op_type": "Relu", "implementation": {"type": "elementwise", "expresion": "x0"}})"));
    model.check_refused({"the ONNX node gives the inputs"}, from_json(R"({"op_type": "Relu", "implementation":
        {"type": "elementwise", "expression": "x0", "inputs": ["x"]}})"));
}

TEST_CASE("custom.ops nodes import as they are, and a kernel in one needs permission") {
    check_close(result_of(one_node("custom.ops::CustomGelu", {}, 13), {}),
                mapped({1, -2, 3, -4}, [](double x) { return gelu_reference(x); }), gelu_atol, gelu_rtol);
    const model_builder model = one_node("custom.ops::CustomKernel", {{"descriptor", doubling}});
    model.check_refused({"node \"n\"", "--allow-embedded-kernels"});
    const auto check = [](const json& change, const names& words) {
        json descriptor = json::parse(doubling);
        descriptor.update(change);
        one_node("custom.ops::CustomKernel", {{"descriptor", descriptor.dump()}})
            .check_refused(words, {.base_dir = "models", .allow_embedded_kernels = true});
    };
    check({{"kernel_files", "../k.cl"}}, {"stay inside"});
    check({{"variants", {{{"name", "v"}, {"kernel_files", "/k.cl"}}}}}, {"stay inside"});
    check({{"device", "cpu"}}, {"may not name a device"});

    const job work;
    work.write("m.onnx", model.bytes());
    work.save("y.npy", {2, 4, 6, 8});
    work.check_exit(2, {"run", "m.onnx", "-i", "x.npy"}, {"--allow-embedded-kernels"});
    work.check_exit(0, {"run", "m.onnx", "-i", "x.npy", "--expect", "y.npy", "--allow-embedded-kernels"}, {});
}

TEST_CASE("the command takes a file of bindings, whose paths are relative to it") {
    const job work;
    json described = json::parse(doubling);
    work.write("kernels/k.cl", described["kernels_code"].get<std::string>());
    described.erase("kernels_code");
    described["kernel_files"] = "k.cl";
    work.write("kernels/b.json",
               from_json(json{{"op_type", "Twice"}, {"implementation", described}}.dump()).binding_texts[0]);
    work.write("m.onnx", one_node("my::Twice").bytes());
    work.save("y.npy", {2, 4, 6, 8});
    work.check_exit(2, {"run", "m.onnx", "-i", "x.npy"}, {"my::Twice", "--bindings"});
    work.check_exit(0, {"run", "--bindings", "kernels/b.json", "m.onnx", "-i", "x.npy", "--expect", "y.npy"}, {});
    work.check_exit(2, {"run", "net.json", "--bindings", "kernels/b.json", "-i", "x.npy"}, {"for an .onnx model"});
}

TEST_CASE("a group is replaced, proved and compared from C++") {
    model_builder model;
    model.node("Neg", {model.input("x", {"N", 2})}, {"inner"});
    model.node("Relu", {"inner"}, {"y"});
    model.output("y");
    onnx_binding binding{
        .nodes = {pack(elementwise("low", {"x0"}, "min(x0, 0)")), pack(elementwise("size", {"low"}, "abs(x0)"))},
        .between = onnx_group{{"x"}, {"y"}}};
    CHECK(result_of(model, {.bindings = {binding}}) == floats{0, 2, 0, 4});
    CHECK(json::parse(describe_grafts(model.load({.bindings = {binding}})))[0]["sites"] == 1);

    binding.results = {"low"};
    check_fails([&] { result_of(model, {.bindings = {binding}}); }, {"\"y\"", "[1, 1]: expected 4, got -4"},
                status::mismatch);
    const engine device;
    network net(device, model.load({.bindings = {binding}, .taps = {"inner"}}));
    const memory x = memory::allocate(device, {data_type::f32, {1, 2}});
    x.write(floats{3, -5});
    net.set_input_data("x", x);
    const json report = json::parse(compare_grafts(net));
    CHECK(report["sites"][0]["outputs"][0]["largest_error"] == 10);
    CHECK(report["outputs"][1]["tensor"] == "inner");
}

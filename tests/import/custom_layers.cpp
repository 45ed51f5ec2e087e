#include "job.hpp"
#include "model_builder.hpp"

#include <fmt/format.h>

#include <cmath>

using namespace clgraft;
using namespace test;

namespace {

const std::string in_and_out = R"(<Tensor arg-index="0" type="input" port-index="0"/>
                                  <Tensor arg-index="1" type="output" port-index="0"/>)";

std::string layer(const std::string& buffers, const std::string& defines = {}, const std::string& rest = {},
                  const std::string& name = "Op") {
    return fmt::format(R"(<CustomLayer name="{}" type="SimpleGPU" version="1">
        <Kernel entry="k"><Source filename="k.cl"/>{}</Kernel><Buffers>{}</Buffers>{}</CustomLayer>)",
                       name, defines, buffers, rest);
}

/// A model y = Op(x), and a folder for its layer's source.
struct port {
    explicit port(const expr_list& shape, const attributes& given = {}, const std::optional<expr_list>& output = {}) {
        model.node("my::Op", {model.input("x", shape)}, {"y"}, given);
        model.output("y", output);
        options.base_dir = folder.path();
    }

    topology load(const std::string& xml, const std::string& source = unary("2 * x[i]")) {
        folder.write("k.cl", source);
        options.notices.clear();
        options.custom_layer_texts = {xml};
        return model.load(options);
    }

    model_builder model;
    scratch_folder folder;
    noting_options options;
};

} // namespace

TEST_CASE("a custom layer sees its tensors in the formats that it names") {
    // It checks that each format is in force: it walks the input's memory, and finds the output's by the pitches.
    const std::string source = R"(
        kernel void k(global const INPUT0_TYPE* in, global OUTPUT0_TYPE* out) {
            const int x = get_global_id(0), y = get_global_id(1);
            const int f = get_global_id(2) % OUTPUT0_DIMS[1], b = get_global_id(2) / OUTPUT0_DIMS[1];
            const int from = b * INPUT0_PITCHES[0] + f * INPUT0_PITCHES[1] + y * INPUT0_PITCHES[2] + x * INPUT0_PITCHES[3];
            out[b * OUTPUT0_PITCHES[0] + f * OUTPUT0_PITCHES[1] + y * OUTPUT0_PITCHES[2] + x * OUTPUT0_PITCHES[3]] =
                in[from] + 1000 * INPUT0_PITCHES[1] + 100000 * OUTPUT0_PITCHES[1];
        })";
    floats x(120);
    std::iota(x.begin(), x.end(), 0.F);
    const std::vector<std::tuple<std::string, std::string, double>> cases{
        {"BYXF", "yxfb", 201000}, {"fyxb", "ANY", 2040000}, {"BFYX", "BYXF", 120000}};
    for (const auto& [from, to, pitches] : cases) {
        port given({"N", 3, 4, 5}, {}, expr_list{"N", 3, 4, 5});
        const std::string buffers = fmt::format(R"(<Tensor arg-index="1" type="output" port-index="1" format="{}"/>
            <Tensor arg-index="0" type="input" port-index="0" format="{}"/>)",
                                                to, from);
        const topology graph = given.load(layer(buffers, {}, R"(<WorkSizes global="X, y,B*F" local=""/>)"), source);
        check_close(run_on(graph, {2, 3, 4, 5}, x), mapped(x, [&, &added = pitches](double v) { return v + added; }), 0,
                    0);
        CHECK(given.options.notices.empty());
    }
}

TEST_CASE("a custom layer's defines take the node's attributes exactly") {
    const float odd = std::nextafter(1e-7F, 1.F);
    port given({8}, {{"slope", double{odd}}, {"pads", integers{3, -4}}, {"gain", reals{0.1}}, {"unused", int64_t{1}}});
    const std::string defines = R"xml(<Define name="slope_" type="float" param="slope" default="0.0"/>
        <Define name="pads_" type="int[]" param="pads"/> <Define name="gain_" type="float[]" param="gain"/>
        <Define name="list_" type="float[]" param="list" default="0.5,2.5"/> <Define name="SIX 6"/>
        <Define name="TWICE(v) (2 * (v))"/> <Define name="REAL" default="float"/> <Define name="FLAG"/>)xml";
    const std::string source = R"(kernel void k(global const float* x, global REAL* y) {
        #ifdef FLAG
        const float all[] = {slope_, pads_[0], 1-pads_[1], gain_[0], list_[1], SIX, TWICE(4), GIVEN};
        y[get_global_id(0)] = all[get_global_id(0)];
        #endif
        })";
    const std::string rest = R"(<CompilerOptions options="-DGIVEN=9"/> <Ignore param="unused"/>)";
    const topology graph = given.load(layer(in_and_out, defines, rest), source);
    CHECK(run_on(graph, {8}, floats(8)) == floats{odd, 3, 5, 0.1F, 2.5, 6, 8, 9});
}

TEST_CASE("a custom layer drops no attribute or input of a standard operator") {
    const auto load = [](const std::string& type, const attributes& given, const floats& more,
                         const std::string& result, const std::string& defines, const std::string& rest = {}) {
        port made({2});
        made.model = model_builder();
        names inputs{made.model.input("x", {2})};
        for (const float value : more) inputs.push_back(std::isnan(value) ? "" : made.model.constant({}, {value}));
        made.model.node(type, inputs, {"y"}, given);
        made.model.output("y");
        const std::string name = type.substr(type.rfind(':') + 1);
        return run_on(made.load(layer(in_and_out, defines, rest, name), unary(result)), {2}, {-4, 8});
    };
    const std::string leaky = "x[i] < 0 ? SLOPE * x[i] : x[i]";
    const std::string misnamed = R"(<Define name="SLOPE" type="float" param="negative_slope" default="0.25f"/>)";
    const std::string named = R"(<Define name="SLOPE" type="float" param="alpha" default="0.25f"/>)";
    for (const std::string type : {"LeakyRelu", "my::Leaky"}) {
        check_fails(
            [&] {
                load(type, {{"alpha", 0.5}}, {}, leaky, misnamed);
            },
            {"\"alpha\"", "\"negative_slope\"", R"(<Ignore param="alpha"/>)"});
        CHECK(load(type, {{"alpha", 0.5}}, {}, leaky, named) == floats{-2, 8});
        CHECK(load(type, {{"alpha", 0.5}}, {}, leaky, misnamed, R"(<Ignore param="alpha"/>)") == floats{-1, 8});
    }
    CHECK(load("LeakyRelu", {}, {}, leaky, named) == floats{-0.04F, 8});
    check_fails([&] { load("LeakyRelu", {}, {}, leaky, misnamed); }, {"\"alpha\"", "\"negative_slope\""});
    CHECK(load("Celu", {}, {}, leaky, named) == floats{-4, 8});
    CHECK(load("Relu", {}, {}, leaky, misnamed) == floats{-1, 8});
    check_fails([&] { load("Celu", {{"alpha", 0.5}}, {}, "x[i]", ""); }, {"\"alpha\""});
    CHECK(load("my::Own", {{"note", 0.5}}, {1}, "x[i]", "") == floats{-4, 8});

    const std::string low = R"(<Define name="LOW" type="float" port-index="1" default="0"/>)";
    const std::string high = R"(<Define name="HIGH" type="float" port-index="2" default="6"/>)";
    const std::string clip = "fmin(fmax(x[i], LOW), HIGH)";
    check_fails([&] { load("Clip", {}, {-1, 1}, clip, low); }, {"input 2", R"(<Ignore port-index="2"/>)"});
    CHECK(load("Clip", {}, {-1, 1.5}, clip, low + high) == floats{-1, 1.5});
    CHECK(load("Clip", {}, {-1}, clip, low + high) == floats{-1, 6});
    CHECK(load("Clip", {}, {NAN, 3}, clip, low + high) == floats{0, 3});
    CHECK(load("Clip", {}, {}, clip,
               R"(<Define name="LOW" param="min" default="0"/> <Define name="HIGH" param="max" default="6"/>)") ==
          floats{-4, 8});
    CHECK(load("Clip", {}, {-1, 99}, "fmax(x[i], LOW)", low, R"(<Ignore port-index="2"/>)") == floats{-1, 8});
}

TEST_CASE("a custom layer's outputs start from zero, which hides no misfit") {
    const auto source = [](const std::string& body) {
        return "kernel void k(global const float* x, global float* y) { int i = get_global_id(0); " + body + "; }";
    };
    const floats x{1, 0, -0.F, 4, 1e-30F, 6};
    for (const bool check : {false, true}) {
        port given({2, 3});
        network net(shared_engine(), given.load(layer(in_and_out), source("y[i] += x[i]")), {.check = check});
        for (int turn = 0; turn < 3; ++turn)
            CHECK(run(net, {"y"}, {{"x", tensor(f32({2, 3}), x)}}).at("y").read<float>() == x);
        CHECK((!check || net.get_check_report().findings.empty()));
    }
    const std::string row_sums = source("for (int j = 0; j < 3; ++j) y[i] += x[3 * i + j]");
    const std::string xml = layer(in_and_out, {}, R"(<WorkSizes global="B"/>)");
    port open({2, 3});
    check_fails([&] { run_on(open.load(xml, row_sums), {2, 3}, x); }, {"unwritten", "--layer-output Op="});
    port stated({2, 3}, {}, expr_list{2});
    CHECK(run_on(stated.load(xml, row_sums), {2, 3}, x) == floats{1, 10});

    port deep({1, 1, 1, 2, 3}, {}, expr_list{1, 1, 1, 2, 3});
    check_fails(
        [&] {
            run_on(deep.load(layer(in_and_out, {}, R"(<WorkSizes global="B*F*Y*X"/>)")), {1, 1, 1, 2, 3}, x);
        },
        {"unwritten", "only four"});
}

TEST_CASE("an output's shape is the model's, else the user's, else input 0's") {
    const auto shape_of = [](port& given) {
        const topology graph = given.load(layer(in_and_out));
        return to_string(std::get<custom_gpu_primitive>(graph.nodes().at(1)).output_layout.shape);
    };
    port declared({"N", 6}, {}, expr_list{"N", 2});
    CHECK(shape_of(declared) == "[N, 2]");
    declared.options.output_layouts = {{"Op", f32({5})}};
    CHECK(shape_of(declared) == "[N, 2]");
    check_contains(declared.options.notices, {"not the one that was given"});

    port partly({"N", 6}, {}, expr_list{"unk_1", 2});
    CHECK(shape_of(partly) == "[dim(0, 0), 2]");
    check_contains(partly.options.notices, {"the unknown sizes from input 0"});

    port open({"N", 6});
    CHECK(shape_of(open) == "[dim(0, 0), dim(0, 1)]");
    check_contains(open.options.notices, {"node \"y\"", "from input 0", "--layer-output Op="});
    open.options.output_layouts = {{"Op", f32({"count(0) / 2"})}};
    CHECK(shape_of(open) == "[count(0) / 2]");
    CHECK(open.options.notices.empty());
    open.options.output_layouts = {{"Oops", f32({1})}};
    check_fails([&] { shape_of(open); }, {"\"Oops\""});
}

TEST_CASE("work sizes align an output's axes left and an input's right") {
    const std::string source = R"(kernel void k(global const float* x, global float* y) {
        if (get_global_id(0) + get_global_id(1) + get_global_id(2) != 0) return;
        for (int i = 0; i < 6; ++i) y[i] = i < 3 ? get_global_size(i) : get_local_size(i - 3); })";
    const auto sizes = [&](const std::string& rule) {
        port given({"N", 3});
        return run_on(given.load(layer(in_and_out, {}, rule), source), {2, 3}, floats(6));
    };
    CHECK(sizes(R"(<WorkSizes global="B,((F+3)/4)*4,Y*X" local="1,4,1"/>)") == floats{2, 4, 1, 1, 4, 1});
    CHECK(sizes(R"(<WorkSizes dim="input" global="B*F,Y,X%2+4" local="1,Y,1"/>)") == floats{1, 2, 5, 1, 2, 1});
    CHECK(sizes(R"(<WorkSizes dim="input 0" global="B*F,Y,X%2+4" local="1,Y,1"/>)") == floats{1, 2, 5, 1, 2, 1});
}

TEST_CASE("a custom layer has weights, internal buffers and several outputs") {
    port given({3});
    schema::NodeProto& node = *given.model.graph().mutable_node(0);
    node.add_input(given.model.constant({3}, {2, 3, 4}));
    node.add_output("z");
    given.model.output("z");
    schema::AttributeProto& table = *node.add_attribute();
    table.set_name("table");
    table.set_type(schema::AttributeProto::TENSOR);
    set_tensor(*table.mutable_t(), {3}, {10, 20, 30});
    const std::string buffers = in_and_out + R"(<Data name="weights" arg-index="2"/> <Data name="table" arg-index="3"/>
        <Tensor arg-index="4" type="internal" port-index="0" size="2 * INPUT0_DIMS[0]*INPUT0_DIMS[3]"/>
        <Tensor arg-index="5" type="output" port-index="1"/>)";
    const topology graph = given.load(layer(buffers), R"(
        kernel void k(global const float* x, global float* y, global const float* w, global const float* table,
                      global float* scratch, global float* z) {
            const int i = get_global_id(0);
            scratch[3 + i] = x[i] * w[i];
            y[i] = scratch[3 + i];
            z[i] = x[i] + table[i];
        })");
    const named_memories results = run(graph, {{"x", tensor(f32({3}), floats{1, 2, 3})}});
    CHECK(results.at("y").read<float>() == floats{2, 6, 12});
    CHECK(results.at("z").read<float>() == floats{11, 22, 33});
    check_contains(graph.to_json(), {") * 4\""});
}

TEST_CASE("a file of custom layers is read as people save it") {
    port given({2}, {}, expr_list{2});
    const std::string plain = layer(in_and_out);
    const std::string expected = given.load(plain).to_json();
    std::string wide = "\xff\xfe";
    for (const char c : plain) wide += {c, '\0'};
    for (const std::string& text :
         {"\xef\xbb\xbf<!-- a -->\r\n<?xml version=\"1.0\"?>\r\n" + plain, "<Layers>" + plain + "</Layers>", wide})
        CHECK(given.model.load({.custom_layer_files = {given.folder.write("l.xml", text)}}).to_json().size() ==
              expected.size());

    CHECK(given.load(layer(in_and_out, {}, {}, "Other") + plain).to_json() == expected);
    check_contains(given.options.notices, {"\"Other\"", "is not used"});
    given.load(layer(in_and_out, {}, "<Author/>"));
    check_contains(given.options.notices, {"<Author> in <CustomLayer>"});

    given.model.graph().mutable_node(0)->set_op_type("Relu");
    given.model.graph().mutable_node(0)->clear_domain();
    CHECK(run_on(given.load(layer(in_and_out, {}, {}, "ReLU")), {2}, {-1, 2}) == floats{-2, 4});
}

TEST_CASE("a custom layer that is wrong is refused with the cause") {
    port given({2});
    const auto check = [&](const std::string& xml, const names& words, status code = status::invalid_value) {
        check_fails([&] { given.load(xml); }, words, code);
    };
    check("\n<CustomLayer name=Op>", {"not valid XML", "line 2"});
    check("<net/>", {"expected <CustomLayer>, got <net>"});
    check(R"(<CustomLayer name="Op" type="MVCL" version="1"/>)", {"\"Op\"", "MVCL"}, status::unsupported);
    check(layer(in_and_out, {}, {}, "Other"), {"\"Other\"", "matches no node", "my::Op"});
    check(layer(in_and_out) + layer(in_and_out), {"both"});
    check(layer(in_and_out + R"(<Data name="w" arg-index="3"/>)"), {"arg-index 2"});
    check(layer(in_and_out + R"(<Data name="w" arg-index="1"/>)"), {"arg-index 1 is given twice"});
    check(layer(in_and_out + R"(<Data name="w" arg-index="2"/>)"), {"the Data \"w\""});
    check(layer(in_and_out + R"(<Tensor arg-index="2" type="input" port-index="1"/>)"), {"port-index 1", "1 inputs"});
    check(layer(in_and_out + R"(<Tensor arg-index="2" type="input" port-index="0" format="NCHW"/>)"), {"NCHW", "BFYX"});
    check(layer(in_and_out, {}, "<Worksizes/>"), {"<Worksizes>", "spelled <WorkSizes>"});
    for (const char* define : {R"(name="GAIN" type="float" default="1,5")", R"(name="GAIN=1,5" type="Int")"})
        check(layer(in_and_out, fmt::format("<Define {}/>", define)), {"\"GAIN\"", "\"1,5\"", "decimal point"});
    check(layer(in_and_out, R"x(<Define name="GAIN" type="float" default="(1,5)"/>)x"), {"decimal point"});
    check(layer(in_and_out, R"(<Define name="X" port-index="0"/>)"), {"\"X\"", "no constant"});
    check(layer(in_and_out, {}, R"(<WorkSizes global="B*N"/>)"), {"\"N\"", "B, F, Y and X"});
    check(layer(in_and_out, {}, R"(<WorkSizes global="X" dim="weights"/>)"), {"\"weights\""});
}

TEST_CASE("the command takes custom layers, and prints their notices") {
    const job work;
    work.write("m.onnx", port({"N", 2}).model.bytes());
    work.write("layers/k.cl", unary("2 * x[i]"));
    work.write("layers/l.xml", layer(in_and_out));
    work.save("all.npy", {2, 4, 6, 8});
    work.save("half.npy", {2, 4});
    work.check_exit(0, {"run", "m.onnx", "-i", "x.npy", "--custom-layers", "layers/l.xml", "--expect", "all.npy"},
                    {"from input 0"});
    work.check_exit(0,
                    {"run", "m.onnx", "-i", "x.npy", "--custom-layers", "layers/l.xml", "--expect", "half.npy",
                     "--layer-output", "Op=f32:dim(0, 0) / 2,2"},
                    {});
}

// Chains of snippets in one kernel, and behind a store hook.
#include "gelu_reference.hpp"
#include "support.hpp"

using namespace clgraft;
using namespace test;

namespace {

struct outcome {
    named_memories results;
    int launches = 0;
};

outcome run_counting(const topology& graph, const named_memories& inputs, const program_options& options = {}) {
    const program compiled(shared_engine(), graph, options);
    network net(compiled);
    named_memories results = run(net, compiled.outputs(), inputs);
    return {std::move(results), launches(net)};
}

/// Writes 2 x + shift through the hook, `width` elements at a time.
custom_gpu_primitive hooked(const std::string& id, int width) {
    const std::string code = R"(
        kernel void k(global const float* x, CLGRAFT_OUTPUT, float shift) {
            const int first = get_global_id(0) * WIDTH;
            OUTPUT0_TYPE values[WIDTH];
            for (int i = 0; i < WIDTH; ++i) values[i] = first + i < OUTPUT0_COUNT ? 2 * x[first + i] + shift * NUM_INPUTS : 0;
            if (WIDTH == 1) CLGRAFT_STORE(first, values[0]);
            else CLGRAFT_STORE_N(first, values, min(WIDTH, OUTPUT0_COUNT - first));
        })";
    custom_gpu_primitive node = kernel(id, {"x"}, code, layout::like(0));
    node.kernel_arguments.push_back(arg::f32(0).named("shift"));
    node.defines = {{"WIDTH", std::to_string(width)}};
    node.gws = {"ceil_div(count(0), " + std::to_string(width) + ")"};
    node.store_hook = true;
    return node;
}

const layout grid = f32({5, 11});

} // namespace

TEST_CASE("a user's snippets and built-ins fuse into one kernel, unless fusion is off", "[portable][simulate]") {
    const floats x = random_floats(55);
    const floats bias = random_floats(11, 2);
    const topology graph(input_layout("x", grid), input_layout("bias", f32({11})),
                         activation("half", "bias", "linear", {{"alpha", 0.5}}), eltwise("sum", {"x", "half"}, "sum"),
                         gelu("act", "sum"), activation("relu", "sum", "relu"),
                         elementwise("y", {"act", "relu", "x"}, "x0 * x2 + x1 // a diamond"));
    std::vector<double> expected;
    for (size_t i = 0; i < x.size(); ++i) {
        const double sum = x[i] + 0.5 * bias[i % 11];
        expected.push_back(gelu_reference(sum) * x[i] + std::max(sum, 0.0));
    }
    const bool fusion = GENERATE(true, false);
    const outcome ran =
        run_counting(graph, {{"x", tensor(grid, x)}, {"bias", tensor(f32({11}), bias)}}, {.fusion = fusion});
    CHECK(ran.launches == (fusion ? 1 : 5));
    check_close(ran.results.at("y").read<float>(), expected, 1e-5, 1e-6);
}

TEST_CASE("a result that something outside the group needs is still written") {
    topology graph(input_layout("x", f32({2})), elementwise("a", {"x"}, "x0 + 1"), elementwise("b", {"a"}, "x0 * 2"),
                   elementwise("c", {"b"}, "x0 + 3"), kernel("k", {"c"}, unary("x[i] * 10"), f32({2})),
                   elementwise("y", {"k", "c"}, "x0 + x1"));
    graph.set_outputs({"a", "y"});
    const outcome ran = run_counting(graph, {{"x", tensor(f32({2}), floats{0, 1})}});
    CHECK(ran.launches == 4);
    CHECK(ran.results.at("a").read<float>() == floats{1, 2});
    CHECK(ran.results.at("y").read<float>() == floats{55, 77});
}

TEST_CASE("a fused chain rounds to each node's type", "[portable]") {
    const topology graph(input_layout("x", f32({3})), reorder("h", "x", layout::unshaped(data_type::f16)),
                         elementwise("f", {"h"}, "x0 - 1", data_type::f32),
                         elementwise("i", {"x"}, "x0", data_type::i32), elementwise("y", {"f", "i"}, "x0 + x1"));
    const outcome ran = run_counting(graph, {{"x", tensor(f32({3}), floats{1.0001F, 2049, -2.7001F})}});
    CHECK(ran.launches == 1);
    CHECK(ran.results.at("y").read<float>() == floats{1, 4096, -5.69921875F});
}

TEST_CASE("long chains and wide sums are split into groups that a device can take", "[portable]") {
    topology graph;
    graph.add(input_layout("0", f32({1})));
    named_memories inputs{{"0", tensor(f32({1}), floats{0})}};
    std::vector<std::string> terms{"200"};
    for (int i = 1; i <= 200; ++i) {
        const std::string term = "term " + std::to_string(i);
        graph.add(elementwise(std::to_string(i), {std::to_string(i - 1)}, "x0 + 1"), input_layout(term, f32({1})));
        inputs.emplace(term, tensor(f32({1}), floats{static_cast<float>(i)}));
        terms.push_back(term);
    }
    graph.add(eltwise("y", terms, "sum"));
    const outcome ran = run_counting(graph, inputs);
    CHECK(ran.results.at("y").read<float>() == floats{20300});
    CHECK(ran.launches < 30);
}

TEST_CASE("an error in a fused kernel names the node at fault", "[simulate]") {
    const auto culprit = [](const topology& graph, const std::vector<std::string>& words) {
        return check_fails([&] { program(shared_engine(), graph); }, words, status::build_failed).node();
    };
    const input_layout x("x", grid);
    const elementwise broken("bro\"ken\n", {"first"}, "x0 +\n  oops");
    CHECK(culprit({x, gelu("first", "x"), broken, gelu("last", broken.id), gelu("in the same batch", "x")},
                  {"oops", "expression of", ":2"}) == broken.id);
    CHECK(culprit({x, hooked("first", 1), broken}, {"oops"}) == broken.id);
    CHECK(culprit({x, gelu("first", "x"), elementwise("open", {"first"}, "(x0 + 1"), gelu("last", "open")}, {"')'"}) ==
          "open");
    custom_gpu_primitive bad = hooked("bad", 1);
    bad.kernels_code = {"\nconstant int a = oops;", bad.kernels_code.front()};
    CHECK(culprit({x, bad, gelu("last", "bad")}, {"kernels_code:2", "oops"}) == "bad");
}

TEST_CASE("a kernel with a store hook takes the chain that follows", "[simulate]") {
    const floats x = random_floats(55);
    const floats row = random_floats(11, 2);
    const floats column = random_floats(5, 3);
    const topology graph(input_layout("x", grid), hooked("k", GENERATE(1, 4)), data("row", f32({11}), row),
                         input_layout("column", f32({5, 1})),
                         elementwise("mixed", {"row", "k", "column", "x"}, "(x0 + x1) * x2 * gain + x3",
                                     data_type::unset, {{"gain", 1}}),
                         gelu("act", "mixed"),
                         reorder("y", "act", layout::unshaped(data_type::f16, {1, 0}, {{1, 2}, {0, 1}})));
    const bool fusion = GENERATE(true, false);
    network net(shared_engine(), graph, {.fusion = fusion});
    net.set_parameter("k", "shift", 0.25);
    net.set_parameter("mixed", "gain", 0.5);
    const std::vector<half> y =
        run(net, {"y"}, {{"x", tensor(grid, x)}, {"column", tensor(f32({5, 1}), column)}}).at("y").read<half>();
    CHECK(launches(net) == (fusion ? 1 : 4));
    std::vector<double> expected;
    for (size_t i = 0; i < x.size(); ++i)
        expected.push_back(gelu_reference((row[i % 11] + 2.0 * x[i] + 0.25) * column[i / 11] * 0.5 + x[i]));
    check_close({y.begin(), y.end()}, expected, 1e-5, 0x1p-11);
}

TEST_CASE("a hook counts elements in the memory order of its own output") {
    const layout transposed(data_type::f32, {2, 3}, {1, 0});
    const outcome ran = run_counting({input_layout("x", transposed), hooked("k", 4),
                                      data("row", f32({3}), floats{100, 200, 300}), eltwise("y", {"k", "row"}, "sum")},
                                     {{"x", tensor(transposed, floats{1, 2, 3, 4, 5, 6})}});
    CHECK(ran.launches == 1);
    CHECK(ran.results.at("y").read<float>() == floats{102, 204, 306, 108, 210, 312});
}

TEST_CASE("a hook stays alone where fusing would lose a value") {
    const named_memories input{{"x", tensor(f32({2}), floats{1, 2})}};
    const input_layout x("x", f32({2}));
    topology kept(x, hooked("k", 1), elementwise("y", {"k"}, "x0 + 1"));
    kept.set_outputs({"k", "y"});
    outcome ran = run_counting(kept, input);
    CHECK(ran.launches == 2);
    CHECK(ran.results.at("k").read<float>() == floats{2, 4});

    ran = run_counting({x, hooked("k", 1), data("w", f32({2, 1}), floats{10, 20}), eltwise("y", {"k", "w"}, "sum")},
                       input);
    CHECK(ran.results.at("y").read<float>() == floats{12, 14, 22, 24});

    ran = run_counting({x, hooked("a", 1), hooked("b", 4), eltwise("y", {"a", "b"}, "prod")}, input);
    CHECK(ran.launches == 2);
    CHECK(ran.results.at("y").read<float>() == floats{4, 16});

    custom_gpu_primitive two = kernel("two", {"x"},
                                      "kernel void k(global const float* x, CLGRAFT_OUTPUT, global float* z) { int i = "
                                      "get_global_id(0); CLGRAFT_STORE(i, x[i]); z[i] = 10; }",
                                      layout::like(0));
    two.store_hook = true;
    two.extra_output_layouts = {layout::like(0)};
    two.kernel_arguments.push_back(arg::output(1));
    ran = run_counting({x, two, eltwise("y", {"two", "two:1"}, "sum")}, input);
    CHECK(ran.results.at("y").read<float>() == floats{11, 12});
}

TEST_CASE("a hooked kernel's macros and options do not reach the nodes that follow", "[simulate]") {
    custom_gpu_primitive node = kernel(
        "k", {"x"}, "kernel void k(global const float* x, CLGRAFT_OUTPUT) { CLGRAFT_STORE(0, fabs(*x) * p + a); }",
        f32({1}));
    node.store_hook = true;
    node.defines = {{"p", "2"}, {"x0", "0"}};
    const bool relaxed = GENERATE(false, true);
    node.build_options = relaxed ? "-D a=1 -cl-fast-relaxed-math" : "-D a=1";
    const outcome ran =
        run_counting({input_layout("x", f32({1})), node, gelu("y", "k")}, {{"x", tensor(f32({1}), floats{-0.25})}});
    CHECK(ran.launches == (relaxed ? 2 : 1));
    check_close(ran.results.at("y").read<float>(), {gelu_reference(1.5)}, gelu_atol, gelu_rtol);
}

TEST_CASE("a kernel that claims the hook must write through it") {
    const auto fails = [](const std::string& code, const std::vector<kernel_argument>& more,
                          const std::vector<std::string>& words) {
        custom_gpu_primitive node = kernel("k", {"x"}, code, grid);
        node.store_hook = true;
        node.kernel_arguments.insert(node.kernel_arguments.end(), more.begin(), more.end());
        check_fails([&] { program(shared_engine(), {input_layout("x", grid), node, gelu("y", "k")}); }, words);
    };
    fails(unary("x[i]"), {}, {"\"k\"", "CLGRAFT_OUTPUT", "CLGRAFT_STORE"});
    fails(unary("x[i]") + "kernel void other(CLGRAFT_OUTPUT) { CLGRAFT_STORE(0, 1); }", {},
          {"parameter 1", "CLGRAFT_OUTPUT"});

    // Messages count the hook's arguments as the one that the user wrote.
    custom_gpu_primitive node = hooked("k", 1);
    const auto build = [&] {
        program(shared_engine(),
                {input_layout("x", grid), node, input_layout("row", f32({11})), eltwise("y", {"k", "row"}, "sum")});
    };
    node.kernel_arguments.back() = arg::i32(1);
    check_fails(build, {"argument 2", "float shift"});
    node.kernel_arguments.pop_back();
    check_fails(build, {"2 entries", "3 parameters", R"("CLGRAFT_OUTPUT", "float shift")"});
}

TEST_CASE("integers wrap, fused or not", "[portable]") {
    const topology graph(input_layout("x", i32({2})), eltwise("twice", {"x", "x"}, "sum"),
                         activation("minus", "x", "negative"),
                         elementwise("y", {"twice", "minus"}, "(long)x0 + x1", data_type::i64));
    CHECK(run(graph, {{"x", tensor(i32({2}), ints{INT32_MAX, INT32_MIN})}}, {.fusion = GENERATE(true, false)})
              .at("y")
              .read<int64_t>() == std::vector<int64_t>{int64_t{-2} - INT32_MAX, INT32_MIN});
}

TEST_CASE("a snippet's macros end with it", "[portable]") {
    const auto scaled = [](const std::string& id, const std::string& input, const std::string& factor) {
        return elementwise(id, {input}, "#ifndef K\n#define K " + factor + "\n#endif\nK * x0");
    };
    CHECK(run({input_layout("x", f32({1})), scaled("a", "x", "2"), scaled("y", "a", "5")},
              {{"x", tensor(f32({1}), floats{1})}})
              .at("y")
              .read<float>() == floats{10});
}

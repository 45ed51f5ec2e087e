// Variants, tunables and local sizes, without the tuner.
#include "tuned.hpp"

using namespace clgraft;
using namespace test;

namespace {

/// Each element of its output tells how the kernel was specialised.
custom_gpu_primitive reporter() {
    custom_gpu_primitive made = kernel("y", {"x"},
                                       "kernel void k(global const float* x, global int* y, int given) {\n"
                                       "  y[get_global_id(0)] = MARK + given; }\n"
                                       "kernel void sizes(global const float* x, global int* y, int given) {\n"
                                       "  y[get_global_id(0)] = get_local_size(0); }\n",
                                       i32({"N"}));
    made.kernel_arguments.push_back(arg::i32(0));
    made.defines = {{"MARK", "1000"}};
    return made;
}

struct outcome {
    int value;
    selection choices;
};

outcome run_at(const custom_gpu_primitive& node, size_t size, const words& choices = {}) {
    network net(shared_engine(), topology(input_layout("x", f32({"N"})), node), {.choices = choices});
    const ints y = run(net, {"y"}, {{"x", tensor(f32({size}), floats(size))}}).at("y").read<int32_t>();
    CHECK(y == ints(size, y.at(0)));
    return {y.at(0), chosen(net, "y")};
}

} // namespace

TEST_CASE("the first variant whose guard and constraints hold runs, and else the general kernel") {
    custom_gpu_primitive node = reporter();
    node.variants = {{.name = "by_four", .guard = "N % 4 == 0 && !device(is_cuda)", .defines = {{"MARK", "4000"}}},
                     {.name = "for_cuda", .cuda_code = {"not OpenCL"}},
                     {.name = "grouped",
                      .kernel_entry_point = "sizes",
                      .lws = {"G"},
                      .tunables = {{"G", {5, 3}}},
                      .constraints = {"N % G == 0"}}};
    CHECK(run_at(node, 12).value == 4000);
    CHECK(run_at(node, 15).value == 5);
    CHECK(run_at(node, 9).choices == selection{{"variant", "grouped"}, {"G", "3"}});
    CHECK(run_at(node, 7).value == 1000);
    CHECK(run_at(node, 12, {"variant=grouped"}).value == 3);
    CHECK(run_at(node, 12, {"y.variant=general"}).value == 1000);
    CHECK(run_at(node, 7, {"variant=by_four"}).value == 1000);
    check_fails([&] { run_at(node, 7, {"variant=fast"}); }, {"no option \"fast\"", "by_four", "general"});
    check_fails([&] { run_at(node, 7, {"y.TILE=2"}); }, {"no node has the choice", "variant"});
}

TEST_CASE("tunables reach the source and the arguments, and give way to one that is selected") {
    custom_gpu_primitive node = reporter();
    node.defines = {{"MARK", "(1000 * A)"}};
    node.kernel_arguments.back() = arg::i32("B");
    node.tunables = {{"B", {8, 2, -3}}, {"A", {4, 1}}};
    node.constraints = {"A * B <= N"};
    CHECK(run_at(node, 32).value == 4008);
    CHECK(run_at(node, 8).value == 4002);
    CHECK(run_at(node, 8, {"B=8"}).value == 1008);
    CHECK(run_at(node, 8, {"B=-3", "A=1"}).value == 997);
    node.constraints.emplace_back("B > N");
    check_fails([&] { run_at(node, 8); }, {"node \"y\"", "constraints", "B > N"});
}

TEST_CASE("a large space with a constraint between its ends is solved at once") {
    custom_gpu_primitive node = reporter();
    for (int i = 10; i < 40; ++i) node.tunables.push_back({"T" + std::to_string(i), {1, 2, 3, 4}});
    node.constraints = {"T10 > T39 + 2"};
    const selection made = run_at(node, 3).choices;
    CHECK(made.at("T10") == "4");
    CHECK(made.at("T39") == "1");
}

TEST_CASE("a kernel without lws has a choice of local sizes that divide its work") {
    custom_gpu_primitive node = reporter();
    node.kernel_entry_point = "sizes";
    CHECK(run_at(node, 60, {"lws=4"}).value == 4);
    CHECK(run_at(node, 60, {"y.lws=5"}).value == 5);
    CHECK(run_at(node, 60, {"lws=7"}).choices == selection{{"lws", "auto"}});
    node.output_layout = i32({12});
    node.gws = {6, 2};
    network net(shared_engine(), topology(input_layout("x", f32({1})), input_layout("n", f32({"N"})), node));
    net.set_input_data("n", tensor(f32({1}), floats(1)));
    CHECK(json::parse(net.describe_plan(plan_format::json))["choices"][0]["options"] ==
          words{"auto", "1x1", "1x2", "2x1", "2x2", "6x1", "6x2"});
}

TEST_CASE("a selection without a node applies to the nodes that have the option") {
    custom_gpu_primitive first = reporter();
    custom_gpu_primitive second = reporter();
    second.id = "z";
    first.tunables = {{"T", {1, 2}}};
    second.tunables = {{"T", {3, 4}}};
    network net(shared_engine(), topology(input_layout("x", f32({"N"})), first, second), {.choices = {"T=4"}});
    net.set_input_data("x", tensor(f32({1}), floats(1)));
    CHECK(chosen(net, "y").at("T") == "1");
    CHECK(chosen(net, "z").at("T") == "4");
}

TEST_CASE("faulty variants and tunables are refused before any shape is known") {
    const auto refused = [](const std::function<void(custom_gpu_primitive&)>& change, words message,
                            status code = status::invalid_value) {
        custom_gpu_primitive node = reporter();
        node.tunables = {{"T", {1, 2}}};
        node.variants = {{"fast"}};
        change(node);
        message.emplace_back("node \"y\"");
        check_fails([&] { program(shared_engine(), topology(input_layout("x", f32({"N"})), node)); }, message, code);
    };
    using node = custom_gpu_primitive;
    refused([](node& k) { k.tunables[0].values.clear(); }, {"\"T\" has no values"});
    refused([](node& k) { k.tunables[0].values = {2, 2}; }, {"value 2 twice"});
    refused([](node& k) { k.tunables.push_back({"T", {3}}); }, {"\"T\" is given twice"});
    refused([](node& k) { k.tunables[0].name = "a b"; }, {"identifier"});
    refused([](node& k) { k.tunables[0].name = "N"; }, {"dimension"});
    refused([](node& k) { k.tunables[0].name = "MARK"; }, {"define"});
    refused([](node& k) { k.tunables[0].name = "lws"; }, {"every kernel"});
    refused([](node& k) { k.constraints = {"U > 1"}; }, {"unknown tunable \"U\"", "\"T\""});
    refused([](node& k) { k.output_layout = i32({"T"}); }, {"unknown dimension \"T\""});
    refused([](node& k) { k.output_layout = i32({"device(compute_units)"}); }, {"device()"});
    refused([](node& k) { k.variants[0].guard = "T > 1"; }, {"variant \"fast\"", "\"T\""});
    refused([](node& k) { k.variants[0].name = "general"; }, {"general"});
    refused([](node& k) { k.variants.push_back({"fast"}); }, {"\"fast\" is given twice"});
    refused([](node& k) { k.variants[0].lws = {1, 1}; }, {"variant \"fast\"", "lws has 2"});
    refused([](node& k) { k.variants[0].kernel_arguments = {arg::input(0)}; }, {"variant \"fast\"", "output 0"});
    refused(
        [](node& k) {
            k.variants[0].kernel_arguments = {arg::output(0), arg::i32(1).named("n")};
        },
        {"named arguments"});
    refused([](node& k) { k.variants[0].kernel_files = {"absent.cl"}; }, {"absent.cl"}, status::file_error);
}

TEST_CASE("the tiled sample is right with and without its variant") {
    const topology graph = topology::load(source_path("samples/tiled_matmul/net.json"));
    const auto check = [&](size_t m, size_t n, size_t k, const words& choices) {
        const floats a = random_floats(m * k, 1);
        const floats b = random_floats(k * n, 2);
        std::vector<double> expected(m * n);
        for (size_t i = 0; i < m * n * k; ++i)
            expected[i / k] += double{a[i / k / n * k + i % k]} * b[i % k * n + i / k % n];
        network net(shared_engine(), graph, {.choices = choices});
        const named_memories inputs{{"a", tensor(f32({m, k}), a)}, {"b", tensor(f32({k, n}), b)}};
        check_close(run(net, {"c"}, inputs).at("c").read<float>(), expected, 2e-4, 1e-5);
        return chosen(net, "c").at("variant");
    };
    CHECK(check(64, 96, 48, {}) == "tiled");
    CHECK(check(48, 96, 128, {"WIDTH=16", "ROWS=8", "DEPTH=64"}) == "tiled");
    CHECK(check(9, 11, 13, {}) == "general");
}

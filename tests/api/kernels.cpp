// What a user's kernel can ask for.
#include "support.hpp"

#include <numeric>

using namespace clgraft;
using namespace test;

TEST_CASE("a kernel gets typed scalars, several outputs, scratch and local memory", "[simulate]") {
    const std::string code = R"(
        kernel void k(global const float* x, global float* sums, global long* echo, global float* scratch,
                      local float* part, float scale, int n, uint u, long l, ulong w) {
            const int i = get_global_id(0), lane = get_local_id(0);
            scratch[i] = i < n ? scale * x[i] : 0;
            part[lane] = scratch[i];
            barrier(CLK_LOCAL_MEM_FENCE);
            if (lane == 0) sums[get_group_id(0)] = part[0] + part[1] + part[2] + part[3];
            if (i == 0) { echo[0] = u; echo[1] = l; echo[2] = w; }
        })";
    custom_gpu_primitive node("a:b", {"x"}, {code}, "k",
                              {arg::input(0), arg::output(0), arg::output(1), arg::scratch_bytes("4 * round_up(N, 4)"),
                               arg::local_bytes("4 * attr(group)"), arg::f32(0.5), arg::i32("count(0)"),
                               arg::u32(4000000000U), arg::i64("-dim(0, -1) * 10000000000"), arg::u64(INT64_MAX)},
                              "", f32({"ceil_div(N, 4)"}), {"round_up(N, 4)"}, {"attr(group)"});
    node.extra_output_layouts = {{data_type::i64, {3}}};
    node.attributes = {{"group", 4}};
    const floats x = random_floats(11);
    const named_memories results = run({node, input_layout("x", f32({"N"}))}, {{"x", tensor(f32({11}), x)}});
    std::vector<double> sums(3);
    for (size_t i = 0; i < x.size(); ++i) sums[i / 4] += 0.5 * x[i];
    check_close(results.at("a:b").read<float>(), sums, 1e-6, 1e-6);
    CHECK(results.at("a:b:1").read<int64_t>() == std::vector<int64_t>{4000000000, -110000000000, INT64_MAX});
}

TEST_CASE("an output is filled before every launch, even one that is skipped", "[simulate]") {
    custom_gpu_primitive count =
        kernel("y", {"x"}, "kernel void k(global const int* x, global int* y) { atomic_inc(y + x[get_global_id(0)]); }",
               i32({3}));
    count.kernel_arguments[1] = arg::output(0).filled(10);
    count.gws = {"N"};
    network net(shared_engine(), {input_layout("x", i32({"N"})), count});
    net.set_input_data("x", tensor(i32({4}), ints{2, 0, 2, 2}));
    for (int turn = 0; turn < 2; ++turn) CHECK(net.execute().at("y").get_memory().read<int32_t>() == ints{11, 10, 13});
    CHECK(run(net, {"y"}, {{"x", tensor(i32({0}), ints{})}}).at("y").read<int32_t>() == ints{10, 10, 10});
    CHECK(launches(net) == 0);
}

TEST_CASE("work sizes reach the kernel as they were given") {
    const std::string code = R"(kernel void k(global int* y) {
        for (int i = 0; i < 3; ++i) { y[i] = get_global_size(i); y[3 + i] = get_local_size(i); } })";
    custom_gpu_primitive node = kernel("y", {}, code, {data_type::i32, {2, 3}, {}, {{0, 0}, {5, 0}}});
    topology defaulted;
    defaulted.add(node);
    CHECK(run(defaulted, {}).at("y").read<int32_t>().front() == 6);

    node.gws = {6, 5, 4};
    node.kernels_code = {"__attribute__((reqd_work_group_size(3, 1, 2)))", code};
    topology required;
    required.add(node);
    CHECK(run(required, {}).at("y").read<int32_t>() == ints{6, 5, 4, 3, 1, 2});
}

TEST_CASE("defines and build options reach the kernel") {
    custom_gpu_primitive node =
        kernel("y", {"x"}, unary("TWICE(x[i]) + WIDTH-NEGATIVE + OPTION + INDIRECT"), layout::like(0));
    node.defines = {{"TWICE(v)", "(2 * // a comment\n (v))"},
                    {"WIDTH", "dim(0, 1) * 10", true},
                    {"NEGATIVE", "-N", true},
                    {"INDIRECT", "INPUT0_DIMS[0] // rows"}};
    node.build_options = "-D OPTION=INPUT0_COUNT*100";
    const auto results = run({input_layout("x", f32({"N", 2})), node}, {{"x", tensor(f32({1, 2}), floats{1, 2})}});
    CHECK(results.at("y").read<float>() == floats{224, 226});
}

TEST_CASE("kernels of one name, or with the name of a built-in function, stay apart") {
    custom_gpu_primitive mix =
        kernel("c", {"x"}, "kernel void normalize(global const float* x, global float* y) { *y = *x * 5; }", f32({1}));
    mix.kernel_entry_point = "normalize";
    const auto results = run({input_layout("x", f32({1})), kernel("a", {"x"}, unary("x[i] * 3"), f32({1})),
                              kernel("b", {"x"}, unary("x[i] - 1"), f32({1})), mix},
                             {{"x", tensor(f32({1}), floats{2})}});
    CHECK(results.at("a").read<float>() == floats{6});
    CHECK(results.at("b").read<float>() == floats{1});
    CHECK(results.at("c").read<float>() == floats{10});
}

TEST_CASE("vector, void, typedef and reinterpreted parameters are accepted") {
    const std::string code = R"(typedef float real;
        kernel void k(constant float4* a, global const void* b, global const real* c, global const uint* d, global float* y) {
            *y = a->w + *(global const float*)b + c[1] + as_float(d[2]); })";
    custom_gpu_primitive node = kernel("y", {"x", "x", "x", "x"}, code, f32({}));
    node.kernel_arguments[3].reinterpret = true;
    CHECK(run({input_layout("x", f32({4})), node}, {{"x", tensor(f32({4}), floats{1, 20, 300, 4000})}})
              .at("y")
              .read<float>() == floats{4321});
}

TEST_CASE("new shapes compile nothing, and old plans come back") {
    const engine device(engine_config{.disk_cache = false});
    custom_gpu_primitive reverse = kernel("r", {"x"},
                                          "kernel void k(global const float* x, global float* y, int n) { int i = "
                                          "get_global_id(0); y[i] = x[n - 1 - i]; }",
                                          layout::like(0));
    reverse.kernel_arguments.push_back(arg::i32("count(0)"));
    reverse.lws = {1};
    network net(device, {input_layout("x", f32({"N", 3})), reverse, activation("y", "r", "negative")});
    for (const int64_t rows : {5, 1, 0, 2, 3, 4, 6, 7, 8, 9, 10, 5, 1}) {
        const floats x = random_floats(static_cast<size_t>(rows) * 3, static_cast<unsigned>(rows));
        floats expected(x.rbegin(), x.rend());
        for (float& value : expected) value = -value;
        net.set_input_data("x", tensor(f32({rows, 3}), x, device));
        const memory y = net.execute().at("y").get_memory();
        CHECK(y.get_layout() == f32({rows, 3}));
        CHECK(y.read<float>() == expected);
    }
    CHECK(device.get_cache_stats().compiles == 2);
}

TEST_CASE("a named scalar changes between runs, in every plan") {
    custom_gpu_primitive node = kernel("y", {"x"},
                                       "kernel void k(global const float* x, global float* y, int add) { "
                                       "y[get_global_id(0)] = x[get_global_id(0)] + add; }",
                                       layout::like(0));
    node.kernel_arguments.push_back(arg::i32(1).named("add"));
    network net(shared_engine(), {input_layout("x", f32({"N"})), node});
    const auto result = [&](const floats& x) {
        net.set_input_data("x", tensor(f32({x.size()}), x));
        return net.execute().at("y").get_memory().read<float>();
    };
    CHECK(result({1}) == floats{2});
    net.set_parameter("y", "add", 10);
    CHECK(result({1, 2}) == floats{11, 12});
    CHECK(result({5}) == floats{15});
    check_fails([&] { net.set_parameter("y", "add", 0.5); }, {"i32", "0.5"});
    check_fails([&] { net.set_parameter("y", "sub", 1); }, {"sub", "add"});
}

TEST_CASE("constants are folded once, and dead nodes are dropped", "[simulate]") {
    const auto shifted = [](const std::string& id, double amount) {
        custom_gpu_primitive node = kernel(id, {"w"},
                                           "kernel void k(global const float* x, global float* y, float a) { "
                                           "y[get_global_id(0)] = x[get_global_id(0)] + a; }",
                                           layout::like(0));
        node.kernel_arguments.push_back(arg::f32(amount));
        return node;
    };
    topology graph(input_layout("x", f32({"N", 2})), data("w", f32({2}), floats{1, 2}), shifted("p", 10),
                   shifted("q", 200), activation("minus_q", "q", "negative"),
                   elementwise("y", {"x", "p", "minus_q"}, "x0 + x1 - x2"),
                   kernel("dead", {"x"}, "this does not compile", f32({1})));
    graph.set_outputs({"y", "w", "x"});
    network net(shared_engine(), graph);
    for (const floats& x : {floats{1000, 2000}, floats{1000, 2000, 1000, 2000}}) {
        net.set_input_data("x", tensor(f32({x.size() / 2, 2}), x));
        const auto results = net.execute();
        CHECK(results.at("y").get_memory().read<float>().back() == 2214);
        CHECK(results.at("w").get_memory().read<float>() == floats{1, 2});
        CHECK(results.at("x").get_memory().read<float>() == x);
        check_contains(net.describe_plan(), {"constant: p", "constant: q", "constant: minus_q"});
        // The results are the caller's to change.
        results.at("w").get_memory().write(floats{7, 7});
    }
}

TEST_CASE("a long chain, given last node first, builds and runs") {
    constexpr int length = 10000;
    topology graph;
    for (int i = length; i > 0; --i)
        graph.add(kernel(std::to_string(i), {std::to_string(i - 1)}, unary("x[i] + 1"), f32({1})));
    graph.add(input_layout("0", f32({1})));
    CHECK(run(graph, {{"0", tensor(f32({1}), floats{0.5})}}).at("10000").read<float>() == floats{10000.5});
}

TEST_CASE("a 64-bit parameter keeps every digit") {
    custom_gpu_primitive node =
        kernel("y", {}, "kernel void k(global long* y, long seed) { *y = seed; }", {data_type::i64, {}});
    node.kernel_arguments.push_back(arg::i64(0).named("seed"));
    topology graph;
    graph.add(node);
    network net(shared_engine(), graph);
    net.set_parameter("y", "seed", 1234567890123456789);
    CHECK(net.execute().at("y").get_memory().read<int64_t>().front() == 1234567890123456789);
    check_fails([&] { net.set_parameter("y", "seed", 1234567890123456789.0); }, {"as an integer"});
}

TEST_CASE("a constant parameter never gets a larger buffer than the device allows", "[simulate]") {
    const layout large = f32({40000});
    custom_gpu_primitive first = kernel("a", {"x"}, unary("x[i] + 1"), large);
    first.gws = {1};
    custom_gpu_primitive second = first;
    second.id = "b";
    second.input = {"a"};
    const topology graph(
        input_layout("x", f32({1})), first, second, kernel("c", {"b"}, unary("x[i] + 1"), f32({1})),
        kernel("y", {"c"}, "kernel void k(constant float* x, global float* y) { *y = *x; }", f32({1})));
    CHECK(run(graph, {{"x", tensor(f32({1}), floats{1})}}).at("y").read<float>() == floats{4});
}

TEST_CASE("nodes that repeat a kernel keep their own names, inputs and signs of zero") {
    const std::string code = R"(
        kernel void k(global const float* x, global float* y, float sign) {
            y[get_global_id(0)] = copysign(x[get_global_id(0)] + 1, sign);
        })";
    const auto node = [&](const std::string& id, const std::string& input, double sign) {
        return custom_gpu_primitive(id, {input}, {code}, "k", {arg::input(0), arg::output(0), arg::f32(sign)}, "",
                                    layout::like(0));
    };
    const topology graph{input_layout("x", f32({2})), node("a", "x", 0.0), node("b", "a", 0.0), node("c", "b", -0.0)};
    const named_memories results = run(graph, {{"x", tensor(f32({2}), floats{1, 5})}});
    CHECK(results.at("c").read<float>() == floats{-4, -8});
    CHECK(std::get<custom_gpu_primitive>(graph.nodes().at(1)) == node("a", "x", 0.0));
    CHECK(std::get<custom_gpu_primitive>(graph.nodes().at(2)) == node("b", "a", 0.0));
}

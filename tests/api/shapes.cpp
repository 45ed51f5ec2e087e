// One plan for many shapes, and what is known of shapes before any plan.
#include "support.hpp"

using namespace clgraft;
using namespace test;

namespace {

/// Making a plan asks the cache for its programs, and resizing one does not.
uint64_t cache_lookups() {
    const cache_stats stats = shared_engine().get_cache_stats();
    return stats.hits + stats.compiles;
}

slice columns_of(const std::string& id, const std::string& source, const expr& first, const expr& end) {
    slice made(id, {source});
    made.axes = {1};
    made.starts = {first};
    made.ends = {end};
    return made;
}

/// Rows of x, each shifted by its index times `step` and cut to its second half.
topology shifted_rows() {
    custom_gpu_primitive shift(
        "shift", {"x"},
        {"kernel void k(global const float* x, global float* y, int width, float step, local float* row) {",
         "    const int i = get_global_id(0);", "    if (i < width) row[i] = x[get_global_id(1) * width + i];",
         "    if (i < width) y[get_global_id(1) * width + i] = row[i] + step * get_global_id(1);", "}"},
        "k", {arg::input(0), arg::output(0), arg::i32("W"), arg::f32(1).named("step"), arg::local_bytes("4 * W")}, "",
        layout::like(0), {"round_up(W, 8)", "N"}, {8, 1});
    return {input_layout("x", f32({"N", "W"})), shift, columns_of("half", "shift", "W / 2", "W"),
            activation("y", "half", "negative")};
}

void check_shifted_rows(network& net, int64_t rows, int64_t width, double step) {
    CAPTURE(rows, width);
    const floats x = random_floats(rows * width, rows + width);
    std::vector<double> expected;
    for (int64_t i = 0; i < rows * width; ++i) {
        const int64_t row = i / width;
        if (i % width >= width / 2) expected.push_back(-(x[i] + step * static_cast<double>(row)));
    }
    check_close(run(net, {"y"}, {{"x", tensor(f32({rows, width}), x)}}).at("y").read<float>(), expected, 1e-5, 1e-6);
}

} // namespace

TEST_CASE("new shapes within a plan's guards are not planned again", "[simulate]") {
    const program compiled(shared_engine(), shifted_rows());
    network net(compiled);
    check_shifted_rows(net, 3, 37, 1);
    net.set_parameter("shift", "step", 2.5);
    const uint64_t before = cache_lookups();
    for (const auto& [rows, width] : {std::pair(5, 41), {2, 33}, {9, 75}, {5, 41}, {3, 37}})
        check_shifted_rows(net, rows, width, 2.5);
    network second(compiled);
    check_shifted_rows(second, 7, 51, 1);
    CHECK(cache_lookups() == before);

    network fresh(shared_engine(), shifted_rows());
    check_shifted_rows(fresh, 7, 51, 1);
    CHECK(second.describe_plan(plan_format::json) == fresh.describe_plan(plan_format::json));
}

TEST_CASE("shapes outside the guards get their own plan, or their own error") {
    network net(shared_engine(), shifted_rows());
    for (const auto& [rows, width] : {std::pair(3, 37), {1, 37}, {0, 37}, {4, 2}, {4, 0}, {3, 39}})
        check_shifted_rows(net, rows, width, 1);
    const auto too_wide = static_cast<int64_t>(shared_engine().device().local_memory_bytes / 4 + 1);
    net.set_input_data("x", memory::allocate(shared_engine(), f32({2, too_wide})));
    check_fails([&] { net.prepare(); }, {"shift", "local memory"});
    check_shifted_rows(net, 2, 35, 1);
}

TEST_CASE("a kernel that is compiled for a size is not run at another") {
    topology graph(input_layout("x", f32({"N", "W"})),
                   kernel("y", {"x"}, unary("x[i] + INPUT0_DIMS_1"), layout::like(0)));
    network net(shared_engine(), graph);
    const auto check = [&](int64_t rows, int64_t width) {
        const floats result =
            run(net, {"y"}, {{"x", tensor(f32({rows, width}), floats(rows * width, 1))}}).at("y").read<float>();
        CHECK(result == floats(rows * width, static_cast<float>(1 + width)));
    };
    check(2, 3);
    const uint64_t before = cache_lookups();
    check(5, 3);
    CHECK(cache_lookups() == before);
    check(2, 4);
}

TEST_CASE("runs in flight keep their results while later ones change shape", "[portable]") {
    network net(shared_engine(),
                {input_layout("x", f32({"N", 5})), triangle("t", {"x"}), softmax("s", {"t"}), reduction("y", {"s"})});
    std::vector<network_output> results;
    for (int64_t rows = 2; rows < 40; ++rows) {
        net.set_input_data("x", tensor(f32({rows * rows, 5}), random_floats(rows * rows * 5)));
        results.push_back(net.execute().at("y"));
    }
    for (size_t i = 0; i < results.size(); ++i)
        check_close(results[i].get_memory().read<float>(), {static_cast<double>((i + 2) * (i + 2))}, 0, 1e-5);
}

TEST_CASE("elementwise nodes read a slice where it lies", "[portable][simulate]") {
    const topology graph(input_layout("x", f32({"N", 50})), columns_of("wide", "x", 3, 49),
                         columns_of("gate", "wide", 0, 23), columns_of("up", "wide", 23, 46),
                         eltwise("y", {"gate", "up"}, "prod"));
    network net(shared_engine(), graph);
    for (const int64_t rows : {3, 7, 1}) {
        const floats x = random_floats(rows * 50);
        std::vector<double> expected;
        for (int64_t i = 0; i < rows * 23; ++i)
            expected.push_back(double{x[i / 23 * 50 + 3 + i % 23]} * x[i / 23 * 50 + 26 + i % 23]);
        check_close(run(net, {"y"}, {{"x", tensor(f32({rows, 50}), x)}}).at("y").read<float>(), expected, 0, 1e-6);
        CHECK(launches(net) == 1);
    }
}

TEST_CASE("a topology's shapes are inferred as expressions") {
    convolution strided("conv", {"x", "w"});
    strided.strides = {2, 1};
    reshape flat("flat", {"conv"});
    flat.shape = {"dim(0, 0)", -1, 7};
    const topology graph(flat, strided, input_layout("x", f32({"N", 3, "H", 9})),
                         data("w", f32({4, 3, 3, 3}), floats(108)), gemm("bad", {"flat", "w"}), gelu("after", "bad"),
                         custom_op("open", {"x"}, "my.op", {layout()}, {}, data_type::f32));
    std::map<std::string, node_info> nodes;
    for (const node_info& item : infer(graph)) {
        for (const std::string& input : item.inputs) CHECK(nodes.contains(input));
        nodes[item.id] = item;
    }
    CHECK(nodes["conv"].kind == "convolution");
    CHECK(to_string(nodes["conv"].outputs.at(0)) == "f32[N, 4, ((H - 3) / 2) + 1, 7]");
    CHECK(evaluate_expression(nodes["flat"].outputs.at(0).shape.at(1), {{"N", 2}, {"H", 12}}) == 20);
    CHECK(nodes["flat"].problem.empty());
    check_contains(nodes["bad"].problem, {"bad", "as many columns"});
    for (const char* id : {"after", "open"}) {
        CHECK(nodes[id].problem.empty());
        CHECK(nodes[id].outputs.at(0).source == shape_source::unset);
    }
}

TEST_CASE("an engine says whether it can run one node, and why not") {
    const auto why = [](const any_primitive& node, const std::vector<layout>& inputs) {
        return why_unsupported(shared_engine(), node, inputs);
    };
    const uint64_t before = cache_lookups();
    CHECK(why(pack(gemm()), {f32({"N", "K"}), f32({"L", 4})}).empty());
    check_contains(why(pack(gemm()), {f32({"N", 3}), f32({5, 4})}), {"[N, 3]", "[5, 4]"});
    check_contains(why(pack(gemm()), {f32({2, 3})}), {"at least 2 inputs"});
    check_contains(why(pack(softmax()), {i32({"N"})}), {"it takes floats"});
    CHECK(why(primitive{{}, "onnx.Reshape", {{"opset", 17}}}, {f32({"N", 6}), {data_type::i64, {3}}}).empty());
    check_contains(why(primitive{{}, "onnx.Relu", {{"opset", 17}, {"alpha", 1.0}}}, {f32({2})}), {"alpha"});
    check_contains(why(primitive{{}, "onnx.Det", {{"opset", 17}}}, {f32({2})}), {"unknown type"});
    check_contains(why(pack(custom_op("", {}, "my.op", {layout::like(0)}, {}, data_type::f32)), {f32({2})}), {"my.op"});
    custom_gpu_primitive own = kernel("", {}, unary("x[i]"), layout::like(0));
    own.kernel_arguments = {arg::input(0), arg::output(0)};
    CHECK(why(own, {f32({"N"})}).empty());
    own.cuda_code.swap(own.kernels_code);
    check_contains(why(own, {f32({"N"})}), {"no OpenCL kernel"});
    CHECK(cache_lookups() == before);
}

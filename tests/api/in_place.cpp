// Outputs that start as an input.
#include "support.hpp"

using namespace clgraft;
using namespace test;

namespace {

/// Adds to the first element of each row, and leaves the others.
custom_gpu_primitive bump(const std::string& id, const std::string& source, double amount) {
    custom_gpu_primitive made(id, {source},
                              {"kernel void k(global float* y, float amount) { y[get_global_id(0) * 5] += amount; }"},
                              "k", {arg::output(0).starting_as(0), arg::f32(amount)}, "", layout(), {"dim(0, 0)"});
    made.cuda_code = {
        "__global__ void k(float* y, float amount) { y[(blockIdx.x * blockDim.x + threadIdx.x) * 5] += amount; }"};
    return made;
}

std::vector<double> bumped(const floats& x, double factor, double amount) {
    std::vector<double> y;
    for (size_t i = 0; i < x.size(); ++i) y.push_back(x[i] * factor + (i % 5 == 0 ? amount : 0));
    return y;
}

} // namespace

TEST_CASE("no other reader sees the change to an input", "[portable][simulate]") {
    const floats weights = random_floats(15, 9);
    topology graph(input_layout("x", f32({"N", 5})), data("w", f32({3, 5}), weights),
                   elementwise("twice", {"x"}, "2 * x0"), bump("of_input", "x", 1), bump("of_shared", "twice", 2),
                   elementwise("later", {"twice"}, "-x0"), elementwise("own", {"x"}, "3 * x0"), bump("first", "own", 4),
                   bump("second", "first", 8), bump("of_constant", "w", 16), bump("folded", "w", 32),
                   elementwise("of_folded", {"folded"}, "x0"));
    for (const program_options& options : {program_options{}, {.streams = 3}, {.check = true}}) {
        const program compiled(shared_engine(), graph, options);
        network net(compiled);
        for (const int64_t rows : {3, 3, 8}) {
            const floats x = random_floats(rows * 5, rows);
            const memory input = tensor(f32({rows, 5}), x);
            const named_memories results = run(net, compiled.outputs(), {{"x", input}});
            const auto check = [&](const char* name, const std::vector<double>& expected) {
                INFO(name);
                check_close(results.at(name).read<float>(), expected, 1e-5, 1e-6);
            };
            check("of_input", bumped(x, 1, 1));
            check("of_shared", bumped(x, 2, 2));
            check("later", bumped(x, -2, 0));
            check("second", bumped(x, 3, 12));
            check("of_constant", bumped(weights, 1, 16));
            check("of_folded", bumped(weights, 1, 32));
            CHECK(input.read<float>() == x);
            if (options.check) CHECK(net.get_check_report().findings.empty());
        }
    }
}

TEST_CASE("with no other reader, the output takes the input's buffer") {
    const topology graph(input_layout("x", f32({4, 5})), elementwise("own", {"x"}, "3 * x0"), bump("first", "own", 1),
                         bump("y", "first", 2));
    network net(shared_engine(), graph);
    const floats x = random_floats(20);
    const named_memories inputs{{"x", tensor(f32({4, 5}), x)}};
    check_close(run(net, {"y"}, inputs).at("y").read<float>(), bumped(x, 3, 3), 1e-5, 1e-6);
    check_contains(net.describe_plan(), {"intermediate buffers 0)"});
    check_close(run(net.lowered(), inputs).at("y").read<float>(), bumped(x, 3, 3), 1e-5, 1e-6);
}

TEST_CASE("a kernel that also takes the input reads the old values", "[simulate]") {
    const custom_gpu_primitive reverse(
        "y", {"own"},
        {"kernel void k(global const float* x, global float* y) { y[get_global_id(0)] += x[99 - get_global_id(0)]; }"},
        "k", {arg::input(0), arg::output(0).starting_as(0)}, "", layout::like(0));
    const floats x = random_floats(100);
    std::vector<double> expected;
    for (size_t i = 0; i < 100; ++i) expected.push_back(-x[i] - x[99 - i]);
    const topology graph(input_layout("x", f32({100})), elementwise("own", {"x"}, "-x0"), reverse);
    check_close(run(graph, {{"x", tensor(f32({100}), x)}}).at("y").read<float>(), expected, 1e-6, 1e-6);
}

TEST_CASE("an output that cannot start as the input is refused") {
    const auto check_refused = [](const custom_gpu_primitive& node, const std::vector<std::string>& words) {
        check_fails([&] { network(shared_engine(), {input_layout("x", f32({4, 5})), node}); }, words);
    };
    custom_gpu_primitive node = bump("y", "x", 1);
    node.output_layout = f32({5, 4});
    check_refused(node, {"f32[4, 5]", "f32[5, 4]"});
    node.kernel_arguments[0].from_input = 1;
    check_refused(node, {"input 1", "1 inputs"});
    node.kernel_arguments[0] = arg::output(0).starting_as(0).filled(0);
    check_refused(node, {"from_input", "fill"});
}

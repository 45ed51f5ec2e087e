// Elementwise kernels against the speed of memory, and fused against unfused.
#include "compare.hpp"

namespace {

using namespace clgraft;

constexpr int64_t count = int64_t{1} << 24;

bench::side run_of(const std::string& name, const engine& device, const topology& graph, const memory& input,
                   const program_options& options = {}) {
    network net(device, graph, options);
    net.set_input_data("x", input);
    return bench::timed(name, [net]() mutable { net.enqueue().wait(); });
}

/// Moves 16 bytes in each work-item.
topology copy_of(const layout& described) {
    custom_gpu_primitive copy("y", {"x"},
                              {"kernel void copy(global const float4* x, global float4* y) {",
                               "    y[get_global_id(0)] = x[get_global_id(0)]; }"},
                              "copy", {arg::input(0).reinterpreted(), arg::output(0).reinterpreted()}, "", described,
                              {described.bytes() / 16});
    copy.cuda_code = {"__global__ void copy(const float4* x, float4* y) {",
                      "    const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x; y[i] = x[i]; }"};
    return {input_layout("x", described), copy};
}

template <class Node>
bool add_against_copy(const std::string& name, data_type type, const Node& node) {
    return bench::add(name + "_against_copy", 101, [=](benchmark::State& state) {
        const engine device = bench::open_engine();
        const layout described(type, {count});
        const memory input = bench::random_tensor(device, described);
        bench::compare(state, run_of("copy", device, copy_of(described), input),
                       run_of(name, device, {input_layout("x", described), node}, input));
    });
}

void chain_of_eight(benchmark::State& state) {
    const engine device = bench::open_engine();
    const layout described(data_type::f32, {count / 1024, 1024});
    const memory input = bench::random_tensor(device, described);
    const topology graph(
        input_layout("x", described), data("bias", bench::random_tensor(device, {data_type::f32, {1024}})),
        activation("scaled", "x", "linear", {{"alpha", 0.5}}), eltwise("biased", {"scaled", "bias"}, "sum"),
        gelu("smooth", "biased"), eltwise("gated", {"smooth", "x"}, "prod"),
        elementwise("own", {"gated"}, "x0 > 1.0f ? 2.0f - x0 : x0"), activation("leaky", "own", "leaky_relu"),
        eltwise("residual", {"leaky", "x"}, "sum"), activation("y", "residual", "clip", {{"low", -3}, {"high", 3}}));
    bench::compare(state, run_of("unfused", device, graph, input, {.fusion = false}),
                   run_of("fused", device, graph, input));
}

const bool elementwise_registered = add_against_copy("gelu", data_type::f32, gelu("y", "x")) &&
                                    add_against_copy("gelu_tanh", data_type::f32, gelu("y", "x", "tanh")) &&
                                    add_against_copy("gelu_f16", data_type::f16, gelu("y", "x")) &&
                                    add_against_copy("exp", data_type::f32, elementwise("y", {"x"}, "exp(x0)")) &&
                                    add_against_copy("tanh", data_type::f32, elementwise("y", {"x"}, "tanh(x0)")) &&
                                    add_against_copy("erf", data_type::f32, elementwise("y", {"x"}, "erf(x0)")) &&
                                    bench::add("chain_of_eight", 31, chain_of_eight);

} // namespace

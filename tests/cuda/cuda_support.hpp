#pragma once

#include "support.hpp"

namespace test {

/// A node with CUDA source alone, whose entry point is "k". The source may use I for its place along x.
inline clgraft::custom_gpu_primitive cuda_kernel(const std::string& id, const std::vector<std::string>& inputs,
                                                 const std::string& code,
                                                 std::vector<clgraft::kernel_argument> arguments,
                                                 const clgraft::layout& output, clgraft::expr_list gws = {},
                                                 clgraft::expr_list lws = {}) {
    clgraft::custom_gpu_primitive node(id, inputs, {}, "k", std::move(arguments), "", output, std::move(gws),
                                       std::move(lws));
    node.cuda_code = {code};
    node.defines = {{"I", "(blockIdx.x * blockDim.x + threadIdx.x)"}};
    return node;
}

/// y = 2 x + 1.
inline clgraft::custom_gpu_primitive cuda_affine(const std::string& id, const std::string& input) {
    return cuda_kernel(id, {input}, "__global__ void k(const float* x, float* y) { y[I] = 2 * x[I] + 1; }",
                       {clgraft::arg::input(0), clgraft::arg::output(0)}, clgraft::layout::like(0));
}

inline clgraft::topology alone(const clgraft::custom_gpu_primitive& node) {
    clgraft::topology graph;
    graph.add(node);
    return graph;
}

/// `function` of each value, in double precision.
template <class Function>
std::vector<double> mapped(const floats& values, Function function) {
    std::vector<double> results(values.size());
    std::transform(values.begin(), values.end(), results.begin(), function);
    return results;
}

} // namespace test

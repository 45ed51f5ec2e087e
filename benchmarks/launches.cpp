// What the engine adds to a launch, and what a second stream gains.
#include "compare.hpp"

#include <CL/opencl.hpp>

namespace {

using namespace clgraft;

engine opencl_engine() {
    engine device = bench::open_engine();
    if (device.device().backend != backend::opencl) throw std::runtime_error("skipped: it needs an OpenCL device");
    return device;
}

void chain_of_launches(benchmark::State& state) {
    constexpr size_t length = 1000;
    constexpr size_t items = 16;
    const std::string source = "kernel void add_one(global const float* x, global float* y) { y[get_global_id(0)] = "
                               "x[get_global_id(0)] + 1; }";
    const engine device = opencl_engine();
    const layout described(data_type::f32, {items});
    topology graph;
    graph.add(input_layout("0", described));
    for (size_t i = 1; i <= length; ++i) {
        graph.add(custom_gpu_primitive(std::to_string(i), {std::to_string(i - 1)}, {source}, "add_one",
                                       {arg::input(0), arg::output(0)}, "", described));
    }
    network net(device, graph);
    net.set_input_data("0", memory::allocate(device, described));

    // The bare side sets no argument in its loop either: two kernel objects pass two buffers back and forth.
    const cl::Context context(static_cast<cl_context>(device.native().context), true);
    const cl::CommandQueue queue(context, cl::Device(static_cast<cl_device_id>(device.native().device), true));
    const cl::Program program(context, source, true);
    const std::array buffers{memory::allocate(device, described), memory::allocate(device, described)};
    std::array kernels{cl::Kernel(program, "add_one"), cl::Kernel(program, "add_one")};
    for (size_t i = 0; i < 2; ++i) {
        kernels.at(i).setArg(0, cl::Buffer(static_cast<cl_mem>(buffers.at(i).native()), true));
        kernels.at(i).setArg(1, cl::Buffer(static_cast<cl_mem>(buffers.at(1 - i).native()), true));
    }
    const auto bare_loop = [&] {
        cl_int failures = CL_SUCCESS;
        for (size_t i = 0; i < length; ++i)
            failures |=
                clEnqueueNDRangeKernel(queue(), kernels[i % 2](), 1, nullptr, &items, nullptr, 0, nullptr, nullptr);
        if ((failures | queue.finish()) != CL_SUCCESS) throw std::runtime_error("the bare loop failed");
    };
    bench::compare(state, bench::timed("clgraft", [&] { net.enqueue().wait(); }), bench::timed("bare", bare_loop));
}

/// Two branches of one work-item each, joined at the end.
void two_branches(benchmark::State& state, int iterations) {
    const engine device = opencl_engine();
    const layout one(data_type::f32, {1});
    const auto branch = [&](const std::string& id) {
        return custom_gpu_primitive(id, {"x"},
                                    {"kernel void spin(global const float* x, global float* y, int n) {",
                                     "    float v = *x; for (int i = 0; i < n; ++i) v = v * 0.999f + 1; *y = v; }"},
                                    "spin", {arg::input(0), arg::output(0), arg::i32(iterations)}, "", one);
    };
    const topology graph(input_layout("x", one), branch("left"), branch("right"),
                         eltwise("y", {"left", "right"}, "sum"));
    const auto on_streams = [&](const std::string& name, size_t streams) {
        network net(device, graph, {.streams = streams});
        net.set_input_data("x", memory::allocate(device, one));
        return bench::timed(name, [net]() mutable { net.enqueue().wait(); });
    };
    bench::compare(state, on_streams("one_stream", 1), on_streams("two_streams", 2));
}

const bool launches_registered =
    bench::add("chain_of_1000_launches", 1001, chain_of_launches) &&
    bench::add("two_long_branches", 41, [](benchmark::State& state) { two_branches(state, 10'000'000); }) &&
    bench::add("two_tiny_branches", 2001, [](benchmark::State& state) { two_branches(state, 1); });

} // namespace

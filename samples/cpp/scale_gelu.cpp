// A user's kernel feeds the built-in GELU.
#include <clgraft/clgraft.hpp>

#include <iostream>

int main() try {
    using namespace clgraft;
    const char* source = "kernel void scale(global const float* x, global float* y, float factor) {"
                         "    y[get_global_id(0)] = factor * x[get_global_id(0)]; }";
    const topology graph(input_layout("x", {data_type::f32, {"N"}}),
                         custom_gpu_primitive("scaled", {"x"}, {source}, "scale",
                                              {arg::input(0), arg::output(0), arg::f32(2.5)}, "", layout::like(0)),
                         gelu("y", "scaled"));
    const engine device;
    network net(device, graph);
    net.set_input_data("x", memory::from<float>(device, {data_type::f32, {3}}, {-0.4F, 0.0F, 0.4F}));
    std::cout.precision(4);
    for (const float value : net.execute().at("y").get_memory().read<float>()) std::cout << value << ' ';
    std::cout << '\n';
} catch (const clgraft::error& failure) {
    std::cerr << failure.what() << '\n' << failure.build_log();
    return 1;
}

// A released program: it is built with today's headers, and is never edited.
#include <clgraft/clgraft.hpp>

#include <iostream>

namespace {

void expect(bool holds, const char* what) {
    if (!holds) throw std::runtime_error(what);
}

} // namespace

int main() try {
    using namespace clgraft;
    custom_gpu_primitive scale(
        "scaled", {"x"},
        {"kernel void scale(global const float* x, global float* y, float factor, int n) {",
         "    if (get_global_id(0) < n) y[get_global_id(0)] = factor * x[get_global_id(0)] + BIAS; }"},
        "scale", {arg::input(0), arg::output(0).filled(0), arg::f32(1).named("factor"), arg::i32("count(0)")},
        "-cl-std=CL1.2", layout::like(0), {"round_up(count(0), GROUP)"}, {"GROUP"});
    scale.defines.push_back({"BIAS", "1"});
    scale.tunables.push_back({"GROUP", {4, 8}});
    gemm product("product", {"scaled", "w"});
    product.transpose_b = true;
    reduction total("total", {"y"});
    total.axes = {-1};

    topology graph(input_layout("x", {data_type::f32, {"N", 2}}), scale, product);
    graph.add(data("w", {data_type::f32, {3, 2}}, std::vector<float>{1, 0, 0, 1, 1, -1}),
              elementwise("shifted", {"product"}, "x0 - offset", data_type::unset, {{"offset", 1}}),
              activation("y", {"shifted"}, "relu"), total);
    graph.set_outputs({"y", "total"});

    const engine device(engine_config{.device = "", .disk_cache = true, .tuning_file = "off"});
    const program compiled(
        device, topology::from_json(graph.to_json()),
        {.streams = 2, .fusion = true, .kernel_style = kernel_style::device, .choices = {"GROUP=8"}});
    expect(compiled.inputs().at(0).name == "x" && compiled.outputs().size() == 2, "the program's ports");
    network net(compiled, {.profiling = true});
    const memory x = memory::from<float>(device, {data_type::f32, {2, 2}}, {0, 2, 4, 3});
    x.pointer<float>()[0] = 1;
    net.set_input_data("x", x);
    net.set_parameter("scaled", "factor", 2.0);
    const std::map<primitive_id, network_output> outputs = net.execute();
    expect(outputs.at("y").get_memory().read<float>() == std::vector<float>{2, 4, 0, 8, 6, 1}, "y");
    expect(net.get_output("total").read<float>() == std::vector<float>{6, 15}, "total");
    expect(net.get_output_layout("y").dims() == std::vector<int64_t>{2, 3}, "the layout");
    expect(outputs.at("y").get_event().profile().at(0).node == "scaled", "the profile");
    expect(!net.describe_plan(plan_format::dot).empty() && !net.lowered().nodes().empty(), "the plan");
    expect(device.device().name == list_devices().at(device.device().index).name, "the device");
    try {
        load_onnx("no such file.onnx", onnx_options{.allow_embedded_kernels = false});
        expect(false, "an error");
    } catch (const error& failure) {
        expect(failure.code() == status::file_error && failure.node().empty() && failure.build_log().empty(),
               "its code");
    }
} catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
}

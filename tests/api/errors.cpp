// Mistakes are refused before anything is launched, and leave the engine usable.
#include "support.hpp"

using namespace clgraft;
using namespace test;

namespace {

void check_engine_works() {
    const topology graph(input_layout("x", f32({2})), kernel("y", {"x"}, unary("x[i] + 1"), f32({2})));
    CHECK(run(graph, {{"x", tensor(f32({2}), floats{1, 2})}}).at("y").read<float>() == floats{2, 3});
}

/// Building a program is enough: no network exists that could launch anything.
void check_refused(const std::function<void(custom_gpu_primitive&)>& spoil, const std::vector<std::string>& words,
                   status code = status::invalid_value) {
    custom_gpu_primitive node = kernel("mine", {"x"}, unary("x[i]"), f32({10}));
    spoil(node);
    const error failure = check_fails(
        [&] {
            program(shared_engine(), {input_layout("x", f32({10})), node});
        },
        words, code);
    CHECK(failure.node() == "mine");
    check_contains(failure.what(), {"\"mine\""});
    check_engine_works();
}

void check_third_parameter(const std::string& parameter, const kernel_argument& argument,
                           const std::vector<std::string>& words) {
    check_refused(
        [&](custom_gpu_primitive& node) {
            node.kernels_code = {"kernel void k(global const float* x, global float* y, " + parameter + ") {}"};
            node.kernel_arguments.push_back(argument);
        },
        words);
}

} // namespace

TEST_CASE("a missing entry point lists the kernels") {
    check_refused(
        [](auto& node) { node.kernel_entry_point = "sofen", node.kernels_code.push_back("kernel void soften() {}"); },
        {"sofen", "\"k\"", "\"soften\""});
    check_refused([](auto& node) { node.kernels_code = {"float k(float x) { return x; }"}; },
                  {"no kernel named \"k\"", "none"});
}

TEST_CASE("arguments must match the signature in number, kind and type") {
    check_refused([](auto& node) { node.kernel_arguments.push_back(arg::i32(1)); },
                  {"3 entries", "2 parameters", "global const float* x"});
    check_refused([](auto& node) { node.output_layout.data_type = data_type::f16; },
                  {"argument 1", "f16", "float* y", "half", "reinterpret"});
    check_refused([](auto& node) { std::swap(node.kernel_arguments[0], node.kernel_arguments[1]); },
                  {"argument 0", "output 0", "write"});
    check_third_parameter("int n", arg::f32(1), {"argument 2", "f32", "int n"});
    check_third_parameter("int n", arg::i64(1), {"i64", "int n"});
    check_third_parameter("int n", arg::u32(1), {"u32", "int n"});
    check_third_parameter("int n", arg::input(0), {"input 0", "global pointer"});
    check_third_parameter("int n", arg::i32("1073741824 * 2"), {"2147483648"});
    check_third_parameter("uint n", arg::u32(-1), {"u32", "-1"});
    check_third_parameter("float2 v", arg::f32(1), {"float2"});
    check_third_parameter("global const int4* p", arg::input(0), {"int4", "f32"});
    check_third_parameter("global const int4* p", arg::i64(0), {"int4", "long"});
    check_third_parameter("global const int4* p", arg::local_bytes(4), {"local pointer"});
    check_third_parameter("local float* p", arg::scratch_bytes(4), {"global pointer"});
    check_third_parameter("local float* p", arg::local_bytes(-4), {"-4", "negative"});
    check_third_parameter("read_only image2d_t p", arg::input(0), {"image2d_t"});
}

TEST_CASE("a descriptor must be whole") {
    check_refused([](auto& node) { node.kernel_arguments[0].index = 1; }, {"input 1", "1 inputs"});
    check_refused([](auto& node) { node.extra_output_layouts = {f32({1})}; }, {"output 1", "nothing would write"});
    check_refused([](auto& node) { node.kernel_arguments[0] = arg::input(0).filled(0); }, {"fill"});
    check_refused([](auto& node) { node.kernel_arguments[1] = arg::output(0).filled(1e300); }, {"f32", "1e+300"});
    check_refused([](auto& node) { node.defines = {{"1st", "1"}}; }, {"1st"});
    check_refused([](auto& node) { node.gws = {"M"}; }, {"\"M\"", "dimension"});
    check_refused([](auto& node) { node.output_layout = layout::like(3); }, {"input 3"});
    check_refused([](auto& node) { node.input_layouts = {f32({5, 2})}; }, {"[10]", "[5, 2]"});
    check_refused([](auto& node) { node.output_layout = {}; }, {"output 0", "not set"}, status::attribute_not_set);
    check_refused([](auto& node) { node.kernels_code.clear(); }, {"no source"}, status::attribute_not_set);
    check_refused([](auto& node) { node.cuda_code.swap(node.kernels_code); }, {"no OpenCL kernel"},
                  status::unsupported);
    check_refused([](auto& node) { node.device = "no such thing"; }, {"no such thing"}, status::no_device);
    check_refused([](auto& node) { node.build_options = "-cl-nonsense"; }, {"-cl-nonsense"}, status::build_failed);
}

TEST_CASE("work sizes and memory must fit the kernel and the device", "[simulate]") {
    const device_info device = shared_engine().device();
    const uint64_t most = device.max_work_group_size;
    check_refused([](auto& node) { node.lws = {4}; }, {"[4]", "[10]", "round_up"});
    check_refused([](auto& node) { node.lws = {0}; }, {"zero"});
    check_refused([](auto& node) { node.lws = {1, 1}; }, {"gws has 1", "lws has 2"});
    check_refused([](auto& node) { node.gws = {1, 1, 1, 1}; }, {"4 dimensions"});
    check_refused([](auto& node) { node.gws = {"2 - 3"}; }, {"-1"});
    check_refused([](auto& node) { node.gws = {INT64_MAX, 2}; }, {"overflows"});
    check_refused([&](auto& node) { node.gws = node.lws = {2 * most}; }, {std::to_string(2 * most)});
    check_refused([&](auto& node) { node.gws = node.lws = {most / 4, 8}; }, {std::to_string(2 * most), "work-items"});
    const auto require_five = [](auto& node) {
        node.kernels_code.front().insert(0, "__attribute__((reqd_work_group_size(5, 1, 1))) ");
    };
    check_refused([&](auto& node) { require_five(node), node.lws = {2}; }, {"[2]", "reqd_work_group_size(5, 1, 1)"});
    check_refused([&](auto& node) { require_five(node), node.gws = {12}; }, {"[12]", "reqd_work_group_size(5, 1, 1)"});
    check_third_parameter("local float* p", arg::local_bytes(device.local_memory_bytes + 64),
                          {"local memory", std::to_string(device.local_memory_bytes)});
    check_third_parameter("global float* p", arg::scratch_bytes(int64_t{1} << 50), {"1125899906842624 bytes"});
    check_refused([](auto& node) { node.output_layout = f32({int64_t{1} << 48}); },
                  {"1125899906842624 bytes", std::to_string(device.max_buffer_bytes)});
    check_refused([](auto& node) { node.output_layout = f32({int64_t{1} << 31, int64_t{1} << 31}); }, {"overflows"});
}

TEST_CASE("local memory that the kernel declares counts too") {
    const std::string floats = std::to_string(shared_engine().device().local_memory_bytes / 8);
    check_refused(
        [&](custom_gpu_primitive& node) {
            node.kernels_code = {
                "kernel void k(global const float* x, global float* y, local float* p) { local float own[" + floats +
                "]; own[(int)*x] = *p; barrier(CLK_LOCAL_MEM_FENCE); *y = own[(int)x[1]]; }"};
            node.kernel_arguments.push_back(arg::local_bytes("4 * " + floats + " + 64"));
        },
        {"local memory", "declared in the kernel"});
}

TEST_CASE("the graph's structure must be sound") {
    const auto fails = [](const topology& graph, const std::vector<std::string>& words) {
        check_fails([&] { program(shared_engine(), graph); }, words);
    };
    const input_layout x("x", f32({"N"}));
    fails({x, eltwise("ping", {"x", "pong"}, "sum"), gelu("pong", "pang"), gelu("pang", "ping")},
          {"cycle", "ping", "pong", "pang"});
    fails({x, gelu("self", "self")}, {"cycle", "self"});
    fails({x, gelu("y", "z")}, {"\"y\"", "\"z\"", "\"x\""});
    fails({x, gelu("y", "x:1")}, {"x:1", "1 outputs"});
    fails({}, {"no nodes"});
    custom_gpu_primitive two = kernel("two", {"x"}, "", f32({"N +"}));
    fails({x, two}, {"\"two\"", "N +"});
    two.extra_output_layouts = {f32({1})};
    fails({x, two, gelu("two:1", "x")}, {"\"two:1\"", "output 1 of \"two\""});
    topology listed(x, gelu("y", "x"));
    listed.set_outputs({"why"});
    fails(listed, {"why"});
    check_engine_works();
}

TEST_CASE("inputs must be set, and be what the topology declares") {
    network net(shared_engine(), {input_layout("a", f32({"N", 3})), input_layout("b", f32({"N", 1})),
                                  input_layout("c", f32({"N + 1"})), eltwise("y", {"a", "b"}, "sum")});
    const auto set = [&](const std::string& name, const layout& described) {
        net.set_input_data(name, memory::allocate(shared_engine(), described));
    };
    check_fails([&] { set("z", f32({2, 3})); }, {"\"z\"", "\"a\", \"b\""});
    check_fails([&] { set("a", i32({2, 3})); }, {"\"a\"", "f32[N, 3]", "i32[2, 3]"});
    check_fails([&] { set("a", f32({3, 2})); }, {"f32[N, 3]", "f32[3, 2]"});
    check_fails([&] { set("a", f32({6})); }, {"f32[6]"});
    check_fails([&] { set("a", {data_type::f32, {2, 3}, {1, 0}}); }, {"order [1, 0]"});
    check_fails([&] { net.set_input_data("a", memory::allocate(engine(), f32({2, 3}))); }, {"another engine"});
    set("a", f32({2, 3}));
    check_fails([&] { net.execute(); }, {"\"b\"", "not set"}, status::attribute_not_set);
    set("b", f32({5, 1}));
    set("c", f32({2}));
    check_fails([&] { net.execute(); }, {"\"b\"", "N = 2", "\"a\"", "f32[5, 1]"});
    set("b", f32({2, 1}));
    check_fails([&] { net.execute(); }, {"\"c\"", "f32[3]", "f32[2]"});
    check_fails([&] { net.get_output("y"); }, {"has not run"});
    set("c", f32({3}));
    CHECK(net.execute().at("y").get_memory().read<float>() == floats(6));
}

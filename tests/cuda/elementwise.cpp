// The values of generated CUDA kernels.
#include "cuda_support.hpp"
#include "gelu_reference.hpp"

#include <cmath>

using namespace clgraft;
using namespace test;

namespace {

double exact_gelu(double x) { return 0.5 * x * std::erfc(-x / std::sqrt(2.0)); }
double tanh_gelu(double x) { return 0.5 * x * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))); }

} // namespace

TEST_CASE("GELU is right at any length and alignment") {
    REQUIRE(shared_engine().device().backend == backend::cuda);
    const bool is_exact = GENERATE(true, false);
    const data_type type = GENERATE(data_type::f32, data_type::f16);
    const bool is_half = type == data_type::f16;
    network net(shared_engine(), {input_layout("x", {type, {"N"}}), gelu("y", "x", is_exact ? "none" : "tanh")});
    for (const int64_t count : {1, 3, 8, 1031}) {
        for (const auto& [x_shift, y_shift] : {std::pair(0, 0), {1, 0}, {0, 3}, {2, 2}}) {
            CAPTURE(is_exact, is_half, count, x_shift, y_shift);
            const layout whole(type, {count + 8});
            const memory x_storage = memory::allocate(shared_engine(), whole);
            const memory y_storage = memory::allocate(shared_engine(), whole);
            const std::vector<std::byte> poison(whole.bytes(), std::byte{0xff});
            y_storage.write_bytes(poison.data(), poison.size());
            const auto part = [&](const memory& storage, int shift) {
                return memory::wrap_native(shared_engine(), {type, {count}},
                                           static_cast<char*>(storage.native()) + shift * size_of(type));
            };
            const memory x = part(x_storage, x_shift);
            floats values = random_floats(count, 7, -6, 6);
            if (is_half) {
                const std::vector<half> rounded(values.begin(), values.end());
                values = floats(rounded.begin(), rounded.end());
                x.write(rounded);
            } else {
                x.write(values);
            }
            net.set_input_data("x", x);
            net.set_output_memory("y", part(y_storage, y_shift));
            net.enqueue().wait();

            std::vector<double> expected = mapped(values, is_exact ? exact_gelu : tanh_gelu);
            expected.insert(expected.begin(), y_shift, NAN);
            expected.resize(count + 8, NAN);
            if (is_half) {
                const std::vector<half> actual = y_storage.read<half>();
                // Rounding to f16 adds half a unit in the last place, of a subnormal or a normal number.
                check_close(floats(actual.begin(), actual.end()), expected, gelu_atol + 0x1p-25, gelu_rtol + 0x1p-11);
            } else {
                check_close(y_storage.read<float>(), expected, gelu_atol, gelu_rtol);
            }
        }
    }
}

TEST_CASE("a product takes pointers at any element, also as its own output") {
    constexpr int64_t side = 8;
    const layout square = f32({side, side});
    const memory storage = memory::allocate(shared_engine(), f32({3 * side * side}));
    const auto part = [&](int64_t first) {
        return memory::wrap_native(shared_engine(), square, static_cast<float*>(storage.native()) + first);
    };
    network net(shared_engine(), {input_layout("x", square), gemm("y", {"x", "x"})});
    for (const int64_t y_first : {1, 67}) {
        const floats x = random_floats(side * side, static_cast<unsigned>(y_first));
        std::vector<double> expected(x.size());
        for (size_t i = 0; i < x.size() * side; ++i)
            expected[i / side] += double{x[i / side / side * side + i % side]} * x[i % side * side + i / side % side];
        const memory input = part(1);
        const memory output = y_first == 1 ? input : part(y_first);
        input.write(x);
        net.set_input_data("x", input);
        net.set_output_memory("y", output);
        net.enqueue().wait();
        check_close(output.read<float>(), expected, 1e-5, 1e-5);
    }
}

TEST_CASE("a chain with a broadcast and a parameter is one launch") {
    const int64_t columns = GENERATE(12, 7);
    const floats x = random_floats(5 * columns);
    const floats bias = random_floats(columns, 2);
    network net(shared_engine(),
                {input_layout("x", f32({5, columns})), data("bias", f32({columns}), bias),
                 eltwise("sum", {"x", "bias"}, "sum"), gelu("smooth", "sum"),
                 elementwise("y", {"smooth", "x"}, "gain * x0 + (x1 > 0)", data_type::f32, {{"gain", 1}})});
    net.set_parameter("y", "gain", -3);
    const floats y = run(net, {"y"}, {{"x", tensor(f32({5, columns}), x)}}).at("y").read<float>();
    std::vector<double> expected;
    for (size_t i = 0; i < x.size(); ++i)
        expected.push_back(-3 * exact_gelu(x[i] + bias[i % columns]) + (x[i] > 0 ? 1 : 0));
    // Three times GELU's bound, where 3 |gelu| <= |y| + 1, and two more roundings.
    check_close(y, expected, 6e-6, 1.2e-6);
    CHECK(launches(net) == 1);
}

TEST_CASE("a reorder changes the order, the padding and the type") {
    const layout source = f32({2, 3, 5, 7});
    const layout target(data_type::i32, {2, 3, 5, 7}, format::yxfb, {{0, 0, 1, 2}, {0, 1, 0, 1}});
    const floats x = random_floats(210, 3, -100, 100);
    const named_memories results =
        run({input_layout("x", source), reorder("y", "x", target)}, {{"x", tensor(source, x)}});
    CHECK(results.at("y").read<int32_t>() == ints(x.begin(), x.end()));
}

TEST_CASE("a snippet means the same as on OpenCL", "[opencl]") {
    const std::vector<std::pair<std::string, double (*)(double)>> cases{
        {"clamp(x0, -1.0, 2.5)", [](double x) { return std::clamp(x, -1.0, 2.5); }},
        {"clamp((int)x0, -1, 2)", [](double x) { return std::clamp(std::trunc(x), -1.0, 2.0); }},
        {"mix(x0, 2., .25) + sign(x0)", [](double x) { return 0.75 * x + 0.5 + (x > 0 ? 1 : -1); }},
        {"step(0.5, x0) * mad(x0, M_PI_F, 1e-1)", [](double x) { return x < 0.5 ? 0 : x * M_PI + 0.1; }},
        {"smoothstep(-8.0f, 8.0f, x0)", [](double x) { return 0.5 + 3 * x / 32 - x * x * x / 2048; }},
        {"fmin(x0, 0x1p-1) + pow(fabs(x0), 1.5)",
         [](double x) { return std::min(x, 0.5) + std::pow(std::fabs(x), 1.5); }},
        {"x0 == 0.1", [](double x) { return x == 0.1F ? 1.0 : 0.0; }},
        {"isnan(x0 < 0 ? NAN : x0) + isinf(INFINITY) + (x0 < FLT_MAX)", [](double x) { return x < 0 ? 3.0 : 2.0; }},
        {"as_float(as_uint(x0) ^ 0x80000000) + 0x1e - 30", [](double x) { return -x; }},
        {"select(x0, degrees(x0), x0 > 1) + pown(x0, 2)",
         [](double x) { return (x > 1 ? x * 180 / M_PI : x) + x * x; }},
        {"exp(x0) + tanh(x0) + erf(x0)", [](double x) { return std::exp(x) + std::tanh(x) + std::erf(x); }},
    };
    floats x = random_floats(37);
    x[5] = 0.1F;
    topology graph;
    graph.add(input_layout("x", f32({37})));
    for (size_t i = 0; i < cases.size(); ++i) graph.add(elementwise(std::to_string(i), {"x"}, cases[i].first));
    for (const engine& device : {shared_engine(), engine(engine_config{.device = "opencl"})}) {
        const named_memories results = run(graph, {{"x", tensor(f32({37}), x, device)}}, {}, device);
        for (size_t i = 0; i < cases.size(); ++i) {
            CAPTURE(cases[i].first, device.device().name);
            check_close(results.at(std::to_string(i)).read<float>(), mapped(x, cases[i].second), 1e-5, 1e-5);
        }
    }
}

TEST_CASE("an error in a fused snippet names its node") {
    for (const char* snippet : {"x0 +\nmissing", "if (x0 > 0) return x0;"}) {
        const topology graph(input_layout("x", f32({4})), gelu("first", "x"), elementwise("bad", {"first"}, snippet),
                             gelu("last", "bad"));
        CHECK(
            check_fails([&] { program(shared_engine(), graph); }, {"the expression of \"bad\":"}, status::build_failed)
                .node() == "bad");
    }
}

TEST_CASE("a kernel with a store hook takes the chain after it") {
    custom_gpu_primitive hooked = cuda_kernel("pairs", {"x"}, R"(
        __global__ void mix(const float* x, CLGRAFT_OUTPUT, float scale) {
            const float values[2] = {x[3 * I] * scale * x0, x[3 * I + 1] * scale * x0};
            CLGRAFT_STORE_N(3 * I, values, 2);
            CLGRAFT_STORE(3 * I + 2, x[3 * I + 2] * scale * a);
        })",
                                              {arg::input(0), arg::output(0), arg::f32(0.25)}, f32({3, 7}), {7});
    hooked.cuda_entry_point = "mix";
    // The snippets have variables of these names.
    hooked.cuda_build_options = "-Dx0=2";
    hooked.defines.push_back({"a", "2"});
    hooked.store_hook = true;
    const floats x = random_floats(21);
    const floats bias = random_floats(7, 2);
    network net(shared_engine(), {input_layout("x", f32({3, 7})), data("bias", f32({7}), bias), hooked,
                                  eltwise("sum", {"pairs", "bias"}, "sum"), gelu("y", "sum")});
    std::vector<double> expected;
    for (size_t i = 0; i < x.size(); ++i) expected.push_back(exact_gelu(0.5F * x[i] + bias[i % 7]));
    check_close(run(net, {"y"}, {{"x", tensor(f32({3, 7}), x)}}).at("y").read<float>(), expected, gelu_atol, gelu_rtol);
    CHECK(launches(net) == 1);
}

TEST_CASE("a literal stays a float when its snippet joins a user's kernel", "[opencl]") {
    custom_gpu_primitive hooked =
        cuda_kernel("copy", {"x"}, "__global__ void k(const float* x, CLGRAFT_OUTPUT) { CLGRAFT_STORE(I, x[I]); }",
                    {arg::input(0), arg::output(0)}, f32({2}));
    hooked.kernels_code = {
        "kernel void k(global const float* x, CLGRAFT_OUTPUT) { int i = get_global_id(0); CLGRAFT_STORE(i, x[i]); }"};
    hooked.store_hook = true;
    for (const engine& device : {shared_engine(), engine(engine_config{.device = "opencl"})}) {
        const named_memories results =
            run({input_layout("x", f32({2})), hooked, elementwise("y", {"copy"}, "x0 > 0.1")},
                {{"x", tensor(f32({2}), floats{0.1F, 0.2F}, device)}}, {}, device);
        CHECK(results.at("y").read<float>() == floats{0, 1});
    }
}

// Users' CUDA kernels, and the memory and streams around them.
#include "cuda_support.hpp"

#include <future>

using namespace clgraft;
using namespace test;

namespace {

double affine(double x) { return 2 * x + 1; }

error check_refused(const custom_gpu_primitive& node, const std::vector<std::string>& words,
                    status code = status::invalid_value) {
    return check_fails([&] { program(shared_engine(), {input_layout("x", f32({6})), node}); }, words, code);
}

} // namespace

TEST_CASE("a template in a namespace receives every kind of argument") {
    REQUIRE(shared_engine().device().backend == backend::cuda);
    custom_gpu_primitive node =
        cuda_kernel("y", {"x"}, R"(
        float twice(float x) { return 2 * x; }
        namespace mine { template <class T, int N>
        __global__ void k(int a, const T* __restrict__ x, long long b, float c, void* scratch, unsigned d, size_t e, T* y) {
            ((T*)scratch)[I] = twice(x[I]);
            y[I] = ((T*)scratch)[I] * c + a + (b >> 40) + (d >> 31) + (e >> 62) + N + EXTRA;
        } })",
                    {arg::i32(-3), arg::input(0), arg::i64(int64_t{5} << 40), arg::f32(1).named("c"),
                     arg::scratch_bytes(4 * 35), arg::u32(0x80000000L), arg::u64(int64_t{1} << 62), arg::output(0)},
                    f32({5, 7}));
    node.cuda_entry_point = "mine::k<float, 10>";
    node.cuda_build_options = "-DEXTRA=\"(60 + 40)\" --fmad=false";
    network net(shared_engine(), {input_layout("x", f32({5, 7})), node});
    net.set_parameter("y", "c", 0.25);
    const floats x = random_floats(35);
    check_close(run(net, {"y"}, {{"x", tensor(f32({5, 7}), x)}}).at("y").read<float>(),
                mapped(x, [](double value) { return value / 2 + 114; }), 0, 1e-6);
}

TEST_CASE("arguments are checked against the parameters") {
    const auto with = [](const std::string& parameters, const std::vector<kernel_argument>& arguments) {
        return cuda_kernel("y", {"x"},
                           "struct pair { int a, b; }; typedef int word;\nextern \"C\" __global__ void k(" +
                               parameters + ") {}",
                           arguments, f32({6}));
    };
    const kernel_argument x = arg::input(0);
    const kernel_argument y = arg::output(0);
    check_refused(with("float*, float*, int", {x, y}), {"2 entries", "3 parameters"});
    check_refused(with("const word*, float*", {x, y}), {"argument 0", "const int*", "pointer to float"});
    check_refused(with("const float*, const float4*", {x, y}), {"argument 1", "write through"});
    check_refused(with("size_t, float*", {x, y}), {"argument 0", "pointer"});
    check_refused(with("float*, double", {y, arg::f32(1)}), {"double", "expected float"});
    check_refused(with("float*, long long", {y, arg::i32(1)}), {"expected int"});
    check_refused(with("float*, pair", {y, arg::i32(1)}), {"pair", "expected int"});
    check_refused(with("float*, float*", {y, arg::local_bytes(8)}), {"clgraft_local<T>"});
    check_refused(with("float*, clgraft_local<int>", {y, arg::i32(8)}), {"local int*"});
    check_refused(with("float*, clgraft_local<int>", {y, arg::local_bytes(1 << 20)}), {"local memory"});
}

TEST_CASE("a pointer to a struct needs a member of the tensor's type, and whole records") {
    const auto with =
        [](const std::string& type) {
            return cuda_kernel("y", {"x"}, R"(
            struct number { float re, im; }; struct pair { int a, b; }; struct mixed { short a[2]; number b; };
            struct four { float v[4]; }; enum mode { off, on }; union word { int a; float b; }; struct opaque;
            struct made { made(int) {} int a; }; struct holder { int a; made b; };
            __global__ void k(const )" + type + "*, float*) {}",
                               {arg::input(0), arg::output(0)}, f32({6}));
        };
    for (const char* type : {"number", "mixed", "word", "opaque", "holder"})
        CHECK_NOTHROW(program(shared_engine(), {input_layout("x", f32({6})), with(type)}));
    check_refused(with("pair"), {"pointer to float", "pair is a struct of 8 bytes, made of 2 x int"});
    check_refused(with("mode"), {"mode is an enum"});
    check_refused(with("four"), {"24 bytes", "four is a struct of 16 bytes"});
}

TEST_CASE("faults in the source are explained") {
    const auto with = [](const std::string& code) { return cuda_kernel("y", {"x"}, code, {arg::output(0)}, f32({6})); };
    check_refused(with("extern \"C\" __global__ void f(float*) {}\nnamespace n { __global__ void g(float*) {} }"),
                  {"no kernel named \"k\"", R"("f", "n::g")"});
    check_refused(with("__device__ void k(float*) {}"), {"no kernel named \"k\"", "none"});
    check_refused(with("__global__ void k(float* y) {\n\n*y = nope; }"), {"cuda_code:3", "nope"}, status::build_failed);
    check_refused(with("__global__ void k(float*) {}\n__global__ void k(int*) {}"), {"overloaded"});
    custom_gpu_primitive node = with("__global__ void __launch_bounds__(2) k(float*) {}");
    node.lws = {3};
    check_refused(node, {"lws", "can have 2"});
    node.cuda_build_options = "-cl-mad-enable";
    check_refused(node, {"build options", "-cl-mad-enable"}, status::build_failed);
    check_refused(kernel("y", {"x"}, unary("x[i]"), f32({6})), {"no CUDA kernel", "cuda_code", "\"opencl\""},
                  status::unsupported);
}

TEST_CASE("each work-item of gws runs once") {
    const std::vector<int64_t> size =
        GENERATE(values<std::vector<int64_t>>({{1031, 1, 1}, {96, 5, 3}, {1, 140000, 1}, {2, 3, 130}}));
    const int64_t count = size[0] * size[1] * size[2];
    const custom_gpu_primitive node =
        cuda_kernel("y", {}, R"(__global__ void __launch_bounds__(192) k(int* y, int nx, int ny) {
            atomicAdd(y + I + nx * (blockIdx.y * blockDim.y + threadIdx.y + ny * (blockIdx.z * blockDim.z + threadIdx.z)), 1);
        })",
                    {arg::output(0).filled(0), arg::i32(size[0]), arg::i32(size[1])}, i32({count + 64}),
                    {size[0], size[1], size[2]});
    ints expected(count, 1);
    expected.resize(count + 64);
    CHECK((run(alone(node), {}).at("y").read<int32_t>() == expected));
}

TEST_CASE("a gws that no grid can hold is refused before the launch") {
    custom_gpu_primitive node =
        cuda_kernel("y", {"x"}, "__global__ void k(float*) {}", {arg::output(0)}, f32({6}), {1, 65537});
    check_refused(node, {"65537", "65535", "round_up"});
    node.lws = {1, 1};
    check_refused(node, {"65537 work-groups", "65535"});
}

TEST_CASE("local arguments are separate pieces of shared memory") {
    // Above 48 KB a function has to ask for it.
    const int bytes = GENERATE(33, 50001);
    const custom_gpu_primitive node = cuda_kernel(
        "y", {"x"}, R"(
        __global__ void k(clgraft_local<char> tags, const float* x, clgraft_local<float> tile, float* y, int last) {
            __shared__ float first;
            if (threadIdx.x == 0) first = x[I];
            tile[threadIdx.x] = x[I];
            tags[last - threadIdx.x] = threadIdx.x;
            __syncthreads();
            y[I] = tile[tags[last - 31 + threadIdx.x]] + first;
        })",
        {arg::local_bytes(bytes), arg::input(0), arg::local_bytes(128), arg::output(0), arg::i32(bytes - 1)}, f32({96}),
        {96}, {32});
    const floats x = random_floats(96);
    std::vector<double> expected;
    for (size_t i = 0; i < 96; ++i) expected.push_back(x[i ^ 31U] + x[i / 32 * 32]);
    check_close(run({input_layout("x", f32({96})), node}, {{"x", tensor(f32({96}), x)}}).at("y").read<float>(),
                expected, 0, 1e-6);
}

TEST_CASE("layout defines and half work in CUDA source") {
    const layout padded(data_type::f16, {1, 2, 3, 4}, format::bfyx, {{0, 0, 1, 2}, {0, 0, 0, 1}});
    const custom_gpu_primitive node = cuda_kernel("y", {"x"}, R"(#include <clgraft/cuda_half.h>
        __global__ void k(const INPUT0_TYPE* x, OUTPUT0_TYPE* y) {
            static_assert(sizeof(INPUT0_DIMS) == 16 && GLOBAL_WORKSIZE[0] == 24 && LOCAL_WORKSIZE_SIZE == 0, "");
            int at = INPUT0_OFFSET;
            for (int axis = 3, rest = I; axis >= 0; rest /= INPUT0_DIMS[axis--]) at += rest % INPUT0_DIMS[axis] * INPUT0_PITCHES[axis];
            y[I] = x[at] * 2;
        })",
                                                  {arg::input(0), arg::output(0)}, {data_type::f16, {24}});
    const floats values = random_floats(24);
    const std::vector<half> x(values.begin(), values.end());
    const auto y = run({input_layout("x", padded), node}, {{"x", tensor(padded, x)}}).at("y").read<half>();
    check_close(floats(y.begin(), y.end()), mapped(floats(x.begin(), x.end()), [](double value) { return 2 * value; }),
                0, 0);
}

TEST_CASE("outputs of every element size are filled") {
    constexpr int64_t wide = 0x123456789abcdef;
    custom_gpu_primitive node =
        cuda_kernel("y", {}, "__global__ void k(void*, void*, void*, void*, void*) {}",
                    {arg::output(0).filled(200), arg::output(1).filled(1.5), arg::output(2).filled(-7),
                     arg::output(3).filled(wide), arg::output(4).filled(-1)},
                    {}, {0});
    node.set_output_layouts(
        {{data_type::u8, {5}}, {data_type::f16, {5}}, i32({5}), {data_type::i64, {70001}}, {data_type::i64, {5}}});
    const named_memories results = run(alone(node), {});
    CHECK(results.at("y").read<uint8_t>() == std::vector<uint8_t>(5, 200));
    const auto halves = results.at("y:1").read<half>();
    CHECK(floats(halves.begin(), halves.end()) == floats(5, 1.5));
    CHECK(results.at("y:2").read<int32_t>() == ints(5, -7));
    CHECK((results.at("y:3").read<int64_t>() == std::vector<int64_t>(70001, wide)));
    CHECK(results.at("y:4").read<int64_t>() == std::vector<int64_t>(5, -1));
}

TEST_CASE("mappings of one memory see each other") {
    const memory stored = tensor(i32({3}), ints{1, 2, 3});
    {
        const auto first = stored.pointer<int32_t>();
        first[0] = 10;
        stored.pointer<int32_t>()[1] = 20;
        CHECK(stored.read<int32_t>() == ints{10, 20, 3});
        stored.write(ints{4, 5, 6});
        first[2] = 60;
    }
    CHECK(stored.read<int32_t>() == ints{4, 5, 60});
}

TEST_CASE("device pointers are checked") {
    const memory storage = memory::allocate(shared_engine(), f32({16}));
    const auto wrap = [&](int64_t count, int byte) {
        return memory::wrap_native(shared_engine(), f32({count}), static_cast<char*>(storage.native()) + byte);
    };
    check_fails([&] { wrap(1 << 24, 8); }, {"allocation ends"});
    check_fails([&] { wrap(4, 2); }, {"not aligned"});
    floats on_host(4);
    check_fails([&] { memory::wrap_native(shared_engine(), f32({4}), on_host.data()); }, {"not a CUDA device pointer"});
    check_fails([&] { memory::wrap_host(shared_engine(), f32({4}), on_host.data(), 16); }, {"host storage"},
                status::unsupported);
    network net(shared_engine(), {input_layout("x", f32({8})), cuda_affine("y", "x")});
    net.set_input_data("x", wrap(8, 0));
    net.set_output_memory("y", wrap(8, 28));
    check_fails([&] { net.enqueue(); }, {"overlaps"});
    net.set_output_memory("y", wrap(8, 32));
    net.enqueue().wait();
    CHECK(storage.read<float>()[15] == 1);
}

TEST_CASE("branches on several streams are ordered and profiled, from several threads") {
    const floats x = random_floats(1000);
    const program compiled(shared_engine(),
                           {input_layout("x", f32({1000})), cuda_affine("a", "x"), cuda_affine("b", "a"),
                            cuda_affine("c", "a"), cuda_affine("d", "c"), eltwise("y", {"b", "d"}, "sub")},
                           {.streams = 2});
    const memory input = tensor(f32({1000}), x);
    const auto work = [&] {
        network net(compiled, {.profiling = true});
        net.set_input_data("x", input);
        net.enqueue();
        const event done = net.enqueue();
        return std::pair(net.get_output("y").read<float>(), done.profile());
    };
    auto other = std::async(std::launch::async, work);
    for (const auto& [y, profile] : {work(), other.get()}) {
        check_close(y, mapped(x, [](double value) { return -4 * value - 4; }), 1e-5, 1e-6);
        REQUIRE(profile.size() == 5);
        CHECK(profile.front().node == "a");
        CHECK(profile.back().node == "y");
        CHECK(
            std::any_of(profile.begin(), profile.end(), [](const profile_entry& entry) { return entry.stream == 1; }));
        for (const profile_entry& entry : profile) CHECK(entry.start_ns < entry.end_ns);
    }
}

TEST_CASE("a CUDA node sits in an OpenCL graph, and the reverse", "[opencl]") {
    const std::string home = GENERATE("opencl", "cuda");
    const engine device(engine_config{.device = home});
    custom_gpu_primitive first = kernel("first", {"x"}, unary("x[i] * x[i]"), f32({77}));
    custom_gpu_primitive second = cuda_affine("second", "first");
    first.device = "opencl";
    second.device = "cuda";
    const floats x = random_floats(77);
    const named_memories results =
        run({input_layout("x", f32({77})), first, second, eltwise("y", {"second", "x"}, "sub")},
            {{"x", tensor(f32({77}), x, device)}}, {}, device);
    check_close(results.at("y").read<float>(), mapped(x, [](double value) { return affine(value * value) - value; }),
                1e-5, 1e-6);
}

TEST_CASE("a second engine loads its kernels from the disk cache") {
    const scratch_folder cache;
    const floats x = random_floats(9);
    for (const bool is_cold : {true, false}) {
        const engine device(engine_config{.cache_dir = cache.path()});
        const named_memories results =
            run({input_layout("x", f32({9})), cuda_affine("a", "x"), activation("y", "a", "negative")},
                {{"x", tensor(f32({9}), x, device)}}, {}, device);
        check_close(results.at("y").read<float>(), mapped(x, [](double value) { return -affine(value); }), 1e-6, 1e-6);
        CHECK(device.get_cache_stats().compiles == (is_cold ? 2 : 0));
    }
}

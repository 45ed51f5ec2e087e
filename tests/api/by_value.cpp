// Vectors, structs, images and the global offset, from C++ and through the C DTOs.
#include "support.hpp"

using namespace clgraft;
using namespace test;

namespace {

custom_gpu_primitive with_settings() {
    custom_gpu_primitive node = kernel("y", {"x"}, R"(
        typedef struct { uchar on; long count; float2 gain; ulong seed; } settings;
        kernel void k(global const float* x, global float* y, settings s, short4 v) {
            const int i = get_global_id(0);
            y[i] = s.on * s.gain.y * x[i] + s.count + (s.seed >> 62) + v.w;
        })",
                                       layout::like(0));
    const kernel_argument gain = arg::vector({arg::f32(0), arg::f32(2)}).named("gain");
    node.kernel_arguments.push_back(arg::structure({arg::u8(1), arg::i64(100), gain, arg::u64(~uint64_t{0})}));
    node.kernel_arguments.push_back(arg::vector({arg::i16(0), arg::i16(0), arg::i16(0), arg::i16("-N")}));
    return node;
}

} // namespace

TEST_CASE("the members of vectors and structs follow the sizes and the caller", "[simulate]") {
    const topology graph(input_layout("x", f32({"N"})), with_settings());
    for (const topology& form : {graph, topology::from_json(graph.to_json())}) {
        network net(shared_engine(), form);
        CHECK(run(net, {"y"}, {{"x", tensor(f32({2}), floats{1, 2})}}).at("y").read<float>() == floats{103, 105});
        net.set_parameter("y", "gain[1]", 10);
        CHECK(run(net, {"y"}, {{"x", tensor(f32({3}), floats{1, 2, 3})}}).at("y").read<float>() ==
              floats{110, 120, 130});
        CHECK(run(net.lowered(), {{"x", tensor(f32({3}), floats{1, 2, 3})}}).at("y").read<float>() ==
              floats{110, 120, 130});
        net.set_input_data("x", memory::allocate(shared_engine(), f32({40000})));
        check_fails([&] { net.prepare(); }, {"i16 cannot hold the value -40000"});
    }
}

TEST_CASE("members, samplers and the offset pass through the C form") {
    custom_gpu_primitive node = with_settings();
    node.kernel_arguments.push_back(arg::sampler("CLK_FILTER_LINEAR"));
    node.global_offset = {"N / 2"};
    dto_storage storage;
    CHECK(from_dto(to_dto(node, storage)) == node);

    clgraft_custom_gpu_primitive dto = *to_dto(node, storage);
    clgraft_kernel_argument loop = dto.kernel_arguments[2];
    loop.members = dto.kernel_arguments = &loop;
    loop.member_count = dto.kernel_argument_count = 1;
    check_fails([&] { from_dto(&dto); }, {"nested more than"});
}

TEST_CASE("an image is read and written at an offset", "[simulate]") {
    custom_gpu_primitive node = kernel("y", {"x"}, R"(
        kernel void k(read_only image2d_t x, write_only image2d_t y, sampler_t s) {
            const int2 at = (int2)(get_global_id(0), get_global_id(1));
            write_imagef(y, at, read_imagef(x, s, at + (int2)(1, 0)));
        })",
                                       layout::like(0));
    node.kernel_arguments = {arg::input(0), arg::output(0).filled(-1), arg::sampler("CLK_ADDRESS_CLAMP_TO_EDGE")};
    node.gws = {3, 1};
    node.global_offset = {0, 1};
    for (const int64_t channels : {1, 2, 3, 4}) {
        const layout shape = f32({2, 3, channels});
        const floats x = random_floats(static_cast<size_t>(shape.count()));
        floats expected(x.size() / 2, -1);
        expected.insert(expected.end(), x.end() - 2 * channels, x.end());
        expected.insert(expected.end(), x.end() - channels, x.end());
        const topology graph(input_layout("x", shape), node);
        CHECK(run(graph, {{"x", tensor(shape, x)}}).at("y").read<float>() == expected);
    }
}

TEST_CASE("an output may be written into the memory of an input", "[simulate]") {
    custom_gpu_primitive update =
        kernel("y", {"x"}, "kernel void k(global float* y) { y[get_global_id(0)] += 10; }", layout::like(0));
    update.kernel_arguments = {arg::output(0).starting_as(0)};
    const custom_gpu_primitive reverse = kernel("z", {"x"}, unary("x[2 - i]"), layout::like(0));
    for (const bool check : {false, true}) {
        for (const std::string written : {"y alone", "y", "z"}) {
            topology graph(input_layout("x", f32({3})), update);
            if (written != "y alone") graph.add(reverse);
            network net(shared_engine(), graph, {.streams = 2, .check = check});
            const memory x = tensor(f32({3}), floats{1, 2, 3});
            net.set_input_data("x", x);
            net.set_output_memory(written.substr(0, 1), x);
            net.enqueue();
            CHECK(x.read<float>() == (written == "z" ? floats{3, 2, 1} : floats{11, 12, 13}));
            if (written == "y") CHECK(net.get_output("z").read<float>() == floats{3, 2, 1});
            if (written == "z") CHECK(net.get_output("y").read<float>() == floats{11, 12, 13});
        }
    }
}

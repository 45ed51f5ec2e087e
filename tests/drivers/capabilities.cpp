// Devices that lack doubles or images, and one whose images are not in the host's memory.
#include "disguise.hpp"

using namespace clgraft;
using namespace test;

namespace {

engine open_disguised() { return engine({.device = "Disguised", .disk_cache = false}); }

topology with_image(int64_t channels) {
    custom_gpu_primitive node = kernel("y", {"x"}, R"(
        kernel void k(read_only image2d_t x, write_only image2d_t y) {
            const int2 at = (int2)(get_global_id(0), get_global_id(1));
            write_imagef(y, at, -read_imagef(x, at));
        })",
                                       layout::like(0));
    node.gws = {3, 2};
    return topology(input_layout("x", f32({2, 3, channels})), node);
}

} // namespace

TEST_CASE("a device without doubles moves f64, and refuses to compute with it") {
    if (!can_disguise()) return;
    const as_gpu disguise;
    as_gpu::answer_text(CL_DEVICE_EXTENSIONS, "cl_khr_byte_addressable_store");

    const engine owner = open_disguised();
    CHECK_FALSE(owner.device().supports_f64);
    const layout shape(data_type::f64, {2, 2});
    const input_layout x("x", shape);
    permute turned("y", {"x"});
    turned.axes = {1, 0};
    const named_memories inputs{{"x", tensor(shape, std::vector{0.1, 0.2, 0.3, 1e300}, owner)}};
    CHECK(run(topology(x, turned), inputs, {}, owner).at("y").read<double>() == std::vector{0.1, 0.3, 0.2, 1e300});
    CHECK(network(owner, topology(x, turned)).lowered().to_json().find("double") == std::string::npos);
    for (const primitive& node :
         {pack(elementwise("y", {"x"}, "2 * x0")), pack(reduction("y", {"x"})), pack(gemm("y", {"x", "x"}))})
        check_fails([&] { program(owner, topology(x, node)); }, {"\"y\"", "f64", "Disguised has no doubles"},
                    status::unsupported);
}

TEST_CASE("a device without images says so") {
    if (!can_disguise()) return;
    const as_gpu disguise;
    as_gpu::answer(CL_DEVICE_IMAGE_SUPPORT, cl_bool{CL_FALSE});
    check_fails([] { program(open_disguised(), with_image(4)); }, {"image2d_t x", "Disguised has no images"},
                status::unsupported);
}

TEST_CASE("images are copies where the device does not work in the host's memory") {
    if (!can_disguise()) return;
    const as_gpu disguise;
    const engine owner = open_disguised();
    for (const int64_t channels : {1, 3, 4}) {
        for (const bool check : {false, true}) {
            network net(owner, with_image(channels), {.check = check});
            for (const unsigned seed : {1U, 2U}) {
                floats x = random_floats(static_cast<size_t>(6 * channels), seed);
                const floats y =
                    run(net, {"y"}, {{"x", tensor(f32({2, 3, channels}), x, owner)}}, owner).at("y").read<float>();
                for (float& value : x) value = -value;
                CHECK(y == x);
                if (check) CHECK(net.get_check_report().findings.empty());
            }
        }
    }
}

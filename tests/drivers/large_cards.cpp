// What the vendors' extensions say of a device, and the kernels that are chosen by that.
#include "disguise.hpp"

#include <CL/cl_ext.h>
#include <clgraft/tuning.hpp>
#include <nlohmann/json.hpp>

using namespace clgraft;
using namespace test;

namespace {

device_info disguised_with(const std::string& extensions) {
    as_gpu::answer_text(CL_DEVICE_EXTENSIONS, extensions);
    return engine({.device = "Disguised"}).device();
}

topology product_of(int64_t rows, int64_t depth, int64_t columns) {
    return topology(input_layout("a", f32({rows, depth})), input_layout("b", f32({depth, columns})),
                    gemm("y", {"a", "b"}));
}

std::map<std::string, std::string> choices_in(network net) {
    std::map<std::string, std::string> chosen;
    const nlohmann::json plan = nlohmann::json::parse(net.describe_plan(plan_format::json));
    for (const nlohmann::json& choice : plan.at("choices")) chosen[choice.at("name")] = choice.at("chosen");
    return chosen;
}

} // namespace

TEST_CASE("each vendor's extensions describe its device") {
    if (!can_disguise()) return;
    const as_gpu disguise;
    as_gpu::answer(CL_DEVICE_MAX_COMPUTE_UNITS, cl_uint{96});
    as_gpu::answer(CL_DEVICE_WARP_SIZE_NV, cl_uint{32});
    as_gpu::answer(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, cl_uint{6});
    as_gpu::answer(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, cl_uint{1});
    as_gpu::answer(CL_DEVICE_WAVEFRONT_WIDTH_AMD, cl_uint{64});
    as_gpu::answer(CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL, cl_uint{16});
    const auto facts = [](const std::string& extensions) {
        const device_info found = disguised_with(extensions);
        return std::vector<uint64_t>{found.compute_units, found.sub_group_size, found.supports_sub_groups ? 1U : 0U,
                                     found.dot_product_width};
    };
    CHECK(facts("") == std::vector<uint64_t>{96, 0, 0, 0});
    CHECK(facts("cl_nv_device_attribute_query") == std::vector<uint64_t>{96, 32, 0, 4});
    CHECK(facts("cl_amd_device_attribute_query") == std::vector<uint64_t>{96, 64, 0, 0});
    CHECK(facts("cl_intel_subgroups cl_intel_device_attribute_query cl_khr_integer_dot_product") ==
          std::vector<uint64_t>{6, 16, 1, 4});
    CHECK(facts("cl_intel_subgroups") == std::vector<uint64_t>{12, 16, 1, 0});
}

TEST_CASE("a variant can be guarded by the size of a sub-group") {
    if (!can_disguise()) return;
    const as_gpu disguise;
    as_gpu::answer_text(CL_DEVICE_EXTENSIONS, "cl_amd_device_attribute_query");
    custom_gpu_primitive node =
        kernel("y", {"x"}, "kernel void k(global const float* x, global float* y) { *y = *x; }", layout::like(0));
    node.variants.resize(1);
    node.variants[0].name = "waves";
    node.variants[0].guard = "device(sub_group_size) == 64 && !device(supports_f16) && device(float_vector_width) > 0";
    for (const cl_uint width : {32, 64}) {
        as_gpu::answer(CL_DEVICE_WAVEFRONT_WIDTH_AMD, width);
        const network net(engine({.device = "Disguised"}), topology(input_layout("x", f32({1})), node));
        CHECK(choices_in(net).at("variant") == (width == 64 ? "waves" : "general"));
    }
}

TEST_CASE("a deep product of few tiles gives each of 128 units a group, and the same bits in every run") {
    if (!can_disguise()) return;
    const as_gpu disguise;
    as_gpu::answer(CL_DEVICE_MAX_COMPUTE_UNITS, cl_uint{128});
    const engine owner({.device = "Disguised"});
    constexpr size_t rows = 49;
    constexpr size_t depth = 2300;
    constexpr size_t columns = 260;
    const floats a = random_floats(rows * depth, 1);
    const floats b = random_floats(depth * columns, 2);
    network net(owner, product_of(rows, depth, columns));
    const named_memories inputs{{"a", tensor(f32({rows, depth}), a, owner)},
                                {"b", tensor(f32({depth, columns}), b, owner)}};
    const floats y = run(net, {"y"}, inputs, owner).at("y").read<float>();
    CHECK(run(net, {"y"}, inputs, owner).at("y").read<float>() == y);
    double worst = 0;
    double squares = 0;
    for (size_t i = 0; i < y.size(); ++i) {
        double expected = 0;
        for (size_t k = 0; k < depth; ++k)
            expected += double{a[i / columns * depth + k]} * b[k * columns + i % columns];
        worst = std::max(std::abs(y[i] - expected), worst);
        squares += expected * expected;
    }
    // As in the table of built-ins.
    CHECK(worst < 4e-6 * std::sqrt(squares / static_cast<double>(y.size())));
    const nlohmann::json first = nlohmann::json::parse(net.describe_plan(plan_format::json)).at("kernels").at(0);
    CHECK(first.at("gws")[0].get<size_t>() / first.at("lws")[0].get<size_t>() >= 128);
}

TEST_CASE("a calibration serves every shape, on its own device") {
    if (!can_disguise()) return;
    const as_gpu disguise;
    as_gpu::answer(CL_DEVICE_MAX_COMPUTE_UNITS, cl_uint{16});
    const scratch_folder folder;
    const engine owner({.device = "Disguised", .tuning_file = folder.path("tuning.jsonl")});
    const auto choice_for = [&](const engine& device, int64_t side, const std::string& name) {
        return choices_in(network(device, product_of(side, 640, side + 4), {.kernel_style = kernel_style::gpu}))
            .at(name);
    };
    CHECK(choice_for(owner, 1000, "gemm_tile") == "128");
    CHECK(choice_for(owner, 60, "gemm_split") == "on");
    store_calibration(owner, {"gemm_tile=64", "gemm_split=finer", "from_a_later_release=1"});
    for (const int64_t side : {1000, 2000}) CHECK(choice_for(owner, side, "gemm_tile") == "64");
    CHECK(choice_for(owner, 1000, "gemm_split") == "off");
    CHECK(choice_for(owner, 60, "gemm_split") == "finer");
    CHECK(choice_for(owner, 20, "gemm_tile") == "32");
    CHECK(choice_for(engine({.device = "cpu", .tuning_file = folder.path("tuning.jsonl")}), 1000, "gemm_tile") ==
          "128");
    store_calibration(owner, {});
    CHECK(choice_for(owner, 1000, "gemm_tile") == "128");
    check_fails([&] { store_calibration(owner, {"gemm_tile"}); }, {"NAME=OPTION"});
}

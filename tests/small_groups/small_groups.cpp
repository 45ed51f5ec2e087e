// These run under layer.cpp, where a kernel can have 24 work-items in a group.
#include "job.hpp"

#include <cmath>
#include <numeric>

using namespace clgraft;
using namespace test;

namespace {

/// Its result is the size of its group.
topology reporting_group(const expr& local_size) {
    custom_gpu_primitive node = kernel("y", {"x"}, unary("get_local_size(0)"), f32({4096}));
    node.gws = {4096};
    node.lws = {local_size};
    return {input_layout("x", f32({4096})), node};
}

floats groups_of(const topology& graph) {
    return run(graph, {{"x", tensor(f32({4096}), floats(4096))}}).at("y").read<float>();
}

/// In the GPU style each of its kernels would like a larger group, and one of them runs when the plan is made.
struct layer_job : job {
    layer_job() {
        const floats weights = random_floats(2 * 40);
        save(topology(input_layout("x", f32({"N", 2})), data("w", f32({2, 40}), weights),
                      elementwise("halved", {"w"}, "x0 / 2"), gemm("product", {"x", "halved"}),
                      softmax("y", {"product"})));
        floats expected;
        for (const float first : {1.0F, 3.0F}) {
            std::vector<double> powers;
            for (size_t i = 0; i < 40; ++i)
                powers.push_back(std::exp((double{first} * weights[i] + double{first + 1} * weights[40 + i]) / 2));
            const double total = std::accumulate(powers.begin(), powers.end(), 0.0);
            for (const double power : powers) expected.push_back(static_cast<float>(power / total));
        }
        save_npy(path("y.npy"), {f32({2, 40}), blob::copy_of(expected)});
    }

    json run_in_gpu_style(const std::string& file) const {
        return report({"run", file, "-i", "x.npy", "--expect", "y=y.npy", "--kernel-style", "gpu"});
    }
};

} // namespace

TEST_CASE("a kernel that sizes its group by the device's limit gets the largest power of two that fits") {
    CHECK(groups_of(reporting_group("min(device(max_work_group_size), 256)")) == floats(4096, 16));
}

TEST_CASE("a fixed local size stays as it is, or is refused") {
    CHECK(groups_of(reporting_group(8)) == floats(4096, 8));
    check_fails([] { groups_of(reporting_group(32)); }, {"\"y\"", "32 work-items", "can have 24"});
}

TEST_CASE("built-ins fall back to groups that fit, from the cache and in the lowered topology too") {
    const layer_job work;
    CHECK(work.run_in_gpu_style("net.json").at("cache").at("compiles") > 0);
    CHECK(work.run_in_gpu_style("net.json").at("cache").at("compiles") == 0);
    const process_result lowered = work.run({"plan", "net.json", "-i", "x.npy", "--kernel-style", "gpu", "--lowered"});
    REQUIRE(lowered.code == 0);
    work.write("lowered.json", lowered.out);
    work.run_in_gpu_style("lowered.json");
}

TEST_CASE("the tuner searches within a kernel's own limit") {
    const layer_job work;
    const json report =
        work.report({"tune", "net.json", "-i", "x.npy", "--kernel-style", "gpu", "--choose", "gemm=own"},
                    {"CLGRAFT_TUNING=" + work.path("tuning.jsonl")});
    REQUIRE(report.at("nodes").size() == 2);
    for (const json& node : report.at("nodes")) {
        INFO(node.dump());
        CHECK(node.at("complete") == true);
        for (const json& candidate : node.at("candidates")) CHECK(candidate.contains("ms"));
    }
}

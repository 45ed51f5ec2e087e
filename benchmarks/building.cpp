// The cost of getting to a first result. Every turn is a new process, so nothing is left of an earlier one.
#include "compare.hpp"

#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <filesystem>

namespace {

using namespace clgraft;
namespace fs = std::filesystem;

const layout small(data_type::f32, {64});

/// A chain that uses `distinct` different kernels in turn.
topology chain(int length, int distinct) {
    topology graph;
    graph.add(input_layout("0", small));
    for (int i = 1; i <= length; ++i) {
        const std::string body = fmt::format("y[i] = x[i] * 0.5f + {};", i % distinct);
        custom_gpu_primitive node(
            std::to_string(i), {std::to_string(i - 1)},
            {"kernel void k(global const float* x, global float* y) { int i = get_global_id(0);", body, "}"}, "k",
            {arg::input(0), arg::output(0)}, "", small);
        node.cuda_code = {
            "__global__ void k(const float* x, float* y) { int i = blockIdx.x * blockDim.x + threadIdx.x;", body, "}"};
        graph.add(node);
    }
    return graph;
}

double first_result(const std::string& cache_dir) {
    const engine device(engine_config{.cache_dir = cache_dir});
    // Kept past the timing, since its end writes the cache.
    std::optional<network> net;
    return bench::timed("",
                        [&] {
                            net.emplace(device, chain(20, 20));
                            net->set_input_data("0", memory::allocate(device, small));
                            net->enqueue().wait();
                        })
        .measure();
}

void warm_against_cold(benchmark::State& state) {
    const fs::path root = fs::temp_directory_path() / fmt::format("clgraft-benchmark-{}", getpid());
    const auto turn = [&](bool cold) {
        fs::remove_all(cold ? root : root / "driver");
        fs::create_directories(root / "driver");
        return bench::run_child("first_result", root / "clgraft",
                                {"POCL_CACHE_DIR=" + (root / "driver").string(), "CUDA_CACHE_DISABLE=1"});
    };
    bench::compare(state, {"cold_ms", [&] { return turn(true); }}, {"warm_ms", [&] { return turn(false); }});
    fs::remove_all(root);
}

double heap_mib() {
    const struct mallinfo2 heap = mallinfo2();
    return static_cast<double>(heap.uordblks + heap.hblkhd) / (1 << 20);
}

/// From an empty topology to a prepared network, with the one kernel already compiled.
double build_cost(const std::string& length, bool as_memory) {
    const engine device = bench::open_engine();
    network(device, chain(1, 1)).prepare();
    const double heap_before = heap_mib();
    std::optional<topology> graph;
    std::optional<network> net;
    const double time = bench::timed("", [&] {
                            graph = chain(std::stoi(length), 1);
                            net.emplace(device, *graph).prepare();
                        }).measure();
    return as_memory ? heap_mib() - heap_before : time;
}

bool add_scaling(const std::string& task, const std::string& unit, int turns, bool as_memory) {
    const auto with_nodes = [=](const std::string& length) {
        return bench::side{fmt::format("nodes_{}_{}", length, unit), [=] { return bench::run_child(task, length); }};
    };
    return bench::add_child_task(task, [=](const std::string& length) { return build_cost(length, as_memory); }) &&
           bench::add(task, turns,
                      [=](benchmark::State& state) { bench::compare(state, with_nodes("10000"), with_nodes("1000")); });
}

const bool building_registered = bench::add_child_task("first_result", first_result) &&
                                 bench::add("first_result_of_20_kernels", 3, warm_against_cold) &&
                                 add_scaling("build_time", "ms", 41, false) &&
                                 add_scaling("build_memory", "mib", 1, true);

} // namespace

// Each OpenCL call of a whole job fails in turn.
#include "branches.hpp"
#include "failing_layer.hpp"

#include <optional>
#include <set>

using namespace clgraft;
using namespace test;

namespace {

/// A step that fails must say why, and must work when it is tried again with the same handles.
void attempt(const std::function<void()>& step) {
    try {
        step();
    } catch (const error& failure) {
        INFO(failing_layer::failed_call() << ": " << failure.what());
        REQUIRE(!failing_layer::failed_call().empty());
        CHECK((failure.code() == status::device_failed || failure.code() == status::no_device));
        step();
    }
}

void run_job(const engine_config& config, const program_options& options) {
    const floats x{1, -2, 3, 4, 5, -6};
    std::optional<engine> device;
    std::optional<network> net;
    attempt([&] { device.emplace(config); });
    attempt([&] { net.emplace(program(*device, branches(), options), network_config{.profiling = !options.check}); });
    attempt([&] { net->set_input_data("x", memory::from(*device, f32({2, 3}), x)); });
    for (int run = 0; run < 2; ++run) {
        attempt([&] {
            const event done = net->enqueue();
            // Catch2 would keep an exception from inside a CHECK.
            const size_t launches = options.check ? 3 : done.profile().size();
            const floats y = net->get_output("y").read<float>();
            CHECK(launches == 3);
            CHECK(y == branches_of(x));
            if (options.check) CHECK(net->get_check_report().findings.empty());
        });
    }
}

std::set<std::string> fail_in_turn(const std::function<void()>& job) {
    job();
    const long before = failing_layer::references();
    std::set<std::string> failed;
    for (long number = 1;; ++number) {
        failing_layer::fail_call(number);
        job();
        const std::string name = failing_layer::failed_call();
        failing_layer::fail_call(0);
        INFO("call " << number << ", " << name);
        REQUIRE(failing_layer::references() == before);
        if (name.empty()) return failed;
        failed.insert(name);
    }
}

} // namespace

TEST_CASE("any OpenCL call may fail, with no leak, and the next try works") {
    static_cast<void>(list_devices());
    if (!failing_layer::is_active()) return skip("the OpenCL loader did not take the layer in $OPENCL_LAYERS");
    const scratch_folder cache;
    SECTION("from source") {
        const auto failed = fail_in_turn([] { run_job({.disk_cache = false}, {.streams = 2}); });
        for (const char* name : {"clCreateContext", "clBuildProgram", "clGetKernelArgInfo", "clCreateBuffer",
                                 "clEnqueueNDRangeKernel", "clEnqueueBarrierWithWaitList", "clWaitForEvents"})
            CHECK(failed.contains(name));
    }
    SECTION("from the cache") {
        CHECK(fail_in_turn([&] { run_job({.cache_dir = cache.path()}, {}); }).contains("clCreateProgramWithBinary"));
    }
    SECTION("checked, which maps its buffers as a GPU's are") {
        failing_layer::claim_own_memory(true);
        const auto failed = fail_in_turn([&] { run_job({.cache_dir = cache.path()}, {.check = true}); });
        failing_layer::claim_own_memory(false);
        for (const char* name : {"clCreateSubBuffer", "clEnqueueMapBuffer", "clEnqueueUnmapMemObject"})
            CHECK(failed.contains(name));
    }
}

// What the backend asks of the driver.
#include "cuda_support.hpp"
#include "process.hpp"
#include "recording.hpp"

#include <cuda.h>

#include <future>

using namespace clgraft;
using namespace test;

namespace {

/// An application that uses CUDA itself. When it ends, the engine must have broken no rule and left nothing behind.
struct application {
    explicit application(int device = 0) : ordinal(device) {
        recording::take();
        cuDevicePrimaryCtxRetain(&context, ordinal);
        cuCtxPushCurrent(context);
        cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
        cuMemAlloc(&storage, 4096);
    }
    application(const application&) = delete;
    application& operator=(const application&) = delete;

    ~application() {
        CUcontext popped = nullptr;
        cuMemFree(storage);
        cuStreamDestroy(stream);
        cuCtxPopCurrent(&popped);
        cuDevicePrimaryCtxRelease(ordinal);
        CHECK(popped == context);
        CHECK(recording::live_objects() == objects_before);
        take();
    }

    static recording::history take() {
        recording::history seen = recording::take();
        CAPTURE(seen.faults);
        CHECK(seen.faults.empty());
        return seen;
    }

    float* pointer() const { return reinterpret_cast<float*>(storage); }

    size_t objects_before = recording::live_objects();
    int ordinal;
    CUcontext context = nullptr;
    CUstream stream = nullptr;
    CUdeviceptr storage = 0;
};

topology affine_of(int64_t count) { return {input_layout("x", f32({count})), cuda_affine("y", "x")}; }

process_result run_cli(const std::vector<std::string>& words, const std::vector<std::string>& environment) {
    std::vector<std::string> command{built_path("clgraft")};
    command.insert(command.end(), words.begin(), words.end());
    return process(command, environment).wait();
}

constexpr std::string_view gelu_model = R"({"version": 1, "nodes": [
    {"id": "x", "type": "input_layout", "layout": {"data_type": "f32", "shape": [5]}},
    {"id": "y", "type": "gelu", "inputs": ["x"]}]})";

} // namespace

TEST_CASE("a run on the caller's stream and pointers only enqueues") {
    const application caller;
    CUstream stream = GENERATE(0, 1) == 0 ? caller.stream : CU_STREAM_LEGACY;
    const bool of_engine = GENERATE(true, false);
    const engine device(engine_config{.device = "cuda", .native_queue = of_engine ? stream : nullptr});
    CHECK(device.native().context == caller.context);
    network net(program(device, affine_of(100)), {.native_queue = of_engine ? nullptr : stream});
    net.set_input_data("x", memory::wrap_native(device, f32({100}), caller.pointer()));
    net.set_output_memory("y", memory::wrap_native(device, f32({100}), caller.pointer() + 100));
    net.prepare();

    const floats x = random_floats(100);
    floats y(100);
    cuMemcpyHtoDAsync(caller.storage, x.data(), 400, stream);
    application::take();
    net.enqueue();
    recording::history seen = application::take();
    cuMemcpyDtoHAsync(y.data(), caller.storage + 400, 400, stream);
    cuStreamSynchronize(stream);

    check_close(y, mapped(x, [](double value) { return 2 * value + 1; }), 1e-6, 1e-6);
    std::erase_if(seen.calls, [](const std::string& call) { return call.starts_with("cuCtx"); });
    CHECK(seen.calls == std::vector<std::string>{"cuLaunchKernel", "cuEventCreate", "cuEventRecord"});
    CHECK(seen.launches.at(0).stream == stream);
}

TEST_CASE("a run waits on the device for the caller's event") {
    const application caller;
    const engine device;
    network net(device, affine_of(4));
    net.set_input_data("x", memory::wrap_native(device, f32({4}), caller.pointer()));
    const floats x{1, 2, 3, 4};
    CUevent written = nullptr;
    cuEventCreate(&written, CU_EVENT_DISABLE_TIMING);
    cuMemcpyHtoDAsync(caller.storage, x.data(), 16, caller.stream);
    cuEventRecord(written, caller.stream);
    const event done = net.enqueue({event::wrap_native(device, written)});
    CHECK(!done.is_complete());
    CHECK(net.get_output("y").read<float>() == floats{3, 5, 7, 9});
    CHECK(cuEventDestroy(written) == CUDA_SUCCESS);
}

TEST_CASE("the caller's current context is kept, and another device's objects are refused") {
    const application caller(1);
    const engine device;
    network net(program(device, affine_of(4), {.streams = 2}), {.profiling = true});
    net.set_input_data("x", tensor(f32({4}), floats{1, 2, 3, 4}, device));
    CHECK(net.enqueue().profile().size() == 1);
    const auto context_after_a_run = [&] {
        net.enqueue().wait();
        CUcontext current = nullptr;
        cuCtxGetCurrent(&current);
        return current;
    };
    CHECK(context_after_a_run() == caller.context);
    CHECK(std::async(std::launch::async, context_after_a_run).get() == nullptr);
    check_fails([&] { memory::wrap_native(device, f32({4}), caller.pointer()); }, {"cuda:1", "cuda:0"});
    check_fails([&] { engine(engine_config{.device = "cuda", .native_queue = caller.stream}); }, {"primary context"});
    check_fails([&] { engine(engine_config{.device = "cuda", .native_context = caller.context}); }, {"OpenCL alone"});
}

TEST_CASE("the per-thread stream serves its own thread alone") {
    const application caller;
    const engine device;
    network net(program(device, affine_of(2)), {.native_queue = CU_STREAM_PER_THREAD});
    net.set_input_data("x", tensor(f32({2}), floats{1, 2}, device));
    CHECK(net.execute().at("y").get_memory().read<float>() == floats{3, 5});
    check_fails([&] { std::async(std::launch::async, [&] { net.enqueue(); }).get(); }, {"CU_STREAM_PER_THREAD"});
}

TEST_CASE("work sizes become a grid of blocks") {
    using triple = std::array<unsigned, 3>;
    const application caller;
    const engine device;
    const auto check = [&](const expr_list& gws, const expr_list& lws, const triple& grid, const triple& block) {
        run(alone(cuda_kernel("y", {}, "__global__ void k(float*) {}", {arg::output(0)}, f32({1}), gws, lws)), {}, {},
            device);
        const recording::launch seen = application::take().launches.at(0);
        CHECK(seen.grid == grid);
        CHECK(seen.block == block);
        CHECK(seen.shared_bytes == 0);
    };
    check({12, 10, 6}, {4, 5, 2}, {3, 2, 3}, {4, 5, 2});
    check({4096}, {}, {16, 1, 1}, {256, 1, 1});
    check({1000}, {}, {4, 1, 1}, {250, 1, 1});
    check({1031}, {}, {1031, 1, 1}, {1, 1, 1});
    check({4, 512}, {}, {1, 8, 1}, {4, 64, 1});

    run({input_layout("x", f32({1025})), gelu("y", "x")}, {{"x", memory::allocate(device, f32({1025}))}}, {}, device);
    const recording::launch packed = application::take().launches.at(0);
    CHECK(packed.grid[0] == (1025 - 1) / (4 * packed.block[0]) + 1);
}

TEST_CASE("the driver's failures are reported, and leave the network usable") {
    const application caller;
    const engine device;
    recording::fail_next("cuMemAlloc", CUDA_ERROR_OUT_OF_MEMORY);
    check_fails([&] { memory::allocate(device, f32({5})); }, {"20 bytes", "OUT_OF_MEMORY"}, status::out_of_memory);
    network net(program(device, affine_of(2)), {.profiling = true});
    net.set_input_data("x", tensor(f32({2}), floats{1, 2}, device));
    for (const char* call : {"cuLaunchKernel", "cuEventRecord", "cuEventSynchronize"}) {
        recording::fail_next(call, CUDA_ERROR_ILLEGAL_ADDRESS);
        check_fails([&] { net.enqueue().wait(); }, {"ILLEGAL_ADDRESS"}, status::device_failed);
    }
    CHECK(net.execute().at("y").get_memory().read<float>() == floats{3, 5});
}

TEST_CASE("CUDA is left alone while OpenCL has the device") {
    recording::take();
    CHECK(engine(engine_config{.device = "opencl"}).device().backend == backend::opencl);
    CHECK(recording::take().calls.empty());
    const std::vector<device_info> all = list_devices();
    CHECK(all.front().backend == backend::opencl);
    CHECK(engine(engine_config{.device = "future"}).device().index == all.size() - 1);
}

TEST_CASE("the command finds CUDA, or says why not") {
    const scratch_folder folder;
    const std::vector<std::string> plan{"plan", folder.write("gelu.json", gelu_model)};
    const std::string cold = "CLGRAFT_CACHE_DIR=" + folder.path("cache");
    const std::string no_opencl = "OCL_ICD_VENDORS=" + folder.path("none.so");
    check_contains(run_cli({"devices"}, {no_opencl, "CLGRAFT_DEVICE="}).out, {"0: Recording GPU (default)"});

    const process_result hidden = run_cli(plan, {"CUDA_VISIBLE_DEVICES="});
    CHECK(hidden.code == 3);
    check_contains(hidden.err, {"no CUDA device", "CUDA_ERROR_NO_DEVICE", "The devices are"});
    check_contains(run_cli({"devices"}, {no_opencl, "CUDA_VISIBLE_DEVICES="}).err,
                   {"no OpenCL device", "no CUDA device"});
    check_contains(run_cli(plan, {cold, "CLGRAFT_NVRTC=" + folder.path("none.so")}).err,
                   {"NVRTC cannot be loaded", "none.so"});

    const std::string toolkit = std::filesystem::path(REAL_NVRTC).parent_path().parent_path();
    const process_result found = run_cli(plan, {cold, "CLGRAFT_NVRTC=", "CUDA_HOME=" + toolkit});
    INFO(found.err);
    CHECK(found.code == 0);
}

TEST_CASE("an old device gets the NVRTC that still serves it") {
    const std::filesystem::path oldest = OLDEST_NVRTC;
    if (!std::filesystem::exists(oldest)) return skip("it needs NVRTC 11, which scripts/setup-cuda fetches");
    const scratch_folder folder;
    const std::vector<std::string> plan{"plan", folder.write("gelu.json", gelu_model)};
    const std::string toolkit = std::filesystem::path(REAL_NVRTC).parent_path().parent_path();
    // Release 12 dropped sm_37.
    std::vector<std::string> environment{"CLGRAFT_CACHE_DIR=" + folder.path("cache"), "RECORDING_ARCHITECTURE=37",
                                         "CUDA_HOME=" + toolkit, "CLGRAFT_NVRTC=" REAL_NVRTC};
    if (CUDA_VERSION >= 12000) check_contains(run_cli(plan, environment).err, {"cannot compile for sm_37"});
    environment.back() = "CLGRAFT_NVRTC=";
    environment.push_back("CUDA_PATH=" + oldest.parent_path().parent_path().string());
    const process_result found = run_cli(plan, environment);
    INFO(found.err);
    CHECK(found.code == 0);
}

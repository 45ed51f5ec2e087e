// The CUDA provider's operators, between a mock of ONNX Runtime and the recording driver.
#include "gelu_reference.hpp"
#include "mock_runtime.hpp"
#include "recording.hpp"
#include "support.hpp"

#include <cuda.h>

#include <cmath>
#include <future>

using namespace test;

namespace {

/// What ONNX Runtime would own: a stream and the tensors.
class provider {
public:
    explicit provider(int device = 0) : device_(device) {
        cuInit(0);
        cuDevicePrimaryCtxRetain(&context_, device_);
        cuCtxPushCurrent(context_);
        cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    }
    provider(const provider&) = delete;
    provider& operator=(const provider&) = delete;

    ~provider() {
        for (const CUdeviceptr buffer : buffers_) cuMemFree(buffer);
        cuStreamDestroy(stream);
        cuCtxPopCurrent(&context_);
        cuDevicePrimaryCtxRelease(device_);
        CHECK(recording::take().faults.empty());
    }

    /// The values arrive in the order of `on`, so a kernel on another stream would not find them.
    OrtValue upload(std::vector<int64_t> shape, const floats& values, CUstream on) {
        CUdeviceptr& buffer = buffers_.emplace_back();
        cuMemAlloc(&buffer, values.size() * sizeof(float));
        cuMemcpyHtoDAsync(buffer, kept_.emplace_back(values).data(), values.size() * sizeof(float), on);
        return {std::move(shape), reinterpret_cast<void*>(buffer), device_};
    }

    OrtValue poisoned(size_t count, CUstream on) { return upload({}, floats(count, NAN), on); }

    static floats download(const OrtValue& value, size_t count, CUstream on) {
        floats values(count);
        cuMemcpyDtoHAsync(values.data(), reinterpret_cast<CUdeviceptr>(value.data), count * sizeof(float), on);
        cuStreamSynchronize(on);
        return values;
    }

    CUstream stream = nullptr;

private:
    int device_;
    CUcontext context_ = nullptr;
    std::vector<CUdeviceptr> buffers_;
    std::vector<floats> kept_;
};

/// Computes, and checks that this made one launch on the stream, with no copy, allocation or wait.
recording::history check_only_launches(const mock::cuda_node& node, OrtKernelContext& run) {
    CHECK(recording::take().faults.empty());
    node.compute(run);
    recording::history seen = recording::take();
    CHECK(seen.faults.empty());
    for (const std::string& call : seen.calls) {
        CAPTURE(call);
        CHECK(!call.starts_with("cuMem"));
        CHECK(call.find("Synchronize") == std::string::npos);
        CHECK(call.find("Wait") == std::string::npos);
    }
    REQUIRE(seen.launches.size() == 1);
    CHECK(seen.launches[0].stream == (run.stream != nullptr ? run.stream : CU_STREAM_LEGACY));
    return seen;
}

std::vector<double> gelu_of(const floats& x) {
    std::vector<double> y;
    for (const double value : x) y.push_back(0.5 * value * std::erfc(-value / std::sqrt(2.0)));
    return y;
}

const std::string split = R"json({
    "cuda_code": ["__global__ void k(const float* a, const float* b, float* sum, float* rest, int n) {",
                  "    const int i = blockIdx.x * blockDim.x + threadIdx.x;",
                  "    sum[i] = a[i] + b[i];",
                  "    rest[n - 1 - i] = a[i] - b[i];",
                  "}"],
    "kernel_entry_point": "k",
    "kernel_arguments": [{"input": 0}, {"input": 1}, {"output": 0}, {"output": 1}, {"i32": "count(0)"}],
    "output_layouts": [{"like": 0}, {"data_type": "f32", "shape": ["count(0)"]}]})json";

} // namespace

TEST_CASE("CustomGelu only launches, on the stream of each run") {
    provider first;
    provider second;
    const mock::cuda_node node("CustomGelu");
    int64_t rows = 3;
    for (CUstream stream : {first.stream, second.stream, CUstream{}, first.stream}) {
        const bool is_first_run = rows == 3;
        rows = 2 * rows + 1;
        const floats x = random_floats(rows * 37, rows);
        CUstream order = stream != nullptr ? stream : CU_STREAM_LEGACY;
        OrtKernelContext run{{first.upload({rows, 37}, x, order)}, {first.poisoned(x.size(), order)}, stream};
        const recording::history seen = check_only_launches(node, run);
        CHECK((is_first_run || seen.compilations.empty()));
        CHECK(run.outputs[0].shape == std::vector<int64_t>{rows, 37});
        check_close(provider::download(run.outputs[0], x.size(), order), gelu_of(x), 1e-6, gelu_rtol);
    }
}

TEST_CASE("CustomKernel feeds CustomGelu with nothing between their launches") {
    provider host;
    const mock::cuda_node kernel("CustomKernel", {2, 2, split});
    const mock::cuda_node gelu("CustomGelu");
    for (const int64_t rows : {5, 12}) {
        const size_t count = rows * 3;
        const floats a = random_floats(count, 1);
        const floats b = random_floats(count, 2);
        OrtKernelContext first{{host.upload({rows, 3}, a, host.stream), host.upload({rows, 3}, b, host.stream)},
                               {host.poisoned(count, host.stream), host.poisoned(count, host.stream)},
                               host.stream};
        OrtKernelContext second{{}, {host.poisoned(count, host.stream)}, host.stream};
        check_only_launches(kernel, first);
        second.inputs = {first.outputs[0]};
        check_only_launches(gelu, second);

        floats sum;
        std::vector<double> rest;
        for (size_t i = 0; i < count; ++i) {
            sum.push_back(a[i] + b[i]);
            rest.insert(rest.begin(), a[i] - b[i]);
        }
        CHECK(first.outputs[1].shape == std::vector<int64_t>{rows * 3});
        check_close(provider::download(second.outputs[0], count, host.stream), gelu_of(sum), 1e-6, gelu_rtol);
        check_close(provider::download(first.outputs[1], count, host.stream), rest, 0, 0);
    }
}

TEST_CASE("threads with no current context share a node, and its end frees what it made") {
    std::array<provider, 4> hosts;
    const auto run_all = [&] {
        const mock::cuda_node node("CustomGelu");
        std::vector<OrtKernelContext> runs;
        for (provider& host : hosts) {
            runs.push_back({{host.upload({99}, random_floats(99, runs.size()), host.stream)},
                            {host.poisoned(99, host.stream)},
                            host.stream});
        }
        const size_t objects = recording::live_objects();
        std::vector<std::future<void>> threads;
        for (OrtKernelContext& run : runs) {
            threads.push_back(std::async(std::launch::async, [&] {
                for (int i = 0; i < 20; ++i) node.compute(run);
            }));
        }
        for (size_t i = 0; i < runs.size(); ++i) {
            threads[i].get();
            check_close(provider::download(runs[i].outputs[0], 99, hosts[i].stream), gelu_of(random_floats(99, i)),
                        1e-6, gelu_rtol);
        }
        return objects;
    };
    // The engine and its programs stay.
    run_all();
    const size_t before = run_all();
    CHECK(recording::live_objects() == before);
}

TEST_CASE("an empty tensor launches and allocates nothing") {
    provider host;
    OrtKernelContext run{{{{0, 3}}}, {{}}, host.stream};
    recording::take();
    mock::cuda_node("CustomGelu").compute(run);
    CHECK(run.outputs[0].shape == std::vector<int64_t>{0, 3});
    const recording::history seen = recording::take();
    CHECK(seen.launches.empty());
    CHECK(std::count(seen.calls.begin(), seen.calls.end(), "cuMemAlloc") == 0);
}

TEST_CASE("the device is that of the tensors, or of the stream where there is no input") {
    const std::string ramp = R"({"cuda_code": "__global__ void k(float* y) {}", "kernel_entry_point": "k",
        "kernel_arguments": [{"output": 0}], "output_layouts": [{"data_type": "f32", "shape": [0]}]})";
    provider host(1);
    OrtKernelContext run{{{{0}, nullptr, 1}}, {{{}, nullptr, 1}}, host.stream, 1};
    // The engine of device 0 would refuse this stream.
    CHECK_NOTHROW(mock::cuda_node("CustomGelu").compute(run));
    run.inputs.clear();
    const mock::cuda_node node("CustomKernel", {0, 1, ramp});
    CHECK_NOTHROW(node.compute(run));
    run.outputs[0].device = 0;
    CHECK_THROWS_WITH(node.compute(run), "clgraft: node \"mine\": output 0 is on CUDA device 0, not 1");
}

TEST_CASE("a failure becomes a status, and the node runs again") {
    provider host;
    const floats x = random_floats(8);
    OrtKernelContext run{{host.upload({8}, x, host.stream)}, {host.poisoned(8, host.stream)}, host.stream};
    const auto failure_of = [&](const mock::cuda_node& node) -> std::string {
        try {
            node.compute(run);
        } catch (const std::runtime_error& failure) {
            return failure.what();
        }
        return {};
    };
    const std::string opencl_only = R"({"kernels_code": "kernel void k(global float* y) {}", "kernel_entry_point": "k",
        "kernel_arguments": [{"output": 0}], "output_layouts": [{"like": 0}]})";
    check_contains(failure_of(mock::cuda_node("CustomKernel", {1, 1, opencl_only})), {"mine", "cuda_code"});

    const mock::cuda_node gelu("CustomGelu");
    recording::fail_next("cuLaunchKernel", CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    check_contains(failure_of(gelu), {"mine"});
    check_only_launches(gelu, run);
    check_close(provider::download(run.outputs[0], 8, host.stream), gelu_of(x), 1e-6, gelu_rtol);
}

#include "native.hpp"

#include <dlfcn.h>

#include <cstdlib>

namespace bench {
namespace {

using namespace clgraft;

template <class... Arguments>
void call(void* library, const char* symbol, Arguments... arguments) {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, symbol));
    if (function == nullptr || function(arguments...) != 0) throw std::runtime_error(std::string(symbol) + " failed");
}

void* driver() {
    static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
    return library;
}

/// Runs the work in the engine's context, and waits for its stream.
void in_context(const engine& device, const std::function<void(void* stream)>& work) {
    const clgraft_native_handles native = device.native();
    void* popped = nullptr;
    call(driver(), "cuCtxPushCurrent_v2", native.context);
    work(native.queue);
    call(driver(), "cuStreamSynchronize", native.queue);
    call(driver(), "cuCtxPopCurrent_v2", &popped);
}

} // namespace

side per_pass(const std::string& name, const engine& device, const std::function<void(int)>& work) {
    const int passes = device.device().type == device_type::cpu ? 1 : 10;
    const side whole = timed(name, [=] { work(passes); });
    return {whole.name, [=] { return whole.measure() / passes; }};
}

side network_side(const std::string& name, const engine& device, network net) {
    return per_pass(name, device, [net = std::move(net)](int passes) mutable {
        for (int i = 1; i < passes; ++i) net.enqueue();
        net.enqueue().wait();
    });
}

side pytorch(const engine& device, const std::string& work, int64_t size) {
    const device_info info = device.device();
    const bool is_cuda = info.backend == backend::cuda;
    if (!is_cuda && info.type != device_type::cpu && info.platform.find("NVIDIA") == std::string::npos)
        throw std::runtime_error("skipped: PyTorch is compared on CPUs and NVIDIA's GPUs alone");
    // OpenCL does not tell which of several cards this is.
    const intptr_t ordinal = is_cuda ? reinterpret_cast<intptr_t>(device.native().device) : 0;
    const char* root = std::getenv("CLGRAFT_SOURCE_DIR");
    const child_result result = run_process(
        {"python3", std::string(root != nullptr ? root : ".") + "/benchmarks/pytorch.py",
         info.type == device_type::cpu ? "cpu" : "cuda:" + std::to_string(ordinal), work, std::to_string(size)});
    if (result.code == 77 || result.code == 127)
        throw std::runtime_error("skipped: it needs python3 with PyTorch for this device");
    if (result.code != 0) throw std::runtime_error("PyTorch's side failed");
    return {"pytorch_ms", [milliseconds = std::stod(result.printed)] { return milliseconds; }};
}

side cuda_copy(const engine& device, const memory& from, const memory& to) {
    return per_pass("memcpy", device, [=](int passes) {
        in_context(device, [&](void* stream) {
            for (int i = 0; i < passes; ++i)
                call(driver(), "cuMemcpyDtoDAsync_v2", to.native(), from.native(), from.get_layout().bytes(), stream);
        });
    });
}

side cublas_product(const engine& device, const memory& a, const memory& b, const memory& product) {
    void* library = dlopen("libcublas.so.13", RTLD_NOW);
    if (library == nullptr) library = dlopen("libcublas.so.12", RTLD_NOW);
    if (library == nullptr) throw std::runtime_error("skipped: it needs cuBLAS 12 or 13");
    void* handle = nullptr;
    in_context(device, [&](void* stream) {
        call(library, "cublasCreate_v2", &handle);
        call(library, "cublasSetStream_v2", handle, stream);
    });
    const auto n = static_cast<int>(a.get_layout().dims().front());
    return per_pass("cublas", device, [=](int passes) {
        const float one = 1;
        const float zero = 0;
        const int as_it_is = 0;
        in_context(device, [&](void* /*stream*/) {
            // Its matrices lie by columns, so the operands change places.
            for (int i = 0; i < passes; ++i)
                call(library, "cublasSgemm_v2", handle, as_it_is, as_it_is, n, n, n, &one, b.native(), n, a.native(), n,
                     &zero, product.native(), n);
        });
    });
}

engine open_engine(backend needed) {
    engine device = open_engine();
    if (device.device().backend != needed)
        throw std::runtime_error("skipped: it is for " + to_string(needed) + " devices");
    return device;
}

} // namespace bench

// GELU on a CUDA device against the driver's own copy, and against PyTorch.
#include "compare.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/wait.h>

#include <cstdio>

namespace {

using namespace clgraft;

constexpr int64_t cuda_count = int64_t{1} << 28;
/// Each side queues this many passes before it waits, so that the wait's own cost does not count.
constexpr int passes = 10;

template <class... Arguments>
void call_driver(const char* symbol, Arguments... arguments) {
    static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, symbol));
    if (function == nullptr || function(arguments...) != 0) throw std::runtime_error(std::string(symbol) + " failed");
}

/// A side that costs the milliseconds of one pass.
bench::side per_pass(const std::string& name, const std::function<void()>& all_passes) {
    const bench::side whole = bench::timed(name, all_passes);
    return {whole.name, [whole] { return whole.measure() / passes; }};
}

engine cuda_engine() {
    engine device = bench::open_engine();
    if (device.device().backend != backend::cuda) throw std::runtime_error("skipped: it needs a CUDA device");
    return device;
}

struct gelu_case {
    engine device = cuda_engine();
    layout described{data_type::f32, {cuda_count}};
    memory x = bench::random_tensor(device, described);
    memory y = memory::allocate(device, described);

    bench::side our_side() const {
        network net(device, {input_layout("x", described), gelu("y", "x")});
        net.set_input_data("x", x);
        net.set_output_memory("y", y);
        return per_pass("gelu", [net]() mutable {
            for (int i = 1; i < passes; ++i) net.enqueue();
            net.enqueue().wait();
        });
    }
};

void against_memcpy(benchmark::State& state) {
    const gelu_case shared;
    const clgraft_native_handles native = shared.device.native();
    const auto copies = [&] {
        void* popped = nullptr;
        call_driver("cuCtxPushCurrent_v2", native.context);
        for (int i = 0; i < passes; ++i)
            call_driver("cuMemcpyDtoDAsync_v2", shared.y.native(), shared.x.native(), shared.described.bytes(),
                        native.queue);
        call_driver("cuStreamSynchronize", native.queue);
        call_driver("cuCtxPopCurrent_v2", &popped);
    };
    bench::compare(state, per_pass("memcpy", copies), shared.our_side());
}

/// The median milliseconds of a pass, in a process of its own.
double time_pytorch(intptr_t ordinal) {
    const std::string command = fmt::format(R"(python3 -c '
import statistics, sys, time
try:
    import torch
except ImportError:
    sys.exit(77)
if not torch.cuda.is_available():
    sys.exit(77)
torch.cuda.set_device({0})
x = torch.rand({1}, device="cuda") * 8 - 4
def turn():
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range({2}):
        torch.nn.functional.gelu(x)
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1000 / {2}
print(statistics.median(turn() for _ in range(31)))')",
                                            ordinal, cuda_count, passes);
    FILE* child = popen(command.c_str(), "r");
    if (child == nullptr) throw std::runtime_error("cannot start a shell");
    std::array<char, 64> answer{};
    const bool answered = std::fgets(answer.data(), answer.size(), child) != nullptr;
    const int state = pclose(child);
    if (WEXITSTATUS(state) == 77 || WEXITSTATUS(state) == 127)
        throw std::runtime_error("skipped: it needs python3 with PyTorch for CUDA");
    if (state != 0 || !answered) throw std::runtime_error("PyTorch's side failed");
    return std::stod(answer.data());
}

void against_pytorch(benchmark::State& state) {
    // Starting PyTorch takes seconds, so its turns all come first.
    const double theirs = time_pytorch(reinterpret_cast<intptr_t>(cuda_engine().native().device));
    bench::compare(state, {"pytorch_ms", [theirs] { return theirs; }}, gelu_case().our_side());
}

const bool cuda_registered = bench::add("cuda_gelu_against_memcpy", 31, against_memcpy) &&
                             bench::add("cuda_gelu_against_pytorch", 31, against_pytorch);

} // namespace

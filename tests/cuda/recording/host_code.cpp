#include "image.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <ucontext.h>

#include <filesystem>
#include <fstream>
#include <functional>

namespace recording {
namespace {

/// As much of CUDA as the tests' kernels use.
constexpr std::string_view cuda_on_the_host = R"(
#include <math.h>
#define __CUDACC__
#define __global__
#define __device__
#define __shared__ static
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __int_as_float(bits) __builtin_bit_cast(float, (int)(bits))
#define __float_as_int(value) __builtin_bit_cast(int, (float)(value))
#define __expf expf
#define __logf logf
#define __sinf sinf
#define __cosf cosf
#define __fdividef(x, y) ((x) / (y))
#define rsqrtf(x) (1 / sqrtf(x))
struct uint3 { unsigned x, y, z; } threadIdx, blockIdx, blockDim, gridDim;
struct __align__(16) float4 { float x, y, z, w; };
void (*__syncthreads)();
template <class T> T __shfl_xor_sync(unsigned, T value, int span) {
    static T given[1024];
    if (blockDim.x % 32 != 0 || span >= 32) __builtin_trap();
    given[threadIdx.x] = value, __syncthreads();
    value = given[threadIdx.x ^ span], __syncthreads();
    return value;
}
__align__(16) unsigned char clgraft_shared_memory[1 << 18];
template <class T> T min(T a, T b) { return b < a || a != a ? b : a; }
template <class T> T max(T a, T b) { return b > a || a != a ? b : a; }
inline int atomicCAS(int* at, int from, int to) { const int old = *at; if (old == from) *at = to; return old; }
template <class T> T atomicAdd(T* sum, T value) { const T old = *sum; *sum += value; return old; }
template <class... A> void host_call(void (*kernel)(A...), void** next) {
    struct in_order { in_order(void (*kernel)(A...), A... values) { kernel(values...); } };
    in_order{kernel, *(A*)*next++...};
}
template <class... A> void host_sizes(void (*)(A...), size_t* next) { ((*next++ = sizeof(A)), ...); }
)";

void replace_all(std::string& text, std::string_view from, std::string_view to) {
    for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
        text.replace(at, from.size(), to);
}

std::string host_source(const image& compiled) {
    std::string text = compiled.source;
    replace_all(text, "extern __shared__", "extern");
    replace_all(text, R"(asm("cvt.f32.f16)", "value = __builtin_bit_cast(_Float16, bits); //");
    replace_all(text, R"(asm("cvt.rn.f16.f32)", "bits = __builtin_bit_cast(ushort, (_Float16)value); //");
    replace_all(text, R"(__asm__("dp4a.s32.s32)",
                "for (int i = 0; i < 32; i += 8) sum += (signed char)(x >> i) * (signed char)(y >> i); //");
    for (std::string option : compiled.options) {
        const size_t equals = option.find('=');
        if (!option.starts_with("-D")) continue;
        if (equals != std::string::npos) option[equals] = ' ';
        text.insert(0, fmt::format("#define {}{}\n", option.substr(2), equals == std::string::npos ? " 1" : ""));
    }
    for (const auto& [symbol, expression] : compiled.kernels) {
        text += fmt::format("\nextern \"C\" void call_{0}(void** host_values) {{ host_call({1}, host_values); }}"
                            "\nextern \"C\" void sizes_{0}(size_t* host_values) {{ host_sizes({1}, host_values); }}\n",
                            symbol, expression);
    }
    return std::string(cuda_on_the_host) + text;
}

using triple = std::array<unsigned, 3>;

triple place_of(size_t index, const triple& size) {
    return {static_cast<unsigned>(index % size[0]), static_cast<unsigned>(index / size[0] % size[1]),
            static_cast<unsigned>(index / size[0] / size[1])};
}

size_t count_of(const triple& size) { return size_t{size[0]} * size[1] * size[2]; }

/// Runs the threads of one block in turn, each as far as its next barrier. The driver's lock guards the statics.
class fibers {
public:
    static void barrier() { swapcontext(current_, &scheduler_); }

    static void run(const triple& block, triple& thread_index, const std::function<void()>& body) {
        constexpr size_t stack_bytes = 32768;
        const size_t count = count_of(block);
        const std::unique_ptr<char[]> stacks(new char[count * stack_bytes]);
        std::vector<ucontext_t> threads(count);
        std::vector<bool> ended(count);
        body_ = [&] {
            body();
            ended[current_ - threads.data()] = true;
        };
        for (size_t i = 0; i < count; ++i) prepare(threads[i], &stacks[i * stack_bytes], stack_bytes);
        while (ended != std::vector<bool>(count, true)) {
            for (size_t i = 0; i < count; ++i) {
                thread_index = place_of(i, block);
                if (!ended[i]) resume(threads[i]);
            }
        }
    }

private:
    static void prepare(ucontext_t& thread, char* stack, size_t bytes) {
        getcontext(&thread);
        thread.uc_stack = {stack, 0, bytes};
        thread.uc_link = &scheduler_;
        makecontext(
            &thread, [] { body_(); }, 0);
    }

    static void resume(ucontext_t& thread) {
        current_ = &thread;
        swapcontext(&scheduler_, current_);
    }

    static inline ucontext_t scheduler_;
    static inline ucontext_t* current_;
    static inline std::function<void()> body_;
};

} // namespace

host_code::host_code(const image& compiled)
    : has_barriers_(compiled.source.find("__syncthreads") != std::string::npos) {
    std::string folder = "/tmp/clgraft-host-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) throw std::runtime_error("cannot make a folder in /tmp");
    std::ofstream(folder + "/code.cpp") << host_source(compiled);
    const std::string command = fmt::format("'{0}' -std=c++17 -w -shared -fPIC -Wl,-Bsymbolic -fsanitize=alignment "
                                            "-fsanitize-undefined-trap-on-error -o {1}/code.so {1}/code.cpp",
                                            HOST_COMPILER, folder);
    void* library = std::system(command.c_str()) == 0 ? dlopen((folder + "/code.so").c_str(), RTLD_NOW) : nullptr;
    std::filesystem::remove_all(folder);
    if (library == nullptr) throw std::runtime_error("the kernel does not compile for the host");
    library_.reset(library, dlclose);
}

std::vector<std::string> host_code::capture(const std::string& symbol, void** parameters) const {
    std::array<size_t, 1024> sizes{};
    reinterpret_cast<void (*)(size_t*)>(dlsym(library_.get(), ("sizes_" + symbol).c_str()))(sizes.data());
    std::vector<std::string> values;
    for (size_t i = 0; sizes.at(i) != 0; ++i) values.emplace_back(static_cast<const char*>(parameters[i]), sizes[i]);
    return values;
}

void host_code::run(const launch& shape, std::vector<std::string> arguments) const {
    const auto find = [&](const std::string& name) { return dlsym(library_.get(), name.c_str()); };
    std::vector<void*> pointers;
    for (std::string& value : arguments) pointers.push_back(value.data());
    const auto call = reinterpret_cast<void (*)(void**)>(find("call_" + shape.symbol));
    triple& thread_index = *static_cast<triple*>(find("threadIdx"));
    triple& block_index = *static_cast<triple*>(find("blockIdx"));
    *static_cast<triple*>(find("blockDim")) = shape.block;
    *static_cast<triple*>(find("gridDim")) = shape.grid;
    *static_cast<void (**)()>(find("__syncthreads")) = fibers::barrier;
    for (size_t block = 0; block < count_of(shape.grid); ++block) {
        block_index = place_of(block, shape.grid);
        if (has_barriers_) fibers::run(shape.block, thread_index, [&] { call(pointers.data()); });
        for (size_t thread = 0; !has_barriers_ && thread < count_of(shape.block); ++thread) {
            thread_index = place_of(thread, shape.block);
            call(pointers.data());
        }
    }
}

} // namespace recording

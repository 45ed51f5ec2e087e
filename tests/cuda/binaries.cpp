// What the real NVRTC makes of the generated kernels, and our declarations against NVIDIA's headers.
#include "api.hpp"
#include "cuda_support.hpp"
#include "recording.hpp"

#include <cuda.h>
#include <nvrtc.h>

#include <regex>

using namespace clgraft;
using namespace test;

namespace {

/// Handles may be void* and enumerations int.
template <class Ours, class Theirs>
constexpr bool passes_as() {
    if constexpr (std::is_enum_v<Theirs>) return std::is_same_v<Ours, int> && sizeof(Theirs) == sizeof(int);
    if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
        using target = std::remove_pointer_t<Theirs>;
        if constexpr (std::is_class_v<target>) return std::is_same_v<Ours, void*>;
        return passes_as<std::remove_pointer_t<Ours>, target>();
    }
    return std::is_same_v<const Ours, const Theirs> || (std::is_void_v<Ours> && std::is_void_v<Theirs>);
}

template <class... Ours, class Result, class... Theirs>
constexpr bool declares(driver::cuda::function<Ours...> /*ours*/, Result (* /*theirs*/)(Theirs...)) {
    return sizeof(Result) == sizeof(int) && (passes_as<Ours, Theirs>() && ...);
}

std::vector<recording::compilation> compile_without_spills(const topology& graph) {
    recording::take();
    const program built(engine(engine_config{.disk_cache = false}), graph);
    const std::vector<recording::compilation> compilations = recording::take().compilations;
    REQUIRE(!compilations.empty());
    for (const recording::compilation& done : compilations) {
        CHECK(done.cubin.starts_with("\177ELF"));
        check_contains(done.log, {"for 'sm_90'", " 0 bytes spill stores"});
        INFO(done.log);
        CHECK(!std::regex_search(done.log, std::regex("[1-9][0-9]* bytes spill|warning")));
    }
    return compilations;
}

/// The first column of a table in the primitives' reference.
std::vector<std::string> rows_of(const std::string& table_heading) {
    const std::string reference = describe_primitives();
    const size_t start = reference.find(table_heading);
    const std::string table = reference.substr(start, reference.find("\n\n", start) - start);
    const std::regex row("\n\\| `(\\w+)`");
    std::vector<std::string> names;
    for (std::sregex_iterator found(table.begin(), table.end(), row), end; found != end; ++found)
        names.push_back((*found)[1]);
    return names;
}

} // namespace

TEST_CASE("the declarations are those of NVIDIA's headers") {
    using namespace driver::cuda;
#define SAME_FUNCTION(name, symbol, ...)                                                                               \
    STATIC_REQUIRE(declares(function<__VA_ARGS__>{}, static_cast<decltype(&(symbol))>(nullptr)));
    CLGRAFT_CUDA_DRIVER_FUNCTIONS(SAME_FUNCTION)
    CLGRAFT_NVRTC_FUNCTIONS(SAME_FUNCTION)
#define SAME_VALUE(name, official, value) STATIC_REQUIRE((name) == (official));
    CLGRAFT_CUDA_CONSTANTS(SAME_VALUE)
    CHECK(per_thread_stream == reinterpret_cast<uintptr_t>(CU_STREAM_PER_THREAD));
}

TEST_CASE("GELU moves 16 bytes at a time, in single precision") {
    const data_type type = GENERATE(data_type::f32, data_type::f16);
    const std::string form = GENERATE("none", "tanh");
    const std::string ptx =
        compile_without_spills({input_layout("x", {type, {1 << 28}}), gelu("y", "x", form)}).at(0).ptx;
    INFO(ptx);
    CHECK(std::regex_search(ptx, std::regex(R"(ld\.global\.nc\.(v4\.[a-z]32|v2\.[a-z]64))")));
    CHECK(std::regex_search(ptx, std::regex(R"(st\.global\.(v4\.[a-z]32|v2\.[a-z]64))")));
    CHECK(ptx.find(".f64") == std::string::npos);
    CHECK(ptx.find(".local") == std::string::npos);
}

TEST_CASE("every activation compiles with no spills") {
    const std::vector<std::string> functions = rows_of("| Function |");
    REQUIRE(functions.size() >= 29);
    topology graph(input_layout("x", f32({100})), input_layout("h", {data_type::f16, {100}}));
    for (const std::string& name : functions) {
        graph.add(activation(name, "x", name));
        graph.add(activation(name + " of half", "h", name));
    }
    compile_without_spills(graph);
}

TEST_CASE("every eltwise mode compiles with no spills") {
    const std::vector<std::string> modes = rows_of("| Mode |");
    REQUIRE(modes.size() >= 19);
    const data_type type = GENERATE(data_type::f32, data_type::i32, data_type::i64);
    topology graph(input_layout("a", {type, {6, 16}}), input_layout("b", {type, {16}}));
    for (const std::string& mode : modes) graph.add(eltwise(mode, {"a", "b"}, mode));
    compile_without_spills(graph);
}

TEST_CASE("reorders between all types, and 64-bit indices, compile with no spills") {
    const std::array types{data_type::f32, data_type::f16, data_type::i8,     data_type::u8,
                           data_type::i32, data_type::i64, data_type::boolean};
    topology graph;
    for (const data_type from : types) {
        graph.add(input_layout(to_string(from), {from, {2, 3, 4, 16}}));
        for (const data_type to : types)
            graph.add(reorder(to_string(from) + to_string(to), to_string(from),
                              {to, {2, 3, 4, 16}, from == to ? format::yxfb : format::bfyx}));
    }
    graph.add(input_layout("long", {data_type::i8, {(int64_t{1} << 31) + 5}}));
    graph.add(activation("rectified", "long", "relu"));
    compile_without_spills(graph);
}

TEST_CASE("a hooked kernel and its epilogue compile with no spills") {
    custom_gpu_primitive hooked = cuda_kernel("quads", {"x"}, R"(__global__ void k(const float* x, CLGRAFT_OUTPUT) {
            const float values[4] = {x[I], x[I] + 1, x[I] + 2, x[I] + 3};
            CLGRAFT_STORE_N(4 * I, values, 4);
        })",
                                              {arg::input(0), arg::output(0)}, f32({6, 10}), {15});
    hooked.store_hook = true;
    const topology graph(input_layout("x", f32({15})), input_layout("bias", f32({10})), hooked,
                         eltwise("sum", {"quads", "bias"}, "sum"), gelu("y", "sum"));
    CHECK(compile_without_spills(graph).size() == 1);
}

TEST_CASE("a kernel with 200 parameters is checked") {
    std::string parameters = "float* y";
    std::vector<kernel_argument> arguments{arg::output(0)};
    for (int i = 1; i < 200; ++i) {
        parameters += ", int";
        arguments.push_back(i < 199 ? arg::i32(i) : arg::f32(i));
    }
    const topology graph = alone(cuda_kernel("y", {}, "__global__ void k(" + parameters + ") {}", arguments, f32({1})));
    check_fails([&] { program(shared_engine(), graph); }, {"argument 199"});
}

TEST_CASE("a device that is newer than NVRTC gets PTX") {
    recording::take();
    const program built(engine(engine_config{.device = "cuda:1", .disk_cache = false}),
                        {input_layout("x", f32({4})), cuda_affine("y", "x")});
    const recording::history seen = recording::take();
    CHECK(seen.compilations.at(0).cubin.empty());
    CHECK(std::count(seen.calls.begin(), seen.calls.end(), "cuModuleLoadData") == 1);
    CHECK(seen.faults.empty());
}

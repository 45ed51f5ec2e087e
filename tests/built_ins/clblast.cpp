// The table forces CLBlast on every product. These are about its life in a process.
#include "../cli/job.hpp"
#include "table.hpp"

#include <clblast_c.h>
#include <dlfcn.h>

#include <future>

using namespace clgraft;
using namespace test;

namespace {

topology product() {
    return {input_layout("x", f32({2, 2})), data("w", f32({2, 2}), floats{1, 10, 100, 1000}), gemm("y", {"x", "w"})};
}

floats expected() { return {201, 2010, 403, 4030}; }

program_options with_clblast() { return {.choices = {"gemm=clblast"}}; }

floats multiply(const engine& owner) {
    network net(owner, product(), with_clblast());
    net.set_input_data("x", tensor(f32({2, 2}), floats{1, 2, 3, 4}, owner));
    return net.execute().at("y").get_memory().read<float>();
}

bool is_opencl() {
    if (shared_engine().device().backend == backend::opencl) return true;
    skip("CLBlast needs an OpenCL device");
    return false;
}

} // namespace

TEST_CASE("engines that use CLBlast come and go, several at once") {
    if (!is_opencl()) return;
    const engine lasting;
    std::future<floats> other = std::async(std::launch::async, [] { return multiply(engine()); });
    CHECK(multiply(lasting) == expected());
    CHECK(other.get() == expected());

    cl_context context = nullptr;
    {
        const engine last;
        CHECK(multiply(last) == expected());
        context = static_cast<cl_context>(last.native().context);
        clRetainContext(context);
    }
    // A program left in CLBlast's cache would hold the context.
    cl_uint references = 0;
    clGetContextInfo(context, CL_CONTEXT_REFERENCE_COUNT, sizeof references, &references, nullptr);
    CHECK(references == 1);
    clReleaseContext(context);
    CHECK(multiply(lasting) == expected());
}

TEST_CASE("CLBlast is a custom_op in the lowered topology, and takes transposed operands in place") {
    if (!is_opencl()) return;
    gemm node("y", {"a", "b"});
    node.transpose_b = true;
    const topology graph(input_layout("a", f32({5, 3})), input_layout("b", f32({7, 3})), node);
    const named_memories inputs{{"a", tensor(f32({5, 3}), random_floats(15))},
                                {"b", tensor(f32({7, 3}), random_floats(21, 2))}};
    const std::string lowered = check_round_trip(graph, inputs, with_clblast()).to_json();
    check_contains(lowered, {"clblast.gemm", "\"NT\""});
    CHECK(lowered.find("custom_gpu_primitive") == std::string::npos);
}

TEST_CASE("CLBlast's operator refuses what it cannot multiply") {
    if (!is_opencl()) return;
    const auto check_refused = [](const layout& a, const layout& b, const std::string& flags,
                                  const std::string& message) {
        const topology graph(
            input_layout("a", a), input_layout("b", b),
            custom_op("y", {"a", "b"}, "clblast.gemm", {layout()}, blob::copy_of(flags), data_type::f32));
        check_fails([&] { program(shared_engine(), graph); }, {"\"y\"", message});
    };
    check_refused(f32({2, 3}), f32({3, 4}), "N", "NN, NT, TN or TT");
    check_refused(f32({2, 3}), f32({3, 4}), "NT", "[2, 3] by [4, 3]");
    check_refused(f32({2, 2, 3}), f32({3, 4}), "NN", "cannot multiply");
    check_refused(i32({2, 3}), f32({3, 4}), "NN", "dense f32");
    check_refused({data_type::f32, {2, 3}, {1, 0}}, f32({3, 4}), "NN", "dense f32");
    check_refused(f32({65536, 1}), f32({1, 65536}), "NN", "too large");
}

TEST_CASE("a process loads CLBlast only if it uses it, and then exits cleanly") {
    if (!is_opencl()) return;
    const job work;
    work.save(product());
    work.save("y.npy", expected());
    for (const std::string option : {"own", "clblast"}) {
        const process_result result =
            work.run({"run", "net.json", "-i", "x.npy", "--expect", "y=y.npy", "--choose", "gemm=" + option},
                     {"LD_DEBUG=files"});
        CHECK(result.code == 0);
        CHECK((result.err.find("libclblast") != std::string::npos) == (option == "clblast"));
    }
}

TEST_CASE("without the library, the default runs and the tuner passes CLBlast over") {
    if (!is_opencl()) return;
    const job work;
    work.save(product());
    work.save("y.npy", expected());
    work.write("broken/libclblast.so.1", "no library");
    const char* usual = std::getenv("LD_LIBRARY_PATH");
    const words without{"CLGRAFT_TUNING=" + work.path("tuning.jsonl"),
                        fmt::format("LD_LIBRARY_PATH={}:{}", work.path("broken"), usual != nullptr ? usual : "")};
    work.report({"run", "net.json", "-i", "x.npy", "--expect", "y=y.npy"}, without);
    work.check_exit(2, {"run", "net.json", "-i", "x.npy", "--choose", "gemm=clblast"}, {"CLBlast cannot be loaded"},
                    without);
    const json tuned = work.report({"tune", "net.json", "-i", "x.npy"}, without).at("nodes").at(0);
    CHECK(tuned.at("complete") == true);
    check_contains(tuned.at("candidates").dump(), {"CLBlast cannot be loaded"});
}

TEST_CASE("parameters with which CLBlast gives wrong products are replaced") {
    if (!is_opencl()) return;
    const auto set = reinterpret_cast<decltype(&CLBlastOverrideParameters)>(
        dlsym(dlopen("libclblast.so.1", RTLD_NOW), "CLBlastOverrideParameters"));
    const engine owner(engine_config{.disk_cache = false});
    auto* device = static_cast<cl_device_id>(owner.native().device);
    std::array names{"GEMMK",
                     "KREG",
                     "KWG",
                     "KWI",
                     "MDIMA",
                     "MDIMC",
                     "MWG",
                     "NDIMB",
                     "NDIMC",
                     "NWG",
                     "SA",
                     "SB",
                     "STRM",
                     "STRN",
                     "VWM",
                     "VWN",
                     "XGEMM_MIN_INDIRECT_SIZE"};
    const std::array<size_t, 17> values{1, 4, 1, 1, 4, 4, 32, 4, 4, 16, 0, 0, 0, 0, 4, 4, 1};
    REQUIRE(set(device, "Xgemm", CLBlastPrecisionSingle, 16, names.data(), values.data()) == CLBlastSuccess);
    REQUIRE(set(device, "GemmRoutine", CLBlastPrecisionSingle, 1, &names.back(), &values.back()) == CLBlastSuccess);

    const topology graph(input_layout("a", f32({128, 32})), input_layout("b", f32({32, 96})), gemm("y", {"a", "b"}));
    const floats a = random_floats(128 * 32, 1);
    const floats b = random_floats(32 * 96, 2);
    std::vector<double> sums(128 * 96);
    for (size_t i = 0; i < sums.size(); ++i) {
        for (size_t k = 0; k < 32; ++k) sums[i] += double{a[i / 96 * 32 + k]} * b[k * 96 + i % 96];
    }
    const named_memories inputs{{"a", tensor(f32({128, 32}), a, owner)}, {"b", tensor(f32({32, 96}), b, owner)}};
    check_close(run(graph, inputs, with_clblast(), owner).at("y").read<float>(), sums, 1e-4, 1e-5);
}

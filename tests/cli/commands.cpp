#include "job.hpp"

using namespace clgraft;
using namespace test;

TEST_CASE("run reports, summarises and writes its outputs") {
    const job work;
    const json report = work.report({"run", "--input", "x=x.npy", "net.json", "--output-dir", "out/new"});
    CHECK(report["outputs"] ==
          json::parse(R"([{"name": "y", "file": "out/new/y.npy", "data_type": "f32", "shape": [2, 2]}])"));
    CHECK(report["cache"] == json{{"hits", 0}, {"compiles", 1}});
    CHECK(report["launches"] == 1);
    CHECK(report["first_result_ms"] > 0);
    CHECK(load_npy(work.path("out/new/y.npy")).values == blob::copy_of(floats{2, 4, 6, 8}));

    work.save("a=b.npy", {1, NAN, 3, HUGE_VALF});
    check_contains(work.run({"run", "net.json", "-i", "x=a=b.npy"}).out,
                   {"y: f32[2, 2], min 2, max 6, mean 4, 1 NaN, 1 infinite", "[2, nan, 6, inf]"});
}

TEST_CASE("ids stay inside the output folder, each in its own file") {
    const job work;
    topology graph;
    for (const char* id : {"../up", "a/b", "a:b", "A_B", ".."})
        graph.add(data(id, i32({}), ints{static_cast<int32_t>(graph.nodes().size())}));
    work.save(graph);
    const json outputs = work.report({"run", "net.json", "-o", "out"})["outputs"];
    REQUIRE(outputs.size() == 5);
    for (int32_t i = 0; i < 5; ++i) {
        const std::filesystem::path file = outputs[i]["file"].get<std::string>();
        CHECK(file.parent_path() == "out");
        CHECK(load_npy(work.path(file)).values == blob::copy_of(ints{i}));
    }
}

TEST_CASE("--expect exits with 1 on a mismatch, and shows the worst elements") {
    const job work;
    const auto expect = [&](const floats& values, int code, const words& message, const words& flags = {}) {
        work.save("y.npy", values);
        words arguments{"run", "net.json", "-i", "x.npy", "--expect", "y=y.npy", "-o", "."};
        arguments.insert(arguments.end(), flags.begin(), flags.end());
        work.check_exit(code, arguments, message);
    };
    expect({2, 4.0001F, 6, 8}, 0, {});
    expect({2, 4.5, 7, 8}, 1,
           {"\"y\"", "2 of 4", "the worst:\n  [1, 0]: expected 7, got 6\n  [0, 1]: expected 4.5, got 4"});
    expect({2, 4.5, 7, 8}, 0, {}, {"--atol", "1"});
    expect({2, 4, 6, NAN}, 1, {"nan"});
    expect({2, 4, 6, HUGE_VALF}, 1, {"inf"});
    expect({2, 4}, 1, {"[1, 2]", "[2, 2]"});
}

TEST_CASE("what a kernel prints stays out of the JSON") {
    const job work;
    work.save({input_layout("x", f32({2, 2})), kernel("y", {"x"}, unary(R"(printf("hello\n"))"), f32({1}))});
    const process_result result = work.run({"run", "net.json", "-i", "x.npy", "--json"});
    CHECK(json::parse(result.out)["launches"] == 1);
    check_contains(result.err, {"hello"});
}

TEST_CASE("bench generates the inputs that it is not given") {
    const job work;
    work.save({input_layout("x", f32({"N", 2})), input_layout("more", {data_type::f16, {"N", "M"}}),
               elementwise("sum", {"x", "more"}, "x0 + gain * x1", data_type::unset, {{"gain", 1}}), gelu("y", "sum")});
    const json report =
        work.report({"bench", "net.json", "-i", "x=x.npy", "--dim", "M=2", "--runs", "3", "--set", "sum.gain=0.5"});
    CHECK(report["runs"] == 3);
    CHECK(report["median_ms"] > 0);
    CHECK(report["launches"] == 1);
    CHECK(report["nodes"][0]["node"] == "sum + y");
    CHECK(work.report({"bench", "net.json", "--runs", "1", "--no-fusion"})["launches"] == 2);
    work.check_exit(0, {"bench", "net.json", "--runs", "1"}, {"N = 1", "--dim"});
    work.check_exit(2, {"bench", "net.json", "--dim", "M=3"}, {"[1, 2]", "[1, 3]"});
    work.check_exit(2, {"bench", "net.json", "--dim", "K=3"}, {"\"K\""});
    work.check_exit(2, {"bench", "net.json", "-i", "x=x.npy", "--dim", "N=3"}, {"N=3", "already 2"});
    work.save({input_layout("a", f32({"2 * N", "3"})), input_layout("b", f32({" N"}))});
    check_contains(work.run({"plan", "net.json", "--dim", "N=4", "--dot"}).out, {"f32[8, 3]", "f32[4]"});
}

TEST_CASE("bad usage, files and kernels exit with 2") {
    const job work;
    work.check_exit(2, {}, {"run"});
    work.check_exit(2, {"run", "net.json", "--imput", "x"}, {"--imput"});
    work.check_exit(2, {"run", "absent.json"}, {"absent.json", "No such file"});
    work.check_exit(2, {"run", "net.json"}, {"\"x\"", "--input x=FILE.npy"});
    work.check_exit(2, {"run", "net.json", "-i", "z=x.npy"}, {"z=x.npy", "one of: x"});
    work.check_exit(2, {"run", "net.json", "-i", "x=net.json"}, {"not a .npy file"});
    work.check_exit(2, {"run", "net.json", "-i", "x.npy", "-o", "net.json/out"}, {"net.json/out"});
    save_npy(work.path("ints.npy"), {i32({1, 2}), blob::copy_of(ints{1, 2})});
    work.check_exit(2, {"run", "net.json", "-i", "ints.npy"}, {"\"x\"", "f32[N, 2]", "i32[1, 2]"});
    work.save({input_layout("x", f32({2, 2})), kernel("y", {"x"}, unary("first + second"), f32({1}))});
    work.check_exit(2, {"run", "net.json", "-i", "x.npy"}, {"\"y\"", "kernels_code:1", "first", "build log", "second"});
}

TEST_CASE("having no device exits with 3, and says what to do") {
    const job work;
    std::filesystem::create_directory(work.path("no drivers"));
    const words hidden{"OCL_ICD_VENDORS=" + work.path("no drivers"), "CUDA_VISIBLE_DEVICES=", "CLGRAFT_DEVICE="};
    work.check_exit(3, {"devices"}, {"no OpenCL device", "pocl-opencl-icd", "OCL_ICD_VENDORS"}, hidden);
    work.check_exit(3, {"run", "net.json", "-i", "x.npy"}, {"pocl-opencl-icd"}, hidden);
    work.check_exit(3, {"run", "net.json", "-i", "x.npy"}, {"abacus"}, {"CLGRAFT_DEVICE=abacus"});
    if (!std::filesystem::exists("/etc/OpenCL/vendors/pocl.icd")) return skip("it needs Debian's PoCL");
    work.write("pocl alone/pocl.icd", read_text("/etc/OpenCL/vendors/pocl.icd"));
    work.check_exit(
        3, {"devices"}, {"Portable Computing Language", "POCL_CACHE_DIR"},
        {"POCL_CACHE_DIR=/proc/self/pocl", "OCL_ICD_VENDORS=" + work.path("pocl alone"), "CUDA_VISIBLE_DEVICES="});
}

TEST_CASE("devices are listed and chosen, a GPU first") {
    // Oclgrind's device calls itself a GPU.
    const std::string simulator = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
    if (!std::filesystem::exists(simulator) || !std::filesystem::exists("/etc/OpenCL/vendors/pocl.icd"))
        return skip("it needs Debian's PoCL and Oclgrind");
    const job work;
    work.write("drivers/a.icd", read_text("/etc/OpenCL/vendors/pocl.icd"));
    work.write("drivers/b.icd", simulator);
    const words three{"OCL_ICD_VENDORS=" + work.path("drivers"), "OCL_ICD_PLATFORM_SORT=none",
                      "POCL_DEVICES=basic pthread", "CLGRAFT_DEVICE=", "CUDA_VISIBLE_DEVICES="};
    const json devices = work.report({"devices"}, three)["devices"];
    REQUIRE(devices.size() == 3);
    for (const json& device : devices) {
        CHECK(device["default"] == (device["type"] == "gpu"));
        CHECK(work.report({"run", "net.json", "-i", "x.npy", "--device", device["index"].dump()}, three)["device"] ==
              device["name"]);
    }
    check_contains(work.report({"run", "net.json", "-i", "x.npy", "--device", "PThread"}, three)["device"],
                   {"pthread"});
    work.check_exit(2, {"run", "net.json", "-i", "x.npy", "--device", "portable"}, {"several", "basic", "pthread"},
                    three);
}

TEST_CASE("progress shows on a terminal alone") {
    const job work;
    check_contains(process({"script", "-qec", "'" + built_path("clgraft") + "' run net.json -i x.npy", "/dev/null"},
                           {"CLGRAFT_CACHE_DIR=other"}, work.path())
                       .wait()
                       .out,
                   {"compiling 1 of 1: \"y\""});
    CHECK(work.run({"run", "net.json", "-i", "x.npy"}).err.empty());
}

TEST_CASE("a command does not replace a reference, or another file that it reads") {
    const job work;
    work.save("y.npy", {2, 4, 6, 9});
    for (int time = 0; time < 2; ++time)
        work.check_exit(1, {"run", "net.json", "-i", "x.npy", "--expect", "y=y.npy", "-o", "."}, {"is a reference"});
    const std::string before = read_text(work.path("y.npy"));
    work.check_exit(0, {"run", "net.json", "-i", "x.npy", "--expect", "y=y.npy", "--atol", "2", "-o", "."},
                    {"is a reference"});
    CHECK(read_text(work.path("y.npy")) == before);
    work.write("mine.cl", "");
    work.write("mine.jsonl", "");
    work.check_exit(2, {"bench", "net.json", "--trace", "mine.cl"}, {"would replace a source"});
    work.check_exit(2, {"bench", "net.json", "--tuning", "mine.jsonl", "--trace", "mine.jsonl"},
                    {"that the command reads"});
    work.check_exit(2, {"bench", "net.json", "--trace", "./net.json"}, {"would replace the model"});
    work.check_exit(2, {"plan", "net.json", "--lowered", "-o", "net.json"}, {"would replace the model"});
    work.check_exit(2, {"run", "net.json", "-i", "x.npy", "--atol", "nan"}, {"a number from 0 up"});
}

TEST_CASE("the samples give their results") {
    for (const auto& [name, printed] :
         {std::pair("clgraft_sample_c", "1.5 2.5 3.5 4.5\n"), std::pair("clgraft_sample_cpp", "-0.1587 0 0.8413 \n")}) {
        const process_result result = process({built_path(name)}).wait();
        INFO(result.err);
        CHECK(result.code == 0);
        CHECK(result.out == printed);
    }
    const std::string sample = source_path("samples/scale_gelu/");
    CHECK(job().report({"run", sample + "net.json", "-i", sample + "x.npy", "--expect",
                        sample + "y.npy"})["outputs"][0]["matches"] == true);
}

TEST_CASE("the library exports C symbols alone") {
    std::istringstream symbols(
        process({"nm", "--dynamic", "--defined-only", "--format=just-symbols", built_path("../lib/libclgraft.so")})
            .wait()
            .out);
    size_t count = 0;
    for (std::string symbol; symbols >> symbol; ++count) CHECK(symbol.starts_with("clgraft_"));
    CHECK(count > 50);
}

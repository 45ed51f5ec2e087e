#include "tuned.hpp"

#include <set>

using namespace clgraft;
using namespace test;

namespace {

/// By the value of this tunable: what the report says of the candidate with SPIN=0.
std::map<std::string, json> fast_candidates(const json& node, const std::string& name) {
    std::map<std::string, json> found;
    for (const json& item : node["candidates"]) {
        if (item["choices"]["SPIN"] == "0") found[item["choices"][name]] = item;
    }
    return found;
}

} // namespace

TEST_CASE("a winner is stored, and later programs use it for equal nodes alone") {
    tuning_job work;
    const topology graph = work.graph(slow_by_default("first", "x"), slow_by_default("y", "first"));
    CHECK(work.run(graph, 4).at("SPIN") == "20000");
    const json report = work.tune(graph);
    CHECK(report["ended"] == "finished");
    REQUIRE(report["nodes"].size() == 1);
    CHECK(report["nodes"][0]["nodes"] == words{"first", "y"});
    CHECK(report["nodes"][0]["complete"] == true);
    CHECK(report["nodes"][0]["winner"]["choices"] == selection{{"SPIN", "0"}});
    CHECK(work.run(graph, 4).at("SPIN") == "0");
    CHECK(work.run(graph, 4, {"y.SPIN=20000"}).at("SPIN") == "20000");
    CHECK(work.run(topology::from_json(work.graph(slow_by_default("y", "x")).to_json())).at("SPIN") == "0");

    // Tuning again keeps it.
    CHECK(work.tune(graph)["nodes"][0].contains("winner"));
    CHECK(work.entries().size() == 1);

    CHECK(work.run(work.graph(slow_by_default("y", "x", "y[i] *= 2;")), 4).at("SPIN") == "20000");
    work.shape = f32({9, 7});
    CHECK(work.run(work.graph(slow_by_default("y", "x"))).at("SPIN") == "20000");
    network untuned(engine(engine_config{.tuning_file = "off"}), graph);
    CHECK(chosen(untuned, "y").at("SPIN") == "20000");
}

TEST_CASE("a key follows a kernel's headers, and not their folder") {
    const tuning_job work;
    const auto in_folder = [&](const std::string& folder, const std::string& header) {
        custom_gpu_primitive node = slow_by_default("y", "x");
        work.write(folder + "/extra.h", header);
        node.kernel_files = {work.write(folder + "/k.cl", "#include \"extra.h\"\n" + node.kernels_code.at(0))};
        node.kernels_code.clear();
        return work.graph(node);
    };
    work.tune(in_folder("one", "#define UNUSED 1\n"));
    CHECK(work.run(in_folder("two", "#define UNUSED 1\r\n")).at("SPIN") == "0");
    CHECK(work.run(in_folder("one", "#define UNUSED 2\n")).at("SPIN") == "20000");
}

TEST_CASE("no candidate wins that is wrong, however fast") {
    const tuning_job work;
    custom_gpu_primitive node = slow_by_default("y", "x",
                                                "if (FAULT == 1 && i == 62) y[i] *= 1.01f;\n"
                                                "if (FAULT == 2 && i == 5) y[i] = before;\n"
                                                "if (FAULT == 3 && i == 0) y[63] = 1;\n"
                                                "#if FAULT == 4\n#error unsupported\n#endif\n"
                                                "if (FAULT == 5) x[i] = 0;\n");
    node.lws = {"FAULT == 6 ? 2 : 1"};
    node.tunables.push_back({"FAULT", {0, 1, 2, 3, 4, 5, 6}});
    node.constraints = {"(SPIN == 0) == (FAULT != 0)"};
    const json report = work.tune(work.graph(node))["nodes"][0];
    std::map<std::string, json> found = fast_candidates(report, "FAULT");
    check_contains(found["1"]["mismatch"], {"output 0", "offset 62"});
    check_contains(found["2"]["mismatch"], {"nan", "offset 5"});
    check_contains(found["3"]["mismatch"], {"past its end"});
    check_contains(found["4"]["failed"], {"unsupported"});
    check_contains(found["5"]["mismatch"], {"changes an input"});
    check_contains(found["6"]["failed"], {"does not divide"});
    CHECK(!report.contains("winner"));
    CHECK(work.entries().empty());
}

TEST_CASE("no candidate wins whose typedef gives a tensor another type") {
    const tuning_job work;
    custom_gpu_primitive node = slow_by_default("y", "x");
    std::string& code = node.kernels_code.at(0);
    const std::string_view parameter = "global float* y) {";
    code.replace(code.find(parameter), parameter.size(), "global stored* out) { global float* y = (global float*)out;");
    code.insert(0, "#if SPIN\ntypedef float stored;\n#else\ntypedef int stored;\n#endif\n");
    const json report = work.tune(work.graph(node))["nodes"][0];
    check_contains(fast_candidates(report, "SPIN")["0"]["failed"], {"expected a pointer to float", "is int"});
    CHECK(!report.contains("winner"));
}

TEST_CASE("the tolerance decides, and a winner that no longer meets it is forgotten") {
    const tuning_job work;
    const topology graph = work.graph(slow_by_default("y", "x", "if (SPIN == 0) y[i] *= 1.001f;"));
    CHECK(work.tune(graph, {.tolerance = 1e-2})["nodes"][0].contains("winner"));
    CHECK(work.entries().at(0)["tolerance"] == 1e-2);
    CHECK(!work.tune(graph)["nodes"][0].contains("winner"));
    CHECK(work.entries().empty());
}

TEST_CASE("an element left unwritten is found where the poison is its right value") {
    const tuning_job work;
    const topology graph = work.graph(slow_by_default("y", "x", "if (i == 3) y[i] = SPIN == 0 ? before : NAN;"));
    check_contains(work.tune(graph)["nodes"][0]["candidates"][0]["mismatch"], {"offset 3"});
}

TEST_CASE("inputs on which every candidate would pass tune nothing") {
    tuning_job work;
    work.x = floats(63);
    check_contains(work.tune(work.graph(slow_by_default("y", "x")))["nodes"][0]["skipped"], {"equal"});
    CHECK(work.entries().empty());
}

TEST_CASE("the search reaches every combination once") {
    const tuning_job work;
    custom_gpu_primitive node = slow_by_default("y", "x");
    node.tunables = {{"SPIN", {0}}, {"A", {1, 2, 3}}, {"B", {1, 2, 3}}};
    // No two of these differ in one tunable alone.
    node.constraints = {"A == B"};
    node.variants = {{.name = "other", .tunables = {{"C", {1, 2}}}, .constraints = {"A < 3"}}};
    const json report = work.tune(work.graph(node))["nodes"][0];
    std::set<selection> ways;
    for (const json& item : report["candidates"]) {
        CHECK(item.contains("ms"));
        ways.insert(item["choices"].get<selection>());
    }
    CHECK(report["candidates"].size() == 6);
    CHECK(ways.size() == 6);
    CHECK(report["complete"] == true);

    const json narrowed = work.tune(work.graph(node), {.max_candidates = 2}, {"variant=general"})["nodes"][0];
    CHECK(narrowed["complete"] == false);
    CHECK(narrowed["candidates"].size() == 2);
}

TEST_CASE("a kernel that cannot share a program is tuned all the same") {
    // One declares a name where it is not seen. Renaming the other's breaks a vector's component.
    for (const char* start :
         {"#define DECLARE(name) constant float name = 1;\nDECLARE(w)\n", "constant float w = 1;\n"}) {
        const tuning_job work;
        custom_gpu_primitive node = slow_by_default("y", "x", "y[i] *= ((float4)(w)).w;");
        node.kernels_code.insert(node.kernels_code.begin(), start);
        node.tunables = {{"SPIN", {20000, 0, 1}}};
        const json report = work.tune(work.graph(node))["nodes"][0];
        CHECK(report.contains("winner"));
        for (const json& item : report["candidates"]) CHECK(item.contains("ms"));
    }
}

TEST_CASE("local sizes are searched, unless the kernel requires one") {
    tuning_job work;
    work.shape = f32({2, 3});
    work.x = random_floats(6);
    custom_gpu_primitive node = kernel("y", {"x"}, unary("2 * x[i]"), layout::like(0));
    std::set<std::string> sizes;
    const json report = work.tune(work.graph(node));
    for (const json& item : report["nodes"][0]["candidates"]) {
        if (item.contains("ms")) sizes.insert(item["choices"]["lws"].get<std::string>());
    }
    CHECK(sizes == std::set<std::string>{"1", "2", "6"});
    work.run(work.graph(node));
    node.kernels_code.at(0).insert(0, "__attribute__((reqd_work_group_size(3, 1, 1))) ");
    CHECK(work.tune(work.graph(node))["nodes"][0]["candidates"].empty());
}

TEST_CASE("a built-in is tuned on what the nodes before it give") {
    const tuning_job work;
    const topology graph =
        work.graph(elementwise("shifted", {"x"}, "x0 + 1.0f"), data("raw", f32({9, 20}), random_floats(180)),
                   elementwise("weights", {"raw"}, "x0 * 0.5f"), gemm("y", {"shifted", "weights"}));
    const json report = work.tune(graph, {.max_candidates = 3})["nodes"].at(0);
    CHECK(report["kind"] == "gemm");
    REQUIRE(report["candidates"].size() == 3);
    for (const json& item : report["candidates"]) CHECK(item.contains("ms"));
}

TEST_CASE("the costliest node goes first, and a stopped search keeps what it found") {
    const tuning_job work;
    custom_gpu_primitive dear = slow_by_default("y", "cheap");
    dear.tunables = {{"SPIN", {1000000, 0}}, {"A", {1, 2, 3, 4}}};
    dear.constraints = {"SPIN == 0 || A == 1"};
    custom_gpu_primitive cheap = slow_by_default("cheap", "x");
    cheap.tunables = {{"SPIN", {1, 0}}};
    const topology graph = work.graph(cheap, dear);
    const json report =
        work.tune(graph, {.on_progress = [](const tuning_progress& now) { return now.candidates < 2; }});
    CHECK(report["ended"] == "cancelled");
    CHECK(report["nodes"][0]["nodes"] == words{"y"});
    CHECK(report["nodes"][0]["candidates"].size() == 2);
    CHECK(report["nodes"][1]["candidates"].empty());
    CHECK(work.run(graph, 4).at("SPIN") == "0");

    const json hurried = work.tune(graph, {.budget_seconds = 1e-9, .nodes = {"cheap"}});
    CHECK(hurried["ended"] == "out_of_time");
    CHECK(hurried["nodes"].size() == 1);
    CHECK(work.entries().size() == 1);
}

TEST_CASE("tuning refuses bad arguments, and passes on its callback's exception") {
    const tuning_job work;
    const topology graph = work.graph(slow_by_default("y", "x"));
    check_fails([&] { work.tune(graph, {.nodes = {"z"}}); }, {"\"z\"", "\"y\""});
    check_fails([&] { work.tune(graph, {.budget_seconds = -1}); }, {"budget"});
    check_fails([&] { work.tune(graph, {.tolerance = NAN}); }, {"tolerance"});
    check_fails([&] { tune({work.engine, graph}, {}); }, {"\"x\"", "not set"}, status::attribute_not_set);
    check_fails([&] { tune({work.engine, graph}, {{"x", tensor(f32({1}), floats(1), work.engine)}}); }, {"f32[7, 9]"});
    CHECK_THROWS_AS(
        work.tune(graph, {.on_progress = [](const tuning_progress&) -> bool { throw std::range_error("stop"); }}),
        std::range_error);
}

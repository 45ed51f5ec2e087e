// clgraft plan, bench --trace and --plugin, on the samples that docs/streams.md and docs/custom-ops.md show.
#include "host_ops.hpp"

#include <nlohmann/json.hpp>

#include <set>
#include <sstream>

namespace {

using nlohmann::json;
using test::check_contains;
using test::sample_plugin;
using test::source_path;

test::process_result clgraft_with(std::vector<std::string> words, int code = 0, const std::string& folder = {}) {
    words.insert(words.begin(), test::built_path("clgraft"));
    const test::process_result result = test::process(words, {}, folder).wait();
    INFO(result.err);
    REQUIRE(result.code == code);
    return result;
}

std::string branches() { return source_path("samples/branches/net.json"); }
std::vector<std::string> lines_with(const std::string& text, const std::string& word) {
    std::vector<std::string> found;
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
        if (line.find(word) != std::string::npos) found.push_back(line);
    }
    return found;
}

std::string colour_of(const std::string& dot, const std::string& node) {
    const std::string line = lines_with(dot, "label=\"" + node + "\\n").at(0);
    return line.substr(line.find("fillcolor"));
}

} // namespace

TEST_CASE("plan prints the steps, streams, buffers and peak memory that the manual shows") {
    const std::string text = clgraft_with({"plan", branches(), "--streams", "2"}).out;
    check_contains(text, {"stream 1 on", "Barrier", "WaitOnEP", "LaunchKernel", "ActivateNotification",
                          "TriggerDownstream", "4000000 bytes: right", "peak memory: 16000000 bytes"});
    const std::string manual = test::read_text(source_path("docs/streams.md"));
    CHECK(
        lines_with(manual.substr(manual.find("stream 0 on"), manual.find("peak memory:") - manual.find("stream 0 on")),
                   "  ") == lines_with(text, "  "));
    check_contains(manual, lines_with(text, "peak memory"));

    const json two = json::parse(clgraft_with({"plan", branches(), "--streams", "2", "--json"}).out);
    CHECK(two["streams"].size() == 2);
    CHECK(two["buffers"].size() == 2);
    CHECK(two["peak_bytes"] == 16000000);
    const json by_default = json::parse(clgraft_with({"plan", branches(), "--json"}).out);
    REQUIRE(by_default["streams"].size() == 1);
    CHECK(by_default["streams"][0]["steps"].size() == 3);
}

TEST_CASE("a network of 100 equal nodes in a chain has two intermediate buffers") {
    using namespace clgraft;
    topology graph;
    graph.add(input_layout("0", test::f32({3, 5})));
    for (int i = 0; i < 100; ++i)
        graph.add(test::kernel(std::to_string(i + 1), {std::to_string(i)}, test::unary("x[i] + 1"), layout::like(0)));
    const bool reuse = GENERATE(true, false);
    network net(test::shared_engine(), graph, {.streams = 4, .buffer_reuse = reuse});
    CHECK(json::parse(net.describe_plan(plan_format::json))["buffers"].size() == (reuse ? 2 : 99));
    const memory x = test::tensor(test::f32({3, 5}), test::floats(15, 0.5F));
    CHECK(test::run(net, {"100"}, {{"0", x}}).at("100").read<float>() == test::floats(15, 100.5F));
}

TEST_CASE("plan --dot colours by stream") {
    const std::string dot = clgraft_with({"plan", branches(), "--streams", "2", "--dot"}).out;
    CHECK(dot.starts_with("digraph"));
    CHECK(colour_of(dot, "left") == colour_of(dot, "sum"));
    CHECK(colour_of(dot, "left") != colour_of(dot, "right"));
    CHECK(lines_with(dot, " -> ").size() == 5);
}

TEST_CASE("a node's id stays text in a drawing, a plan and a trace") {
    const std::string id = "a\"b\\N <i>&lt;\né";
    const test::scratch_folder folder;
    json model = json::parse(test::read_text(branches()));
    model["nodes"][3]["id"] = id;
    folder.write("smooth.cl", test::read_text(source_path("samples/branches/smooth.cl")));
    const std::string path = folder.write("net.json", model.dump());
    check_contains(clgraft_with({"plan", path, "--dot"}).out, {R"(label="a\"b\\N <i>&amp;lt;\né")"});
    check_contains(json::parse(clgraft_with({"plan", path, "--json"}).out)["streams"][0]["steps"][2], {id});
    clgraft_with({"bench", path, "--runs", "1", "--trace", folder.path("trace.json")});
    CHECK(json::parse(test::read_text(folder.path("trace.json")))["traceEvents"].back()["name"] == id);
}

TEST_CASE("bench writes a trace with a lane for each stream, and gives the time by node") {
    const test::scratch_folder folder;
    const std::string path = folder.path("trace.json");
    const json report = json::parse(
        clgraft_with({"bench", branches(), "--streams", "2", "--runs", "3", "--trace", path, "--json"}).out);
    std::set<std::string> timed;
    for (const json& node : report["nodes"]) {
        timed.insert(node["node"].get<std::string>());
        CHECK(node["median_ms"] > 0);
    }
    CHECK(timed == std::set<std::string>{"left", "right", "sum"});

    const json trace = json::parse(test::read_text(path));
    std::set<int> lanes;
    std::map<std::string, json> spans;
    for (const json& item : trace["traceEvents"]) {
        if (item["ph"] == "M") lanes.insert(item["tid"].get<int>());
        if (item["ph"] == "X") spans[item["name"]] = item;
    }
    CHECK(lanes == std::set{0, 1});
    REQUIRE(spans.size() == 3);
    CHECK(spans["left"]["tid"] != spans["right"]["tid"]);
    CHECK(std::min(spans["left"]["ts"].get<double>(), spans["right"]["ts"].get<double>()) == 0);
    for (const char* branch : {"left", "right"}) {
        CHECK(spans[branch]["dur"] > 0);
        CHECK(spans[branch]["ts"].get<double>() + spans[branch]["dur"].get<double>() <=
              spans["sum"]["ts"].get<double>());
    }
    check_contains(clgraft_with({"bench", branches(), "--runs", "1"}).out,
                   {"time by node", "left (smooth f32[1000000]"});
    check_contains(clgraft_with({"bench", branches(), "--runs", "1", "--trace", folder.path("no/trace.json")}, 2).err,
                   {"cannot write the trace"});
}

TEST_CASE("a trace over two devices has the copies between them, in order") {
    const test::scratch_folder folder;
    json model = json::parse(test::read_text(branches()));
    model["nodes"][2]["device"] = "1";
    folder.write("smooth.cl", test::read_text(source_path("samples/branches/smooth.cl")));
    const std::string path = folder.path("trace.json");
    const auto result = test::process({test::built_path("clgraft"), "bench", folder.write("net.json", model.dump()),
                                       "--device", "0", "--runs", "1", "--trace", path},
                                      {"POCL_DEVICES=pthread pthread"})
                            .wait();
    if (result.err.find("no device matches") != std::string::npos) return test::skip("there is one device");
    REQUIRE(result.code == 0);
    const json trace = json::parse(test::read_text(path));
    std::vector<std::pair<std::string, int>> order;
    for (const json& item : trace["traceEvents"]) {
        if (item["ph"] == "X" && item["name"] != "left") order.emplace_back(item["name"], item["tid"]);
    }
    CHECK(order == decltype(order){{"copy of x", 1}, {"right", 1}, {"copy of right", 0}, {"sum", 0}});
}

TEST_CASE("--plugin runs the sample that the manual shows") {
    const test::scratch_folder folder;
    const std::vector<std::string> run{"run",     "net.json",          "--input",  "boxes=boxes.npy",
                                       "--input", "logits=logits.npy", "--expect", "kept=kept.npy"};
    check_contains(clgraft_with(run, 2, source_path("samples/plugin")).err, {"sample.nms", "--plugin"});
    std::vector<std::string> loaded = run;
    loaded.insert(loaded.end(), {"--plugin", sample_plugin(), "--output-dir", folder.path()});
    clgraft_with(loaded, 0, source_path("samples/plugin"));
    const std::string saved = test::read_text(folder.path("best.npy"));
    const test::floats best{20, 5, 26, 15, 1, 0, 11, 8, 8, 6, 18, 12, 0, 0, 0, 0};
    CHECK(saved.ends_with(clgraft::blob::copy_of(best).text()));

    // A bare file name is one in the current folder.
    const std::string model = source_path("samples/plugin/net.json");
    const json report = json::parse(clgraft_with({"bench", model, "--plugin", "libclgraft_sample_plugin.so", "--dim",
                                                  "N=500", "--runs", "1", "--json"},
                                                 0, test::built_path("../lib"))
                                        .out);
    CHECK(report["nodes"].size() == 3);
    check_contains(test::read_text(model), lines_with(test::read_text(source_path("docs/custom-ops.md")), "\": "));
}

TEST_CASE("a model file cannot load a plug-in") {
    const test::scratch_folder folder;
    for (const char* name : {"sample", "sample.so", "libsample.so", "sample.nms"})
        std::filesystem::copy_file(sample_plugin(), folder.path(name));
    folder.write("gather.cl", test::read_text(source_path("samples/plugin/gather.cl")));
    json model = json::parse(test::read_text(source_path("samples/plugin/net.json")));
    std::string words = R"(known ids are: "clblast.gemm".)";
    SECTION("by lying beside it") {}
    SECTION("by its path as an id") { model["nodes"][3]["custom_op_id"] = sample_plugin(); }
    SECTION("by a key of the node") {
        model["nodes"][3]["plugin"] = sample_plugin();
        words = "unknown key \"plugin\"";
    }
    SECTION("by a key of the model") {
        model["plugins"] = {sample_plugin()};
        words = "unknown key \"plugins\"";
    }
    check_contains(clgraft_with({"plan", folder.write("net.json", model.dump())}, 2, folder.path()).err, {words});
}

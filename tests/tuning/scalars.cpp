// A winner runs only on scalars that it has been compared on.
#include "tuned.hpp"

using namespace clgraft;
using namespace test;

namespace {

/// y = taps * x. With STEP 8 it is fast, and right only where taps is a multiple of 8. `taps` is a parameter's
/// declaration, and `value` reads it.
custom_gpu_primitive stepped(const std::string& taps, const std::string& value) {
    custom_gpu_primitive made =
        kernel("y", {"x"},
               "kernel void k(global const float* x, global float* y, " + taps +
                   ") {\n  if (STEP == 1) for (volatile int wait = 0; wait < 200000; ++wait) {}\n"
                   "  y[get_global_id(0)] = (int)" +
                   value + " / STEP * STEP * x[get_global_id(0)]; }",
               layout::like(0));
    made.lws = {1};
    made.tunables = {{"STEP", {1, 8}}};
    return made;
}

custom_gpu_primitive with_argument(const kernel_argument& taps) {
    custom_gpu_primitive made = stepped(taps.kind == argument_kind::f32 ? "float taps" : "int taps", "taps");
    made.kernel_arguments.push_back(taps.named("taps"));
    return made;
}

custom_gpu_primitive with_input(const std::string& element) {
    custom_gpu_primitive made = stepped("global const " + element + "* taps", "taps[0]");
    made.input.emplace_back("taps");
    made.kernel_arguments.push_back(arg::input(1));
    return made;
}

/// Runs once, checks that y = taps * x, and returns the step that ran.
std::string step_at(const tuning_job& work, network& net, int taps) {
    INFO("taps " << taps);
    floats expected;
    for (const float value : work.x) expected.push_back(static_cast<float>(taps) * value);
    const named_memories inputs{{"x", tensor(work.shape, work.x, work.engine)}};
    CHECK(run(net, {"y"}, inputs, work.engine).at("y").read<float>() == expected);
    return chosen(net, "y").at("STEP");
}

std::string step_with_parameter(const tuning_job& work, network& net, int taps) {
    net.set_parameter("y", "taps", taps);
    return step_at(work, net, taps);
}

/// Rewrites the one entry as a line that does not record its scalars.
void forget_scalars(const tuning_job& work) {
    json entry = work.entries().at(0);
    const std::string key = entry["key"];
    entry["key"] = key.substr(0, key.find('-'));
    work.write("new folder/tuning.jsonl", signed_line(entry));
}

} // namespace

TEST_CASE("a winner follows a named scalar, whether it is declared or set") {
    const tuning_job work;
    const bool is_real = GENERATE(false, true);
    const auto graph = [&](int taps) { return work.graph(with_argument(is_real ? arg::f32(taps) : arg::i32(taps))); };
    work.tune(graph(64));
    CHECK(work.entries().at(0)["inputs"].back() == "taps=64");
    CHECK(work.run(graph(64), 64).at("STEP") == "8");
    CHECK(work.run(graph(7), 7).at("STEP") == "1");

    network net(work.engine, graph(7));
    CHECK(step_with_parameter(work, net, 64) == "8");
    CHECK(step_with_parameter(work, net, 7) == "1");
    const uint64_t compiles = work.engine.get_cache_stats().compiles;
    for (int taps = 56; taps < 72; ++taps) CHECK(step_with_parameter(work, net, taps) == (taps == 64 ? "8" : "1"));
    CHECK(work.engine.get_cache_stats().compiles == compiles);
}

TEST_CASE("a network is tuned at its parameters, and each value keeps its own winner") {
    const tuning_job work;
    const topology graph = work.graph(with_argument(arg::i32("dim(0, 0)")));
    network searched(work.engine, graph);
    searched.set_input_data("x", tensor(work.shape, work.x, work.engine));
    for (const int taps : {16, 9, 24}) {
        searched.set_parameter("y", "taps", taps);
        CHECK(json::parse(tune_network(searched))["nodes"][0].contains("winner") == (taps != 9));
    }
    network net(work.engine, graph);
    CHECK(step_at(work, net, 7) == "1");
    for (const int taps : {16, 9, 24, 32})
        CHECK(step_with_parameter(work, net, taps) == (taps == 16 || taps == 24 ? "8" : "1"));
}

TEST_CASE("nodes that differ in a scalar are tuned apart") {
    const tuning_job work;
    custom_gpu_primitive first = with_argument(arg::i32(64));
    first.id = "first";
    topology graph = work.graph(first, with_argument(arg::i32(7)));
    CHECK(work.tune(graph)["nodes"].size() == 2);
    CHECK(work.run(graph, 7).at("STEP") == "1");
}

TEST_CASE("a lowered topology has no winner whose scalars can change") {
    const tuning_job work;
    const topology graph = work.graph(with_argument(arg::i32(64)));
    work.tune(graph);
    network net(work.engine, graph);
    network lowered(work.engine, net.lowered());
    lowered.set_parameter("y", "taps", 7);
    const named_memories inputs{{"x", tensor(work.shape, work.x, work.engine)}};
    CHECK(run(lowered, {"y"}, inputs, work.engine).at("y").read<float>().at(5) == 7 * work.x[5]);
    CHECK(step_at(work, net, 64) == "8");
}

TEST_CASE("a winner follows a scalar in a constant") {
    const tuning_job work;
    const auto graph = [&](float taps) {
        return work.graph(data("taps", f32({2}), blob::copy_of(floats{taps, 1})), with_input("float"));
    };
    work.tune(graph(64));
    CHECK(work.run(graph(64), 64).at("STEP") == "8");
    CHECK(work.run(graph(7), 7).at("STEP") == "1");
}

TEST_CASE("a winner follows a scalar in an input, even one that is written in place") {
    const tuning_job work;
    const program untuned(work.engine, work.graph(input_layout("taps", i32({1})), with_input("int")));
    const memory taps = tensor(i32({1}), ints{64}, work.engine);
    tune(untuned, {{"x", tensor(work.shape, work.x, work.engine)}, {"taps", taps}});
    network net(work.engine, work.graph(input_layout("taps", i32({1})), with_input("int")));
    net.set_input_data("taps", taps);
    for (const int value : {64, 7, 64}) {
        taps.write(ints{value});
        CHECK(step_at(work, net, value) == (value == 64 ? "8" : "1"));
    }
}

TEST_CASE("a winner follows a few floats beside a larger input") {
    const tuning_job work;
    const program untuned(work.engine, work.graph(input_layout("taps", f32({2})), with_input("float")));
    const memory taps = tensor(f32({2}), floats{64, 1}, work.engine);
    tune(untuned, {{"x", tensor(work.shape, work.x, work.engine)}, {"taps", taps}});
    network net(work.engine, work.graph(input_layout("taps", f32({2})), with_input("float")));
    net.set_input_data("taps", taps);
    CHECK(step_at(work, net, 64) == "8");
    taps.write(floats{7, 1});
    CHECK(step_at(work, net, 7) == "1");
}

TEST_CASE("a winner still applies once its kernel's output starts from zero, as a custom layer's does") {
    const tuning_job work;
    custom_gpu_primitive node = stepped("int taps", "taps");
    node.kernel_arguments.push_back(arg::i32(64));
    work.tune(work.graph(node));
    node.kernel_arguments[1] = arg::output(0).filled(0);
    CHECK(work.run(work.graph(node), 64).at("STEP") == "8");
}

TEST_CASE("a node is not tuned on integers that the host cannot know, or that are all zero") {
    const tuning_job work;
    const auto why_skipped = [&](const topology& graph, const std::string& name, const ints& values) {
        const json report = json::parse(tune(
            {work.engine, graph},
            {{"x", tensor(work.shape, work.x, work.engine)}, {name, tensor(i32({values.size()}), values, work.engine)}},
            {.nodes = {"y"}}));
        return report["nodes"][0].value("skipped", "");
    };
    const topology computed =
        work.graph(input_layout("half", i32({1})), elementwise("taps", {"half"}, "2 * x0"), with_input("int"));
    check_contains(why_skipped(computed, "half", {32}), {"worked out on the device"});
    custom_gpu_primitive node = with_input("int");
    node.kernels_code = stepped("global const int* taps", "(8 + taps[get_global_id(0)])").kernels_code;
    check_contains(why_skipped(work.graph(input_layout("taps", i32({63})), node), "taps", ints(63)), {"all zero"});
    CHECK(work.entries().empty());
}

TEST_CASE("a winner whose scalars were not recorded is compared before it runs") {
    tuning_job work;
    work.tune(work.graph(with_argument(arg::i32(64))));
    forget_scalars(work);
    const topology graph = work.graph(with_argument(arg::i32(7)));
    CHECK(work.run(graph, 7).at("STEP") == "1");

    network net(work.engine, graph);
    SECTION("a few times, and no more") {
        for (const int taps : {64, 7, 16, 9, 64, 7})
            CHECK(step_with_parameter(work, net, taps) == (taps % 8 == 0 ? "8" : "1"));
        CHECK(step_with_parameter(work, net, 24) == "1");
    }
    SECTION("again, if the first inputs could not tell") {
        const floats telling = std::exchange(work.x, floats(63));
        step_at(work, net, 7);
        work.x = telling;
        CHECK(step_at(work, net, 7) == "1");
    }
}

TEST_CASE("the command tunes at the values of --set") {
    const job work;
    work.save(topology(input_layout("x", f32({"N", 2})), with_argument(arg::i32(7))));
    const auto with = [](const char* command, const words& more) {
        words all{command, "net.json", "-i", "x.npy", "--tuning", "t.jsonl"};
        all.insert(all.end(), more.begin(), more.end());
        return all;
    };
    work.report(with("tune", {"--set", "y.taps=64"}));
    CHECK(work.report(with("plan", {"--set", "y.taps=64"}))["choices"][0]["tuned"] == true);
    work.save("64.npy", {64, 128, 192, 256});
    work.report(with("run", {"--set", "y.taps=64", "--expect", "64.npy"}));
    work.save("7.npy", {7, 14, 21, 28});
    work.report(with("run", {"--expect", "7.npy"}));
}

// Kernels that fail their runs through <clgraft/fault.h>.
#include "support.hpp"

using namespace clgraft;
using namespace test;

namespace {

/// y = x, with a fault for a negative element.
custom_gpu_primitive refusing_negatives(const std::string& id, const std::string& input) {
    custom_gpu_primitive made = kernel(id, {input}, R"(#include <clgraft/fault.h>
        kernel void k(global const float* x, global float* y, CLGRAFT_FAULTS) {
            const int i = get_global_id(0);
            if (x[i] < 0) CLGRAFT_FAULT((long)x[i]);
            y[i] = x[i];
        })",
                                       layout::like(0));
    made.kernel_arguments.push_back(arg::fault("{} is below zero {x}"));
    return made;
}

topology refusing_graph() {
    topology graph;
    graph.add(input_layout("x", f32({3})));
    graph.add(refusing_negatives("y", "x"));
    return graph;
}

memory three_floats(const floats& values) { return tensor(f32({3}), values); }

} // namespace

TEST_CASE("a fault fails its own run, and no other", "[simulate]") {
    const topology graph = refusing_graph();
    network first(shared_engine(), graph);
    for (const topology& same : {graph, topology::from_json(graph.to_json()), first.lowered()}) {
        network net(shared_engine(), same);
        std::vector<std::pair<event, memory>> runs;
        for (int i = 0; i < 6; ++i) {
            net.set_input_data("x", three_floats({1, static_cast<float>(i % 3 == 1 ? -i : i), 3}));
            const event done = net.enqueue();
            runs.emplace_back(done, net.get_output("y"));
        }
        for (size_t i = runs.size(); i-- > 0;) {
            if (i % 3 != 1) {
                CHECK(runs[i].second.read<float>() == floats{1, static_cast<float>(i), 3});
                continue;
            }
            const std::string message = "node \"y\": -" + std::to_string(i) + " is below zero {x}";
            CHECK(check_fails([&] { runs[i].second.read<float>(); }, {message}).node() == "y");
            check_fails([&] { runs[i].first.wait(); }, {message});
        }
    }
}

TEST_CASE("a fault reaches the runs that read its output") {
    topology doubling;
    doubling.add(input_layout("x", f32({3})));
    doubling.add(elementwise("z", {"x"}, "2 * x0"));
    network source(shared_engine(), refusing_graph());
    network reader(shared_engine(), doubling);
    source.set_input_data("x", three_floats({1, -2, 3}));
    source.enqueue();
    reader.set_input_data("x", source.get_output("y"));
    check_fails(
        [&] {
            // Each run also reads the one before.
            for (int i = 0; i < 100; ++i) {
                reader.enqueue();
                reader.set_input_data("x", reader.get_output("z"));
            }
            reader.get_output("z").read<float>();
        },
        {"node \"y\"", "-2 is below zero"});
    reader.set_input_data("x", three_floats({1, 2, 3}));
    CHECK(reader.execute().at("z").get_memory().read<float>() == floats{2, 4, 6});
}

TEST_CASE("the first node with a fault is named, on any stream and in a checked run") {
    topology graph = refusing_graph();
    graph.add(elementwise("less", {"x"}, "x0 - 5"));
    graph.add(refusing_negatives("other", "less"));
    graph.add(refusing_negatives("later", "y"));
    for (const program_options& options : {program_options{.streams = 3}, {.check = true}}) {
        network net(shared_engine(), graph, options);
        net.set_input_data("x", three_floats({5, 6, 1}));
        check_fails([&] { net.enqueue().wait(); }, {"node \"other\"", "-4 is"});
        net.set_input_data("x", three_floats({5, 6, -1}));
        check_fails([&] { net.enqueue().wait(); }, {"node \"y\"", "-1 is"});
        net.set_input_data("x", three_floats({5, 6, 7}));
        CHECK(net.execute().at("other").get_memory().read<float>() == floats{0, 1, 2});
    }
}

TEST_CASE("a fault in a constant fails the plan") {
    topology graph;
    graph.add(input_layout("x", f32({3})));
    graph.add(data("w", three_floats({1, 2, -3})));
    graph.add(refusing_negatives("folded", "w"));
    graph.add(eltwise("y", {"x", "folded"}, "sum"));
    check_fails([&] { program(shared_engine(), graph); }, {"node \"folded\"", "-3 is"});
}

TEST_CASE("a fault argument has a message, and there is one at most") {
    const auto check = [](const kernel_argument& added, const std::string& words) {
        topology graph;
        graph.add(input_layout("x", f32({3})));
        custom_gpu_primitive made = refusing_negatives("y", "x");
        if (added.message.empty()) made.kernel_arguments.pop_back();
        made.kernel_arguments.push_back(added);
        graph.add(made);
        check_fails([&] { program(shared_engine(), graph); }, {words});
    };
    check(arg::fault(""), "needs a message");
    check(arg::fault("again"), "more than one fault");
}

// Implementations of custom_op: what they are handed, how long their state lives, and plug-ins.
#include "c_operator.h"
#include "host_ops.hpp"
#include "process.hpp"

#include <random>

namespace {

using namespace clgraft;
using test::check_fails;
using test::f32;
using test::floats;
using test::host_node;
using test::i32;
using test::ints;

ints run_on(network& net, const engine& owner, const ints& x, const std::string& output) {
    return test::run(net, {output}, {{"x", test::tensor(i32({x.size()}), x, owner)}}, owner).at(output).read<int32_t>();
}

/// Takes the best box that is left and strikes out its neighbours, on a grid of whole cells that it counts.
ints reference_nms(const floats& boxes, floats scores, size_t most, float lowest) {
    const auto covers = [&](size_t i, float x, float y) {
        return boxes[4 * i] <= x && x < boxes[4 * i + 2] && boxes[4 * i + 1] <= y && y < boxes[4 * i + 3];
    };
    ints kept;
    while (kept.size() < most && !scores.empty()) {
        const auto best = static_cast<size_t>(std::max_element(scores.begin(), scores.end()) - scores.begin());
        if (scores[best] <= lowest) break;
        kept.push_back(static_cast<int32_t>(best));
        for (size_t i = 0; i < scores.size(); ++i) {
            int both = 0;
            int either = 0;
            for (int cell = 0; cell < 16 * 16; ++cell) {
                const std::div_t place = std::div(cell, 16);
                const auto inside = [&](size_t box) { return covers(box, float(place.rem), float(place.quot)); };
                both += inside(i) && inside(best) ? 1 : 0;
                either += inside(i) || inside(best) ? 1 : 0;
            }
            if (i == best || 4 * both > either) scores[i] = lowest;
        }
    }
    return kept;
}

topology nms_graph(const std::string& settings, const layout& boxes = f32({"N", 4})) {
    return {input_layout("boxes", boxes), input_layout("scores", f32({boxes.shape[0]})),
            custom_op("kept", {"boxes", "scores"}, "sample.nms", {{}, {}}, blob::copy_of(settings), data_type::f32)};
}

} // namespace

TEST_CASE("an operator in C is prepared once for each node, network and shape, and everything is released") {
    call_counts counts{};
    {
        std::optional<network> survivor;
        {
            const engine owner;
            REQUIRE(register_repeat(owner.get(), &counts) == CLGRAFT_STATUS_OK);
            const program compiled(owner, topology(input_layout("x", i32({"N"})),
                                                   custom_op("a", {"x"}, "c.repeat", {{}}, {}, data_type::i32),
                                                   custom_op("b", {"a"}, "c.repeat", {{}}, {}, data_type::i32)));
            {
                network net(compiled);
                CHECK(run_on(net, owner, {4, -2}, "b") == ints{4, -2, 4, -2, 4, -2, 4, -2});
                CHECK(run_on(net, owner, {7}, "b") == ints{7, 7, 7, 7});
                CHECK(run_on(net, owner, {1, 3}, "b") == ints{1, 3, 1, 3, 1, 3, 1, 3});
                CHECK(counts.prepared == 4);
                CHECK(counts.executed == 6);
                CHECK(counts.states_released == 0);
            }
            CHECK(counts.states_released == 4);
            survivor.emplace(compiled);
            survivor->set_input_data("x", test::tensor(i32({1}), ints{9}, owner));
        }
        CHECK(survivor->execute().at("b").get_memory().read<int32_t>() == ints{9, 9, 9, 9});
        CHECK(counts.inferred == 4);
        CHECK(counts.released == 0);
    }
    CHECK(counts.prepared == 6);
    CHECK(counts.states_released == 6);
    CHECK(counts.released == 1);
}

TEST_CASE("a registration needs a new id and an execute callback") {
    call_counts first{};
    call_counts second{};
    {
        const engine owner;
        REQUIRE(register_repeat(owner.get(), &first) == CLGRAFT_STATUS_OK);
        CHECK(register_repeat(owner.get(), &second) == CLGRAFT_STATUS_INVALID_VALUE);
        test::check_contains(clgraft_last_error()->message, {"c.repeat", "already registered"});
        check_fails([&] { owner.register_op({"", test::copy_input}); }, {"custom_op_id"}, status::attribute_not_set);
        check_fails([&] { owner.register_op({"test.op", {}}); }, {"execute"}, status::attribute_not_set);
        const topology graph(input_layout("x", f32({2})), custom_op("a", {"x"}, "c.repeat", {{}}, {}, data_type::i32));
        check_fails([&] { program(owner, graph); }, {"\"a\"", "c.repeat", "it takes i32[N]"}, status::unsupported);
    }
    CHECK(first.released == 1);
    CHECK(second.released == 0);
}

TEST_CASE("a failed prepare releases the other nodes' state, and may be tried again") {
    const engine owner;
    const auto state = std::make_shared<int>(42);
    bool fails = true;
    owner.register_op({"test.op",
                       [&](const op_call& call) {
                           CHECK(call.state() == state.get());
                           test::copy_input(call);
                       },
                       {},
                       [&](const op_call& call) {
                           if (fails && call.node() == "b") throw std::runtime_error("not now");
                           return std::shared_ptr<void>(state);
                       }});
    {
        network net(owner, topology(input_layout("x", i32({2})), host_node("a", {"x"}, "test.op"),
                                    host_node("b", {"a"}, "test.op")));
        CHECK(check_fails([&] { net.prepare(); }, {"test.op", "not now"}).node() == "b");
        CHECK(state.use_count() == 1);
        fails = false;
        CHECK(run_on(net, owner, {3, 8}, "b") == ints{3, 8});
        CHECK(state.use_count() == 3);
    }
    CHECK(state.use_count() == 1);
}

TEST_CASE("an operator is handed the caller's own queue and buffers, and the node's bytes") {
    const engine owner;
    const clgraft_native_handles native = owner.native();
    cl_command_queue queue = clCreateCommandQueue(static_cast<cl_context>(native.context),
                                                  static_cast<cl_device_id>(native.device), 0, nullptr);
    const memory x = test::tensor(i32({2, 3}), ints{1, 2, 3, 4, 5, 6}, owner);
    const memory y = memory::allocate(owner, i32({2, 3}));
    const std::string bytes("\0a\xff\0", 4);
    owner.register_op({"test.op", [&](const op_call& call) {
                           CHECK(call.node() == "y");
                           CHECK(call.data() == bytes);
                           CHECK(call.backend() == backend::opencl);
                           CHECK(call.compute_data_type() == data_type::f16);
                           CHECK(call.native().queue == queue);
                           CHECK(call.native().context == native.context);
                           CHECK(call.native().device == native.device);
                           CHECK(call.input_layouts() == std::vector(2, i32({2, 3})));
                           CHECK(call.inputs()[1] == x.native());
                           CHECK(call.outputs()[0] == y.native());
                           test::copy_input(call);
                       }});
    {
        const custom_op node("y", {"x", "x"}, "test.op", {layout::like(0)}, blob::copy_of(bytes), data_type::f16);
        network net(program(owner, topology(input_layout("x", i32({2, 3})), node)), {.native_queue = queue});
        net.set_input_data("x", x);
        net.set_output_memory("y", y);
        net.enqueue().wait();
    }
    CHECK(y.read<int32_t>() == ints{1, 2, 3, 4, 5, 6});
    clReleaseCommandQueue(queue);
}

TEST_CASE("operators may have no inputs or no outputs, and a tensor that two share is one after a round trip") {
    const engine owner;
    int32_t runs = 0;
    std::vector<std::pair<void*, ints>> seen;
    owner.register_op({"test.count", [&](const op_call& call) {
                           test::write_output(call, 0, {++runs, 0});
                           test::write_output(call, 1, {-runs});
                       }});
    owner.register_op(
        {"test.log", [&](const op_call& call) { seen.emplace_back(call.inputs()[0], test::read_input(call, 0)); }});
    topology graph(custom_op("source", {}, "test.count", {i32({2}), i32({1})}),
                   custom_op("first", {"source:1"}, "test.log", {}), custom_op("second", {"source:1"}, "test.log", {}));
    graph.set_defaults({data_type::i32});
    topology unpacked;
    for (const any_primitive& node : graph.nodes()) unpacked.add(std::get<primitive>(node));
    unpacked.set_defaults({data_type::i32});

    for (const topology& copy : {graph, unpacked, topology::from_json(graph.to_json())}) {
        network net(owner, copy);
        for (int run = 0; run < 2; ++run) {
            seen.clear();
            const auto outputs = net.execute();
            REQUIRE(outputs.size() == 1);
            CHECK(outputs.at("source").get_memory().read<int32_t>() == ints{runs, 0});
            REQUIRE(seen.size() == 2);
            CHECK(seen[0] == seen[1]);
            CHECK(seen[0].second == ints{-runs});
        }
    }
    CHECK(runs == 6);
}

TEST_CASE("the sample plug-in suppresses the same boxes as a reference") {
    const engine owner;
    owner.load_plugin(test::sample_plugin());
    network net(owner, nms_graph("max_boxes=12 iou_threshold=0.25 score_threshold=2"));
    for (const unsigned count : {0U, 1U, 9U, 20U, 41U, 150U}) {
        std::mt19937 random(count);
        const auto below = [&](unsigned limit) { return static_cast<float>(random() % limit); };
        floats boxes;
        floats scores;
        for (unsigned i = 0; i < count; ++i) {
            const float x = below(9);
            const float y = below(6);
            boxes.insert(boxes.end(), {x, y, x + below(7), y + 1 + below(9)});
            scores.push_back(below(20));
        }
        const auto results = test::run(net, {"kept", "kept:1"},
                                       {{"boxes", test::tensor(f32({count, 4}), boxes, owner)},
                                        {"scores", test::tensor(f32({count}), scores, owner)}},
                                       owner);
        ints expected = reference_nms(boxes, scores, 12, 2);
        CHECK(results.at("kept:1").read<int32_t>() == ints{static_cast<int32_t>(expected.size())});
        expected.resize(12, -1);
        CHECK(results.at("kept").read<int32_t>() == expected);
    }
}

TEST_CASE("the sample plug-in refuses bad settings and inputs") {
    const engine owner;
    owner.load_plugin(test::sample_plugin());
    const auto check_refused = [&](const std::string& settings, const layout& boxes, const std::string& words) {
        check_fails([&] { program(owner, nms_graph(settings, boxes)); }, {"sample.nms", words});
    };
    check_refused("", f32({5, 4}), "max_boxes");
    check_refused("max_boxes=3x", f32({5, 4}), "got max_boxes=3x");
    check_refused("max_boxes=3 iou_threshold=nan", f32({5, 4}), "from 0 to 1");
    check_refused("max_boxes=3", f32({5, 3}), "f32[N, 4]");
    check_refused("max_boxes=3", {data_type::f32, {5, 4}, {1, 0}}, "dense");
}

TEST_CASE("a plug-in must exist, export its operators and claim new ids") {
    const engine owner;
    const test::scratch_folder folder;
    check_fails([&] { owner.load_plugin(folder.path("absent.so")); }, {"absent.so"}, status::file_error);
    check_fails([&] { owner.load_plugin(folder.write("text.so", "text")); }, {"text.so"}, status::file_error);
    check_fails([&] { owner.load_plugin(test::built_path("../lib/libclgraft.so")); }, {"clgraft_plugin_ops"});
    check_fails([&] { owner.load_plugin(""); }, {"empty"});
    owner.load_plugin(test::sample_plugin());
    check_fails([&] { owner.load_plugin(test::sample_plugin()); }, {"sample.nms", "already registered"});
    CHECK(network(owner, nms_graph("max_boxes=3", f32({5, 4}))).get_output_layout("kept") == i32({3}));
}

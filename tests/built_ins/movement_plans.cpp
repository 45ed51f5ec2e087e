// What holds for all the primitives that move data: exact bits, few launches and kernels, and clear refusals.
#include "movement_support.hpp"

#include <cstring>
#include <random>

using namespace clgraft;
using namespace test;
using namespace test::movement;

namespace {

/// A graph of the node "y" on the inputs "x0", "x1" and so on.
template <class Primitive>
topology graph_of(Primitive node, const std::vector<layout>& inputs) {
    topology graph;
    node.id = "y";
    for (const layout& described : inputs) {
        node.input.push_back(fmt::format("x{}", node.input.size()));
        graph.add(input_layout(node.input.back(), described));
    }
    graph.add(node);
    return graph;
}

template <class Primitive>
void check_refused_at_y(const Primitive& node, const std::vector<layout>& inputs, const std::string& words) {
    check_fails([&] { program(shared_engine(), graph_of(node, inputs)); }, {"\"y\"", words});
}

} // namespace

TEST_CASE("moving an element keeps its bits, those of every NaN too") {
    const data_type type = GENERATE(data_type::f16, data_type::f32, data_type::i64);
    const layout described(type, {33, 250});
    std::vector<uint16_t> words(described.bytes() / 2);
    std::mt19937 random(1);
    for (uint16_t& word : words) word = static_cast<uint16_t>(random() | (random() % 2 == 0 ? 0x7f80U : 0x7c00U));
    const memory x = memory::allocate(shared_engine(), described);
    x.write_bytes(words.data(), described.bytes());

    topology graph;
    graph.add(input_layout("x", described));
    const auto add = [&](auto node, const std::string& id, const std::vector<std::string>& inputs) {
        node.id = id;
        node.input = inputs;
        graph.add(node);
    };
    add(permute(), "turned", {"x"});
    graph.add(reorder("dense", "turned", layout::unshaped(type)));
    add(with<pad>([](pad& p) { p.pads_begin = {1, 0}; }), "padded", {"dense"});
    add(concatenation(), "twice", {"padded", "padded"});
    add(with<slice>([](slice& s) { s.starts = {252}, s.ends = {502}; }), "second", {"twice"});
    add(permute(), "y", {"second"});
    const kernel_style style = GENERATE(kernel_style::cpu, kernel_style::gpu);
    CHECK(run(graph, {{"x", x}}, {.kernel_style = style}).at("y").read_bytes() == x.read_bytes());
}

TEST_CASE("what changes nothing launches nothing, and the rest keeps its input's order") {
    const layout nhwc(data_type::f32, {2, 4, 5, 6}, format::byxf);
    const auto launches_of = [&](auto node, size_t inputs = 1) {
        topology graph = graph_of(node, std::vector(inputs, nhwc));
        // Channels-last, and only so, this reshape is a view.
        permute last("last", {"y"});
        last.axes = {0, 2, 3, 1};
        reshape flat("flat", {"last"});
        flat.shape = {-1};
        graph.add(last, flat, elementwise("z", {"flat"}, "x0 + 1"));
        network net(shared_engine(), graph, {.fusion = false});
        for (size_t i = 0; i < inputs; ++i)
            net.set_input_data(fmt::format("x{}", i), memory::allocate(shared_engine(), nhwc));
        return launches(net) - 1;
    };
    CHECK(launches_of(with<slice>([](slice& s) { s.starts = {0, -4}, s.ends = {2, 9}; })) == 0);
    CHECK(launches_of(pad()) == 0);
    CHECK(launches_of(with<broadcast>([](broadcast& b) { b.shape = {5, 1}; })) == 0);
    CHECK(launches_of(with<tile>([](tile& t) { t.repeats = {1, 1, 1, 1}; })) == 0);
    CHECK(launches_of(with<resample>([](resample& r) { r.scales = {1, 1, 1, 1}; })) == 0);
    CHECK(launches_of(with<slice>([](slice& s) { s.starts = {0, 1}, s.ends = {2, 3}; })) == 1);
    CHECK(launches_of(with<pad>([](pad& p) { p.pads_end = {0, 0, 1, 1}; })) == 1);
    CHECK(launches_of(with<concatenation>([](concatenation& c) { c.axis = 1; }), 2) == 1);
    CHECK(launches_of(with<resample>([](resample& r) { r.scales = {1, 1, 2, 2}; })) == 2);
}

TEST_CASE("a new sequence length soon compiles nothing") {
    topology graph(input_layout("ids", {data_type::i64, {2, "N"}}),
                   data("table", f32({128, 24}), random_floats(128 * 24)));
    slice positions("positions", {"table"});
    positions.starts = {0};
    positions.ends = {"N"};
    broadcast both("both", {"positions"});
    both.shape = {2, 1, 1};
    concatenation joined("joined", {"tokens", "both"});
    joined.axis = 2;
    pad shifted("shifted", {"joined"});
    shifted.pads_begin = {0, 1, 0};
    permute turned("turned", {"masked"});
    turned.axes = {0, 2, 1};
    graph.add(gather("tokens", {"table", "ids"}), positions, both, joined, shifted, triangle("masked", {"shifted"}),
              turned);

    const engine fresh(engine_config{.disk_cache = false});
    network net(fresh, graph, {.kernel_style = GENERATE(kernel_style::cpu, kernel_style::gpu)});
    const auto prepare = [&](int64_t length) {
        net.set_input_data("ids", memory::allocate(fresh, {data_type::i64, {2, length}}));
        net.prepare();
        return fresh.get_cache_stats().compiles;
    };
    for (const int64_t length : {16, 1, 2}) prepare(length);
    const uint64_t programs = prepare(128);
    for (int64_t length = 1; length <= 128; ++length) CHECK(prepare(length) == programs);
}

TEST_CASE("fields that do not fit the inputs are refused") {
    const layout x = f32({2, 3});
    check_refused_at_y(with<reshape>([](reshape& r) { r.shape = {4, -1}; }), {x}, "6 elements of [2, 3] do not divide");
    check_refused_at_y(with<reshape>([](reshape& r) { r.shape = {-1, -1}; }), {x}, "beside one -1");
    check_refused_at_y(with<reshape>([](reshape& r) { r.shape = {7}; }), {x}, "has 7 elements");
    check_refused_at_y(with<permute>([](permute& p) { p.axes = {0, -2}; }), {x}, "each axis of [2, 3] once");
    check_refused_at_y(concatenation(), {x, f32({2, 4})}, "input 1 is f32[2, 4]");
    check_refused_at_y(concatenation(), {x, i32({2, 3})}, "input 1 is i32[2, 3]");
    check_refused_at_y(with<slice>([](slice& s) { s.starts = {0}; }), {x}, "1 starts, but 0 ends");
    check_refused_at_y(with<slice>([](slice& s) { s.starts = s.ends = {0}, s.steps = {0}; }), {x}, "is zero");
    check_refused_at_y(with<slice>([](slice& s) { s.starts = s.ends = {0, 0}, s.axes = {1, -1}; }), {x}, "given twice");
    check_refused_at_y(with<broadcast>([](broadcast& b) { b.shape = {2}; }), {x}, "do not broadcast");
    check_refused_at_y(with<tile>([](tile& t) { t.repeats = {1}; }), {x}, "each of the 2 axes");
    check_refused_at_y(with<tile>([](tile& t) { t.repeats = {1, INT64_MAX}; }), {x}, "overflows");
    check_refused_at_y(with<pad>([](pad& p) { p.mode = "mirror"; }), {x}, "\"reflect\"");
    check_refused_at_y(with<pad>([](pad& p) { p.pads_end = {0, -4}; }), {x}, "remove more than the 3");
    check_refused_at_y(with<pad>([](pad& p) {
                           p.pads_end = {1, 0}, p.mode = "edge";
                       }),
                       {f32({0, 3})}, "axis 0 has none");
    check_refused_at_y(with<pad>([](pad& p) { p.value = 0.5; }), {i32({2})}, "cannot hold");
    check_refused_at_y(pad(), {x, i32({})}, "must be one f32");
    check_refused_at_y(triangle(), {f32({3})}, "rank 2 or more");
    check_refused_at_y(gather(), {x, x}, "i32 or i64");
    check_refused_at_y(gather_elements(), {x, i32({1, 4})}, "no larger");
    check_refused_at_y(gather_nd(), {x, i32({3})}, "at most 2 axes");
    check_refused_at_y(with<gather_nd>([](gather_nd& g) { g.batch_dims = 1; }), {x, i32({3, 1})}, "first 1 axes");
    check_refused_at_y(with<gather_nd>([](gather_nd& g) { g.batch_dims = -1; }), {x, i32({3, 1})}, "batch_dims is -1");

    const auto check_index = [&](const auto& node, const std::string& words) {
        const topology graph(input_layout("x", x), data("i", i32({1, 2}), ints{-2, 3}), node);
        check_fails([&] { program(shared_engine(), graph); }, {"\"y\"", words});
    };
    check_index(gather("y", {"x", "i"}), "the index 3 is outside axis 0 of [2, 3]");
    check_index(gather_elements("y", {"x", "i"}), "the index 3 is outside axis 0");
    check_index(gather_nd("y", {"x", "i"}), "the index 3 is outside axis 1");
}

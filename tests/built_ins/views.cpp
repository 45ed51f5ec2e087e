// Reshapes and permutes are views of another tensor's buffer, which no user's kernel or output may notice.
#include "../plan/host_ops.hpp"
#include "table.hpp"

#include <random>
#include <set>

using namespace clgraft;
using namespace test;

namespace {

/// It mixes in each element's position, so that elements in a wrong order show.
constexpr const char* mix_source = R"(
kernel void k(global const int* x, global int* y) { y[get_global_id(0)] = x[get_global_id(0)] + (int)get_global_id(0); })";

constexpr const char* hooked_source = R"(
kernel void k(global const int* x, CLGRAFT_OUTPUT) { CLGRAFT_STORE(get_global_id(0), x[get_global_id(0)] + (int)get_global_id(0)); })";

ints mixed(ints values) {
    for (size_t i = 0; i < values.size(); ++i) values[i] += static_cast<int32_t>(i);
    return values;
}

const engine& engine_with_mix() {
    static const engine owner = [] {
        engine made;
        made.register_op({"test.mix", [](const op_call& call) {
                              if (to_string(call.input_layouts().front()) != call.data())
                                  throw std::runtime_error("it sees " + to_string(call.input_layouts().front()));
                              write_output(call, 0, mixed(read_input(call, 0)));
                          }});
        return made;
    }();
    return owner;
}

struct known_tensor {
    std::string id;
    /// As a user's kernel, or the caller, must see it.
    layout seen;
    ints values;
};

/// Every tensor has 48 elements.
class random_graph {
public:
    explicit random_graph(unsigned seed) : random_(seed) {
        for (int i = 0; i < 3; ++i) add_source(i < 2);
        for (int i = 0; i < 14; ++i) add_node();
        std::vector<std::string> names;
        for (const known_tensor& item : tensors_) {
            if (below(3) != 0 && &item != &tensors_.back()) continue;
            outputs.push_back(item);
            names.push_back(item.id);
        }
        graph.set_outputs(names);
    }

    topology graph;
    named_memories inputs;
    std::vector<known_tensor> outputs;

private:
    size_t below(size_t limit) { return random_() % limit; }

    extents any_order(size_t rank) {
        extents axes(rank);
        std::iota(axes.begin(), axes.end(), 0);
        for (size_t i = rank; i > 1; --i) std::swap(axes[i - 1], axes[below(i)]);
        return axes;
    }

    extents any_shape() {
        extents shape(1 + below(4), 1);
        for (const int64_t factor : {2, 2, 2, 2, 3}) shape[below(shape.size())] *= factor;
        return shape;
    }

    layout any_layout(const extents& shape) {
        const extents order = any_order(shape.size());
        layout result = i32(shape);
        if (!std::is_sorted(order.begin(), order.end())) result.order = order;
        if (below(5) == 0) result.padding = {extents(shape.size(), 1), extents(shape.size(), 0)};
        return result;
    }

    void add_source(bool is_input) {
        known_tensor made{fmt::format("t{}", tensors_.size()), any_layout(any_shape()), ints(48)};
        for (int32_t& value : made.values) value = static_cast<int32_t>(below(1000));
        if (is_input) {
            graph.add(input_layout(made.id, made.seen));
            inputs.emplace(made.id, tensor(made.seen, made.values, engine_with_mix()));
        } else {
            graph.add(data(made.id, made.seen, made.values));
        }
        tensors_.push_back(made);
    }

    void add_permute(const known_tensor& source, known_tensor& made) {
        permute node(made.id, {source.id});
        node.axes = any_order(source.seen.rank());
        const extents pitches = i32(source.seen.shape).pitches();
        for (size_t i = 0; i < node.axes.size(); ++i)
            made.seen.shape[i] = source.seen.shape[static_cast<size_t>(node.axes[i])];
        made.values.clear();
        for_each_place(made.seen.dims(), [&](const extents& place) {
            int64_t at = 0;
            for (size_t i = 0; i < place.size(); ++i) at += place[i] * pitches[static_cast<size_t>(node.axes[i])];
            made.values.push_back(source.values[static_cast<size_t>(at)]);
        });
        graph.add(node);
    }

    void add_reshape(const std::string& id, const std::string& source, const expr_list& shape) {
        reshape node(id, {source});
        node.shape = shape;
        graph.add(node);
    }

    void add_node() {
        const known_tensor source = tensors_[below(2) == 0 ? tensors_.size() - 1 : below(tensors_.size())];
        known_tensor made{fmt::format("t{}", tensors_.size()), i32(source.seen.shape), source.values};
        const size_t kind = below(source.seen.is_dense() ? 11 : 8);
        if (kind < 3) {
            add_permute(source, made);
        } else if (kind < 6) {
            add_reshape(made.id, source.id, made.seen.shape = any_shape());
        } else if (kind == 6) {
            const known_tensor& other = tensors_[below(tensors_.size())];
            add_reshape(made.id + " other", other.id, source.seen.shape);
            graph.add(elementwise(made.id, {source.id, made.id + " other"}, "x0 - 2 * x1"));
            for (size_t i = 0; i < made.values.size(); ++i) made.values[i] -= 2 * other.values[i];
        } else if (kind == 7) {
            graph.add(reorder(made.id, source.id, made.seen = any_layout(source.seen.dims())));
        } else if (kind == 8) {
            graph.add(custom_op(made.id, {source.id}, "test.mix", {layout::like(0)},
                                blob::copy_of(to_string(source.seen)), data_type::i32));
        } else {
            custom_gpu_primitive node =
                kernel(made.id, {source.id}, kind == 9 ? mix_source : hooked_source, layout::like(0));
            node.store_hook = kind != 9;
            graph.add(node);
        }
        if (kind >= 8) made.values = mixed(made.values);
        tensors_.push_back(made);
    }

    std::mt19937 random_;
    std::vector<known_tensor> tensors_;
};

unsigned seed_count() {
    const char* given = std::getenv("CLGRAFT_VIEW_SEEDS");
    return given != nullptr ? static_cast<unsigned>(std::stoul(given)) : 12;
}

} // namespace

TEST_CASE("random chains of views, snippets, kernels and host operators") {
    const engine& owner = engine_with_mix();
    if (owner.device().backend != backend::opencl) return skip("its kernels are OpenCL C");
    for (unsigned seed = 1; seed <= seed_count(); ++seed) {
        const random_graph made(seed);
        for (const bool fusion : {true, false}) {
            INFO(fmt::format("seed {}, fusion {}: {}", seed, fusion, made.graph.to_json()));
            const named_memories results =
                run(made.graph, made.inputs, {.streams = 1 + (seed + (fusion ? 1 : 0)) % 3, .fusion = fusion}, owner);
            for (const known_tensor& expected : made.outputs) {
                INFO(expected.id);
                CHECK(to_string(results.at(expected.id).get_layout()) == to_string(expected.seen));
                CHECK(results.at(expected.id).read<int32_t>() == expected.values);
            }
            if (fusion && seed % 6 == 0) check_round_trip(made.graph, made.inputs, {}, owner);
        }
    }
}

TEST_CASE("a view launches nothing, and a permuted output is written by the kernel that makes it") {
    custom_gpu_primitive first = kernel("first", {"flat"}, hooked_source, i32({9, 10}));
    first.store_hook = true;
    reshape flat("flat", {"x"});
    flat.shape = {-1};
    reshape y("y", {"turned"});
    y.shape = {2, 45};
    network net(shared_engine(),
                topology(input_layout("x", i32({3, 30})), flat, first, permute("turned", {"first"}), y));
    const ints values = run(net, {"y"}, {{"x", tensor(i32({3, 30}), ints(90))}}).at("y").read<int32_t>();
    for (size_t i = 0; i < values.size(); ++i) CHECK(values[i] == static_cast<int32_t>(i % 9 * 10 + i / 9));
    CHECK(launches(net) == 1);
}

TEST_CASE("outputs that view one buffer each get their own") {
    reshape a("a", {"sum"});
    a.shape = {6};
    reshape b("b", {"a"});
    b.shape = {3, 2};
    reshape c("c", {"x"});
    c.shape = {6};
    topology graph(input_layout("x", i32({2, 3})), elementwise("sum", {"x"}, "x0 + 1"), a, b, c);
    graph.set_outputs({"a", "b", "sum", "c"});
    network net(shared_engine(), graph);
    const memory x = tensor(i32({2, 3}), ints{0, 1, 2, 3, 4, 5});
    net.set_input_data("x", x);
    std::set<void*> buffers{x.native()};
    const auto results = net.execute();
    for (const auto& [name, output] : results) {
        CHECK(buffers.insert(output.get_memory().native()).second);
        CHECK(output.get_memory().read<int32_t>() == (name == "c" ? ints{0, 1, 2, 3, 4, 5} : ints{1, 2, 3, 4, 5, 6}));
    }
}

TEST_CASE("a list of expressions passes through C++, C and JSON") {
    const expr_list shape{"N / 2", 2, "dim(0, 1)"};
    const input_layout x("x", i32({"N", 3}));
    topology graph;
    SECTION("C++") {
        reshape node("y", {"x"});
        node.shape = shape;
        graph.add(x, node);
    }
    SECTION("JSON") {
        graph = topology::from_json(R"json({"version": 1, "nodes": [
            {"id": "x", "type": "input_layout", "layout": {"data_type": "i32", "shape": ["N", 3]}},
            {"id": "y", "type": "reshape", "inputs": ["x"], "shape": ["N / 2", 2, "dim(0, 1)"]}]})json");
    }
    SECTION("C") {
        const std::array<clgraft_expr, 3> sizes{{{0, "N / 2"}, {2, nullptr}, {0, "dim(0, 1)"}}};
        clgraft_attribute given{};
        given.struct_size = sizeof given;
        given.name = "shape";
        given.type = CLGRAFT_ATTRIBUTE_EXPRESSIONS;
        given.count = sizes.size();
        given.expressions = sizes.data();
        const char* input = "x";
        const clgraft_primitive node{sizeof node, "reshape", "y", &input, 1, &given, 1, nullptr};
        graph.add(x);
        REQUIRE(clgraft_topology_add(graph.get(), &node) == CLGRAFT_STATUS_OK);
        given.expressions = nullptr;
        CHECK(clgraft_topology_add(topology().get(), &node) == CLGRAFT_STATUS_INVALID_VALUE);
    }
    for (const topology& form : {graph, topology::from_json(graph.to_json())}) {
        CHECK(unpack<reshape>(std::get<primitive>(form.nodes().back())).shape == shape);
        CHECK(run(form, {{"x", tensor(i32({8, 3}), ints(24))}}).at("y").get_layout() == i32({4, 2, 3}));
    }
}

TEST_CASE("a list of integers stands for one of expressions, and other lists do not") {
    primitive node{{"y", {"x"}}, "reshape", {{"shape", extents{3, -1}}}};
    CHECK(unpack<reshape>(node).shape == expr_list{3, -1});
    node.attributes["shape"] = std::vector{1.5};
    check_fails([&] { topology().add(node); }, {"\"y\"", "takes expressions, got reals"});
    node.attributes["shape"] = expr_list{"M"};
    check_fails([&] { program(shared_engine(), topology(input_layout("x", i32({2})), node)); }, {"\"y\"", "\"M\""});
}

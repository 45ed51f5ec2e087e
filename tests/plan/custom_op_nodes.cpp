// The custom_op node: validation, defaults, inference and round trips. No operator runs here.
#include "support.hpp"

#include <numeric>

namespace {

using namespace clgraft;
using test::check_fails;
using test::f32;
using test::i32;

/// An engine whose "test.op" infers `inferred`, and notes what it is prepared for.
struct op_fixture {
    op_fixture() {
        owner.register_op({"test.op", [](const op_call&) {}, [this](const op_call&) { return inferred; },
                           [this](const op_call& call) {
                               prepared[std::string(call.node())] = {call.compute_data_type(), call.output_layouts()};
                               return nullptr;
                           }});
    }

    void prepare(const topology& graph) const { network(owner, graph).prepare(); }

    /// The output layouts that the node ends up with.
    std::vector<layout> outputs_of(const custom_op& node) {
        prepare(topology(x, node));
        return prepared.at(node.id).second;
    }

    layout merged(const layout& stated, const layout& given) {
        inferred = {given};
        return outputs_of({"op", {"x"}, "test.op", {stated}, {}, data_type::f32}).at(0);
    }

    void check_refused(const custom_op& node, const std::vector<std::string>& words, status code) {
        CHECK(check_fails([&] { outputs_of(node); }, words, code).node() == node.id);
    }

    std::vector<layout> inferred;
    std::map<std::string, std::pair<data_type, std::vector<layout>>> prepared;
    engine owner;
    input_layout x{"x", f32({2, 3})};
    custom_op sound{"op", {"x"}, "test.op", {f32({5}), i32({2, 3})}, {}, data_type::f32};
};

custom_op node_at(const topology& graph, size_t index) {
    return unpack<custom_op>(std::get<primitive>(graph.nodes().at(index)));
}

} // namespace

TEST_CASE_METHOD(op_fixture, "a null input or output is an invalid value that names the node and the index") {
    topology graph;
    dto_storage storage;
    clgraft_primitive dto = *to_dto(pack(sound), storage);
    const std::array<const char*, 2> inputs{"x", nullptr};
    const std::array<const clgraft_layout*, 2> outputs{to_dto(f32({1}), storage), nullptr};
    std::vector<clgraft_attribute> attributes(dto.attributes, dto.attributes + dto.attribute_count);
    dto.attributes = attributes.data();
    std::string side;
    std::string keys;
    SECTION("input") {
        dto.inputs = inputs.data();
        dto.input_count = inputs.size();
        side = "input";
        keys = R"("inputs": ["x", null], "output_layouts": [{}])";
    }
    SECTION("output") {
        for (clgraft_attribute& item : attributes) item.layouts = outputs.data();
        side = "output";
        keys = R"("inputs": ["x"], "output_layouts": [{}, null])";
    }
    CHECK(clgraft_topology_add(graph.get(), &dto) == CLGRAFT_STATUS_INVALID_VALUE);
    CHECK(clgraft_last_error()->node == std::string("op"));
    test::check_contains(clgraft_last_error()->message, {side, " 1 is null"});
    CHECK(graph.nodes().empty());
    const std::string json = R"({"version": 1, "nodes": [{"id": "op", "type": "custom_op", )" + keys + "}]}";
    CHECK(check_fails([&] { topology::from_json(json); }, {side + " 1 is null"}).node() == "op");
}

TEST_CASE_METHOD(op_fixture, "what is still unset after inference is an attribute not set") {
    REQUIRE(outputs_of(sound) == sound.output_layouts);
    custom_op node = sound;
    node.output_layouts[1] = layout::unshaped(data_type::f32);
    check_refused(node, {"output 1", "shape"}, status::attribute_not_set);
    node.output_layouts[1] = {data_type::unset, {4}};
    check_refused(node, {"output 1", "type"}, status::attribute_not_set);
    // Validation stops at the first error.
    node.compute_data_type = data_type::unset;
    check_refused(node, {"compute_data_type"}, status::attribute_not_set);
    node.custom_op_id.clear();
    check_refused(node, {"custom_op_id"}, status::attribute_not_set);
}

TEST_CASE_METHOD(op_fixture, "bad dimensions, orders and padding are invalid values, stated or inferred") {
    const layout bad =
        GENERATE(f32({2, -1}), f32({1, 1, 1, 1, 1, 1, 1, 1, 1}), f32({1LL << 40, 1LL << 40}), f32({"M"}),
                 layout(data_type::f32, {2, 3}, {0, 0}), layout(data_type::f32, {2, 3}, {}, {{0, -1}, {}}),
                 layout(data_type::f32, {2, 3}, {}, {{1}, {}}), layout::like(1));
    CAPTURE(to_string(bad));
    sound.output_layouts[1] = bad;
    check_refused(sound, {}, status::invalid_value);
    CHECK(check_fails([&] { merged({}, bad); }, {}).node() == "op");
}

TEST_CASE_METHOD(op_fixture, "the graph's defaults fill what is unset, and nothing else") {
    const layout untyped(data_type::unset, {2, 3});
    topology graph(input_layout("x", untyped), custom_op("inner", {"x"}, "test.op", {untyped, untyped, i32({4})}),
                   custom_op("last", {"inner", "inner:2"}, "test.op", {untyped, i32({4})}, {}, data_type::i64));
    graph.set_defaults({data_type::f32, data_type::f16, data_type::u8});
    prepare(graph);
    const layout io(data_type::u8, {2, 3});
    CHECK(program(owner, graph).inputs().at(0).layout == io);
    CHECK(prepared["inner"] == std::pair(data_type::f32, std::vector{layout(data_type::f16, {2, 3}), io, i32({4})}));
    CHECK(prepared["last"] == std::pair(data_type::i64, std::vector{io, i32({4})}));
    CHECK(node_at(graph, 1).compute_data_type == data_type::unset);

    // What the implementation infers comes before a default.
    inferred = {layout::unshaped(data_type::i8)};
    prepare(graph);
    CHECK(prepared["inner"].second.at(0) == layout(data_type::i8, {2, 3}));
}

TEST_CASE_METHOD(op_fixture, "inference fills in the parts that the node leaves unset") {
    const layout turned(data_type::f32, {2, 3}, {1, 0}, {{0, 1}, {2, 0}});
    CHECK(merged({}, i32({7, 2})) == i32({7, 2}));
    CHECK(merged({}, turned) == turned);
    CHECK(merged(turned, turned) == turned);
    CHECK(merged(turned, {}) == turned);
    CHECK(merged({}, layout::like(0)) == f32({2, 3}));
    CHECK(merged({}, i32({"count(0) + 1"})) == i32({7}));
    CHECK(merged(layout::unshaped(data_type::i32), {data_type::unset, {7}}) == i32({7}));
    CHECK(merged({data_type::unset, {"dim(0, 1)"}}, layout::unshaped(data_type::i32)) == i32({3}));
    CHECK(merged(layout::like(0), f32({2, 3})) == f32({2, 3}));
    CHECK(merged({data_type::f32, {2, 3}, {0, 1}}, layout::like(0)) == f32({2, 3}));
}

TEST_CASE_METHOD(op_fixture, "a node and its implementation may not disagree on any part of a layout") {
    const layout turned(data_type::f32, {2, 3}, {1, 0});
    const layout padded(data_type::f32, {2, 3}, {}, {{0, 1}, {}});
    const std::vector<std::pair<layout, layout>> cases{
        {f32({2, 3}), f32({3, 2})},
        {f32({2, 3}), i32({2, 3})},
        {f32({2}), layout::like(0)},
        {layout::unshaped(data_type::u8), layout::like(0)},
        {f32({2, 3}), turned},
        {turned, f32({2, 3})},
        {f32({2, 3}), padded},
        {layout::unshaped(data_type::f32, {1, 0}), f32({2, 3})},
        {f32({2, 3}), layout::unshaped(data_type::f32, {1, 0})},
    };
    for (const auto& pair : cases) {
        CAPTURE(to_string(pair.first), to_string(pair.second));
        check_fails([&] { merged(pair.first, pair.second); }, {"test.op", "for output 0, but the node states"});
    }
    inferred = {{}, {}, f32({1})};
    check_refused(sound, {"output 2", "has 2 outputs"}, status::invalid_value);
}

TEST_CASE_METHOD(op_fixture, "an id that nobody claims is an error that lists the known ones") {
    owner.register_op({"other.op", [](const op_call&) {}});
    sound.custom_op_id = "test.opp";
    check_refused(sound, {"\"test.opp\"", R"("other.op", "test.op")", "--plugin"}, status::unsupported);
    sound.custom_op_id = "test.op";
    check_fails([&] { program(engine(), topology(x, sound)); }, {R"(known ids are: "clblast.gemm".)"},
                status::unsupported);
}

TEST_CASE_METHOD(op_fixture, "a node with no outputs cannot be read from") {
    const std::string name = GENERATE("sink", "sink:0");
    sound.input = {name};
    const topology graph(x, custom_op("sink", {"x"}, "test.op", {}), sound);
    check_fails([&] { prepare(graph); }, {"input 0", "output_layouts is not set"}, status::attribute_not_set);
}

TEST_CASE("a custom_op survives the C descriptor and JSON") {
    std::string every_byte(256, '\0');
    std::iota(every_byte.begin(), every_byte.end(), '\0');
    const std::string bytes = GENERATE_COPY(as<std::string>(), "", "k=3 \"quoted\" \\\n", std::string("a\0b\0", 4),
                                            "caf\xc3\xa9", "\xff\xfe", every_byte);
    custom_op node("op é", {"x", "y:1", "x"}, "vendor.op",
                   {f32({"N", 3}),
                    {},
                    layout::like(2, data_type::i8),
                    layout::unshaped(data_type::f16, format::byxf),
                    layout(data_type::unset, {2, 5}, {1, 0}, {{0, 1}, {2, 0}}),
                    i32({})},
                   blob::copy_of(bytes), GENERATE(data_type::unset, data_type::f16));
    node.device = "gpu:1";

    dto_storage storage;
    CHECK(from_dto(to_dto(pack(node), storage)) == pack(node));
    topology graph;
    graph.add(node, custom_op("bare", {}, "", {}));
    graph.set_defaults({data_type::i64, data_type::f16, data_type::u8});
    const topology reloaded = topology::from_json(graph.to_json());
    for (const topology& copy : {graph, reloaded}) {
        CHECK(node_at(copy, 0).data.text() == bytes);
        CHECK(pack(node_at(copy, 0)) == pack(node));
        CHECK(pack(node_at(copy, 1)) == pack(custom_op("bare", {}, "", {})));
    }
    CHECK(reloaded.to_json() == graph.to_json());
    test::check_contains(reloaded.to_json(), {"i64", "intermediate_data_type", "u8"});
}

TEST_CASE_METHOD(op_fixture, "a failed unpack changes nothing") {
    topology graph(x, sound);
    const std::string before = graph.to_json();
    sound.id = "second";
    const std::map<std::string, attribute> faults{{"data", int64_t{3}},
                                                  {"compute_data_type", std::string("f128")},
                                                  {"output_layouts", std::string("f32")},
                                                  {"plugin", std::string("libx.so")}};
    for (const auto& fault : faults) {
        primitive broken = pack(sound);
        broken.attributes[fault.first] = fault.second;
        CHECK(check_fails([&] { graph.add(broken); }, {}).node() == "second");
        CHECK(graph.to_json() == before);
    }
    graph.add(sound);
    CHECK(graph.nodes().size() == 3);
}

// What Debian's node cases leave out: other opsets, odd values, refusals, and the work that the host does.
#include "tensors.hpp"

#include <fmt/format.h>

#include <random>

using namespace clgraft;

namespace {

using numbers = std::vector<long double>;
using list = std::vector<int64_t>;
using attributes = std::map<std::string, attribute>;
using test::values;

constexpr long double inf = std::numeric_limits<long double>::infinity();
constexpr long double not_a_number = std::numeric_limits<long double>::quiet_NaN();
constexpr int64_t largest = std::numeric_limits<int64_t>::max();
constexpr int64_t smallest = std::numeric_limits<int64_t>::min();

/// Makes lists of one type, or tensors of a given shape.
struct maker {
    data_type type;

    values operator()(const numbers& items) const { return values::of(type, {items.size()}, items); }
    values operator()(const expr_list& shape, const numbers& items) const { return values::of(type, shape, items); }
    values scalar(long double item) const { return values::of(type, {}, numbers{item}); }
    values random(const expr_list& shape, int low = -9, int high = 9) const {
        static std::mt19937 source(1);
        numbers items(static_cast<size_t>(layout(type, shape).count()));
        for (long double& item : items) item = std::uniform_int_distribution(low, high)(source);
        return values::of(type, shape, items);
    }
};
constexpr maker f32{data_type::f32}, f16{data_type::f16}, i8{data_type::i8}, i32{data_type::i32}, i64{data_type::i64},
    flags{data_type::boolean};
const values absent;

attribute integer(int64_t value) { return value; }

struct node_case {
    std::string type;
    int64_t opset;
    attributes own;
    std::vector<values> inputs;
    std::vector<values> expected = {};
};

/// A topology that grows by ONNX nodes, with the inputs to run it on.
struct model {
    engine owner = test::shared_engine();
    topology graph = {};
    test::named_memories inputs = {};
    int count = 0;

    std::string node(const std::string& type, std::vector<std::string> sources, attributes own = {}) {
        const std::string id = fmt::format("{}{}", type, count++);
        own.emplace("opset", 21);
        graph.add(primitive{{id, std::move(sources)}, "onnx." + type, std::move(own)});
        return id;
    }

    std::string tensor(const values& given, bool is_constant = true) {
        const std::string id = fmt::format("tensor{}", count++);
        if (is_constant) {
            graph.add(data(id, given.layout, given.bytes));
        } else {
            graph.add(input_layout(id, given.layout));
            inputs.emplace(id, given.on_device(owner));
        }
        return id;
    }

    std::string add(const node_case& item, bool of_constants) {
        std::vector<std::string> sources;
        list missing;
        for (size_t i = 0; i < item.inputs.size(); ++i) {
            if (item.inputs[i].layout.data_type == data_type::unset) {
                missing.push_back(static_cast<int64_t>(i));
            } else {
                sources.push_back(tensor(item.inputs[i], of_constants));
            }
        }
        attributes own = item.own;
        own.insert({{"opset", item.opset}, {"absent_inputs", missing}});
        own.emplace("output_count", std::max<int64_t>(std::ssize(item.expected), 1));
        return node(item.type, sources, own);
    }

    /// No plan can be made unless the host has this tensor, since a diagonal is worked out from it.
    void require_on_host(const std::string& id) {
        const std::string flat = node("Reshape", {node("Cast", {id}, {{"to", integer(7)}}), tensor(i64({-1}))});
        node("Trilu", {tensor(i64({1, 1}, {1})), node("ReduceSum", {flat})});
    }
};

void check_expected(const std::vector<node_case>& cases, double relative = 1e-5) {
    model all;
    std::map<std::string, values> expected;
    std::vector<std::string> outputs;
    for (const node_case& item : cases) {
        const std::string id = all.add(item, false);
        for (size_t i = 0; i < item.expected.size(); ++i)
            expected[outputs.emplace_back(i == 0 ? id : fmt::format("{}:{}", id, i))] = item.expected[i];
    }
    all.graph.set_outputs(outputs);
    for (const auto& [name, result] : test::run(all.graph, all.inputs)) {
        INFO(name);
        test::check_values(values::of(result), expected.at(name), 1e-6, relative);
    }
}

/// Any NaN counts as the same, and the two zeros differ.
std::string exact_text(const memory& held) {
    std::string text = to_string(held.get_layout());
    for (const long double item : values::of(held).numbers())
        text += std::isnan(item) ? " nan" : fmt::format(" {:.20}", item);
    return text;
}

std::vector<node_case> host_arithmetic_cases() {
    const values reals = f32({0.1F, -7.5, 2.5, -0.0L, inf, -inf, not_a_number, 3e9, -3e19, 16777216, 6, 1.5});
    const values other_reals = f32({0.3F, 2, 0, 3, 2, -inf, 1, 7, 1e19, 1, -3, not_a_number});
    const values wholes = i64({7, -7, 7, smallest, largest, 9007199254740993, 5, 0, -1, 3});
    const values other_wholes = i64({2, 2, -2, -1, 2, 9007199254740992, 0, 0, -3, 41});
    std::vector<node_case> cases;
    for (const char* type : {"Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Equal", "Less", "LessOrEqual", "Greater",
                             "GreaterOrEqual"}) {
        cases.push_back({type, 28, {}, {reals, other_reals}});
        cases.push_back({type, 28, {}, {wholes, other_wholes}});
    }
    for (const char* type : {"Abs", "Neg", "Sign", "Relu"}) {
        for (const values& x : {reals, wholes}) cases.push_back({type, 21, {}, {x}});
    }
    for (const char* type : {"Floor", "Ceil", "Round", "Sqrt", "Reciprocal", "IsNaN", "IsInf"})
        cases.push_back({type, 21, {}, {reals}});
    for (const char* type : {"And", "Or", "Xor"})
        cases.push_back({type, 21, {}, {flags({2, 1}, {0, 1}), flags({0, 1})}});
    for (const int64_t to : {2, 6, 7, 9, 10}) cases.push_back({"Cast", 21, {{"to", to}}, {reals}});
    for (const int64_t to : {1, 3, 6, 9}) cases.push_back({"Cast", 21, {{"to", to}}, {wholes}});
    for (const long double exponent : {2.0, 3.0, 0.5, -0.5, -1.0})
        cases.push_back({"Pow", 21, {}, {reals, f32.scalar(exponent)}});
    cases.insert(cases.end(),
                 {
                     {"Not", 21, {}, {flags({0, 1})}},
                     {"Pow", 21, {}, {wholes, other_wholes}},
                     {"Mod", 21, {{"fmod", integer(1)}}, {reals, other_reals}},
                     {"Mod", 21, {{"fmod", integer(1)}}, {wholes, other_wholes}},
                     {"Mul", 21, {}, {i8({100, -128}), i8({3, -1})}},
                     {"Sum", 21, {}, {f16({2048, 0.1}), f16({1, 0.2}), f16({1, 0.3})}},
                     {"Clip", 21, {}, {wholes, i64.scalar(-2), i64.scalar(9007199254740993)}},
                     {"Where", 21, {}, {flags.random({3, 1, 4}, 0, 1), i64.random({2, 1}), i64.random({4})}},
                 });
    return cases;
}

std::vector<node_case> host_movement_cases() {
    const values x = i64.random({3, 4, 5});
    std::vector<node_case> cases{
        {"Transpose", 21, {{"perm", list{1, 2, 0}}}, {x}},
        {"Transpose", 21, {}, {x}},
        {"Concat", 21, {{"axis", integer(-2)}}, {x, i64.random({3, 0, 5}), i64.random({3, 2, 5})}},
        {"Slice", 21, {}, {x, i64({-1, 1}), i64({smallest, largest}), i64({2, 1}), i64({-2, 2})}},
        {"Slice", 21, {}, {x, i64({9}), i64({0}), absent, i64({smallest})}},
        {"Split", 21, {{"axis", integer(1)}, {"output_count", integer(2)}}, {x, i64({3, 1})}},
        {"Gather", 21, {{"axis", integer(1)}}, {x, i64.random({2, 3}, -4, 3)}},
        {"Gather", 21, {}, {f32({1.5, 2.5, 3.5}), i32.scalar(-1)}},
        {"GatherElements", 21, {{"axis", integer(1)}}, {x, i64.random({2, 6, 3}, -4, 3)}},
        {"GatherND", 21, {}, {x, i64.random({4, 2}, -3, 2)}},
        {"GatherND", 21, {{"batch_dims", integer(1)}}, {x, i64.random({3, 2, 1}, -4, 3)}},
        {"Expand", 21, {}, {i64.random({3, 1}), i64({2, 1, 4})}},
        {"Tile", 21, {}, {x, i64({2, 1, 3})}},
        {"Trilu", 21, {}, {x, i64.scalar(1)}},
        {"Trilu", 21, {{"upper", integer(0)}}, {x, i64.scalar(-1)}},
        {"DepthToSpace", 21, {{"blocksize", integer(2)}}, {i64.random({1, 8, 2, 3})}},
        {"CumSum", 21, {}, {x, i64.scalar(1)}},
        {"CumSum", 21, {{"exclusive", integer(1)}, {"reverse", integer(1)}}, {x, i64.scalar(-1)}},
        {"ReduceProd", 21, {}, {f32({2, 3, 7})}},
        {"ReduceProd", 21, {}, {i64({})}},
    };
    for (const char* type : {"ReduceSum", "ReduceProd", "ReduceMin", "ReduceMax"})
        cases.push_back({type, 21, {{"keepdims", integer(0)}}, {x, i64({0, -1})}});
    return cases;
}

} // namespace

TEST_CASE("the host gives exactly what the device gives") {
    const std::vector<node_case> cases = GENERATE(host_arithmetic_cases(), host_movement_cases());
    model all;
    std::vector<std::string> outputs;
    for (node_case item : cases) {
        outputs.push_back(all.add(item, true));
        all.require_on_host(outputs.back());
        if (item.type != "Pow" || item.inputs[1].layout.rank() != 0) {
            outputs.push_back(all.add(item, false));
            continue;
        }
        // A lone exponent stays a constant, as in a model.
        outputs.push_back(all.node("Pow", {all.tensor(item.inputs[0], false), all.tensor(item.inputs[1])}));
    }
    all.graph.set_outputs(outputs);
    const test::named_memories results = test::run(all.graph, all.inputs);
    for (size_t i = 0; i < outputs.size(); i += 2) {
        INFO(outputs[i]);
        CHECK(exact_text(results.at(outputs[i])) == exact_text(results.at(outputs[i + 1])));
    }
}

TEST_CASE("a long sum on the host does not drift") {
    model sum;
    const std::string total = sum.node("ReduceSum", {sum.tensor(f32(numbers(1 << 18, 0.1F)))});
    sum.require_on_host(total);
    sum.graph.set_outputs({total});
    test::check_values(values::of(test::run(sum.graph, {}).at(total)), f32({26214.4}), 0, 1e-6);
}

TEST_CASE("operators follow the opsets before 13") {
    const values grid = f32({1, 1, 2, 4}, {1, 2, 3, 4, 5, 6, 7, 8});
    check_expected({
        {"BatchNormalization",
         15,
         {{"epsilon", 0.0}},
         {f32({1, 5, -3}), f32({3}), f32({10}), f32({1}), f32({4})},
         {f32({10, 16, 4})}},
        {"Clip", 9, {{"min", -1.0}}, {f32({-2, 3, inf})}, {f32({-1, 3, std::numeric_limits<float>::max()})}},
        {"Softmax",
         11,
         {},
         {f32({1, 2, 2}, {0, 0, std::log(2.0), std::log(4.0)})},
         {f32({1, 2, 2}, {0.125, 0.125, 0.25, 0.5})}},
        {"Slice",
         9,
         {{"starts", list{1}}, {"ends", list{-1}}, {"axes", list{3}}},
         {grid},
         {f32({1, 1, 2, 2}, {2, 3, 6, 7})}},
        {"Pad", 9, {{"pads", list{1, -1}}, {"value", 0.5}}, {f32({1, 2, 3})}, {f32({0.5, 1, 2})}},
        {"Split", 11, {{"split", list{1, 2}}}, {f32({1, 2, 3})}, {f32({1}), f32({2, 3})}},
        {"Squeeze", 11, {{"axes", list{-3}}}, {grid}, {f32({1, 2, 4}, grid.numbers())}},
        {"ReduceSum", 11, {{"axes", list{3}}}, {grid}, {f32({1, 1, 2, 1}, {10, 26})}},
        {"Dropout", 9, {}, {f32({3, 4})}, {f32({3, 4}), f32({1, 1})}},
        {"Resize", 10, {}, {grid, f32({1, 1, 1.5, 0.6})}, {f32({1, 1, 3, 2}, {1, 3, 1, 3, 5, 7})}},
        {"Resize", 10, {{"mode", "linear"}}, {f32({1, 3}), f32({2})}, {f32({1, 2, 3, 3})}},
        {"Resize", 11, {}, {f32({1, 3}), f32({}), f32({}), i64({4})}, {f32({1, 1, 3, 3})}},
    });
}

TEST_CASE("operators follow the opsets after 17") {
    const values x = f32({2, 3}, {1, 2, 3, 4, 5, 6});
    const values channels = f32({1, 4, 1}, {1, 3, 10, 20});
    const attributes groups{{"num_groups", integer(2)}, {"epsilon", 0.0}};
    check_expected({{"Gelu", 20, {{"approximate", "tanh"}}, {f32({1, -2})}, {f32({0.841191991, -0.0454023059})}}},
                   1e-6);
    check_expected({
        {"Mish", 18, {}, {f32({1})}, {f32({0.865098388})}},
        {"Mod", 28, {}, {f32({-1, 1, 5}), f32({3, -inf, -3})}, {f32({2, -inf, -1})}},
        {"Gemm", 29, {{"transA", integer(1)}}, {f32({1, -1}), x, f32({10, 20, 30})}, {f32({7, 17, 27})}},
        {"Gemm", 29, {}, {f32({2, 1, 2}, {1, 0, 1, 1}), x}, {f32({2, 1, 3}, {1, 2, 3, 5, 7, 9})}},
        {"GroupNormalization", 18, groups, {channels, f32({2, 3}), f32({0, 10})}, {f32({1, 4, 1}, {-2, 2, 7, 13})}},
        {"GroupNormalization",
         21,
         groups,
         {channels, f32({1, 2, 3, 4}), f32({0, 0, 0, 1})},
         {f32({1, 4, 1}, {-1, 2, -3, 5})}},
        {"RMSNormalization", 23, {{"epsilon", 0.0}}, {f16({1, 7}), f32({5, 10})}, {f32({1, 14})}},
        {"ReduceMean", 18, {{"keepdims", integer(0)}}, {x, i64({-1})}, {f32({2, 5})}},
        {"ReduceMax", 18, {{"noop_with_empty_axes", integer(1)}}, {x}, {x}},
        {"ReduceL2", 18, {{"noop_with_empty_axes", integer(1)}}, {f32({-3, 4}), i64({})}, {f32({3, 4})}},
        {"ReduceMin", 20, {}, {flags({2, 2}, {1, 0, 1, 1}), i64({1})}, {flags({2, 1}, {0, 1})}},
        {"AveragePool",
         19,
         {{"kernel_shape", list{2}}, {"dilations", list{2}}},
         {f32({1, 1, 4}, {1, 2, 5, 8})},
         {f32({1, 1, 2}, {3, 5})}},
        {"Split", 18, {{"num_outputs", integer(2)}}, {f32({1, 2, 3})}, {f32({1, 2}), f32({3})}},
        {"Pad", 19, {{"mode", "wrap"}}, {x, i64({1, 0}), absent, i64({-1})}, {f32({2, 4}, {3, 1, 2, 3, 6, 4, 5, 6})}},
        {"Resize", 18, {{"axes", list{1}}}, {x, absent, absent, i64({1})}, {f32({2, 1}, {2, 5})}},
        {"Resize",
         18,
         {{"keep_aspect_ratio_policy", "not_larger"}},
         {f32({2, 1}, {1, 2}), absent, absent, i64({4, 9})},
         {f32({4, 2}, {1, 1, 1, 1, 2, 2, 2, 2})}},
        {"SpaceToDepth",
         28,
         {{"blocksize", integer(2)}, {"mode", "CRD"}},
         {f32({1, 2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8})},
         {f32({1, 8, 1, 1}, {1, 2, 3, 4, 5, 6, 7, 8})}},
        {"Range", 27, {}, {f16.scalar(1), f16.scalar(2), f16.scalar(0.375)}, {f16({1, 1.375, 1.75})}},
    });
}

TEST_CASE("operators take odd values") {
    const values x = f32({2, 3}, {1, 2, 3, 4, 5, 6});
    const values line = f32({1, 1, 2}, {1, 2});
    const values filter = f32({1, 1, 3}, {1, 10, 100});
    check_expected({
        {"Pow", 15, {}, {f32({-1, -1, -2, -0.5}), i64({16777217, 16777218, 3, -2})}, {f32({-1, 1, -8, 4})}},
        {"Pow", 15, {}, {i64({3, 9, 2}), f32({39, 0.5, -1})}, {i64({4052555153018976267, 3, 0})}},
        {"IsInf",
         10,
         {{"detect_negative", integer(0)}, {"detect_positive", integer(0)}},
         {f32({inf, -inf, not_a_number})},
         {flags({0, 0, 0})}},
        {"MatMul", 13, {}, {x, f32({1, 0, -1})}, {f32({-2, -2})}},
        {"MatMul", 13, {}, {f32({1, 2}), f32({3, 4})}, {f32.scalar(11)}},
        {"Gemm", 13, {{"beta", 0.0}}, {f32({1, 2}, {1, 1}), x, f32({not_a_number})}, {f32({1, 3}, {5, 7, 9})}},
        {"ConvTranspose",
         11,
         {{"strides", list{2}}, {"output_shape", list{4}}},
         {line, filter},
         {f32({1, 1, 4}, {10, 102, 20, 200})}},
        {"ConvTranspose",
         11,
         {{"strides", list{2}}, {"auto_pad", "SAME_UPPER"}},
         {line, filter},
         {f32({1, 1, 4}, {1, 10, 102, 20})}},
        {"Slice", 13, {}, {f32({1, 2, 3}), i64({-9}), i64({smallest}), absent, i64({-1})}, {f32({1})}},
        {"Range",
         11,
         {},
         {i64.scalar(smallest), i64.scalar(largest), i64.scalar(largest)},
         {i64({smallest, -1, largest - 1})}},
        {"Range", 11, {}, {i32.scalar(3), i32.scalar(3), i32.scalar(-1)}, {i32({})}},
        {"Resize", 13, {}, {f32({10}, numbers(10, 1)), absent, f32({0.7})}, {f32({7}, numbers(7, 1))}},
        {"Constant", 12, {{"value_ints", list{largest, 2}}}, {}, {i64({largest, 2})}},
        {"ConstantOfShape", 9, {}, {i64({})}, {f32.scalar(0)}},
    });
}

TEST_CASE("common powers keep pow's special values, without calling it") {
    const numbers bases{1.7F, -1.3F, 0, -0.0L, inf, -inf, not_a_number, 1e-3F};
    model all;
    const std::string x = all.tensor(f32(bases), false);
    std::map<std::string, double> exponents;
    for (const double exponent : {0.5, 1.0, 2.0, 3.0, 4.0, -0.5, -1.0, -2.0, -3.0, -4.0})
        exponents[all.node("Pow", {x, all.tensor(f32({1, 1}, {exponent}))})] = exponent;
    for (const auto& [name, result] : test::run(all.graph, all.inputs)) {
        INFO(exponents.at(name));
        numbers expected;
        for (const long double base : bases) expected.push_back(std::pow(base, exponents.at(name)));
        test::check_values(values::of(result), f32({1, bases.size()}, expected), 0, 1e-6);
    }
}

TEST_CASE("elementwise operators fuse, and the values of their scalars make no new kernel") {
    const engine owner({.disk_cache = false});
    const auto run_with = [&](long double factor) {
        model chain{owner};
        const std::string x = chain.tensor(f32({2, 2}, {-1, 0.25, 1, 3}), false);
        const std::string scaled =
            chain.node("Mul", {chain.node("Pow", {x, chain.tensor(f32.scalar(3))}), chain.tensor(f32.scalar(factor))});
        const std::string held =
            chain.node("Clip", {scaled, chain.tensor(f32.scalar(-1)), chain.tensor(f32.scalar(factor * 2))});
        const std::string y = chain.node("Where", {chain.node("Less", {x, held}), held, x});
        network net(owner, chain.graph);
        const values result = values::of(test::run(net, {y}, chain.inputs, owner).at(y));
        test::check_values(result, f32({2, 2}, {-1, 0.25, factor, factor * 2}), 0, 0);
        CHECK(test::launches(net) == 1);
        return owner.get_cache_stats().compiles;
    };
    const auto first = run_with(2);
    CHECK(run_with(5) == first);
}

TEST_CASE("positions and masks need no new kernels as a sequence grows") {
    const engine owner({.disk_cache = false});
    model block{owner};
    block.graph.add(input_layout("x", test::f32({"N", 3})));
    const auto constant = [&](int64_t value) { return block.tensor(i64.scalar(value)); };
    const std::string length = block.node("Gather", {block.node("Shape", {"x"}), constant(0)});
    const std::string places = block.node("Range", {constant(0), length, constant(1)});
    const std::string causal =
        block.node("LessOrEqual", {places, block.node("Unsqueeze", {places, block.tensor(i64({1}))})});
    block.require_on_host(causal);
    const values table = f32.random({128, 3});
    const std::string placed = block.node("Add", {"x", block.node("Gather", {block.tensor(table), places})});
    const std::string y = block.node("MatMul", {block.node("Cast", {causal}, {{"to", integer(1)}}), placed});
    block.graph.set_outputs({y});

    network net(owner, block.graph);
    const auto run_at = [&](size_t rows) {
        const values x = f32.random({rows, 3});
        numbers sums = x.numbers();
        const numbers added = table.numbers();
        for (size_t i = 0; i < sums.size(); ++i) sums[i] += added[i] + (i < 3 ? 0 : sums[i - 3]);
        net.reset_output_memory(y);
        test::check_values(values::of(test::run(net, {y}, {{"x", x.on_device(owner)}}, owner).at(y)),
                           f32({rows, 3}, sums), 0, 0);
        return owner.get_cache_stats().compiles;
    };
    for (const size_t rows : {1, 2, 3, 8}) run_at(rows);
    const auto settled = run_at(17);
    for (const size_t rows : {5, 31, 64, 65, 100, 128}) CHECK(run_at(rows) == settled);
}

TEST_CASE("nodes that are wrong or unsupported are refused") {
    struct refusal {
        node_case item;
        std::string words;
        status code = status::invalid_value;
    };
    const values x = f32.random({2, 3});
    const values image = f32.random({1, 1, 4});
    const values one = f32({1});
    const std::vector<refusal> refusals{
        {{"PRelu", 6, {}, {x, one}}, "opset 6", status::unsupported},
        {{"Add", 6, {{"broadcast", integer(1)}}, {x, one}}, "\"broadcast\"", status::unsupported},
        {{"Relu", 1000, {}, {x}}, "opset 1000", status::unsupported},
        {{"Relu", 14, {{"alpha", 0.5}}, {x}}, "\"alpha\"", status::unsupported},
        {{"ReduceSum", 13, {{"axes", list{0}}}, {x}}, "\"axes\"", status::unsupported},
        {{"ReduceMean", 13, {}, {x, i64({0})}}, "at most 1 inputs"},
        {{"ReduceSum", 13, {}, {x, i64({1, -1})}}, "twice"},
        {{"ReduceSum", 13, {{"keepdims", integer(2)}}, {x}}, "0 or 1"},
        {{"Softmax", 13, {{"axis", 1.0}}, {x}}, "takes integer"},
        {{"Concat", 13, {}, {x}}, "\"axis\"", status::attribute_not_set},
        {{"Add", 13, {}, {absent, x}}, "input 0"},
        {{"Add", 13, {{"output_count", integer(2)}}, {x, x}}, "outputs"},
        {{"Where", 16, {}, {x, x, x}}, "bool"},
        {{"PRelu", 16, {}, {one, x}}, "broadcast"},
        {{"Cast", 13, {{"to", integer(14)}}, {x}}, "type 14", status::unsupported},
        {{"Gelu", 20, {{"approximate", "fast"}}, {x}}, "\"fast\"", status::unsupported},
        {{"Resize", 19, {{"mode", "area"}}, {x, absent, f32({1, 2})}}, "\"area\"", status::unsupported},
        {{"Resize", 19, {}, {x, absent, f32({1, 2}), i64({2, 6})}}, "either"},
        {{"Resize", 19, {}, {x, absent, f32({1, 0})}}, "scaled by 0"},
        {{"Conv", 11, {{"kernel_shape", list{3}}}, {image, image}}, "kernel_shape"},
        {{"Conv", 11, {{"auto_pad", "VALID"}, {"pads", list{1, 1}}}, {image, image}}, "both"},
        {{"LayerNormalization", 17, {{"stash_type", integer(11)}}, {x, f32({1, 1, 1})}},
         "stash_type",
         status::unsupported},
        {{"BatchNormalization", 9, {{"output_count", integer(5)}}, {image, one, one, one, one}},
         "training_mode",
         status::unsupported},
        {{"Reshape", 14, {}, {x, f32({6})}}, "integers"},
        {{"Reshape", 14, {}, {x, i64({3, 2, 0})}}, "copies axis 2"},
        {{"Squeeze", 13, {}, {x, i64({1})}}, "one element"},
        {{"Split", 13, {{"output_count", integer(2)}, {"axis", integer(1)}}, {x}}, "equal parts"},
        {{"Split", 13, {{"output_count", integer(2)}}, {x, i64({3, -1})}}, "add up"},
        {{"Pad", 13, {}, {x, i64({1, 1})}}, "4 elements"},
        {{"Gather", 13, {}, {i64({4, 5}), i64({2})}}, "index"},
        {{"Range", 11, {}, {i64.scalar(0), i64.scalar(9), i64.scalar(0)}}, "zero"},
        {{"Range", 11, {}, {i64.scalar(0), i64.scalar(largest), i64.scalar(1)}}, "the most"},
    };
    for (const refusal& wrong : refusals) {
        INFO(wrong.item.type);
        const auto attempt = [&] {
            model lone;
            lone.add(wrong.item, true);
            test::run(lone.graph, {});
        };
        test::check_fails(attempt, {wrong.item.type, wrong.words}, wrong.code);
    }
}

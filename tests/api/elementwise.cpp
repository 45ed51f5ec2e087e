// A user's snippets: their meaning, broadcasting and parameters.
#include "support.hpp"

#include <random>

using namespace clgraft;
using namespace test;

namespace {

/// The element of `shape` that NumPy would pair with element `index` of `result`.
size_t broadcast_index(size_t index, const std::vector<int64_t>& result, const std::vector<int64_t>& shape) {
    size_t found = 0;
    size_t pitch = 1;
    for (size_t back = 1; back <= shape.size(); ++back) {
        const auto size = static_cast<size_t>(shape[shape.size() - back]);
        const auto full = static_cast<size_t>(result[result.size() - back]);
        found += (size == 1 ? 0 : index % full) * pitch;
        index /= full;
        pitch *= size;
    }
    return found;
}

/// A layout that broadcasts to `full`, perhaps with another order and with padding.
layout random_operand(std::mt19937& random, const std::vector<int64_t>& full) {
    std::vector<int64_t> shape(full.begin() + static_cast<ptrdiff_t>(random() % (full.size() + 1) / 2), full.end());
    for (int64_t& size : shape) size = random() % 3 == 0 ? 1 : size;
    layout result = f32(shape);
    if (random() % 3 == 0) {
        result.order = result.memory_order();
        std::shuffle(result.order.begin(), result.order.end(), random);
    }
    for (size_t axis = 0, padded = random() % 4; padded == 0 && axis < shape.size(); ++axis)
        result.padding.lower.push_back(random() % 2 == 0 ? 4 : 1);
    return result;
}

} // namespace

TEST_CASE("inputs of any shape, order and padding broadcast as in NumPy", "[portable][simulate]") {
    const kernel_style style = GENERATE(kernel_style::cpu, kernel_style::gpu);
    std::mt19937 random(7);
    const std::vector<std::vector<int64_t>> shapes{
        {}, {5}, {3, 8}, {7, 1, 5}, {2, 3, 4, 12}, {3, 0, 2}, {61, 37}, {2, 3, 2, 2, 3, 2, 2, 4}};
    topology graph;
    named_memories inputs;
    std::map<std::string, std::vector<double>> expected;
    for (size_t turn = 0; turn < 2 * shapes.size(); ++turn) {
        const std::vector<int64_t>& full = shapes[turn / 2];
        const std::string id = std::to_string(turn);
        std::vector<double>& sums = expected[id] = std::vector<double>(static_cast<size_t>(f32(full).count()));
        std::vector<std::string> names;
        for (const layout& operand : {random_operand(random, full), f32(full), random_operand(random, full)}) {
            names.push_back(id + "/" + std::to_string(names.size()));
            const floats values = random_floats(static_cast<size_t>(operand.count()), static_cast<unsigned>(random()));
            graph.add(input_layout(names.back(), operand));
            inputs.emplace(names.back(), tensor(operand, values));
            for (size_t i = 0; i < sums.size(); ++i)
                sums[i] += static_cast<double>(names.size()) * values[broadcast_index(i, full, operand.dims())];
        }
        graph.add(elementwise(id, names, "x0 + 2 * x1 + 3 * x2"));
    }
    for (const auto& [id, result] : run(graph, inputs, {.kernel_style = style})) {
        INFO("case " << id);
        CHECK(result.get_layout() == f32(shapes[std::stoul(id) / 2]));
        check_close(result.read<float>(), expected.at(id), 4e-6, 0);
    }
    check_fails(
        [] {
            program(shared_engine(),
                    {input_layout("a", f32({2, 3})), input_layout("b", f32({2})), elementwise("y", {"a", "b"}, "x0")});
        },
        {"\"y\"", "[2, 3]", "[2]"});
}

TEST_CASE("a snippet keeps its scalar meaning in long runs", "[portable]") {
    const floats x = random_floats(5003);
    elementwise named("statements", {"x"},
                      "float sum = 0;\r\nfor (int i = 0; i < value; ++i) sum += i; // return nothing\r\nif (sum > 2) "
                      "return -sum;\r\nreturn sum;");
    named.input_names = {"value"};
    const named_memories results =
        run({input_layout("x", f32({x.size()})), named,
             elementwise("compare", {"x"}, "(x0 > 0) + (x0 > 1 && x0 < 3) + !(x0 < 2);"),
             elementwise("cast", {"x"}, "(int)x0 / 2 + max(x0, 0.5) * 0 /* return */", data_type::i32)},
            {{"x", tensor(f32({x.size()}), x)}}, {.kernel_style = GENERATE(kernel_style::cpu, kernel_style::gpu)});
    floats statements;
    floats compare;
    ints cast;
    for (const float value : x) {
        statements.push_back(
            std::array{0.0F, 0.0F, 1.0F, -3.0F, -6.0F}.at(static_cast<size_t>(std::max(std::ceil(value), 0.0F))));
        compare.push_back((value > 0 ? 1.0F : 0.0F) + (value > 1 && value < 3 ? 1.0F : 0.0F) +
                          (value < 2 ? 0.0F : 1.0F));
        cast.push_back(static_cast<int>(value) / 2);
    }
    CHECK(results.at("statements").read<float>() == statements);
    CHECK(results.at("compare").read<float>() == compare);
    CHECK(results.at("cast").read<int32_t>() == cast);
}

TEST_CASE("each input has its own type", "[portable][simulate]") {
    const auto of = [](data_type type) { return layout(type, {3}); };
    const topology graph(input_layout("flag", of(data_type::boolean)), input_layout("big", of(data_type::i64)),
                         input_layout("small", of(data_type::i8)), input_layout("byte", of(data_type::u8)),
                         input_layout("h", of(data_type::f16)),
                         elementwise("y", {"flag", "big", "small", "byte", "h"},
                                     "x0 ? x1 + x2 + x0 : x3 + (long)(x4 * x4)", data_type::i64),
                         elementwise("fraction", {"h"}, "x0 / 1000", data_type::boolean));
    const named_memories results =
        run(graph,
            {{"flag", tensor(of(data_type::boolean), std::vector<uint8_t>{1, 0, 7})},
             {"big", tensor(of(data_type::i64), std::vector<int64_t>{INT64_MAX - 1, 0, 100})},
             {"small", tensor(of(data_type::i8), std::vector<int8_t>{-3, 0, -128})},
             {"byte", tensor(of(data_type::u8), std::vector<uint8_t>{0, 255, 0})},
             {"h", tensor(of(data_type::f16), std::vector{half(0.0), half(1001.0), half(1.0)})}},
            {.kernel_style = GENERATE(kernel_style::cpu, kernel_style::gpu)});
    CHECK(results.at("y").read<int64_t>() == std::vector<int64_t>{INT64_MAX - 3, 1002256, -27});
    CHECK(results.at("fraction").read<uint8_t>() == std::vector<uint8_t>{0, 1, 1});
}

TEST_CASE("parameters change between runs without compiling", "[portable]") {
    const engine device(engine_config{.disk_cache = false});
    network net(device, {data("w", f32({2}), floats{1, 2}),
                         elementwise("a", {"w"}, "x0 * gain + bias", data_type::unset, {{"gain", 2}, {"bias", 0.5}}),
                         elementwise("y", {"a"}, "x0 * gain", data_type::unset, {{"gain", 10}})});
    CHECK(net.execute().at("y").get_memory().read<float>() == floats{25, 45});
    net.set_parameter("a", "gain", -1);
    CHECK(net.execute().at("y").get_memory().read<float>() == floats{-5, -15});
    CHECK(device.get_cache_stats().compiles == 1);
}

TEST_CASE("a snippet that is not a function of its inputs is refused") {
    const auto fails = [](const elementwise& node, const std::vector<std::string>& words, status code) {
        check_fails([&] { program(shared_engine(), {input_layout("x", f32({2})), node}); }, words, code);
    };
    fails({"y", {"x"}, " // nothing"}, {"\"y\"", "empty"}, status::attribute_not_set);
    fails({"y", {"x"}, "x0 *= 2; x0 + 1"}, {"several statements", "return"}, status::invalid_value);
    fails({"y", {}, "1"}, {"at least one input"}, status::invalid_value);
    fails({"y", {"x"}, "x0", data_type::unset, {{"a b", 1}}}, {"a b", "identifier"}, status::invalid_value);
    fails({"y", {"x"}, "x0", data_type::unset, {{"x0", 1}}}, {"x0", "twice"}, status::invalid_value);
    fails({"y", {"x"}, "x0 + x1"}, {"\"y\"", "x1"}, status::build_failed);
    fails({"y", {"x"}, "if (x0 > 0) return x0;"}, {"\"y\"", "return"}, status::build_failed);
}

TEST_CASE("min, max, clamp and abs take any mix of scalars, and a double stays one", "[portable]") {
    const named_memories results = run(
        {input_layout("x", f32({3})), input_layout("n", i32({3})),
         elementwise("mixed", {"x", "n"}, "max(x0, 0) + min(x1, 0.5) + abs(x0) + clamp(x0, -1, x1) + (abs(x1) - 10)"),
         elementwise("wide", {"x"}, "log(1 + exp((double)x0))")},
        {{"x", tensor(f32({3}), floats{-20.5, 2, 100})}, {"n", tensor(i32({3}), ints{-1, 3, 0})}});
    CHECK(results.at("mixed").read<float>() == floats{9.5, -0.5, 190});
    check_close(results.at("wide").read<float>(), {std::log1p(std::exp(-20.5)), std::log1p(std::exp(2.0)), 100}, 0,
                1e-6);
}

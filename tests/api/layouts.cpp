// Orders, padding, and what a kernel is told about them.
#include "support.hpp"

using namespace clgraft;
using namespace test;

namespace {

const std::vector<int64_t> sides{2, 3, 4, 5};
const padding uneven{{0, 1, 2, 1}, {1, 0, 1, 3}};

/// Where an element of `sides` with `uneven` padding lies, from the letters of the format's name.
size_t place_of(format named, size_t logical) {
    const std::array<size_t, 4> index{logical / 60, logical / 20 % 3, logical / 5 % 4, logical % 5};
    size_t place = 0;
    for (const char letter : to_string(named)) {
        const size_t axis = std::string("bfyx").find(letter);
        place = place * static_cast<size_t>(uneven.lower[axis] + sides[axis] + uneven.upper[axis]) + index.at(axis) +
                static_cast<size_t>(uneven.lower[axis]);
    }
    return place;
}

floats stored(format named, const floats& logical) {
    floats storage(size_t{3} * 4 * 7 * 9);
    for (size_t i = 0; i < logical.size(); ++i) storage[place_of(named, i)] = logical[i];
    return storage;
}

floats raw(const memory& source) {
    const mapping<const float> mapped = source.pointer<const float>();
    return {mapped.begin(), mapped.end()};
}

/// The values of expressions in a kernel whose input has this layout.
ints seen_by_kernel(const layout& input, const std::vector<std::string>& expressions,
                    const std::string& preamble = {}) {
    std::string code = preamble + "\nkernel void k(global const void* x, global int* y) {";
    for (size_t i = 0; i < expressions.size(); ++i) code += "y[" + std::to_string(i) + "] = " + expressions[i] + ";\n";
    custom_gpu_primitive node = kernel("y", {"x"}, code + "}", i32({expressions.size()}));
    node.gws = {1, 1};
    node.lws = {1, 1};
    return run({input_layout("x", input), node}, {{"x", memory::allocate(shared_engine(), input)}})
        .at("y")
        .read<int32_t>();
}

} // namespace

TEST_CASE("the layout defines give the documented example", "[simulate]") {
    const layout padded(data_type::f32, {1, 2, 3, 4}, format::bfyx, {{0, 0, 1, 2}, {0, 0, 0, 1}});
    CHECK(
        seen_by_kernel(padded,
                       {"INPUT0_PITCHES[0]", "INPUT0_PITCHES[1]", "INPUT0_PITCHES[2]", "INPUT0_PITCHES_3",
                        "INPUT0_OFFSET", "INPUT0_DIMS[2]", "INPUT0_LOWER_PADDING[3]", "INPUT0_UPPER_PADDING[3]",
                        "sizeof(INPUT0_DIMS)", "INPUT0_DIMS_SIZE", "table[3]", "NUM_INPUTS", "sizeof(GLOBAL_WORKSIZE)",
                        "LOCAL_WORKSIZE_SIZE", "sizeof(INPUT0_TYPE)", "OUTPUT0_DIMS[0]", "OUTPUT0_DIMS[3]", "FOUND"},
                       "constant int table[INPUT0_RANK] = INPUT0_DIMS_INIT;\n"
                       "#if defined(INPUT0_FORMAT_BFYX) && !defined(INPUT0_FORMAT_BYXF) && INPUT0_DIMS_1 == 2\n#define "
                       "FOUND 1\n#endif") == ints{56, 28, 7, 1, 9, 3, 2, 1, 16, 4, 4, 1, 16, 2, 4, 18, 1, 1});
}

TEST_CASE("layout defines cover other ranks, and names that are pasted together") {
    CHECK(seen_by_kernel({data_type::i8, {2, 3}, format::yxfb},
                         {"INPUT0_DIMS[1]", "INPUT0_DIMS[2]", "INPUT0_PITCHES[0]", "INPUT0_PITCHES[1]"}) ==
          ints{3, 1, 1, 2});
    CHECK(seen_by_kernel({data_type::i64, {2, 3, 4, 5, 6}},
                         {"GET(0, DIMS_SIZE)", "GET(0, DIMS)[4]", "GET(0, PITCHES)[0]", "sizeof(GET(0, TYPE))"},
                         "#define GET(n, what) INPUT##n##_##what") == ints{5, 6, 360, 8});
}

TEST_CASE("a layout define that int cannot hold is refused only where it is used") {
    const auto build = [](const std::string& used) {
        topology graph;
        graph.add(kernel("y", {}, "kernel void k(global float* y) { *y = " + used + "; }", f32({0, int64_t{1} << 32})));
        program(shared_engine(), graph);
    };
    check_fails([&] { build("OUTPUT0_DIMS[0]"); }, {"\"y\"", "OUTPUT0_DIMS", "4294967296"});
    CHECK_NOTHROW(build("OUTPUT0_DIMS_1"));
}

TEST_CASE("memories and reorders place elements as each format says", "[portable]") {
    const floats values = random_floats(120);
    const kernel_style style = GENERATE(kernel_style::cpu, kernel_style::gpu);
    for (const format from : all_formats) {
        const layout source(data_type::f32, sides, from, uneven);
        const memory input = tensor(source, values);
        CHECK(raw(input) == stored(from, values));
        topology graph(input_layout("x", source), reorder("dense", "x", {}));
        for (const format to : all_formats)
            graph.add(reorder(to_string(to), "x", layout::unshaped(data_type::unset, to, uneven)));
        const named_memories results = run(graph, {{"x", input}}, {.kernel_style = style});
        CHECK(raw(results.at("dense")) == values);
        for (const format to : all_formats) {
            CHECK(raw(results.at(to_string(to))) == stored(to, values));
            CHECK(results.at(to_string(to)).read<float>() == values);
        }
    }
}

TEST_CASE("a kernel sees the layout that was declared, or the one that it asks for") {
    const floats values = random_floats(120);
    const layout declared(data_type::f32, sides, format::fyxb, uneven);
    const layout whole = f32({declared.padded_count()});
    custom_gpu_primitive asking = kernel("asking", {"w"}, unary("x[i]"), whole);
    asking.input_layouts = {layout::unshaped(data_type::unset, format::byxf, uneven)};
    const named_memories results = run({data("w", declared, values), kernel("plain", {"w"}, unary("x[i]"), whole),
                                        asking, activation("twice", "w", "linear", {{"alpha", 2}}),
                                        kernel("after", {"twice"}, unary("x[i] / 2"), f32({120}))},
                                       {});
    CHECK(results.at("plain").read<float>() == stored(format::fyxb, values));
    CHECK(results.at("asking").read<float>() == stored(format::byxf, values));
    CHECK(results.at("after").read<float>() == values);
}

TEST_CASE("padding reads as zeros in a buffer that was used before") {
    const layout padded(data_type::f32, {2}, {}, {{1}, {1}});
    const topology graph(
        input_layout("x", f32({4})), kernel("a", {"x"}, unary("x[i]"), f32({4})),
        kernel("b", {"a"}, unary("x[i]"), f32({4})),
        kernel("c", {"b"},
               "kernel void k(global const float* x, global float* y) { y[OUTPUT0_OFFSET + get_global_id(0)] = *x; }",
               padded),
        kernel("y", {"c"}, unary("x[i]"), f32({4})));
    CHECK(run(graph, {{"x", tensor(f32({4}), floats{5, 6, 7, 8})}}).at("y").read<float>() == floats{0, 5, 5, 0});
}

TEST_CASE("a reorder converts types", "[portable]") {
    const floats x{-1e30F, -129.5F, -1.9F, 0, 0.4F, 200.9F, 3e9F, HUGE_VALF, NAN};
    topology graph;
    graph.add(input_layout("x", f32({9})));
    for (const data_type type :
         {data_type::i8, data_type::u8, data_type::i32, data_type::i64, data_type::boolean, data_type::f16}) {
        graph.add(reorder(to_string(type), "x", layout::unshaped(type)));
    }
    const named_memories results = run(graph, {{"x", tensor(f32({9}), x)}});
    CHECK(results.at("i8").read<int8_t>() == std::vector<int8_t>{-128, -128, -1, 0, 0, 127, 127, 127, 0});
    CHECK(results.at("u8").read<uint8_t>() == std::vector<uint8_t>{0, 0, 0, 0, 0, 200, 255, 255, 0});
    CHECK(results.at("i32").read<int32_t>() == ints{INT32_MIN, -129, -1, 0, 0, 200, INT32_MAX, INT32_MAX, 0});
    CHECK(results.at("i64").read<int64_t>() ==
          std::vector<int64_t>{INT64_MIN, -129, -1, 0, 0, 200, 3000000000, INT64_MAX, 0});
    CHECK(results.at("bool").read<uint8_t>() == std::vector<uint8_t>{1, 1, 1, 0, 1, 1, 1, 1, 1});
    const std::vector<half> halves = results.at("f16").read<half>();
    check_close({halves.begin(), halves.end()},
                {-HUGE_VAL, -129.5, -1.900390625, 0, 0.39990234375, 200.875, HUGE_VAL, HUGE_VAL, NAN}, 0, 0);
}

TEST_CASE("impossible layouts are refused") {
    const auto fails = [](const layout& described, const std::vector<std::string>& words) {
        check_fails([&] { memory::allocate(shared_engine(), described); }, words);
    };
    fails(f32({2, -3}), {"-3", "negative"});
    fails(f32({"N"}), {"\"N\""});
    fails(f32({1, 1, 1, 1, 1, 1, 1, 1, 1}), {"rank 9", "8"});
    fails(f32({INT64_MAX / 2, 2}), {"overflows"});
    fails(f32({int64_t{1} << 40, 2}), {"8796093022208 bytes"});
    fails({data_type::f32, {2, 3}, {0, 0}}, {"order [0, 0]"});
    fails({data_type::f32, {2, 3, 4, 5, 6}, format::byxf}, {"order"});
    fails({data_type::f32, {2, 3}, {}, {{1}, {}}}, {"padding", "2 axes"});
    fails({data_type::f32, {2}, {}, {{-1}, {}}}, {"padding", "negative"});
}

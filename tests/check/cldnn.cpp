// Written as a program for clDNN is, with clDNN's names alone.
#include "catch.hpp"

#include <clgraft/cldnn.hpp>

namespace {
struct own_half {
    uint16_t bits;
};
} // namespace

namespace cldnn {
template <>
struct type_to_data_type<own_half> {
    static const data_types value = data_types::f16;
};
} // namespace cldnn

using namespace cldnn;

namespace {

constexpr int size_b = 2;
constexpr int size_f = 3;
constexpr int size_x = 5;
constexpr int size_y = 4;

/// b, f, x, y.
using place = std::array<int, 4>;

/// Worked out here, and not by the layout's own methods.
size_t offset_of(const std::string& order, const place& lower, const place& upper, const place& at) {
    const place sizes{size_b, size_f, size_x, size_y};
    int offset = 0;
    for (const char name : order) {
        const size_t axis = std::string("bfxy").find(name);
        offset = offset * (lower.at(axis) + sizes.at(axis) + upper.at(axis)) + lower.at(axis) + at.at(axis);
    }
    return static_cast<size_t>(offset);
}

template <class Visit>
void for_each_place(Visit visit) {
    for (int i = 0; i < size_b * size_f * size_x * size_y; ++i) {
        const place at{i % size_b, i / size_b % size_f, i / (size_b * size_f) % size_x, i / (size_b * size_f * size_x)};
        visit(at, static_cast<float>(1000 * at[0] + 100 * at[1] + 10 * at[2] + at[3] + 1));
    }
}

const std::string add_code = R"(
    __kernel void add(const __global float* a, const __global float* b, __global float* sum) {
        const size_t i = get_global_id(0);
        sum[i] = a[i] + b[i] * FACTOR;
    })";

custom_gpu_primitive add(const primitive_id& id, const primitive_id& a, const primitive_id& b, const layout& output) {
    const std::vector<cldnn_arg> parameters = {{arg_input, 0}, {arg_input, 1}, {arg_output, 0}};
    return {id, {a, b}, {add_code}, "add", parameters, "-cl-mad-enable -DFACTOR=2", output};
}

} // namespace

TEST_CASE("sizes are b, f, x, y") {
    const tensor sizes(2, 3, 5, 4);
    CHECK(sizes.spatial[0] == 5);
    CHECK(sizes.spatial[1] == 4);
    CHECK(sizes == tensor(feature(3), spatial(5, 4), batch(2)));
    CHECK(tensor(spatial(7)) == tensor(1, 1, 7, 1));
    CHECK(sizes.sizes(format::yxfb) == std::vector<int32_t>{4, 5, 3, 2});
    const layout padded(data_types::f32, format::bfyx, {1, 2, 4, 3}, padding({0, 0, 2, 1}, {0, 0, 1, 0}));
    CHECK(padded.count() == 24);
    CHECK(padded.get_linear_size() == 56);
    CHECK(padded.get_pitches() == tensor(56, 28, 1, 7));
    CHECK(padded.get_linear_offset() == 9);
    CHECK(padded.get_linear_offset({0, 1, 3, 2}) == 9 + 28 + 3 + 14);
    CHECK(layout{data_types::f32, format::bfyx, {1, 1, 2, 3}, padding{{0, 0, 1, 2}, 0}}.get_linear_size() == 28);
}

TEST_CASE("a kernel sees each format and padding through its defines") {
    const std::string code = R"(
        #define AT(T) (T##_OFFSET + b * T##_PITCHES[0] + f * T##_PITCHES[1] + y * T##_PITCHES[2] + x * T##_PITCHES[3])
        __kernel void copy(const __global INPUT0_TYPE* input, __global OUTPUT0_TYPE* output) {
            const int x = get_global_id(0), y = get_global_id(1);
            const int b = get_global_id(2) / INPUT0_DIMS[1], f = get_global_id(2) % INPUT0_DIMS[1];
        #ifdef WANTED
            output[AT(OUTPUT0)] = input[AT(INPUT0)] + 0.125f * INPUT0_DIMS[3];
        #endif
        })";
    const std::array<format, 4> formats{format::bfyx, format::byxf, format::yxfb, format::fyxb};
    const std::array<std::string, 4> names{"bfyx", "byxf", "yxfb", "fyxb"};
    const size_t from = GENERATE(0U, 1U, 2U, 3U);
    const size_t to = (from + 1) % 4;
    const tensor sizes(size_b, size_f, size_x, size_y);
    const layout in(data_types::f32, formats.at(from), sizes, padding({0, 1, 2, 0}, {0, 0, 1, 3}));
    const layout out(data_types::f32, formats.at(to), sizes, padding({1, 0, 0, 1}, {0, 0, 2, 0}));

    engine engine;
    const auto input = memory::allocate(engine, in);
    for_each_place([&](const place& at, float value) {
        input.pointer<float>()[offset_of(names.at(from), {0, 1, 2, 0}, {0, 0, 1, 3}, at)] = value;
    });
    const std::string guard =
        "#ifdef INPUT0_FORMAT_" + std::array<std::string, 4>{"BFYX", "BYXF", "YXFB", "FYXB"}.at(from);
    topology topology;
    topology.add(custom_gpu_primitive("copy", {"input"}, {guard, "#define WANTED", "#endif", code}, "copy",
                                      {{arg_input, 0}, {arg_output, 0}}, "", out,
                                      {size_x, size_y, size_t{size_b} * size_f}, {1, 1, 1}));
    topology.add(input_layout("input", input.get_layout()));
    network network(engine, topology);
    network.set_input_data("input", input);
    auto outputs = network.execute();
    REQUIRE(outputs.size() == 1);
    CHECK(outputs.at("copy").get_memory().get_layout() == out);

    std::vector<float> expected(out.get_linear_size());
    for_each_place([&](const place& at, float value) {
        expected.at(offset_of(names.at(to), {1, 0, 0, 1}, {0, 0, 2, 0}, at)) = value + 0.125F * size_x;
    });
    const auto result = outputs.at("copy").get_memory().pointer<float>();
    CHECK(std::vector<float>(result.begin(), result.end()) == expected);
}

TEST_CASE("eltwise keeps the format of its first input, and reorder gives its own") {
    engine engine(engine_configuration(true));
    const layout plain = {data_types::f32, format::yxfb, {size_b, size_f, size_x, size_y}};
    const auto a = memory::allocate(engine, plain);
    const auto b = memory::allocate(engine, {data_types::f32, format::byxf, plain.size});
    const layout last(data_types::i32, format::fyxb, {1, 1, 1, 1}, padding({0, 0, 1, 2}));
    topology topology(input_layout("a", plain), data("b", b));
    topology.add(eltwise("sum", {"a", "b"}, eltwise_mode::sum), add("mine", "sum", "a", plain));
    topology.add(eltwise("difference", "mine", "b", eltwise_mode::sub), reorder("reordered", "mine", last));

    // The values come after `data` was added, and one pointer stays in scope during the runs.
    auto held = a.pointer<float>();
    network network(engine, topology);
    network.set_input_data("a", a);
    for (const float scale : {1.0F, 3.0F}) {
        for_each_place([&](const place& at, float value) {
            held[offset_of("yxfb", {}, {}, at)] = scale * value;
            b.pointer<float>()[offset_of("byxf", {}, {}, at)] = 10 * value;
        });
        auto outputs = network.execute();
        REQUIRE(outputs.size() == 2);
        CHECK(outputs.begin()->first == "difference");
        CHECK(!outputs.begin()->second.get_event().profile().empty());
        CHECK(outputs.at("difference").get_memory().get_layout() == plain);
        CHECK(outputs.at("reordered").get_memory().get_layout().size == plain.size);
        const auto difference = outputs.at("difference").get_memory().pointer<float>();
        const auto reordered = outputs.at("reordered").get_memory().pointer<int32_t>();
        for_each_place([&](const place& at, float value) {
            CHECK(difference[offset_of("yxfb", {}, {}, at)] == 3 * scale * value);
            CHECK(reordered[offset_of("fyxb", {0, 0, 1, 2}, {0, 0, 1, 2}, at)] ==
                  std::lround((3 * scale + 10) * value));
        });
    }
}

TEST_CASE("an output's padding has its filling value, or the primitive is refused") {
    const engine engine;
    const layout plain(data_types::f32, format::bfyx, {1, 1, 2, 1});
    const layout padded(data_types::f32, format::bfyx, {1, 1, 2, 1}, padding({0, 0, 1, 0}, {0, 0, 2, 0}, -1.5F));
    const std::string code = "__kernel void k(__global float* y) { y[OUTPUT0_OFFSET + get_global_id(0)] = 7; }";
    network net(engine, topology(input_layout("x", plain),
                                 custom_gpu_primitive("y", {"x"}, {code}, "k", {{arg_output, 0}}, "", padded)));
    net.set_input_data("x", memory::allocate(engine, plain));
    const auto y = net.execute().at("y").get_memory().pointer<float>();
    CHECK(std::vector(y.begin(), y.end()) == std::vector{-1.5F, 7.F, 7.F, -1.5F, -1.5F});
    CHECK_THROWS_AS(network(engine, topology(input_layout("x", plain), reorder("y", "x", padded))), error);
}

TEST_CASE("a pointer has the kind of the elements, and not only their size") {
    const engine engine;
    const auto of = [&](data_types type) { return memory::allocate(engine, {type, format::bfyx, {1, 1, 2, 1}}); };
    CHECK_THROWS_AS(of(data_types::f32).pointer<uint32_t>(), error);
    CHECK_THROWS_AS(of(data_types::f32).pointer<const int>(), error);
    CHECK_THROWS_AS(of(data_types::i64).pointer<double>(), error);
    CHECK(of(data_types::i32).pointer<uint32_t>().size() == 2);
    CHECK(of(data_types::i64).pointer<long long>().size() == 2);
    CHECK(of(data_types::f16).pointer<uint16_t>().size() == 2);
    CHECK(of(data_types::f32).pointer<unsigned char>().size() == 8);
}

TEST_CASE("a kernel may take a tensor's bits, but not misread its numbers") {
    const engine engine;
    const std::string code = R"(typedef int cell;
        #define K(name, type) __kernel void name(const __global type* x, __global float* y) {}
        K(floats, float4) K(cells, cell) K(bits, uint) K(shorts, short) K(bytes, char))";
    const auto build = [&](const std::string& name, data_types input, data_types output = data_types::f32) {
        network(engine, topology(input_layout("x", {input, format::bfyx, {1, 1, 4, 1}}),
                                 custom_gpu_primitive("y", {"x"}, {code}, name, {{arg_input, 0}, {arg_output, 0}}, "",
                                                      {output, format::bfyx, {1, 1, 1, 1}})));
    };
    CHECK_NOTHROW(build("floats", data_types::f32));
    CHECK_NOTHROW(build("bits", data_types::f32));
    CHECK_NOTHROW(build("bytes", data_types::u8));
    CHECK_NOTHROW(build("shorts", data_types::f16));
    CHECK_NOTHROW(build("cells", data_types::i8));
    CHECK_THROWS_AS(build("floats", data_types::f16), error);
    CHECK_THROWS_AS(build("floats", data_types::f32, data_types::i32), error);
    CHECK_THROWS_AS(build("cells", data_types::i64), error);
    CHECK_THROWS_WITH(build("cells", data_types::f32),
                      R"(node "y": argument 0 holds f32, but the parameter "x" points to cell, which is int. )"
                      "Change one of the two, or declare a pointer to void and cast it");
}

TEST_CASE("a program's own half type maps an f16 memory, and mistakes are errors") {
    const engine engine;
    const auto halves = memory::allocate(engine, {data_types::f16, format::bfyx, {1, 1, 2, 1}});
    halves.pointer<own_half>()[1] = {0x3e00};
    network network(engine,
                    topology(data("halves", halves), reorder("floats", "halves", format::bfyx, data_types::f32)));
    CHECK(network.execute().at("floats").get_memory().pointer<float>()[1] == 1.5F);
    CHECK(halves.pointer<char>().size() == 4);
    CHECK_THROWS_AS(halves.pointer<float>(), error);
    CHECK_THROWS_AS(topology(data("a", halves), data("a", halves)), error);
    const layout floats(data_types::f32, format::bfyx, {1, 1, 2, 1});
    CHECK_THROWS_WITH(cldnn::network(engine, topology(add("a", "b", "b", floats))),
                      "node \"a\": its input \"b\" does not exist");
    CHECK_THROWS_AS(cldnn::network(engine, topology(add("a", "b", "b", floats), add("b", "a", "a", floats))), error);
}

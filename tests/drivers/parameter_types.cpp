// Parameters whose types have names of the user's own.
#include "disguising_layer.hpp"
#include "support.hpp"

#include <clgraft/signature.hpp>

using namespace clgraft;
using namespace test;

namespace {

/// One program serves all the cases. Its macros would break a probe that did not look out for them.
const std::string typed_kernels = R"(
    typedef int cell; typedef cell chained; typedef const volatile float real; typedef uchar4 pixel;
    typedef half small; typedef long wide; typedef float2 both; typedef global cell* cells; typedef float row[3];
    typedef enum { off, on } mode; enum side { left = -1, right = 1 };
    typedef struct { float re, im; } number; struct boxed { int value; }; typedef struct { float value; } gain;
    typedef struct { uchar on; struct { short at[2]; float4 place; } inner; long count; } record;
    typedef struct { float3 place; } point; typedef union { int whole; float real; } word; typedef void nothing;
    #define K(name, parameter) kernel void name(parameter x, global float* y) {}
    K(p_chained, global const chained*) K(p_real, global real*) K(p_pixel, constant pixel*) K(p_small, global small*)
    K(p_cells, cells) K(p_row, global row*) K(p_mode, global mode*) K(p_number, global number*)
    K(p_boxed, global struct boxed*) K(p_record, global record*) K(p_point, global point*) K(p_word, global word*)
    K(p_nothing, global nothing*) K(v_cell, cell) K(v_wide, wide) K(v_both, both) K(v_mode, mode)
    K(v_side, enum side) K(v_number, number) K(v_gain, gain) K(v_word, word)
    #define cell float
    #define uint float
    #define float4 int
    #define i 1
)";

void plan_with(const std::string& entry_point, const kernel_argument& argument, const layout& given,
               const std::string& code = typed_kernels) {
    const custom_gpu_primitive node("mine", {"x"}, {code + "\n"}, entry_point, {argument, arg::output(0)}, "-Werror",
                                    f32({1}));
    program(shared_engine(), {input_layout("x", given), node});
}

void pass_tensor(const std::string& name, data_type type, int64_t count) {
    plan_with(name, arg::input(0), {type, {count}});
}

void pass_scalar(const std::string& name, const kernel_argument& value) { plan_with(name, value, f32({1})); }

} // namespace

TEST_CASE("a signature says what each type stands for", "[simulate]") {
    custom_gpu_primitive described;
    described.kernels_code = {typed_kernels};
    std::string listed;
    for (const kernel_signature& item : read_signatures(shared_engine(), described)) {
        const kernel_parameter& first = item.parameters.front();
        listed += item.entry_point + ' ' + first.underlying_type + ' ' + std::to_string(first.type_bytes) + "; ";
    }
    CHECK(listed == "p_boxed struct 4; p_cells int 4; p_chained int 4; p_mode enum 4; p_nothing void 0; "
                    "p_number struct 8; p_pixel uchar4 4; p_point struct 16; p_real float 4; p_record struct 64; "
                    "p_row array 12; p_small half 2; p_word union 4; v_both float2 8; v_cell int 4; v_gain struct 4; "
                    "v_mode enum 4; v_number struct 8; v_side enum 4; v_wide long 8; v_word union 4; ");
}

TEST_CASE("a pointer to a typedef is checked as its underlying type is", "[simulate]") {
    using enum data_type;
    for (const auto& [name, type] : std::map<std::string, data_type>{{"p_chained", i32},
                                                                     {"p_real", f32},
                                                                     {"p_pixel", u8},
                                                                     {"p_small", f16},
                                                                     {"p_cells", i32},
                                                                     {"p_nothing", i64}})
        CHECK_NOTHROW(pass_tensor(name, type, 8));
    check_fails([] { pass_tensor("p_chained", f32, 8); }, {"node \"mine\"", "f32", "chained is int", "reinterpret"});
    check_fails([] { pass_tensor("p_real", i32, 8); }, {"pointer to int", "float"});
    check_fails([] { pass_tensor("p_pixel", f32, 8); }, {"pixel is uchar4"});
    check_fails([] { pass_tensor("p_small", f32, 8); }, {"small is half"});
    check_fails([] { pass_tensor("p_cells", f32, 8); }, {"cell is int"});
    CHECK_NOTHROW(plan_with("p_chained", arg::input(0).reinterpreted(), {f32, {8}}));
    CHECK_NOTHROW(plan_with("p_point", arg::scratch_bytes(17), {f32, {8}}));
}

TEST_CASE("a pointer to a struct needs a member of the tensor's type, and whole records", "[simulate]") {
    using enum data_type;
    for (const auto& [name, type] : std::multimap<std::string, data_type>{{"p_number", f32},
                                                                          {"p_number", u8},
                                                                          {"p_boxed", i32},
                                                                          {"p_mode", i32},
                                                                          {"p_row", f32},
                                                                          {"p_point", f32},
                                                                          {"p_record", f32},
                                                                          {"p_record", i64},
                                                                          {"p_record", i8},
                                                                          {"p_word", f32},
                                                                          {"p_word", i32}})
        CHECK_NOTHROW(pass_tensor(name, type, 192));
    check_fails([] { pass_tensor("p_boxed", f32, 4); }, {"struct boxed is a struct of 4 bytes, made of int"});
    check_fails([] { pass_tensor("p_number", i64, 4); }, {"pointer to long", "made of 2 x float"});
    check_fails([] { pass_tensor("p_mode", f32, 4); }, {"mode is an enum"});
    check_fails([] { pass_tensor("p_row", i32, 6); }, {"row is an array of 12 bytes"});
    check_fails([] { pass_tensor("p_record", i32, 16); }, {"pointer to int", "uchar, 2 x short, 4 x float, long"});
    check_fails([] { pass_tensor("p_point", f32, 15); }, {"tensor's 60 bytes", "point is a struct of 16 bytes"});
    CHECK_NOTHROW(plan_with("p_point", arg::input(0).reinterpreted(), {i32, {15}}));
}

TEST_CASE("a scalar must have the kind and the size of its parameter", "[simulate]") {
    for (const auto& [name, value] : std::multimap<std::string, kernel_argument>{{"v_cell", arg::i32(1)},
                                                                                 {"v_wide", arg::i64(1)},
                                                                                 {"v_mode", arg::i32(1)},
                                                                                 {"v_mode", arg::u32(1)},
                                                                                 {"v_side", arg::i32(-1)},
                                                                                 {"v_gain", arg::f32(1)},
                                                                                 {"v_word", arg::f32(1)}})
        CHECK_NOTHROW(pass_scalar(name, value));
    check_fails([] { pass_scalar("v_cell", arg::f32(1)); }, {"expected float, but cell is int"});
    check_fails([] { pass_scalar("v_wide", arg::i32(1)); }, {"expected int, but wide is long"});
    check_fails([] { pass_scalar("v_both", arg::i64(1)); }, {"both is float2"});
    check_fails([] { pass_scalar("v_mode", arg::f32(1)); }, {"mode is an enum"});
    check_fails([] { pass_scalar("v_number", arg::f32(1)); }, {"number is a struct of 8 bytes"});
    check_fails([] { pass_scalar("v_gain", arg::i32(1)); }, {"made of float"});
    check_fails([] { pass_scalar("v_word", arg::i64(1)); }, {"word is a union of 4 bytes"});
}

TEST_CASE("a type that the compiler cannot describe does not hide the others", "[simulate]") {
    const std::string code = R"(struct opaque; typedef int cell;
        #define K(name, parameter) kernel void name(parameter x, global float* y) {}
        K(a, global struct opaque*) K(b, global cell*))";
    CHECK_NOTHROW(plan_with("a", arg::input(0), f32({3}), code));
    check_fails([&] { plan_with("b", arg::input(0), f32({3}), code); }, {"cell is int"});
}

TEST_CASE("the probe runs once, and only for a name that needs it") {
    const scratch_folder folder;
    const auto builds_for = [&](const topology& graph) {
        const engine device(engine_config{.cache_dir = folder.path()});
        const int before = disguising_layer::current().builds;
        CHECK(run(graph, {{"x", tensor(f32({2}), floats{1, 2}, device)}}, {}, device).at("y").read<float>() ==
              floats{2, 3});
        return disguising_layer::current().builds - before;
    };
    const auto adding = [](const std::string& type) {
        return topology(input_layout("x", f32({2})),
                        kernel("y", {"x"},
                               "typedef float real; kernel void k(global " + type +
                                   "* x, global float* y) { y[get_global_id(0)] = x[get_global_id(0)] + 1; }",
                               f32({2})));
    };
    const int plain = builds_for(adding("float"));
    if (!disguising_layer::current().is_active) return skip("the OpenCL loader takes no layers");
    CHECK(plain == 1);
    CHECK(builds_for(adding("real")) == 2);
    // A stored binary is built too.
    CHECK(builds_for(adding("real")) == 1);
}

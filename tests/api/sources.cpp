// Kernel files, their headers, and compile errors in them.
#include "support.hpp"

using namespace clgraft;
using namespace test;

namespace {

custom_gpu_primitive from_files(const std::vector<std::string>& paths, const std::string& options = {}) {
    custom_gpu_primitive node = kernel("mine", {"x"}, "", layout::like(0));
    node.kernels_code.clear();
    node.kernel_files = paths;
    node.build_options = options;
    return node;
}

float result_for_one(const custom_gpu_primitive& node) {
    return run({input_layout("x", f32({1})), node}, {{"x", tensor(f32({1}), floats{1})}})
        .at("mine")
        .read<float>()
        .front();
}

error check_build_fails(const custom_gpu_primitive& node, const std::vector<std::string>& words) {
    return check_fails([&] { result_for_one(node); }, words, status::build_failed);
}

} // namespace

TEST_CASE("a compile error names the user's own file and line", "[simulate]") {
    const scratch_folder folder;
    folder.write("good.h", "#pragma once\n#define A 1\n#define B \\\n 2\n");
    folder.write("bad.h", "\n\nconstant int wrong = undeclared_in_header;\n");
    custom_gpu_primitive node = from_files(
        {folder.write("broken.cl", "#include \"good.h\"\n/* two\nlines */\n#if 0\n#include \"bad.h\"\n#endif\n" +
                                       unary("oops + INPUT0_DIMS[0]"))});
    node.defines = {{"MORE", "1\n+ 2"}};
    const error failure = check_build_fails(node, {"\"mine\"", folder.path("broken.cl") + ":7", "oops"});
    CHECK(failure.node() == "mine");
    check_contains(failure.build_log(), {"broken.cl:7", "oops"});
    CHECK(failure.build_log().find("clgraft_file") == std::string::npos);

    check_build_fails(from_files({folder.write("outer.cl", "#include \"bad.h\"\n" + unary("1"))}),
                      {"bad.h:3", "undeclared_in_header"});
    check_build_fails(from_files({folder.write("lost.cl", "\n#include \"lost.h\"\n")}), {"lost.cl:2", "lost.h"});
    check_build_fails(from_files({folder.write("open.cl", "\n/* never closed\n")}), {"open.cl:2", "comment"});
    node = kernel("mine", {"x"}, "", f32({1}));
    node.kernels_code = {"// one", "// two", unary("oops")};
    check_build_fails(node, {"kernels_code:3"});
}

TEST_CASE("headers are found as a compiler would find them") {
    const scratch_folder folder;
    folder.write("kernels/near.h", "#include \"deep/inner.h\"\n#define NEAR 1\n");
    folder.write("kernels/deep/inner.h", "#ifndef INNER_H\n#define INNER_H\n#include \"../near_guarded.h\"\n#include "
                                         "\"inner.h\"\nconstant int inner = 20;\n#endif\n");
    folder.write("kernels/near_guarded.h", "#pragma once\n#include \"deep/inner.h\"\nconstant int guarded = 300;");
    folder.write("my includes/near.h", "#error the header beside the file comes first\n");
    folder.write("my includes/far.h", "#define FAR 4000\n");
    folder.write("listed/item.h", "+ ITEM\n");
    const std::string code =
        "#ifdef NEVER\n#include \"near_guarded.h\"\n#include \"absent.h\"\n#endif\n"
        "#include \"near.h\" // trailing\n  #  include <far.h>\n#include \"near_guarded.h\"\n"
        "// #include \"absent.h\"\n/*\n#include \"absent.h\"\n*/\n"
        "constant int items = 0\n#define ITEM 50000\n#include \"item.h\"\n#include \"item.h\"\n;\n";
    custom_gpu_primitive node = from_files(
        {folder.write("kernels/first.cl", code),
         folder.write("second.cl", "\n" + unary("NEAR + inner + guarded + FAR + items + __LINE__ * 1000000"))},
        "-I \"" + folder.path("my includes") + "\"");
    node.include_dirs = {folder.path("listed")};
    CHECK(result_for_one(node) == 2104321);
}

TEST_CASE("an include that cannot be followed is an error, not a stale cache entry") {
    const scratch_folder folder;
    folder.write("loop.h", "#include \"loop.h\"\n");
    check_build_fails(from_files({folder.write("a.cl", "#include \"loop.h\"\n")}), {"includes itself"});
    check_build_fails(from_files({folder.write("b.cl", "#define NAME \"loop.h\"\n#include NAME\n")}),
                      {"b.cl:2", "macro"});
    check_fails([&] { result_for_one(from_files({folder.write("c.cl", "#if __has_include(\"loop.h\")\n#endif\n")})); },
                {"__has_include"});
    check_fails([&] { result_for_one(from_files({folder.path("absent.cl")})); }, {"\"mine\"", "absent.cl"},
                status::file_error);
}

TEST_CASE("files saved on Windows or an old Mac give the same result") {
    const scratch_folder folder;
    folder.write("sub/one.h", "\xef\xbb\xbf#define ONE \\\r\n 1\r\n");
    folder.write("mac.h", "// note\r#define TEN 10\r");
    CHECK(result_for_one(from_files({folder.write("é.cl", "\xef\xbb\xbf// gr\xf6\xdf"
                                                          "e\r\n#include \"sub\\one.h\"\r\n#include \"mac.h\"\r\n" +
                                                              unary("ONE + TEN"))})) == 11);
    check_fails([&] { result_for_one(from_files({folder.write("wide.cl", std::string("\xff\xfek\0e\0", 6))})); },
                {"wide.cl", "UTF-16", "UTF-8"});
}

TEST_CASE("a program keeps the text that its files had when it was made") {
    const scratch_folder folder;
    folder.write("factor.h", "#define K 2\n");
    const topology graph(input_layout("x", f32({"N"})),
                         from_files({folder.write("scale.cl", "#include \"factor.h\"\n" + unary("K * x[i]"))}));
    network early(shared_engine(), graph);
    folder.write("factor.h", "#define K 3\n");
    const named_memories input{{"x", tensor(f32({1}), floats{1})}};
    CHECK(run(early, {"mine"}, input).at("mine").read<float>() == floats{2});
    CHECK(run(graph, input).at("mine").read<float>() == floats{3});
}

TEST_CASE("paths in a topology file are relative to it") {
    const scratch_folder folder;
    folder.write("net/beside.h", "#define A 1\n");
    folder.write("net/inc/other.h", "#define B 20\n");
    save_npy(folder.path("net/w.npy"), {f32({1}), blob::copy_of(floats{300})});
    const std::string path =
        folder.write("net/net.json", R"({"version": 1, "nodes": [{"id": "w", "type": "data", "file": "w.npy"},
        {"id": "y", "type": "custom_gpu_primitive", "inputs": ["w"], "kernel_entry_point": "k", "build_options": "-Iinc",
         "kernels_code": ["#include \"beside.h\"", "#include <other.h>", ")" +
                                         unary("x[i] + A + B + C") + R"("],
         "defines": {"C": -0.5}, "kernel_arguments": [{"input": 0}, {"output": 0}], "output_layouts": [{"like": 0}]}]})");
    CHECK(run(topology::load(path), {}).at("y").read<float>() == floats{320.5});
}

TEST_CASE("a guard that is defined from outside hides only its own header") {
    const scratch_folder folder;
    folder.write("a.h", "#ifndef A_H\n#define A_H\n#include \"b.h\"\n#endif\n");
    folder.write("b.h", "#ifndef B_H\n#define B_H\n#define SCALE 10\n#endif\n");
    const std::string path = folder.write("k.cl", "#include \"a.h\"\n#include \"b.h\"\n" + unary("SCALE"));
    CHECK(result_for_one(from_files({path}, "-DA_H")) == 10);
    custom_gpu_primitive node = from_files({path});
    node.defines = {{"A_H"}};
    CHECK(result_for_one(node) == 10);
    check_fails([&] { result_for_one(from_files({path}, "-include b.h")); }, {"-include", "#include"});
}

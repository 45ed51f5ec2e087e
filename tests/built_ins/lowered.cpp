// What the table's round trips leave out: names, files, parameters, and edits.
#include "../cli/job.hpp"
#include "table.hpp"

using namespace clgraft;
using namespace test;

namespace {

std::string source_of(const topology& graph, const std::string& id) {
    for (const any_primitive& node : graph.nodes()) {
        const auto* found = std::get_if<custom_gpu_primitive>(&node);
        if (found == nullptr || found->id != id) continue;
        CHECK(found->kernel_files.empty());
        std::string text;
        for (const std::string& line : found->kernels_code) text += line + '\n';
        return text;
    }
    FAIL("there is no kernel " << id);
    return {};
}

} // namespace

TEST_CASE("a lowered topology has its users' files inside it") {
    std::optional<scratch_folder> folder(std::in_place);
    folder->write("include/factor.h", "#pragma once\n#define FACTOR \\\n    3 /* a \"comment\"\n */\n");
    custom_gpu_primitive scale = kernel("y", {"x"}, "", layout::like(0));
    scale.kernels_code.clear();
    scale.kernel_files = {folder->write(
        "scale.cl", "\xEF\xBB\xBF#include <factor.h>\r\n#include <factor.h>\r\n#include <clgraft/snippet.h>\r\n" +
                        unary("FACTOR * x[i] + INPUT0_DIMS[0] + SHIFT"))};
    scale.build_options = "-I \"" + folder->path("include") + "\" -DSHIFT=7";
    const topology graph(input_layout("x", f32({"N", 2})), scale);
    const named_memories inputs{{"x", tensor(f32({2, 2}), floats{1, 2, 3, 4})}};
    network net(shared_engine(), graph);
    net.set_input_data("x", inputs.at("x"));
    folder.reset();

    const topology lowered = topology::from_json(net.lowered().to_json());
    CHECK(run(lowered, inputs).at("y").read<float>() == floats{12, 15, 18, 21});
    check_contains(source_of(lowered, "y"), {"#define FACTOR", "#include <clgraft/snippet.h>"});
    CHECK(source_of(lowered, "y").find("#line") == std::string::npos);
    check_fails([&] { run(lowered, {{"x", tensor(f32({1, 2}), floats{1, 2})}}); }, {"expected f32[2, 2]"});
}

TEST_CASE("a lowered topology keeps every output's name and layout") {
    const layout turned(data_type::f32, {2, 3}, {1, 0});
    // Fused with the reorder, one launch gives two outputs whose names no one id can make.
    custom_gpu_primitive pair("pair", {"x"}, {R"(
        kernel void k(global const float* x, CLGRAFT_OUTPUT, global float* z) {
            const int i = get_global_id(0);
        #ifdef INPUT1_COUNT
            z[i] = 0;
        #else
            z[i] = -x[i];
        #endif
            CLGRAFT_STORE(i, x[i] * 2);
        })"},
                              "k", {arg::input(0), arg::output(0), arg::output(1)}, "", f32({2, 3}));
    pair.extra_output_layouts = {turned};
    pair.store_hook = true;
    reshape flat("pair#2", {"w"});
    flat.shape = {-1};
    topology graph(input_layout("x", f32({2, 3})), input_layout("unused", i32({1})),
                   data("w", turned, random_floats(6)), pair, elementwise("sum", {"pair", "w"}, "x0 + x1"),
                   reorder("r", "sum", turned), flat);
    graph.set_outputs({"r", "pair:1", "x", "w", "pair#2:0"});
    check_round_trip(graph, {{"x", tensor(f32({2, 3}), random_floats(6, 2))}, {"unused", tensor(i32({1}), ints{0})}});
}

TEST_CASE("a lowered topology starts from the parameters as they are set, and they can still change") {
    const topology graph(input_layout("x", f32({2})), elementwise("a", {"x"}, "x0 * k", {}, {{"k", 1}}),
                         elementwise("y", {"a"}, "x0 + k", {}, {{"k", 0.5}}));
    const named_memories inputs{{"x", tensor(f32({2}), floats{1, 2})}};
    network original(shared_engine(), graph);
    original.set_parameter("a", "k", 10.0);
    network again(shared_engine(), original.lowered());
    CHECK(run(again, {"y"}, inputs).at("y").read<float>() == floats{10.5, 20.5});
    again.set_parameter("y", "k_2", 100.0);
    CHECK(run(again, {"y"}, inputs).at("y").read<float>() == floats{110, 120});
}

TEST_CASE("a lowered topology has the plan's choices and style") {
    const topology graph(input_layout("x", f32({5, 19})), data("w", f32({19, 7}), random_floats(133)),
                         gemm("y", {"x", "w"}));
    const named_memories inputs{{"x", tensor(f32({5, 19}), random_floats(95, 2))}};
    check_contains(source_of(check_round_trip(graph, inputs, {.kernel_style = kernel_style::gpu}), "y"),
                   {"CLGRAFT_BARRIER"});
}

TEST_CASE("saving keeps every bit of a constant, and puts large ones beside the file") {
    const scratch_folder folder;
    const data odd("odd", f32({2}), blob::copy_of(std::array{0xffc12345U, 0x80000000U}));
    const data large("large", {data_type::f32, {10, 7}, {1, 0}, {{1, 0}, {0, 2}}}, random_floats(70));
    const data small("small", f32({3}), floats{-0.0F, 0x1p-149F, 0.1F});
    topology(odd, large, small).save(folder.path("net.json"));
    CHECK(std::distance(std::filesystem::directory_iterator(folder.path("net.data")), {}) == 2);
    // Saving other values under the same name leaves a copy of the file whole.
    std::filesystem::copy_file(folder.path("net.json"), folder.path("copy.json"));
    topology(odd, data("large", large.layout, floats(70, 1))).save(folder.path("net.json"));
    const std::vector<any_primitive> nodes = topology::load(folder.path("copy.json")).nodes();
    for (size_t i = 0; const data& expected : {odd, large, small}) {
        CHECK(std::get<primitive>(nodes.at(i++)) == pack(expected));
    }
    check_fails([&] { topology(odd, small).save(folder.path("missing/net.json")); }, {"cannot write", "missing"},
                status::file_error);
}

TEST_CASE("plan --lowered writes a topology whose kernels can be edited") {
    const job work;
    work.save(topology(input_layout("x", f32({"N", 2})), data("w", f32({50, 2}), floats(100, 1)),
                       elementwise("y", {"x", "w"}, "x0 + 41 * x1")));
    work.save("x.npy", floats(100, 1));
    work.save("y.npy", floats(100, 42));
    const process_result printed = work.run({"plan", "net.json", "--lowered", "--dim", "N=50"});
    work.write("alone/net.json", printed.out);
    work.check_exit(0, {"run", "alone/net.json", "-i", "x.npy", "--expect", "y=y.npy"}, {});

    work.check_exit(0, {"plan", "net.json", "-i", "x.npy", "--lowered", "-o", "alone/edited.json"}, {});
    std::string text = read_text(work.path("alone/edited.json"));
    check_contains(text, {"\n      \"x0 + 41 * x1\",\n", "\"edited.data/"});
    work.write("alone/edited.json", text.replace(text.find("41 * x1"), 2, "6"));
    work.save("y.npy", floats(100, 7));
    work.check_exit(0, {"run", "alone/edited.json", "-i", "x.npy", "--expect", "y=y.npy"}, {});
    work.check_exit(2, {"plan", "net.json", "-o", "plan.json"}, {"--lowered"});
}

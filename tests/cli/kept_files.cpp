// No flag that writes may replace a file that the command reads.
#include "job.hpp"

using namespace clgraft;
using namespace test;

namespace {

/// Checks that the command is refused, and leaves the file as it was.
void check_is_kept(const job& work, const std::string& name, const words& arguments) {
    INFO(name);
    const std::string before = read_text(work.path(name));
    work.check_exit(2, arguments, {"would replace", name});
    CHECK(read_text(work.path(name)) == before);
}

} // namespace

TEST_CASE("an output does not replace an input, however the two are spelled") {
    const job work;
    work.save("y.npy", {5, 6, 7, 8});
    std::filesystem::create_directory_symlink(".", work.path("here"));
    for (const char* folder : {".", "here", "new/.."})
        check_is_kept(work, "y.npy", {"run", "net.json", "-i", "y.npy", "-o", folder});
    std::filesystem::create_symlink("y.npy", work.path("soft.npy"));
    check_is_kept(work, "soft.npy", {"run", "net.json", "-i", "x=soft.npy", "-o", "."});
    std::filesystem::create_hard_link(work.path("y.npy"), work.path("hard.npy"));
    check_is_kept(work, "hard.npy", {"run", "net.json", "-i", "hard.npy", "-o", "."});

    work.report({"run", "net.json", "-i", "x.npy", "-o", "."});
    CHECK(load_npy(work.path("y.npy")).values == blob::copy_of(floats{2, 4, 6, 8}));
}

TEST_CASE("nothing replaces the weights, kernels and headers that a topology names") {
    const job work;
    work.save("y.npy", {5, 6, 7, 8});
    work.write("factor.inc", "#define FACTOR 2\n");
    work.write("code.txt", "#include \"factor.inc\"\n" + unary("FACTOR * x[i]"));
    work.write("net.json", R"({"version": 1, "outputs": ["first", "y"], "nodes": [
        {"id": "first", "type": "data", "layout": {"data_type": "f32", "shape": [2, 2]}, "file": "y.npy"},
        {"id": "y", "type": "custom_gpu_primitive", "inputs": ["first"], "kernel_files": ["code.txt"],
         "kernel_entry_point": "k", "kernel_arguments": [{"input": 0}, {"output": 0}],
         "output_layouts": [{"like": 0}]}]})");
    check_is_kept(work, "y.npy", {"run", "net.json", "-o", "."});
    CHECK(!std::filesystem::exists(work.path("first.npy")));
    for (const char* name : {"code.txt", "factor.inc"}) {
        check_is_kept(work, name, {"bench", "net.json", "--trace", name});
        check_is_kept(work, name, {"plan", "net.json", "--lowered", "-o", name});
    }
}

TEST_CASE("outputs whose names give one file name each get a file") {
    const job work;
    const words names{"a/b", "a_b", "A_b", "a_b-2"};
    topology graph;
    graph.add(input_layout("x", f32({"N", 2})));
    for (size_t i = 0; i < names.size(); ++i)
        graph.add(kernel(names[i], {"x"}, unary(std::to_string(i) + " + x[i]"), layout::like(0)));
    graph.set_outputs(names);
    work.save(graph);
    const json outputs = work.report({"run", "net.json", "-i", "x.npy", "-o", "out"})["outputs"];
    for (size_t i = 0; i < names.size(); ++i) {
        const auto added = static_cast<float>(i);
        CHECK(load_npy(work.path(outputs.at(i)["file"])).values ==
              blob::copy_of(floats{1 + added, 2 + added, 3 + added, 4 + added}));
    }
}

TEST_CASE("a source that only speaks of tuning is not taken for a file of results") {
    const job work;
    const std::string source = "int main() {\n    clgraft_tuning_clear(\"clgraft_tuning\");\n}\n";
    work.write("main.c", source);
    work.write("empty.jsonl", "");
    work.check_exit(2, {"tuning", "clear", "--tuning", "main.c"}, {"not a file of tuning results"});
    work.check_exit(2, {"tuning", "export", "main.c", "--tuning", "empty.jsonl"}, {"not a file of tuning results"});
    CHECK(read_text(work.path("main.c")) == source);
}

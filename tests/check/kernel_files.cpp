// A lone kernel file as the model, and the signatures behind it.
#include "job.hpp"

using namespace clgraft;
using namespace test;

namespace {

const char* const kernel_text = R"(
// Not get_global_id(1), nor local memory.
kernel void twice(global const float* x, global float* y) { y[get_global_id(0)] = 2 * x[get_global_id(0)]; }

kernel void pairs(global const float2* x, global float2* y) { y[get_global_id(0)] = x[get_global_id(0)].yx; }

kernel void first(global const float* x, global float* y) { if (get_global_id(0) == 0) y[0] = x[0]; }

kernel void in_place(global float* x) { x[get_global_id(0)] *= 2; }

kernel void flip(global float* y, global const float* x, int rows, float gain) {
    const int column = get_global_id(0), row = get_global_id(1);
    y[column * rows + row] = gain * x[row * get_global_size(0) + column];
}

kernel void split(global float* a, global float* b, global float* sum, global int* signs, global float* spare) {
    const int i = get_global_id(0);
    spare[i] = a[i] - b[i];
    sum[i] = a[i] + b[i];
    signs[i] = spare[i] < 0 ? -1 : 1;
}

kernel void total(global const float* x, global uint* y, local float* part) {
    part[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) atomic_add(y, (uint)(part[0] + part[1]));
})";

struct file_job : job {
    file_job() {
        write("my kernels/all.cl", kernel_text);
        save("x.npy", {1, 2, 3, 4, 5, 6});
    }

    static words command(const std::string& entry, const words& flags, const std::string& verb = "run") {
        words all{verb, "my kernels/all.cl", "--entry", entry};
        all.insert(all.end(), flags.begin(), flags.end());
        return all;
    }

    template <class T>
    void check_output(const std::string& name, const layout& described, const std::vector<T>& expected) const {
        const host_array array = load_npy(path(name + ".npy"));
        CHECK(array.layout == described);
        CHECK(array.values == blob::copy_of(expected));
    }
};

} // namespace

TEST_CASE("a kernel file and an input are enough") {
    const file_job work;
    work.write("one.cl", "\xef\xbb\xbf" + unary("x[i] + 1") + "\r\n");
    const json report = work.report({"run", "one.cl", "--input", "x=x.npy", "-o", "."});
    CHECK(report["launches"] == 1);
    CHECK(report["cache"]["compiles"] == 1);
    work.check_output("y", f32({3, 2}), floats{2, 3, 4, 5, 6, 7});
    work.check_exit(0, {"run", "one.cl", "-i", "x.npy", "--expect", "y=y.npy"}, {"taking the defaults", "--gws"});
    work.check_exit(1, {"run", "one.cl", "-i", "x.npy", "--expect", "x.npy"}, {"\"y\" does not match", "[0, 0]"});

    work.write("adds.cl", "kernel void k(global const float* x, global float* y) { y[get_global_id(0)] += *x; }");
    work.check_exit(2, {"run", "adds.cl", "-i", "x.npy", "--save-topology", "adds.json"},
                    {"undefined contents", "--fill"});
    CHECK_FALSE(std::filesystem::exists(work.path("adds.json")));
    work.check_exit(1, {"run", "adds.cl", "-i", "x.npy", "--check"}, {"undefined contents"});
    // A guess that no run has confirmed stays one in the file.
    work.report({"plan", "adds.cl", "-i", "x.npy", "--save-topology", "adds.json"});
    work.check_exit(2, {"run", "adds.json", "-i", "x.npy"}, {"undefined contents", "set output_layouts and gws"});
    work.report({"run", "one.cl", "-i", "x.npy", "--save-topology", "one.json"});
    CHECK(read_text(work.path("one.json")).find("guessed") == std::string::npos);

    work.report(file_job::command("pairs", {"-i", "x.npy", "-o", "."}));
    work.check_output("y", f32({3, 2}), floats{2, 1, 4, 3, 6, 5});
    CHECK(work.report(file_job::command("twice", {"--shape", "x=40x3", "--runs", "1"}, "bench"))["runs"] == 1);
    CHECK(work.report(file_job::command("twice", {"--shape", "x=40,3"}, "plan"))["launches"] == 1);
}

TEST_CASE("flags give scalars, shapes and work sizes, and the topology can be saved") {
    const file_job work;
    work.write("saved/.keep", "");
    work.report(file_job::command("flip", {"-i", "x.npy", "--arg", "rows=dim(x,0)", "--arg", "gain=0.5f", "--shape",
                                           "y=dim(x, 1),dim(x,0)", "--gws", "rank(x),3", "-o", ".", "--save-topology",
                                           "saved/net.json"}));
    work.check_output("y", f32({2, 3}), floats{0.5, 1.5, 2.5, 1, 2, 3});
    work.report({"run", "saved/net.json", "-i", "x.npy", "--set", "flip.gain=2", "-o", "."});
    work.check_output("y", f32({2, 3}), floats{2, 6, 10, 4, 8, 12});
    work.check_exit(2, {"run", "saved/net.json", "-i", "x.npy", "--gws", "2"}, {"for a lone kernel file"});

    work.save("b.npy", {6, 5, 4, 3, 2, 1});
    const json report =
        work.report(file_job::command("split", {"-i", "b=b.npy", "-i", "a=x.npy", "--shape", "sum=a", "--shape",
                                                "signs=6", "--bytes", "spare=4*count(a)", "-o", "."}));
    CHECK(report["launches"] == 1);
    work.check_output("sum", f32({3, 2}), floats(6, 7));
    work.check_output("signs", i32({6}), ints{-1, -1, -1, 1, 1, 1});

    work.report(
        file_job::command("total", {"-i", "x.npy", "--shape", "y=i32:", "--reinterpret", "y", "--fill", "y=100",
                                    "--bytes", "part=8", "--gws", "count(x)", "--lws", "2", "-o", ".", "--check"}));
    work.check_output("y", i32({}), ints{121});
}

TEST_CASE("what cannot be guessed safely is asked for by its flag") {
    const file_job work;
    const auto asks = [&](const std::string& entry, const words& flags, const words& message) {
        work.check_exit(2, file_job::command(entry, flags), message);
    };
    work.check_exit(2, {"run", "my kernels/all.cl"}, {"--entry", "first, flip"});
    asks("twice", {}, {"--input x=FILE.npy"});
    asks("flip", {"-i", "x.npy"}, {"--arg rows=VALUE", "--arg gain=VALUE", "--gws SIZES"});
    asks("total", {"-i", "x.npy"}, {"--bytes part=", "--lws", "--gws"});
    asks("split", {"-i", "a=x.npy"}, {"--input b=FILE.npy if it is an input"});
    asks("split", {"-i", "x.npy"}, {"expected --input NAME=FILE.npy"});
    asks("in_place", {"--bytes", "x=8"}, {"has no output"});
    asks("first", {"-i", "x.npy"}, {"leaves elements unwritten", "--shape"});
    asks("first", {"-i", "x.npy", "--partial", "y"}, {"--shape y=", "--gws"});
    asks("twice", {"-i", "x.npy", "--gws", "9"}, {"writes past the end", "--gws"});
    asks("twice", {"-i", "z=x.npy"}, {"\"z\"", "twice(const float* x, float* y)"});
    asks("twice", {"-i", "x.npy", "--arg", "n=1"}, {"--arg names \"n\""});
    asks("twice", {"-i", "x.npy", "--gws", "count(z)"}, {"\"z\" is not among the inputs"});
    asks("twice", {"-i", "x.npy", "--save-topology", "my kernels/all.cl"}, {"would replace"});
    asks("twice", {"-i", "x=x.npy", "--save-topology", "./x.npy"}, {"would replace"});
    asks("twice", {"-i", "x.npy", "--tunable", "WIDTH=1,4"}, {"--gws SIZE"});
    asks("flip", {"-i", "x.npy", "--arg", "gain=fast"}, {"--arg gain", "\"fast\""});
    work.write("broken.cl", "\n" + unary("z"));
    work.check_exit(2, {"run", "broken.cl", "-i", "x.npy"}, {"broken.cl:2"});
    work.check_exit(2, {"run", "absent.cl", "-i", "x.npy"}, {"absent.cl"});
}

TEST_CASE("a lone kernel has its layout defines, macros, tunables and store hook") {
    const file_job work;
    save_npy(work.path("n.npy"), {i32({3, 2}), blob::copy_of(ints{1, 1, 1, 2, 2, 2})});
    work.write("typed.cl",
               "kernel void k(global const INPUT0_TYPE* n, global const INPUT1_TYPE* x, global OUTPUT0_TYPE* y) {\n"
               "    const int i = get_global_id(0);\n"
               "    y[i] = n[i] * x[i] + INPUT1_DIMS[0] * STEP;\n}");
    work.report({"run", "typed.cl", "-i", "x=x.npy", "-i", "n=n.npy", "-DSTEP=10", "-o", "."});
    work.check_output("y", i32({3, 2}), ints{31, 32, 33, 38, 40, 42});
    work.report({"run", "typed.cl", "-i", "x=x.npy", "-i", "n=n.npy", "--tunable", "STEP=1,2,3", "--constraint",
                 "STEP - 1", "--gws", "6", "--lws", "STEP", "-o", "."});
    work.check_output("y", i32({3, 2}), ints{7, 8, 9, 14, 16, 18});

    work.write("hooked.cl", "kernel void k(global const float* x, CLGRAFT_OUTPUT) {\n"
                            "    CLGRAFT_STORE(get_global_id(0), -x[get_global_id(0)]);\n}");
    work.report({"run", "hooked.cl", "-i", "x.npy", "-o", "."});
    work.check_output("output", f32({3, 2}), floats{-1, -2, -3, -4, -5, -6});
}

TEST_CASE("a lone kernel's types are not guessed from integers") {
    const file_job work;
    save_npy(work.path("n.npy"), {i32({3, 2}), blob::copy_of(ints{5, 4, 3, 2, 1, 0})});
    work.write("gather.cl", "kernel void k(global const int* n, global const float* x, CLGRAFT_OUTPUT) {\n"
                            "    CLGRAFT_STORE(get_global_id(0), x[n[get_global_id(0)]] / 2);\n}");
    work.report({"run", "gather.cl", "-i", "x=x.npy", "-i", "n=n.npy", "-o", "."});
    work.check_output("output", f32({3, 2}), floats{3, 2.5, 2, 1.5, 1, 0.5});

    work.write("halve.cl", "typedef int whole;\nkernel void k(global const whole* n, CLGRAFT_OUTPUT) {\n"
                           "    CLGRAFT_STORE(get_global_id(0), n[get_global_id(0)] / 2.f);\n}");
    work.check_exit(2, {"run", "halve.cl", "-i", "n.npy"}, {"--shape output=TYPE:SIZES"});
    work.check_exit(2, {"run", "halve.cl", "-i", "n=x.npy", "--shape", "output=f32:3,2"}, {"whole is int"});
    work.report({"run", "halve.cl", "-i", "n.npy", "--shape", "output=f32:3,2", "-o", "."});
    work.check_output("output", f32({3, 2}), floats{2.5, 2, 1.5, 1, 0.5, 0});
}

TEST_CASE("a program binds a lone kernel by its parameters' names") {
    custom_gpu_primitive described;
    described.kernels_code = {kernel_text};
    described.kernel_entry_point = "flip";
    described.gws = {"dim(x, 1)", "dim(x, 0)"};
    kernel_request request{{{"value", "rows", "dim(x, 0)"}, {"shape", "y", "", f32({"dim(x, 1)", "dim(x, 0)"})}}};
    const auto bind = [&] { return bind_kernel(shared_engine(), described, request); };
    check_fails(bind, {"input of x=", "value of gain="}, status::attribute_not_set);

    request.for_calls = true;
    CHECK_FALSE(bind().graph.has_value());
    CHECK(bind().call_parameters == words{"x", "gain"});
    request.settings.push_back({"input", "x", "", f32({1, 1})});
    const kernel_binding bound = bind();
    CHECK(bound.guesses.empty());
    network net(shared_engine(), bound.graph.value_or(topology()));
    net.set_parameter(bound.node, "gain", 2.0);
    net.set_input_data("x", tensor(f32({3, 2}), floats{1, 2, 3, 4, 5, 6}));
    CHECK(net.execute().at("y").get_memory().read<float>() == floats{2, 6, 10, 4, 8, 12});

    const auto refuses = [&](const kernel_setting& added, const std::string& message) {
        request.settings.push_back(added);
        check_fails(bind, {message});
        request.settings.pop_back();
    };
    refuses({"shapes", "y", "x"}, "unknown setting \"shapes\"");
    refuses({"reference", "y"}, "expected reference of y=");
    refuses({"value", "rows", "3"}, "value names \"rows\" twice");
    refuses({"fill", "x", "0"}, "not an output of flip(float* y, const float* x, int rows, float gain)");
}

TEST_CASE("signatures list each kernel's parameters") {
    custom_gpu_primitive described;
    described.kernels_code = {
        "kernel __attribute__((reqd_work_group_size(2, 3, 1)))\n"
        "void b(constant INPUT1_TYPE* table, global float4* y, local int* part, const uint n) {}\n"
        "kernel void a(global const INPUT0_TYPE* x) {}"};
    described.input_layouts = {i32({4})};
    const std::vector<kernel_signature> kernels = read_signatures(shared_engine(), described);
    REQUIRE(kernels.size() == 2);
    CHECK(kernels[0].entry_point == "a");
    CHECK(kernels[1].required_local_size == std::array<uint64_t, 3>{2, 3, 1});
    std::string listed;
    for (const kernel_signature& item : kernels) {
        for (const kernel_parameter& parameter : item.parameters) {
            listed += parameter.name + ' ' + parameter.type + ' ' + std::to_string(static_cast<int>(parameter.kind)) +
                      (parameter.is_read_only ? " read; " : "; ");
        }
    }
    CHECK(listed == "x int 1 read; table float 2 read; y float4 1; part int 3; n uint 0; ");
    check_fails([] { read_signatures(shared_engine(), {}); }, {"no source"}, status::attribute_not_set);
}

TEST_CASE("signatures tell what a kernel asks about its work-items, wherever it does so") {
    const scratch_folder folder;
    folder.write("lane.h", "int lane(void) { return get_local_id(0); }\n");
    const auto uses = [&](const std::string& before, const std::string& value, const std::string& options = {}) {
        custom_gpu_primitive described;
        described.kernels_code = {before, "kernel void k(global int* y) { *y = " + value + "; }"};
        described.include_dirs = {folder.path("")};
        described.build_options = options;
        const kernel_signature found = read_signatures(shared_engine(), described).front();
        return std::string(found.uses_global_id ? "i" : "") + (found.uses_higher_dimensions ? "d" : "") +
               (found.uses_groups ? "g" : "");
    };
    CHECK(uses("// get_local_id(1)", "get_global_id( 0 ) + sizeof \"barrier\"") == "i");
    CHECK(uses("#include \"lane.h\"", "lane()") == "g");
    CHECK(uses("#define ROW get_global_id(1)", "ROW") == "d");
    CHECK(uses("", "ROW", "-DROW=get_group_id(1)") == "dg");
    CHECK(uses("#include <clgraft/portable.h>", "CLGRAFT_GLOBAL_ID") == "i");
    CHECK(uses("#include <clgraft/portable.h>", "CLGRAFT_LOCAL_ID") == "g");
    CHECK(uses("constant int work_group_count = 1;", "work_group_count").empty());
    CHECK(uses("#define SUM work_group_reduce_add", "1") == "g");
    const std::string other = "kernel void other(global int* y) { *y = get_local_size(0); }";
    CHECK(uses(other, "1").empty());
    CHECK(uses(other, "(other(y), *y)") == "g");
}

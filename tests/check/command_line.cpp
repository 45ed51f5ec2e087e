// --check, --timeout and crashes.
#include "job.hpp"

using namespace clgraft;
using namespace test;

namespace {

const words run_net{"run", "net.json", "-i", "x.npy"};

words with(words all, const words& more) {
    all.insert(all.end(), more.begin(), more.end());
    return all;
}

/// The kernel "k" of mine.cl, between two correct nodes. It takes x and y, which are 2 by 2.
struct kernel_job : job {
    explicit kernel_job(const std::string& code, const expr_list& gws = {}, const expr_list& lws = {}) {
        write("mine.cl", code);
        custom_gpu_primitive mine("mine", {"first"}, {}, "k", {arg::input(0), arg::output(0)}, "", layout::like(0), gws,
                                  lws);
        mine.kernel_files = {"mine.cl"};
        save(topology(input_layout("x", f32({"N", 2})), kernel("first", {"x"}, unary("x[i]"), layout::like(0)), mine,
                      kernel("last", {"mine"}, unary("x[i]"), layout::like(0))));
    }
};

bool has_oclgrind() {
    if (process({"oclgrind", "--version"}).wait().code == 0) return true;
    skip("Oclgrind is not installed");
    return false;
}

bool is_on_cpu() {
    if (shared_engine().device().type == device_type::cpu) return true;
    skip("these kernels are for a CPU device alone");
    return false;
}

} // namespace

TEST_CASE("--check reports findings, and exits with 1") {
    const job correct;
    const json clean = correct.report(with(run_net, {"--check"}));
    CHECK(clean["check"] == json{{"findings", json::array()}, {"notices", json::array()}});
    correct.check_exit(2, with(run_net, {"--check=wide"}), {"--check", "deep"});

    const kernel_job work(unary("1 / (x[0] - 1)"), {6});
    const process_result result = work.run({"run", "--check", "net.json", "-i", "x.npy", "--json"});
    CHECK(result.code == 1);
    check_contains(result.err, {"finding: node \"mine\" writes past the end of argument 1 (y)", "offset 4 to offset 5",
                                "notice: node \"mine\" is the first to make an infinity"});
    json finding = json::parse(result.out)["check"]["findings"].at(0);
    finding.erase("message");
    CHECK(finding == json::parse(R"({"kind": "write_past", "node": "mine", "argument": 1, "parameter": "y",
        "tensor": "mine", "offset": 4, "index": null, "count": 2, "file": null, "line": null})"));
}

TEST_CASE("the deep check gives the user's files and lines") {
    if (!has_oclgrind()) return;
    const kernel_job work("#include \"stray.h\"\n"
                          "kernel void k(global const float* x, global float* y) {\n"
                          "    local float shared[3];\n"
                          "    const int i = get_global_id(0);\n"
                          "    shared[i] = before(x, i);\n"
                          "    y[i + 1] = shared[(i + 1) % 3];\n"
                          "}\n",
                          {4}, {4});
    work.write("stray.h", "\n\nfloat before(global const float* restrict x, int i) { return x[i - 1]; }\n");
    const process_result result = work.run(with(run_net, {"--check=deep", "--json"}));
    INFO(result.err);
    REQUIRE(result.code == 1);
    std::map<std::string, json> found;
    const json report = json::parse(result.out);
    for (const json& entry : report["check"]["findings"]) {
        CHECK(entry["node"] == "mine");
        found[entry["kind"]] = entry;
    }
    REQUIRE(found.size() == 5);
    CHECK(found.at("stray_read")["parameter"] == "x");
    CHECK(found.at("stray_read")["offset"] == -1);
    CHECK(found.at("write_past")["parameter"] == "y");
    CHECK(found.at("write_past")["offset"] == 4);
    CHECK(found.at("write_past")["line"] == 6);
    CHECK(found.at("stray_write")["line"] == 5);
    CHECK(found.at("never_written")["index"] == json{0, 0});
    check_contains(found.at("stray_read")["message"],
                   {"stray.h:3: ", "reads before the start of", "work-item (0,0,0)"});
    check_contains(found.at("data_race")["message"], {"mine.cl:5 and ", "mine.cl:6: ", "local memory"});
}

TEST_CASE("the deep check passes a correct kernel, and says when it is cut short") {
    if (!has_oclgrind()) return;
    const job work;
    work.save("y.npy", {2, 4, 6, 8});
    const json report = work.report(with(run_net, {"--check=deep", "--expect", "y.npy"}));
    CHECK(report["check"] == json{{"findings", json::array()}, {"notices", json::array()}});
    check_contains(report["device"], {"Oclgrind"});

    const kernel_job racing(unary("0; y[0] = i + 1"), {4});
    racing.check_exit(1, with(run_net, {"--check=deep"}), {"data race in argument 1 (y)", "[0, 0]"});
    const kernel_job diverging(unary("x[i]; if (i == 1) barrier(CLK_LOCAL_MEM_FENCE)"), {4}, {4});
    diverging.check_exit(1, with(run_net, {"--check=deep"}), {"mine.cl:1: node \"mine\"", "divergence"});
    const kernel_job many("kernel void k(global const float* x, global float* y) {\n"
                          "    for (int j = 0; j < 3000; ++j) y[get_global_id(0)] = x[4 + j] + y[0] * 0;\n}",
                          {4});
    many.check_exit(1, with(run_net, {"--check=deep"}), {"reads past the end", "limit of errors"});
}

TEST_CASE("without Oclgrind, the deep check says what to install") {
    job().check_exit(3, with(run_net, {"--check=deep"}), {"needs Oclgrind"}, {"PATH=/nowhere"});
}

TEST_CASE("a kernel that crashes the process is named") {
    if (!is_on_cpu()) return;
    const kernel_job work(unary("0; y[(long)x[0] << 44] = 1"));
    const words message{"node \"mine\" crashed the process"};
    work.check_exit(3, with(run_net, {"--check"}), message);
    work.check_exit(3, with(run_net, {"--streams", "2"}), message);
    work.check_exit(3, {"bench", "net.json", "-i", "x.npy"}, message);
}

TEST_CASE("so is one that overflows its stack") {
    if (!is_on_cpu()) return;
    const std::string code = "kernel void k(global const float* x, global float* y) {\n"
                             "    volatile float large[65536];\n"
                             "    for (int j = 0; j < 65536; ++j) large[j] = x[j % 4];\n"
                             "    barrier(CLK_LOCAL_MEM_FENCE);\n"
                             "    if (get_global_id(0) < 4) y[get_global_id(0)] = large[(int)x[0]];\n}";
    const kernel_job too_deep(code, {1024}, {1024});
    if (shared_engine().device().platform.starts_with("Intel")) {
        // Its runtime limits the group by the kernel's private memory, so the launch is refused.
        too_deep.check_exit(2, run_net, {"node \"mine\"", "lws [1024]"});
    } else {
        too_deep.check_exit(3, run_net, {"node \"mine\" crashed", "smaller lws"});
    }
    kernel_job(code, {4}, {1}).report(run_net);
}

TEST_CASE("--timeout names the node that outlasts it") {
    if (!is_on_cpu()) return;
    const kernel_job work(unary("0; while (((global volatile const float*)x)[0] > 0) {}"));
    // A first run compiles all three kernels, so that only the endless one can be slow.
    work.save("ends.npy", {0, 0, 0, 0});
    work.report({"run", "net.json", "-i", "ends.npy", "--timeout", "600"});
    work.check_exit(3, with(run_net, {"--timeout", "3"}), {"node \"mine\"", "--timeout of 3 s"});
}

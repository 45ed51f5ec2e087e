// The file of results, and the commands.
#include "tuned.hpp"

#include <fmt/format.h>

#include <csignal>
#include <thread>

using namespace clgraft;
using namespace test;

namespace {

json made_up(const std::string& key) {
    return {{"clgraft_tuning", 1},
            {"kind", "k"},
            {"key", key},
            {"choices", {{"lws", "4"}}},
            {"device", {{"backend", "opencl"}, {"platform", "p"}, {"name", "n"}, {"driver_version", "d"}}}};
}

} // namespace

TEST_CASE("a stale or damaged entry is passed over whole") {
    const tuning_job work;
    custom_gpu_primitive node =
        slow_by_default("y", "x", "#if A == 3\n#error no longer builds\n#endif\nif (A == 2) y[i] = 0;");
    node.tunables.push_back({"A", {1, 2, 3}});
    const topology graph = work.graph(node);
    work.tune(graph, {}, {"A=1"});
    const json good = work.entries().at(0);
    const std::string line = read_text(work.file);
    const auto spin_with = [&](const std::string& text) {
        work.write("new folder/tuning.jsonl", text);
        return work.run(graph).at("SPIN");
    };
    const auto changed = [&](const json& patch) {
        json entry = good;
        entry.merge_patch(patch);
        return entry;
    };
    CHECK(spin_with(signed_line(changed({{"added_later", {1, 2}}, {"tuned_ms", nullptr}}))) == "0");
    CHECK(spin_with("\xEF\xBB\xBF" + good.dump() + "\r\n\r\n") == "0");
    CHECK(spin_with(std::string("\0junk\n", 6) + std::string(100000, '[') + "\n[]\n7\n" + line + line.substr(0, 50)) ==
          "0");
    CHECK(spin_with(signed_line(changed({{"choices", {{"A", "2"}}}})) + line) == "0");

    for (const std::string& text :
         {line.substr(0, line.size() - 3), changed({{"choices", {{"A", "2"}}}}).dump(),
          signed_line(changed({{"clgraft_tuning", 2}})),
          signed_line(changed({{"device", {{"driver_version", "older"}}}})),
          signed_line(changed({{"choices", {{"A", "3"}}}})), signed_line(changed({{"choices", {{"A", "9"}}}})),
          signed_line(changed({{"choices", {{"A", nullptr}}}})),
          signed_line(changed({{"choices", {{"gone", "1"}}}}))}) {
        INFO(text);
        CHECK(spin_with(text) == "20000");
    }
    std::filesystem::remove(work.file);
    std::filesystem::create_directory(work.file);
    CHECK(work.run(graph).at("SPIN") == "20000");
    check_fails([&] { work.tune(graph); }, {work.file}, status::file_error);
}

TEST_CASE("a released result finds its built-in, however the node is spelled") {
    const scratch_folder folder;
    json entry = json::parse(read_text(source_path("tests/frozen/built_in_tuning.jsonl")));
    const device_info device = shared_engine().device();
    entry["device"] = {{"backend", to_string(device.backend)},
                       {"platform", device.platform},
                       {"name", device.name},
                       {"driver_version", device.driver_version}};
    const engine tuned({.tuning_file = folder.write("t.jsonl", signed_line(entry))});
    const auto tile_of = [&](const auto& node) {
        const topology graph(input_layout("a", f32({96, 80})), input_layout("b", f32({72, 80})), node);
        network net(tuned, graph, {.kernel_style = kernel_style::gpu});
        return chosen(net, "y").at("gemm_tile");
    };
    gemm typed("y", {"a", "b"});
    typed.transpose_b = true;
    CHECK(tile_of(typed) == "32");
    CHECK(tile_of(primitive{{"y", {"a", "b"}}, "gemm", {{"transpose_b", int64_t{1}}}}) == "32");
    typed.alpha = 2;
    CHECK(tile_of(typed) == "64");
}

TEST_CASE("the manual's line is a sound entry") {
    const std::string page = read_text(source_path("docs/tuning.md"));
    const size_t start = page.find("{\"clgraft_tuning\"");
    const json entry = json::parse(page.substr(start, page.find("```", start) - start));
    const scratch_folder folder;
    CHECK(json::parse(describe_tuning(folder.write("t.jsonl", entry.dump())))["entries"] == json::array({entry}));
}

TEST_CASE("writers keep each other's entries, and the lines that they cannot read") {
    const scratch_folder folder;
    const std::string newer = R"({"clgraft_tuning": 2, "anything": true})";
    const std::string file = folder.write("all.jsonl", newer);
    std::vector<std::thread> writers;
    for (int writer = 0; writer < 4; ++writer) {
        words parts;
        for (int i = 0; i < 10; ++i)
            parts.push_back(
                folder.write(fmt::format("{}-{}", writer, i), signed_line(made_up(fmt::format("{}-{}", writer, i)))));
        writers.emplace_back([&file, parts] {
            for (const std::string& part : parts) import_tuning(part, file);
        });
    }
    for (std::thread& writer : writers) writer.join();
    CHECK(import_tuning(folder.path("0-0"), file) == 1);
    const json listed = json::parse(describe_tuning(file));
    CHECK(listed["entries"].size() == 40);
    CHECK(listed["unreadable"] == 1);
    CHECK(read_text(file).starts_with(newer + '\n'));
}

TEST_CASE("a file that is something else is never changed, and a link stays one") {
    const scratch_folder folder;
    const std::string file = folder.write("t.jsonl", signed_line(made_up("a")));
    const std::string other = folder.write("net.json", "{}");
    check_fails([&] { export_tuning(other, file); }, {other, "not a file of tuning results"}, status::file_error);
    check_fails([&] { import_tuning(other, file); }, {other}, status::file_error);
    check_fails([&] { clear_tuning(other); }, {other}, status::file_error);
    check_fails([&] { import_tuning(folder.path("absent"), file); }, {"absent"}, status::file_error);
    CHECK(read_text(other) == "{}");
    std::filesystem::create_symlink(file, folder.path("link"));
    import_tuning(folder.write("more", signed_line(made_up("b"))), folder.path("link"));
    CHECK(json::parse(describe_tuning(file))["entries"].size() == 2);
}

TEST_CASE("the commands tune, use, export, clear and import") {
    const job work;
    work.save(topology(input_layout("x", f32({"N", 2})), slow_by_default("y", "x")));
    const words home{"CLGRAFT_TUNING=", "XDG_DATA_HOME=" + work.path("data")};
    const auto is_tuned = [&](const words& environment, const words& more = {}) {
        words arguments{"plan", "net.json", "--dim", "N=30"};
        arguments.insert(arguments.end(), more.begin(), more.end());
        return work.report(arguments, environment)["choices"][0]["tuned"] == true;
    };
    const process_result tuned = work.run({"tune", "net.json", "--dim", "N=30"}, home);
    check_contains(tuned.out, {"times as fast", "SPIN=0", work.path("data/clgraft/tuning.jsonl")});
    check_contains(tuned.err, {"0 of 1 nodes done"});
    work.report({"cache", "clear"}, home);
    CHECK(is_tuned(home));
    CHECK(!is_tuned(home, {"--tuning", "off"}));
    CHECK(!is_tuned({"CLGRAFT_TUNING=off", home[1]}));
    check_contains(work.run({"tuning"}, home).out, {"1 entries", "f32[30, 2]", "SPIN=0"});

    CHECK(work.report({"tuning", "export", "kept.jsonl"}, home)["copied"] == 1);
    CHECK(work.report({"tuning", "clear"}, home)["entries"].empty());
    CHECK(!is_tuned(home));
    CHECK(is_tuned({"CLGRAFT_TUNING=kept.jsonl"}));
    CHECK(work.report({"tuning", "import", "kept.jsonl"}, home)["copied"] == 1);
    CHECK(is_tuned(home));
    work.check_exit(2, {"tuning", "export"}, {"FILE"}, home);
    work.check_exit(2, {"tune", "net.json", "--tuning", "x.npy/t.jsonl"}, {"cannot write", "t.jsonl"});
}

TEST_CASE("an interrupted or killed search leaves its winner in the file") {
    const job work;
    custom_gpu_primitive node = slow_by_default("y", "x");
    node.tunables.push_back({"A", std::vector<int64_t>(1000)});
    std::iota(node.tunables.back().values.begin(), node.tunables.back().values.end(), 0);
    node.constraints = {"(SPIN == 0) == (A != 0)"};
    work.save(topology(input_layout("x", f32({30, 2})), node));
    for (const int signal : {SIGINT, SIGKILL}) {
        const std::string file = work.path(std::to_string(signal));
        const auto child = work.start({"tune", "net.json", "--budget", "600", "--tuning", file, "--json"});
        for (int polls = 0; polls < 6000 && json::parse(describe_tuning(file))["entries"].empty(); ++polls)
            std::this_thread::sleep_for(std::chrono::milliseconds(50));
        kill(child->id(), signal);
        const process_result ended = child->wait();
        CHECK(ended.code == (signal == SIGINT ? 0 : 128 + SIGKILL));
        if (signal == SIGINT) CHECK(json::parse(ended.out)["ended"] == "cancelled");
        CHECK(json::parse(describe_tuning(file))["entries"].at(0)["choices"]["SPIN"] == "0");
    }
}

TEST_CASE("a lone kernel keeps its winner with --expect, and a crash names the node") {
    const job work;
    work.write("k.cl", R"(kernel void k(global const float* x, global float* y, float a) {
        for (volatile int i = 0; i < SPIN; ++i) {}
        y[get_global_id(0) + (SPIN == 1 ? 1L << 44 : 0)] = x[get_global_id(0)] * a; })");
    const auto with = [](const char* command, const char* values, const words& more) {
        words all{command, "k.cl", "-i",       "x.npy",   "--gws",     "count(x)",
                  "--lws", "1",    "--tuning", "t.jsonl", "--tunable", values};
        all.insert(all.end(), more.begin(), more.end());
        return all;
    };
    work.report(with("tune", "SPIN=1000000,0", {"--arg", "a=1"}));
    CHECK(work.report(with("plan", "SPIN=1000000,0", {"--arg", "a=3"}))["choices"][0]["tuned"] == false);
    work.report(with("run", "SPIN=1000000,0", {"--arg", "a=1", "--expect", "x.npy", "--save-topology", "k.json"}));
    CHECK(work.report({"plan", "k.json", "--tuning", "t.jsonl"})["choices"][0]["tuned"] == true);
    work.check_exit(3, with("tune", "SPIN=0,1", {"--arg", "a=2"}), {"node \"k\" crashed"});
}

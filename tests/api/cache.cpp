// The cache, through engines that share a folder. tests/cli has the cases that need processes.
#include "support.hpp"

#include <thread>

using namespace clgraft;
using namespace test;
namespace fs = std::filesystem;

namespace {

topology times(int factor) {
    return {input_layout("x", f32({2})), kernel("y", {"x"}, unary(std::to_string(factor) + " * x[i]"), f32({2}))};
}

void check_times(const engine& device, int factor) {
    const auto scale = static_cast<float>(factor);
    CHECK(run(times(factor), {{"x", tensor(f32({2}), floats{1, 2}, device)}}, {}, device).at("y").read<float>() ==
          floats{scale, 2 * scale});
}

/// Runs the kernel on a new engine, and returns how many programs that compiled.
uint64_t compiles_for(int factor, const std::string& folder, uint64_t limit = 0) {
    const engine device(engine_config{.cache_dir = folder, .cache_limit_bytes = limit});
    check_times(device, factor);
    CHECK(device.get_cache_stats().hits + device.get_cache_stats().compiles == 1);
    return device.get_cache_stats().compiles;
}

std::vector<fs::path> entries(const scratch_folder& folder) {
    std::vector<fs::path> found(fs::directory_iterator(folder.path("programs")), {});
    std::sort(found.begin(), found.end(),
              [](const auto& a, const auto& b) { return fs::last_write_time(a) < fs::last_write_time(b); });
    return found;
}

} // namespace

TEST_CASE("a program is compiled once for an engine, and once for a folder") {
    const scratch_folder folder;
    const engine device(engine_config{.cache_dir = folder.path()});
    check_times(device, 2);
    check_times(device, 2);
    CHECK(device.get_cache_stats().compiles == 1);
    CHECK(device.get_cache_stats().hits == 1);
    CHECK(compiles_for(2, folder.path()) == 0);
    CHECK(compiles_for(3, folder.path()) == 1);
}

TEST_CASE("the key has the options, defines and headers, but no name or path") {
    const scratch_folder folder;
    const engine device(engine_config{.disk_cache = false});
    const auto value = [&](const std::string& place, const std::string& header, const std::string& option,
                           const std::string& defined) {
        folder.write(place + "/a.h", "#define A " + header);
        custom_gpu_primitive node(place, {"x"}, {}, "k", {arg::input(0), arg::output(0)}, "-DB=" + option, f32({1}));
        node.kernel_files = {folder.write(place + "/" + place + ".cl", "#include \"a.h\"\n" + unary("A + B + C"))};
        node.defines = {{"C", defined}};
        return run({input_layout("x", f32({1})), node}, {{"x", memory::allocate(device, f32({1}))}}, {}, device)
            .at(place)
            .read<float>()
            .front();
    };
    CHECK(value("here", "1", "10", "100") == 111);
    CHECK(value("there", "1", "10", "100") == 111);
    CHECK(device.get_cache_stats().compiles == 1);
    CHECK(value("here", "2", "10", "100") == 112);
    CHECK(value("here", "1", "20", "100") == 121);
    CHECK(value("here", "1", "10", "200") == 211);
}

TEST_CASE("a program is stored only after its first launch, when PoCL's binary has machine code") {
    const scratch_folder folder;
    const engine device(engine_config{.cache_dir = folder.path()});
    network net(device, times(2));
    net.set_input_data("x", memory::allocate(device, f32({2})));
    net.prepare();
    CHECK(fs::is_empty(folder.path()));
    net.enqueue().wait();
    net.enqueue().wait();
    CHECK(entries(folder).size() == 1);
}

TEST_CASE("a cut, flipped, emptied or foreign entry is rebuilt") {
    const scratch_folder folder;
    compiles_for(3, folder.path());
    const std::string foreign = read_text(entries(folder).front());
    clear_cache(folder.path());
    compiles_for(2, folder.path());
    const fs::path entry = entries(folder).front();
    const std::string whole = read_text(entry);
    std::vector<std::string> damaged{whole.substr(0, whole.size() / 2), "", foreign, whole + "x"};
    for (const size_t place : {size_t{3}, size_t{30}, whole.size() - 1}) damaged.emplace_back(whole)[place] ^= 1;
    for (const std::string& bytes : damaged) {
        folder.write(entry, bytes);
        CHECK(compiles_for(2, folder.path()) == 1);
        CHECK(compiles_for(2, folder.path()) == 0);
    }
}

TEST_CASE("an unusable folder never fails a run") {
    const scratch_folder folder;
    CHECK(compiles_for(2, folder.write("a file", "")) == 1);
    // Not even root can write there.
    CHECK(compiles_for(2, "/proc/self/clgraft") == 1);
    CHECK(compiles_for(2, folder.path("not/there/yet")) == 1);
    CHECK(compiles_for(2, folder.path("not/there/yet")) == 0);
}

TEST_CASE("above the limit, the least recently used entry goes") {
    const scratch_folder folder;
    compiles_for(2, folder.path());
    compiles_for(3, folder.path());
    // PoCL adds whatever it has compiled of a program before, so the entries' sizes differ.
    const scratch_folder all_three;
    for (const int factor : {2, 3, 5}) compiles_for(factor, all_three.path());
    uint64_t limit = 0;
    for (const fs::path& entry : entries(all_three)) limit += fs::file_size(entry) - 100;
    CHECK(compiles_for(2, folder.path(), limit) == 0);
    CHECK(compiles_for(5, folder.path(), limit) == 1);
    CHECK(entries(folder).size() == 2);
    CHECK(compiles_for(2, folder.path(), limit) == 0);
    CHECK(compiles_for(3, folder.path(), limit) == 1);
}

TEST_CASE("trimming and clearing remove the cache's own files alone") {
    const scratch_folder folder;
    const std::string notes = folder.write("programs/notes.txt", "mine");
    const std::string abandoned = folder.write("programs/" + std::string(32, 'a') + ".clgraft.1.tmp", "half");
    const std::string in_progress = folder.write("programs/" + std::string(32, 'b') + ".clgraft.2.tmp", "half");
    fs::last_write_time(abandoned, fs::file_time_type::clock::now() - std::chrono::hours(2));
    compiles_for(2, folder.path());
    CHECK(!fs::exists(abandoned));
    CHECK(fs::exists(in_progress));
    check_contains(describe_cache(folder.path()), {"\"entries\":1"});
    clear_cache(folder.path());
    CHECK(entries(folder) == std::vector<fs::path>{notes});
}

TEST_CASE("the signature is checked when the kernel comes from disk") {
    const scratch_folder folder;
    compiles_for(2, folder.path());
    const engine device(engine_config{.cache_dir = folder.path()});
    check_fails(
        [&] {
            program(device, {input_layout("x", i32({2})), kernel("y", {"x"}, unary("2 * x[i]"), f32({2}))});
        },
        {"i32", "float* x"});
    CHECK(device.get_cache_stats().compiles == 0);
}

TEST_CASE("generated kernels share a program, and each is found in it later") {
    const scratch_folder folder;
    const auto compiles = [&](const std::vector<int>& factors) {
        const engine device(engine_config{.cache_dir = folder.path()});
        topology graph;
        graph.add(input_layout("x", f32({1})));
        // The same macro in each must not leak into the next.
        for (const int factor : factors)
            graph.add(elementwise(std::to_string(factor), {"x"},
                                  "\n#ifndef K\n#define K " + std::to_string(factor) + "\n#endif\nK * x0"));
        const named_memories results = run(graph, {{"x", tensor(f32({1}), floats{2}, device)}}, {}, device);
        for (const int factor : factors)
            CHECK(results.at(std::to_string(factor)).read<float>() == floats{2.0F * static_cast<float>(factor)});
        return device.get_cache_stats().compiles;
    };
    CHECK(compiles({2, 3, 4}) == 1);
    CHECK(compiles({4, 2}) == 0);
    CHECK(compiles({3, 5}) == 1);
    const std::vector<fs::path> files = entries(folder);
    fs::remove(*std::max_element(files.begin(), files.end(),
                                 [](const auto& a, const auto& b) { return fs::file_size(a) < fs::file_size(b); }));
    CHECK(compiles({2, 3}) == 1);
}

TEST_CASE("threads that want one kernel compile it once, with progress") {
    std::vector<std::string> reports;
    const auto note = [](void* list, size_t done, size_t total, const char* node) {
        static_cast<std::vector<std::string>*>(list)->push_back(std::to_string(done) + "/" + std::to_string(total) +
                                                                node);
    };
    const engine device(engine_config{.disk_cache = false, .on_progress = note, .progress_user_data = &reports});
    {
        std::vector<std::jthread> threads(4);
        for (std::jthread& thread : threads) thread = std::jthread([&] { program(device, times(7)); });
    }
    CHECK(device.get_cache_stats().compiles == 1);
    CHECK(reports == std::vector<std::string>{"0/1y", "1/1"});
}

// The cache between processes.
#include "job.hpp"

#include <csignal>

using namespace clgraft;
using namespace test;
namespace fs = std::filesystem;

namespace {

const words run_and_check{"run", "net.json", "-i", "x.npy", "--expect", "y.npy"};

struct cache_job : job {
    cache_job() { save("y.npy", {2, 4, 6, 8}); }

    int compiles(const words& environment = {}) const {
        return report(run_and_check, environment)["cache"]["compiles"];
    }
};

} // namespace

TEST_CASE("the cache command inspects and clears") {
    const cache_job work;
    CHECK(work.report({"cache"})["entries"] == 0);
    CHECK(work.compiles() == 1);
    CHECK(work.compiles() == 0);
    const json info = work.report({"cache", "info"}, {"CLGRAFT_CACHE_LIMIT_MB=3"});
    CHECK(info["entries"] == 1);
    CHECK(info["bytes"] > 100);
    CHECK(info["limit_bytes"] == 3 << 20);
    CHECK(info["dir"] == work.path("cache"));
    CHECK(work.report({"cache", "clear"})["bytes"] == 0);
    CHECK(work.compiles() == 1);
}

TEST_CASE("the default folder follows XDG") {
    const job work;
    CHECK(work.report({"cache"}, {"CLGRAFT_CACHE_DIR=", "XDG_CACHE_HOME=/xdg", "HOME=/home/me"})["dir"] ==
          "/xdg/clgraft");
    CHECK(work.report({"cache"}, {"CLGRAFT_CACHE_DIR=", "XDG_CACHE_HOME=relative", "HOME=/home/me"})["dir"] ==
          "/home/me/.cache/clgraft");
}

TEST_CASE("processes share an empty cache") {
    const cache_job work;
    std::vector<std::unique_ptr<process>> all(6);
    for (size_t i = 0; i < all.size(); ++i)
        all[i] = work.start(run_and_check, {"POCL_CACHE_DIR=" + work.path("driver" + std::to_string(i))});
    for (const auto& one : all) CHECK(one->wait().code == 0);
    CHECK(work.compiles() == 0);
    CHECK(std::distance(fs::directory_iterator(work.path("cache/programs")), {}) == 1);
}

TEST_CASE("a full disk fails no run, and leaves nothing behind") {
    const cache_job work;
    CHECK(work.start(run_and_check, {"LD_PRELOAD=" + built_path("../lib/libclgraft_short_write.so")})->wait().code ==
          0);
    CHECK(fs::is_empty(work.path("cache/programs")));
    CHECK(work.compiles() == 1);
}

TEST_CASE("a process that is killed while it writes leaves no entry") {
    const cache_job work;
    const words killed{"LD_PRELOAD=" + built_path("../lib/libclgraft_short_write.so"), "SHORT_WRITE_KILLS=1"};
    CHECK(work.start(run_and_check, killed)->wait().code == 128 + SIGKILL);
    const json info = work.report({"cache"});
    CHECK(info["bytes"] > 0);
    CHECK(info["entries"] == 0);
    CHECK(work.compiles() == 1);
    CHECK(work.compiles() == 0);
}

TEST_CASE("a program of several kernels is stored whole") {
    const job work;
    std::string nodes = R"({"id": "x", "type": "input_layout", "layout": {"data_type": "f32", "shape": [2, 2]}})";
    for (const char* function : {"exp", "abs", "sqrt", "tanh", "floor"})
        nodes += std::string(R"(, {"type": "activation", "inputs": ["x"], "id": ")") + function +
                 R"(", "function": ")" + function + "\"}";
    work.write("five.json", R"({"version": 1, "nodes": [)" + nodes + "]}");
    const auto compiles = [&](const std::string& driver) {
        return work.report({"run", "five.json", "-i", "x.npy"},
                           {"POCL_CACHE_DIR=" + work.path(driver)})["cache"]["compiles"];
    };
    CHECK(compiles("first") == 1);
    CHECK(compiles("second") == 0);
}

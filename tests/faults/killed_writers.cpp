// tests/cli/shared_cache.cpp does the same for the cache.
#include "job.hpp"

#include <csignal>

using namespace clgraft;
using namespace test;

namespace {

void check_keeps(const job& work, const std::string& file, const words& command) {
    const std::string before = read_text(work.path(file));
    words environment{"LD_PRELOAD=" + built_path("../lib/libclgraft_short_write.so"), "SHORT_WRITE_TO=" + file};
    work.check_exit(2, command, {file, "No space left"}, environment);
    CHECK(read_text(work.path(file)) == before);
    environment.emplace_back("SHORT_WRITE_KILLS=1");
    CHECK(work.run(command, environment).code == 128 + SIGKILL);
    CHECK(read_text(work.path(file)) == before);
    CHECK(work.run(command).code == 0);
    CHECK(read_text(work.path(file)) != before);
}

} // namespace

TEST_CASE("a writer that is killed, or meets a full disk, leaves the earlier file whole") {
    const job work;
    SECTION("an output") {
        work.save("y.npy", {7, 7});
        check_keeps(work, "y.npy", {"run", "net.json", "-i", "x.npy", "-o", "."});
    }
    SECTION("tuning results") {
        work.write("kept.jsonl", "{\"clgraft_tuning\": 2}\n");
        check_keeps(work, "kept.jsonl",
                    {"tuning", "import", source_path("tests/frozen/tuning.jsonl"), "--tuning", "kept.jsonl"});
    }
    SECTION("a lowered topology") {
        work.write("lowered.json", "earlier");
        check_keeps(work, "lowered.json", {"plan", "net.json", "--lowered", "-o", "lowered.json"});
    }
}

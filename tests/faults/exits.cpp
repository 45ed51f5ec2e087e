#include "job.hpp"

using namespace test;

TEST_CASE("a static engine or network with a new program lets the process end well") {
    const std::string mode = GENERATE("global", "static", "on a thread", "never run");
    const scratch_folder folder;
    const process_result result =
        process({built_path("clgraft_static_objects"), mode},
                {"CLGRAFT_CACHE_DIR=" + folder.path("ours"), "POCL_CACHE_DIR=" + folder.path("driver")})
            .wait();
    INFO(mode << ": " << result.err);
    CHECK(result.code == 0);
    CHECK(result.out == "6");
}

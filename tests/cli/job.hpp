#pragma once

#include "process.hpp"

#include <nlohmann/json.hpp>

namespace test {

using json = nlohmann::json;
using words = std::vector<std::string>;

/// A folder with net.json, x.npy and a cache of its own, in which the command runs.
struct job : scratch_folder {
    job() {
        save(clgraft::topology(clgraft::input_layout("x", f32({"N", 2})),
                               kernel("y", {"x"}, unary("2 * x[i]"), clgraft::layout::like(0))));
        save("x.npy", {1, 2, 3, 4});
    }

    void save(const clgraft::topology& graph) const { write("net.json", graph.to_json()); }
    void save(const std::string& name, const floats& values) const {
        clgraft::save_npy(path(name), {f32({values.size() / 2, 2}), clgraft::blob::copy_of(values)});
    }

    std::unique_ptr<process> start(words arguments, words environment = {}) const {
        arguments.insert(arguments.begin(), built_path("clgraft"));
        environment.insert(environment.begin(), "CLGRAFT_CACHE_DIR=" + path("cache"));
        return std::make_unique<process>(arguments, environment, path());
    }

    process_result run(const words& arguments, const words& environment = {}) const {
        return start(arguments, environment)->wait();
    }

    /// Requires success, and exactly one JSON object on standard output.
    json report(words arguments, const words& environment = {}) const {
        arguments.emplace_back("--json");
        const process_result result = run(arguments, environment);
        INFO(result.err);
        REQUIRE(result.code == 0);
        return json::parse(result.out);
    }

    void check_exit(int code, const words& arguments, const words& message, const words& environment = {}) const {
        const process_result result = run(arguments, environment);
        INFO(result.err);
        CHECK(result.code == code);
        check_contains(result.err, message);
    }
};

} // namespace test

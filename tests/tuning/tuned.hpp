#pragma once

#include "job.hpp"

#include <fmt/format.h>
#include <xxhash.h>

namespace test {

using selection = std::map<std::string, std::string>;

/// y = 2 x, after a detour that is thousands of times the rest of the work unless SPIN is 0. So which is faster does
/// not depend on the machine's load. `fault` is a statement that comes last.
inline clgraft::custom_gpu_primitive slow_by_default(const std::string& id, const std::string& input,
                                                     const std::string& fault = {}) {
    clgraft::custom_gpu_primitive made = kernel(id, {input},
                                                "typedef struct { float value; } box;\n"
                                                "enum { factor = 2 };\n"
                                                "constant float unit[1] = {1};\n"
                                                "box twice(float v) { box b = {factor * unit[0] * v}; return b; }\n"
                                                "kernel void k(global float* x, global float* y) {\n"
                                                "  const int i = get_global_id(0);\n"
                                                "  volatile int detour = 0;\n"
                                                "  while (detour < SPIN) ++detour;\n"
                                                "  const float before = y[i];\n"
                                                "  y[i] = twice(x[i]).value;\n" +
                                                    fault + "\n}\n",
                                                clgraft::layout::like(0));
    made.lws = {1};
    made.tunables = {{"SPIN", {20000, 0}}};
    return made;
}

/// A line as docs/tuning.md describes it.
inline std::string signed_line(json entry) {
    const json& device = entry["device"];
    words fields{device["backend"],        device["platform"], device["name"],
                 device["driver_version"], entry["key"],       entry["kind"]};
    for (const auto& item : entry["choices"].items())
        fields.insert(fields.end(), {item.key(), item.value().get<std::string>()});
    std::string text;
    for (const std::string& field : fields) text += fmt::format("{}:{},", field.size(), field);
    const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
    entry["check"] = fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
    return entry.dump() + '\n';
}

/// What the plan for these inputs has chosen for a node.
inline selection chosen(clgraft::network& net, const std::string& node) {
    selection made;
    const json plan = json::parse(net.describe_plan(clgraft::plan_format::json));
    for (const json& choice : plan["choices"]) {
        if (choice["node"] == node) made[choice["name"]] = choice["chosen"];
    }
    return made;
}

/// An engine with a tuning file of its own, and an input "x".
struct tuning_job : scratch_folder {
    std::string file = path("new folder/tuning.jsonl");
    clgraft::engine engine{clgraft::engine_config{.tuning_file = file}};
    clgraft::layout shape = f32({7, 9});
    floats x = random_floats(63);

    template <class... Nodes>
    clgraft::topology graph(const Nodes&... nodes) const {
        return clgraft::topology(clgraft::input_layout("x", shape), nodes...);
    }

    json tune(const clgraft::topology& graph, const clgraft::tuning_options& options = {},
              const words& choices = {}) const {
        return json::parse(
            clgraft::tune({engine, graph, {.choices = choices}}, {{"x", tensor(shape, x, engine)}}, options));
    }

    /// Makes a new program, checks that it gives `factor` x in "y", and returns its choices for that node.
    selection run(const clgraft::topology& graph, double factor = 2, const words& choices = {}) const {
        clgraft::network net(engine, graph, {.choices = choices});
        std::vector<double> expected;
        for (const float value : x) expected.push_back(static_cast<float>(factor * value));
        check_close(test::run(net, {"y"}, {{"x", tensor(shape, x, engine)}}, engine).at("y").read<float>(), expected, 0,
                    0);
        return chosen(net, "y");
    }

    json entries() const { return json::parse(clgraft::describe_tuning(file))["entries"]; }
};

} // namespace test

#include "ir/variants.hpp"
#include "plan/plan.hpp"

#include <nlohmann/json.hpp>

#include <set>

namespace clgraft::core {
namespace {

struct memory_use {
    size_t inputs = 0;
    size_t outputs = 0;
    size_t constants = 0;
    size_t intermediates = 0;

    /// Every buffer lives as long as the network.
    size_t peak() const { return inputs + outputs + constants + intermediates; }
};

memory_use measure(const plan& described) {
    memory_use use;
    for (const value_id id : described.inputs) use.inputs += described.values[id].bytes;
    for (const value_id id : described.outputs) use.outputs += described.values[id].bytes;
    for (const auto& buffer : std::set(described.constants.begin(), described.constants.end()))
        use.constants += buffer ? buffer->bytes : 0;
    for (const schedule::buffer& buffer : described.schedule.buffers) use.intermediates += buffer.bytes;
    for (const value_id id : described.unshared) use.intermediates += described.values[id].bytes;
    return use;
}

std::string work_of(const task& item) {
    if (const auto* call = std::get_if<host_call>(&item.work)) return "host operator " + call->descriptor.custom_op_id;
    const auto* launch = std::get_if<kernel_launch>(&item.work);
    if (launch == nullptr) return "copy between devices";
    const auto extent = [&](const std::array<size_t, 3>& size) {
        return fmt::format("{}", fmt::join(size.begin(), size.begin() + launch->size.rank, "x"));
    };
    return "gws " + extent(launch->size.global) +
           (launch->size.local[0] != 0 ? ", lws " + extent(launch->size.local) : "") +
           (launch->size.offset != std::array<size_t, 3>{} ? ", offset " + extent(launch->size.offset) : "");
}

std::string step_text(const plan& described, const step& item) {
    const auto* launch = std::get_if<launch_step>(&item);
    if (launch == nullptr) return to_string(item);
    const task& launched = described.tasks[launch->task];
    return fmt::format("{}: {} ({})", to_string(item), launched.label(), work_of(launched));
}

std::vector<std::vector<std::string>> tensors_by_buffer(const plan& described) {
    std::vector<std::vector<std::string>> names(described.schedule.buffers.size());
    for (value_id id = 0; id < described.values.size(); ++id) {
        const size_t buffer = described.schedule.buffer_of[id];
        if (buffer != schedule::no_buffer) names[buffer].push_back(described.values[id].name);
    }
    return names;
}

std::string as_text(const plan& described) {
    const schedule& order = described.schedule;
    std::string text;
    for (size_t i = 0; i < order.streams.size(); ++i) {
        text += fmt::format("stream {} on {}\n", i, described.device_names[order.streams[i].device]);
        for (const step& item : order.streams[i].steps) text += "  " + step_text(described, item) + '\n';
    }
    for (const task& folded : described.folded_tasks) text += "folded into a constant: " + folded.label() + '\n';
    for (const choice& made : described.choices) {
        if (made.options->size() > 1 && made.chosen != any_local_size)
            text += fmt::format("choice {}.{}={} ({}of {})\n", made.node, made.name, made.chosen,
                                made.tuned ? "tuned; " : "", fmt::join(*made.options, ", "));
    }
    const auto names = tensors_by_buffer(described);
    for (size_t i = 0; i < order.buffers.size(); ++i) {
        text += fmt::format("buffer {} on {}, {} bytes: {}\n", i, described.device_names[order.buffers[i].device],
                            order.buffers[i].bytes, fmt::join(names[i], ", "));
    }
    const memory_use use = measure(described);
    return text + fmt::format("peak memory: {} bytes (inputs {}, outputs {}, constants {}, intermediate buffers {})\n",
                              use.peak(), use.inputs, use.outputs, use.constants, use.intermediates);
}

using json = nlohmann::json;

void add_json(json& result, const plan& described) {
    const memory_use use = measure(described);
    for (const task& item : described.tasks) {
        const auto* launch = std::get_if<kernel_launch>(&item.work);
        if (launch == nullptr || launch->is_empty()) continue;
        const auto sides = [&](const std::array<size_t, 3>& size) {
            return std::vector(size.begin(), size.begin() + launch->size.rank);
        };
        result["kernels"].push_back({{"nodes", item.nodes},
                                     {"entry_point", launch->module->kernels.at(launch->entry_point).symbol},
                                     {"gws", sides(launch->size.global)},
                                     {"lws", launch->size.local[0] != 0 ? json(sides(launch->size.local)) : json()}});
    }
    result["launches"] = result["kernels"].size();
    const auto add = [&](const char* key, size_t more) { result[key] = result.value(key, size_t{0}) + more; };

    add("peak_bytes", use.peak());
    add("constant_bytes", use.constants);
    for (const choice& made : described.choices) {
        result["choices"].push_back({{"node", made.node},
                                     {"name", made.name},
                                     {"options", *made.options},
                                     {"chosen", made.chosen},
                                     {"tuned", made.tuned}});
    }
    for (const schedule::stream& stream : described.schedule.streams) {
        json steps = json::array();
        for (const step& item : stream.steps) steps.push_back(step_text(described, item));
        result["streams"].push_back({{"device", described.device_names[stream.device]}, {"steps", steps}});
    }
    const auto names = tensors_by_buffer(described);
    for (size_t i = 0; i < names.size(); ++i) {
        const schedule::buffer& buffer = described.schedule.buffers[i];
        result["buffers"].push_back(
            {{"device", described.device_names[buffer.device]}, {"bytes", buffer.bytes}, {"tensors", names[i]}});
    }
}

std::string as_json(const std::vector<const plan*>& plans) {
    json result{{"segments", plans.size()},
                {"kernels", json::array()},
                {"streams", json::array()},
                {"buffers", json::array()},
                {"choices", json::array()}};
    for (const plan* described : plans) add_json(result, *described);
    return result.dump(-1, ' ', false, json::error_handler_t::replace);
}

/// A quoted label that Graphviz shows as it is written.
std::string dot_label(std::string_view text) {
    std::string label = "\"";
    for (const char c : text) {
        if (c == '"' || c == '\\') label += '\\';
        if (c == '\n' || c == '&') {
            label += c == '\n' ? "\\n" : "&amp;";
        } else {
            label += c;
        }
    }
    return label + '"';
}

/// The names of its nodes start with `prefix`.
std::string as_dot(const plan& described, const std::string& prefix) {
    std::string text;
    std::map<value_id, std::string> origins;
    const std::vector<schedule::stream>& streams = described.schedule.streams;
    for (size_t i = 0; i < streams.size(); ++i) {
        const double hue = static_cast<double>(i) / static_cast<double>(streams.size());
        for (const step& item : streams[i].steps) {
            const auto* launch = std::get_if<launch_step>(&item);
            if (launch == nullptr) continue;
            const task& drawn = described.tasks[launch->task];
            const std::string label = fmt::format("{}\n{}\nstream {}", drawn.label(), work_of(drawn), i);
            text += fmt::format("  {}task{} [label={}, fillcolor=\"{:.3f} 0.3 1\"];\n", prefix, launch->task,
                                dot_label(label), hue);
            for (const value_id id : drawn.outputs) origins[id] = fmt::format("{}task{}", prefix, launch->task);
        }
    }
    const auto terminal = [&](value_id id) {
        text += fmt::format("  {}value{} [label={}, shape=ellipse, fillcolor=white];\n", prefix, id,
                            dot_label(described.values[id].name));
        return fmt::format("{}value{}", prefix, id);
    };
    const auto edge = [&](value_id id, const std::string& to) {
        if (!origins.contains(id)) origins[id] = terminal(id);
        text +=
            fmt::format("  {} -> {} [label={}];\n", origins[id], to, dot_label(to_string(described.values[id].layout)));
    };
    for (size_t i = 0; i < described.tasks.size(); ++i) {
        for (const value_id id : described.tasks[i].inputs) edge(id, fmt::format("{}task{}", prefix, i));
    }
    for (const value_id id : described.outputs) edge(id, terminal(id));
    return text;
}

} // namespace

std::string describe(const std::vector<const plan*>& plans, plan_format style) {
    if (style == plan_format::json) return as_json(plans);
    std::string text;
    for (size_t i = 0; i < plans.size(); ++i) {
        const std::string name = plans.size() > 1 ? fmt::format("segment{}", i) : "";
        text += style == plan_format::dot ? as_dot(*plans[i], name)
                                          : name + (name.empty() ? "" : "\n") + as_text(*plans[i]);
    }
    if (style != plan_format::dot) return text;
    return "digraph plan {\n  node [shape=box, style=filled, fontname=sans];\n  edge [fontname=sans, fontsize=10];\n" +
           text + "}\n";
}

} // namespace clgraft::core

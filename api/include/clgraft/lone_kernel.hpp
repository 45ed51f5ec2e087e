#pragma once

#include <clgraft/engine.hpp>
#include <clgraft/lone_kernel.h>
#include <clgraft/topology.hpp>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace clgraft {

/// clgraft_kernel_setting lists the keys.
struct kernel_setting {
    std::string key;
    std::string parameter = {};
    std::string text = {};
    std::optional<clgraft::layout> layout = {};
};

/// clgraft_kernel_request describes the fields.
struct kernel_request {
    std::vector<kernel_setting> settings = {};
    /// By key: see clgraft_setting_form.
    std::map<std::string, std::string> forms = {};
    bool for_calls = false;
};

/// clgraft_kernel_binding describes the fields.
struct kernel_binding {
    std::string entry_point;
    std::string node;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    std::vector<std::string> call_parameters;
    std::vector<std::string> guesses;
    std::vector<std::string> notices;
    std::vector<std::string> input_ids;
    std::vector<std::string> records;
    std::vector<size_t> member_counts;
    std::vector<std::string> parameters;
    /// Empty only with `for_calls`, while an input lacks its array.
    std::optional<topology> graph;
};

/// See clgraft_kernel_binding_create.
inline kernel_binding bind_kernel(const engine& owner, const custom_gpu_primitive& kernel,
                                  const kernel_request& request) {
    dto_storage storage;
    auto dto = detail::sized<clgraft_kernel_request>();
    dto.settings = storage.array(request.settings, [&](const kernel_setting& item) {
        return clgraft_kernel_setting{sizeof(clgraft_kernel_setting), storage.text(item.key),
                                      storage.text(item.parameter), storage.text(item.text),
                                      item.layout ? to_dto(*item.layout, storage) : nullptr};
    });
    dto.setting_count = request.settings.size();
    dto.forms = storage.array(request.forms, [&](const auto& item) {
        return clgraft_setting_form{storage.text(item.first), storage.text(item.second)};
    });
    dto.form_count = request.forms.size();
    dto.for_calls = request.for_calls ? 1 : 0;

    clgraft_kernel_binding* made = nullptr;
    auto* const graph = detail::query<clgraft_topology*>(clgraft_kernel_binding_create, owner.get(),
                                                         to_dto(kernel, storage), &dto, &made);
    const detail::handle<clgraft_kernel_binding, clgraft_kernel_binding_release> held(made);
    kernel_binding result;
    if (graph != nullptr) result.graph.emplace(graph);
    result.entry_point = made->entry_point;
    result.node = made->node;
    result.inputs.assign(made->inputs, made->inputs + made->input_count);
    result.outputs.assign(made->outputs, made->outputs + made->output_count);
    result.call_parameters.assign(made->call_parameters, made->call_parameters + made->call_parameter_count);
    result.guesses.assign(made->guesses, made->guesses + made->guess_count);
    result.notices.assign(made->notices, made->notices + made->notice_count);
    result.input_ids.assign(made->input_ids, made->input_ids + made->input_count);
    result.records.assign(made->records, made->records + made->output_count);
    result.member_counts.assign(made->member_counts, made->member_counts + made->call_parameter_count);
    result.parameters.assign(made->parameters, made->parameters + made->parameter_count);
    return result;
}

} // namespace clgraft

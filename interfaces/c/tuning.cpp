#include "handles.hpp"
#include "runtime/proof.hpp"
#include "tune/tuner.hpp"

using namespace clgraft;
using namespace clgraft::api;

namespace {

tuning_options options_from(const clgraft_tuning_options& given) {
    tuning_options options{given.budget_seconds, given.max_candidates, given.tolerance,
                           detail::read_texts(given.nodes, given.node_count, "node")};
    if (given.on_progress == nullptr) return options;
    options.on_progress = [given](const tuning_progress& now) {
        const clgraft_tuning_progress dto{sizeof dto,     now.seconds,    now.node.c_str(), now.nodes_done,
                                          now.node_count, now.candidates, now.default_ms,   now.best_ms};
        return given.on_progress(given.progress_user_data, &dto) == 0;
    };
    return options;
}

/// A name that must be a path: neither the default file nor "off".
std::string required_path(const char* path, std::string_view name) {
    if (required_text(path, name).empty()) core::refuse("the argument \"{}\" is empty", name);
    return std::filesystem::absolute(path);
}

} // namespace

clgraft_status clgraft_tune(clgraft_program* program, const char* const* input_names, clgraft_memory* const* inputs,
                            size_t input_count, const clgraft_tuning_options* options, char** report) {
    return produce(report, [&] {
        const std::vector<std::string> names = detail::read_texts(input_names, input_count, "input name");
        detail::check_array(inputs, input_count, "inputs");
        std::map<std::string, std::shared_ptr<core::memory>> named;
        for (size_t i = 0; i < input_count; ++i)
            detail::insert_once(named, names[i].c_str(), required(inputs[i], names[i]).object);
        return copy_string(core::tune(*required(program, "program").object, named,
                                      options_from(read_optional(options, "the tuning options"))));
    });
}

clgraft_status clgraft_network_tune(clgraft_network* network, const clgraft_tuning_options* options, char** report) {
    return produce(report, [&] {
        core::network& tuned = *required(network, "network").object;
        const tuning_options given = options_from(read_optional(options, "the tuning options"));
        core::prove_grafts(tuned);
        return copy_string(core::tune(tuned.compiled(), tuned.ready_inputs(), tuned.parameters(), given));
    });
}

clgraft_status clgraft_engine_store_calibration(clgraft_engine* engine, const char* const* choices,
                                                size_t choice_count) {
    return guarded([&] {
        core::engine& owner = *required(engine, "engine").object;
        owner.tuning().store({core::identity_of(owner.primary().device->facts), core::calibration_key,
                              core::calibration_key,
                              core::parse_selection(detail::read_texts(choices, choice_count, "choice"))});
    });
}

clgraft_status clgraft_tuning_describe(const char* file, char** json) {
    return produce(json, [&] { return copy_string(core::tuning_file(detail::read_text(file)).describe()); });
}

clgraft_status clgraft_tuning_export(const char* file, const char* to, size_t* count) {
    return produce(count, [&] {
        return core::tuning_file(required_path(to, "to")).merge(core::tuning_file(detail::read_text(file)));
    });
}

clgraft_status clgraft_tuning_import(const char* file, const char* from, size_t* count) {
    return produce(count, [&] {
        return core::tuning_file(detail::read_text(file)).merge(core::tuning_file(required_path(from, "from")));
    });
}

clgraft_status clgraft_tuning_clear(const char* file) {
    return guarded([&] { core::tuning_file(detail::read_text(file)).clear(); });
}

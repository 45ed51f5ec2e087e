// <clgraft/tuning.h> gives the contract of each function and field.
#pragma once

#include <clgraft/memory.hpp>
#include <clgraft/network.hpp>
#include <clgraft/program.hpp>
#include <clgraft/tuning.h>

#include <exception>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace clgraft {

struct tuning_progress {
    double seconds = 0;
    std::string node = {};
    size_t nodes_done = 0;
    size_t node_count = 0;
    size_t candidates = 0;
    double default_ms = 0;
    double best_ms = 0;
};

/// Zero selects a field's default.
struct tuning_options {
    double budget_seconds = 0;
    size_t max_candidates = 0;
    double tolerance = 0;
    std::vector<primitive_id> nodes = {};
    /// Returns whether to go on. An exception stops the search too, and `tune` throws it.
    std::function<bool(const tuning_progress&)> on_progress = {};
};

namespace detail {

/// Calls a C function whose last parameters are the options and the report.
template <class Function, class... Arguments>
std::string search_with(const tuning_options& options, Function function, Arguments... arguments) {
    struct listener {
        const tuning_options& options;
        std::exception_ptr thrown = nullptr;

        static int32_t call(void* user_data, const clgraft_tuning_progress* now) noexcept {
            listener& self = *static_cast<listener*>(user_data);
            try {
                return self.options.on_progress({now->seconds, now->node, now->nodes_done, now->node_count,
                                                 now->candidates, now->default_ms, now->best_ms})
                           ? 0
                           : 1;
            } catch (...) {
                self.thrown = std::current_exception();
                return 1;
            }
        }
    } context{options};
    dto_storage storage;
    const clgraft_tuning_options dto{sizeof dto,
                                     options.budget_seconds,
                                     options.max_candidates,
                                     options.tolerance,
                                     storage.texts(options.nodes),
                                     options.nodes.size(),
                                     options.on_progress ? listener::call : nullptr,
                                     &context};
    std::string report = query_text(function, arguments..., &dto);
    if (context.thrown) std::rethrow_exception(context.thrown);
    return report;
}

} // namespace detail

/// Returns the report, a JSON object. Parameters have the values that the topology declares.
inline std::string tune(const program& compiled, const std::map<primitive_id, memory>& inputs,
                        const tuning_options& options = {}) {
    dto_storage storage;
    return detail::search_with(options, clgraft_tune, compiled.get(),
                               storage.array(inputs, [](const auto& item) { return item.first.c_str(); }),
                               storage.array(inputs, [](const auto& item) { return item.second.get(); }),
                               inputs.size());
}

/// The same, on the inputs and at the parameters that the network has been given.
inline std::string tune_network(const network& prepared, const tuning_options& options = {}) {
    return detail::search_with(options, clgraft_network_tune, prepared.get());
}

inline void store_calibration(const engine& owner, const std::vector<std::string>& choices) {
    dto_storage storage;
    detail::check(clgraft_engine_store_calibration(owner.get(), storage.texts(choices), choices.size()));
}

inline std::string describe_tuning(const std::string& file = {}) {
    return detail::query_text(clgraft_tuning_describe, file.c_str());
}

inline size_t export_tuning(const std::string& to, const std::string& file = {}) {
    return detail::query<size_t>(clgraft_tuning_export, file.c_str(), to.c_str());
}

inline size_t import_tuning(const std::string& from, const std::string& file = {}) {
    return detail::query<size_t>(clgraft_tuning_import, file.c_str(), from.c_str());
}

inline void clear_tuning(const std::string& file = {}) { detail::check(clgraft_tuning_clear(file.c_str())); }

} // namespace clgraft

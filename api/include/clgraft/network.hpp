#pragma once

#include <clgraft/check.hpp>
#include <clgraft/event.hpp>
#include <clgraft/memory.hpp>
#include <clgraft/program.hpp>

#include <map>
#include <string>
#include <vector>

namespace clgraft {

struct network_config {
    bool profiling = false;
    /// The caller's cl_command_queue or CUstream, on which this network's runs are ordered.
    void* native_queue = nullptr;
};

enum class plan_format : clgraft_plan_format {
    text = CLGRAFT_PLAN_TEXT,
    dot = CLGRAFT_PLAN_DOT,
    json = CLGRAFT_PLAN_JSON,
};

/// One result of a run. Later runs leave it unchanged while it, or its memory, is held.
class network_output {
public:
    network_output(memory result, event done) : memory_(std::move(result)), event_(std::move(done)) {}

    /// Waits for the run.
    memory get_memory() const {
        event_.wait();
        return memory_;
    }
    event get_event() const { return event_; }

private:
    memory memory_;
    event event_;
};

/// The buffers, kernel objects and queues that run a program, for one thread at a time. The clgraft_network functions
/// give each method's contract.
class network : public detail::handle<clgraft_network, clgraft_network_release> {
public:
    explicit network(const program& compiled, const network_config& config = {})
        : handle(create(compiled, config)), outputs_(compiled.outputs()) {}
    network(const engine& owner, const topology& graph, const program_options& options = {})
        : network(program(owner, graph, options)) {}

    void set_input_data(const primitive_id& name, const memory& input) {
        detail::check(clgraft_network_set_input(get(), name.c_str(), input.get()));
    }

    /// Lets go of the memory that was set, which the network otherwise keeps.
    void reset_input_data(const primitive_id& name) {
        detail::check(clgraft_network_set_input(get(), name.c_str(), nullptr));
    }

    void set_output_memory(const std::string& name, const memory& output) {
        detail::check(clgraft_network_set_output(get(), name.c_str(), output.get()));
    }

    void reset_output_memory(const std::string& name) {
        detail::check(clgraft_network_set_output(get(), name.c_str(), nullptr));
    }

    void set_parameter(const primitive_id& node, const std::string& name, double value) {
        detail::check(clgraft_network_set_parameter(get(), node.c_str(), name.c_str(), value));
    }

    void set_parameter(const primitive_id& node, const std::string& name, std::integral auto value) {
        detail::check(value > 0 ? clgraft_network_set_unsigned_parameter(get(), node.c_str(), name.c_str(),
                                                                         static_cast<uint64_t>(value))
                                : clgraft_network_set_integer_parameter(get(), node.c_str(), name.c_str(),
                                                                        static_cast<int64_t>(value)));
    }

    void prepare() { detail::check(clgraft_network_prepare(get())); }

    layout get_output_layout(const std::string& name) {
        return from_dto(detail::query<const clgraft_layout*>(clgraft_network_get_output_layout, get(), name.c_str()));
    }

    std::string describe_plan(plan_format style = plan_format::text) {
        return detail::query_text(clgraft_network_describe_plan, get(), static_cast<clgraft_plan_format>(style));
    }

    /// What the network runs for the inputs that are set, as a topology that gives the same bits.
    topology lowered() { return topology(detail::query<clgraft_topology*>(clgraft_network_get_lowered, get())); }

    /// Submits one run and returns the event of its end.
    event enqueue(const std::vector<event>& wait_for = {}) {
        std::vector<clgraft_event*> handles;
        handles.reserve(wait_for.size());
        for (const event& item : wait_for) handles.push_back(item.get());
        return event(detail::query<clgraft_event*>(clgraft_network_execute, get(), handles.data(), handles.size()));
    }

    /// The latest run's output. This does not wait: another network can take it as an input at once.
    memory get_output(const std::string& name) const {
        return memory(detail::query<clgraft_memory*>(clgraft_network_get_output, get(), name.c_str()));
    }

    /// Submits one run and returns its outputs, which wait for it when asked for their memory.
    std::map<primitive_id, network_output> execute(const std::vector<event>& wait_for = {}) {
        const event done = enqueue(wait_for);
        std::map<primitive_id, network_output> results;
        for (const std::string& name : outputs_) results.emplace(name, network_output(get_output(name), done));
        return results;
    }

    /// What the latest run found, if the program was made with program_options::check.
    check_report get_check_report() const {
        const clgraft_check_entry* const* entries = nullptr;
        const auto count = detail::query<size_t>(clgraft_network_get_check_report, get(), &entries);
        return from_dto(entries, count);
    }

    void reset_carried() { detail::check(clgraft_network_reset_carried(get())); }
    void cut_carried(int64_t length) { detail::check(clgraft_network_cut_carried(get(), length)); }
    int64_t carried_length() { return detail::query<int64_t>(clgraft_network_get_carried_length, get()); }

    /// A dense copy, by the name of the input or of the output. set_input_data sets the values.
    memory get_carried(const std::string& name) {
        return memory(detail::query<clgraft_memory*>(clgraft_network_get_carried, get(), name.c_str()));
    }

    /// May be called from any thread.
    void cancel() const { detail::check(clgraft_network_cancel(get())); }

private:
    static clgraft_network* create(const program& compiled, const network_config& config) {
        const clgraft_network_config dto{sizeof dto, config.profiling ? 1 : 0, config.native_queue};
        return detail::query<clgraft_network*>(clgraft_network_create, compiled.get(), &dto);
    }

    std::vector<std::string> outputs_;
};

} // namespace clgraft

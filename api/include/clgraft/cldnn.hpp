// clDNN's names for programs that use its custom primitive, above clgraft's API: docs/cldnn.md.
#pragma once

#include <clgraft/cldnn/primitives.hpp>
#include <clgraft/network.hpp>

#include <set>

namespace cldnn {

/// Primitives may be added in any order. Copies refer to the same graph.
class topology {
public:
    using any_primitive = std::variant<input_layout, data, reorder, eltwise, custom_gpu_primitive>;

    template <std::derived_from<primitive>... Primitives>
    topology(const Primitives&... added) {
        add(added...);
    }

    template <std::derived_from<primitive>... Primitives>
    void add(const Primitives&... added) {
        (add_one(added.id, added), ...);
    }

    const std::map<primitive_id, any_primitive>& primitives() const { return *primitives_; }

private:
    void add_one(const primitive_id& id, const any_primitive& added) {
        if (!primitives_->emplace(id, added).second)
            clgraft::detail::refuse("two primitives have the id \"" + id + '"');
    }

    std::shared_ptr<std::map<primitive_id, any_primitive>> primitives_ =
        std::make_shared<std::map<primitive_id, any_primitive>>();
};

namespace details {

/// A topology in clgraft's terms, with the layout that clDNN gives each primitive.
struct translation {
    explicit translation(const topology& source) {
        std::set<primitive_id> consumed;
        for (const auto& [id, item] : source.primitives()) {
            add(source, id);
            std::visit([&](const primitive& base) { consumed.insert(base.input.begin(), base.input.end()); }, item);
            if (const auto* constant = std::get_if<data>(&item)) constants.emplace(id, constant->mem);
        }
        for (const auto& entry : layouts) {
            if (!consumed.contains(entry.first) && !constants.contains(entry.first)) outputs.push_back(entry.first);
        }
        graph.set_outputs(outputs);
    }

    clgraft::topology graph;
    std::map<primitive_id, layout> layouts;
    std::map<primitive_id, memory> constants;
    std::vector<primitive_id> outputs;

private:
    const layout& add(const topology& source, const primitive_id& id) {
        if (const auto known = layouts.find(id); known != layouts.end()) return known->second;
        const auto found = source.primitives().find(id);
        if (found == source.primitives().end()) clgraft::detail::refuse("its input \"" + id + "\" does not exist");
        if (!begun_.insert(id).second) clgraft::detail::refuse("it is in a cycle with \"" + id + '"');
        const auto translate = [&](const auto& item) {
            std::vector<layout> inputs;
            for (const primitive_id& input : item.input) inputs.push_back(add(source, input));
            return item.add_to(graph, inputs);
        };
        const layout result = clgraft::detail::with_node(id, [&] { return std::visit(translate, found->second); });
        return layouts.emplace(id, result).first->second;
    }

    std::set<primitive_id> begun_;
};

} // namespace details

/// The end of a run. With profiling on, its `profile` has each kernel's time.
using event = clgraft::event;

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

/// Copies refer to the same network.
class network {
public:
    /// The options are clgraft's own. With `check`, to_clgraft().get_check_report() has what a run found.
    network(const engine& owner, const topology& graph, const clgraft::program_options& options = {})
        : network(owner, details::translation(graph), options) {
        // The network has compiled the kernels, and checked all else about their arguments.
        for (const auto& [id, item] : graph.primitives()) {
            const auto* kernel = std::get_if<custom_gpu_primitive>(&item);
            if (kernel == nullptr) continue;
            std::vector<layout> inputs;
            for (const primitive_id& input : kernel->input) inputs.push_back(shared_->layouts.at(input));
            clgraft::detail::with_node(id, [&] { kernel->check_element_types(owner, inputs); });
        }
    }

    void set_input_data(const primitive_id& id, const memory& input) const {
        shared_->network.set_input_data(id, input.to_clgraft(shared_->owner));
        shared_->inputs.insert_or_assign(id, input);
    }

    /// Submits one run. The outputs are the primitives that no other reads.
    std::map<primitive_id, network_output> execute(const std::vector<event>& wait_for = {}) const {
        for (const auto& [id, input] : shared_->inputs)
            shared_->network.set_input_data(id, input.to_clgraft(shared_->owner));
        const event done = shared_->network.enqueue(wait_for);
        std::map<primitive_id, network_output> results;
        for (const primitive_id& id : shared_->outputs)
            results.emplace(id, network_output({shared_->network.get_output(id), shared_->layouts.at(id)}, done));
        return results;
    }

    std::vector<primitive_id> get_output_ids() const { return shared_->outputs; }
    const engine& get_engine() const { return shared_->owner; }
    clgraft::network& to_clgraft() const { return shared_->network; }

private:
    struct state {
        engine owner;
        clgraft::network network;
        std::map<primitive_id, layout> layouts;
        std::map<primitive_id, memory> inputs;
        std::vector<primitive_id> outputs;
    };

    network(const engine& owner, const details::translation& source, const clgraft::program_options& options)
        : shared_(std::make_shared<state>(
              state{owner,
                    clgraft::network(clgraft::program(owner.to_clgraft(), source.graph, options),
                                     {.profiling = owner.configuration().enable_profiling && !options.check}),
                    source.layouts, source.constants, source.outputs})) {}

    std::shared_ptr<state> shared_;
};

} // namespace cldnn

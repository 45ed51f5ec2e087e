#include "tune/survey.hpp"

#include "ir/errors.hpp"
#include "ir/layouts.hpp"
#include "plan/winners.hpp"
#include "runtime/read_buffer.hpp"

namespace clgraft::core {
namespace {

class surveyor {
public:
    surveyor(const program& compiled, const std::vector<std::shared_ptr<memory>>& inputs,
             const parameter_values& parameters, source_library& sources, group_limits& limits)
        : program_(compiled), inputs_(inputs), parameters_(parameters), sources_(sources), limits_(limits) {
        std::vector<layout> layouts;
        for (const std::shared_ptr<memory>& input : inputs) layouts.push_back(input->get_layout());
        setup_ = make_setup(compiled.recipe(), compiled.shapes_of(layouts).dimensions, false, sources);
        setup_.advise = [this](const node& item, const lowering& /*builder*/, const value_list& seen) {
            arguments_[&item] = seen;
            return nullptr;
        };
        const auto read_input = [&](size_t index) { return read_elements(*inputs[index]); };
        graph_ = lower_within(limits_, compiled.recipe(), setup_, read_input);
        setup_.advise = {};
        mark_folded_operations(graph_);
        storage_ = viewed_values(graph_);
        for (const operation& op : graph_.operations) {
            for (const value_id id : op.outputs) {
                if (op.folded) folded_by_[id] = &op;
            }
        }
    }

    void find_sites(const std::vector<std::string>& ids) {
        const std::set<std::string> tunable = nodes_with_options();
        const std::vector<node>& nodes = program_.topology().nodes;
        std::map<std::pair<size_t, std::string>, size_t> places;
        lowering builder(graph_, setup_);
        const run_scalars run{parameters_, [&](size_t index) { return read_elements(*inputs_[index]); }};
        for (size_t index = 0; index < nodes.size(); ++index) {
            const node& item = nodes[index];
            if (!tunable.contains(item.id)) continue;
            if (!ids.empty() && std::find(ids.begin(), ids.end(), item.id) == ids.end()) continue;
            const size_t device = program_.recipe().node_devices[index];
            builder.begin(item.id, device, {});
            const std::string key = node_key(item, builder, arguments_.at(&item), sources_).value();
            const node_scalars scalars(item, builder, arguments_.at(&item), inputs_.size());
            const std::optional<std::string> full_key = scalars.key_at(key, run);
            const auto [place, is_new] = places.try_emplace({device, full_key.value_or(key)}, sites_.size());
            if (is_new) add_site(index, key, full_key, scalars);
            sites_[place->second].ids.push_back(item.id);
            site_of_[item.id] = place->second;
        }
    }

    std::vector<tuning_site> measure(const std::function<bool()>& go_on) {
        if (sites_.empty()) return {};
        // As outputs of the graph, the sites' inputs are not fused away.
        std::map<value_id, value_id> holders;
        for (const value_id id : graph_.inputs) holders[id] = id;
        for (const value_id id : graph_.outputs) holders[storage_[id]] = id;
        std::multimap<value_id, std::string*> wanted;
        for (const auto& [id, site, position] : captures_) {
            const auto [holder, is_new] = holders.try_emplace(storage_[id], storage_[id]);
            if (is_new) graph_.outputs.push_back(holder->second);
            wanted.emplace(holder->second, &sites_[site].contents[position]);
        }
        // An operation with no outputs has an effect on the host, which belongs to real runs.
        std::erase_if(graph_.operations, [](const operation& op) { return op.outputs.empty(); });
        plan whole = plan_graph(program_.recipe(), setup_, std::move(graph_), sources_, &limits_);
        constant_store().provide(whole, program_.devices());
        if (!run(whole, wanted, go_on)) return {};
        std::stable_sort(sites_.begin(), sites_.end(),
                         [](const auto& a, const auto& b) { return a.cost_ms > b.cost_ms; });
        return std::move(sites_);
    }

private:
    /// Leaves out those that are dead, or folded into a constant.
    std::set<std::string> nodes_with_options() const {
        graph live = graph_;
        drop_dead_operations(live);
        std::set<std::string> running;
        for (const operation& op : live.operations) {
            if (!op.folded && !std::holds_alternative<view>(op.body)) running.insert(op.nodes.front());
        }
        std::set<std::string> ids;
        for (const choice& made : graph_.choices) {
            if (made.options->size() > 1 && running.contains(made.node)) ids.insert(made.node);
        }
        return ids;
    }

    void add_site(size_t index, const std::string& key, const std::optional<std::string>& full_key,
                  const node_scalars& scalars) {
        const size_t device = program_.recipe().node_devices[index];
        tuning_site& site = sites_.emplace_back(tuning_site{&program_.topology().nodes[index]});
        site.device = program_.devices()[device];
        site.entry = {identity_of(site.device->device->facts), full_key.value_or(key), kind_of(*site.item)};
        site.node_key = key;
        site.knows_scalars = full_key.has_value();
        site.parameters = &parameters_;
        site.setup = setup_;
        site.setup.devices = {setup_.devices[device]};
        site.setup.calibrations = {setup_.calibrations[device]};
        site.is_graph_output.resize(site.item->output_count);
        for (const port& output : program_.topology().outputs) {
            if (output.node == index) site.is_graph_output[output.output] = true;
        }
        std::map<value_id, value_id> copied;
        for (const value_id id : arguments_.at(site.item)) {
            const size_t position = site.arguments.size();
            if (site.item->kernel && !is_floating(graph_.values[id].layout.data_type) && !scalars.has_input(position))
                site.integer_data.push_back(position);
            site.arguments.push_back(copy_into(site, id, copied));
            site.entry.inputs.push_back(to_string(graph_.values[id].layout));
        }
        for (std::string& text : scalars.describe(parameters_)) site.entry.inputs.push_back(std::move(text));
        site.contents.resize(site.context.inputs.size());
        // The site's one device serves the operations before the node too.
        device_info& seen = site.setup.devices.front();
        seen.max_work_group_size = group_limit(limits_, site.item->id, seen);
        for (const operation& op : site.context.operations)
            seen.max_work_group_size = group_limit(limits_, op.nodes.front(), seen);
    }

    /// What is folded in the graph is folded in the site too, so that packing weights does not count as its time.
    value_id copy_into(tuning_site& site, value_id id, std::map<value_id, value_id>& copied) {
        if (copied.contains(id)) return copied.at(id);
        const auto add_value = [&](value_id source) {
            site.context.values.push_back(graph_.values[source]);
            site.context.values.back().device = 0;
            return copied[source] = site.context.values.size() - 1;
        };
        if (folded_by_.contains(id)) {
            operation op = *folded_by_.at(id);
            op.device = 0;
            for (value_id& input : op.inputs) input = copy_into(site, input, copied);
            for (value_id& output : op.outputs) output = add_value(output);
            site.context.operations.push_back(std::move(op));
            return copied.at(id);
        }
        if (graph_.values[id].data) return add_value(id);
        captures_.emplace_back(id, sites_.size() - 1, site.context.inputs.size());
        return site.context.inputs.emplace_back(add_value(id));
    }

    /// One task at a time, with a buffer for each value while it is needed.
    bool run(const plan& whole, const std::multimap<value_id, std::string*>& wanted,
             const std::function<bool()>& go_on) {
        std::vector<std::shared_ptr<driver::stream>> queues;
        for (const device_slot* slot : program_.devices()) queues.push_back(slot->device->open_stream(nullptr, true));
        buffer_table buffers = whole.constants;
        const auto allocate = [&](value_id id) {
            // An output may be its input's buffer.
            if (!buffers[id])
                buffers[id] = program_.devices()[whole.values[id].device]->device->allocate(whole.values[id].bytes);
        };
        const auto capture = [&](value_id id) {
            for (auto [next, end] = wanted.equal_range(id); next != end; ++next)
                *next->second =
                    read_buffer<std::string>(*queues[whole.values[id].device], *buffers[id], buffers[id]->bytes);
        };
        // Copies, since a faulty kernel may write to its inputs.
        for (size_t i = 0; i < inputs_.size(); ++i) {
            const value_id id = whole.inputs[i];
            allocate(id);
            std::vector<std::byte> arranged(buffers[id]->bytes);
            scatter(whole.values[id].layout, read_elements(*inputs_[i]).data(), arranged.data());
            if (!arranged.empty()) queues.front()->write(*buffers[id], arranged.data(), arranged.size());
            capture(id);
        }
        std::map<value_id, const task*> last_use;
        for (const task& item : whole.tasks) {
            for (const value_id id : item.outputs) last_use[id] = &item;
            for (const value_id id : item.inputs) last_use[id] = &item;
        }
        for (const task& item : whole.tasks) {
            if (!go_on()) return false;
            std::for_each(item.outputs.begin(), item.outputs.end(), allocate);
            run_task(item, whole, buffers, *queues[item.device]);
            std::for_each(item.outputs.begin(), item.outputs.end(), capture);
            for (const value_list* ids : {&item.inputs, &item.outputs}) {
                for (const value_id id : *ids) buffers[id] = last_use.at(id) == &item ? nullptr : buffers[id];
            }
        }
        return true;
    }

    void run_task(const task& item, const plan& whole, const buffer_table& buffers, driver::stream& queue) {
        bound_task bound(item, whole, program_.devices(), queue);
        bound.bind(buffers);
        for (const auto& [key, value] : parameters_) bound.set_parameter(key.first, key.second, value);
        const double cold = timed_run({&bound, 1}, buffers);
        if (const auto site = site_of_.find(item.nodes.front()); site != site_of_.end())
            sites_[site->second].cost_ms += std::min(cold, timed_run({&bound, 1}, buffers));
    }

    const program& program_;
    const std::vector<std::shared_ptr<memory>>& inputs_;
    const parameter_values& parameters_;
    source_library& sources_;
    group_limits& limits_;
    lowering_setup setup_;
    graph graph_;
    std::map<const node*, value_list> arguments_;
    std::vector<value_id> storage_;
    std::map<value_id, const operation*> folded_by_;
    std::vector<tuning_site> sites_;
    std::map<std::string, size_t> site_of_;
    /// A value of the graph, a site, and the place in that site's contents.
    std::vector<std::tuple<value_id, size_t, size_t>> captures_;
};

} // namespace

std::vector<tuning_site> survey(const program& compiled, const std::vector<std::shared_ptr<memory>>& inputs,
                                const parameter_values& parameters, const std::vector<std::string>& ids,
                                source_library& sources, const std::function<bool()>& go_on) {
    for (group_limits limits;;) {
        try {
            surveyor worker(compiled, inputs, parameters, sources, limits);
            worker.find_sites(ids);
            return worker.measure(go_on);
        } catch (const limits_lowered&) {
            // The sites are found again, within the lower limits.
        }
    }
}

double timed_run(std::span<bound_task> tasks, const buffer_table& buffers) {
    std::vector<task_timing> timings(tasks.size());
    for (size_t i = 0; i < tasks.size(); ++i) tasks[i].run(buffers, &timings[i]);
    int64_t total = 0;
    for (const task_timing& timed : timings) {
        if (!timed.last) continue;
        timed.last->wait();
        const driver::time_span span = timed.last->timing();
        total += span.end - (timed.first ? timed.first->timing().end : span.start);
    }
    return static_cast<double>(std::max<int64_t>(total, 1)) * 1e-6;
}

} // namespace clgraft::core

#include "runtime/check/checked_run.hpp"

#include "ir/errors.hpp"
#include "ir/layouts.hpp"
#include "runtime/check/task_check.hpp"

namespace clgraft::core {
namespace {

using role = task_details::role;

class checked_run {
public:
    checked_run(const plan& planned, const std::vector<device_slot*>& devices)
        : plan_(planned), devices_(devices), values_(planned.values.size()), readers_(planned.values.size()) {
        for (const std::vector<task>* tasks : {&planned.folded_tasks, &planned.tasks}) {
            for (const task& item : *tasks) {
                for (const value_id id : item.inputs) ++readers_[id];
            }
        }
        for (const value_id id : planned.outputs) ++readers_[id];
        for (device_slot* slot : devices) simulators_.push_back(simulator::attach(*slot->device, report_));
    }

    byte_list& storage(value_id id) { return values_[id]; }

    void run(const task& planned, bound_task& bound) {
        for (const value_id id : planned.inputs) load_constant(id);
        if (std::holds_alternative<transfer>(planned.work)) {
            values_[planned.outputs.front()] = values_[planned.inputs.front()];
        } else {
            std::unique_ptr<simulator>& watching = simulators_[planned.device];
            drop_if_exhausted(watching, planned);
            check_task(planned, bound, *devices_[planned.device]->device, watching.get(), values_, report_);
            drop_if_exhausted(watching, planned);
            note_not_finite(planned);
        }
        for (const value_id id : planned.inputs) {
            if (--readers_[id] == 0) values_[id] = byte_list();
        }
    }

    std::vector<check_entry> take_report() { return std::move(report_); }

private:
    void load_constant(value_id id) {
        const constant* data = plan_.values[id].data.get();
        if (data == nullptr || !values_[id].empty()) return;
        values_[id].resize(data->layout.bytes());
        scatter(data->layout, data->values.data(), values_[id].data());
    }

    void drop_if_exhausted(std::unique_ptr<simulator>& watching, const task& reached) {
        if (!watching || !watching->is_exhausted()) return;
        watching.reset();
        report_.push_back(make_entry(reached, check_kind::incomplete,
                                     "and those after it may have more stray reads and data races: Oclgrind has "
                                     "reached its limit of errors"));
    }

    /// A node that hands on what it was given has not made it.
    void note_not_finite(const task& ran) {
        const auto is_given = [&](size_t which) {
            return std::any_of(ran.details->buffers.begin(), ran.details->buffers.end(), [&](const auto& buffer) {
                return buffer.use == role::input &&
                       find_not_finite(buffer.layout, values_[ran.inputs[buffer.port]])[which].count != 0;
            });
        };
        for (const task_details::buffer& buffer : ran.details->buffers) {
            if (buffer.use != role::output) continue;
            const auto found = find_not_finite(buffer.layout, values_[ran.outputs[buffer.port]]);
            for (size_t which = 0; which < found.size(); ++which) {
                if (found[which].count == 0 || has_not_finite_[which] || is_given(which)) continue;
                has_not_finite_[which] = true;
                const std::string verb = fmt::format("is the first to make {}, in", which == 0 ? "NaN" : "an infinity");
                report_.push_back(make_entry(ran, check_kind::not_finite, verb, buffer, found[which]));
                if (ran.nodes.size() > 1) report_.back().message += ". A run without fusion tells these nodes apart";
            }
        }
    }

    const plan& plan_;
    const std::vector<device_slot*>& devices_;
    host_values values_;
    std::vector<size_t> readers_;
    std::vector<check_entry> report_;
    /// By device; null for most.
    std::vector<std::unique_ptr<simulator>> simulators_;
    /// Whether NaN has been reported, and an infinity.
    std::array<bool, 2> has_not_finite_{};
};

} // namespace

std::vector<check_entry> run_checked(bound_plan& bound, const network_resources& resources,
                                     const std::vector<std::shared_ptr<memory>>& inputs,
                                     const std::vector<std::shared_ptr<memory>>& outputs,
                                     const std::atomic<bool>& terminate) {
    const plan& planned = bound.plan();
    driver::stream& queue = resources.main_queue();
    queue.finish();
    checked_run current(planned, resources.devices());
    for (size_t i = 0; i < inputs.size(); ++i)
        current.storage(planned.inputs[i]) =
            read_buffer<byte_list>(queue, *inputs[i]->buffer(), inputs[i]->get_layout().bytes());

    const auto poll = [&] {
        if (terminate) fail(status::cancelled, "the run was cancelled");
    };
    const auto run = [&](const task& item, bound_task& launcher) {
        poll();
        with_node(item.nodes.front(), [&] { current.run(item, launcher); });
    };
    for (const task& item : planned.folded_tasks) {
        bound_task launcher(item, planned, resources.devices(), *resources.devices()[item.device]->transfers);
        run(item, launcher);
    }
    for (size_t i = 0; i < planned.tasks.size(); ++i) run(planned.tasks[i], bound.task_at(i));
    poll();

    for (size_t i = 0; i < outputs.size(); ++i) {
        const byte_list& result = current.storage(planned.outputs[i]);
        if (!result.empty()) queue.write(*outputs[i]->buffer(), result.data(), result.size());
    }
    return current.take_report();
}

} // namespace clgraft::core

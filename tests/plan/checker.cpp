#include "checker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace test {
namespace {

using namespace clgraft::core;
using position = schedule::position;

/// For each stream, how many of its steps (on the host) or launches (on the device) are known to be over.
using clock = std::vector<size_t>;

void merge(clock& into, const clock& other) {
    for (size_t s = 0; s < into.size(); ++s) into[s] = std::max(into[s], other[s]);
}

struct fault_found : std::exception {
    explicit fault_found(fault described) : found(std::move(described)) {}
    fault found;
};

template <class... Arguments>
void require(bool holds, fault_kind kind, fmt::format_string<const Arguments&...> text, const Arguments&... arguments) {
    if (!holds) throw fault_found({kind, fmt::format(text, arguments...)});
}

/// A launch on the device: its stream, and what is over once it is.
struct launch {
    size_t stream = 0;
    clock done;

    bool precedes(const launch& other) const { return this != &other && done[stream] <= other.done[stream]; }
};

class checker {
public:
    checker(const schedule_input& input, const schedule& plan)
        : input_(input), plan_(plan), device_(plan.streams.size(), clock(plan.streams.size())) {}

    void check() {
        check_steps();
        check_buffers();
        order_submissions();
        // The caller writes the inputs before each run, and reads the outputs after it.
        const launch before = launch_on(0);
        const std::vector<launch> first = run();
        const launch between = launch_on(0);
        const std::vector<launch> second = run();
        const launch after = launch_on(0);
        check_run(before, first, between);
        check_run(between, second, after);
        require(implied_.empty(), fault_kind::implied_wait, "{}", implied_);
    }

private:
    const step& at(position place) const { return plan_.streams[place.stream].steps[place.step]; }

    void check_steps() const {
        constexpr fault_kind kind = fault_kind::malformed;
        std::vector<int> launches(input_.tasks.size());
        std::vector<int> activations(plan_.notification_streams.size());
        std::vector<int> barriers(plan_.barrier_count);
        std::vector<int> triggers(plan_.triggers.size());
        const auto use = [](std::vector<int>& uses, size_t index, const char* name) {
            require(index < uses.size() && ++uses[index] == 1, kind, "{} {} is unknown or comes twice", name, index);
        };
        std::map<size_t, size_t> streams_on;
        require(!plan_.streams.empty() && plan_.streams[0].device == 0, kind, "stream 0 is not on device 0");
        for (size_t s = 0; s < plan_.streams.size(); ++s) {
            const size_t device = plan_.streams[s].device;
            require(++streams_on[device] <= input_.streams_per_device, kind, "device {} has too many streams", device);
            for (const step& next : plan_.streams[s].steps) {
                if (const auto* launched = std::get_if<launch_step>(&next)) {
                    use(launches, launched->task, "task");
                    require(input_.tasks[launched->task].device == device, kind, "task {} is on another device",
                            launched->task);
                } else if (const auto* activate = std::get_if<activate_step>(&next)) {
                    use(activations, activate->notification, "notification");
                    require(plan_.notification_streams[activate->notification] == s, kind,
                            "notification {} is listed for another stream", activate->notification);
                } else if (const auto* barrier = std::get_if<barrier_step>(&next)) {
                    use(barriers, barrier->barrier, "barrier");
                } else if (const auto* trigger = std::get_if<trigger_step>(&next)) {
                    use(triggers, trigger->trigger, "trigger");
                } else {
                    require(std::get<wait_step>(next).notification < activations.size(), kind, "unknown notification");
                }
            }
        }
        require(std::count(launches.begin(), launches.end(), 0) == 0, kind, "a task is never launched");

        std::vector<int> arrivals(plan_.barrier_count);
        for (const std::vector<position>& listed : plan_.triggers)
            for (const position place : listed) {
                require(place.stream < plan_.streams.size() && place.step < plan_.streams[place.stream].steps.size() &&
                            std::holds_alternative<barrier_step>(at(place)),
                        kind, "a trigger lists a step that is no barrier");
                use(arrivals, std::get<barrier_step>(at(place)).barrier, "the trigger of barrier");
            }
    }

    void check_buffers() const {
        require(plan_.buffer_of.size() == input_.tensors.size(), fault_kind::malformed, "not each tensor is listed");
        for (const schedule_input::task& task : input_.tasks)
            for (const size_t t : task.writes) {
                const schedule_input::tensor& tensor = input_.tensors[t];
                const size_t b = plan_.buffer_of[t];
                const bool fits = b < plan_.buffers.size() && plan_.buffers[b].bytes >= tensor.bytes &&
                                  plan_.buffers[b].device == tensor.device;
                require(fits || !tensor.intermediate, fault_kind::malformed, "tensor {} does not fit its buffer", t);
            }
        for (size_t t = 0; t < input_.tensors.size(); ++t)
            require(input_.tensors[t].intermediate || plan_.buffer_of[t] == schedule::no_buffer, fault_kind::malformed,
                    "tensor {} is the caller's, but has a buffer", t);
    }

    /// Plays the host's side. A barrier opens once and for all, so if one interleaving reaches the end, all do.
    void order_submissions() {
        const size_t count = plan_.streams.size();
        std::vector<clock> host(count, clock(count));
        std::map<size_t, clock> triggered;
        std::map<size_t, position> activated;
        std::string early;
        for (size_t known = 1; known != submissions_.size();) {
            known = submissions_.size();
            for (size_t s = 0; s < count; ++s)
                for (size_t& i = host[s][s]; i < plan_.streams[s].steps.size(); ++i) {
                    const step& next = at({s, i});
                    if (const auto* barrier = std::get_if<barrier_step>(&next)) {
                        if (!triggered.contains(barrier->barrier)) break;
                        merge(host[s], triggered[barrier->barrier]);
                    } else if (const auto* trigger = std::get_if<trigger_step>(&next)) {
                        for (const position place : plan_.triggers[trigger->trigger])
                            triggered[std::get<barrier_step>(at(place)).barrier] = host[s];
                    } else if (const auto* activate = std::get_if<activate_step>(&next)) {
                        activated[activate->notification] = {s, i};
                    } else if (const auto* wait = std::get_if<wait_step>(&next)) {
                        const auto source = activated.find(wait->notification);
                        if (source == activated.end() || host[s][source->second.stream] <= source->second.step)
                            early = fmt::format("step {} of stream {} may come before its event", i, s);
                    }
                    submissions_.push_back({s, i});
                }
        }
        for (size_t s = 0; s < count; ++s)
            require(host[s][s] == plan_.streams[s].steps.size(), fault_kind::deadlock, "stream {} stops at step {}", s,
                    host[s][s]);
        // A queue waits only for events that were recorded earlier, so the devices cannot deadlock either.
        require(early.empty(), fault_kind::early_wait, "{}", early);
    }

    launch launch_on(size_t stream) {
        ++device_[stream][stream];
        return {stream, device_[stream]};
    }

    /// Plays the devices' side of one run. Only the order within each queue carries over from the run before.
    std::vector<launch> run() {
        std::vector<launch> launches(input_.tasks.size());
        std::vector<clock> events(plan_.notification_streams.size());
        // For each stream, its clock after its last launch and the events that it has waited for since.
        std::vector<std::vector<clock>> sources;
        for (const clock& start : device_) sources.push_back({start});
        for (const position place : submissions_) {
            const size_t s = place.stream;
            if (const auto* wait = std::get_if<wait_step>(&at(place))) {
                merge(device_[s], events[wait->notification]);
                sources[s].push_back(events[wait->notification]);
            } else if (const auto* activate = std::get_if<activate_step>(&at(place))) {
                events[activate->notification] = device_[s];
            } else if (const auto* launched = std::get_if<launch_step>(&at(place))) {
                note_implied_waits(s, sources[s]);
                launches[launched->task] = launch_on(s);
                sources[s] = {device_[s]};
            }
        }
        for (size_t s = 0; s < sources.size(); ++s) note_implied_waits(s, sources[s]);
        return launches;
    }

    void note_implied_waits(size_t stream, const std::vector<clock>& sources) {
        for (size_t left_out = 1; left_out < sources.size(); ++left_out) {
            clock others = sources[0];
            for (size_t i = 1; i < sources.size(); ++i)
                if (i != left_out) merge(others, sources[i]);
            if (others == device_[stream])
                implied_ = fmt::format("stream {} has a needless wait after launch {}", stream, others[stream]);
        }
    }

    void check_run(const launch& before, const std::vector<launch>& launches, const launch& after) const {
        constexpr fault_kind kind = fault_kind::unordered;
        // The caller's work lies between any two runs, so this orders every access of one before all of the next.
        for (size_t task = 0; task < launches.size(); ++task) {
            require(before.precedes(launches[task]), kind, "task {} may start before its run", task);
            require(launches[task].precedes(after), kind, "task {} may outlast its run", task);
        }

        std::map<size_t, size_t> writer;
        std::vector<std::vector<size_t>> users(input_.tensors.size());
        std::vector<std::vector<size_t>> tenants(plan_.buffers.size());
        for (size_t task = 0; task < launches.size(); ++task) {
            for (const size_t t : input_.tasks[task].reads) {
                users[t].push_back(task);
                require(!writer.contains(t) || launches[writer[t]].precedes(launches[task]), kind,
                        "task {} may read tensor {} before it is written", task, t);
            }
            for (const size_t t : input_.tasks[task].writes) {
                users[t].push_back(task);
                writer[t] = task;
                if (input_.tensors[t].intermediate) tenants[plan_.buffer_of[t]].push_back(t);
            }
        }
        const auto is_dead_before = [&](size_t earlier, size_t later) {
            return std::all_of(users[earlier].begin(), users[earlier].end(),
                               [&](size_t task) { return launches[task].precedes(launches[writer[later]]); });
        };
        for (const std::vector<size_t>& sharing : tenants)
            for (size_t i = 0; i < sharing.size(); ++i)
                for (size_t j = 0; j < i; ++j)
                    require(is_dead_before(sharing[j], sharing[i]) || is_dead_before(sharing[i], sharing[j]), kind,
                            "tensors {} and {} may be in one buffer at once", sharing[j], sharing[i]);
    }

    const schedule_input& input_;
    const schedule& plan_;
    /// All steps, in one order that the host may submit them in.
    std::vector<position> submissions_;
    std::vector<clock> device_;
    std::string implied_;
};

} // namespace

std::optional<fault> find_fault(const schedule_input& input, const schedule& plan) {
    try {
        checker(input, plan).check();
    } catch (const fault_found& thrown) {
        return thrown.found;
    }
    return std::nullopt;
}

} // namespace test

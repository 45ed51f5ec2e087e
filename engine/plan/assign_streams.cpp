#include "plan/placement.hpp"

#include <algorithm>
#include <optional>

namespace clgraft::core {
namespace {

class stream_assigner {
public:
    explicit stream_assigner(const schedule_input& input) : input_(input), depth_(input.tasks.size() + 2) {
        result_.tasks.resize(input.tasks.size() + 2);
        result_.tasks[result_.start()] = {0, 1, {}, {}};
        result_.stream_devices = {0};
        tails_ = {result_.start()};
    }

    placement run() {
        std::vector<size_t> writer(input_.tensors.size(), result_.start());
        for (size_t index = 0; index < input_.tasks.size(); ++index) {
            const schedule_input::task& task = input_.tasks[index];
            std::vector<size_t> needed;
            for (const size_t tensor : task.reads) needed.push_back(writer[tensor]);
            needed.push_back(result_.start());
            place(index, choose_stream(task.device, needed), needed);
            for (const size_t tensor : task.writes) writer[tensor] = index;
        }
        place(result_.end(), 0, tails_);
        return std::move(result_);
    }

private:
    size_t choose_stream(size_t device, const std::vector<size_t>& needed) {
        const auto is_behind = [&](size_t tail) {
            return std::any_of(needed.begin(), needed.end(),
                               [&](size_t other) { return result_.tasks[other].follows(result_.tasks[tail]); });
        };
        // Best is a stream that ends in a producer. Next is one whose work the task has to wait for anyway.
        for (const size_t producer : needed) {
            const size_t stream = result_.tasks[producer].stream;
            if (tails_[stream] == producer && result_.stream_devices[stream] == device) return stream;
        }
        size_t open = 0;
        std::optional<size_t> shortest;
        for (size_t stream = 0; stream < tails_.size(); ++stream) {
            if (result_.stream_devices[stream] != device) continue;
            if (is_behind(tails_[stream])) return stream;
            if (!shortest || depth_[tails_[stream]] < depth_[tails_[*shortest]]) shortest = stream;
            ++open;
        }
        if (shortest && open >= input_.streams_per_device) return *shortest;
        result_.stream_devices.push_back(device);
        return tails_.size();
    }

    void place(size_t index, size_t stream, std::vector<size_t> needed) {
        placed_task& task = result_.tasks[index];
        task = {stream, 1, vector_clock(result_.stream_devices.size()), {}};
        const auto learn_from = [&](size_t earlier) {
            const placed_task& other = result_.tasks[earlier];
            for (size_t i = 0; i < other.clock.size(); ++i) task.clock[i] = std::max(task.clock[i], other.clock[i]);
            task.clock[other.stream] = std::max(task.clock[other.stream], other.position);
            depth_[index] = std::max(depth_[index], depth_[earlier] + 1);
        };
        if (stream < tails_.size()) {
            learn_from(tails_[stream]);
            task.position = result_.tasks[tails_[stream]].position + 1;
        }
        // A task can follow only shallower ones, so taking the deepest first drops every wait that another implies.
        std::stable_sort(needed.begin(), needed.end(), [&](size_t a, size_t b) { return depth_[a] > depth_[b]; });
        for (const size_t producer : needed) {
            if (task.follows(result_.tasks[producer])) continue;
            task.waits.push_back(producer);
            learn_from(producer);
        }
        tails_.resize(result_.stream_devices.size());
        tails_[stream] = index;
    }

    const schedule_input& input_;
    placement result_;
    /// For each stream, its latest task.
    std::vector<size_t> tails_;
    /// For each task, the longest run of tasks before it.
    std::vector<size_t> depth_;
};

} // namespace

placement assign_streams(const schedule_input& input) { return stream_assigner(input).run(); }

} // namespace clgraft::core

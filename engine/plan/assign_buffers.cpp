#include "plan/placement.hpp"

#include <algorithm>
#include <map>

namespace clgraft::core {
namespace {

/// Like std::find_if, but it gives up after a few items. Another stream may have freed thousands of buffers that are
/// not safe yet, and trying them all for each task would be quadratic. Giving up only costs a new buffer.
template <class Iterator, class Test>
Iterator find_soon(Iterator first, Iterator last, Test test) {
    constexpr int max_tries = 32;
    for (int tries = 0; first != last && tries < max_tries; ++first, ++tries) {
        if (test(*first)) return first;
    }
    return last;
}

/// The buffers that hold no live tensor.
class free_buffers {
public:
    /// `uses`: the buffer's last task on each stream that used it, by stream.
    void add(size_t buffer, const schedule::buffer& described, std::map<size_t, const placed_task*> uses) {
        const size_t stream = uses.begin()->first;
        lists_[{described.device, stream}].emplace(described.bytes, entry{buffer, std::move(uses)});
    }

    /// Takes the smallest buffer that is large enough, else the largest, among those that are safe for the task.
    size_t take(const schedule_input::tensor& tensor, const placed_task& task) {
        const auto is_safe = [&](const auto& item) {
            const auto& uses = item.second.uses;
            return std::all_of(uses.begin(), uses.end(), [&](const auto& use) { return task.follows(*use.second); });
        };
        const auto cost = [&](size_t bytes) {
            return std::pair(bytes < tensor.bytes, std::max(bytes, tensor.bytes) - std::min(bytes, tensor.bytes));
        };
        list* best_list = nullptr;
        list::iterator best;
        for (auto& [place, candidates] : lists_) {
            const bool may_follow = place.second < task.clock.size() && task.clock[place.second] > 0;
            if (place.first != tensor.device || !may_follow) continue;
            const auto fitting = candidates.lower_bound(tensor.bytes);
            auto found = find_soon(fitting, candidates.end(), is_safe);
            if (found == candidates.end()) {
                const auto smaller = find_soon(std::make_reverse_iterator(fitting), candidates.rend(), is_safe);
                if (smaller == candidates.rend()) continue;
                found = std::prev(smaller.base());
            }
            if (best_list != nullptr && cost(best->first) <= cost(found->first)) continue;
            best_list = &candidates;
            best = found;
        }
        return best_list != nullptr ? best_list->extract(best).mapped().buffer : schedule::no_buffer;
    }

private:
    struct entry {
        size_t buffer = 0;
        std::map<size_t, const placed_task*> uses;
    };
    /// By size.
    using list = std::multimap<size_t, entry>;
    /// By device and a stream that used them: a task skips at once those of streams that it knows nothing of.
    std::map<std::pair<size_t, size_t>, list> lists_;
};

} // namespace

void assign_buffers(const schedule_input& input, const placement& placed, schedule& result) {
    std::vector<std::map<size_t, const placed_task*>> uses(input.tensors.size());
    std::vector<size_t> last_use(input.tensors.size());
    for (size_t index = 0; index < input.tasks.size(); ++index) {
        for (const std::vector<size_t>* tensors : {&input.tasks[index].reads, &input.tasks[index].writes}) {
            for (const size_t tensor : *tensors) {
                uses[tensor][placed.tasks[index].stream] = &placed.tasks[index];
                last_use[tensor] = index;
            }
        }
    }
    std::vector<size_t> dying;
    for (size_t tensor = 0; tensor < input.tensors.size(); ++tensor) {
        if (input.reuse_buffers && input.tensors[tensor].intermediate && !uses[tensor].empty()) dying.push_back(tensor);
    }
    std::ranges::stable_sort(dying, {}, [&](size_t tensor) { return last_use[tensor]; });
    auto next_dying = dying.begin();

    result.buffer_of.assign(input.tensors.size(), schedule::no_buffer);
    free_buffers available;
    for (size_t index = 0; index < input.tasks.size(); ++index) {
        for (const size_t written : input.tasks[index].writes) {
            const schedule_input::tensor& tensor = input.tensors[written];
            if (!tensor.intermediate || result.buffer_of[written] != schedule::no_buffer) continue;
            const size_t buffer = std::min(available.take(tensor, placed.tasks[index]), result.buffers.size());
            if (buffer == result.buffers.size()) result.buffers.push_back({0, tensor.device});
            result.buffers[buffer].bytes = std::max(result.buffers[buffer].bytes, tensor.bytes);
            result.buffer_of[written] = buffer;
        }
        for (; next_dying != dying.end() && last_use[*next_dying] == index; ++next_dying) {
            const size_t tensor = *next_dying;
            available.add(result.buffer_of[tensor], result.buffers[result.buffer_of[tensor]], std::move(uses[tensor]));
        }
    }
}

} // namespace clgraft::core

#include "runtime/bound_plan.hpp"

#include "ir/errors.hpp"

namespace clgraft::core {
namespace {

// Two serve a caller who holds each result until the next has come.
constexpr size_t max_pooled_outputs = 3;

bool serves_one_thread(const device_slot* slot) { return !slot->device->facts.parallel_submissions; }

} // namespace

network_resources::network_resources(std::vector<device_slot*> devices, void* native_queue, bool profiling)
    : devices_(std::move(devices)), profiling_(profiling), queues_(devices_.size()), buffers_(devices_.size()) {
    queues_.front().push_back(devices_.front()->device->open_stream(native_queue, profiling));
}

std::vector<driver::stream*> network_resources::queues_for(const schedule& order) {
    std::vector<driver::stream*> result;
    std::vector<size_t> used(devices_.size());
    for (const schedule::stream& stream : order.streams) {
        auto& open = queues_[stream.device];
        if (used[stream.device] == open.size())
            open.push_back(devices_[stream.device]->device->open_stream(nullptr, profiling_));
        result.push_back(open[used[stream.device]++].get());
    }
    return result;
}

buffer_table network_resources::buffers_for(const schedule& order) {
    std::vector<std::multimap<size_t, std::shared_ptr<driver::buffer>>> spare(devices_.size());
    for (size_t device = 0; device < devices_.size(); ++device) {
        std::erase_if(buffers_[device], [](const auto& buffer) { return buffer.expired(); });
        for (const auto& buffer : buffers_[device]) spare[device].emplace(buffer.lock()->bytes, buffer.lock());
    }
    buffer_table result;
    for (const schedule::buffer& wanted : order.buffers) {
        auto& candidates = spare[wanted.device];
        if (const auto found = candidates.lower_bound(wanted.bytes); found != candidates.end()) {
            result.push_back(candidates.extract(found).mapped());
        } else {
            result.push_back(devices_[wanted.device]->device->allocate(wanted.bytes));
            buffers_[wanted.device].push_back(result.back());
        }
    }
    return result;
}

void network_resources::drain() noexcept {
    for (const auto& open : queues_) {
        for (const auto& queue : open) {
            try {
                queue->finish();
            } catch (const std::exception&) {
                // The first error is the one to report.
            }
        }
    }
}

bound_plan::bound_plan(std::shared_ptr<const core::plan> planned, network_resources& resources,
                       const std::shared_ptr<engine>& owner, const std::vector<std::shared_ptr<memory>>& caller_outputs)
    : plan_(std::move(planned)), devices_(resources.devices()), queues_(resources.queues_for(plan_->schedule)),
      buffers_(plan_->constants), output_pools_(plan_->outputs.size()), is_filled_(plan_->tasks.size()) {
    const schedule& order = plan_->schedule;
    const buffer_table shared = resources.buffers_for(order);
    for (value_id id = 0; id < buffers_.size(); ++id) {
        if (order.buffer_of[id] != schedule::no_buffer) buffers_[id] = shared[order.buffer_of[id]];
    }
    for (const value_id id : plan_->unshared) {
        buffers_[id] =
            resources.devices()[plan_->values[id].device]->device->allocate(plan_->values[id].layout.bytes());
    }
    std::vector<size_t> stream_of(plan_->tasks.size());
    for (size_t stream = 0; stream < order.streams.size(); ++stream) {
        for (const step& item : order.streams[stream].steps) {
            if (const auto* launch = std::get_if<launch_step>(&item)) stream_of[launch->task] = stream;
        }
    }
    tasks_.reserve(plan_->tasks.size());
    for (size_t index = 0; index < plan_->tasks.size(); ++index) {
        const task& item = plan_->tasks[index];
        bound_task& bound = tasks_.emplace_back(item, *plan_, resources.devices(), *queues_[stream_of[index]]);
        bool is_complete = true;
        for (const std::vector<value_id>* ids : {&item.inputs, &item.outputs}) {
            for (const value_id id : *ids) {
                if (buffers_[id]) continue;
                users_[id].push_back(index);
                is_complete = false;
            }
        }
        if (is_complete) bound.bind(buffers_);
        has_faults_ = has_faults_ || item.fault;
        const auto is_of_output = [&](const task::fill& fill) { return !buffers_[fill.target]; };
        if (!item.fills.empty() && std::all_of(item.fills.begin(), item.fills.end(), is_of_output))
            output_fillers_.push_back(index);
        const bool on_host = !std::holds_alternative<kernel_launch>(item.work) || item.device != 0;
        needs_threads_ = needs_threads_ || (on_host && queues_.size() > 1);
    }
    if (std::any_of(resources.devices().begin(), resources.devices().end(), serves_one_thread)) needs_threads_ = false;
    for (size_t index = 0; index < caller_outputs.size(); ++index) {
        if (!caller_outputs[index]) free_output(index, owner);
    }
}

bound_plan::~bound_plan() {
    // PoCL finds a program's newest kernel object at once, and its oldest after all the others.
    while (!tasks_.empty()) tasks_.pop_back();
}

std::shared_ptr<memory> bound_plan::free_output(size_t index, const std::shared_ptr<engine>& owner) {
    std::vector<std::shared_ptr<memory>>& pool = output_pools_[index];
    for (const std::shared_ptr<memory>& candidate : pool) {
        if (candidate.use_count() == 1 && !candidate->is_mapped_against(true)) return candidate;
    }
    if (pool.size() == max_pooled_outputs) pool.erase(pool.begin());
    const layout& described = plan_->values[plan_->outputs[index]].layout;
    return pool.emplace_back(
        std::make_shared<memory>(owner, described, owner->primary().device->allocate(described.bytes())));
}

std::shared_ptr<fault_records> bound_plan::free_records() {
    constexpr size_t max_pooled_records = 64;
    for (const std::shared_ptr<fault_records>& candidate : record_pool_) {
        if (candidate.use_count() == 1) return candidate;
    }
    if (record_pool_.size() == max_pooled_records) record_pool_.pop_back();
    return record_pool_.emplace_back(std::make_shared<fault_records>(plan_->tasks, devices_));
}

std::shared_ptr<fault_records> bound_plan::attach(const std::vector<std::shared_ptr<memory>>& inputs,
                                                  const std::vector<std::shared_ptr<memory>>& outputs) {
    const auto point = [&](value_id id, const std::shared_ptr<driver::buffer>& target) {
        if (buffers_[id] == target) return;
        buffers_[id] = target;
        stale_.insert(stale_.end(), users_[id].begin(), users_[id].end());
    };
    for (size_t i = 0; i < inputs.size(); ++i) point(plan_->inputs[i], inputs[i]->buffer());
    for (size_t i = 0; i < outputs.size(); ++i) point(plan_->outputs[i], outputs[i]->buffer());
    std::shared_ptr<fault_records> records = has_faults_ ? free_records() : nullptr;
    if (records) records->lend(point);
    std::sort(stale_.begin(), stale_.end());
    stale_.erase(std::unique(stale_.begin(), stale_.end()), stale_.end());
    for (; !stale_.empty(); stale_.pop_back()) tasks_[stale_.back()].bind(buffers_);
    return records;
}

void bound_plan::fill_outputs(bool are_idle) {
    for (const size_t index : output_fillers_) {
        const std::vector<task::fill>& fills = plan_->tasks[index].fills;
        const auto is_on_host = [&](const task::fill& fill) { return buffers_[fill.target]->host != nullptr; };
        is_filled_[index] = are_idle && std::all_of(fills.begin(), fills.end(), is_on_host);
        if (!is_filled_[index]) continue;
        for (const task::fill& fill : fills) {
            auto* const storage = static_cast<char*>(buffers_[fill.target]->host);
            if (fill.pattern.find_first_not_of('\0') == std::string::npos) {
                std::fill_n(storage, fill.bytes, 0);
                continue;
            }
            std::copy(fill.pattern.begin(), fill.pattern.end(), storage);
            for (size_t done = fill.pattern.size(); done < fill.bytes; done *= 2)
                std::copy_n(storage, std::min(done, fill.bytes - done), storage + done);
        }
    }
}

void bound_plan::detach(const memory& attached) {
    for (const auto& [id, users] : users_) {
        if (buffers_[id] == attached.buffer()) buffers_[id].reset();
    }
}

void bound_plan::set_parameter(const std::string& node, const std::string& name, const std::string& bytes) {
    for (bound_task& item : tasks_) item.set_parameter(node, name, bytes);
}

} // namespace clgraft::core

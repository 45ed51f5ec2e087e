#include "runtime/bound_plan.hpp"

#include "ir/errors.hpp"
#include "ir/fill.hpp"
#include "runtime/constants.hpp"

#include <numeric>

namespace clgraft::core {
namespace {

// Two serve a caller who holds each result until the next has come.
constexpr size_t max_pooled_outputs = 3;

bool serves_one_thread(const device_slot* slot) { return !slot->device->facts.parallel_submissions; }

} // namespace

bound_plan::bound_plan(std::shared_ptr<const core::plan> planned, network_resources& resources)
    : original_(std::move(planned)), resized_(original_->resizing ? std::make_unique<core::plan>(*original_) : nullptr),
      plan_(resized_ ? resized_.get() : original_.get()), resources_(resources),
      queues_(resources.queues_for(plan_->schedule)), buffers_(plan_->constants), is_filled_(plan_->tasks.size()) {
    const schedule& order = plan_->schedule;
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
        tasks_.emplace_back(item, *plan_, resources.devices(), *queues_[stream_of[index]]);
        const auto comes_later = [&](value_id id) {
            return !buffers_[id] && order.buffer_of[id] == schedule::no_buffer;
        };
        for (const std::vector<value_id>* ids : {&item.inputs, &item.outputs}) {
            for (const value_id id : *ids) {
                if (comes_later(id) || plan_->values[id].is_table) users_[id].push_back(index);
            }
        }
        has_faults_ = has_faults_ || item.fault;
        const auto is_of_output = [&](const task::fill& fill) { return comes_later(fill.target) && !fill.source; };
        if (!item.fills.empty() && std::all_of(item.fills.begin(), item.fills.end(), is_of_output))
            output_fillers_.push_back(index);
        const bool on_host = !std::holds_alternative<kernel_launch>(item.work) || item.device != 0;
        needs_threads_ = needs_threads_ || (on_host && queues_.size() > 1);
    }
    if (std::any_of(resources.devices().begin(), resources.devices().end(), serves_one_thread)) needs_threads_ = false;
}

bound_plan::~bound_plan() {
    // PoCL finds a program's newest kernel object at once, and its oldest after all the others.
    while (!tasks_.empty()) tasks_.pop_back();
}

std::shared_ptr<bound_plan::shape_state> bound_plan::state_for(const input_shapes& inputs) {
    // A decoder has new shapes for every token, and must not keep their outputs.
    if (state_ && !state_->recurs) *state_ = {state_->inputs};
    std::shared_ptr<shape_state> state = states_.find([&](const shape_state& item) { return item.inputs == inputs; });
    if (state) {
        state->recurs = true;
    } else {
        states_.add(state = std::make_shared<shape_state>(shape_state{inputs}));
    }
    state->output_pools.resize(plan_->outputs.size());
    return state;
}

void bound_plan::fit(const input_shapes& shapes) {
    if (state_ && state_->inputs == shapes) return;
    const std::shared_ptr<shape_state> state = state_for(shapes);
    const bool is_as_made = !held_ && !is_resized_ && plan_->is_sized_for(shapes);
    state_.reset();
    if (!is_as_made) resize(shapes, *state);
    grow_buffers();
    auto held = std::make_shared<buffer_table>();
    if (resized_) {
        *held = shared_;
        for (const auto& table : state->tables.value_or(table_buffers())) held->push_back(table.second);
    }
    held_ = std::move(held);
    // Those that read an input or write an output wait for `attach`.
    const auto is_complete = [&](size_t index) {
        const auto has_buffer = [&](value_id id) { return buffers_[id] != nullptr; };
        return std::ranges::all_of(plan_->tasks[index].inputs, has_buffer) &&
               std::ranges::all_of(plan_->tasks[index].outputs, has_buffer);
    };
    bind_stale_tasks(is_complete);
    state_ = state;
}

void bound_plan::resize(const input_shapes& shapes, shape_state& state) {
    const resizing& sizes = *plan_->resizing;
    const size_values values = sizes.evaluate(shapes.dimensions).value();
    if (!state.tables) {
        // The layers of a model mostly have equal tables.
        std::map<std::pair<digest, size_t>, std::shared_ptr<driver::buffer>> uploaded;
        table_buffers tables;
        for (const auto& [id, data] : sizes.compute_tables(*plan_, values)) {
            const size_t device = plan_->values[id].device;
            std::shared_ptr<driver::buffer>& buffer = uploaded[{data->identity, device}];
            if (!buffer) buffer = upload(*data, *resources_.devices()[device]);
            tables.emplace_back(id, buffer);
        }
        state.tables = std::move(tables);
    }
    is_resized_ = true;
    for (const resizing::launch* changed : sizes.apply(*resized_, values, std::exchange(applied_, {})))
        tasks_[changed->task].resize(*changed);
    applied_ = values;
    for (const auto& [index, elements] : shapes.listed) resized_->input_values[index] = elements;
    for (const auto& [id, buffer] : *state.tables) point(id, resized_->constants[id] = buffer);
}

void bound_plan::grow_buffers() {
    const schedule& order = plan_->schedule;
    const auto fits = [](const schedule::buffer& wanted, const auto& buffer) { return wanted.bytes <= buffer->bytes; };
    if (held_ && std::ranges::equal(order.buffers, shared_, fits)) return;
    if (is_resized_) {
        std::vector<const driver::device_facts*> devices;
        for (const device_slot* slot : resources_.devices()) devices.push_back(&slot->device->facts);
        check_memory(*plan_, devices);
    }
    shared_ = resources_.buffers_for(order, held_ != nullptr);
    for (value_id id = 0; id < buffers_.size(); ++id) {
        if (order.buffer_of[id] != schedule::no_buffer) buffers_[id] = shared_[order.buffer_of[id]];
    }
    stale_.resize(tasks_.size());
    std::iota(stale_.begin(), stale_.end(), 0);
}

void bound_plan::point(value_id id, const std::shared_ptr<driver::buffer>& target) {
    if (buffers_[id] == target) return;
    buffers_[id] = target;
    stale_.insert(stale_.end(), users_[id].begin(), users_[id].end());
}

void bound_plan::bind_stale_tasks(const std::function<bool(size_t)>& is_ready) {
    std::sort(stale_.begin(), stale_.end());
    stale_.erase(std::unique(stale_.begin(), stale_.end()), stale_.end());
    std::vector<size_t> left;
    for (const size_t index : stale_) is_ready(index) ? tasks_[index].bind(buffers_) : left.push_back(index);
    stale_ = std::move(left);
}

std::shared_ptr<memory> bound_plan::free_output(size_t index, const std::shared_ptr<engine>& owner) {
    std::vector<std::shared_ptr<memory>>& pool = state_->output_pools[index];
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
    return record_pool_.emplace_back(std::make_shared<fault_records>(original_->tasks, resources_.devices()));
}

std::shared_ptr<fault_records> bound_plan::attach(const std::vector<std::shared_ptr<memory>>& inputs,
                                                  const std::vector<std::shared_ptr<memory>>& outputs) {
    for (size_t i = 0; i < inputs.size(); ++i) point(plan_->inputs[i], inputs[i]->buffer());
    for (size_t i = 0; i < outputs.size(); ++i) point(plan_->outputs[i], outputs[i]->buffer());
    std::shared_ptr<fault_records> records = has_faults_ ? free_records() : nullptr;
    if (records) records->lend([&](value_id id, const auto& record) { point(id, record); });
    if (!stale_.empty()) bind_stale_tasks([](size_t /*index*/) { return true; });
    return records;
}

void bound_plan::fill_outputs(bool are_idle) {
    for (const size_t index : output_fillers_) {
        const std::vector<task::fill>& fills = plan_->tasks[index].fills;
        const auto is_on_host = [&](const task::fill& fill) { return buffers_[fill.target]->host != nullptr; };
        is_filled_[index] = are_idle && std::all_of(fills.begin(), fills.end(), is_on_host);
        if (!is_filled_[index]) continue;
        for (const task::fill& fill : fills)
            fill_with(fill.pattern, static_cast<char*>(buffers_[fill.target]->host), fill.bytes);
    }
}

void bound_plan::detach(const memory& attached) {
    for (const std::vector<value_id>* ids : {&plan_->inputs, &plan_->outputs}) {
        for (const value_id id : *ids) {
            if (buffers_[id] == attached.buffer()) buffers_[id].reset();
        }
    }
}

void bound_plan::set_parameter(const std::string& node, const std::string& name, const std::string& bytes) {
    for (bound_task& item : tasks_) item.set_parameter(node, name, bytes);
}

} // namespace clgraft::core

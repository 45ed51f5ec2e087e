#include "runtime/bound_task.hpp"

#include "ir/errors.hpp"
#include "runtime/check/guess_check.hpp"
#include "runtime/read_buffer.hpp"

namespace clgraft::core {

bound_task::bound_task(const task& planned, const plan& owner, const std::vector<device_slot*>& devices,
                       driver::stream& queue)
    : task_(&planned), queue_(&queue), has_fills_(!planned.fills.empty()),
      observer_(devices[planned.device]->observer) {
    if (planned.has_guess) {
        checks_ = std::make_unique<check_state>(
            check_state{devices[planned.device]->device.get(), inputs_with_settings(planned, owner)});
    }
    with_node(planned.nodes.front(), [&] {
        if (const auto* call = std::get_if<host_call>(&planned.work)) {
            operator_ = std::make_unique<operator_caller>(call->implementation, call->descriptor, call->input_layouts,
                                                          devices[planned.device]->device->facts.backend);
            operator_->prepare(queue.native);
        } else if (std::holds_alternative<transfer>(planned.work)) {
            source_queue_ = devices[owner.values[planned.inputs.front()].device]->device->open_stream(nullptr, false);
            copied_ = &owner.values[planned.outputs.front()];
        } else if (const auto& launch = std::get<kernel_launch>(planned.work); !launch.is_empty()) {
            size_ = launch.size;
            kernel_ = launch.module->create_kernel(launch.entry_point);
            if (launch.may_be_chained) kernel_->allow_chaining();
            for (size_t i = 0; i < launch.arguments.size(); ++i) set_planned(i);
        }
    });
}

void bound_task::set_planned(size_t position) {
    const kernel_launch::argument& argument = std::get<kernel_launch>(task_->work).arguments[position];
    if (const auto* scalar = std::get_if<std::string>(&argument)) kernel_->set_scalar(position, *scalar);
    if (const auto* local = std::get_if<kernel_launch::local_memory>(&argument))
        kernel_->set_local(position, local->bytes);
    if (const auto* mode = std::get_if<sampler_mode>(&argument)) kernel_->set_sampler(position, *mode);
}

void bound_task::resize(const resizing::launch& changed) {
    if (!kernel_) return;
    size_ = std::get<kernel_launch>(task_->work).size;
    for (const resizing::launch::argument& argument : changed.arguments) set_planned(argument.position);
}

void bound_task::bind(const buffer_table& buffers) {
    if (!kernel_) return;
    const auto& launch = std::get<kernel_launch>(task_->work);
    for (size_t i = 0; i < launch.arguments.size(); ++i) {
        const auto* id = std::get_if<value_id>(&launch.arguments[i]);
        if (id != nullptr && !launch.images.contains(i)) kernel_->set_buffer(i, *buffers[*id]);
    }
    for (const auto& image : launch.images) {
        driver::image_view view = image.second;
        // A check poisons the outputs.
        view.loads = view.loads || task_->details;
        const driver::buffer& tensor = *buffers[std::get<value_id>(launch.arguments[image.first])];
        with_node(task_->nodes.front(), [&] { kernel_->set_image(image.first, tensor, view); });
    }
}

void bound_task::set_parameter(const std::string& node, const std::string& name, const std::string& bytes) {
    if (!kernel_) return;
    const auto& launch = std::get<kernel_launch>(task_->work);
    for (const parameter_binding& binding : launch.parameters) {
        if (binding.node != node || binding.name != name) continue;
        std::string passed = binding.as_passed(bytes);
        if (binding.member) {
            std::string& whole =
                changed_values_.try_emplace(binding.argument, std::get<std::string>(launch.arguments[binding.argument]))
                    .first->second;
            passed = whole.replace(binding.offset, passed.size(), passed);
        }
        kernel_->set_scalar(binding.argument, passed);
        if (checks_) checks_->scalars[binding.argument] = passed;
    }
}

void bound_task::confirm_guess(const buffer_table& buffers) {
    constexpr size_t max_remembered = 1024;
    for (const auto& [position, bytes] : checks_->small_inputs) {
        const auto id = std::get<value_id>(std::get<kernel_launch>(task_->work).arguments[position]);
        checks_->scalars[position] = read_buffer<std::string>(*queue_, *buffers[id], bytes);
    }
    if (checks_->confirmed.contains(checks_->scalars)) return;
    try {
        with_node(task_->nodes.front(), [&] { check_guess(*task_, *this, *checks_->device, buffers); });
    } catch (...) {
        bind(buffers);
        throw;
    }
    bind(buffers);
    if (checks_->confirmed.size() == max_remembered) checks_->confirmed.clear();
    checks_->confirmed.insert(checks_->scalars);
}

void bound_task::start(const buffer_table& buffers, task_timing* timing, bool with_fills) try {
    if (observer_ == nullptr) return submit(buffers, timing, with_fills);
    const std::lock_guard lock(observer_->mutex);
    // Waiting for earlier work is not this node's time.
    queue_->finish();
    observer_->callback(observer_->user_data, task_->label().c_str());
    const auto end = [](launch_observer* observer) { observer->callback(observer->user_data, nullptr); };
    const std::unique_ptr<launch_observer, decltype(end)> until_end(observer_, end);
    submit(buffers, timing, with_fills);
    queue_->finish();
} catch (const error&) {
    with_node(task_->nodes.front(), [] { throw; });
}

void bound_task::submit(const buffer_table& buffers, task_timing* timing, bool with_fills) {
    const bool on_host = operator_ || source_queue_;
    const bool needs_markers = timing != nullptr && (on_host || with_fills);
    if (needs_markers) timing->first = queue_->record(true);
    if (with_fills) {
        for (const task::fill& fill : task_->fills) {
            driver::buffer& target = *buffers[fill.target];
            if (!fill.source) queue_->fill(target, fill.pattern, fill.bytes);
            if (fill.source && buffers[*fill.source].get() != &target)
                queue_->copy(target, *buffers[*fill.source], fill.bytes);
        }
    }
    if (kernel_) {
        auto launched = queue_->launch(*kernel_, size_, timing != nullptr && !needs_markers);
        if (launched) timing->last = std::move(launched);
    }
    if (on_host) run_on_host(buffers);
    if (needs_markers) timing->last = queue_->record(true);
}

void bound_task::run_on_host(const buffer_table& buffers) {
    if (operator_) {
        std::vector<void*> natives;
        for (const value_id id : task_->inputs) natives.push_back(buffers[id]->native);
        for (const value_id id : task_->outputs) natives.push_back(buffers[id]->native);
        queue_->release_held();
        operator_->execute(natives);
        return;
    }
    // Every path from the source's device to this one has a wait on the host, so the source is ready.
    const size_t bytes = copied_->bytes;
    if (bytes == 0) return;
    with_mapped(*source_queue_, *buffers[task_->inputs.front()], bytes, false, [&](std::span<std::byte> mapped) {
        queue_->write(*buffers[task_->outputs.front()], mapped.data(), bytes);
    });
}

} // namespace clgraft::core

#include "runtime/staging.hpp"

namespace clgraft::core {
namespace {

/// CUDA's pointers may be to any element, but its kernels load 16 bytes at once. They get a copy of such a memory.
bool is_misaligned(const memory& used) {
    return used.owner()->primary().device->facts.backend == backend::cuda && used.buffer()->bytes != 0 &&
           used.buffer()->region.start % 16 != 0;
}

/// For each pair of memories that are not one. `stand_ins` is one of the two lists, and `used` gets those of its
/// memories.
void copy_each(driver::stream& queue, const staging::memory_list& targets, const staging::memory_list& sources,
               const staging::memory_list& stand_ins, staging::memory_list& used) {
    for (size_t i = 0; i < targets.size(); ++i) {
        if (targets[i] == sources[i]) continue;
        const size_t bytes = used.emplace_back(stand_ins[i])->get_layout().bytes();
        if (bytes != 0) queue.copy(*targets[i]->buffer(), *sources[i]->buffer(), bytes);
    }
}

} // namespace

staging::memory_list staging::choose_sources() {
    memory_list sources = inputs_;
    for (size_t i = 0; i < sources.size(); ++i) {
        if (!is_misaligned(*sources[i])) continue;
        std::shared_ptr<memory>& copy = aligned_inputs_[i];
        if (!copy || copy->get_layout() != sources[i]->get_layout())
            copy = memory::allocate(sources[i]->owner(), sources[i]->get_layout());
        sources[i] = copy;
    }
    return sources;
}

staging::memory_list staging::choose_targets(const memory_list& outputs, bound_plan& current,
                                             sharing_table& shares) const {
    memory_list targets = outputs;
    for (size_t i = 0; i < caller_outputs_.size(); ++i) {
        const auto input = caller_outputs_[i] ? std::ranges::find(inputs_, targets[i]) : inputs_.end();
        if (input == inputs_.end() && !is_misaligned(*targets[i])) continue;
        const bool is_direct = !is_misaligned(*targets[i]) && std::ranges::count(inputs_, targets[i]) == 1 &&
                               shares.between(i, static_cast<size_t>(input - inputs_.begin())) != sharing::none;
        if (!is_direct) targets[i] = current.free_output(i, outputs[i]->owner());
    }
    return targets;
}

void staging::copy_in(driver::stream& queue, const memory_list& sources, memory_list& written) const {
    copy_each(queue, sources, inputs_, sources, written);
}

void staging::copy_out(driver::stream& queue, const memory_list& targets, const memory_list& outputs,
                       memory_list& written) {
    copy_each(queue, outputs, targets, targets, written);
}

} // namespace clgraft::core

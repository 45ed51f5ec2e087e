// For a new shape, this evaluates a plan's expressions, and sets the work sizes and scalars that have changed. Buffers
// grow in steps. Masks, positions and other tables that the host makes from sizes are computed again. These still need
// a plan for each size: Resize, host operators, kernels that are checked or whose output is guessed, the number of
// matrices in a batched product, and a CUDA kernel without lws.
//
// Reshapes, transposes and slices are views of a buffer, with pitches and an offset. A kernel that cannot read such a
// view gets a copy. An output that starts from an input takes that input's buffer when nothing else reads it. Each
// operator chooses the memory order of its own result, and the keys of stored tuning results depend on that order.
//
// A carried tensor has its growing axis outermost, so a longer one starts with the bytes of a shorter one. An output
// that starts from it is given the same buffer, and its copy is skipped. No plan knows the buffer's capacity.
#include "plan/resizing.hpp"

#include <cstring>

#include "ir/errors.hpp"
#include "plan/plan.hpp"

namespace clgraft::core {
namespace {

/// The sizes in bytes that follow from the values' layouts.
void measure_again(plan& target) {
    for (task& item : target.tasks) {
        for (task::fill& fill : item.fills) fill.bytes = target.values[fill.source.value_or(fill.target)].bytes;
    }
    std::vector<schedule::buffer>& buffers = target.schedule.buffers;
    for (schedule::buffer& buffer : buffers) buffer.bytes = 0;
    for (value_id id = 0; id < target.values.size(); ++id) {
        const size_t buffer = target.schedule.buffer_of[id];
        if (buffer != schedule::no_buffer)
            buffers[buffer].bytes = std::max(buffers[buffer].bytes, target.values[id].bytes);
    }
}

} // namespace

void resizing::dependents::add(size_t item, const dim_list& sizes) {
    for (const dim& size : sizes) {
        if (!size.is_fixed()) by_slot_[size.slot()].push_back(item);
    }
}

std::vector<size_t> resizing::dependents::changed(const size_values& values, const size_values& before) const {
    std::vector<size_t> items;
    for (const auto& [slot, users] : by_slot_) {
        if (before.empty() || values[slot] != before[slot]) items.insert(items.end(), users.begin(), users.end());
    }
    std::ranges::sort(items);
    items.erase(std::unique(items.begin(), items.end()), items.end());
    return items;
}

void resizing::add_launch(size_t task, const kernel_call& call) {
    launch added{task, call.gws, call.global_offset};
    for (size_t i = 0; i < call.arguments.size(); ++i) {
        for (const call_argument& given : call.arguments[i].values()) {
            const bool is_integer = given.is_scalar() && !is_floating(scalar_type(given.kind));
            if (!given.size.is_fixed() && (is_integer || given.kind == argument_kind::local_bytes))
                added.arguments.push_back({i, given.kind, given.size, given.offset});
        }
    }
    if (added.gws.is_fixed() && added.global_offset.is_fixed() && added.arguments.empty()) return;
    changing_launches_.add(launches_.size(), added.gws);
    changing_launches_.add(launches_.size(), added.global_offset);
    for (const launch::argument& argument : added.arguments) changing_launches_.add(launches_.size(), {argument.size});
    launches_.push_back(std::move(added));
}

void resizing::add_values(const graph& lowered, const plan& made) {
    std::vector<bool> is_used(lowered.values.size());
    const auto use = [&](const value_list& ids) {
        for (const value_id id : ids) is_used[id] = true;
    };
    use(made.inputs);
    use(made.outputs);
    for (const task& item : made.tasks) {
        use(item.inputs);
        use(item.outputs);
    }
    std::vector<bool> is_needed = is_used;
    for (value_id id = lowered.values.size(); id-- > 0;) {
        const value& next = lowered.values[id];
        if (is_used[id] && !next.layout.is_fixed()) {
            for (const dim_list* sizes : {&next.layout.shape, &next.layout.padding.lower, &next.layout.padding.upper})
                changing_layouts_.add(layouts_.size(), *sizes);
            layouts_.emplace_back(id, next.layout);
        }
        if (!is_needed[id] || !next.recipe) continue;
        steps_.push_back({id, next.layout, next.recipe, is_used[id]});
        for (const value_id operand : next.recipe->operands) is_needed[operand] = true;
    }
    std::ranges::reverse(steps_);
}

table_values resizing::compute_tables(const plan& target, const size_values& values) const {
    std::map<value_id, constant_ptr> computed;
    table_values tables;
    for (const step& next : steps_) {
        constant_list operands;
        for (const value_id id : next.recipe->operands)
            operands.push_back(computed.contains(id) ? computed.at(id) : target.values[id].data);
        const layout result(next.layout.data_type, next.layout.shape.at(values));
        const constant_ptr made = computed[next.id] = with_node(target.values[next.id].name, [&] {
            return next.recipe->compute(operands, result, next.recipe->sizes.at(values));
        });
        if (next.is_table) tables.emplace_back(next.id, made);
    }
    return tables;
}

std::vector<const resizing::launch*> resizing::apply(plan& target, const size_values& values,
                                                     const size_values& before) const {
    for (const size_t index : changing_layouts_.changed(values, before)) {
        const auto& [id, described] = layouts_[index];
        planned_value& resized = target.values[id];
        described.resize(resized.layout, values);
        resized.bytes = resized.layout.bytes();
    }
    for (size_t i = 0; i < target.inputs.size(); ++i) target.input_layouts[i] = target.values[target.inputs[i]].layout;
    std::vector<const launch*> changed;
    for (const size_t index : changing_launches_.changed(values, before)) {
        const launch& sized = *changed.emplace_back(&launches_[index]);
        auto& work = std::get<kernel_launch>(target.tasks[sized.task].work);
        for (size_t i = 0; i < sized.gws.size(); ++i)
            work.size.global.at(i) = static_cast<size_t>(sized.gws[i].at(values));
        for (size_t i = 0; i < sized.global_offset.size(); ++i)
            work.size.offset.at(i) = static_cast<size_t>(sized.global_offset[i].at(values));
        for (const auto& [position, kind, size, offset] : sized.arguments) {
            if (auto* bytes = std::get_if<std::string>(&work.arguments[position])) {
                // The guards keep it within its type.
                const int64_t value = size.at(values);
                static_assert(std::endian::native == std::endian::little);
                std::memcpy(&(*bytes)[offset], &value, size_of(scalar_type(kind)));
            } else {
                work.arguments[position] = kernel_launch::local_memory{static_cast<size_t>(size.at(values))};
            }
        }
    }
    measure_again(target);
    std::map<std::pair<std::vector<int64_t>, int64_t>, std::shared_ptr<const std::vector<std::string>>> listed;
    for (const auto& [choice, gws, limit] : local_sizes_) {
        auto& options = listed[{gws.at(values), limit}];
        if (!options)
            options = std::make_shared<const std::vector<std::string>>(local_size_options(gws.at(values), limit));
        target.choices[choice].options = options;
    }
    return changed;
}

} // namespace clgraft::core

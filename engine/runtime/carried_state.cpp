#include "runtime/carried_state.hpp"

#include "ir/errors.hpp"
#include "ir/layouts.hpp"

namespace clgraft::core {
namespace {

void copy_elements(memory& source, memory& target) {
    const blob values = read_elements(source);
    target.write(values.data(), values.size());
}

} // namespace

carried_state::carried_state(const program& compiled, memory_list& inputs)
    : program_(compiled), inputs_(inputs), is_input_(inputs.size()), is_output_(compiled.topology().outputs.size()) {
    for (const carried_tensor& described : compiled.carried()) {
        slots_.push_back({&described});
        is_input_[described.input] = true;
        is_output_[described.output] = true;
    }
    start();
}

bool carried_state::overwrites(const slot& item, const memory& next, const memory& before, bool has_overwrite) {
    return next.buffer() == before.buffer() &&
           (has_overwrite || item.is_exposed || next.get_layout().bytes() <= before.get_layout().bytes());
}

void carried_state::start() {
    if (std::ranges::none_of(slots_, &slot::is_fresh)) return;
    named_sizes dimensions;
    const auto bind = [&](size_t index) {
        const layout& declared = program_.input(index).declared_input.value();
        for (size_t axis = 0; inputs_[index] && axis < declared.rank(); ++axis) {
            if (const auto name = dimension_name(declared.shape[axis]))
                dimensions.emplace(*name, inputs_[index]->get_layout().shape[axis].value());
        }
    };
    for (size_t index = 0; index < inputs_.size(); ++index) {
        if (!is_input_[index]) bind(index);
    }
    for (const slot& item : slots_) {
        if (!item.is_fresh) bind(item.described->input);
    }
    for (const slot& item : slots_) {
        if (!item.is_fresh) continue;
        layout wanted;
        try {
            wanted = resolve_layout(item.described->start, {&dimensions}).value();
        } catch (const error&) {
            // An input that it follows may yet be set.
            now(item).reset();
            continue;
        }
        if (!now(item) || now(item)->get_layout() != wanted) now(item) = memory::allocate(program_.owner(), wanted);
    }
}

void carried_state::settle() {
    const std::shared_ptr<run_end> end = std::move(unsettled_);
    std::exception_ptr fault;
    const bool was_thrown = end && end->was_thrown();
    try {
        if (end) end->wait();
    } catch (const error&) {
        fault = std::current_exception();
    }
    for (slot& item : slots_) {
        const std::shared_ptr<memory> before = std::move(item.before);
        if (!before || !fault) continue;
        item.is_lost = !item.was_fresh && overwrites(item, *now(item), *before, end->has_overwrite());
        item.is_fresh = item.was_fresh;
        item.spare.reset();
        now(item) = item.is_lost || item.is_fresh ? nullptr : before;
    }
    if (fault) start();
    if (fault && !was_thrown) std::rethrow_exception(fault);
}

void carried_state::require_all() const {
    for (const slot& item : slots_) {
        if (now(item)) continue;
        with_node(program_.input(item.described->input).id, [&] {
            if (item.is_lost) refuse("a run that failed has changed this carried tensor in place; reset it, or set it");
            fail(status::attribute_not_set,
                 "this carried tensor starts as {}, and no input that is set has those sizes; set it, or an input that "
                 "has them",
                 to_string(item.described->start));
        });
    }
}

void carried_state::await_latest_run() {
    settle();
    for (const slot& item : slots_) {
        if (const auto writer = now(item) ? now(item)->writer() : nullptr) writer->wait();
    }
}

void carried_state::reset() {
    unsettled_.reset();
    for (slot& item : slots_) {
        item = {item.described};
        now(item).reset();
    }
    start();
}

int64_t carried_state::length() {
    await_latest_run();
    for (const slot& item : slots_) {
        if (item.is_lost) require_all();
        if (item.described->axis && now(item)) return now(item)->get_layout().shape[*item.described->axis].value();
    }
    return 0;
}

void carried_state::cut(int64_t length) {
    if (length == 0) return reset();
    await_latest_run();
    require_all();
    if (empty()) refuse("the program carries no tensor");
    for (const slot& item : slots_) {
        with_node(program_.input(item.described->input).id, [&] {
            if (!item.described->axis) refuse("this carried tensor does not grow, so it cannot be cut back");
            const int64_t present = now(item)->get_layout().shape[*item.described->axis].value();
            if (length < 0 || length > present)
                refuse("it has the length {}, and cannot be cut back to {}", present, length);
        });
    }
    for (const slot& item : slots_) {
        layout shorter = now(item)->get_layout();
        shorter.shape[item.described->axis.value()] = length;
        now(item) = std::make_shared<memory>(program_.owner(), shorter, now(item)->buffer());
    }
}

std::shared_ptr<memory> carried_state::copy_of(const std::string& name) {
    std::vector<std::string> names;
    for (const slot& item : slots_) {
        names.push_back(program_.input(item.described->input).id);
        if (name != names.back() && name != program_.topology().output_names[item.described->output]) continue;
        settle();
        if (!now(item)) require_all();
        const layout& described = now(item)->get_layout();
        std::shared_ptr<memory> made = memory::allocate(program_.owner(), {described.data_type, described.shape});
        copy_elements(*now(item), *made);
        return made;
    }
    refuse("\"{}\" is not among the carried tensors, which are: {}", name, quoted_list(names));
}

void carried_state::set(size_t input, memory* values) {
    slot& item = *std::ranges::find(slots_, input, [](const slot& one) { return one.described->input; });
    std::shared_ptr<memory> made;
    if (values != nullptr) {
        layout declared = program_.input(input).declared_input.value();
        layout given(values->get_layout().data_type, values->get_layout().shape);
        const axis_order order = std::exchange(declared.order, {});
        check_input(declared, given);
        given.order = order;
        made = std::make_shared<memory>(program_.owner(), given, allocate(*item.described, given));
        copy_elements(*values, *made);
    }
    settle();
    item = {item.described, values == nullptr};
    now(item) = std::move(made);
}

std::shared_ptr<driver::buffer> carried_state::allocate(const carried_tensor& described, const layout& wanted) const {
    // A quarter more, and room for a short answer, make growing cost few copies.
    constexpr size_t least_spare_length = 256;
    driver::device& device = *program_.owner()->primary().device;
    const size_t bytes = wanted.bytes();
    if (!described.axis || bytes == 0) return device.allocate(bytes);
    const size_t step = bytes / static_cast<size_t>(wanted.shape[*described.axis].value());
    const size_t spare = std::max(bytes / 4, std::min(least_spare_length * step, size_t{16} << 20U));
    const bool has_room = (bytes + spare) * slots_.size() < device.facts.global_memory_bytes / 2 &&
                          bytes + spare <= device.facts.max_buffer_bytes;
    return device.allocate(has_room ? bytes + spare : bytes);
}

void carried_state::choose_outputs(const plan& current, sharing_table& shares, memory_list& outputs) {
    for (slot& item : slots_) {
        const planned_value& wanted = current.values[current.outputs[item.described->output]];
        const layout& given = now(item)->get_layout();
        bool fits = wanted.layout.data_type == given.data_type && wanted.layout.rank() == given.rank();
        for (size_t axis = 0; fits && axis < given.rank(); ++axis)
            fits = axis == item.described->axis || wanted.layout.shape[axis] == given.shape[axis];
        if (!fits) {
            const node& input = program_.input(item.described->input);
            with_node(input.id, [&] { check_input(input.declared_input.value(), wanted.layout); });
        }
        const sharing shared = shares.between(item.described->output, item.described->input);
        const bool in_place = shared != sharing::none;
        item.is_exposed = shared == sharing::by_user;
        std::shared_ptr<driver::buffer> storage = in_place ? now(item)->buffer() : item.spare;
        if (!storage || storage->bytes < wanted.bytes) storage = allocate(*item.described, wanted.layout);
        item.spare = in_place ? nullptr : storage;
        outputs[item.described->output] = std::make_shared<memory>(program_.owner(), wanted.layout, std::move(storage));
    }
}

void carried_state::advance(const memory_list& outputs, std::shared_ptr<run_end> end) {
    for (slot& item : slots_) {
        item.was_fresh = std::exchange(item.is_fresh, false);
        item.before = std::exchange(now(item), outputs[item.described->output]);
        if (item.spare) item.spare = item.before->buffer();
    }
    if (end && end->may_have_fault()) unsettled_ = std::move(end);
}

void carried_state::abandon(const memory_list& outputs, bool has_overwrite) {
    for (slot& item : slots_) {
        item.spare.reset();
        const std::shared_ptr<memory>& next = outputs[item.described->output];
        if (!next || !overwrites(item, *next, *now(item), has_overwrite)) continue;
        item.is_lost = !item.is_fresh;
        now(item).reset();
    }
    start();
}

} // namespace clgraft::core

#include "runtime/check/entries.hpp"

namespace clgraft::core {
namespace {

std::string parameter_name(const task& owner, const task_details::buffer& buffer) {
    if (!buffer.written_argument || !buffer.launch_argument) return {};
    const auto& launch = std::get<kernel_launch>(owner.work);
    const std::string& name = launch.module->kernels.at(launch.entry_point).parameters[*buffer.launch_argument].name;
    // The engine's own names would mean nothing to the reader.
    return name.starts_with("cg_") ? "" : name;
}

bool is_inside(const layout& described, int64_t offset) { return offset >= 0 && offset < described.padded_count(); }

/// In logical order. In the padding, it is negative or beyond the shape.
std::vector<int64_t> index_of(const layout& described, int64_t offset) {
    std::vector<int64_t> index(described.rank());
    const std::vector<int64_t> pitches = described.pitches();
    for (const int64_t outermost : described.memory_order()) {
        const auto axis = static_cast<size_t>(outermost);
        index[axis] = offset / pitches[axis] - described.padding.before(axis);
        offset %= pitches[axis];
    }
    return index;
}

std::string describe_place(const layout& described, int64_t offset) {
    if (!is_inside(described, offset)) return fmt::format("offset {}", offset);
    const std::string index = to_string(expr_list(index_of(described, offset)));
    return described.rank() == 1 && described.is_dense() ? index : fmt::format("{} (offset {})", index, offset);
}

} // namespace

std::string describe_buffer(const task& owner, const task_details::buffer& buffer) {
    std::string text;
    if (buffer.written_argument) {
        const std::string name = parameter_name(owner, buffer);
        text = fmt::format("argument {}{}, ", *buffer.written_argument, name.empty() ? "" : " (" + name + ")");
    }
    if (buffer.use == task_details::role::scratch)
        return text + fmt::format("a scratch buffer of {} bytes", buffer.layout.bytes());
    return text + fmt::format("the {} \"{}\", {}", buffer.use == task_details::role::input ? "input" : "output",
                              buffer.tensor, to_string(buffer.layout));
}

check_entry make_entry(const task& owner, check_kind kind, const std::string& predicate) {
    return {kind, fmt::format("node \"{}\" {}", owner.label(), predicate), owner.nodes.front()};
}

check_entry make_entry(const task& owner, check_kind kind, const std::string& verb, const task_details::buffer& buffer,
                       const element_tally& elements) {
    const layout& described = buffer.layout;
    std::string where = describe_place(described, elements.first);
    where = elements.first == elements.last ? "at " + where
                                            : fmt::format("{} times, from {} to {}", elements.count, where,
                                                          describe_place(described, elements.last));
    check_entry entry = make_entry(owner, kind, fmt::format("{} {}: {}", verb, describe_buffer(owner, buffer), where));
    entry.argument = buffer.written_argument ? static_cast<int64_t>(*buffer.written_argument) : -1;
    entry.parameter = parameter_name(owner, buffer);
    entry.tensor = buffer.tensor;
    entry.offset = elements.first;
    if (is_inside(described, elements.first)) entry.index = index_of(described, elements.first);
    entry.count = elements.count;
    return entry;
}

} // namespace clgraft::core

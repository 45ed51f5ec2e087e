#include "runtime/segment_tree.hpp"

namespace clgraft::core {
namespace {

bool differs_in_sizes_alone(const std::optional<layout>& known, const memory* given) {
    if (!known || given == nullptr) return !known && given == nullptr;
    const layout& described = given->get_layout();
    return known->data_type == described.data_type && known->rank() == described.rank() &&
           known->order == described.order && known->padding == described.padding;
}

} // namespace

segment_tree::segment_tree(const program& whole) : whole_(whole), segmenter_(whole.topology()) {
    size_t place = 0;
    steps_ = steps_from(place);
}

std::vector<segment_tree::step> segment_tree::steps_from(size_t& place) {
    const std::vector<size_t>& order = segmenter_.order();
    for (std::vector<step> steps;;) {
        stage& part = stages_.emplace_back(stage{segmenter_.starting_at(place)});
        steps.push_back({&part});
        place = part.described.end;
        if (place == order.size()) return steps;
        const std::optional<loop_mark>& mark = whole_.topology().nodes[order[place]].loop;
        if (!mark) continue;
        if (mark->is_end) return steps;
        step loop{nullptr, order[place++]};
        loop.body = steps_from(place);
        loop.end = order[place++];
        steps.push_back(std::move(loop));
    }
}

segment_tree::choice segment_tree::choose(stage& part, const std::function<const memory*(const port&)>& handed) {
    const std::lock_guard lock(mutex_);
    if (part.halves.head != nullptr) return part.halves;
    const std::vector<port>& inputs = part.described.inputs;
    for (const auto& [known, compiled] : part.programs) {
        if (std::ranges::equal(known, inputs, differs_in_sizes_alone, {}, handed)) return {compiled};
    }
    std::vector<std::optional<layout>> layouts;
    for (const port& input : inputs)
        layouts.push_back(handed(input) != nullptr ? std::optional(handed(input)->get_layout()) : std::nullopt);
    auto compiled =
        std::make_shared<program>(whole_, segmenter_.topology_of(part.described, layouts), whole_.recipe().options);
    part.programs.emplace_back(std::move(layouts), compiled);
    return {compiled};
}

void segment_tree::cut(stage& part, const cut_needed& needed) {
    const std::lock_guard lock(mutex_);
    if (part.halves.head != nullptr) return;
    auto [head, tail] = segmenter_.cut(part.described, needed);
    part.halves = {nullptr, &stages_.emplace_back(stage{std::move(head)}),
                   &stages_.emplace_back(stage{std::move(tail)})};
    part.programs.clear();
}

} // namespace clgraft::core

// Branches, loops and segments. The importer makes one flat list of all nodes, those of bodies too. Every tool that
// knows nodes therefore reaches into bodies.
//
// A branch reads outer tensors through gates. A gate whose condition fails gives an absent value, and lowering leaves
// out each node that reads one. A condition is a dim or a tensor of the host's, so a branch is one more guard of the
// plan. A loop's body lies between two marks.
//
// Lowering throws values_needed for a value that it can get from the inputs. A few integers then become dimensions. For
// any other value it throws cut_needed, and this file cuts the topology before that node. Each segment is a program of
// its own, whose inputs from earlier segments have named sizes throughout. Constant nodes are repeated in each segment
// that needs them, and still fold. runtime/segment_runner walks the segments and does the work of the loops' marks.
//
// An operator whose size the data decides fills a tensor of the greatest size, and calls lowering::shorten. The runner
// reads the length, and hands on the start of the buffer.
#include "passes/segments.hpp"

#include "ir/errors.hpp"

namespace clgraft::core {
namespace {

constexpr size_t no_loop = std::numeric_limits<size_t>::max();
constexpr size_t max_loop_depth = 100;

/// Stands for a tensor of an earlier segment.
node handed_over(const node& producer, size_t output, const std::optional<layout>& given, size_t number) {
    node made{{output_name(producer.id, output)}};
    made.free_layouts = producer.free_layouts;
    if (const auto order = producer.output_orders.find(output); order != producer.output_orders.end())
        made.output_orders[0] = order->second;
    made.declared_input = given;
    for (size_t axis = 0; given && axis < given->rank(); ++axis)
        made.declared_input->shape[axis] = fmt::format("clgraft_size_{}_{}", number, axis);
    return made;
}

/// Appends a loop's members, and after the beginning of an inner one all of that.
void append_loop(std::vector<size_t>& order, const std::vector<node>& nodes,
                 std::map<size_t, std::vector<size_t>>& members, const std::map<size_t, size_t>& ends, size_t loop,
                 size_t depth) {
    for (const size_t index : members[loop]) {
        order.push_back(index);
        if (!nodes[index].loop) continue;
        with_node(nodes[index].id, [&] {
            if (!ends.contains(index)) refuse("this loop has no end");
            if (depth == max_loop_depth) refuse("loops are nested more than {} deep", max_loop_depth);
        });
        append_loop(order, nodes, members, ends, index, depth + 1);
        order.push_back(ends.at(index));
    }
}

} // namespace

bool has_loop(const checked_topology& topology) {
    return std::ranges::any_of(topology.nodes, [](const node& item) { return item.loop.has_value(); });
}

segmenter::segmenter(const checked_topology& whole) : whole_(whole), levels_(whole.nodes.size()) {
    for (size_t i = 0; i < whole.nodes.size(); ++i) {
        const node& item = whole.nodes[i];
        is_constant_.push_back(
            !item.declared_input && !item.has_effects && !item.loop &&
            !item.parameters.contains(std::string(run_number_parameter)) &&
            std::ranges::all_of(whole.sources[i], [&](const port& source) { return is_constant_[source.node]; }));
    }
    order_nodes();
    for (size_t place = 0; place < order_.size(); ++place) {
        for (const port& source : whole.sources[order_[place]]) last_use_[source] = place;
    }
    for (const port& output : whole.outputs) last_use_[output] = order_.size();
}

void segmenter::order_nodes() {
    const std::vector<node>& nodes = whole_.nodes;
    // A loop goes by its beginning. These give the loop that each node is in, and the one that its outputs are in.
    std::vector<size_t> around(nodes.size(), no_loop);
    std::vector<size_t> of_outputs(nodes.size(), no_loop);
    std::map<size_t, std::vector<size_t>> members;
    std::map<size_t, size_t> ends;
    for (size_t i = 0; i < nodes.size(); ++i) {
        if (is_constant_[i] || nodes[i].declared_input) continue;
        with_node(nodes[i].id, [&] {
            std::set<size_t> loops;
            for (const port& source : whole_.sources[i]) {
                if (is_constant_[source.node]) continue;
                loops.insert(of_outputs[source.node]);
                levels_[i] = std::max(levels_[i], levels_[source.node] + (nodes[source.node].decides_sizes ? 1 : 0));
            }
            if (loops.size() > 1) refuse("it reads tensors from both inside and outside a loop");
            of_outputs[i] = around[i] = loops.empty() ? no_loop : *loops.begin();
            const std::optional<loop_mark>& mark = nodes[i].loop;
            if (mark && !mark->is_end) of_outputs[i] = i;
            if (!mark || !mark->is_end) return members[around[i]].push_back(i);
            if (whole_.sources[i].front() != port{around[i], 0} || !ends.emplace(around[i], i).second ||
                nodes[around[i]].loop->carried_count != mark->carried_count)
                refuse("it must be the only end of the loop whose turn is its input 0, and carry as many tensors");
            of_outputs[i] = around[around[i]];
            levels_[i] = levels_[around[i]];
        });
    }
    for (auto& loop : members) std::ranges::stable_sort(loop.second, {}, [&](size_t index) { return levels_[index]; });
    append_loop(order_, nodes, members, ends, no_loop, 0);
}

segment segmenter::starting_at(size_t first) const {
    segment part{first, first};
    // Each decided size brings guards. With many in a segment, its plans would seldom be used again.
    constexpr size_t max_deciders = 2;
    const auto is_mark = [&](size_t place) { return place < order_.size() && whole_.nodes[order_[place]].loop; };
    for (std::set<size_t> deciders; part.end < order_.size() && !is_mark(part.end); ++part.end) {
        const size_t index = order_[part.end];
        for (const port& source : whole_.sources[index]) {
            if (whole_.nodes[source.node].decides_sizes) deciders.insert(source.node);
        }
        if (part.end != first && (deciders.size() > max_deciders || levels_[index] != levels_[order_[first]])) break;
    }
    part.is_last = part.end == order_.size();
    for (const port& source : is_mark(part.end) ? whole_.sources[order_[part.end]] : std::vector<port>()) {
        if (is_constant_[source.node]) part.wanted.insert(source);
    }
    return completed(std::move(part));
}

segment segmenter::completed(segment part) const {
    std::set<size_t> nodes(order_.begin() + static_cast<ptrdiff_t>(part.first),
                           order_.begin() + static_cast<ptrdiff_t>(part.end));
    part.outputs = part.is_last ? whole_.outputs : std::vector<port>();
    std::ranges::set_difference(part.wanted, part.given, std::back_inserter(part.outputs));
    std::vector<port> pending = part.outputs;
    for (const size_t index : nodes) {
        pending.insert(pending.end(), whole_.sources[index].begin(), whole_.sources[index].end());
        for (auto use = last_use_.lower_bound({index, 0}); use != last_use_.end() && use->first.node == index; ++use) {
            if (!part.is_last && use->second >= part.end) part.outputs.push_back(use->first);
        }
    }
    std::set<port> inputs;
    while (!pending.empty()) {
        const port next = pending.back();
        pending.pop_back();
        if (whole_.nodes[next.node].declared_input) continue;
        if (is_constant_[next.node] ? part.given.contains(next) : !nodes.contains(next.node)) {
            inputs.insert(next);
        } else if (nodes.insert(next.node).second) {
            pending.insert(pending.end(), whole_.sources[next.node].begin(), whole_.sources[next.node].end());
        }
    }
    part.nodes.assign(nodes.begin(), nodes.end());
    part.inputs.assign(inputs.begin(), inputs.end());
    return part;
}

std::pair<segment, segment> segmenter::cut(const segment& part, const cut_needed& needed) const {
    const size_t own = needed.node - whole_.inputs.size() - part.inputs.size();
    const size_t index = own < part.nodes.size() ? part.nodes[own] : whole_.nodes.size();
    segment head{part.first, part.first, false, part.given};
    while (head.end < part.end && order_[head.end] < index) ++head.end;
    segment tail{head.end, part.end, part.is_last, part.given, part.wanted};
    for (const size_t input : needed.inputs) {
        const port source = (own < part.nodes.size() ? whole_.sources[index] : part.outputs)[input];
        if (is_constant_[source.node] && tail.given.insert(source).second) head.wanted.insert(source);
    }
    if (head.end == head.first && head.wanted.empty()) throw error(needed.problem);
    return {completed(std::move(head)), completed(std::move(tail))};
}

checked_topology segmenter::topology_of(const segment& part, const std::vector<std::optional<layout>>& inputs) const {
    checked_topology made{.nodes = {},
                          .sources = {},
                          .inputs = {},
                          .output_names = {},
                          .outputs = {},
                          .defaults = whole_.defaults,
                          .is_segment = true,
                          .hands_on = !part.is_last};
    made.nodes.reserve(whole_.inputs.size() + inputs.size() + part.nodes.size());
    std::map<size_t, size_t> places;
    std::map<port, size_t> handed;
    const auto add = [&](node item) {
        if (item.declared_input) made.inputs.push_back(made.nodes.size());
        made.nodes.push_back(std::move(item));
        made.sources.emplace_back();
        return made.nodes.size() - 1;
    };
    const auto moved = [&](const port& source) {
        return handed.contains(source) ? port{handed.at(source), 0} : port{places.at(source.node), source.output};
    };
    for (const size_t index : whole_.inputs) places[index] = add(whole_.nodes[index]);
    for (size_t i = 0; i < inputs.size(); ++i)
        handed[part.inputs[i]] =
            add(handed_over(whole_.nodes[part.inputs[i].node], part.inputs[i].output, inputs[i], i));
    for (const size_t index : part.nodes) {
        places[index] = add(whole_.nodes[index]);
        for (const port& source : whole_.sources[index]) made.sources.back().push_back(moved(source));
    }
    for (const port& output : part.outputs) {
        made.outputs.push_back(moved(output));
        made.output_names.push_back(output_name(whole_.nodes[output.node].id, output.output));
    }
    if (part.is_last) made.output_names = whole_.output_names;
    return made;
}

} // namespace clgraft::core

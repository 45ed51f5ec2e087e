// How a graft is made and proved. formats/onnx/groups finds a group and its copies among the model's own nodes. It
// compares operators and attributes, since a group may hold operators that the formulas of the rewrites do not know.
// formats/onnx/sites then adds the bound node, and a copy of the group as its original.
//
// The originals are ordinary nodes that no output needs, so a program leaves them out and keeps no buffer for them. For
// a proof or a comparison this file makes another form of the topology, and network::sibling runs it on the same inputs
// and the same packed weights.
#include "passes/grafts.hpp"

#include "ir/errors.hpp"

namespace clgraft::core {
namespace {

template <class Action>
void for_each_pair(const std::vector<graft>& grafts, Action action) {
    for (const graft& item : grafts) {
        for (const graft_site& site : item.sites) {
            for (const graft_site::output& output : site.outputs) {
                if (!output.original.empty()) action(site, output);
            }
        }
    }
}

/// Marks all that the marked nodes read. A kernel's shape inputs count only with `for_shapes`.
std::vector<bool> with_sources(const checked_topology& topology, std::vector<bool> marks, bool for_shapes) {
    for (size_t i = marks.size(); i-- > 0;) {
        const auto& kernel = topology.nodes[i].kernel;
        const size_t count = topology.sources[i].size() - (kernel && !for_shapes ? kernel->shape_inputs : 0);
        for (size_t input = 0; marks[i] && input < count; ++input) marks[topology.sources[i][input].node] = true;
    }
    return marks;
}

/// The node behind each output's name.
std::map<std::string, size_t> index_outputs(const checked_topology& topology) {
    std::map<std::string, size_t> indices;
    for (size_t i = 0; i < topology.nodes.size(); ++i) {
        for (size_t output = 0; output < topology.nodes[i].output_count; ++output)
            indices[output_name(topology.nodes[i].id, output)] = i;
    }
    return indices;
}

} // namespace

checked_topology grafted_topology::without_originals() const {
    const std::map<std::string, size_t> indices = index_outputs(whole);
    std::vector<bool> needed(whole.nodes.size());
    for_each_pair(grafts, [&](const graft_site& site, const graft_site::output& output) {
        for (const std::string& name : {output.made, output.original}) {
            if (!indices.contains(name))
                refuse("the site \"{}\" names \"{}\", which is no node's output", site.name, name);
        }
        needed[indices.at(output.original)] = true;
    });
    needed = with_sources(whole, std::move(needed), true);
    needed.flip();
    for (const size_t input : whole.inputs) needed[input] = true;
    for (const port& output : whole.outputs) needed[output.node] = true;
    needed = with_sources(whole, std::move(needed), true);

    // The inputs come first, so that they keep their order.
    std::vector<node> nodes;
    for (const size_t input : whole.inputs) nodes.push_back(whole.nodes[input]);
    for (size_t i = 0; i < needed.size(); ++i) {
        if (needed[i] && !whole.nodes[i].declared_input) nodes.push_back(whole.nodes[i]);
    }
    return validate(std::move(nodes), whole.output_names, whole.defaults);
}

checked_topology grafted_topology::side_by_side() const {
    std::set<std::string> names;
    for_each_pair(grafts, [&](const graft_site& /*site*/, const graft_site::output& output) {
        names.insert({output.made, output.original});
    });
    return validate(whole.nodes, {names.begin(), names.end()}, whole.defaults);
}

checked_topology grafted_topology::for_proof() const {
    std::set<std::string> proved;
    for (const graft& item : grafts) {
        for (size_t i = 0; item.is_proved && i < item.sites.size(); ++i)
            proved.insert(item.sites[i].nodes.begin(), item.sites[i].nodes.end());
    }
    checked_topology both = side_by_side();
    for (node& item : both.nodes) {
        if (!item.kernel || !proved.contains(item.id)) continue;
        auto marked = std::make_shared<custom_gpu_primitive>(*item.kernel);
        for (size_t i = 0; i < marked->output_count(); ++i) marked->mark_guessed(i, std::string(proof_mark), true);
        if (!item.kernel->has_guess()) item.kernel = std::move(marked);
    }
    return both;
}

checked_topology grafted_topology::as_before() const {
    std::map<std::string, std::string> originals;
    for_each_pair(grafts, [&](const graft_site& /*site*/, const graft_site::output& output) {
        originals[output.made] = output.original;
    });
    const auto redirect = [&](std::vector<std::string>& names) {
        for (std::string& name : names) name = originals.contains(name) ? originals.at(name) : name;
    };
    std::vector<node> nodes = whole.nodes;
    for (node& item : nodes) redirect(item.input);
    std::vector<std::string> outputs = whole.output_names;
    redirect(outputs);
    return validate(std::move(nodes), std::move(outputs), whole.defaults);
}

std::map<std::string, std::pair<const graft_site*, bool>> grafted_topology::owners() const {
    const std::map<std::string, size_t> indices = index_outputs(whole);
    std::vector<bool> is_taken(whole.nodes.size());
    for (const port& output : whole.outputs) is_taken[output.node] = true;
    is_taken = with_sources(whole, std::move(is_taken), false);
    std::map<std::string, std::pair<const graft_site*, bool>> found;
    for_each_pair(grafts, [&](const graft_site& site, const graft_site::output& output) {
        for (const std::string& id : site.nodes) found[id] = {&site, false};
        for (std::vector<size_t> pending{indices.at(output.original)}; !pending.empty();) {
            const size_t index = pending.back();
            pending.pop_back();
            if (is_taken[index]) continue;
            is_taken[index] = true;
            found[whole.nodes[index].id] = {&site, true};
            for (const port& source : whole.sources[index]) pending.push_back(source.node);
        }
    });
    return found;
}

} // namespace clgraft::core

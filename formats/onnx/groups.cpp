#include "onnx/groups.hpp"

#include "ir/errors.hpp"
#include "onnx/binding.hpp"

namespace clgraft::formats::onnx {
namespace {

using core::refuse;

bool have_same_attributes(const node& a, const node& b) {
    const auto is_in = [](const auto& item, const node& other) {
        const auto& [name, own] = item;
        if (const auto found = other.attributes.find(name); found != other.attributes.end())
            return own.problem.empty() && own.value == found->second.value &&
                   own.tensor_layout == found->second.tensor_layout;
        const std::optional<attribute> implied = attribute_or_default(other, name);
        return implied && is_same_value(*implied, own.value);
    };
    return std::ranges::all_of(a.attributes, [&](const auto& item) { return is_in(item, b); }) &&
           std::ranges::all_of(b.attributes, [&](const auto& item) { return is_in(item, a); });
}

bool is_same_operator(const node& a, const node& b) {
    return a.type == b.type && a.domain == b.domain && a.overload == b.overload && a.inputs.size() == b.inputs.size() &&
           a.outputs.size() == b.outputs.size() && have_same_attributes(a, b);
}

bool commutes(const node& item) {
    static const std::set<std::string> types{"Add", "And", "Equal", "Max", "Min", "Mul", "Or", "Sum", "Xor"};
    return item.domain.empty() && item.inputs.size() == 2 && types.contains(item.type);
}

} // namespace

/// Lays a pattern over the model, node by node. Each next node touches a tensor that is already placed.
class group_finder::copy_search {
public:
    copy_search(const group_finder& finder, const group& pattern)
        : finder_(finder), nodes_(finder.source_.nodes), ends_(pattern.ends),
          inputs_(ends_.inputs.begin(), ends_.inputs.end()) {
        // The search recurses for each node.
        constexpr size_t max_nodes = 2000;
        if (pattern.nodes.size() > max_nodes) refuse("every_match takes a group of at most {} nodes", max_nodes);
        std::set<size_t> planned;
        std::set<std::string> placed;
        const auto plan_from = [&](const step& first) {
            size_t next = steps_.size();
            steps_.push_back(first);
            for (planned.insert(first.node); next < steps_.size(); ++next) {
                const node& item = nodes_[steps_[next].node];
                placed.insert(item.outputs.begin(), item.outputs.end());
                for (const std::string& name : item.inputs) {
                    if (name.empty() || inner_constant(name) != nullptr) continue;
                    placed.insert(name);
                    if (!inputs_.contains(name) && planned.insert(*finder_.writer_of(name)).second)
                        steps_.push_back({*finder_.writer_of(name), name, false});
                }
            }
        };
        plan_from({pattern.nodes.back(), {}, false});
        for (size_t known = 0; std::exchange(known, steps_.size()) != steps_.size();) {
            for (const size_t index : pattern.nodes) {
                const std::vector<std::string>& read = nodes_[index].inputs;
                const auto shared = std::ranges::find_if(
                    read, [&](const auto& name) { return !name.empty() && placed.contains(name); });
                if (shared != read.end() && !planned.contains(index)) plan_from({index, *shared, true});
            }
        }
        for (const std::string& name : ends_.outputs) {
            if (!placed.contains(name))
                refuse("every_match needs a group in one piece, and \"{}\" shares no tensor with the rest", name);
        }
    }

    /// The ends of a copy whose last node is this one.
    std::optional<onnx_group> at(size_t anchor) {
        undo_to(0);
        // The host works out shapes, and must go on doing so.
        if (finder_.kinds_[anchor] != finder_.kinds_[steps_.front().node]) return {};
        // A pattern with many symmetries could otherwise take for ever to fail.
        tries_left_ = 4096 + 64 * steps_.size();
        if (!place(0, anchor)) return {};
        onnx_group found = ends_;
        for (std::vector<std::string>* names : {&found.inputs, &found.outputs}) {
            for (std::string& name : *names) name = places_.at(name);
        }
        return found;
    }

private:
    struct step {
        size_t node = 0;
        /// The placed tensor that it writes, or that it reads.
        std::string link;
        bool reads_link = false;
    };

    const tensor* inner_constant(const std::string& name) const {
        return inputs_.contains(name) ? nullptr : finder_.constant_behind(name);
    }

    void undo_to(size_t count) {
        for (; trail_.size() > count; trail_.pop_back()) places_.erase(trail_.back());
    }

    bool unify(const std::string& own, const std::string& other) {
        if (own.empty() || other.empty()) return own == other;
        if (const tensor* wanted = inner_constant(own)) {
            const tensor* found = finder_.constant_behind(other);
            return found == wanted || (found != nullptr && found->problem.empty() && found->layout == wanted->layout &&
                                       found->values == wanted->values);
        }
        const data_type wanted_type = finder_.types_->of(own).type;
        const data_type found_type = finder_.types_->of(other).type;
        if (wanted_type != found_type && wanted_type != data_type::unset && found_type != data_type::unset)
            return false;
        const auto [known, is_new] = places_.try_emplace(own, other);
        if (is_new) trail_.push_back(own);
        return known->second == other;
    }

    /// How alike two tensors are. It tells which operand of a product is the weight, where the structure does not.
    int likeness(const std::string& own, const std::string& other) const {
        const layout a = finder_.types_->layout_of(own);
        const layout b = finder_.types_->layout_of(other);
        const auto is_single = [](const expr& size) { return size == expr(1); };
        const bool is_ranked_alike = a.source == b.source && a.rank() == b.rank();
        const bool broadcasts_alike = is_ranked_alike && std::ranges::equal(a.shape, b.shape, {}, is_single, is_single);
        return (is_ranked_alike ? 4 : 0) + (broadcasts_alike ? 2 : 0) +
               (finder_.kind_of(own) == finder_.kind_of(other) ? 1 : 0);
    }

    bool place(size_t at, size_t candidate) {
        const node& own = nodes_[steps_[at].node];
        const node& other = nodes_[candidate];
        if (finder_.is_taken_[candidate] || !is_same_operator(own, other)) return false;
        const auto same = [&](const std::string& a, const std::string& b) { return unify(a, b); };
        const auto fit = [&](size_t first) {
            return likeness(own.inputs[0], other.inputs[first]) + likeness(own.inputs[1], other.inputs[1 - first]);
        };
        const size_t straight_turn = commutes(own) && fit(1) > fit(0) ? 1 : 0;
        const size_t before = trail_.size();
        for (size_t turn = 0; turn < (commutes(own) ? 2U : 1U) && tries_left_ > 0; ++turn) {
            --tries_left_;
            const bool reads_alike = turn == straight_turn
                                         ? std::ranges::equal(own.inputs, other.inputs, same)
                                         : same(own.inputs[0], other.inputs[1]) && same(own.inputs[1], other.inputs[0]);
            if (reads_alike && std::ranges::equal(own.outputs, other.outputs, same) && place_next(at + 1)) return true;
            undo_to(before);
        }
        return false;
    }

    bool place_next(size_t at) {
        if (at == steps_.size()) return true;
        const std::string link = places_.at(steps_[at].link);
        if (!steps_[at].reads_link) return finder_.writer_of(link) != nullptr && place(at, *finder_.writer_of(link));
        const auto readers = finder_.readers_.find(link);
        return readers != finder_.readers_.end() &&
               std::ranges::any_of(readers->second, [&](size_t reader) { return place(at, reader); });
    }

    const group_finder& finder_;
    const std::vector<node>& nodes_;
    const onnx_group& ends_;
    std::set<std::string> inputs_;
    std::vector<step> steps_;
    /// For each tensor of the pattern that is placed, the model's; and those tensors in the order of their placing.
    std::unordered_map<std::string, std::string> places_;
    std::vector<std::string> trail_;
    size_t tries_left_ = 0;
};

group_finder::group_finder(const model& source)
    : source_(source), order_(in_order(source)), places_(order_.size()), kinds_(order_.size()),
      is_taken_(order_.size()), earliest_(order_.size()) {
    for (size_t place = 0; place < order_.size(); ++place) {
        const size_t index = order_[place];
        const node& item = source.nodes[index];
        places_[index] = earliest_[place] = place;
        for (const std::string& name : item.inputs) kinds_[index] = std::max(kinds_[index], kind_of(name));
        if (item.is("Shape") || item.is("Size")) kinds_[index] = std::min(kinds_[index], source_kind::shapes);
        for (const std::string& name : item.inputs) readers_[name].push_back(index);
        for (const std::string& name : item.outputs) writers_[name] = index;
        writers_.erase("");
    }
}

group_finder::source_kind group_finder::kind_of(const std::string& name) const {
    if (const size_t* writer = writer_of(name)) return kinds_[*writer];
    return name.empty() || source_.constants.contains(name) ? source_kind::constants : source_kind::data;
}

void group_finder::infer_types() {
    types_.emplace(source_);
    for (const size_t index : order_) {
        const node& item = source_.nodes[index];
        std::optional<translation> made;
        if (is_accepted(item)) made = translate_operator(item);
        types_->add(index, made ? &*made : nullptr);
    }
}

const size_t* group_finder::writer_of(const std::string& name) const {
    const auto found = writers_.find(name);
    return found != writers_.end() ? &found->second : nullptr;
}

const tensor* group_finder::constant_behind(std::string name) const {
    for (const size_t* writer = writer_of(name); writer != nullptr; writer = writer_of(name)) {
        const node& item = source_.nodes[*writer];
        if (kinds_[*writer] != source_kind::constants || !item.is("Identity") || item.inputs.empty()) return nullptr;
        name = item.inputs.front();
    }
    const auto found = source_.constants.find(name);
    return found != source_.constants.end() ? &found->second : nullptr;
}

group group_finder::between(const onnx_group& ends) const {
    if (ends.outputs.empty()) refuse("the group has no outputs");
    const std::set<std::string> inputs(ends.inputs.begin(), ends.inputs.end());
    for (const std::string& name : ends.inputs) {
        if (name.empty() || (!readers_.contains(name) && writer_of(name) == nullptr))
            refuse("the group's input \"{}\" is no tensor that the model uses", name);
    }
    std::set<std::string> read;
    std::vector<size_t> pending;
    for (const std::string& name : ends.outputs) {
        if (writer_of(name) == nullptr)
            refuse("the group's output \"{}\" is not written by any node that the model needs", name);
        if (inputs.contains(name) || !read.insert(name).second) refuse("the group names \"{}\" twice", name);
        pending.push_back(*writer_of(name));
    }
    check_acyclic(ends);

    std::set<size_t> places;
    while (!pending.empty()) {
        const size_t index = pending.back();
        pending.pop_back();
        if (!places.insert(places_[index]).second) continue;
        for (const std::string& name : source_.nodes[index].inputs) {
            read.insert(name);
            if (!inputs.contains(name) && writer_of(name) != nullptr) pending.push_back(*writer_of(name));
        }
    }
    group found{ends, {}};
    for (const size_t place : places) found.nodes.push_back(order_[place]);
    check_closed(found);
    for (const std::string& name : ends.inputs) {
        if (!read.contains(name)) refuse("the group's outputs do not depend on its input \"{}\"", name);
    }
    return found;
}

void group_finder::check_closed(const group& found) const {
    // For each tensor that follows from none of the group's inputs, an input of the model's that it follows from.
    std::map<std::string, std::string> foreign;
    std::set<std::string> own(found.ends.inputs.begin(), found.ends.inputs.end());
    const auto origin_of = [&](const std::string& name) -> std::string {
        if (name.empty() || own.contains(name) || source_.constants.contains(name)) return {};
        return writer_of(name) == nullptr ? name : foreign.contains(name) ? foreign.at(name) : "";
    };
    const auto is_foreign = [&](const std::string& name) { return !origin_of(name).empty(); };
    const auto refuse_open = [&](const std::string& name) {
        refuse("the group is not closed: it needs \"{}\", which is not among its inputs{}", name,
               name == origin_of(name) ? "" : fmt::format(" and comes from the model's input \"{}\"", origin_of(name)));
    };
    for (const size_t index : found.nodes) {
        const node& item = source_.nodes[index];
        const auto open = std::ranges::find_if(item.inputs, is_foreign);
        const bool is_own = std::ranges::any_of(item.inputs, [&](const auto& name) { return own.contains(name); });
        if (is_own && open != item.inputs.end()) refuse_open(*open);
        if (is_own) own.insert(item.outputs.begin(), item.outputs.end());
        own.erase("");
        for (size_t i = 0; open != item.inputs.end() && i < item.outputs.size(); ++i)
            foreign[item.outputs[i]] = origin_of(*open);
    }
    for (const std::string& name : found.ends.outputs) {
        if (is_foreign(name)) refuse_open(origin_of(name));
    }
}

void group_finder::check_acyclic(const onnx_group& ends) const {
    size_t earliest = order_.size();
    for (const std::string& name : ends.outputs) earliest = std::min(earliest, places_[*writer_of(name)]);
    while (earliest_[earliest] != earliest) earliest = earliest_[earliest];
    std::set<std::string> seen;
    for (const std::string& input : ends.inputs) {
        for (std::vector<std::string> pending{input}; !pending.empty();) {
            const std::string name = std::move(pending.back());
            pending.pop_back();
            if (std::ranges::count(ends.outputs, name) != 0)
                refuse("the group would make a cycle: its input \"{}\" follows from its output \"{}\"", input, name);
            const size_t* writer = writer_of(name);
            if (writer == nullptr || places_[*writer] < earliest || !seen.insert(name).second) continue;
            const auto joined = joined_inputs_.find(name);
            const std::vector<std::string>& read =
                joined != joined_inputs_.end() ? joined->second : source_.nodes[*writer].inputs;
            pending.insert(pending.end(), read.begin(), read.end());
        }
    }
}

void group_finder::take(const group& found) {
    const auto taken = std::ranges::find_if(found.nodes, [&](size_t index) { return is_taken_[index]; });
    if (taken != found.nodes.end())
        refuse("the tensor \"{}\" is in another binding's group too", source_.nodes[*taken].outputs.front());
    for (const size_t index : found.nodes) is_taken_[index] = kinds_[index] != source_kind::constants;
    for (const std::string& name : found.ends.outputs) is_taken_[*writer_of(name)] = true;
    if (found.ends.outputs.size() == 1) return;
    const size_t last = places_[found.nodes.back()];
    for (const std::string& name : found.ends.outputs) {
        joined_inputs_[name] = found.ends.inputs;
        const size_t first = places_[*writer_of(name)];
        for (size_t place = first; place <= last; ++place) earliest_[place] = std::min(earliest_[place], first);
    }
}

std::vector<group> group_finder::take_copies(const group& pattern) {
    if (!types_) infer_types();
    std::vector<group> all{pattern};
    copy_search search(*this, pattern);
    for (const size_t anchor : order_) {
        const std::optional<onnx_group> ends = search.at(anchor);
        if (!ends) continue;
        try {
            group found = between(*ends);
            take(found);
            all.push_back(std::move(found));
        } catch (const error&) {
            // It would make a cycle, so it is no site.
        }
    }
    std::ranges::sort(all, {}, [&](const group& item) { return places_[item.nodes.back()]; });
    return all;
}

} // namespace clgraft::formats::onnx

#include "onnx/sites.hpp"

#include "ir/errors.hpp"
#include "onnx/groups.hpp"
#include "json/json_values.hpp"

namespace clgraft::formats::onnx {
namespace {

using name_source = std::function<std::string(const std::string& wanted)>;

bool runs_unbound(const model& owner, node item) {
    item.bound = nullptr;
    if (!is_built_in(item)) return owner.functions.contains({item.domain, item.type, item.overload});
    return is_runtime_operator(item) || is_accepted(item);
}

/// Appends copies of these nodes to `added`, and sets the site's originals.
void copy_nodes(model& target, const std::vector<size_t>& indices, node& site, std::vector<node>& added,
                const name_source& fresh) {
    site.is_site = true;
    std::vector<node> copies;
    std::map<std::string, std::string> renamed{{"", ""}};
    for (const size_t index : indices) {
        node& copy = copies.emplace_back(target.nodes[index]);
        // Within a group, an operator that only its own binding can run keeps that.
        if (runs_unbound(target, copy) || copy.is_site) copy.bound = nullptr;
        if (copy.bound == nullptr && !runs_unbound(target, copy)) {
            if (!site.bound->is_proved) return;
            core::fail(status::unsupported,
                       "it cannot be proved, since clgraft cannot run the {} of the node \"{}\". Say \"differs\": true "
                       "to go without",
                       copy.full_type(), copy.name);
        }
        copy.name += "/original";
        copy.is_site = false;
        copy.is_original = true;
        for (std::string& name : copy.inputs) {
            if (renamed.contains(name) && std::ranges::count(site.inputs, name) == 0) name = renamed.at(name);
        }
        for (std::string& name : copy.outputs) {
            if (name.empty()) continue;
            const auto said = target.declared.find(name);
            const std::string& own = renamed[name] = fresh(name + "/original");
            if (said != target.declared.end()) target.declared[own] = said->second;
            name = own;
        }
    }
    for (const std::string& name : site.outputs) site.originals.push_back(renamed.at(name));
    std::ranges::move(copies, std::back_inserter(added));
}

void add_and_inline(model& target, std::vector<node> added) {
    std::ranges::move(added, std::back_inserter(target.nodes));
    flatten(target, [](node& item) { return item.bound != nullptr || is_built_in(item); });
}

} // namespace

void replace_groups(model& target, const std::vector<binding>& bindings, const std::set<const binding*>& left_out) {
    if (std::ranges::none_of(bindings, [](const binding& item) { return item.between.has_value(); })) return;
    std::vector<std::pair<const binding*, std::vector<group>>> found;
    group_finder finder(target);
    // A group that is pointed at goes before any copy of another.
    for (const binding& item : bindings) {
        if (item.between && !left_out.contains(&item))
            inside(item.place, [&, &ends = *item.between] {
                finder.take(found.emplace_back(&item, std::vector{finder.between(ends)}).second.front());
            });
    }
    for (auto& item : found) {
        if (item.first->every_match)
            item.second = inside(item.first->place, [&] { return finder.take_copies(item.second.front()); });
    }

    std::set<std::string> tensors = tensor_names(target);
    name_numbers numbers;
    const name_source fresh = [&](const std::string& wanted) { return numbers.claim(tensors, wanted, "#"); };
    std::vector<node> added;
    std::set<std::string> given_away;
    for (const auto& item : found) {
        for (const group& each : item.second) {
            node site{each.ends.outputs.front(), "group", each.ends.inputs, each.ends.outputs};
            site.domain = "clgraft";
            site.bound = item.first;
            inside(item.first->place, [&] { copy_nodes(target, each.nodes, site, added, fresh); });
            given_away.insert(site.outputs.begin(), site.outputs.end());
            added.push_back(std::move(site));
        }
    }
    // The group's own nodes stay as far as others read their inner tensors.
    for (node& item : target.nodes) {
        for (std::string& name : item.outputs) name = given_away.contains(name) ? fresh(name + "/unused") : name;
    }
    add_and_inline(target, std::move(added));
    tidy(target);
}

void keep_originals(model& target, typed_model& typed, bool of_all) {
    std::vector<node> added;
    for (size_t index = 0; index < target.nodes.size(); ++index) {
        node& item = target.nodes[index];
        if (item.bound == nullptr || item.is_site || item.is_original || !(of_all || item.bound->is_proved)) continue;
        inside(item.bound->place, [&] {
            copy_nodes(target, {index}, item, added,
                       [&](const std::string& wanted) { return typed.claim_name(wanted); });
        });
    }
    if (!added.empty()) add_and_inline(target, std::move(added));
}

} // namespace clgraft::formats::onnx

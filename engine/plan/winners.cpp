#include "plan/winners.hpp"

#include <ranges>

#include "ir/errors.hpp"
#include "ir/variants.hpp"

#include <bit>

namespace clgraft::core {
namespace {

/// The node as it was when an XML layer's outputs had no fill, which results of that time are stored under. Nothing if
/// that makes no difference.
std::optional<node> without_zero_fills(const node& item) {
    if (!item.kernel) return {};
    auto kernel = std::make_shared<custom_gpu_primitive>(*item.kernel);
    bool differs = false;
    for (kernel_argument& argument : kernel->kernel_arguments) {
        if (argument.fill != fill_kind::integer || argument.integer != expr(0)) continue;
        argument.fill = fill_kind::none;
        differs = true;
    }
    if (!differs) return {};
    node former = item;
    former.kernel = std::move(kernel);
    return former;
}

bool is_overruled(const selection& entry, const std::string& id, const selection& forced) {
    return !forced.empty() && std::any_of(entry.begin(), entry.end(), [&](const auto& item) {
        return forced.contains(item.first) || forced.contains(id + "." + item.first);
    });
}

using entries_of_kind = tuning_results::mapped_type;

/// The entries for one device whose keys start with this one: all of a node's, whatever their scalars.
std::vector<const tuning_entry*> entries_for(const entries_of_kind& all, const device_identity& device,
                                             const std::string& key) {
    // No key has a character that sorts after this one.
    const auto end = all.lower_bound({device, key + '~'});
    std::vector<const tuning_entry*> found;
    for (auto item = all.lower_bound({device, key}); item != end; ++item) found.push_back(&item->second);
    return found;
}

/// Adds the node's entries that the user's choices leave usable. `keys` has its key, and perhaps a former one.
void add_entries(node_results& found, const entries_of_kind& all, const device_identity& device,
                 std::vector<node_key>& keys, const selection& chosen, const std::string& id) {
    const auto is_usable = [&](const tuning_entry& entry) { return !is_overruled(entry.choices, id, chosen); };
    for (const tuning_entry* entry : entries_for(all, device, found.key)) {
        if (is_usable(*entry)) found.entries[entry->key] = entry;
    }
    if (!found.entries.empty() || keys.size() < 2) return;
    const auto stored = all.find({device, keys.back().value()});
    if (stored != all.end() && is_usable(stored->second)) found.entries[found.key] = &stored->second;
}

/// Guards a plan against the dimensions at which one of its nodes, which has no entry now, would have one.
class absence_guards {
public:
    void add(const lowering& builder, const entries_of_kind& all, const device_identity& device, const node_key& key) {
        const std::shared_ptr<trace>& sizes = builder.setup().trace;
        if (key.is_fixed()) return;
        if (sizes != trace_) guarded_.clear();
        trace_ = sizes;
        // The layers of a model mostly have equal keys.
        std::vector<node_key>& alike = guarded_[{device, key.sample()}];
        if (std::ranges::any_of(alike, [&](const node_key& other) { return key.is(other); })) return;
        alike.push_back(key);
        sizes->require([&all, device, key](const size_values& values) {
            return entries_for(all, device, key.at(values)).empty();
        });
    }

private:
    std::shared_ptr<trace> trace_;
    std::map<std::pair<device_identity, std::string>, std::vector<node_key>> guarded_;
};

/// A comparison costs several runs, and a program may have new scalars on each.
constexpr size_t max_comparisons = 4;

/// By node.
using applied_entries = std::map<std::string, const selection*>;

/// Leaves those that the plan has not followed. A built-in may have gained choices since its entry was stored. The
/// options of a user's kernel were compared only as a whole.
void drop_followed(applied_entries& applied, const std::vector<choice>& choices,
                   const std::set<std::string>& users_kernels) {
    std::map<std::string, selection> made;
    for (const choice& item : choices) {
        if (applied.contains(item.node)) made[item.node].emplace(item.name, item.chosen);
    }
    std::erase_if(applied, [&](const auto& item) {
        return users_kernels.contains(item.first) ? made[item.first] == *item.second
                                                  : std::ranges::includes(made[item.first], *item.second);
    });
}

} // namespace

selection selection_of(std::span<const choice> choices) {
    selection made;
    for (const choice& item : choices) made.emplace(item.name, item.chosen);
    return made;
}

const tuning_entry* winner_table::pick(const node_results& found, const run_scalars& run, winner_policy policy) const {
    if (found.entries.empty() || (policy == winner_policy::fixed && found.scalars.can_change())) return nullptr;
    const std::optional<std::string> key = found.scalars.key_at(found.key, run);
    if (!key) return nullptr;
    if (const auto exact = found.entries.find(*key); exact != found.entries.end()) return exact->second;
    const auto unrecorded = found.entries.find(found.key);
    if (unrecorded == found.entries.end() || !may_compare_) return nullptr;
    const std::lock_guard lock(mutex_);
    const comparisons& made = compared_[unrecorded->second];
    const auto known = made.matches.find(*key);
    const bool applies =
        known != made.matches.end() ? known->second : policy == winner_policy::presumed && made.count < max_comparisons;
    return applies ? unrecorded->second : nullptr;
}

std::vector<presumed_winner> winner_table::presumed(const std::vector<node_results>& nodes,
                                                    const run_scalars& run) const {
    std::vector<presumed_winner> result;
    for (const node_results& found : nodes) {
        if (found.picked != nullptr && pick(found, run, winner_policy::compared) != found.picked)
            result.push_back({found.node, found.picked, found.scalars.key_at(found.key, run).value_or("")});
    }
    return result;
}

void winner_table::note(const presumed_winner& tried, std::optional<bool> matches) {
    const std::lock_guard lock(mutex_);
    comparisons& made = compared_[tried.entry];
    ++made.count;
    if (matches) made.matches.emplace(tried.key, *matches);
}

bool tuned_plan::has_winners_for(const winner_table& winners, const run_scalars& run, winner_policy policy) const {
    return std::all_of(conditional.begin(), conditional.end(),
                       [&](const node_results& found) { return winners.pick(found, run, policy) == found.picked; });
}

tuned_plan make_tuned_plan(const plan_recipe& recipe, const input_shapes& shapes, const input_reader& read_input,
                           source_library& sources, const winner_table& winners, const run_scalars& run,
                           winner_policy policy) {
    if (winners.results() == nullptr) return {make_plan(recipe, shapes, read_input, sources)};
    std::vector<device_identity> devices;
    for (const plan_device& device : recipe.devices) devices.push_back(identity_of(*device.facts));
    std::set<const selection*> rejected;
    applied_entries applied;
    std::set<std::string> users_kernels;
    // By node, since lowering may start again.
    std::map<std::string, node_results> conditional;
    absence_guards absent;
    const auto advise = [&](const node& item, const lowering& builder, const value_list& seen) -> const selection* {
        // Most nodes have no entry of their kind, and are spared the work of a key.
        const auto of_kind = winners.results()->find(kind_of(item));
        if (of_kind == winners.results()->end()) return nullptr;
        applied.erase(item.id);
        conditional.erase(item.id);
        const device_identity& device = devices[builder.device_index()];
        std::vector<node_key> keys{{item, builder, seen, sources}};
        if (const std::optional<node> former = without_zero_fills(item))
            keys.emplace_back(*former, builder, seen, sources);
        const auto is_stored = [&](const node_key& key) {
            return !entries_for(of_kind->second, device, key.sample()).empty();
        };
        if (std::ranges::none_of(keys, is_stored)) {
            for (const node_key& key : keys) absent.add(builder, of_kind->second, device, key);
            return nullptr;
        }
        node_results found{item.id, keys.front().value(), {item, builder, seen, shapes.layouts.size()}};
        add_entries(found, of_kind->second, device, keys, builder.setup().choices, item.id);
        found.picked = winners.pick(found, run, policy);
        if (!found.entries.empty() && !found.scalars.empty()) conditional.emplace(item.id, found);
        if (found.picked == nullptr || rejected.contains(&found.picked->choices)) return nullptr;
        if (item.kernel) users_kernels.insert(item.id);
        return applied[item.id] = &found.picked->choices;
    };
    for (;; applied.clear()) {
        try {
            tuned_plan made{make_plan(recipe, shapes, read_input, sources, advise)};
            drop_followed(applied, made.choices, users_kernels);
            for (const auto& item : conditional) made.conditional.push_back(item.second);
            if (applied.empty()) return made;
        } catch (const error& failure) {
            if (applied.empty()) throw;
            if (const auto culprit = applied.find(failure.node()); culprit != applied.end())
                applied = applied_entries{*culprit};
        }
        for (const auto& item : applied) rejected.insert(item.second);
    }
}

} // namespace clgraft::core

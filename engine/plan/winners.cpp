#include "plan/winners.hpp"

#include "ir/errors.hpp"
#include "ir/variants.hpp"

#include <bit>

namespace clgraft::core {
namespace {

class key_writer {
public:
    explicit key_writer(const named_integers& dimensions) : dimensions_(dimensions) {}

    std::string result() const { return fields_.result().hex(); }

    template <class... Fields>
    void add(const Fields&... fields) {
        (write(fields), ...);
    }

    void add_kernel(const custom_gpu_primitive& kernel, backend kind, source_library& sources) {
        // The text of clgraft's own headers differs from release to release.
        add(sources.expand(kernel, kind, own_headers::keep)->hash.hex(), kernel.kernel_entry_point,
            kernel.cuda_entry_point);
        add(kernel.kernel_arguments, kernel.gws, kernel.lws);
        add(std::vector<expr>(kernel.constraints.begin(), kernel.constraints.end()));
        // In the order of their names, as a topology file has them.
        std::map<std::string, define> defines;
        std::map<std::string, std::vector<int64_t>> tunables;
        for (const define& item : kernel.defines) defines[item.name] = item;
        for (const tunable& item : kernel.tunables) tunables[item.name] = item.values;
        add(defines, tunables);
    }

private:
    void write(const std::string& text) { fields_.add(text); }
    void write(std::integral auto number) { fields_.add(number); }
    void write(double real) { fields_.add(std::bit_cast<uint64_t>(real)); }
    void write(data_type type) { write(to_string(type)); }
    void write(const blob& bytes) { fields_.add(digest::of(bytes.text())); }
    void write(const define& item) { item.is_expression ? add(1, expr(item.value)) : add(0, item.value); }
    void write(const attribute& value) {
        std::visit([&](const auto& held) { add(value.index(), held); }, value);
    }

    /// A dimension that the inputs do not have may still decide what the node does.
    void write(const expr& item) {
        write(to_string(item));
        for (const std::string& name : names_in(item.text())) {
            if (dimensions_.contains(name)) write(dimensions_.at(name));
        }
    }

    void write(const layout& described) {
        add(described.data_type, static_cast<int>(described.source), described.like_input, described.shape);
        add(described.order, described.padding.lower, described.padding.upper);
    }

    void write(const kernel_argument& argument) {
        // node_scalars has its value, since a run can change it.
        if (!argument.name.empty() && argument.integer.is_number()) return add(to_string(argument.kind), argument.name);
        add(to_string(argument.kind), argument.index, argument.integer, argument.real, static_cast<int>(argument.fill));
    }

    void write(const expr_list& items) { write<expr>(items); }
    void write(const axis_order& order) { write<int64_t>(order); }

    template <class Item>
    void write(const std::vector<Item>& items) {
        write(items.size());
        for (const Item& item : items) write(item);
    }

    template <class Item>
    void write(const std::map<std::string, Item>& items) {
        write(items.size());
        for (const auto& [name, item] : items) add(name, item);
    }

    const named_integers& dimensions_;
    hasher fields_;
};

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

/// A comparison costs several runs, and a program may have new scalars on each.
constexpr size_t max_comparisons = 4;

/// By node.
using applied_entries = std::map<std::string, const selection*>;

/// Leaves those that the plan has not followed.
void drop_followed(applied_entries& applied, const std::vector<choice>& choices) {
    std::map<std::string, selection> made;
    for (const choice& item : choices) {
        if (applied.contains(item.node)) made[item.node].emplace(item.name, item.chosen);
    }
    std::erase_if(applied, [&](const auto& item) { return made[item.first] == *item.second; });
}

} // namespace

const std::string& kind_of(const node& item) {
    if (!item.kernel) return item.description->kind;
    return item.kernel->kernel_entry_point.empty() ? item.kernel->cuda_entry_point : item.kernel->kernel_entry_point;
}

std::string node_key(const node& item, const lowering& builder, const value_list& inputs, source_library& sources) {
    const graph_defaults& defaults = builder.setup().defaults;
    key_writer key(builder.setup().dimensions);
    key.add(kind_of(item), to_string(builder.device().type), inputs.size());
    key.add(defaults.compute_data_type, defaults.intermediate_data_type, defaults.io_data_type);
    for (const value_id id : inputs) key.add(builder.layout_of(id), builder.known(id) != nullptr);
    if (!item.kernel) {
        key.add(item.own_attributes != nullptr ? item.own_attributes(*item.description) : item.description->attributes);
        return key.result();
    }
    const custom_gpu_primitive& kernel = *item.kernel;
    key.add(kernel.output_layouts(), kernel.input_layouts, kernel.attributes, kernel.store_hook);
    key.add_kernel(kernel, builder.device().backend, sources);
    for (const kernel_variant& variant : kernel.variants) {
        key.add(variant.name, variant.guard.empty() ? expr(1) : expr(variant.guard));
        key.add_kernel(with_variant(kernel, variant), builder.device().backend, sources);
    }
    return key.result();
}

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

tuned_plan make_tuned_plan(const plan_recipe& recipe, const std::vector<layout>& inputs, const input_reader& read_input,
                           source_library& sources, const winner_table& winners, const run_scalars& run,
                           winner_policy policy) {
    if (winners.results() == nullptr) return {make_plan(recipe, inputs, read_input, sources)};
    std::vector<device_identity> devices;
    for (const plan_device& device : recipe.devices) devices.push_back(identity_of(*device.facts));
    std::set<const selection*> rejected;
    applied_entries applied;
    // By node, since lowering may start again.
    std::map<std::string, node_results> conditional;
    const auto advise = [&](const node& item, const lowering& builder, const value_list& seen) -> const selection* {
        // Most nodes have no entry of their kind, and are spared the work of a key.
        const auto of_kind = winners.results()->find(kind_of(item));
        if (of_kind == winners.results()->end()) return nullptr;
        applied.erase(item.id);
        conditional.erase(item.id);
        const device_identity& device = devices[builder.device_index()];
        node_results found{item.id, node_key(item, builder, seen, sources), {item, builder, seen, inputs.size()}};
        for (auto next = of_kind->second.lower_bound({device, found.key}); next != of_kind->second.end(); ++next) {
            const tuning_entry& entry = next->second;
            if (entry.device != device || !entry.key.starts_with(found.key)) break;
            if (!is_overruled(entry.choices, item.id, builder.setup().choices)) found.entries[entry.key] = &entry;
        }
        if (const std::optional<node> former = found.entries.empty() ? without_zero_fills(item) : std::nullopt) {
            const auto stored = of_kind->second.find({device, node_key(*former, builder, seen, sources)});
            if (stored != of_kind->second.end() &&
                !is_overruled(stored->second.choices, item.id, builder.setup().choices))
                found.entries[found.key] = &stored->second;
        }
        found.picked = winners.pick(found, run, policy);
        if (!found.entries.empty() && !found.scalars.empty()) conditional.emplace(item.id, found);
        if (found.picked == nullptr || rejected.contains(&found.picked->choices)) return nullptr;
        return applied[item.id] = &found.picked->choices;
    };
    for (;; applied.clear()) {
        try {
            tuned_plan made{make_plan(recipe, inputs, read_input, sources, advise)};
            drop_followed(applied, made.choices);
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

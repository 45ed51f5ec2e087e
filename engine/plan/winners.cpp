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
        // A run can give a named scalar any value.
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

bool is_overruled(const selection& entry, const std::string& id, const selection& forced) {
    return !forced.empty() && std::any_of(entry.begin(), entry.end(), [&](const auto& item) {
        return forced.contains(item.first) || forced.contains(id + "." + item.first);
    });
}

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

plan make_tuned_plan(const plan_recipe& recipe, const tuning_results& results, const std::vector<layout>& inputs,
                     const input_reader& read_input, source_library& sources) {
    std::vector<device_identity> devices;
    for (const plan_device& device : recipe.devices) devices.push_back(identity_of(*device.facts));
    std::set<const selection*> rejected;
    applied_entries applied;
    const auto advise = [&](const node& item, const lowering& builder, const value_list& seen) -> const selection* {
        // Most nodes have no entry of their kind, and are spared the work of a key.
        const auto of_kind = results.find(kind_of(item));
        if (of_kind == results.end()) return nullptr;
        applied.erase(item.id);
        const auto entry =
            of_kind->second.find({devices[builder.device_index()], node_key(item, builder, seen, sources)});
        if (entry == of_kind->second.end() || rejected.contains(&entry->second) ||
            is_overruled(entry->second, item.id, builder.setup().choices)) {
            return nullptr;
        }
        return applied[item.id] = &entry->second;
    };
    for (;; applied.clear()) {
        try {
            plan made = make_plan(recipe, inputs, read_input, sources, advise);
            drop_followed(applied, made.choices);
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

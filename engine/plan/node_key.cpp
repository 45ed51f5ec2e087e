#include "plan/node_key.hpp"

#include "ir/variants.hpp"

#include <bit>

namespace clgraft::core {
namespace {

class key_writer {
public:
    key_writer(const named_sizes& dimensions, std::vector<node_key::field>& fields)
        : dimensions_(dimensions), fields_(fields) {}

    template <class... Fields>
    void add(const Fields&... fields) {
        (write(fields), ...);
    }

    void add_kernel(const custom_gpu_primitive& kernel, backend kind, source_library& sources) {
        // The text of clgraft's own headers differs from release to release.
        add(sources.expand(kernel, kind, own_headers::keep)->hash.hex(), kernel.kernel_entry_point,
            kernel.cuda_entry_point);
        add(kernel.kernel_arguments, kernel.gws, kernel.lws);
        if (!kernel.global_offset.empty()) add(std::string("global_offset"), kernel.global_offset);
        add(std::vector<expr>(kernel.constraints.begin(), kernel.constraints.end()));
        // In the order of their names, as a topology file has them.
        std::map<std::string, define> defines;
        std::map<std::string, std::vector<int64_t>> tunables;
        for (const define& item : kernel.defines) defines[item.name] = item;
        for (const tunable& item : kernel.tunables) tunables[item.name] = item.values;
        add(defines, tunables);
    }

private:
    void write(const std::string& text) { fields_.emplace_back(text); }
    void write(std::integral auto number) { write(std::to_string(number)); }
    void write(const dim& size) { size.is_fixed() ? write(size.value()) : void(fields_.emplace_back(size)); }
    void write(double real) { write(std::bit_cast<uint64_t>(real)); }
    void write(data_type type) { write(to_string(type)); }
    void write(const blob& bytes) { write(std::string(digest::of(bytes.text()).bytes())); }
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

    /// As the layout that it stands for.
    void write(const tensor_layout& described) {
        add(described.data_type, static_cast<int>(shape_source::given), 0, described.shape);
        add(described.order, described.padding.lower, described.padding.upper);
    }

    void write(const kernel_argument& argument) {
        if (argument.from_input) add(std::string("from_input"), *argument.from_input);
        if (argument.has_members()) add(argument.members);
        if (!argument.sampler.empty()) add(argument.sampler);
        // node_scalars has its value, since a run can change it.
        if (!argument.name.empty() && (argument.integer.is_number() || unsigned_literal(argument.integer)))
            return add(to_string(argument.kind), argument.name);
        add(to_string(argument.kind), argument.index, argument.integer, argument.real, static_cast<int>(argument.fill));
    }

    void write(const expr_list& items) { write<expr>(items); }
    void write(const dim_list& sizes) { write<dim>(sizes); }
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

    const named_sizes& dimensions_;
    std::vector<node_key::field>& fields_;
};

template <class NumberOf>
std::string hash_of(const std::vector<node_key::field>& fields, NumberOf number_of) {
    hasher all;
    for (const node_key::field& item : fields) {
        const auto* size = std::get_if<dim>(&item);
        size != nullptr ? all.add(number_of(*size)) : all.add(std::get<std::string>(item));
    }
    return all.result().hex();
}

} // namespace

const std::string& kind_of(const node& item) {
    if (!item.kernel) return item.description->kind;
    return item.kernel->kernel_entry_point.empty() ? item.kernel->cuda_entry_point : item.kernel->kernel_entry_point;
}

node_key::node_key(const node& item, const lowering& builder, const value_list& inputs, source_library& sources) {
    const graph_defaults& defaults = builder.setup().defaults;
    key_writer key(builder.setup().dimensions, fields_);
    key.add(kind_of(item), to_string(builder.device().type), inputs.size());
    key.add(defaults.compute_data_type, defaults.intermediate_data_type, defaults.io_data_type);
    for (const value_id id : inputs) key.add(builder.own_layout_of(id), builder.is_on_host(id));
    if (!item.kernel) {
        key.add(item.own_attributes != nullptr ? item.own_attributes(*item.description) : item.description->attributes);
        return;
    }
    const custom_gpu_primitive& kernel = *item.kernel;
    key.add(kernel.output_layouts(), kernel.input_layouts, kernel.attributes, kernel.store_hook);
    key.add_kernel(kernel, builder.device().backend, sources);
    for (const kernel_variant& variant : kernel.variants) {
        key.add(variant.name, variant.guard.empty() ? expr(1) : expr(variant.guard));
        key.add_kernel(with_variant(kernel, variant), builder.device().backend, sources);
    }
}

std::string node_key::value() const {
    return hash_of(fields_, [](const dim& size) { return size.value(); });
}

std::string node_key::sample() const {
    return hash_of(fields_, [](const dim& size) { return size.sample(); });
}

std::string node_key::at(const size_values& values) const {
    return hash_of(fields_, [&](const dim& size) { return size.at(values); });
}

bool node_key::is_fixed() const {
    return std::ranges::none_of(fields_, [](const field& item) { return std::holds_alternative<dim>(item); });
}

bool node_key::is(const node_key& other) const {
    return std::ranges::equal(fields_, other.fields_, [](const field& a, const field& b) {
        if (a.index() != b.index()) return false;
        return a.index() == 0 ? std::get<0>(a) == std::get<0>(b) : std::get<dim>(a).is(std::get<dim>(b));
    });
}

} // namespace clgraft::core

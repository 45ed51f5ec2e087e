#include "plan/node_scalars.hpp"

#include "ir/layouts.hpp"
namespace clgraft::core {

node_scalars::node_scalars(const node& item, const lowering& builder, const value_list& inputs, size_t graph_inputs)
    : item_(&item) {
    if (!item.kernel) return;
    int64_t largest = 0;
    for (const value_id id : inputs) largest = std::max(largest, builder.layout_of(id).count().value());
    for (size_t position = 0; position < inputs.size() - item.kernel->shape_inputs; ++position) {
        const value_id id = inputs[position];
        const layout described = builder.layout_of(id).value();
        if (described.count() == 0 || described.count() > max_settings) continue;
        const bool is_integer = !is_floating(described.data_type);
        if (const std::shared_ptr<const constant> data = builder.known(id)) {
            constants_.push_back(digest::of(data->values.text()));
        } else if (id < graph_inputs && may_hold_settings(described, largest)) {
            graph_inputs_.push_back(id);
        } else if (is_integer) {
            are_computed_ = true;
        } else {
            continue;
        }
        positions_.insert(position);
    }
}

std::optional<std::string> node_scalars::value_of(const kernel_argument& argument,
                                                  const parameter_values& parameters) const {
    if (const auto set = parameters.find({item_->id, argument.name}); set != parameters.end()) return set->second;
    const std::optional<number> value = fixed_value(argument);
    return value ? std::optional(encode_scalar(argument.kind, *value)) : std::nullopt;
}

std::optional<std::string> node_scalars::key_at(const std::string& node_key, const run_scalars& run) const {
    if (empty()) return node_key;
    if (are_computed_) return {};
    hasher fields;
    const auto add_named = [&](const kernel_argument& scalar) {
        if (!scalar.name.empty()) fields.add(value_of(scalar, run.parameters).value_or(""));
    };
    for_each_scalar_of(*item_->kernel, add_named);
    for (const kernel_variant& variant : item_->kernel->variants) for_each_scalar_of(variant, add_named);
    for (const digest& values : constants_) fields.add(values);
    for (const size_t index : graph_inputs_) {
        const std::optional<blob> values = run.read_input(index);
        if (!values) return {};
        fields.add(values->text());
    }
    return node_key + '-' + fields.result().hex();
}

std::vector<std::string> node_scalars::describe(const parameter_values& parameters) const {
    std::vector<std::string> texts;
    if (!has_named_arguments()) return texts;
    for_each_scalar_of(*item_->kernel, [&](kernel_argument scalar) {
        if (scalar.name.empty()) return;
        if (const std::optional<std::string> bytes = value_of(scalar, parameters)) decode_scalar(*bytes, scalar);
        std::string value = to_string(scalar.integer);
        if (is_floating(scalar_type(scalar.kind)))
            value = scalar.kind == argument_kind::f64 ? fmt::format("{}", scalar.real)
                                                      : fmt::format("{}", static_cast<float>(scalar.real));
        texts.push_back(scalar.name + '=' + value);
    });
    return texts;
}

} // namespace clgraft::core

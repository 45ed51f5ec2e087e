#include "plan/node_scalars.hpp"

#include "ir/layouts.hpp"
#include "plan/launch.hpp"

#include <cstring>

namespace clgraft::core {

void decode_scalar(const std::string& bytes, kernel_argument& target) {
    const auto as = [&](auto value) {
        std::memcpy(&value, bytes.data(), sizeof value);
        return value;
    };
    switch (target.kind) {
    case argument_kind::f32: target.real = as(float{}); break;
    case argument_kind::i32: target.integer = as(int32_t{}); break;
    case argument_kind::u32: target.integer = as(uint32_t{}); break;
    default: target.integer = as(int64_t{});
    }
}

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
    if (argument.kind == argument_kind::f32) return encode_scalar(argument.kind, argument.real);
    if (argument.integer.is_number()) return encode_scalar(argument.kind, argument.integer.value());
    return {};
}

std::optional<std::string> node_scalars::key_at(const std::string& node_key, const run_scalars& run) const {
    if (empty()) return node_key;
    if (are_computed_) return {};
    hasher fields;
    const auto add_named = [&](const std::vector<kernel_argument>& arguments) {
        for (const kernel_argument& argument : arguments) {
            if (!argument.name.empty()) fields.add(value_of(argument, run.parameters).value_or(""));
        }
    };
    add_named(item_->kernel->kernel_arguments);
    for (const kernel_variant& variant : item_->kernel->variants) add_named(variant.kernel_arguments);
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
    for (kernel_argument argument : item_->kernel->kernel_arguments) {
        if (argument.name.empty()) continue;
        if (const std::optional<std::string> bytes = value_of(argument, parameters)) decode_scalar(*bytes, argument);
        const bool is_real = argument.kind == argument_kind::f32;
        texts.push_back(argument.name + '=' +
                        (is_real ? fmt::format("{}", static_cast<float>(argument.real)) : to_string(argument.integer)));
    }
    return texts;
}

} // namespace clgraft::core

// Makes a primitive kind of each operator's row, and checks nodes against it.
#include "onnx/operators/kinds.hpp"

#include "onnx/operators/call.hpp"
#include "table.hpp"

namespace clgraft::primitives {
namespace onnx {
namespace {

constexpr std::string_view prefix = "onnx.";
/// Far more than any model has, and few enough to allocate.
constexpr int64_t max_output_count = 1 << 20;

/// Before opset 9, most operators differ only by attributes and inputs, which are refused. These differ by default.
int64_t oldest_opset_of(std::string_view type) {
    if (type == "BatchNormalization" || type == "Dropout" || type == "PRelu") return 7;
    return type == "Selu" ? 6 : 1;
}

/// Removes one of the attributes that every operator has.
template <class T>
T take(checked_node& node, const std::string& name, T value) {
    if (const auto given = node.attributes.extract(name)) detail::from_attribute(name, given.mapped(), value);
    return value;
}

std::vector<const parameter*> parameters_of(const checked_node& node, bool attributes) {
    std::vector<const parameter*> found;
    for (const parameter& item : node.row->parameters) {
        if (item.exists_in(node.opset) && (item.what == parameter::role::attribute) == attributes)
            found.push_back(&item);
    }
    return found;
}

void check_attributes(const checked_node& node) {
    const std::vector<const parameter*> known = parameters_of(node, true);
    for (const auto& given : node.attributes) {
        const auto found =
            std::find_if(known.begin(), known.end(), [&](const parameter* item) { return item->name == given.first; });
        if (found == known.end()) {
            core::fail(status::unsupported, "the attribute \"{}\" is not supported; in opset {}, {} has: {}",
                       given.first, node.opset, node.row->type,
                       core::quoted_list(known, [](const parameter* item) { return item->name; }));
        }
        if (given.second.index() != (*found)->fallback.index()) {
            refuse("\"{}\" takes {}, got {}", given.first, attribute_type_name((*found)->fallback),
                   attribute_type_name(given.second));
        }
        if (!(*found)->is_implemented && given.second != (*found)->fallback)
            core::fail(status::unsupported, "the attribute \"{}\" of {} is supported only with its default value",
                       given.first, node.row->type);
    }
    for (const parameter* item : known) {
        if (item->required && !node.attributes.contains(item->name))
            core::fail(status::attribute_not_set, "{} needs the attribute \"{}\"", node.row->type, item->name);
    }
}

void place_inputs(checked_node& node, size_t present, const integers& absent) {
    const std::vector<const parameter*> known = parameters_of(node, false);
    if (!known.empty() && known.front()->what == parameter::role::any_inputs) {
        if (present == 0 || !absent.empty()) refuse("{} takes one or more inputs, none of them absent", node.row->type);
        return;
    }
    size_t skipped = 0;
    for (size_t position = 0; position < known.size(); ++position) {
        const bool is_absent = std::count(absent.begin(), absent.end(), static_cast<int64_t>(position)) != 0;
        skipped += is_absent ? 1 : 0;
        if (!is_absent && position - skipped < present) {
            node.places[known[position]->name] = position - skipped;
            if (!known[position]->is_implemented)
                core::fail(status::unsupported, "the input \"{}\" of {} is not supported", known[position]->name,
                           node.row->type);
        } else if (known[position]->required) {
            refuse("{} needs input {}, \"{}\"", node.row->type, position, known[position]->name);
        }
    }
    if (node.places.size() < present) {
        refuse("in opset {}, {} takes at most {} inputs, got {}", node.opset, node.row->type, known.size(),
               present + absent.size());
    }
    if (skipped != absent.size()) {
        refuse("absent_inputs {} must be different positions below {}", to_string(expr_list(absent)), known.size());
    }
}

node make_operator_node(const operator_row& row, const primitive& described) {
    checked_node checked{&row};
    checked.attributes.insert(described.attributes.begin(), described.attributes.end());
    if (!checked.attributes.contains("opset"))
        core::fail(status::attribute_not_set, "{} needs the attribute \"opset\"", described.kind);
    checked.opset = take(checked, "opset", int64_t{0});
    if (checked.opset < oldest_opset_of(row.type) || checked.opset > newest_onnx_opset) {
        core::fail(status::unsupported, "opset {} is not supported; for {}, the opsets are {} to {}", checked.opset,
                   row.type, oldest_opset_of(row.type), newest_onnx_opset);
    }
    const int64_t outputs = take(checked, "output_count", int64_t{1});
    checked.output_count = static_cast<size_t>(outputs);
    if (const size_t most = std::min<size_t>(row.most_outputs, max_output_count);
        outputs < 1 || checked.output_count > most) {
        refuse("{} has 1 to {} outputs, got {}", row.type, most, outputs);
    }
    place_inputs(checked, described.input.size(), take(checked, "absent_inputs", integers()));
    checked.absent_outputs = take(checked, "absent_outputs", integers());
    check_attributes(checked);

    node result{described, checked.output_count};
    result.free_layouts = true;
    result.lower = [checked](lowering& builder, const value_list& inputs) {
        value_list results = checked.row->decompose(call(checked, builder, inputs));
        if (results.size() < checked.output_count)
            refuse("it has {} outputs here, but {} are asked for", results.size(), checked.output_count);
        results.resize(checked.output_count);
        return results;
    };
    if (row.mark != nullptr) row.mark(result, checked);
    return result;
}

std::vector<field> fields_of(const operator_row& row) {
    std::vector<field> fields{{"opset", int64_t{0}, ""}, {"output_count", int64_t{1}, ""}};
    for (const char* name : {"absent_inputs", "absent_outputs"}) fields.push_back({name, integers(), ""});
    for (const parameter& item : row.parameters) {
        if (item.what == parameter::role::attribute) fields.push_back({std::string(item.name), item.fallback, ""});
    }
    return fields;
}

const std::map<std::string, primitive_kind, std::less<>>& kinds() {
    static const auto table = [] {
        std::map<std::string, primitive_kind, std::less<>> all;
        for (const auto family :
             {arithmetic_operators, control_operators, einsum_operators, indexing_operators, language_operators,
              layer_operators, quantised_layer_operators, quantiser_operators, random_operators, recurrent_operators,
              sampling_operators, selection_operators, shape_operators, signal_operators, statistic_operators}) {
            for (operator_row& made : family()) {
                const auto row = std::make_shared<const operator_row>(std::move(made));
                const auto entry = all.try_emplace(fmt::format("{}{}", prefix, row->type)).first;
                entry->second = {entry->first, "", fields_of(*row),
                                 [row](const primitive& described) { return make_operator_node(*row, described); }};
            }
        }
        return all;
    }();
    return table;
}

} // namespace
} // namespace onnx

const primitive_kind* find_onnx_kind(std::string_view name) {
    if (!name.starts_with(onnx::prefix)) return nullptr;
    const auto found = onnx::kinds().find(name);
    return found != onnx::kinds().end() ? &found->second : nullptr;
}

bool is_onnx_operator(std::string_view type) {
    return find_onnx_kind(fmt::format("{}{}", onnx::prefix, type)) != nullptr;
}

} // namespace clgraft::primitives

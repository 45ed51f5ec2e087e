// Hands a node's attributes and inputs to the primitive that is bound to it.
#include "onnx/binding.hpp"

#include "ir/errors.hpp"
#include "ir/layouts.hpp"
#include "ir/scalars.hpp"
#include "ir/text.hpp"
#include "json/json_values.hpp"

#include <clgraft/primitives/basic.hpp>

namespace clgraft::formats::onnx {
namespace {

using core::refuse;

/// Calls `action` on each identifier, and puts what it returns in its place.
template <class Action>
std::string rewrite_words(std::string_view text, Action action) {
    std::string result;
    while (!text.empty()) {
        const std::string word = core::leading_word(text);
        result += word.empty() ? std::string(1, text.front()) : action(word);
        text.remove_prefix(std::max<size_t>(word.size(), 1));
    }
    return result;
}

/// The names in attr(NAME) anywhere in the descriptor's expressions.
std::set<std::string> expression_attributes(const custom_gpu_primitive& kernel) {
    std::string all;
    const auto add_launch = [&](const auto& launch) {
        all += to_string(launch.gws) + to_string(launch.lws) + to_string(launch.global_offset) +
               fmt::format("{},", fmt::join(launch.constraints, ","));
        for (const kernel_argument& item : launch.kernel_arguments) all += to_string(item.integer) + ",";
        core::for_each_scalar_of(launch, [&](const kernel_argument& item) { all += to_string(item.integer) + ","; });
        for (const define& item : launch.defines) all += item.is_expression ? item.value + "," : "";
    };
    add_launch(kernel);
    for (const kernel_variant& variant : kernel.variants) {
        add_launch(variant);
        all += variant.guard + ",";
    }
    for (const layout& item : kernel.output_layouts()) all += to_string(item.shape);
    for (const layout& item : kernel.input_layouts) all += to_string(item.shape);
    const std::vector<std::string> words = core::names_in(all);
    std::set<std::string> names;
    for (size_t i = 1; i < words.size(); ++i) {
        if (words[i - 1] == "attr") names.insert(words[i]);
    }
    return names;
}

/// A node's attributes, and which of them have been taken.
class attribute_source {
public:
    attribute_source(const node& source, const onnx_binding& binding)
        : source_(source), taken_(binding.ignored.begin(), binding.ignored.end()) {
        for (const auto& item : binding.when) taken_.insert(item.first);
    }

    attribute for_define(const onnx_define& wanted) {
        taken_.insert(wanted.attribute);
        const std::optional<attribute> found = attribute_or_default(source_, wanted.attribute);
        if (found) return *found;
        if (!wanted.default_value) missing(wanted.attribute);
        return *wanted.default_value;
    }

    std::optional<int64_t> integer(const std::string& name) {
        const std::optional<attribute> found = scalar(name);
        if (found && !std::holds_alternative<int64_t>(*found)) mismatch(name, "an integer", *found);
        return found ? std::optional(std::get<int64_t>(*found)) : std::nullopt;
    }

    std::optional<double> real(const std::string& name) {
        const std::optional<attribute> found = scalar(name);
        if (!found) return {};
        if (const auto* value = std::get_if<double>(&*found)) return *value;
        if (!std::holds_alternative<int64_t>(*found)) mismatch(name, "a number", *found);
        const int64_t whole = std::get<int64_t>(*found);
        if (core::checked_cast<int64_t>(static_cast<float>(whole)) != whole)
            refuse("the attribute \"{}\" is {}, which a float cannot hold", name, whole);
        return static_cast<double>(whole);
    }

    [[noreturn]] void missing(const std::string& name) const {
        core::fail(status::attribute_not_set, "it has no attribute \"{}\", and there is no default; it has: {}", name,
                   core::quoted_keys(source_.attributes));
    }

    void finish() {
        for (const auto& [name, items] : items_taken_) {
            const std::optional<attribute> list = attribute_of(source_, name);
            if (list && items.size() == items_of(*list).size()) taken_.insert(name);
        }
        const std::vector<std::string> left = attributes_left(source_, taken_);
        if (left.empty()) return;
        refuse("the binding does not take the attributes {}{}. Pass each as a define, a named scalar or parameter, or "
               "attr(NAME); or list it under \"when\" or \"ignored\"",
               core::quoted_list(left), items_taken_.contains(left.front()) ? ", or not all of their items" : "");
    }

private:
    [[noreturn]] static void mismatch(const std::string& name, std::string_view expected, const attribute& found) {
        refuse("the attribute \"{}\" is taken as {}, but the node has {}", name, expected, attribute_type_name(found));
    }

    /// NAME, or of a list NAME_size or NAME_0 and so on.
    std::optional<attribute> scalar(const std::string& name) {
        if (std::optional<attribute> found = attribute_or_default(source_, name)) {
            taken_.insert(name);
            return found;
        }
        const size_t split = name.rfind('_');
        const std::string owner = name.substr(0, split);
        const std::string suffix = name.substr(split + 1);
        if (suffix != "size" && !core::is_whole_number(suffix)) return {};
        const std::optional<attribute> list = attribute_of(source_, owner);
        if (!list || !is_list(*list)) return {};
        const std::vector<attribute> items = items_of(*list);
        std::set<size_t>& taken = items_taken_[owner];
        if (suffix == "size") return static_cast<int64_t>(items.size());
        for (size_t i = 0; i < items.size(); ++i) {
            if (suffix == std::to_string(i)) return items[*taken.insert(i).first];
        }
        return {};
    }

    const node& source_;
    std::set<std::string> taken_;
    std::map<std::string, std::set<size_t>> items_taken_;
};

/// A list gets the same set of macros as the layout defines' arrays.
std::vector<define> defines_for(const onnx_define& wanted, const attribute& value) {
    const std::string text = as_source(value, wanted.attribute);
    if (!is_list(value)) return {{wanted.name, text}};
    const std::vector<attribute> items = items_of(value);
    const auto is_wide = [](const attribute& item) {
        return std::holds_alternative<int64_t>(item) && !core::checked_cast<int32_t>(std::get<int64_t>(item));
    };
    const char* integers = std::any_of(items.begin(), items.end(), is_wide) ? "long" : "int";
    const char* type = std::holds_alternative<std::vector<double>>(value) ? "float" : integers;
    std::vector<define> defines{{wanted.name, fmt::format("({} []){{ {} }}", type, text)},
                                {wanted.name + "_INIT", "{ " + text + " }"},
                                {wanted.name + "_SIZE", std::to_string(items.size())}};
    for (size_t i = 0; i < items.size(); ++i)
        defines.push_back({fmt::format("{}_{}", wanted.name, i), as_source(items[i], wanted.attribute)});
    return defines;
}

/// Returns the inputs that the kernel is handed.
std::set<size_t> give_attributes(custom_gpu_primitive& kernel, const onnx_binding& binding, attribute_source& given) {
    for (const std::string& name : expression_attributes(kernel)) {
        if (const std::optional<int64_t> value = given.integer(name)) kernel.attributes[name] = *value;
        if (!kernel.attributes.contains(name)) given.missing(name);
    }
    std::set<size_t> read;
    const auto give_scalar = [&](kernel_argument& scalar) {
        // The members of a vector or a struct take the items of a list.
        std::string name = scalar.name;
        if (name.ends_with(']') && name.find('[') != std::string::npos)
            name.replace(name.rfind('['), 1, "_").pop_back();
        if (name.empty()) return;
        if (is_floating(scalar_type(scalar.kind))) {
            scalar.real = given.real(name).value_or(scalar.real);
        } else if (const std::optional<int64_t> value = given.integer(name)) {
            scalar.integer = *value;
        }
    };
    const auto give = [&](kernel_argument& argument) {
        if (argument.kind == argument_kind::input || argument.from_input)
            read.insert(argument.from_input.value_or(argument.index));
        core::for_each_scalar(argument, give_scalar);
    };
    core::name_members(kernel);
    std::for_each(kernel.kernel_arguments.begin(), kernel.kernel_arguments.end(), give);
    for (kernel_variant& variant : kernel.variants)
        std::for_each(variant.kernel_arguments.begin(), variant.kernel_arguments.end(), give);
    for (const onnx_define& wanted : binding.defines) {
        for (define& made : defines_for(wanted, given.for_define(wanted))) kernel.defines.push_back(std::move(made));
    }
    return read;
}

/// Returns the inputs that the snippet names. Snippets share a kernel, so their macros are replaced here.
std::set<size_t> give_attributes(elementwise& snippet, const onnx_binding& binding, attribute_source& given,
                                 size_t input_count) {
    for (auto& [name, value] : snippet.parameters) value = given.real(name).value_or(value);
    std::map<std::string, std::string> macros;
    for (const onnx_define& wanted : binding.defines) {
        for (const define& made : defines_for(wanted, given.for_define(wanted))) macros[made.name] = made.value;
    }
    std::set<size_t> read;
    snippet.expression = rewrite_words(snippet.expression, [&](const std::string& word) {
        for (size_t i = 0; i < input_count; ++i) {
            if (word == (i < snippet.input_names.size() ? snippet.input_names[i] : fmt::format("x{}", i)))
                read.insert(i);
        }
        return macros.contains(word) ? macros.at(word) : word;
    });
    return read;
}

std::vector<std::string> chosen_inputs(const node& source, std::vector<size_t> positions) {
    const bool takes_all = positions.empty();
    for (size_t i = 0; takes_all && i < source.inputs.size(); ++i) positions.push_back(i);
    std::vector<std::string> inputs;
    for (const size_t position : positions) {
        if (position >= source.inputs.size() || source.inputs[position].empty()) {
            refuse("the node leaves out its input {}; list the positions that the binding takes under \"inputs\"",
                   position);
        }
        inputs.push_back(source.inputs[position]);
    }
    return inputs;
}

/// Turns a binding's nodes, of which there may be only one, into what stands for a node of the model's.
class binding_translator {
public:
    binding_translator(const onnx_binding& binding, const node& source, binding_context& context)
        : binding_(binding), source_(source), context_(context), given_(source, binding),
          inputs_(chosen_inputs(source, binding.inputs)) {
        for (size_t i = 0; i < inputs_.size(); ++i) tensors_[fmt::format("x{}", i)] = inputs_[i];
    }

    translation run() {
        for (const std::string& name : binding_.required) {
            if (!given_.real(name)) given_.missing(name);
        }
        std::vector<translation> parts;
        if (binding_.nodes.empty())
            parts.push_back(translate_part(binding_.implementation, inputs_, results_of(binding_.implementation)));
        const std::vector<std::string> results =
            binding_.results.empty() && !binding_.nodes.empty() ? results_of(binding_.nodes.back()) : binding_.results;
        for (const any_primitive& item : binding_.nodes) {
            const node_base base = base_of(item);
            parts.push_back(inside(fmt::format("the node \"{}\"", base.id),
                                   [&] { return translate_part(item, tensors_for(base.input), results); }));
            parts.back().suffix = "/" + base.id;
        }
        tensors_for(results);
        given_.finish();
        // A proof shows whether an input is missed.
        const bool may_skip = !binding_.inputs.empty() || (binding_.between && !binding_.differs);
        for (size_t i = 0; !may_skip && i < inputs_.size(); ++i) {
            if (binding_.nodes.empty() ? read_positions_.contains(i) : read_tensors_.contains(inputs_[i])) continue;
            refuse(
                "the binding does not read input {}, \"{}\". If that is right, list the positions that it takes under "
                "\"inputs\"",
                i, inputs_[i]);
        }
        translation last = std::move(parts.back());
        parts.pop_back();
        last.earlier = std::move(parts);
        return last;
    }

private:
    static node_base base_of(const any_primitive& item) {
        return std::visit(
            [](const auto& described) {
                return node_base{described.id, described.input, described.device};
            },
            item);
    }

    std::vector<std::string> results_of(const any_primitive& item) const {
        std::vector<std::string> names(output_count(item, binding_.nodes.empty() ? source_.outputs.size() : 1));
        for (size_t i = 0; i < names.size(); ++i) names[i] = core::output_name(base_of(item).id, i);
        return names;
    }

    std::vector<std::string> tensors_for(std::vector<std::string> names) const {
        for (std::string& name : names) {
            if (!tensors_.contains(name))
                refuse("\"{}\" is no input and no earlier node's output; these are: {}", name,
                       core::quoted_keys(tensors_));
            name = tensors_.at(name);
        }
        return names;
    }

    /// Which of the node's outputs the result of this name is.
    std::optional<size_t> position_of(const std::string& name, const std::vector<std::string>& results) const {
        const auto index = static_cast<size_t>(std::ranges::find(results, name) - results.begin());
        if (binding_.outputs.size() > results.size())
            refuse("\"outputs\" lists {} positions, and the implementation has {} outputs", binding_.outputs.size(),
                   results.size());
        if (binding_.outputs.empty()) return index < results.size() ? std::optional(index) : std::nullopt;
        return index < binding_.outputs.size() ? std::optional(binding_.outputs[index]) : std::nullopt;
    }

    translation translate_part(const any_primitive& described, std::vector<std::string> inputs,
                               const std::vector<std::string>& results) {
        translation made{described, std::move(inputs)};
        std::visit([](auto& item) { item.input.clear(); }, made.described);
        std::vector<std::optional<size_t>> positions;
        std::vector<std::string> outputs;
        for (const std::string& name : results_of(described)) {
            const std::optional<size_t> position = positions.emplace_back(position_of(name, results));
            const bool is_named = position && *position < source_.outputs.size() && !source_.outputs[*position].empty();
            outputs.push_back(is_named ? source_.outputs[*position] : context_.claim_name(source_.name + "/" + name));
            if (!tensors_.emplace(name, outputs.back()).second) refuse("the name \"{}\" is taken", name);
        }
        made.outputs = std::move(outputs);

        std::set<size_t> read;
        if (auto* kernel = std::get_if<custom_gpu_primitive>(&made.described)) {
            read = give_attributes(*kernel, binding_, given_);
        } else if (auto& generic = std::get<primitive>(made.described); generic.kind == elementwise::kind) {
            auto snippet = unpack<elementwise>(generic);
            read = give_attributes(snippet, binding_, given_, made.inputs.size());
            if (const auto position = positions.front(); position && snippet.data_type == data_type::unset)
                snippet.data_type = context_.type_of(source_, *position);
            generic = pack(snippet);
        } else if (!binding_.defines.empty() && binding_.nodes.empty()) {
            refuse("only a kernel or a snippet takes defines, and this is {}", generic.kind);
        } else {
            for (size_t i = 0; i < made.inputs.size(); ++i) read.insert(i);
        }
        for (const size_t position : read) {
            if (position < made.inputs.size()) read_tensors_.insert(made.inputs[position]);
        }
        read_positions_ = std::move(read);
        if (std::holds_alternative<custom_gpu_primitive>(made.described))
            context_.complete_outputs(made, source_, positions);
        return made;
    }

    const onnx_binding& binding_;
    const node& source_;
    binding_context& context_;
    attribute_source given_;
    std::vector<std::string> inputs_;
    /// The model's tensor for each name that the binding's nodes can read.
    std::map<std::string, std::string> tensors_;
    /// What the latest part reads, and what all of them do.
    std::set<size_t> read_positions_;
    std::set<std::string> read_tensors_;
};

} // namespace

binding make_binding(onnx_binding described, std::string place) {
    const bool names_nodes = !described.op_type.empty() || !described.node.empty();
    if (!names_nodes && !described.between)
        core::fail(status::attribute_not_set, "{} needs an op_type or a node, or a group under \"between\"", place);
    if (described.between && (names_nodes || !described.when.empty()))
        refuse("{} points at a group, so it takes no op_type, node or when", place);
    if (described.every_match && !described.between) refuse("{}: every_match is for a group under \"between\"", place);
    if (!std::isfinite(described.tolerance) || described.tolerance < 0)
        refuse("{}: the tolerance must be finite and above zero", place);
    if (described.differs && described.tolerance != 0) refuse("{} has both a tolerance and \"differs\"", place);
    if (described.nodes.empty() && !described.results.empty()) refuse("{} has results, but no nodes", place);
    if (std::set(described.outputs.begin(), described.outputs.end()).size() != described.outputs.size())
        refuse("{} lists a position twice under \"outputs\"", place);
    std::visit(
        [&](auto& item) {
            if (!item.input.empty())
                refuse("{}: the ONNX node gives the inputs, so the implementation names none", place);
            item.id.clear();
        },
        described.implementation);
    return {.place = std::move(place),
            .op_type = described.op_type,
            .node_name = described.node,
            .when = described.when,
            .translate =
                [described](const node& source, binding_context& context) {
                    return binding_translator(described, source, context).run();
                },
            .between = described.between,
            .every_match = described.every_match,
            .is_proved = !described.differs && (described.between || described.tolerance != 0),
            .differs = described.differs,
            .tolerance = described.tolerance};
}

} // namespace clgraft::formats::onnx

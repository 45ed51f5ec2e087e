#include "binding.hpp"
#include "ir/errors.hpp"

#include <clgraft/primitives/basic.hpp>

namespace clgraft::formats::onnx {
namespace {

using core::refuse;

std::string name_of_output(const node& source, size_t index) {
    return index < source.outputs.size() ? source.outputs[index] : "";
}

/// Gives the output the sizes that are known, and those of input 0 for the rest.
void fill_shape(layout& output, const std::vector<std::optional<expr>>& sizes) {
    output.source = shape_source::given;
    for (const std::optional<expr>& size : sizes)
        output.shape.push_back(size.value_or(fmt::format("dim(0, {})", output.rank())));
}

} // namespace

void give_notice(const onnx_options& options, const std::string& message) {
    if (options.on_notice != nullptr) options.on_notice(options.notice_user_data, message.c_str());
}

void binding_context::notice(const node& about, const std::string& message) const {
    give_notice(options_, fmt::format("node \"{}\": {}", about.name, message));
}

void binding_context::record(const node& source, const translation& made) {
    const auto* kernel = std::get_if<custom_gpu_primitive>(&made.described);
    const auto* generic = std::get_if<primitive>(&made.described);
    const auto input = [&](size_t index) {
        return index < made.inputs.size() ? facts_of(made.inputs[index]) : facts();
    };
    if (kernel != nullptr) {
        const std::vector<layout> outputs = kernel->output_layouts();
        for (size_t i = 0; i < std::min(outputs.size(), source.outputs.size()); ++i) {
            const layout& output = outputs[i];
            facts found = output.source == shape_source::given ? facts{{}, output.rank()} : input(output.like_input);
            if (output.data_type != data_type::unset) found.type = output.data_type;
            if (!source.outputs[i].empty()) facts_.set(source.outputs[i], found);
        }
    } else if (generic->kind == elementwise::kind) {
        const data_type type = unpack<elementwise>(*generic).data_type;
        facts found{type != data_type::unset ? type : input(0).type, 0};
        for (size_t i = 0; i < made.inputs.size() && found.rank; ++i)
            found.rank = input(i).rank ? std::max(found.rank, input(i).rank) : std::nullopt;
        facts_.set(source.outputs.front(), found);
    } else if (generic->kind == "onnx.Gelu") {
        facts_.set(source.outputs.front(), input(0));
    } else {
        facts_.visit(source);
    }
}

void binding_context::finish() const {
    for (const auto& item : options_.output_layouts) {
        if (given_and_found_.contains(item.first)) continue;
        refuse("an output shape is given for \"{}\", but that names no tensor, node or operator type whose binding "
               "leaves its shape open",
               item.first);
    }
}

std::string binding_context::add_constant(const std::string& wanted, tensor held) {
    const std::string name = numbers_.free_name(wanted, "#", [&](const std::string& other) {
        const auto writes = [&](const node& item) {
            return std::count(item.outputs.begin(), item.outputs.end(), other) != 0;
        };
        const auto is_named = [&](const auto& input) { return input.first == other; };
        return target_.constants.contains(other) || std::any_of(target_.nodes.begin(), target_.nodes.end(), writes) ||
               std::any_of(target_.inputs.begin(), target_.inputs.end(), is_named);
    });
    facts_.set(name, {held.layout.data_type, held.layout.rank()});
    return target_.constants.emplace(name, std::move(held)).first->first;
}

const layout* binding_context::find_given(const node& source, size_t index) {
    const layout* best = nullptr;
    for (const std::string& key : {core::output_name(source.type, index), core::output_name(source.full_type(), index),
                                   core::output_name(source.name, index), name_of_output(source, index)}) {
        if (!options_.output_layouts.contains(key)) continue;
        given_and_found_.insert(key);
        best = &options_.output_layouts.at(key);
    }
    return best;
}

void binding_context::complete_shape(layout& output, const node& source, size_t index, const facts& first) {
    const auto declared = target_.declared.find(name_of_output(source, index));
    const auto said = declared != target_.declared.end() ? declared->second.shape : std::nullopt;
    const layout* given = find_given(source, index);
    if (given != nullptr && output.data_type == data_type::unset) output.data_type = given->data_type;
    if (given != nullptr && given->source != shape_source::given) given = nullptr;
    if (said && std::count(said->begin(), said->end(), std::nullopt) == 0) {
        fill_shape(output, *said);
        if (given == nullptr || given->shape == output.shape) return;
        return notice(source, fmt::format("output {} has the model's shape {}, and not the one that was given, {}",
                                          index, to_string(output.shape), to_string(given->shape)));
    }
    if (given != nullptr) return fill_shape(output, {given->shape.begin(), given->shape.end()});

    const std::string remedy = fmt::format(
        "--layer-output {}=SIZE,SIZE,... sets it, as do output_layouts in onnx_options and output_shapes in Python",
        core::output_name(source.type, index));
    if (said && first.rank.value_or(said->size()) != said->size()) {
        core::fail(status::attribute_not_set,
                   "the model leaves sizes of output {} open, and input 0 has another rank; {}", index, remedy);
    }
    if (said || first.rank) {
        fill_shape(output, said.value_or(std::vector<std::optional<expr>>(first.rank.value_or(0))));
    } else {
        output.source = shape_source::like_input;
    }
    notice(source, fmt::format("the model does not give the shape of output {}, so it takes {} from input 0; {}", index,
                               said ? "the unknown sizes" : "it", remedy));
}

void binding_context::complete_outputs(custom_gpu_primitive& kernel, const node& source,
                                       const std::vector<std::string>& inputs) {
    const facts first = inputs.empty() ? facts() : facts_of(inputs.front());
    const layout seen = kernel.input_layouts.empty() ? layout() : kernel.input_layouts.front();
    std::vector<layout> outputs = kernel.output_layouts();
    for (size_t i = 0; i < outputs.size(); ++i) {
        layout& output = outputs[i];
        if (output.source == shape_source::like_input) continue;
        if (output.data_type == data_type::unset) output.data_type = facts_of(name_of_output(source, i)).type;
        if (output.source == shape_source::unset) complete_shape(output, source, i, first);
        if (output.source == shape_source::like_input) {
            if (output.order != seen.order || output.padding != seen.padding) {
                core::fail(status::attribute_not_set,
                           "output {} has another format than input 0, whose rank is unknown, so it needs a shape", i);
            }
            output = layout::like(0, output.data_type);
            continue;
        }
        if (output.data_type == data_type::unset) output.data_type = first.type;
        if (output.data_type == data_type::unset)
            core::fail(status::attribute_not_set, "neither the binding nor the model gives the type of output {}", i);
    }
    kernel.set_output_layouts(outputs);
}

} // namespace clgraft::formats::onnx

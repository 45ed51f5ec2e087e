#include "ir/errors.hpp"
#include "onnx/binding.hpp"
#include "onnx/operators/kinds.hpp"
#include "onnx/standard_operators.hpp"
#include "table.hpp"

#include <clgraft/primitives/basic.hpp>

namespace clgraft::formats::onnx {
namespace {

using core::refuse;

std::string name_of_output(const node& source, size_t index) {
    return index < source.outputs.size() ? source.outputs[index] : "";
}

void fill_shape(layout& output, const std::vector<std::optional<expr>>& sizes) {
    output.source = shape_source::given;
    output.shape = sizes_or_those_of_input(sizes);
}

std::string how_to_give_shape(const node& source, size_t index) {
    return fmt::format("--layer-output {}=SIZE,SIZE,... sets the shape, as do output_layouts in a binding or in "
                       "onnx_options, and output_shapes in Python",
                       core::output_name(source.type, index));
}

} // namespace

void give_notice(const onnx_options& options, const std::string& message) {
    if (options.on_notice != nullptr) options.on_notice(options.notice_user_data, message.c_str());
}

void binding_context::notice(const node& about, const std::string& message) const {
    give_notice(options_, fmt::format("node \"{}\": {}", about.name, message));
}

data_type binding_context::type_of(const node& source, size_t index) {
    if (index < source.originals.size()) return facts_of(source.originals[index]).type;
    const data_type said = facts_of(name_of_output(source, index)).type;
    if (said != data_type::unset || index != 0) return said;
    node original = source;
    original.bound = nullptr;
    if (!primitives::is_onnx_operator(original.full_type())) return data_type::unset;
    return typed_.type_given_by(original);
}

void binding_context::finish() const {
    for (const auto& item : options_.output_layouts) {
        if (given_and_found_.contains(item.first)) continue;
        refuse("an output shape is given for \"{}\", but that names no tensor, node or operator type whose binding "
               "leaves its shape open",
               item.first);
    }
}

const tensor* binding_context::constant(const std::string& name) const {
    const auto found = target_.constants.find(name);
    return found != target_.constants.end() && found->second.problem.empty() ? &found->second : nullptr;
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

bool binding_context::take_own_shape(layout& output, translation& made, const node& source, size_t index) {
    const bool has_originals = !source.originals.empty();
    if (name_of_output(source, index).empty()) return false;
    auto& kernel = std::get<custom_gpu_primitive>(made.described);
    if (!made.companion && !has_originals) {
        node original = source;
        original.bound = nullptr;
        original.name += "/shape";
        for (std::string& name : original.outputs) name = name.empty() ? "" : typed_.claim_name(original.name);
        if (!is_accepted(original)) return false;
        made.companion = std::move(original);
    }
    while (kernel.input_layouts.size() < made.inputs.size())
        kernel.input_layouts.push_back(layout::like(kernel.input_layouts.size()));
    kernel.input_layouts.push_back(layout::unshaped(data_type::unset, output.order, output.padding));
    output = layout::like(made.inputs.size(), output.data_type);
    made.inputs.push_back(made.companion ? made.companion->outputs[index] : source.originals[index]);
    ++kernel.shape_inputs;
    return true;
}

binding_context::trust binding_context::complete_shape(layout& output, translation& made, const node& source,
                                                       size_t index) {
    if (!source.originals.empty() && take_own_shape(output, made, source, index)) return trust::known;
    const auto declared = target_.declared.find(name_of_output(source, index));
    auto said = declared != target_.declared.end() ? declared->second.shape : std::nullopt;
    const layout* given = find_given(source, index);
    if (given != nullptr && output.data_type == data_type::unset) output.data_type = given->data_type;
    if (given != nullptr && given->source != shape_source::given) given = nullptr;
    const bool is_known = index == 0 && keeps_its_input_shape(source) && !made.inputs.empty() &&
                          made.inputs.front() == source.inputs.front();
    const bool is_doubtful = said && may_be_stale(*said, target_);
    if (is_doubtful && given == nullptr) {
        if (!is_known && take_own_shape(output, made, source, index)) return trust::known;
        if (!is_known) {
            fill_shape(output, *said);
            return trust::stated;
        }
        said->assign(said->size(), std::nullopt);
    }
    if (said && !is_doubtful && std::count(said->begin(), said->end(), std::nullopt) == 0) {
        fill_shape(output, *said);
        if (given == nullptr || given->shape == output.shape) return trust::known;
        notice(source, fmt::format("output {} has the model's shape {}, and not the one that was given, {}", index,
                                   to_string(output.shape), to_string(given->shape)));
        return trust::stated;
    }
    if (given != nullptr) {
        fill_shape(output, {given->shape.begin(), given->shape.end()});
        return trust::known;
    }
    if (!is_known && take_own_shape(output, made, source, index)) return trust::known;
    if (has_its_own_shape(source)) {
        core::fail(status::attribute_not_set,
                   "the model does not give the shape of output {}, and clgraft cannot work out that of this {}; {}",
                   index, source.type, how_to_give_shape(source, index));
    }

    const facts first = made.inputs.empty() ? facts() : facts_of(made.inputs.front());
    const std::optional<size_t>& rank = first.rank;
    if (said && rank.value_or(said->size()) != said->size()) {
        core::fail(status::attribute_not_set,
                   "the model leaves sizes of output {} open, and input 0 has another rank; {}", index,
                   how_to_give_shape(source, index));
    }
    if (!is_known) {
        notice(source, fmt::format("the model does not give the shape of output {}, so it takes {} from input 0, and "
                                   "checks that first; {}",
                                   index, said ? "the unknown sizes" : "it", how_to_give_shape(source, index)));
    }
    if (said || rank) {
        fill_shape(output, said.value_or(std::vector<std::optional<expr>>(rank.value_or(0))));
        return is_known ? trust::known : trust::guessed;
    }
    const std::vector<layout>& wanted = std::get<custom_gpu_primitive>(made.described).input_layouts;
    const layout seen = wanted.empty() ? layout() : wanted.front();
    if (output.order != seen.order || output.padding != seen.padding) {
        core::fail(status::attribute_not_set,
                   "output {} has another format than input 0, whose rank is unknown, so it needs a shape; {}", index,
                   how_to_give_shape(source, index));
    }
    output = layout::like(0, output.data_type);
    return is_known ? trust::known : trust::guessed;
}

void binding_context::complete_outputs(translation& made, const node& source,
                                       const std::vector<std::optional<size_t>>& positions) {
    auto& kernel = std::get<custom_gpu_primitive>(made.described);
    const data_type of_input = made.inputs.empty() ? data_type::unset : facts_of(made.inputs.front()).type;
    std::vector<layout> outputs = kernel.output_layouts();
    for (size_t i = 0; i < outputs.size(); ++i) {
        layout& output = outputs[i];
        if (const auto start = kernel.source_of(i); start && output.source == shape_source::unset)
            output = layout::like(*start, output.data_type);
        if (output.source == shape_source::like_input) continue;
        const std::optional<size_t> position = positions.empty() ? i : positions[i];
        if (!position) {
            if (output.source == shape_source::unset)
                core::fail(status::attribute_not_set, "output {} stands for none of the node's, so it needs a shape",
                           i);
        } else {
            if (output.data_type == data_type::unset)
                output.data_type = facts_of(name_of_output(source, *position)).type;
            const trust found =
                output.source == shape_source::unset ? complete_shape(output, made, source, *position) : trust::known;
            if (found != trust::known)
                kernel.mark_guessed(i, how_to_give_shape(source, *position), found == trust::stated);
            if (output.source == shape_source::like_input) continue;
            if (output.data_type == data_type::unset) output.data_type = type_of(source, *position);
        }
        if (output.data_type == data_type::unset) output.data_type = of_input;
        if (output.data_type == data_type::unset)
            core::fail(status::attribute_not_set, "neither the binding nor the model gives the type of output {}", i);
    }
    kernel.set_output_layouts(outputs);
}

} // namespace clgraft::formats::onnx

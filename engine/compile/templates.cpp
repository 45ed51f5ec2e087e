#include "compile/templates.hpp"

#include "compile/layout_defines.hpp"
#include "ir/kernel_types.hpp"

namespace clgraft::core {
namespace {

data_type type_for(const std::string& name, const kernel_heading* heading, const kernel_call& call,
                   std::span<const tensor_layout> inputs) {
    const std::vector<std::string>& names = call.descriptor.input;
    data_type of_output = data_type::unset;
    for (size_t i = 0; heading != nullptr && i < heading->parameters.size(); ++i) {
        if (!heading->mentions(i, name)) continue;
        auto input = static_cast<size_t>(std::ranges::find(names, heading->parameter_name(i)) - names.begin());
        if (!call.arguments.empty() || input == names.size()) input = inputs.size();
        if (i < call.arguments.size()) {
            const call_argument& argument = call.arguments[i];
            input = argument.kind == argument_kind::input ? argument.index : argument.from_input.value_or(input);
            if (argument.kind == argument_kind::output && of_output == data_type::unset)
                of_output = call.outputs[argument.index].data_type;
        }
        if (input < inputs.size()) return inputs[input].data_type;
    }
    if (of_output != data_type::unset) return of_output;
    return (inputs.empty() ? call.outputs.front() : inputs.front()).data_type;
}

} // namespace

bool is_templated(const kernel_heading& heading, size_t position) {
    return std::ranges::any_of(heading.parameters[position], [&](const std::string& word) {
        const bool is_define = (word.starts_with("INPUT") || word.starts_with("OUTPUT")) && word.ends_with("_TYPE");
        return is_define || word == template_name || word == heading.type_parameter;
    });
}

data_type add_tensor_types(kernel_call& call, std::span<const tensor_layout> inputs, backend kind,
                           source_library& sources) {
    custom_gpu_primitive& kernel = call.descriptor;
    const std::shared_ptr<const expanded_source> source = sources.expand(kernel, kind);
    // The engine's own kernels take their sizes as arguments.
    const std::vector<define> defines =
        call.generated ? std::vector<define>() : used_layout_defines(call, inputs, *source, kind);
    kernel.defines.insert(kernel.defines.end(), defines.begin(), defines.end());

    const bool is_cuda = kind == backend::cuda;
    std::string& entry_point =
        is_cuda && !kernel.cuda_entry_point.empty() ? kernel.cuda_entry_point : kernel.kernel_entry_point;
    const bool may_need_type = source->words.contains(template_name) && !source->macros.contains(template_name);
    const bool may_instantiate =
        is_cuda && source->words.contains("template") && entry_point.find('<') == std::string::npos;
    if (!may_need_type && !may_instantiate) return data_type::unset;
    const kernel_text text(source->text);
    const kernel_heading* heading = text.find(entry_point);
    const bool instantiates = may_instantiate && heading != nullptr && !heading->type_parameter.empty();
    if (!instantiates && !may_need_type) return data_type::unset;
    const data_type type = type_for(instantiates ? heading->type_parameter : template_name, heading, call, inputs);
    const std::string spelled = spelled_for(kind, kernel_type_name(type));
    (instantiates ? entry_point : call.template_type) += instantiates ? '<' + spelled + '>' : spelled;
    return type;
}

} // namespace clgraft::core

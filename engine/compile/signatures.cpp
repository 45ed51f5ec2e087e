#include "compile/signatures.hpp"

#include "ir/lowering.hpp"

#include "compile/templates.hpp"
#include "ir/build_options.hpp"
#include "ir/errors.hpp"
#include "ir/layouts.hpp"
#include "ir/variants.hpp"

#include <charconv>

namespace clgraft::core {
namespace {

/// One more than the highest number that the source puts after the prefix, as in INPUT2_TYPE.
size_t tensors_named(const expanded_source& source, std::string_view prefix) {
    constexpr size_t most = 256;
    size_t count = 0;
    for (auto word = source.words.lower_bound(prefix); word != source.words.end() && word->starts_with(prefix);
         ++word) {
        size_t number = most;
        std::from_chars(word->data() + prefix.size(), word->data() + word->size(), number);
        if (number < most) count = std::max(count, number + 1);
    }
    return count;
}

std::vector<tensor_layout> with_stand_ins(std::vector<layout> layouts, size_t count, const expression_scope& scope) {
    layouts.resize(std::max(layouts.size(), count));
    std::vector<tensor_layout> resolved;
    for (layout& item : layouts) {
        const bool is_missing = item.source == shape_source::unset ||
                                (item.source == shape_source::like_input && item.like_input >= scope.inputs.size());
        if (is_missing) item = {item.data_type, {1}};
        resolved.push_back(resolve_layout(item, scope, data_type::f32));
    }
    return resolved;
}

/// Gives the source the first values that the constraints allow, and returns them.
named_integers define_tunables(custom_gpu_primitive& kernel, const expression_scope& scope) {
    named_integers values;
    for (const tunable& item : kernel.tunables) {
        const auto allowed = [&](int64_t value) {
            values[item.name] = value;
            return is_satisfiable(kernel, values, scope);
        };
        if (std::none_of(item.values.begin(), item.values.end(), allowed))
            refuse("no value of the tunable \"{}\" meets all the constraints", item.name);
        kernel.defines.push_back({item.name, item.name, true});
    }
    return values;
}

/// clgraft's own headers define macros for groups, whether a kernel uses them or not, so they are left out.
kernel_text text_of(const custom_gpu_primitive& kernel, backend kind, source_library& sources) {
    kernel_text text(sources.expand(kernel, kind, own_headers::keep)->text);
    for (const define& item : kernel.defines) text.add_macro(item.value);
    for (const define& item : defines_of(kind == backend::cuda ? kernel.cuda_build_options : kernel.build_options))
        text.add_macro(item.value);
    return text;
}

/// NVRTC tells no names.
std::string cuda_parameter_name(const kernel_heading* heading, size_t position) {
    const std::string written = heading != nullptr ? heading->parameter_name(position) : "";
    if (written == "CLGRAFT_OUTPUT") return std::string(hooked_parameter);
    if (written == "CLGRAFT_FAULTS") return "clgraft_fault";
    return written.empty() || heading->parameters[position].size() < 2 ? fmt::format("arg{}", position) : written;
}

void add_what_the_text_tells(listed_kernel& listed, const kernel_text& text, backend kind, data_type narrow) {
    std::vector<driver::parameter>& parameters = listed.signature.parameters;
    const kernel_heading* heading = text.find(listed.entry_point);
    if (heading != nullptr && heading->parameters.size() != parameters.size()) heading = nullptr;
    const token_list code = text.reachable_from(listed.entry_point);
    listed.use = find_work_item_use(code, kind);
    if (kind == backend::cuda) listed.shared_array = dynamic_shared_array(code);
    for (size_t i = 0; i < parameters.size(); ++i) {
        if (kind == backend::cuda) parameters[i].name = cuda_parameter_name(heading, i);
        const bool is_widened =
            heading != nullptr && is_templated(*heading, i) && parameters[i].underlying.name.starts_with("float");
        listed.widened.push_back(is_widened ? narrow : data_type::unset);
        listed.image_calls.push_back(parameters[i].kind == driver::parameter_kind::image
                                         ? image_calls(code, parameters[i].name)
                                         : std::set<std::string>());
    }
}

} // namespace

std::vector<listed_kernel> read_signatures(custom_gpu_primitive kernel, const driver::device_facts& device,
                                           kernel_cache& kernels) {
    if (!has_source(kernel, device.backend))
        fail(status::attribute_not_set, "it has no source for {}, a {} device", device.name, to_string(device.backend));
    source_library sources;
    const std::shared_ptr<const expanded_source> source = sources.expand(kernel, device.backend);
    const kernel_text text = text_of(kernel, device.backend, sources);
    std::vector<listed_kernel> listed;
    const std::string entry_point =
        kernel.cuda_entry_point.empty() ? kernel.kernel_entry_point : kernel.cuda_entry_point;
    if (device.backend == backend::cuda && entry_point.empty()) {
        for (const kernel_heading& heading : text.headings()) listed.push_back({heading.name, {}});
        if (listed.size() != 1) return listed;
        kernel.cuda_entry_point = std::exchange(listed, {}).front().entry_point;
    }
    const std::vector<tensor_layout> inputs =
        with_stand_ins(kernel.input_layouts, std::max(kernel.input.size(), tensors_named(*source, "INPUT")), {});
    expression_scope scope{nullptr, inputs, &kernel.attributes};
    std::vector<layout> outputs = kernel.output_layouts();
    while (outputs.size() < tensors_named(*source, "OUTPUT")) outputs.push_back(kernel.output_layout);
    kernel_call call{.descriptor = {}, .outputs = with_stand_ins(outputs, 0, scope), .inputs = inputs};
    scope.device = &device;
    const named_integers tuned = define_tunables(kernel, scope);
    scope.tunables = &tuned;
    call.descriptor = kernel;
    call.descriptor.kernel_arguments.clear();
    evaluate_launch(call, scope);
    trial_builds trials(sources);
    const data_type narrow = trials.type_to_widen(call, device, kernels);
    if (narrow != data_type::unset) widen(call, narrow);
    for (auto& [name, signature] : trials.signatures(call, device, kernels)) {
        // A template that has been given its type keeps the name that the user knows.
        listed.push_back(
            {entry_point.find('<') == std::string::npos ? name.substr(0, name.find('<')) : name, std::move(signature)});
        add_what_the_text_tells(listed.back(), text, device.backend, narrow);
    }
    return listed;
}

} // namespace clgraft::core

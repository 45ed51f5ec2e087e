#include "compile/signatures.hpp"

#include "ir/lowering.hpp"

#include "compile/layout_defines.hpp"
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

/// With these, a kernel with a store hook compiles as it does when nothing is fused into it.
void add_hook_stand_ins(custom_gpu_primitive& kernel) {
    const std::string name(hooked_parameter);
    kernel.defines.push_back({"CLGRAFT_OUTPUT", "global float* " + name});
    kernel.defines.push_back({"CLGRAFT_PASS_OUTPUT", name});
    kernel.defines.push_back({"CLGRAFT_STORE(index, value)", "((void)(index), (void)(value))"});
    kernel.defines.push_back({"CLGRAFT_STORE_N(index, values, count)", "((void)(index), (void)(values))"});
}

} // namespace

std::vector<listed_kernel> read_signatures(custom_gpu_primitive kernel, const driver::device_facts& device,
                                           kernel_cache& kernels) {
    if (!has_source(kernel, device.backend))
        fail(status::attribute_not_set, "it has no source for {}, a {} device", device.name, to_string(device.backend));
    source_library sources;
    const std::shared_ptr<const expanded_source> source = sources.expand(kernel, device.backend);
    const std::vector<tensor_layout> inputs =
        with_stand_ins(kernel.input_layouts, std::max(kernel.input.size(), tensors_named(*source, "INPUT")), {});
    expression_scope scope{nullptr, inputs, &kernel.attributes};
    std::vector<layout> outputs = kernel.output_layouts();
    while (outputs.size() < tensors_named(*source, "OUTPUT")) outputs.push_back(kernel.output_layout);
    kernel_call call{.descriptor = {}, .outputs = with_stand_ins(outputs, 0, scope)};
    scope.device = &device;
    const named_integers tuned = define_tunables(kernel, scope);
    scope.tunables = &tuned;
    call.descriptor = kernel;
    call.descriptor.kernel_arguments.clear();
    evaluate_launch(call, scope);
    kernel.defines = call.descriptor.defines;
    for (const define& item : used_layout_defines(call, inputs, *source, device.backend))
        kernel.defines.push_back(item);
    if (source->words.contains("CLGRAFT_OUTPUT") && device.backend == backend::opencl) add_hook_stand_ins(kernel);
    const driver::signature_table table =
        kernels.get({make_kernel_source({kernel}, kernel.id, device, sources)}).front().module->kernels;
    std::vector<listed_kernel> listed;
    for (const auto& [name, signature] : table) {
        listed.push_back({name, signature,
                          device.backend == backend::cuda ? work_item_use{false, true, true}
                                                          : find_work_item_use(kernel, name, table, sources)});
    }
    return listed;
}

} // namespace clgraft::core

#include "passes/check_descriptor.hpp"

#include "ir/scalars.hpp"

#include "ir/sampler.hpp"

#include "ir/errors.hpp"
#include "ir/text.hpp"
#include "ir/variants.hpp"

#include <set>

namespace clgraft::core {
namespace {

void check_members(const kernel_argument& argument, size_t position) {
    const std::vector<kernel_argument>& members = argument.members;
    if (members.empty() == argument.has_members())
        refuse("argument {} has a {}; a vector or a struct needs members, and nothing else has any", position,
               to_string(argument.kind));
    for (const kernel_argument& member : members) {
        if (argument.kind == argument_kind::vector && (!member.is_scalar() || member.kind != members.front().kind))
            refuse("argument {} has a vector, whose members must be scalars of one type", position);
        if (!member.is_scalar() && !member.has_members())
            refuse("argument {} has a struct, whose members are scalars, vectors and structs, not {}", position,
                   to_string(member.kind));
    }
    const std::set<size_t> widths{1, 2, 3, 4, 8, 16};
    if (argument.kind == argument_kind::vector && !widths.contains(members.size()))
        refuse("argument {} has a vector of {}; a vector has 2, 3, 4, 8 or 16 members. Give an array as a struct",
               position, members.size());
}

/// For the argument at this position, or a member of it.
void check_argument(const custom_gpu_primitive& kernel, const kernel_argument& argument, size_t position,
                    const expression_scope& scope) {
    const std::string kind = to_string(argument.kind);
    const bool is_output = argument.kind == argument_kind::output;
    const bool is_tensor = is_output || argument.kind == argument_kind::input;
    const size_t available = is_output ? kernel.output_count() : kernel.input.size() - kernel.shape_inputs;
    if (is_tensor && argument.index >= available) {
        refuse("argument {0} is {1} {2}, but the node has {3} {1}s", position, kind, argument.index, available);
    }
    if (argument.fill != fill_kind::none && !is_output) {
        refuse("argument {} is {}, and only an output can have a fill", position, kind);
    }
    if (argument.from_input) {
        if (!is_output || argument.fill != fill_kind::none)
            refuse("argument {} has from_input, which is for an output with no fill", position);
        if (*argument.from_input >= kernel.input.size() - kernel.shape_inputs)
            refuse("argument {} starts from input {}, but the node has {} inputs", position, *argument.from_input,
                   kernel.input.size() - kernel.shape_inputs);
    }
    if (argument.partial && !is_output) refuse("argument {} is {}, and only an output can be partial", position, kind);
    if (!argument.guessed.empty() && !is_output)
        refuse("argument {} is {}, and only an output can be guessed", position, kind);
    if (argument.message.empty() == (argument.kind == argument_kind::fault))
        refuse("argument {} is {}; a fault needs a message, and nothing else has one", position, kind);
    if (argument.reinterpret && !is_tensor) {
        refuse("argument {} is {}, and only an input or output can be reinterpreted", position, kind);
    }
    if (!argument.name.empty() && !argument.is_scalar()) {
        refuse("argument {} is {}, and only a scalar, a vector or a struct can have a name", position, kind);
    }
    if (argument.kind == argument_kind::sampler) {
        parse_sampler(argument.sampler);
    } else if (!argument.sampler.empty()) {
        refuse("argument {} is {}, and only a sampler has flags", position, kind);
    }
    if (!unsigned_literal(argument.integer) || (!argument.is_scalar() && !is_output))
        check_expression(argument.integer, scope);
    if (argument.has_members() || !argument.members.empty()) check_members(argument, position);
    for (const kernel_argument& member : argument.members) check_argument(kernel, member, position, scope);
}

void check_outputs_are_passed(const custom_gpu_primitive& kernel) {
    for (size_t output = 0; output < kernel.output_count(); ++output) {
        size_t uses = 0;
        size_t fills = 0;
        for (const kernel_argument& argument : kernel.kernel_arguments) {
            if (argument.kind != argument_kind::output || argument.index != output) continue;
            ++uses;
            fills += argument.fill != fill_kind::none || argument.from_input ? 1 : 0;
        }
        if (uses == 0) refuse("output {} is not among the kernel_arguments, so nothing would write it", output);
        if (fills > 1) refuse("output {} has {} fills", output, fills);
        if (output == 0 && kernel.store_hook && (uses > 1 || fills > 0)) {
            refuse("with store_hook, output 0 is passed once and has no fill");
        }
    }
}

void check_defines(const custom_gpu_primitive& kernel, const expression_scope& scope) {
    std::set<std::string> names;
    for (const define& item : kernel.defines) {
        const std::string name = item.name.substr(0, item.name.find('('));
        if (!is_identifier(name) || item.name.find_first_of("\r\n") != std::string::npos) {
            refuse("the define \"{}\" is not a C identifier, or one with parameters", item.name);
        }
        if (!names.insert(name).second) refuse("the define \"{}\" is given twice", name);
        if (item.is_expression) check_expression(item.value, scope);
    }
}

/// Returns their names.
named_integers check_tunables(const custom_gpu_primitive& kernel, const named_sizes& dimensions) {
    named_integers names;
    for (const tunable& item : kernel.tunables) {
        const std::string& name = item.name;
        if (!is_identifier(name)) refuse("the tunable \"{}\" is not a C identifier", name);
        if (!names.emplace(name, 0).second) refuse("the tunable \"{}\" is given twice", name);
        if (name == variant_choice || name == local_size_choice)
            refuse("the tunable \"{}\" has the name of a choice that every kernel has", name);
        if (dimensions.contains(name)) refuse("\"{}\" is both a tunable and a dimension", name);
        for (const define& other : kernel.defines) {
            if (leading_word(other.name) == name) refuse("\"{}\" is both a tunable and a define", name);
        }
        if (item.values.empty()) refuse("the tunable \"{}\" has no values", name);
        std::set<int64_t> values;
        for (const int64_t value : item.values) {
            if (!values.insert(value).second) refuse("the tunable \"{}\" has the value {} twice", name, value);
        }
    }
    return names;
}

std::map<std::string, argument_kind> named_arguments(const custom_gpu_primitive& kernel) {
    std::map<std::string, argument_kind> kinds;
    for_each_scalar_of(kernel, [&](const kernel_argument& scalar) {
        if (!scalar.name.empty()) kinds[scalar.name] = scalar.kind;
    });
    return kinds;
}

void check_kernel(const custom_gpu_primitive& kernel, const named_sizes& dimensions) {
    if (kernel.kernels_code.empty() && kernel.kernel_files.empty() && kernel.cuda_code.empty() &&
        kernel.cuda_files.empty()) {
        fail(status::attribute_not_set, "it has no source: set kernels_code or kernel_files");
    }
    if (kernel.kernel_entry_point.empty() && kernel.cuda_entry_point.empty()) {
        fail(status::attribute_not_set, "kernel_entry_point is not set");
    }
    if (!kernel.input_layouts.empty() && kernel.input_layouts.size() != kernel.input.size()) {
        refuse("it has {} inputs, but {} input_layouts", kernel.input.size(), kernel.input_layouts.size());
    }
    if (kernel.shape_inputs > kernel.input.size())
        refuse("shape_inputs is {}, but it has {} inputs", kernel.shape_inputs, kernel.input.size());
    const auto is_fault = [](const kernel_argument& item) { return item.kind == argument_kind::fault; };
    if (std::count_if(kernel.kernel_arguments.begin(), kernel.kernel_arguments.end(), is_fault) > 1)
        refuse("it has more than one fault among its kernel_arguments");
    if (kernel.gws.size() > 3) refuse("gws has {} dimensions; the most is 3", kernel.gws.size());
    const size_t rank = std::max<size_t>(kernel.gws.size(), 1);
    for (const auto& [name, sizes] :
         {std::pair("lws", &kernel.lws), std::pair("global_offset", &kernel.global_offset)}) {
        if (!sizes->empty() && sizes->size() != rank)
            refuse("gws has {} dimensions, but {} has {}", rank, name, sizes->size());
    }

    const std::vector<tensor_layout> inputs(kernel.input.size());
    const device_info device;
    const named_integers tunables = check_tunables(kernel, dimensions);
    const expression_scope of_layouts{&dimensions, inputs, &kernel.attributes};
    const expression_scope scope{&dimensions, inputs, &kernel.attributes, &device, &tunables};
    const auto check_all = [](const auto& items, const expression_scope& names) {
        for (const auto& item : items) check_expression(item, names);
    };
    check_all(kernel.gws, scope);
    check_all(kernel.lws, scope);
    check_all(kernel.global_offset, scope);
    check_all(kernel.constraints, scope);
    for (const layout& declared : kernel.output_layouts()) check_all(declared.shape, of_layouts);
    for (const layout& declared : kernel.input_layouts) check_all(declared.shape, of_layouts);
    for (size_t position = 0; position < kernel.kernel_arguments.size(); ++position)
        check_argument(kernel, kernel.kernel_arguments[position], position, scope);
    check_outputs_are_passed(kernel);
    check_defines(kernel, scope);
}

void check_variant(const custom_gpu_primitive& general, const kernel_variant& variant, const named_sizes& dimensions) {
    const std::vector<tensor_layout> inputs(general.input.size());
    const device_info device;
    if (!variant.guard.empty()) check_expression(variant.guard, {&dimensions, inputs, &general.attributes, &device});
    const custom_gpu_primitive merged = with_variant(general, variant);
    check_kernel(merged, dimensions);
    if (named_arguments(merged) != named_arguments(general)) {
        refuse("its named arguments must be the general kernel's, with the same types: {}",
               quoted_keys(named_arguments(general)));
    }
}

} // namespace

void check_descriptor(const custom_gpu_primitive& kernel, const named_sizes& dimensions) {
    check_kernel(kernel, dimensions);
    std::set<std::string> names;
    for (const kernel_variant& variant : kernel.variants) {
        if (!is_identifier(variant.name)) refuse("the variant \"{}\" is not a C identifier", variant.name);
        if (variant.name == general_variant)
            refuse("\"{}\" is the kernel behind the variants, and cannot name one", variant.name);
        if (!names.insert(variant.name).second) refuse("the variant \"{}\" is given twice", variant.name);
        try {
            check_variant(kernel, variant, dimensions);
        } catch (const error& failure) {
            fail(failure.code(), "variant \"{}\": {}", variant.name, failure.what());
        }
    }
}

} // namespace clgraft::core

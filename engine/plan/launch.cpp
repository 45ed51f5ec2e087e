#include "plan/launch.hpp"

#include "compile/kernel_text.hpp"
#include "ir/errors.hpp"
#include "ir/kernel_types.hpp"
#include "ir/layouts.hpp"
#include "plan/by_value.hpp"
#include "plan/images.hpp"
#include "plan/local_size.hpp"

namespace clgraft::core {
namespace {

using driver::parameter_kind;

void check_element_type(const tensor_layout& tensor, const driver::parameter& declared, bool is_input) {
    const driver::type_facts& type = declared.underlying;
    const std::optional<std::string> element = element_of(type.name);
    const std::string expected = kernel_type_name(tensor.data_type);
    const bool is_flag = tensor.data_type == data_type::boolean && (element == "bool" || element == "char");
    // Bytes can hold records of any kind.
    const bool is_bytes = tensor.data_type == data_type::u8 || tensor.data_type == data_type::i8;
    constexpr std::string_view remedy = "Change one of the two, or mark the argument \"reinterpret\"";
    if (element ? element != expected && !is_flag : !is_bytes && !may_hold(type, expected)) {
        const bool may_be_a_slip = is_input && tensor.data_type == data_type::f64 && element == "float";
        refuse("expected a pointer to {}{}. {}{}", expected, meaning_of(declared),
               may_be_a_slip ? "If it is an array of NumPy's, whose default is float64, save it as float32. " : "",
               remedy);
    }
    if (!element && type.bytes != 0 && tensor.bytes() % type.bytes != 0) {
        refuse("expected a type whose size divides the tensor's {} bytes{}. {}", tensor.bytes(), meaning_of(declared),
               remedy);
    }
}

std::string describe(const driver::parameter& declared) {
    const std::string_view space =
        std::array{"", "global ", "constant ", "local ", "", "", ""}.at(static_cast<size_t>(declared.kind));
    return fmt::format("{}{}{}{}{}{}", space, declared.points_to_const && space == "global " ? "const " : "",
                       declared.type, space.empty() ? "" : "*", declared.name.empty() ? "" : " ", declared.name);
}

void check_tensor(const kernel_argument& argument, const tensor_layout& tensor, const driver::parameter& declared,
                  const driver::device_facts& device) {
    const bool is_constant = declared.kind == parameter_kind::constant_pointer;
    if (!is_constant && declared.kind != parameter_kind::global_pointer) refuse("expected a global pointer");
    if (argument.kind != argument_kind::input && (is_constant || declared.points_to_const)) {
        refuse("expected a pointer that the kernel can write through");
    }
    if (is_constant && tensor.bytes() > device.max_constant_bytes) {
        refuse("it has {} bytes, and the device's constant memory holds {}; make it global", tensor.bytes(),
               device.max_constant_bytes);
    }
    if (!argument.reinterpret && argument.kind != argument_kind::scratch_bytes)
        check_element_type(tensor, declared, argument.kind == argument_kind::input);
}

kernel_launch::argument bind_argument(call_argument& argument, const driver::parameter& declared, operation& op,
                                      graph& owner, const driver::device_facts& device) {
    if (declared.kind == parameter_kind::other) fail(status::unsupported, "clgraft cannot pass such a parameter");
    if (argument.is_scalar() || argument.has_members()) return encode_value(argument, declared, device.backend);
    if (argument.kind == argument_kind::sampler) {
        if (declared.kind != parameter_kind::sampler) refuse("expected a sampler_t");
        if (!device.supports_images) fail(status::unsupported, "{} has no images", device.name);
        return parse_sampler(argument.sampler);
    }
    value_id id = owner.values.size();
    if (argument.kind == argument_kind::input || argument.kind == argument_kind::output) {
        id = (argument.kind == argument_kind::input ? op.inputs : op.outputs)[argument.index];
        if (declared.kind == parameter_kind::image) return id;
    } else if (argument.size < 0) {
        refuse("a size cannot be negative");
    } else if (argument.kind == argument_kind::local_bytes) {
        if (declared.kind != parameter_kind::local_pointer) {
            refuse("expected {}", device.backend == backend::cuda ? "a clgraft_local<T>" : "a local pointer");
        }
        return kernel_launch::local_memory{static_cast<size_t>(argument.size.sample())};
    } else {
        owner.values.push_back({op.nodes.front() + " scratch", {data_type::u8, {argument.size}}, op.device});
        op.outputs.push_back(id);
    }
    check_tensor(argument, owner.values[id].layout, declared, device);
    return id;
}

std::string describe(const call_argument& argument, const operation& op, const graph& owner) {
    const std::string kind = to_string(argument.kind);
    if (argument.is_scalar())
        return std::visit([&](auto value) { return fmt::format("{} {}", kind, value); }, argument.sample());
    if (argument.has_members() || argument.kind == argument_kind::sampler) return "a " + kind;
    if (argument.kind > argument_kind::output) return fmt::format("{} {}", kind, argument.size);
    const value_id id = (argument.kind == argument_kind::input ? op.inputs : op.outputs)[argument.index];
    return fmt::format("{} {}, {}", kind, argument.index, to_string(owner.values[id].layout));
}

/// Counts and lists the parameters as the user wrote them, with CLGRAFT_OUTPUT as one.
void check_parameter_count(const kernel_call& call, const std::string& entry_point,
                           const std::vector<driver::parameter>& declared) {
    const size_t given = call.arguments.size();
    const auto hook =
        std::find_if(declared.begin(), declared.end(), [](const auto& item) { return item.name == "cg_tensor0"; });
    const auto position = static_cast<size_t>(hook - declared.begin());
    // CUDA reports no names.
    if (call.hook_position && (hook == declared.end() || position != call.hook_position) && !declared.empty() &&
        !declared.front().name.empty()) {
        refuse("with store_hook, parameter {} of the kernel \"{}\" must be CLGRAFT_OUTPUT", *call.hook_position,
               entry_point);
    }
    if (declared.size() == given) return;
    std::vector<std::string> shown;
    for (size_t i = 0; i < declared.size(); ++i) {
        shown.push_back(i == call.hook_position ? "CLGRAFT_OUTPUT" : describe(declared[i]));
        if (i == call.hook_position) i += call.hook_surplus;
    }
    refuse("kernel_arguments has {} entries, but the kernel \"{}\" has {} parameters: {}", given - call.hook_surplus,
           entry_point, shown.size(), quoted_list(shown));
}

driver::launch_size make_size(const kernel_call& call, const driver::kernel_signature& signature, backend kind) {
    const auto is_negative = [](const dim& size) { return size < 0; };
    if (std::ranges::any_of(call.gws, is_negative) || std::ranges::any_of(call.lws, is_negative))
        refuse("a work size is negative: gws is {} and lws is {}", to_string(call.gws), to_string(dim_list(call.lws)));
    driver::launch_size size;
    size.rank = static_cast<unsigned>(call.gws.size());
    size.local = signature.required_local_size;
    if (!call.lws.empty()) size.local.fill(1);
    for (size_t i = 0; i < call.gws.size(); ++i) size.global[i] = static_cast<size_t>(call.gws[i].sample());
    for (size_t i = 0; i < call.lws.size(); ++i) size.local[i] = static_cast<size_t>(call.lws[i]);
    for (size_t i = 0; i < call.global_offset.size(); ++i) {
        if (call.global_offset[i] < 0) refuse("the global offset {} is negative", to_string(call.global_offset));
        if (kind == backend::cuda && call.global_offset[i] != 0)
            fail(status::unsupported, "CUDA has no global offset; pass it as an argument");
        size.offset[i] = static_cast<size_t>(call.global_offset[i].sample());
    }
    return size;
}

/// A limit that a driver gives as the largest size_t.
dim as_limit(size_t most) { return std::min<size_t>(most, std::numeric_limits<int64_t>::max()); }

void check_size(const driver::launch_size& size, const kernel_call& call, const driver::kernel_signature& signature,
                const driver::device_facts& device) {
    const auto global = [&] { return to_string(call.gws); };
    try {
        call.gws.product();
    } catch (const error&) {
        refuse("the number of work-items in gws {} overflows 64 bits", global());
    }
    const bool is_required = signature.required_local_size[0] != 0;
    if (call.lws.empty() && !is_required) return;
    const auto required = [&] {
        return fmt::format("reqd_work_group_size({})", fmt::join(signature.required_local_size, ", "));
    };
    const auto local = [&] { return call.lws.empty() ? required() : "lws " + to_string(dim_list(call.lws)); };
    if (is_required && size.local != signature.required_local_size)
        refuse("{} differs from the kernel's {}", local(), required());
    for (size_t i = 0; i < 3; ++i) {
        if (size.local[i] == 0) refuse("{} has a zero; leave lws empty to let the implementation choose", local());
        if (size.local[i] > device.max_local_size[i]) {
            refuse("{} is above the device's limit of {} in dimension {}", local(), device.max_local_size[i], i);
        }
        const dim items = i < call.gws.size() ? call.gws[i] : 1;
        if (items % size.local[i] != 0) {
            refuse("{} does not divide gws {}. Use round_up(SIZE, {}) in gws, with a bounds check in the kernel",
                   local(), global(), size.local[i]);
        }
        if (items / size.local[i] > as_limit(device.max_group_count[i])) {
            refuse("gws {} and {} make {} work-groups in dimension {}; the device's limit is {}", global(), local(),
                   items / size.local[i], i, device.max_group_count[i]);
        }
    }
    if (const size_t group = size.local[0] * size.local[1] * size.local[2]; group > signature.max_group_size) {
        refuse("{} makes {} work-items in a group; this kernel can have {} on this device", local(), group,
               signature.max_group_size);
    }
}

void check_local_memory(const kernel_call& call, const driver::kernel_signature& signature,
                        const driver::device_facts& device) {
    dim total = signature.static_local_bytes;
    for (const call_argument& argument : call.arguments) {
        if (argument.kind == argument_kind::local_bytes) total += argument.size;
    }
    if (total > device.local_memory_bytes) {
        refuse("it needs {} bytes of local memory ({} declared in the kernel), but the device has {}", total,
               signature.static_local_bytes, device.local_memory_bytes);
    }
}

/// A CUDA kernel's `extern __shared__` array counts as one more, if the call has an argument for it.
std::vector<driver::parameter> parameters_for(const kernel_call& call, const kernel_source& source,
                                              const driver::kernel_signature& signature, backend kind) {
    std::vector<driver::parameter> parameters = signature.parameters;
    if (kind != backend::cuda || !source.body->words.contains("__shared__") || !source.body->words.contains("extern"))
        return parameters;
    const bool has_argument =
        call.arguments.size() == parameters.size() + 1 && call.arguments.back().kind == argument_kind::local_bytes;
    const bool has_memory = std::ranges::any_of(
        call.arguments, [](const call_argument& item) { return item.kind == argument_kind::local_bytes; });
    const std::string array = dynamic_shared_array(kernel_text(source.body->text).reachable_from(source.entry_point));
    if (!array.empty() && !has_memory)
        refuse("the kernel has the extern __shared__ array \"{}\"; give its size as a last argument, with local_bytes",
               array);
    if (!array.empty() && has_argument)
        parameters.push_back({"", parameter_kind::local_pointer, array, false, false, {}});
    return parameters;
}

} // namespace

kernel_launch make_launch(operation& op, graph& owner, const kernel_source& source, const compiled_program& compiled,
                          const driver::device_facts& device) {
    kernel_call& call = std::get<kernel_call>(op.body);
    std::vector<call_argument>& arguments = call.arguments;
    kernel_launch launch{compiled.module, source.entry_point + compiled.suffix, {}, {}, call.parameters, {}};
    launch.may_be_chained =
        source.generated && !source.body->words.contains("printf") && !source.body->words.contains("get_work_dim");
    const auto found = compiled.module->kernels.find(launch.entry_point);
    if (found == compiled.module->kernels.end()) {
        refuse("the source has no kernel named \"{}\"; its kernels are: {}", source.entry_point,
               quoted_keys(compiled.module->kernels));
    }
    const driver::kernel_signature& signature = found->second;
    const std::vector<driver::parameter> parameters = parameters_for(call, source, signature, device.backend);
    check_parameter_count(call, source.entry_point, parameters);
    const auto is_image = [](const driver::parameter& item) { return item.kind == parameter_kind::image; };
    const token_list code = std::ranges::any_of(parameters, is_image)
                                ? kernel_text(source.text()).reachable_from(source.entry_point)
                                : token_list();
    const bool is_empty = std::ranges::any_of(call.gws, [](const dim& size) { return size == 0; });
    launch.arguments.reserve(arguments.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
        try {
            launch.arguments.push_back(bind_argument(arguments[i], parameters[i], op, owner, device));
            if (!is_image(parameters[i])) continue;
            const layout tensor =
                (arguments[i].kind == argument_kind::input ? call.inputs : call.outputs).at(arguments[i].index).value();
            launch.images[i] =
                view_as_image(arguments[i], tensor, parameters[i], image_calls(code, parameters[i].name), device);
            if (tensor.count() == 0 && !is_empty) refuse("an image cannot be empty");
        } catch (const error& mismatch) {
            const size_t written =
                i > call.hook_position
                    ? std::max(i, call.hook_position.value_or(0) + call.hook_surplus) - call.hook_surplus
                    : i;
            fail(mismatch.code(), "argument {} ({}) does not fit the parameter \"{}\": {}", written,
                 describe(arguments[i], op, owner), describe(parameters[i]), mismatch.what());
        }
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
        if (parameters[i].kind == parameter_kind::constant_pointer)
            launch.in_constant_memory.push_back(std::get<value_id>(launch.arguments[i]));
    }
    for (parameter_binding& binding : launch.parameters) {
        if (binding.member) binding.offset = arguments[binding.argument].parts[*binding.member].offset;
    }
    launch.size = make_size(call, signature, device.backend);
    if (!is_empty) check_size(launch.size, call, signature, device);
    if (!is_empty && launch.size.local[0] == 0 && device.backend == backend::cuda) {
        // The local size must divide the global one, so it holds for that alone.
        call.gws.values();
        const auto chosen = choose_local_size(launch.size.global, signature.max_group_size, device);
        if (!chosen) {
            refuse("no work-group size divides gws {} into at most {} groups. Use round_up in gws, with a bounds check "
                   "in the kernel",
                   to_string(call.gws), fmt::join(device.max_group_count, " by "));
        }
        launch.size.local = *chosen;
    }
    check_local_memory(call, signature, device);
    return launch;
}

} // namespace clgraft::core

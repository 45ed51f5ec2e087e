#include "plan/launch.hpp"

#include "compile/layout_defines.hpp"
#include "ir/errors.hpp"
#include "ir/kernel_types.hpp"
#include "ir/layouts.hpp"
#include "plan/local_size.hpp"

namespace clgraft::core {
namespace {

using driver::parameter_kind;

template <class Value>
std::string encode(argument_kind kind, Value value) {
    const auto as = [&](auto zero) {
        const auto held = checked_cast<decltype(zero)>(value);
        if (!held) refuse("{} cannot hold the value {}", to_string(kind), value);
        return std::string(reinterpret_cast<const char*>(&*held), sizeof zero);
    };
    switch (kind) {
    case argument_kind::i32: return as(int32_t{});
    case argument_kind::u32: return as(uint32_t{});
    case argument_kind::i64: return as(int64_t{});
    case argument_kind::u64: return as(uint64_t{});
    default: return as(float{});
    }
}

/// The end of a message: what the name of the parameter's type hides, if anything.
std::string meaning_of(const driver::parameter& declared) {
    const driver::type_facts& type = declared.underlying;
    if (type.name.empty() || type.name == declared.type) return "";
    if (element_of(type.name)) return fmt::format(", but {} is {}", declared.type, type.name);
    const std::string members =
        type.members.empty() ? "" : fmt::format(", made of {}", fmt::join(type.members, " and "));
    return fmt::format(", but {} is {} {} of {} bytes{}", declared.type,
                       type.name == "enum" || type.name == "array" ? "an" : "a", type.name, type.bytes, members);
}

/// Whether an enum, a struct or the like may have a member of this scalar type, signed or not.
bool may_hold(const driver::type_facts& type, const std::string& scalar) {
    return type.members.empty() || type.members.contains(scalar.substr(scalar.starts_with('u') ? 1 : 0));
}

void check_element_type(const tensor_layout& tensor, const driver::parameter& declared) {
    const driver::type_facts& type = declared.underlying;
    const std::optional<std::string> element = element_of(type.name);
    const std::string expected = kernel_type_name(tensor.data_type);
    const bool is_flag = tensor.data_type == data_type::boolean && (element == "bool" || element == "char");
    // Bytes can hold records of any kind.
    const bool is_bytes = tensor.data_type == data_type::u8 || tensor.data_type == data_type::i8;
    constexpr std::string_view remedy = "Change one of the two, or mark the argument \"reinterpret\"";
    if (element ? element != expected && !is_flag : !is_bytes && !may_hold(type, expected))
        refuse("expected a pointer to {}{}. {}", expected, meaning_of(declared), remedy);
    if (!element && type.bytes != 0 && tensor.bytes() % type.bytes != 0) {
        refuse("expected a type whose size divides the tensor's {} bytes{}. {}", tensor.bytes(), meaning_of(declared),
               remedy);
    }
}

void check_scalar(const std::string& expected, size_t bytes, const driver::parameter& declared) {
    const driver::type_facts& type = declared.underlying;
    const bool fits = element_of(type.name) ? type.name == expected
                                            : type.name.empty() || (type.bytes == bytes && may_hold(type, expected));
    if (declared.kind != parameter_kind::value || !fits) refuse("expected {}{}", expected, meaning_of(declared));
}

std::string describe(const driver::parameter& declared) {
    const std::string_view space =
        std::array{"", "global ", "constant ", "local ", ""}.at(static_cast<size_t>(declared.kind));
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
    if (!argument.reinterpret && argument.kind != argument_kind::scratch_bytes) check_element_type(tensor, declared);
}

/// Refuses, and otherwise guards against, a size that the argument's type cannot hold.
void check_range(const call_argument& argument) {
    const auto check = [&](auto zero) {
        using limits = std::numeric_limits<decltype(zero)>;
        if (argument.size < limits::min() || argument.size > limits::max())
            refuse("{} cannot hold the value {}", to_string(argument.kind), argument.size);
    };
    if (argument.kind == argument_kind::i32) check(int32_t{});
    if (argument.kind == argument_kind::u32) check(uint32_t{});
    if (argument.kind == argument_kind::u64 && argument.size < 0) refuse("u64 cannot hold the value {}", argument.size);
}

kernel_launch::argument bind_argument(const call_argument& argument, const driver::parameter& declared, operation& op,
                                      graph& owner, const driver::device_facts& device) {
    if (argument.is_scalar()) {
        const std::string expected = std::array{"float", "int", "uint", "long", "ulong"}.at(
            static_cast<size_t>(argument.kind) - static_cast<size_t>(argument_kind::f32));
        check_range(argument);
        std::string value = argument.kind == argument_kind::f32 ? encode(argument.kind, argument.real)
                                                                : encode(argument.kind, argument.size.sample());
        check_scalar(expected, value.size(), declared);
        return value;
    }
    value_id id = owner.values.size();
    if (argument.kind == argument_kind::input || argument.kind == argument_kind::output) {
        id = (argument.kind == argument_kind::input ? op.inputs : op.outputs)[argument.index];
    } else if (argument.size < 0) {
        refuse("a size cannot be negative");
    } else if (argument.kind == argument_kind::local_bytes) {
        if (declared.kind != parameter_kind::local_pointer) {
            refuse("expected {}", device.backend == backend::cuda ? "a clgraft_local<T>" : "a local pointer");
        }
        return sized_argument(argument.kind, argument.size.sample());
    } else {
        owner.values.push_back({op.nodes.front() + " scratch", {data_type::u8, {argument.size}}, op.device});
        op.outputs.push_back(id);
    }
    check_tensor(argument, owner.values[id].layout, declared, device);
    return id;
}

std::string describe(const call_argument& argument, const operation& op, const graph& owner) {
    const std::string kind = to_string(argument.kind);
    if (argument.kind == argument_kind::f32) return fmt::format("f32 {}", argument.real);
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

driver::launch_size make_size(const kernel_call& call, const driver::kernel_signature& signature) {
    const auto is_negative = [](const dim& size) { return size < 0; };
    if (std::ranges::any_of(call.gws, is_negative) || std::ranges::any_of(call.lws, is_negative))
        refuse("a work size is negative: gws is {} and lws is {}", to_string(call.gws), to_string(dim_list(call.lws)));
    driver::launch_size size;
    size.rank = static_cast<unsigned>(call.gws.size());
    size.local = signature.required_local_size;
    if (!call.lws.empty()) size.local.fill(1);
    for (size_t i = 0; i < call.gws.size(); ++i) size.global[i] = static_cast<size_t>(call.gws[i].sample());
    for (size_t i = 0; i < call.lws.size(); ++i) size.local[i] = static_cast<size_t>(call.lws[i]);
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

} // namespace

std::string encode_scalar(argument_kind kind, const std::variant<int64_t, double>& value) {
    const auto* real = std::get_if<double>(&value);
    if (real != nullptr && kind != argument_kind::f32 && std::fabs(*real) >= 0x1p53) {
        refuse("a floating-point number as large as {} has lost its last digits; pass it as an integer", *real);
    }
    return std::visit([&](auto held) { return encode(kind, held); }, value);
}

kernel_launch::argument sized_argument(argument_kind kind, int64_t size) {
    if (kind == argument_kind::local_bytes) return kernel_launch::local_memory{static_cast<size_t>(size)};
    return encode(kind, size);
}

kernel_launch make_launch(operation& op, graph& owner, const kernel_source& source, const compiled_program& compiled,
                          const driver::device_facts& device) {
    const kernel_call& call = std::get<kernel_call>(op.body);
    const std::vector<call_argument>& arguments = call.arguments;
    kernel_launch launch{compiled.module, source.entry_point + compiled.suffix, {}, {}, call.parameters, {}};
    const auto found = compiled.module->kernels.find(launch.entry_point);
    if (found == compiled.module->kernels.end()) {
        refuse("the source has no kernel named \"{}\"; its kernels are: {}", source.entry_point,
               quoted_keys(compiled.module->kernels));
    }
    const driver::kernel_signature& signature = found->second;
    check_parameter_count(call, source.entry_point, signature.parameters);
    for (size_t i = 0; i < arguments.size(); ++i) {
        try {
            launch.arguments.push_back(bind_argument(arguments[i], signature.parameters[i], op, owner, device));
        } catch (const error& mismatch) {
            const size_t written =
                i > call.hook_position
                    ? std::max(i, call.hook_position.value_or(0) + call.hook_surplus) - call.hook_surplus
                    : i;
            refuse("argument {} ({}) does not fit the parameter \"{}\": {}", written, describe(arguments[i], op, owner),
                   describe(signature.parameters[i]), mismatch.what());
        }
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
        if (signature.parameters[i].kind == parameter_kind::constant_pointer)
            launch.in_constant_memory.push_back(std::get<value_id>(launch.arguments[i]));
    }
    launch.size = make_size(call, signature);
    const bool is_empty = std::ranges::any_of(call.gws, [](const dim& size) { return size == 0; });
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

#include "binder/parameters.hpp"

#include "ir/kernel_types.hpp"

#include <fmt/format.h>

namespace clgraft::binder {
namespace {

/// The parameter that CLGRAFT_FAULTS declares.
constexpr std::string_view fault_parameter = "clgraft_fault";

role::type declared_role(const driver::parameter& declared) {
    if (declared.name == fault_parameter) return role::fault;
    switch (declared.kind) {
    case driver::parameter_kind::value: return role::scalar;
    case driver::parameter_kind::sampler: return role::sampler;
    case driver::parameter_kind::image:
    case driver::parameter_kind::global_pointer: return declared.points_to_const ? role::input : role::output;
    case driver::parameter_kind::constant_pointer: return role::input;
    case driver::parameter_kind::local_pointer: return role::local;
    default: return role::unsupported;
    }
}

} // namespace

parameter::parameter(const std::string& array) : role(role::local) {
    name = array;
    kind = driver::parameter_kind::local_pointer;
    type = "void";
}

parameter::parameter(const core::listed_kernel& owner, size_t position)
    : driver::parameter(owner.signature.parameters[position]), role(declared_role(*this)),
      is_hook(name == core::hooked_parameter), widened(owner.widened[position]),
      image_calls(owner.image_calls[position]) {
    if (!is_hook) return;
    name = "output";
    underlying = {};
}

std::string parameter::declaration() const {
    if (is_hook) return "CLGRAFT_OUTPUT";
    if (role == role::fault) return "CLGRAFT_FAULTS";
    if (is_image())
        return fmt::format("{} {} {}",
                           points_to_const ? "read_only"
                           : is_write_only ? "write_only"
                                           : "read_write",
                           type, name);
    if (is_any(role::scalar | role::sampler | role::unsupported)) return fmt::format("{} {}", type, name);
    return fmt::format("{}{}{}* {}", role == role::local ? "local " : "", is_writable() ? "" : "const ", type, name);
}

data_type parameter::element_type() const {
    if (widened != data_type::unset) return widened;
    if (!is_image()) return core::type_named(core::element_of(underlying.name).value_or(""));
    return image_calls == std::set<std::string>{"i"}    ? data_type::i32
           : image_calls == std::set<std::string>{"ui"} ? data_type::u32
                                                        : data_type::f32;
}

size_t parameter::width() const {
    const auto parsed = core::parse_built_in(underlying.name);
    return parsed && element_type() != data_type::unset ? parsed->second : 1;
}

} // namespace clgraft::binder

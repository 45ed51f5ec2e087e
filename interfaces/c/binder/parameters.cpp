#include "binder/parameters.hpp"

#include "compile/signatures.hpp"
#include "ir/kernel_types.hpp"

#include <fmt/format.h>

namespace clgraft::binder {
namespace {

/// The parameter that CLGRAFT_FAULTS declares.
constexpr std::string_view fault_parameter = "clgraft_fault";

/// By their names in OpenCL C.
constexpr std::array<std::pair<std::string_view, argument_kind>, 5> scalar_kinds{{{"float", argument_kind::f32},
                                                                                  {"int", argument_kind::i32},
                                                                                  {"uint", argument_kind::u32},
                                                                                  {"long", argument_kind::i64},
                                                                                  {"ulong", argument_kind::u64}}};

role::type declared_role(const driver::parameter& declared) {
    if (declared.name == fault_parameter) return role::fault;
    switch (declared.kind) {
    case driver::parameter_kind::value: return role::scalar;
    case driver::parameter_kind::global_pointer: return declared.points_to_const ? role::input : role::output;
    case driver::parameter_kind::constant_pointer: return role::input;
    case driver::parameter_kind::local_pointer: return role::local;
    default: return role::unsupported;
    }
}

} // namespace

parameter::parameter(const driver::parameter& declared)
    : driver::parameter(declared), role(declared_role(declared)), is_hook(declared.name == core::hooked_parameter) {
    if (!is_hook) return;
    name = "output";
    underlying = {};
}

std::string parameter::declaration() const {
    if (is_hook) return "CLGRAFT_OUTPUT";
    if (role == role::fault) return "CLGRAFT_FAULTS";
    if (is_any(role::scalar | role::unsupported)) return fmt::format("{} {}", type, name);
    const bool is_const = points_to_const || kind == driver::parameter_kind::constant_pointer;
    return fmt::format("{}{}{}* {}", role == role::local ? "local " : "", is_const ? "const " : "", type, name);
}

data_type parameter::element_type() const {
    const std::optional<std::string> element = core::element_of(underlying.name);
    // A kernel may see truth values as bytes, or under their own name.
    return detail::find_data_type(
        [&](const detail::type_row& row) { return element == row.kernel_name || element == row.name; });
}

size_t parameter::width() const {
    const auto parsed = core::parse_built_in(underlying.name);
    return parsed && element_type() != data_type::unset ? parsed->second : 1;
}

std::optional<argument_kind> parameter::scalar_kind() const {
    for (const auto& [spelled, found] : scalar_kinds) {
        if (spelled == (underlying.name == "enum" ? "int" : underlying.name)) return found;
    }
    return {};
}

std::optional<argument_kind> find_scalar_kind(std::string_view name) {
    for (const auto& row : scalar_kinds) {
        if (to_string(row.second) == name) return row.second;
    }
    return {};
}

std::string scalar_kind_names() {
    std::string names;
    for (const auto& row : scalar_kinds)
        names += (names.empty() ? "" : &row == &scalar_kinds.back() ? " or " : ", ") + to_string(row.second);
    return names;
}

} // namespace clgraft::binder

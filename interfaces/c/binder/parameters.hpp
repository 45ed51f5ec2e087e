// A kernel's parameters, as the binder sees them.
#pragma once

#include "backends/backend.hpp"

#include <clgraft/custom_gpu_primitive.hpp>

#include <optional>

namespace clgraft::binder {

/// What a parameter gets. A set of roles is their union.
namespace role {
enum type : unsigned {
    input = 1U << 0U,
    /// An input that has no array, and whose values the caller will make up.
    generated = 1U << 1U,
    output = 1U << 2U,
    scratch = 1U << 3U,
    local = 1U << 4U,
    scalar = 1U << 5U,
    fault = 1U << 6U,
    unsupported = 1U << 7U,
};
inline constexpr unsigned inputs = input | generated;
inline constexpr unsigned tensors = inputs | output;
} // namespace role

struct parameter : driver::parameter {
    /// Its role is the one that its declaration gives it. Settings may change that of a global pointer.
    explicit parameter(const driver::parameter& declared);

    role::type role = role::unsupported;
    /// CLGRAFT_OUTPUT.
    bool is_hook = false;

    bool is_any(unsigned roles) const { return (role & roles) != 0; }
    /// As in the source, for messages.
    std::string declaration() const;
    /// What a pointer's tensor holds: f32 for a float4. Unset if tensors have no such type.
    data_type element_type() const;
    /// How many of those it points to.
    size_t width() const;
    /// The kind of argument that a value takes, if any does.
    std::optional<argument_kind> scalar_kind() const;
};

/// The kind of scalar argument that has this name, such as "f32".
std::optional<argument_kind> find_scalar_kind(std::string_view name);
/// For messages.
std::string scalar_kind_names();

} // namespace clgraft::binder

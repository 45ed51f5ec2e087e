// A kernel's parameters, as the binder sees them.
#pragma once

#include "compile/signatures.hpp"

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
    /// An input that is an output too.
    updated = 1U << 8U,
    sampler = 1U << 9U,
};
inline constexpr unsigned inputs = input | generated | updated;
inline constexpr unsigned outputs = output | updated;
inline constexpr unsigned tensors = inputs | outputs;
} // namespace role

struct parameter : driver::parameter {
    /// Its role is the one that its declaration gives it. Settings may change that of a global pointer.
    parameter(const core::listed_kernel& owner, size_t position);
    /// For the `extern __shared__` array of this name.
    explicit parameter(const std::string& array);

    role::type role = role::unsupported;
    /// CLGRAFT_OUTPUT.
    bool is_hook = false;
    /// If set, the type of its tensor or scalar, which the kernel gets as f32.
    data_type widened = data_type::unset;
    std::set<std::string> image_calls;

    bool is_any(unsigned roles) const { return (role & roles) != 0; }
    bool is_image() const { return kind == driver::parameter_kind::image; }
    bool is_writable() const { return !points_to_const && kind != driver::parameter_kind::constant_pointer; }
    /// As in the source, for messages.
    std::string declaration() const;
    /// What a pointer's tensor holds: f32 for a float4. Unset if it does not tell.
    data_type element_type() const;
    /// How many of those it points to.
    size_t width() const;
};

} // namespace clgraft::binder

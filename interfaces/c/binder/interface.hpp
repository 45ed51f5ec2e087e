// What a lone kernel takes and gives, as its compiler and the user's settings have it.
#pragma once

#include "binder/settings.hpp"
#include "binder/values.hpp"
#include "compile/signatures.hpp"
#include "runtime/engine.hpp"

namespace clgraft::binder {

struct kernel_interface {
    core::listed_kernel compiled;
    /// With the roles that the settings give them.
    std::vector<parameter> parameters;
    /// One for each input, or none at all while an input lacks its array or shape. Records count as elements.
    std::optional<std::vector<layout>> input_layouts;

    name_list names(unsigned roles) const;
    /// "scale(const float* x, float* y)".
    std::string heading() const;
};

/// Compiles the kernel, and refuses settings that do not fit it. The parameters' types may come from layout defines,
/// so it may compile again once it knows the inputs. Settings that named no parameter then do.
kernel_interface read_interface(core::device_slot& device, const custom_gpu_primitive& kernel, settings& given);

/// The type of an input or output, as its settings or its parameter tell it; or unset.
data_type tensor_type(const parameter& tensor, const settings& given);

} // namespace clgraft::binder

#pragma once

#include <clgraft/dto.hpp>
#include <clgraft/engine.hpp>
#include <clgraft/signature.h>

#include <array>
#include <string>
#include <vector>

namespace clgraft {

/// clgraft_kernel_parameter describes the fields.
struct kernel_parameter {
    enum class kind_type : clgraft_parameter_kind {
        value = CLGRAFT_PARAMETER_VALUE,
        global_pointer = CLGRAFT_PARAMETER_GLOBAL_POINTER,
        constant_pointer = CLGRAFT_PARAMETER_CONSTANT_POINTER,
        local_pointer = CLGRAFT_PARAMETER_LOCAL_POINTER,
        other = CLGRAFT_PARAMETER_OTHER,
        hooked_output = CLGRAFT_PARAMETER_HOOKED_OUTPUT,
        image = CLGRAFT_PARAMETER_IMAGE,
        sampler = CLGRAFT_PARAMETER_SAMPLER,
    };

    std::string name;
    std::string type;
    kind_type kind = kind_type::value;
    bool is_read_only = false;
    std::string underlying_type = {};
    uint64_t type_bytes = 0;
};

/// clgraft_kernel_signature describes the fields.
struct kernel_signature {
    std::string entry_point;
    std::vector<kernel_parameter> parameters = {};
    std::array<uint64_t, 3> required_local_size = {};
    bool uses_global_id = false;
    bool uses_higher_dimensions = false;
    bool uses_groups = false;
};

/// The kernels in the descriptor's source: see clgraft_signature_list_create.
inline std::vector<kernel_signature> read_signatures(const engine& owner, const custom_gpu_primitive& kernel) {
    dto_storage storage;
    const detail::handle<clgraft_signature_list, clgraft_signature_list_release> list(
        detail::query<clgraft_signature_list*>(clgraft_signature_list_create, owner.get(), to_dto(kernel, storage)));
    std::vector<kernel_signature> result;
    while (const clgraft_kernel_signature* dto = clgraft_signature_list_get(list.get(), result.size())) {
        kernel_signature& added = result.emplace_back(kernel_signature{dto->entry_point});
        for (size_t i = 0; i < dto->parameter_count; ++i) {
            const clgraft_kernel_parameter& item = *dto->parameters[i];
            added.parameters.push_back({item.name, item.type, static_cast<kernel_parameter::kind_type>(item.kind),
                                        item.is_read_only != 0, item.underlying_type, item.type_bytes});
        }
        std::copy_n(dto->required_local_size, 3, added.required_local_size.begin());
        added.uses_global_id = dto->uses_global_id != 0;
        added.uses_higher_dimensions = dto->uses_higher_dimensions != 0;
        added.uses_groups = dto->uses_groups != 0;
    }
    return result;
}

} // namespace clgraft

#include "compile/signatures.hpp"
#include "handles.hpp"

#include <clgraft/signature.h>

using namespace clgraft;
using namespace clgraft::api;

struct clgraft_signature_list {
    dto_storage storage;
    std::vector<clgraft_kernel_signature> kernels;
};

namespace {

clgraft_kernel_parameter describe_parameter(const driver::parameter& declared, dto_storage& storage) {
    constexpr size_t size = sizeof(clgraft_kernel_parameter);
    if (declared.name == core::hooked_parameter) return {size, "", "", CLGRAFT_PARAMETER_HOOKED_OUTPUT, 0, "", 0};
    static_assert(static_cast<int>(driver::parameter_kind::other) == CLGRAFT_PARAMETER_OTHER);
    const bool is_read_only = declared.kind == driver::parameter_kind::constant_pointer ||
                              (declared.points_to_const && declared.kind != driver::parameter_kind::value);
    return {size,
            storage.text(declared.name),
            storage.text(declared.type),
            declared.kind == driver::parameter_kind::image     ? CLGRAFT_PARAMETER_IMAGE
            : declared.kind == driver::parameter_kind::sampler ? CLGRAFT_PARAMETER_SAMPLER
                                                               : static_cast<clgraft_parameter_kind>(declared.kind),
            is_read_only ? 1 : 0,
            storage.text(declared.underlying.name),
            declared.underlying.bytes};
}

} // namespace

clgraft_status clgraft_signature_list_create(clgraft_engine* engine, const clgraft_custom_gpu_primitive* kernel,
                                             clgraft_signature_list** list) {
    return produce(list, [&] {
        core::engine& owner = *required(engine, "engine").object;
        const custom_gpu_primitive described = from_dto(kernel);
        const auto found = core::with_node(described.id, [&] {
            core::device_slot& slot = owner.device(described.device);
            return core::read_signatures(described, slot.device->facts, slot.kernels);
        });
        auto made = std::make_unique<clgraft_signature_list>();
        dto_storage& storage = made->storage;
        for (const core::listed_kernel& listed : found) {
            const auto& [name, signature, use] = std::tie(listed.entry_point, listed.signature, listed.use);
            const auto& local = signature.required_local_size;
            made->kernels.push_back(
                {sizeof(clgraft_kernel_signature),
                 storage.text(name),
                 storage.array(signature.parameters,
                               [&](const auto& item) { return storage.keep(describe_parameter(item, storage)); }),
                 signature.parameters.size(),
                 {local[0], local[1], local[2]},
                 use.global_id ? 1 : 0,
                 use.dimensions ? 1 : 0,
                 use.groups ? 1 : 0});
        }
        return made.release();
    });
}

void clgraft_signature_list_release(clgraft_signature_list* list) { delete list; }

const clgraft_kernel_signature* clgraft_signature_list_get(const clgraft_signature_list* list, size_t index) {
    return list != nullptr && index < list->kernels.size() ? &list->kernels[index] : nullptr;
}

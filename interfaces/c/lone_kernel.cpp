#include "binder/binder.hpp"
#include "handles.hpp"

using namespace clgraft;
using namespace clgraft::api;

namespace {

struct owned_binding : clgraft_kernel_binding {
    dto_storage storage;
};

kernel_request read_request(const clgraft_kernel_request* given) {
    const clgraft_kernel_request dto = detail::read_struct(given, "the request");
    kernel_request request{.for_calls = dto.for_calls != 0};
    for (const auto& item : detail::read_struct_array(dto.settings, dto.setting_count, "settings")) {
        request.settings.push_back({required_text(item.key, "key"), detail::read_text(item.parameter),
                                    detail::read_text(item.text),
                                    item.layout != nullptr ? std::optional(from_dto(item.layout)) : std::nullopt});
    }
    for (const auto& item : detail::read_array(dto.forms, dto.form_count, "forms"))
        detail::insert_once(request.forms, item.key, required_text(item.form, "form"));
    return request;
}

std::unique_ptr<owned_binding> describe_binding(const kernel_binding& names) {
    auto made = std::make_unique<owned_binding>();
    const auto list = [&](const std::vector<std::string>& items, const char* const*& first, size_t& count) {
        first = made->storage.texts(items);
        count = items.size();
    };
    made->struct_size = sizeof(clgraft_kernel_binding);
    made->entry_point = made->storage.text(names.entry_point);
    made->node = made->storage.text(names.node);
    list(names.inputs, made->inputs, made->input_count);
    list(names.outputs, made->outputs, made->output_count);
    list(names.call_parameters, made->call_parameters, made->call_parameter_count);
    list(names.guesses, made->guesses, made->guess_count);
    list(names.notices, made->notices, made->notice_count);
    list(names.parameters, made->parameters, made->parameter_count);
    made->input_ids = made->storage.texts(names.input_ids);
    made->records = made->storage.texts(names.records);
    made->member_counts = made->storage.array(names.member_counts);
    return made;
}

} // namespace

clgraft_status clgraft_kernel_binding_create(clgraft_engine* engine, const clgraft_custom_gpu_primitive* kernel,
                                             const clgraft_kernel_request* request, clgraft_kernel_binding** binding,
                                             clgraft_topology** topology) {
    return guarded([&] {
        clgraft_kernel_binding*& binding_result = required(binding, "binding");
        clgraft_topology*& topology_result = required(topology, "topology");
        core::engine& owner = *required(engine, "engine").object;
        const custom_gpu_primitive described = from_dto(kernel);
        const binder::result bound = binder::bind(owner.device(described.device), described, read_request(request));
        std::unique_ptr<owned_binding> made = describe_binding(bound.names);
        topology_result = bound.graph ? new clgraft_topology(bound.graph) : nullptr;
        binding_result = made.release();
    });
}

void clgraft_kernel_binding_release(clgraft_kernel_binding* binding) { delete static_cast<owned_binding*>(binding); }

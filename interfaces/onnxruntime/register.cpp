// What libclgraft_ort exports.
#include "operators.hpp"

using namespace clgraft::ort;

extern "C" CLGRAFT_API OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
    const OrtApi* table = base->GetApi(api_version);
    if (table == nullptr) return base->GetApi(1)->CreateStatus(ORT_FAIL, "clgraft needs ONNX Runtime 1.17 or later");
    const ort_api api(table);
    return api.guard([&] {
        const registration& made = registration_for(api, read_settings(api, options), {cpu_name, cuda_name});
        api.check(api->AddCustomOpDomain(options, made.domain));
    });
}

OrtStatus* clgraft_ort_add_operators(const OrtApi* api, OrtCustomOpDomain* domain, const clgraft_ort_options* options) {
    const ort_api checked(api);
    return checked.guard([&] {
        namespace detail = clgraft::detail;
        if (domain == nullptr) refuse("the domain is null");
        const auto given = options != nullptr ? detail::read_struct(options, "the options") : clgraft_ort_options{};
        const settings chosen{given.allow_embedded_kernels != 0, detail::read_text(given.kernel_dir),
                              detail::read_text(given.device)};
        registration_for(checked, chosen, {cpu_name, cuda_name}).add_to(checked, domain);
    });
}

#include "node.hpp"
#include "shape_inference.hpp"

#include <filesystem>

namespace clgraft::ort {
namespace {

/// One operator for one provider. CustomGelu takes and gives one float tensor; CustomKernel, any tensors.
struct custom_operator : OrtCustomOp {
    ort_api api;
    operation kind;
    backend provider;
    settings chosen;

    custom_operator(const ort_api& table, operation which, backend where, settings given)
        : OrtCustomOp{}, api(table), kind(which), provider(where), chosen(std::move(given)) {
        version = api_version;
        GetName = [](const OrtCustomOp* op) { return name_of(self(op).kind); };
        GetExecutionProviderType = [](const OrtCustomOp* op) {
            return self(op).provider == backend::cuda ? "CUDAExecutionProvider" : "CPUExecutionProvider";
        };
        GetStartVersion = [](const OrtCustomOp*) { return 1; };
        GetEndVersion = [](const OrtCustomOp*) { return std::numeric_limits<int>::max(); };

        GetInputTypeCount = GetOutputTypeCount = [](const OrtCustomOp*) -> size_t { return 1; };
        GetInputType = GetOutputType = [](const OrtCustomOp* op, size_t) {
            return to_onnx(self(op).kind == operation::gelu ? data_type::f32 : data_type::unset);
        };
        GetInputCharacteristic = GetOutputCharacteristic = [](const OrtCustomOp* op, size_t) {
            return self(op).kind == operation::gelu ? INPUT_OUTPUT_REQUIRED : INPUT_OUTPUT_VARIADIC;
        };
        GetVariadicInputMinArity = [](const OrtCustomOp*) { return 0; };
        GetVariadicOutputMinArity = [](const OrtCustomOp*) { return 1; };
        GetVariadicInputHomogeneity = GetVariadicOutputHomogeneity = [](const OrtCustomOp*) { return 0; };
        GetInputMemoryType = [](const OrtCustomOp*, size_t) { return OrtMemTypeDefault; };

        InferOutputShapeFn = infer;
        CreateKernelV2 = create;
        KernelComputeV2 = [](void* made, OrtKernelContext* context) {
            return static_cast<node*>(made)->compute(context);
        };
        // A session may be destroyed by the application's own static destructor.
        KernelDestroy = [](void* made) {
            if (!is_exiting()) delete static_cast<node*>(made);
        };
    }

    static const custom_operator& self(const OrtCustomOp* op) { return *static_cast<const custom_operator*>(op); }

    /// ONNX Runtime drops the status and then reports only that a type is missing, but it catches an exception from
    /// here and shows its message. Its builds without exceptions do no inference.
    static OrtStatus* infer(const OrtCustomOp* op, OrtShapeInferContext* context) {
        const custom_operator& own = self(op);
        own.api.check(
            own.api.guard([&] { (own.kind == operation::gelu ? infer_gelu : infer_kernel)(own.api, context); }));
        return nullptr;
    }

    static OrtStatus* create(const OrtCustomOp* op, const OrtApi* /*api*/, const OrtKernelInfo* info, void** made) {
        const custom_operator& own = self(op);
        return own.api.guard([&] { *made = new node(own.api, info, own.kind, own.provider, own.chosen); });
    }
};

/// ONNX Runtime copies neither operators nor domains, and never says when it has done with them. So each distinct
/// choice of settings gets one set, for good.
struct registration {
    std::vector<custom_operator> operators;
    OrtCustomOpDomain* domain = nullptr;

    void add_to(const ort_api& api, OrtCustomOpDomain* target) const {
        for (const custom_operator& item : operators) api.check(api->CustomOpDomain_Add(target, &item));
    }
};

const registration& registration_for(const OrtApi* table, settings chosen) {
    if (!chosen.kernel_dir.empty()) chosen.kernel_dir = std::filesystem::absolute(chosen.kernel_dir);
    static std::mutex mutex;
    static auto& known = *new std::map<std::pair<const OrtApi*, settings>, registration>;
    const std::lock_guard lock(mutex);
    if (const auto found = known.find({table, chosen}); found != known.end()) return found->second;

    const ort_api api(table);
    registration made;
    for (const operation kind : {operation::gelu, operation::kernel}) {
        for (const backend provider : {backend::opencl, backend::cuda})
            made.operators.emplace_back(api, kind, provider, chosen);
    }
    made.domain = api.query<OrtCustomOpDomain*>(&OrtApi::CreateCustomOpDomain, CLGRAFT_ORT_DOMAIN);
    made.add_to(api, made.domain);
    return known.emplace(std::pair(table, chosen), std::move(made)).first->second;
}

settings read_settings(const ort_api& api, const OrtSessionOptions* options) {
    const auto entry = [&](const char* key) {
        const bool is_set = api.query<int>(&OrtApi::HasSessionConfigEntry, options, key) != 0;
        return is_set ? api.query_text(&OrtApi::GetSessionConfigEntry, options, key) : "";
    };
    const std::string allow = entry("clgraft.allow_embedded_kernels");
    if (!allow.empty() && allow != "0" && allow != "1")
        refuse("the session config entry clgraft.allow_embedded_kernels must be 0 or 1, got \"{}\"", allow);
    return {allow == "1", entry("clgraft.kernel_dir"), entry("clgraft.device")};
}

} // namespace
} // namespace clgraft::ort

using namespace clgraft::ort;

extern "C" CLGRAFT_API OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
    const OrtApi* table = base->GetApi(api_version);
    if (table == nullptr) return base->GetApi(1)->CreateStatus(ORT_FAIL, "clgraft needs ONNX Runtime 1.17 or later");
    const ort_api api(table);
    return api.guard([&] {
        api.check(api->AddCustomOpDomain(options, registration_for(table, read_settings(api, options)).domain));
    });
}

OrtStatus* clgraft_ort_add_operators(const OrtApi* api, OrtCustomOpDomain* domain, const clgraft_ort_options* options) {
    const ort_api checked(api);
    return checked.guard([&] {
        namespace detail = clgraft::detail;
        if (domain == nullptr) refuse("the domain is null");
        const auto given = options != nullptr ? detail::read_struct(options, "the options") : clgraft_ort_options{};
        registration_for(api, {given.allow_embedded_kernels != 0, detail::read_text(given.kernel_dir),
                               detail::read_text(given.device)})
            .add_to(checked, domain);
    });
}

#include "operators.hpp"

#include "shape_inference.hpp"

#include <filesystem>
#include <map>
#include <tuple>

namespace clgraft::ort {
namespace {

/// One operator for one provider. CustomGelu takes and gives one float tensor; CustomKernel, any tensors.
struct custom_operator : OrtCustomOp {
    ort_api api;
    operation kind;
    std::string_view provider;
    settings chosen;

    custom_operator(const ort_api& table, operation which, std::string_view where, settings given)
        : OrtCustomOp{}, api(table), kind(which), provider(where), chosen(std::move(given)) {
        version = api_version;
        GetName = [](const OrtCustomOp* op) { return name_of(self(op).kind); };
        GetExecutionProviderType = [](const OrtCustomOp* op) { return self(op).provider.data(); };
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
        return own.api.guard([&] {
            if (own.provider == provider_name) refuse("the provider runs {} only within a group", name_of(own.kind));
            *made = new node(own.api, info, own.kind, own.provider == cuda_name ? backend::cuda : backend::opencl,
                             own.chosen);
        });
    }
};

} // namespace

void registration::add_to(const ort_api& api, OrtCustomOpDomain* target) const {
    for (const OrtCustomOp* item : operators) api.check(api->CustomOpDomain_Add(target, item));
}

const registration& registration_for(const ort_api& api, settings chosen,
                                     const std::vector<std::string_view>& providers) {
    if (!chosen.kernel_dir.empty()) chosen.kernel_dir = std::filesystem::absolute(chosen.kernel_dir);
    static std::mutex mutex;
    const std::tuple key(api.operator->(), chosen, providers);
    static auto& known = *new std::map<std::remove_const_t<decltype(key)>, registration>;
    const std::lock_guard lock(mutex);
    if (const auto found = known.find(key); found != known.end()) return found->second;

    registration made;
    for (const operation kind : {operation::gelu, operation::kernel}) {
        for (const std::string_view provider : providers)
            made.operators.push_back(new custom_operator(api, kind, provider, chosen));
    }
    made.domain = api.query<OrtCustomOpDomain*>(&OrtApi::CreateCustomOpDomain, CLGRAFT_ORT_DOMAIN);
    made.add_to(api, made.domain);
    return known.emplace(key, std::move(made)).first->second;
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

} // namespace clgraft::ort

#include "fused_node.hpp"

#include <clgraft/onnx.hpp>

namespace clgraft::ort {
namespace {

/// Built-in kernels need no more than NumPy's arrays have.
constexpr size_t built_in_alignment = 16;

topology import_part(const onnx_model& model, const std::vector<input_info>& inputs,
                     const std::vector<std::string>& outputs) {
    onnx_group ends{{}, outputs};
    std::vector<layout> layouts;
    for (const input_info& input : inputs) {
        ends.inputs.push_back(input.name);
        layouts.push_back(input.layout);
    }
    dto_storage storage;
    return topology(detail::query<clgraft_topology*>(clgraft_onnx_model_import, model.get(), to_dto(ends, storage),
                                                     to_dto(layouts, storage)));
}

} // namespace

fused_node::fused_node(const ort_api& api, const OrtNode* fused, const graph& whole, const onnx_model& model,
                       place where, bool has_users_code, data_type precision)
    : OrtNodeComputeInfo{}, api_(api), place_(where),
      runner_(make_runner(fused, whole, model, has_users_code, precision)) {
    ort_version_supported = provider_api_version;
    CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext* /*context*/, void** state) -> OrtStatus* {
        *state = self;
        return nullptr;
    };
    Compute = [](OrtNodeComputeInfo* self, void* /*state*/, OrtKernelContext* context) {
        auto& own = *static_cast<fused_node*>(self);
        return own.api_.guard([&] { own.run(context); });
    };
    ReleaseState = [](OrtNodeComputeInfo* /*self*/, void* /*state*/) {};
    runner_.prepare(*place_.owner);
}

runner fused_node::make_runner(const OrtNode* fused, const graph& whole, const onnx_model& model, bool has_users_code,
                               data_type precision) {
    const std::vector<const OrtValueInfo*> given = inputs_of(api_, fused);
    std::vector<input_info> inputs;
    for (size_t i = 0; i < given.size(); ++i) {
        const std::string name = name_of(api_, given[i]);
        if (name.empty() || whole.constants.contains(name)) continue;
        positions_.push_back(i);
        inputs.push_back({name, whole.values.at(name)});
    }
    for (const OrtValueInfo* value : outputs_of(api_, fused)) outputs_.push_back(name_of(api_, value));

    runner_options options{.precision = precision};
    if (!has_users_code) options.alignment = built_in_alignment;
    const auto has_cache = [&](const graph_node& item) {
        return item.type == "GroupQueryAttention" && !item.is_required &&
               std::ranges::find_first_of(item.outputs, outputs_) != item.outputs.end();
    };
    // As in ONNX Runtime, a cache whose past and present are one buffer gets only the new positions written.
    if (std::ranges::any_of(whole.nodes, has_cache)) options.choices_in_place = {"cache=in_place"};
    if (place_.tensors != nullptr) {
        options.find_on_device = [tensors = place_.tensors](const engine& owner, const tensor& wanted) {
            return tensors->find(owner, wanted);
        };
    }
    return {[model, this](const std::vector<input_info>& declared) { return import_part(model, declared, outputs_); },
            std::move(inputs), std::move(options)};
}

tensor fused_node::tensor_of(const OrtValue* value) const {
    ONNXTensorElementDataType type{};
    const int64_t* sizes = nullptr;
    size_t rank = 0;
    api_.check(api_->GetTensorElementTypeAndShapeDataReference(value, &type, &sizes, &rank));
    tensor result{{from_onnx(type), {}}, api_.data_of(value)};
    result.layout.shape.assign(sizes, sizes + rank);
    // What comes from ONNX Runtime's own nodes stays on the host, even where the provider has an allocator.
    const OrtEpApi& devices = *api_->GetEpApi();
    result.is_on_device =
        place_.tensors != nullptr &&
        devices.MemoryDevice_GetDeviceType(devices.Value_GetMemoryDevice(value)) != OrtMemoryInfoDeviceType_CPU;
    return result;
}

void fused_node::run(OrtKernelContext* context) {
    std::vector<tensor> inputs;
    inputs.reserve(positions_.size());
    for (const size_t position : positions_) {
        const auto* value = api_.query<const OrtValue*>(&OrtApi::KernelContext_GetInput, context, position);
        inputs.push_back(tensor_of(value));
    }
    runner_.run(*place_.owner, nullptr, inputs, [&](size_t index, const layout& described) {
        const std::vector<int64_t> dims = described.dims();
        const auto* value =
            api_.query<OrtValue*>(&OrtApi::KernelContext_GetOutput, context, index, dims.data(), dims.size());
        tensor made = tensor_of(value);
        if (made.layout.data_type != described.data_type) {
            refuse("the tensor \"{}\" comes out as {}, but in the model it is {}", outputs_[index],
                   to_string(described.data_type), to_string(made.layout.data_type));
        }
        return made;
    });
}

} // namespace clgraft::ort

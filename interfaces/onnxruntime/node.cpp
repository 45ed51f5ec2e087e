#include "node.hpp"

#include "descriptor.hpp"

#include <clgraft/primitives.hpp>

namespace clgraft::ort {
namespace {

/// CU_STREAM_LEGACY: what a null stream means to CUDA. To clgraft it would mean a stream of the network's own.
void* const legacy_stream = reinterpret_cast<void*>(1);

/// From ONNX Runtime's cuda_resource.h, which its CPU packages may lack.
constexpr int cuda_resource_version = 3;
constexpr int cuda_device_id_resource = 10004;

std::string node_name(const ort_api& api, const OrtKernelInfo* info, operation kind) {
    const std::string name = api.query_text(&OrtApi::KernelInfo_GetNodeName, info);
    return name.empty() ? name_of(kind) : name;
}

} // namespace

void settings::require_permission() const {
    if (allow_embedded_kernels) return;
    refuse("the model carries a kernel, which is code that would run with the rights of this process. If you trust "
           "the model, set the session config entry clgraft.allow_embedded_kernels to 1 before registering the "
           "library, or allow_embedded_kernels in clgraft::ort::options");
}

node::node(const ort_api& api, const OrtKernelInfo* info, operation kind, backend provider, const settings& chosen)
    : api_(api), kind_(kind), name_(node_name(api, info, kind)),
      runner_(detail::with_node(name_, [&] { return make_runner(info, chosen); })) {
    if (provider == backend::cuda) return;
    opencl_ = &shared_engine::of(chosen.device);
    if (opencl_->device().backend != backend::opencl) {
        refuse("the CPU provider's operators need an OpenCL device, but \"{}\" is a CUDA one. Use the CUDA provider, "
               "or set the session config entry clgraft.device",
               opencl_->device().name);
    }
}

runner node::make_runner(const OrtKernelInfo* info, const settings& chosen) const {
    std::vector<input_info> inputs(api_.query<size_t>(&OrtApi::KernelInfo_GetInputCount, info));
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i].name = input_name(i);
    const auto making = [](auto add_nodes) {
        return [add_nodes](const std::vector<input_info>& declared) {
            topology graph;
            for (const input_info& input : declared) graph.add(input_layout(input.name, input.layout));
            add_nodes(graph);
            return graph;
        };
    };
    if (kind_ == operation::gelu) {
        return {making([name = name_](topology& graph) { graph.add(gelu(name, input_name(0))); }),
                inputs,
                {.alignment = sizeof(float)}};
    }

    chosen.require_permission();
    size_t size = 0;
    if (!api_.succeeded(api_->KernelInfoGetAttribute_string(info, descriptor_attribute, nullptr, &size)))
        refuse("CustomKernel needs the string attribute \"{}\"", descriptor_attribute);
    custom_gpu_primitive kernel = read_descriptor(
        api_.query_text(&OrtApi::KernelInfoGetAttribute_string, info, descriptor_attribute), name_, inputs.size());
    if (const auto count = api_.query<size_t>(&OrtApi::KernelInfo_GetOutputCount, info); count != kernel.output_count())
        refuse("the descriptor has {} output layouts, but the node has {} outputs", kernel.output_count(), count);
    place_files(kernel, chosen.kernel_dir);
    const auto has_fault = [](const auto& launch) {
        return std::any_of(launch.kernel_arguments.begin(), launch.kernel_arguments.end(),
                           [](const kernel_argument& item) { return item.kind == argument_kind::fault; });
    };
    return {making([kernel](topology& graph) { add_with_dense_outputs(graph, kernel); }),
            inputs,
            {.may_fault = has_fault(kernel) || std::any_of(kernel.variants.begin(), kernel.variants.end(), has_fault)}};
}

int node::device_of(const OrtValue* value) const {
    return api_.query<int>(&OrtApi::MemoryInfoGetId,
                           api_.query<const OrtMemoryInfo*>(&OrtApi::GetTensorMemoryInfo, value));
}

int node::cuda_device(const OrtKernelContext* context) const {
    if (api_.query<size_t>(&OrtApi::KernelContext_GetInputCount, context) != 0)
        return device_of(api_.query<const OrtValue*>(&OrtApi::KernelContext_GetInput, context, size_t{0}));
    // The number is the pointer's value, and some releases report device 0 as a missing resource.
    void* id = nullptr;
    api_.succeeded(api_->KernelContext_GetResource(context, cuda_resource_version, cuda_device_id_resource, &id));
    return static_cast<int>(reinterpret_cast<intptr_t>(id));
}

void node::run(OrtKernelContext* context) {
    std::vector<tensor> inputs(api_.query<size_t>(&OrtApi::KernelContext_GetInputCount, context));
    for (size_t i = 0; i < inputs.size(); ++i) {
        const auto* value = api_.query<const OrtValue*>(&OrtApi::KernelContext_GetInput, context, i);
        if (value == nullptr) refuse("input {} is left out", i);
        inputs[i] = {api_.layout_of(value), api_.data_of(value)};
        if (inputs[i].layout.data_type == data_type::unset)
            refuse("input {} must be of one of the types {}", i, detail::data_type_names());
    }
    // As a flat array, GELU's input may have any rank, and one program serves them all.
    const layout gelu_layout = kind_ == operation::gelu ? inputs.at(0).layout : layout();
    if (kind_ == operation::gelu) inputs[0].layout.shape = {gelu_layout.count()};

    const int device = opencl_ != nullptr ? 0 : cuda_device(context);
    const auto allocate = [&](size_t index, const layout& described) {
        const std::vector<int64_t> dims = (kind_ == operation::gelu ? gelu_layout : described).dims();
        const auto* value =
            api_.query<OrtValue*>(&OrtApi::KernelContext_GetOutput, context, index, dims.data(), dims.size());
        if (value == nullptr) refuse("output {} is left out", index);
        if (const data_type type = api_.layout_of(value).data_type; type != described.data_type) {
            refuse("the descriptor makes output {} {}, but in the model it is {}", index,
                   to_string(described.data_type), type != data_type::unset ? to_string(type) : "of another type");
        }
        if (opencl_ == nullptr && device_of(value) != device)
            refuse("output {} is on CUDA device {}, not {}", index, device_of(value), device);
        return tensor{described, api_.data_of(value)};
    };
    if (opencl_ != nullptr) return runner_.run(*opencl_, nullptr, inputs, allocate);
    void* stream = api_.query<void*>(&OrtApi::KernelContext_GetGPUComputeStream, context);
    runner_.run(shared_engine::of(fmt::format("cuda:{}", device)), stream != nullptr ? stream : legacy_stream, inputs,
                allocate);
}

OrtStatus* node::compute(OrtKernelContext* context) noexcept {
    return api_.guard([&] { detail::with_node(name_, [&] { run(context); }); });
}

} // namespace clgraft::ort

#include "shape_inference.hpp"

#include "descriptor.hpp"

#include <atomic>
#include <optional>
#include <random>
#include <regex>

namespace clgraft::ort {
namespace {

/// A number, or ONNX's name for a size that is not known yet.
using dimension = expr;

/// ONNX Runtime takes dimensions that are written alike to be equal, so this one is like no other, even in a model that
/// another process saved.
dimension unknown_dimension() {
    static const unsigned process = std::random_device()();
    static std::atomic<uint64_t> count = 0;
    return fmt::format("clgraft_{:x}_{}", process, ++count);
}

std::vector<layout> read_inputs(const ort_api& api, const OrtShapeInferContext* context) {
    std::vector<layout> inputs(api.query<size_t>(&OrtApi::ShapeInferContext_GetInputCount, context));
    for (size_t i = 0; i < inputs.size(); ++i) {
        const auto* info =
            api.query<OrtTensorTypeAndShapeInfo*>(&OrtApi::ShapeInferContext_GetInputTypeShape, context, i);
        const std::vector<int64_t> sizes = api.dims_of(info);
        inputs[i].data_type = api.type_of(info);
        if (sizes.empty()) continue;
        std::vector<const char*> names(sizes.size(), "");
        api.check(api->GetSymbolicDimensions(info, names.data(), names.size()));
        for (size_t axis = 0; axis < sizes.size(); ++axis) {
            const std::string name = names[axis];
            inputs[i].shape.push_back(sizes[axis] >= 0 ? sizes[axis] : name.empty() ? unknown_dimension() : name);
        }
    }
    return inputs;
}

/// The only output that is sure to exist. ONNX Runtime does not tell how many the node has, and it writes out of bounds
/// if given an index beyond them.
void set_first_output(const ort_api& api, OrtShapeInferContext* context, const layout& described) {
    std::vector<int64_t> sizes;
    std::vector<const char*> names;
    for (const dimension& size : described.shape) {
        sizes.push_back(size.is_number() ? size.value() : -1);
        names.push_back(size.text().c_str());
    }
    const auto info = api.own(api.query<OrtTensorTypeAndShapeInfo*>(&OrtApi::CreateTensorTypeAndShapeInfo),
                              &OrtApi::ReleaseTensorTypeAndShapeInfo);
    api.check(api->SetTensorElementType(info.get(), to_onnx(described.data_type)));
    api.check(api->SetDimensions(info.get(), sizes.data(), sizes.size()));
    api.check(api->SetSymbolicDimensions(info.get(), names.data(), names.size()));
    api.check(api->ShapeInferContext_SetOutputTypeShape(context, 0, info.get()));
}

std::string read_attribute(const ort_api& api, const OrtShapeInferContext* context) {
    const OrtOpAttr* attribute = nullptr;
    if (!api.succeeded(api->ShapeInferContext_GetAttribute(context, descriptor_attribute, &attribute)) ||
        attribute == nullptr) {
        refuse("CustomKernel needs the string attribute \"{}\"", descriptor_attribute);
    }
    // Asking for the size fails, and only some releases count a final NUL.
    size_t size = 0;
    api.succeeded(api->ReadOpAttr(attribute, ORT_OP_ATTR_STRING, nullptr, 0, &size));
    std::string text(size + 1, '\0');
    api.check(api->ReadOpAttr(attribute, ORT_OP_ATTR_STRING, text.data(), text.size(), &size));
    return text.substr(0, text.find('\0'));
}

dimension infer_dimension(const expr& size, const std::vector<layout>& inputs) {
    if (size.is_number()) return size.value() >= 0 ? size : unknown_dimension();
    static const auto& copy_of_input = *new std::regex(R"( *dim *\( *(\d{1,4}) *, *(-?\d) *\) *)");
    std::smatch parts;
    // The matcher recurses for each character.
    if (size.text().size() < 64 && std::regex_match(size.text(), parts, copy_of_input) &&
        std::stoul(parts[1]) < inputs.size()) {
        const expr_list& shape = inputs[std::stoul(parts[1])].shape;
        const int64_t axis = std::stol(parts[2]);
        const auto position = static_cast<size_t>(axis < 0 ? axis + std::ssize(shape) : axis);
        if (position < shape.size()) return shape[position];
    }
    return unknown_dimension();
}

std::optional<layout> infer_output(const layout& declared, const std::vector<layout>& inputs) {
    layout result = declared;
    if (declared.source == shape_source::like_input) {
        if (declared.like_input >= inputs.size() || inputs[declared.like_input].shape.empty()) return {};
        result = inputs[declared.like_input];
        if (declared.data_type != data_type::unset) result.data_type = declared.data_type;
    } else if (declared.source == shape_source::given) {
        for (expr& size : result.shape) size = infer_dimension(size, inputs);
    } else {
        return {};
    }
    return result.data_type != data_type::unset ? std::optional(result) : std::nullopt;
}

} // namespace

void infer_gelu(const ort_api& api, OrtShapeInferContext* context) {
    if (const auto output = infer_output(layout::like(0), read_inputs(api, context)))
        set_first_output(api, context, *output);
}

void infer_kernel(const ort_api& api, OrtShapeInferContext* context) {
    std::vector<layout> inputs = read_inputs(api, context);
    const custom_gpu_primitive kernel = read_descriptor(read_attribute(api, context), "CustomKernel", inputs.size());
    // Outputs follow the inputs as the kernel sees them.
    const std::vector<layout> tensors = inputs;
    for (size_t i = 0; i < std::min(inputs.size(), kernel.input_layouts.size()); ++i) {
        const layout& wanted = kernel.input_layouts[i];
        if (wanted.source == shape_source::like_input && wanted.like_input < tensors.size())
            inputs[i].data_type = tensors[wanted.like_input].data_type;
        if (wanted.data_type != data_type::unset) inputs[i].data_type = wanted.data_type;
    }
    if (const auto output = infer_output(kernel.output_layout, inputs)) set_first_output(api, context, *output);
}

} // namespace clgraft::ort

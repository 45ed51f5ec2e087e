#include "ort_api.hpp"

namespace clgraft::ort {
data_type from_onnx(ONNXTensorElementDataType type) {
    return detail::find_data_type([&](const detail::type_row& row) { return row.onnx_code == static_cast<int>(type); });
}

ONNXTensorElementDataType to_onnx(data_type type) {
    return static_cast<ONNXTensorElementDataType>(detail::row_of(type).onnx_code);
}

void ort_api::check(OrtStatus* status) const {
    if (status != nullptr) throw std::runtime_error(table_->GetErrorMessage(own(status, &OrtApi::ReleaseStatus).get()));
}

bool ort_api::succeeded(OrtStatus* status) const { return !own(status, &OrtApi::ReleaseStatus); }

data_type ort_api::type_of(const OrtTensorTypeAndShapeInfo* info) const {
    return from_onnx(query<ONNXTensorElementDataType>(&OrtApi::GetTensorElementType, info));
}

std::vector<int64_t> ort_api::dims_of(const OrtTensorTypeAndShapeInfo* info) const {
    std::vector<int64_t> dims(query<size_t>(&OrtApi::GetDimensionsCount, info));
    if (!dims.empty()) check(table_->GetDimensions(info, dims.data(), dims.size()));
    return dims;
}

layout ort_api::layout_of(const OrtValue* tensor) const {
    const auto info = own(query<OrtTensorTypeAndShapeInfo*>(&OrtApi::GetTensorTypeAndShape, tensor),
                          &OrtApi::ReleaseTensorTypeAndShapeInfo);
    return {type_of(info.get()), dims_of(info.get())};
}

void* ort_api::data_of(const OrtValue* tensor) const {
    // This version of the API has no getter for a constant tensor.
    return query<void*>(&OrtApi::GetTensorMutableData, const_cast<OrtValue*>(tensor));
}

OrtStatus* ort_api::status_of(const std::exception& failure) const noexcept {
    const auto* ours = dynamic_cast<const error*>(&failure);
    std::string message = std::string("clgraft: ") + failure.what();
    if (ours != nullptr && message.find(ours->build_log()) == std::string::npos) message += '\n' + ours->build_log();
    const bool is_misuse = ours != nullptr && ours->code() <= status::build_failed;
    return table_->CreateStatus(is_misuse ? ORT_INVALID_ARGUMENT : ORT_FAIL, message.c_str());
}

} // namespace clgraft::ort

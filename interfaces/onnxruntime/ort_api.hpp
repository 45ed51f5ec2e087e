#pragma once

#include <clgraft/layout.hpp>
#include <clgraft/onnxruntime.h>

#include <fmt/format.h>

#include <memory>
#include <string>
#include <vector>

namespace clgraft::ort {

/// ONNX Runtime 1.17's. Outside provider/, nothing newer may be called, whichever headers the library is built with.
inline constexpr uint32_t api_version = 17;

template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
    detail::refuse(fmt::format(pattern, std::forward<Arguments>(arguments)...));
}

/// The unset type stands for those that clgraft lacks.
data_type from_onnx(ONNXTensorElementDataType type);
ONNXTensorElementDataType to_onnx(data_type type);

/// ONNX Runtime's C API with exceptions. Its own C++ wrapper keeps the API in a global, and asks for its own version.
class ort_api {
public:
    explicit ort_api(const OrtApi* table) : table_(table) {}

    const OrtApi* operator->() const { return table_; }

    void check(OrtStatus* status) const;

    /// For a call whose failure is an answer.
    bool succeeded(OrtStatus* status) const;

    /// Calls a function whose last parameter receives its result.
    template <class Result, class Function, class... Arguments>
    Result query(Function OrtApi::*function, Arguments... arguments) const {
        Result result{};
        check((table_->*function)(arguments..., &result));
        return result;
    }

    /// Calls a function whose last parameters are a buffer and its size, twice.
    template <class Function, class... Arguments>
    std::string query_text(Function OrtApi::*function, Arguments... arguments) const {
        std::string text(query<size_t>(function, arguments..., nullptr), '\0');
        size_t size = text.size();
        check((table_->*function)(arguments..., text.data(), &size));
        if (text.ends_with('\0')) text.pop_back();
        return text;
    }

    template <class Object, class Release>
    auto own(Object* object, Release OrtApi::*release) const {
        return std::unique_ptr<Object, Release>(object, table_->*release);
    }

    data_type type_of(const OrtTensorTypeAndShapeInfo* info) const;
    /// Negative where a dimension is not known.
    std::vector<int64_t> dims_of(const OrtTensorTypeAndShapeInfo* info) const;
    layout layout_of(const OrtValue* tensor) const;
    void* data_of(const OrtValue* tensor) const;

    /// Runs `action`, and turns what it throws into a status.
    template <class Action>
    OrtStatus* guard(Action&& action) const noexcept {
        try {
            action();
            return nullptr;
        } catch (const std::exception& failure) {
            return status_of(failure);
        }
    }

private:
    OrtStatus* status_of(const std::exception& failure) const noexcept;

    const OrtApi* table_;
};

} // namespace clgraft::ort

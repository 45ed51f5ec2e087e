#pragma once

#include <clgraft/dto.hpp>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace clgraft {

enum class backend : clgraft_backend { opencl = CLGRAFT_BACKEND_OPENCL, cuda = CLGRAFT_BACKEND_CUDA };

/// What a callback of a custom_op is handed. Valid during the call.
class op_call {
public:
    explicit op_call(const clgraft_op_call& call) : call_(call) {}

    std::string_view node() const { return call_.node; }
    std::string_view data() const { return {static_cast<const char*>(call_.data), call_.data_size}; }
    data_type compute_data_type() const { return static_cast<data_type>(call_.compute_data_type); }
    clgraft::backend backend() const { return static_cast<clgraft::backend>(call_.backend); }
    std::vector<layout> input_layouts() const { return from_dto(call_.input_layouts, call_.input_count, "input"); }
    std::vector<layout> output_layouts() const { return from_dto(call_.output_layouts, call_.output_count, "output"); }
    /// Not in infer.
    const clgraft_native_handles& native() const { return *call_.native; }
    /// Only in execute: each is a cl_mem or a CUdeviceptr, perhaps larger than its layout.
    std::span<void* const> inputs() const { return {call_.inputs, call_.input_count}; }
    std::span<void* const> outputs() const { return {call_.outputs, call_.output_count}; }
    /// What prepare returned.
    void* state() const {
        return call_.state != nullptr ? static_cast<std::shared_ptr<void>*>(call_.state)->get() : nullptr;
    }

private:
    const clgraft_op_call& call_;
};

/// What custom_op nodes with this id run; clgraft_op_implementation gives the contracts. A callback fails by throwing.
struct op_implementation {
    std::string custom_op_id;
    std::function<void(const op_call&)> execute;
    /// Optional: returns a layout for each output, parts of which may be unset.
    std::function<std::vector<layout>(const op_call&)> infer = {};
    /// Optional: makes state for one node of one network.
    std::function<std::shared_ptr<void>(const op_call&)> prepare = {};
};

namespace detail {

template <class Action>
clgraft_status guard_op(void* user_data, const clgraft_op_call* call, Action action) noexcept {
    try {
        return action(*static_cast<const op_implementation*>(user_data), op_call(*call));
    } catch (const error& failure) {
        call->set_error(call, failure.what());
        return static_cast<clgraft_status>(failure.code());
    } catch (const std::exception& failure) {
        call->set_error(call, failure.what());
        return CLGRAFT_STATUS_INVALID_VALUE;
    } catch (...) {
        return CLGRAFT_STATUS_INTERNAL_ERROR;
    }
}

inline clgraft_status infer_op(void* user_data, const clgraft_op_call* call) {
    return guard_op(user_data, call, [&](const op_implementation& self, const op_call& view) {
        const std::vector<layout> layouts = self.infer(view);
        dto_storage storage;
        clgraft_status result = CLGRAFT_STATUS_OK;
        for (size_t i = 0; i < layouts.size() && result == CLGRAFT_STATUS_OK; ++i) {
            result = call->set_output_layout(call, i, to_dto(layouts[i], storage));
        }
        return result;
    });
}

inline clgraft_status prepare_op(void* user_data, const clgraft_op_call* call, void** state) {
    return guard_op(user_data, call, [&](const op_implementation& self, const op_call& view) {
        *state = new std::shared_ptr<void>(self.prepare(view));
        return CLGRAFT_STATUS_OK;
    });
}

inline clgraft_status execute_op(void* user_data, const clgraft_op_call* call) {
    return guard_op(user_data, call, [](const op_implementation& self, const op_call& view) {
        self.execute(view);
        return CLGRAFT_STATUS_OK;
    });
}

} // namespace detail

/// The C form, which borrows `implementation`. A plug-in written in C++ returns these from clgraft_plugin_ops.
inline clgraft_op_implementation to_dto(op_implementation& implementation) {
    auto dto = detail::sized<clgraft_op_implementation>();
    dto.custom_op_id = implementation.custom_op_id.c_str();
    dto.user_data = &implementation;
    if (implementation.infer) dto.infer = detail::infer_op;
    if (implementation.prepare) dto.prepare = detail::prepare_op;
    if (implementation.execute) dto.execute = detail::execute_op;
    dto.release_state = [](void* /*user_data*/, void* state) { delete static_cast<std::shared_ptr<void>*>(state); };
    return dto;
}

} // namespace clgraft

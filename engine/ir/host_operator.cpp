#include "ir/host_operator.hpp"

#include "ir/errors.hpp"
#include "ir/layouts.hpp"

#include <dlfcn.h>

#include <filesystem>

namespace clgraft::core {
namespace {

/// With a shape, an implementation also says how it will lay the elements out: no order there means dense.
bool agrees(const layout& inferred, const layout& merged) {
    if (inferred.data_type != data_type::unset && inferred.data_type != merged.data_type) return false;
    const bool is_shaped = inferred.source == shape_source::given;
    if (merged.source == shape_source::unset || (!is_shaped && inferred.is_dense())) return true;
    const auto storage = [](const expr_list& shape, const layout& arranged) {
        return fixed_layout({data_type::u8, shape, arranged.order, arranged.padding});
    };
    return storage(is_shaped ? inferred.shape : merged.shape, inferred) == storage(merged.shape, merged);
}

} // namespace

void operator_registry::add(std::span<const clgraft_op_implementation> implementations,
                            const std::shared_ptr<void>& library) {
    const std::lock_guard lock(mutex_);
    std::map<std::string, clgraft_op_implementation> added;
    for (const clgraft_op_implementation& callbacks : implementations) {
        const std::string id = detail::read_text(callbacks.custom_op_id);
        if (id.empty()) fail(status::attribute_not_set, "an operator implementation has no custom_op_id");
        if (callbacks.execute == nullptr) fail(status::attribute_not_set, "\"{}\" has no execute callback", id);
        if (operators_.contains(id) || !added.emplace(id, callbacks).second) refuse("\"{}\" is already registered", id);
    }
    for (const auto& [id, callbacks] : added) {
        operators_[id] = {new host_operator{callbacks, library}, [](const host_operator* done) {
                              if (done->callbacks.release != nullptr)
                                  done->callbacks.release(done->callbacks.user_data);
                              delete done;
                          }};
    }
}

void operator_registry::load_plugin(const std::string& path) {
    if (path.empty()) refuse("the plug-in's path is empty");
    // dlopen would look for a bare file name in the system's folders, not in the current one.
    void* opened = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (opened == nullptr) fail(status::file_error, "cannot load the plug-in {}: {}", path, dlerror());
    const std::shared_ptr<void> library(opened, dlclose);
    const auto list = reinterpret_cast<decltype(&clgraft_plugin_ops)>(dlsym(opened, "clgraft_plugin_ops"));
    if (list == nullptr) refuse("{} is not a clgraft plug-in: it does not export clgraft_plugin_ops", path);
    size_t count = 0;
    const clgraft_op_implementation* first = list(&count);
    add(detail::read_struct_array(first, count, "the operators of " + path), library);
}

std::shared_ptr<const host_operator> operator_registry::find(const std::string& id) const {
    const std::lock_guard lock(mutex_);
    const auto found = operators_.find(id);
    if (found != operators_.end()) return found->second;
    fail(status::unsupported,
         "no implementation claims the custom_op_id \"{}\"; the known ids are: {}. Register one on the engine, or load "
         "its plug-in (--plugin FILE)",
         id, quoted_keys(operators_));
}

operator_caller::operator_caller(std::shared_ptr<const host_operator> implementation, const custom_op& node,
                                 const std::vector<layout>& inputs, backend kind)
    : implementation_(std::move(implementation)), op_id_(node.custom_op_id), outputs_(node.output_layouts) {
    call_.struct_size = sizeof call_;
    call_.node = storage_.text(node.id);
    call_.data = storage_.keep(node.data)->data();
    call_.data_size = node.data.size();
    call_.compute_data_type = static_cast<clgraft_data_type>(node.compute_data_type);
    call_.backend = static_cast<clgraft_backend>(kind);
    call_.input_layouts = to_dto(inputs, storage_);
    call_.input_count = inputs.size();
    call_.output_layouts = to_dto(outputs_, storage_);
    call_.output_count = outputs_.size();
    call_.engine_data = this;
    call_.set_error = [](const clgraft_op_call* call, const char* message) {
        static_cast<operator_caller*>(call->engine_data)->message_ = detail::read_text(message);
    };
    call_.set_output_layout = [](const clgraft_op_call* call, size_t index,
                                 const clgraft_layout* inferred) -> clgraft_status {
        try {
            static_cast<operator_caller*>(call->engine_data)->merge_inferred(index, from_dto(inferred));
            return CLGRAFT_STATUS_OK;
        } catch (const std::exception& failure) {
            call->set_error(call, failure.what());
            return CLGRAFT_STATUS_INVALID_VALUE;
        }
    };
}

operator_caller::~operator_caller() {
    const clgraft_op_implementation& callbacks = implementation_->callbacks;
    if (prepared_ && callbacks.release_state != nullptr) callbacks.release_state(callbacks.user_data, call_.state);
}

void operator_caller::merge_inferred(size_t index, const layout& given) {
    if (call_.native != nullptr) refuse("set_output_layout is for the infer callback alone");
    if (index >= outputs_.size()) refuse("it gives an output {}, but the node has {} outputs", index, outputs_.size());
    std::vector<tensor_layout> inputs;
    for (const layout& input : from_dto(call_.input_layouts, call_.input_count, "input")) inputs.emplace_back(input);
    const expression_scope scope{nullptr, inputs};
    layout inferred = given.source == shape_source::like_input ? resolve_layout(given, scope).value() : given;
    for (expr& size : inferred.shape) size = evaluate(size, scope).value();

    layout merged = outputs_[index];
    if (merged.data_type == data_type::unset) merged.data_type = inferred.data_type;
    if (merged.source == shape_source::unset) {
        if (merged.is_dense()) merged = layout(merged.data_type, {}, inferred.order, inferred.padding);
        merged.source = inferred.source;
        merged.shape = inferred.shape;
    }
    if (!agrees(inferred, merged)) {
        refuse("it infers {} for output {}, but the node states {}", to_string(inferred), index,
               to_string(outputs_[index]));
    }
    outputs_[index] = std::move(merged);
}

void operator_caller::check(clgraft_status code) {
    const std::string message = std::exchange(message_, {});
    if (code == CLGRAFT_STATUS_OK) return;
    const bool known = code > CLGRAFT_STATUS_OK && code <= CLGRAFT_STATUS_MISMATCH;
    fail(known ? static_cast<status>(code) : status::internal_error, "{} failed: {}", op_id_,
         message.empty() ? fmt::format("status {}", code) : message);
}

std::vector<layout> operator_caller::infer() {
    const clgraft_op_implementation& callbacks = implementation_->callbacks;
    if (callbacks.infer == nullptr) return outputs_;
    const clgraft_status code = callbacks.infer(callbacks.user_data, &call_);
    // A refused layout counts even if the callback ignored the refusal.
    check(code == CLGRAFT_STATUS_OK && !message_.empty() ? CLGRAFT_STATUS_INVALID_VALUE : code);
    return outputs_;
}

void operator_caller::prepare(const clgraft_native_handles& native) {
    const clgraft_op_implementation& callbacks = implementation_->callbacks;
    call_.native = storage_.keep(native);
    if (callbacks.prepare == nullptr) return;
    check(callbacks.prepare(callbacks.user_data, &call_, &call_.state));
    prepared_ = true;
}

void operator_caller::execute(std::span<void* const> buffers) {
    call_.inputs = buffers.data();
    call_.outputs = buffers.data() + call_.input_count;
    check(implementation_->callbacks.execute(implementation_->callbacks.user_data, &call_));
}

} // namespace clgraft::core

#pragma once

#include <clgraft/op_implementation.hpp>
#include <clgraft/primitives/basic.hpp>

#include <map>
#include <memory>
#include <mutex>
#include <span>

namespace clgraft::core {

/// A registered implementation. `library` keeps a plug-in's code loaded.
struct host_operator {
    clgraft_op_implementation callbacks{};
    std::shared_ptr<void> library;
};

/// An engine's host operators, by id. Thread-safe.
class operator_registry {
public:
    /// Registers all or none.
    void add(std::span<const clgraft_op_implementation> implementations, const std::shared_ptr<void>& library = {});
    void load_plugin(const std::string& path);
    /// Throws unsupported, with the known ids, if nobody claims this one.
    std::shared_ptr<const host_operator> find(const std::string& id) const;

private:
    mutable std::mutex mutex_;
    std::map<std::string, std::shared_ptr<const host_operator>> operators_;
};

/// The calls into an implementation for one node. It owns the state that `prepare` makes.
class operator_caller {
public:
    operator_caller(std::shared_ptr<const host_operator> implementation, const custom_op& node,
                    const std::vector<layout>& inputs, backend kind);
    operator_caller(const operator_caller&) = delete;
    operator_caller& operator=(const operator_caller&) = delete;
    ~operator_caller();

    /// The node's output layouts, with the unset parts that the implementation knows filled in.
    std::vector<layout> infer();
    void prepare(const clgraft_native_handles& native);
    /// `buffers` holds the inputs, then the outputs.
    void execute(std::span<void* const> buffers);

private:
    void check(clgraft_status code);
    void merge_inferred(size_t index, const layout& inferred);

    std::shared_ptr<const host_operator> implementation_;
    std::string op_id_;
    std::vector<layout> outputs_;
    dto_storage storage_;
    clgraft_op_call call_{};
    std::string message_;
    bool prepared_ = false;
};

} // namespace clgraft::core

// Makes one flat list of a model's nodes, and of those inside its functions, branches and loops.
#pragma once

#include "onnx/passes.hpp"

namespace clgraft::formats::onnx {

class inliner {
public:
    inliner(model& target, const std::function<bool(node&)>& keep);

    /// A node of the model's own graph.
    void add(node current) { add(std::move(current), nullptr); }

private:
    /// What the names in one function or body stand for.
    struct scope {
        /// For a body: the scope around it, which is null for the model's graph.
        scope* outer = nullptr;
        /// For a body: gives it a tensor of that scope, as one that exists only while the body runs.
        std::function<std::string(const std::string&)> admit = {};
        /// Within any body: gives such a tensor.
        std::function<std::string()> anchor = {};
        /// For a function: what its inner names start with.
        std::string prefix = {};
        /// Those of the function that it is or is in.
        const attribute_map* arguments = nullptr;
        bool is_original = false;
        std::map<std::string, std::string> names = {{"", ""}};
    };

    /// Its tensors have their final names.
    void add(node current, scope* around);
    void add_nodes(const function& source, scope& inner);
    bool reads_only_constants(const node& item) const;
    void emit(node made);
    /// Emits an operator of ONNX's or of `control_domain` with one output, and returns that.
    std::string emit(const std::string& wanted, std::string type, std::vector<std::string> inputs,
                     attribute_map attributes = {});
    std::string new_name(const std::string& wanted);
    std::string look_up(scope* inner, const std::string& name);

    void check_call(const node& call, const function& called);
    void expand_call(const node& call, const function& called, scope* around);

    // These are in control_flow.cpp.
    static scope body_scope(const node& owner, scope* around);
    void expand_if(const node& owner, scope* around);
    void expand_loop(const node& owner, scope* around);
    void expand_scan(const node& owner, scope* around);
    using name_list = std::vector<std::string>;
    /// `start` gives the body's inputs from the outputs of the loop's beginning. `finish` gives the inputs of its end,
    /// but for the turn, from the body's outputs and those.
    void add_loop(const node& owner, scope* around, name_list begin, size_t carried, name_list outputs,
                  const std::function<name_list(const name_list&)>& start,
                  const std::function<name_list(name_list, const name_list&)>& finish);
    std::string integer_constant(const std::string& wanted, int64_t value);
    std::string true_constant(const std::string& wanted);

    model& target_;
    const std::function<bool(node&)>& keep_;
    std::set<std::string> tensors_;
    /// The tensors that are the same in every run, as far as the order of the nodes shows it.
    std::set<std::string> constants_;
    std::vector<const function*> open_;
    size_t inlined_ = 0;
    size_t copied_bytes_ = 0;
    name_numbers numbers_;
};

} // namespace clgraft::formats::onnx

#include "onnx/inliner.hpp"

#include "ir/errors.hpp"
#include "onnx/operators/kinds.hpp"

namespace clgraft::formats::onnx {
namespace {

using core::refuse;

constexpr size_t max_call_depth = 100;
constexpr size_t max_inlined_nodes = 1000000;
constexpr size_t max_inlined_bytes = size_t{256} << 20U;

/// About what a copy takes. Tensors are shared.
size_t bytes_of(const node& item) {
    size_t bytes = 0;
    const auto add_texts = [&](const std::vector<std::string>& texts) {
        for (const std::string& text : texts) bytes += sizeof(std::string) + text.size();
    };
    add_texts({item.name, item.type, item.domain, item.overload});
    add_texts(item.inputs);
    add_texts(item.outputs);
    for (const auto& [name, held] : item.attributes) {
        bytes += name.size() + sizeof held;
        if (const auto* text = std::get_if<std::string>(&held.value)) bytes += text->size();
        if (const auto* texts = std::get_if<std::vector<std::string>>(&held.value)) add_texts(*texts);
        if (const auto* integers = std::get_if<std::vector<int64_t>>(&held.value)) bytes += 8 * integers->size();
        if (const auto* reals = std::get_if<std::vector<double>>(&held.value)) bytes += 8 * reals->size();
    }
    return bytes;
}

/// A reference to an attribute that the call lacks leaves the inner node without it.
attribute_map resolved(const attribute_map& inner, const attribute_map& of_call) {
    attribute_map result;
    for (const auto& [name, item] : inner) {
        if (item.reference.empty()) {
            result.emplace(name, item);
        } else if (of_call.contains(item.reference)) {
            result.emplace(name, of_call.at(item.reference));
        }
    }
    return result;
}

/// Whether its outputs may vary, though its inputs are constants.
bool has_effects(const node& item) {
    return !item.domain.empty() || item.bound != nullptr || item.type.starts_with("Random") || item.is("Bernoulli") ||
           item.is("Multinomial") || item.is("If") || item.is("Loop") || item.is("Scan");
}

} // namespace

inliner::inliner(model& target, const std::function<bool(node&)>& keep)
    : target_(target), keep_(keep), tensors_(tensor_names(target)) {
    for (const auto& item : target.constants) constants_.insert(item.first);
}

std::string inliner::new_name(const std::string& wanted) { return numbers_.claim(tensors_, wanted, "#"); }

std::string inliner::look_up(scope* inner, const std::string& name) {
    if (inner == nullptr) return name;
    if (const auto known = inner->names.find(name); known != inner->names.end()) return known->second;
    if (!inner->admit) return inner->names[name] = new_name(inner->prefix + name);
    const std::string outer = look_up(inner->outer, name);
    return inner->names[name] = outer.empty() || constants_.contains(outer) ? outer : inner->admit(outer);
}

bool inliner::reads_only_constants(const node& item) const {
    const auto is_constant = [&](const std::string& name) { return name.empty() || constants_.contains(name); };
    return std::ranges::all_of(item.inputs, is_constant);
}

void inliner::emit(node made) {
    if (!has_effects(made) && reads_only_constants(made)) constants_.insert(made.outputs.begin(), made.outputs.end());
    target_.nodes.push_back(std::move(made));
}

std::string inliner::emit(const std::string& wanted, std::string type, std::vector<std::string> inputs,
                          attribute_map attributes) {
    node made = added_node(new_name(wanted), std::move(type), std::move(inputs), std::move(attributes));
    if (primitives::is_onnx_operator(fmt::format("{}::{}", control_domain, made.type))) made.domain = control_domain;
    emit(made);
    return made.name;
}

void inliner::add(node current, scope* around) {
    const auto called = target_.functions.find({current.domain, current.type, current.overload});
    const bool is_call = called != target_.functions.end();
    if (is_call) {
        for (const auto& [name, fallback] : called->second.attributes) {
            if (fallback) current.attributes.emplace(name, *fallback);
        }
    }
    const bool is_kept = keep_(current);
    if (is_call && !is_kept)
        return core::with_node(current.name, [&] { expand_call(current, called->second, around); });
    // Even on constants, a node must not run or fail unless its body does. Rewrites look through these three.
    const bool is_harmless = current.is("Constant") || current.is("Identity") || current.is("Cast");
    if (around != nullptr && around->anchor && !is_harmless && reads_only_constants(current)) {
        const auto first = std::ranges::find_if(current.inputs, [](const std::string& name) { return !name.empty(); });
        if (first != current.inputs.end()) *first = emit(current.name + "/input", "Gate", {around->anchor(), *first});
        if (current.inputs.empty() && current.type.starts_with("Random")) current.inputs = {around->anchor()};
    }
    core::with_node(current.name, [&] {
        if (current.is("If")) return expand_if(current, around);
        if (current.is("Loop")) return expand_loop(current, around);
        if (current.is("Scan")) return expand_scan(current, around);
        emit(current);
    });
}

void inliner::add_nodes(const function& source, scope& inner) {
    for (const node& item : source.nodes) {
        for (const std::string& name : item.outputs) {
            if (!inner.names.contains(name)) inner.names[name] = new_name(inner.prefix + name);
        }
    }
    for (node item : source.nodes) {
        item.name = inner.prefix + item.name;
        item.is_original = inner.is_original;
        for (std::vector<std::string>* names : {&item.inputs, &item.outputs}) {
            for (std::string& name : *names) name = look_up(&inner, name);
            while (!names->empty() && names->back().empty()) names->pop_back();
        }
        if (inner.arguments != nullptr) {
            item.attributes = resolved(item.attributes, *inner.arguments);
            if ((copied_bytes_ += bytes_of(item)) > max_inlined_bytes)
                refuse("the model's functions expand to more than {} MiB", max_inlined_bytes >> 20U);
        }
        add(std::move(item), &inner);
    }
    for (const auto& [name, said] : source.declared) {
        if (inner.names.contains(name)) target_.declared.emplace(inner.names[name], said);
    }
}

void inliner::check_call(const node& call, const function& called) {
    if (std::find(open_.begin(), open_.end(), &called) != open_.end())
        refuse("the function {} calls itself", call.full_type());
    if (open_.size() == max_call_depth) refuse("functions are nested more than {} deep", max_call_depth);
    if ((inlined_ += called.nodes.size()) > max_inlined_nodes)
        refuse("the model's functions expand to more than {} nodes", max_inlined_nodes);
    if (call.inputs.size() > called.inputs.size() || call.outputs.size() > called.outputs.size()) {
        refuse("the function {} has {} inputs and {} outputs, but the node has {} and {}", call.full_type(),
               called.inputs.size(), called.outputs.size(), call.inputs.size(), call.outputs.size());
    }
    for (const auto& item : call.attributes) {
        if (called.attributes.contains(item.first)) continue;
        refuse("the function {} has no attribute \"{}\"; it has: {}", call.full_type(), item.first,
               core::quoted_keys(called.attributes));
    }
}

void inliner::expand_call(const node& call, const function& called, scope* around) {
    check_call(call, called);
    scope inner{.prefix = call.name + "/", .arguments = &call.attributes, .is_original = call.is_original};
    if (around != nullptr) inner.anchor = around->anchor;
    for (size_t i = 0; i < called.inputs.size(); ++i)
        inner.names[called.inputs[i]] = i < call.inputs.size() ? call.inputs[i] : "";
    for (size_t i = 0; i < call.outputs.size(); ++i) {
        if (call.outputs[i].empty()) continue;
        // An output may be an input, or another output.
        const auto [known, is_new] = inner.names.emplace(called.outputs[i], call.outputs[i]);
        if (!is_new) emit(added_node(call.outputs[i], "Identity", {known->second}));
    }
    open_.push_back(&called);
    add_nodes(called, inner);
    open_.pop_back();
}

void flatten(model& target, const std::function<bool(node&)>& keep) {
    inliner expanding(target, keep);
    for (node& item : std::exchange(target.nodes, {})) expanding.add(std::move(item));
}

} // namespace clgraft::formats::onnx

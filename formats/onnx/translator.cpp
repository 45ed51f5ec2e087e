#include "onnx/translator.hpp"

#include "ir/errors.hpp"
#include "onnx/sites.hpp"
#include "json/json_values.hpp"

namespace clgraft::formats::onnx {
namespace {

void refuse_unsupported(const model& source) {
    std::map<std::string, std::vector<const node*>> missing;
    for (const node& item : source.nodes) {
        if (item.bound == nullptr && !is_built_in(item)) missing[item.full_type()].push_back(&item);
    }
    if (missing.empty()) return;
    std::string list;
    for (const auto& [type, nodes] : missing) {
        list += fmt::format("  {} at the node \"{}\"{}\n", type, nodes.front()->name,
                            nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "");
    }
    core::fail(status::unsupported,
               "these operators are not built in:\n{}"
               "Supply a kernel or a snippet for each: with --bindings FILE.json or --custom-layers FILE.xml on the "
               "command line, or with onnx_options in the API. docs/onnx.md has examples",
               list);
}

/// Inference knows a node by its index.
std::string without_node(const error& failure) {
    const std::string prefix = fmt::format("node \"{}\": ", failure.node());
    const std::string_view message = failure.what();
    return std::string(message.substr(message.starts_with(prefix) ? prefix.size() : 0));
}

} // namespace

translator::translator(model& source, const onnx_options& options, std::filesystem::path folder)
    : source_(source), options_(options), folder_(std::move(folder)), typed_(source), context_(source, typed_, options),
      problems_(source.nodes.size()) {
    for (const size_t index : in_order(source)) problems_[index] = infer(index);
    describe_empty_loops(source, typed_);
}

std::string translator::infer(size_t index) {
    const node& item = source_.nodes[index];
    std::optional<translation> made;
    std::string problem = "the operator is not built in";
    try {
        if (item.bound != nullptr || is_built_in(item)) made = attempt(item);
    } catch (const error& failure) {
        problem = without_node(failure);
    }
    const std::optional<error> found = typed_.add(index, made ? &*made : nullptr);
    if (!made) return problem;
    for (const std::string& name : item.inputs) {
        const auto held = source_.constants.find(name);
        if (held != source_.constants.end() && !held->second.problem.empty())
            return fmt::format("the tensor \"{}\" {}", name, held->second.problem);
    }
    return found ? without_node(*found) : "";
}

translation translator::attempt(const node& item) {
    if (item.bound == nullptr) return translate(item);
    try {
        return bound_[item.outputs] = inside(item.bound->place, [&] { return item.bound->translate(item, context_); });
    } catch (const error&) {
        failures_[item.outputs] = std::current_exception();
        throw;
    }
}

translation translator::translate(const node& item) const {
    if (item.bound == nullptr)
        return is_runtime_operator(item) ? translate_runtime_operator(item, options_, folder_)
                                         : translate_operator(item);
    if (const auto failure = failures_.find(item.outputs); failure != failures_.end())
        std::rethrow_exception(failure->second);
    return bound_.at(item.outputs);
}

void translator::rewrite(binder& bindings) {
    std::map<std::string, tensor> of_bindings = typed_.take_constants();
    if (options_.rewrites) onnx::rewrite(source_, typed_);
    if (options_.rewrites) merge_products(source_, typed_);
    source_.constants.merge(typed_.take_constants());
    for (node& item : source_.nodes) {
        if (item.origin != origin::recognised) continue;
        bindings.bind(item);
        try {
            if (item.bound != nullptr) attempt(item);
        } catch (const error&) {
            // Making the document refuses the node, and names it.
        }
    }
    keep_originals(source_, typed_, options_.keep_originals);
    tidy(source_);
    source_.constants.merge(of_bindings);
    source_.constants.merge(typed_.take_constants());
}

document translator::to_document() const {
    refuse_unsupported(source_);
    return make_document(source_, [&](const node& item) { return translate(item); });
}

} // namespace clgraft::formats::onnx

#include "import.hpp"

#include "ir/errors.hpp"
#include "onnx/operators.hpp"
#include "passes.hpp"

namespace clgraft::formats::onnx {
namespace {

bool is_built_in(const node& item) { return item.domain.empty() && primitives::is_onnx_operator(item.type); }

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

} // namespace

document import_model(model source) {
    inline_functions(source, is_built_in);
    tidy(source);
    refuse_unsupported(source);
    return make_document(source, translate_operator);
}

} // namespace clgraft::formats::onnx

// No operator is built in until primitives/onnx has its table.
[[gnu::weak]] bool clgraft::primitives::is_onnx_operator(std::string_view /*type*/) { return false; }

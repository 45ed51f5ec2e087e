#include "onnx/import.hpp"

#include "ir/errors.hpp"
#include "ir/paged_store.hpp"
#include "onnx/sites.hpp"
#include "onnx/translator.hpp"

namespace clgraft::formats::onnx {
namespace {

namespace fs = std::filesystem;

document import_model(model source, binder& bindings, const onnx_options& options, const fs::path& folder) {
    // Bindings come before rewrites, so that none swallows a bound node, and then again for what the rewrites made.
    flatten(source, [&](node& item) { return bindings.keeps(item); });
    add_taps(source, options.taps);
    tidy(source);
    replace_groups(source, bindings.all());
    if (options.rewrites) merge_selections(source);
    std::vector<blob*> weights;
    for (auto& item : source.constants) weights.push_back(&item.second.values);
    // The reader has paged the initializers, but not what Constant nodes held.
    core::page_out(weights);
    translator nodes(source, options, folder);
    nodes.rewrite(bindings);
    bindings.check_all_matched(options);
    document result = nodes.to_document();
    nodes.finish();
    return result;
}

} // namespace

document import_file(const fs::path& path, const onnx_options& options) {
    binder bindings(options);
    try {
        model source = read_model(path);
        return import_model(std::move(source), bindings, options, fs::absolute(path).parent_path());
    } catch (const error& failure) {
        throw error(failure.code(), fmt::format("{}: {}", path.string(), failure.what()), failure.node());
    }
}

document import_bytes(std::span<const std::byte> bytes, const onnx_options& options) {
    binder bindings(options);
    return import_model(read_model(bytes, options.base_dir), bindings, options, options.base_dir);
}

} // namespace clgraft::formats::onnx

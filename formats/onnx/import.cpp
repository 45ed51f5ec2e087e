#include "onnx/import.hpp"

#include "ir/errors.hpp"
#include "ir/files.hpp"
#include "ir/paged_store.hpp"
#include "ir/text.hpp"
#include "onnx/binding.hpp"
#include "onnx/sites.hpp"
#include "json/json_values.hpp"

namespace clgraft::formats::onnx {
namespace {

namespace fs = std::filesystem;
using core::refuse;

std::vector<binding> read_bindings(const onnx_options& options) {
    std::vector<binding> all;
    for (const onnx_binding& item : options.bindings)
        all.push_back(make_binding(item, fmt::format("bindings[{}]", all.size())));
    const auto add = [&](const std::vector<std::string>& files, const std::vector<std::string>& texts,
                         std::string_view field, auto read) {
        const auto append = [&](const std::vector<binding>& more) { all.insert(all.end(), more.begin(), more.end()); };
        for (const std::string& file : files)
            append(read(core::read_file(file), file, fs::absolute(file).parent_path()));
        for (size_t i = 0; i < texts.size(); ++i)
            append(read(texts[i], fmt::format("{}[{}]", field, i), options.base_dir));
    };
    add(options.binding_files, options.binding_texts, "binding_texts", read_bindings_json);
    add(options.custom_layer_files, options.custom_layer_texts, "custom_layer_texts",
        [&](std::string_view text, const std::string& place, const fs::path& base_dir) {
            return read_custom_layers(text, place, base_dir, options);
        });
    return all;
}

/// Finds each node's binding, and then the bindings that found no node.
class binder {
public:
    explicit binder(const onnx_options& options) : options_(options), bindings_(read_bindings(options)) {}

    const std::vector<binding>& all() const { return bindings_; }

    void bind(node& item) {
        if (item.is("Constant") || item.is_original) return;
        types_.insert(item.full_type());
        names_.insert(item.name);
        std::array<const binding*, 2> by_type_and_name{};
        for (const binding& candidate : bindings_) {
            if (!is_addressed(candidate, item)) continue;
            if (!addressed_.contains(&candidate)) addressed_[&candidate] = values_for(candidate, item);
            const auto holds = [&](const auto& wanted) {
                const std::optional<attribute> found = attribute_of(item, wanted.first);
                return found && is_same_value(*found, wanted.second);
            };
            if (!std::all_of(candidate.when.begin(), candidate.when.end(), holds)) continue;
            if (!matched_.insert(&candidate).second && !candidate.node_name.empty())
                refuse("{} matches several nodes of this name: rename one, or add op_type or when", candidate.place);
            const binding* rival = std::exchange(by_type_and_name.at(candidate.node_name.empty() ? 0 : 1), &candidate);
            if (rival != nullptr) refuse("both {} and {} match it", rival->place, candidate.place);
        }
        item.bound = by_type_and_name[1] != nullptr ? by_type_and_name[1] : by_type_and_name[0];
    }

    void check_all_matched() const {
        std::set<std::string> used_libraries;
        for (const binding* item : matched_) used_libraries.insert(item->library);
        for (const binding& item : bindings_) {
            if (matched_.contains(&item) || item.between) continue;
            if (item.library.empty() || !used_libraries.contains(item.library))
                refuse("{} matches no node: {}", item.place, why_unmatched(item));
            give_notice(options_, fmt::format("{} matches no node, and is not used", item.place));
        }
    }

private:
    static bool is_addressed(const binding& candidate, const node& item) {
        if (candidate.between || (!candidate.node_name.empty() && candidate.node_name != item.name)) return false;
        const std::string& type = candidate.op_type;
        if (type.empty() || type == item.type ||
            type == (item.domain.empty() ? "ai.onnx" : item.domain) + "::" + item.type)
            return true;
        // OpenVINO spells some of ONNX's operators in its own way: ReLU, SoftMax.
        return !candidate.library.empty() && item.domain.empty() &&
               core::lower_case(type) == core::lower_case(item.type);
    }

    static std::string values_for(const binding& candidate, const node& item) {
        std::vector<std::string> values;
        for (const auto& [name, wanted] : candidate.when) {
            const std::optional<attribute> found = attribute_of(item, name);
            const std::string* text = found ? std::get_if<std::string>(&*found) : nullptr;
            const bool is_printable = found && !std::holds_alternative<std::vector<std::string>>(*found);
            values.push_back(name + (!is_printable ? " otherwise, or not at all"
                                                   : " = " + (text != nullptr ? *text : as_source(*found, name))));
        }
        return fmt::format("\"{}\" has {}", item.name, fmt::join(values, "; "));
    }

    std::string why_unmatched(const binding& item) const {
        if (addressed_.contains(&item))
            return "none has the attributes that \"when\" asks for; " + addressed_.at(&item);
        if (item.node_name.empty())
            return fmt::format("none has the type \"{}\"; the types are: {}", item.op_type, core::quoted_list(types_));
        if (names_.contains(item.node_name))
            return fmt::format("\"{}\" does not have the type \"{}\"", item.node_name, item.op_type);
        return fmt::format("none is named \"{}\"; the names are: {}", item.node_name, core::quoted_list(names_));
    }

    const onnx_options& options_;
    std::vector<binding> bindings_;
    /// Each with what its first node has of the attributes in "when".
    std::map<const binding*, std::string> addressed_;
    std::set<const binding*> matched_;
    std::set<std::string> types_;
    std::set<std::string> names_;
};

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

/// Turns nodes into primitives. Users' code is translated once, since that gives notices and makes names.
class translator {
public:
    translator(const model& source, typed_model& typed, const onnx_options& options, fs::path folder)
        : context_(source, typed, options), options_(options), folder_(std::move(folder)) {}

    /// Nothing where `translate` would throw.
    std::optional<translation> attempt(const node& item) {
        try {
            if (item.bound != nullptr) return bound_[key_of(item)] = translate_bound(item);
            return is_built_in(item) ? std::optional(translate(item)) : std::nullopt;
        } catch (const error&) {
            if (item.bound != nullptr) failures_[key_of(item)] = std::current_exception();
            return {};
        }
    }

    /// A bound node has been through `attempt`.
    translation translate(const node& item) const {
        if (item.bound == nullptr)
            return is_runtime_operator(item) ? translate_runtime_operator(item, options_, folder_)
                                             : translate_operator(item);
        if (const auto failure = failures_.find(key_of(item)); failure != failures_.end())
            std::rethrow_exception(failure->second);
        return bound_.at(key_of(item));
    }

    void finish() const { context_.finish(); }

private:
    using key = std::vector<std::string>;
    static key key_of(const node& item) { return item.outputs; }

    translation translate_bound(const node& item) {
        return inside(item.bound->place, [&] { return item.bound->translate(item, context_); });
    }

    binding_context context_;
    const onnx_options& options_;
    fs::path folder_;
    std::map<key, translation> bound_;
    std::map<key, std::exception_ptr> failures_;
};

document import_model(model source, binder& bindings, const onnx_options& options, const fs::path& folder) {
    // Bindings come before rewrites, so that none swallows a bound node, and then again for what the rewrites made.
    const auto bind = [&](node& item) { core::with_node(item.name, [&] { bindings.bind(item); }); };
    flatten(source, [&](node& item) {
        bind(item);
        return item.bound != nullptr || is_built_in(item);
    });
    add_taps(source, options.taps);
    tidy(source);
    replace_groups(source, bindings.all());
    if (options.rewrites) merge_selections(source);
    std::vector<blob*> weights;
    for (auto& item : source.constants) weights.push_back(&item.second.values);
    // Writing them costs time, but a model that has been quantised is meant to be small.
    const bool is_quantized = std::ranges::count(source.nodes, "MatMulNBits", &node::type) != 0;
    core::page_out(weights, size_t{is_quantized ? 32U : 256U} << 20U);
    typed_model typed(source);
    translator nodes(source, typed, options, folder);
    for (const size_t index : in_order(source)) {
        const std::optional<translation> made = nodes.attempt(source.nodes[index]);
        typed.add(index, made ? &*made : nullptr);
    }
    describe_empty_loops(source, typed);
    std::map<std::string, tensor> of_bindings = typed.take_constants();
    if (options.rewrites) rewrite(source, typed);
    if (options.rewrites) merge_products(source, typed);
    source.constants.merge(typed.take_constants());
    for (node& item : source.nodes) {
        if (item.origin == origin::recognised) bind(item);
        if (item.origin == origin::recognised && item.bound != nullptr) nodes.attempt(item);
    }
    keep_originals(source, typed, options.keep_originals);
    tidy(source);
    source.constants.merge(of_bindings);
    source.constants.merge(typed.take_constants());
    bindings.check_all_matched();
    refuse_unsupported(source);
    document result = make_document(source, [&](const node& item) { return nodes.translate(item); });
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

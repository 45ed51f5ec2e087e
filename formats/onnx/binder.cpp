#include "onnx/binder.hpp"

#include "ir/errors.hpp"
#include "ir/files.hpp"
#include "ir/text.hpp"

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
    // Python passes its bindings as one text, which its caller never sees.
    if (options.bindings.empty() && options.binding_files.empty() && options.binding_texts.size() == 1) {
        for (size_t i = 0; i < all.size(); ++i) all[i].place = fmt::format("bindings[{}]", i);
    }
    add(options.custom_layer_files, options.custom_layer_texts, "custom_layer_texts",
        [&](std::string_view text, const std::string& place, const fs::path& base_dir) {
            return read_custom_layers(text, place, base_dir, options);
        });
    return all;
}

bool is_addressed(const binding& candidate, const node& item) {
    if (candidate.between || (!candidate.node_name.empty() && candidate.node_name != item.name)) return false;
    const std::string& type = candidate.op_type;
    if (type.empty() || type == item.type || type == (item.domain.empty() ? "ai.onnx" : item.domain) + "::" + item.type)
        return true;
    // OpenVINO spells some of ONNX's operators in its own way: ReLU, SoftMax.
    return !candidate.library.empty() && item.domain.empty() && core::lower_case(type) == core::lower_case(item.type);
}

std::string values_for(const binding& candidate, const node& item) {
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

} // namespace

binder::binder(const onnx_options& options)
    : bindings_(std::make_shared<const std::vector<binding>>(read_bindings(options))) {}

void binder::choose(node& item) {
    if (item.is("Constant") || item.is_original) return;
    types_.insert(item.full_type());
    names_.insert(item.name);
    std::array<const binding*, 2> by_type_and_name{};
    for (const binding& candidate : all()) {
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

void binder::bind(node& item) {
    core::with_node(item.name, [&] { choose(item); });
}

bool binder::keeps(node& item) {
    bind(item);
    return item.bound != nullptr || is_built_in(item);
}

std::string binder::describe_miss(const binding& item) const {
    if (addressed_.contains(&item)) return "none has the attributes that \"when\" asks for; " + addressed_.at(&item);
    if (item.node_name.empty())
        return fmt::format("none has the type \"{}\"; the types are: {}", item.op_type, core::quoted_list(types_));
    if (names_.contains(item.node_name))
        return fmt::format("\"{}\" does not have the type \"{}\"", item.node_name, item.op_type);
    return fmt::format("none is named \"{}\"; the names are: {}", item.node_name, core::quoted_list(names_));
}

std::string binder::why_unmatched(const binding& item) const {
    const auto is_beside_it = [&](const binding* other) { return other->library == item.library; };
    if (matched_.contains(&item) || item.between ||
        (!item.library.empty() && std::ranges::any_of(matched_, is_beside_it)))
        return "";
    return fmt::format("{} matches no node: {}", item.place, describe_miss(item));
}

void binder::check_all_matched(const onnx_options& options) const {
    for (const binding& item : all()) {
        if (const std::string reason = why_unmatched(item); !reason.empty()) refuse("{}", reason);
        if (!matched_.contains(&item) && !item.between)
            give_notice(options, fmt::format("{} matches no node, and is not used", item.place));
    }
}

} // namespace clgraft::formats::onnx

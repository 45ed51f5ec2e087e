#include "host/evaluate.hpp"
#include "ir/errors.hpp"
#include "ir/hex_float.hpp"
#include "ir/text.hpp"
#include "onnx/binding.hpp"
#include "onnx/standard_operators.hpp"

namespace clgraft::formats::onnx {
namespace {

using core::refuse;

constexpr size_t max_listed_elements = 4096;

/// For the operators that are also recognised, so that a binding sees one thing however the model spells them.
std::optional<attribute> implied_value(const node& source, const std::string& name) {
    if (!source.domain.empty()) return {};
    if (source.type == "Gelu" && name == "approximate") return std::string("none");
    if (source.type != "LayerNormalization" && source.type != "RMSNormalization") return {};
    if (name == "axis") return int64_t{-1};
    if (name == "stash_type") return int64_t{1};
    return name == "epsilon" ? std::optional<attribute>(double{1e-5F}) : std::nullopt;
}

std::string signed_source(const std::string& number) { return number.starts_with('-') ? "(" + number + ")" : number; }

std::string item_source(const attribute& item, const std::string& name) {
    if (const auto* integer = std::get_if<int64_t>(&item)) {
        // The most negative number has no literal.
        if (*integer == std::numeric_limits<int64_t>::min()) return fmt::format("({} - 1)", *integer + 1);
        return signed_source(std::to_string(*integer));
    }
    if (const auto* real = std::get_if<double>(&item)) {
        const auto single = static_cast<float>(*real);
        if (std::isnan(single)) return "NAN";
        if (std::isinf(single)) return single > 0 ? "INFINITY" : "(-INFINITY)";
        return signed_source(core::hex_float(single));
    }
    const auto* text = std::get_if<std::string>(&item);
    if (text == nullptr) refuse("the attribute \"{}\" is {}, which no macro can hold", name, attribute_type_name(item));
    const auto is_plain = [](char c) {
        return core::is_word_character(c) || std::string_view(" .,+-").find(c) != std::string_view::npos;
    };
    if (!std::all_of(text->begin(), text->end(), is_plain)) {
        refuse("the attribute \"{}\" is the text \"{}\"; only words and numbers go from a model into a kernel's source",
               name, *text);
    }
    return *text;
}

} // namespace

attribute as_list(const tensor& held, const std::string& name) {
    const auto count = static_cast<size_t>(held.layout.count());
    if (count > max_listed_elements) {
        refuse("\"{}\" is a tensor of {} elements, and a list takes at most {}; pass it as a buffer", name, count,
               max_listed_elements);
    }
    const core::constant data{held.layout, held.values, {}};
    if (is_floating(held.layout.data_type)) return primitives::host::elements<double>(data);
    std::vector<int64_t> items = primitives::host::elements<int64_t>(data);
    if (held.layout.data_type == data_type::u64 && std::ranges::any_of(items, [](int64_t item) { return item < 0; }))
        refuse("\"{}\" has a value from 2^63 on, which a list cannot hold; pass it as a buffer", name);
    return items;
}

std::optional<attribute> attribute_of(const node& source, const std::string& name) {
    const auto found = source.attributes.find(name);
    if (found == source.attributes.end()) return implied_value(source, name);
    const node_attribute& item = found->second;
    if (!item.problem.empty()) core::fail(status::unsupported, "the attribute \"{}\" {}", name, item.problem);
    return item.tensor_layout ? as_list({*item.tensor_layout, std::get<blob>(item.value)}, name) : item.value;
}

std::optional<attribute> attribute_or_default(const node& source, const std::string& name) {
    if (std::optional<attribute> given = attribute_of(source, name)) return given;
    const std::map<std::string, attribute> defaults = omitted_defaults(source);
    return defaults.contains(name) ? std::optional(defaults.at(name)) : std::nullopt;
}

std::vector<std::string> attributes_left(const node& source, const std::set<std::string>& taken) {
    std::vector<std::string> left;
    for (const auto& [name, item] : source.attributes) {
        if (!taken.contains(name) && !item.is_implied && implied_value(source, name) != item.value)
            left.push_back(name);
    }
    return left;
}

std::vector<attribute> items_of(const attribute& value) {
    if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) return {list->begin(), list->end()};
    if (const auto* list = std::get_if<std::vector<double>>(&value)) return {list->begin(), list->end()};
    if (const auto* list = std::get_if<std::vector<std::string>>(&value)) return {list->begin(), list->end()};
    return std::vector(1, value);
}

bool is_list(const attribute& value) {
    return value.index() >= CLGRAFT_ATTRIBUTE_INTEGERS && value.index() <= CLGRAFT_ATTRIBUTE_TEXTS;
}

bool is_same_value(const attribute& a, const attribute& b) {
    const auto as_float = [](const attribute& item) -> std::optional<float> {
        if (const auto* integer = std::get_if<int64_t>(&item)) return static_cast<float>(*integer);
        const auto* real = std::get_if<double>(&item);
        return real != nullptr ? std::optional(static_cast<float>(*real)) : std::nullopt;
    };
    const std::vector<attribute> left = items_of(a);
    const std::vector<attribute> right = items_of(b);
    return std::equal(left.begin(), left.end(), right.begin(), right.end(), [&](const auto& x, const auto& y) {
        const bool is_real = std::holds_alternative<double>(x) || std::holds_alternative<double>(y);
        return is_real ? as_float(x) == as_float(y) : x == y;
    });
}

std::string as_source(const attribute& value, const std::string& name) {
    std::vector<std::string> parts;
    for (const attribute& item : items_of(value)) parts.push_back(item_source(item, name));
    return fmt::format("{}", fmt::join(parts, ","));
}

} // namespace clgraft::formats::onnx

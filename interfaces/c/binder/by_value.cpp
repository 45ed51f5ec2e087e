#include "binder/by_value.hpp"

#include "ir/errors.hpp"
#include "ir/kernel_types.hpp"

namespace clgraft::binder {
namespace {

std::optional<argument_kind> scalar_kind(std::string_view name) {
    const auto* found = std::ranges::find(detail::argument_rows, name, &detail::argument_row::name);
    if (found == detail::argument_rows.end() || found->type == data_type::unset) return {};
    return static_cast<argument_kind>(found - detail::argument_rows.begin());
}

/// Takes any "TYPE:" off the text.
std::optional<argument_kind> take_kind(std::string& text) {
    const size_t colon = text.find(':');
    const std::optional<argument_kind> stated =
        colon != std::string::npos ? scalar_kind(text.substr(0, colon)) : std::nullopt;
    if (stated) text.erase(0, colon + 1);
    return stated;
}

void set_value(kernel_argument& scalar, const std::string& text, const name_list& inputs) {
    if (!is_floating(scalar_type(scalar.kind))) {
        scalar.integer = by_position(parse_integer(text), inputs);
    } else if (const std::optional<double> real = parse_real(text)) {
        scalar.real = *real;
    } else {
        core::refuse("expected a number, got \"{}\"", text);
    }
}

} // namespace

std::optional<kernel_argument> blank_value(const parameter& declared) {
    const driver::type_facts& type = declared.underlying;
    if (type.name == "enum" && type.bytes == sizeof(int32_t)) return arg::i32(0);
    std::vector<kernel_argument> scalars;
    for (const driver::type_facts::field& field : type.fields) {
        const std::string name = field.type == "bool" ? "u8" : to_string(core::type_named(field.type));
        scalars.push_back({scalar_kind(name).value_or(argument_kind::f32)});
    }
    if (scalars.empty()) return {};
    if (type.name == "struct") return arg::structure(std::move(scalars));
    return type.name == "enum" || type.name == type.fields.front().type ? scalars.front()
                                                                        : arg::vector(std::move(scalars));
}

std::optional<kernel_argument> parse_value(const parameter& declared, const std::string& text,
                                           const name_list& inputs) {
    std::vector<std::string> items = split_values(text);
    const std::optional<kernel_argument> blank = blank_value(declared);
    std::vector<kernel_argument> scalars;
    if (blank) scalars = blank->has_members() ? blank->members : std::vector{*blank};
    // One number fills a vector, as in OpenCL C.
    if (blank && blank->kind == argument_kind::vector && items.size() == 1)
        items.resize(scalars.size(), std::string(items.front()));
    const bool are_all_typed = std::ranges::all_of(items, [](std::string item) { return take_kind(item).has_value(); });
    if (!are_all_typed && !blank) return {};
    if (!are_all_typed && items.size() != scalars.size())
        core::refuse("{} holds {} numbers, got {}", declared.type, scalars.size(), items.size());
    scalars.resize(items.size());
    for (size_t i = 0; i < items.size(); ++i) {
        scalars[i].kind = take_kind(items[i]).value_or(scalars[i].kind);
        set_value(scalars[i], items[i], inputs);
    }
    const bool is_plain =
        scalars.size() == 1 && (blank ? are_all_typed || blank->is_scalar()
                                      : declared.underlying.bytes == size_of(scalar_type(scalars.front().kind)));
    if (is_plain) return scalars.front();
    return blank && blank->kind == argument_kind::vector ? arg::vector(std::move(scalars))
                                                         : arg::structure(std::move(scalars));
}

} // namespace clgraft::binder

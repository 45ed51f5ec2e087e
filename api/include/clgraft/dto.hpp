// Lossless conversion between the C++ descriptors and their C DTOs. A DTO is valid while its dto_storage lives.
#pragma once

#include <clgraft/detail/structs.hpp>
#include <clgraft/primitive.hpp>

#include <string>
#include <vector>

namespace clgraft {

using detail::dto_storage;

inline clgraft_expr to_dto(const expr& item, dto_storage& storage) {
    return item.is_number() ? clgraft_expr{item.value(), nullptr} : clgraft_expr{0, storage.text(item.text())};
}

inline const clgraft_expr* to_dto(const expr_list& items, dto_storage& storage) {
    return storage.array(items, [&](const expr& item) { return to_dto(item, storage); });
}

inline const clgraft_layout* to_dto(const layout& described, dto_storage& storage) {
    auto dto = detail::sized<clgraft_layout>();
    dto.data_type = static_cast<clgraft_data_type>(described.data_type);
    dto.shape_source = static_cast<clgraft_shape_source>(described.source);
    dto.shape = to_dto(described.shape, storage);
    dto.rank = described.shape.size();
    dto.order = storage.array<int64_t>(described.order);
    dto.order_count = described.order.size();
    dto.lower_padding = storage.array(described.padding.lower);
    dto.lower_padding_count = described.padding.lower.size();
    dto.upper_padding = storage.array(described.padding.upper);
    dto.upper_padding_count = described.padding.upper.size();
    dto.like_input = described.like_input;
    return storage.keep(dto);
}

inline const clgraft_layout* const* to_dto(const std::vector<layout>& layouts, dto_storage& storage) {
    return storage.array(layouts, [&](const layout& described) { return to_dto(described, storage); });
}

namespace detail {

// c_value gives the C form of a descriptor's member, or of an item of one.

template <class Number>
requires std::is_arithmetic_v<Number> || std::is_enum_v<Number> Number c_value(Number number,
                                                                               dto_storage& /*storage*/) {
    return number;
}

inline const char* c_value(const std::string& text, dto_storage& storage) { return storage.text(text); }
inline clgraft_expr c_value(const expr& item, dto_storage& storage) { return to_dto(item, storage); }
inline const clgraft_layout* c_value(const layout& item, dto_storage& storage) { return to_dto(item, storage); }

/// Zero is the default in C, so it stands for none.
inline size_t c_value(const std::optional<size_t>& index, dto_storage& /*storage*/) {
    if (index && *index == SIZE_MAX) refuse("the index " + std::to_string(*index) + " is out of range");
    return index ? *index + 1 : 0;
}

inline clgraft_named_integer c_value(const std::pair<const std::string, int64_t>& item, dto_storage& storage) {
    return {storage.text(item.first), item.second};
}

inline clgraft_define c_value(const define& item, dto_storage& storage) {
    return {sizeof(clgraft_define), storage.text(item.name), storage.text(item.value), item.is_expression ? 1 : 0};
}

inline clgraft_tunable c_value(const tunable& item, dto_storage& storage) {
    return {sizeof(clgraft_tunable), storage.text(item.name), storage.array(item.values), item.values.size()};
}

inline clgraft_kernel_argument c_value(const kernel_argument& argument, dto_storage& storage);

template <class Items>
auto c_array(const Items& items, dto_storage& storage) {
    return storage.array(items, [&](const typename Items::value_type& item) { return c_value(item, storage); });
}

/// Fills a C struct from a list of fields.
template <class Dto>
struct field_writer {
    dto_storage& storage;
    Dto dto = sized<Dto>();

    template <class Member, class Value>
    void operator()(field_key /*key*/, const Member& member, Value Dto::*value) {
        dto.*value = static_cast<Value>(c_value(member, storage));
    }

    template <class Items, class Item>
    void operator()(field_key /*key*/, const Items& items, const Item* Dto::*first, size_t Dto::*count) {
        dto.*first = c_array(items, storage);
        dto.*count = items.size();
    }
};

inline clgraft_kernel_argument c_value(const kernel_argument& argument, dto_storage& storage) {
    field_writer<clgraft_kernel_argument> writer{storage};
    kernel_argument::value_fields(argument, writer);
    kernel_argument::fields(argument, writer);
    return writer.dto;
}

inline clgraft_kernel_variant c_value(const kernel_variant& variant, dto_storage& storage) {
    field_writer<clgraft_kernel_variant> writer{storage};
    kernel_variant::fields(variant, writer);
    return writer.dto;
}

} // namespace detail

inline const clgraft_custom_gpu_primitive* to_dto(const custom_gpu_primitive& kernel, dto_storage& storage) {
    detail::field_writer<clgraft_custom_gpu_primitive> writer{storage};
    writer.dto.id = storage.text(kernel.id);
    writer.dto.inputs = storage.texts(kernel.input);
    writer.dto.input_count = kernel.input.size();
    writer.dto.device = storage.text(kernel.device);
    custom_gpu_primitive::fields(kernel, writer);
    return storage.keep(writer.dto);
}

inline clgraft_attribute to_dto(const std::string& name, const attribute& value, dto_storage& storage) {
    auto dto = detail::sized<clgraft_attribute>();
    dto.name = storage.text(name);
    dto.type = static_cast<clgraft_attribute_type>(value.index());
    if (const auto* integer = std::get_if<int64_t>(&value)) dto.integer = *integer;
    if (const auto* real = std::get_if<double>(&value)) dto.real = *real;
    if (const auto* text = std::get_if<std::string>(&value)) dto.text = storage.text(*text);
    if (const auto* described = std::get_if<layout>(&value)) dto.layout = to_dto(*described, storage);
    if (const auto* integers = std::get_if<std::vector<int64_t>>(&value)) dto.integers = storage.array(*integers);
    if (const auto* reals = std::get_if<std::vector<double>>(&value)) dto.reals = storage.array(*reals);
    if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) dto.texts = storage.texts(*texts);
    if (const auto* layouts = std::get_if<std::vector<layout>>(&value)) dto.layouts = to_dto(*layouts, storage);
    if (const auto* items = std::get_if<expr_list>(&value)) dto.expressions = to_dto(*items, storage);
    if (const auto* bytes = std::get_if<blob>(&value)) dto.bytes = storage.keep(*bytes)->data();
    if (const auto* named = std::get_if<named_reals>(&value)) {
        dto.texts = storage.array(*named, [&](const auto& item) { return storage.text(item.first); });
        dto.reals = storage.array(*named, [](const auto& item) { return item.second; });
    }
    std::visit(
        [&](const auto& held) {
            if constexpr (requires { held.size(); }) dto.count = held.size();
        },
        value);
    return dto;
}

inline const clgraft_primitive* to_dto(const primitive& generic, dto_storage& storage) {
    auto dto = detail::sized<clgraft_primitive>();
    dto.kind = storage.text(generic.kind);
    dto.id = storage.text(generic.id);
    dto.inputs = storage.texts(generic.input);
    dto.input_count = generic.input.size();
    dto.attributes =
        storage.array(generic.attributes, [&](const auto& item) { return to_dto(item.first, item.second, storage); });
    dto.attribute_count = generic.attributes.size();
    dto.device = storage.text(generic.device);
    return storage.keep(dto);
}

inline expr from_dto(const clgraft_expr& dto) {
    return dto.text != nullptr && *dto.text != '\0' ? expr(dto.text) : expr(dto.value);
}

inline expr_list from_dto(const clgraft_expr* items, size_t count, const std::string& what) {
    expr_list result;
    for (const clgraft_expr& item : detail::read_array(items, count, what)) result.push_back(from_dto(item));
    return result;
}

namespace detail {
template <class Enum>
Enum read_enum(int64_t code, Enum last, const std::string& what) {
    if (code < 0 || code > static_cast<int64_t>(last)) refuse("unknown " + what + " " + std::to_string(code));
    return static_cast<Enum>(code);
}

template <class Map, class Value>
void insert_once(Map& named, const char* name, Value value) {
    if (!named.emplace(read_text(name), std::move(value)).second) refuse("\"" + read_text(name) + "\" is given twice");
}
} // namespace detail

inline layout from_dto(const clgraft_layout* given, const std::string& what = "the layout") {
    const clgraft_layout dto = detail::read_struct(given, what);
    layout result(detail::checked_data_type(dto.data_type), from_dto(dto.shape, dto.rank, "shape"),
                  detail::read_array(dto.order, dto.order_count, "order"),
                  {detail::read_array(dto.lower_padding, dto.lower_padding_count, "lower_padding"),
                   detail::read_array(dto.upper_padding, dto.upper_padding_count, "upper_padding")});
    result.source = detail::read_enum(dto.shape_source, shape_source::unset, "shape source");
    result.like_input = dto.like_input;
    return result;
}

inline std::vector<layout> from_dto(const clgraft_layout* const* layouts, size_t count, const std::string& what) {
    std::vector<layout> result;
    for (const clgraft_layout* item : detail::read_array(layouts, count, what)) {
        result.push_back(from_dto(item, what + " " + std::to_string(result.size())));
    }
    return result;
}

namespace detail {

// read_value and read_list set a descriptor's member, which has its default, from its C form.

template <class Value, class Number>
requires std::is_arithmetic_v<Number>
void read_value(Value value, Number& member) { member = static_cast<Number>(value); }

inline void read_value(const char* text, std::string& member) { member = read_text(text); }
inline void read_value(const clgraft_expr& item, expr& member) { member = from_dto(item); }
inline void read_value(clgraft_fill code, fill_kind& member) { member = read_enum(code, fill_kind::real, "fill"); }

inline void read_value(clgraft_argument_kind code, argument_kind& member) {
    member = read_enum(code, static_cast<argument_kind>(argument_rows.size() - 1), "argument kind");
}

inline void read_value(size_t index_plus_one, std::optional<size_t>& member) {
    if (index_plus_one != 0) member = index_plus_one - 1;
}

inline void read_value(const clgraft_define& item, define& member) {
    member = {read_text(item.name), read_text(item.value), item.is_expression != 0};
}

inline void read_value(const clgraft_tunable& item, tunable& member) {
    member = {read_text(item.name), read_array(item.values, item.value_count, "values")};
}

inline void read_value(const clgraft_kernel_argument& item, kernel_argument& member);
inline void read_value(const clgraft_kernel_variant& item, kernel_variant& member);

template <class Struct, class Item>
void read_list(const Struct* first, size_t count, const char* what, std::vector<Item>& member) {
    const std::vector<Struct> items = read_struct_array(first, count, what);
    member.reserve(items.size());
    for (const Struct& item : items) read_value(item, member.emplace_back());
}

inline void read_list(const char* const* first, size_t count, const char* what, std::vector<std::string>& member) {
    member = read_texts(first, count, what);
}

inline void read_list(const clgraft_expr* first, size_t count, const char* what, expr_list& member) {
    member = from_dto(first, count, what);
}

inline void read_list(const clgraft_layout* const* first, size_t count, const char* what, std::vector<layout>& member) {
    member = from_dto(first, count, what);
}

inline void read_list(const clgraft_layout* const* first, size_t count, const char* /*what*/, output_list& member) {
    member = {from_dto(first, count, "output")};
}

inline void read_list(const clgraft_named_integer* first, size_t count, const char* what,
                      std::map<std::string, int64_t>& member) {
    for (const auto& item : read_array(first, count, what)) insert_once(member, item.name, item.value);
}

/// Sets a list of fields from a C struct.
template <class Dto>
struct field_reader {
    const Dto& dto;

    template <class Member, class Value>
    void operator()(field_key /*key*/, Member& member, Value Dto::*value) const {
        read_value(dto.*value, member);
    }

    template <class Items, class Item>
    void operator()(field_key key, Items& items, const Item* Dto::*first, size_t Dto::*count) const {
        if (dto.*count != 0 || !items.empty()) read_list(dto.*first, dto.*count, key.name, items);
    }
};

inline void read_value(const clgraft_kernel_argument& item, kernel_argument& member) {
    // Members could point back to their struct.
    thread_local int depth = 0;
    const std::unique_ptr<int, void (*)(int*)> level(&++depth, [](int* counted) { --*counted; });
    if (depth > 64) refuse("the members of an argument are nested more than 64 deep");
    const field_reader<clgraft_kernel_argument> reader{item};
    kernel_argument::value_fields(member, reader);
    kernel_argument::fields(member, reader);
}

inline void read_value(const clgraft_kernel_variant& item, kernel_variant& member) {
    kernel_variant::fields(member, field_reader<clgraft_kernel_variant>{item});
}

} // namespace detail

inline custom_gpu_primitive from_dto(const clgraft_custom_gpu_primitive* given) {
    using namespace detail;
    const clgraft_custom_gpu_primitive dto = read_struct(given, "the custom_gpu_primitive");
    custom_gpu_primitive kernel;
    kernel.id = read_text(dto.id);
    with_node(kernel.id, [&] {
        kernel.input = read_texts(dto.inputs, dto.input_count, "input");
        kernel.device = read_text(dto.device);
        custom_gpu_primitive::fields(kernel, field_reader<clgraft_custom_gpu_primitive>{dto});
    });
    return kernel;
}

inline attribute from_dto(const clgraft_attribute& dto) {
    using namespace detail;
    const std::string name = read_text(dto.name);
    switch (dto.type) {
    case CLGRAFT_ATTRIBUTE_INTEGER: return dto.integer;
    case CLGRAFT_ATTRIBUTE_REAL: return dto.real;
    case CLGRAFT_ATTRIBUTE_TEXT: return read_text(dto.text);
    case CLGRAFT_ATTRIBUTE_INTEGERS: return read_array(dto.integers, dto.count, name);
    case CLGRAFT_ATTRIBUTE_REALS: return read_array(dto.reals, dto.count, name);
    case CLGRAFT_ATTRIBUTE_TEXTS: return read_texts(dto.texts, dto.count, name);
    case CLGRAFT_ATTRIBUTE_LAYOUT: return from_dto(dto.layout, name);
    case CLGRAFT_ATTRIBUTE_LAYOUTS: return from_dto(dto.layouts, dto.count, name);
    case CLGRAFT_ATTRIBUTE_BYTES: check_array(dto.bytes, dto.count, name); return blob::copy_of(dto.bytes, dto.count);
    case CLGRAFT_ATTRIBUTE_NAMED_REALS: {
        const std::vector<std::string> keys = read_texts(dto.texts, dto.count, name);
        const std::vector<double> values = read_array(dto.reals, dto.count, name);
        named_reals result;
        for (size_t i = 0; i < dto.count; ++i) insert_once(result, keys[i].c_str(), values[i]);
        return result;
    }
    case CLGRAFT_ATTRIBUTE_EXPRESSIONS: return from_dto(dto.expressions, dto.count, name);
    default: refuse("\"" + name + "\" has the unknown attribute type " + std::to_string(dto.type));
    }
}

inline primitive from_dto(const clgraft_primitive* given) {
    using namespace detail;
    const clgraft_primitive dto = read_struct(given, "the primitive");
    primitive result{{read_text(dto.id), {}, read_text(dto.device)}, read_text(dto.kind), {}};
    with_node(result.id, [&] {
        result.input = read_texts(dto.inputs, dto.input_count, "input");
        for (const clgraft_attribute& item : read_struct_array(dto.attributes, dto.attribute_count, "attributes")) {
            insert_once(result.attributes, item.name, from_dto(item));
        }
    });
    return result;
}

} // namespace clgraft

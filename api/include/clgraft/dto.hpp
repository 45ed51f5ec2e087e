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
/// The fields that a kernel and its variants have in common.
template <class Kernel, class Dto>
void write_kernel_fields(const Kernel& kernel, Dto& dto, dto_storage& storage) {
    const auto list = [&](const std::vector<std::string>& items, const char* const*& first, size_t& count) {
        first = storage.texts(items);
        count = items.size();
    };
    list(kernel.kernels_code, dto.kernels_code, dto.kernels_code_count);
    list(kernel.kernel_files, dto.kernel_files, dto.kernel_file_count);
    list(kernel.cuda_code, dto.cuda_code, dto.cuda_code_count);
    list(kernel.cuda_files, dto.cuda_files, dto.cuda_file_count);
    dto.kernel_entry_point = storage.text(kernel.kernel_entry_point);
    dto.build_options = storage.text(kernel.build_options);
    dto.cuda_entry_point = storage.text(kernel.cuda_entry_point);
    dto.cuda_build_options = storage.text(kernel.cuda_build_options);
    dto.kernel_arguments = storage.array(kernel.kernel_arguments, [&](const kernel_argument& argument) {
        return clgraft_kernel_argument{sizeof(clgraft_kernel_argument),
                                       static_cast<clgraft_argument_kind>(argument.kind),
                                       static_cast<clgraft_fill>(argument.fill),
                                       argument.index,
                                       to_dto(argument.integer, storage),
                                       argument.real,
                                       argument.reinterpret ? 1 : 0,
                                       storage.text(argument.name),
                                       argument.partial ? 1 : 0,
                                       storage.text(argument.guessed),
                                       storage.text(argument.message)};
    });
    dto.kernel_argument_count = kernel.kernel_arguments.size();
    dto.gws = to_dto(kernel.gws, storage);
    dto.gws_count = kernel.gws.size();
    dto.lws = to_dto(kernel.lws, storage);
    dto.lws_count = kernel.lws.size();
    dto.defines = storage.array(kernel.defines, [&](const define& item) {
        return clgraft_define{sizeof(clgraft_define), storage.text(item.name), storage.text(item.value),
                              item.is_expression ? 1 : 0};
    });
    dto.define_count = kernel.defines.size();
    dto.tunables = storage.array(kernel.tunables, [&](const tunable& item) {
        return clgraft_tunable{sizeof(clgraft_tunable), storage.text(item.name), storage.array(item.values),
                               item.values.size()};
    });
    dto.tunable_count = kernel.tunables.size();
    list(kernel.constraints, dto.constraints, dto.constraint_count);
}
} // namespace detail

inline const clgraft_custom_gpu_primitive* to_dto(const custom_gpu_primitive& kernel, dto_storage& storage) {
    auto dto = detail::sized<clgraft_custom_gpu_primitive>();
    detail::write_kernel_fields(kernel, dto, storage);
    dto.inputs = storage.texts(kernel.input);
    dto.input_count = kernel.input.size();
    dto.include_dirs = storage.texts(kernel.include_dirs);
    dto.include_dir_count = kernel.include_dirs.size();
    dto.id = storage.text(kernel.id);
    dto.device = storage.text(kernel.device);
    dto.output_layouts = to_dto(kernel.output_layouts(), storage);
    dto.output_count = kernel.output_count();
    dto.input_layouts = to_dto(kernel.input_layouts, storage);
    dto.input_layout_count = kernel.input_layouts.size();
    dto.attributes = storage.array(kernel.attributes, [&](const auto& item) {
        return clgraft_named_integer{storage.text(item.first), item.second};
    });
    dto.attribute_count = kernel.attributes.size();
    dto.store_hook = kernel.store_hook ? 1 : 0;
    dto.variants = storage.array(kernel.variants, [&](const kernel_variant& variant) {
        auto item = detail::sized<clgraft_kernel_variant>();
        item.name = storage.text(variant.name);
        item.guard = storage.text(variant.guard);
        detail::write_kernel_fields(variant, item, storage);
        return item;
    });
    dto.variant_count = kernel.variants.size();
    dto.shape_inputs = kernel.shape_inputs;
    return storage.keep(dto);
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
template <class Dto, class Kernel>
void read_kernel_fields(const Dto& dto, Kernel& kernel) {
    kernel.kernels_code = read_texts(dto.kernels_code, dto.kernels_code_count, "kernels_code");
    kernel.kernel_entry_point = read_text(dto.kernel_entry_point);
    kernel.build_options = read_text(dto.build_options);
    kernel.gws = from_dto(dto.gws, dto.gws_count, "gws");
    kernel.lws = from_dto(dto.lws, dto.lws_count, "lws");
    kernel.kernel_files = read_texts(dto.kernel_files, dto.kernel_file_count, "kernel_files");
    kernel.cuda_code = read_texts(dto.cuda_code, dto.cuda_code_count, "cuda_code");
    kernel.cuda_files = read_texts(dto.cuda_files, dto.cuda_file_count, "cuda_files");
    kernel.cuda_entry_point = read_text(dto.cuda_entry_point);
    kernel.cuda_build_options = read_text(dto.cuda_build_options);
    for (const auto& item : read_struct_array(dto.kernel_arguments, dto.kernel_argument_count, "kernel_arguments")) {
        kernel.kernel_arguments.push_back(
            {read_enum(item.kind, argument_kind::fault, "argument kind"), item.index, from_dto(item.integer), item.real,
             read_enum(item.fill, fill_kind::real, "fill"), item.reinterpret != 0, read_text(item.name),
             item.partial != 0, read_text(item.guessed), read_text(item.message)});
    }
    for (const auto& item : read_struct_array(dto.defines, dto.define_count, "defines")) {
        kernel.defines.push_back({read_text(item.name), read_text(item.value), item.is_expression != 0});
    }
    for (const auto& item : read_struct_array(dto.tunables, dto.tunable_count, "tunables")) {
        kernel.tunables.push_back({read_text(item.name), read_array(item.values, item.value_count, "values")});
    }
    kernel.constraints = read_texts(dto.constraints, dto.constraint_count, "constraints");
}
} // namespace detail

inline custom_gpu_primitive from_dto(const clgraft_custom_gpu_primitive* given) {
    using namespace detail;
    const clgraft_custom_gpu_primitive dto = read_struct(given, "the custom_gpu_primitive");
    custom_gpu_primitive kernel;
    kernel.id = read_text(dto.id);
    with_node(kernel.id, [&] {
        kernel.input = read_texts(dto.inputs, dto.input_count, "input");
        read_kernel_fields(dto, kernel);
        kernel.set_output_layouts(from_dto(dto.output_layouts, dto.output_count, "output"));
        kernel.device = read_text(dto.device);
        kernel.include_dirs = read_texts(dto.include_dirs, dto.include_dir_count, "include_dirs");
        kernel.input_layouts = from_dto(dto.input_layouts, dto.input_layout_count, "input_layouts");
        for (const auto& item : read_array(dto.attributes, dto.attribute_count, "attributes")) {
            insert_once(kernel.attributes, item.name, item.value);
        }
        kernel.store_hook = dto.store_hook != 0;
        kernel.shape_inputs = dto.shape_inputs;
        for (const auto& item : read_struct_array(dto.variants, dto.variant_count, "variants")) {
            kernel.variants.push_back({read_text(item.name), read_text(item.guard)});
            read_kernel_fields(item, kernel.variants.back());
        }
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

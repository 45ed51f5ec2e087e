#pragma once

#include <clgraft/error.hpp>
#include <clgraft/half.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

namespace clgraft {

enum class data_type : clgraft_data_type {
    unset = CLGRAFT_TYPE_UNSET,
    f32 = CLGRAFT_TYPE_F32,
    f16 = CLGRAFT_TYPE_F16,
    i8 = CLGRAFT_TYPE_I8,
    u8 = CLGRAFT_TYPE_U8,
    i32 = CLGRAFT_TYPE_I32,
    i64 = CLGRAFT_TYPE_I64,
    boolean = CLGRAFT_TYPE_BOOL,
    i16 = CLGRAFT_TYPE_I16,
    u16 = CLGRAFT_TYPE_U16,
    u32 = CLGRAFT_TYPE_U32,
    u64 = CLGRAFT_TYPE_U64,
    f64 = CLGRAFT_TYPE_F64,
    bf16 = CLGRAFT_TYPE_BF16,
};

namespace detail {

/// What the engine, its kernels and its file formats know of a type.
struct type_row {
    std::string_view name;
    /// As NumPy has it: 'f' for floats, 'i' and 'u' for signed and unsigned integers, 'b' for truth values, and
    /// 'V' for floats that NumPy itself lacks.
    char family;
    /// An element in a kernel's buffer, and as a snippet computes with it.
    std::string_view kernel_name;
    std::string_view value_name;
    /// Of TensorProto.DataType.
    int onnx_code;
    size_t bytes = 0;
};

/// `Element` stores one on the host.
template <class Element>
struct typed_row : type_row {
    using element = Element;
    constexpr typed_row(type_row row) : type_row(row) { bytes = sizeof(Element); }
};

/// In the order of the codes, from 1.
inline constexpr std::tuple typed_rows{
    typed_row<float>({"f32", 'f', "float", "float", 1}),       typed_row<half>({"f16", 'f', "half", "float", 10}),
    typed_row<int8_t>({"i8", 'i', "char", "signed char", 3}),  typed_row<uint8_t>({"u8", 'u', "uchar", "uchar", 2}),
    typed_row<int32_t>({"i32", 'i', "int", "int", 6}),         typed_row<int64_t>({"i64", 'i', "long", "long", 7}),
    typed_row<bool>({"bool", 'b', "uchar", "bool", 9}),        typed_row<int16_t>({"i16", 'i', "short", "short", 5}),
    typed_row<uint16_t>({"u16", 'u', "ushort", "ushort", 4}),  typed_row<uint32_t>({"u32", 'u', "uint", "uint", 12}),
    typed_row<uint64_t>({"u64", 'u', "ulong", "ulong", 13}),   typed_row<double>({"f64", 'f', "double", "double", 11}),
    typed_row<bfloat16>({"bf16", 'V', "ushort", "float", 16}),
};

/// By code, with `unset` first.
inline constexpr auto type_rows = std::apply(
    [](const auto&... rows) {
        return std::array<type_row, sizeof...(rows) + 1>{type_row{"unset", ' ', "void", "void", 0}, rows...};
    },
    typed_rows);

inline const type_row& row_of(data_type type) { return type_rows.at(static_cast<size_t>(type)); }

inline data_type checked_data_type(int64_t code) {
    if (code < 0 || code >= std::ssize(type_rows)) refuse("unknown data type " + std::to_string(code));
    return static_cast<data_type>(code);
}

/// The first type whose row passes the test, or `unset`.
template <class Test>
data_type find_data_type(Test test) {
    for (size_t code = 1; code < type_rows.size(); ++code) {
        if (test(type_rows.at(code))) return static_cast<data_type>(code);
    }
    return data_type::unset;
}

/// For messages: "f32, f16, ...".
inline std::string data_type_names() {
    std::string names;
    for (size_t code = 1; code < type_rows.size(); ++code)
        names.append(code > 1 ? ", " : "").append(type_rows.at(code).name);
    return names;
}

[[noreturn]] inline void refuse_unset_type() { throw error(status::attribute_not_set, "the data type is not set"); }

} // namespace detail

inline std::string to_string(data_type type) { return std::string(detail::row_of(type).name); }

inline data_type parse_data_type(std::string_view name) {
    const data_type found = detail::find_data_type([&](const detail::type_row& row) { return row.name == name; });
    if (to_string(found) == name) return found;
    detail::refuse("unknown data type \"" + std::string(name) + "\"; the types are " + detail::data_type_names());
}

/// Calls `action` with a zero of the C++ type that stores `type`.
template <size_t Row = 0, class Action>
decltype(auto) with_element_type(data_type type, Action&& action) {
    using element = typename std::tuple_element_t<Row, std::remove_const_t<decltype(detail::typed_rows)>>::element;
    if (static_cast<size_t>(type) == Row + 1) return action(element{});
    if constexpr (Row + 2 < detail::type_rows.size()) {
        return with_element_type<Row + 1>(type, action);
    } else {
        detail::refuse_unset_type();
    }
}

inline size_t size_of(data_type type) {
    if (type == data_type::unset) detail::refuse_unset_type();
    return detail::row_of(type).bytes;
}

inline bool is_floating(data_type type) {
    return detail::row_of(type).family == 'f' || detail::row_of(type).family == 'V';
}

/// A float that is stored in fewer bits than kernels compute with.
inline bool is_narrow_float(data_type type) { return is_floating(type) && size_of(type) < sizeof(float); }

/// Whether T is the C++ type of these elements. Booleans may also be handled as uint8_t.
template <class T>
bool stores(data_type type) {
    using plain = std::remove_const_t<T>;
    return (type == data_type::boolean && std::is_same_v<plain, uint8_t>) ||
           with_element_type(type, [](auto element) { return std::is_same_v<decltype(element), plain>; });
}

} // namespace clgraft

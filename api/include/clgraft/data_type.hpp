#pragma once

#include <clgraft/error.hpp>
#include <clgraft/half.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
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
};

namespace detail {
inline constexpr std::array<std::string_view, 8> type_names{"unset", "f32", "f16", "i8", "u8", "i32", "i64", "bool"};

inline data_type checked_data_type(int64_t code) {
    if (code < 0 || code >= std::ssize(type_names)) refuse("unknown data type " + std::to_string(code));
    return static_cast<data_type>(code);
}
} // namespace detail

inline std::string to_string(data_type type) { return std::string(detail::type_names.at(static_cast<size_t>(type))); }

inline data_type parse_data_type(std::string_view name) {
    for (size_t code = 0; code < detail::type_names.size(); ++code) {
        if (detail::type_names[code] == name) return static_cast<data_type>(code);
    }
    detail::refuse("unknown data type \"" + std::string(name) + "\"; the types are f32, f16, i8, u8, i32, i64, bool");
}

/// Calls `action` with a zero of the C++ type that stores `type`.
template <class Action>
decltype(auto) with_element_type(data_type type, Action&& action) {
    switch (type) {
    case data_type::f32: return action(float{});
    case data_type::f16: return action(half{});
    case data_type::i8: return action(int8_t{});
    case data_type::u8: return action(uint8_t{});
    case data_type::i32: return action(int32_t{});
    case data_type::i64: return action(int64_t{});
    case data_type::boolean: return action(bool{});
    default: throw error(status::attribute_not_set, "the data type is not set");
    }
}

inline size_t size_of(data_type type) {
    return with_element_type(type, [](auto element) { return sizeof element; });
}

inline bool is_floating(data_type type) { return type == data_type::f32 || type == data_type::f16; }

/// Whether T is the C++ type of these elements. Booleans may also be handled as uint8_t.
template <class T>
bool stores(data_type type) {
    using plain = std::remove_const_t<T>;
    return (type == data_type::boolean && std::is_same_v<plain, uint8_t>) ||
           with_element_type(type, [](auto element) { return std::is_same_v<decltype(element), plain>; });
}

} // namespace clgraft

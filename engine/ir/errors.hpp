#pragma once

#include "ir/host_memory.hpp"

#include <clgraft/error.hpp>

#include <fmt/format.h>

#include <string>
#include <utility>

namespace clgraft::core {

/// Runs `action`, and lays an error that names no node yet, or a lack of memory, to this one.
template <class Action>
decltype(auto) with_node(const std::string& id, Action&& action) {
    return detail::with_node(id, [&]() -> decltype(auto) {
        try {
            return action();
        } catch (const std::bad_alloc&) {
            fail_for_memory("it needs more than is left");
        }
    });
}

template <class... Arguments>
[[noreturn]] void fail(status code, fmt::format_string<Arguments...> text, Arguments&&... arguments) {
    throw error(code, fmt::format(text, std::forward<Arguments>(arguments)...));
}

template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> text, Arguments&&... arguments) {
    throw error(status::invalid_value, fmt::format(text, std::forward<Arguments>(arguments)...));
}

/// For messages that list what there is: the first names, each in quotes, or "none".
template <class Items, class Name>
std::string quoted_list(const Items& items, Name name_of) {
    constexpr size_t shown = 64;
    std::string text;
    size_t count = 0;
    for (const auto& item : items) {
        if (count++ < shown) text += fmt::format("{}\"{}\"", text.empty() ? "" : ", ", name_of(item));
    }
    if (count > shown) text += fmt::format(" and {} more", count - shown);
    return count == 0 ? "none" : text;
}

template <class Items>
std::string quoted_list(const Items& names) {
    return quoted_list(names, [](const auto& name) { return name; });
}

template <class Map>
std::string quoted_keys(const Map& named) {
    return quoted_list(named, [](const auto& item) { return item.first; });
}

} // namespace clgraft::core

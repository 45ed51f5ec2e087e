// Reading and writing the C structs that may grow. The library and the C++ headers share this code.
#pragma once

#include <clgraft/error.hpp>

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace clgraft::detail {

/// Fields past a longer struct's known end: the library refuses to ignore what a newer caller set, while a caller can
/// ignore what a newer library added.
#ifdef CLGRAFT_BUILDING_LIBRARY
inline constexpr bool refuse_unknown_fields = true;
#else
inline constexpr bool refuse_unknown_fields = false;
#endif

template <class Struct>
Struct sized() {
    Struct result{};
    result.struct_size = sizeof result;
    return result;
}

inline size_t checked_struct_size(const void* given, const std::string& what) {
    if (given == nullptr) refuse(what + " is null");
    const size_t size = *static_cast<const size_t*>(given);
    if (size < sizeof(size_t) || size > 4096 || size % sizeof(size_t) != 0) {
        refuse(what + " has a struct_size of " + std::to_string(size) + "; set it to the struct's sizeof");
    }
    return size;
}

/// Copies a struct of any release. Fields that a shorter one lacks are zero.
template <class Struct>
Struct read_struct(const Struct* given, const std::string& what) {
    const size_t size = checked_struct_size(given, what);
    const auto* bytes = reinterpret_cast<const char*>(given);
    const size_t known = std::min(size, sizeof(Struct));
    if (refuse_unknown_fields && std::any_of(bytes + known, bytes + size, [](char byte) { return byte != 0; })) {
        throw error(status::unsupported, what + " sets fields that this release of clgraft does not know");
    }
    Struct result{};
    std::memcpy(&result, given, known);
    return result;
}

template <class Item>
void check_array(const Item* items, size_t count, const std::string& what) {
    if (items == nullptr && count != 0) refuse(what + " is null, but its count is " + std::to_string(count));
    // Such as a negative number, whose size in bytes would wrap around.
    if (count > uint64_t{1} << 48U)
        refuse(what + " has a count of " + std::to_string(count) + ", which no memory holds");
}

template <class Item>
std::vector<Item> read_array(const Item* items, size_t count, const std::string& what) {
    check_array(items, count, what);
    return {items, items + count};
}

/// The first element's struct_size is the stride.
template <class Struct>
std::vector<Struct> read_struct_array(const Struct* items, size_t count, const std::string& what) {
    check_array(items, count, what);
    std::vector<Struct> result;
    result.reserve(count);
    for (size_t i = 0; i < count; ++i) {
        const auto* item =
            reinterpret_cast<const Struct*>(reinterpret_cast<const char*>(items) + i * items->struct_size);
        const auto name = [&] { return what + "[" + std::to_string(i) + "]"; };
        if (item->struct_size != items->struct_size) refuse(name() + " differs from the first in struct_size");
        result.push_back(item->struct_size == sizeof(Struct) ? *item : read_struct(item, name()));
    }
    return result;
}

inline std::string read_text(const char* text) { return text != nullptr ? text : ""; }

inline std::vector<std::string> read_texts(const char* const* texts, size_t count, const std::string& what) {
    check_array(texts, count, what);
    std::vector<std::string> result;
    result.reserve(count);
    for (const char* text : std::span(texts, count)) {
        if (text == nullptr) refuse(what + " " + std::to_string(result.size()) + " is null");
        result.emplace_back(text);
    }
    return result;
}

/// Owns everything that a DTO points to, so the DTO does not depend on the object that it was made from.
class dto_storage {
public:
    template <class Value>
    const Value* keep(Value value) {
        // One type of owner for all values compiles much faster than make_shared for each.
        void (*const destroy)(const void*) = [](const void* held) { delete static_cast<const Value*>(held); };
        std::shared_ptr<const void> owned(static_cast<const void*>(new Value(std::move(value))), destroy);
        return static_cast<const Value*>(owned_.emplace_back(std::move(owned)).get());
    }

    template <class Item>
    const Item* array(std::vector<Item> items) {
        return items.empty() ? nullptr : keep(std::move(items))->data();
    }

    template <class Items, class Convert>
    auto array(const Items& items, Convert convert) {
        std::vector<decltype(convert(*items.begin()))> converted;
        converted.reserve(items.size());
        for (const auto& item : items) converted.push_back(convert(item));
        return array(std::move(converted));
    }

    const char* text(const std::string& value) {
        if (value.find('\0') != std::string::npos) refuse("a string holds a NUL character");
        if (value.empty()) return "";
        const auto kept = std::make_shared<const std::string>(value);
        owned_.push_back(kept);
        return kept->c_str();
    }

    const char* const* texts(const std::vector<std::string>& values) {
        return array(values, [&](const std::string& value) { return text(value); });
    }

private:
    std::vector<std::shared_ptr<const void>> owned_;
};

} // namespace clgraft::detail

// Reading JSON strictly: a wrong type, an unknown key or a repeated one is an error that says where it is.
#pragma once

#include "ir/errors.hpp"

#include <clgraft/layout.hpp>

#include <nlohmann/json.hpp>

namespace clgraft::formats {

using json = nlohmann::json;

/// Comments are allowed.
json parse_json(std::string_view text);

[[noreturn]] void refuse_value(const json& value, std::string_view expected);

/// Runs `action`, and puts the place in front of the message if it fails.
template <class Action>
decltype(auto) inside(std::string_view place, Action&& action) {
    try {
        return action();
    } catch (const error& failure) {
        if (!failure.node().empty()) throw;
        core::fail(failure.code(), "{}: {}", place, failure.what());
    }
}

std::string as_text(const json& value);
bool as_flag(const json& value);
/// Also 4.0, as some writers give it.
int64_t as_integer(const json& value);
size_t as_index(const json& value);
/// Also "nan", "inf" and "-inf", which JSON has no numbers for.
double as_real(const json& value);
expr as_expr(const json& value);
data_type as_data_type(const json& value);
layout as_layout(const json& value);

/// Makes a reader of a list from a reader of its items.
template <class Read>
auto list_of(Read read) {
    return [read](const json& value) {
        if (!value.is_array()) refuse_value(value, "a list");
        std::vector<decltype(read(value))> items;
        for (const json& item : value)
            items.push_back(inside(fmt::format("item {}", items.size()), [&] { return read(item); }));
        return items;
    };
}

template <class Read>
auto map_of(Read read) {
    return [read](const json& value) {
        if (!value.is_object()) refuse_value(value, "an object");
        std::map<std::string, decltype(read(value))> items;
        for (const auto& item : value.items())
            items[item.key()] = inside(item.key(), [&] { return read(item.value()); });
        return items;
    };
}

expr_list as_expr_list(const json& value);
/// A null item is an error that gives its index, as `what` N.
std::vector<layout> as_layouts(const json& value, std::string_view what);

/// Hands out an object's members, and remembers which keys were asked for.
class object_reader {
public:
    explicit object_reader(const json& object);

    /// Null if the key is absent or its value is null.
    const json* find(const std::string& key);

    /// Returns whether the key was there.
    template <class Target, class Read>
    bool read(const std::string& key, Target& target, Read convert) {
        const json* value = find(key);
        if (value != nullptr) target = inside(key, [&] { return convert(*value); });
        return value != nullptr;
    }

    /// As `read`, but finish() fails if the key is absent.
    template <class Target, class Read>
    void require(const std::string& key, Target& target, Read convert) {
        if (!read(key, target, convert)) missing_.push_back(key);
    }

    /// Requires the key "version", and refuses any other value than this.
    void require_version(int64_t supported);

    /// Refuses a key that nobody asked for, which is often a missing one misspelt; then a missing one.
    void finish() const;

private:
    const json& object_;
    std::vector<std::string> known_;
    std::vector<std::string> missing_;
};

} // namespace clgraft::formats

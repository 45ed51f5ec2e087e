#pragma once

#include <clgraft/blob.hpp>
#include <clgraft/custom_gpu_primitive.hpp>

#include <map>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

namespace clgraft {

using named_reals = std::map<std::string, double>;

/// The alternatives are in the order of clgraft_attribute_type.
using attribute = std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                               std::vector<std::string>, layout, std::vector<layout>, blob, named_reals, expr_list>;

inline std::string attribute_type_name(const attribute& value) {
    return std::array{"integer", "real",    "text",  "integers",    "reals",      "texts",
                      "layout",  "layouts", "bytes", "named reals", "expressions"}
        .at(value.index());
}

/// What all primitives have.
struct node_base {
    primitive_id id;
    std::vector<primitive_id> input = {};
    /// A device spec. Empty: the engine's device.
    std::string device = {};

    bool operator==(const node_base&) const = default;
};

/// The base of primitives that are made from an id and inputs, and whose attributes are then set as members.
struct built_in : node_base {
    built_in() = default;
    built_in(primitive_id name, std::vector<primitive_id> inputs) : node_base{std::move(name), std::move(inputs)} {}
};

/// Any primitive but custom_gpu_primitive, as a kind with named attributes. An attribute left out has its default.
struct primitive : node_base {
    std::string kind;
    std::map<std::string, attribute> attributes;

    bool operator==(const primitive&) const = default;
};

/// A struct with a `kind`, and a `fields(self, field)` that calls field(name, member, description) for each member.
template <class T>
concept typed_primitive = std::is_base_of_v<node_base, T> && std::is_same_v<decltype(T::kind), const std::string_view>;

namespace detail {

template <class Field>
attribute to_attribute(const Field& field) {
    if constexpr (std::is_same_v<Field, data_type>) {
        return to_string(field);
    } else if constexpr (std::is_integral_v<Field>) {
        return static_cast<int64_t>(field);
    } else {
        return field;
    }
}

template <class Field>
void from_attribute(const std::string& name, const attribute& value, Field& field) {
    if constexpr (std::is_same_v<Field, expr_list>) {
        if (const auto* integers = std::get_if<std::vector<int64_t>>(&value)) return void(field = *integers);
    }
    const attribute expected = to_attribute(field);
    if (value.index() != expected.index()) {
        refuse("\"" + name + "\" takes " + attribute_type_name(expected) + ", got " + attribute_type_name(value));
    }
    if constexpr (std::is_same_v<Field, data_type>) {
        field = parse_data_type(std::get<std::string>(value));
    } else if constexpr (std::is_integral_v<Field>) {
        field = static_cast<Field>(std::get<int64_t>(value));
        if (field != std::get<int64_t>(value)) refuse("\"" + name + "\" is a flag, and takes 0 or 1");
    } else {
        field = std::get<Field>(value);
    }
}

} // namespace detail

template <typed_primitive T>
primitive pack(const T& typed) {
    primitive result{static_cast<const node_base&>(typed), std::string(T::kind), {}};
    T::fields(typed, [&](const char* name, const auto& field, const char* /*description*/) {
        result.attributes.emplace(name, detail::to_attribute(field));
    });
    return result;
}

/// Throws on another kind, an unknown attribute or one of the wrong type.
template <typed_primitive T>
T unpack(const primitive& generic) {
    return detail::with_node(generic.id, [&] {
        if (generic.kind != T::kind) detail::refuse("expected " + std::string(T::kind) + ", got " + generic.kind);
        T result;
        static_cast<node_base&>(result) = generic;
        std::map<std::string, attribute> left = generic.attributes;
        std::string known;
        T::fields(result, [&](const std::string& name, auto& field, const char* /*description*/) {
            known += (known.empty() ? "" : ", ") + name;
            if (const auto given = left.extract(name)) detail::from_attribute(name, given.mapped(), field);
        });
        if (!left.empty()) {
            detail::refuse("unknown attribute \"" + left.begin()->first + "\"; " + generic.kind +
                           " has: " + (known.empty() ? "none" : known));
        }
        return result;
    });
}

} // namespace clgraft

// How the rows of the table of primitives are made. Each family's folder has its own rows.
#pragma once

#include "built_ins.hpp"
#include "table.hpp"

namespace clgraft::primitives {

template <typed_primitive T>
std::vector<field> fields_of() {
    std::vector<field> fields;
    const T defaults;
    T::fields(defaults, [&](const char* name, const auto& member, const char* description) {
        fields.push_back({name, detail::to_attribute(member), description});
    });
    return fields;
}

template <typed_primitive T>
std::map<std::string, attribute> own_attributes(const primitive& generic) {
    std::map<std::string, attribute> attributes = pack(unpack<T>(generic)).attributes;
    const primitive defaults = pack(T());
    std::erase_if(attributes, [&](const auto& item) { return item.second == defaults.attributes.at(item.first); });
    return attributes;
}

/// For a primitive that has a make_node.
template <typed_primitive T>
primitive_kind row(std::string_view summary, std::string (*details)() = nullptr) {
    return {T::kind,        summary,
            fields_of<T>(), [](const primitive& generic) { return make_node(unpack<T>(generic)); },
            details,        own_attributes<T>};
}

inline constexpr size_t any_number = std::numeric_limits<size_t>::max();

/// For one of built_ins.hpp. It has an `output_count` if it gives a list.
template <typed_primitive T>
primitive_kind row(size_t least_inputs, size_t most_inputs, std::string_view summary) {
    return {T::kind,
            summary,
            fields_of<T>(),
            [=](const primitive& generic) {
                const T described = unpack<T>(generic);
                require_inputs(described, least_inputs, most_inputs);
                node result = lowered_by(described, [described](lowering& builder, const value_list& inputs) {
                    return apply(builder, described, inputs);
                });
                if constexpr (requires { output_count(described); }) result.output_count = output_count(described);
                result.decides_sizes = std::is_same_v<T, shorten>;
                return result;
            },
            nullptr,
            own_attributes<T>};
}

std::vector<primitive_kind> linear_kinds();
std::vector<primitive_kind> reduction_kinds();
std::vector<primitive_kind> movement_kinds();
std::vector<primitive_kind> language_kinds();

} // namespace clgraft::primitives

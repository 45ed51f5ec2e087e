#include "plan/by_value.hpp"

#include "ir/errors.hpp"
#include "ir/kernel_types.hpp"

#include <bit>

namespace clgraft::core {
namespace {

std::string without_sign(const std::string& scalar) {
    return scalar == "bool" ? "char" : scalar.substr(scalar.starts_with('u') ? 1 : 0);
}

/// Refuses, and otherwise guards against, an integer that the type cannot hold.
void check_range(const call_argument& scalar, data_type type) {
    with_element_type(type, [&](auto zero) {
        using limits = std::numeric_limits<decltype(zero)>;
        if constexpr (limits::is_integer) {
            const bool is_below = (sizeof zero < sizeof(int64_t) || !limits::is_signed) && scalar.size < limits::min();
            const bool is_above = sizeof zero < sizeof(int64_t) && scalar.size > limits::max();
            if (is_below || is_above) refuse("{} cannot hold the value {}", to_string(type), scalar.size);
        }
    });
}

/// With `field`, the scalar is to be of that type. An enum's sign is the compiler's choice, so an integer that cannot
/// change may differ from its field in sign alone, if both types hold it.
std::string encode(const call_argument& scalar, const std::string& field = {}) {
    const data_type type = scalar_type(scalar.kind);
    const std::string own = kernel_type_name(type);
    if (!field.empty() && field != own) {
        const bool is_fixed = scalar.name.empty() && !unsigned_literal(scalar.integer);
        if (without_sign(field) != without_sign(own) || !(is_fixed || field == "bool"))
            refuse("the parameter has {} there, not {}", field, own);
        check_range(scalar, type_named(field));
    }
    check_range(scalar, type);
    return encode_scalar(scalar.kind, scalar.sample());
}

struct extent {
    size_t bytes = 0;
    size_t alignment = 1;
};

size_t rounded_up(size_t bytes, size_t alignment) { return (bytes + alignment - 1) / alignment * alignment; }

/// Appends the offset of each scalar, as a compiler lays them out by default.
extent lay_out(const kernel_argument& argument, backend kind, std::vector<size_t>& offsets) {
    if (argument.is_scalar()) {
        offsets.push_back(0);
        return {size_of(scalar_type(argument.kind)), size_of(scalar_type(argument.kind))};
    }
    extent whole;
    for (const kernel_argument& member : argument.members) {
        const size_t first = offsets.size();
        const extent own = lay_out(member, kind, offsets);
        const size_t start = rounded_up(whole.bytes, own.alignment);
        for (size_t i = first; i < offsets.size(); ++i) offsets[i] += start;
        whole = {start + own.bytes, std::max(whole.alignment, own.alignment)};
    }
    if (argument.kind == argument_kind::vector && kind == backend::opencl) whole.alignment = std::bit_ceil(whole.bytes);
    if (argument.kind == argument_kind::vector && kind == backend::cuda && argument.members.size() != 3)
        whole.alignment = std::min<size_t>(whole.bytes, 16);
    return {rounded_up(whole.bytes, whole.alignment), whole.alignment};
}

/// A sample may show a vector of three bytes as four. This appends the place of each such fourth among the fields.
void find_fourth_lanes(const kernel_argument& argument, size_t& place, std::vector<size_t>& found) {
    place += argument.is_scalar() ? 1 : 0;
    for (const kernel_argument& member : argument.members) find_fourth_lanes(member, place, found);
    if (argument.kind == argument_kind::vector && argument.members.size() == 3 &&
        size_of(scalar_type(argument.members.front().kind)) == 1)
        found.push_back(place++);
}

/// One for each of the argument's parts. Where the compiler does not tell them, they have no types.
std::vector<driver::type_facts::field> fields_for(const call_argument& argument, const driver::parameter& declared,
                                                  backend kind) {
    const driver::type_facts& type = declared.underlying;
    std::vector<driver::type_facts::field> fields = type.fields;
    if (fields.empty()) {
        std::vector<size_t> offsets;
        const size_t bytes = lay_out(argument, kind, offsets).bytes;
        if (type.name == "union" ? bytes > type.bytes : bytes != type.bytes)
            refuse("its members take {} bytes{}", bytes,
                   type.name.empty() ? ", and the size of the parameter is unknown" : meaning_of(declared));
        for (const size_t offset : offsets) fields.push_back({offset, {}});
    }
    std::vector<size_t> fourths;
    size_t count = 0;
    find_fourth_lanes(argument, count, fourths);
    for (auto place = fourths.rbegin(); type.name == "struct" && count == type.fields.size() && place != fourths.rend();
         ++place)
        fields.erase(fields.begin() + static_cast<ptrdiff_t>(*place));
    if (fields.size() != argument.parts.size())
        refuse("it has {} scalars, and the parameter {}{}", argument.parts.size(), fields.size(), meaning_of(declared));
    return fields;
}

} // namespace

std::string meaning_of(const driver::parameter& declared) {
    const driver::type_facts& type = declared.underlying;
    if (type.name.empty() || type.name == declared.type) return "";
    if (element_of(type.name)) return fmt::format(", but {} is {}", declared.type, type.name);
    // Runs of one type are counted.
    std::vector<std::string> runs;
    for (auto first = type.fields.begin(); first != type.fields.end();) {
        const auto end =
            std::find_if(first, type.fields.end(), [&](const auto& field) { return field.type != first->type; });
        runs.push_back(end - first > 1 ? fmt::format("{} x {}", end - first, first->type) : first->type);
        first = end;
    }
    return fmt::format(", but {} is {} {} of {} bytes{}{}", declared.type,
                       type.name == "enum" || type.name == "array" ? "an" : "a", type.name, type.bytes,
                       runs.empty() ? "" : ", made of ", fmt::join(runs, ", "));
}

bool may_hold(const driver::type_facts& type, const std::string& scalar) {
    return type.fields.empty() || std::ranges::any_of(type.fields, [&](const auto& field) {
               return without_sign(field.type) == without_sign(scalar);
           });
}

std::string encode_value(call_argument& argument, const driver::parameter& declared, backend kind) {
    const driver::type_facts& type = declared.underlying;
    const bool is_value = declared.kind == driver::parameter_kind::value;
    if (argument.is_scalar()) {
        const std::string expected = kernel_type_name(scalar_type(argument.kind));
        std::string bytes = encode(argument, type.name == "bool" && is_value ? type.name : "");
        const bool fits = element_of(type.name)
                              ? type.name == expected || type.name == "bool"
                              : type.name.empty() || (type.bytes == bytes.size() && may_hold(type, expected));
        if (!is_value || !fits) refuse("expected {}{}", expected, meaning_of(declared));
        return bytes;
    }
    if (!is_value) refuse("expected a {} by value", to_string(argument.kind));
    const std::vector<driver::type_facts::field> fields = fields_for(argument, declared, kind);
    std::string bytes(type.bytes, '\0');
    for (size_t i = 0; i < fields.size(); ++i) {
        try {
            const std::string part = encode(argument.parts[i], fields[i].type);
            bytes.replace(argument.parts[i].offset = fields[i].offset, part.size(), part);
        } catch (const error& failure) {
            refuse("scalar {}: {}", i, failure.what());
        }
    }
    return bytes;
}

} // namespace clgraft::core

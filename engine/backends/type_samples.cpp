#include "backends/type_samples.hpp"

#include "ir/kernel_types.hpp"

#include <bit>

namespace clgraft::driver {
namespace {

struct known_mark {
    std::string type;
    std::string bytes;
    bool is_integer;

    template <class Value>
    known_mark(const char* name, Value value)
        : type(name), bytes(reinterpret_cast<const char*>(&value), sizeof value),
          is_integer(std::is_integral_v<Value>) {}
};

} // namespace

std::vector<type_facts::field> fields_in(std::string_view marks, std::string_view signs) {
    static const std::vector<known_mark> known{
        {"double", static_cast<double>(sample_mark)},     {"long", sample_mark},
        {"float", static_cast<float>(sample_mark)},       {"int", static_cast<int32_t>(sample_mark)},
        {"half", half(static_cast<double>(sample_mark))}, {"short", static_cast<int16_t>(sample_mark)},
        {"char", static_cast<int8_t>(sample_mark)}};
    std::vector<type_facts::field> fields;
    for (size_t at = 0; at < marks.size(); ++at) {
        const auto found = std::ranges::find_if(
            known, [&](const known_mark& item) { return marks.substr(at).starts_with(item.bytes); });
        // Anything else is padding.
        if (found == known.end()) continue;
        const bool is_unsigned = found->is_integer && signs.at(at) != '\xff';
        fields.push_back(
            {at, found->type == "char" && signs.at(at) == 1 ? "bool" : (is_unsigned ? "u" : "") + found->type});
        at += found->bytes.size() - 1;
    }
    return fields;
}

std::optional<type_facts> built_in_type(const std::string& name) {
    const auto parsed = core::parse_built_in(name);
    if (!parsed) return {};
    const auto& [scalar, width] = *parsed;
    type_facts facts{name, scalar.bytes * std::bit_ceil(width), {}};
    for (size_t lane = 0; lane < width; ++lane) facts.fields.push_back({lane * scalar.bytes, std::string(scalar.name)});
    return facts;
}

} // namespace clgraft::driver

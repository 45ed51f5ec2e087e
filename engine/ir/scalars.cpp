#include "ir/scalars.hpp"

#include "ir/errors.hpp"
#include "ir/layouts.hpp"
#include "ir/text.hpp"

#include <charconv>
#include <cstring>

namespace clgraft::core {
namespace {

void name_members(kernel_argument& argument) {
    if (!argument.has_members()) return;
    const std::string name = std::exchange(argument.name, {});
    // The names of inner ones go first.
    for (kernel_argument& member : argument.members) name_members(member);
    size_t place = 0;
    for_each_scalar(argument, [&](kernel_argument& scalar) {
        if (scalar.name.empty() && !name.empty()) scalar.name = fmt::format("{}[{}]", name, place);
        ++place;
    });
}

} // namespace

void name_members(custom_gpu_primitive& kernel) {
    for (kernel_argument& argument : kernel.kernel_arguments) name_members(argument);
    for (kernel_variant& variant : kernel.variants) {
        for (kernel_argument& argument : variant.kernel_arguments) name_members(argument);
    }
}

std::optional<uint64_t> unsigned_literal(const expr& text) {
    if (!is_whole_number(text.text())) return {};
    uint64_t value = 0;
    std::from_chars(text.text().data(), text.text().data() + text.text().size(), value);
    return value >> 63U != 0 ? std::optional(value) : std::nullopt;
}

std::optional<number> fixed_value(const kernel_argument& scalar) {
    if (is_floating(scalar_type(scalar.kind))) return scalar.real;
    if (const std::optional<uint64_t> large = unsigned_literal(scalar.integer)) return *large;
    return scalar.integer.is_number() ? std::optional<number>(scalar.integer.value()) : std::nullopt;
}

std::string encode_scalar(argument_kind kind, const number& value) {
    const auto* real = std::get_if<double>(&value);
    if (real != nullptr && !is_floating(scalar_type(kind)) && std::fabs(*real) >= 0x1p53)
        refuse("a floating-point number as large as {} has lost its last digits; pass it as an integer", *real);
    return std::visit([&](auto held) { return encode_element(scalar_type(kind), held); }, value);
}

void decode_scalar(std::string_view bytes, kernel_argument& target) {
    with_element_type(scalar_type(target.kind), [&](auto value) {
        std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
        if constexpr (std::is_integral_v<decltype(value)>) {
            target.integer = detail::whole_or_digits(value);
        } else {
            target.real = value;
        }
    });
}

} // namespace clgraft::core

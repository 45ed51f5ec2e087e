#pragma once

#include "ir/expression.hpp"

#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <string>

namespace clgraft::core {

/// Checks a layout that needs no dimensions, and spells it in the one way that makes equal layouts compare equal.
layout fixed_layout(const layout& declared);

/// Evaluates the shape and follows `like`. An unset type becomes `fallback`; what is then still unset is an error.
tensor_layout resolve_layout(const layout& declared, const expression_scope& scope,
                             data_type fallback = data_type::unset);

/// What `wanted` asks of a tensor that has the layout `source`: an unset type or shape is the source's.
tensor_layout requested_layout(const layout& wanted, const tensor_layout& source, const expression_scope& scope);

/// The bytes of the elements, padding left out.
size_t dense_bytes(const layout& described);

/// Copy between a dense array in logical order and storage in the layout. Padding is left as it is.
void scatter(const layout& described, const std::byte* dense, std::byte* storage);
void gather(const layout& described, const std::byte* storage, std::byte* dense);

/// The value as a To, if that can hold it: floats round, but must not overflow; integers must be exact.
template <class To, class From>
std::optional<To> checked_cast(From value) {
    if constexpr (std::is_integral_v<To>) {
        const auto wide = static_cast<long double>(value);
        const bool fits = wide >= std::numeric_limits<To>::min() && wide <= std::numeric_limits<To>::max();
        return fits && wide == std::trunc(wide) ? std::optional(static_cast<To>(value)) : std::nullopt;
    } else {
        const auto real = static_cast<double>(value);
        const auto rounded = static_cast<To>(real);
        return std::isinf(static_cast<double>(rounded)) == std::isinf(real) ? std::optional(rounded) : std::nullopt;
    }
}

/// The bytes of one element. Throws if the type cannot hold the value.
std::string encode_element(data_type type, int64_t value);
std::string encode_element(data_type type, uint64_t value);
std::string encode_element(data_type type, double value);

} // namespace clgraft::core

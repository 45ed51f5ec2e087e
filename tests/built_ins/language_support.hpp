// What the cases of the primitives of language models share.
#pragma once

#include "movement_support.hpp"

namespace test::language {

/// [batch, heads, positions, size], lying as products give it.
inline input_spec by_position(const input_spec& x) { return x.in_order({0, 2, 1, 3}); }

inline input_spec integers(const extents& shape, std::vector<double> values,
                           clgraft::data_type type = clgraft::data_type::i32) {
    return input_spec(shape, type).with_values(std::move(values));
}

} // namespace test::language

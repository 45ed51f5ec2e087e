#pragma once

#include "slab.hpp"

namespace clgraft::primitives {

enum class reducer { sum, sum_of_squares, sum_of_exponentials, product, least, greatest };

struct reduce_options {
    /// A sum is divided by this.
    dim divisor = 1;
    /// For exponentials: f32 [outer, inner], subtracted from each element first.
    std::optional<value_id> centres = {};
};

/// Reduces the middle axis. `result` may be any layout of outer * inner elements, which lie as they did.
value_id reduce(lowering& builder, value_id source, slab shape, reducer how, const tensor_layout& result,
                reduce_options options = {});

/// The means of x - centre and of its square, as f32 of rank 1.
struct moments {
    value_id first;
    value_id second;
};

moments moments_about(lowering& builder, value_id source, const slab& shape, value_id centres);

/// Of f32, with one element for each result of the slab.
inline tensor_layout flat_results(const slab& shape) { return {data_type::f32, {shape.outer * shape.inner}}; }

} // namespace clgraft::primitives

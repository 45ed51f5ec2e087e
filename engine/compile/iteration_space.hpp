#pragma once

#include "ir/tensor_layout.hpp"

#include <span>

namespace clgraft::core {

/// How to walk several tensors together, with as few dimensions as their layouts allow.
struct iteration_space {
    struct access {
        dim offset = 0;
        /// In elements; zero where the tensor is broadcast.
        dim_list strides;
        /// The element's position in the walk is its position in the buffer.
        bool linear = false;
    };

    /// Innermost first; there is at least one.
    dim_list sizes;
    std::vector<access> tensors;
    dim count = 0;
    /// Some position may not fit in 32 bits.
    bool wide = false;
};

/// Walks the shape of `walked` in its memory order. The tensors broadcast to that shape.
iteration_space make_iteration_space(const tensor_layout& walked, std::span<const tensor_layout> tensors);

} // namespace clgraft::core

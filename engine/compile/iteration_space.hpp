#pragma once

#include <clgraft/layout.hpp>

#include <span>

namespace clgraft::core {

/// How to walk several tensors together, with as few dimensions as their layouts allow.
struct iteration_space {
    struct access {
        int64_t offset = 0;
        /// In elements; zero where the tensor is broadcast.
        std::vector<int64_t> strides;
        /// The element's position in the walk is its position in the buffer.
        bool linear = false;
    };

    /// Innermost first; there is at least one.
    std::vector<int64_t> sizes;
    std::vector<access> tensors;
    int64_t count = 0;
    /// Some position may not fit in 32 bits.
    bool wide = false;
};

/// Walks the shape of `walked` in its memory order. The tensors broadcast to that shape.
iteration_space make_iteration_space(const layout& walked, std::span<const layout> tensors);

} // namespace clgraft::core

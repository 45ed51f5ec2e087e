#pragma once

#include "support.hpp"

namespace test {

/// y = 2 x + (c + 1) + x on two branches, with a user's kernel, a fill, a folded constant and a fused snippet.
inline clgraft::topology branches() {
    using namespace clgraft;
    custom_gpu_primitive twice = kernel("twice", {"x"}, unary("y[i] + 2 * x[i]"), layout::like(0));
    twice.kernel_arguments.back() = arg::output(0).filled(0);
    twice.lws = {1};
    custom_gpu_primitive again = twice;
    again.id = "again";
    return {input_layout("x", f32({"N", 3})),
            data("c", f32({3}), blob::copy_of(floats{10, 20, 30})),
            elementwise("folded", {"c"}, "x0 + 1"),
            twice,
            again,
            elementwise("y", {"twice", "folded", "again"}, "x0 + x1 + x2 / 2")};
}

/// For whole numbers, on which the arithmetic is exact.
inline floats branches_of(floats x) {
    for (size_t i = 0; i < x.size(); ++i) x[i] = 3 * x[i] + std::array{11.0F, 21.0F, 31.0F}.at(i % 3);
    return x;
}

} // namespace test

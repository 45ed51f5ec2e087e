#include "rows.hpp"

namespace clgraft::primitives {

std::vector<primitive_kind> reduction_kinds() {
    return {
        row<reduction>(
            1, 1,
            "Combines the elements along some axes. It takes any type; bool only for `min` and `max`. Floats "
            "are accumulated in f32 or f64, and NaN spreads. Integers are accumulated in 64 bits and wrap, and "
            "their `mean` and `l2` round toward zero. With no elements, `prod` gives 1, `min` and `max` the "
            "type's highest and lowest value (infinity for floats), the `mean` of floats NaN, and the rest 0."),
        row<arg_min_max>(1, 1,
                         "The i64 position of the least or greatest element along an axis, which must not be empty. It "
                         "takes any type. NaN counts as both the least and the greatest."),
        row<cumulative_sum>(
            1, 1,
            "Running sums along an axis, of any type but bool. Floats are accumulated in f32 or f64, and "
            "integers wrap."),
        row<softmax>(1, 1,
                     "`exp(x) / sum(exp(x))` along one axis of floats. An element of -inf gives zero. A row that "
                     "has NaN or +inf, or nothing but -inf, gives NaN."),
        row<layer_norm>(
            1, 3,
            "`(x - mean) / sqrt(variance + epsilon) * scale + bias`, over the axes from `axis` on. Inputs: "
            "x, and optionally scale and then bias, which broadcast to x. Each is f32, f16 or bf16, and the "
            "result has the type of x. A large mean costs no accuracy."),
        row<rms_norm>(
            1, 2,
            "`x / sqrt(mean(x^2) + epsilon) * scale`, over the axes from `axis` on. Inputs: x, and optionally "
            "scale, as for `layer_norm`."),
        row<group_norm>(1, 3,
                        "As `layer_norm`, over each group of channels with its spatial axes. Inputs: x of [batch, "
                        "channels, spatial...], and optionally scale and then bias, of [channels]."),
        row<instance_norm>(1, 3, "`group_norm` with a group for each channel."),
        row<batch_norm>(
            5, 5,
            "`(x - mean) / sqrt(variance + epsilon) * scale + bias`, with given statistics. Inputs: x of "
            "[batch, channels, spatial...], and scale, bias, mean and variance, of [channels]. Each is f32, "
            "f16 or bf16, and the result has the type of x."),
        row<lrn>(1, 1,
                 "`x / (bias + alpha / size * sum(x^2))^beta` for f32, f16 or bf16 of [batch, channels, spatial...]. "
                 "The sum is over neighbouring channels; an even window has one more after than before."),
        row<pooling>(
            1, 1,
            "The maximum or average of each window of [batch, channels, one to three spatial axes]. `max` takes "
            "any type but bool, and `average` f32, f16 or bf16. NaN spreads. Of equal maxima, the index is that of "
            "the first. A window with no element of the input gives the type's lowest value and the index -1, "
            "or an average of NaN unless the padding counts."),
    };
}

} // namespace clgraft::primitives

#include "rows.hpp"

namespace clgraft::primitives {

std::vector<primitive_kind> linear_kinds() {
    return {
        row<gemm>(2, 3,
                  "`alpha A B + beta C`, where C is optional and broadcasts to the product. Batch axes and vectors are "
                  "as in NumPy's `matmul`. It takes floats, and integers of 16 bits or more. f16 and bf16 are summed "
                  "in f32. On OpenCL, all floats but f64 have the choice "
                  "`gemm`: `own`, the default, or `clblast`, which loads libclblast."),
        row<fully_connected>(2, 3,
                             "Inputs: x, weights `[outputs, the last axes of x...]` and an optional bias. Those last "
                             "axes become one of `outputs` elements. The types are those of `gemm`."),
        row<convolution>(
            2, 3,
            "Inputs: x `[batch, channels, one to three spatial axes]`, filters `[filters, channels / groups, "
            "spatial...]` and an optional bias `[filters]`, of f32, f16 or bf16 (summed in f32). On a CPU, large 3x3 "
            "convolutions use Winograd's form, which rounds a few times as much. Where neighbouring pixels, or the "
            "taps of a filter, differ more than 32-fold in size or are not finite, the sums are direct, so an outlier "
            "disturbs only the results that depend on it. The choice `convolution=direct` makes all sums direct."),
        row<deconvolution>(2, 3,
                           "The transpose of `convolution`: its pads are cut from the output. Inputs: x, filters "
                           "`[channels, filters / groups, spatial...]` and an optional bias."),
    };
}

} // namespace clgraft::primitives

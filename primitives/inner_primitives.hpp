// Primitives that only decompositions use. They have no kind, and trust their callers for types and shapes.
#pragma once

#include "built_ins.hpp"

namespace clgraft::primitives {

/// Input 0 with elements replaced. Inputs 1 and 2 are [outer, picks, inner]: i64 positions in the whole of input 0, and
/// the values for them. A position outside it is skipped. Equal positions must differ only in their pick, and are
/// taken in that order.
struct scatter {
    /// "none", "add", "mul", "max" or "min": how a value joins the one that is there.
    std::string reduction;
};

/// The i64 positions of the greatest or least items of each row, best first, and those items. The input is [rows,
/// items, elements], and items compare as words do. NaN is the greatest. Of equal items, the earlier is better.
struct top_positions {
    dim count;
    bool greatest = true;
};

/// The steps of a recurrent layer, in f32, with G gates of H units in D directions. Inputs: what x and the biases add
/// to the gates [steps, batch, D, G H]; the weights of the state [D, H, G H]; an LSTM's peepholes or the bias of a
/// GRU's last gate [D, any]; the i32 lengths [batch]; the first state and cell [D, batch, H]. Outputs: each state
/// [steps, D, batch, H], and the last state and cell.
struct recurrence {
    /// 1 for a plain RNN, 3 for a GRU and 4 for an LSTM.
    int64_t gates = 1;
    /// The last direction runs backwards.
    bool reverses = false;
    /// An LSTM forgets as much as it takes in; a GRU resets after its product.
    bool is_variant = false;
    /// The bound on what a gate's function is given.
    double limit = 0;
    /// Source in terms of x. Each direction has as many.
    std::vector<std::string> functions = {};
};

/// The i64 coordinates of the true elements of a bool tensor, as [elements, rank], and how many they are. The rows
/// after those are zeros.
struct true_places {};

/// Greedy non-maximum suppression, in f32. Inputs: boxes [batch, boxes, 4], scores [batch, classes, boxes], the
/// greatest overlap, and perhaps a score to exceed. The output is i64 [batch, classes, most]: the kept boxes, and then
/// -1.
struct suppression {
    dim most;
    /// Boxes are a centre and a size, and not two corners.
    bool are_centred = false;
};

/// ONNX's RoiAlign. Inputs: images, regions [regions, 4] in the same type, and the i64 image of each, which is in
/// range.
struct region_align {
    int64_t height = 1;
    int64_t width = 1;
    /// Along each side of an output's cell. Zero gives about one for each pixel.
    int64_t samples = 0;
    double scale = 1;
    bool is_half_pixel = true;
    bool takes_greatest = false;
};

/// f32 numbers that are uniform from 0 up to 1, or normal. They follow from the seed and the number of the run, so the
/// node must have `run_number_parameter`.
struct random_numbers {
    dim_list shape;
    uint64_t seed = 0;
    bool are_normal = false;
};

/// As `gemm` and `convolution`, of u8 or i8. Input 2 is a scalar zero point for input 0, and the weights' is the middle
/// of their type: 128 or 0. The i32 sums are exact, and wrap.
struct byte_product {};
struct byte_convolution : convolution {};

inline size_t output_count(const recurrence& /*described*/) { return 3; }
inline size_t output_count(const top_positions& /*described*/) { return 2; }
inline size_t output_count(const true_places& /*described*/) { return 2; }

CLGRAFT_LOWERED(byte_product, tensor_layout, value_id);
CLGRAFT_LOWERED(byte_convolution, tensor_layout, value_id);
CLGRAFT_LOWERED(scatter, tensor_layout, value_id);
CLGRAFT_LOWERED(top_positions, layout_list, value_list);
CLGRAFT_LOWERED(recurrence, layout_list, value_list);
CLGRAFT_LOWERED(true_places, layout_list, value_list);
CLGRAFT_LOWERED(suppression, tensor_layout, value_id);
CLGRAFT_LOWERED(region_align, tensor_layout, value_id);
CLGRAFT_LOWERED(random_numbers, tensor_layout, value_id);

} // namespace clgraft::primitives

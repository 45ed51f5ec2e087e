// Fourier transforms, as products with a table, and their windows.
#include "onnx/operators/call.hpp"
#include "unit_kernel.hpp"

#include <numbers>

namespace clgraft::primitives::onnx {
namespace {

/// The table grows with its square.
constexpr int64_t max_transform_length = 4096;

dim one_size(const call& node, std::string_view name) {
    const dim_list sizes = node.size_list(name);
    if (sizes.size() != 1 || sizes[0] < 1) refuse("\"{}\" must be one positive size, not {}", name, to_string(sizes));
    return sizes[0];
}

/// What each part of each element adds to each part of each result, as [elements, parts, results, parts].
constant_ptr transform_table(const layout& table, int64_t length, bool inverse, bool is_half) {
    const integers shape = table.dims();
    reals values;
    for (int64_t from = 0; from < shape[0]; ++from) {
        // An element of half a spectrum also stands for its mirror image.
        const bool is_twice = inverse && is_half && from != 0 && 2 * from != length;
        const double scale = (is_twice ? 2 : 1) / static_cast<double>(inverse ? length : 1);
        for (int64_t part = 0; part < shape[1]; ++part) {
            for (int64_t to = 0; to < shape[2]; ++to) {
                const double turns = static_cast<double>(from * to % length) / static_cast<double>(length);
                const double angle = (inverse ? 2 : -2) * std::numbers::pi * turns;
                const double sine = turns == 0.5 ? 0 : std::sin(angle);
                const double cosine = turns == 0.25 || turns == 0.75 ? 0 : std::cos(angle);
                values.push_back(scale * (part == 0 ? cosine : -sine));
                if (shape[3] == 2) values.push_back(scale * (part == 0 ? sine : cosine));
            }
        }
    }
    return make_tensor(table.data_type, shape, values);
}

/// `x` is [..., elements, 1 or 2]. It is cut to the length, or counts as zero beyond its own.
term transformed(const term& x, const dim& length, bool inverse, bool is_half) {
    const size_t axis = x.rank() - 2;
    const dim parts = x.shape().back();
    if (parts != 1 && parts != 2) refuse("the last axis holds 1 or 2 parts of a number, not {}", parts);
    if (is_half && parts != (inverse ? 2 : 1))
        refuse("a one-sided transform takes a real signal, and its inverse a complex one");
    if (length < 1 || length > max_transform_length)
        core::fail(status::unsupported, "a transform has 1 to {} elements, not {}", max_transform_length, length);
    const dim used = min(x.shape()[axis], inverse && is_half ? length / 2 + 1 : length);
    const dim_list result{is_half && !inverse ? length / 2 + 1 : length, is_half && inverse ? 1 : 2};
    const auto work_out = [=](const constant_list& /*operands*/, const layout& table, const integers& sizes) {
        return transform_table(table, sizes[0], inverse, is_half);
    };
    const term table(x.builder(),
                     x.builder().add({x.type(), dim_list{used, parts}.append(result)}, {{}, {length}, work_out}));
    const term rows = x.part(axis, 0, used).reshaped({x.shape().part(0, axis).product(), used * parts});
    return rows.times(table.reshaped({used * parts, result.product()}))
        .reshaped(x.shape().part(0, axis).append(result));
}

term decompose_dft(const call& node) {
    const term x = node[0].widened();
    const size_t axis = checked_axis(node.has("axis") ? node.integer("axis") : node.opset < 20 ? 1 : -2, x.rank());
    if (axis + 1 == x.rank()) refuse("\"axis\" cannot be the last, which holds the parts of a number");
    const bool inverse = node.flag("inverse");
    const bool is_half = node.flag("onesided");
    const dim own = inverse && is_half ? 2 * (x.shape()[axis] - 1) : x.shape()[axis];
    const dim length = node.has("dft_length") ? one_size(node, "dft_length") : own;
    const term result = transformed(x.with_axis_moved(axis, x.rank() - 2), length, inverse, is_half);
    return result.with_axis_moved(x.rank() - 2, axis).as(node[0].type());
}

term decompose_stft(const call& node) {
    // PyTorch leaves out the last axis of a real signal.
    const term x = node[0].widened().unsqueezed(node[0].rank(), node[0].rank() == 2 ? 1 : 0);
    if (x.rank() != 3) refuse("it takes [batch, samples, 1 or 2], got {}", to_string(x.shape()));
    dim length = node.has("window") ? node.named("window").shape().product() : x.shape()[1];
    if (node.has("frame_length")) length = one_size(node, "frame_length");
    if (length > x.shape()[1]) refuse("a frame has {} samples, but the signal only {}", length, x.shape()[1]);
    const dim step = one_size(node, "frame_step");
    const term starts = x.counting((x.shape()[1] - length) / max(step, 1) + 1, 1);
    term frames = x.taken(1, starts * starts.size(step) + x.counting(length));
    if (node.has("window")) frames = frames * node.shaped("window", {length}).widened().unsqueezed(1);
    const term spectra = transformed(frames, length, false, node.flag("onesided"));
    // Exporters spell a phase with Atan, in a way that gives -pi for an imaginary part of zero, or NaN. PyTorch gives
    // pi, and ONNX Runtime's rounding hides the fault. The least normal float does so here, and changes no other value.
    const term nudge = spectra.counting(2).as(spectra.type()) * std::numeric_limits<float>::min();
    return (spectra + nudge).as(node[0].type());
}

/// The window is a sum of cosines, of 0, 1, 2... turns over its length.
value_id cosine_window(const call& node, const reals& factors) {
    const bool is_periodic = node.flag("periodic");
    const auto work_out = [=](const constant_list& /*operands*/, const layout& result, const integers& /*sizes*/) {
        reals values(static_cast<size_t>(result.count()));
        const auto period = static_cast<double>(std::max<int64_t>(result.count() - (is_periodic ? 0 : 1), 1));
        for (size_t i = 0; i < values.size(); ++i) {
            for (size_t turns = 0; turns < factors.size(); ++turns)
                values[i] += factors[turns] * std::cos(2 * std::numbers::pi * static_cast<double>(i * turns) / period);
        }
        return make_tensor(result.data_type, result.dims(), values);
    };
    const data_type type = node.element_type("output_datatype", data_type::f32);
    return node.builder.add({type, {one_size(node, "size")}}, {{}, {}, work_out});
}

value_id decompose_hamming(const call& node) {
    return cosine_window(node, node.opset < 29 ? reals{25.0 / 46, -21.0 / 46}
                                               : reals{node.real("alpha"), -node.real("beta")});
}

} // namespace

/// Notes for docs/onnx-operators.md:
/// - DFT STFT: A transform has at most 4,096 elements, since it is a product with a table. `STFT` adds 2^-126 to each
///   imaginary part, so that a phase spelled with `Atan` is PyTorch's. The host must know `axis`, `dft_length`,
///   `frame_step` and `frame_length`.
/// - HannWindow HammingWindow BlackmanWindow: The host must know `size`.
std::vector<operator_row> signal_operators() {
    const parameter size = in("size");
    const parameter periodic = attr("periodic", 1);
    const parameter type = attr("output_datatype", 1);
    return {
        {"DFT",
         {in("input"), optional_in("dft_length"), optional_in("axis").from(20), attr("axis", 1).before(20),
          attr("inverse", 0), attr("onesided", 0)},
         decompose_dft},
        {"STFT",
         {in("signal"), in("frame_step"), optional_in("window"), optional_in("frame_length"), attr("onesided", 1)},
         decompose_stft},
        {"HannWindow",
         {size, periodic, type},
         [](const call& node) {
             return cosine_window(node, {0.5, -0.5});
         }},
        {"BlackmanWindow",
         {size, periodic, type},
         [](const call& node) {
             return cosine_window(node, {0.42, -0.5, 0.08});
         }},
        {"HammingWindow",
         {size, periodic, type, attr("alpha", 0.54).from(29), attr("beta", 0.46).from(29)},
         decompose_hamming},
    };
}

} // namespace clgraft::primitives::onnx

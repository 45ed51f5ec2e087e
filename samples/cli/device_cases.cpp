#include "device_cases.hpp"

#include <fmt/format.h>

#include <cmath>

namespace cli {
namespace {

using namespace clgraft;
using attributes = std::map<std::string, attribute>;
using case_list = std::vector<device_case>;
using term = std::function<double(int64_t)>;

primitive node_of(const std::string& kind, attributes given = {}) { return {{}, kind, std::move(given)}; }

case_input weights(place shape, data_type type = data_type::f32, double low = -1, double high = 1) {
    return {std::move(shape), type, low, high, true};
}

case_input image(place shape) { return {std::move(shape), data_type::f32, -1, 1, false, true}; }
case_input indices(place shape, int64_t bound) {
    return {std::move(shape), data_type::i64, 0, static_cast<double>(bound - 1)};
}

double sum(int64_t count, const term& each) {
    double total = 0;
    for (int64_t i = 0; i < count; ++i) total += each(i);
    return total;
}

double mean(int64_t count, const term& each) { return sum(count, each) / static_cast<double>(count); }

/// The first.
int64_t place_of_greatest(int64_t count, const term& each) {
    int64_t best = 0;
    for (int64_t i = 1; i < count; ++i) best = each(i) > each(best) ? i : best;
    return best;
}

double over_rms(double x, int64_t count, const term& each) {
    return x / std::sqrt(mean(count, [&](int64_t i) { return each(i) * each(i); }) + 1e-5);
}

double standardised(double x, int64_t count, const term& each) {
    const double centre = mean(count, each);
    return over_rms(x - centre, count, [&](int64_t i) { return each(i) - centre; });
}

/// In blocks of 32.
double four_bit_weight(const case_tensor& bytes, const case_tensor& scales, int64_t row, int64_t k) {
    return ((static_cast<int>(bytes(row, k / 32, k % 32 / 2)) >> (k % 2 * 4) & 15) - 8) * scales(row, k / 32);
}

void add_products(case_list& all, bool is_large) {
    const auto add_gemm = [&](int64_t m, int64_t n, int64_t k, data_type type, std::vector<std::string> calibrates) {
        const auto product = [k](const case_tensors& x, const place& p) {
            return sum(k, [&](int64_t i) { return x[0](p[0], i) * x[1](i, p[1]); });
        };
        device_case added{fmt::format("gemm {}x{}x{} {}", m, n, k, to_string(type)),
                          node_of("gemm"),
                          {{{m, k}, type}, weights({k, n}, type)},
                          product,
                          k,
                          std::move(calibrates)};
        if (type == data_type::u8) {
            added.node = node_of("onnx.MatMulInteger", {{"opset", 10}});
            added.inputs = {{{m, k}, type, 0, 255}, weights({k, n}, data_type::i8, -128, 127)};
        }
        all.push_back(std::move(added));
    };
    const int64_t side = is_large ? 4096 : 768;
    add_gemm(side, side, side, data_type::f32, {"gemm_tile", "gemm_block_kib", "register_tile"});
    add_gemm(127, 385, 1531, data_type::f32, {"gemm_split", "gemm_block_kib", "register_tile"});
    add_gemm(1, 4096, 4096, data_type::f32, {});
    add_gemm(side / 2, side, side / 2, data_type::f16, {"gemm_operands"});
    add_gemm(side / 2, side, side / 2, data_type::u8, {"byte_product"});
    all.push_back({"fully_connected 1x2048x4096",
                   node_of("fully_connected"),
                   {{{1, 4096}}, weights({2048, 4096})},
                   [](const case_tensors& x, const place& p) {
                       return sum(4096, [&](int64_t k) { return x[0](0, k) * x[1](p[1], k); });
                   },
                   4096,
                   {"sub_groups"}});
    for (const int64_t rows : {1, 128}) {
        all.push_back({fmt::format("quantized_gemm {}x4096x2048", rows),
                       node_of("quantized_gemm"),
                       {{{rows, 2048}}, weights({4096, 64, 16}, data_type::u8, 0, 255), weights({4096, 64})},
                       [](const case_tensors& x, const place& p) {
                           return sum(2048,
                                      [&](int64_t k) { return x[0](p[0], k) * four_bit_weight(x[1], x[2], p[1], k); });
                       },
                       2048});
    }
}

void add_convolutions(case_list& all, int64_t batch) {
    const auto add = [&](const std::string& name, const place& input, const place& filters, int64_t stride,
                         std::vector<std::string> calibrates) {
        const int64_t size = filters[2];
        const int64_t groups = input[1] / filters[1];
        const place pads{size / 2, size / 2};
        const auto window = [=](const case_tensors& x, const place& p) {
            return sum(filters[1] * size * size, [&](int64_t i) {
                const int64_t c = i / size / size;
                const int64_t y = i / size % size;
                return x[1](p[1], c, y, i % size) * x[0](p[0], groups > 1 ? p[1] : c, p[2] * stride + y - size / 2,
                                                         p[3] * stride + i % size - size / 2);
            });
        };
        all.push_back(
            {fmt::format("convolution {}, batch {}", name, input[0]),
             node_of(
                 "convolution",
                 {{"strides", place{stride, stride}}, {"pads_begin", pads}, {"pads_end", pads}, {"groups", groups}}),
             {image(input), weights(filters)},
             window,
             filters[1] * size * size,
             std::move(calibrates)});
    };
    add("3x3", {batch, 128, 56, 56}, {128, 128, 3, 3}, 1, {"gemm_tile", "gemm_block_kib", "register_tile"});
    add("3x3 of few pixels", {1, 512, 7, 7}, {512, 512, 3, 3}, 1, {"gemm_split", "gemm_block_kib", "register_tile"});
    add("1x1", {batch, 256, 28, 28}, {512, 256, 1, 1}, 1, {"gemm_tile", "gemm_block_kib", "register_tile"});
    add("7x7 of a picture", {batch, 3, 224, 224}, {64, 3, 7, 7}, 2, {});
    add("depthwise", {batch, 144, 56, 57}, {144, 1, 3, 3}, 1, {"depthwise"});
    all.push_back({"deconvolution",
                   node_of("deconvolution", {{"strides", place{2, 2}}}),
                   {image({batch, 64, 28, 29}), weights({64, 48, 2, 2})},
                   [](const case_tensors& x, const place& p) {
                       return sum(64, [&](int64_t c) {
                           return x[0](p[0], c, p[2] / 2, p[3] / 2) * x[1](c, p[1], p[2] % 2, p[3] % 2);
                       });
                   },
                   64});
}

void add_language(case_list& all, int64_t batch) {
    const auto add_attention = [&](int64_t rows, int64_t queries, int64_t keys) {
        const auto attended = [=](const case_tensors& x, const place& p) {
            double total = 0;
            const double weighted = sum(keys, [&](int64_t j) {
                const double weight = std::exp(
                    sum(64, [&](int64_t d) { return x[0](p[0], p[1], p[2], d) * x[1](p[0], p[1] / 3, j, d); }) / 8);
                total += weight;
                return weight * x[2](p[0], p[1] / 3, j, p[3]);
            });
            return weighted / total;
        };
        all.push_back({fmt::format("attention of {} to {}", queries, keys),
                       node_of("attention"),
                       {{{rows, 12, queries, 64}}, {{rows, 4, keys, 64}}, {{rows, 4, keys, 64}}},
                       attended,
                       2 * keys});
    };
    add_attention(batch, 197, 197);
    add_attention(1, 1, 2001);
    const case_input heads{{batch, 8, 250, 64}};
    all.push_back({"rotary_embedding",
                   node_of("rotary_embedding"),
                   {heads, {{1, 250, 32}}, {{1, 250, 32}}},
                   [](const case_tensors& x, const place& p) {
                       const double turned = x[0](p[0], p[1], p[2], p[3] ^ 32) * x[2](0, p[2], p[3] % 32);
                       return x[0].at(p) * x[1](0, p[2], p[3] % 32) + (p[3] < 32 ? -turned : turned);
                   }});
    all.push_back(
        {"kv_cache", node_of("kv_cache"), {heads, heads, heads, heads}, [](const case_tensors& x, const place& p) {
             return x[2].at(p) + x[0](p[0], p[1], p[2] - 250, p[3]);
         }});
    all.push_back({"quantized_gather",
                   node_of("quantized_gather"),
                   {weights({999, 18, 16}, data_type::u8, 0, 255), indices({512}, 999), weights({999, 18})},
                   [](const case_tensors& x, const place& p) {
                       return four_bit_weight(x[0], x[2], static_cast<int64_t>(x[1](p[0])), p[1]);
                   }});
}

/// Each takes a matrix as input 0.
void add_rows(case_list& all, int64_t rows) {
    constexpr int64_t length = 1000;
    const case_input matrix{{rows, length}};
    const case_input scale = weights({length});
    using reference = std::function<double(const term& row, const case_tensors&, const place&)>;
    const auto add = [&](const primitive& node, const std::vector<case_input>& others, const reference& result) {
        device_case added{node.kind, node, {matrix}, [result](const case_tensors& x, const place& p) {
                              return result([&](int64_t i) { return x[0](p[0], i); }, x, p);
                          }};
        added.inputs.insert(added.inputs.end(), others.begin(), others.end());
        if (node.kind == "softmax" || node.kind == "layer_norm") added.calibrates = {"sub_groups"};
        all.push_back(std::move(added));
    };
    using given = const case_tensors&;
    add(node_of("softmax"), {}, [](const term& row, given, const place& p) {
        return std::exp(row(p[1])) / sum(length, [&](int64_t i) { return std::exp(row(i)); });
    });
    add(node_of("layer_norm"), {scale, scale}, [](const term& row, given x, const place& p) {
        return standardised(row(p[1]), length, row) * x[1](p[1]) + x[2](p[1]);
    });
    add(node_of("rms_norm"), {scale},
        [](const term& row, given x, const place& p) { return over_rms(row(p[1]), length, row) * x[1](p[1]); });
    add(node_of("residual_rms_norm"), {matrix}, [](const term& row, given x, const place& p) {
        const term both = [&](int64_t i) { return row(i) + x[1](p[0], i); };
        return over_rms(both(p[1]), length, both);
    });
    add(node_of("reduction", {{"axes", place{1}}}), {},
        [](const term& row, given, const place&) { return sum(length, row); });
    add(node_of("arg_min_max"), {},
        [](const term& row, given, const place&) { return static_cast<double>(place_of_greatest(length, row)); });
    add(node_of("cumulative_sum"), {}, [](const term& row, given, const place& p) { return sum(p[1] + 1, row); });
    add(node_of("gelu"), {},
        [](const term& row, given, const place& p) { return row(p[1]) * std::erfc(-row(p[1]) / std::sqrt(2.0)) / 2; });
    all.back().promise = {1.5e-6, 1e-6};
    add(node_of("activation", {{"function", "tanh"}}), {},
        [](const term& row, given, const place& p) { return std::tanh(row(p[1])); });
    all.back().promise = {0, 3 * 0x1p-23, true};
    add(node_of("eltwise", {{"mode", "div"}}), {weights({length}, data_type::f32, 1, 2)},
        [](const term& row, given x, const place& p) { return row(p[1]) / x[1](p[1]); });
    all.back().promise = {0, 0x1p-24};
    add(node_of("elementwise", {{"expression", "exp(x0) * sin(x1)"}}), {matrix},
        [](const term& row, given x, const place& p) { return std::exp(row(p[1])) * std::sin(x[1].at(p)); });
    add(node_of("reorder", {{"output_layout", layout(data_type::f16, {rows, length})}}), {},
        [](const term& row, given, const place& p) { return row(p[1]); });
    add(node_of("permute"), {}, [](const term&, given x, const place& p) { return x[0](p[1], p[0]); });
    add(node_of("reshape", {{"shape", place{-1, 10}}}), {},
        [](const term&, given x, const place& p) { return x[0](p[0] / 100, p[0] % 100 * 10 + p[1]); });
    add(node_of("concatenation", {{"axis", 1}}), {matrix},
        [](const term& row, given x, const place& p) { return row(p[1]) + x[1](p[0], p[1] - length); });
    add(node_of("slice", {{"axes", place{1}}, {"starts", place{3}}, {"ends", place{length}}, {"steps", place{2}}}), {},
        [](const term& row, given, const place& p) { return row(3 + 2 * p[1]); });
    add(node_of("shorten"), {{{}, data_type::i64, 77, 77, true}},
        [](const term& row, given, const place& p) { return row(p[1]); });
    add(node_of("gather"), {indices({777}, rows)},
        [](const term&, given x, const place& p) { return x[0](x[1](p[0]), p[1]); });
    add(node_of("gather_elements"), {indices({777, length}, rows)},
        [](const term&, given x, const place& p) { return x[0](x[1].at(p), p[1]); });
    add(node_of("gather_nd"), {indices({9999, 2}, length)},
        [](const term&, given x, const place& p) { return x[0](x[1](p[0], 0), x[1](p[0], 1)); });
    add(node_of("broadcast", {{"shape", place{2, 1, 1}}}), {},
        [](const term&, given x, const place& p) { return x[0](p[1], p[2]); });
    add(node_of("tile", {{"repeats", place{1, 2}}}), {},
        [](const term& row, given, const place& p) { return row(p[1] % length); });
    add(node_of("pad", {{"pads_begin", place{1, 2}}, {"pads_end", place{3, 4}}}), {},
        [](const term&, given x, const place& p) { return x[0](p[0] - 1, p[1] - 2); });
    add(node_of("triangle"), {}, [](const term& row, given, const place& p) { return p[1] >= p[0] ? row(p[1]) : 0; });
}

void add_images(case_list& all, int64_t batch) {
    constexpr int64_t width = 58;
    constexpr int64_t pixels = 56 * width;
    const case_input x0 = image({batch, 64, 56, width});
    const case_input each = weights({64}, data_type::f32, 1, 2);
    const auto in_groups = [](int64_t together) {
        return [together](const case_tensors& x, const place& p) {
            return standardised(x[0].at(p), together * pixels, [&](int64_t i) {
                return x[0](p[0], p[1] / together * together + i / pixels, i % pixels / width, i % width);
            });
        };
    };
    all.push_back({"group_norm", node_of("group_norm", {{"groups", 32}}), {x0}, in_groups(2)});
    all.push_back({"instance_norm", node_of("instance_norm"), {x0}, in_groups(1)});
    all.push_back(
        {"batch_norm", node_of("batch_norm"), {x0, each, each, each, each}, [](const case_tensors& x, const place& p) {
             return (x[0].at(p) - x[3](p[1])) / std::sqrt(x[4](p[1]) + 1e-5) * x[1](p[1]) + x[2](p[1]);
         }});
    all.push_back({"lrn", node_of("lrn", {{"alpha", 2.0}}), {x0}, [](const case_tensors& x, const place& p) {
                       const double squares =
                           mean(5, [&](int64_t i) { return std::pow(x[0](p[0], p[1] + i - 2, p[2], p[3]), 2); });
                       return x[0].at(p) / std::pow(1 + 2 * squares, 0.75);
                   }});
    all.push_back({"pooling",
                   node_of("pooling", {{"size", place{3, 3}}, {"strides", place{2, 2}}}),
                   {x0},
                   [](const case_tensors& x, const place& p) {
                       const term window = [&](int64_t i) {
                           return x[0](p[0], p[1], 2 * p[2] + i / 3, 2 * p[3] + i % 3);
                       };
                       return window(place_of_greatest(9, window));
                   }});
    all.push_back({"resample",
                   node_of("resample", {{"mode", "linear"}, {"scales", std::vector{1.0, 1.0, 0.5, 0.5}}}),
                   {x0},
                   [](const case_tensors& x, const place& p) {
                       return mean(4, [&](int64_t i) { return x[0](p[0], p[1], 2 * p[2] + i / 2, 2 * p[3] + i % 2); });
                   }});
}

} // namespace

double case_tensor::at(const place& where) const {
    int64_t index = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (where[axis] < 0 || where[axis] >= shape[axis]) return 0;
        index = index * shape[axis] + where[axis];
    }
    return values[static_cast<size_t>(index)];
}

std::vector<device_case> device_cases(bool is_large) {
    const int64_t batch = is_large ? 16 : 1;
    case_list all;
    add_products(all, is_large);
    add_convolutions(all, batch);
    add_language(all, batch);
    add_rows(all, 1024 * batch);
    add_images(all, batch);
    return all;
}

} // namespace cli

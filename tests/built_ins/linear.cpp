#include "table_tensors.hpp"

#include <numeric>

using namespace clgraft;
using namespace test;

namespace {

constexpr data_type f16 = data_type::f16;

host_tensor swap_last_axes(const host_tensor& given) {
    const auto swapped = [](extents items) {
        std::swap(items[items.size() - 1], items[items.size() - 2]);
        return items;
    };
    host_tensor result(given.type, swapped(given.shape));
    for_each_place(given.shape, [&](const extents& place) { result.at(swapped(place)) = given.at(place); });
    return result;
}

host_tensor gemm_reference(const gemm& node, const host_tensors& given) {
    host_tensor a = node.transpose_a ? swap_last_axes(given[0]) : given[0];
    host_tensor b = node.transpose_b ? swap_last_axes(given[1]) : given[1];
    if (b.rank() == 1) b.shape.push_back(1);
    while (a.rank() < b.rank()) a.shape.insert(a.shape.begin(), 1);
    while (b.rank() < a.rank()) b.shape.insert(b.shape.begin(), 1);
    extents batch(a.shape.begin(), a.shape.end() - 2);
    for (size_t axis = 0; axis < batch.size(); ++axis) batch[axis] = batch[axis] == 1 ? b.shape[axis] : batch[axis];
    const int64_t rows = a.shape[a.rank() - 2];
    const int64_t depth = a.shape.back();
    const int64_t columns = b.shape.back();
    extents shape = batch;
    if (given[0].rank() > 1) shape.push_back(rows);
    if (given[1].rank() > 1) shape.push_back(columns);

    host_tensor result(a.type, shape);
    double* sums = result.values.data();
    for_each_place(batch, [&](const extents& place) {
        const auto first_of = [&](const host_tensor& tensor) {
            int64_t matrix = 0;
            for (size_t axis = 0; axis < place.size(); ++axis)
                matrix = matrix * tensor.shape[axis] + place[axis] % tensor.shape[axis];
            return tensor.values.data() + matrix * tensor.shape[place.size()] * tensor.shape.back();
        };
        const double* left = first_of(a);
        const double* right = first_of(b);
        for (int64_t i = 0; i < rows * columns; ++i, ++sums) {
            for (int64_t k = 0; k < depth; ++k)
                *sums += node.alpha * left[i / columns * depth + k] * right[k * columns + i % columns];
        }
    });
    if (given.size() > 2)
        for_each_place(shape,
                       [&](const extents& place) { result.at(place) += node.beta * broadcast_at(given[2], place); });
    return result;
}

table_case gemm_case(const std::string& name, std::vector<input_spec> inputs, const std::string& transposed = "",
                     double alpha = 1, double beta = 1) {
    gemm node;
    node.transpose_a = transposed.find('a') != std::string::npos;
    node.transpose_b = transposed.find('b') != std::string::npos;
    node.alpha = alpha;
    node.beta = beta;
    return {name, node, std::move(inputs), [node](const host_tensors& given) { return gemm_reference(node, given); }};
}

struct window {
    extents strides = {};
    extents dilations = {};
    extents pads_begin = {};
    extents pads_end = {};
    int64_t groups = 1;
    std::string auto_pad = "none";
    extents output_padding = {};
};

int64_t entry(const extents& items, size_t axis, int64_t otherwise) { return items.empty() ? otherwise : items[axis]; }

/// Both directions are one sum over the pairs of a small pixel and a tap, which name a large pixel. A convolution's
/// output is the small side, and a deconvolution's the large one. The expected output shape is given, not derived.
host_tensor window_reference(const window& given, bool transposed, const extents& shape, const host_tensors& inputs) {
    const host_tensor& x = inputs[0];
    const host_tensor& w = inputs[1];
    host_tensor y(x.type, shape);
    const extents& small = transposed ? x.shape : shape;
    const extents& large = transposed ? shape : x.shape;
    const extents taps(w.shape.begin() + 2, w.shape.end());
    const auto volume = [](const extents& dims) {
        return std::accumulate(dims.begin() + 2, dims.end(), int64_t{1}, std::multiplies());
    };
    const auto pad = [&](size_t axis) {
        if (given.auto_pad == "none") return entry(given.pads_begin, axis, 0);
        const int64_t reach = (small[axis + 2] - 1) * entry(given.strides, axis, 1) +
                              (taps[axis] - 1) * entry(given.dilations, axis, 1) + 1;
        return (std::max<int64_t>(reach - large[axis + 2], 0) + (given.auto_pad == "same_lower" ? 1 : 0)) / 2;
    };
    const int64_t small_volume = volume(small);
    const int64_t large_volume = volume(large);
    const int64_t tap_count = volume(w.shape);
    const auto accumulate = [&](int64_t small_pixel, int64_t large_pixel, int64_t tap) {
        const double* from = x.values.data();
        const double* weights = w.values.data();
        double* to = y.values.data();
        const int64_t images = shape[0];
        const int64_t small_channels = small[1];
        const int64_t large_channels = large[1];
        const int64_t depth = w.shape[1];
        for (int64_t plane = 0; plane < images * small_channels; ++plane) {
            const int64_t s = plane % small_channels;
            const int64_t first = plane / small_channels * large_channels + s / (small_channels / given.groups) * depth;
            for (int64_t l = 0; l < depth; ++l) {
                const int64_t at_small = plane * small_volume + small_pixel;
                const int64_t at_large = (first + l) * large_volume + large_pixel;
                to[transposed ? at_large : at_small] +=
                    from[transposed ? at_small : at_large] * weights[(s * depth + l) * tap_count + tap];
            }
        }
    };
    int64_t pair = 0;
    for_each_place({small.begin() + 2, small.end()}, [&](const extents& pixel) {
        for_each_place(taps, [&](const extents& tap) {
            int64_t large_pixel = 0;
            bool inside = true;
            for (size_t axis = 0; axis < taps.size(); ++axis) {
                const int64_t at = pixel[axis] * entry(given.strides, axis, 1) +
                                   tap[axis] * entry(given.dilations, axis, 1) - pad(axis);
                inside = inside && at >= 0 && at < large[axis + 2];
                large_pixel = large_pixel * large[axis + 2] + at;
            }
            if (inside) accumulate(pair / tap_count, large_pixel, pair % tap_count);
            ++pair;
        });
    });
    for (size_t i = 0; inputs.size() > 2 && i < y.values.size(); ++i)
        y.values[i] += inputs[2].values[i / static_cast<size_t>(volume(shape)) % static_cast<size_t>(shape[1])];
    return y;
}

template <class Node>
Node node_of(const window& given) {
    Node node;
    node.strides = given.strides;
    node.dilations = given.dilations;
    node.pads_begin = given.pads_begin;
    node.pads_end = given.pads_end;
    node.groups = given.groups;
    node.auto_pad = given.auto_pad;
    if constexpr (std::is_same_v<Node, deconvolution>) node.output_padding = given.output_padding;
    return node;
}

template <class Node = convolution>
table_case window_case(const std::string& name, std::vector<input_spec> inputs, const extents& output,
                       const window& given = {}, tolerance allowed = {}) {
    const auto reference = [=](const host_tensors& values) {
        return window_reference(given, std::is_same_v<Node, deconvolution>, output, values);
    };
    return {name, node_of<Node>(given), std::move(inputs), reference, allowed};
}

input_spec of(const extents& shape, data_type type = data_type::f32) { return input_spec(shape, type); }

void check_refused_node(const primitive& node, const std::vector<layout>& inputs,
                        const std::vector<std::string>& words) {
    topology graph;
    primitive named = node;
    named.id = "culprit";
    for (const layout& described : inputs) {
        named.input.push_back(fmt::format("x{}", named.input.size()));
        graph.add(input_layout(named.input.back(), described));
    }
    graph.add(named);
    CHECK(check_fails([&] { program(shared_engine(), graph); }, words).node() == "culprit");
}

} // namespace

TEST_CASE("matrix products agree with the reference", "[table]") {
    std::vector<table_case> cases{
        gemm_case("gemm odd", {of({13, 11}), of({11, 37})}),
        gemm_case("gemm of one element", {of({1, 1}), of({1, 1})}),
        gemm_case("gemm of several blocks", {of({131, 523}), of({523, 301}).constant()}),
        gemm_case("gemm of several bands and slabs", {of({1901, 1100}), of({1100, 35}).constant()}),
        gemm_case("gemm of tiles of each width", {of({17, 5}), of({5, 112}), of({112})}),
        gemm_case("gemm wider than a block", {of({9, 7}), of({7, 1000})}),
        gemm_case("gemm of one row", {of({1, 700}), of({700, 333})}),
        gemm_case("gemm of single rows", {of({5, 1, 300}), of({5, 300, 130})}),
        gemm_case("gemm in quads", {of({12, 36}), of({36, 20}), of({20})}),
        gemm_case("gemm in whole steps", {of({9, 48}), of({48, 8})}),
        gemm_case("gemm in quads, transposed", {of({36, 12}), of({20, 36})}, "ab"),
        gemm_case("gemm of one row in quads", {of({1, 44}), of({44, 36})}),
        gemm_case("gemm of one row in quads, transposed", {of({1, 44}), of({37, 44})}, "b"),
        gemm_case("gemm of one long row, transposed", {of({1, 4999}), of({301, 4999})}, "b"),
        gemm_case("gemm of one long row in quads", {of({1, 4500}, f16), of({4500, 24}, f16).constant()}),
        gemm_case("gemm transposed", {of({11, 9}), of({19, 11})}, "ab"),
        gemm_case("gemm with factors and a row", {of({5, 9}), of({21, 9}).constant(), of({21})}, "b", 0.5, -1.25),
        gemm_case("gemm batched", {of({2, 3, 5, 7}), of({2, 3, 7, 18})}),
        gemm_case("gemm batched and large", {of({5, 43, 64}), of({5, 64, 43})}),
        gemm_case("gemm broadcast both ways", {of({2, 1, 3, 4, 5}), of({3, 1, 5, 6})}),
        gemm_case("gemm with one B", {of({2, 3, 5, 7}), of({7, 4})}),
        gemm_case("gemm with one A", {of({5, 7}), of({3, 7, 4})}),
        gemm_case("gemm of heads", {of({2, 3, 5, 8}).in_order({0, 2, 1, 3}), of({2, 3, 7, 8}).in_order({0, 2, 1, 3})},
                  "b"),
        gemm_case("gemm padded",
                  {of({2, 5, 7}).padded({1, 2, 1}, {0, 1, 3}), of({2, 7, 3}).padded({0, 1, 1}, {1, 1, 2})}),
        gemm_case("gemm vector by matrices", {of({7}), of({2, 7, 3})}),
        gemm_case("gemm matrices by vector", {of({2, 3, 7}), of({7})}),
        gemm_case("gemm of two vectors", {of({9}), of({9})}),
        gemm_case("gemm f16", {of({7, 300}, f16), of({300, 19}, f16).constant(), of({7, 1}, f16)}),
        gemm_case("gemm i32",
                  {of({5, 9}, data_type::i32).between(-999, 999), of({9, 35}, data_type::i32).between(-999, 999)}),
        gemm_case("gemm i64",
                  {of({3, 4}, data_type::i64).between(-1e6, 1e6), of({4, 2}, data_type::i64).between(-1e6, 1e6),
                   of({2}, data_type::i64)},
                  "", -3, 2),
        gemm_case("gemm with no rows", {of({0, 3}), of({3, 4})}),
        gemm_case("gemm with no batch", {of({0, 2, 3}), of({1, 3, 4})}),
        gemm_case("gemm with no depth", {of({2, 0}), of({0, 4}), of({4})}),
    };
    for (const extents& shape : {extents{3, 5, 2, 4}, extents{3, 2, 40}}) {
        extents weights{7};
        weights.insert(weights.end(), shape.begin() + (shape.size() == 4 ? 1 : 2), shape.end());
        const input_spec x = shape.size() == 4 ? of(shape).channels_last() : of(shape);
        cases.emplace_back(fmt::format("fully_connected of rank {}", shape.size()), fully_connected(),
                           std::vector{x, of(weights).constant(), of({7})}, [](host_tensors given) {
                               given[0].shape = given[0].rank() == 4 ? extents{3, 40} : given[0].shape;
                               given[1].shape = {7, 40};
                               given[1] = swap_last_axes(given[1]);
                               return gemm_reference({}, given);
                           });
    }
    check_cases(cases);
}

TEST_CASE("convolutions agree with the reference", "[table]") {
    const window same{.pads_begin = {1, 1}, .pads_end = {1, 1}};
    // Winograd's form sums terms that are larger than the result.
    const tolerance winograd{4e-6, 2e-5};
    std::vector<table_case> cases{
        window_case("convolution 1-D", {of({2, 3, 17}), of({5, 3, 4}), of({5})}, {2, 5, 6}, {{3}, {}, {2}, {1}}),
        window_case("convolution uneven", {of({2, 3, 9, 14}), of({19, 3, 3, 2}), of({19})}, {2, 19, 5, 13},
                    {{2, 1}, {1, 3}, {2, 0}, {1, 2}}),
        window_case("convolution 3-D", {of({1, 2, 5, 4, 6}), of({3, 2, 2, 3, 2}), of({3})}, {1, 3, 4, 2, 4},
                    {{1, 2, 2}, {2, 1, 1}, {1, 0, 1}, {0, 1, 1}}),
        window_case("convolution of an image", {of({1, 3, 37, 45}), of({40, 3, 7, 7}).constant(), of({40})},
                    {1, 40, 19, 23}, {{2, 2}, {}, {3, 3}, {3, 3}}),
        window_case("convolution pointwise", {of({2, 21, 3, 5}).channels_last(), of({18, 21, 1, 1}), of({18})},
                    {2, 18, 3, 5}),
        window_case("convolution pointwise and strided", {of({2, 5, 5, 8}), of({4, 5, 1, 1}), of({4})}, {2, 4, 3, 4},
                    {{2, 2}}),
        window_case("convolution pointwise and padded", {of({2, 5, 2, 3}), of({4, 5, 1, 1}), of({4})}, {2, 4, 3, 5},
                    {{}, {}, {}, {1, 2}}),
        window_case("convolution in groups", {of({2, 6, 5, 11}), of({9, 2, 3, 3}), of({9})}, {2, 9, 5, 11},
                    {{}, {}, {1, 1}, {1, 1}, 3}),
        window_case("convolution pointwise in groups", {of({2, 6, 2, 3}), of({34, 3, 1, 1}), of({34})}, {2, 34, 2, 3},
                    {.groups = 2}),
        window_case("convolution in quads", {of({2, 8, 5, 6}), of({12, 4, 3, 2}), of({12})}, {2, 12, 3, 8},
                    {{2, 1}, {2, 3}, {3, 4}, {1, 1}, 2}),
        window_case("convolution whose windows miss the image", {of({1, 4, 2, 3}), of({4, 4, 2, 2}), of({4})},
                    {1, 4, 7, 7}, {{}, {}, {3, 0}, {3, 5}}),
        window_case("convolution same_upper", {of({1, 2, 6, 7}), of({3, 2, 3, 4}), of({3})}, {1, 3, 3, 4},
                    {.strides = {2, 2}, .auto_pad = "same_upper"}),
        window_case("convolution same_lower", {of({1, 2, 6, 7}), of({3, 2, 3, 4}), of({3})}, {1, 3, 3, 4},
                    {.strides = {2, 2}, .auto_pad = "same_lower"}),
        window_case("convolution of a padded input",
                    {of({1, 2, 4, 5}).padded({0, 1, 1, 2}, {1, 0, 2, 1}), of({3, 2, 3, 3}), of({3})}, {1, 3, 4, 5},
                    same),
        window_case("convolution f16", {of({1, 5, 4, 7}, f16), of({6, 5, 3, 3}, f16), of({6}, f16)}, {1, 6, 4, 7},
                    same),
        window_case("depthwise", {of({1, 43, 5, 6}), of({43, 1, 3, 3}), of({43})}, {1, 43, 5, 6},
                    {{}, {}, {1, 1}, {1, 1}, 43}),
        window_case("depthwise in quads", {of({2, 12, 5, 7}), of({12, 1, 3, 3}), of({12})}, {2, 12, 5, 7},
                    {{}, {}, {1, 1}, {1, 1}, 12}),
        window_case("depthwise in quads and strided", {of({1, 8, 7, 12}, f16), of({8, 1, 3, 2}, f16)}, {1, 8, 3, 7},
                    {{2, 2}, {}, {0, 2}, {1, 0}, 8}),
        window_case("depthwise in quads with a large window", {of({1, 8, 6, 9}), of({8, 1, 5, 7}), of({8})},
                    {1, 8, 3, 9}, {{2, 1}, {}, {2, 3}, {2, 3}, 8}),
        window_case("depthwise and wide", {of({2, 300, 7, 13}), of({300, 1, 2, 5}), of({300})}, {2, 300, 5, 4},
                    {{2, 3}, {3, 2}, {5, 4}, {1, 1}, 300}),
        window_case("depthwise with a long window", {of({1, 529, 40}), of({529, 1, 31}), of({529})}, {1, 529, 15},
                    {{}, {}, {5}, {}, 529}),
        window_case("depthwise in long lines", {of({2, 19, 3, 24}), of({19, 1, 3, 3}), of({19})}, {2, 19, 3, 24},
                    {{}, {}, {1, 1}, {1, 1}, 19}),
        window_case("depthwise in long lines and strided", {of({1, 16, 3, 45}), of({16, 1, 2, 5})}, {1, 16, 2, 23},
                    {{2, 2}, {}, {1, 2}, {0, 2}, 16}),
        window_case("depthwise of many channels", {of({1, 2071, 9}), of({2071, 1, 2}), of({2071})}, {1, 2071, 8},
                    {.groups = 2071}),
        window_case("convolution whose slabs end within a tap", {of({1, 301, 4, 9}), of({21, 301, 3, 3}), of({21})},
                    {1, 21, 4, 9}, same),
        window_case("convolution of many taps", {of({2, 1, 640}), of({3, 1, 301})}, {2, 3, 7}, {{7}, {2}, {3}, {1}}),
        window_case("depthwise 3-D", {of({2, 3, 3, 4, 5}), of({3, 1, 2, 2, 3}), of({3})}, {2, 3, 3, 3, 7},
                    {{}, {}, {1, 0, 0}, {0, 0, 4}, 3}),
        window_case("depthwise with two filters each", {of({1, 3, 4, 5}), of({6, 1, 3, 3}), of({6})}, {1, 6, 2, 3},
                    {.groups = 3}),
        window_case("winograd", {of({1, 16, 5, 6}), of({16, 16, 3, 3}), of({16})}, {1, 16, 5, 6}, same, winograd),
        window_case("winograd uneven", {of({2, 48, 13, 18}), of({144, 48, 3, 3}).constant(), of({144})},
                    {2, 144, 13, 19}, {{}, {}, {0, 2}, {2, 1}}, winograd),
        window_case("convolution of no images", {of({0, 2, 4}), of({3, 2, 2}), of({3})}, {0, 3, 3}),
        window_case("convolution of no channels", {of({1, 0, 4}), of({3, 0, 2}), of({3})}, {1, 3, 3}),
        window_case<deconvolution>("deconvolution 1-D", {of({2, 3, 5}), of({3, 4, 3}), of({4})}, {2, 4, 11}, {{2}}),
        window_case<deconvolution>("deconvolution uneven in groups", {of({2, 4, 3, 5}), of({4, 3, 3, 2}), of({6})},
                                   {2, 6, 8, 11}, {{3, 2}, {1, 2}, {2, 0}, {0, 1}, 2, "none", {1, 1}}),
        window_case<deconvolution>("deconvolution 3-D", {of({1, 2, 2, 3, 2}), of({2, 3, 2, 1, 3}), of({3})},
                                   {1, 3, 4, 3, 4}, {{2, 1, 1}}),
        window_case<deconvolution>("deconvolution whose windows abut", {of({2, 5, 3, 4}), of({5, 7, 2, 3}), of({7})},
                                   {2, 7, 6, 12}, {{2, 3}}),
        window_case<deconvolution>("deconvolution wide", {of({1, 9, 4, 5}), of({9, 150, 4, 4}), of({150})},
                                   {1, 150, 8, 10}, {{2, 2}, {}, {1, 1}, {1, 1}}),
        window_case<deconvolution>("deconvolution same_lower f16", {of({1, 2, 3, 4}, f16), of({2, 3, 3, 3}, f16)},
                                   {1, 3, 6, 8}, {.strides = {2, 2}, .auto_pad = "same_lower"}),
    };
    const table_case plain = window_case("", {}, {1, 20, 5, 7}, same);
    cases.emplace_back("convolution with a residual and an activation", convolution(node_of<convolution>(same)),
                       std::vector{of({1, 4, 5, 7}), of({20, 4, 3, 3}), of({1, 20, 5, 7})},
                       [=](const host_tensors& given) {
                           host_tensor y = plain.reference({given[0], given[1]}).front();
                           for (size_t i = 0; i < y.values.size(); ++i)
                               y.values[i] = std::max(y.values[i] + given[2].values[i], 0.0);
                           return y;
                       });
    cases.back().nodes.front().id = "sums";
    cases.back().nodes.front().input = {"x0", "x1"};
    cases.back().then(elementwise("y", {"sums", "x2"}, "max(x0 + x1, 0)"));
    check_cases(cases);
}

TEST_CASE("a 1x1 convolution works out the step before it, where that treats each channel alone", "[table]") {
    std::vector<table_case> cases;
    const auto add = [&](const std::string& name, const input_spec& x, const extents& filters, const extents& middle,
                         const window& given, const std::string& function, double high) {
        const extents output{middle[0], 35, middle[2], middle[3]};
        convolution first = node_of<convolution>(given);
        first.id = "filtered";
        first.input = {"x0", "x1", "x2"};
        cases.emplace_back(name, first, std::vector{x, of(filters), of({middle[1]}), of({35, middle[1], 1, 1})},
                           [=](const host_tensors& all) {
                               host_tensor y = window_reference(given, false, middle, {all[0], all[1], all[2]});
                               for (double& value : y.values)
                                   value = std::clamp(value, function == "relu" ? 0.0 : -1.0, high);
                               return window_reference({}, false, output, {y, all[3]});
                           });
        activation held("held", "filtered", function);
        if (function == "clip") held.constants = {{"low", -1}, {"high", high}};
        convolution last;
        last.input = {"held", "x3"};
        cases.back().then(held).then(last);
    };
    add("filtered", of({1, 16, 4, 9}), {16, 1, 3, 3}, {1, 16, 4, 9}, {{}, {}, {1, 1}, {1, 1}, 16}, "clip", 2.5);
    add("filtered in slabs", of({2, 1104, 5, 16}).channels_last(), {1104, 1, 2, 5}, {2, 1104, 2, 7},
        {{3, 2}, {2, 1}, {1, 0}, {0, 2}, 1104}, "relu", HUGE_VAL);

    cases.emplace_back("scaled", eltwise("scaled", {"x1", "x0"}, "prod"),
                       std::vector{of({2, 32, 3, 5}).channels_last(), of({1, 32, 1, 1}), of({19, 32, 1, 1})},
                       [](host_tensors all) {
                           for_each_place(all[0].shape, [&](const extents& place) {
                               all[0].at(place) *= broadcast_at(all[1], place);
                           });
                           return window_reference({}, false, {2, 19, 3, 5}, {all[0], all[2]});
                       });
    convolution last;
    last.input = {"scaled", "x2"};
    cases.back().then(last);
    check_cases(cases);
}

TEST_CASE("a whole small network", "[table]") {
    const window stem{{2, 2}, {}, {1, 1}, {1, 1}};
    const window depthwise{{}, {}, {1, 1}, {1, 1}, 16};
    const extents hidden{1, 16, 5, 7};
    const auto reference = [&](const host_tensors& x) {
        host_tensor first = window_reference(stem, false, hidden, {x[0], x[1]});
        for (double& value : first.values) value = std::max(value, 0.0);
        const host_tensor mixed =
            window_reference({}, false, hidden, {window_reference(depthwise, false, hidden, {first, x[2]}), x[3]});
        host_tensor means(data_type::f32, {1, 16});
        for_each_place(hidden, [&](const extents& place) {
            means.at({0, place[1]}) += (mixed.at(place) + first.at(place)) / 35;
        });
        host_tensor shares = gemm_reference({}, {means, x[4]});
        double total = 0;
        for (double& value : shares.values) total += value = std::exp(value);
        for (double& value : shares.values) value /= total;
        return shares;
    };
    const auto named = [](auto node, const std::string& id, const std::vector<std::string>& inputs) {
        node.id = id;
        node.input = inputs;
        return node;
    };
    const auto weights = [](const extents& shape) { return of(shape).between(-0.3, 0.3).constant(); };
    reduction mean;
    mean.mode = "mean";
    mean.axes = {2, 3};
    mean.keep_dims = false;
    table_case network(
        "network", named(node_of<convolution>(stem), "stem", {"x0", "x1"}),
        {of({1, 3, 9, 14}), weights({16, 3, 3, 3}), weights({16, 1, 3, 3}), weights({16, 16, 1, 1}), weights({16, 10})},
        reference);
    network.then(activation("first", "stem", "relu"))
        .then(named(node_of<convolution>(depthwise), "filtered", {"first", "x2"}));
    network.then(named(convolution(), "mixed", {"filtered", "x3"})).then(eltwise("sum", {"mixed", "first"}, "sum"));
    network.then(named(mean, "means", {"sum"})).then(named(gemm(), "scores", {"means", "x4"})).then(softmax());
    check_cases({network});
}

TEST_CASE("an outlier in a convolution disturbs only the results that depend on it", "[table]") {
    const window same{.pads_begin = {1, 1}, .pads_end = {1, 1}};
    const extents image{1, 16, 7, 10};
    const extents filters{32, 16, 3, 3};
    // The weights are positive and the pixels not negative, so no sum cancels, and each result has a relative
    // tolerance.
    const auto with = [](const extents& shape, double low, const std::map<extents, double>& outliers) {
        host_tensor drawn = make_values(of(shape).between(low, 2), 7);
        for (double& value : drawn.values) value = std::max(value, 0.0);
        for (const auto& [place, value] : outliers) drawn.at(place) = value;
        return of(shape).with_values(drawn.values);
    };
    std::vector<table_case> cases;
    const auto add = [&](const std::string& name, const input_spec& x, const input_spec& w) {
        cases.push_back(window_case(name, {x, w}, {1, 32, 7, 10}, same, {4e-6, 0}));
    };
    const input_spec ordinary = with(filters, 0.5, {});
    for (const double value : {1e3, 1e4, 1e6, 1e30, double{INFINITY}, double{NAN}}) {
        add(fmt::format("outlying pixel {}", value), with(image, -1, {{{0, 5, 2, 4}, value}}), ordinary.constant());
    }
    add("outlying last pixel", with(image, -1, {{{0, 15, 6, 9}, 1e6}}), ordinary);
    add("outlying pixels in every window of a tile",
        with(image, -1, {{{0, 1, 1, 1}, 1e6}, {{0, 2, 1, 4}, 1e12}, {{0, 3, 4, 1}, 1e6}, {{0, 4, 4, 4}, 1e6}}),
        ordinary);
    for (const double value : {1e4, 1e6}) {
        // Where the pixel that it meets is padding or zero, the result is of the ordinary size.
        add(fmt::format("outlying weight {} at the border", value), with(image, 1, {}),
            with(filters, 0.5, {{{17, 3, 0, 2}, value}}));
        add(fmt::format("outlying weight {} on zeros", value), with(image, -1, {}),
            with(filters, 0.5, {{{17, 3, 1, 1}, value}}).constant());
    }
    add("outlying infinite weight", with(image, 1, {}), with(filters, 0.5, {{{2, 9, 1, 1}, INFINITY}}));

    std::map<extents, double> large_pixels{{{0, 5, 2, 4}, 1e5}};
    std::map<extents, double> small_weights;
    for_each_place({7, 10}, [&](const extents& at) { large_pixels[{0, 0, at[0], at[1]}] = 1e5; });
    for_each_place({32, 3, 3}, [&](const extents& at) { small_weights[{at[0], 0, at[1], at[2]}] = 1e-5; });
    add("outlying pixel beside a channel in other units", with(image, -1, large_pixels),
        with(filters, 0.5, small_weights));
    std::map<extents, double> one_reader;
    std::map<extents, double> one_tap;
    for_each_place({32, 3, 3}, [&](const extents& at) {
        if (at[0] != 0) one_reader[{at[0], 0, at[1], at[2]}] = 0;
        if (at[1] + at[2] != 0) one_tap[{at[0], 0, at[1], at[2]}] = 0;
    });
    add("outlying pixel beside a large channel that one filter reads", with(image, -1, large_pixels),
        with(filters, 0.5, one_reader));
    add("large channel whose one tap meets the padding", with(image, -1, large_pixels), with(filters, 0.5, one_tap));
    for (table_case& item : cases) item.is_small = item.name == "outlying pixel nan";

    cases.emplace_back("outlying depthwise weight on the padding", node_of<convolution>({{}, {}, {1}, {1}, 2}),
                       std::vector{of({1, 2, 3}).with_values({1, 2, 3, 4, 5, 6}),
                                   of({2, 1, 3}).with_values({INFINITY, 1, 1, 1, 1, 1})},
                       [](const host_tensors& given) {
                           host_tensor y = given[0];
                           y.values = {NAN, INFINITY, INFINITY, 9, 15, 11};
                           return y;
                       });
    check_cases(cases);
}

TEST_CASE("products and convolutions refuse what does not fit") {
    check_refused_node(pack(gemm()), {f32({2, 3}), f32({4, 5})}, {"columns", "[2, 3]", "[4, 5]"});
    check_refused_node(pack(gemm()), {f32({2, 2, 3}), f32({3, 3, 5})}, {"do not broadcast"});
    check_refused_node(pack(gemm()), {f32({}), f32({1})}, {"scalars"});
    check_refused_node(pack(gemm()), {f32({2, 3}), i32({3, 5})}, {"f32", "i32"});
    check_refused_node(pack(gemm()), {f32({1, 3}), f32({3, 5}), f32({2, 5})}, {"C is [2, 5]", "[1, 5]"});
    check_refused_node(pack(fully_connected()), {f32({2, 3}), f32({3, 5})}, {"weights", "[3, 5]"});
    check_refused_node(pack(convolution()), {f32({1, 4, 5}), f32({2, 3, 2})}, {"[filters, 4, spatial...]"});
    check_refused_node(pack(convolution()), {f32({1, 4, 5}), f32({2, 4, 6})}, {"spans 6", "only 5"});
    check_refused_node(pack(convolution()), {f32({1, 4, 5}), f32({2, 4, 2}), f32({3})}, {"bias must be [2]"});
    check_refused_node(pack(node_of<convolution>({.groups = 3})), {f32({1, 4, 5}), f32({3, 1, 2})}, {"3 groups"});
    check_refused_node(pack(node_of<convolution>({{0}})), {f32({1, 4, 5}), f32({3, 4, 2})}, {"strides [0]"});
    check_refused_node(pack(node_of<convolution>({{1, 1}})), {f32({1, 4, 5}), f32({3, 4, 2})},
                       {"strides [1, 1]", "1 spatial"});
    check_refused_node(pack(node_of<deconvolution>({.pads_end = {9}})), {f32({1, 4, 5}), f32({4, 1, 2})},
                       {"-3 elements"});
}

#include "reduction_support.hpp"

using namespace clgraft;
using namespace test;

namespace {

pooling pooling_of(const std::string& mode, const extents& size, const extents& strides = {},
                   const extents& before = {}, const extents& after = {}, const extents& dilations = {}) {
    pooling node;
    node.mode = mode;
    node.size = size;
    node.strides = strides.empty() ? extents(size.size(), 1) : strides;
    node.dilations = dilations.empty() ? extents(size.size(), 1) : dilations;
    node.pads_begin = before.empty() ? extents(size.size(), 0) : before;
    node.pads_end = after.empty() ? extents(size.size(), 0) : after;
    return node;
}

extents pooled_shape(const pooling& node, extents shape) {
    for (size_t i = 0; i < node.size.size(); ++i) {
        const int64_t input = shape[i + 2];
        const int64_t room = input + node.pads_begin[i] + node.pads_end[i] - (node.size[i] - 1) * node.dilations[i] - 1;
        const int64_t last = room / node.strides[i];
        const bool has_rest = room % node.strides[i] != 0 && (last + 1) * node.strides[i] < input + node.pads_begin[i];
        shape[i + 2] = last + (node.ceil_mode && has_rest ? 2 : 1);
    }
    return shape;
}

/// The places of a window that are in the input, and how many are in it or its padding.
std::pair<std::vector<extents>, double> window_at(const pooling& node, const extents& shape, const extents& output) {
    std::pair<std::vector<extents>, double> found{{}, 0};
    for_each_place(node.size, [&](const extents& tap) {
        extents place = output;
        bool in_input = true;
        bool in_padding = true;
        for (size_t i = 0; i < tap.size(); ++i) {
            place[i + 2] = output[i + 2] * node.strides[i] + tap[i] * node.dilations[i] - node.pads_begin[i];
            in_input = in_input && place[i + 2] >= 0 && place[i + 2] < shape[i + 2];
            in_padding = in_padding && place[i + 2] < shape[i + 2] + node.pads_end[i];
        }
        if (in_input) found.first.push_back(place);
        found.second += in_padding ? 1 : 0;
    });
    return found;
}

double position_of(const pooling& node, const host_tensor& x, extents place) {
    host_tensor shaped;
    shaped.shape = x.shape;
    if (node.indices == "column_major") {
        std::reverse(shaped.shape.begin() + 2, shaped.shape.end());
        std::reverse(place.begin() + 2, place.end());
    }
    return static_cast<double>(shaped.index_of(place));
}

host_tensors pooled(const pooling& node, const host_tensor& x) {
    host_tensors y{{x.type, pooled_shape(node, x.shape)}, {data_type::i64, pooled_shape(node, x.shape)}};
    for_each_place(y[0].shape, [&](const extents& output) {
        const auto [places, padded_count] = window_at(node, x.shape, output);
        double sum = 0;
        double best = lowest_of(x.type);
        double position = -1;
        for (const extents& place : places) {
            const double value = x.at(place);
            sum += value;
            if (std::isnan(best) || (position >= 0 && value <= best)) continue;
            best = value;
            position = position_of(node, x, place);
        }
        const double count = node.count_padding ? padded_count : static_cast<double>(places.size());
        y[0].at(output) = node.mode == "max" ? best : sum / count;
        y[1].at(output) = position;
    });
    y.resize(node.indices == "none" ? 1 : 2);
    return y;
}

/// `spelt_out` is the same window with no defaults left.
table_case pooling_case(const input_spec& input, const pooling& node, const std::optional<pooling>& spelt_out = {}) {
    return {fmt::format("{} pooling {} of {}", node.mode, node.size, to_string(input.layout)),
            node,
            {input},
            [plain = spelt_out.value_or(node)](const host_tensors& x) { return pooled(plain, x[0]); },
            node.mode == "max" ? exact : tolerance()};
}

table_case lrn_case(const input_spec& input, int64_t size, double bias) {
    lrn node;
    node.size = size;
    node.alpha = 0.3;
    node.bias = bias;
    return {fmt::format("lrn {} of {}", size, to_string(input.layout)), node, {input}, [=](const host_tensors& x) {
                host_tensor y = x[0];
                for_each_place(y.shape, [&](const extents& place) {
                    double sum = 0;
                    for (extents other = place; other[1] >= 0; --other[1]) {
                        if (place[1] - other[1] <= (size - 1) / 2) sum += std::pow(x[0].at(other), 2);
                    }
                    for (extents other = place; ++other[1] < y.shape[1];) {
                        if (other[1] - place[1] <= size / 2) sum += std::pow(x[0].at(other), 2);
                    }
                    y.at(place) /= std::pow(bias + node.alpha / static_cast<double>(size) * sum, node.beta);
                });
                return y;
            }};
}

} // namespace

TEST_CASE("pooling slides ONNX's windows in either order", "[table]") {
    std::vector<table_case> cases;
    const auto add = [&](const input_spec& input, const pooling& node, const std::optional<pooling>& spelt_out = {}) {
        cases.push_back(pooling_case(input, node, spelt_out));
        cases.push_back(pooling_case(input.channels_last(), node, spelt_out));
    };
    for (const char* mode : {"max", "average"}) {
        add(input_spec({2, 11, 7, 6}), pooling_of(mode, {3, 3}, {2, 2}, {1, 1}, {1, 1}));
        add(input_spec({1, 19, 5, 18}), pooling_of(mode, {2, 3}, {3, 2}, {2, 1}, {0, 1}));
        std::vector<double> odd(48, -3);
        odd[1] = odd[5] = not_a_number;
        odd[6] = odd[7] = -infinity;
        add(input_spec({1, 16, 3}).with_values(odd), pooling_of(mode, {2}));
        add(input_spec({1, 2, 300}), pooling_of(mode, {4}, {1}, {2}, {1}, {2}));
        add(input_spec({1, 260, 3}), pooling_of(mode, {2}));
        add(input_spec({1, 3, 4, 5, 6}), pooling_of(mode, {2, 3, 2}, {1, 2, 3}, {1, 0, 1}, {0, 2, 1}, {2, 1, 1}));
        add(input_spec({0, 3, 4}), pooling_of(mode, {2}));
        add(input_spec({1, 2, 3}), pooling_of(mode, {2}, {1}, {3}, {3}));
        add(input_spec({1, 2, 5}).with_values({1, not_a_number, 2, -infinity, -infinity, infinity, 3, 4, 5, 6}),
            pooling_of(mode, {2}));
        pooling node = pooling_of(mode, {3, 2}, {2, 3}, {1, 0}, {1, 1});
        node.ceil_mode = true;
        add(input_spec({1, 3, 6, 6}), node);
        node.count_padding = true;
        add(input_spec({1, 3, 6, 7}), node);
        node = pooling_of(mode, {});
        add(input_spec({2, 19, 7, 5}), node, pooling_of(mode, {7, 5}));
        node.size = {2, 3};
        node.auto_pad = "same_lower";
        add(input_spec({1, 3, 4, 5}), node, pooling_of(mode, {2, 3}, {}, {1, 1}, {0, 1}));
    }
    add(input_spec({1, 2, 3000}).between(0.1, 0.1), pooling_of("average", {2500}, {500}));
    cases.push_back(pooling_case(input_spec({2, 3, 4, 5}).in_order({3, 0, 2, 1}).padded({0, 0, 1, 1}, {}),
                                 pooling_of("max", {2, 2})));
    cases.push_back(
        pooling_case(input_spec({1, 9, 5, 4}, data_type::f16).channels_last(), pooling_of("average", {2, 2})));
    cases.push_back(pooling_case(input_spec({1, 2, 5, 4}, data_type::i8).between(-128, -90),
                                 pooling_of("max", {2, 2}, {}, {1, 1})));
    check_cases(cases);
}

TEST_CASE("pooling gives the position of the first maximum", "[table]") {
    std::vector<table_case> cases;
    for (const char* order : {"row_major", "column_major"}) {
        pooling node = pooling_of("max", {2, 2, 3}, {1, 2, 2}, {0, 1, 3}, {1, 0, 0});
        node.indices = order;
        const input_spec input = input_spec({2, 3, 3, 4, 5}, data_type::u8).between(0, 5);
        cases.push_back(pooling_case(input, node));
        cases.push_back(pooling_case(input.channels_last(), node));
    }
    pooling node = pooling_of("max", {3});
    node.indices = "row_major";
    cases.push_back(pooling_case(
        input_spec({1, 2, 3}).with_values({1, not_a_number, not_a_number, -infinity, -infinity, -infinity}), node));
    check_cases(cases);
}

TEST_CASE("lrn sums over neighbouring channels", "[table]") {
    const input_spec input({2, 11, 3, 5});
    check_cases({lrn_case(input, 5, 2), lrn_case(input.channels_last(), 4, 2), lrn_case(input, 30, 0),
                 lrn_case(input_spec({3, 1, 4}), 4, 2), lrn_case(input_spec({3, 0, 4}), 4, 2),
                 lrn_case(input_spec({3, 6}, data_type::f16), 3, 1)});
}

TEST_CASE("pooling keeps channels last, and takes in the nodes that follow") {
    pooling first = pooling_of("max", {2, 2});
    first.id = "first";
    first.input = {"x"};
    pooling whole("whole", {"active"});
    whole.mode = "average";
    network net(shared_engine(),
                topology(input_layout("x", {data_type::f32, {2, 8, 6, 6}, format::byxf}), first,
                         activation("active", "first", "relu"), whole, activation("y", "whole", "relu")));
    CHECK(launches(net) == 2);
}

TEST_CASE("pooling refuses what has no meaning") {
    check_refused(pooling_of("median", {2}), {f32({1, 2, 3})}, {"median"});
    check_refused(pooling_of("average", {2}), {i32({1, 2, 3})}, {"f32, f16 or bf16"});
    check_refused(pooling_of("max", {4}), {f32({1, 2, 3})}, {"spans 4"});
    pooling node = pooling_of("average", {2});
    node.indices = "row_major";
    check_refused(node, {f32({1, 2, 3})}, {"no indices"});
    lrn none;
    none.size = 0;
    check_refused(none, {f32({1, 2, 3})}, {"size", "0"});
}

#include "table.hpp"

#include <fmt/ranges.h>

using namespace clgraft;
using namespace test;

namespace {

/// ONNX's formulas, for one axis.
struct axis_reference {
    const resample& node;
    size_t axis;
    int64_t length;
    int64_t new_length;

    double origin(double x) const {
        const auto n = static_cast<double>(length);
        const auto m = static_cast<double>(new_length);
        const double target = node.scales.empty() ? m : n * node.scales[axis];
        const std::string& mode = node.coordinates;
        if (mode == "asymmetric") return x * n / target;
        if (mode == "align_corners") return m == 1 ? 0 : x * (n - 1) / (m - 1);
        if (mode == "tf_half_pixel_for_nn") return (x + 0.5) * n / target;
        if (mode == "tf_crop_and_resize") {
            const double start = node.region[axis];
            const double end = node.region[axis + node.region.size() / 2];
            return m == 1 ? (start + end) * (n - 1) / 2 : start * (n - 1) + x * (end - start) * (n - 1) / (m - 1);
        }
        if (mode == "pytorch_half_pixel" && m == 1) return 0;
        return (x + 0.5) * n / target - 0.5 + (mode == "half_pixel_symmetric" ? n / 2 * (1 - m / target) : 0);
    }

    double filter(double offset) const {
        const double d = std::fabs(offset);
        const double a = node.cubic_coefficient;
        if (node.mode == "linear") return d < 1 ? 1 - d : 0;
        if (node.mode == "cubic" && d <= 1) return (a + 2) * d * d * d - (a + 3) * d * d + 1;
        if (node.mode == "cubic") return d < 2 ? a * d * d * d - 5 * a * d * d + 8 * a * d - 4 * a : 0;
        if (node.rounding == "floor") return offset > -1 && offset <= 0 ? 1 : 0;
        if (node.rounding == "ceil") return offset >= 0 && offset < 1 ? 1 : 0;
        return d < 0.5 || offset == (node.rounding == "round_prefer_ceil" ? 0.5 : -0.5) ? 1 : 0;
    }

    /// By place of the input. Empty outside a cropped input.
    std::map<int64_t, double> weights(int64_t place) const {
        if (length == new_length && node.region.empty()) return {{place, 1}};
        const double x = origin(static_cast<double>(place));
        if (!node.region.empty() && (x < 0 || x > static_cast<double>(length - 1))) return {};
        const double scale =
            node.scales.empty() ? static_cast<double>(new_length) / static_cast<double>(length) : node.scales[axis];
        std::map<int64_t, double> result;
        double total = 0;
        for (int64_t i = -3 * length - 3; i < 4 * length + 3; ++i) {
            const double weight = filter((static_cast<double>(i) - x) * (node.antialias ? std::min(scale, 1.0) : 1));
            if (weight == 0 || (node.exclude_outside && (i < 0 || i >= length))) continue;
            result[std::clamp<int64_t>(i, 0, length - 1)] += weight;
            total += weight;
        }
        for (auto& item : result) item.second /= total;
        return result;
    }
};

using axis_weights = std::vector<std::map<int64_t, double>>;

double blend(const host_tensor& x, const std::vector<axis_weights>& weights, const extents& place, size_t axis,
             int64_t at) {
    if (axis == x.rank()) return x.values[static_cast<size_t>(at)];
    double sum = 0;
    for (const auto& [source, weight] : weights[axis][static_cast<size_t>(place[axis])])
        sum += weight * blend(x, weights, place, axis + 1, at * x.shape[axis] + source);
    return sum;
}

host_tensor resampled(const resample& node, const host_tensor& x) {
    extents shape = node.sizes.values();
    std::vector<axis_weights> weights(x.rank());
    for (size_t axis = 0; axis < x.rank(); ++axis) {
        if (node.sizes.empty())
            shape.push_back(static_cast<int64_t>(static_cast<double>(x.shape[axis]) * node.scales[axis]));
        for (int64_t place = 0; place < shape[axis]; ++place)
            weights[axis].push_back(axis_reference{node, axis, x.shape[axis], shape[axis]}.weights(place));
    }
    host_tensor y(x.type, shape);
    for_each_place(shape, [&](const extents& place) {
        double& value = y.at(place) = blend(x, weights, place, 0, 0);
        if (x.type == data_type::u8) value = std::clamp(std::nearbyint(value), 0.0, 255.0);
        for (size_t axis = 0; axis < x.rank(); ++axis) {
            if (weights[axis][static_cast<size_t>(place[axis])].empty()) value = node.outside_value;
        }
    });
    return y;
}

resample to_sizes(const std::string& mode, const extents& sizes, const std::string& coordinates = "half_pixel") {
    resample node;
    node.mode = mode;
    node.sizes = sizes;
    node.coordinates = coordinates;
    return node;
}

resample by_scales(const std::string& mode, const std::vector<double>& scales,
                   const std::string& coordinates = "half_pixel") {
    resample node = to_sizes(mode, {}, coordinates);
    node.scales = scales;
    return node;
}

table_case case_of(const resample& node, const input_spec& x) {
    return {fmt::format("resample {} {} {} to {} by {} of {}", node.mode, node.coordinates, node.rounding,
                        to_string(node.sizes), node.scales, to_string(x.layout)),
            node,
            {x},
            [node](const host_tensors& in) { return resampled(node, in[0]); },
            node.mode == "nearest" ? exact : tolerance()};
}

floats run_alone(resample node, const layout& described, const floats& values) {
    node.id = "y";
    node.input = {"x"};
    return run(topology(input_layout("x", described), node), {{"x", tensor(described, values)}}).at("y").read<float>();
}

} // namespace

TEST_CASE("resample", "[table]") {
    const input_spec image({1, 3, 6, 7});
    std::vector<table_case> cases;
    for (const std::string mode : {"nearest", "linear", "cubic"}) {
        for (const char* coordinates : {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                        "asymmetric", "tf_half_pixel_for_nn"}) {
            cases.push_back(case_of(to_sizes(mode, {1, 3, 9, 1}, coordinates), image));
            cases.push_back(case_of(by_scales(mode, {1, 1, 0.625, 1.75}, coordinates), image.channels_last()));
        }
        resample crop = to_sizes(mode, {1, 3, 5, 7}, "tf_crop_and_resize");
        crop.region = {0, 0, -0.25, 0.875, 1, 1, 1.125, 0.25};
        crop.outside_value = 10;
        cases.push_back(case_of(crop, image));
        crop.sizes = {1, 3, 4, 1};
        cases.push_back(case_of(crop, input_spec({1, 3, 6, 7}, data_type::f16).channels_last()));
        crop.sizes = {};
        crop.scales = {1, 1, 0.625, 1.75};
        cases.push_back(case_of(crop, image));
        cases.push_back(
            case_of(to_sizes(mode, {3, 2, 7, 3, 4}), input_spec({2, 3, 4, 5, 2}).padded({0, 1, 0, 1, 1}, {})));
        cases.push_back(case_of(to_sizes(mode, {1, 3, 0, 4}), image));
        cases.push_back(case_of(by_scales(mode, {1, 1, 2, 2}), input_spec({1, 70, 5, 9}).channels_last()));
        cases.push_back(case_of(by_scales(mode, {2, 2}), input_spec({3, 70})));
        // These weights and sums are exact in float, so rounding cannot differ.
        cases.push_back(
            case_of(by_scales(mode, {2, 2}, "asymmetric"), input_spec({5, 9}, data_type::u8).between(0, 255)));
    }
    for (const char* rounding : {"round_prefer_ceil", "floor", "ceil"}) {
        for (const char* coordinates : {"half_pixel", "asymmetric"}) {
            resample node = to_sizes("nearest", {1, 3, 3, 21}, coordinates);
            node.rounding = rounding;
            cases.push_back(case_of(node, image));
        }
    }
    for (const std::string mode : {"linear", "cubic"}) {
        for (const int flags : {1, 2, 3}) {
            resample node = flags == 3 ? by_scales(mode, {0.3, 1.5}) : to_sizes(mode, {4, 5});
            node.antialias = (flags & 1) != 0;
            node.exclude_outside = (flags & 2) != 0;
            node.cubic_coefficient = -0.5;
            cases.push_back(case_of(node, input_spec({23, 9})));
        }
    }
    for (const data_type type : {data_type::i8, data_type::i32, data_type::i64, data_type::boolean})
        cases.push_back(case_of(to_sizes("nearest", {5, 3}), input_spec({3, 7}, type)));
    cases.push_back(case_of(by_scales("linear", {2}, "asymmetric"), input_spec({4}).with_values({1, INFINITY, 2, 3})));
    check_cases(cases);
}

TEST_CASE("a scale or a region that is a float counts as the decimal that it stands for") {
    resample node = by_scales("nearest", {0.7F}, "asymmetric");
    node.rounding = "floor";
    const floats ramp{0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
    CHECK(run_alone(node, f32({10}), ramp) == floats{0, 1, 2, 4, 5, 7, 8});
    node.scales = {0.6F};
    CHECK(run_alone(node, f32({10}), ramp) == floats{0, 1, 3, 5, 6, 8});
    node = to_sizes("nearest", {3}, "tf_crop_and_resize");
    node.region = {0.1F, 1};
    CHECK(run_alone(node, f32({11}), {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}) == floats{1, 5, 10});
}

TEST_CASE("corners meet whatever fraction a scale leaves of the output's length") {
    const floats ramp{0, 1, 2, 3, 4, 5, 6};
    for (const std::string mode : {"nearest", "linear", "cubic"}) {
        CHECK(run_alone(by_scales(mode, {0.5}, "align_corners"), f32({7}), ramp) == floats{0, 3, 6});
        resample crop = by_scales(mode, {0.5}, "tf_crop_and_resize");
        crop.region = {1, 0};
        CHECK(run_alone(crop, f32({7}), ramp) == floats{6, 3, 0});
    }
}

TEST_CASE("resample refuses what it cannot do") {
    const auto check_refused = [](const resample& node, const layout& x, const std::string& words) {
        check_fails([&] { run_alone(node, x, floats(static_cast<size_t>(x.count()))); }, {"\"y\"", words});
    };
    check_refused(resample(), f32({2}), "sizes or scales");
    check_refused(to_sizes("area", {4}), f32({2}), "\"cubic\"");
    check_refused(to_sizes("linear", {4}, "corners"), f32({2}), "\"align_corners\"");
    check_refused(to_sizes("linear", {4, 4}), f32({2}), "each of the 1 axes");
    check_refused(to_sizes("linear", {-4}), f32({2}), "negative");
    check_refused(to_sizes("linear", {4}), f32({0}), "the empty [0]");
    check_refused(to_sizes("nearest", {int64_t{1} << 50}), f32({2}), "largest buffer");
    check_refused(by_scales("linear", {0}), f32({2}), "must be positive");
    resample crop = to_sizes("linear", {4}, "tf_crop_and_resize");
    crop.region = {0};
    check_refused(crop, f32({2}), "a start and an end");
}

#include "reduction_support.hpp"

using namespace clgraft;
using namespace test;

namespace {

extents reduced_shape(const extents& shape, const extents& axes, bool keep_dims) {
    extents result;
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
        const auto names = [&](int64_t named) { return named == axis || named == axis - std::ssize(shape); };
        if (std::none_of(axes.begin(), axes.end(), names)) {
            result.push_back(shape[static_cast<size_t>(axis)]);
        } else if (keep_dims) {
            result.push_back(1);
        }
    }
    return result;
}

double combined(const std::string& mode, const host_tensor& x, const std::vector<size_t>& group) {
    double result = mode == "prod" ? 1 : 0;
    if (mode == "max") result = lowest_of(x.type);
    if (mode == "min") result = x.type == data_type::boolean ? 1 : -lowest_of(x.type) - 1;
    for (const size_t index : group) {
        const double value = x.values[index];
        if (mode == "sum" || mode == "mean") result += value;
        if (mode == "l2") result += value * value;
        if (mode == "prod") result *= value;
        if (std::isnan(value) || (mode == "max" && value > result) || (mode == "min" && value < result)) result = value;
    }
    if (mode == "l2") result = std::sqrt(result);
    if (mode == "mean" && (is_floating(x.type) || !group.empty())) result /= static_cast<double>(group.size());
    if (is_floating(x.type)) return result;
    return with_element_type(x.type, [&](auto zero) {
        return static_cast<double>(static_cast<decltype(zero)>(static_cast<int64_t>(result)));
    });
}

table_case reduction_case(const std::string& mode, const input_spec& input, extents axes, bool keep_dims = false) {
    reduction node;
    node.mode = mode;
    node.axes = axes;
    node.keep_dims = keep_dims;
    for (int64_t axis = 0; node.axes.empty() && axis < std::ssize(input.layout.shape); ++axis) axes.push_back(axis);
    const auto reference = [=](const host_tensors& x) {
        host_tensor y(x[0].type, reduced_shape(x[0].shape, axes, keep_dims));
        size_t next = 0;
        for (const auto& group : groups_along(x[0].shape, axes)) y.values[next++] = combined(mode, x[0], group);
        return y;
    };
    return {fmt::format("{} of {} along {}", mode, to_string(input.layout), axes),
            node,
            {input},
            reference,
            mode == "min" || mode == "max" ? exact : tolerance()};
}

table_case arg_case(const std::string& mode, const input_spec& input, int64_t axis, bool last_index = false) {
    arg_min_max node;
    node.mode = mode;
    node.axis = axis;
    node.last_index = last_index;
    node.keep_dims = last_index;
    const auto reference = [=](const host_tensors& x) {
        host_tensor y(data_type::i64, reduced_shape(x[0].shape, {axis}, node.keep_dims));
        size_t next = 0;
        for (const auto& group : groups_along(x[0].shape, {axis})) {
            const double best = combined(mode, x[0], group);
            std::vector<double> found;
            for (size_t i = 0; i < group.size(); ++i) {
                if (x[0].values[group[i]] == best || std::isnan(x[0].values[group[i]]))
                    found.push_back(static_cast<double>(i));
            }
            y.values[next++] = last_index ? found.back() : found.front();
        }
        return y;
    };
    return {fmt::format("arg {} of {} along {}", mode, to_string(input.layout), axis), node, {input}, reference};
}

table_case scan_case(const input_spec& input, int64_t axis, bool exclusive, bool reverse) {
    cumulative_sum node;
    node.axis = axis;
    node.exclusive = exclusive;
    node.reverse = reverse;
    const auto reference = [=](const host_tensors& x) {
        host_tensor y = x[0];
        for (auto group : groups_along(y.shape, {axis})) {
            if (reverse) std::reverse(group.begin(), group.end());
            double sum = 0;
            for (const size_t index : group) {
                y.values[index] = exclusive ? sum : sum + x[0].values[index];
                sum += x[0].values[index];
            }
        }
        return y;
    };
    return {fmt::format("running sum of {} along {}", to_string(input.layout), axis), node, {input}, reference};
}

table_case simulated(table_case item) {
    item.is_small = true;
    return item;
}

/// Rows of 70, so that a CPU takes them in vectors, with special values in the first five.
input_spec special_rows() {
    std::vector<double> values(size_t{6} * 70);
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i * 37 % 23) - 11;
    values[3] = values[40] = values[70 + 69] = not_a_number;
    values[140 + 17] = values[210] = infinity;
    values[210 + 50] = -infinity;
    std::fill_n(values.begin() + 280, 70, -infinity);
    return input_spec({6, 70}).with_values(values);
}

} // namespace

TEST_CASE("reductions take any axes of any layout", "[table]") {
    const input_spec block({2, 5, 3, 7});
    std::vector<table_case> cases;
    for (const extents& axes : std::vector<extents>{{}, {0}, {1}, {-1}, {2, 3}, {0, 2}, {3, 1}, {0, 1, 3}}) {
        cases.push_back(reduction_case("mean", block, axes));
        cases.push_back(reduction_case("sum", block.channels_last(), axes, true));
    }
    for (const extents& shape : std::vector<extents>{
             {3, 65, 1}, {131, 3, 1}, {2, 301, 3}, {1, 9, 37}, {1, 5, 515}, {4, 1, 3}, {0, 3, 2}, {2, 0, 3}, {2, 3, 0}})
        cases.push_back(reduction_case("mean", input_spec(shape), {1}));
    cases.push_back(reduction_case("sum", block.padded({0, 1, 0, 2}, {1, 0, 0, 1}), {3}));
    cases.push_back(reduction_case("sum", input_spec(extents{}), {}));
    cases.push_back(reduction_case("sum", input_spec({0, 2, 3}), {0, 2}));
    check_cases(cases);
}

TEST_CASE("reductions have ONNX's modes, types and special values", "[table]") {
    std::vector<table_case> cases;
    for (const char* mode : {"sum", "min", "max", "prod", "l2"}) {
        cases.push_back(reduction_case(mode, input_spec({3, 7, 5}), {1}));
        cases.push_back(reduction_case(mode, input_spec({2, 0, 3}), {1}));
        if (mode != std::string("prod")) cases.push_back(reduction_case(mode, special_rows(), {1}));
    }
    cases.push_back(reduction_case("l2", input_spec({3, 7, 5}), {0, 2}));
    // In f16 this sum would overflow.
    cases.push_back(reduction_case("mean", input_spec({2, 300}, data_type::f16).between(500, 900), {1}));
    cases.push_back(reduction_case("mean", input_spec({9, 4}, data_type::i32).between(-2e9, 2e9), {0}));
    cases.push_back(reduction_case("mean", input_spec({0, 4}, data_type::i32), {0}));
    cases.push_back(reduction_case("sum", input_spec({9, 4}, data_type::i32).between(1e9, 2e9), {0}));
    cases.push_back(reduction_case("l2", input_spec({2, 99}, data_type::i32).between(-6e7, 6e7), {0}));
    cases.push_back(
        reduction_case("l2", input_spec({2, 4}, data_type::i32).with_values({3, 0, 1, 5, 4, 0, 1, 12}), {0}));
    cases.push_back(reduction_case("prod", input_spec({5}, data_type::i64).between(-999, -500), {}));
    cases.push_back(reduction_case("max", input_spec({3, 70}, data_type::i8).between(-128, -100), {1}));
    cases.push_back(reduction_case("min", input_spec({2, 9}, data_type::boolean), {0}));
    cases.push_back(reduction_case("min", input_spec({0, 9}, data_type::boolean), {0}));
    check_cases(cases);
}

TEST_CASE("long sums do not drift", "[table]") {
    check_cases({reduction_case("sum", input_spec({300001}).between(0.1, 0.1), {}),
                 reduction_case("mean", input_spec({70001, 2}).between(0.7, 0.7), {0}),
                 reduction_case("sum", input_spec({300, 130}).between(1, 2), {0}),
                 simulated(reduction_case("mean", input_spec({17001}).between(0, 1), {})),
                 scan_case(input_spec({70001}).between(0.1, 0.1), 0, false, false)});
}

TEST_CASE("arg_min_max finds the first or last of the best", "[table]") {
    std::vector<table_case> cases;
    for (const bool last : {false, true}) {
        const std::string mode = last ? "min" : "max";
        cases.push_back(arg_case(mode, special_rows(), 1, last));
        cases.push_back(arg_case(mode, special_rows(), 0, last));
        cases.push_back(arg_case(mode, input_spec({2, 90, 3}, data_type::i32).between(0, 9), -2, last));
    }
    cases.push_back(arg_case("max", input_spec({2, 5, 3, 4}).channels_last(), 1));
    cases.push_back(arg_case("max", input_spec({0, 5}), 1));
    cases.push_back(arg_case("max", input_spec({2, 40001}), 1));
    cases.push_back(arg_case("min", input_spec({600, 70}, data_type::i32).between(0, 200), 0, true));
    cases.push_back(arg_case("max", input_spec({4, 3}, data_type::f16), 0));
    check_cases(cases);
}

TEST_CASE("cumulative_sum runs both ways, in parts", "[table]") {
    std::vector<table_case> cases;
    for (const bool exclusive : {false, true}) {
        for (const bool reverse : {false, true}) {
            cases.push_back(scan_case(input_spec({2, 37, 3}).channels_last(), 1, exclusive, reverse));
            cases.push_back(scan_case(input_spec({1100}), -1, exclusive, reverse));
        }
    }
    cases.push_back(scan_case(input_spec({2, 2100, 3}), 1, true, true));
    cases.push_back(scan_case(input_spec({3, 0}), 1, false, false));
    cases.push_back(scan_case(input_spec({3, 1}), 1, true, false));
    cases.push_back(scan_case(special_rows(), 1, true, false));
    cases.push_back(scan_case(input_spec({50, 2}, data_type::f16), 0, false, false));
    cases.push_back(scan_case(input_spec({2, 50}, data_type::i64).between(-1e12, 1e12), 1, false, true));
    check_cases(cases);
}

TEST_CASE("reductions refuse what has no meaning") {
    reduction node;
    node.axes = {1, -1};
    check_refused(node, {f32({2, 3})}, {"axis 1 twice"});
    node.axes = {2};
    check_refused(node, {f32({2, 3})}, {"no axis 2"});
    check_refused(reduction(), {{data_type::boolean, {3}}}, {"bool", "sum"});
    node.mode = "median";
    check_refused(node, {f32({2, 3, 4})}, {"median", "mean"});
    check_refused(arg_min_max(), {f32({2, 0})}, {"empty"});
    check_refused(cumulative_sum(), {{data_type::boolean, {3}}}, {"bool"});
}

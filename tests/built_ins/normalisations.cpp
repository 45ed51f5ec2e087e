#include "reduction_support.hpp"

using namespace clgraft;
using namespace test;

namespace {

constexpr double epsilon = 1e-3;

table_case softmax_case(const input_spec& input, int64_t axis = -1, bool log = false) {
    softmax node;
    node.axis = axis;
    node.log = log;
    const auto reference = [=](const host_tensors& x) {
        host_tensor y = x[0];
        for (const auto& group : groups_along(y.shape, {axis})) {
            double greatest = -infinity;
            double sum = 0;
            for (const size_t i : group) greatest = std::max(greatest, y.values[i]);
            for (const size_t i : group) sum += std::exp(y.values[i] - greatest);
            for (const size_t i : group)
                y.values[i] = log ? y.values[i] - greatest - std::log(sum) : std::exp(y.values[i] - greatest) / sum;
        }
        return y;
    };
    return {fmt::format("{}softmax of {} along {}", log ? "log " : "", to_string(input.layout), axis),
            node,
            {input},
            reference,
            {4e-6, log ? 1e-6 : 0, 0}};
}

/// The normalised tensor, the means and the reciprocal deviations, over the axes from `first` on.
host_tensors standardised(const host_tensor& x, size_t first, bool centres = true) {
    extents axes;
    extents kept = x.shape;
    for (size_t axis = first; axis < x.rank(); ++axis) {
        axes.push_back(static_cast<int64_t>(axis));
        kept[axis] = 1;
    }
    host_tensors y{x, {data_type::f32, kept}, {data_type::f32, kept}};
    size_t next = 0;
    for (const auto& group : groups_along(x.shape, axes)) {
        const auto count = static_cast<double>(group.size());
        double sum = 0;
        double squares = 0;
        for (const size_t i : group) sum += centres ? x.values[i] : 0;
        const double mean = y[1].values[next] = sum / count;
        for (const size_t i : group) squares += (x.values[i] - mean) * (x.values[i] - mean);
        const double scale = y[2].values[next++] = 1 / std::sqrt(squares / count + epsilon);
        for (const size_t i : group) y[0].values[i] = (x.values[i] - mean) * scale;
    }
    return y;
}

void scale_and_shift(host_tensor& y, const host_tensors& x, bool by_channel) {
    if (x.size() == 1) return;
    for_each_place(y.shape, [&](const extents& place) {
        const extents own = by_channel ? extents{place[1]} : place;
        y.at(place) = y.at(place) * broadcast_at(x[1], own) + (x.size() > 2 ? broadcast_at(x[2], own) : 0);
    });
}

table_case layer_case(const std::vector<input_spec>& inputs, size_t axis, bool statistics = false) {
    layer_norm node;
    node.axis = static_cast<int64_t>(axis);
    node.epsilon = epsilon;
    node.statistics = statistics;
    return {fmt::format("layer_norm of {} from {}", to_string(inputs[0].layout), axis), node, inputs,
            [=](const host_tensors& x) {
                host_tensors y = standardised(x[0], axis);
                scale_and_shift(y[0], x, false);
                y.resize(statistics ? 3 : 1);
                return y;
            }};
}

table_case rms_case(const std::vector<input_spec>& inputs, size_t axis) {
    rms_norm node;
    node.axis = static_cast<int64_t>(axis);
    node.epsilon = epsilon;
    return {fmt::format("rms_norm of {}", to_string(inputs[0].layout)), node, inputs, [=](const host_tensors& x) {
                host_tensor y = standardised(x[0], axis, false)[0];
                scale_and_shift(y, x, false);
                return y;
            }};
}

/// With no groups, an instance_norm.
table_case group_case(const input_spec& input, int64_t groups) {
    const input_spec channels({input.layout.shape[1].value()});
    const auto reference = [=](const host_tensors& x) {
        host_tensor y = x[0];
        const int64_t rows = y.shape[0] * (groups > 0 ? groups : y.shape[1]);
        y.shape = {rows, std::ssize(y.values) / std::max<int64_t>(rows, 1)};
        y = standardised(y, 1)[0];
        y.shape = x[0].shape;
        scale_and_shift(y, x, true);
        return y;
    };
    group_norm grouped;
    instance_norm single;
    grouped.groups = groups;
    grouped.epsilon = single.epsilon = epsilon;
    return {fmt::format("{} groups of {}", groups, to_string(input.layout)),
            groups > 0 ? pack(grouped) : pack(single),
            {input, channels, channels.constant()},
            reference};
}

table_case batch_case(const input_spec& input, const input_spec& channels) {
    batch_norm node;
    node.epsilon = epsilon;
    return {fmt::format("batch_norm of {}", to_string(input.layout)),
            node,
            {input, channels, channels, channels, channels.between(0, 2)},
            [](const host_tensors& x) {
                host_tensor y = x[0];
                for_each_place(y.shape, [&](const extents& place) {
                    const extents c{place[1]};
                    y.at(place) =
                        (y.at(place) - x[3].at(c)) / std::sqrt(x[4].at(c) + epsilon) * x[1].at(c) + x[2].at(c);
                });
                return y;
            }};
}

/// Softmax and a layer_norm with a residual, over [N, 48].
topology transformer_parts() {
    const data weights("weights", f32({48}), random_floats(48));
    return {input_layout("x", f32({"N", 48})),
            input_layout("scores", f32({2, "N", "N"})),
            weights,
            softmax("attention", {"scores"}),
            layer_norm("normal", {"x", "weights", "weights"}),
            eltwise("y", {"normal", "x"}, "sum")};
}

} // namespace

TEST_CASE("softmax takes any axis, and special values", "[table]") {
    std::vector<table_case> cases;
    for (const int64_t length : {0, 1, 7, 16, 33, 48, 197, 4096, 4113, 8200})
        cases.push_back(softmax_case(input_spec({3, length}).between(-8, 8)));
    const input_spec special =
        input_spec({6, 3}).with_values({1, -infinity, 2, -infinity, -infinity, -infinity, 1, not_a_number, 2, infinity,
                                        1, 2, 1e4, 10001, -1e4, -3e38, -3e38, -1e38});
    for (const bool log : {false, true}) {
        cases.push_back(softmax_case(special, 1, log));
        cases.push_back(softmax_case(input_spec({2, 5, 3, 4}), 1, log));
        cases.push_back(softmax_case(input_spec({2, 37, 3}).channels_last().between(990, 1000), 1, log));
    }
    cases.push_back(softmax_case(input_spec({0, 5})));
    cases.push_back(softmax_case(input_spec({300, 5}).padded({0, 1}, {0, 2})));
    cases.push_back(softmax_case(input_spec({3, 50}, data_type::f16)));
    cases.push_back(softmax_case(input_spec({140001})));
    check_cases(cases);
}

TEST_CASE("layer_norm and rms_norm keep their accuracy about a large mean", "[table]") {
    std::vector<table_case> cases;
    for (const int64_t length : {0, 1, 5, 48, 197, 4500}) {
        const input_spec row({length});
        cases.push_back(layer_case({input_spec({3, length}).between(9999, 10001), row, row.constant()}, 1));
    }
    cases.push_back(layer_case({input_spec({1111, 70}), input_spec({70}), input_spec({1, 70})}, 1, true));
    const input_spec block({2, 3, 5, 4});
    cases.push_back(layer_case({block, input_spec({5, 1})}, 2, true));
    cases.push_back(layer_case({block.channels_last()}, 2, true));
    cases.push_back(layer_case({block.in_order({2, 0, 1, 3})}, 2));
    cases.push_back(layer_case({input_spec({2, 40}).between(0.1, 0.1)}, 1));
    cases.back().allowed.absolute = 1e-9;
    cases.push_back(layer_case({input_spec({2, 2}).with_values({1, infinity, 1, 2})}, 1));
    cases.push_back(layer_case({input_spec({2, 50001}).between(999, 1001)}, 1));
    cases.push_back(
        layer_case({input_spec({3, 35}, data_type::f16).between(-900, 900), input_spec({35}, data_type::f16)}, 1));
    cases.push_back(rms_case({input_spec({3, 197}), input_spec({197})}, 1));
    cases.push_back(rms_case({block.channels_last()}, 3));
    check_cases(cases);
}

TEST_CASE("channels are normalised in either order", "[table]") {
    const input_spec block = input_spec({2, 6, 5, 7}).between(999, 1001);
    std::vector<table_case> cases;
    for (const int64_t groups : {0, 1, 2}) {
        cases.push_back(group_case(block, groups));
        cases.push_back(group_case(block.channels_last(), groups));
    }
    cases.push_back(group_case(block.in_order({3, 1, 0, 2}), 3));
    cases.push_back(group_case(input_spec({3, 6}), 2));
    cases.push_back(group_case(input_spec({0, 6, 3}), 2));
    cases.push_back(group_case(input_spec({1, 4, 4200}), 2));
    cases.push_back(batch_case(input_spec({2, 6, 5, 7}), input_spec({6})));
    cases.push_back(batch_case(input_spec({2, 6, 5}, data_type::f16).channels_last(), input_spec({6}).constant()));
    cases.push_back(batch_case(input_spec({2, 6}), input_spec({6}).constant()));
    check_cases(cases);
}

TEST_CASE("a transformer's normalisations are one launch each, and soon compile nothing new") {
    const engine device({.disk_cache = false});
    for (const kernel_style style : {kernel_style::cpu, kernel_style::gpu}) {
        network net(device, transformer_parts(), {.kernel_style = style});
        const auto kernels_after = [&](int64_t length) {
            net.set_input_data("x", memory::allocate(device, f32({length, 48})));
            net.set_input_data("scores", memory::allocate(device, f32({2, length, length})));
            CHECK(launches(net) == 2);
            return device.get_cache_stats().compiles;
        };
        kernels_after(1);
        const uint64_t kernels = kernels_after(2);
        for (const int64_t length : {3, 16, 17, 64, 65, 127, 128}) CHECK(kernels_after(length) == kernels);
    }
}

TEST_CASE("normalisations refuse inputs that do not fit") {
    check_refused(softmax(), {i32({2, 3})}, {"floats", "i32"});
    check_refused(softmax(), {f32({})}, {"no axis -1"});
    check_refused(layer_norm(), {f32({2, 1}), f32({3})}, {"input 1", "[3]", "[2, 1]"});
    check_refused(instance_norm(), {f32({2, 3, 4}), f32({4})}, {"input 1", "[3]", "[4]"});
    check_refused(instance_norm(), {f32({2})}, {"channels"});
    group_norm grouped;
    grouped.groups = 2;
    check_refused(grouped, {f32({2, 3, 4})}, {"3 channels", "2"});
    rms_norm node;
    node.epsilon = -1;
    check_refused(node, {f32({2, 3})}, {"epsilon", "-1"});
}

#include "table_tensors.hpp"

using namespace clgraft;
using namespace test;

TEST_CASE("the table feeds inputs in any layout through a chain of nodes", "[table]") {
    const auto doubled_sum = [](const host_tensors& x) {
        host_tensor y(x[0].type, x[0].shape);
        for_each_place(y.shape, [&](const extents& at) { y.at(at) = 2 * (x[0].at(at) + x[1].at({at.back()})); });
        return y;
    };
    std::vector<table_case> cases;
    for (const data_type type : {data_type::f16, data_type::i64}) {
        for (const int64_t batch : {0, 2}) {
            const input_spec x = input_spec({batch, 3, 5}, type).channels_last().padded({0, 1, 2}, {0, 0, 1});
            cases.emplace_back(fmt::format("{} {}", to_string(type), batch), elementwise("", {}, "x0 + x1"),
                               std::vector{x, input_spec({5}, type).constant()}, doubled_sum);
            cases.back().then(elementwise("", {}, "2 * x0"));
        }
    }
    check_cases(cases);
}

TEST_CASE("the table's comparison finds what is wrong") {
    host_tensor expected(data_type::f32, {3});
    expected.values = {1, 2, 3};
    CHECK(compare(tensor(f32({3}), floats{1, 2, 3.000001F}), expected, {}).empty());
    check_contains(compare(tensor(f32({3}), floats{1, 2, 3.000001F}), expected, exact), {"element 2"});
    check_contains(compare(tensor(f32({3}), floats{1, 2.0001F, 3}), expected, {}), {"element 1"});
    check_contains(compare(guarded_memory(f32({3})).get(), expected, {}), {"3 of 3", "nan"});
    check_contains(compare(tensor(f32({1, 3}), floats{1, 2, 3}), expected, {}), {"f32[1, 3]"});
}

TEST_CASE("a store past the end of an output lands in its guard") {
    network net(shared_engine(),
                topology(input_layout("x", f32({1})),
                         kernel("y", {"x"}, "kernel void k(global const float* x, global float* y) { y[1] = x[0]; }",
                                f32({1}))));
    const guarded_memory y(f32({1}));
    CHECK(y.guards_are_intact());
    net.set_input_data("x", tensor(f32({1}), floats{1}));
    net.set_output_memory("y", y.get());
    net.enqueue().wait();
    CHECK(!y.guards_are_intact());
}

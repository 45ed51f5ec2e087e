// The less common types in each family of kernels, on every back end. The values are small, so all results are exact.
#include "table.hpp"

using namespace clgraft;
using namespace test;

TEST_CASE("sums, products and snippets of each type", "[table]") {
    std::vector<table_case> cases;
    for (const data_type type : {data_type::i16, data_type::u32, data_type::u64, data_type::f64, data_type::bf16}) {
        std::vector<double> values(35);
        for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>((i * i % 11) >> 1U);
        const input_spec a = input_spec({5, 7}, type).with_values(values);
        const auto each = [type](const extents& shape, auto value) {
            return [=](const host_tensors& x) {
                host_tensor y(type, shape);
                for_each_place(shape, [&](const extents& place) { y.at(place) = value(x.front(), place); });
                return y;
            };
        };
        const auto sum_over = [](auto term) {
            double total = 0;
            for (int64_t k = 0; k < 7; ++k) total += term(k);
            return total;
        };
        reduction rows;
        rows.axes = {1};
        rows.keep_dims = false;
        gemm product;
        product.transpose_b = true;
        const std::string name = to_string(type);
        cases.emplace_back(name + " sums", rows, std::vector{a},
                           each({5},
                                [=](const host_tensor& x, const extents& at) {
                                    return sum_over([&](int64_t k) { return x.at({at[0], k}); });
                                }),
                           exact);
        cases.emplace_back(name + " product", product, std::vector{a, a},
                           each({5, 5},
                                [=](const host_tensor& x, const extents& at) {
                                    return sum_over([&](int64_t k) { return x.at({at[0], k}) * x.at({at[1], k}); });
                                }),
                           exact);
        cases.emplace_back(
            name + " snippet", elementwise({}, {}, "max(abs(x0), 2) * 3"), std::vector{a},
            each({5, 7}, [](const host_tensor& x, const extents& at) { return std::max(x.at(at), 2.0) * 3; }), exact);
    }
    check_cases(cases);
}

#include "language_support.hpp"

using namespace clgraft;
using namespace test;
using namespace test::movement;
using namespace test::language;

namespace {

enum class zero_points { usual, packed, real };

struct weight_form {
    int64_t bits = 4;
    int64_t block = 32;
    zero_points zeros = zero_points::usual;
    data_type type = data_type::f32;
    bool is_constant = true;

    int64_t blocks(int64_t depth) const { return (depth + block - 1) / block; }

    /// The scales, and any zero points.
    std::vector<input_spec> specs(int64_t rows, int64_t depth) const {
        std::vector<input_spec> all{input_spec({rows, blocks(depth)}, type).between(-0.25, 0.25)};
        if (zeros == zero_points::real) all.push_back(input_spec({rows, blocks(depth)}, type).between(0, 1 << bits));
        if (zeros == zero_points::packed) all.push_back(bytes({rows, (blocks(depth) * bits + 7) / 8}));
        for (input_spec& item : all) item.is_constant = is_constant;
        return all;
    }

    input_spec bytes(const extents& shape) const {
        input_spec made = input_spec(shape, data_type::u8).between(0, 255);
        made.is_constant = is_constant;
        return made;
    }

    double value_in(const host_tensor& packed, int64_t row, int64_t index) const {
        const int64_t byte = row * std::ssize(packed.values) / packed.shape[0] + index * bits / 8;
        return (static_cast<unsigned>(packed.values.at(byte)) >> (index * bits % 8)) % (1U << bits);
    }

    /// The scales are input 2.
    double weight(const host_tensor& packed, const host_tensors& in, int64_t row, int64_t k) const {
        const double zero = zeros == zero_points::usual  ? 1 << (bits - 1)
                            : zeros == zero_points::real ? in[3].at({row, k / block})
                                                         : value_in(in[3], row, k / block);
        return (value_in(packed, row, k) - zero) * in[2].at({row, k / block});
    }

    std::string name() const {
        return fmt::format("{} bits in {}s, zeros {}{}", bits, block, static_cast<int>(zeros),
                           is_constant ? "" : ", varying");
    }
};

table_case product_case(const input_spec& x, int64_t columns, const weight_form& form, bool int8 = false) {
    const int64_t depth = x.layout.dims().back();
    std::vector<input_spec> inputs{x, form.bytes({columns, form.blocks(depth), form.block * form.bits / 8})};
    std::ranges::copy(form.specs(columns, depth), std::back_inserter(inputs));
    const auto reference = [=](const host_tensors& in) {
        extents shape = in[0].shape;
        shape.back() = columns;
        return tabulate(in[0].type, shape, [&](extents place) {
            const int64_t column = place.back();
            double sum = 0;
            for (place.back() = 0; place.back() < depth; ++place.back())
                sum += in[0].at(place) * form.weight(in[1], in, column, place.back());
            return sum;
        });
    };
    const auto node = with<quantized_gemm>([&](quantized_gemm& product) {
        product.bits = form.bits;
        product.block_size = form.block;
        product.int8_activations = int8;
    });
    // Whole numbers up to 127 lose nothing in 8 bits.
    const tolerance allowed = int8 && !x.given ? tolerance{0, 0.03, 0} : tolerance{};
    return {title(fmt::format("{} columns of {}{}", columns, form.name(), int8 ? ", int8" : ""), x), node, inputs,
            reference, allowed};
}

/// Every 16 values have one of the greatest size.
input_spec whole_bytes(int64_t rows, int64_t depth, double spread) {
    std::vector<double> values;
    for (int64_t i = 0; i < rows * depth; ++i) values.push_back(127 - spread * static_cast<double>(i % 16 * (i % 17)));
    return input_spec({rows, depth}).with_values(values);
}

table_case gather_case(const input_spec& picks, int64_t rows, int64_t depth, const weight_form& form) {
    std::vector<input_spec> inputs{form.bytes({rows, depth * form.bits / 8}),
                                   picks.between(static_cast<double>(-rows), static_cast<double>(rows - 1))};
    std::ranges::copy(form.specs(rows, depth), std::back_inserter(inputs));
    const auto reference = [=](const host_tensors& in) {
        extents shape = in[1].shape;
        shape.push_back(depth);
        return tabulate(form.type, shape, [&](const extents& place) {
            const auto row = static_cast<int64_t>(in[1].at({place.begin(), place.end() - 1}));
            return form.weight(in[0], in, (row + rows) % rows, place.back());
        });
    };
    const auto node = with<quantized_gather>([&](quantized_gather& picked) {
        picked.bits = form.bits;
        picked.block_size = form.block;
    });
    return {title("rows of " + form.name(), picks), node, inputs, reference};
}

} // namespace

TEST_CASE("products with quantised weights", "[table]") {
    using enum zero_points;
    const weight_form halves{4, 16, real, data_type::f16};
    std::vector<table_case> cases{
        product_case(input_spec({0, 64}), 5, {}),
        product_case(input_spec({96}), 19, {.is_constant = false}),
        product_case(input_spec({2, 101, 288}), 133, {}),
        product_case(input_spec({2, 101, 288}), 133, {}, true),
        product_case(input_spec({1, 544}), 1013, {}, true),
        product_case(input_spec({1, 32800}), 3, {}),
        product_case(input_spec({3, 2, 40}).in_order({2, 0, 1}).padded({1, 0, 0}, {0, 0, 3}), 7, {}),
    };
    for (const int64_t rows : {1, 7}) {
        append(cases, {product_case(input_spec({1, rows, 70}), 37, {4, 32, packed}),
                       product_case(input_spec({rows, 80}), 17, {2, 16, packed}),
                       product_case(input_spec({rows, 128}), 9, {8, 64, packed}, true),
                       product_case(input_spec({rows, 48}, data_type::f16), 21, halves),
                       product_case(whole_bytes(rows, 128, 1), 18, {4, 64, packed}, true),
                       product_case(whole_bytes(rows, 48, 1), 35, {2, 16}, true)});
        // The greatest sums that there are.
        table_case& extreme = cases.emplace_back(product_case(whole_bytes(rows, 64, 0), 16, {}, true));
        extreme.inputs[1] = extreme.inputs[1].between(255, 255);
    }
    check_cases(cases);
}

TEST_CASE("rows of quantised weights", "[table]") {
    using enum zero_points;
    check_cases({gather_case(input_spec({2, 3}, data_type::i64), 11, 96, {}),
                 gather_case(input_spec({5}, data_type::i32), 7, 40, {4, 16, packed, data_type::f16}),
                 gather_case(input_spec({}, data_type::i64), 4, 80, {2, 16, packed, data_type::f32, false}),
                 gather_case(input_spec({3}, data_type::i64), 6, 32, {8, 16, real}),
                 gather_case(input_spec({0}, data_type::i64), 6, 32, {})});
}

TEST_CASE("activations that are not finite spoil their own row alone, even in 8 bits") {
    floats x = random_floats(3 * 64);
    x[5] = NAN;
    x[64 + 40] = -INFINITY;
    quantized_gemm product("y", {"x", "w", "s"});
    product.int8_activations = true;
    const topology graph(input_layout("x", f32({3, 64})),
                         data("w", {data_type::u8, {2, 32}}, std::vector<uint8_t>(64, 0x93)),
                         data("s", f32({2, 2}), floats(4, 0.5)), product);
    const floats y = run(graph, {{"x", tensor(f32({3, 64}), x)}}).at("y").read<float>();
    for (size_t i = 0; i < y.size(); ++i) CHECK(std::isfinite(y[i]) == (i >= 4));
}

TEST_CASE("a product of one row takes in the norm or the gate before it") {
    const floats x = random_floats(48, 1);
    const floats factors = random_floats(48, 2);
    const floats weights = random_floats(48 * 5, 3);
    double squares = 0;
    for (const double value : x) squares += value * value;
    std::vector<double> normed(5);
    std::vector<double> gated(5);
    for (size_t i = 0; i < weights.size(); ++i) {
        const double term = double{x[i / 5]} * factors[i / 5] * weights[i];
        normed[i % 5] += term / std::sqrt(squares / 48 + 1e-5);
        gated[i % 5] += term / (1 + std::exp(-x[i / 5]));
    }
    const topology graph(input_layout("x", f32({1, 48})), data("f", f32({48}), factors),
                         data("w", f32({48, 5}), weights), rms_norm("n", {"x", "f"}), gemm("normed", {"n", "w"}),
                         activation("s", {"x"}, "sigmoid"), eltwise("swish", {"s", "x"}, "prod"),
                         eltwise("g", {"f", "swish"}, "prod"), gemm("gated", {"g", "w"}));
    network net(shared_engine(), graph, {.kernel_style = kernel_style::cpu});
    const named_memories results = run(net, {"normed", "gated"}, {{"x", tensor(f32({1, 48}), x)}});
    check_close(results.at("normed").read<float>(), normed, 1e-4, 1e-5);
    check_close(results.at("gated").read<float>(), gated, 1e-4, 1e-5);
    CHECK(launches(net) == 2);
}

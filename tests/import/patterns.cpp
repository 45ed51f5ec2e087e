#include "gelu_reference.hpp"
#include "model_builder.hpp"

#include <numbers>

using namespace clgraft;
using namespace test;

namespace {

using spelling = std::function<std::string(model_builder&)>;

const floats input = random_floats(30);
const floats scale = random_floats(5, 2);
const floats bias = random_floats(5, 3);

model_builder build(const spelling& spell, int64_t opset = 17) {
    model_builder model(opset);
    model.input("x", {"N", 3, 5});
    model.output(spell(model));
    return model;
}

std::string one_plus_erf(model_builder& m, double root = std::numbers::sqrt2) {
    return m.op("Add", {m.op("Erf", {m.op("Div", {"x", m.scalar(root)})}), m.scalar(1)});
}

std::string gelu_of_torch(model_builder& m) {
    return m.op("Mul", {m.op("Mul", {"x", one_plus_erf(m)}), m.scalar(0.5)});
}

std::string gelu_tanh(model_builder& m, const std::string& cube) {
    const std::string inner = m.op("Add", {"x", m.op("Mul", {m.scalar(0.044715), cube})});
    const std::string curve = m.op("Tanh", {m.op("Mul", {inner, m.scalar(0.7978845608)})});
    return m.op("Mul", {m.op("Mul", {"x", m.scalar(0.5)}), m.op("Add", {curve, m.scalar(1)})});
}

struct moments {
    std::string mean;
    std::string centred;
    std::string deviation;
};

moments moments_of(model_builder& m, const std::function<std::string(const std::string&)>& mean_of) {
    const std::string mean = mean_of("x");
    const std::string centred = m.op("Sub", {"x", mean});
    const std::string variance = mean_of(m.op("Pow", {centred, m.scalar(2)}));
    return {mean, centred, m.op("Sqrt", {m.op("Add", {variance, m.scalar(0.25)})})};
}

moments moments_of(model_builder& m, const integers& axes) {
    return moments_of(m, [&](const std::string& name) { return m.op("ReduceMean", {name}, {{"axes", axes}}); });
}

std::string normalised(model_builder& m, const moments& found) { return m.op("Div", {found.centred, found.deviation}); }

std::string affine(model_builder& m, const std::string& name, const integers& shape = {5}) {
    return m.op("Add", {m.op("Mul", {name, m.constant(shape, scale)}), m.constant(shape, bias)});
}

/// Over runs of `length` elements, `stride` apart.
reals layer_reference(size_t length, size_t stride, bool is_affine) {
    reals result;
    for (size_t i = 0; i < input.size(); ++i) {
        const size_t first = i - i / stride % length * stride;
        double mean = 0;
        double square = 0;
        for (size_t j = 0; j < length; ++j) {
            mean += input[first + j * stride] / static_cast<double>(length);
            square += std::pow(double{input[first + j * stride]}, 2) / static_cast<double>(length);
        }
        const double value = (input[i] - mean) / std::sqrt(square - mean * mean + 0.25);
        result.push_back(is_affine ? value * scale[i % 5] + bias[i % 5] : value);
    }
    return result;
}

void check_model(const model_builder& model, const std::string& kind, size_t count, const reals& expected,
                 double atol = 1e-5, double rtol = 1e-5) {
    const topology graph = model.load();
    CHECK(count_kind(graph, kind) == count);
    check_close(run_on(graph, {2, 3, 5}, input), expected, atol, rtol);
}

} // namespace

TEST_CASE("GELU is recognised however its product is grouped") {
    const std::vector<spelling> exact{
        gelu_of_torch,
        [](model_builder& m) {
            return m.op("Mul", {"x", m.op("Mul", {m.scalar(0.5), one_plus_erf(m)})});
        },
        [](model_builder& m) {
            const std::string curve = m.op("Erf", {m.op("Mul", {"x", m.constant({1, 1}, {0.70710678F})})});
            return m.op("Mul",
                        {m.op("Div", {"x", m.scalar(2)}), m.op("Add", {m.op("Identity", {m.scalar(1)}), curve})});
        }};
    for (const spelling& spell : exact) {
        check_model(build(spell), "onnx.Gelu", 1, mapped(input, [](double x) { return gelu_reference(x); }), gelu_atol,
                    gelu_rtol);
        CHECK(count_kind(build(spell).load(), "onnx.Mul") == 0);
    }
    const std::vector<spelling> approximate{[](model_builder& m) {
                                                return gelu_tanh(m, m.op("Pow", {"x", m.scalar(3)}));
                                            },
                                            [](model_builder& m) {
                                                return gelu_tanh(m, m.op("Mul", {"x", m.op("Mul", {"x", "x"})}));
                                            }};
    const reals expected = mapped(input, [](double x) {
        return 0.5 * x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    });
    for (const spelling& spell : approximate) check_model(build(spell), "onnx.Gelu", 1, expected, gelu_atol, gelu_rtol);
}

TEST_CASE("what only looks like GELU is left as it is") {
    model_builder model = build(gelu_of_torch);
    onnx_options options;
    SECTION("another constant") {
        model = build([](model_builder& m) {
            return m.op("Mul", {m.op("Mul", {"x", one_plus_erf(m, 1.4142)}), m.scalar(0.5)});
        });
    }
    SECTION("another tensor") {
        model = build([](model_builder& m) {
            return m.op("Mul", {m.op("Mul", {m.op("Abs", {"x"}), one_plus_erf(m)}), m.scalar(0.5)});
        });
    }
    SECTION("a constant that adds an axis") {
        model = build([](model_builder& m) {
            return m.op("Mul", {m.op("Mul", {"x", one_plus_erf(m)}), m.constant({1, 1, 1, 1}, {0.5})});
        });
    }
    const auto& nodes = model.graph().node();
    const std::string erf =
        std::find_if(nodes.begin(), nodes.end(), [](const auto& item) { return item.op_type() == "Erf"; })->output(0);
    SECTION("a step is an output") { model.output(erf); }
    SECTION("a step has another reader") { model.output(model.op("Abs", {erf})); }
    SECTION("a step is bound") {
        options.bindings.push_back({.op_type = "Erf", .implementation = pack(elementwise("", {}, "x0"))});
    }
    CHECK(count_kind(model.load(options), "onnx.Gelu") == 0);
}

TEST_CASE("layer normalisation is recognised as each exporter spells it") {
    const std::string kind = "onnx.LayerNormalization";
    const reals expected = layer_reference(5, 1, true);
    SECTION("TorchScript") {
        const model_builder model =
            build([](model_builder& m) { return affine(m, normalised(m, moments_of(m, {-1}))); });
        check_model(model, kind, 1, expected);
        CHECK(count_kind(model.load(), "onnx.Add") == 0);
    }
    SECTION("axes as an input, and a scale of full rank") {
        const auto spell = [](model_builder& m) {
            const std::string axes = m.op("Constant", {}, {{"value_ints", integers{2}}});
            const moments found = moments_of(m, [&](const std::string& name) {
                return m.op("ReduceMean", {name, axes});
            });
            return affine(m, normalised(m, found), {1, 1, 5});
        };
        check_model(build(spell, 18), kind, 1, expected);
    }
    SECTION("tf2onnx") {
        const auto spell = [](model_builder& m) {
            const moments found =
                moments_of(m, [&](const std::string& name) { return m.op("GlobalAveragePool", {name}); });
            const std::string factor = m.op("Mul", {m.op("Reciprocal", {found.deviation}), m.constant({5}, scale)});
            const std::string offset = m.op("Sub", {m.constant({5}, bias), m.op("Mul", {found.mean, factor})});
            return m.op("Add", {m.op("Mul", {"x", factor}), offset});
        };
        check_model(build(spell), kind, 1, expected);
    }
    SECTION("two axes, with no scale") {
        check_model(build([](model_builder& m) {
                        return normalised(m, moments_of(m, {-2, 2}));
                    }),
                    kind, 1, layer_reference(15, 1, false));
    }
    SECTION("a scale over fewer axes stays outside") {
        const model_builder model = build([](model_builder& m) {
            return affine(m, normalised(m, moments_of(m, {1, 2})));
        });
        check_model(model, kind, 1, layer_reference(15, 1, true));
        CHECK(count_kind(model.load(), "onnx.Add") == 1);
    }
    SECTION("not over the last axes") {
        check_model(build([](model_builder& m) { return affine(m, normalised(m, moments_of(m, {1}))); }), kind, 0,
                    layer_reference(3, 5, true));
    }
    SECTION("not over the last axes, after a Gemm that keeps its batch") {
        const auto spell = [](model_builder& m) {
            floats identity(25);
            for (size_t i = 0; i < 5; ++i) identity[6 * i] = 1;
            const std::string x = m.op("Gemm", {"x", m.constant({5, 5}, identity)});
            const std::string axes = m.op("Constant", {}, {{"value_ints", integers{1}}});
            const std::string centred = m.op("Sub", {x, m.op("ReduceMean", {x, axes})});
            const std::string variance = m.op("ReduceMean", {m.op("Pow", {centred, m.scalar(2)}), axes});
            return m.op("Div", {centred, m.op("Sqrt", {m.op("Add", {variance, m.scalar(0.25)})})});
        };
        check_model(build(spell, 29), kind, 0, layer_reference(3, 5, false));
    }
    SECTION("its mean is an output") {
        const auto spell = [](model_builder& m) {
            const moments found = moments_of(m, {-1});
            m.output(found.mean);
            return affine(m, normalised(m, found));
        };
        CHECK(count_kind(build(spell).load(), kind) == 0);
    }
    SECTION("it divides the uncentred input") {
        const auto spell = [](model_builder& m) {
            return affine(m, m.op("Div", {"x", moments_of(m, {-1}).deviation}));
        };
        CHECK(count_kind(build(spell).load(), kind) == 0);
    }
}

TEST_CASE("RMS normalisation is recognised as each exporter spells it") {
    const std::string kind = "onnx.RMSNormalization";
    const auto root_of = [](model_builder& m, const std::string& square, const integers& axes = {-1}) {
        return m.op("Sqrt", {m.op("Add", {m.op("ReduceMean", {square}, {{"axes", axes}}), m.scalar(0.25)})});
    };
    const auto reference = [](bool is_scaled) {
        reals result;
        for (size_t i = 0; i < input.size(); ++i) {
            double square = 0;
            for (size_t j = 0; j < 5; ++j) square += std::pow(double{input[i / 5 * 5 + j]}, 2) / 5;
            result.push_back(input[i] / std::sqrt(square + 0.25) * (is_scaled ? scale[i % 5] : 1));
        }
        return result;
    };
    const spelling of_torch = [&](model_builder& m) {
        const std::string x = m.op("Cast", {"x"}, {{"to", 1}});
        const std::string factor = m.op("Div", {m.scalar(1), root_of(m, m.op("Pow", {x, m.scalar(2)}))});
        return m.op("Mul", {m.constant({5}, scale), m.op("Cast", {m.op("Mul", {x, factor})}, {{"to", 1}})});
    };
    SECTION("TorchScript, with casts that change nothing") {
        check_model(build(of_torch), kind, 1, reference(true));
        CHECK(count_kind(build(of_torch).load(), "onnx.Mul") == 0);
    }
    SECTION("a quotient with no scale") {
        check_model(build([&](model_builder& m) {
                        return m.op("Div", {"x", root_of(m, m.op("Mul", {"x", "x"}))});
                    }),
                    kind, 1, reference(false));
    }
    SECTION("not over the last axes") {
        const auto spell = [&](model_builder& m) {
            return m.op("Div", {"x", root_of(m, m.op("Mul", {"x", "x"}), {1})});
        };
        CHECK(count_kind(build(spell).load(), kind) == 0);
    }
    SECTION("rewrites are off") {
        const topology graph = build(of_torch).load({.rewrites = false});
        CHECK(count_kind(graph, kind) == 0);
        check_close(run_on(graph, {2, 3, 5}, input), reference(true), 1e-5, 1e-5);
    }
    SECTION("a binding takes it by name") {
        const onnx_options options{
            .bindings = {{.op_type = "RMSNormalization",
                          .implementation = pack(elementwise("", {}, "x0 * x1 + epsilon", {}, {{"epsilon", 0}}))}}};
        reals expected;
        for (size_t i = 0; i < input.size(); ++i) expected.push_back(input[i] * scale[i % 5] + 0.25);
        check_close(run_on(build(of_torch).load(options), {2, 3, 5}, input), expected, 1e-5, 1e-5);
    }
}

TEST_CASE("a scale that widens the result of a layer normalisation still broadcasts") {
    const floats wide_scale = random_floats(15, 4);
    const floats wide_bias = random_floats(15, 5);
    model_builder model;
    model.input("x", {6, "rows", 5});
    const std::string scaled =
        model.op("Mul", {normalised(model, moments_of(model, {-2, -1})), model.constant({3, 5}, wide_scale)});
    model.output(model.op("Add", {scaled, model.constant({3, 5}, wide_bias)}));
    const reals plain = layer_reference(5, 1, false);
    reals expected;
    for (size_t i = 0; i < 90; ++i)
        expected.push_back(plain[i / 15 * 5 + i % 5] * wide_scale[i % 15] + wide_bias[i % 15]);
    CHECK(count_kind(model.load(), "onnx.LayerNormalization") == 1);
    check_close(run_on(model.load(), {6, 1, 5}, input), expected, 1e-5, 1e-5);
}

TEST_CASE("batch normalisation folds into the convolution that only it reads") {
    const floats weights = random_floats(12, 4);
    const floats shift = random_floats(4, 5);
    const std::vector<floats> statistics{random_floats(4, 6), random_floats(4, 7), random_floats(4, 8),
                                         random_floats(4, 9, 0.1F)};
    for (const bool has_bias : {false, true}) {
        model_builder model;
        names inputs{model.input("x", {"N", 3, 5}), model.op("Identity", {model.constant({4, 3, 1}, weights)})};
        if (has_bias) inputs.push_back(model.constant({4}, shift));
        inputs = {model.op("Conv", inputs)};
        for (const floats& values : statistics) inputs.push_back(model.constant({4}, values));
        model.output(model.op("BatchNormalization", inputs, {{"epsilon", 0.5}}));
        reals expected;
        for (size_t i = 0; i < 40; ++i) {
            const size_t m = i / 5 % 4;
            double sum = has_bias ? shift[m] : 0;
            for (size_t c = 0; c < 3; ++c) sum += double{weights[3 * m + c]} * input[i / 20 * 15 + 5 * c + i % 5];
            expected.push_back((sum - statistics[2][m]) / std::sqrt(statistics[3][m] + 0.5) * statistics[0][m] +
                               statistics[1][m]);
        }
        CHECK(count_kind(model.load(), "onnx.BatchNormalization") == 0);
        check_close(run_on(model.load(), {2, 3, 5}, input), expected, 5e-5, 1e-5);
        model.output(inputs.front());
        CHECK(count_kind(model.load(), "onnx.BatchNormalization") == 1);
    }
}

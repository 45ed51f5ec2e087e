#include "language_support.hpp"

using namespace clgraft;
using namespace test;
using namespace test::movement;
using namespace test::language;

namespace {

struct head_sizes {
    int64_t batch = 2;
    int64_t heads = 6;
    int64_t key_heads = 2;
    int64_t queries = 5;
    int64_t keys = 9;
    int64_t size = 8;
    int64_t value_size = 8;
    data_type type = data_type::f32;
};

/// The weights of query `place`.
std::vector<double> weights_of(const attention& node, const host_tensors& in, const extents& place) {
    const auto extra = [&](const char* name) {
        const auto found = std::ranges::find(node.extra_inputs, name);
        return found != node.extra_inputs.end() ? &in[3 + (found - node.extra_inputs.begin())] : nullptr;
    };
    const int64_t b = place[0];
    const int64_t shared = place[1] / (in[0].shape[1] / in[1].shape[1]);
    const int64_t length = extra("lengths") != nullptr ? std::lround(extra("lengths")->at({b})) : in[1].shape[2];
    int64_t own = node.first_position.empty() ? length - in[0].shape[2] : node.first_position[0].value();
    own = (node.padded_queries ? std::max<int64_t>(own, 0) : own) + place[2];
    std::vector<double> weights;
    for (int64_t t = 0; t < length; ++t) {
        double score = 0;
        for (int64_t d = 0; d < in[0].shape[3]; ++d)
            score += in[0].at({b, place[1], place[2], d}) * in[1].at({b, shared, t, d});
        score *= node.scale != 0 ? node.scale : 1 / std::sqrt(in[0].shape[3]);
        if (node.soft_cap != 0) score = node.soft_cap * std::tanh(score / node.soft_cap);
        if (const host_tensor* mask = extra("mask")) {
            const double element = broadcast_at(*mask, {b, place[1], place[2], t});
            score += mask->type == data_type::boolean ? std::log(element) : element;
        }
        const bool is_hidden = (node.causal && t > own) || (node.look_back >= 0 && t < own - node.look_back) ||
                               (node.look_ahead >= 0 && t > own + node.look_ahead);
        weights.push_back(is_hidden ? 0 : std::exp(score));
    }
    return weights;
}

host_tensor attended(const attention& node, const host_tensors& in) {
    const extents rows(in[0].shape.begin(), in[0].shape.end() - 1);
    host_tensor result(in[0].type, {rows[0], rows[1], rows[2], in[2].shape[3]});
    for_each_place(rows, [&](const extents& place) {
        const std::vector<double> weights = weights_of(node, in, place);
        const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
        const bool is_zero = node.empty_rows == "zero" ? total == 0 : node.empty_rows == "always_zero" && !(total > 0);
        for (int64_t d = 0; d < in[2].shape[3] && !is_zero; ++d) {
            double sum = 0;
            for (int64_t t = 0; t < std::ssize(weights); ++t)
                sum += weights[t] * in[2].at({place[0], place[1] / (rows[1] / in[1].shape[1]), t, d});
            result.at({place[0], place[1], place[2], d}) = sum / total;
        }
    });
    return result;
}

/// A mask is floats or bool, and lengths are integers.
table_case attention_case(const std::string& name, const head_sizes& sizes, const std::function<void(attention&)>& edit,
                          const std::vector<input_spec>& extras = {}) {
    const auto& [batch, heads, key_heads, queries, keys, size, value_size, type] = sizes;
    auto node = with<attention>(edit);
    std::vector<input_spec> inputs{by_position(input_spec({batch, heads, queries, size}, type)),
                                   input_spec({batch, key_heads, keys, size}, type).in_order({2, 0, 1, 3}),
                                   input_spec({batch, key_heads, keys, value_size}, type)};
    for (const input_spec& extra : extras) {
        const data_type given = inputs.emplace_back(extra).layout.data_type;
        node.extra_inputs.emplace_back(is_floating(given) || given == data_type::boolean ? "mask" : "lengths");
    }
    return {title(fmt::format("{} over {} keys", name, keys), inputs[0]),
            node,
            inputs,
            [node](const host_tensors& in) { return attended(node, in); },
            {1e-5, 1e-5, 0}};
}

void plain(attention& /*node*/) {}
void causal(attention& node) { node.causal = true; }

/// Element d of a head's row, turned by a row of the tables.
double rotated(const std::function<double(int64_t)>& x, const double* cosines, const double* sines, int64_t pairs,
               bool interleaved, int64_t d) {
    if (d >= 2 * pairs) return x(d);
    const int64_t pair = interleaved ? d / 2 : d % pairs;
    const int64_t step = interleaved ? 1 : pairs;
    const bool is_first = interleaved ? d % 2 == 0 : d < pairs;
    return x(d) * cosines[pair] + (is_first ? -x(d + step) : x(d - step)) * sines[pair];
}

double rotated_at(const host_tensor& x, const extents& place, const host_tensor& cosines, const host_tensor& sines,
                  int64_t row, bool interleaved) {
    const int64_t pairs = cosines.shape.back();
    return rotated(
        [&](int64_t d) {
            return x.at({place[0], place[1], place[2], d});
        },
        &cosines.values.at(row * pairs), &sines.values.at(row * pairs), pairs, interleaved, place[3]);
}

table_case rotary_case(const input_spec& x, const extents& tables, bool interleaved,
                       const std::vector<input_spec>& positions) {
    std::vector<input_spec> inputs{x, input_spec(tables, x.layout.data_type).constant(),
                                   input_spec(tables, x.layout.data_type)};
    inputs.insert(inputs.end(), positions.begin(), positions.end());
    const auto reference = [=](const host_tensors& in) {
        return tabulate(in[0].type, in[0].shape, [&](const extents& p) {
            const int64_t row = in.size() == 3     ? p[0] % tables[0] * tables[1] + p[2]
                                : in[3].rank() < 2 ? std::lround(in[3].values[0]) + p[2]
                                                   : std::lround(broadcast_at(in[3], {p[0], p[2]}));
            return rotated_at(in[0], p, in[1], in[2], row, interleaved);
        });
    };
    return {title(fmt::format("rotary by {} with {} inputs", fmt::join(tables, "x"), inputs.size()), x),
            with<rotary_embedding>([&](rotary_embedding& node) { node.interleaved = interleaved; }), inputs, reference};
}

/// `keys` counts the past ones. With lengths, the results have `total` positions.
table_case cache_case(const head_sizes& sizes, const std::string& rotary, const std::vector<double>& lengths = {},
                      int64_t total = 0) {
    const int64_t fresh = sizes.queries;
    const int64_t past = sizes.keys;
    const auto rows = [&](int64_t positions, int64_t size) {
        return input_spec({sizes.batch, sizes.key_heads, positions, size}, sizes.type);
    };
    std::vector<input_spec> inputs{by_position(rows(fresh, sizes.size)), rows(fresh, sizes.value_size),
                                   rows(past, sizes.size), rows(past, sizes.value_size).in_order({2, 0, 1, 3})};
    const input_spec table({past + fresh, sizes.size / 2 - 1}, sizes.type);
    if (rotary != "none")
        inputs.insert(inputs.end(),
                      {input_spec({sizes.batch, sizes.heads, fresh, sizes.size}, sizes.type), table, table});
    if (!lengths.empty()) inputs.push_back(integers({sizes.batch}, lengths));
    const auto reference = [=](const host_tensors& in) {
        const auto start = [&](int64_t b) {
            return lengths.empty() ? past : std::max<int64_t>(std::lround(lengths[b]) - fresh, 0);
        };
        const auto turned = [&](size_t input, const extents& p) {
            if (rotary == "none" || input == 1) return in[input].at(p);
            return rotated_at(in[input], p, in[5], in[6], start(p[0]) + p[2], rotary == "interleaved");
        };
        host_tensors results;
        for (size_t i = 0; i < 2; ++i) {
            results.push_back(
                tabulate(sizes.type, {sizes.batch, sizes.key_heads, total != 0 ? total : past + fresh, in[i].shape[3]},
                         [&](const extents& p) {
                             const int64_t s = p[2] - start(p[0]);
                             return s < 0 ? in[2 + i].at(p) : s < fresh ? turned(i, {p[0], p[1], s, p[3]}) : 0;
                         }));
        }
        if (rotary != "none")
            results.push_back(tabulate(sizes.type, in[4].shape, [&](const extents& p) { return turned(4, p); }));
        return results;
    };
    const auto node = with<kv_cache>([&](kv_cache& cache) {
        cache.rotary = rotary;
        if (total != 0) cache.length = {total};
    });
    return {title(fmt::format("cache of {}, {}, to {}", past, rotary, total), inputs[0]), node, inputs, reference};
}

} // namespace

TEST_CASE("attention", "[table]") {
    const auto windowed = [](attention& node) {
        node.causal = true;
        node.look_back = 40;
    };
    const auto padded = [](attention& node) { node.causal = node.padded_queries = true; };
    const auto capped = [](attention& node) {
        node.soft_cap = 1.5;
        node.scale = -0.7;
        node.look_back = 2;
        node.look_ahead = 1;
        node.first_position = {3};
    };
    std::vector<table_case> cases{
        attention_case("odd sizes", {1, 3, 3, 17, 4, 5, 11}, causal),
        attention_case("odd sizes, one query", {1, 3, 3, 1, 4, 5, 11}, plain),
        attention_case("doubles", {.type = data_type::f64}, causal),
        attention_case("no keys", {.keys = 0}, plain),
        attention_case("no queries", {.queries = 0}, plain),
        attention_case("large heads", {1, 2, 1, 3, 70, 256, 256}, causal),
    };
    for (const int64_t queries : {1, 5}) {
        const head_sizes small{.queries = queries};
        const head_sizes large{2, 10, 2, queries == 1 ? 1 : 45, 150};
        const input_spec hides_all({2, 1, 1, 1}, data_type::boolean);
        append(cases,
               {attention_case("plain", small, plain), attention_case("causal", large, causal),
                attention_case("window", large, windowed), attention_case("capped", small, capped),
                attention_case("halves", {.queries = queries, .size = 48, .value_size = 16, .type = data_type::f16},
                               causal),
                attention_case("lengths", small, causal, {integers({2}, {3, 9})}),
                attention_case("padded", small, padded, {integers({2}, {3, 0})}),
                attention_case("bias", large, plain, {input_spec({10, large.queries, 150})}),
                attention_case("bias of keys", large, causal, {input_spec({2, 1, 1, 150})}),
                attention_case("transposed bias", small, plain, {input_spec({queries, 9}).in_order({1, 0})}),
                attention_case("mask", small, causal,
                               {input_spec({2, 1, queries, 9}, data_type::boolean).between(0, 1)})});
        for (const std::string rows : {"zero", "nan", "always_zero"}) {
            const auto edit = [&](attention& node) { node.empty_rows = rows; };
            append(cases, {attention_case("no key, " + rows, small, edit, {hides_all.with_values({0, 1})}),
                           attention_case("a score of NaN, " + rows, small, edit,
                                          {input_spec({2, 1, 1, 1}).with_values({0, NAN})})});
        }
    }
    check_cases(cases);
}

TEST_CASE("rotary embedding and the cache of keys", "[table]") {
    const input_spec x({2, 3, 5, 12});
    const head_sizes prompt{.queries = 4, .keys = 0};
    check_cases({
        rotary_case(by_position(x), {7, 6}, false, {input_spec({2, 5}, data_type::i64).between(0, 6)}),
        rotary_case(x.padded({0, 1, 0, 0}, {0, 2, 0, 0}), {7, 4}, true,
                    {input_spec({1, 5}, data_type::i32).between(0, 6)}),
        rotary_case(x.in_order({3, 2, 1, 0}), {9, 5}, false, {integers({1}, {4}, data_type::i64)}),
        rotary_case(input_spec({2, 3, 5, 12}, data_type::f16), {2, 5, 6}, true, {}),
        rotary_case(input_spec({3, 8, 90, 64}), {1, 90, 32}, false, {}),
        cache_case({.value_size = 3}, "none"),
        cache_case({.queries = 1, .type = data_type::f16}, "interleaved"),
        cache_case(prompt, "halves", {4, 2}, 4),
        cache_case({.queries = 1}, "halves", {10, 4}, 10),
        cache_case({.queries = 2}, "halves", {5, 2}, 9),
        cache_case({2, 4, 2, 70, 130, 64, 64}, "halves", {200, 150}, 200),
    });
}

TEST_CASE("the norm of a sum", "[table]") {
    const auto reference = [](const host_tensors& in) {
        const host_tensor sum =
            tabulate(in[0].type, in[0].shape, [&](const extents& p) { return in[0].at(p) + broadcast_at(in[1], p); });
        const host_tensor normalised = tabulate(sum.type, sum.shape, [&](const extents& p) {
            double squares = 0;
            for (int64_t i = 0; i < sum.shape[2]; ++i) squares += std::pow(sum.at({p[0], p[1], i}), 2);
            return sum.at(p) / std::sqrt(squares / static_cast<double>(sum.shape[2]) + 1e-5) * in[2].at({p[2]});
        });
        return host_tensors{normalised, sum};
    };
    const auto halves = [](const extents& shape) { return input_spec(shape, data_type::f16); };
    check_cases(
        {{"of floats", residual_rms_norm(), {input_spec({2, 3, 37}), input_spec({3, 37}), input_spec({37})}, reference},
         {"of halves",
          residual_rms_norm(),
          {halves({1, 1, 48}), halves({1, 1, 48}), halves({48})},
          reference,
          {1e-3, 0, 0}}});
}

TEST_CASE("a length or a position that does not fit fails the run") {
    attention attends("y", {"x", "x", "x", "n"});
    attends.extra_inputs = {"lengths"};
    const std::map<std::string, primitive> nodes{
        {"length 9", pack(attends)},
        {"position 9", pack(rotary_embedding("y", {"x", "table", "table", "n"}))},
        {"the length 9", pack(kv_cache("y", {"x", "x", "x", "x", "n"}))}};
    for (const auto& item : nodes) {
        const topology graph(input_layout("x", f32({1, 1, 1, 8})), input_layout("n", i32({1})),
                             data("table", f32({9, 4}), floats(36)), item.second);
        for (const kernel_style style : {kernel_style::cpu, kernel_style::gpu}) {
            const named_memories inputs{{"x", tensor(f32({1, 1, 1, 8}), floats(8))}, {"n", tensor(i32({1}), ints{9})}};
            check_fails([&] { run(graph, inputs, {.kernel_style = style}); }, {"node \"y\"", item.first});
        }
    }
}

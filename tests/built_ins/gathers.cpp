#include "movement_support.hpp"

using namespace clgraft;
using namespace test;
using namespace test::movement;

namespace {

/// The element at a place whose entries may be negative.
double looked_up(const host_tensor& x, extents place) {
    for (size_t axis = 0; axis < x.rank(); ++axis) {
        if (place[axis] < 0) place[axis] += x.shape[axis];
    }
    return x.at(place);
}

extents part(const extents& whole, size_t from, size_t to = max_rank) {
    return {whole.begin() + static_cast<ptrdiff_t>(from),
            whole.begin() + static_cast<ptrdiff_t>(std::min(to, whole.size()))};
}

extents operator+(extents first, const extents& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

int64_t index_at(const host_tensor& indices, const extents& place) { return static_cast<int64_t>(indices.at(place)); }

input_spec indices(const extents& shape, double low, double high, data_type type = data_type::i64) {
    return input_spec(shape, type).between(low, high);
}

table_case gather_case(const input_spec& x, const input_spec& picks, int64_t axis) {
    const auto reference = [=](const host_tensors& in) {
        const size_t a = from_start(axis, in[0].rank());
        const size_t end = a + in[1].rank();
        return tabulate(
            in[0].type, part(in[0].shape, 0, a) + in[1].shape + part(in[0].shape, a + 1), [&](const extents& p) {
                return looked_up(in[0], part(p, 0, a) + extents{index_at(in[1], part(p, a, end))} + part(p, end));
            });
    };
    return {title(fmt::format("gather {} along {}", to_string(picks.layout), axis), x),
            with<gather>([&](gather& g) { g.axis = axis; }),
            {x, picks},
            reference,
            exact};
}

table_case gather_elements_case(const input_spec& x, const input_spec& picks, int64_t axis) {
    const auto reference = [=](const host_tensors& in) {
        return tabulate(in[0].type, in[1].shape, [&](extents place) {
            place[from_start(axis, place.size())] = index_at(in[1], place);
            return looked_up(in[0], place);
        });
    };
    return {title(fmt::format("gather_elements {} along {}", to_string(picks.layout), axis), x),
            with<gather_elements>([&](gather_elements& g) { g.axis = axis; }),
            {x, picks},
            reference,
            exact};
}

table_case gather_nd_case(const input_spec& x, const input_spec& picks, size_t batch) {
    const auto reference = [=](const host_tensors& in) {
        const size_t lead = in[1].rank() - 1;
        const int64_t depth = in[1].shape.back();
        const extents shape = part(in[1].shape, 0, lead) + part(in[0].shape, batch + static_cast<size_t>(depth));
        return tabulate(in[0].type, shape, [&](const extents& place) {
            extents source = part(place, 0, batch);
            for (int64_t i = 0; i < depth; ++i) source.push_back(index_at(in[1], part(place, 0, lead) + extents{i}));
            return looked_up(in[0], source + part(place, lead));
        });
    };
    return {title(fmt::format("gather_nd {} after {}", to_string(picks.layout), batch), x),
            with<gather_nd>([&](gather_nd& g) { g.batch_dims = static_cast<int64_t>(batch); }),
            {x, picks},
            reference,
            exact};
}

} // namespace

TEST_CASE("the gathers", "[table]") {
    const input_spec x({4, 5, 6});
    std::vector<table_case> cases{
        gather_case(x, indices({2, 3}, -4, 3, data_type::i32), 0),
        gather_case(x, indices({7}, -5, 4), 1),
        gather_case(x, indices({3, 2}, -6, 5, data_type::i32).in_order({1, 0}), -1),
        gather_case(x.in_order({2, 0, 1}), indices({2, 3}, -4, 3).constant(), 0),
        gather_case(x.in_order({2, 0, 1}), indices({}, 1, 1), 1),
        gather_case(x.padded({1, 1, 1}, {0, 0, 2}), indices({3}, 0, 4), 1),
        gather_case(x, indices({}, -1, -1).constant(), 1),
        gather_case(x.in_order({1, 2, 0}), indices({1, 1}, 2, 2, data_type::i32).constant(), 2),
        gather_case(x, indices({0, 2}, 0, 0), 1),
        gather_case(input_spec({0, 3}), indices({2}, -1, 0), 1),
        gather_case(input_spec({50, 384}).constant(), indices({2, 33}, 0, 49), 0),
        gather_case(input_spec({3, 4999}), indices({4}, -3, 2), 0),
        gather_case(input_spec({3, 50}), indices({5000}, -50, 49), 1),
        gather_elements_case(x, indices({4, 5, 9}, -6, 5), 2),
        gather_elements_case(x, indices({3, 7, 4}, -5, 4, data_type::i32), 1),
        gather_elements_case(x.in_order({2, 0, 1}), indices({2, 5, 6}, -4, 3).constant(), -3),
        gather_elements_case(x.padded({0, 1, 1}, {1, 0, 0}), indices({4, 2, 1}, -5, 4), 1),
        gather_elements_case(x, indices({4, 0, 6}, 0, 0), 1),
        gather_elements_case(input_spec({9, 20, 30}), indices({9, 41, 30}, -20, 19), 1),
        gather_nd_case(x, indices({7, 3}, -4, 3), 0),
        gather_nd_case(x.in_order({1, 2, 0}), indices({2, 3, 2}, -4, 3, data_type::i32).constant(), 0),
        gather_nd_case(x, indices({4, 3, 1}, -5, 4), 1),
        gather_nd_case(x, indices({4, 5, 1}, -6, 5), 2),
        gather_nd_case(x, indices({2}, 0, 3), 0),
        gather_nd_case(x, indices({2, 0}, 0, 0), 0),
        gather_nd_case(x, indices({0, 2}, 0, 0), 0),
        gather_nd_case(input_spec(extents(8, 2)), indices({9, 8}, -2, 1), 0),
        gather_nd_case(input_spec({7, 9, 11}), indices({7, 300, 1}, -9, 8), 1),
    };
    for (const data_type type : all_types) {
        append(cases, {gather_case(input_spec({5, 35}, type), indices({9}, -5, 4), 0),
                       gather_elements_case(input_spec({3, 5}, type), indices({3, 9}, -5, 4), 1)});
    }
    check_cases(cases);
}

TEST_CASE("an index out of range fails the run of every gather", "[portable]") {
    const auto check = [](auto described, const expr_list& shape, int64_t bad, const program_options& options) {
        described.id = "lookup";
        described.input = {"x", "ids"};
        const layout of_ids(data_type::i64, shape);
        topology graph;
        graph.add(input_layout("x", f32({4, 5, 6})));
        graph.add(input_layout("ids", of_ids));
        graph.add(described);
        network net(shared_engine(), graph, options);
        named_memories inputs{{"x", tensor(f32({4, 5, 6}), floats(120, 7))}};
        std::vector<int64_t> ids(static_cast<size_t>(of_ids.count()), -4);
        ids[ids.size() / 2] = bad;
        inputs.emplace("ids", tensor(of_ids, ids));
        check_fails([&] { run(net, {"lookup"}, inputs).at("lookup").read<float>(); },
                    {"\"lookup\"", fmt::format("the index {} is outside", bad), "[4, 5, 6]"});
        ids[ids.size() / 2] = 3;
        inputs.at("ids").write(ids);
        const floats result = run(net, {"lookup"}, inputs).at("lookup").read<float>();
        CHECK(result == floats(result.size(), 7));
    };
    const auto along = [](auto described, int64_t axis) {
        described.axis = axis;
        return described;
    };
    for (const program_options& options :
         {program_options{.kernel_style = kernel_style::cpu}, {.kernel_style = kernel_style::gpu}, {.check = true}}) {
        for (const int64_t bad : {int64_t{6}, int64_t{-7}, int64_t{1} << 32, std::numeric_limits<int64_t>::min()}) {
            check(along(gather(), 0), {3, 7}, bad, options);
            check(along(gather(), 2), {301}, bad, options);
            check(along(gather_elements(), 1), {4, 9, 6}, bad, options);
            check(gather_nd(), {7, 2}, bad, options);
        }
    }
}

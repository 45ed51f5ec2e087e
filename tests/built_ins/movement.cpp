#include "table.hpp"

#include <fmt/ranges.h>

#include <cstring>
#include <random>

using namespace clgraft;
using namespace test;

namespace {

constexpr std::array all_types{data_type::f32, data_type::f16, data_type::i8,     data_type::u8,
                               data_type::i32, data_type::i64, data_type::boolean};

template <class Primitive, class Edit>
Primitive with(Edit edit) {
    Primitive node;
    edit(node);
    return node;
}

host_tensor tabulate(data_type type, const extents& shape, const std::function<double(const extents&)>& element) {
    host_tensor result(type, shape);
    for_each_place(shape, [&](const extents& place) { result.at(place) = element(place); });
    return result;
}

/// For each axis of the output, the place of the input that each of its places takes; -1 for the filler.
host_tensor picked(const host_tensor& x, const std::vector<extents>& sources, double filler = 0) {
    extents shape;
    for (const extents& axis : sources) shape.push_back(std::ssize(axis));
    return tabulate(x.type, shape, [&](extents place) {
        for (size_t axis = 0; axis < place.size(); ++axis)
            place[axis] = sources[axis][static_cast<size_t>(place[axis])];
        return std::count(place.begin(), place.end(), -1) != 0 ? filler : x.at(place);
    });
}

extents counting(int64_t count) {
    extents places(static_cast<size_t>(count));
    std::iota(places.begin(), places.end(), 0);
    return places;
}

std::string title(std::string_view what, const input_spec& x) {
    return fmt::format("{} of {}", what, to_string(x.layout));
}

table_case slice_case(const input_spec& x, extents axes, extents starts, extents ends, extents steps) {
    const auto node = with<slice>([&](slice& s) { s.axes = axes, s.starts = starts, s.ends = ends, s.steps = steps; });
    const auto reference = [=](const host_tensors& in) {
        std::vector<extents> sources;
        for (const int64_t size : in[0].shape) sources.push_back(counting(size));
        for (size_t i = 0; i < starts.size(); ++i) {
            extents& places =
                sources[axes.empty() ? i : (static_cast<size_t>(axes[i]) + sources.size()) % sources.size()];
            const int64_t step = steps.empty() ? 1 : steps[i];
            const int64_t from = starts[i] < 0 ? starts[i] + std::ssize(places) : starts[i];
            const int64_t to = ends[i] < 0 ? ends[i] + std::ssize(places) : ends[i];
            if (step < 0) std::reverse(places.begin(), places.end());
            std::erase_if(places, [&](int64_t p) { return step > 0 ? p < from || p >= to : p > from || p <= to; });
            const int64_t first = places.empty() ? 0 : places.front();
            std::erase_if(places, [&](int64_t p) { return (p - first) % step != 0; });
        }
        return picked(in[0], sources);
    };
    return {title(fmt::format("slice {} {} {} {}", axes, starts, ends, steps), x), node, {x}, reference, exact};
}

/// Walks outwards from the ends, one element at a time.
extents padded_places(int64_t size, int64_t begin, int64_t end, const std::string& mode) {
    extents kept = counting(size);
    std::erase_if(kept, [&](int64_t p) { return p < -begin || p - size >= end; });
    const int64_t last = std::ssize(kept) - 1;
    const auto margin = [&](int64_t at, int64_t direction, int64_t count) {
        extents places;
        while (std::ssize(places) < count) {
            if (mode == "reflect" && (at + direction < 0 || at + direction > last)) direction = -direction;
            if (mode == "reflect" && last > 0) at += direction;
            if (mode == "wrap") at = (at + direction + last + 1) % (last + 1);
            places.push_back(mode == "constant" ? -1 : kept.at(static_cast<size_t>(at)));
        }
        return places;
    };
    const extents before = margin(0, -1, begin);
    const extents after = margin(last, 1, end);
    kept.insert(kept.begin(), before.rbegin(), before.rend());
    kept.insert(kept.end(), after.begin(), after.end());
    kept.resize(static_cast<size_t>(size + begin + end));
    return kept;
}

table_case pad_case(std::vector<input_spec> inputs, const std::string& mode, extents begins, extents ends) {
    const auto node = with<pad>([&](pad& p) { p.mode = mode, p.pads_begin = begins, p.pads_end = ends, p.value = 1; });
    const auto reference = [=](const host_tensors& in) {
        std::vector<extents> sources;
        for (size_t i = 0; i < in[0].rank(); ++i)
            sources.push_back(padded_places(in[0].shape[i], begins[i], ends.empty() ? 0 : ends[i], mode));
        return picked(in[0], sources, in.size() > 1 ? in[1].values.at(0) : 1);
    };
    return {title(fmt::format("pad {} {} {}", mode, begins, ends), inputs[0]), node, inputs, reference, exact};
}

/// The input repeated up to this shape, which may have more axes.
host_tensor repeated(const host_tensor& x, const extents& shape) {
    return tabulate(x.type, shape, [&](const extents& place) {
        extents source(place.end() - std::ssize(x.shape), place.end());
        for (size_t axis = 0; axis < x.rank(); ++axis) source[axis] %= x.shape[axis];
        return x.at(source);
    });
}

table_case tile_case(const input_spec& x, const extents& repeats) {
    extents shape = x.layout.dims();
    for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] *= repeats[axis];
    return {title(fmt::format("tile {}", repeats), x),
            with<tile>([&](tile& t) { t.repeats = repeats; }),
            {x},
            [=](const host_tensors& in) { return repeated(in[0], shape); },
            exact};
}

table_case broadcast_case(const input_spec& x, const extents& asked, const extents& shape) {
    return {title(fmt::format("broadcast {}", asked), x),
            with<broadcast>([&](broadcast& b) { b.shape = asked; }),
            {x},
            [=](const host_tensors& in) { return repeated(in[0], shape); },
            exact};
}

size_t from_start(int64_t axis, size_t rank) { return static_cast<size_t>(axis) + (axis < 0 ? rank : 0); }

table_case concatenation_case(const std::vector<input_spec>& parts, int64_t axis) {
    const auto reference = [=](const host_tensors& in) {
        const size_t along = from_start(axis, in[0].rank());
        extents shape = in[0].shape;
        for (size_t i = 1; i < in.size(); ++i) shape[along] += in[i].shape[along];
        return tabulate(in[0].type, shape, [&](extents place) {
            size_t part = 0;
            while (place[along] >= in[part].shape[along]) place[along] -= in[part++].shape[along];
            return in[part].at(place);
        });
    };
    return {title(fmt::format("concatenation of {} along {}, the first", parts.size(), axis), parts[0]),
            with<concatenation>([&](concatenation& c) { c.axis = axis; }), parts, reference, exact};
}

/// The element at a place whose entries may be negative, or out of range.
double looked_up(const host_tensor& x, extents place) {
    for (size_t axis = 0; axis < x.rank(); ++axis) {
        if (place[axis] < -x.shape[axis] || place[axis] >= x.shape[axis]) return is_floating(x.type) ? NAN : 0;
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

table_case triangle_case(const input_spec& x, bool upper, int64_t diagonal) {
    const auto reference = [=](const host_tensors& in) {
        return tabulate(in[0].type, in[0].shape, [&](const extents& place) {
            const int64_t above = place.back() - place[place.size() - 2];
            return (upper ? above >= diagonal : above <= diagonal) ? in[0].at(place) : 0;
        });
    };
    return {title(fmt::format("triangle {} {}", upper, diagonal), x),
            with<triangle>([&](triangle& t) { t.upper = upper, t.diagonal = diagonal; }),
            {x},
            reference,
            exact};
}

table_case permute_case(const input_spec& x, const extents& axes) {
    const auto reference = [=](const host_tensors& in) {
        std::vector<size_t> from;
        for (size_t i = 0; i < in[0].rank(); ++i)
            from.push_back(axes.empty() ? in[0].rank() - 1 - i : from_start(axes[i], axes.size()));
        extents shape;
        for (const size_t axis : from) shape.push_back(in[0].shape[axis]);
        return tabulate(in[0].type, shape, [&](const extents& place) {
            extents source(place.size());
            for (size_t i = 0; i < place.size(); ++i) source[from[i]] = place[i];
            return in[0].at(source);
        });
    };
    return {title(fmt::format("permute {}", axes), x),
            with<permute>([&](permute& p) { p.axes = axes; }),
            {x},
            reference,
            exact};
}

table_case reshape_case(const input_spec& x, const expr_list& asked, const extents& shape) {
    const auto reference = [=](const host_tensors& in) {
        host_tensor result = in[0];
        result.shape = shape;
        return result;
    };
    return {title("reshape " + to_string(asked), x),
            with<reshape>([&](reshape& r) { r.shape = asked; }),
            {x},
            reference,
            exact};
}

void append(std::vector<table_case>& cases, std::initializer_list<table_case> more) { cases.insert(cases.end(), more); }

/// A graph of the node "y" on the inputs "x0", "x1" and so on.
template <class Primitive>
topology graph_of(Primitive node, const std::vector<layout>& inputs) {
    topology graph;
    node.id = "y";
    for (const layout& described : inputs) {
        node.input.push_back(fmt::format("x{}", node.input.size()));
        graph.add(input_layout(node.input.back(), described));
    }
    graph.add(node);
    return graph;
}

template <class Primitive>
void check_refused_at_y(const Primitive& node, const std::vector<layout>& inputs, const std::string& words) {
    check_fails([&] { program(shared_engine(), graph_of(node, inputs)); }, {"\"y\"", words});
}

} // namespace

TEST_CASE("slice, tile, broadcast and pad", "[table]") {
    const input_spec image({2, 3, 5, 7});
    const input_spec deep({2, 2, 2, 2, 2, 2, 2, 3});
    std::vector<table_case> cases{
        slice_case(image, {}, {1, -2}, {2, 99}, {}),
        slice_case(image.channels_last(), {-1, 1}, {1, 1}, {-1, 3}, {2, 1}),
        slice_case(image.padded({0, 1, 2, 1}, {1, 0, 0, 3}), {3, 2}, {-1, INT64_MAX}, {INT64_MIN, 0}, {-3, -1}),
        slice_case(image, {2, 3}, {0, 5}, {INT64_MAX, -99}, {INT64_MAX, INT64_MIN}),
        slice_case(image, {1}, {2}, {1}, {}),
        slice_case(image, {1}, {-9}, {-20}, {-1}),
        slice_case(image.channels_last(), {1}, {0}, {3}, {}),
        slice_case(image.constant(), {3}, {6}, {-8}, {-1}),
        slice_case(input_spec({0, 4}), {1, 0}, {1, 0}, {3, 1}, {1, -1}),
        slice_case(deep, {0, 2, 4, 6}, {1, 1, 1, 1}, {-3, -3, -3, -3}, {-1, -1, -1, -1}),
        slice_case(input_spec({3, 9001}), {1}, {3}, {-2}, {}),
        slice_case(input_spec({7, 301, 6}), {2, 1}, {1, 2}, {4, 299}, {}),
        tile_case(image, {2, 1, 1, 3}),
        tile_case(image.channels_last(), {1, 2, 2, 1}),
        tile_case(input_spec({3, 1}), {2, 37}),
        tile_case(input_spec({5}), {2000}),
        tile_case(image, {1, 0, 2, 1}),
        tile_case(input_spec(extents{}), {}),
        tile_case(input_spec(extents(8, 2)), extents(8, 2)),
        broadcast_case(input_spec({3, 1}), {2, 1, 6}, {2, 3, 6}),
        broadcast_case(input_spec({2, 3, 1, 1}).channels_last(), {5, 4}, {2, 3, 5, 4}),
        broadcast_case(input_spec({3, 4}).in_order({1, 0}), {2, 1, 1}, {2, 3, 4}),
        broadcast_case(input_spec({3, 4}).padded({1, 1}, {0, 2}), {1, 1, 4}, {1, 3, 4}),
        broadcast_case(input_spec(extents{}), {3, 4099}, {3, 4099}),
        broadcast_case(input_spec({1, 3}), {0, 1}, {0, 3}),
        pad_case({image, input_spec(extents{})}, "constant", {0, 0, 1, 2}, {1, 0, 0, 1}),
        pad_case({image, input_spec({1}).padded({2}, {1}).constant()}, "constant", {0, 1, 0, 0}, {}),
        pad_case({input_spec({0, 3})}, "constant", {1, 0}, {1, 2}),
        pad_case({input_spec({2, 3})}, "constant", {0, 5}, {0, -4}),
        pad_case({input_spec({2, 3})}, "constant", {-3, 0}, {2, 0}),
    };
    for (const std::string mode : {"constant", "edge", "reflect", "wrap"}) {
        append(cases, {pad_case({image}, mode, {1, 0, 2, 1}, {0, 0, 1, 3}),
                       pad_case({image.channels_last()}, mode, {0, 0, 1, 2}, {0, 0, 2, 1}),
                       pad_case({image.padded({0, 0, 1, 1}, {0, 1, 0, 2})}, mode, {0, -1, 2, -2}, {0, 1, -1, 3}),
                       pad_case({input_spec({1, 3})}, mode, {2, 11}, {1, 8}),
                       pad_case({input_spec({4, 3})}, mode, {0, 0}, {0, 3}),
                       pad_case({input_spec({2, 5000})}, mode, {1, 4200}, {0, 70})});
    }
    for (const data_type type : all_types) {
        append(cases, {slice_case(input_spec({5, 67}, type), {1}, {1}, {66}, {}),
                       pad_case({input_spec({3, 5}, type)}, "constant", {1, 2}, {0, 1})});
    }
    check_cases(cases);
}

TEST_CASE("concatenation", "[table]") {
    const auto image = [](int64_t channels) { return input_spec({2, channels, 3, 5}); };
    std::vector<input_spec> many;
    for (int64_t i = 0; i < 37; ++i) many.emplace_back(extents{2, i % 4});
    std::vector<table_case> cases{
        concatenation_case({image(3), image(1), image(4)}, 1),
        concatenation_case({image(3).channels_last(), image(6).channels_last()}, -3),
        concatenation_case({image(2), image(5).channels_last(), image(3).constant()}, 1),
        concatenation_case({image(2).padded({0, 0, 1, 1}, {0, 0, 1, 1}), image(2)}, 3),
        concatenation_case({image(2), image(2).constant()}, 0),
        concatenation_case({image(0), image(2), image(0)}, 1),
        concatenation_case({image(0), image(0)}, 1),
        concatenation_case({image(0), image(0)}, 2),
        concatenation_case({image(2)}, 2),
        concatenation_case({input_spec({2, 4500}), input_spec({2, 3}), input_spec({2, 5001})}, 1),
        concatenation_case({input_spec({3001, 1}), input_spec({3001, 2})}, 1),
        concatenation_case(many, 1),
    };
    for (const data_type type : all_types)
        cases.push_back(concatenation_case({input_spec({3, 35}, type), input_spec({3, 2}, type)}, 1));
    check_cases(cases);
}

TEST_CASE("the gathers", "[table]") {
    const input_spec x({4, 5, 6});
    const input_spec far = input_spec({6}, data_type::i64).with_values({0x1p32, -0x1p32 + 1, -0x1p63, 0x1p62, 4, -5});
    std::vector<table_case> cases{
        gather_case(x, indices({2, 3}, -4, 3, data_type::i32), 0),
        gather_case(x, indices({7}, -9, 9), 1),
        gather_case(x, far, 0),
        gather_case(x, far, 2),
        gather_case(x, indices({3, 2}, -8, 8, data_type::i32).in_order({1, 0}), -1),
        gather_case(x.in_order({2, 0, 1}), indices({2, 3}, -4, 3).constant(), 0),
        gather_case(x.in_order({2, 0, 1}), indices({}, 1, 1), 1),
        gather_case(x.padded({1, 1, 1}, {0, 0, 2}), indices({3}, 0, 4), 1),
        gather_case(x, indices({}, -1, -1).constant(), 1),
        gather_case(x.in_order({1, 2, 0}), indices({1, 1}, 2, 2, data_type::i32).constant(), 2),
        gather_case(x, indices({0, 2}, 0, 0), 1),
        gather_case(input_spec({0, 3}), indices({2}, -1, 0), 0),
        gather_case(input_spec({50, 384}).constant(), indices({2, 33}, 0, 49), 0),
        gather_case(input_spec({3, 4999}), indices({4}, -3, 2), 0),
        gather_case(input_spec({3, 50}), indices({5000}, -50, 49), 1),
        gather_elements_case(x, indices({4, 5, 9}, -8, 8), 2),
        gather_elements_case(x, indices({3, 7, 4}, -5, 5, data_type::i32), 1),
        gather_elements_case(x.in_order({2, 0, 1}), indices({2, 5, 6}, -4, 3).constant(), -3),
        gather_elements_case(x.padded({0, 1, 1}, {1, 0, 0}), indices({4, 2, 1}, -5, 4), 1),
        gather_elements_case(x, indices({4, 0, 6}, 0, 0), 1),
        gather_elements_case(input_spec({9, 20, 30}), indices({9, 41, 30}, -20, 19), 1),
        gather_nd_case(x, indices({7, 3}, -5, 4), 0),
        gather_nd_case(x.in_order({1, 2, 0}), indices({2, 3, 2}, -4, 3, data_type::i32).constant(), 0),
        gather_nd_case(x, indices({4, 3, 1}, -6, 6), 1),
        gather_nd_case(x, indices({4, 5, 1}, -6, 5), 2),
        gather_nd_case(x, indices({2}, 0, 3), 0),
        gather_nd_case(x, indices({2, 0}, 0, 0), 0),
        gather_nd_case(x, indices({0, 2}, 0, 0), 0),
        gather_nd_case(input_spec(extents(8, 2)), indices({9, 8}, -2, 1), 0),
        gather_nd_case(input_spec({7, 9, 11}), indices({7, 300, 1}, -9, 8), 1),
    };
    for (const data_type type : all_types) {
        append(cases, {gather_case(input_spec({5, 35}, type), indices({9}, -7, 7), 0),
                       gather_elements_case(input_spec({3, 5}, type), indices({3, 9}, -7, 7), 1)});
    }
    check_cases(cases);
}

TEST_CASE("reshape, permute and triangle", "[table]") {
    const input_spec image({2, 3, 5, 7});
    std::vector<table_case> cases{
        reshape_case(image, {"dim(0, 0)", -1}, {2, 105}),
        reshape_case(image.channels_last(), {2, 3, -1}, {2, 3, 35}),
        reshape_case(image.channels_last(), {6, 35}, {6, 35}),
        reshape_case(image.constant(), {-1}, {210}),
        reshape_case(input_spec({1, 1}), {}, {}),
        reshape_case(input_spec({0, 4}), {2, -1}, {2, 0}),
        permute_case(image, {}),
        permute_case(image.channels_last(), {0, 2, -1, 1}),
        permute_case(input_spec({0, 9}), {}),
        permute_case(input_spec({2, 11, 3, 19}), {0, 3, 2, 1}),
        permute_case(input_spec({2, 11, 3, 19}).padded({0, 1, 0, 2}, {1, 0, 1, 1}), {2, 3, 0, 1}),
        permute_case(input_spec({3, 45}), {}),
        permute_case(input_spec({34, 40}), {}),
        permute_case(input_spec({2, 131, 70}), {0, 2, 1}),
        permute_case(input_spec({128, 64}), {}),
        triangle_case(image, true, 0),
        triangle_case(image.channels_last(), false, -2),
        triangle_case(input_spec({5, 3}).between(-HUGE_VAL, HUGE_VAL), true, 1),
        triangle_case(input_spec({5, 3}), true, INT64_MIN),
        triangle_case(input_spec({5, 3}), true, INT64_MAX),
        triangle_case(input_spec({5, 3}), false, INT64_MIN),
        triangle_case(input_spec({5, 0}), false, 0),
    };
    for (const data_type type : all_types)
        append(cases, {permute_case(input_spec({19, 37}, type), {}), triangle_case(input_spec({5, 3}, type), true, 1)});

    // More inputs lie across the output than are turned in tiles, beside one that does not and one that is broadcast.
    const input_spec across = input_spec({2, 13, 41}, data_type::i32).in_order({0, 2, 1});
    const auto sum = [](const host_tensors& in) {
        return tabulate(data_type::i32, in[0].shape, [&](const extents& p) {
            return in[0].at(p) + 2 * in[1].at(p) + 3 * in[2].at(p) + 4 * in[3].at(p) + 5 * in[4].at(p) +
                   in[5].at({p[1], 0});
        });
    };
    cases.emplace_back("a sum across orders", elementwise({}, {}, "x0 + 2 * x1 + 3 * x2 + 4 * x3 + 5 * x4 + x5"),
                       std::vector{across.in_order({}), across, across.padded({0, 1, 2}, {0, 3, 0}), across, across,
                                   input_spec({13, 1}, data_type::i32)},
                       sum, exact);
    cases.back().is_small = true;
    check_cases(cases);
}

TEST_CASE("moving an element keeps its bits, those of every NaN too") {
    const data_type type = GENERATE(data_type::f16, data_type::f32, data_type::i64);
    const layout described(type, {33, 250});
    std::vector<uint16_t> words(described.bytes() / 2);
    std::mt19937 random(1);
    for (uint16_t& word : words) word = static_cast<uint16_t>(random() | (random() % 2 == 0 ? 0x7f80U : 0x7c00U));
    const memory x = memory::allocate(shared_engine(), described);
    x.write_bytes(words.data(), described.bytes());

    topology graph;
    graph.add(input_layout("x", described));
    const auto add = [&](auto node, const std::string& id, const std::vector<std::string>& inputs) {
        node.id = id;
        node.input = inputs;
        graph.add(node);
    };
    add(permute(), "turned", {"x"});
    graph.add(reorder("dense", "turned", layout::unshaped(type)));
    add(with<pad>([](pad& p) { p.pads_begin = {1, 0}; }), "padded", {"dense"});
    add(concatenation(), "twice", {"padded", "padded"});
    add(with<slice>([](slice& s) { s.starts = {252}, s.ends = {502}; }), "second", {"twice"});
    add(permute(), "y", {"second"});
    const kernel_style style = GENERATE(kernel_style::cpu, kernel_style::gpu);
    CHECK(run(graph, {{"x", x}}, {.kernel_style = style}).at("y").read_bytes() == x.read_bytes());
}

TEST_CASE("what changes nothing launches nothing, and the rest keeps its input's order") {
    const layout nhwc(data_type::f32, {2, 4, 5, 6}, format::byxf);
    const auto launches_of = [&](auto node, size_t inputs = 1) {
        topology graph = graph_of(node, std::vector(inputs, nhwc));
        // Channels-last, and only so, this reshape is a view.
        permute last("last", {"y"});
        last.axes = {0, 2, 3, 1};
        reshape flat("flat", {"last"});
        flat.shape = {-1};
        graph.add(last, flat, elementwise("z", {"flat"}, "x0 + 1"));
        network net(shared_engine(), graph, {.fusion = false});
        for (size_t i = 0; i < inputs; ++i)
            net.set_input_data(fmt::format("x{}", i), memory::allocate(shared_engine(), nhwc));
        return launches(net) - 1;
    };
    CHECK(launches_of(with<slice>([](slice& s) { s.starts = {0, -4}, s.ends = {2, 9}; })) == 0);
    CHECK(launches_of(pad()) == 0);
    CHECK(launches_of(with<broadcast>([](broadcast& b) { b.shape = {5, 1}; })) == 0);
    CHECK(launches_of(with<tile>([](tile& t) { t.repeats = {1, 1, 1, 1}; })) == 0);
    CHECK(launches_of(with<resample>([](resample& r) { r.scales = {1, 1, 1, 1}; })) == 0);
    CHECK(launches_of(with<slice>([](slice& s) { s.starts = {0, 1}, s.ends = {2, 3}; })) == 1);
    CHECK(launches_of(with<pad>([](pad& p) { p.pads_end = {0, 0, 1, 1}; })) == 1);
    CHECK(launches_of(with<concatenation>([](concatenation& c) { c.axis = 1; }), 2) == 1);
    CHECK(launches_of(with<resample>([](resample& r) { r.scales = {1, 1, 2, 2}; })) == 2);
}

TEST_CASE("a new sequence length soon compiles nothing") {
    topology graph(input_layout("ids", {data_type::i64, {2, "N"}}),
                   data("table", f32({128, 24}), random_floats(128 * 24)));
    slice positions("positions", {"table"});
    positions.starts = {0};
    positions.ends = {"N"};
    broadcast both("both", {"positions"});
    both.shape = {2, 1, 1};
    concatenation joined("joined", {"tokens", "both"});
    joined.axis = 2;
    pad shifted("shifted", {"joined"});
    shifted.pads_begin = {0, 1, 0};
    permute turned("turned", {"masked"});
    turned.axes = {0, 2, 1};
    graph.add(gather("tokens", {"table", "ids"}), positions, both, joined, shifted, triangle("masked", {"shifted"}),
              turned);

    const engine fresh(engine_config{.disk_cache = false});
    network net(fresh, graph, {.kernel_style = GENERATE(kernel_style::cpu, kernel_style::gpu)});
    const auto prepare = [&](int64_t length) {
        net.set_input_data("ids", memory::allocate(fresh, {data_type::i64, {2, length}}));
        net.prepare();
        return fresh.get_cache_stats().compiles;
    };
    for (const int64_t length : {16, 1, 2}) prepare(length);
    const uint64_t programs = prepare(128);
    for (int64_t length = 1; length <= 128; ++length) CHECK(prepare(length) == programs);
}

TEST_CASE("fields that do not fit the inputs are refused") {
    const layout x = f32({2, 3});
    check_refused_at_y(with<reshape>([](reshape& r) { r.shape = {4, -1}; }), {x}, "6 elements of [2, 3] do not divide");
    check_refused_at_y(with<reshape>([](reshape& r) { r.shape = {-1, -1}; }), {x}, "beside one -1");
    check_refused_at_y(with<reshape>([](reshape& r) { r.shape = {7}; }), {x}, "has 7 elements");
    check_refused_at_y(with<permute>([](permute& p) { p.axes = {0, -2}; }), {x}, "each axis of [2, 3] once");
    check_refused_at_y(concatenation(), {x, f32({2, 4})}, "input 1 is f32[2, 4]");
    check_refused_at_y(concatenation(), {x, i32({2, 3})}, "input 1 is i32[2, 3]");
    check_refused_at_y(with<slice>([](slice& s) { s.starts = {0}; }), {x}, "1 starts, but 0 ends");
    check_refused_at_y(with<slice>([](slice& s) { s.starts = s.ends = {0}, s.steps = {0}; }), {x}, "is zero");
    check_refused_at_y(with<slice>([](slice& s) { s.starts = s.ends = {0, 0}, s.axes = {1, -1}; }), {x}, "given twice");
    check_refused_at_y(with<broadcast>([](broadcast& b) { b.shape = {2}; }), {x}, "do not broadcast");
    check_refused_at_y(with<tile>([](tile& t) { t.repeats = {1}; }), {x}, "each of the 2 axes");
    check_refused_at_y(with<tile>([](tile& t) { t.repeats = {1, INT64_MAX}; }), {x}, "overflows");
    check_refused_at_y(with<pad>([](pad& p) { p.mode = "mirror"; }), {x}, "\"reflect\"");
    check_refused_at_y(with<pad>([](pad& p) { p.pads_end = {0, -4}; }), {x}, "remove more than the 3");
    check_refused_at_y(with<pad>([](pad& p) {
                           p.pads_end = {1, 0}, p.mode = "edge";
                       }),
                       {f32({0, 3})}, "axis 0 has none");
    check_refused_at_y(with<pad>([](pad& p) { p.value = 0.5; }), {i32({2})}, "cannot hold");
    check_refused_at_y(pad(), {x, i32({})}, "must be one f32");
    check_refused_at_y(triangle(), {f32({3})}, "rank 2 or more");
    check_refused_at_y(gather(), {x, x}, "i32 or i64");
    check_refused_at_y(gather_elements(), {x, i32({1, 4})}, "no larger");
    check_refused_at_y(gather_nd(), {x, i32({3})}, "at most 2 axes");
    check_refused_at_y(with<gather_nd>([](gather_nd& g) { g.batch_dims = 1; }), {x, i32({3, 1})}, "first 1 axes");
    check_refused_at_y(with<gather_nd>([](gather_nd& g) { g.batch_dims = -1; }), {x, i32({3, 1})}, "batch_dims is -1");

    const auto check_index = [&](const auto& node, const std::string& words) {
        const topology graph(input_layout("x", x), data("i", i32({1, 2}), ints{-2, 3}), node);
        check_fails([&] { program(shared_engine(), graph); }, {"\"y\"", words});
    };
    check_index(gather("y", {"x", "i"}), "the index 3 is outside axis 0 of [2, 3]");
    check_index(gather_elements("y", {"x", "i"}), "the index 3 is outside axis 0");
    check_index(gather_nd("y", {"x", "i"}), "the index 3 is outside axis 1");
}

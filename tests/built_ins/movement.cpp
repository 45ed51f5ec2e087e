#include "movement_support.hpp"

using namespace clgraft;
using namespace test;
using namespace test::movement;

namespace {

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

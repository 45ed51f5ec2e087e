#include "linear/winograd.hpp"

#include "linear/product.hpp"

namespace clgraft::primitives {
namespace {

constexpr int64_t points = 36;
constexpr int64_t lanes = 16;

dim tile_count(const checked_convolution& wanted) {
    return wanted.images * ceil_div(wanted.axes[1].output, 4) * ceil_div(wanted.axes[2].output, 4);
}

unit_kernel stage(lowering& builder, const std::string& name) {
    unit_kernel kernel(builder, "winograd.cl", "unit_winograd");
    kernel.define(name, 1);
    return kernel;
}

/// All that follows from the filters alone. winograd.cl describes these.
struct prepared_filters {
    value_id packed;
    value_id taps;
    value_id uneven;
    value_id scales;
};

prepared_filters prepare_filters(lowering& builder, const checked_convolution& wanted) {
    const int64_t channels = wanted.channels;
    const int64_t vectors = wanted.filter_count / lanes;
    unit_kernel widen = stage(builder, "WIDEN");
    widen.input("W", builder.arrange(wanted.filters, {}, data_type::f32));
    widen.output("U", {data_type::f32, {points, vectors, channels, lanes}});
    widen.output("TAPS", {data_type::f32, {9, vectors, channels, lanes}}).ints({wanted.filter_count, channels});
    const value_list matrices = widen.launch(share_count(builder, vectors * channels, 400), 1);

    unit_kernel weigh = stage(builder, "WEIGH");
    weigh.input("TAPS", matrices[1]).output("UNEVEN", {data_type::u8, {vectors}});
    const value_list weighed =
        weigh.output("SCALES", {data_type::f32, {channels}}).ints({vectors, channels}).launch(1, 1);
    return {matrices[0], matrices[1], weighed[0], weighed[1]};
}

} // namespace

bool suits_winograd(const lowering& builder, const checked_convolution& wanted) {
    const auto is_plain = [](const window_axis& axis) {
        return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
    };
    return is_cpu(builder) && !narrows_products(builder) && wanted.output.rank() == 4 && wanted.groups == 1 &&
           is_plain(wanted.axes[1]) && is_plain(wanted.axes[2]) && wanted.channels % lanes == 0 &&
           wanted.filter_count % lanes == 0;
}

bool gains_by_winograd(const checked_convolution& wanted) {
    // The transformed filters are four times as large, so with few tiles the time goes into fetching them.
    const dim pixels = wanted.output.count() / wanted.filter_count;
    return wanted.channels >= 32 && wanted.filter_count >= 32 && tile_count(wanted) >= 12 &&
           pixels >= 8 * tile_count(wanted);
}

value_id convolve_by_winograd(lowering& builder, const checked_convolution& wanted) {
    const window_axis& y = wanted.axes[1];
    const window_axis& x = wanted.axes[2];
    const dim tiles = tile_count(wanted);
    const int64_t channels = wanted.channels;
    const int64_t filters = wanted.filter_count;
    const std::initializer_list<dim> tiling{tiles, ceil_div(y.output, 4), ceil_div(x.output, 4)};

    const prepared_filters weights = prepare_filters(builder, wanted);
    const value_id input = builder.arrange(wanted.input, channels_last(4), data_type::f32);

    // An odd number of cache lines between the matrices keeps them from all meeting in one set of the cache.
    const auto matrix_layout = [&](int64_t columns) {
        return tensor_layout(data_type::f32, {points, (tiles * columns / lanes / 2 * 2 + 1) * lanes});
    };
    const auto pitch = [&](int64_t columns) { return matrix_layout(columns).shape.back(); };
    unit_kernel spread = stage(builder, "SPREAD");
    spread.input("X", input).input("SCALES", weights.scales).output("V", matrix_layout(channels));
    spread.writes_only(points * tiles * channels).output("UNEVEN", {data_type::u8, {tiles}});
    spread.ints(tiling)
        .ints({y.input, x.input, channels})
        .longs({pitch(channels) / lanes})
        .ints({y.pad_begin, x.pad_begin});
    const value_list tiled = spread.launch(share_count(builder, tiles, channels * 20), 1);

    product each{
        tiles,  filters, channels, {tiled[0], {}, channels, 1}, {weights.packed, {}}, {}, matrix_layout(filters),
        filters};
    for (size_t point = 0; point < points; ++point) {
        const auto index = static_cast<int64_t>(point);
        each.a.offsets.push_back(index * pitch(channels));
        each.b.offsets.push_back(index * filters * channels);
        each.batch.push_back({point, point, index * pitch(filters)});
    }

    unit_kernel narrow = stage(builder, "NARROW");
    narrow.input("M", multiply_packed(builder, each)).input("TILES", tiled[1]).input("FILTERS", weights.uneven);
    narrow.input("X", input).input("ZEROS", add_zeros(builder, data_type::f32, {channels}));
    narrow.input("TAPS", weights.taps).hooked_output("Y", wanted.output);
    narrow.ints(tiling).ints({y.output, x.output, filters}).longs({pitch(filters) / lanes});
    narrow.ints({y.input, x.input, channels, y.pad_begin, x.pad_begin});
    return narrow.launch(share_count(builder, tiles, filters * 20), 1).front();
}

} // namespace clgraft::primitives

#include "linear/winograd.hpp"

#include "linear/product.hpp"

namespace clgraft::primitives {
namespace {

constexpr int64_t points = 36;
constexpr int64_t lanes = 16;

int64_t tile_count(const checked_convolution& wanted) {
    return wanted.images * ceil_div(wanted.axes[1].output, 4) * ceil_div(wanted.axes[2].output, 4);
}

unit_kernel stage(lowering& builder, int64_t number) {
    unit_kernel kernel(builder, "winograd.cl", "unit_winograd");
    kernel.define("STAGE", number);
    return kernel;
}

} // namespace

bool suits_winograd(const lowering& builder, const checked_convolution& wanted) {
    const auto is_plain = [](const window_axis& axis) {
        return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
    };
    return is_cpu(builder) && wanted.output.rank() == 4 && wanted.groups == 1 && is_plain(wanted.axes[1]) &&
           is_plain(wanted.axes[2]) && wanted.channels % lanes == 0 && wanted.filter_count % lanes == 0;
}

bool gains_by_winograd(const checked_convolution& wanted) {
    // The transformed filters are four times as large, so with few tiles the time goes into fetching them.
    const int64_t pixels = wanted.output.count() / wanted.filter_count;
    return wanted.channels >= 32 && wanted.filter_count >= 32 && tile_count(wanted) >= 12 &&
           pixels >= 8 * tile_count(wanted);
}

value_id convolve_by_winograd(lowering& builder, const checked_convolution& wanted) {
    const window_axis& y = wanted.axes[1];
    const window_axis& x = wanted.axes[2];
    const int64_t tiles = tile_count(wanted);
    const int64_t channels = wanted.channels;
    const int64_t filters = wanted.filter_count;
    const std::initializer_list<int64_t> tiling{tiles, ceil_div(y.output, 4), ceil_div(x.output, 4)};

    unit_kernel widen = stage(builder, 0);
    widen.input("W", builder.arrange(wanted.filters, {}, data_type::f32));
    widen.output("U", {data_type::f32, {points, filters / lanes, channels, lanes}}).ints({filters, channels});
    const value_id packed = widen.launch({share_count(builder, filters / lanes * channels, 400)}, {1}).front();

    // An odd number of cache lines between the matrices keeps them from all meeting in one set of the cache.
    const auto matrix_layout = [&](int64_t columns) {
        return layout(data_type::f32, {points, (tiles * columns / lanes | 1) * lanes});
    };
    const auto pitch = [&](int64_t columns) { return matrix_layout(columns).shape.back().value(); };
    unit_kernel spread = stage(builder, 1);
    spread.input("X", builder.arrange(wanted.input, channels_last(4), data_type::f32))
        .output("V", matrix_layout(channels));
    spread.ints(tiling)
        .ints({y.input, x.input, channels})
        .longs({pitch(channels) / lanes})
        .ints({y.pad_begin, x.pad_begin});
    const value_id inputs = spread.launch({share_count(builder, tiles, channels * 20)}, {1}).front();

    product each{tiles,  filters, channels, {inputs, {}, channels, 1}, {packed, {}}, {}, matrix_layout(filters),
                 filters};
    for (size_t point = 0; point < points; ++point) {
        const auto index = static_cast<int64_t>(point);
        each.a.offsets.push_back(index * pitch(channels));
        each.b.offsets.push_back(index * filters * channels);
        each.batch.push_back({point, point, index * pitch(filters)});
    }

    unit_kernel narrow = stage(builder, 2);
    narrow.input("M", multiply_packed(builder, each)).hooked_output("Y", wanted.output);
    narrow.ints(tiling).ints({y.output, x.output, filters}).longs({pitch(filters) / lanes});
    return narrow.launch({share_count(builder, tiles, filters * 20)}, {1}).front();
}

} // namespace clgraft::primitives

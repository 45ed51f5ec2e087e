// Resampling is separable, so it goes one axis at a time. The host works out where each place comes from, in double
// precision, and the kernels only follow its tables.
#include "movement/shares.hpp"

namespace clgraft::primitives {
namespace {

// Each is in the order of its names below.
enum class filter { nearest, linear, cubic };
enum class coordinates { half_pixel, symmetric, pytorch, align_corners, asymmetric, half_pixel_for_nn, crop };
enum class rounding { prefer_floor, prefer_ceil, floor, ceil };

/// From here on, a float no longer holds halves.
constexpr double float_limit = 0x1p23;

/// A scale or a region's end is usually a float that stands for a decimal, as in 10 * 0.7f. Rounding to float gives
/// what was meant.
double as_meant(double scaled) {
    return scaled < float_limit ? static_cast<double>(static_cast<float>(scaled)) : scaled;
}

struct resampled_axis {
    size_t index = 0;
    int64_t length = 0;
    int64_t new_length = 0;
    /// Unset where it is the ratio of the lengths, which is then kept exact.
    std::optional<double> given_scale;
    double region_start = 0;
    double region_end = 1;

    double scale() const { return given_scale.value_or(static_cast<double>(new_length) / static_cast<double>(length)); }
    bool is_unchanged() const { return length == new_length && scale() == 1 && region_start == 0 && region_end == 1; }
};

struct resample_modes {
    explicit resample_modes(const resample& described)
        : kind(static_cast<filter>(position_among("mode", described.mode, {"nearest", "linear", "cubic"}))),
          mapping(static_cast<coordinates>(
              position_among("coordinates", described.coordinates,
                             {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                              "tf_half_pixel_for_nn", "tf_crop_and_resize"}))),
          ties(static_cast<rounding>(position_among("rounding", described.rounding,
                                                    {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}))) {}

    filter kind;
    coordinates mapping;
    rounding ties;
};

/// The tables are made from numbers, so a plan with one of these serves one size of its input.
class resampler {
public:
    resampler(const resample& described, lowering& builder, const resample_modes& modes)
        : described_(described), builder_(builder), filter_(modes.kind), coordinates_(modes.mapping),
          rounding_(modes.ties) {}

    value_id run(value_id source, const tensor_layout& result) {
        const layout input = builder_.layout_of(source).value();
        const layout output(input.data_type, result.shape.values(), input.order);
        if (output.count() == 0) return builder_.add(core::make_constant(output, {}));
        const std::vector<resampled_axis> axes = axes_of(input, output);
        // What shrinks goes first. The innermost axis is the slowest, so it goes where the tensor is smallest.
        std::vector<resampled_axis> passes;
        for (const int64_t index : input.memory_order()) {
            const resampled_axis& axis = axes[static_cast<size_t>(index)];
            const auto grows = [](const resampled_axis& other) { return other.new_length > other.length; };
            if (!axis.is_unchanged()) passes.insert(std::find_if(passes.begin(), passes.end(), grows), axis);
        }
        if (passes.empty()) return source;
        for (const resampled_axis& axis : passes)
            source = filter_ == filter::nearest ? pick(source, axis) : interpolate(source, axis);
        return filter_ == filter::nearest ? source : finish(source, passes, input.data_type);
    }

private:
    std::vector<resampled_axis> axes_of(const layout& input, const layout& output) const {
        const std::vector<double>& region = described_.region;
        const bool crops = coordinates_ == coordinates::crop && !region.empty();
        std::vector<resampled_axis> axes;
        for (size_t i = 0; i < input.rank(); ++i) {
            axes.push_back({i,
                            input.shape[i].value(),
                            output.shape[i].value(),
                            {},
                            crops ? region[i] : 0,
                            crops ? region[input.rank() + i] : 1});
            if (!described_.scales.empty()) axes.back().given_scale = described_.scales[i];
        }
        return axes;
    }

    /// Where a place of the output lies in the input.
    double origin(const resampled_axis& axis, int64_t place) const {
        const auto x = static_cast<double>(place);
        const auto length = static_cast<double>(axis.length);
        const auto new_length = static_cast<double>(axis.new_length);
        const double scaled_length = axis.given_scale ? length * *axis.given_scale : new_length;
        const auto keeping_ties = [&](double at) { return filter_ == filter::nearest ? as_meant(at) : at; };
        const auto unscaled = [&](double at) {
            return axis.given_scale ? keeping_ties(at / *axis.given_scale) : at * length / new_length;
        };
        const bool is_single = axis.new_length == 1;
        const double region = axis.region_end - axis.region_start;
        switch (coordinates_) {
        case coordinates::half_pixel: return unscaled(x + 0.5) - 0.5;
        // The offset is length / 2 * (1 - new_length / scaled_length). It is rounded with the rest, which keeps ties.
        case coordinates::symmetric: return unscaled(x + 0.5 + (scaled_length - new_length) / 2) - 0.5;
        case coordinates::pytorch: return is_single ? 0 : unscaled(x + 0.5) - 0.5;
        case coordinates::align_corners: return is_single ? 0 : x * (length - 1) / (new_length - 1);
        case coordinates::asymmetric: return unscaled(x);
        case coordinates::half_pixel_for_nn: return unscaled(x + 0.5);
        default:
            return keeping_ties(axis.region_start * (length - 1) +
                                (is_single ? region * (length - 1) / 2 : x * region * (length - 1) / (new_length - 1)));
        }
    }

    /// The slack keeps a region that ends on the last element from being rounded past it.
    bool is_outside(const resampled_axis& axis, double at) const {
        constexpr double slack = 1e-9;
        return coordinates_ == coordinates::crop &&
               !(at >= -slack && at <= static_cast<double>(axis.length - 1) + slack);
    }

    static int64_t clamped(const resampled_axis& axis, double at) {
        return static_cast<int64_t>(std::fmin(std::fmax(at, 0), static_cast<double>(axis.length - 1)));
    }

    double rounded(double at) const {
        switch (rounding_) {
        case rounding::prefer_floor: return std::ceil(at - 0.5);
        case rounding::prefer_ceil: return std::floor(at + 0.5);
        case rounding::floor: return std::floor(at);
        default: return std::ceil(at);
        }
    }

    double weight_at(double distance) const {
        const double d = std::fabs(distance);
        if (filter_ == filter::linear) return std::max(1 - d, 0.0);
        const double a = described_.cubic_coefficient;
        if (d < 1) return (d - 1) * ((a + 2) * d * d - d - 1);
        return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
    }

    /// Comes before the host allocates the table.
    void check_table(const resampled_axis& axis, double taps) const {
        const double bytes = static_cast<double>(axis.new_length) * taps * sizeof(int64_t);
        if (bytes <= static_cast<double>(builder_.device().max_buffer_bytes)) return;
        refuse("resampling axis {} from {} to {} needs a table of {:.0f} bytes, but the largest buffer has {}",
               axis.index, axis.length, axis.new_length, bytes, builder_.device().max_buffer_bytes);
    }

    int64_t outside_bits(data_type type) const {
        return coordinates_ == coordinates::crop ? element_bits(type, described_.outside_value) : 0;
    }

    value_id pick(value_id source, const resampled_axis& axis) {
        check_table(axis, 1);
        std::vector<int64_t> sources;
        for (int64_t place = 0; place < axis.new_length; ++place) {
            const double at = origin(axis, place);
            sources.push_back(is_outside(axis, at) ? axis.length : clamped(axis, rounded(at)));
        }
        return gather_or_fill(builder_, source, axis.index,
                              add_table(builder_, {data_type::i64, {axis.new_length}}, sources),
                              outside_bits(builder_.layout_of(source).data_type));
    }

    /// The result is f32.
    value_id interpolate(value_id source, const resampled_axis& axis) {
        const double narrowing = described_.antialias ? std::min(axis.scale(), 1.0) : 1;
        const double reach = std::ceil((filter_ == filter::linear ? 1 : 2) / narrowing);
        check_table(axis, 2 * reach);
        const int64_t taps = 2 * static_cast<int64_t>(reach);
        std::vector<int64_t> sources;
        std::vector<float> weights;
        for (int64_t place = 0; place < axis.new_length; ++place) {
            const double at = origin(axis, place);
            std::vector<double> used;
            for (int64_t tap = 0; tap < taps; ++tap) {
                const double sample = std::floor(at) - reach + 1 + static_cast<double>(tap);
                const bool is_inside = sample >= 0 && sample < static_cast<double>(axis.length);
                const double weight = weight_at((sample - at) * narrowing);
                if (static_cast<float>(weight) == 0 || (described_.exclude_outside && !is_inside)) continue;
                sources.push_back(clamped(axis, sample));
                used.push_back(weight);
            }
            const double total = std::accumulate(used.begin(), used.end(), 0.0);
            for (const double weight : used) weights.push_back(static_cast<float>(weight / total));
            // The kernel stops at the first weight of zero.
            sources.resize(static_cast<size_t>((place + 1) * taps));
            weights.resize(sources.size());
        }

        tensor_layout output = builder_.layout_of(source = unpadded(builder_, source));
        const around_axis around(output, axis.index);
        const dim input_count = output.count();
        output.data_type = data_type::f32;
        output.shape[axis.index] = axis.new_length;
        unit_kernel kernel(builder_, "interpolate.cl", "unit_interpolate");
        kernel.input("X", source);
        kernel.input("SOURCES", add_table(builder_, {data_type::i64, {axis.new_length, taps}}, sources));
        kernel.input("WEIGHTS", add_table(builder_, {data_type::f32, {axis.new_length, taps}}, weights));
        kernel.hooked_output("Y", output);
        const dim width = around.inner == 1 ? axis.new_length : around.inner;
        return launch_shares(builder_, kernel, {axis.length, around.inner, axis.new_length, taps},
                             {output.count() / width, width}, max(input_count, std::ssize(sources)));
    }

    /// Gives the sums their type, and the places outside the input their value. It all runs in the last pass.
    value_id finish(value_id sums, const std::vector<resampled_axis>& passes, data_type type) {
        const std::string code =
            is_floating(type) ? "x0" : fmt::format("clgraft_saturate_{}(rint(x0))", to_string(type));
        value_id result = type == data_type::f32 ? sums : builder_.add(elementwise({}, {}, code, type), {sums});
        for (const resampled_axis& axis : passes) {
            std::vector<uint8_t> outside;
            for (int64_t place = 0; place < axis.new_length; ++place)
                outside.push_back(is_outside(axis, origin(axis, place)) ? 1 : 0);
            if (std::count(outside.begin(), outside.end(), 1) == 0) continue;
            std::vector<int64_t> shape(builder_.layout_of(sums).rank() - axis.index, 1);
            shape.front() = axis.new_length;
            const blob value = blob::copy_of(core::encode_element(type, described_.outside_value));
            result = builder_.add(elementwise({}, {}, "x1 ? x2 : x0", type),
                                  {result, add_table(builder_, {data_type::boolean, shape}, outside),
                                   builder_.add(core::make_constant({type, {}}, value))});
        }
        return result;
    }

    const resample& described_;
    lowering& builder_;
    filter filter_;
    coordinates coordinates_;
    rounding rounding_;
};

} // namespace

tensor_layout infer(const resample& described, const lowering& builder, const value_list& inputs) {
    const resample_modes modes(described);
    const tensor_layout input = builder.layout_of(inputs.front());
    if (modes.kind != filter::nearest && (input.data_type == data_type::boolean || input.data_type == data_type::f64))
        refuse("{} can only be resampled in the mode \"nearest\"", to_string(input.data_type));
    const size_t rank = input.rank();
    const auto& [sizes, scales, region] = std::tie(described.sizes, described.scales, described.region);
    if (sizes.empty() && scales.empty() && rank != 0) refuse("it needs sizes or scales");
    if (!sizes.empty()) require_one_for_each_axis("sizes", sizes.size(), input);
    if (!scales.empty()) require_one_for_each_axis("scales", scales.size(), input);
    const bool crops = modes.mapping == coordinates::crop && !region.empty();
    if (crops && region.size() != 2 * rank)
        refuse("region must have a start and an end for each of the {} axes, got {} entries", rank, region.size());
    tensor_layout result(input.data_type, builder.evaluate(sizes, inputs));
    for (size_t i = 0; i < rank; ++i) {
        if (crops && !std::isfinite(region[rank + i] - region[i])) refuse("the region of axis {} is not finite", i);
        if (scales.empty()) continue;
        const dim& length = input.shape[i];
        const double scaled = static_cast<double>(length.has_value() ? length.value() : 1) * scales[i];
        if (!(scales[i] > 0 && scaled < 0x1p62))
            refuse("the scale of axis {} must be positive and give a size below 2^62, got {}", i, scales[i]);
        if (sizes.empty())
            result.shape.push_back(length.has_value() ? static_cast<int64_t>(as_meant(scaled))
                                                      : scaled_size(builder, length, scales[i]));
    }
    if (input.count() == 0 && result.count() != 0)
        refuse("the empty {} cannot give {}", to_string(input.shape), to_string(result.shape));
    return core::normalised(result);
}

dim scaled_size(const lowering& builder, const dim& size, double scale) {
    const std::optional<int64_t> factor = core::checked_cast<int64_t>(scale);
    return factor ? size * *factor : builder.setup().trace->unknown();
}

value_id lower(const resample& described, lowering& builder, const value_list& inputs, const tensor_layout& result) {
    return resampler(described, builder, resample_modes(described)).run(inputs.front(), result);
}

} // namespace clgraft::primitives

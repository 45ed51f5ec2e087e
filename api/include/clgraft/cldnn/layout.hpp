// clDNN's types, sizes and layouts. Its sizes are b, f, x, y, where clgraft's are b, f, y, x.
#pragma once

#include <clgraft/layout.hpp>

#include <cstdlib>

namespace cldnn {

using error = clgraft::error;
using half_t = clgraft::half;

enum class data_types : clgraft_data_type {
    i8 = CLGRAFT_TYPE_I8,
    u8 = CLGRAFT_TYPE_U8,
    i32 = CLGRAFT_TYPE_I32,
    i64 = CLGRAFT_TYPE_I64,
    f16 = CLGRAFT_TYPE_F16,
    f32 = CLGRAFT_TYPE_F32,
};

namespace details {
template <data_types Type>
using type_constant = std::integral_constant<data_types, Type>;
} // namespace details

/// A program may specialise it for types of its own.
template <class T>
struct type_to_data_type;
template <>
struct type_to_data_type<int8_t> : details::type_constant<data_types::i8> {};
template <>
struct type_to_data_type<uint8_t> : details::type_constant<data_types::u8> {};
template <>
struct type_to_data_type<int32_t> : details::type_constant<data_types::i32> {};
template <>
struct type_to_data_type<int64_t> : details::type_constant<data_types::i64> {};
template <>
struct type_to_data_type<half_t> : details::type_constant<data_types::f16> {};
template <>
struct type_to_data_type<float> : details::type_constant<data_types::f32> {};

struct data_type_traits {
    static size_t size_of(data_types type) { return clgraft::size_of(static_cast<clgraft::data_type>(type)); }
    static std::string name(data_types type) { return to_string(static_cast<clgraft::data_type>(type)); }
    static bool is_floating_point(data_types type) { return is_floating(static_cast<clgraft::data_type>(type)); }
};

struct format {
    /// In the order of clgraft::format.
    enum type : int32_t { bfyx, byxf, yxfb, fyxb };

    constexpr format(type named) : value(named) {}
    constexpr operator type() const { return value; }
    std::string order() const { return to_string(static_cast<clgraft::format>(value)); }

    type value;
};

namespace details {
/// What batch, feature and spatial give: sizes from this position of b, f, x, y on.
struct named_sizes {
    size_t position = 0;
    std::vector<int32_t> sizes;
};
} // namespace details

inline details::named_sizes batch(std::integral auto size) { return {0, {static_cast<int32_t>(size)}}; }
inline details::named_sizes feature(std::integral auto size) { return {1, {static_cast<int32_t>(size)}}; }
inline details::named_sizes spatial(std::integral auto x) { return {2, {static_cast<int32_t>(x)}}; }
inline details::named_sizes spatial(std::integral auto x, std::integral auto y) {
    return {2, {static_cast<int32_t>(x), static_cast<int32_t>(y)}};
}

struct tensor {
    using value_type = int32_t;

    std::array<value_type, 1> batch;
    std::array<value_type, 1> feature;
    /// x, then y.
    std::array<value_type, 2> spatial;

    tensor(value_type all = 0) : tensor(all, all, all, all) {}
    tensor(value_type b, value_type f, value_type x, value_type y) : batch{b}, feature{f}, spatial{x, y} {}
    tensor(const std::vector<value_type>& bfxy, value_type missing = 1) : tensor(missing) { assign({0, bfxy}); }

    /// The sizes that are not named are 1.
    template <std::same_as<details::named_sizes>... More>
    tensor(const details::named_sizes& first, const More&... more) : tensor(1) {
        assign(first);
        (assign(more), ...);
    }

    /// b, f, x, y.
    std::vector<value_type> sizes() const { return {batch[0], feature[0], spatial[0], spatial[1]}; }

    /// Outermost first.
    std::vector<value_type> sizes(format named) const {
        std::vector<value_type> ordered;
        for (const char axis : named.order()) ordered.push_back(sizes().at(std::string_view("bfxy").find(axis)));
        return ordered;
    }

    size_t count() const {
        size_t total = 1;
        for (const value_type size : sizes()) total *= static_cast<size_t>(size);
        return total;
    }

    tensor add(const tensor& other) const {
        return {batch[0] + other.batch[0], feature[0] + other.feature[0], spatial[0] + other.spatial[0],
                spatial[1] + other.spatial[1]};
    }

    bool operator==(const tensor&) const = default;

private:
    void assign(const details::named_sizes& given) {
        if (given.position + given.sizes.size() > 4) clgraft::detail::refuse("a cldnn::tensor has at most four sizes");
        const std::array places{batch.data(), feature.data(), spatial.data(), spatial.data() + 1};
        for (size_t i = 0; i < given.sizes.size(); ++i) *places.at(given.position + i) = given.sizes[i];
    }
};

class padding {
public:
    using size_list = std::vector<tensor::value_type>;

    padding() = default;
    padding(const size_list& lower, const size_list& upper, float filling = 0)
        : lower_(magnitudes(lower), 0), upper_(magnitudes(upper), 0), filling_(filling) {}
    padding(const size_list& both_sides, float filling = 0) : padding(both_sides, both_sides, filling) {}

    tensor lower_size() const { return lower_; }
    tensor upper_size() const { return upper_; }
    float filling_value() const { return filling_; }
    explicit operator bool() const { return lower_ != tensor() || upper_ != tensor(); }
    bool operator==(const padding&) const = default;

private:
    static size_list magnitudes(size_list sizes) {
        for (tensor::value_type& size : sizes) size = std::abs(size);
        return sizes;
    }

    tensor lower_;
    tensor upper_;
    float filling_ = 0;
};

namespace details {
inline std::vector<int64_t> bfyx_of(const tensor& sizes) {
    return {sizes.batch[0], sizes.feature[0], sizes.spatial[1], sizes.spatial[0]};
}
} // namespace details

struct layout {
    data_types data_type;
    cldnn::format format;
    tensor size;
    padding data_padding;

    layout(data_types type, cldnn::format named, const tensor& sizes, const padding& margins = {})
        : data_type(type), format(named), size(sizes), data_padding(margins) {}

    /// The number of elements, padding left out.
    size_t count() const { return size.count(); }
    /// The same, padding included.
    size_t get_linear_size() const { return get_buffer_size().count(); }
    size_t bytes_count() const { return get_linear_size() * data_type_traits::size_of(data_type); }
    tensor get_buffer_size() const { return size.add(data_padding.lower_size()).add(data_padding.upper_size()); }
    layout with_padding(const padding& margins) const { return {data_type, format, size, margins}; }

    tensor get_pitches() const {
        const std::vector<int64_t> bfyx = to_clgraft().pitches();
        const auto pitch = [&](size_t axis) { return static_cast<tensor::value_type>(bfyx[axis]); };
        return {pitch(0), pitch(1), pitch(3), pitch(2)};
    }

    /// Where an element lies. Zeros name the first that is not padding.
    size_t get_linear_offset(const tensor& element = {}) const {
        const clgraft::layout described = to_clgraft();
        const std::vector<int64_t> place = details::bfyx_of(element);
        return static_cast<size_t>(
            std::inner_product(place.begin(), place.end(), described.pitches().begin(), described.offset()));
    }

    clgraft::layout to_clgraft() const {
        return {static_cast<clgraft::data_type>(data_type),
                details::bfyx_of(size),
                static_cast<clgraft::format>(format.value),
                {details::bfyx_of(data_padding.lower_size()), details::bfyx_of(data_padding.upper_size())}};
    }

    bool operator==(const layout& other) const {
        return data_type == other.data_type && format.value == other.format.value && size == other.size &&
               data_padding == other.data_padding;
    }
};

} // namespace cldnn

#include "table_tensors.hpp"

#include <CL/opencl.hpp>
#include <fmt/ranges.h>

#include <cstring>
#include <random>

namespace test {

using namespace clgraft;

namespace {

constexpr std::byte poison{0xff};

double as_stored(data_type type, double value) {
    return with_element_type(type, [&](auto zero) {
        using element = decltype(zero);
        // The largest i64 has no double, so 2^63 stands for it.
        if constexpr (std::is_same_v<element, int64_t>) return std::trunc(value);
        return static_cast<double>(static_cast<element>(value));
    });
}

std::vector<double> decode(const memory& source) {
    const blob bytes = source.read_bytes();
    const data_type type = source.get_layout().data_type;
    // As a byte, a bool that is neither 0 nor 1 shows.
    return with_element_type(type == data_type::boolean ? data_type::u8 : type, [&](auto element) {
        std::vector<double> values(bytes.size() / sizeof element);
        for (size_t i = 0; i < values.size(); ++i) {
            std::memcpy(static_cast<void*>(&element), bytes.data() + i * sizeof element, sizeof element);
            values[i] = static_cast<double>(element);
        }
        return values;
    });
}

double finite_rms(const std::vector<double>& values) {
    double squares = 0;
    double count = 0;
    for (const double value : values) {
        if (!std::isfinite(value)) continue;
        squares += value * value;
        ++count;
    }
    return count > 0 ? std::sqrt(squares / count) : 0;
}

memory poisoned(size_t bytes) {
    const std::vector<std::byte> content(bytes, poison);
    const memory result = memory::allocate(shared_engine(), {data_type::u8, {static_cast<int64_t>(bytes)}});
    result.write_bytes(content.data(), bytes);
    return result;
}

memory part_of(const memory& whole, size_t offset, const layout& described) {
    const engine& owner = shared_engine();
    if (described.bytes() == 0) return memory::allocate(owner, described);
    if (owner.device().backend == backend::cuda)
        return memory::wrap_native(owner, described, static_cast<char*>(whole.native()) + offset);
    const cl_buffer_region region{offset, described.bytes()};
    const cl::Buffer part = cl::Buffer(static_cast<cl_mem>(whole.native()), true)
                                .createSubBuffer(CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &region);
    return memory::wrap_native(owner, described, part.get());
}

} // namespace

host_tensor::host_tensor(data_type element, extents dimensions)
    : type(element), shape(std::move(dimensions)), values(static_cast<size_t>(layout(type, shape).count())) {}

size_t host_tensor::index_of(const extents& place) const {
    bool is_inside = place.size() == shape.size();
    int64_t index = 0;
    for (size_t axis = 0; is_inside && axis < shape.size(); ++axis) {
        is_inside = place[axis] >= 0 && place[axis] < shape[axis];
        index = index * shape[axis] + place[axis];
    }
    if (!is_inside) throw std::out_of_range(fmt::format("the place {} is outside the shape {}", place, shape));
    return static_cast<size_t>(index);
}

double broadcast_at(const host_tensor& tensor, const extents& place) {
    extents own(place.end() - static_cast<ptrdiff_t>(tensor.rank()), place.end());
    for (size_t axis = 0; axis < own.size(); ++axis) own[axis] = tensor.shape[axis] == 1 ? 0 : own[axis];
    return tensor.at(own);
}

void for_each_place(const extents& shape, const std::function<void(const extents&)>& visit) {
    extents place(shape.size());
    for (int64_t left = layout(data_type::u8, shape).count(); left > 0; --left) {
        visit(place);
        for (size_t axis = shape.size(); axis-- > 0 && ++place[axis] == shape[axis];) place[axis] = 0;
    }
}

input_spec::input_spec(const extents& shape, data_type type) : layout(type, shape) {
    if (is_floating(type)) return;
    low = type == data_type::u8 || type == data_type::boolean ? 0 : -100;
    high = type == data_type::boolean ? 1 : 100;
}

input_spec input_spec::between(double least, double most) const {
    input_spec result = *this;
    result.low = least;
    result.high = most;
    return result;
}

input_spec input_spec::with_values(std::vector<double> values) const {
    input_spec result = *this;
    result.given = std::move(values);
    return result;
}

input_spec input_spec::in_order(axis_order order) const {
    input_spec result = *this;
    result.layout.order = std::move(order);
    return result;
}

input_spec input_spec::channels_last() const {
    extents order{0};
    for (int64_t axis = 2; axis < std::ssize(layout.shape); ++axis) order.push_back(axis);
    order.push_back(1);
    return in_order(order);
}

input_spec input_spec::padded(extents lower, extents upper) const {
    input_spec result = *this;
    result.layout.padding = {std::move(lower), std::move(upper)};
    return result;
}

input_spec input_spec::constant() const {
    input_spec result = *this;
    result.is_constant = true;
    return result;
}

host_tensor make_values(const input_spec& spec, unsigned seed) {
    host_tensor result(spec.layout.data_type, spec.layout.dims());
    if (spec.given) {
        REQUIRE(spec.given->size() == result.values.size());
        result.values = *spec.given;
    } else {
        const bool is_whole = !is_floating(result.type);
        std::mt19937 random(seed);
        const double step = (spec.high - spec.low + (is_whole ? 1 : 0)) * 0x1p-32;
        for (double& value : result.values) {
            value = spec.low + step * static_cast<double>(random());
            if (is_whole) value = std::floor(value);
        }
    }
    for (double& value : result.values) value = as_stored(result.type, value);
    return result;
}

std::vector<std::byte> encode(const host_tensor& values) {
    std::vector<std::byte> bytes(values.values.size() * size_of(values.type));
    with_element_type(values.type, [&](auto element) {
        for (size_t i = 0; i < values.values.size(); ++i) {
            const double value = values.values[i];
            if constexpr (std::is_same_v<decltype(element), int64_t>) {
                element = value >= 0x1p63 ? INT64_MAX : static_cast<int64_t>(value);
            } else {
                element = static_cast<decltype(element)>(value);
            }
            std::memcpy(&bytes[i * sizeof element], &element, sizeof element);
        }
    });
    return bytes;
}

std::string compare(const memory& actual, const host_tensor& expected, const tolerance& allowed) {
    const layout described = actual.get_layout();
    if (described.data_type != expected.type || described.dims() != expected.shape)
        return fmt::format("it is {}, not {}", to_string(described), to_string(layout(expected.type, expected.shape)));
    const std::vector<double> values = decode(actual);
    const bool is_exact = !is_floating(expected.type) || allowed.relative + allowed.of_rms + allowed.absolute == 0;
    const bool is_half = expected.type == data_type::f16;
    const double relative = allowed.relative + (is_half ? 0x1p-10 : 0);
    const double absolute =
        allowed.absolute + allowed.of_rms * finite_rms(expected.values) + (is_half ? 0x1p-24 : 0x1p-126);
    size_t wrong = 0;
    std::string first;
    for (size_t i = 0; i < values.size(); ++i) {
        const double wanted = expected.values[i];
        if (values[i] == wanted || (std::isnan(values[i]) && std::isnan(wanted))) continue;
        if (!is_exact && std::isfinite(wanted) &&
            std::fabs(values[i] - wanted) <= absolute + relative * std::fabs(wanted))
            continue;
        if (is_floating(expected.type) && values[i] == as_stored(expected.type, wanted)) continue;
        if (wrong++ == 0) first = fmt::format("element {} is {:.9g}, not {:.9g}", i, values[i], wanted);
    }
    return wrong == 0
               ? ""
               : fmt::format("{} of {} elements of {} are wrong; {}", wrong, values.size(), expected.shape, first);
}

bool checks_accesses(const engine& engine) { return engine.device().platform == "Oclgrind"; }

guarded_memory::guarded_memory(const layout& described)
    : guard_bytes_(checks_accesses(shared_engine()) ? 0 : 4096), whole_(poisoned(described.bytes() + 2 * guard_bytes_)),
      inner_(part_of(whole_, guard_bytes_, described)) {}

bool guarded_memory::guards_are_intact() const {
    const mapping<const std::byte> bytes = whole_.pointer<const std::byte>();
    const std::vector<std::byte> guard(guard_bytes_, poison);
    return std::equal(guard.begin(), guard.end(), bytes.begin()) &&
           std::equal(guard.begin(), guard.end(), bytes.end() - guard_bytes_);
}

} // namespace test

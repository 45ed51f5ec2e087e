#include "arrays.hpp"

#include <fmt/format.h>

#include <cstring>

namespace cli {
namespace {

using namespace clgraft;

/// A long double holds every element exactly.
long double element(const host_array& array, size_t index) {
    return with_element_type(array.layout.data_type, [&](auto value) {
        std::array<std::byte, sizeof value> bytes{};
        std::memcpy(bytes.data(), array.values.data() + index * sizeof value, sizeof value);
        if constexpr (std::is_same_v<decltype(value), bool>) return bytes[0] != std::byte{0} ? 1.0L : 0.0L;
        return static_cast<long double>(std::bit_cast<decltype(value)>(bytes));
    });
}

std::string show(const host_array& array, long double value) {
    const data_type type = array.layout.data_type;
    if (!is_floating(type)) return fmt::format("{:.0f}", value);
    return size_of(type) > sizeof(float) ? fmt::format("{}", static_cast<double>(value))
                                         : fmt::format("{}", static_cast<float>(value));
}

} // namespace

std::vector<int64_t> place_at(size_t index, const std::vector<int64_t>& shape) {
    std::vector<int64_t> where(shape.size());
    auto rest = static_cast<int64_t>(index);
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) where[axis] = rest % shape[axis];
    return where;
}

std::string summarise(const std::string& name, const host_array& array) {
    const auto count = static_cast<size_t>(array.layout.count());
    long double lowest = HUGE_VALL;
    long double highest = -HUGE_VALL;
    long double sum = 0;
    size_t nans = 0;
    size_t infinities = 0;
    std::vector<std::string> shown;
    for (size_t i = 0; i < count; ++i) {
        const long double value = element(array, i);
        if (i < 5 || i + 3 >= count) shown.push_back(show(array, value));
        if (i == 5 && count > 8) shown.emplace_back("...");
        nans += std::isnan(value) ? 1 : 0;
        infinities += std::isinf(value) ? 1 : 0;
        if (!std::isfinite(value)) continue;
        lowest = std::min(lowest, value);
        highest = std::max(highest, value);
        sum += value;
    }
    std::string text = fmt::format("{}: {}", name, to_string(array.layout));
    if (const size_t finite = count - nans - infinities; finite > 0) {
        text += fmt::format(", min {}, max {}, mean {:.6g}", show(array, lowest), show(array, highest),
                            static_cast<double>(sum / finite));
    }
    if (nans > 0) text += fmt::format(", {} NaN", nans);
    if (infinities > 0) text += fmt::format(", {} infinite", infinities);
    return text + fmt::format("\n  [{}]\n", fmt::join(shown, ", "));
}

comparison compare(const host_array& actual, const host_array& expected, tolerance allowed) {
    if (actual.layout.shape != expected.layout.shape) {
        return {false, fmt::format("expected the shape {}, got {}", to_string(expected.layout.shape),
                                   to_string(actual.layout.shape))};
    }
    constexpr size_t listed = 5;
    const auto count = static_cast<size_t>(actual.layout.count());
    std::vector<std::pair<long double, size_t>> failures;
    long double largest = 0;
    for (size_t i = 0; i < count; ++i) {
        const long double got = element(actual, i);
        const long double wanted = element(expected, i);
        if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
        const bool finite = std::isfinite(got) && std::isfinite(wanted);
        const long double difference = finite ? std::fabs(got - wanted) : HUGE_VALL;
        largest = std::max(largest, difference);
        if (!finite || difference > allowed.absolute + allowed.relative * std::fabs(wanted))
            failures.emplace_back(-difference, i);
    }
    const std::string limits = fmt::format("atol {:g}, rtol {:g}", allowed.absolute, allowed.relative);
    if (failures.empty())
        return {true, fmt::format("the largest difference is {:.3g} ({})", static_cast<double>(largest), limits)};

    std::string message = fmt::format("{} of {} elements differ ({}); the worst:", failures.size(), count, limits);
    const auto last = failures.begin() + static_cast<ptrdiff_t>(std::min(listed, failures.size()));
    std::partial_sort(failures.begin(), last, failures.end());
    for (auto failure = failures.begin(); failure != last; ++failure) {
        const size_t i = failure->second;
        message += fmt::format("\n  {}: expected {}, got {}", to_string(expr_list(place_at(i, actual.layout.dims()))),
                               show(expected, element(expected, i)), show(actual, element(actual, i)));
    }
    return {false, message};
}

} // namespace cli

#include "runtime/difference.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>

namespace clgraft::core {
namespace {

std::string index_of(const layout& described, size_t offset) {
    std::vector<int64_t> place = described.dims();
    auto rest = static_cast<int64_t>(offset);
    for (auto axis = place.rbegin(); axis != place.rend(); ++axis) rest /= std::exchange(*axis, rest % *axis);
    return to_string(expr_list(place));
}

} // namespace

double element_at(std::string_view bytes, data_type type, size_t index) {
    return with_element_type(type == data_type::boolean ? data_type::u8 : type, [&](auto value) {
        std::memcpy(static_cast<void*>(&value), bytes.data() + index * sizeof value, sizeof value);
        return static_cast<double>(value);
    });
}

double typical_magnitude(std::string_view bytes, data_type type, double share) {
    // Attention masks are -10000 or beyond.
    constexpr double least_mask = 9000;
    constexpr double mask_gap = 100;
    const size_t count = bytes.size() / size_of(type);
    std::vector<double> magnitudes;
    for (size_t i = 0; i < count; i += (count / 4096) | 1U) {
        const double value = element_at(bytes, type, i);
        if (std::isnormal(value)) magnitudes.push_back(std::fabs(value));
    }
    if (magnitudes.empty()) return 0;
    std::ranges::sort(magnitudes);
    const auto masks = std::ranges::lower_bound(magnitudes, least_mask);
    if (masks != magnitudes.begin() && masks != magnitudes.end() && *masks > mask_gap * masks[-1])
        magnitudes.erase(masks, magnitudes.end());
    return magnitudes[static_cast<size_t>(static_cast<double>(magnitudes.size() - 1) * share)];
}

bool is_flat(std::string_view bytes, data_type type) {
    const size_t count = bytes.size() / size_of(type);
    for (size_t i = 1; i < count; ++i) {
        const double value = element_at(bytes, type, i);
        if (value != element_at(bytes, type, 0) && !std::isnan(value)) return false;
    }
    return count != 1;
}

double default_tolerance(data_type type) {
    if (is_narrow_float(type)) return type == data_type::f16 ? 1e-2 : 2e-2;
    return type == data_type::f64 ? 1e-10 : 1e-4;
}

difference find_difference(memory& actual, memory& expected, double tolerance) {
    const layout described(expected.get_layout().data_type, expected.get_layout().shape);
    if (const layout own(actual.get_layout().data_type, actual.get_layout().shape); own != described)
        return {fmt::format("is {}, not {}", to_string(own), to_string(described)), HUGE_VAL, HUGE_VAL};
    const data_type type = described.data_type;
    const size_t size = size_of(type);
    const blob got_bytes = read_elements(actual);
    const blob wanted_bytes = read_elements(expected);
    const std::string_view got = got_bytes.text();
    const std::string_view wanted = wanted_bytes.text();
    difference found{.is_blind = is_flat(wanted, type)};
    const bool is_exact = tolerance == 0 && !is_floating(type);
    if (tolerance == 0 && !is_exact) tolerance = default_tolerance(type);
    // Zeros have no scale. They come of flat inputs, on which a normalisation magnifies every rounding.
    constexpr double scale_of_zeros = 10;
    const double typical = typical_magnitude(wanted, type, 0.25);
    const double scale = typical == 0 && found.is_blind && is_floating(type) ? scale_of_zeros : typical;
    constexpr size_t listed = 5;
    std::set<std::pair<double, size_t>> worst;
    size_t failures = 0;
    for (size_t i = 0; i * size < wanted.size(); ++i) {
        if (got.substr(i * size, size) == wanted.substr(i * size, size)) continue;
        const double a = element_at(got, type, i);
        const double b = element_at(wanted, type, i);
        if (!is_exact && (a == b || (std::isnan(a) && std::isnan(b)))) continue;
        const bool is_finite = std::isfinite(a) && std::isfinite(b);
        const double error = is_finite ? std::fabs(a - b) : HUGE_VAL;
        const double relative = is_finite ? error / (std::fabs(b) + scale) : HUGE_VAL;
        found.largest = std::max(found.largest, error);
        found.relative = std::max(found.relative, relative);
        if (!is_exact && relative <= tolerance) continue;
        ++failures;
        worst.emplace(-relative, i);
        if (worst.size() > listed) worst.erase(std::prev(worst.end()));
    }
    if (failures == 0) return found;
    found.mismatch = fmt::format(
        "differs in {} of {} elements, by up to {:.3g} of their size where {:g} is allowed. The worst:", failures,
        wanted.size() / size, found.relative, tolerance);
    const int digits = size > sizeof(float) || !is_floating(type) ? 17 : 7;
    for (const auto& [relative, i] : worst) {
        found.mismatch += fmt::format("\n  {}: expected {:.{}g}, got {:.{}g}", index_of(described, i),
                                      element_at(wanted, type, i), digits, element_at(got, type, i), digits);
    }
    return found;
}

} // namespace clgraft::core

#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <vector>

namespace cli {

inline double milliseconds_since(std::chrono::steady_clock::time_point start) {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

inline double quantile(std::vector<double> values, double fraction) {
    std::ranges::sort(values);
    const double rank = fraction * static_cast<double>(values.size() - 1);
    return std::lerp(values[static_cast<size_t>(rank)], values[static_cast<size_t>(std::ceil(rank))],
                     rank - std::floor(rank));
}

} // namespace cli

#include "plan/local_size.hpp"

#include <tuple>

namespace clgraft::core {
namespace {

constexpr size_t warp = 32;
constexpr size_t ideal_group = 256;

/// Greater is better. Length along the first axis breaks ties, since neighbours there usually share cache lines.
auto merit(const std::array<size_t, 3>& local) {
    const size_t items = local[0] * local[1] * local[2];
    const size_t lanes = (items + warp - 1) / warp * warp;
    // A multiprocessor holds few groups, so those of less than two warps leave part of it idle.
    const size_t tenths_used = 10 * items / std::max(lanes, 2 * warp);
    return std::tuple(tenths_used, std::min(local[0], warp), std::min(items, ideal_group * ideal_group / items),
                      local[0]);
}

} // namespace

std::optional<std::array<size_t, 3>> choose_local_size(const std::array<size_t, 3>& global, size_t max_group_size,
                                                       const driver::device_facts& device) {
    std::array<std::vector<size_t>, 3> divisors;
    for (size_t axis = 0; axis < 3; ++axis) {
        for (size_t size = 1; size <= std::min(global[axis], device.max_local_size[axis]); ++size) {
            if (global[axis] % size == 0 && global[axis] / size <= device.max_group_count[axis])
                divisors[axis].push_back(size);
        }
    }
    std::optional<std::array<size_t, 3>> best;
    for (const size_t x : divisors[0]) {
        for (const size_t y : divisors[1]) {
            for (const size_t z : divisors[2]) {
                if (x * y * z <= max_group_size && (!best || merit({x, y, z}) > merit(*best))) best = {x, y, z};
            }
        }
    }
    return best;
}

} // namespace clgraft::core

// Looking at results: summaries, and comparison with a reference.
#pragma once

#include <clgraft/npy.hpp>

namespace cli {

/// The coordinates of a dense tensor's element.
std::vector<int64_t> place_at(size_t index, const std::vector<int64_t>& shape);

/// Two lines: the layout with its statistics, and the first and last elements.
std::string summarise(const std::string& name, const clgraft::host_array& array);

struct tolerance {
    double absolute = 0;
    double relative = 0;
};

struct comparison {
    bool matches = false;
    /// For a mismatch, it lists the worst elements by index.
    std::string message;
};

/// NaN matches NaN, and an infinity only itself.
comparison compare(const clgraft::host_array& actual, const clgraft::host_array& expected, tolerance allowed);

} // namespace cli

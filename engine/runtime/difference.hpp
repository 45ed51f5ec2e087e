// Whether two results are the same but for rounding. An element agrees if it is off by no more than the tolerance
// times the sum of its magnitude and the tensor's scale: a sum that cancels has an error in proportion to its terms,
// which the other elements tell more of than it does.
#pragma once

#include "runtime/memory.hpp"

namespace clgraft::core {

double element_at(std::string_view bytes, data_type type, size_t index);

/// Among the magnitudes that are not zero, the one that this share of them lies below. Huge ones that stand far apart
/// from the rest do not count.
double typical_magnitude(std::string_view bytes, data_type type, double share);

/// Whether it has no elements, or several that are all equal. Most faults would not show on such a tensor.
bool is_flat(std::string_view bytes, data_type type);

double default_tolerance(data_type type);

struct difference {
    /// Empty if all elements agree. Otherwise it goes on from the tensor's name, and shows the worst of them.
    std::string mismatch = {};
    double largest = 0;
    /// The least tolerance at which all would agree.
    double relative = 0;
    /// The expected tensor is flat.
    bool is_blind = false;
};

/// Zero selects the type's own tolerance, with which integers must be equal.
difference find_difference(memory& actual, memory& expected, double tolerance);

} // namespace clgraft::core

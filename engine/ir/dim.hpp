// Sizes that follow the named dimensions.
#pragma once

#include <fmt/format.h>

#include <concepts>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace clgraft::core {

struct term;
/// The value of each of a trace's terms, for one set of dimensions.
using size_values = std::vector<int64_t>;

/// An integer, or an expression over the dimensions of a `trace`, which must outlive it.
///
/// Arithmetic builds the expression. A comparison answers for the dimensions that are being planned for, and leaves a
/// guard in the trace. Code that treats a `dim` as an integer therefore makes a plan that is right wherever the guards
/// hold. `min`, `max` and `select` leave no guard, so they keep a plan more general than a branch does.
///
/// Inference has dimensions without values. There a comparison is true only if it holds at every size, so `a == b` and
/// `a != b` may both be false. A check should test for what is wrong.
class dim {
public:
    dim() = default;
    template <std::integral Integer>
    dim(Integer value) : sample_(static_cast<int64_t>(value)) {}

    bool is_fixed() const { return term_ == nullptr; }
    /// False for an expression over dimensions that have no values.
    bool has_value() const;
    /// Whether the two are one expression. It leaves no guard.
    bool is(const dim& other) const { return term_ == other.term_ && sample_ == other.sample_; }

    /// The number, which the plan then depends on. Without a value it is zero, and the trace notes a guess.
    int64_t value() const;
    /// The number at the dimensions that are being planned for, with no guard. Nothing may be decided by it.
    int64_t sample() const { return sample_; }
    int64_t at(const size_values& values) const;
    /// Its place among the `size_values`, unless it is fixed.
    size_t slot() const;

    // These refuse an overflow and a division by zero. Division rounds down.
    friend dim operator+(const dim& a, const dim& b);
    friend dim operator-(const dim& a, const dim& b);
    friend dim operator*(const dim& a, const dim& b);
    friend dim operator/(const dim& a, const dim& b);
    friend dim operator%(const dim& a, const dim& b);
    dim operator-() const { return 0 - *this; }
    dim& operator+=(const dim& other) { return *this = *this + other; }
    dim& operator*=(const dim& other) { return *this = *this * other; }
    dim& operator/=(const dim& other) { return *this = *this / other; }

    friend dim min(const dim& a, const dim& b);
    friend dim max(const dim& a, const dim& b);
    /// These two give 1 or 0.
    friend dim is_equal(const dim& a, const dim& b);
    friend dim is_less(const dim& a, const dim& b);
    /// `yes` where the test is not zero.
    friend dim select(const dim& test, const dim& yes, const dim& no);
    friend dim clamp(const dim& a, const dim& low, const dim& high) { return min(max(a, low), high); }
    /// The divisor is positive.
    friend dim ceil_div(const dim& size, const dim& share);
    /// What NumPy's broadcasting makes of two sizes that it accepts.
    friend dim broadcast_size(const dim& a, const dim& b);

    friend bool operator==(const dim& a, const dim& b) { return is_equal(a, b).turns_out(1); }
    friend bool operator!=(const dim& a, const dim& b) { return is_equal(a, b).turns_out(0); }
    friend bool operator<(const dim& a, const dim& b) { return is_less(a, b).turns_out(1); }
    friend bool operator>=(const dim& a, const dim& b) { return is_less(a, b).turns_out(0); }
    friend bool operator>(const dim& a, const dim& b) { return b < a; }
    friend bool operator<=(const dim& a, const dim& b) { return b >= a; }

    /// As a topology would spell it. "?" where the dimensions alone do not decide it.
    std::string expression() const;
    /// For messages: the sample, or the expression where there is none.
    friend std::string to_string(const dim& size) {
        return size.has_value() ? std::to_string(size.sample_) : size.expression();
    }

private:
    friend class trace;
    dim(int64_t sample, term* source) : sample_(sample), term_(source) {}
    bool turns_out(int64_t wanted) const { return has_value() && value() == wanted; }

    int64_t sample_ = 0;
    term* term_ = nullptr;
};

using named_sizes = std::map<std::string, dim>;

/// A shape, or other sizes. Its comparisons are those of its items.
struct dim_list : std::vector<dim> {
    using std::vector<dim>::vector;
    dim_list() = default;
    dim_list(const std::vector<int64_t>& numbers) : std::vector<dim>(numbers.begin(), numbers.end()) {}

    bool is_fixed() const;
    /// As dim's methods of these names.
    std::vector<int64_t> values() const;
    std::vector<int64_t> samples() const;
    std::vector<int64_t> at(const size_values& values) const;
    using std::vector<dim>::at;

    dim product() const;
    /// The items from `first` up to `last`.
    dim_list part(size_t first, size_t last) const {
        return {begin() + static_cast<ptrdiff_t>(first), begin() + static_cast<ptrdiff_t>(last)};
    }
    dim_list& append(const dim_list& more);

    friend bool operator==(const dim_list& a, const dim_list& b);
    friend bool operator!=(const dim_list& a, const dim_list& b);
    friend std::string to_string(const dim_list& sizes) { return fmt::format("[{}]", fmt::join(sizes.texts(), ", ")); }

private:
    std::vector<std::string> texts() const;
};

} // namespace clgraft::core

template <>
struct fmt::formatter<clgraft::core::dim> : fmt::formatter<std::string> {
    auto format(const clgraft::core::dim& size, fmt::format_context& context) const {
        return fmt::formatter<std::string>::format(to_string(size), context);
    }
};

#pragma once

#include "ir/dim.hpp"

#include <array>
#include <deque>
#include <functional>
#include <optional>

namespace clgraft::core {

class trace;

/// One expression. Equal ones are one object.
struct term {
    enum class kind { dimension, polynomial, add, subtract, multiply, divide, modulo, min, max, equal, less, select };
    /// For each product of terms, given by their indices in order, its coefficient. None is zero.
    using polynomial = std::map<std::vector<size_t>, int64_t>;
    /// No size of the dimensions gives a value outside these.
    struct range {
        long double low = 0;
        long double high = 0;
    };

    kind op = kind::dimension;
    std::array<dim, 3> operands = {};
    polynomial sum = {};
    /// Of a dimension. Empty for a size that nothing is known of.
    std::string name = {};

    trace* owner = nullptr;
    size_t index = 0;
    int64_t sample = 0;
    range bounds = {};
    bool has_value = true;
    /// Something was decided by its value.
    bool is_guard = false;
    /// About how long it is when written out.
    size_t length = 1;
};

/// The expressions that arise while a graph is inferred or lowered, and the guards under which that work holds for
/// other dimensions. Sums and products are multiplied out, so that equal sizes are mostly one expression. One thread
/// builds it; afterwards any number may evaluate it.
class trace {
public:
    trace() = default;
    trace(const trace&) = delete;
    trace& operator=(const trace&) = delete;

    /// A size is not negative. A name always gives the same dim.
    dim dimension(const std::string& name, std::optional<int64_t> value, bool is_size = true);
    bool is_empty() const { return terms_.empty(); }
    /// For inference: a size, or any integer, that the dimensions do not decide.
    dim unknown(bool is_size = true);

    /// A guard that is no comparison.
    void require(std::function<bool(const size_values&)> holds) { tests_.push_back(std::move(holds)); }
    /// Nothing if a guard fails at these dimensions, one is missing, or an expression cannot be worked out.
    std::optional<size_values> evaluate(const named_sizes& dimensions) const;

    /// Inference has gone on with a made-up number, so the sizes that follow are not to be trusted, and perhaps not
    /// even their number.
    void note_guess(bool of_rank = false) { doubt_ = std::max(doubt_, of_rank ? doubt::rank : doubt::sizes); }
    bool has_guess() const { return doubt_ != doubt::none; }
    bool has_rank_guess() const { return doubt_ == doubt::rank; }
    void forget_guesses() { doubt_ = doubt::none; }

    /// All of dim's arithmetic.
    static dim combine(term::kind op, const dim& a, const dim& b, const dim& c = {});
    /// The value of `size` wherever `given` is 1, if that decides it.
    static std::optional<int64_t> where_one(const dim& size, const dim& given);
    static std::string spell(const dim& size, bool as_operand);

private:
    dim add(term made);
    std::optional<dim> of_polynomial(term::polynomial sum);
    std::optional<dim> simplify(term::kind op, const dim& a, const dim& b, const dim& c);
    std::optional<dim> divide_exactly(term::kind op, const dim& a, const dim& b);
    term::range bounds_of(const term::polynomial& sum) const;
    term::range bounds_of_difference(const dim& a, const dim& b) const;
    static term::range bounds_of(const dim& size);
    static term::polynomial polynomial_of(const dim& size);

    std::deque<term> terms_;
    named_sizes dimensions_;
    std::map<term::polynomial, dim> polynomials_;
    /// By operation and operands.
    std::map<std::array<int64_t, 7>, dim> results_;
    std::vector<std::function<bool(const size_values&)>> tests_;
    enum class doubt { none, sizes, rank } doubt_ = doubt::none;
};

} // namespace clgraft::core

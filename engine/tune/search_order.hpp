#pragma once

#include "ir/lowering.hpp"

namespace clgraft::core {

/// Decides which of a node's ways to try next. It offers those one choice away from any that was tried, which in the
/// end reaches all; first those that a Gaussian process of the times so far expects to be fast, or knows least about.
class search_order {
public:
    /// Something to prefer in lowering the node, if anything is left. It may come to a way that was tried already.
    std::optional<selection> propose();
    /// Notes the choices of a way that will be tried. Returns its index, unless it was noted before.
    std::optional<size_t> add(std::span<const choice> choices);
    /// A way that failed has no time.
    void set_time(size_t index, std::optional<double> milliseconds);
    bool is_exhausted() const { return open_.empty(); }

private:
    struct option_place {
        /// The logarithms of its numbers, if it is made of numbers.
        std::vector<double> scales;
    };

    struct point {
        /// By the choice's index in names_; null where the way does not have it.
        std::vector<const option_place*> options;
        /// Its covariances with the modelled points, through the inverse of their Cholesky factor.
        std::vector<double> whitened = {};
    };

    point locate(const selection& way);
    static double covariance(const point& a, const point& b);
    /// Brings `whitened` up to date with the model.
    void whiten(point& target) const;
    /// The standardised logarithms of the times, whitened. A time that is not in yet tells nothing.
    std::vector<double> evidence() const;

    std::map<std::string, size_t> names_;
    std::map<std::string, option_place> places_;
    std::set<selection> tried_;
    std::set<selection> offered_;
    std::map<selection, point> open_;
    /// The first ways that were tried. Each one's `whitened` is its row of the Cholesky factor.
    std::vector<point> model_;
    /// By index. Infinite for a failure.
    std::map<size_t, double> log_times_;
};

} // namespace clgraft::core

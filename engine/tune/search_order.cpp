#include "tune/search_order.hpp"

#include "ir/variants.hpp"
#include "plan/winners.hpp"

#include <cmath>
#include <numeric>

namespace clgraft::core {
namespace {

/// The model's cost grows with the cube of this.
constexpr size_t max_modelled = 384;
/// Two ways that differ wholly in this many choices have a correlation of 1/e.
constexpr double length_scale = 2;
/// Numbers this many octaves apart differ wholly.
constexpr double whole_octaves = 3;
/// As a share of the times' variance.
constexpr double noise = 0.02;
/// How many standard deviations of doubt count as speed.
constexpr double optimism = 1;

double dot(const std::vector<double>& shorter, const std::vector<double>& longer) {
    return std::inner_product(shorter.begin(), shorter.end(), longer.begin(), 0.0);
}

} // namespace

search_order::point search_order::locate(const selection& way) {
    point result;
    for (const auto& [name, option] : way) {
        const size_t index = names_.try_emplace(name, names_.size()).first->second;
        const auto [place, is_new] = places_.try_emplace(option);
        for (const int64_t number : is_new ? numbers_of(option) : std::vector<int64_t>()) {
            const auto real = static_cast<double>(number);
            place->second.scales.push_back(number == 0 ? 0 : std::copysign(1 + std::log2(std::fabs(real)), real));
        }
        result.options.resize(std::max(result.options.size(), index + 1));
        result.options[index] = &place->second;
    }
    return result;
}

double search_order::covariance(const point& a, const point& b) {
    double distance = 0;
    for (size_t i = 0; i < std::max(a.options.size(), b.options.size()); ++i) {
        const option_place* first = i < a.options.size() ? a.options[i] : nullptr;
        const option_place* second = i < b.options.size() ? b.options[i] : nullptr;
        if (first == second) continue;
        if (first == nullptr || second == nullptr || first->scales.empty() ||
            first->scales.size() != second->scales.size()) {
            distance += 1;
            continue;
        }
        for (size_t axis = 0; axis < first->scales.size(); ++axis)
            distance += 1 - std::exp(-2 * std::fabs(first->scales[axis] - second->scales[axis]) / whole_octaves);
    }
    return std::exp(-distance / length_scale);
}

void search_order::whiten(point& target) const {
    for (size_t i = target.whitened.size(); i < model_.size(); ++i) {
        const std::vector<double>& row = model_[i].whitened;
        target.whitened.push_back((covariance(target, model_[i]) - dot(target.whitened, row)) / row.back());
    }
}

std::vector<double> search_order::evidence() const {
    std::vector<double> finite;
    for (const auto& item : log_times_) {
        if (std::isfinite(item.second)) finite.push_back(item.second);
    }
    if (finite.empty()) return {};
    const auto count = static_cast<double>(finite.size());
    const double mean = std::accumulate(finite.begin(), finite.end(), 0.0) / count;
    const double spread = std::sqrt(std::max(dot(finite, finite) / count - mean * mean, 1e-4));
    std::vector<double> result;
    for (size_t i = 0; i < model_.size(); ++i) {
        const auto known = log_times_.find(i);
        const std::vector<double>& row = model_[i].whitened;
        // How slow a slow way is says little about where the fast ones are.
        result.push_back(known == log_times_.end()
                             ? 0
                             : (std::min((known->second - mean) / spread, 1.5) - dot(result, row)) / row.back());
    }
    return result;
}

std::optional<selection> search_order::propose() {
    if (open_.empty()) return {};
    const std::vector<double> seen = evidence();
    auto best = open_.begin();
    double lowest = std::numeric_limits<double>::infinity();
    for (auto next = open_.begin(); next != open_.end(); ++next) {
        whiten(next->second);
        const std::vector<double>& whitened = next->second.whitened;
        const double bound = dot(seen, whitened) - optimism * std::sqrt(std::max(1 - dot(whitened, whitened), 0.0));
        if (bound >= lowest) continue;
        lowest = bound;
        best = next;
    }
    return open_.extract(best).key();
}

std::optional<size_t> search_order::add(std::span<const choice> choices) {
    const selection way = selection_of(choices);
    if (!tried_.insert(way).second) return {};
    offered_.insert(way);
    open_.erase(way);
    if (model_.size() < max_modelled) {
        point added = locate(way);
        whiten(added);
        added.whitened.push_back(std::sqrt(std::max(1 + noise - dot(added.whitened, added.whitened), noise)));
        model_.push_back(std::move(added));
    }
    for (const choice& made : choices) {
        selection neighbour = way;
        for (const std::string& option : *made.options) {
            neighbour[made.name] = option;
            if (offered_.insert(neighbour).second) open_.emplace(neighbour, locate(neighbour));
        }
    }
    return tried_.size() - 1;
}

void search_order::set_time(size_t index, std::optional<double> milliseconds) {
    log_times_[index] = std::log(milliseconds.value_or(std::numeric_limits<double>::infinity()));
}

} // namespace clgraft::core

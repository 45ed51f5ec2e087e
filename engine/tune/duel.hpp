#pragma once

#include <algorithm>
#include <functional>
#include <vector>

namespace clgraft::core {

struct duel_result {
    bool challenger_wins = false;
    /// Medians.
    double champion_ms = 0;
    double challenger_ms = 0;
};

/// Times the two in turns, so that both meet the same load, until it is clear whether the challenger is 2% faster.
///
/// This is Wald's sequential test of "it wins half the rounds" against "it wins 85%". A challenger that is no faster
/// passes about once in a thousand duels.
inline duel_result duel(const std::function<double()>& champion, const std::function<double()>& challenger) {
    constexpr double win = 0.53;
    constexpr double loss = -1.2;
    constexpr double accepted = 6.9;
    constexpr double rejected = -4.5;
    constexpr size_t max_rounds = 60;
    // Where one run takes long, halving it is no chance, and rounds are dear.
    constexpr double long_run_ms = 20;
    std::vector<double> held;
    std::vector<double> tried;
    double evidence = 0;
    while (evidence > rejected && evidence < accepted && held.size() < max_rounds) {
        const bool champion_first = held.size() % 2 == 0;
        if (champion_first) held.push_back(champion());
        tried.push_back(challenger());
        if (!champion_first) held.push_back(champion());
        const double lowest = *std::min_element(held.begin(), held.end());
        const bool is_rout = lowest > long_run_ms && 2 * tried.back() < lowest;
        evidence += tried.back() < 0.98 * held.back() ? (is_rout ? 3 : 1) * win : loss;
    }
    std::sort(held.begin(), held.end());
    std::sort(tried.begin(), tried.end());
    return {evidence >= accepted, held[held.size() / 2], tried[tried.size() / 2]};
}

} // namespace clgraft::core

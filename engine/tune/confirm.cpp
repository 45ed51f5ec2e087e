#include "tune/confirm.hpp"

#include "ir/errors.hpp"
#include "tune/test_bench.hpp"

namespace clgraft::core {
namespace {

/// Nothing if these inputs cannot tell.
std::optional<bool> matches_default(const tuning_site& site, const tuning_entry& winner, const plan_recipe& recipe,
                                    source_library& sources) try {
    test_bench bench(site, recipe, sources, winner.tolerance);
    if (!bench.why_blind().empty()) return {};
    return bench.check_fully(*bench.build_unchanged(winner.choices)).empty();
} catch (const error&) {
    return false;
}

} // namespace

void confirm_winners(program& compiled, const std::vector<presumed_winner>& presumed,
                     const std::vector<std::shared_ptr<memory>>& inputs, const parameter_values& parameters,
                     const std::atomic<bool>& terminate) {
    std::vector<std::string> ids;
    ids.reserve(presumed.size());
    for (const presumed_winner& item : presumed) ids.push_back(item.node);
    source_library sources = compiled.sources();
    const std::vector<tuning_site> sites =
        survey(compiled, inputs, parameters, ids, sources, [&] { return !terminate; });
    std::set<std::pair<const tuning_entry*, std::string>> done;
    for (const presumed_winner& item : presumed) {
        if (terminate) return;
        if (!done.emplace(item.entry, item.key).second) continue;
        const auto site = std::find_if(sites.begin(), sites.end(), [&](const tuning_site& candidate) {
            return candidate.entry.key == item.key && candidate.entry.device == item.entry->device;
        });
        compiled.winners().note(
            item, site != sites.end() ? matches_default(*site, *item.entry, compiled.recipe(), sources) : false);
    }
}

} // namespace clgraft::core

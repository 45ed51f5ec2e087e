#include "runtime/proof.hpp"

#include "ir/errors.hpp"
#include "runtime/check/entries.hpp"

namespace clgraft::core {

std::vector<difference> differences_at(const graft_site& site, double tolerance, const network& both) {
    std::vector<difference> found;
    found.reserve(site.outputs.size());
    for (const graft_site::output& output : site.outputs) {
        found.push_back(both.lacks_output(output.made)
                            ? difference()
                            : find_difference(*both.output(output.made), *both.output(output.original), tolerance));
    }
    return found;
}

std::optional<std::string> first_finding(const network& checked) {
    if (!checked.compiled().is_checked()) return {};
    const auto& entries = checked.check_entries();
    const auto found = std::ranges::find_if(entries, is_finding, &check_entry::kind);
    return found != entries.end() ? std::optional(found->message) : std::nullopt;
}

namespace {

void attempt_proof(const network& source, program::proof_state& state) {
    const program& compiled = source.compiled();
    // Warm-up runs on zeros prove little, so later inputs are tried too. Those that never vary must not cost every run.
    constexpr size_t most_attempts = 8;
    constexpr size_t most_repeats = 100;
    hasher inputs;
    bool are_inputs_flat = true;
    for (const std::shared_ptr<memory>& input : source.ready_inputs()) {
        const blob values = read_elements(*input);
        inputs.add(to_string(input->get_layout())).add(digest::of(values.text()));
        are_inputs_flat = are_inputs_flat && is_flat(values.text(), input->get_layout().data_type);
    }
    if (state.tried.contains(inputs.result())) return void(state.is_due = ++state.repeats < most_repeats);

    const grafted_topology& grafted = *compiled.grafted();
    const auto both = source.sibling(grafted.for_proof(), compiled.recipe().options, false);
    both->execute({})->native->wait();
    // The network's own run reports it, which tells more than a difference does.
    if (first_finding(*both)) return;

    std::optional<error> first;
    size_t failures = 0;
    bool is_blind = are_inputs_flat;
    for (const graft& item : grafted.grafts) {
        for (size_t i = 0; item.is_proved && i < item.sites.size(); ++i) {
            const graft_site& site = item.sites[i];
            const bool is_reached = !both->lacks_output(site.outputs.front().made);
            for (const std::string& id : site.nodes) {
                if (is_reached) state.unreached.erase(id);
                if (!is_reached && !state.has_run) state.unreached.insert(id);
            }
            const std::vector<difference> found = differences_at(site, item.tolerance, *both);
            is_blind = is_blind || std::ranges::all_of(found, &difference::is_blind);
            const auto bad = std::ranges::find_if(found, [](const difference& one) { return !one.mismatch.empty(); });
            if (bad == found.end() || failures++ != 0) continue;
            first.emplace(status::mismatch,
                          fmt::format("{} does not give what it replaces, at site {} of {}: the tensor \"{}\" {}",
                                      item.binding, i + 1, item.sites.size(),
                                      site.outputs[static_cast<size_t>(bad - found.begin())].tensor, bad->mismatch),
                          site.name);
        }
    }
    if (first) {
        throw error(first->code(),
                    fmt::format("{}\n{}If that is meant, give the binding a \"tolerance\", or \"differs\": true",
                                first->what(), failures > 1 ? fmt::format("In all, {} sites differ. ", failures) : ""),
                    first->node());
    }
    state.has_run = true;
    state.has_unreached = !state.unreached.empty();
    state.tried.insert(inputs.result());
    state.is_due = is_blind && state.tried.size() < most_attempts;
}

} // namespace

void prove_grafts(const network& source) {
    program::proof_state& state = source.compiled().proof();
    const std::lock_guard lock(state.mutex);
    if (state.failure) throw error(*state.failure);
    try {
        if (state.is_due) attempt_proof(source, state);
    } catch (const error& failure) {
        if (failure.code() == status::mismatch) state.failure = failure;
        throw;
    }
}

void prove_reached_grafts(const network& source, const plan& used) {
    program::proof_state& state = source.compiled().proof();
    if (!state.has_unreached) return;
    {
        const std::lock_guard lock(state.mutex);
        const auto is_new = [&](const std::string& id) { return state.unreached.contains(id); };
        if (std::ranges::none_of(used.tasks, [&](const task& item) { return std::ranges::any_of(item.nodes, is_new); }))
            return;
        state.tried.clear();
        state.is_due = true;
    }
    prove_grafts(source);
}

} // namespace clgraft::core

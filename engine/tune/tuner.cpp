#include "tune/tuner.hpp"

#include "tune/confirm.hpp"

#include "runtime/network.hpp"

#include "ir/errors.hpp"
#include "plan/winners.hpp"
#include "tune/duel.hpp"
#include "tune/search_order.hpp"
#include "tune/test_bench.hpp"

#include <nlohmann/json.hpp>

#include <chrono>
#include <list>

namespace clgraft::core {
namespace {

using json = nlohmann::ordered_json;
using trial = test_bench::trial;

constexpr double default_budget_seconds = 60;
/// Candidates are compiled together, and the order learns from them between batches.
constexpr size_t batch_size = 12;
/// The most candidates of a batch that may challenge the champion.
constexpr size_t max_contenders = 3;

/// What all the nodes' searches share.
class session {
public:
    session(program& compiled, const tuning_options& given)
        : recipe(compiled.recipe()), options(given), file(compiled.owner()->tuning()), sources(compiled.sources()) {}

    double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

    /// Reports the progress, and returns whether to go on.
    bool go_on() {
        progress.seconds = seconds();
        if (!cancelled && options.on_progress) cancelled = !options.on_progress(progress);
        return !cancelled &&
               progress.seconds < (options.budget_seconds != 0 ? options.budget_seconds : default_budget_seconds);
    }

    const plan_recipe& recipe;
    const tuning_options& options;
    tuning_file& file;
    source_library sources;
    tuning_progress progress;
    bool cancelled = false;

private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// The best of a few runs, where they are so short that one is mostly noise.
double sample(trial& candidate) {
    double best = test_bench::run(candidate);
    for (int runs = 1; runs < 8 && runs * best < 1; ++runs) best = std::min(best, test_bench::run(candidate));
    return best;
}

class node_search {
public:
    node_search(tuning_site site, session& shared) : site_(std::move(site)), session_(shared) {}

    bool is_done() const { return done_; }
    /// Time goes to the nodes in proportion to what they now cost.
    double priority() const { return site_.cost_ms * share_of_default_ / (seconds_spent_ + 1); }

    /// Tries one batch, and stores the winner if there is a new one.
    void advance() {
        const double start = session_.seconds();
        if (bench_ || begin()) {
            try_batch();
            done_ = pending_.empty() && (order_.is_exhausted() || !has_room());
        }
        if (done_) {
            champion_.reset();
            bench_.reset();
        }
        seconds_spent_ += session_.seconds() - start;
    }

    json report() const {
        json result{{"nodes", site_.ids},
                    {"kind", site_.entry.kind},
                    {"cost_ms", site_.cost_ms},
                    {"complete", done_ && skipped_.empty() && order_.is_exhausted()}};
        if (!skipped_.empty()) result["skipped"] = skipped_;
        if (default_ms_ != 0) result["default_ms"] = default_ms_;
        if (winner_) {
            result["winner"] = {{"choices", candidates_[*winner_].way},
                                {"ms", default_ms_ * share_of_default_},
                                {"seconds", candidates_[*winner_].seconds}};
        }
        json& list = result["candidates"] = json::array();
        for (const candidate& item : candidates_) {
            if (item.seconds == 0) continue;
            list.push_back({{"choices", item.way}, {"seconds", item.seconds}});
            list.back()[item.outcome] = item.problem.empty() ? json(item.milliseconds) : json(item.problem);
        }
        return result;
    }

private:
    struct candidate {
        selection way;
        /// Its index in the order, if it could be lowered.
        std::optional<size_t> index = {};
        /// When it was tried.
        double seconds = 0;
        /// Its key in the report.
        const char* outcome = "ms";
        double milliseconds = 0;
        std::string problem = {};

        void reject(const char* how, std::string why) {
            outcome = how;
            problem = std::move(why);
        }
    };

    /// A candidate's place in candidates_, and its trial.
    using contender = std::pair<size_t, std::shared_ptr<trial>>;

    bool has_room() const {
        return session_.options.max_candidates == 0 || candidates_.size() < session_.options.max_candidates;
    }

    bool go_on() {
        session_.progress.node = site_.item->id;
        session_.progress.candidates = candidates_.size() - pending_.size();
        session_.progress.default_ms = default_ms_;
        session_.progress.best_ms = default_ms_ * share_of_default_;
        return session_.go_on();
    }

    bool begin() {
        try {
            bench_ = std::make_unique<test_bench>(site_, session_.recipe, session_.sources, session_.options.tolerance);
            skipped_ = bench_->why_blind();
        } catch (const error& failure) {
            skipped_ = fmt::format("its default does not run: {}", failure.what());
        }
        done_ = !skipped_.empty();
        if (done_) return false;
        champion_ = bench_->default_trial();
        default_ms_ = champion_ms_ = std::min({sample(*champion_), sample(*champion_)});
        // Under the program's own choices, the first way need not be the default.
        const std::vector<choice> first = bench_->resolve({});
        if (selection_of(first) == selection_of(champion_->plan.choices)) {
            order_.set_time(order_.add(first).value_or(0), default_ms_);
        } else {
            enqueue({});
        }
        // The stored winner runs first, so that a short search cannot lose it.
        if (const std::shared_ptr<const tuning_results> results = session_.file.results();
            results && results->contains(site_.entry.kind)) {
            const auto& entries = results->at(site_.entry.kind);
            for (const std::string& key : {site_.node_key, site_.entry.key}) {
                if (const auto found = entries.find({site_.entry.device, key}); found != entries.end())
                    stored_ = found->second.choices;
            }
        }
        if (stored_) enqueue(*stored_);
        return true;
    }

    void enqueue(const selection& preferred) {
        try {
            const std::vector<choice> choices = bench_->resolve(preferred);
            const std::optional<size_t> index = order_.add(choices);
            if (!index) return;
            pending_.push_back(candidates_.size());
            candidates_.push_back({selection_of(choices), index});
        } catch (const error& failure) {
            candidates_.push_back({preferred, {}, session_.seconds(), "failed", 0, failure.what()});
        }
    }

    void try_batch() {
        // A stored winner has its duel alone, since all others must then beat it.
        const size_t size = stored_ && !pending_.empty() ? pending_.size() : batch_size;
        while (pending_.size() < size && has_room()) {
            const std::optional<selection> proposed = order_.propose();
            if (!proposed) break;
            enqueue(*proposed);
        }
        if (pending_.empty() || !go_on()) return;
        std::vector<selection> ways;
        for (const size_t place : pending_) ways.push_back(candidates_[place].way);
        bench_->compile(ways);

        std::multimap<double, contender> contenders;
        while (!pending_.empty() && go_on()) {
            const size_t place = pending_.front();
            pending_.pop_front();
            const double best = contenders.empty() ? champion_ms_ : std::min(champion_ms_, contenders.begin()->first);
            if (auto built = measure(candidates_[place], best))
                contenders.emplace(candidates_[place].milliseconds, contender{place, built});
            if (contenders.size() > max_contenders) contenders.erase(std::prev(contenders.end()));
        }
        for (const auto& [milliseconds, next] : contenders) {
            if (milliseconds < champion_ms_ || candidates_[next.first].way == stored_) challenge(next);
        }
        settle_stored();
    }

    /// A stored winner goes if it was tried again, and nothing has now beaten the default.
    void settle_stored() {
        if (!pending_.empty()) return;
        const auto is_stored = [&](const candidate& item) { return item.way == stored_; };
        if (!winner_ && std::any_of(candidates_.begin(), candidates_.end(), is_stored))
            session_.file.forget(site_.entry);
        stored_.reset();
    }

    /// Returns its trial, unless it failed or gave other results.
    std::shared_ptr<trial> measure(candidate& item, double best) {
        std::shared_ptr<trial> built;
        try {
            built = bench_->build(item.way);
            const test_bench::verdict first = bench_->check(*built);
            item.milliseconds = first.milliseconds;
            if (!first.mismatch.empty()) item.reject("mismatch", first.mismatch);
            // The first run is a cold one. Only those that come close are timed further. A busy machine can hold one
            // run up for about this long.
            constexpr double longest_stall_ms = 100;
            double limit = 2 * best + longest_stall_ms;
            for (int round = 0; round < 4 && item.problem.empty() && item.milliseconds < limit; ++round) {
                item.milliseconds = std::min(item.milliseconds, sample(*built));
                limit = 1.3 * best;
            }
        } catch (const error& failure) {
            item.reject("failed", failure.what());
        }
        item.seconds = session_.seconds();
        const bool is_sound = item.problem.empty();
        if (item.index) order_.set_time(*item.index, is_sound ? std::optional(item.milliseconds) : std::nullopt);
        return is_sound ? built : nullptr;
    }

    void challenge(const contender& next) {
        candidate& item = candidates_[next.first];
        std::shared_ptr<trial> challenger = next.second;
        duel_result result;
        try {
            if (challenger->is_renamed) challenger = bench_->build_unchanged(item.way);
            if (const std::string mismatch = bench_->check_fully(*challenger); !mismatch.empty())
                return item.reject("mismatch", mismatch);
            result = duel([&] { return sample(*champion_); }, [&] { return sample(*challenger); });
        } catch (const error& failure) {
            return item.reject("failed", failure.what());
        }
        if (!result.challenger_wins) return;
        if (!winner_) default_ms_ = result.champion_ms;
        share_of_default_ *= result.challenger_ms / result.champion_ms;
        winner_ = next.first;
        champion_ = challenger;
        champion_ms_ = item.milliseconds;
        tuning_entry entry = site_.entry;
        entry.choices = item.way;
        entry.default_ms = default_ms_;
        entry.tuned_ms = default_ms_ * share_of_default_;
        entry.tolerance = session_.options.tolerance;
        session_.file.store(entry);
    }

    tuning_site site_;
    session& session_;
    std::unique_ptr<test_bench> bench_;
    search_order order_;
    std::vector<candidate> candidates_;
    /// Places in candidates_ that have not been tried.
    std::list<size_t> pending_;
    /// The winner of an earlier search, until it has been tried again.
    std::optional<selection> stored_;

    std::shared_ptr<trial> champion_;
    /// Its best time, as a candidate's is.
    double champion_ms_ = 0;
    /// The champion's place in candidates_, unless it is the default.
    std::optional<size_t> winner_;
    double default_ms_ = 0;
    /// The champion's time over the default's, from the duels.
    double share_of_default_ = 1;

    double seconds_spent_ = 0;
    bool done_ = false;
    std::string skipped_;
};

std::vector<std::shared_ptr<memory>> in_order(const program& compiled,
                                              const std::map<std::string, std::shared_ptr<memory>>& named) {
    std::vector<std::shared_ptr<memory>> inputs(compiled.topology().inputs.size());
    for (const auto& [name, input] : named) inputs[compiled.input_index(name)] = input;
    for (size_t i = 0; i < inputs.size(); ++i) {
        with_node(compiled.input(i).id, [&] {
            if (!inputs[i]) fail(status::attribute_not_set, "this input is not set");
            check_input(*compiled.input(i).declared_input, inputs[i]->get_layout());
        });
    }
    return inputs;
}

/// The sites of each plan that a run uses. `visits` keeps the programs of segments alive for them.
std::vector<tuning_site> survey_all(program& compiled, const std::vector<std::shared_ptr<memory>>& inputs,
                                    const parameter_values& parameters, session& shared,
                                    std::vector<network::visit>& visits) {
    const std::vector<node>& nodes = compiled.topology().nodes;
    const std::vector<std::string>& ids = shared.options.nodes;
    for (const std::string& id : ids) {
        if (std::ranges::count(nodes, id, &node::id) == 0) {
            refuse("there is no node \"{}\" to tune; the ids are: {}", id,
                   quoted_list(nodes, [](const node& item) { return item.id; }));
        }
    }
    // The budget does not cut the survey short, since its report says what there is to tune.
    const auto is_wanted = [&] { return shared.go_on() || !shared.cancelled; };
    try {
        if (compiled.segments() == nullptr) return survey(compiled, inputs, parameters, ids, shared.sources, is_wanted);
    } catch (const cut_needed&) {
        compiled.use_segments();
    }
    network rehearsal(compiled.shared_from_this(), {}, confirm_winners);
    for (size_t i = 0; i < inputs.size(); ++i) rehearsal.set_input(compiled.input(i).id, inputs[i]);
    rehearsal.set_parameters(parameters);
    visits = rehearsal.rehearse(is_wanted);
    std::vector<tuning_site> sites;
    for (network::visit& next : visits) {

        std::ranges::move(survey(*next.compiled, next.inputs, parameters, ids, shared.sources, is_wanted),
                          std::back_inserter(sites));
    }
    return sites;
}

} // namespace

std::string tune(program& compiled, const std::map<std::string, std::shared_ptr<memory>>& inputs,
                 const tuning_options& options) {
    return tune(compiled, in_order(compiled, inputs), {}, options);
}

std::string tune(program& compiled, const std::vector<std::shared_ptr<memory>>& inputs,
                 const parameter_values& parameters, const tuning_options& options) {
    if (std::isnan(options.budget_seconds) || options.budget_seconds < 0)
        refuse("the budget must be a positive number of seconds, not {}", options.budget_seconds);
    if (!std::isfinite(options.tolerance) || options.tolerance < 0)
        refuse("the tolerance must be a positive number, not {}", options.tolerance);
    session shared(compiled, options);
    shared.file.require_writable();

    std::vector<network::visit> visits;
    std::list<node_search> searches;
    for (tuning_site& site : survey_all(compiled, inputs, parameters, shared, visits))
        searches.emplace_back(std::move(site), shared);
    shared.progress.node_count = searches.size();
    while (shared.progress.nodes_done < searches.size() && shared.go_on()) {
        const auto next = std::max_element(searches.begin(), searches.end(), [](const auto& a, const auto& b) {
            return std::pair(!a.is_done(), a.priority()) < std::pair(!b.is_done(), b.priority());
        });
        next->advance();
        shared.progress.nodes_done += next->is_done() ? 1 : 0;
    }

    const bool is_finished = shared.progress.nodes_done == searches.size();
    json report{{"file", shared.file.path().empty() ? json() : json(shared.file.path().string())},
                {"seconds", shared.seconds()},
                {"ended", shared.cancelled ? "cancelled"
                          : is_finished    ? "finished"
                                           : "out_of_time"},
                {"nodes", json::array()}};
    for (const node_search& search : searches) report["nodes"].push_back(search.report());
    return report.dump(-1, ' ', false, json::error_handler_t::replace);
}

} // namespace clgraft::core

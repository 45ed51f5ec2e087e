// Sets each graft against its originals: on the given inputs, and on generated ones of other shapes.
#include "ir/errors.hpp"
#include "ir/layouts.hpp"
#include "runtime/proof.hpp"
#include "study/measures.hpp"
#include "study/study.hpp"

#include <random>

namespace clgraft::study {
namespace {

using size_table = std::map<std::string, int64_t>;

report errors_of(const std::string& tensor, const core::difference& found) {
    return {{"tensor", tensor},
            {"largest_error", found.largest},
            {"relative_error", found.relative},
            {"matches", found.mismatch.empty()},
            {"mismatch", found.mismatch}};
}

std::string errors_text(const std::string& tensor, const core::difference& found) {
    return fmt::format("\"{}\" is off by {:.3g}, which is {:.3g} of its size", tensor, found.largest, found.relative);
}

std::string sizes_text(const size_table& sizes) {
    std::vector<std::string> items;
    for (const auto& [name, size] : sizes) items.push_back(fmt::format("{}={}", name, size));
    return items.empty() ? "the model's own shapes" : fmt::format("{}", fmt::join(items, ", "));
}

/// The given elements have the range that the model is meant for, so floats are drawn from them, unless they are
/// flat. Integers are often indices or masks, so they repeat in their order.
std::shared_ptr<core::memory> generate(const layout& described, core::memory& given, std::mt19937& random) {
    const blob values = core::read_elements(given);
    const data_type type = described.data_type;
    const size_t size = size_of(type);
    const size_t count = values.size() / size;
    const bool is_made_up = count == 0 || (is_floating(type) && core::is_flat(values.text(), type));
    std::uniform_real_distribution<double> reals(-1, 1);
    std::string bytes;
    for (size_t i = 0; i < static_cast<size_t>(described.count()); ++i) {
        if (!is_floating(type)) {
            is_made_up ? bytes.append(size, '\0') : bytes.append(values.text().substr(i % count * size, size));
        } else {
            const double share = reals(random);
            const double drawn = is_made_up ? share : core::element_at(values.text(), type, random() % count);
            // The factor keeps the sign, and makes each element differ from the others.
            bytes += core::encode_element(type, drawn * (1 - std::fabs(share) / 8));
        }
    }
    auto made = core::memory::allocate(given.owner(), described);
    made->write(bytes.data(), bytes.size());
    return made;
}

/// Runs all sites on generated inputs. The runs are checked, since a kernel may stray at a size that it does not
/// expect.
class shape_sweep {
public:
    shape_sweep(const core::network& source, const core::grafted_topology& grafted)
        : source_(source), grafted_(grafted), owners_(grafted.owners()) {
        program_options options = source.compiled().recipe().options;
        options.check = true;
        both_ = source.sibling(grafted.side_by_side(), options, false);
    }

    /// Adds its keys to the report, and returns its text.
    std::string run(report& result) {
        std::string text;
        result["smallest_failure"] = nullptr;
        for (size_table sizes : candidates()) {
            std::string failure = failure_at(sizes);
            if (failure.empty()) continue;
            for (auto& [name, size] : sizes) shrink(sizes, size, failure);
            result["smallest_failure"] = {{"dimensions", sizes}, {"message", failure}};
            result["matches"] = false;
            text = fmt::format("the smallest generated inputs that fail have {}: {}\n", sizes_text(sizes), failure);
            break;
        }
        result["shapes_tried"] = tried_;
        return text.empty() ? fmt::format("generated inputs: no site fails at {} shapes\n", tried_.size()) : text;
    }

private:
    layout input_layout_at(size_t index, const size_table& sizes) const {
        const core::named_sizes dimensions(sizes.begin(), sizes.end());
        return core::resolve_layout(source_.compiled().input(index).declared_input.value_or(layout()), {&dimensions})
            .value();
    }

    size_t input_bytes(const size_table& sizes) const try {
        size_t bytes = 0;
        for (size_t i = 0; i < source_.compiled().topology().inputs.size(); ++i)
            bytes += input_layout_at(i, sizes).bytes();
        return bytes;
    } catch (const error&) {
        return std::numeric_limits<size_t>::max();
    }

    /// Smallest first. Dimensions differ from one another, so that a kernel cannot confuse them unseen.
    std::vector<size_table> candidates() const {
        constexpr std::array<int64_t, 10> ladder{1, 1, 2, 3, 5, 8, 17, 33, 4, 67};
        constexpr double most_cells = 4096;
        // A checked run keeps every tensor on the host.
        size_t most_bytes = size_t{1} << 20U;
        std::vector<layout> layouts;
        for (const auto& input : source_.ready_inputs())
            most_bytes += 2 * layouts.emplace_back(input->get_layout()).bytes();
        const core::named_sizes given = source_.compiled().shapes_of(layouts).dimensions;
        std::set<std::pair<double, size_table>> found;
        for (size_t step = 0; step < ladder.size(); ++step) {
            for (const bool falls : {false, true}) {
                size_table sizes;
                double cells = 1;
                for (const auto& item : given) {
                    const size_t lag = (falls ? given.size() - 1 - sizes.size() : sizes.size()) % 3;
                    cells *= static_cast<double>(sizes[item.first] = ladder.at(step - std::min(step, 2 * lag)));
                }
                if (cells <= most_cells && input_bytes(sizes) <= most_bytes) found.emplace(cells, sizes);
            }
        }
        std::vector<size_table> all;
        all.reserve(found.size());
        for (const auto& item : found) all.push_back(item.second);
        return all;
    }

    /// `size` is one of `sizes`, which fail.
    void shrink(const size_table& sizes, int64_t& size, std::string& failure) {
        const int64_t failing = size;
        for (size = 1; size < failing; ++size) {
            if (std::string smaller = failure_at(sizes); !smaller.empty()) return void(failure = std::move(smaller));
        }
    }

    /// Empty also where the model itself cannot take the sizes.
    std::string failure_at(const size_table& sizes) {
        if (std::ranges::count(tried_, sizes) != 0) return {};
        const core::program& compiled = source_.compiled();
        std::mt19937 random;
        try {
            for (size_t i = 0; i < compiled.topology().inputs.size(); ++i)
                both_->set_input(compiled.input(i).id,
                                 generate(input_layout_at(i, sizes), *source_.ready_inputs()[i], random));
            both_->execute({})->native->wait();
        } catch (const error& failure) {
            const auto owner = owners_.find(failure.node());
            if (owner == owners_.end() || owner->second.second) return {};
            tried_.push_back(sizes);
            return failure.what();
        }
        tried_.push_back(sizes);
        return core::first_finding(*both_).value_or(first_mismatch());
    }

    std::string first_mismatch() const {
        for (const core::graft& item : grafted_.grafts) {
            for (const core::graft_site& site : item.sites) {
                if (item.differs || !site.has_original()) continue;
                const std::vector<core::difference> found = core::differences_at(site, item.tolerance, *both_);
                for (size_t i = 0; i < found.size(); ++i) {
                    if (!found[i].mismatch.empty())
                        return fmt::format("the tensor \"{}\" {}", site.outputs[i].tensor, found[i].mismatch);
                }
            }
        }
        return {};
    }

    const core::network& source_;
    const core::grafted_topology& grafted_;
    std::map<std::string, std::pair<const core::graft_site*, bool>> owners_;
    std::unique_ptr<core::network> both_;
    std::vector<size_table> tried_;
};

/// By site, and whether they are its original's.
using site_times = std::map<std::pair<const core::graft_site*, bool>, double>;

void add_site_times(core::network& profiled, const core::grafted_topology& grafted, site_times& totals) {
    std::map<std::string, double> times = time_tasks(profiled);
    const auto owners = grafted.owners();
    site_times found;
    for (const core::plan* planned : profiled.plans())
        for (const core::task& item : planned->tasks) {
            const auto own =
                std::ranges::find_if(item.nodes, [&](const std::string& id) { return owners.contains(id); });
            if (own != item.nodes.end()) found[owners.at(*own)] += std::exchange(times[item.label()], 0);
        }
    totals.merge(found);
}

/// `both` is null if no site has an original.
std::string compare_sites(core::network& source, core::network* both, report& result) {
    const core::grafted_topology& grafted = *source.compiled().grafted();
    site_times times;
    if (both != nullptr) add_site_times(*both, grafted, times);
    // This only adds the sites that have no original.
    add_site_times(*source.profiled_twin(unchecked_options(source)), grafted, times);
    std::string text;
    for (const core::graft& item : grafted.grafts) {
        text += fmt::format("{} (sites: {})\n", item.binding, item.sites.size());
        std::string worst;
        for (const core::graft_site& site : item.sites) {
            report entry{{"binding", item.binding},
                         {"site", site.name},
                         {"before_ms", nullptr},
                         {"after_ms", times[{&site, false}]},
                         {"outputs", report::array()}};
            if (both == nullptr || !site.has_original()) {
                text += fmt::format("  {:>9} -> {:9.4f} ms  \"{}\" has no original that can run\n", "",
                                    times[{&site, false}], site.name);
                result["sites"].push_back(entry);
                continue;
            }
            entry["before_ms"] = times[{&site, true}];
            const std::vector<core::difference> found = core::differences_at(site, item.tolerance, *both);
            text += fmt::format("  {:9.4f} -> {:9.4f} ms", times[{&site, true}], times[{&site, false}]);
            for (size_t i = 0; i < found.size(); ++i) {
                const std::string& tensor = site.outputs[i].tensor;
                const bool fails = !item.differs && !found[i].mismatch.empty();
                entry["outputs"].push_back(errors_of(tensor, found[i]));
                text += "  " + errors_text(tensor, found[i]) + (fails ? ": too far" : "");
                if (fails) result["matches"] = false;
                if (fails && worst.empty()) worst = fmt::format("the tensor \"{}\" {}\n", tensor, found[i].mismatch);
            }
            text += '\n';
            result["sites"].push_back(entry);
        }
        text += worst;
    }
    return text;
}

std::string compare_models(core::network& source, report& result) {
    const core::program& compiled = source.compiled();
    const auto before = source.sibling(compiled.grafted()->as_before(), unchecked_options(source), false);
    const auto after = source.sibling(compiled.topology(), unchecked_options(source), false);
    time_run(*before);
    time_run(*after);
    std::array<std::vector<double>, 2> times;
    for (double spent = 0; times[0].size() < 5 || (spent < 1000 && times[0].size() < 200);)
        spent += times[0].emplace_back(time_run(*before)) + times[1].emplace_back(time_run(*after));
    result["before_ms"] = median(times[0]);
    result["after_ms"] = median(times[1]);
    std::string text = fmt::format("the model\n  {:9.4f} -> {:9.4f} ms\n", median(times[0]), median(times[1]));
    const std::vector<std::string>& names = compiled.topology().output_names;
    for (size_t i = 0; i < names.size(); ++i) {
        const core::difference found = core::find_difference(
            *after->output(names[i]), *before->output(before->compiled().topology().output_names[i]), 0);
        result["outputs"].push_back(errors_of(names[i], found));
        text += "  " + errors_text(names[i], found) + '\n';
    }
    return text;
}

} // namespace

std::string describe_grafts(const std::vector<core::graft>& grafts) {
    report list = report::array();
    for (const core::graft& item : grafts) list.push_back({{"binding", item.binding}, {"sites", item.sites.size()}});
    return dump(list);
}

std::string compare(core::network& source) {
    const core::grafted_topology* grafted = source.compiled().grafted();
    if (grafted == nullptr)
        core::refuse("there is nothing to compare: the model has no bindings, or was loaded without keep_originals");
    source.ready_inputs();
    const bool has_originals = std::ranges::any_of(grafted->grafts, [](const core::graft& item) {
        return std::ranges::any_of(item.sites, &core::graft_site::has_original);
    });
    report result{{"matches", true}, {"sites", report::array()}};
    std::string text = compare_sites(
        source,
        has_originals ? source.sibling(grafted->side_by_side(), unchecked_options(source), true).get() : nullptr,
        result);
    text += compare_models(source, result);
    if (has_originals) text += shape_sweep(source, *grafted).run(result);
    result["text"] = text;
    return dump(result);
}

} // namespace clgraft::study

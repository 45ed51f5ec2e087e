// Totals a profile by launch, by operator type and by repeated group.
#include "study/measures.hpp"
#include "study/node_facts.hpp"
#include "study/study.hpp"

namespace clgraft::study {
namespace {

/// A row of one of the tables.
struct total {
    double milliseconds = 0;
    double bytes = 0;
    double flops = 0;
    size_t count = 0;
    bool is_own = false;
    std::string text = {};
    report keys = report::object();
    /// For a launch, the first of its nodes.
    std::optional<size_t> node = {};

    void add(const total& launch) {
        milliseconds += launch.milliseconds;
        bytes += launch.bytes;
        flops += launch.flops;
        is_own = is_own || launch.is_own;
    }
};

using total_table = std::map<std::string, total>;

report rate(double work, double milliseconds) {
    return work > 0 && milliseconds > 0 ? report(work / milliseconds * 1e-6) : report();
}

double bytes_moved(const core::task& item, const core::plan& planned, bool picks_elements) {
    const auto sum = [&](const core::value_list& ids) {
        double bytes = 0;
        for (const core::value_id id : std::set(ids.begin(), ids.end()))
            bytes += static_cast<double>(planned.values[id].bytes);
        return bytes;
    };
    const double written = sum(item.outputs);
    return written + (picks_elements ? std::min(written, sum(item.inputs)) : sum(item.inputs));
}

total_table total_launches(core::network& profiled, const node_facts& facts) {
    total_table launches;
    for (const auto& [label, time] : time_tasks(profiled))
        launches[label] = {time, 0, 0, 1, false, label, {{"node", label}}};
    for (const core::plan* planned : profiled.plans())
        for (const core::task& item : planned->tasks) {
            if (!launches.contains(item.label())) continue;
            total& row = launches.at(item.label());
            std::set<size_t> nodes;
            for (const std::string& id : item.nodes) nodes.insert(facts.index_of(id));
            const size_t first = facts.index_of(item.nodes.front());
            row.node = first;
            row.bytes += bytes_moved(item, *planned, facts.picks_elements(first));
            row.is_own = std::ranges::any_of(nodes, [&](size_t index) { return facts.is_own(index); });
            const std::string shapes = facts.shapes_of(first, *nodes.rbegin());
            row.text = fmt::format("{} ({} {})", item.label(), facts.operator_of(first), shapes);
            row.keys.update({{"operator", facts.operator_of(first)},
                             {"tensor", facts.tensor_name({*nodes.rbegin(), 0})},
                             {"shapes", shapes}});
        }
    // A node may have launches under several labels. Its arithmetic goes to the longest.
    std::map<size_t, total*> longest;
    for (auto& [label, row] : launches) {
        if (!row.node) continue;
        total*& known = longest[*row.node];
        if (known == nullptr || known->milliseconds < row.milliseconds) known = &row;
    }
    for (const auto& [index, row] : longest) row->flops = facts.flops_of(index);
    return launches;
}

total_table total_operators(const total_table& launches, const node_facts& facts) {
    total_table operators;
    std::set<size_t> counted;
    for (const auto& [label, launch] : launches) {
        const std::string name = launch.node ? facts.operator_of(*launch.node) : "copy";
        total& row = operators[name];
        row.add(launch);
        if (!launch.node || counted.insert(*launch.node).second) ++row.count;
        row.text = fmt::format("{} x {}", row.count, name);
        row.keys = {{"operator", name}, {"count", row.count}};
    }
    return operators;
}

total_table total_groups(const total_table& launches, const node_facts& facts) {
    std::multimap<size_t, const total*> by_node;
    for (const auto& [label, launch] : launches) {
        if (launch.node) by_node.emplace(*launch.node, &launch);
    }
    total_table groups;
    for (const node_facts::cone& found : facts.cones()) {
        std::vector<std::string> operators;
        for (const size_t member : found.members) operators.push_back(facts.operator_of(member));
        std::erase(operators, "Identity");
        const std::string name = fmt::format("{}", fmt::join(operators, " + "));
        total& row = groups[fmt::format("{} of {}", name, found.inputs.size())];
        for (const size_t member : found.members) {
            for (auto [item, end] = by_node.equal_range(member); item != end; ++item) row.add(*item->second);
        }
        if (row.count++ == 0) {
            const std::string shapes = facts.shapes_of(found.members.front(), found.members.back());
            row.keys = {{"operators", operators},
                        {"shapes", shapes},
                        {"between", {{"inputs", found.inputs}, {"outputs", found.outputs}}}};
            row.text =
                fmt::format("{} ({}), the first from {} to {}", name, shapes, dump(found.inputs), dump(found.outputs));
        }
        row.keys["count"] = row.count;
    }
    std::erase_if(groups, [](const auto& item) { return item.second.count < 2 || item.second.milliseconds == 0; });
    for (auto& item : groups) item.second.text.insert(0, fmt::format("{} x ", item.second.count));
    return groups;
}

/// Sets the report's list, slowest first, and returns the text of its first rows and of the users' own.
std::string add_table(report& result, const char* key, const char* title, const total_table& table, size_t listed) {
    std::vector<const total*> rows;
    for (const auto& item : table) rows.push_back(&item.second);
    std::ranges::stable_sort(rows, std::greater(), &total::milliseconds);
    report& list = result[key] = report::array();
    std::string text =
        rows.empty() ? "" : fmt::format("device time by {}:\n  {:>10}     {:>7} {:>8}\n", title, "", "GB/s", "GFLOP/s");
    size_t left_out = 0;
    for (const total* row : rows) {
        report entry = row->keys;
        entry.update({{"median_ms", row->milliseconds},
                      {"gb_per_s", rate(row->bytes, row->milliseconds)},
                      {"gflop_per_s", rate(row->flops, row->milliseconds)},
                      {"is_own", row->is_own}});
        const auto shown = [&](const char* name) {
            return entry[name].is_null() ? "" : fmt::format("{:.1f}", entry[name].get<double>());
        };
        if (list.size() < listed || row->is_own) {
            text += fmt::format("  {:10.4f} ms  {:>7} {:>8}  {}{}\n", row->milliseconds, shown("gb_per_s"),
                                shown("gflop_per_s"), row->text, row->is_own ? "  [yours]" : "");
        } else {
            ++left_out;
        }
        list.push_back(std::move(entry));
    }
    return left_out == 0 ? text : text + fmt::format("  and {} more, which the JSON form lists\n", left_out);
}

} // namespace

std::string survey(core::network& source) {
    const node_facts facts(source);
    const core::program& compiled = source.compiled();
    const total_table launches = total_launches(*source.profiled_twin(unchecked_options(source)), facts);
    total whole;
    for (const auto& item : launches) whole.add(item.second);
    const double gb_per_s = reachable_gb_per_s(compiled.owner());
    const double gflop_per_s = whole.flops > 0 ? reachable_gflop_per_s(compiled.owner()) : 0;
    report result{{"device_ms", whole.milliseconds},
                  {"reach", {{"gb_per_s", rate(gb_per_s, 1e-6)}, {"gflop_per_s", rate(gflop_per_s, 1e-6)}}}};
    std::string text = fmt::format("the device reaches {:.1f} GB/s on a large tensor", gb_per_s);
    text += gflop_per_s > 0 ? fmt::format(", and {:.1f} GFLOP/s in a large product\n", gflop_per_s) : "\n";
    text += add_table(result, "operators", "operator", total_operators(launches, facts), 12);
    text += add_table(result, "groups", "repeated group", total_groups(launches, facts), 12);
    text += add_table(result, "nodes", "node", launches, 20);
    result["text"] = text;
    return dump(result);
}

} // namespace clgraft::study

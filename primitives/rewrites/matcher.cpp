#include "rewrites/matcher.hpp"

#include "ir/kernel_types.hpp"

#include "host/evaluate.hpp"

namespace clgraft::primitives::rewrites {
namespace {

using core::operation;

/// More operations than any spelling of a pattern has, which bounds the search.
constexpr size_t max_operations = 48;
constexpr size_t nowhere = std::numeric_limits<size_t>::max();

/// What an operation is to a formula. An empty name: nothing.
struct meaning {
    std::string name = {};
    size_t detail = 0;

    bool is_arithmetic() const {
        return name == "sum" || name == "sub" || name == "prod" || name == "div" || name == "negative" ||
               name == "reciprocal" || name == "copy";
    }
};

/// What has gone into the formula of a tensor.
struct expansion {
    value_id subject = 0;
    std::set<size_t> operations = {};
    /// Of the constants that became numbers.
    size_t number_rank = 0;
    double tolerance = 0x1p-22;
    std::map<value_id, formula> known = {};
};

class matcher {
public:
    explicit matcher(const typed_graph& source)
        : source_(source), graph_(source.graph), writers_(graph_.values.size(), nowhere),
          readers_(graph_.values.size()) {
        for (const operation& op : graph_.operations) ++operation_counts_[op.nodes.front()];
        for (size_t index = 0; index < graph_.operations.size(); ++index) {
            const operation& op = graph_.operations[index];
            meanings_.push_back(source.kept.contains(op.nodes.front()) ? meaning() : meaning_of(op, index));
            if (meanings_.back().name.empty()) continue;
            writers_[op.outputs.front()] = index;
            for (const value_id id : op.inputs) readers_[id].push_back(index);
        }
    }

    void run(const std::vector<pattern>& patterns) {
        for (const pattern& wanted : patterns) {
            const formula anchor = find_call(wanted.forms.front(), wanted.anchor);
            for (size_t index = 0; index < meanings_.size(); ++index) {
                if (meanings_[index].name == wanted.anchor) search(wanted, anchor, index);
            }
        }
    }

private:
    /// The number of last axes that it averages over and keeps, or zero.
    size_t averaged_axes(const reduction& described, value_id input) const {
        if (described.mode != "mean" || !described.keep_dims || !source_.has_rank(input)) return 0;
        const auto rank = static_cast<int64_t>(graph_.values[input].layout.rank());
        const int64_t count = described.axes.empty() ? rank : std::ssize(described.axes);
        const auto is_last = [&](int64_t axis) { return (axis < 0 ? axis + rank : axis) >= rank - count; };
        return std::ranges::all_of(described.axes, is_last) ? static_cast<size_t>(count) : 0;
    }

    meaning meaning_of(const operation& op, size_t index) const {
        // The replacements have the precision of f32.
        const auto is_float = [&](value_id id) {
            return core::computed_as(graph_.values[id].layout.data_type) == data_type::f32;
        };
        if (op.outputs.size() != 1 || !is_float(op.outputs.front()) || !std::ranges::all_of(op.inputs, is_float))
            return {};
        if (const auto* described = as<eltwise>(&op)) return {op.inputs.size() == 2 ? described->mode : ""};
        if (const auto* described = as<activation>(&op))
            return {described->constants.empty() ? described->function : ""};
        if (as<convolution>(&op) != nullptr) return {"convolution", index};
        if (as<batch_norm>(&op) != nullptr) return {"batch_norm", index};
        if (const auto* described = as<reduction>(&op)) {
            const size_t axes = averaged_axes(*described, op.inputs.front());
            return {axes != 0 ? "mean" : "", axes};
        }
        // A node may work in f32 inside. A cast that is a node of its own is meant to round.
        const auto* group = std::get_if<core::snippet_group>(&op.body);
        const bool is_inner_cast = group != nullptr && group->steps.front().code == "x0" && op.inputs.size() == 1 &&
                                   operation_counts_.at(op.nodes.front()) > 1;
        return {is_inner_cast ? "copy" : ""};
    }

    formula expand(value_id id, expansion& state) const {
        const core::value& held = graph_.values[id];
        if (id == state.subject) return tensor(id, held.is_constant());
        if (held.is_constant()) {
            if (held.layout.count() != 1) return tensor(id, true);
            state.number_rank = std::max(state.number_rank, held.layout.rank());
            if (held.layout.data_type == data_type::f16) state.tolerance = std::max(state.tolerance, 0x1p-10);
            if (held.layout.data_type == data_type::bf16) state.tolerance = 0x1p-7;
            return host::elements<double>(*held.data).front();
        }
        if (const auto known = state.known.find(id); known != state.known.end()) return known->second;
        const size_t index = writers_[id];
        if (index == nowhere || state.operations.size() >= max_operations) return {};
        state.operations.insert(index);
        const meaning& step = meanings_[index];
        std::vector<formula> operands;
        for (const value_id input : graph_.operations[index].inputs) {
            // Weights of one element are weights all the same.
            const bool is_weight = graph_.values[input].is_constant() && !step.is_arithmetic();
            if (!operands.emplace_back(is_weight ? tensor(input, true) : expand(input, state)).is_valid()) return {};
        }
        return state.known[id] = formula_of(step, std::move(operands));
    }

    static formula formula_of(const meaning& step, std::vector<formula> x) {
        if (!step.is_arithmetic()) return call(step.name, std::move(x), step.detail);
        if (step.name == "sum" || step.name == "sub") return step.name == "sum" ? x[0] + x[1] : x[0] - x[1];
        if (step.name == "prod" || step.name == "div") return step.name == "prod" ? x[0] * x[1] : x[0] / x[1];
        if (step.name == "reciprocal") return 1 / x[0];
        return step.name == "negative" ? x[0] * -1 : x[0];
    }

    /// The tensors that lead to `start`, or that arithmetic alone leads to from it: nearest first, starting with
    /// itself.
    value_list reachable(value_id start, bool forwards) const {
        value_list found{start};
        const auto add = [&](const value_list& ids) {
            for (const value_id id : ids) {
                if (!graph_.values[id].is_constant() && std::ranges::count(found, id) == 0) found.push_back(id);
            }
        };
        for (size_t next = 0; next < found.size() && found.size() < max_operations; ++next) {
            if (!forwards && writers_[found[next]] != nowhere) add(graph_.operations[writers_[found[next]]].inputs);
            for (size_t i = 0; forwards && i < readers_[found[next]].size() && found.size() < max_operations; ++i) {
                const size_t reader = readers_[found[next]][i];
                if (meanings_[reader].is_arithmetic()) add(graph_.operations[reader].outputs);
            }
        }
        return found;
    }

    /// The nodes of the operations, if one operator on the subject can take the place of them all. Otherwise none.
    std::set<std::string> closed_nodes(const expansion& state, value_id result) const {
        const tensor_layout& x = graph_.values[state.subject].layout;
        const size_t least_rank = source_.has_rank(state.subject) ? x.rank() : 0;
        const tensor_layout& y = graph_.values[result].layout;
        if (y.data_type != x.data_type || y.rank() != x.rank() || state.number_rank > least_rank) return {};
        std::map<std::string, size_t> counts;
        for (const size_t index : state.operations) ++counts[graph_.operations[index].nodes.front()];
        std::set<std::string> nodes;
        for (const auto& [name, count] : counts) {
            if (taken_.contains(name) || count != operation_counts_.at(name)) return {};
            nodes.insert(name);
        }
        for (const size_t index : state.operations) {
            const value_id id = graph_.operations[index].outputs.front();
            const auto readers = source_.readers.find(id);
            if (id != result && readers != source_.readers.end() && !std::ranges::includes(nodes, readers->second))
                return {};
        }
        return nodes;
    }

    void search(const pattern& wanted, const formula& anchor, size_t index) {
        const value_id marked = graph_.operations[index].outputs.front();
        for (const value_id subject : reachable(marked, false)) {
            expansion inner{subject};
            const formula found = expand(marked, inner);
            const captures given{{{"x", subject}}, {}, {}};
            if (!unify(anchor, found, given, inner.tolerance)) continue;
            const value_list results = reachable(marked, true);
            for (auto result = results.rbegin(); result != results.rend(); ++result) {
                if (offer(wanted, given, inner, index, *result)) return;
            }
        }
    }

    bool offer(const pattern& wanted, const captures& given, expansion state, size_t anchor, value_id result) {
        const formula whole = expand(result, state);
        for (const formula& form : wanted.forms) {
            const std::optional<captures> found = unify(form, whole, given, state.tolerance);
            std::set<std::string> nodes = found ? closed_nodes(state, result) : std::set<std::string>();
            if (nodes.empty() ||
                !wanted.accept({*found, &graph_, &graph_.operations[anchor], &graph_.operations[writers_[result]]}))
                continue;
            taken_.merge(nodes);
            return true;
        }
        return false;
    }

    const typed_graph& source_;
    const core::graph& graph_;
    /// These two know only the operations that have a meaning.
    std::vector<size_t> writers_;
    std::vector<std::vector<size_t>> readers_;
    std::vector<meaning> meanings_;
    std::map<std::string, size_t> operation_counts_;
    std::set<std::string> taken_;
};

} // namespace

void find_matches(const typed_graph& source, const std::vector<pattern>& patterns) { matcher(source).run(patterns); }

} // namespace clgraft::primitives::rewrites

#include "partition.hpp"

#include <numeric>

namespace clgraft::ort {
namespace {

// Costs are counted in elements that are written or copied. These are rough, and only need to tell a scrap from work.
constexpr double cost_of_handing_over = 1 << 15;
constexpr double cost_of_a_sum = 32;
constexpr double unknown_size = 64;
constexpr double unknown_count = 1 << 16;

bool is_one_of(const std::string& type, std::initializer_list<std::string_view> types) {
    return std::ranges::find(types, type) != types.end();
}

/// Whether each element of its result takes much arithmetic.
bool is_heavy(const std::string& type) {
    const auto is_in_name = [&](std::string_view part) { return type.find(part) != std::string::npos; };
    return std::ranges::any_of(std::array{"Conv", "MatMul", "Gemm", "Attention"}, is_in_name) ||
           is_one_of(type, {"Einsum", "LSTM", "GRU", "RNN", "DFT", "STFT", "If", "Loop", "Scan"});
}

bool is_free(const std::string& type) {
    return is_one_of(type, {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Dropout", "Shape", "Size"});
}

class partitioner {
public:
    explicit partitioner(graph& target)
        : graph_(target), nodes_(target.nodes), stages_(nodes_.size()), sources_(nodes_.size()) {
        for (size_t i = 0; i < nodes_.size(); ++i) {
            for (const std::string& name : nodes_[i].inputs) {
                readers_[name].push_back(i);
                if (const auto writer = writers_.find(name); writer != writers_.end())
                    sources_[i].push_back(writer->second);
            }
            for (const std::string& name : nodes_[i].outputs) writers_[name] = i;
        }
    }

    std::vector<node_group> run(bool keeps_scraps) {
        while (raise_stages()) {
        }
        sink_constants();
        std::map<size_t, node_group> by_stage;
        for (size_t i = 0; i < nodes_.size(); ++i) {
            if (is_ours(i)) by_stage[stages_[i]].push_back(i);
        }
        std::vector<node_group> groups;
        for (auto& [stage, members] : by_stage) {
            if (!keeps_scraps && members.size() != nodes_.size()) leave_scraps(members);
            const auto is_read = [&](const std::string& name) { return leaves(name); };
            if (std::ranges::none_of(members,
                                     [&](size_t i) { return std::ranges::any_of(nodes_[i].outputs, is_read); }))
                leave(members, "nothing reads its results");
            std::erase_if(members, [&](size_t i) { return !is_ours(i); });
            if (!members.empty()) groups.push_back(std::move(members));
        }
        return groups;
    }

private:
    bool is_ours(size_t index) const { return nodes_[index].problem.empty() && !nodes_[index].is_assigned; }
    bool are_together(size_t a, size_t b) const { return is_ours(a) && is_ours(b) && stages_[a] == stages_[b]; }

    /// The order of running is: the other nodes of stage 0, our nodes of stage 0, the others of stage 1, and so on.
    /// Each node gets the first stage that it can have. A unit has that of its latest node, which takes more passes.
    bool raise_stages() {
        bool has_raised = false;
        for (size_t i = 0; i < nodes_.size(); ++i) {
            size_t stage = stages_[nodes_[i].unit];
            for (const size_t source : sources_[i])
                stage = std::max(stage, stages_[source] + (is_ours(source) && !is_ours(i) ? 1 : 0));
            if (stage > nodes_.size())
                refuse("the bound group of the node \"{}\" needs a node that is left to ONNX Runtime, and is needed by "
                       "it",
                       nodes_[i].name);
            has_raised = has_raised || stage != stages_[i] || stage != stages_[nodes_[i].unit];
            stages_[i] = stages_[nodes_[i].unit] = stage;
        }
        return has_raised;
    }

    /// What follows from weights alone goes to the stage that reads it, where it is worked out once.
    void sink_constants() {
        std::set<std::string> constants = graph_.constants;
        std::vector<size_t> movable;
        for (size_t i = 0; i < nodes_.size(); ++i) {
            const auto is_constant = [&](const std::string& name) { return constants.contains(name); };
            if (!is_ours(i) || nodes_[i].is_required || !std::ranges::all_of(nodes_[i].inputs, is_constant)) continue;
            constants.insert(nodes_[i].outputs.begin(), nodes_[i].outputs.end());
            movable.push_back(i);
        }
        for (auto next = movable.rbegin(); next != movable.rend(); ++next) {
            std::vector<size_t> latest;
            for (const std::string& name : nodes_[*next].outputs) {
                for (const size_t reader : readers_[name])
                    latest.push_back(stages_[reader] - (is_ours(reader) ? 0 : 1));
            }
            if (!latest.empty()) stages_[*next] = std::ranges::min(latest);
        }
    }

    /// Whether something outside its writer's group reads it.
    bool leaves(const std::string& name) {
        const size_t writer = writers_.at(name);
        return is_ours(writer) &&
               (graph_.outputs.contains(name) ||
                std::ranges::any_of(readers_[name], [&](size_t reader) { return !are_together(reader, writer); }));
    }

    double count_of(const std::string& name) const {
        const layout& described = graph_.values.at(name);
        double count = described.source == shape_source::given ? 1 : unknown_count;
        for (const expr& size : described.shape)
            count *= size.is_number() ? static_cast<double>(size.value()) : unknown_size;
        return count;
    }

    /// Its work, less the tensors that it takes from or gives to others. `counted` has those that are paid for.
    double gain_of(size_t index, std::set<std::string>& counted) {
        const graph_node& item = nodes_[index];
        if (item.is_required) return std::numeric_limits<double>::infinity();
        const bool sums = is_heavy(item.type);
        double gain = 0;
        for (const std::string& name : item.inputs) {
            const auto writer = writers_.find(name);
            const bool is_inner =
                graph_.constants.contains(name) || (writer != writers_.end() && are_together(writer->second, index));
            gain += count_of(name) * ((sums ? 1 : 0) - (!is_inner && counted.insert(name).second ? 1 : 0));
        }
        const double for_each = sums ? cost_of_a_sum : is_free(item.type) ? 0 : 1;
        for (const std::string& name : item.outputs) gain += count_of(name) * (for_each - (leaves(name) ? 1 : 0));
        return gain;
    }

    /// The parts of a stage that no tensor joins.
    std::vector<node_group> pieces_of(const node_group& members) const {
        std::vector<size_t> parents(nodes_.size());
        std::iota(parents.begin(), parents.end(), size_t{0});
        const auto root = [&](size_t index) {
            while (parents[index] != index) index = parents[index] = parents[parents[index]];
            return index;
        };
        for (const size_t index : members) {
            for (const size_t source : sources_[index]) {
                if (are_together(source, index)) parents[root(source)] = root(index);
            }
        }
        std::map<size_t, node_group> by_root;
        for (const size_t index : members) by_root[root(index)].push_back(index);
        std::vector<node_group> pieces;
        for (auto& item : by_root) pieces.push_back(std::move(item.second));
        return pieces;
    }

    void leave_scraps(const node_group& members) {
        const std::string reason = "its group is so small that the copies would cost more than it saves";
        double total = 0;
        for (const node_group& piece : pieces_of(members)) {
            std::set<std::string> counted;
            double gain = 0;
            for (const size_t index : piece) gain += gain_of(index, counted);
            if (gain <= 0) leave(piece, reason);
            total += std::max(gain, 0.0);
        }
        if (total < cost_of_handing_over) leave(members, reason);
    }

    void leave(const node_group& members, const std::string& reason) {
        for (const size_t index : members) {
            if (is_ours(index)) nodes_[index].problem = reason;
        }
    }

    graph& graph_;
    std::vector<graph_node>& nodes_;
    std::vector<size_t> stages_;
    /// For each node, those that it reads.
    std::vector<std::vector<size_t>> sources_;
    std::map<std::string, size_t> writers_;
    std::map<std::string, std::vector<size_t>> readers_;
};

} // namespace

std::vector<node_group> partition(graph& target, bool keeps_scraps) { return partitioner(target).run(keeps_scraps); }

} // namespace clgraft::ort

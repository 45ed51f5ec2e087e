// Products that share their input become one, with the weights side by side and a Split after it.
#include "onnx/typed_model.hpp"

#include <numeric>

namespace clgraft::formats::onnx {
namespace {

/// A product with constant weights, and the Add of its bias if it has one.
struct member {
    node* product = nullptr;
    int64_t columns = 0;
    node* addition = nullptr;
    std::string bias = {};
};

class merger {
public:
    merger(model& target, typed_model& typed) : target_(target), typed_(typed) {
        for (node& item : target.nodes) {
            for (const std::string& name : item.needs()) readers_[name].push_back(&item);
            if (item.is("Identity") && item.inputs.size() == 1 && item.outputs.size() == 1)
                aliases_[item.outputs[0]] = item.inputs[0];
        }
        for (const std::string& name : target.outputs) readers_[name].push_back(nullptr);
        for (const node& item : target.nodes) note_swish(item);
    }

    void run() {
        std::map<std::string, std::vector<member>> groups;
        for (node& item : target_.nodes) {
            if (const std::optional<member> found = as_member(item)) groups[key_of(item)].push_back(*found);
        }
        for (const auto& group : groups) {
            if (group.second.size() > 1) merge(group.second);
        }
        std::ranges::move(added_, std::back_inserter(target_.nodes));
    }

private:
    static bool is_quantized(const node& item) { return item.full_type() == "com.microsoft::MatMulNBits"; }

    const layout* constant_layout(const std::string& name) const {
        // Exporters keep equal weights once, and name the others through Identity.
        const auto found = target_.constants.find(aliases_.contains(name) ? aliases_.at(name) : name);
        return found != target_.constants.end() && found->second.problem.empty() ? &found->second.layout : nullptr;
    }

    /// The node that alone reads the tensor, or null.
    node* only_reader(const std::string& name) const {
        const auto found = readers_.find(name);
        return found != readers_.end() && found->second.size() == 1 ? found->second.front() : nullptr;
    }

    std::optional<member> as_member(node& item) const {
        const bool is_product = (item.is("MatMul") || is_quantized(item)) && item.bound == nullptr && !item.is_original;
        if (!is_product || item.inputs.size() < 2 || item.outputs.size() != 1 || !typed_.of(item.outputs[0]).rank ||
            !is_accepted(item))
            return {};
        const auto is_constant = [&](const std::string& name) {
            return name.empty() || constant_layout(name) != nullptr;
        };
        if (constant_layout(item.inputs[0]) != nullptr ||
            !std::all_of(item.inputs.begin() + 1, item.inputs.end(), is_constant))
            return {};
        const layout& weights = *constant_layout(item.inputs[1]);
        if (is_quantized(item) ? weights.rank() < 2 : weights.rank() != 2) return {};
        member found{&item, weights.shape[is_quantized(item) ? 0 : 1].value()};
        std::string result = item.outputs[0];
        if (node* next = only_reader(result);
            next != nullptr && next->is("Add") && next->inputs.size() == 2 && next->outputs.size() == 1) {
            found.addition = next;
            found.bias = next->inputs[next->inputs[0] == result ? 1 : 0];
            const layout* bias = constant_layout(found.bias);
            if (bias == nullptr || *bias != layout(typed_.of(result).type, {found.columns})) return {};
            result = next->outputs[0];
        }
        return can_be_part(result) ? std::optional(found) : std::nullopt;
    }

    /// Whether its readers take a part of a wider matrix at no cost: as heads, or as a half of a gated unit. Any other
    /// would have run inside the product's kernel, and would now need its own.
    bool can_be_part(const std::string& name) const {
        const auto takes_part = [](const node* reader) {
            return reader != nullptr && reader->bound == nullptr &&
                   (reader->is("Reshape") || reader->is("Shape") || reader->type.ends_with("Attention") ||
                    reader->type == "RotaryEmbedding");
        };
        const node* next = only_reader(name);
        if (next == nullptr || !next->is("Mul"))
            return gates_.contains(name) ||
                   (readers_.contains(name) && std::ranges::all_of(readers_.at(name), takes_part));
        return std::ranges::any_of(next->inputs, [&](const std::string& other) { return swishes_.contains(other); });
    }

    /// Notes x and the result, if the node gives sigmoid(x) to a Mul with x, and nothing else reads either.
    void note_swish(const node& item) {
        const node* next = item.is("Sigmoid") && item.inputs.size() == 1 && item.outputs.size() == 1
                               ? only_reader(item.outputs[0])
                               : nullptr;
        if (next == nullptr || !next->is("Mul") || next->outputs.size() != 1 ||
            std::ranges::count(next->inputs, item.inputs[0]) != 1 || readers_.at(item.inputs[0]).size() != 2)
            return;
        gates_.insert(item.inputs[0]);
        swishes_.insert(next->outputs[0]);
    }

    /// Equal for the products that can be one.
    std::string key_of(const node& item) const {
        std::string key = item.type;
        for (const char* name : {"K", "bits", "block_size", "accuracy_level"})
            key += fmt::format(" {}", item.value_or<int64_t>(name, -1));
        for (size_t i = 1; i < item.inputs.size(); ++i) {
            layout alike = item.inputs[i].empty() ? layout() : *constant_layout(item.inputs[i]);
            if (alike.rank() != 0) alike.shape[is_quantized(item) ? 0 : 1] = 0;
            key += ' ' + to_string(alike);
        }
        return key + ':' + item.inputs[0];
    }

    /// Returns the name of its output.
    std::string add(node made) {
        made.outputs = {typed_.claim_name(made.name)};
        typed_.add(made);
        return added_.emplace_back(std::move(made)).outputs.front();
    }

    void merge(const std::vector<member>& members) {
        node whole = *members.front().product;
        const data_type type = typed_.of(whole.outputs[0]).type;
        const std::string name = whole.name += "/merged";
        const auto joined = [&](const std::string& part, int64_t axis, auto tensor_of) {
            std::vector<std::string> parts;
            for (const member& item : members) parts.push_back(tensor_of(item));
            return add(added_node(name + part, "Concat", std::move(parts), {{"axis", {axis}}}));
        };
        for (size_t i = 1; i < whole.inputs.size(); ++i) {
            if (whole.inputs[i].empty()) continue;
            whole.inputs[i] = joined("/weights", is_quantized(whole) ? 0 : 1,
                                     [&](const member& item) { return item.product->inputs[i]; });
        }
        std::vector<int64_t> widths;
        for (const member& item : members) widths.push_back(item.columns);
        if (is_quantized(whole)) whole.attributes["N"] = {std::accumulate(widths.begin(), widths.end(), int64_t{0})};
        whole.origin = origin::importer;
        std::string sums = add(std::move(whole));
        if (std::ranges::any_of(members, [](const member& item) { return item.addition != nullptr; })) {
            const std::string biases = joined("/biases", 0, [&](const member& item) {
                const layout row(type, {item.columns});
                return item.addition != nullptr
                           ? item.bias
                           : typed_.add_constant(name + "/zeros", {row, std::vector<std::byte>(row.bytes())});
            });
            sums = add(added_node(name + "/Add", "Add", {sums, biases}));
        }
        const std::string sizes =
            typed_.add_constant(name + "/widths", {{data_type::i64, {widths.size()}}, blob::copy_of(widths)});
        node& split =
            added_.emplace_back(added_node(name + "/Split", "Split", {sums, sizes}, {{"axis", {int64_t{-1}}}}));
        split.outputs.clear();
        for (const member& item : members)
            split.outputs.push_back(
                std::exchange((item.addition != nullptr ? item.addition : item.product)->outputs, {}).front());
    }

    model& target_;
    typed_model& typed_;
    /// Null stands for the graph's caller.
    std::map<std::string, std::vector<node*>> readers_;
    std::map<std::string, std::string> aliases_;
    std::set<std::string> gates_;
    std::set<std::string> swishes_;
    std::vector<node> added_;
};

} // namespace

void merge_products(model& target, typed_model& typed) { merger(target, typed).run(); }

} // namespace clgraft::formats::onnx

// A formula cannot describe this pattern: it has several free tensors, and the steps between them move data.
#include "rewrites/spelled_attention.hpp"

#include "host/evaluate.hpp"
#include "ir/kernel_types.hpp"

#include <cmath>

namespace clgraft::primitives::rewrites {
namespace {

using core::operation;

class attention_finder {
public:
    explicit attention_finder(const typed_graph& source)
        : source_(source), values_(source.graph.values), writers_(values_.size()), readers_(values_.size()) {
        std::map<std::string, size_t> counts;
        for (const operation& op : source.graph.operations) ++counts[op.nodes.front()];
        for (const operation& op : source.graph.operations) {
            if (op.outputs.size() != 1 || counts[op.nodes.front()] != 1 || source.kept.contains(op.nodes.front()))
                continue;
            writers_[op.outputs.front()] = &op;
            for (const value_id id : op.inputs) readers_[id].push_back(&op);
        }
    }

    std::optional<attention_match> match_at(const operation& op) const {
        const auto* described = as<softmax>(&op);
        if (described == nullptr || described->log || writers_[op.outputs.front()] != &op) return {};
        const tensor_layout& scores = values_[op.inputs.front()].layout;
        const auto rank = static_cast<int64_t>(scores.rank());
        if ((rank != 3 && rank != 4) || (described->axis + rank) % rank != rank - 1) return {};
        attention_match found{&op};
        if (!follow_scores(op.inputs.front(), found, 0) || !follow_weights(op.outputs.front(), found)) return {};
        value_list& inputs = found.inputs;
        for (size_t i = 0; i < 2; ++i) inputs[i] = without_factors(inputs[i], found.described.scale);
        const auto suits = [&](value_id id, size_t from_end) {
            // A kernel is compiled for each size of a head. Products suit long ones better.
            const tensor_layout& given = values_[id].layout;
            return source_.has_rank(id) && given.rank() == scores.rank() &&
                   core::computed_as(given.data_type) == data_type::f32 &&
                   given.data_type == values_[inputs[0]].layout.data_type &&
                   given.shape[given.rank() - from_end].is_fixed() && given.shape[given.rank() - from_end] <= 256;
        };
        if (!suits(inputs[0], 1) || !suits(inputs[1], 2) || !suits(inputs[2], 1) ||
            !std::isnormal(static_cast<float>(found.described.scale)))
            return {};
        if (const std::optional<value_id> keys = before_transposing(inputs[1])) {
            inputs[1] = *keys;
            found.described.has_transposed_keys = false;
            take_shared_heads(found);
        }
        return found;
    }

private:
    static bool is_snippet(const operation* op, std::string_view code) {
        const auto* group = op != nullptr ? std::get_if<core::snippet_group>(&op->body) : nullptr;
        return group != nullptr && group->steps.front().code == code;
    }
    static bool is_selection(const operation* op) { return is_snippet(op, "x0 ? x1 : x2"); }
    static bool is_reshape(const operation* op) {
        return op != nullptr && std::holds_alternative<core::view>(op->body);
    }

    bool is_cast_of_floats(const operation* op) const {
        const auto is_float = [&](value_id id) {
            return core::computed_as(values_[id].layout.data_type) == data_type::f32;
        };
        return is_snippet(op, "x0") && is_float(op->inputs.front()) && is_float(op->outputs.front());
    }

    static bool is_plain_product(const operation* op) {
        const auto* described = as<gemm>(op);
        return described != nullptr && op->inputs.size() == 2 && !described->transpose_a && !described->transpose_b &&
               described->alpha == 1;
    }

    static std::string mode_of(const operation* op) {
        const auto* described = as<eltwise>(op);
        return described != nullptr && op->inputs.size() == 2 ? described->mode : "";
    }

    const dim_list& shape_of(value_id id) const { return values_[id].layout.shape; }
    size_t reader_count(value_id id) const { return source_.readers.contains(id) ? source_.readers.at(id).size() : 0; }

    /// That of a constant with one element, which adds no axis to a matrix.
    std::optional<double> number_in(value_id id) const {
        const core::value& held = values_[id];
        if (!held.is_constant() || held.layout.count() != 1 || held.layout.rank() > 2) return {};
        return host::elements<double>(*held.data).front();
    }

    /// What a number has multiplied or divided to give this tensor. That goes into the scale.
    std::optional<value_id> before_factor(value_id id, double& scale) const {
        const std::string mode = mode_of(writers_[id]);
        for (size_t side = mode == "prod" ? 0 : 1; side < 2 && (mode == "prod" || mode == "div"); ++side) {
            const std::optional<double> number = number_in(writers_[id]->inputs[side]);
            if (!number) continue;
            scale = mode == "prod" ? scale * *number : scale / *number;
            return writers_[id]->inputs[1 - side];
        }
        return {};
    }

    value_id without_factors(value_id id, double& scale) const {
        while (const std::optional<value_id> before = before_factor(id, scale)) id = *before;
        return id;
    }

    /// Goes back through masks and then factors to the first product. Changes nothing unless it gets there.
    bool follow_scores(value_id id, attention_match& found, size_t steps) const {
        constexpr size_t max_steps = 8;
        const operation* op = writers_[id];
        if (op == nullptr || reader_count(id) != 1 || steps > max_steps) return false;
        if (is_plain_product(op)) return found.inputs = op->inputs, true;
        // The masks must have one type.
        if (is_cast_of_floats(op))
            return found.described.masks.empty() && follow_scores(op->inputs.front(), found, steps + 1);
        const auto go_on = [&](value_id before, attention_match tried) {
            return follow_scores(before, tried, steps + 1) && (found = std::move(tried), true);
        };
        attention_match tried = found;
        if (const std::optional<value_id> before = before_factor(id, tried.described.scale))
            return go_on(*before, tried);
        if (found.described.scale != 1) return false;
        std::vector<score_mask>& masks = tried.described.masks;
        masks.emplace_back();
        for (size_t side = 0; side < 2; ++side) {
            if (mode_of(op) == "sum" && op->inputs[0] != op->inputs[1]) {
                masks.back() = {op->inputs[1 - side]};
                if (go_on(op->inputs[side], tried)) return true;
            }
            // Adding so large a number gives that number.
            if (is_selection(op) && number_in(op->inputs[2 - side]).value_or(0) <= -1e30) {
                masks.back() = {op->inputs[0], op->inputs[2 - side], side == 1};
                if (go_on(op->inputs[1 + side], tried)) return true;
            }
        }
        return false;
    }

    /// Goes on to the second product.
    bool follow_weights(value_id id, attention_match& found) const {
        const std::vector<const operation*>& next = readers_[id];
        if (next.empty() || next.size() != reader_count(id)) return false;
        if (next.size() == 1 && is_cast_of_floats(next[0])) return follow_weights(next[0]->outputs.front(), found);
        if (next.size() == 1 && is_plain_product(next[0]) && next[0]->inputs[0] == id) {
            found.root = next[0];
            found.inputs.push_back(next[0]->inputs[1]);
            return true;
        }
        const auto* test = as<activation>(next[0]);
        const operation* choice = next.back();
        found.described.clears_nan = true;
        return next.size() == 2 && test != nullptr && test->function == "is_nan" && is_selection(choice) &&
               choice->inputs[0] == next[0]->outputs.front() && reader_count(choice->inputs[0]) == 1 &&
               number_in(choice->inputs[1]) == 0.0 && choice->inputs[2] == id &&
               follow_weights(choice->outputs.front(), found);
    }

    /// The tensor whose last two axes were swapped to give this one.
    std::optional<value_id> before_transposing(value_id id) const {
        const operation* op = writers_[id];
        if (const auto* described = as<permute>(op)) {
            const bool swaps =
                described->axes == std::vector<int64_t>{0, 1, 3, 2} || described->axes == std::vector<int64_t>{0, 2, 1};
            return swaps ? std::optional(op->inputs.front()) : std::nullopt;
        }
        // PyTorch folds the batch and the heads into one axis for this.
        if (!is_reshape(op) || as<permute>(writers_[op->inputs.front()]) == nullptr) return {};
        const std::optional<value_id> folded = before_transposing(op->inputs.front());
        if (!folded || !is_reshape(writers_[*folded]) || shape_of(*folded).size() != 3) return {};
        const value_id keys = writers_[*folded]->inputs.front();
        const dim_list& shape = shape_of(keys);
        const bool is_alike = source_.has_rank(keys) && shape.size() == 4 &&
                              shape_of(*folded).part(1, 3) == shape.part(2, 4) &&
                              shape_of(id) == dim_list{shape[0], shape[1], shape[3], shape[2]};
        return is_alike ? std::optional(keys) : std::nullopt;
    }

    /// The tensor whose heads were each repeated to give this one.
    std::optional<value_id> before_repeating(value_id id) const {
        const operation* spread = is_reshape(writers_[id]) ? writers_[writers_[id]->inputs.front()] : nullptr;
        if (as<broadcast>(spread) == nullptr || !is_reshape(writers_[spread->inputs.front()])) return {};
        const value_id base = writers_[spread->inputs.front()]->inputs.front();
        const dim_list& own = shape_of(base);
        const dim_list& wide = shape_of(spread->outputs.front());
        const bool is_alike = source_.has_rank(base) && own.size() == 4 && wide.size() == 5 && own[1].is_fixed() &&
                              shape_of(spread->inputs.front()) == dim_list{own[0], own[1], 1, own[2], own[3]} &&
                              wide == dim_list{own[0], own[1], wide[2], own[2], own[3]} &&
                              shape_of(id) == dim_list{own[0], own[1] * wide[2], own[2], own[3]};
        return is_alike ? std::optional(base) : std::nullopt;
    }

    void take_shared_heads(attention_match& found) const {
        value_list& inputs = found.inputs;
        const std::optional<value_id> keys = before_repeating(inputs[1]);
        const std::optional<value_id> values = before_repeating(inputs[2]);
        const dim heads = shape_of(inputs[0])[1];
        if (!keys || !values || !(shape_of(*keys)[1] == shape_of(*values)[1]) || !(shape_of(inputs[1])[1] == heads) ||
            !(shape_of(inputs[2])[1] == heads))
            return;
        inputs = {inputs[0], *keys, *values};
        found.described.key_heads = shape_of(*keys)[1].value();
    }

    const typed_graph& source_;
    const std::vector<core::value>& values_;
    /// These two know only the operations that are whole nodes, and that a match may take.
    std::vector<const operation*> writers_;
    std::vector<std::vector<const operation*>> readers_;
};

} // namespace

std::vector<attention_match> find_attentions(const typed_graph& source) {
    const attention_finder finder(source);
    std::vector<attention_match> all;
    for (const operation& op : source.graph.operations) {
        if (std::optional<attention_match> found = finder.match_at(op)) all.push_back(std::move(*found));
    }
    return all;
}

} // namespace clgraft::primitives::rewrites

// Spells the rewrites of the typed graph as nodes of ONNX's, so that bindings and stored tuning results know them.
// Attention has a finder of its own, since a formula has only one free tensor.
#include "ir/layouts.hpp"
#include "onnx/typed_model.hpp"
#include "rewrites/rewrites.hpp"

namespace clgraft::formats::onnx {
namespace {

namespace rewrites = primitives::rewrites;

class speller {
public:
    speller(model& target, typed_model& typed) : target_(target), typed_(typed) {}

    void spell(const rewrites::rewrite& found) {
        found_ = &found;
        // Only the result of a whole node has a name.
        if (!typed_.name_of(found.inputs.front()).empty())
            std::visit([&](const auto& replacement) { put(replacement); }, found.replacement);
    }

    /// Puts each added node before the one that it was added for.
    void finish() {
        std::vector<node> all;
        for (node& item : target_.nodes) {
            if (const auto added = added_.find(&item); added != added_.end())
                std::ranges::move(added->second, std::back_inserter(all));
            all.push_back(std::move(item));
        }
        target_.nodes = std::move(all);
    }

private:
    node& node_at(const std::string& id) const { return target_.nodes[std::stoul(id)]; }
    const core::value& input(size_t index) const { return typed_.graph().graph.values[found_->inputs[index]]; }
    std::string named(const std::string& suffix) const { return node_at(found_->anchor).name + "/" + suffix; }

    /// Returns the name of its output.
    std::string add_before(const node& position, node added) {
        added.outputs = {typed_.claim_name(added.name)};
        typed_.add(added);
        return added_[&position].emplace_back(std::move(added)).outputs.front();
    }

    /// The root keeps its output, and is named after the node that marks the pattern.
    void collapse(const std::string& type, std::vector<std::string> inputs, attribute_map attributes) {
        node& root = node_at(found_->root);
        node made = added_node(root.outputs.front(), type, std::move(inputs), std::move(attributes));
        made.name = named(type);
        made.origin = origin::recognised;
        made.is_original = root.is_original;
        root = std::move(made);
    }

    void put(const gelu& described) {
        attribute_map attributes;
        if (described.approximate != "none") attributes["approximate"] = {described.approximate};
        collapse("Gelu", {typed_.name_of(found_->inputs.front())}, std::move(attributes));
    }

    void put(const layer_norm& described) {
        put_normalisation("LayerNormalization", described.axis, described.epsilon);
    }

    void put(const rms_norm& described) {
        put_normalisation("RMSNormalization", described.axis, described.epsilon);
        constexpr int64_t opset_with_rms_normalization = 23;
        node_at(found_->root).opset = opset_with_rms_normalization;
    }

    void put_normalisation(const std::string& type, int64_t axis, double epsilon) {
        const node& root = node_at(found_->root);
        const auto last_sizes = [&](size_t index) {
            const core::dim_list& shape = input(index).layout.shape;
            return shape.part(shape.size() - static_cast<size_t>(-axis), shape.size());
        };
        std::vector<std::string> inputs{typed_.name_of(found_->inputs.front())};
        for (size_t i = 1; i < found_->inputs.size(); ++i) {
            const layout spanned(input(i).layout.data_type, last_sizes(i).values());
            const std::string name = typed_.name_of(found_->inputs[i]);
            const bool is_as_it_is = !name.empty() && spanned == input(i).data->layout;
            inputs.push_back(is_as_it_is ? name
                                         : typed_.add_constant(name.empty() ? named("weights") : name,
                                                               {spanned, input(i).data->values}));
        }
        if (inputs.size() == 1) {
            // The operator needs a scale, in the shape of the normalised axes.
            const data_type element = input(0).layout.data_type;
            const std::string shape =
                add_before(root, added_node(named("shape"), "Shape", {inputs[0]}, {{"start", {axis}}}));
            const node_attribute one{blob::copy_of(core::encode_element(element, 1.0)), layout(element, {1})};
            inputs.push_back(add_before(root, added_node(named("ones"), "ConstantOfShape", {shape}, {{"value", one}})));
        } else if (!(last_sizes(0) == last_sizes(1))) {
            // The scale may widen an axis of x, which the operator does not allow. Repeating x along it changes no
            // mean.
            const std::vector<int64_t> sizes = last_sizes(1).values();
            const std::string shape =
                typed_.add_constant(named("shape"), {{data_type::i64, {sizes.size()}}, blob::copy_of(sizes)});
            inputs[0] = add_before(root, added_node(named("widened"), "Expand", {inputs[0], shape}));
        }
        collapse(type, std::move(inputs), {{"axis", {axis}}, {"epsilon", {epsilon}}});
    }

    /// What the masks make of scores of zero, once this one has followed those that gave `before`.
    std::string applied(const rewrites::score_mask& item, std::string before, const node& root) {
        const std::string mask = typed_.name_of(item.tensor);
        const std::string filler = item.filler ? typed_.name_of(*item.filler) : "";
        // The layers of a model mostly have the same ones.
        std::string& made = masks_[{before, mask, filler, item.fills_where, root.is_original}];
        if (!made.empty()) return made;
        if (!item.filler)
            return made = before.empty() ? mask : add_before(root, added_node(named("masks"), "Add", {before, mask}));
        if (before.empty()) {
            const layout number(typed_.of(filler).type, {});
            before = typed_.add_constant(named("zero"), {number, std::vector<std::byte>(number.bytes())});
        }
        return made = add_before(
                   root, added_node(named("mask"), "Where",
                                    {mask, item.fills_where ? filler : before, item.fills_where ? before : filler}));
    }

    void put(const rewrites::spelled_attention& described) {
        const auto is_named = [&](core::value_id id) { return !typed_.name_of(id).empty(); };
        const auto has_names = [&](const rewrites::score_mask& item) {
            return is_named(item.tensor) && is_named(item.filler.value_or(item.tensor));
        };
        if (!std::ranges::all_of(found_->inputs, is_named) || !std::ranges::all_of(described.masks, has_names)) return;
        node& root = node_at(found_->root);
        std::vector<std::string> inputs;
        for (const core::value_id id : found_->inputs) inputs.push_back(typed_.name_of(id));
        if (described.has_transposed_keys) {
            const auto axes =
                input(1).layout.rank() == 4 ? std::vector<int64_t>{0, 1, 3, 2} : std::vector<int64_t>{0, 2, 1};
            inputs[1] = add_before(root, added_node(named("keys"), "Transpose", {inputs[1]}, {{"perm", {axes}}}));
        }
        std::string mask;
        for (auto item = described.masks.rbegin(); item != described.masks.rend(); ++item)
            mask = applied(*item, mask, root);
        if (!mask.empty()) inputs.push_back(mask);
        attribute_map attributes{{"scale", {described.scale}},
                                 {"empty_rows", {described.clears_nan ? "always_zero" : "nan"}}};
        if (described.key_heads != 0) attributes["kv_num_heads"] = {described.key_heads};
        collapse("Attention", std::move(inputs), std::move(attributes));
        constexpr int64_t opset_with_attention = 23;
        root.opset = opset_with_attention;
    }

    void put(const rewrites::scaled_filters& scaled) {
        node& convolution = node_at(scaled.convolution);
        const size_t filters = scaled.factors.size();
        std::vector<int64_t> column(input(0).layout.rank(), 1);
        column[0] = static_cast<int64_t>(filters);
        const std::string factor =
            typed_.add_constant(named("factor"), {{data_type::f32, column}, blob::copy_of(scaled.factors)});
        convolution.inputs.resize(3);
        convolution.inputs[1] =
            add_before(convolution, added_node(named("weights"), "Mul", {convolution.inputs[1], factor}));
        convolution.inputs[2] =
            typed_.add_constant(named("bias"), {{data_type::f32, {filters}}, blob::copy_of(scaled.biases)});
        convolution.outputs = std::exchange(node_at(found_->root).outputs, {});
    }

    model& target_;
    typed_model& typed_;
    const rewrites::rewrite* found_ = nullptr;
    std::map<const node*, std::vector<node>> added_;
    std::map<std::tuple<std::string, std::string, std::string, bool, bool>, std::string> masks_;
};

} // namespace

void rewrite(model& target, typed_model& typed) {
    speller spelled(target, typed);
    for (const rewrites::rewrite& found : rewrites::find_rewrites(typed.graph())) spelled.spell(found);
    spelled.finish();
}

} // namespace clgraft::formats::onnx

// The operators of language models: ONNX's own, and those of ONNX Runtime's that publishers use.
#include "language/heads.hpp"
#include "movement/shares.hpp"
#include "onnx/operators/call.hpp"

#include <cmath>

namespace clgraft::primitives::onnx {
namespace {

/// The inputs of these names that are present, after `first`.
value_list with_present(const call& node, value_list first, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
        if (const std::optional<value_id> id = node.input(name)) first.push_back(*id);
    }
    return first;
}

/// Refuses one of the two without the other.
bool has_both(const call& node, std::string_view first, std::string_view second) {
    if (node.has(first) != node.has(second)) refuse(R"("{}" and "{}" go together)", first, second);
    return node.has(first);
}

/// [batch, positions, heads * size] as [batch, heads, positions, size].
value_id split_heads(const call& node, value_id x, const dim& heads) {
    const dim_list shape = node.dims(x);
    if (shape.size() != 3 || heads < 1 || shape[2] % heads != 0)
        refuse("{} is not [batch, positions, {} heads times their size]", to_string(shape), heads);
    return node.builder.permute_part(node.builder.reshape_part(x, {shape[0], shape[1], heads, shape[2] / heads}),
                                     {0, 2, 1, 3});
}

value_id join_heads(const call& node, value_id x) {
    const dim_list shape = node.dims(x);
    return node.builder.reshape(node.builder.permute(x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

template <class Primitive>
Primitive with_blocks(const call& node) {
    Primitive described;
    described.bits = node.integer("bits");
    described.block_size = node.integer("block_size");
    return described;
}

value_id decompose_mat_mul_n_bits(const call& node) {
    auto described = with_blocks<quantized_gemm>(node);
    const int64_t level = node.integer("accuracy_level");
    if (level < 0 || level > 4) refuse("\"accuracy_level\" is from 0 to 4, not {}", level);
    described.int8_activations = level == 4;
    const dim_list a = node.dims(node.inputs[0]);
    const dim_list b = node.dims(node.inputs[1]);
    if (a.empty() || b.empty() || a.back() != node.integer("K") || b.front() != node.integer("N"))
        refuse("K is {} and N is {}, but A is {} and B is {}", node.integer("K"), node.integer("N"), to_string(a),
               to_string(b));
    const value_id sums = apply(node.builder, described, with_present(node, {}, {"A", "B", "scales", "zero_points"}));
    const std::optional<value_id> bias = node.input("bias");
    if (bias && node.dims(*bias) != dim_list{b.front()})
        refuse("the bias must be [{}], got {}", b.front(), to_string(node.dims(*bias)));
    return bias ? binary(node.builder, "sum", sums, *bias) : sums;
}

value_id decompose_gather_block_quantized(const call& node) {
    const dim_list data = node.dims(node.inputs[0]);
    if (checked_axis(node.integer("gather_axis"), data.size()) != 0 || data.size() < 2 ||
        checked_axis(node.integer("quantize_axis"), data.size()) + 1 != data.size())
        core::fail(status::unsupported, R"("gather_axis" must be 0, and "quantize_axis" the last of several axes)");
    const auto described = with_blocks<quantized_gather>(node);
    if (data.size() == 2) return apply(node.builder, described, node.inputs);
    // The rows that an index picks are gathered first, and are then the weights.
    const dim_list picked = node.dims(node.inputs[1]).append(data.part(1, data.size() - 1));
    value_list inputs = node.inputs;
    for (value_id& id : inputs) {
        if (&id == &inputs[1]) continue;
        const value_id rows = apply(node.builder, gather(), {id, node.inputs[1]});
        id = node.builder.reshape(rows, {picked.product(), node.dims(rows).back()});
    }
    inputs[1] = add_counting(node.builder, 0, picked);
    return apply(node.builder, described, inputs);
}

/// 1 / sqrt(mean(x^2) + epsilon), over the axes from `first` on.
value_id inverse_root_mean_square(const call& node, value_id x, int64_t first) {
    reduction mean;
    mean.mode = "mean";
    mean.keep_dims = true;
    for (size_t axis = checked_axis(first, node.rank(x)); axis < node.rank(x); ++axis)
        mean.axes.push_back(static_cast<int64_t>(axis));
    const value_id square = apply(node.builder, mean, {add_formula(node.builder, "x0 * x0", {x}, data_type::f32)});
    return add_formula(node.builder, "1 / sqrt(x0 + " + float_literal(node.real("epsilon")) + ")", {square});
}

value_list decompose_simplified_norm(const call& node) {
    value_list results{decompose_rms_norm(node)};
    if (node.wants(1)) results.push_back(inverse_root_mean_square(node, node.inputs[0], node.integer("axis")));
    return results;
}

/// The first term of a skip norm's sum.
value_id biased_input(const call& node) {
    return node.has("bias") ? binary(node.builder, "sum", node.inputs[0], node.input("bias").value()) : node.inputs[0];
}

value_list decompose_skip_simplified_norm(const call& node) {
    if (node.wants(1)) core::fail(status::unsupported, "the output \"mean\" is not supported");
    residual_rms_norm described;
    described.epsilon = node.real("epsilon");
    const value_list made = apply(node.builder, described, {biased_input(node), node.inputs[1], node.inputs[2]});
    return {made[0], made[0], node.wants(2) ? inverse_root_mean_square(node, made[1], -1) : made[0], made[1]};
}

value_list decompose_skip_norm(const call& node) {
    const value_id sum = binary(node.builder, "sum", biased_input(node), node.inputs[1]);
    layer_norm described;
    described.axis = -1;
    described.epsilon = node.real("epsilon");
    described.statistics = node.wants(1) || node.wants(2);
    value_list made = apply(node.builder, described, with_present(node, {sum}, {"gamma", "beta"}));
    made.resize(4, sum);
    return made;
}

value_id decompose_rotary(const call& node) {
    const value_id x = node.inputs[0];
    const dim_list table = node.dims(node.input("cos_cache").value());
    if (table.empty() || node.rank(x) < 3)
        refuse("it takes x of rank 3 or 4 and tables of pairs, got {} and {}", to_string(node.dims(x)),
               to_string(table));
    const dim rotated = node.integer("rotary_embedding_dim");
    dim heads = node.integer("num_heads");
    if (heads == 0 && rotated == 0) heads = node.dims(x)[2] / max(2 * table.back(), 1);
    const value_id split = node.rank(x) == 3 ? split_heads(node, x, heads) : x;
    if (const dim size = rotated != 0 ? rotated : node.dims(split).back(); size != 2 * table.back())
        refuse("to rotate {} elements of a head, the tables need {} columns, but are {}", size, size / 2,
               to_string(table));
    rotary_embedding described;
    described.interleaved = node.flag("interleaved");
    const value_id turned =
        apply(node.builder, described, with_present(node, {split}, {"cos_cache", "sin_cache", "position_ids"}));
    return node.rank(x) == 3 ? join_heads(node, turned) : turned;
}

/// An attention and its inputs, while they are put together.
struct attention_call {
    attention described;
    value_list inputs;

    void add(const std::string& name, value_id id) {
        described.extra_inputs.push_back(name);
        inputs.push_back(id);
    }

    /// Puts any past before the keys and values. Returns its length.
    dim join_past(const call& node) {
        if (!has_both(node, "past_key", "past_value")) return 0;
        const value_list all =
            apply(node.builder, kv_cache(), with_present(node, {inputs[1], inputs[2]}, {"past_key", "past_value"}));
        std::ranges::copy(all, inputs.begin() + 1);
        return node.dims(node.input("past_key").value())[2];
    }
};

/// The queries, keys and values of a GroupQueryAttention.
value_list grouped_heads(const call& node) {
    const dim heads = node.integer("num_heads");
    const dim shared = node.integer("kv_num_heads");
    if (has_both(node, "key", "value"))
        return {split_heads(node, node.inputs[0], heads), split_heads(node, node.inputs[1], shared),
                split_heads(node, node.inputs[2], shared)};
    if (heads < 1 || shared < 1) refuse(R"("num_heads" and "kv_num_heads" must be positive)");
    const value_id all = split_heads(node, node.inputs[0], heads + 2 * shared);
    return {part_of(node.builder, all, 1, 0, heads), part_of(node.builder, all, 1, heads, heads + shared),
            part_of(node.builder, all, 1, heads + shared, heads + 2 * shared)};
}

/// Returns the rotary of the kv_cache that follows, which is "none" if it has rotated the queries and keys itself.
std::string rotate_grouped(const call& node, value_list& heads, const dim& total) {
    if (!node.flag("do_rotary")) return "none";
    if (!has_both(node, "cos_cache", "sin_cache")) refuse(R"("do_rotary" needs "cos_cache" and "sin_cache")");
    const dim_list table = node.dims(node.input("cos_cache").value());
    if (!table.empty() && total > table[0])
        refuse("a sequence of {} tokens is longer than the model's {} positions", total, table[0]);
    if (!node.has("position_ids")) return node.flag("rotary_interleaved") ? "interleaved" : "halves";
    rotary_embedding turn;
    turn.interleaved = node.flag("rotary_interleaved");
    for (size_t i = 0; i < 2; ++i)
        heads[i] =
            apply(node.builder, turn, with_present(node, {heads[i]}, {"cos_cache", "sin_cache", "position_ids"}));
    return "none";
}

value_list decompose_group_query_attention(const call& node) {
    lowering& builder = node.builder;
    if (node.integer("smooth_softmax") > 0) core::fail(status::unsupported, "\"smooth_softmax\" is not supported");
    value_list heads = grouped_heads(node);
    const dim_list totals = node.size_list("total_sequence_length");
    if (totals.size() != 1) refuse("\"total_sequence_length\" must have one element, got {}", totals.size());
    const value_id last = node.input("seqlens_k").value();
    // All layers have the same ones.
    const value_id lengths = builder.once("lengths", last, [&] {
        return builder.reshape(add_formula(builder, "x0 + 1", {last}), {node.layout_of(last).count()});
    });
    kv_cache update;
    update.rotary = rotate_grouped(node, heads, totals[0]);
    value_list inputs = with_present(node, {heads[1], heads[2]}, {"past_key", "past_value"});
    for (size_t i = 0; i < 2 && !has_both(node, "past_key", "past_value"); ++i) {
        const dim_list own = node.dims(inputs[i]);
        inputs.push_back(add_zeros(builder, node.type(inputs[i]), {own[0], own[1], 0, own[3]}));
    }
    const dim_list fresh = node.dims(heads[0]);
    const dim past = heads_shape(builder, inputs[2], "the past keys")[2];
    // A row's length does not tell how many of its new tokens are padding, and so where they start.
    if (fresh[0] > 1 && fresh[2] > 1 && totals[0] > fresh[2])
        refuse("after the first prompt, a batch of {} rows takes one token at a time, not {}", fresh[0], fresh[2]);
    if (builder.grows_along(inputs[2], 2) && totals[0] < past + fresh[2]) {
        refuse("the sequence has {} tokens, but the cache has {} and {} are new; the mask must cover them all",
               totals[0], past, fresh[2]);
    }
    // A past that is longer than the sequence has room for it. Only a user can choose to leave the rest of that as it
    // is.
    if (builder.is_selected("cache", "in_place")) builder.choose("cache", {{"in_place"}});
    update.length = builder.quote({max(totals[0], past)});
    if (update.rotary != "none")
        inputs.insert(inputs.end(), {heads[0], node.input("cos_cache").value(), node.input("sin_cache").value()});
    inputs.push_back(lengths);
    const value_list cached = apply(builder, update, inputs);

    attention_call made{{}, {cached.size() > 2 ? cached[2] : heads[0], cached[0], cached[1]}};
    made.described.scale = node.real("scale");
    made.described.soft_cap = node.real("softcap");
    made.described.causal = node.flag("causal");
    made.described.padded_queries = true;
    const int64_t window = node.integer("local_window_size");
    if (window != -1 && (window < 1 || !made.described.causal))
        refuse(R"("local_window_size" must be -1, or positive and causal; got {})", window);
    if (window > 0) made.described.look_back = window - 1;
    if (const std::optional<value_id> bias = node.input("attention_bias")) {
        for (size_t i = 1; i < 3; ++i) made.inputs[i] = part_of(builder, made.inputs[i], 2, 0, totals[0]);
        made.add("mask", part_of(builder, *bias, -1, 0, totals[0]));
    }
    made.add("lengths", lengths);
    value_list results = attend_while_caching(builder, update, inputs, made.described, made.inputs);
    if (results.empty()) results = {apply(builder, made.described, made.inputs)[0], cached[0], cached[1]};
    return {join_heads(node, results[0]), results[1], results[2]};
}

/// The queries, keys and values of a MultiHeadAttention, with their biases.
value_list multiple_heads(const call& node) {
    lowering& builder = node.builder;
    value_list all;
    for (const value_id id : with_present(node, {}, {"query", "key", "value"})) {
        const dim_list shape = node.dims(id);
        if (shape.size() != 5) all.push_back(shape.size() == 4 ? id : split_heads(node, id, node.integer("num_heads")));
        // Several are packed as [batch, positions, heads, tensors, size].
        for (int64_t i = 0; shape.size() == 5 && i < min(shape[3], 4).value(); ++i) {
            const value_id one =
                builder.reshape(part_of(builder, id, 3, i, i + 1), shape.part(0, 3).append({shape[4]}));
            all.push_back(builder.permute(one, {0, 2, 1, 3}));
        }
    }
    if (all.size() != 3) refuse("its inputs must hold a query, a key and a value, but hold {} tensors", all.size());
    const std::optional<value_id> bias = node.input("bias");
    dim end = 0;
    for (size_t i = 0; bias && i < 3; ++i) {
        const dim_list shape = node.dims(all[i]);
        const dim first = std::exchange(end, end + shape[1] * shape[3]);
        // Keys and values that come in heads have been through their projection.
        if (i > 0 && node.has("key") && node.rank(node.inputs[1]) == 4) continue;
        all[i] = binary(builder, "sum", all[i],
                        builder.reshape(part_of(builder, *bias, 0, first, end), {shape[1], 1, shape[3]}));
    }
    if (bias && node.dims(*bias) != dim_list{end})
        refuse("the bias must be [{}], got {}", end, to_string(node.dims(*bias)));
    return all;
}

/// What "key_padding_mask" adds to scores of this many keys.
value_id padding_bias(const call& node, value_id mask, const dim& batch, const dim& keys) {
    lowering& builder = node.builder;
    const dim_list shape = node.dims(mask);
    const std::string filtered = float_literal(node.real("mask_filter_value"));
    if (shape.size() == 2 || shape.size() == 3) {
        const value_id spread = builder.reshape(mask, {shape[0], 1, shape.size() == 3 ? shape[1] : 1, shape.back()});
        return add_formula(builder, "x0 > 0 ? 0 : " + filtered, {spread}, data_type::f32);
    }
    if (shape != dim_list{batch})
        core::fail(status::unsupported,
                   R"("key_padding_mask" must be [batch], [batch, keys] or [batch, queries, keys], got {})",
                   to_string(shape));
    const value_list operands{add_counting(builder, 0, {keys}), builder.reshape(mask, {batch, 1, 1, 1})};
    return add_formula(builder, "x0 < x1 ? 0 : " + filtered, operands, data_type::f32);
}

value_list decompose_multi_head_attention(const call& node) {
    attention_call made{{}, multiple_heads(node)};
    made.described.scale = node.real("scale");
    made.described.causal = node.flag("unidirectional");
    // ONNX Runtime gives other counts no consistent meaning.
    const dim queries = node.dims(made.inputs[0])[2];
    if (const dim keys = node.dims(made.inputs[1])[2]; made.described.causal && queries > 1 && queries != keys)
        refuse("\"unidirectional\" takes one query, or one for each new key; got {} for {}", queries, keys);
    made.join_past(node);
    std::optional<value_id> mask = node.input("attention_bias");
    if (const std::optional<value_id> padding = node.input("key_padding_mask")) {
        const dim_list keys = node.dims(made.inputs[1]);
        const value_id bias = padding_bias(node, *padding, keys[0], keys[2]);
        mask = mask ? add_formula(node.builder, "x0 + x1", {bias, *mask}) : bias;
    }
    if (mask) made.add("mask", *mask);
    if (node.wants(3)) core::fail(status::unsupported, "the output \"qk\" is not supported");
    return {join_heads(node, apply(node.builder, made.described, made.inputs)[0]), made.inputs[1], made.inputs[2]};
}

/// An attention that a model has spelled out. Its tensors have any rank up to 4, and broadcast as in MatMul and Add.
value_id decompose_spelled_attention(const call& node) {
    lowering& builder = node.builder;
    value_list inputs = node.inputs;
    std::vector<dim_list> shapes;
    for (const value_id id : inputs) {
        if (node.rank(id) > 4) refuse("it takes tensors of rank 4 at most, got {}", to_string(node.dims(id)));
        shapes.push_back(dim_list(4 - node.rank(id), 1).append(node.dims(id)));
    }
    const bool is_grouped = node.has("kv_num_heads");
    std::vector<tensor_layout> scores{{data_type::f32, shapes[0].part(0, 3).append({1})}};
    for (size_t i = 1; i < 3; ++i)
        scores.push_back({data_type::f32, {shapes[i][0], is_grouped ? 1 : shapes[i][1], 1, shapes[i][2]}});
    if (inputs.size() > 3) scores.emplace_back(data_type::f32, shapes[3]);
    const dim_list all = core::broadcast_shape(scores);
    for (size_t i = 0; i < 3; ++i) {
        const dim_list wanted{all[0], i > 0 && is_grouped ? shapes[i][1] : all[1], all[i == 0 ? 2 : 3], shapes[i][3]};
        if (!(node.dims(inputs[i]) == wanted)) inputs[i] = expand(builder, inputs[i], wanted);
    }
    attention described;
    described.scale = node.real("scale");
    described.empty_rows = node.get<std::string>("empty_rows");
    if (inputs.size() > 3) described.extra_inputs = {"mask"};
    const value_id y = apply(builder, described, inputs)[0];
    return builder.reshape(y, node.dims(y).part(4 - node.rank(node.inputs[0]), 4));
}

/// A mask that is shorter than the keys hides the rest.
value_id lengthened_mask(const call& node, value_id mask, const dim& keys) {
    if (node.rank(mask) == 0 || !(node.dims(mask).back() < keys)) return mask;
    pad filled;
    filled.pads_end = node.builder.quote(dim_list(node.rank(mask) - 1).append({keys - node.dims(mask).back()}));
    filled.value = node.type(mask) == data_type::boolean ? 0 : -HUGE_VAL;
    return apply(node.builder, filled, {mask});
}

value_list decompose_attention(const call& node) {
    if (node.has("empty_rows")) return {decompose_spelled_attention(node)};
    lowering& builder = node.builder;
    const bool is_flat = node.rank(node.inputs[0]) == 3;
    attention_call made{{}, {node.inputs.begin(), node.inputs.begin() + 3}};
    for (size_t i = 0; is_flat && i < 3; ++i)
        made.inputs[i] = split_heads(node, made.inputs[i], node.integer(i == 0 ? "q_num_heads" : "kv_num_heads"));
    const dim past = made.join_past(node);
    const value_list present{made.inputs[1], made.inputs[2]};
    attention& described = made.described;
    if (node.has("scale") && node.real("scale") == 0)
        core::fail(status::unsupported, "a \"scale\" of zero is not supported");
    described.scale = node.real("scale");
    described.soft_cap = std::max(node.real("softcap"), 0.0);
    described.causal = node.flag("is_causal");
    described.look_back = node.integer("left_window_size");
    described.look_ahead = node.integer("right_window_size");
    const int64_t mode = node.integer("qk_matmul_output_mode");
    if (mode < 0 || mode > 3) refuse("\"qk_matmul_output_mode\" is from 0 to 3, not {}", mode);
    if (node.wants(3))
        described.scores = std::array{"scaled", "capped", "masked", "weights"}.at(static_cast<size_t>(mode));
    // The softmax is never less precise than f32.
    constexpr int64_t onnx_double = 11;
    for (size_t i = 0; i < 3 && node.integer("softmax_precision") == onnx_double; ++i)
        made.inputs[i] = cast(builder, made.inputs[i], data_type::f64);
    if (const std::optional<value_id> mask = node.input("attn_mask"))
        made.add("mask", lengthened_mask(node, *mask, heads_shape(builder, present[0], "the keys")[2]));
    if (const std::optional<value_id> lengths = node.input("nonpad_kv_seqlen")) {
        if (node.has("past_key")) refuse(R"("nonpad_kv_seqlen" cannot go with "past_key")");
        made.add("lengths", *lengths);
    } else {
        described.first_position = builder.quote({past});
    }
    value_list results = apply(builder, described, made.inputs);
    for (value_id& id : results) id = cast(builder, id, node.type(node.inputs[0]));
    return {is_flat ? join_heads(node, results[0]) : results[0], present[0], present[1], results.back()};
}

} // namespace

/// Notes for docs/onnx-operators.md:
/// - Attention: The softmax is in f32 at least.
/// - RotaryEmbedding: It takes no f64.
/// - MatMulNBits: It takes 2, 4 and 8 bits. It refuses `g_idx` and `weight_prepacked`.
/// - GatherBlockQuantized: An index that is out of range is an error. It refuses data that is not u8, a `gather_axis`
///   other than 0, and a `quantize_axis` other than the last.
/// - GroupQueryAttention: A length that does not fit the cache is an error. It refuses `head_sink`, `smooth_softmax`,
///   quantised caches, `q_norm_weight`, `k_norm_weight`, `query_seqlens`, `sliding_window_cache` and `qk_output`.
/// - MultiHeadAttention: It refuses `past_sequence_length`, `cache_indirection`, the output `qk`, and a
///   `key_padding_mask` of `3 batch + 2`.
/// - com.microsoft::RotaryEmbedding: It refuses `scale` and `is_packed_batching`.
/// - SkipSimplifiedLayerNormalization: It refuses the output `mean`.
std::vector<operator_row> language_operators() {
    const parameter scale = attr("scale", 0.0);
    const parameter soft_cap = attr("softcap", 0.0);
    const parameter past_key = optional_in("past_key");
    const parameter past_value = optional_in("past_value");
    const parameter interleaved = attr("interleaved", 0);
    const parameter rotated = attr("rotary_embedding_dim", 0);
    const parameter heads = attr("num_heads", 0);
    const parameter skip_epsilon = attr("epsilon", 1e-12);
    return {
        {"Attention",
         {in("Q"), in("K"), in("V"), optional_in("attn_mask"), past_key, past_value,
          optional_in("nonpad_kv_seqlen").from(24), scale, soft_cap, attr("is_causal", 0), attr("q_num_heads", 0),
          attr("kv_num_heads", 0), attr("qk_matmul_output_mode", 0), attr("softmax_precision", 0),
          attr("left_window_size", -1).from(25), attr("right_window_size", -1).from(25),
          // Only a recognised attention has this one.
          attr("empty_rows", "")},
         decompose_attention,
         4},
        {"RotaryEmbedding",
         {in("X"), in("cos_cache"), in("sin_cache"), optional_in("position_ids"), interleaved, rotated, heads},
         decompose_rotary},
        {"SimplifiedLayerNormalization",
         {in("X"), in("scale"), attr("axis", -1), attr("epsilon", 1e-5), attr("stash_type", 1)},
         decompose_simplified_norm,
         2},
        {"com.microsoft::RotaryEmbedding",
         {in("input"), in("position_ids"), in("cos_cache"), in("sin_cache"), interleaved, rotated, heads,
          attr("scale", 1.0).not_implemented(), attr("is_packed_batching", 0).not_implemented()},
         decompose_rotary},
        {"com.microsoft::SkipSimplifiedLayerNormalization",
         {in("input"), in("skip"), in("gamma"), optional_in("bias"), skip_epsilon},
         decompose_skip_simplified_norm,
         4},
        {"com.microsoft::SkipLayerNormalization",
         {in("input"), in("skip"), in("gamma"), optional_in("beta"), optional_in("bias"), skip_epsilon},
         decompose_skip_norm,
         4},
        {"com.microsoft::MatMulNBits",
         {in("A"), in("B"), in("scales"), optional_in("zero_points"), optional_in("g_idx").not_implemented(),
          optional_in("bias"), required_attr("K", 0), required_attr("N", 0), attr("bits", 4),
          required_attr("block_size", 0), attr("accuracy_level", 0), attr("weight_prepacked", 0).not_implemented()},
         decompose_mat_mul_n_bits},
        {"com.microsoft::GatherBlockQuantized",
         {in("data"), in("indices"), in("scales"), optional_in("zero_points"), attr("bits", 4), attr("block_size", 128),
          attr("gather_axis", 0), attr("quantize_axis", 1)},
         decompose_gather_block_quantized},
        {"com.microsoft::GroupQueryAttention",
         {in("query"), optional_in("key"), optional_in("value"), past_key, past_value, in("seqlens_k"),
          in("total_sequence_length"), optional_in("cos_cache"), optional_in("sin_cache"), optional_in("position_ids"),
          optional_in("attention_bias"), optional_in("head_sink").not_implemented(),
          optional_in("k_scale").not_implemented(), optional_in("v_scale").not_implemented(),
          optional_in("q_norm_weight").not_implemented(), optional_in("k_norm_weight").not_implemented(),
          optional_in("query_seqlens").not_implemented(), required_attr("num_heads", 0),
          required_attr("kv_num_heads", 0), scale, soft_cap, attr("causal", 1), attr("local_window_size", -1),
          attr("do_rotary", 0), attr("rotary_interleaved", 0), attr("smooth_softmax", 0),
          // ONNX Runtime adds it to each node. It acts only with the weights of the norms.
          attr("qk_norm_epsilon", 1e-6), attr("qk_output", 0).not_implemented(),
          attr("sliding_window_cache", 0).not_implemented(), attr("kv_cache_bit_width", 0).not_implemented(),
          attr("k_quant_type", "NONE").not_implemented(), attr("v_quant_type", "NONE").not_implemented()},
         decompose_group_query_attention,
         3},
        {"com.microsoft::MultiHeadAttention",
         {in("query"), optional_in("key"), optional_in("value"), optional_in("bias"), optional_in("key_padding_mask"),
          optional_in("attention_bias"), past_key, past_value, optional_in("past_sequence_length").not_implemented(),
          optional_in("cache_indirection").not_implemented(), required_attr("num_heads", 0), scale,
          attr("unidirectional", 0), attr("mask_filter_value", -10000.0)},
         decompose_multi_head_attention,
         4},
    };
}

} // namespace clgraft::primitives::onnx

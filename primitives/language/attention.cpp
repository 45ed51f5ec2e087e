#include "language/heads.hpp"
#include "movement/shares.hpp"

#include <cmath>

namespace clgraft::primitives {
namespace {

/// Positions and windows stay below this, so that the kernels can add them as int.
constexpr int64_t max_positions = 1 << 29;
/// The kernels keep rows of this size in private or local memory.
constexpr int64_t max_head_size = 512;

enum class empty_result { zero, nan, always_zero };
enum class stage { none, scaled, capped, masked, weights };

/// An attention, checked against its inputs.
struct attention_task {
    attention_task(const attention& described, const lowering& builder, const value_list& inputs);

    value_id q;
    value_id k;
    value_id v;
    std::optional<value_id> mask;
    std::optional<value_id> lengths;
    /// [batch, heads, queries, keys].
    dim_list scores;
    dim key_heads;
    dim key_size;
    dim value_size;
    /// Query 0 has the position max(follows_length * length + shift, lowest_start).
    int64_t follows_length = 1;
    dim shift;
    int64_t lowest_start = -max_positions;
    int64_t look_back;
    int64_t look_ahead;
    empty_result empty;
    stage shown;
};

int64_t window_side(int64_t keys, std::string_view name) {
    if (keys < -1) refuse("\"{}\" must be -1 or more, got {}", name, keys);
    return keys < 0 ? 2 * max_positions : std::min(keys, 2 * max_positions);
}

attention_task::attention_task(const attention& described, const lowering& builder, const value_list& inputs)
    : q(inputs[0]), k(inputs[1]), v(inputs[2]), look_back(window_side(described.look_back, "look_back")),
      look_ahead(window_side(described.look_ahead, "look_ahead")),
      empty(static_cast<empty_result>(
          position_among("empty_rows", described.empty_rows, {"zero", "nan", "always_zero"}))),
      shown(static_cast<stage>(
          position_among("scores", described.scores, {"none", "scaled", "capped", "masked", "weights"}))) {
    if (inputs.size() != 3 + described.extra_inputs.size())
        refuse("it has {} inputs after the values, but \"extra_inputs\" names {}", inputs.size() - 3,
               described.extra_inputs.size());
    for (size_t i = 3; i < inputs.size(); ++i) {
        const std::string& name = described.extra_inputs[i - 3];
        if (std::exchange(position_among("extra_inputs", name, {"mask", "lengths"}) == 0 ? mask : lengths, inputs[i]))
            refuse("\"extra_inputs\" names \"{}\" twice", name);
    }
    if (!is_floating(common_type(builder, {q, k, v})))
        refuse("it takes floats, got {}", to_string(builder.layout_of(q)));
    const dim_list queries = heads_shape(builder, q, "the queries");
    const dim_list keys = heads_shape(builder, k, "the keys");
    const dim_list values = heads_shape(builder, v, "the values");
    if (keys[0] != queries[0] || keys[3] != queries[3] || values.part(0, 3) != keys.part(0, 3) || keys[1] < 1 ||
        queries[1] % max(keys[1], 1) != 0) {
        refuse("it takes queries [B, H, S, D], keys [B, G, T, D] and values [B, G, T, E], where G divides H; got {}, "
               "{} and {}",
               to_string(queries), to_string(keys), to_string(values));
    }
    scores = {queries[0], queries[1], queries[2], keys[2]};
    key_heads = keys[1];
    key_size = queries[3];
    value_size = values[3];
    if (lengths) check_lengths(builder, *lengths, queries[0]);
    if (mask) {
        const tensor_layout given = builder.layout_of(*mask);
        if ((!is_floating(given.data_type) && given.data_type != data_type::boolean) ||
            !broadcasts_to(given.shape, scores))
            refuse("the mask must be bool or floats that broadcast to {}, got {}", to_string(scores), to_string(given));
    }
    if (described.causal) look_ahead = 0;
    if (described.first_position.size() > 1)
        refuse("\"first_position\" takes one expression, got {}", described.first_position.size());
    follows_length = described.first_position.empty() ? 1 : 0;
    shift = follows_length != 0 ? -queries[2] : builder.evaluate(described.first_position[0], inputs);
    if (described.padded_queries) lowest_start = 0;
    if (max(max(shift, -shift), max(keys[2], queries[2] * queries[1])) >= max_positions)
        core::fail(status::unsupported, "its positions, and its queries of all heads, must be fewer than 2^29");
    if (!std::isfinite(static_cast<float>(described.scale)) || !std::isfinite(static_cast<float>(described.soft_cap)) ||
        described.soft_cap < 0)
        refuse("the scale must be finite, and so must the soft cap, which must not be negative; got {} and {}",
               described.scale, described.soft_cap);
}

bool suits_kernels(const lowering& builder, const attention_task& task) {
    const auto has_doubles = [&](value_id id) { return builder.layout_of(id).data_type == data_type::f64; };
    return !has_doubles(task.q) && !has_doubles(task.mask.value_or(task.q)) && task.shown == stage::none &&
           task.scores.part(0, 3).product() * task.value_size != 0 && task.key_size != 0 &&
           max(task.key_size, task.value_size) <= max_head_size;
}

double scale_of(const attention& described, const attention_task& task) {
    return described.scale != 0 ? described.scale : 1 / std::sqrt(static_cast<double>(max(task.key_size, 1).value()));
}

/// Scores that have their mask, with -inf for the keys that lie outside a query's window or length.
value_id within_sight(lowering& builder, const attention_task& task, value_id scores, value_id lengths) {
    const value_list operands{scores, add_counting(builder, 0, {task.scores[3]}),
                              add_counting(builder, 0, {task.scores[2], 1}), lengths,
                              add_counting(builder, task.shift, {})};
    return add_formula(builder,
                       fmt::format("const long own = max({} * (long)x3 + x4, {}L) + x2;"
                                   "return x1 < x3 && x1 >= own - {} && x1 <= own + {} ? x0 : -INFINITY;",
                                   task.follows_length, task.lowest_start, task.look_back, task.look_ahead),
                       operands);
}

value_list attend_in_steps(const attention& described, lowering& builder, const attention_task& task) {
    const data_type given = builder.layout_of(task.q).data_type;
    const data_type type = core::computed_as(given);
    const dim_list& shape = task.scores;
    const value_id lengths =
        task.lengths ? builder.reshape(*task.lengths, {shape[0], 1, 1, 1}) : add_counting(builder, shape[3], {});
    const auto multiplied = [&](value_id rows, value_id shared, bool transposes, const dim& columns) {
        const dim_list grouped{shape[0], task.key_heads, shape[1] / task.key_heads * shape[2],
                               builder.layout_of(rows).shape[3]};
        gemm product;
        product.transpose_b = transposes;
        const value_list operands{builder.reshape(builder.arrange(rows, {}, type), grouped),
                                  builder.arrange(shared, {}, type)};
        return builder.reshape(apply(builder, product, operands), shape.part(0, 3).append({columns}));
    };
    std::map<stage, value_id> stages;
    value_id scores = multiplied(task.q, task.k, true, shape[3]);
    stages[stage::scaled] = scores =
        add_formula(builder, "x0 * " + real_literal(scale_of(described, task), type), {scores});
    if (described.soft_cap != 0)
        scores =
            add_formula(builder, fmt::format("{0} * tanh(x0 / {0})", real_literal(described.soft_cap, type)), {scores});
    stages[stage::capped] = scores;
    if (task.mask) {
        const bool selects = builder.layout_of(*task.mask).data_type == data_type::boolean;
        scores =
            add_formula(builder, selects ? "x1 ? x0 : -INFINITY" : "x1 <= -1e30f ? x1 : x0 + x1", {scores, *task.mask});
    }
    stages[stage::masked] = scores = within_sight(builder, task, scores, lengths);

    softmax normalised;
    normalised.axis = -1;
    value_id weights = apply(builder, normalised, {scores});
    if (task.empty == empty_result::always_zero) weights = add_formula(builder, "x0 == x0 ? x0 : 0", {weights});
    if (task.empty == empty_result::zero) {
        reduction greatest;
        greatest.mode = "max";
        greatest.axes = {-1};
        greatest.keep_dims = true;
        weights = add_formula(builder, "x1 == -INFINITY ? 0 : x0", {weights, apply(builder, greatest, {scores})});
    }
    stages[stage::weights] = weights;
    // Past a row's length, the values may be anything.
    const value_id values =
        add_formula(builder, "x1 < x2 ? x0 : 0", {task.v, add_counting(builder, 0, {shape[3], 1}), lengths});
    value_list results{builder.arrange(multiplied(weights, values, false, task.value_size), {}, given)};
    if (task.shown != stage::none) results.push_back(builder.arrange(stages.at(task.shown), {}, given));
    return results;
}

/// How attention_tiled.cl divides its work.
struct tiling {
    int64_t rows = 1;
    int64_t keys = 64;
    int64_t down = 1;
    int64_t across = 1;
};

/// It has no keys if the device's local memory holds no tile.
tiling tiling_for(const lowering& builder, const attention_task& task) {
    const int64_t group = group_size(builder, 128);
    const int64_t widest = max(task.key_size, task.value_size).value() + 1;
    // What every GPU has, so that several groups fit on most.
    const auto room =
        static_cast<int64_t>(std::min<uint64_t>(builder.device().local_memory_bytes, 32 << 10) / sizeof(float));
    tiling tile;
    tile.rows = task.scores[2] == 1 ? min(task.scores[1] / task.key_heads, 8).value()
                                    : std::min<int64_t>(group, widest > 129 ? 16 : 32);
    while ((tile.rows + tile.keys) * widest + tile.rows * (tile.keys + 4) > room) {
        if (tile.keys == 1) return {1, 0};
        tile.keys / 2 >= tile.rows ? tile.keys /= 2 : tile.rows = (tile.rows + 1) / 2;
    }
    tile.down = task.scores[2] == 1 ? 1 : std::max<int64_t>(std::min(tile.rows, group / 16), 1);
    tile.across = std::min<int64_t>(group / tile.down, 64);
    return tile;
}

tensor_layout sums_of(const attention_task& task) {
    return {data_type::f32, task.scores.part(0, 3).append({task.value_size}), {0, 2, 1, 3}};
}

/// The two parameters that CLGRAFT_RESULT reads.
void add_empty_rows(unit_kernel& kernel, const attention_task& task) {
    // With no keys at all there is no weight to be NaN.
    kernel.ints({task.empty == empty_result::nan ? is_less(0, task.scores[3]) : 0,
                 task.empty == empty_result::always_zero ? 0 : 1});
}

/// With its output and CLGRAFT_ATTENTION_PARAMETERS. With `pasts`, the kernel makes the queries, keys and values
/// itself.
unit_kernel attention_kernel(const attention& described, lowering& builder, const attention_task& task,
                             const std::string& name, const value_list& pasts = {},
                             const std::optional<tensor_layout>& output = {}) {
    unit_kernel kernel(builder, name + ".cl", "unit_" + name);
    kernel.define("KEY_SIZE", task.key_size.value()).define("VALUE_SIZE", task.value_size.value());
    kernel.define("CAPPED", described.soft_cap != 0 ? 1 : 0);
    kernel.hooked_output("Y", output.value_or(sums_of(task)));
    kernel.define("ACCESS", pasts.empty() ? "const" : "");
    const value_list heads{task.q, task.k, task.v};
    for (size_t i = 0; i < heads.size(); ++i) {
        if (pasts.empty()) {
            add_heads(builder, kernel, with_whole_rows(builder, heads[i]));
        } else {
            add_heads(kernel, builder.layout_of(heads[i]),
                      i > 0 && grow_in_place(builder, pasts, task.scores[3]) ? std::optional(pasts[i - 1])
                                                                             : std::nullopt);
        }
    }
    // What fills the place of a missing input.
    const value_id filler = task.lengths.value_or(task.q);
    const tensor_layout mask = builder.layout_of(task.mask.value_or(filler));
    dim_list pitches = mask.pitches();
    for (size_t axis = 0; axis < mask.rank(); ++axis)
        pitches[axis] = select(is_equal(mask.shape[axis], 1), 0, pitches[axis]);
    pitches.insert(pitches.begin(), 4 - mask.rank(), 0);
    kernel.define("MASKED", task.mask ? 1 : 0).define("MASK_SELECTS", mask.data_type == data_type::boolean ? 1 : 0);
    kernel.input("MASK", task.mask.value_or(filler))
        .longs({mask.offset(), pitches[0], pitches[1], pitches[2], pitches[3]});
    kernel.define("HAS_LENGTHS", task.lengths ? 1 : 0)
        .input("LENGTHS", task.lengths ? builder.arrange(*task.lengths) : task.q);
    const dim_list& shape = task.scores;

    kernel.ints({shape[0], task.key_heads, shape[1] / task.key_heads, shape[2], shape[3], task.follows_length,
                 task.shift, task.lowest_start, task.look_back, task.look_ahead});
    kernel.argument(arg::f32(scale_of(described, task))).argument(arg::f32(described.soft_cap));
    add_empty_rows(kernel, task);
    kernel.define("FAULT_PARAMETER", task.lengths ? ", CLGRAFT_FAULTS" : "")
        .define("REPORT(length)", task.lengths ? "CLGRAFT_FAULT(length)" : "(void)0");
    if (task.lengths)
        kernel.argument(
            arg::fault("a row has the length {}, which is negative, or more than its keys or rotary tables have"));
    return kernel;
}

/// About the cycles that a vector of queries takes.
dim cycles_of(const attention_task& task) {
    return max(min(task.scores[3], task.look_back + task.look_ahead + 1), 1) * (task.key_size + task.value_size);
}

bool suits_row_kernel(const attention_task& task) {
    return task.scores[2] == 1 && task.key_size % 8 == 0 && task.value_size % 8 == 0;
}

/// The work-items divide `grains` among them.
value_list launch_row_kernel(lowering& builder, unit_kernel kernel, const attention_task& task, const dim& grains) {
    const data_type type = builder.layout_of(task.q).data_type;
    kernel.define("FROM_HALF", type == data_type::f16 ? 1 : 0).define("FROM_BFLOAT", type == data_type::bf16 ? 1 : 0);
    // More shares than cores would read shared keys again.
    const dim shares = share_count(builder, task.scores[0] * task.scores[1], cycles_of(task));
    return kernel.launch(min(min(shares, grains), builder.device().compute_units), 1);
}

value_id attend_on_cpu(const attention& described, lowering& builder, const attention_task& task) {
    const dim_list& shape = task.scores;
    if (suits_row_kernel(task))
        return launch_row_kernel(builder, attention_kernel(described, builder, task, "attention_row"), task,
                                 shape[0] * shape[1])
            .front();
    const dim units = shape[0] * task.key_heads * ceil_div(shape[2] * (shape[1] / task.key_heads), 32);
    return attention_kernel(described, builder, task, "attention_rows")
        .launch(share_count(builder, units, 2 * cycles_of(task)), 1)
        .front();
}

value_id attend_on_gpu(const attention& described, lowering& builder, const attention_task& task) {
    const tiling tile = tiling_for(builder, task);
    const dim_list& shape = task.scores;
    const dim tiles = shape[0] * task.key_heads * ceil_div(shape[2] * (shape[1] / task.key_heads), tile.rows);
    const dim units = builder.device().compute_units;
    // For a token, the number of keys is not looked at: it grows, and no length may need another kernel.
    std::vector<core::option> options{{"off"}, {"on"}};
    if (tiles < units && (shape[2] == 1 || shape[3] >= 8 * tile.keys)) std::swap(options[0], options[1]);
    const bool splits = builder.choose("attention_split", options) == "on";
    const dim parts = splits ? clamp(ceil_div(shape[3], tile.keys), 1, max(ceil_div(2 * units, tiles), 2)) : 1;
    const tensor_layout sums = sums_of(task);
    const tensor_layout found(data_type::f32, {shape.part(0, 3).product() * parts * (task.value_size + 2)});

    unit_kernel kernel = attention_kernel(described, builder, task, "attention_tiled", {}, splits ? found : sums);
    kernel.define("ROWS", tile.rows).define("KEYS", tile.keys).define("DOWN", tile.down).define("ACROSS", tile.across);
    const value_id made =
        kernel.define("SPLIT", splits ? 1 : 0).ints({parts}).launch(tiles * parts, tile.down * tile.across).front();
    if (!splits) return made;
    unit_kernel joining(builder, "attention_parts.cl", "unit_attention_parts");
    joining.define("VALUE_SIZE", task.value_size.value()).input("FOUND", made).hooked_output("Y", sums);
    add_empty_rows(joining.longs({sums.count()}).ints({parts}), task);
    const int64_t group = group_size(builder, 64);
    return joining.launch(ceil_div(sums.count(), group), group).front();
}

} // namespace

layout_list infer(const attention& described, const lowering& builder, const value_list& inputs) {
    const attention_task task(described, builder, inputs);
    const data_type type = builder.layout_of(task.q).data_type;
    layout_list results{{type, task.scores.part(0, 3).append({task.value_size})}};
    if (task.shown != stage::none) results.emplace_back(type, task.scores);
    return results;
}

value_list lower(const attention& described, lowering& builder, const value_list& inputs, const layout_list& result) {
    const attention_task task(described, builder, inputs);
    const data_type type = result[0].data_type;
    if (!chooses_fused(builder,
                       suits_kernels(builder, task) && (is_cpu(builder) || tiling_for(builder, task).keys != 0)))
        return attend_in_steps(described, builder, task);
    const value_id sums =
        is_cpu(builder) ? attend_on_cpu(described, builder, task) : attend_on_gpu(described, builder, task);
    return {builder.arrange(sums, builder.layout_of(sums).order, type)};
}

value_list attend_while_caching(lowering& builder, const kv_cache& update, const value_list& cache_inputs,
                                const attention& described, const value_list& inputs) {
    if (builder.only_infers() || !is_cpu(builder) || builder.is_selected("form", "decomposed") ||
        update.rotary == "none")
        return {};
    const attention_task task(described, builder, inputs);
    // One work-item has all the queries of a head of keys, so too few of those would leave cores idle.
    const dim grains = task.scores[0] * task.key_heads;
    if (task.mask || !task.lengths || !suits_kernels(builder, task) || !suits_row_kernel(task) ||
        grains < builder.device().compute_units)
        return {};
    const value_list pasts{cache_inputs[2], cache_inputs[3]};
    const bool copies = !grow_in_place(builder, pasts, task.scores[3]);
    unit_kernel kernel = attention_kernel(described, builder, task, "attention_row", pasts);
    kernel.define("GROUP", 1)
        .define("COPIES", copies ? 1 : 0)
        .define("INTERLEAVED", update.rotary == "interleaved" ? 1 : 0);
    if (keeps_rest(builder, pasts[0], task.scores[3])) kernel.define("KEEPS_REST", 1);
    for (const size_t i : {4, 0, 1}) add_heads(builder, kernel, with_whole_rows(builder, cache_inputs[i]));
    for (size_t i = 0; i < 2 && copies; ++i) add_heads(builder, kernel, with_whole_rows(builder, pasts[i]));
    const dim_list tables = builder.layout_of(cache_inputs[5]).shape;
    kernel.input("X", builder.arrange(cache_inputs[5])).input("X", builder.arrange(cache_inputs[6])).ints({tables[1]});
    kernel.longs({min(min(task.scores[3], builder.layout_of(pasts[0]).shape[2] + 1), tables[0])});
    const value_list made = launch_row_kernel(builder, kernel, task, grains);
    return {builder.arrange(made[0], builder.layout_of(made[0]).order, builder.layout_of(task.q).data_type), made[2],
            made[3]};
}

} // namespace clgraft::primitives

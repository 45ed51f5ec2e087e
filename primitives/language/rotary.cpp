// Rotary embedding, and the cache of keys and values, which can rotate what it takes in.
#include "language/heads.hpp"
#include "movement/shares.hpp"

namespace clgraft::primitives {
namespace {

/// Returns the tables' shape.
dim_list check_tables(const lowering& builder, value_id x, value_id cosines, value_id sines, bool has_positions) {
    common_float_type(builder, {x, cosines, sines});
    dim_list shape = builder.layout_of(cosines).shape;
    const dim size = builder.layout_of(x).shape.back();
    if (shape.size() != (has_positions ? 2 : 3) || shape != builder.layout_of(sines).shape || 2 * shape.back() > size) {
        refuse("the cosines and sines must both be [{}, at most {} pairs], got {} and {}",
               has_positions ? "positions" : "batch, positions", size / 2, to_string(shape),
               to_string(builder.layout_of(sines).shape));
    }
    return shape;
}

/// Whether these sizes are [batch or 1, positions] of x.
bool has_row_each(const dim_list& sizes, const dim_list& x) {
    return !(sizes[0] != 1 && sizes[0] != x[0]) && !(sizes[1] != x[2]);
}

value_id rotate_in_steps(const rotary_embedding& described, lowering& builder, const value_list& inputs) {
    const dim_list shape = builder.layout_of(inputs[0]).shape;
    const dim pairs = builder.layout_of(inputs[1]).shape.back();
    value_list tables{inputs[1], inputs[2]};
    for (value_id& table : tables) {
        if (inputs.size() > 3) {
            const bool is_first = builder.layout_of(inputs[3]).rank() < 2;
            const value_list terms{inputs[3], add_counting(builder, 0, {1, shape[2]})};
            // To a gather, a negative index counts from the end.
            const std::string code = fmt::format("x0 < 0 ? -0x7fffffffffffffffL : x0 + {}", is_first ? "x1" : "0");
            table = apply(builder, gather(), {table, add_formula(builder, code, terms, data_type::i64)});
        }
        const dim batch = builder.layout_of(table).shape[0];
        table = builder.reshape(
            table, {batch, 1, shape[2], described.interleaved ? pairs : 1, described.interleaved ? 1 : pairs});
    }
    const int64_t axis = described.interleaved ? 4 : 3;
    const dim_list paired = shape.part(0, 3).append(described.interleaved ? dim_list{pairs, 2} : dim_list{2, pairs});
    const value_id both = builder.reshape(part_of(builder, inputs[0], 3, 0, 2 * pairs), paired);
    const value_list operands{part_of(builder, both, axis, 0, 1), part_of(builder, both, axis, 1, 2), tables[0],
                              tables[1]};
    concatenation joined;
    joined.axis = axis;
    const value_id turned = apply(
        builder, joined,
        {add_formula(builder, "x0 * x2 - x1 * x3", operands), add_formula(builder, "x1 * x2 + x0 * x3", operands)});
    joined.axis = 3;
    return apply(builder, joined,
                 {builder.reshape(turned, shape.part(0, 3).append({2 * pairs})),
                  part_of(builder, inputs[0], 3, 2 * pairs, shape[3])});
}

/// Dense, with the heads of a position together, as products give and take them.
tensor_layout by_position(const tensor_layout& described) {
    return core::normalised({described.data_type, described.shape, {0, 2, 1, 3}});
}

bool rotates(const kv_cache& described) {
    return position_among("rotary", described.rotary, {"none", "halves", "interleaved"}) != 0;
}

/// What a kv_cache takes.
struct cache_inputs {
    cache_inputs(const kv_cache& described, const value_list& inputs)
        : keys(inputs[0]), values(inputs[1]), past_keys(inputs[2]), past_values(inputs[3]) {
        const size_t least = rotates(described) ? 7 : 4;
        if (inputs.size() != least && inputs.size() != least + 1)
            refuse("with the rotary \"{}\" it takes {} or {} inputs, got {}", described.rotary, least, least + 1,
                   inputs.size());
        if (rotates(described)) rotation = {inputs[4], inputs[5], inputs[6]};
        if (inputs.size() > least) lengths = inputs.back();
    }

    value_id keys;
    value_id values;
    value_id past_keys;
    value_id past_values;
    /// The queries, cosines and sines; or none.
    value_list rotation;
    std::optional<value_id> lengths;
};

value_list update_in_steps(const kv_cache& described, lowering& builder, const cache_inputs& given, const dim& total) {
    const dim_list shape = builder.layout_of(given.keys).shape;
    const dim past = builder.layout_of(given.past_keys).shape[2];
    // For each row of the batch, where its new positions start.
    const value_id start =
        given.lengths
            ? add_formula(builder, "max(x0 - x1, 0L)",
                          {builder.reshape(*given.lengths, {shape[0], 1}), add_counting(builder, shape[2], {})},
                          data_type::i64)
            : add_counting(builder, past, {1, 1});
    const auto rotated = [&](value_id x) {
        if (given.rotation.empty()) return x;
        rotary_embedding turn;
        turn.interleaved = described.rotary == "interleaved";
        const value_id positions = add_formula(builder, "x0 + x1", {start, add_counting(builder, 0, {shape[2]})});
        return apply(builder, turn, {x, given.rotation[1], given.rotation[2], positions});
    };
    const auto present = [&](value_id before, value_id fresh) {
        const tensor_layout rows = builder.layout_of(fresh);
        concatenation joined;
        joined.axis = 2;
        const value_id zeros = add_zeros(builder, rows.data_type, {shape[0], shape[1], 1, rows.shape[3]});
        const value_id all = apply(builder, joined, {before, fresh, zeros});
        const value_id starts = builder.reshape(start, {builder.layout_of(start).shape[0], 1, 1, 1});
        const value_list operands{add_counting(builder, 0, {total, 1}), starts, add_counting(builder, past, {}),
                                  add_counting(builder, shape[2], {}), zeros};
        gather_elements picked;
        picked.axis = 2;
        return apply(builder, picked, {all, add_formula(builder, "x0 < x1 ? x0 : x2 + min(x0 - x1, x3)", operands)});
    };
    value_list results{present(given.past_keys, rotated(given.keys)), present(given.past_values, given.values)};
    if (!given.rotation.empty()) results.push_back(rotated(given.rotation[0]));
    return results;
}

} // namespace

tensor_layout infer(const rotary_embedding& /*described*/, const lowering& builder, const value_list& inputs) {
    const dim_list shape = heads_shape(builder, inputs[0], "x");
    const dim_list tables = check_tables(builder, inputs[0], inputs[1], inputs[2], inputs.size() > 3);
    if (inputs.size() == 3 && !has_row_each(tables, shape))
        refuse("for x of {}, the tables must be [{} or 1, {}, pairs], got {}", to_string(shape), shape[0], shape[2],
               to_string(tables));
    if (inputs.size() > 3) {
        const tensor_layout positions = builder.layout_of(inputs[3]);
        const bool fits = positions.rank() == 2 ? has_row_each(positions.shape, shape)
                                                : positions.rank() < 2 && !(positions.count() != 1);
        if (!fits || (positions.data_type != data_type::i32 && positions.data_type != data_type::i64))
            refuse("the positions must be i32 or i64 of [{} or 1, {}], or the first alone; got {}", shape[0], shape[2],
                   to_string(positions));
    }
    return {builder.layout_of(inputs[0]).data_type, shape};
}

value_id lower(const rotary_embedding& described, lowering& builder, const value_list& inputs,
               const tensor_layout& result) {
    if (result.count() == 0) return inputs[0];
    if (!chooses_fused(builder)) return rotate_in_steps(described, builder, inputs);
    const dim_list& shape = result.shape;
    const dim_list tables = builder.layout_of(inputs[1]).shape;
    unit_kernel kernel(builder, "rotary_embedding.cl", "unit_rotary_embedding");
    add_heads(builder, kernel, with_whole_rows(builder, inputs[0]));
    add_heads(kernel, by_position(result));
    kernel.input("X", builder.arrange(inputs[1])).input("X", builder.arrange(inputs[2]));
    const auto batch_pitch = [&](const dim& batch) { return select(is_equal(batch, 1), 0, shape[2]); };
    if (inputs.size() > 3) {
        const tensor_layout positions = builder.layout_of(inputs[3]);
        const bool is_first = positions.rank() < 2;
        kernel.input("POSITIONS", builder.arrange(inputs[3]));
        kernel.argument(
            arg::fault(fmt::format("the position {{}} is outside the {} of its tables", tables[0].value())));
        kernel.longs(
            {is_first ? 0 : batch_pitch(positions.shape[0]), is_first ? 0 : 1, tables[0], 0, is_first ? 1 : 0});
    } else {
        kernel.longs({batch_pitch(tables[0]), 1});
    }
    const dim rows = shape.part(0, 3).product();
    const unit_shares shares(builder, rows, shape[3] + 200);
    kernel.define("GROUP", shares.group).define("INTERLEAVED", described.interleaved ? 1 : 0);
    kernel.longs({rows, shares.share}).ints({shape[1], shape[2], shape[3], tables.back()});
    return kernel.launch(shares.groups, shares.group).front();
}

layout_list infer(const kv_cache& described, const lowering& builder, const value_list& inputs) {
    const cache_inputs given(described, inputs);
    const data_type type = common_type(builder, {given.keys, given.values, given.past_keys, given.past_values});
    const dim_list keys = heads_shape(builder, given.keys, "the keys");
    const dim value_size = heads_shape(builder, given.values, "the values")[3];
    const dim past = heads_shape(builder, given.past_keys, "the past keys")[2];
    const auto check = [&](value_id id, const dim& positions, const dim& size, std::string_view what) {
        const dim_list wanted{keys[0], keys[1], positions, size};
        if (const dim_list found = builder.layout_of(id).shape; found != wanted)
            refuse("for keys of {}, the {} must be {}, got {}", to_string(keys), what, to_string(wanted),
                   to_string(found));
    };
    check(given.values, keys[2], value_size, "values");
    check(given.past_keys, past, keys[3], "past keys");
    check(given.past_values, past, value_size, "past values");
    if (given.lengths) check_lengths(builder, *given.lengths, keys[0]);
    if (described.length.size() > 1) refuse("\"length\" takes one expression, got {}", described.length.size());
    const dim total = described.length.empty() ? past + keys[2] : builder.evaluate(described.length[0], inputs);
    if (const dim least = given.lengths ? max(past, keys[2]) : past + keys[2]; total < least)
        refuse("with {} past positions and {} new ones, the length must be at least {}, got {}", past, keys[2], least,
               total);
    layout_list results{{type, {keys[0], keys[1], total, keys[3]}}, {type, {keys[0], keys[1], total, value_size}}};
    if (given.rotation.empty()) return results;
    const dim_list queries = heads_shape(builder, given.rotation[0], "the queries");
    common_type(builder, {given.keys, given.rotation[0]});
    if (queries != dim_list{keys[0], queries[1], keys[2], keys[3]})
        refuse("the queries, {}, may differ from the keys, {}, only in their heads", to_string(queries),
               to_string(keys));
    const dim positions = check_tables(builder, given.keys, given.rotation[1], given.rotation[2], true)[0];
    if (const dim needed = given.lengths ? keys[2] : past + keys[2]; needed > positions)
        refuse("a sequence of {} is longer than the {} positions of its rotary tables", needed, positions);
    results.emplace_back(type, queries);
    return results;
}

value_list lower(const kv_cache& described, lowering& builder, const value_list& inputs, const layout_list& result) {
    const cache_inputs given(described, inputs);
    const dim_list keys = builder.layout_of(given.keys).shape;
    const dim past = builder.layout_of(given.past_keys).shape[2];
    const dim total = result[0].shape[2];
    if (!chooses_fused(builder)) return update_in_steps(described, builder, given, total);

    unit_kernel kernel(builder, "kv_cache.cl", "unit_kv_cache");
    for (const value_id id : {given.keys, given.values}) add_heads(builder, kernel, with_whole_rows(builder, id));
    const value_list pasts{given.past_keys, given.past_values};
    const bool in_place = grow_in_place(builder, pasts, total);
    if (keeps_rest(builder, given.past_keys, total)) kernel.define("KEEPS_REST", 1);
    for (size_t i = 0; i < 2 && !in_place; ++i) add_heads(builder, kernel, with_whole_rows(builder, pasts[i]));
    for (size_t i = 0; i < 2; ++i) {
        const axis_order order = in_place ? builder.layout_of(pasts[i]).order : axis_order();
        add_heads(kernel, {result[i].data_type, result[i].shape, order},
                  in_place ? std::optional(pasts[i]) : std::nullopt);
    }
    dim heads = keys[1];
    dim longest = min(total, past + keys[2]);
    if (!given.rotation.empty()) {
        const dim_list tables = builder.layout_of(given.rotation[1]).shape;
        add_heads(builder, kernel, with_whole_rows(builder, given.rotation[0]));
        add_heads(kernel, by_position(result[2]));
        kernel.input("X", builder.arrange(given.rotation[1])).input("X", builder.arrange(given.rotation[2]));
        kernel.define("INTERLEAVED", described.rotary == "interleaved" ? 1 : 0).ints({tables[1]});
        heads += result[2].shape[1];
        longest = min(longest, tables[0]);
    }
    if (given.lengths) {
        kernel.input("LENGTHS", builder.arrange(*given.lengths));
        kernel.argument(arg::fault("a row has the length {}, which is negative, or more than the past and the new "
                                   "positions, the results or the rotary tables have"));
        kernel.longs({longest});
    }
    const dim rows = in_place ? keys[2] : total;
    const dim parts = max(is_cpu(builder) ? ceil_div(rows, 64) : rows, 1);
    const dim units = keys[0] * heads * parts;
    const unit_shares shares(builder, units, min(rows, 64) * keys[3] * 2);
    kernel.define("GROUP", shares.group).define("COPIES", in_place ? 0 : 1).longs({units, shares.share});
    kernel.ints({parts, keys[1], heads, keys[2], past, total, keys[3], result[1].shape[3]});
    return kernel.launch(shares.groups, shares.group);
}

} // namespace clgraft::primitives

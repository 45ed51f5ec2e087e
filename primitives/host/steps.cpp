#include "host/steps.hpp"

#include "host/listed.hpp"

#include <numeric>

namespace clgraft::primitives::host {
namespace {

template <class T, class... Kinds>
constexpr bool is_one_of = (std::is_same_v<T, Kinds> || ...);

/// Whether the host works on such a tensor. No size below the limit may decide this, or a longer sequence could need
/// new kernels. So floats go by their rank: lists make shapes and scales, while matrices are weights and activations.
bool suits_host(const tensor_layout& described) {
    // A mask over 512 positions, or sixteen over 128.
    constexpr int64_t max_host_count = int64_t{1} << 18;
    return described.data_type != data_type::u64 && (!is_floating(described.data_type) || described.rank() <= 1) &&
           !(described.count() > max_host_count);
}

/// The host's integers are signed, so it leaves u64 to the device.
bool are_on_host(const lowering& builder, const value_list& inputs) {
    return std::ranges::all_of(inputs, [&](value_id id) {
        return builder.is_on_host(id) && builder.layout_of(id).data_type != data_type::u64;
    });
}

template <class Primitive>
bool can_evaluate(const Primitive& described, const lowering& builder, const value_list& inputs) {
    if constexpr (std::is_same_v<Primitive, activation>) return has_function(described);
    if constexpr (std::is_same_v<Primitive, eltwise>) return has_mode(described.mode) && inputs.size() == 2;
    if constexpr (std::is_same_v<Primitive, gather_nd>) return !(builder.layout_of(inputs[1]).shape.back() == 0);
    if constexpr (std::is_same_v<Primitive, reduction>) {
        const tensor_layout source = builder.layout_of(inputs[0]);
        const bool is_extreme = described.mode == "min" || described.mode == "max";
        return has_mode(described.mode) && suits_host(source) && !(is_extreme && source.count() == 0);
    }
    return true;
}

/// Whether the result may be worth keeping as expressions.
bool may_list(const lowering& builder, const value_list& inputs, const tensor_layout& result) {
    return result.is_fixed() && result.count() <= core::max_listed_count &&
           !std::ranges::all_of(inputs, [&](value_id id) { return builder.constant_of(id) != nullptr; });
}

/// The elements of each input, broadcast to the result. None unless all have expressions.
std::vector<dim_list> broadcast_listed(const lowering& builder, const value_list& inputs, const tensor_layout& result) {
    std::vector<dim_list> operands;
    for (const value_id id : inputs) {
        const listed own = builder.listed_elements(id);
        if (!own) return {};
        operands.push_back(
            at_positions(*own, broadcast_positions(builder.layout_of(id).shape.values(), result.shape.values())));
    }
    return operands;
}

/// Moves the places of the elements as the primitive would move the elements.
template <class Primitive>
listed listed_movement(const Primitive& described, const lowering& builder, const value_list& inputs,
                       const tensor_layout& result) {
    dim_list all;
    constant_list operands;
    for (const value_id id : inputs) {
        const listed own = builder.listed_elements(id);
        const bool holds_indices = !operands.empty() && is_one_of<Primitive, gather, gather_elements, gather_nd>;
        if (holds_indices ? !builder.constant_of(id) : !own) return {};
        if (holds_indices) {
            operands.push_back(builder.constant_of(id));
            continue;
        }
        // From 1, since a zero that the primitive puts in must be told from a place.
        integers places(own->size());
        std::iota(places.begin(), places.end(), std::ssize(all) + 1);
        operands.push_back(make_tensor(data_type::i64, builder.layout_of(id).shape.values(), places));
        all.append(*own);
    }
    integers places = elements<int64_t>(*evaluate(described, operands, {data_type::i64, result.shape.values()}));
    for (int64_t& place : places) --place;
    return at_positions(all, places);
}

template <class Primitive>
listed list_result(const Primitive& described, const lowering& builder, const value_list& inputs,
                   const tensor_layout& result) {
    if constexpr (is_one_of<Primitive, activation, eltwise, reduction, cumulative_sum>) {
        // Arithmetic on floats rounds.
        if (is_floating(builder.layout_of(inputs[0]).data_type)) return {};
    }
    if constexpr (is_one_of<Primitive, activation, eltwise>) {
        const std::vector<dim_list> operands = broadcast_listed(builder, inputs, result);
        return operands.empty() ? std::nullopt : listed_result(described, operands);
    } else if constexpr (std::is_same_v<Primitive, reduction>) {
        const listed operand = builder.listed_elements(inputs[0]);
        return operand && result.count() == 1 ? listed_total(described.mode, *operand) : std::nullopt;
    } else if constexpr (std::is_same_v<Primitive, cumulative_sum>) {
        return {};
    } else {
        return listed_movement(described, builder, inputs, result);
    }
}

} // namespace

value_id scalar(lowering& builder, data_type type, double value) {
    return builder.add(make_tensor(type, {}, reals{value}));
}

template <class Primitive>
value_id compute(lowering& builder, const Primitive& described, const value_list& inputs) {
    if (!are_on_host(builder, inputs)) return apply(builder, described, inputs);
    const tensor_layout result = infer(described, builder, inputs);
    if (!suits_host(result) || !can_evaluate(described, builder, inputs)) return apply(builder, described, inputs);
    dim_list starts;
    if constexpr (std::is_same_v<Primitive, slice>) starts = builder.evaluate(described.starts, inputs);
    if (starts.is_fixed() && may_list(builder, inputs, result)) {
        const listed found = list_result(described, builder, inputs, result);
        if (found && holds_all(result.data_type, *found)) return builder.add_elements(result, *found);
    }
    const auto work_out = [described](const constant_list& operands, const layout& sized, const integers& sizes) {
        if constexpr (std::is_same_v<Primitive, slice>) {
            slice in_numbers = described;
            in_numbers.starts = sizes;
            return evaluate(in_numbers, operands, sized);
        }
        return evaluate(described, operands, sized);
    };
    return builder.add(result, {inputs, std::move(starts), work_out});
}

template value_id compute(lowering&, const activation&, const value_list&);
template value_id compute(lowering&, const eltwise&, const value_list&);
template value_id compute(lowering&, const reduction&, const value_list&);
template value_id compute(lowering&, const cumulative_sum&, const value_list&);
template value_id compute(lowering&, const permute&, const value_list&);
template value_id compute(lowering&, const concatenation&, const value_list&);
template value_id compute(lowering&, const slice&, const value_list&);
template value_id compute(lowering&, const gather&, const value_list&);
template value_id compute(lowering&, const gather_elements&, const value_list&);
template value_id compute(lowering&, const gather_nd&, const value_list&);
template value_id compute(lowering&, const broadcast&, const value_list&);
template value_id compute(lowering&, const tile&, const value_list&);
template value_id compute(lowering&, const triangle&, const value_list&);

value_id unary(lowering& builder, const std::string& function, value_id x) {
    return compute(builder, activation({}, {}, function), {x});
}

value_id binary(lowering& builder, const std::string& mode, value_id a, value_id b) {
    return compute(builder, eltwise({}, {}, mode), {a, b});
}

value_id where(lowering& builder, value_id condition, value_id if_true, value_id if_false) {
    const value_list inputs{condition, if_true, if_false};
    const std::array seen{builder.layout_of(condition), builder.layout_of(if_true), builder.layout_of(if_false)};
    const data_type type = seen[1].data_type;
    if (seen[0].data_type != data_type::boolean || seen[2].data_type != type) {
        refuse("it takes a bool condition and two inputs of one type, got {}, {} and {}", to_string(seen[0].data_type),
               to_string(type), to_string(seen[2].data_type));
    }
    const tensor_layout result(type, core::broadcast_shape(seen));
    if (!are_on_host(builder, inputs) || !suits_host(result))
        return builder.add(elementwise({}, {}, "x0 ? x1 : x2", type), inputs);
    if (auto lists =
            may_list(builder, inputs, result) ? broadcast_listed(builder, inputs, result) : std::vector<dim_list>();
        !lists.empty()) {
        for (size_t i = 0; i < lists[0].size(); ++i) lists[0][i] = select(lists[0][i], lists[1][i], lists[2][i]);
        return builder.add_elements(result, lists[0]);
    }
    const auto work_out = [](const constant_list& operands, const layout& sized, const integers& /*sizes*/) {
        return evaluate_select(operands, sized);
    };
    return builder.add(result, {inputs, {}, work_out});
}

value_id cast(lowering& builder, value_id source, data_type type) {
    const tensor_layout current = builder.layout_of(source);
    if (current.data_type == type) return source;
    const tensor_layout result(type, current.shape);
    if (!are_on_host(builder, {source}) || !suits_host(result))
        return builder.convert(source, {type, current.shape, current.order});
    if (listed found = may_list(builder, {source}, result) ? builder.listed_elements(source) : std::nullopt) {
        for (dim& element : *found) element = type == data_type::boolean ? 1 - is_equal(element, 0) : element;
        if (holds_all(type, *found)) return builder.add_elements(result, *found);
    }
    const auto work_out = [](const constant_list& operands, const layout& sized, const integers& /*sizes*/) {
        return evaluate_cast(*operands[0], sized);
    };
    return builder.add(result, {{source}, {}, work_out});
}

value_id expand(lowering& builder, value_id source, const dim_list& shape) {
    broadcast described;
    described.shape = builder.quote(shape);
    return compute(builder, described, {source});
}

} // namespace clgraft::primitives::host

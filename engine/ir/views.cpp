// The part of `lowering` that gives a tensor another shape or order, without a copy where it can.
#include "ir/errors.hpp"
#include "ir/lowering.hpp"

#include <numeric>

namespace clgraft::core {
namespace {

/// Axes of one element have no say in where the others lie.
std::vector<int64_t> order_of_long_axes(const tensor_layout& described) {
    std::vector<int64_t> axes = described.memory_order();
    std::erase_if(axes, [&](int64_t axis) { return described.shape[static_cast<size_t>(axis)] == 1; });
    return axes;
}

/// The two have one shape.
bool lies_alike(const tensor_layout& a, const tensor_layout& b) {
    return a.padding.empty() && b.padding.empty() &&
           (a.order == b.order || a.count() == 0 || order_of_long_axes(a) == order_of_long_axes(b));
}

/// The order in which the source's buffer holds a tensor of the new shape, if it does in any.
std::optional<axis_order> reshaped_order(const tensor_layout& source, const dim_list& shape) {
    if (lies_alike(source, {source.data_type, source.shape})) return axis_order();
    if (!source.padding.empty()) return std::nullopt;
    // Neighbouring axes that also are neighbours in memory make one run, which the new axes must divide among them.
    struct run {
        dim size;
        dim pitch;
    };
    std::vector<run> runs;
    const dim_list& dims = source.shape;
    const dim_list pitches = source.pitches();
    for (size_t axis = 0; axis < dims.size(); ++axis) {
        if (dims[axis] == 1) continue;
        if (runs.empty() || runs.back().pitch != dims[axis] * pitches[axis]) runs.push_back({1, 0});
        runs.back() = {runs.back().size * dims[axis], pitches[axis]};
    }
    dim_list new_pitches(shape.size(), source.count());
    auto current = runs.begin();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] == 1) continue;
        if (current->size % shape[axis] != 0) return std::nullopt;
        current->size /= shape[axis];
        new_pitches[axis] = current->size * current->pitch;
        if (current->size == 1) ++current;
    }
    axis_order order(std::vector<int64_t>(shape.size()));
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
        return new_pitches[static_cast<size_t>(a)] > new_pitches[static_cast<size_t>(b)];
    });
    return order;
}

tensor_layout permuted(const tensor_layout& source, const std::vector<int64_t>& axes) {
    tensor_layout result(source.data_type, {});
    for (const int64_t axis : axes) {
        const auto from = static_cast<size_t>(axis);
        result.shape.push_back(source.shape[from]);
        result.padding.lower.push_back(source.padding.before(from));
        result.padding.upper.push_back(source.padding.after(from));
    }
    for (const int64_t axis : source.memory_order())
        result.order.push_back(std::find(axes.begin(), axes.end(), axis) - axes.begin());
    return result;
}

constant_ptr under_layout(const constant_list& operands, const layout& dense, const std::vector<int64_t>& /*sizes*/) {
    const digest identity = hasher().add(operands[0]->identity).add(to_string(dense)).result();
    return std::make_shared<const constant>(constant{dense, operands[0]->values, identity});
}

} // namespace

value_id lowering::add_view(value_id source, const tensor_layout& described) {
    if (described == graph_.values[source].layout) return source;
    const size_t device = graph_.values[source].device;
    graph_.values.push_back({id_, described, device});
    if (origins_.contains(source) && described.padding.empty())
        origins_[graph_.values.size() - 1] = origins_.at(source);
    graph_.operations.push_back({{id_}, device, {source}, {graph_.values.size() - 1}, view{}});
    return graph_.values.size() - 1;
}

value_id lowering::arrange(value_id source, const axis_order& order, data_type type) {
    const tensor_layout current = layout_of(source);
    const tensor_layout wanted =
        normalised({type != data_type::unset ? type : current.data_type, current.shape, order});
    if (wanted.data_type == current.data_type && lies_alike(current, wanted)) return add_view(source, wanted);
    const std::tuple<value_id, data_type, std::vector<int64_t>> key(source, wanted.data_type, wanted.order);
    if (const auto made = arranged_.find(key); made != arranged_.end()) return made->second;
    const auto origin = permuted_.find(source);
    if (origin == permuted_.end()) return arranged_[key] = convert(source, wanted);
    // Copied before it is permuted, the tensor can be written in this order by the kernel that makes it.
    const auto [base, axes] = origin->second;
    axis_order base_order;
    for (const int64_t axis : wanted.memory_order()) base_order.push_back(axes[static_cast<size_t>(axis)]);
    return arranged_[key] = permute(arrange(base, base_order, wanted.data_type), axes);
}

value_id lowering::reshape(value_id source, const dim_list& shape) {
    if (graph_.values[source].is_window) source = arrange(source, layout_of(source).order);
    const tensor_layout current = layout_of(source);
    const tensor_layout dense = normalised({current.data_type, shape});
    if (dense.count() != current.count()) {
        refuse("the shape {} has {} elements, but {} has {}", to_string(dense.shape), dense.count(),
               to_string(current.shape), current.count());
    }
    if (dense.shape == current.shape && current.padding.empty()) return source;
    if (const constant_ptr data = constant_of(source); data && (shape.is_fixed() || !only_infers())) {
        // Its count is fixed, so the sizes hardly ever change. With numbers for them, it stays a constant.
        return add(under_layout({data}, dense.value(), {}));
    }
    if (is_on_host(source)) {
        const std::optional<dim_list> elements = shape.is_fixed() ? listed_elements(source) : std::nullopt;
        return elements ? add_elements(dense, *elements) : add(dense, {{source}, {}, under_layout});
    }
    if (only_infers()) return add_view(source, dense);
    const std::optional<axis_order> order = reshaped_order(current, shape);
    return order ? add_view(source, normalised({current.data_type, shape, *order})) : add_view(arrange(source), dense);
}

value_id lowering::permute(value_id source, const std::vector<int64_t>& axes) {
    if (!layout_of(source).padding.empty()) source = arrange(source, layout_of(source).order);
    if (std::is_sorted(axes.begin(), axes.end())) return source;
    const value_id made = add_view(source, normalised(permuted(layout_of(source), axes)));
    permuted_[made] = {source, axes};
    return made;
}

value_id lowering::window(value_id source, const dim_list& first, const dim_list& shape) {
    const tensor_layout whole = layout_of(source);
    tensor_layout part(whole.data_type, shape, whole.order);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        part.padding.lower.push_back(whole.padding.before(axis) + first[axis]);
        part.padding.upper.push_back(whole.padding.after(axis) + whole.shape[axis] - first[axis] - shape[axis]);
    }
    return add_window(source, part);
}

void check_length(const dim& length, const dim& capacity) {
    if (length < 0 || length > capacity) refuse("the length is {}, but must be from 0 to {}", length, capacity);
}

value_id lowering::shorten(value_id source, size_t axis, value_id length) {
    tensor_layout whole = layout_of(source);
    if (is_floating(layout_of(length).data_type) || layout_of(length).count() != 1)
        refuse("the length must be one integer, got {}", to_string(layout_of(length)));
    const dim capacity = whole.shape[axis];
    if (const std::optional<dim_list> listed = listed_elements(length)) {
        check_length(whole.shape[axis] = listed->front(), capacity);
        return window(source, dim_list(whole.rank()), whole.shape);
    }
    if (only_infers()) {
        whole.shape[axis] = setup_.trace->unknown();
        return add(typed_operator(), {source, length}, {{whole.data_type, whole.shape}}).front();
    }
    axis_order order(std::vector<int64_t>(whole.rank()));
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin(), order.begin() + static_cast<ptrdiff_t>(axis),
                order.begin() + static_cast<ptrdiff_t>(axis) + 1);
    source = arrange(source, order);
    length = arrange(length, {}, data_type::i64);
    const value_id made = add_operation({source}, {layout_of(source)}, view{}).front();
    graph_.values[made].shortened = {axis, length};
    return made;
}

value_id lowering::add_window(value_id source, const tensor_layout& described) {
    const value_id made = add_view(source, normalised(described));
    if (made != source) graph_.values[made].is_window = true;
    return made;
}

value_id lowering::reshape_part(value_id source, const dim_list& shape) {
    // Columns of a wider matrix can be split into heads, if the columns beside them make whole heads too.
    tensor_layout part = layout_of(source);
    const size_t last = part.rank() - 1;
    const auto is_whole_heads = [&](const dim& columns) { return columns % shape.back() == 0; };
    if (!graph_.values[source].is_window || !part.order.empty() || part.padding.empty() || shape.size() != last + 2 ||
        shape.part(0, last) != part.shape.part(0, last) || shape[last] * shape.back() != part.shape[last] ||
        shape.back() <= 0 || !is_whole_heads(part.padding.before(last)) || !is_whole_heads(part.padding.after(last)))
        return reshape(source, shape);
    part.shape = shape;
    for (dim_list* side : {&part.padding.lower, &part.padding.upper}) {
        side->back() /= shape.back();
        side->emplace_back(0);
    }
    return add_window(source, part);
}

value_id lowering::permute_part(value_id source, const std::vector<int64_t>& axes) {
    if (!graph_.values[source].is_window) return permute(source, axes);
    return add_window(source, permuted(layout_of(source), axes));
}

} // namespace clgraft::core

// Einsum, as matrix products of the operands from left to right.
#include "onnx/operators/call.hpp"
#include "unit_kernel.hpp"

#include <cctype>

namespace clgraft::primitives::onnx {
namespace {

/// One character for each axis. The axes of an ellipsis are digits, with 0 for the last.
using axis_labels = std::string;

struct labelled {
    term tensor;
    axis_labels labels;

    /// With the axes in this order, and those of each group made one.
    term grouped(std::initializer_list<axis_labels> groups) const {
        integers axes;
        dim_list shape;
        for (const axis_labels& group : groups) {
            for (const char label : group) axes.push_back(static_cast<int64_t>(labels.find(label)));
            shape.push_back(sizes(group).product());
        }
        return tensor.permuted(axes).reshaped(shape);
    }

    dim_list sizes(const axis_labels& some) const {
        dim_list found;
        for (const char label : some) found.push_back(tensor.shape()[labels.find(label)]);
        return found;
    }
};

axis_labels filtered(axis_labels labels, const axis_labels& others, bool keep_common) {
    std::erase_if(labels, [&](char label) { return (others.find(label) != others.npos) != keep_common; });
    return labels;
}

axis_labels with_ellipsis(std::string written, size_t covered) {
    const size_t dots = written.find("...");
    if (dots != written.npos) written.erase(dots, 3);
    if (!std::ranges::all_of(written, [](unsigned char c) { return std::isalpha(c) != 0; }))
        refuse("a term of the equation has letters and at most one \"...\", but one has \"{}\"", written);
    for (size_t i = 0; dots != written.npos && i < covered; ++i) written.insert(dots, 1, static_cast<char>('0' + i));
    return written;
}

labelled without_repeats(labelled item) {
    for (size_t axis = item.labels.size(); axis-- > 0;) {
        const size_t twin = item.labels.find(item.labels[axis]);
        if (twin == axis) continue;
        dim_list shape = item.tensor.shape();
        const dim length = shape[axis];
        shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis));
        shape[twin] = length * length;
        const term places = item.tensor.counting(length);
        item.tensor =
            item.tensor.with_axis_moved(axis, twin).reshaped(shape).taken(twin, places * places.size(length + 1));
        item.labels.erase(axis, 1);
    }
    return item;
}

labelled summed_but(const labelled& item, const axis_labels& needed) {
    integers axes;
    for (const char label : filtered(item.labels, needed, false))
        axes.push_back(static_cast<int64_t>(item.labels.find(label)));
    return axes.empty() ? item : labelled{item.tensor.reduced("sum", axes), filtered(item.labels, needed, true)};
}

labelled contracted(labelled a, labelled b, const axis_labels& needed) {
    a = summed_but(a, needed + b.labels);
    b = summed_but(b, needed + a.labels);
    const axis_labels shared = filtered(a.labels, b.labels, true);
    const axis_labels batch = filtered(shared, needed, true);
    const axis_labels depth = filtered(shared, needed, false);
    const axis_labels rows = filtered(a.labels, shared, false);
    const axis_labels columns = filtered(b.labels, shared, false);
    // A batch of tiny matrices would be slow to plan.
    const term product =
        depth.empty() || (rows.empty() && columns.empty())
            ? (a.grouped({batch, rows, "", depth}) * b.grouped({batch, "", columns, depth})).reduced("sum", {3})
            : a.grouped({batch, rows, depth}).times(b.grouped({batch, depth, columns}));
    return {product.reshaped(a.sizes(batch + rows).append(b.sizes(columns))), batch + rows + columns};
}

/// Each has the whole size along every axis.
std::vector<labelled> einsum_operands(const call& node, const std::string& left) {
    if (std::ranges::count(left, ',') + 1 != std::ssize(node.inputs))
        refuse("\"{}\" does not have one term for each of the {} inputs", left, node.inputs.size());
    const data_type type = common_type(node.builder, node.inputs);
    std::vector<labelled> operands;
    std::map<char, dim> sizes;
    for (size_t start = 0; operands.size() < node.inputs.size(); start = left.find(',', start) + 1) {
        const term x = node[operands.size()];
        const std::string written = left.substr(start, left.find(',', start) - start);
        const axis_labels labels =
            with_ellipsis(written, x.rank() - std::min(x.rank(), with_ellipsis(written, 0).size()));
        if (labels.size() != x.rank()) refuse("the term \"{}\" does not fit {}", written, to_string(x.shape()));
        for (size_t axis = 0; axis < x.rank(); ++axis) {
            const dim size = x.shape()[axis];
            dim& known = sizes.try_emplace(labels[axis], size).first->second;
            if (known != size && known != 1 && size != 1)
                refuse("axis {} of input {} has {} elements, and another of its label {}", axis, operands.size(), size,
                       known);
            known = broadcast_size(known, size);
        }
        operands.push_back({size_of(type) == 1 ? x.as(data_type::i32) : x.as(core::computed_as(type)), labels});
    }
    for (labelled& item : operands) {
        dim_list shape;
        for (const char label : item.labels) shape.push_back(sizes.at(label));
        item = without_repeats({item.tensor.expanded(shape), item.labels});
    }
    return operands;
}

term decompose_einsum(const call& node) {
    std::string equation = node.get<std::string>("equation");
    std::erase(equation, ' ');
    const size_t arrow = equation.find("->");
    const std::string left = equation.substr(0, arrow);
    const std::vector<labelled> operands = einsum_operands(node, left);
    axis_labels all;
    for (const labelled& item : operands) all += filtered(item.labels, all, false);
    std::string written = arrow != equation.npos ? equation.substr(arrow + 2) : "...";
    for (char letter = 'A'; arrow == equation.npos && letter <= 'z'; ++letter) {
        if (std::ranges::count(left, letter) == 1) written += letter;
    }
    const axis_labels wanted = with_ellipsis(written, filtered(all, "01234567", true).size());
    if (!std::ranges::is_permutation(wanted, filtered(all, wanted, true)))
        refuse("each letter of the result \"{}\" must stand there once, and be in an input", written);
    labelled result = operands.front();
    for (size_t next = 1; next < operands.size(); ++next) {
        axis_labels needed = wanted;
        for (size_t later = next + 1; later < operands.size(); ++later) needed += operands[later].labels;
        result = contracted(result, operands[next], needed);
    }
    result = summed_but(result, wanted);
    integers axes;
    for (const char label : wanted) axes.push_back(static_cast<int64_t>(result.labels.find(label)));
    return result.tensor.permuted(axes).as(node[0].type());
}

} // namespace

/// Notes for docs/onnx-operators.md:
/// - Einsum: It multiplies its inputs from left to right.
std::vector<operator_row> einsum_operators() {
    return {{"Einsum", {any_inputs(), required_attr("equation", "")}, decompose_einsum}};
}

} // namespace clgraft::primitives::onnx

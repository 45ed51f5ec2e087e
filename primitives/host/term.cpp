#include "host/term.hpp"

#include "unit_kernel.hpp"

#include <numeric>

namespace clgraft::primitives::host {

term term::size(const dim& value) const {
    return term(*builder_, builder_->add_elements({data_type::i64, {}}, {value})).as(type());
}

term term::counting(const dim& length, size_t axes_after) const {
    return {*builder_, add_counting(*builder_, 0, dim_list{length}.append(dim_list(axes_after, 1)))};
}

term term::widened() const {
    if (!is_floating(type())) refuse("it takes floats, got {}", to_string(builder_->layout_of(id_)));
    return as(core::computed_as(type()));
}

term term::reduced(const std::string& mode, const integers& axes, bool keep_dims) const {
    reduction described;
    described.mode = mode;
    described.axes = axes;
    described.keep_dims = keep_dims;
    return {*builder_, compute(*builder_, described, {id_})};
}

term term::times(const term& other) const { return {*builder_, apply(*builder_, gemm(), {id_, other.id_})}; }

term term::unsqueezed(size_t axis, size_t count) const {
    dim_list sizes = shape();
    sizes.insert(sizes.begin() + static_cast<ptrdiff_t>(axis), count, 1);
    return reshaped(sizes);
}

term term::permuted(const integers& axes) const {
    permute described;
    described.axes = axes;
    return {*builder_, compute(*builder_, described, {id_})};
}

term term::with_axis_moved(size_t from, size_t to) const {
    integers axes = axes_between(0, rank());
    axes.erase(axes.begin() + static_cast<ptrdiff_t>(from));
    axes.insert(axes.begin() + static_cast<ptrdiff_t>(to), static_cast<int64_t>(from));
    return permuted(axes);
}

term term::part(size_t axis, const dim& first, const dim& end) const {
    slice described;
    described.axes = {static_cast<int64_t>(axis)};
    described.starts = builder_->quote({first});
    described.ends = builder_->quote({end});
    return {*builder_, compute(*builder_, described, {id_})};
}

term term::followed_by(const term& other, size_t axis) const {
    concatenation described;
    described.axis = static_cast<int64_t>(axis);
    return {*builder_, compute(*builder_, described, {id_, other.id_})};
}

term term::padded(const dim_list& before, const dim_list& after, double value) const {
    pad described;
    described.pads_begin = builder_->quote(before);
    described.pads_end = builder_->quote(after);
    described.value = value;
    return {*builder_, apply(*builder_, described, {id_})};
}

term term::taken(size_t axis, const term& indices) const {
    gather described;
    described.axis = static_cast<int64_t>(axis);
    return {*builder_, compute(*builder_, described, {id_, indices.id_})};
}

term term::taken_along(size_t axis, const term& indices) const {
    gather_elements described;
    described.axis = static_cast<int64_t>(axis);
    return {*builder_, compute(*builder_, described, {id_, indices.id_})};
}

integers axes_between(size_t first, size_t end) {
    integers axes(end - first);
    std::iota(axes.begin(), axes.end(), static_cast<int64_t>(first));
    return axes;
}

} // namespace clgraft::primitives::host

// Lets a decomposition read as its formula. Each operation is one of the steps of steps.hpp.
#pragma once

#include "host/steps.hpp"

namespace clgraft::primitives::host {

/// A tensor of the graph that is being built. Operands broadcast, and a number takes the type of the tensor beside it.
class term {
public:
    term(lowering& builder, value_id id) : builder_(&builder), id_(id) {}

    lowering& builder() const { return *builder_; }
    value_id id() const { return id_; }
    data_type type() const { return builder_->layout_of(id_).data_type; }
    dim_list shape() const { return builder_->layout_of(id_).shape; }
    size_t rank() const { return builder_->layout_of(id_).rank(); }

    /// A scalar of this tensor's type.
    term number(double value) const { return {*builder_, scalar(*builder_, type(), value)}; }
    term size(const dim& value) const;
    /// The i64 positions along an axis of this length, followed by so many axes of one element.
    term counting(const dim& length, size_t axes_after = 0) const;

    term as(data_type wanted) const { return {*builder_, cast(*builder_, id_, wanted)}; }
    /// f16 and bf16 as f32, so that a formula rounds only once. Refuses what is not a float.
    term widened() const;
    /// A function of `activation`.
    term of(const std::string& function) const { return {*builder_, unary(*builder_, function, id_)}; }
    /// A mode of `eltwise`.
    term with(const std::string& mode, const term& other) const {
        return {*builder_, binary(*builder_, mode, id_, other.id_)};
    }
    term with(const std::string& mode, double other) const { return with(mode, number(other)); }
    /// For a bool tensor.
    term picks(const term& yes, const term& no) const { return {*builder_, where(*builder_, id_, yes.id_, no.id_)}; }
    /// No axes mean all.
    term reduced(const std::string& mode, const integers& axes = {}, bool keep_dims = false) const;
    /// The matrix product.
    term times(const term& other) const;

    term reshaped(const dim_list& sizes) const { return {*builder_, builder_->reshape(id_, sizes)}; }
    term expanded(const dim_list& sizes) const { return {*builder_, expand(*builder_, id_, sizes)}; }
    /// With so many new axes of one element, the first of them at `axis`.
    term unsqueezed(size_t axis, size_t count = 1) const;
    term permuted(const integers& axes) const;
    term with_axis_moved(size_t from, size_t to) const;
    term part(size_t axis, const dim& first, const dim& end) const;
    term followed_by(const term& other, size_t axis) const;
    term padded(const dim_list& before, const dim_list& after, double value = 0) const;
    /// `gather` and `gather_elements`.
    term taken(size_t axis, const term& indices) const;
    term taken_along(size_t axis, const term& indices) const;

private:
    lowering* builder_;
    value_id id_;
};

#define CLGRAFT_TERM_OPERATOR(sign, mode)                                                                              \
    inline term operator sign(const term& a, const term& b) { return a.with(mode, b); }                                \
    inline term operator sign(const term& a, double b) { return a.with(mode, b); }                                     \
    inline term operator sign(double a, const term& b) { return b.number(a).with(mode, b); }
CLGRAFT_TERM_OPERATOR(+, "sum")
CLGRAFT_TERM_OPERATOR(-, "sub")
CLGRAFT_TERM_OPERATOR(*, "prod")
CLGRAFT_TERM_OPERATOR(/, "div")
CLGRAFT_TERM_OPERATOR(<, "less")
CLGRAFT_TERM_OPERATOR(>, "greater")
#undef CLGRAFT_TERM_OPERATOR

/// The integers from `first` up to `end`.
integers axes_between(size_t first, size_t end);

} // namespace clgraft::primitives::host

#pragma once

#include "onnx/model.hpp"

namespace clgraft::formats::onnx {

/// What holds for a tensor at every input shape. Any part may be unknown.
struct facts {
    data_type type = data_type::unset;
    std::optional<size_t> rank = {};
    /// The number of elements of a vector, which decides the rank of what takes it as a shape.
    std::optional<size_t> length = {};
};

/// Works facts out node by node, and falls back on what the model declares.
class fact_table {
public:
    explicit fact_table(const model& source);

    /// Nothing follows from a node that is not one of ONNX's own, or that comes before its inputs.
    void visit(const node& item);
    void set(const std::string& name, const facts& known) { known_[name] = known; }
    facts of(const std::string& name) const;

private:
    facts input(const node& item, size_t index) const;
    std::optional<size_t> axis_count(const node& item) const;
    data_type type_of(const node& item) const;
    std::optional<size_t> rank_of(const node& item) const;
    std::optional<size_t> length_of(const node& item) const;

    const model& source_;
    std::map<std::string, facts> known_;
};

} // namespace clgraft::formats::onnx

// Groups of a model's nodes, as users point at them.
#pragma once

#include "onnx/model.hpp"

#include <clgraft/onnx.hpp>

#include <unordered_map>

namespace clgraft::formats::onnx {

struct group {
    onnx_group ends;
    /// Indices into the model's nodes, each after those that it reads.
    std::vector<size_t> nodes;
};

/// The model must be tidy, and must not change while this lives.
class group_finder {
public:
    explicit group_finder(const model& source);

    /// All that the outputs need, back to the inputs and to constants. Refuses, naming a tensor, a group that is not
    /// closed, or whose inputs follow from its outputs.
    group between(const onnx_group& ends) const;
    /// No other group can then have its nodes, but those that constants alone feed. Refuses one that is taken.
    void take(const group& found);
    /// Takes each free group of the same operators, attributes and inner constants, and returns them with the given
    /// one, in the model's order. The time is in step with the size of the model.
    std::vector<group> take_copies(const group& pattern);

private:
    class copy_search;

    /// Null for an input or a constant.
    const size_t* writer_of(const std::string& name) const;
    /// Also through Identity nodes, with which exporters share equal weights. Null for any other tensor.
    const tensor* constant_behind(std::string name) const;
    void check_closed(const group& found) const;
    void check_acyclic(const onnx_group& ends) const;

    const model& source_;
    std::vector<size_t> order_;
    /// For each node: its place in that order; whether constants alone feed it; whether a group has it.
    std::vector<size_t> places_;
    std::vector<bool> is_fixed_;
    std::vector<bool> is_taken_;
    std::unordered_map<std::string, size_t> writers_;
    std::unordered_map<std::string, std::vector<size_t>> readers_;
};

} // namespace clgraft::formats::onnx

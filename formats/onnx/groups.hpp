// Groups of a model's nodes, as users point at them.
#pragma once

#include "onnx/typed_model.hpp"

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
    /// Takes each free group of the same operators, attributes, inner constants and types, and returns them with the
    /// given one, in the model's order. The time is in step with the size of the model.
    std::vector<group> take_copies(const group& pattern);

private:
    class copy_search;
    /// The most that a tensor depends on.
    enum class source_kind { constants, shapes, data };

    source_kind kind_of(const std::string& name) const;
    /// Infers the types of what the model's own operators give.
    void infer_types();

    /// Null for an input or a constant.
    const size_t* writer_of(const std::string& name) const;
    /// Also through Identity nodes, with which exporters share equal weights. Null for any other tensor.
    const tensor* constant_behind(std::string name) const;
    void check_closed(const group& found) const;
    void check_acyclic(const onnx_group& ends) const;

    const model& source_;
    std::vector<size_t> order_;
    /// For each node: its place in that order; what it depends on; whether a group has it.
    std::vector<size_t> places_;
    std::vector<source_kind> kinds_;
    std::vector<bool> is_taken_;
    /// A group with several outputs makes each of them depend on all its inputs. These are such inputs, by output; and
    /// for each place, the earliest that such a group leads back to from there.
    std::unordered_map<std::string, std::vector<std::string>> joined_inputs_;
    std::vector<size_t> earliest_;
    std::optional<typed_model> types_;
    std::unordered_map<std::string, size_t> writers_;
    std::unordered_map<std::string, std::vector<size_t>> readers_;
};

} // namespace clgraft::formats::onnx

// The runs that follow the first, with carried tensors.
#pragma once

#include <clgraft/clgraft.hpp>

namespace cli {

/// Each step has the first run's inputs, except for those by which exporters describe a decoder's sequence:
/// "input_ids" becomes its last token, "position_ids" counts on, and "attention_mask" grows by a one.
class stepper {
public:
    stepper(clgraft::engine owner, const std::map<std::string, clgraft::memory>& inputs);

    /// Sets the inputs of the next step.
    void advance(clgraft::network& net);

private:
    struct sequence {
        clgraft::data_type type;
        std::vector<std::vector<int64_t>> rows;
    };

    clgraft::engine owner_;
    std::map<std::string, sequence> sequences_;
};

/// Gives a generated input of one of those names the values of a sequence without padding.
void fill_sequence(const std::string& name, const clgraft::memory& input);

} // namespace cli

// A case for each built-in, at a size that real models have, with its result as the host works it out.
#pragma once

#include <clgraft/clgraft.hpp>

#include <functional>

namespace cli {

using place = std::vector<int64_t>;

/// An input's values, as its type holds them.
struct case_tensor {
    place shape;
    std::vector<float> values;

    /// Zero outside the tensor.
    double at(const place& where) const;
    template <class... Index>
    double operator()(Index... where) const {
        return at({static_cast<int64_t>(where)...});
    }
};

using case_tensors = std::vector<case_tensor>;

struct case_input {
    place shape;
    clgraft::data_type type = clgraft::data_type::f32;
    /// The range of the random values.
    double low = -1;
    double high = 1;
    bool is_constant = false;
    bool is_channels_last = false;
};

/// What the manual promises of each element.
struct promised_error {
    double absolute = 0;
    double relative = 0;
    bool is_for_cpu_alone = false;
};

struct device_case {
    std::string name;
    /// Without an id or inputs.
    clgraft::primitive node;
    std::vector<case_input> inputs;
    /// One element of output 0.
    std::function<double(const case_tensors&, const place&)> reference;
    /// The products that are summed for each result. If this is zero, the speed is given in bytes.
    int64_t depth = 0;
    /// The choices of the device that this case helps to settle.
    std::vector<std::string> calibrates = {};
    std::optional<promised_error> promise = {};
};

/// Products come first. `is_large` gives sizes that fill a card.
std::vector<device_case> device_cases(bool is_large);

} // namespace cli

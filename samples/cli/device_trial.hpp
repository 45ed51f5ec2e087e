#pragma once

#include "device_cases.hpp"

namespace cli {

/// A case on a device, with seeded random inputs. Its methods throw clgraft::error.
class device_trial {
public:
    /// The case must outlive the trial.
    device_trial(const clgraft::engine& owner, const device_case& described, clgraft::kernel_style style);

    /// It has its inputs, and has not run. `choices` are as in program_options.
    clgraft::network make_network(const std::vector<std::string>& choices = {}) const;

    /// Runs once into a poisoned output, and sets some hundreds of its elements against the reference. Returns the
    /// largest error, as a share of the expected value's size plus their root mean square. Throws a mismatch if that is
    /// more than rounding explains, or if any float is not finite.
    double check(clgraft::network& net) const;

    /// Of one run among several that are queued together, over about 20 ms.
    static double milliseconds(clgraft::network& net);

    /// Such as "12.3 GFLOP/s".
    std::string speed(clgraft::network& net, double milliseconds) const;

private:
    const device_case& case_;
    clgraft::engine owner_;
    clgraft::kernel_style style_;
    clgraft::topology graph_;
    case_tensors values_;
    std::map<std::string, clgraft::memory> inputs_;
    size_t input_bytes_ = 0;
};

} // namespace cli

#pragma once

#include "support.hpp"

namespace test {

/// A seeded graph of kernels, host operators and constants, with its reference on the host. Every node is one exact
/// integer function of two tensors, so there is one kernel to compile, and any stale or early read changes the result.
/// Sizes grow with the named dimension N of the one input, "x".
class random_network {
public:
    using results = std::map<std::string, ints>;

    /// Each node is on one of `devices`. About `host_percent` of them are host operators.
    random_network(unsigned seed, const std::vector<std::string>& devices, unsigned host_percent);

    /// An engine that has the host operator.
    static clgraft::engine make_engine(const std::string& device = {});
    static ints make_input(size_t count, unsigned seed);

    const clgraft::topology& graph() const { return graph_; }
    results reference(const ints& x) const;

private:
    struct node {
        size_t a = 0;
        size_t b = 0;
        /// Its outputs have N + extra elements.
        size_t extra = 0;
        int32_t rounds = 0;
    };

    /// Tensor 0 is x, tensor 1 the constant, and each node adds two.
    std::vector<std::string> names_{"x", "table"};
    ints table_;
    std::vector<node> nodes_;
    std::vector<size_t> outputs_;
    clgraft::topology graph_;
};

} // namespace test

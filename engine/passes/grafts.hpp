// Users' nodes that stand in for others. The topology keeps both, and no output of the graph needs the originals.
#pragma once

#include "passes/validate.hpp"

namespace clgraft::core {

struct graft_site {
    struct output {
        /// As the user knows it.
        std::string tensor;
        /// Outputs of nodes. The second is empty where the engine cannot run what was replaced.
        std::string made;
        std::string original;
    };

    std::string name;
    /// The ids of the user's nodes.
    std::vector<std::string> nodes = {};
    std::vector<output> outputs = {};

    bool has_original() const { return !outputs.empty() && !outputs.front().original.empty(); }
};

struct graft {
    /// Where the user wrote it.
    std::string binding;
    /// A run fails unless each site agrees with its original.
    bool is_proved = false;
    /// It is meant to, so that is no failure of a comparison.
    bool differs = false;
    /// Zero selects each type's own.
    double tolerance = 0;
    std::vector<graft_site> sites = {};
};

/// As the advice of a guess, it has a kernel checked for a proof. A comparison alone would miss what depends on the
/// memory around the kernel: elements that it leaves unwritten, and inputs that it changes.
inline constexpr std::string_view proof_mark = "it is being proved";

struct grafted_topology {
    checked_topology whole;
    std::vector<graft> grafts;

    /// Without the nodes that only the originals need. Refuses a site that names an unknown output.
    checked_topology without_originals() const;
    /// Its outputs are those of the sites that have originals, and those of the originals.
    checked_topology side_by_side() const;
    /// The same, with `proof_mark` on the kernels of the sites that are to be proved.
    checked_topology for_proof() const;
    /// The originals take the sites' places. The outputs keep their order.
    checked_topology as_before() const;
    /// By the id of each node that runs only for a site or its original: the site, and whether it is the original's.
    std::map<std::string, std::pair<const graft_site*, bool>> owners() const;
};

} // namespace clgraft::core

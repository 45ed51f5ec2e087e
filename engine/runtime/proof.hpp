// Compares the sites of a program's grafts with their originals.
#pragma once

#include "runtime/difference.hpp"
#include "runtime/network.hpp"

namespace clgraft::core {

/// For each of the site's outputs. `both` runs the topology `side_by_side`, and has run.
std::vector<difference> differences_at(const graft_site& site, double tolerance, const network& both);

/// Whether the latest run was a checked one, and has a finding: its message if so.
std::optional<std::string> first_finding(const network& checked);

/// Runs the program's unproved sites beside their originals, on the inputs and parameters that the network has. Fails
/// if one differs, and from then on. Nothing of that run is kept.
void prove_grafts(const network& source);

/// The same, if the plan has a site that no proof has reached yet.
void prove_reached_grafts(const network& source, const plan& used);

} // namespace clgraft::core

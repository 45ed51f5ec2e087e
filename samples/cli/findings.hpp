#pragma once

#include "console.hpp"

#include <clgraft/check.hpp>

namespace cli {

/// Prints each finding and notice on standard error.
void print_entries(const clgraft::check_report& found);

/// An object with the lists "findings" and "notices".
json to_json(const clgraft::check_report& found);

} // namespace cli

// The words and fields of a report's entries.
#pragma once

#include "plan/plan.hpp"

namespace clgraft::core {

/// Some elements of a buffer, by their offsets from its start.
struct element_tally {
    int64_t first = 0;
    int64_t last = 0;
    uint64_t count = 0;

    void add(int64_t offset) {
        first = count == 0 ? offset : std::min(first, offset);
        last = count == 0 ? offset : std::max(last, offset);
        ++count;
    }
};

inline bool is_finding(check_kind kind) { return kind < check_kind::results_differ; }

/// Such as: argument 1 (y), the output "blur", f32[4, 3].
std::string describe_buffer(const task& owner, const task_details::buffer& buffer);

/// The message is the node, and then `predicate`.
check_entry make_entry(const task& owner, check_kind kind, const std::string& predicate);

/// The message is the node, `verb`, the buffer, and where the elements lie.
check_entry make_entry(const task& owner, check_kind kind, const std::string& verb, const task_details::buffer& buffer,
                       const element_tally& elements);

} // namespace clgraft::core

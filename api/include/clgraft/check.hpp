#pragma once

#include <clgraft/check.h>
#include <clgraft/detail/structs.hpp>

#include <array>
#include <string>
#include <vector>

namespace clgraft {

enum class check_kind : clgraft_check_kind {
    write_before = CLGRAFT_CHECK_WRITE_BEFORE,
    write_past = CLGRAFT_CHECK_WRITE_PAST,
    write_in_padding = CLGRAFT_CHECK_WRITE_IN_PADDING,
    never_written = CLGRAFT_CHECK_NEVER_WRITTEN,
    input_changed = CLGRAFT_CHECK_INPUT_CHANGED,
    follows_undefined = CLGRAFT_CHECK_FOLLOWS_UNDEFINED,
    stray_read = CLGRAFT_CHECK_STRAY_READ,
    stray_write = CLGRAFT_CHECK_STRAY_WRITE,
    data_race = CLGRAFT_CHECK_DATA_RACE,
    other_fault = CLGRAFT_CHECK_OTHER_FAULT,
    results_differ = CLGRAFT_CHECK_RESULTS_DIFFER,
    not_finite = CLGRAFT_CHECK_NOT_FINITE,
    incomplete = CLGRAFT_CHECK_INCOMPLETE,
};

inline std::string to_string(check_kind kind) {
    constexpr std::array names{"write_before",      "write_past", "write_in_padding", "never_written", "input_changed",
                               "follows_undefined", "stray_read", "stray_write",      "data_race",     "other_fault",
                               "results_differ",    "not_finite", "incomplete"};
    const auto code = static_cast<size_t>(kind);
    return code < names.size() ? names[code] : "unknown";
}

/// clgraft_check_entry describes the fields.
struct check_entry {
    check_kind kind = check_kind::incomplete;
    std::string message = {};
    std::string node = {};
    int64_t argument = -1;
    std::string parameter = {};
    std::string tensor = {};
    int64_t offset = 0;
    std::vector<int64_t> index = {};
    uint64_t count = 0;
    std::string file = {};
    size_t line = 0;
};

struct check_report {
    /// Faults. A correct kernel never has one.
    std::vector<check_entry> findings = {};
    /// Worth a look, though a correct kernel may have them.
    std::vector<check_entry> notices = {};
};

inline check_report from_dto(const clgraft_check_entry* const* entries, size_t count) {
    check_report report;
    for (size_t i = 0; i < count; ++i) {
        const clgraft_check_entry& item = *entries[i];
        (item.is_finding != 0 ? report.findings : report.notices)
            .push_back({static_cast<check_kind>(item.kind), item.message, item.node, item.argument, item.parameter,
                        item.tensor, item.offset, detail::read_array(item.index, item.rank, "index"), item.count,
                        item.file, item.line});
    }
    return report;
}

} // namespace clgraft

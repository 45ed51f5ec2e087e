#include "findings.hpp"

namespace cli {
namespace {

using namespace clgraft;

json to_json(const std::vector<check_entry>& entries) {
    json list = json::array();
    for (const check_entry& entry : entries) {
        const auto where = [](bool applies, const json& value) { return applies ? value : json(); };
        const bool has_buffer = !entry.tensor.empty();
        list.push_back({{"kind", to_string(entry.kind)},
                        {"message", entry.message},
                        {"node", where(!entry.node.empty(), entry.node)},
                        {"argument", where(entry.argument >= 0, entry.argument)},
                        {"parameter", where(!entry.parameter.empty(), entry.parameter)},
                        {"tensor", where(has_buffer, entry.tensor)},
                        {"offset", where(has_buffer, entry.offset)},
                        {"index", where(!entry.index.empty(), entry.index)},
                        {"count", entry.count},
                        {"file", where(!entry.file.empty(), entry.file)},
                        {"line", where(!entry.file.empty(), entry.line)}});
    }
    return list;
}

} // namespace

void print_entries(const check_report& found) {
    for (const check_entry& entry : found.findings) notice("finding: " + entry.message);
    for (const check_entry& entry : found.notices) notice("notice: " + entry.message);
}

json to_json(const check_report& found) {
    return {{"findings", to_json(found.findings)}, {"notices", to_json(found.notices)}};
}

} // namespace cli

#include "read_files.hpp"

#include "console.hpp"

#include <clgraft/files.h>

#include <mutex>
#include <set>

namespace cli {
namespace {

std::mutex read_mutex;
std::set<std::string> read_paths;

void note_read(const char* path) {
    const std::lock_guard lock(read_mutex);
    read_paths.insert(path);
}

} // namespace

void watch_reads(const options& given) {
    note_read(given.model.c_str());
    note_read(given.tuning_file.c_str());
    for (const std::string& path : given.plugins) note_read(path.c_str());
    // These are read last. Both a name and a path may hold a '='.
    for (const auto* files : {&given.inputs, &given.expected}) {
        for (const std::string& item : *files) {
            for (size_t start = 0; start < item.size(); ++start) {
                if (start == 0 || item[start - 1] == '=') note_read(item.c_str() + start);
            }
        }
    }
    clgraft_observe_reads(note_read);
}

void refuse_replacing(const std::string& written) {
    const std::lock_guard lock(read_mutex);
    for (const std::string& path : read_paths) {
        if (is_same_file(written, path))
            refuse("writing {} would replace {}, a file that the command reads", written, path);
    }
}

} // namespace cli

#include "plan/tuning_file.hpp"

#include "ir/errors.hpp"
#include "ir/files.hpp"
#include "ir/text.hpp"

#include <nlohmann/json.hpp>
#include <sys/file.h>

#include <cstdlib>
#include <sstream>

namespace clgraft::core {
namespace {

namespace fs = std::filesystem;
using nlohmann::ordered_json;

constexpr int format_version = 1;
constexpr const char* version_key = "clgraft_tuning";
constexpr std::array<const char*, 4> device_keys{"backend", "platform", "name", "driver_version"};

std::string dump(const ordered_json& value) {
    return value.dump(-1, ' ', false, ordered_json::error_handler_t::replace);
}

fs::path locate(std::string name) {
    if (name.empty()) name = environment("CLGRAFT_TUNING");
    if (!name.empty()) return name == "off" ? "" : name;
    if (const fs::path xdg = environment("XDG_DATA_HOME"); xdg.is_absolute()) return xdg / "clgraft/tuning.jsonl";
    if (const fs::path home = environment("HOME"); !home.empty()) return home / ".local/share/clgraft/tuning.jsonl";
    return {};
}

/// Covers all that decides what runs. It is of the values, not their JSON, so other tools may rewrite a line.
std::string checksum(const tuning_entry& entry) {
    std::string fields;
    const auto add = [&](const std::string& field) { fields += fmt::format("{}:{},", field.size(), field); };
    for (const std::string& field : entry.device) add(field);
    add(entry.key);
    add(entry.kind);
    for (const auto& [name, option] : entry.choices) {
        add(name);
        add(option);
    }
    return digest::of(fields).hex();
}

struct line {
    std::string text;
    /// Unset if the line is damaged, or of another version.
    std::optional<tuning_entry> entry;

    bool is_for(const tuning_entry& other) const {
        return entry && entry->key == other.key && entry->device == other.device;
    }
};

line encode(const tuning_entry& entry) {
    ordered_json object{{version_key, format_version},    {"kind", entry.kind},
                        {"inputs", entry.inputs},         {"choices", entry.choices},
                        {"default_ms", entry.default_ms}, {"tuned_ms", entry.tuned_ms}};
    if (entry.tolerance != 0) object["tolerance"] = entry.tolerance;
    for (size_t i = 0; i < device_keys.size(); ++i) object["device"][device_keys[i]] = entry.device[i];
    object["key"] = entry.key;
    object["check"] = checksum(entry);
    return {dump(object), entry};
}

/// Leaves out the fields that are for people.
std::optional<tuning_entry> decode(const std::string& text) try {
    // Copying or printing a value takes a level of the stack for each of its own.
    constexpr ptrdiff_t max_brackets = 1000;
    if (std::count_if(text.begin(), text.end(), [](char c) { return c == '[' || c == '{'; }) > max_brackets) return {};
    const ordered_json object = ordered_json::parse(text);
    if (object.at(version_key) != format_version) return {};
    tuning_entry entry{{}, object.at("key"), object.at("kind"), object.at("choices").get<selection>()};
    for (size_t i = 0; i < device_keys.size(); ++i) entry.device[i] = object.at("device").at(device_keys[i]);
    if (object.at("check") != checksum(entry)) return {};
    if (const auto tolerance = object.find("tolerance"); tolerance != object.end() && tolerance->is_number())
        entry.tolerance = std::max(tolerance->get<double>(), 0.0);
    return entry;
} catch (const ordered_json::exception&) {
    return {};
}

/// Files that were joined may each have had a byte order mark.
bool next_line(std::istream& stream, std::string& text) {
    if (!std::getline(stream, text)) return false;
    if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
    return true;
}

/// Of the lines for one device and key, only the last is left.
std::vector<line> split(const std::string& text) {
    std::vector<line> lines;
    std::map<std::pair<device_identity, std::string>, size_t> places;
    std::istringstream stream(text);
    for (std::string next; next_line(stream, next);) {
        line read{std::string(trimmed(next)), decode(next)};
        if (read.text.empty()) continue;
        const size_t place = read.entry
                                 ? places.try_emplace({read.entry->device, read.entry->key}, lines.size()).first->second
                                 : lines.size();
        lines.resize(std::max(lines.size(), place + 1));
        lines[place] = std::move(read);
    }
    return lines;
}

/// Refuses a file that is something else, so that a mistyped name cannot ruin it.
std::string checked_text(const fs::path& path) {
    std::string text = read_file(path);
    bool has_result = false;
    std::istringstream stream(text);
    for (std::string next; !has_result && next_line(stream, next);)
        has_result =
            trimmed(next).starts_with('{') && next.find(fmt::format("\"{}\"", version_key)) != std::string::npos;
    if (!trimmed(text).empty() && !has_result)
        fail(status::file_error, "{} is not a file of tuning results in UTF-8, so it was left as it is", path.string());
    return text;
}

std::vector<line> read_lines(const fs::path& path) {
    std::error_code ignored;
    if (!fs::exists(path, ignored)) return {};
    if (!fs::is_regular_file(path, ignored)) fail(status::file_error, "{} is not a regular file", path.string());
    return split(checked_text(path));
}

/// Writers take turns by a lock on the folder, which outlasts the file's replacement and ends with a killed process.
void rewrite(const fs::path& named, const std::function<void(std::vector<line>&)>& change) {
    if (named.empty()) return;
    std::error_code ignored;
    fs::create_directories(named.parent_path(), ignored);
    const fs::path path = fs::is_symlink(named, ignored) ? fs::weakly_canonical(named, ignored) : named;
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> folder(std::fopen(path.parent_path().c_str(), "re"),
                                                                 std::fclose);
    while (!folder || flock(fileno(folder.get()), LOCK_EX) != 0) {
        // Some network file systems cannot lock a folder. There two writers at once may lose an entry, but no more.
        if (folder && errno != EINTR) break;
        if (!folder)
            fail(status::file_error, "cannot write {}: {}", named.string(), std::generic_category().message(errno));
    }
    std::vector<line> lines = read_lines(path);
    change(lines);
    std::string text;
    for (const line& item : lines) text += item.text + '\n';
    replace_file(path, {text});
}

void put(std::vector<line>& lines, const line& added) {
    if (added.entry) std::erase_if(lines, [&](const line& item) { return item.is_for(*added.entry); });
    lines.push_back(added);
}

} // namespace

device_identity identity_of(const device_info& device) {
    // As it will be read back, should a driver's text not be UTF-8.
    const ordered_json fields =
        ordered_json::array({to_string(device.backend), device.platform, device.name, device.driver_version});
    return ordered_json::parse(dump(fields)).get<device_identity>();
}

selection calibration_of(const tuning_results* results, const device_info& device) {
    if (results == nullptr || !results->contains(calibration_key)) return {};
    const auto& entries = results->at(calibration_key);
    const auto found = entries.find({identity_of(device), calibration_key});
    return found != entries.end() ? found->second.choices : selection();
}

tuning_file::tuning_file(const std::string& name) : path_(locate(name)) {
    // The process may change its working folder later.
    std::error_code no_file;
    path_ = fs::absolute(path_, no_file);
}

std::shared_ptr<const tuning_results> tuning_file::results() try {
    std::error_code ignored;
    if (!fs::is_regular_file(path_, ignored)) return nullptr;
    std::string text = read_file(path_);
    const std::lock_guard lock(mutex_);
    if (text == text_) return results_;
    tuning_results found;
    for (const line& item : split(text)) {
        if (item.entry) found[item.entry->kind][{item.entry->device, item.entry->key}] = *item.entry;
    }
    results_ = found.empty() ? nullptr : std::make_shared<const tuning_results>(std::move(found));
    text_ = std::move(text);
    return results_;
} catch (const error&) {
    return nullptr;
}

std::string tuning_file::describe() const {
    ordered_json entries = ordered_json::array();
    const std::vector<line> lines = read_lines(path_);
    for (const line& item : lines) {
        if (item.entry) entries.push_back(ordered_json::parse(item.text));
    }
    return dump({{"file", path_.empty() ? ordered_json() : ordered_json(path_.string())},
                 {"entries", entries},
                 {"unreadable", lines.size() - entries.size()}});
}

void tuning_file::require_writable() const {
    rewrite(path_, [](std::vector<line>& /*lines*/) {});
}

void tuning_file::store(const tuning_entry& entry) const {
    rewrite(path_, [&](std::vector<line>& lines) { put(lines, encode(entry)); });
}

void tuning_file::forget(const tuning_entry& entry) const {
    rewrite(path_, [&](std::vector<line>& lines) {
        std::erase_if(lines, [&](const line& item) { return item.is_for(entry); });
    });
}

size_t tuning_file::merge(const tuning_file& from) const {
    if (path_.empty() || from.path_.empty())
        fail(status::file_error, "there is no tuning file: it is \"off\", or there is no home folder");
    std::vector<line> taken = split(checked_text(from.path_));
    std::erase_if(taken, [](const line& item) { return !item.entry; });
    rewrite(path_, [&](std::vector<line>& lines) {
        for (const line& item : taken) put(lines, item);
    });
    return taken.size();
}

void tuning_file::clear() const {
    std::error_code ignored;
    if (fs::exists(path_, ignored)) rewrite(path_, [](std::vector<line>& lines) { lines.clear(); });
}

} // namespace clgraft::core

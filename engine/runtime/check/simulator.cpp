#include "runtime/check/simulator.hpp"

#include "ir/errors.hpp"
#include "ir/files.hpp"
#include "ir/text.hpp"
#include "runtime/check/guarded_buffer.hpp"

#include <fstream>
#include <regex>
#include <sstream>

namespace clgraft::core {
namespace {

constexpr std::string_view exhausted_words = "suppressing further errors";

/// One entry of the log.
struct logged_error {
    std::string heading;
    /// The first indented line, which for a fatal error has the cause.
    std::string detail = {};
    std::vector<source_place> places = {};
    std::vector<std::string> work_items = {};
};

/// An entry starts with an empty line. Within it, even blank lines are indented.
std::vector<logged_error> parse_log(const std::string& log, const std::optional<kernel_source>& source) {
    static const std::regex place(R"(\s*At line (\d{1,9})(?: \(column \d+\))? of (.*?):?)");
    std::vector<logged_error> errors;
    std::istringstream lines(log);
    bool starts_entry = true;
    for (std::string line; std::getline(lines, line); starts_entry = line.empty()) {
        if (line.empty()) continue;
        if (starts_entry) {
            errors.push_back({line});
            continue;
        }
        logged_error& current = errors.back();
        if (current.detail.empty()) current.detail = trimmed(line);
        std::smatch parts;
        if (const size_t item = line.find(" Global("); item != std::string::npos) {
            current.work_items.push_back(line.substr(item + 7, line.find(')', item) - item - 6));
        } else if (source && line.find("At line ") != std::string::npos && std::regex_match(line, parts, place)) {
            current.places.push_back(source->place(parts[2], std::stoul(parts[1])));
        }
    }
    return errors;
}

/// The errors of one kind, at one place in the source, in one buffer.
struct error_group {
    check_kind kind = check_kind::other_fault;
    std::string verb = {};
    const task_details::buffer* buffer = nullptr;
    const logged_error* example = nullptr;
    element_tally elements = {};
};

error_group classify(const logged_error& logged, const std::vector<simulator::placed_buffer>& buffers) {
    static const std::regex access(
        R"((Invalid read|Invalid write|\S+ data race)(?: of size (\d{1,9}))? at (\w+) memory address 0x([0-9a-f]{1,16}))");
    error_group group{check_kind::other_fault, "has a fault: " + logged.heading, nullptr, &logged};
    std::smatch parts;
    if (!std::regex_match(logged.heading, parts, access)) return group;
    const bool is_read = parts[1] == "Invalid read";
    const bool is_race = !parts[2].matched;
    group.kind = is_race ? check_kind::data_race : is_read ? check_kind::stray_read : check_kind::stray_write;
    const std::string verb = is_race   ? fmt::format("has a {} in", lower_case(parts.str(1)))
                             : is_read ? "reads outside"
                                       : "writes outside";
    group.verb = fmt::format("{} its {} memory", verb, parts.str(3));
    if (parts[3] == "local" || parts[3] == "private") return group;

    // Oclgrind puts buffers 2^48 bytes apart.
    const uint64_t address = std::stoull(parts[4], nullptr, 16);
    for (const simulator::placed_buffer& candidate : buffers) {
        const auto distance = static_cast<int64_t>(address - candidate.address);
        if (distance < -(int64_t{1} << 47) || distance >= int64_t{1} << 47) continue;
        const layout& described = candidate.described->layout;
        const auto size = static_cast<int64_t>(size_of(described.data_type));
        int64_t offset = distance >= 0 ? distance / size : (distance - size + 1) / size;
        // A vector may start inside the buffer.
        if (!is_race && offset >= 0) offset = std::max(offset, described.padded_count());
        if (!is_race && !is_read) group.kind = offset < 0 ? check_kind::write_before : check_kind::write_past;
        group.verb = is_race ? verb
                             : fmt::format("{} {}", is_read ? "reads" : "writes",
                                           offset < 0 ? "before the start of" : "past the end of");
        group.buffer = candidate.described;
        group.elements.add(offset);
    }
    return group;
}

std::string describe_places(const logged_error& logged) {
    std::vector<std::string> places;
    for (const source_place& at : logged.places) places.push_back(fmt::format("{}:{}", at.file, at.line));
    std::sort(places.begin(), places.end());
    places.erase(std::unique(places.begin(), places.end()), places.end());
    return fmt::format("{}", fmt::join(places, " and "));
}

check_entry make_finding(const task& ran, const error_group& group) {
    check_entry entry = group.buffer != nullptr ? make_entry(ran, group.kind, group.verb, *group.buffer, group.elements)
                                                : make_entry(ran, group.kind, group.verb);
    entry.count = group.elements.count;
    const logged_error& example = *group.example;
    if (!example.work_items.empty()) {
        entry.message += fmt::format("; seen in work-item{} {}", example.work_items.size() > 1 ? "s" : "",
                                     fmt::join(example.work_items, " and "));
    }
    if (!example.places.empty()) {
        entry.message = describe_places(example) + ": " + entry.message;
        entry.file = example.places.front().file;
        entry.line = example.places.front().line;
    }
    return entry;
}

} // namespace

std::unique_ptr<simulator> simulator::attach(driver::device& device, std::vector<check_entry>& report) {
    if (device.facts.platform != "Oclgrind") return nullptr;
    const std::string path = environment("OCLGRIND_LOG");
    if (!std::filesystem::is_regular_file(path)) {
        report.push_back({check_kind::incomplete, "Oclgrind's own findings are left out: give it --log FILE"});
        return nullptr;
    }
    if (environment("OCLGRIND_DATA_RACES") != "1")
        report.push_back({check_kind::incomplete, "data races are not looked for: give Oclgrind --data-races"});
    return std::make_unique<simulator>(device, path);
}

simulator::simulator(driver::device& device, std::string log_path)
    : log_path_(std::move(log_path)),
      address_kernel_(device.build("kernel void locate(global char* p, global ulong* at) { *at = (ulong)p; }", "", {})
                          ->create_kernel("locate")),
      address_(device.allocate(sizeof(uint64_t))) {}

bool simulator::is_exhausted() const {
    const size_t size = log_size();
    return read_log(size - std::min(size, 2 * exhausted_words.size())).find(exhausted_words) != std::string::npos;
}

uint64_t simulator::address_of(driver::stream& queue, const driver::buffer& buffer) {
    address_kernel_->set_buffer(0, buffer);
    address_kernel_->set_buffer(1, *address_);
    queue.launch(*address_kernel_, {}, false);
    uint64_t address = 0;
    std::memcpy(&address, read_buffer<byte_list>(queue, *address_, sizeof address).data(), sizeof address);
    return address;
}

void simulator::skip_log() { skipped_ = log_size(); }

std::vector<check_entry> simulator::findings(const task& ran, const std::vector<placed_buffer>& buffers) const {
    const std::vector<logged_error> errors = parse_log(read_log(skipped_), ran.details->source);
    std::vector<error_group> groups;
    for (const logged_error& logged : errors) {
        if (logged.heading.starts_with("OCLGRIND FATAL ERROR"))
            fail(status::device_failed, "Oclgrind cannot run this kernel: {}", logged.detail);
        // The optimiser makes such indices of correct code. One that leaves its array is logged as an access too.
        if (logged.heading.starts_with("Index (") || logged.heading.find(exhausted_words) != std::string::npos)
            continue;
        const error_group found = classify(logged, buffers);
        auto group = std::find_if(groups.begin(), groups.end(), [&](const error_group& other) {
            return other.verb == found.verb && other.buffer == found.buffer &&
                   describe_places(*other.example) == describe_places(logged);
        });
        if (group == groups.end()) group = groups.insert(group, {found.kind, found.verb, found.buffer, &logged});
        group->elements.add(found.elements.first);
    }
    std::vector<check_entry> result;
    result.reserve(groups.size());
    for (const error_group& group : groups) result.push_back(make_finding(ran, group));
    return result;
}

size_t simulator::log_size() const { return std::filesystem::file_size(log_path_); }

std::string simulator::read_log(size_t from) const {
    std::ifstream file(log_path_, std::ios::binary);
    if (!file.seekg(static_cast<std::streamoff>(from))) fail(status::file_error, "cannot read {}", log_path_);
    return {std::istreambuf_iterator<char>(file), {}};
}

} // namespace clgraft::core

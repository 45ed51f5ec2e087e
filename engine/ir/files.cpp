#include "ir/files.hpp"

#include "ir/errors.hpp"

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>

namespace clgraft::core {
namespace {

using file_handle = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

std::atomic<void (*)(const char*)> read_observer = nullptr;

[[noreturn]] void fail_on(std::string_view action, const std::filesystem::path& path, int cause) {
    fail(status::file_error, "cannot {} {}: {}", action, path.string(), std::generic_category().message(cause));
}

} // namespace

void observe_reads(void (*callback)(const char* path)) { read_observer = callback; }

void note_read(const std::filesystem::path& path) {
    if (const auto callback = read_observer.load()) callback(path.c_str());
}

std::string read_file(const std::filesystem::path& path, size_t max_bytes) {
    const auto check_size = [&](uintmax_t size) {
        if (size > max_bytes)
            fail(status::file_error, "{} is larger than the limit of {} MiB", path.string(), max_bytes >> 20U);
    };
    const file_handle file(std::fopen(path.c_str(), "rbe"), std::fclose);
    if (!file) fail_on("read", path, errno);
    note_read(path);
    // A pipe has no size, so the size is only a hint.
    std::error_code no_size;
    const uintmax_t expected = std::filesystem::file_size(path, no_size);
    if (!no_size) check_size(expected);
    std::string bytes(no_size ? size_t{1} << 16U : 0, '\0');
    if (!no_size) with_memory("reading " + path.string(), expected, [&] { bytes = std::string(expected + 1, '\0'); });
    size_t used = 0;
    while ((used += std::fread(bytes.data() + used, 1, bytes.size() - used, file.get())) == bytes.size()) {
        check_size(used);
        bytes.resize(std::min(2 * used, max_bytes + 1));
    }
    if (std::ferror(file.get()) != 0) fail_on("read", path, errno);
    bytes.resize(used);
    return bytes;
}

void replace_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts) {
    std::random_device random;
    const std::string temporary = fmt::format("{}.{:08x}{:08x}.tmp", path.string(), random(), random());
    file_handle file(std::fopen(temporary.c_str(), "wbxe"), std::fclose);
    if (!file) fail_on("write", path, errno);
    bool written = true;
    for (const std::string_view part : parts) {
        written = written && (part.empty() || std::fwrite(part.data(), part.size(), 1, file.get()) == 1);
    }
    if (written && std::fclose(file.release()) == 0 && std::rename(temporary.c_str(), path.c_str()) == 0) return;
    const int cause = errno;
    static_cast<void>(std::remove(temporary.c_str()));
    fail_on("write", path, cause);
}

} // namespace clgraft::core

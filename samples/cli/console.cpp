#include "console.hpp"

#include <unistd.h>

#include <cerrno>
#include <condition_variable>
#include <fstream>
#include <iostream>
#include <system_error>

namespace cli {

void notice(const std::string& message) { std::cerr << "clgraft: " << message << '\n'; }

void show_progress(void* /*user_data*/, size_t done, size_t total, const char* node) {
    if (isatty(STDERR_FILENO) == 0) return;
    std::cerr << "\r\x1b[K";
    if (done < total) std::cerr << fmt::format("compiling {} of {}: {:.50}\r", done + 1, total, json_text(node));
}

std::jthread show_first_run() {
    if (isatty(STDERR_FILENO) == 0) return {};
    return std::jthread([](const std::stop_token& stop) {
        std::mutex own;
        std::unique_lock lock(own);
        std::condition_variable_any wakes;
        int seconds = 0;
        while (!wakes.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); }))
            std::cerr << fmt::format("\r\x1b[Kcompiling and running: {} s\r", ++seconds);
        if (seconds > 0) show_progress(nullptr, 0, 0, "");
    });
}

std::string readable_bytes(uint64_t bytes) {
    constexpr std::array units{"bytes", "KiB", "MiB", "GiB", "TiB"};
    auto size = static_cast<double>(bytes);
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < units.size(); ++unit) size /= 1024;
    return fmt::format("{:.4g} {}", size, units.at(unit));
}

std::string json_text(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

std::string take_text(json& report) {
    auto text = report["text"].get<std::string>();
    report.erase("text");
    return text;
}

void write_text(const std::string& path, std::string_view what, const std::string& text) {
    std::ofstream file(path);
    file << text;
    file.close();
    if (!file) refuse("cannot write the {} to {}: {}", what, path, std::generic_category().message(errno));
}

console::console(bool reserved) {
    if (!reserved) return;
    stream_ = fdopen(dup(STDOUT_FILENO), "w");
    if (stream_ == nullptr || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        throw std::system_error(errno, std::generic_category(), "standard output");
}

console::~console() {
    if (stream_ != stdout) static_cast<void>(std::fclose(stream_));
}

void console::print(const std::string& text) const {
    if (std::fwrite(text.data(), 1, text.size(), stream_) != text.size() || std::fflush(stream_) != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
    }
}

void console::report(const json& document, const std::string& text) const {
    print(stream_ != stdout ? json_text(document) + '\n' : text);
}

} // namespace cli

#pragma once

#include <clgraft/error.hpp>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <string>
#include <thread>

namespace cli {

using json = nlohmann::ordered_json;

template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> text, Arguments&&... arguments) {
    throw clgraft::error(clgraft::status::invalid_value, fmt::format(text, std::forward<Arguments>(arguments)...));
}

/// A message on standard error.
void notice(const std::string& message);

/// A clgraft_progress_callback that keeps one line up to date, if standard error is a terminal.
void show_progress(void* user_data, size_t done, size_t total, const char* node);

/// Some drivers make a kernel's code only when it is first launched. While the result lives, a terminal shows how long
/// that run has taken, from its first second on.
std::jthread show_first_run();

/// "1.5 MiB".
std::string readable_bytes(uint64_t bytes);

/// Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const json& value);

/// Removes a study's key "text", and returns it.
std::string take_text(json& report);

/// `what` names the contents in the message of a failure.
void write_text(const std::string& path, std::string_view what, const std::string& text);

/// Standard output. If it is `reserved` for a document, whatever else the process prints there, kernels and drivers
/// too, goes to standard error from now on.
class console {
public:
    explicit console(bool reserved);
    console(const console&) = delete;
    console& operator=(const console&) = delete;
    ~console();

    void print(const std::string& text) const;
    /// Prints the report if standard output is reserved, otherwise the text.
    void report(const json& document, const std::string& text) const;

private:
    std::FILE* stream_ = stdout;
};

} // namespace cli

#pragma once

#include "recording.hpp"

#include <map>
#include <memory>

namespace recording {

/// What the engine is handed in place of a cubin. It is text, so it passes through the disk cache to other processes.
struct image {
    std::string source;
    std::vector<std::string> options;
    /// The expression that names each kernel, by its symbol.
    std::map<std::string, std::string> kernels;
    std::string ptx;
    std::string log;

    static constexpr std::string_view magic = "recorded image ";
    std::string encode() const;
    static image decode(const char* text);
};

/// An image's source, compiled for the host. A misaligned access in it traps.
class host_code {
public:
    explicit host_code(const image& compiled);
    /// Copies the values that `parameters` points to.
    std::vector<std::string> capture(const std::string& symbol, void** parameters) const;
    void run(const launch& shape, std::vector<std::string> arguments) const;

private:
    std::shared_ptr<void> library_;
    bool has_barriers_;
};

[[gnu::visibility("default")]] void note_compilation(compilation done);

} // namespace recording

#pragma once

#include "ir/digest.hpp"

#include <clgraft/custom_gpu_primitive.hpp>
#include <clgraft/op_implementation.hpp>

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>

namespace clgraft::core {

/// In #line directives, this and a number stand for a file, so that no path reaches the compiler or the cache key.
inline constexpr std::string_view file_placeholder = "clgraft_file_";

/// A kernel's source with every #include replaced by the file's text.
struct expanded_source {
    std::string text;
    /// The build options without -I, which has done its work.
    std::string options;
    /// Covers the text and the options.
    digest hash;
    /// What each placeholder stands for.
    std::vector<std::string> files;
    /// These three leave out comments and clgraft's own headers. The words take in the options, and the macros the
    /// descriptor's defines.
    std::set<std::string, std::less<>> words;
    std::set<std::string> macros;
    bool pastes_tokens = false;
};

/// What becomes of an #include <clgraft/...>.
enum class own_headers { expand, keep };

/// Whether the descriptor has source for this backend.
bool has_source(const custom_gpu_primitive& kernel, backend kind);

/// Reads each file once, so that all of a program's plans see the same text. Not thread-safe.
class source_library {
public:
    /// Throws if a kernel file is unreadable. A missing header becomes an #error, since the #include may be inactive.
    std::shared_ptr<const expanded_source> expand(const custom_gpu_primitive& kernel, backend kind,
                                                  own_headers own = own_headers::expand);

    /// The file's normalised text, or null if there is no such file and none is `required`.
    const std::string* file(const std::filesystem::path& path, bool required);

private:
    std::map<std::filesystem::path, std::optional<std::string>> files_;
    std::map<digest, std::shared_ptr<const expanded_source>> expansions_;
};

} // namespace clgraft::core

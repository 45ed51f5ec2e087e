// What only a kernel's text tells, because no compiler reports it.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace clgraft::core {

using token_list = std::vector<std::string>;

/// The tuner puts this before the names in a kernel, so that several versions of it can share a program.
inline constexpr std::string_view renamed_prefix = "unit_own_";

/// A kernel that the text defines, as it is written: macros are not expanded.
struct kernel_heading {
    std::string name;
    std::vector<token_list> parameters = {};
    /// For a CUDA template over one type: that type's name.
    std::string type_parameter = {};
    /// Where the heading starts and the body ends, among the tokens.
    size_t first = 0;
    size_t end = 0;

    /// The name that a parameter declares.
    std::string parameter_name(size_t position) const;
    bool mentions(size_t position, const std::string& word) const;
};

class kernel_text {
public:
    explicit kernel_text(const std::string& source);

    /// For a macro that is defined outside the text.
    void add_macro(const std::string& value);

    const std::vector<kernel_heading>& headings() const { return headings_; }
    /// Takes an entry point such as "ns::tile<float>"; for an empty one, gives the only kernel. Null if macros hide it.
    const kernel_heading* find(const std::string& entry_point) const;
    /// All the code and macros, but the other kernels that nothing calls.
    token_list reachable_from(const std::string& entry_point) const;
    /// Whether a kernel's parameter points to this type, and no use of the name can be a declaration of it.
    bool lacks_type(const std::string& name) const;

private:
    token_list code_;
    token_list macros_;
    std::vector<kernel_heading> headings_;
};

/// The last letters of the functions that read or write this image: "f" (also for halves), "i" and "ui". Where the
/// code hands the image on, those of all such calls.
std::set<std::string> image_calls(const token_list& code, const std::string& image);

/// The name of a CUDA kernel's `extern __shared__` array, or empty.
std::string dynamic_shared_array(const token_list& code);

} // namespace clgraft::core

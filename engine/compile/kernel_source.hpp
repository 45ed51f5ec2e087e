#pragma once

#include "backends/backend.hpp"
#include "compile/source_library.hpp"
#include "ir/graph.hpp"

#include <span>

namespace clgraft::core {

/// A line of the user's own text.
struct source_place {
    std::string file;
    size_t line = 0;
    /// The node whose snippet it is in, if any.
    std::string node = {};
};

/// Whether a file-scope name is kept apart in a shared program. The second form is for what is put into users' kernels.
inline bool is_unit_name(std::string_view name) { return name.starts_with("unit_") || name.starts_with("cg_unit_"); }

/// All that the compiler is given for one kernel, and what is needed to explain its errors.
struct kernel_source {
    /// Covers all that decides the binary, the device and its driver too.
    digest key;
    /// As #define lines.
    std::string defines;
    std::shared_ptr<const expanded_source> body;
    std::string entry_point;
    bool generated = false;
    std::string node;
    std::vector<std::string> snippet_nodes;
    /// What `T` stands for, if the source turns out to need it.
    std::string template_type = {};
    /// The types that the device lacks, each with the words for that.
    std::vector<std::pair<std::string_view, std::string_view>> lacks = {};

    /// The text of a program that holds this kernel alone. Both forms have the same lines.
    std::string text(bool as_template = false) const;
    /// Whether text() could only fail. Trying it would be slow, and PoCL would print a count of errors.
    bool is_clearly_template() const;
    /// Whether a failed build of text() asks for the other form.
    bool needs_template(const error& raw) const;
    /// The kernel's part of a shared program: its macros end with it.
    std::string batch_text() const;
    /// What the file-scope names of a generated kernel end with. It keeps them apart from those of any other.
    std::string suffix() const { return generated ? "_" + key.hex() : ""; }
    /// What a driver means by this file name and line.
    source_place place(const std::string& label, size_t line) const;
    /// A failed build of text(), as the user should see it: their files and lines, and the node at fault.
    error explain(const error& raw) const;
};

kernel_source make_kernel_source(const kernel_call& call, const std::string& node, const driver::device_facts& device,
                                 source_library& sources);

} // namespace clgraft::core

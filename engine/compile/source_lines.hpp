// Just enough of C's lexical rules to find a source's directives and identifiers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace clgraft::core {

/// A line as the preprocessor sees it: continuations and comments can make it span several.
struct source_line {
    /// As written, without the last newline.
    std::string_view text;
    size_t physical_lines = 1;
    /// Without continuations and comments, and trimmed.
    std::string code;
    /// For "#include <x>": "include" and "<x>". Empty on other lines.
    std::string directive;
    std::string operand;
};

/// Drops a byte order mark and turns every line end into '\n'. Refuses UTF-16 and binary data, naming `origin`.
std::string normalise_source(std::string_view text, const std::string& origin);

/// The result points into `text`. Refuses a comment that is never closed, naming `origin`.
std::vector<source_line> split_source(std::string_view text, const std::string& origin);

/// Every run of letters, digits and underscores. The result points into `code`.
std::vector<std::string_view> words_of(std::string_view code);

/// How many characters the number takes that `code` starts with, its suffix included; zero if it starts with none.
size_t number_size(std::string_view code);

/// The size of the word, literal in quotes or single symbol that `code` starts with. It must not be empty.
size_t plain_token_size(std::string_view code);

/// Appends those tokens of a line's code.
void append_tokens(std::string_view code, std::vector<std::string>& tokens);

/// The source, set apart from what surrounds it: neither sees the other's macros of these names.
std::string with_own_macros(const std::vector<std::string>& names, const std::string& source);

} // namespace clgraft::core

#include "compile/source_library.hpp"

#include "compile/source_lines.hpp"
#include "ir/build_options.hpp"
#include "ir/errors.hpp"
#include "ir/files.hpp"
#include "ir/text.hpp"

#include <embedded_files.hpp>

#include <charconv>
#include <mutex>
#include <variant>

namespace clgraft::core {
namespace {

namespace fs = std::filesystem;

constexpr size_t max_source_bytes = size_t{64} << 20U;
constexpr std::string_view own_header_prefix = "clgraft/";

struct source_file {
    /// For messages; for a file on disk also its path.
    std::string name;
    std::string_view text;
    enum { inline_code, on_disk, own_header } origin = inline_code;
};

bool opens_conditional(const source_line& line) { return line.directive.starts_with("if"); }
bool is_pragma_once(const source_line& line) { return line.directive == "pragma" && line.operand == "once"; }

/// The macro of an include guard that encloses the whole file, or nothing.
std::string guard_of(const std::vector<source_line>& lines) {
    std::vector<const source_line*> code;
    for (const source_line& line : lines) {
        if (!line.code.empty()) code.push_back(&line);
    }
    if (code.size() < 3 || code[0]->directive != "ifndef" || code[1]->directive != "define") return {};
    const std::vector<std::string_view> defined = words_of(code[1]->operand);
    if (defined.empty() || defined.front() != code[0]->operand) return {};
    int depth = 0;
    for (const source_line* line : code) {
        depth += opens_conditional(*line) ? 1 : 0;
        depth -= line->directive == "endif" ? 1 : 0;
        if ((depth == 0 && line != code.back()) || (depth == 1 && line->directive.starts_with("el"))) return {};
    }
    return code[0]->operand;
}

using shared_lines = std::shared_ptr<const std::vector<source_line>>;

/// Our own headers are split once for all kernels. Their text lasts as long as the process.
shared_lines lines_of(const source_file& source) {
    const auto split = [&] {
        return std::make_shared<const std::vector<source_line>>(split_source(source.text, source.name));
    };
    if (source.origin != source_file::own_header) return split();
    static std::mutex mutex;
    static auto* const known = new std::map<std::string, shared_lines>;
    const std::lock_guard lock(mutex);
    shared_lines& lines = (*known)[source.name];
    if (!lines) lines = split();
    return lines;
}

/// What is learnt of a file once, however often it is included.
struct parsed_file {
    source_file source;
    shared_lines lines;
    size_t number = 0;
    bool once = false;
    std::string guard;
    size_t inclusions = 0;
    /// By the operand of an #include: the file, or the line that takes its place.
    std::map<std::string, std::variant<parsed_file*, std::string>> includes = {};
};

class expander {
public:
    expander(source_library& library, const std::vector<std::string>& include_dirs, const std::string& options,
             const std::vector<define>& defines, own_headers own)
        : library_(library), own_headers_(own), search_path_(include_dirs.begin(), include_dirs.end()) {
        for (const define& item : defines) result_.macros.insert(leading_word(item.name));
        const std::vector<std::string> tokens = split_options(options);
        for (size_t i = 0; i < tokens.size(); ++i) {
            if (tokens[i].starts_with("-i") || tokens[i].starts_with("--include") ||
                tokens[i].starts_with("--pre-include")) {
                refuse("the build option {} would read files behind the cache's back; use #include and -I", tokens[i]);
            }
            if (!tokens[i].starts_with("-I")) {
                result_.options += (result_.options.empty() ? "" : " ") + tokens[i];
                note_words(tokens[i].starts_with("-D") ? tokens[i].substr(2) : tokens[i]);
                continue;
            }
            if (tokens[i].size() == 2 && i + 1 == tokens.size()) refuse("the build options end in -I without a folder");
            const std::string folder = without_quotes(tokens[i].size() > 2 ? tokens[i].substr(2) : tokens[++i]);
            for (const std::string& base : include_dirs) search_path_.push_back(fs::path(base) / folder);
            search_path_.emplace_back(folder);
        }
    }

    void add(const source_file& source) { add(parse(source), false); }

    expanded_source finish() {
        result_.hash = hasher().add(result_.text).add(result_.options).result();
        return std::move(result_);
    }

private:
    parsed_file& parse(const source_file& source) {
        const bool on_disk = source.origin == source_file::on_disk;
        // Two links to one file may stand in different folders, and then have different neighbours.
        const fs::path path(source.name);
        const std::string place =
            on_disk ? (fs::weakly_canonical(fs::absolute(path).parent_path()) / path.filename()).string() : source.name;
        if (const auto known = parsed_.find(place); known != parsed_.end()) return known->second;

        shared_lines lines = lines_of(source);
        const auto [entry, is_new] =
            numbers_.try_emplace(on_disk ? fs::weakly_canonical(path).string() : source.name, result_.files.size());
        if (is_new) result_.files.push_back(source.name);
        const bool once = std::ranges::any_of(*lines, is_pragma_once);
        std::string guard = once ? fmt::format("CLGRAFT_ONCE_{}", entry->second) : guard_of(*lines);
        return parsed_[place] = {source, std::move(lines), entry->second, once, std::move(guard)};
    }

    /// `conditional`: the preprocessor may skip this place.
    void add(parsed_file& file, bool conditional) {
        const std::string& guard = file.guard;
        // Guards are left to the preprocessor. Text that it is sure to skip is not repeated, or it could multiply.
        if (defined_guards_.contains(guard)) return;
        if (open_files_.count(file.number) > 1) return emit("#error a header includes itself without a guard");
        if (!guard.empty()) defined_guards_.insert(guard);
        const auto opened = open_files_.insert(file.number);
        if (file.once) {
            emit(fmt::format("#ifndef {0}\n#define {0}", guard));
            result_.macros.insert(guard);
        }
        // The guard's own #ifndef is sure to pass only if nothing has named its macro so far.
        const bool passes =
            !file.once && !guard.empty() && !result_.words.contains(guard) && !result_.macros.contains(guard);
        add_lines(file, conditional, passes ? 1 : 0);
        if (file.once) emit("#endif");
        open_files_.erase(opened);
        if (conditional) defined_guards_.erase(guard);
    }

    void emit(std::string_view line) {
        result_.text.append(line) += '\n';
        if (result_.text.size() <= max_source_bytes) return;
        const parsed_file& most = std::max_element(parsed_.begin(), parsed_.end(), [](const auto& a, const auto& b) {
                                      return a.second.inclusions < b.second.inclusions;
                                  })->second;
        refuse("with its headers, the source is over {} bytes{}", max_source_bytes,
               most.inclusions > 1 ? fmt::format(": {} is included {} times or more. Give the headers include guards",
                                                 most.source.name, most.inclusions)
                                   : "");
    }

    void note_words(std::string_view code) {
        for (const std::string_view word : words_of(code)) result_.words.emplace(word);
        result_.pastes_tokens = result_.pastes_tokens || code.find("##") != std::string_view::npos;
    }

    /// `guard_depth`: how many of the file's own conditionals are its include guard.
    void add_lines(parsed_file& file, bool conditional, int guard_depth) {
        const bool is_first = file.inclusions++ == 0;
        // The kernels of a program share our headers. Each has its own copy of an .inc, with its names and macros.
        const bool is_kernels_own = file.source.origin != source_file::own_header || file.source.name.ends_with(".inc");
        std::string label = fmt::format("\"{}{}\"", file_placeholder, file.number);
        size_t next_line = 1;
        const auto mark = [&] { emit(fmt::format("#line {} {}", next_line, label)); };
        mark();
        int depth = 0;
        bool shifted = false;
        for (const source_line& line : *file.lines) {
            next_line += line.physical_lines;
            if (is_kernels_own && (is_first || line.directive == "undef")) note_line(line);
            if (line.directive.starts_with("include") || line.directive == "import") {
                include(line.operand, file, conditional || depth > guard_depth);
                shifted = true;
                mark();
            } else if (is_pragma_once(line)) {
                mark();
            } else {
                emit(line.text);
            }
            if (line.directive == "line") {
                std::from_chars(line.operand.data(), line.operand.data() + line.operand.size(), next_line);
                if (const size_t quote = line.operand.find('"'); quote != std::string::npos)
                    label = line.operand.substr(quote);
            }
            depth += opens_conditional(line) ? 1 : 0;
            depth -= line.directive == "endif" ? 1 : 0;
            // A #line in a skipped block has no effect, so each block's end needs its own.
            if (shifted && (line.directive == "endif" || line.directive.starts_with("el"))) mark();
        }
        // A last line that ends in a backslash must not take in what follows.
        emit("");
    }

    void note_line(const source_line& line) {
        note_words(line.code);
        const std::vector<std::string_view> operands = words_of(line.operand);
        if (operands.empty()) return;
        if (line.directive == "define") result_.macros.emplace(operands.front());
        if (line.directive == "undef") defined_guards_.erase(std::string(operands.front()));
        if (std::find(operands.begin(), operands.end(), "__has_include") != operands.end()) {
            refuse("__has_include is not supported, because clgraft resolves includes itself; use a define");
        }
    }

    void include(const std::string& operand, parsed_file& from, bool conditional) {
        auto known = from.includes.find(operand);
        if (known == from.includes.end()) known = from.includes.emplace(operand, resolve(operand, from.source)).first;
        if (const auto* line = std::get_if<std::string>(&known->second)) return emit(*line);
        add(*std::get<parsed_file*>(known->second), conditional);
    }

    std::variant<parsed_file*, std::string> resolve(const std::string& operand, const source_file& from) {
        const bool quoted = operand.starts_with('"');
        const size_t end = operand.find(quoted ? '"' : '>', 1);
        if ((!quoted && !operand.starts_with('<')) || end == std::string::npos) {
            return "#error an #include must name its file in quotes or angle brackets, not by a macro";
        }
        std::string name = operand.substr(1, end - 1);
        std::replace(name.begin(), name.end(), '\\', '/');
        if (name.starts_with(own_header_prefix)) {
            const auto text = embedded_file(std::string_view(name).substr(own_header_prefix.size()));
            if (text && own_headers_ == own_headers::keep) return fmt::format("#include <{}>", name);
            if (text) return &parse({name, *text, source_file::own_header});
        }
        std::vector<fs::path> folders = search_path_;
        if (from.origin == source_file::on_disk)
            folders.insert(quoted ? folders.begin() : folders.end(), fs::path(from.name).parent_path());
        if (fs::path(name).is_absolute()) folders.assign(1, {});
        for (const fs::path& folder : folders) {
            const std::string* text = library_.file(folder / name, false);
            if (text != nullptr) return &parse({(folder / name).string(), *text, source_file::on_disk});
        }
        return fmt::format("#error \"the header {} is not beside the file, in include_dirs or in a -I folder\"", name);
    }

    source_library& library_;
    own_headers own_headers_;
    std::vector<fs::path> search_path_;
    expanded_source result_;
    std::map<std::string, parsed_file> parsed_;
    std::map<std::string, size_t> numbers_;
    std::multiset<size_t> open_files_;
    std::set<std::string> defined_guards_;
};

} // namespace

bool has_source(const custom_gpu_primitive& kernel, backend kind) {
    return kind == backend::cuda ? !kernel.cuda_code.empty() || !kernel.cuda_files.empty()
                                 : !kernel.kernels_code.empty() || !kernel.kernel_files.empty();
}

const std::string* source_library::file(const fs::path& path, bool required) {
    std::optional<std::string>& text = files_[path];
    std::error_code missing;
    if (!text && (required || fs::is_regular_file(path, missing)))
        text = normalise_source(read_file(path), path.string());
    return text ? &*text : nullptr;
}

std::shared_ptr<const expanded_source> source_library::expand(const custom_gpu_primitive& kernel, backend kind,
                                                              own_headers own) {
    const bool cuda = kind == backend::cuda;
    const std::vector<std::string>& code = cuda ? kernel.cuda_code : kernel.kernels_code;
    const std::vector<std::string>& paths = cuda ? kernel.cuda_files : kernel.kernel_files;
    const std::string& options = cuda ? kernel.cuda_build_options : kernel.build_options;
    const std::string code_name = cuda ? "cuda_code" : "kernels_code";

    hasher request;
    request.add(code_name).add(options).add(own == own_headers::keep);
    for (const std::vector<std::string>* list : {&code, &paths, &kernel.include_dirs}) {
        request.add(list->size());
        for (const std::string& item : *list) request.add(item);
    }
    for (const define& item : kernel.defines) request.add(item.name);
    std::shared_ptr<const expanded_source>& known = expansions_[request.result()];
    if (known) return known;

    expander worker(*this, kernel.include_dirs, options, kernel.defines, own);
    std::string joined;
    for (const std::string& piece : code) joined += normalise_source(piece, code_name) + '\n';
    if (!code.empty()) worker.add({code_name, joined});
    for (const std::string& path : paths) worker.add({path, *file(path, true), source_file::on_disk});
    known = std::make_shared<const expanded_source>(worker.finish());
    return known;
}

} // namespace clgraft::core

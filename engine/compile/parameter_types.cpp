#include "compile/parameter_types.hpp"

#include <set>

#include "backends/type_samples.hpp"

#include "compile/source_lines.hpp"
#include "ir/errors.hpp"
#include "ir/kernel_types.hpp"

#include <embedded_files.hpp>

#include <cstring>

namespace clgraft::core {
namespace {

using type_table = std::map<std::string, driver::type_facts>;

/// What CLGRAFT_PROBE writes for one type.
struct probe_answer {
    uint32_t bytes;
    /// For a built-in type: 32 times one more than its place in scalar_rows, plus its width if it is a vector.
    uint32_t built_in;
    /// For any other, its place in `other_kinds`.
    uint32_t kind;
    uint32_t sample_bytes;

    std::array<char, 4096> marks;
    std::array<char, 4096> signs;
};

constexpr std::array<std::string_view, 6> other_kinds{"", "void", "enum", "struct", "union", "array"};

driver::type_facts read_answer(const probe_answer& answer) {
    if (answer.built_in != 0) {
        const uint32_t width = answer.built_in % 32;
        const std::string scalar(scalar_rows.at(answer.built_in / 32 - 1).name);
        return driver::built_in_type(width != 0 ? scalar + std::to_string(width) : scalar).value();
    }
    const size_t sampled = std::min<size_t>(answer.sample_bytes, answer.marks.size());
    return {std::string(other_kinds.at(answer.kind)), answer.bytes,
            driver::fields_in({answer.marks.data(), sampled}, {answer.signs.data(), sampled})};
}

std::string probe_source(const std::vector<std::string>& types, bool samples) {
    const std::string_view header = embedded_file("type_probe.h").value();
    std::string declared;
    std::string body;
    for (size_t i = 0; i < types.size(); ++i) {
        declared +=
            fmt::format("CLGRAFT_DECLARE_PROBE({}, {}, {:d}, {}L)\n", i, types[i], samples, driver::sample_mark);
        body += fmt::format("CLGRAFT_PROBE({}, clgraft_answers + {})\n", i, i * sizeof(probe_answer));
    }
    // The source may have left a macro of any name behind. Names that are the compiler's must stay.
    std::set<std::string> words;
    for (const scalar_row& row : scalar_rows) {
        for (const int width : {2, 3, 4, 8, 16}) words.insert(fmt::format("{}{}", row.name, width));
    }
    for (const std::string_view text : {header, std::string_view(declared)}) {
        for (const std::string_view word : words_of(text)) {
            const bool is_name = word.front() >= 'A' && !word.starts_with("__") && !word.starts_with("cl_khr_");
            if (is_name && word != "defined") words.emplace(word);
        }
    }
    return fmt::format("\n#undef {}\n{}{}kernel void clgraft_probe(global uchar* clgraft_answers) {{\n{}}}\n",
                       fmt::join(words, "\n#undef "), header, declared, body);
}

void run_probe(driver::device& device, driver::module& probe, const std::vector<std::string>& types,
               type_table& known) {
    std::vector<probe_answer> answers(types.size());
    const size_t bytes = answers.size() * sizeof(probe_answer);
    const std::shared_ptr<driver::buffer> buffer = device.allocate(bytes);
    const std::unique_ptr<driver::kernel> code = probe.create_kernel("clgraft_probe");
    const std::shared_ptr<driver::stream> queue = device.open_stream(nullptr, false);
    queue->write(*buffer, answers.data(), bytes);
    code->set_buffer(0, *buffer);
    queue->launch(*code, {1, {1, 1, 1}, {1, 1, 1}}, false);
    void* mapped = queue->map(*buffer, bytes, false);
    std::memcpy(answers.data(), mapped, bytes);
    queue->unmap(*buffer, mapped);
    for (size_t i = 0; i < types.size(); ++i) known[types[i]] = read_answer(answers[i]);
}

/// A struct that holds a pointer has no sample, and one that is incomplete or has no name cannot be probed at all.
/// Halving finds these, and the others still get their answers.
void probe_types(driver::device& device, const std::string& source, const std::string& options,
                 const std::vector<std::string>& types, bool samples, type_table& known) {
    try {
        const auto probe = device.build(source + probe_source(types, samples), options + " -w", {"clgraft_probe"});
        return run_probe(device, *probe, types, known);
    } catch (const error& failure) {
        if (failure.code() != status::build_failed) throw;
    }
    if (types.size() > 1) {
        const auto middle = types.begin() + std::ssize(types) / 2;
        probe_types(device, source, options, {types.begin(), middle}, samples, known);
        probe_types(device, source, options, {middle, types.end()}, samples, known);
    } else if (samples) {
        probe_types(device, source, options, types, false, known);
    }
}

} // namespace

void resolve_parameter_types(driver::device& device, const std::string& source, const std::string& options,
                             bool generated, driver::signature_table& kernels) {
    type_table known{{"void", {"void", 0, {}}}};
    std::vector<std::string> unknown;
    for (const auto& [name, signature] : kernels) {
        for (const driver::parameter& item : signature.parameters) {
            if (item.kind >= driver::parameter_kind::other || known.contains(item.type)) continue;
            if (const auto built_in = driver::built_in_type(item.type)) {
                known[item.type] = *built_in;
            } else if (!generated || item.kind != driver::parameter_kind::global_pointer) {
                known[item.type] = {};
                unknown.push_back(item.type);
            }
        }
    }
    if (!unknown.empty()) probe_types(device, source, options, unknown, true, known);
    for (auto& [name, signature] : kernels) {
        for (driver::parameter& item : signature.parameters) item.underlying = known[item.type];
    }
}

} // namespace clgraft::core

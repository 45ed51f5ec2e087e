#include "arrays.hpp"
#include "findings.hpp"
#include "flag_values.hpp"
#include "inputs.hpp"
#include "loaded_model.hpp"
#include "read_files.hpp"
#include "steps.hpp"

#include <filesystem>
#include <set>

namespace cli {
namespace {

using namespace clgraft;
using named_files = std::map<std::string, std::string>;

/// A name that stays inside the folder, and differs from those taken even where case does not count.
std::string file_name_for(const std::string& output, std::set<std::string>& taken) {
    std::string stem = output.substr(0, 200);
    for (char& c : stem) {
        if (std::isalnum(static_cast<unsigned char>(c)) == 0 && c != '-' && (c != '.' || &c == stem.data())) c = '_';
    }
    for (size_t attempt = 1;; ++attempt) {
        std::string name = attempt == 1 ? stem + ".npy" : fmt::format("{}-{}.npy", stem, attempt);
        std::string folded = name;
        for (char& c : folded) c = static_cast<char>(std::tolower(c));
        if (taken.insert(folded).second) return name;
    }
}

/// Makes the folder, if there is one. An output whose file would be a reference gets none.
named_files choose_files(const std::filesystem::path& folder, const std::vector<std::string>& outputs,
                         const named_files& references) {
    named_files files;
    if (folder.empty()) return files;
    std::filesystem::create_directories(folder);
    std::set<std::string> taken;
    for (const std::string& name : outputs) {
        const std::string path = folder / file_name_for(name, taken);
        const auto is_there = [&](const auto& item) { return is_same_file(item.second, path); };
        if (std::any_of(references.begin(), references.end(), is_there)) {
            notice(fmt::format("the output \"{}\" is not written, since {} is a reference", name, path));
        } else {
            refuse_replacing(path);
            files[name] = path;
        }
    }
    return files;
}

tolerance tolerance_for(data_type type, const options& given) {
    tolerance allowed;
    if (type == data_type::f64) allowed = {1e-12, 1e-10};
    if (type == data_type::f32) allowed = {1e-5, 1e-4};
    if (type == data_type::f16) allowed = {1e-3, 2e-3};
    if (type == data_type::bf16) allowed = {1e-2, 1.6e-2};
    return {given.atol >= 0 ? given.atol : allowed.absolute, given.rtol >= 0 ? given.rtol : allowed.relative};
}

/// A reference is not rounded to a narrow output's type, nor read as less than a wide one holds.
data_type reference_type(data_type output) {
    const data_type least = is_floating(output) ? data_type::f32 : data_type::i64;
    return size_of(output) >= size_of(least) ? output : least;
}

host_array copy_output(const std::string& name, const memory& result) {
    try {
        return {result.get_layout(), result.read_bytes()};
    } catch (const std::bad_alloc&) {
        throw error(status::out_of_memory,
                    fmt::format("the host is out of memory: a copy of the output \"{}\" needs {} bytes", name,
                                result.get_layout().bytes()));
    }
}

} // namespace

exit_code run(const options& given) {
    const console out(given.json);
    const loaded_model model(given, false);
    network net = model.make_network();
    std::vector<std::string> names = model.program().outputs();
    const size_t own_outputs = names.size();
    for (const carried_info& item : model.program().carried()) names.push_back(item.output);
    const auto reference_files = assign_files(given.expected, names, "--expect");
    std::map<std::string, host_array> references;
    for (const auto& [name, file] : reference_files) {
        // Where only a run tells the type, the file is read after it.
        if (const data_type type = net.get_output_layout(name).data_type; type != data_type::unset)
            references[name] = load_npy(file, reference_type(type));
    }
    net.prepare();
    const named_files output_files = choose_files(given.output_dir, names, reference_files);

    json report = model.first_run(net);
    std::string text = describe_first_run(report);
    exit_code code = success;
    check_report found = given.check.empty() ? check_report() : net.get_check_report();
    stepper steps(model.engine(), model.inputs());
    for (size_t step = 1; step < given.steps && found.findings.empty(); ++step) {
        steps.advance(net);
        net.enqueue().wait();
        if (!given.check.empty()) found = net.get_check_report();
    }
    if (!given.check.empty()) {
        print_entries(found);
        report["check"] = to_json(found);
        text += fmt::format("checked (findings: {}, notices: {})\n", found.findings.size(), found.notices.size());
        if (!found.findings.empty()) code = mismatch;
    }
    for (size_t i = 0; i < names.size(); ++i) {
        const std::string& name = names[i];
        host_array array = copy_output(name, i < own_outputs ? net.get_output(name) : net.get_carried(name));
        array.record = model.record_of(name);
        json entry{{"name", name},
                   {"file", nullptr},
                   {"data_type", to_string(array.layout.data_type)},
                   {"shape", array.layout.dims()}};
        if (!given.json) text += summarise(name, array);
        if (const auto file = output_files.find(name); file != output_files.end()) {
            save_npy(file->second, array);
            entry["file"] = file->second;
            text += "  written to " + file->second + '\n';
        }
        if (reference_files.contains(name)) {
            if (!references.contains(name))
                references[name] = load_npy(reference_files.at(name), reference_type(array.layout.data_type));
            const comparison verdict =
                compare(array, references.at(name), tolerance_for(array.layout.data_type, given));
            entry["matches"] = verdict.matches;
            text += verdict.matches ? "  matches the reference: " + verdict.message + '\n'
                                    : "  does not match the reference\n";
            if (!verdict.matches) notice(fmt::format("the output \"{}\" does not match: {}", name, verdict.message));
            if (!verdict.matches) code = mismatch;
        }
        report["outputs"].push_back(entry);
    }
    out.report(report, text);
    return code;
}

exit_code find_fault(const options& given) {
    const console out(true);
    network net = loaded_model(given, true).make_network();
    net.enqueue().wait();
    const check_report found = net.get_check_report();
    print_entries(found);
    if (found.findings.empty()) notice("it found none; --check=deep also finds stray reads");
    return found.findings.empty() ? success : mismatch;
}

} // namespace cli

// Writes a group of a model's nodes into a folder, with all that it takes to write a kernel for it.
#include "ir/errors.hpp"
#include "ir/files.hpp"
#include "ir/kernel_types.hpp"
#include "npy/npy.hpp"
#include "onnx/cut_out.hpp"
#include "onnx/import.hpp"
#include "passes/infer.hpp"
#include "study/measures.hpp"
#include "study/study.hpp"

namespace clgraft::study {
namespace {

namespace fs = std::filesystem;
using layout_table = std::map<std::string, layout>;

std::string shell_word(const std::string& text) {
    std::string word = "'";
    for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
    return word + "'";
}

/// With named dimensions where the model has them, and "?" for other sizes that can change.
layout_table open_layouts(const core::network& tapped) {
    const core::checked_topology& topology = tapped.compiled().topology();
    const std::vector<core::inferred_node> inferred = core::infer(topology);
    layout_table layouts;
    for (size_t i = 0; i < topology.outputs.size(); ++i) {
        const layout& found = inferred[topology.outputs[i].node].outputs[topology.outputs[i].output];
        const layout actual = tapped.output(topology.output_names[i])->get_layout();
        layout& described = layouts[topology.output_names[i]] = {actual.data_type, actual.shape};
        for (size_t axis = 0; axis < actual.rank(); ++axis)
            described.shape[axis] = found.rank() == actual.rank() ? found.shape[axis] : "?";
    }
    return layouts;
}

/// The small model after a run on the group's inputs, so that no binding of the whole has a part in what is expected.
/// Null if it has an operator that only a binding can run.
std::unique_ptr<core::network> run_alone(const std::string& model, const onnx_group& ends,
                                         const core::network& tapped) try {
    const formats::document graph = formats::onnx::import_bytes(std::as_bytes(std::span(model)), {});
    auto alone = plain_network(tapped.compiled().owner(), graph);
    for (const std::string& name : ends.inputs) alone->set_input(name, tapped.output(name));
    alone->execute({})->native->wait();
    return alone;
} catch (const error&) {
    return nullptr;
}

/// The kernel's source, and its binding.
std::pair<std::string, std::string> write_skeleton(const onnx_group& ends, const layout_table& layouts,
                                                   const std::vector<std::string>& operators) {
    std::string notes = fmt::format("// Takes the place of {}.\n", dump(operators));
    std::vector<std::string> parameters;
    report arguments = report::array();
    const auto add_tensors = [&](const std::vector<std::string>& names, const char* kind, char letter,
                                 const char* qualifier) {
        for (size_t i = 0; i < names.size(); ++i) {
            const layout& described = layouts.at(names[i]);
            notes += fmt::format("// {}{}: {}, the tensor {}\n", letter, i, to_string(described), dump(names[i]));
            parameters.push_back(
                fmt::format("global {}{}* {}{}", qualifier, core::kernel_type_name(described.data_type), letter, i));
            arguments.push_back({{kind, i}});
        }
    };
    add_tensors(ends.inputs, "input", 'x', "const ");
    add_tensors(ends.outputs, "output", 'y', "");
    const size_t rank = ends.inputs.empty() ? 0 : layouts.at(ends.inputs.front()).rank();
    for (size_t axis = 0; axis < rank; ++axis) {
        parameters.push_back(fmt::format("int size{}", axis));
        arguments.push_back({{"i32", fmt::format("dim(0, {})", axis)}});
    }
    const bool is_half = layouts.at(ends.outputs.front()).data_type == data_type::f16;
    const std::string source =
        fmt::format("{}// The sizes are those of x0. There is a work-item for each element of y0, unless bindings.json "
                    "sets \"gws\".\n"
                    "kernel void group({}) {{\n    const size_t i = get_global_id(0);\n    {};\n}}\n",
                    notes, fmt::join(parameters, ", "), is_half ? "vstore_half(0.0f, i, y0)" : "y0[i] = 0");
    const report kernel{{"kernel_files", {"kernel.cl"}},
                        {"kernel_entry_point", "group"},
                        {"kernel_arguments", arguments},
                        {"output_layouts", std::vector(ends.outputs.size(), report::object())}};
    const report binding{{"between", {{"inputs", ends.inputs}, {"outputs", ends.outputs}}},
                         {"every_match", true},
                         {"implementation", kernel}};
    return {source, dump({{"version", 1}, {"bindings", report::array({binding})}}, 2) + '\n'};
}

} // namespace

std::string extract(core::network& tapped, const fs::path& path, const onnx_group& ends, const fs::path& folder) {
    if (folder.empty()) core::refuse("the folder has no name");
    tapped.execute({})->native->wait();
    // This refuses a name that is no tap.
    for (const auto* names : {&ends.inputs, &ends.outputs}) {
        for (const std::string& name : *names) tapped.output(name);
    }
    const layout_table layouts = open_layouts(tapped);
    formats::onnx::small_model cut = formats::onnx::cut_out(path, ends, layouts);
    const std::unique_ptr<core::network> alone = run_alone(cut.bytes, ends, tapped);
    std::map<std::string, std::string> files;
    std::string command = fmt::format("clgraft run {} --bindings {}", shell_word(folder / "model.onnx"),
                                      shell_word(folder / "bindings.json"));
    const auto add_arrays = [&](const core::network& source, const std::vector<std::string>& names, char letter,
                                const char* flag) {
        for (size_t i = 0; i < names.size(); ++i) {
            const std::shared_ptr<core::memory> held = source.output(names[i]);
            const std::string file = fmt::format("{}{}.npy", letter, i);
            files[file] = formats::npy_header(held->get_layout()).append(core::read_elements(*held).text());
            command += fmt::format(" {}={}", flag, shell_word(names[i] + '=' + (folder / file).string()));
        }
    };
    add_arrays(tapped, ends.inputs, 'x', "--input");
    add_arrays(alone ? *alone : tapped, ends.outputs, 'y', "--expect");
    files["model.onnx"] = std::move(cut.bytes);
    std::tie(files["kernel.cl"], files["bindings.json"]) = write_skeleton(ends, layouts, cut.operators);

    std::vector<std::string> names;
    for (const auto& [name, bytes] : files) {
        names.push_back(name);
        const fs::path file = folder / name;
        if (fs::exists(file) && (fs::file_size(file) != bytes.size() || core::read_file(file, bytes.size()) != bytes))
            core::fail(status::file_error, "{} is there already, with other contents; choose another folder",
                       file.string());
    }
    // If this fails, so does the first write, which names the file.
    std::error_code ignored;
    fs::create_directories(folder, ignored);
    for (const auto& [name, bytes] : files) core::replace_file(folder / name, {bytes});
    return dump(
        {{"folder", folder.string()},
         {"files", names},
         {"operators", cut.operators},
         {"command", command},
         {"text", fmt::format("wrote {} to {}\nthe group is: {}\nwrite kernel.cl, and try it with:\n  {}\n",
                              fmt::join(names, ", "), folder.string(), fmt::join(cut.operators, ", "), command)}});
}

} // namespace clgraft::study

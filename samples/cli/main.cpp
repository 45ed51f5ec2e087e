#include "commands.hpp"
#include "console.hpp"
#include "kernel_file.hpp"
#include "read_files.hpp"
#include "supervisor.hpp"

#include <CLI/CLI.hpp>
#include <clgraft/error.hpp>

#include <cstdlib>
#include <iostream>

namespace {

using command = cli::exit_code (*)(const cli::options&);

CLI::Option* add_list(CLI::App& app, const std::string& flag, std::vector<std::string>& values, const std::string& form,
                      const std::string& help) {
    // One value for each use, so that a MODEL after the flag is not taken for another.
    return app.add_option(flag, values, help)->type_name(form)->allow_extra_args(false);
}

/// CLI11's own checks let NaN pass, and print their upper bound in full.
CLI::Validator real_from_zero(bool takes_zero) {
    const auto check = [takes_zero](const std::string& text) -> std::string {
        char* end = nullptr;
        const double value = std::strtod(text.c_str(), &end);
        if (!text.empty() && *end == '\0' && (value > 0 || (takes_zero && value == 0))) return {};
        return fmt::format("expected a number {}, got {}", takes_zero ? "from 0 up" : "above 0", text);
    };
    return {check, ""};
}

void add_kernel_options(CLI::App& app, cli::kernel_options& given) {
    for (CLI::Option* added : {
             app.add_option("--entry", given.entry_point, "The kernel, if the file has several")->type_name("NAME"),
             add_list(app, "--arg", given.scalars, "NAME=VALUE",
                      "A scalar, a vector or struct as 1,2,3, or a sampler; an integer may be an expression, as in "
                      "dim(x,-1)"),
             add_list(app, "--shape", given.shapes, "NAME=[TYPE:]SIZES",
                      "An output's shape, or a generated input's [the inputs']"),
             app.add_option("--gws", given.gws, "The work-items, dimension 0 first [one for each output element]")
                 ->type_name("SIZES"),
             app.add_option("--lws", given.lws, "The work-items in a group")->type_name("SIZES"),
             app.add_option("--global-offset", given.global_offset, "The first work-item's global id")
                 ->type_name("SIZES"),
             add_list(app, "--in-place", given.in_place, "NAME",
                      "Let the kernel update an input, which is then an output too"),
             add_list(app, "--bytes", given.bytes, "NAME=SIZE", "The size of a local or scratch buffer"),
             add_list(app, "--fill", given.fills, "NAME=VALUE", "Fill an output before the launch"),
             add_list(app, "--partial", given.partial, "NAME", "Let the kernel leave some of an output unwritten"),
             add_list(app, "--reinterpret", given.reinterpreted, "NAME",
                      "Let a pointer's type differ from its tensor's"),
             add_list(app, "-D,--define", given.defines, "NAME[=TEXT]", "A macro"),
             add_list(app, "--tunable", given.tunables, "NAME=VALUES",
                      "A macro that tune may vary, and that sizes can name"),
             add_list(app, "--constraint", given.constraints, "EXPRESSION", "What the tunables must meet"),
             app.add_option("--build-options", given.build_options, "For the compiler"),
             app.add_option("--save-topology", given.saved_topology, "Write the topology that these flags make")
                 ->type_name("FILE.json"),
         }) {
        added->group("For a lone kernel file");
    }
}

void add_onnx_options(CLI::App& app, cli::onnx_flags& given) {
    for (CLI::Option* added : {
             add_list(app, "--bindings", given.bindings, "FILE.json", "Your kernels and snippets for its operators"),
             add_list(app, "--custom-layers", given.custom_layers, "FILE.xml", "OpenVINO's custom GPU layers"),
             add_list(app, "--layer-output", given.layer_outputs, "NAME=[TYPE:]SIZES",
                      "The shape of a bound operator's output, if the model lacks it"),
             app.add_flag("--allow-embedded-kernels", given.allow_embedded_kernels,
                          "Run the kernels in its CustomKernel nodes, as trusted code"),
             app.add_flag("--no-rewrites", given.no_rewrites, "Run spelled-out operators as the model has them"),
         }) {
        added->group("For an ONNX model");
    }
}

void add_tuning_file_option(CLI::App& app, cli::options& given) {
    app.add_option("--tuning", given.tuning_file, "The file of tuning results, or off [$CLGRAFT_TUNING]")
        ->type_name("FILE");
}

CLI::Option* add_device_option(CLI::App& app, cli::options& given) {
    return app.add_option(
        "-d,--device", given.device,
        "An index, cpu, gpu, opencl, cuda, gpu:1 or part of a name; to plan, sm_90 or the like [$CLGRAFT_DEVICE]");
}

CLI::Option* add_style_option(CLI::App& app, cli::options& given) {
    return app.add_option("--kernel-style", given.kernel_style, "Force a family of built-in kernels")
        ->check(CLI::IsMember({"device", "cpu", "gpu"}));
}

void add_model_options(CLI::App& app, cli::options& given) {
    app.add_option("model", given.model, "A .json topology, an .onnx model or a .cl or .cu kernel")->required();
    add_kernel_options(app, given.kernel);
    add_list(app, "-i,--input", given.inputs, "NAME=FILE.npy", "An input; NAME= may be left out if there is only one");
    add_list(app, "--tap", given.taps, "TENSOR", "Make this tensor an output too");
    add_list(app, "--carry", given.carried, "OUTPUT=INPUT",
             "Keep an output on the device as the next run's input; * stands for the same text in both");
    add_list(app, "--set", given.parameters, "NODE.NAME=VALUE", "A run-time parameter");
    add_device_option(app, given);
    app.add_option("--streams", given.streams, "The most queues on each device [1]")->check(CLI::Range(1, 64));
    add_list(app, "--plugin", given.plugins, "FILE", "A library of custom_op implementations");
    app.add_flag("--no-fusion", given.no_fusion, "Give every elementwise node its own kernel");
    app.add_flag("--no-reuse", given.no_reuse, "Give every tensor its own buffer");
    add_style_option(app, given);
    app.add_option("--precision", given.precision,
                   "The type in which products may hold their operands; sums stay f32 [the model's own]")
        ->check(CLI::IsMember({"f32", "f16", "bf16"}));
    add_list(app, "--choose", given.choices, "[NODE.]NAME=OPTION", "Select a variant; plan lists them");
    add_onnx_options(app, given.onnx);
    add_tuning_file_option(app, given);
}

void add_dimension_option(CLI::App& app, cli::options& given) {
    add_list(app, "--dim", given.dimensions, "NAME=SIZE", "A named dimension of the inputs that are generated [1]");
}

std::map<const CLI::App*, command> add_commands(CLI::App& app, cli::options& given) {
    std::map<const CLI::App*, command> commands;
    const auto add = [&](const char* name, const char* help, const std::string& example, command action) -> CLI::App& {
        CLI::App* added = app.add_subcommand(name, help)->footer("Example: clgraft " + example);
        if (action != cli::primitives)
            added->add_flag("--json", given.json, "Print one JSON object on standard output");
        commands[added] = action;
        return *added;
    };

    CLI::App& run = add("run", "Run a model once", "run net.json --input x=in.npy --expect y=reference.npy", cli::run);
    add_model_options(run, given);
    run.add_option("-o,--output-dir", given.output_dir, "Write each output there as a .npy file");
    add_list(run, "--expect", given.expected, "NAME=FILE.npy",
             "Compare an output with a reference; a mismatch exits with 1");
    run.add_option("--steps", given.steps, "With --carry: how many times to run; the outputs are those of the last [1]")
        ->check(CLI::Range(1, 100000000))
        ->needs("--carry");
    run.add_option("--atol", given.atol,
                   "The absolute tolerance [f64: 1e-12, f32: 1e-5, f16: 1e-3, bf16: 1e-2, others: 0]")
        ->check(real_from_zero(true));
    run.add_option("--rtol", given.rtol,
                   "The relative tolerance [f64: 1e-10, f32: 1e-4, f16: 2e-3, bf16: 1.6e-2, others: 0]")
        ->check(real_from_zero(true));
    run.add_flag("--check{basic}", given.check,
                 "Look for stray writes and unwritten elements; a finding exits with 1. --check=deep adds stray reads "
                 "and data races, on Oclgrind")
        ->check(CLI::IsMember({"basic", "deep"}));
    run.add_option("--timeout", given.timeout, "Stop a kernel or a loop that runs for longer, and name its node")
        ->type_name("SECONDS")
        ->check(real_from_zero(false));

    CLI::App& bench = add("bench", "Time a model, on generated inputs where none are given",
                          "bench net.json --dim N=4096 --trace trace.json", cli::bench);
    add_model_options(bench, given);
    add_dimension_option(bench, given);
    bench.add_option("--runs", given.runs, "How many runs to time [as many as fit in a second]")
        ->check(CLI::Range(1, 100000000));
    bench
        .add_option("--steps", given.steps,
                    "With --carry: how many runs to time after the first, each going on from the last [32]")
        ->check(CLI::Range(1, 100000000))
        ->needs("--carry")
        ->excludes("--runs");
    bench.add_option("--trace", given.trace, "Write a Chrome/Perfetto trace of one run")->type_name("FILE.json");

    CLI::App& compare = add("compare", "Set each binding's results and time against those of what it replaces",
                            "compare model.onnx --bindings mine.json --input x=in.npy", cli::compare);
    add_model_options(compare, given);
    add_dimension_option(compare, given);
    compare.callback([&] { given.compares = true; });

    CLI::App& extract =
        add("extract", "Write a group of an ONNX model's nodes as a small model, with a kernel's skeleton",
            "extract model.onnx --from x --from w --to y --input x=in.npy --output-dir norm", cli::extract);
    add_model_options(extract, given);
    add_dimension_option(extract, given);
    add_list(extract, "--from", given.from, "TENSOR", "An input of the group")->required();
    add_list(extract, "--to", given.to, "TENSOR", "An output of the group")->required();
    extract.add_option("-o,--output-dir", given.output_dir, "The folder to write")->required();

    CLI::App& plan = add("plan", "Print a model's streams, steps, buffers and peak memory",
                         "plan net.json --streams 2 --dot | dot -Tsvg > plan.svg", cli::plan);
    add_model_options(plan, given);
    add_dimension_option(plan, given);
    plan.callback([&] { given.only_plans = true; });
    plan.add_flag("--dot", given.dot, "Draw the graph for Graphviz, coloured by stream")->excludes("--json");
    plan.add_flag("--lowered", given.lowered, "Print the kernels that run, as a topology that gives the same bits")
        ->excludes("--dot");
    plan.add_option("-o,--output", given.lowered_file, "Write that topology there, with large constants beside it")
        ->type_name("FILE.json")
        ->needs("--lowered");

    CLI::App& tune =
        add("tune", "Search for each node's fastest choices, or with no model for the device's, and keep them",
            "tune net.json --dim N=4096 --budget 30", cli::tune);
    add_model_options(tune, given);
    add_dimension_option(tune, given);
    tune.get_option("model")->required(false);
    tune.callback([&] { given.searches = true; });
    tune.add_option("--budget", given.budget, "How long to search [60 with a model]")
        ->type_name("SECONDS")
        ->check(real_from_zero(false));
    tune.add_option("--max-candidates", given.max_candidates, "The most to try for each node")
        ->check(CLI::Range(1, 100000000));
    tune.add_option("--tolerance", given.tolerance,
                    "How far results may be from the default's [f64: 1e-10, f32: 1e-4, f16: 1e-2, bf16: 2e-2]")
        ->check(real_from_zero(false));
    add_list(tune, "--node", given.tuned_nodes, "ID", "Tune only the nodes named so");

    CLI::App& tuning =
        add("tuning", "List, export, import or clear tuning results", "tuning export results.jsonl", cli::tuning);
    tuning.add_option("action", given.tuning_action, "What to do [list]")
        ->check(CLI::IsMember({"list", "export", "import", "clear"}));
    tuning.add_option("file", given.other_tuning_file, "Where to export to, or import from");
    add_tuning_file_option(tuning, given);

    CLI::App& devices = add("devices", "List the devices, or test one", "devices --test --device gpu", cli::devices);
    CLI::Option* test = devices.add_flag("--test", given.tests_device,
                                         "Check and time each built-in on one device; a failure exits with 1");
    add_device_option(devices, given)->needs(test);
    add_style_option(devices, given)->needs(test);
    add("cache", "Inspect or clear the cache of compiled programs", "cache clear", cli::cache)
        .add_option("action", given.cache_action, "What to do [info]")
        ->check(CLI::IsMember({"info", "clear"}));
    add("primitives", "Print the reference of the built-in primitives", "primitives", cli::primitives);
    return commands;
}

int report_errors(const std::function<int()>& action) {
    using clgraft::status;
    try {
        return action();
    } catch (const clgraft::error& failure) {
        std::cerr << "clgraft: " << failure.what() << '\n';
        if (!failure.build_log().empty()) std::cerr << "build log:\n" << failure.build_log();
        const status code = failure.code();
        if (code == status::mismatch) return cli::mismatch;
        return code == status::no_device || code == status::device_failed || code == status::out_of_memory
                   ? cli::device_problem
                   : cli::bad_input;
    } catch (const std::bad_alloc&) {
        std::cerr
            << "clgraft: the host is out of memory: the command cannot hold its own copy of a tensor or a report\n";
        return cli::device_problem;
    } catch (const std::exception& failure) {
        std::cerr << "clgraft: " << failure.what() << '\n';
        return cli::bad_input;
    }
}

/// A slip in a flag that names a JSON file to write must not cost the user a source, even one that is not read.
void refuse_slip(const std::string& written, const cli::options& given) {
    if (cli::is_same_file(written, given.model)) cli::refuse("writing {} would replace the model", written);
    cli::refuse_replacing(written);
    const bool is_source = cli::is_kernel_file(written) || written.ends_with(".h") || written.ends_with(".npy");
    if (is_source && std::filesystem::exists(written))
        cli::refuse("writing JSON to {} would replace a source or an array", written);
}

int start(command action, const cli::options& given, int argc, char** argv) {
    cli::watch_reads(given);
    for (const std::string& written : {given.kernel.saved_topology, given.trace, given.lowered_file})
        refuse_slip(written, given);
    if (given.model.empty() || given.only_plans) return action(given);
    if (given.check == "deep" && !given.simulated) cli::restart_in_oclgrind(argc, argv);
    const auto guarded = [](command inner) {
        return [inner](const cli::options& chosen) { return report_errors([&] { return inner(chosen); }); };
    };
    return cli::supervise(given, guarded(action), guarded(cli::find_fault));
}

int run_command_line(int argc, char** argv) {
    CLI::App app("Runs your own GPU kernels inside a network.", "clgraft");
    app.set_version_flag("--version", std::string("clgraft ") + clgraft_version());
    app.require_subcommand(0, 1);
    app.footer("Exit codes: 0 fine; 1 a mismatch or a finding; 2 bad usage, file, topology or kernel; 3 no device, or "
               "it failed.");
    cli::options given;
    app.add_flag("--simulated", given.simulated)->group("");
    const std::map<const CLI::App*, command> commands = add_commands(app, given);
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& usage) {
        return app.exit(usage) == 0 ? cli::success : cli::bad_input;
    }
    if (!app.get_subcommands().empty()) return start(commands.at(app.get_subcommands().front()), given, argc, argv);
    std::cerr << app.help();
    return cli::bad_input;
}

} // namespace

int main(int argc, char** argv) {
    return report_errors([&] { return run_command_line(argc, argv); });
}

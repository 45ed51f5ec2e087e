#pragma once

#include <cctype>
#include <filesystem>
#include <string>
#include <vector>

namespace cli {

enum exit_code { success = 0, mismatch = 1, bad_input = 2, device_problem = 3 };

/// What describes a lone kernel file. The lists hold NAME=VALUE, or NAME alone.
struct kernel_options {
    std::string entry_point;
    std::string gws;
    std::string lws;
    std::string global_offset;
    std::string build_options;
    std::string saved_topology;
    std::vector<std::string> scalars;
    std::vector<std::string> shapes;
    std::vector<std::string> bytes;
    std::vector<std::string> fills;
    std::vector<std::string> partial;
    std::vector<std::string> in_place;
    std::vector<std::string> reinterpreted;
    std::vector<std::string> defines;
    std::vector<std::string> tunables;
    std::vector<std::string> constraints;

    bool operator==(const kernel_options&) const = default;
};

struct onnx_flags {
    std::vector<std::string> bindings;
    std::vector<std::string> custom_layers;
    std::vector<std::string> layer_outputs;
    bool allow_embedded_kernels = false;
    bool no_rewrites = false;

    bool operator==(const onnx_flags&) const = default;
};

struct options {
    bool json = false;

    std::string model;
    std::string device;
    std::string kernel_style = "device";
    /// Empty for the model's own.
    std::string precision;
    size_t streams = 0;
    bool no_fusion = false;
    bool no_reuse = false;
    std::vector<std::string> plugins;
    onnx_flags onnx;
    /// These hold NAME=VALUE.
    std::vector<std::string> choices;
    std::vector<std::string> inputs;
    std::vector<std::string> dimensions;
    std::vector<std::string> parameters;
    std::vector<std::string> expected;
    std::vector<std::string> taps;
    std::vector<std::string> carried;
    /// The runs with carried tensors, the first included. Zero selects the default.
    size_t steps = 0;

    kernel_options kernel;

    /// Empty, "basic" or "deep".
    std::string check;
    /// The process already runs under Oclgrind, for the deep check.
    bool simulated = false;
    /// In seconds; zero for none.
    double timeout = 0;
    std::string output_dir;
    double atol = -1;
    double rtol = -1;

    std::string trace;
    size_t runs = 0;

    bool compares = false;
    /// The tensors at the ends of the group to extract.
    std::vector<std::string> from;
    std::vector<std::string> to;

    bool only_plans = false;
    bool dot = false;
    bool lowered = false;
    std::string lowered_file;
    std::string cache_action = "info";
    bool tests_device = false;

    bool searches = false;
    std::string tuning_file;
    /// Zero selects the default in these three.
    double budget = 0;
    double tolerance = 0;
    size_t max_candidates = 0;
    std::vector<std::string> tuned_nodes;
    std::string tuning_action = "list";
    std::string other_tuning_file;

    bool operator==(const options&) const = default;
};

/// In lower case, with its dot.
inline std::string extension_of(const std::string& path) {
    std::string extension = std::filesystem::path(path).extension();
    for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return extension;
}

inline bool is_same_file(const std::string& a, const std::string& b) {
    std::error_code no_such_file;
    return std::filesystem::equivalent(a, b, no_such_file);
}

/// Each throws clgraft::error.
exit_code run(const options& given);
/// After a crash: runs the command's model once, and prints only what the checks find.
exit_code find_fault(const options& given);
exit_code bench(const options& given);
exit_code compare(const options& given);
exit_code extract(const options& given);
exit_code plan(const options& given);
exit_code tune(const options& given);
/// `tune` without a model.
exit_code calibrate(const options& given);
exit_code tuning(const options& given);
exit_code devices(const options& given);
/// `devices --test`.
exit_code test_device(const options& given);
exit_code cache(const options& given);
exit_code primitives(const options& given);

} // namespace cli

#pragma once

#include <string>
#include <vector>

namespace cli {

enum exit_code { success = 0, mismatch = 1, bad_input = 2, device_problem = 3 };

struct options {
    bool json = false;

    std::string model;
    std::string device;
    std::string kernel_style = "device";
    size_t streams = 0;
    bool no_fusion = false;
    bool no_reuse = false;
    std::vector<std::string> plugins;
    /// These hold NAME=VALUE.
    std::vector<std::string> choices;
    std::vector<std::string> inputs;
    std::vector<std::string> dimensions;
    std::vector<std::string> parameters;
    std::vector<std::string> expected;

    std::string output_dir;
    double atol = -1;
    double rtol = -1;

    std::string trace;
    size_t runs = 0;

    bool dot = false;
    std::string cache_action = "info";
};

/// Each throws clgraft::error.
exit_code run(const options& given);
exit_code bench(const options& given);
exit_code plan(const options& given);
exit_code devices(const options& given);
exit_code cache(const options& given);
exit_code primitives(const options& given);

} // namespace cli

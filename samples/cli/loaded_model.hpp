#pragma once

#include "commands.hpp"
#include "console.hpp"
#include "kernel_file.hpp"

#include <clgraft/clgraft.hpp>

#include <chrono>

namespace cli {

clgraft::kernel_style style_of(const options& given);

/// What `devices --json` says of it.
json describe_device(const clgraft::device_info& device);

/// What the commands that take a model share: the model compiled for the device, with its inputs there.
class loaded_model {
public:
    loaded_model(const options& given, bool generate_inputs);

    const clgraft::engine& engine() const { return engine_; }
    const clgraft::program& program() const { return program_; }
    const std::map<std::string, clgraft::memory>& inputs() const { return inputs_; }
    /// Empty unless the output is a structured array.
    std::string record_of(const std::string& output) const {
        return source_.records.contains(output) ? source_.records.at(output) : "";
    }
    /// A network with the inputs and parameters set.
    clgraft::network make_network(const clgraft::network_config& config = {}) const;
    /// Runs the network to its end, and returns the report keys that run and bench share.
    json first_run(clgraft::network& network) const;

private:
    /// Runs a lone kernel once, so that the engine checks its guesses. Later runs have the same inputs, so the marks
    /// can then go, and with them the fills that would count in its time.
    void confirm_guesses();

    const options& given_;
    clgraft::engine engine_;
    std::chrono::steady_clock::time_point have_device_ = std::chrono::steady_clock::now();
    kernel_model source_;
    clgraft::program program_;
    std::map<std::string, clgraft::memory> inputs_;
};

/// For a person, from the keys of first_run.
std::string describe_first_run(const json& report);

} // namespace cli

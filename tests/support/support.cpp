#include "support.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <random>

namespace test {

using namespace clgraft;

namespace {
int skipped = 0;
} // namespace

int skipped_count() { return skipped; }

void skip(const std::string& reason) {
    ++skipped;
    std::cout << "SKIPPED " << Catch::getResultCapture().getCurrentTestName() << ": " << reason << std::endl;
}

const engine& shared_engine() {
    // Never destroyed: a driver's own globals may be gone by then. Storing programs would have PoCL compile each twice.
    static const engine* const instance = new engine(engine_config{.disk_cache = false});
    return *instance;
}

floats random_floats(size_t count, unsigned seed, float low, float high) {
    std::mt19937 random(seed);
    std::uniform_real_distribution<float> values(low, high);
    floats result(count);
    for (float& value : result) value = values(random);
    return result;
}

custom_gpu_primitive kernel(const std::string& id, const std::vector<std::string>& inputs, const std::string& code,
                            const layout& output) {
    std::vector<kernel_argument> arguments;
    for (size_t i = 0; i < inputs.size(); ++i) arguments.push_back(arg::input(i));
    arguments.push_back(arg::output(0));
    return {id, inputs, {code}, "k", arguments, "", output};
}

std::string unary(const std::string& expression) {
    return "kernel void k(global const float* x, global float* y) { int i = get_global_id(0); y[i] = " + expression +
           "; }";
}

named_memories run(network& net, const std::vector<std::string>& outputs, const named_memories& inputs,
                   const engine& engine) {
    for (const auto& [name, input] : inputs) net.set_input_data(name, input);
    named_memories results;
    // With segments, only a run tells the outputs' layouts.
    if (!outputs.empty() && net.get_output_layout(outputs.front()).data_type == data_type::unset) {
        net.enqueue().wait();
        for (const std::string& name : outputs) results.emplace(name, net.get_output(name));
    }
    for (const std::string& name : outputs) {
        const layout described =
            results.contains(name) ? results.extract(name).mapped().get_layout() : net.get_output_layout(name);
        const memory poisoned = memory::allocate(engine, described);
        const mapping<std::byte> bytes = poisoned.pointer<std::byte>();
        std::fill(bytes.begin(), bytes.end(), std::byte{0xff});
        net.set_output_memory(name, poisoned);
        results.emplace(name, poisoned);
    }
    net.enqueue().wait();
    return results;
}

named_memories run(const topology& graph, const named_memories& inputs, const program_options& options,
                   const engine& engine) {
    const program compiled(engine, graph, options);
    network net(compiled);
    return run(net, compiled.outputs(), inputs, engine);
}

void check_close(const floats& actual, const std::vector<double>& expected, double atol, double rtol) {
    REQUIRE(actual.size() == expected.size());
    size_t wrong = 0;
    std::string first;
    for (size_t i = 0; i < actual.size(); ++i) {
        const bool same = actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]));
        if (same ||
            (std::isfinite(expected[i]) && std::fabs(actual[i] - expected[i]) <= atol + rtol * std::fabs(expected[i])))
            continue;
        if (wrong++ == 0) first = fmt::format("element {} is {}, not {}", i, actual[i], expected[i]);
    }
    INFO(first);
    CHECK(wrong == 0);
}

void check_contains(const std::string& text, const std::vector<std::string>& words) {
    for (const std::string& word : words) {
        INFO("looking for \"" << word << "\" in: " << text);
        CHECK(text.find(word) != std::string::npos);
    }
}

error check_fails(const std::function<void()>& action, const std::vector<std::string>& words, status code) {
    try {
        action();
    } catch (const error& failure) {
        INFO(failure.what());
        CHECK(failure.code() == code);
        check_contains(failure.what(), words);
        return failure;
    }
    FAIL_CHECK(fmt::format("there was no error with the words: {}", fmt::join(words, " | ")));
    return {status::ok, ""};
}

int launches(network& net) {
    const std::string plan = net.describe_plan(plan_format::json);
    const std::string key = "\"launches\":";
    return std::stoi(plan.substr(plan.find(key) + key.size()));
}

scratch_folder::scratch_folder() {
    std::string name = std::filesystem::temp_directory_path() / "clgraft tést XXXXXX";
    REQUIRE(mkdtemp(name.data()) != nullptr);
    root_ = name;
}

scratch_folder::~scratch_folder() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
}

std::string scratch_folder::write(const std::string& name, std::string_view content) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name, std::ios::binary) << content;
    return path(name);
}

std::string read_text(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw std::runtime_error("cannot read " + path);
    return {std::istreambuf_iterator<char>(file), {}};
}

std::string source_path(const std::string& relative) {
    const char* root = std::getenv("CLGRAFT_SOURCE_DIR");
    return std::filesystem::absolute(root != nullptr ? root : ".") / relative;
}

} // namespace test

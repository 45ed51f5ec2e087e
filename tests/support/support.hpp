#pragma once

#include "catch.hpp"

#include <clgraft/clgraft.hpp>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace test {

using floats = std::vector<float>;
using ints = std::vector<int32_t>;

/// Says why a test cannot run here. CTest then shows its file as skipped, unless something failed.
void skip(const std::string& reason);

/// On $CLGRAFT_DEVICE, or the default device. It lives as long as the process.
const clgraft::engine& shared_engine();

inline clgraft::layout f32(clgraft::expr_list shape) { return {clgraft::data_type::f32, std::move(shape)}; }
inline clgraft::layout i32(clgraft::expr_list shape) { return {clgraft::data_type::i32, std::move(shape)}; }

/// The same values for the same seed.
floats random_floats(size_t count, unsigned seed = 1, float low = -4, float high = 4);

/// A node whose kernel "k" takes its inputs and then its one output.
clgraft::custom_gpu_primitive kernel(const std::string& id, const std::vector<std::string>& inputs,
                                     const std::string& code, const clgraft::layout& output);

/// The source of a kernel "k" that sets y[i] to an expression of the floats x.
std::string unary(const std::string& expression);

using named_memories = std::map<std::string, clgraft::memory>;

/// Runs once into outputs whose bytes were all 0xff, which is NaN for floats.
named_memories run(clgraft::network& net, const std::vector<std::string>& outputs, const named_memories& inputs,
                   const clgraft::engine& engine = shared_engine());
named_memories run(const clgraft::topology& graph, const named_memories& inputs,
                   const clgraft::program_options& options = {}, const clgraft::engine& engine = shared_engine());

template <class T>
clgraft::memory tensor(const clgraft::layout& described, const std::vector<T>& values,
                       const clgraft::engine& engine = shared_engine()) {
    return clgraft::memory::from(engine, described, values);
}

/// Checks that each element is within atol + rtol * |expected|. NaN must meet NaN, and an infinity itself.
void check_close(const floats& actual, const std::vector<double>& expected, double atol, double rtol);

/// Checks that the action throws an error with this code, whose message has all the words. Returns the error.
clgraft::error check_fails(const std::function<void()>& action, const std::vector<std::string>& words,
                           clgraft::status code = clgraft::status::invalid_value);
void check_contains(const std::string& text, const std::vector<std::string>& words);

/// The number of kernel launches in one run, for the inputs that are set.
int launches(clgraft::network& net);

/// A folder that goes with this object. Its name has a space and an accent.
class scratch_folder {
public:
    scratch_folder();
    scratch_folder(const scratch_folder&) = delete;
    scratch_folder& operator=(const scratch_folder&) = delete;
    ~scratch_folder();

    std::string path(const std::string& name = {}) const { return name.empty() ? root_ : root_ / name; }
    /// Makes the folders on the way, and returns the path.
    std::string write(const std::string& name, std::string_view content) const;

private:
    std::filesystem::path root_;
};

std::string read_text(const std::string& path);
/// A path in the checkout.
std::string source_path(const std::string& relative);

} // namespace test

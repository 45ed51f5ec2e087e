// Every benchmark sets two sides against each other in one run, because a busy machine moves both but not their ratio.
#pragma once

#include <benchmark/benchmark.h>
#include <clgraft/clgraft.hpp>

#include <functional>
#include <string>

namespace bench {

struct side {
    std::string name;
    /// Does the work once, and returns its cost.
    std::function<double()> measure;
};

/// Makes a side that costs the milliseconds that `work` takes.
side timed(const std::string& name, const std::function<void()>& work);

/// After a turn each to warm up, alternates the sides. Reports each one's median, "ratio" (the first over the second)
/// and "spread" (the interquartile range of the ratios of single turns, as a share of their median).
void compare(benchmark::State& state, const side& first, const side& second);

/// Registers a benchmark of this many turns. An exception in it is reported as its error.
bool add(const std::string& name, int turns, const std::function<void(benchmark::State&)>& body);

/// On $CLGRAFT_DEVICE, or the default device, with no disk cache.
clgraft::engine open_engine();

/// Floats from -4 to 4.
clgraft::memory random_tensor(const clgraft::engine& engine, const clgraft::layout& described, unsigned seed = 1);

struct child_result {
    /// As a shell gives it.
    int code = 0;
    /// The start of its standard output, which must fit in a pipe.
    std::string printed;
};

/// The words are those of env(1): variables, then a command.
child_result run_process(std::vector<std::string> words);

/// Runs this program again with one of the tasks of add_child_task, and returns the number that the task gave.
double run_child(const std::string& task, const std::string& argument,
                 const std::vector<std::string>& environment = {});
bool add_child_task(const std::string& task, const std::function<double(const std::string& argument)>& body);

} // namespace bench

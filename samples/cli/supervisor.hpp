// On a CPU device a kernel can take the process down, and after a stack overflow not even a signal handler runs. So
// commands that launch kernels run in a child process, and the parent names the node.
#pragma once

#include "commands.hpp"

#include <clgraft/engine.hpp>

#include <csignal>
#include <functional>

namespace cli {

/// How the parent tells a search of SIGINT and SIGTERM. A terminal sends those to both processes, and kill(1) to one.
inline constexpr int interrupt_signal = SIGUSR1;

/// Catches its own errors, and returns the exit code.
using guarded_command = std::function<int(const options&)>;

/// Runs the command in a child process, and returns its exit code. Call it before anything has started a driver. If the
/// child crashes without telling where, `find_fault` runs in another, with checks on.
int supervise(const options& given, const guarded_command& command, const guarded_command& find_fault);

/// Lets the engine tell the parent process of each launch, if the options ask for more than an ordinary run.
void report_launches(const options& given, clgraft::engine_config& config);

/// Replaces this process with one that has the same arguments and --simulated, under Oclgrind.
[[noreturn]] void restart_in_oclgrind(int argc, char** argv);

} // namespace cli

#include "supervisor.hpp"

#include "console.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <thread>

namespace cli {
namespace {

using clock = std::chrono::steady_clock;

/// In memory that the two processes share. The parent reads the names only after the child has ended.
struct launch_record {
    struct work {
        /// Zero while there is none.
        std::atomic<clock::rep> start = 0;
        std::array<char, 1024> node{};

        void set(const char* name) {
            if (name != nullptr) *fmt::format_to_n(node.data(), node.size() - 1, "{}", name).out = '\0';
            start = name != nullptr ? clock::now().time_since_epoch().count() : 0;
        }
    };
    /// A launch, or the outermost loop around it; and then the launch itself.
    work outermost;
    work latest;
    size_t depth = 0;
};

/// Null in a process that has no supervisor.
launch_record* shared_record = nullptr;

void record_launch(void* user_data, const char* node) {
    auto& record = *static_cast<launch_record*>(user_data);
    if ((node != nullptr ? record.depth++ : --record.depth) == 0) record.outermost.set(node);
    record.latest.set(node);
}

pid_t searching_child = 0;

void pass_on_interrupt(int /*number*/) { kill(searching_child, interrupt_signal); }

[[noreturn]] void fail(const char* action) { throw std::system_error(errno, std::generic_category(), action); }

struct ending {
    /// As waitpid gives it.
    int status = 0;
    bool timed_out = false;
    /// The node that was running, if the child told.
    std::optional<std::string> node = {};

    bool is_crash() const {
        constexpr std::array faults{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
        return WIFSIGNALED(status) && std::find(faults.begin(), faults.end(), WTERMSIG(status)) != faults.end();
    }
};

ending run_child(const options& given, const guarded_command& command) {
    new (shared_record) launch_record;
    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child < 0) fail("cannot start a process");
    if (child == 0) {
        // Whatever ends the command must end its kernels.
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) _exit(device_problem);
        std::exit(command(given));
    }
    if (given.searches) {
        searching_child = child;
        for (const int number : {SIGINT, SIGTERM}) static_cast<void>(std::signal(number, pass_on_interrupt));
    }
    ending result;
    for (pid_t ended = 0; ended != child;) {
        ended = waitpid(child, &result.status, given.timeout > 0 && !result.timed_out ? WNOHANG : 0);
        if (ended < 0 && errno != EINTR) fail("cannot wait for a process");
        if (ended != 0) continue;
        const clock::time_point start{clock::duration(shared_record->outermost.start)};
        result.timed_out =
            start != clock::time_point() && std::chrono::duration<double>(clock::now() - start).count() > given.timeout;
        if (result.timed_out) kill(child, SIGKILL);
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    if (shared_record->latest.start != 0) result.node = shared_record->latest.node.data();
    if (result.timed_out) result.node = shared_record->outermost.node.data();
    return result;
}

std::string describe_crash(const ending& crash) {
    const int number = WTERMSIG(crash.status);
    if (!crash.node) return fmt::format("the process crashed ({})", strsignal(number));
    std::string text = fmt::format("node \"{}\" crashed the process ({})", *crash.node, strsignal(number));
    if (number != SIGSEGV && number != SIGBUS) return text;
    return text +
           ". Either it reached far outside a buffer, which --check=deep finds, or its stack overflowed: on a CPU "
           "the private arrays of a whole work-group share one stack, so try a smaller lws";
}

} // namespace

int supervise(const options& given, const guarded_command& command, const guarded_command& find_fault) {
    void* page = mmap(nullptr, sizeof(launch_record), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) fail("cannot map memory");
    shared_record = static_cast<launch_record*>(page);
    // If it were ignored, as it can be by inheritance, the child's status would be lost.
    static_cast<void>(std::signal(SIGCHLD, SIG_DFL));

    const ending first = run_child(given, command);
    if (first.timed_out) {
        notice(
            fmt::format("node \"{}\" was stopped after the --timeout of {} s", first.node.value_or(""), given.timeout));
        return device_problem;
    }
    if (WIFEXITED(first.status)) return WEXITSTATUS(first.status);
    if (!first.is_crash()) {
        static_cast<void>(std::raise(WTERMSIG(first.status)));
        return device_problem;
    }
    notice(describe_crash(first));
    if (first.node || !given.check.empty() || given.searches) return device_problem;

    notice("looking for the cause in a checked run");
    options checked = given;
    checked.check = "basic";
    checked.kernel.saved_topology.clear();
    if (const ending second = run_child(checked, find_fault); second.is_crash()) notice(describe_crash(second));
    return device_problem;
}

void report_launches(const options& given, clgraft::engine_config& config) {
    if (shared_record == nullptr || (given.check.empty() && given.timeout <= 0 && !given.searches)) return;
    config.on_launch = record_launch;
    config.launch_user_data = shared_record;
}

void restart_in_oclgrind(int argc, char** argv) {
    // A file with no name leaves nothing behind, however the process ends.
    const int log = memfd_create("oclgrind log", 0);
    if (log < 0) fail("cannot make a log for Oclgrind");
    // Oclgrind cannot run what the compiler makes of restrict in an inlined function.
    std::vector<std::string> words{"oclgrind",
                                   "--data-races",
                                   "--log",
                                   fmt::format("/proc/self/fd/{}", log),
                                   "--max-errors",
                                   "10000",
                                   "--global-mem-size",
                                   "2147483647",
                                   "--local-mem-size",
                                   "262144",
                                   "--build-options",
                                   "-Drestrict= -D__restrict= -D__restrict__=",
                                   std::filesystem::read_symlink("/proc/self/exe"),
                                   "--simulated"};
    words.insert(words.end(), argv + 1, argv + argc);
    std::vector<char*> arguments(words.size() + 1);
    std::transform(words.begin(), words.end(), arguments.begin(), [](std::string& word) { return word.data(); });
    execvp(arguments.front(), arguments.data());
    throw clgraft::error(
        clgraft::status::no_device,
        fmt::format(
            "--check=deep needs Oclgrind (Debian and Ubuntu: apt install oclgrind), which cannot be started: {}",
            std::generic_category().message(errno)));
}

} // namespace cli

#include "compare.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <iostream>
#include <random>

namespace bench {
namespace {

constexpr std::string_view child_flag = "--child";

auto& child_tasks() {
    static std::map<std::string, std::function<double(const std::string&)>> tasks;
    return tasks;
}

double quantile(std::vector<double> values, double fraction) {
    std::sort(values.begin(), values.end());
    return values[static_cast<size_t>(std::lround(fraction * static_cast<double>(values.size() - 1)))];
}

} // namespace

side timed(const std::string& name, const std::function<void()>& work) {
    return {name + "_ms", [work] {
                const auto start = std::chrono::steady_clock::now();
                work();
                return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
            }};
}

void compare(benchmark::State& state, const side& first, const side& second) {
    first.measure();
    second.measure();
    std::vector<double> firsts;
    std::vector<double> seconds;
    std::vector<double> ratios;
    while (state.KeepRunning()) {
        firsts.push_back(first.measure());
        seconds.push_back(second.measure());
        ratios.push_back(firsts.back() / seconds.back());
    }
    state.counters[first.name] = quantile(firsts, 0.5);
    state.counters[second.name] = quantile(seconds, 0.5);
    state.counters["ratio"] = quantile(firsts, 0.5) / quantile(seconds, 0.5);
    state.counters["spread"] = (quantile(ratios, 0.75) - quantile(ratios, 0.25)) / quantile(ratios, 0.5);
    state.SetLabel("ratio = " + first.name + " / " + second.name);
}

bool add(const std::string& name, int turns, const std::function<void(benchmark::State&)>& body) {
    const auto guarded = [body](benchmark::State& state) {
        try {
            body(state);
        } catch (const std::exception& failure) {
            state.SkipWithError(failure.what());
        }
    };
    benchmark::RegisterBenchmark(name.c_str(), guarded)->Iterations(turns)->Unit(benchmark::kMillisecond);
    return true;
}

clgraft::engine open_engine() { return clgraft::engine(clgraft::engine_config{.disk_cache = false}); }

clgraft::memory random_tensor(const clgraft::engine& engine, const clgraft::layout& described, unsigned seed) {
    std::mt19937 random(seed);
    std::uniform_real_distribution<float> values(-4, 4);
    clgraft::memory result = clgraft::memory::allocate(engine, described);
    if (described.data_type == clgraft::data_type::f16) {
        for (clgraft::half& element : result.pointer<clgraft::half>()) element = clgraft::half(values(random));
    } else {
        for (float& element : result.pointer<float>()) element = values(random);
    }
    return result;
}

child_result run_process(std::vector<std::string> words) {
    words.insert(words.begin(), "env");
    std::vector<char*> arguments(words.size() + 1);
    std::transform(words.begin(), words.end(), arguments.begin(), [](std::string& word) { return word.data(); });

    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) throw std::runtime_error("cannot make a pipe");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    pid_t child = 0;
    int state = posix_spawnp(&child, "env", &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    std::array<char, 64> answer{};
    const bool ended = state == 0 && waitpid(child, &state, 0) == child;
    const bool answered = ended && read(ends[0], answer.data(), answer.size() - 1) >= 0;
    close(ends[0]);
    if (!answered) throw std::runtime_error("cannot run a child process");
    return {WIFEXITED(state) ? WEXITSTATUS(state) : 128 + WTERMSIG(state), answer.data()};
}

double run_child(const std::string& task, const std::string& argument, const std::vector<std::string>& environment) {
    std::vector<std::string> words = environment;
    words.insert(words.end(),
                 {std::filesystem::read_symlink("/proc/self/exe"), std::string(child_flag), task, argument});
    const child_result result = run_process(words);
    if (result.code != 0) throw std::runtime_error("the child process for " + task + " failed");
    return std::stod(result.printed);
}

bool add_child_task(const std::string& task, const std::function<double(const std::string&)>& body) {
    return child_tasks().emplace(task, body).second;
}

} // namespace bench

int main(int argc, char** argv) {
    try {
        if (argc == 4 && argv[1] == bench::child_flag) {
            std::cout << bench::child_tasks().at(argv[2])(argv[3]) << std::endl;
            return 0;
        }
        benchmark::Initialize(&argc, argv);
        if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
        benchmark::AddCustomContext("device", bench::open_engine().device().name);
        benchmark::RunSpecifiedBenchmarks();
        return 0;
    } catch (const std::exception& failure) {
        std::cerr << failure.what() << '\n';
        return 1;
    }
}

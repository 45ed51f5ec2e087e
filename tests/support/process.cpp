#include "process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace test {

process::process(const std::vector<std::string>& command, const std::vector<std::string>& environment,
                 const std::string& folder) {
    std::vector<std::string> words{"env"};
    if (!folder.empty()) words.push_back("--chdir=" + folder);
    words.insert(words.end(), environment.begin(), environment.end());
    words.insert(words.end(), command.begin(), command.end());
    std::vector<char*> arguments(words.size() + 1);
    std::transform(words.begin(), words.end(), arguments.begin(), [](std::string& word) { return word.data(); });

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, logs_.path("out").c_str(), O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, logs_.path("err").c_str(), O_WRONLY | O_CREAT, 0600);
    const int failure = posix_spawnp(&id_, "env", &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    REQUIRE(failure == 0);
}

process_result process::wait() {
    int state = 0;
    REQUIRE(waitpid(id_, &state, 0) == id_);
    return {WIFEXITED(state) ? WEXITSTATUS(state) : 128 + WTERMSIG(state), read_text(logs_.path("out")),
            read_text(logs_.path("err"))};
}

std::string built_path(const std::string& name) {
    return std::filesystem::read_symlink("/proc/self/exe").parent_path() / name;
}

} // namespace test

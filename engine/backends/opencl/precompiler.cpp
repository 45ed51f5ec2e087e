#include "backends/opencl/precompiler.hpp"

#include <utility>

#include "backends/opencl/drivers.hpp"
#include "backends/opencl/objects.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace clgraft::driver::opencl {
namespace {

/// Waits for a byte. False once the process has ended, which closes the socket.
bool receive(int socket) {
    for (char byte = 0;;) {
        if (const ssize_t count = recv(socket, &byte, 1, 0); count >= 0 || errno != EINTR) return count > 0;
    }
}

} // namespace

precompiler::precompiler(const std::string& source, const std::string& options, const cl::Device& target) {
    std::vector<std::string> texts{library_folder() / "clgraft-precompile", std::string(pocl_platform),
                                   info<CL_DEVICE_NAME>(target), options, std::to_string(source.size())};
    std::vector<char*> arguments(texts.size() + 1);
    std::ranges::transform(texts, arguments.begin(), [](std::string& text) { return text.data(); });
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
    socket_ = ends[0];
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDIN_FILENO);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
        posix_spawn_file_actions_addopen(&files, stream, "/dev/null", O_WRONLY, 0);
    if (pid_t child = 0; posix_spawn(&child, arguments.front(), &files, nullptr, arguments.data(), environ) == 0) {
        while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
        }
    }
    posix_spawn_file_actions_destroy(&files);
    close(ends[1]);
    if (std::cmp_not_equal(send(socket_, source.data(), source.size(), MSG_NOSIGNAL), source.size()))
        shutdown(socket_, SHUT_WR);
}

precompiler::~precompiler() {
    if (socket_ < 0) return;
    shutdown(socket_, SHUT_WR);
    wait();
    close(socket_);
}

void precompiler::wait_for_build() const { receive(socket_); }

void precompiler::wait() const {
    while (receive(socket_)) {
    }
}

} // namespace clgraft::driver::opencl

// The program behind backends/opencl/precompiler.hpp. Arguments: the platform's name, the device's name, the build
// options and the source's length. The source comes on standard input, and the program ends when that is closed. A
// byte on that socket says that the build is over.
#include <CL/opencl.hpp>

#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <iostream>
#include <thread>

int main(int count, char** texts) {
    const std::vector<std::string> arguments(texts + 1, texts + count);
    // The process that was started ends at once, so that its parent has no child left to wait for.
    if (arguments.size() != 4 || fork() != 0) return 0;
    std::string source(std::strtoul(arguments[3].c_str(), nullptr, 10), '\0');
    if (!std::cin.read(source.data(), std::ssize(source))) return 2;
    std::thread([] { _exit(std::cin.get() == EOF ? 1 : 2); }).detach();

    std::vector<cl::Platform> platforms;
    cl::Platform::get(&platforms);
    for (const cl::Platform& platform : platforms) {
        std::vector<cl::Device> devices;
        if (platform.getInfo<CL_PLATFORM_NAME>() == arguments[0]) platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
        for (const cl::Device& device : devices) {
            if (device.getInfo<CL_DEVICE_NAME>() != arguments[1]) continue;
            const cl::Program program(cl::Context(device), source);
            const bool is_built = program.build(device, arguments[2].c_str()) == CL_SUCCESS;
            // The rest must not slow the first run down.
            if (send(STDIN_FILENO, "", 1, MSG_NOSIGNAL) != 1) _exit(1);
            setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 5);
            _exit(is_built && !program.getInfo<CL_PROGRAM_BINARY_SIZES>().empty() ? 0 : 1);
        }
    }
    _exit(1);
}

#include "backends/opencl/drivers.hpp"

#include "backends/opencl/advice.hpp"
#include "backends/opencl/objects.hpp"
#include "backends/opencl/opencl.hpp"
#include "ir/errors.hpp"
#include "ir/files.hpp"

#include <dlfcn.h>

#include <fstream>
#include <mutex>

namespace clgraft::driver::opencl {
namespace {

namespace fs = std::filesystem;

/// It is taken when the library is loaded, since the library's path may be a relative one.
const fs::path own_folder = [] {
    Dl_info library{};
    if (dladdr(&pocl_platform, &library) == 0) return fs::path("/");
    std::error_code ignored;
    return fs::absolute(library.dli_fname, ignored).parent_path();
}();

std::vector<cl::Platform> registered_platforms() {
    std::vector<cl::Platform> found;
    // The loader reports having no driver as an error.
    static_cast<void>(cl::Platform::get(&found));
    return found;
}

struct packaged_driver {
    /// Whether this installation looks for one.
    bool is_offered = false;
    /// Empty if none is installed.
    fs::path path;
    /// Null if it does not start, and `problem` then says why.
    cl_platform_id platform = nullptr;
    std::string problem;
};

/// Does what the loader does for a registered driver. The loader then passes calls on through the platform's own table.
void start(packaged_driver& driver) {
    void* library = dlopen(driver.path.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* entry = library != nullptr ? dlsym(library, "clGetExtensionFunctionAddress") : nullptr;
    if (entry == nullptr) {
        driver.problem = dlerror();
        return;
    }
    const auto look_up = reinterpret_cast<void* (*)(const char*)>(entry);
    const auto list = reinterpret_cast<decltype(&clGetPlatformIDs)>(look_up("clIcdGetPlatformIDsKHR"));
    if (list == nullptr || list(1, &driver.platform, nullptr) != CL_SUCCESS) driver.problem = "it has no platform";
}

const packaged_driver& packaged() {
    // It is never destroyed, since devices may be listed while the process exits.
    static const packaged_driver* const found = [] {
        auto* driver = new packaged_driver;
        std::ifstream lines(own_folder / "cpu-drivers.txt");
        driver->is_offered = lines.is_open() && core::environment("OCL_ICD_VENDORS").empty();
        for (std::string line; driver->is_offered && driver->path.empty() && std::getline(lines, line);) {
            std::error_code ignored;
            if (fs::is_regular_file(own_folder / line, ignored))
                driver->path = fs::canonical(own_folder / line, ignored);
        }
        if (!driver->path.empty()) start(*driver);
        return driver;
    }();
    return *found;
}

std::string advice_for_cpu() {
    std::string advice = "For the CPU: apt install pocl-opencl-icd";
#ifdef __x86_64__
    if (packaged().is_offered) advice += ", or pip install 'clgraft[cpu]'";
#endif
    return advice;
}

} // namespace

const fs::path& library_folder() { return own_folder; }

std::vector<cl::Device> all_devices() {
    // Drivers start up in their first clGetDeviceIDs, and PoCL reports no device to a second thread meanwhile.
    static std::mutex starting;
    const std::lock_guard lock(starting);
    std::vector<cl::Device> devices;
    const auto add = [&](const cl::Platform& platform) {
        std::vector<cl::Device> more;
        // One broken driver must not hide the others' devices.
        if (platform.getDevices(CL_DEVICE_TYPE_ALL, &more) == CL_SUCCESS)
            devices.insert(devices.end(), more.begin(), more.end());
    };
    std::ranges::for_each(registered_platforms(), add);
    const auto is_cpu = [](const cl::Device& found) {
        return (found.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) != 0;
    };
    if (std::ranges::none_of(devices, is_cpu) && packaged().platform != nullptr) add(cl::Platform(packaged().platform));
    return devices;
}

std::string explain_absence() {
    const std::vector<cl::Platform> found = registered_platforms();
    std::vector<std::string> lines = advice_for_gpus("/sys");
    lines.push_back(advice_for_cpu());
    if (const packaged_driver& driver = packaged(); !driver.path.empty()) {
        lines.push_back(fmt::format("{} is installed, but {}", driver.path.string(),
                                    driver.problem.empty() ? "lists no device" : "does not start: " + driver.problem));
    }
    if (found.empty()) {
        return fmt::format("no OpenCL device: no OpenCL driver was found. Install one (the packages are Debian's and "
                           "Ubuntu's).\n  {}\nIf one is installed, the loader does not see it: look for its .icd file "
                           "in /etc/OpenCL/vendors, and check OCL_ICD_VENDORS, which replaces that folder and may name "
                           "a driver's library",
                           fmt::join(lines, "\n  "));
    }
    return fmt::format(
        "no OpenCL device: the drivers {} are installed, but list none. PoCL lists none when it cannot "
        "write to its own cache folder (set POCL_CACHE_DIR) or POCL_DEVICES is wrong. A GPU driver needs "
        "access to its device files: join the render or video group, or pass them to the container. If "
        "those drivers are for other hardware, install another.\n  {}",
        core::quoted_list(found, info<CL_PLATFORM_NAME, cl::Platform>), fmt::join(lines, "\n  "));
}

} // namespace clgraft::driver::opencl

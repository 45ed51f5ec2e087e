#include "backends/cuda/api.hpp"

#include "ir/errors.hpp"
#include "ir/files.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>
#include <vector>

namespace clgraft::driver::cuda {
namespace {

void* open_library(const std::string& name) { return dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL); }

template <class Function>
void look_up(void* library, Function& wanted, std::string& problem) {
    wanted.unchecked = reinterpret_cast<decltype(wanted.unchecked)>(dlsym(library, wanted.symbol));
    if (wanted.unchecked == nullptr)
        problem = fmt::format("{} is missing; clgraft needs CUDA 11.2 or later", wanted.symbol);
}

#define CLGRAFT_LOOK_UP(name, ...) look_up(library, api.name, api.problem);

std::string name_of_error(const driver_api& api, int code) {
    const char* name = nullptr;
    api.error_name.unchecked(code, &name);
    return fmt::format("{} ({})", name != nullptr ? name : "a CUDA error", code);
}

driver_api load_driver() {
    driver_api api;
    void* library = open_library("libcuda.so.1");
    if (library == nullptr) {
        api.problem = fmt::format("NVIDIA's driver cannot be loaded ({})", dlerror());
        return api;
    }
    CLGRAFT_CUDA_DRIVER_FUNCTIONS(CLGRAFT_LOOK_UP)
    if (!api.problem.empty()) return api;
    int code = api.init.unchecked(0);
    if (code == 0) code = api.driver_version.unchecked(&api.release);
    if (code != 0) {
        api.problem = fmt::format("NVIDIA's driver fails to start with {}. Check nvidia-smi and CUDA_VISIBLE_DEVICES",
                                  name_of_error(api, code));
    }
    return api;
}

/// Newest first, from the driver's own major version: a driver rejects the binaries of a later one.
std::vector<std::string> nvrtc_candidates(int driver_major) {
    if (const std::string chosen = core::environment("CLGRAFT_NVRTC"); !chosen.empty()) return {chosen};
    std::vector<std::string> folders{""};
    for (const std::string& root : {core::environment("CUDA_HOME"), core::environment("CUDA_PATH")}) {
        if (!root.empty())
            folders.insert(folders.end(), {fmt::format("{}/lib64/", root), fmt::format("{}/lib/", root)});
    }
    folders.emplace_back("/usr/local/cuda/lib64/");
    std::vector<std::string> candidates;
    for (int major = driver_major; major >= 11; --major) {
        for (const std::string& folder : folders)
            candidates.push_back(fmt::format("{}libnvrtc.so.{}{}", folder, major, major == 11 ? ".2" : ""));
    }
    return candidates;
}

/// NVRTC opens its built-ins by name, which fails where its folder is not on the search path, unless they are loaded.
void load_builtins(const nvrtc_api& api, int major, int minor) {
    Dl_info found{};
    if (dladdr(reinterpret_cast<void*>(api.version.unchecked), &found) == 0) return;
    open_library(std::filesystem::path(found.dli_fname)
                     .replace_filename(fmt::format("libnvrtc-builtins.so.{}.{}", major, minor)));
}

nvrtc_api examine_nvrtc(void* library, int architecture) {
    nvrtc_api api;
    CLGRAFT_NVRTC_FUNCTIONS(CLGRAFT_LOOK_UP)
    if (!api.problem.empty()) return api;
    int major = 0;
    int minor = 0;
    api.version.unchecked(&major, &minor);
    api.release = major * 1000 + minor * 10;
    int count = 0;
    api.architecture_count.unchecked(&count);
    std::vector<int> known(static_cast<size_t>(count));
    api.architectures.unchecked(known.data());
    for (const int other : known) {
        if (other <= architecture) api.target = std::max(api.target, other);
    }
    if (api.target == 0) {
        api.problem =
            fmt::format("NVRTC {} cannot compile for sm_{}. Install an older one, or set CLGRAFT_NVRTC to its path",
                        major, architecture);
    } else {
        load_builtins(api, major, minor);
    }
    return api;
}

nvrtc_api load_nvrtc(int architecture) {
    constexpr int newest_major = 13;
    const int driver_major = cu().problem.empty() ? cu().release / 1000 : newest_major;
    nvrtc_api unfit;
    std::string cause;
    for (const std::string& candidate : nvrtc_candidates(driver_major)) {
        void* library = open_library(candidate);
        if (library == nullptr) {
            if (cause.empty()) cause = dlerror();
            continue;
        }
        nvrtc_api api = examine_nvrtc(library, architecture);
        if (api.problem.empty()) return api;
        unfit = std::move(api);
    }
    if (unfit.problem.empty()) {
        unfit.problem =
            fmt::format("NVRTC cannot be loaded ({0}). Install that of CUDA {1} (conda-forge's cuda-nvrtc, or "
                        "the CUDA toolkit), or set CLGRAFT_NVRTC to the path of libnvrtc.so.{1}",
                        cause, driver_major);
    }
    return unfit;
}

#undef CLGRAFT_LOOK_UP

} // namespace

const driver_api& cu() {
    // Never destroyed: the caller's globals may release an engine after ours are gone.
    static const auto* const api = new driver_api(load_driver());
    return *api;
}

const nvrtc_api& nvrtc(int architecture) {
    static std::mutex mutex;
    static auto* const loaded = new std::map<int, nvrtc_api>;
    const std::lock_guard lock(mutex);
    if (!loaded->contains(architecture)) loaded->emplace(architecture, load_nvrtc(architecture));
    return loaded->at(architecture);
}

void throw_failure(int code, const char* symbol) {
    if (std::string_view(symbol).starts_with("nvrtc"))
        core::fail(status::build_failed, "{} failed with code {}", symbol, code);
    core::fail(code == error_out_of_memory ? status::out_of_memory : status::device_failed, "{} failed with {}", symbol,
               name_of_error(cu(), code));
}

} // namespace clgraft::driver::cuda

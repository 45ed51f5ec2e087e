#include "backends/opencl/advice.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <fstream>

namespace clgraft::driver::opencl {
namespace {

struct gpu_kind {
    /// Matches the device's modalias, as a kernel module's alias does. PCI's class 3 is the display controllers.
    const char* pattern;
    const char* advice;
};

constexpr const char* for_nvidia = "For the NVIDIA GPU: install NVIDIA's driver (Debian: apt install nvidia-driver "
                                   "nvidia-opencl-icd; Ubuntu: ubuntu-drivers install). In a container that has it, "
                                   "set OCL_ICD_VENDORS=libnvidia-opencl.so.1";
constexpr const char* for_amd = "For the AMD GPU: install ROCm's rocm-opencl-runtime, or apt install mesa-opencl-icd "
                                "and set RUSTICL_ENABLE=radeonsi";
constexpr std::array gpu_kinds{
    gpu_kind{"pci:v000010DE*bc03sc*", for_nvidia},
    gpu_kind{"pci:v00001002*bc03sc*", for_amd},
    // Instinct cards may call themselves accelerators.
    gpu_kind{"pci:v00001002*bc12sc*", for_amd},
    gpu_kind{"pci:v00008086*bc03sc*", "For the Intel GPU: apt install intel-opencl-icd"},
    gpu_kind{"of:*Carm,mali-[!d]*", "For the Mali GPU: install your board's libmali, or apt install mesa-opencl-icd "
                                    "and set RUSTICL_ENABLE=panfrost"},
    gpu_kind{"of:*Cqcom,adreno", "For the Adreno GPU: install Qualcomm's OpenCL driver, or apt install "
                                 "mesa-opencl-icd and set RUSTICL_ENABLE=freedreno"},
};

} // namespace

std::vector<std::string> advice_for_gpus(const std::filesystem::path& sysfs) {
    std::vector<std::string> advice;
    for (const char* bus : {"bus/pci/devices", "bus/platform/devices"}) {
        std::error_code ignored;
        for (const auto& device : std::filesystem::directory_iterator(sysfs / bus, ignored)) {
            std::string alias;
            std::getline(std::ifstream(device.path() / "modalias"), alias);
            for (const gpu_kind& kind : gpu_kinds) {
                if (fnmatch(kind.pattern, alias.c_str(), 0) == 0 && std::ranges::count(advice, kind.advice) == 0)
                    advice.emplace_back(kind.advice);
            }
        }
    }
    return advice;
}

} // namespace clgraft::driver::opencl

#include "backends/opencl/advice.hpp"
#include "support.hpp"

namespace {

std::vector<std::string> advice_for(const std::vector<std::string>& aliases) {
    const test::scratch_folder sysfs;
    for (size_t i = 0; i < aliases.size(); ++i) {
        const std::string bus = aliases[i].starts_with("pci:") ? "pci" : "platform";
        sysfs.write("bus/" + bus + "/devices/" + std::to_string(i) + "/modalias", aliases[i] + '\n');
    }
    return clgraft::driver::opencl::advice_for_gpus(sysfs.path());
}

const std::string geforce = "pci:v000010DEd00002204sv000010DEsd0000147Dbc03sc00i00";
const std::string iris = "pci:v00008086d00009A49sv00001028sd00000991bc03sc00i00";

} // namespace

TEST_CASE("each kind of GPU is told its own driver") {
    const std::vector<std::pair<std::string, std::string>> cases{
        {geforce, "nvidia-opencl-icd"},
        {"pci:v000010DEd00002330sv000010DEsd000016C1bc03sc02i00", "libnvidia-opencl.so.1"},
        {"pci:v00001002d000073BFsv00001002sd00000E3Abc03sc00i00", "rocm-opencl-runtime"},
        {"pci:v00001002d000074A1sv00001002sd000074A1bc12sc00i00", "rocm-opencl-runtime"},
        {iris, "intel-opencl-icd"},
        {"of:NgpuT(null)Crockchip,rk3588-maliCarm,mali-valhall-csf", "libmali"},
        {"of:NgpuT(null)Cqcom,adreno-630.2Cqcom,adreno", "Qualcomm"}};
    for (const auto& [alias, driver] : cases) {
        INFO(alias);
        const std::vector<std::string> advice = advice_for({alias});
        REQUIRE(advice.size() == 1);
        test::check_contains(advice[0], {driver});
    }
    CHECK(advice_for({geforce, iris, geforce}).size() == 2);
}

TEST_CASE("other hardware of the GPUs' makers asks for no driver") {
    CHECK(advice_for({}).empty());
    CHECK(advice_for({"pci:v000010DEd00001AEFsv000010DEsd0000147Dbc04sc03i00",
                      "pci:v00008086d00001533sv000010DEsd00000003bc02sc00i00", "of:NdisplayT(null)Carm,mali-dp650",
                      "of:NgmuT(null)Cqcom,adreno-gmu-630.2Cqcom,adreno-gmu", "platform:serial8250"})
              .empty());
}

// Devices that are listed, but cannot be used.
#include "disguise.hpp"

using namespace clgraft;
using namespace test;

namespace {

size_t index_for(const std::string& spec) { return engine(engine_config{.device = spec}).device().index; }

void check_passed_over(const std::string& reason) {
    CHECK(list_devices().front().name == "Disguised");
    for (const char* spec : {" ", "opencl", "portable computing"}) CHECK(index_for(spec) == 1);
    for (const char* spec : {"0", "disguised", "gpu:0", "opencl:0"})
        check_fails([&] { index_for(spec); }, {"Disguised cannot be used", reason}, status::no_device);
    check_fails([&] { index_for("no such"); }, {"which cannot be used", reason}, status::no_device);
}

} // namespace

TEST_CASE("a GPU is the default device only if it can be used") {
    if (!can_disguise()) return;
    const as_gpu disguise;
    SECTION("a sound one") {
        as_gpu::answer_text(CL_DEVICE_VERSION, "OpenCL 1.2 Mesa 1.1");
        CHECK(index_for(" ") == 0);
        CHECK(index_for("gpu") == 0);
    }
    SECTION("one that is not available") {
        as_gpu::answer(CL_DEVICE_AVAILABLE, cl_bool{CL_FALSE});
        check_passed_over("not available");
    }
    SECTION("one without a compiler") {
        as_gpu::answer(CL_DEVICE_COMPILER_AVAILABLE, cl_bool{CL_FALSE});
        check_passed_over("no compiler");
    }
    SECTION("an old one") {
        const std::string version = GENERATE("OpenCL 1.0 CUDA", "OpenCL 1.1 Mesa 22.3.6");
        as_gpu::answer_text(CL_DEVICE_VERSION, version);
        check_passed_over(version + ", and clgraft needs OpenCL 1.2");
    }
    SECTION("one with an old compiler") {
        as_gpu::answer_text(CL_DEVICE_OPENCL_C_VERSION, "OpenCL C 1.1 ");
        check_passed_over("OpenCL C 1.1");
    }
}

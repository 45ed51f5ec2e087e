#include "backends/opencl/drivers.hpp"
#include "backends/opencl/objects.hpp"
#include "backends/opencl/opencl.hpp"
#include "ir/errors.hpp"
#include "ir/files.hpp"
#include "ir/text.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace clgraft::driver::opencl {
namespace {

constexpr std::string_view rough_division_option = "-DCLGRAFT_ROUGH_DIVISION";

/// Takes a version such as "OpenCL 1.1 Mesa" or "OpenCL C 1.1".
bool is_before_1_2(const std::string& version) {
    const std::string_view number =
        std::string_view(version).substr(std::min(version.find_first_of("0123456789"), version.size()), 3);
    return number == "1.0" || number == "1.1";
}

/// Why the device cannot be used; empty if it can.
std::string problem_of(const cl::Device& queried) {
    const auto too_old = [](const std::string& version) {
        return fmt::format("it has {}, and clgraft needs OpenCL 1.2 or later", core::trimmed(version));
    };
    const cl::Platform platform(info<CL_DEVICE_PLATFORM>(queried));
    for (const std::string& version : {info<CL_DEVICE_VERSION>(queried), info<CL_PLATFORM_VERSION>(platform)}) {
        if (is_before_1_2(version)) return too_old(version);
    }
    if (info<CL_DEVICE_AVAILABLE>(queried) == CL_FALSE) return "its driver reports it as not available";
    if (info<CL_DEVICE_COMPILER_AVAILABLE>(queried) == CL_FALSE) return "its driver has no compiler";
    if (info<CL_DEVICE_NAME>(queried).starts_with("llvmpipe") && core::environment("CLGRAFT_ALLOW_LLVMPIPE") != "1") {
        return "it ends a kernel's loops after 65,535 turns in all, and the results are then wrong without a word. Use "
               "PoCL, or set CLGRAFT_ALLOW_LLVMPIPE=1 for small tests";
    }
    const std::string language = info<CL_DEVICE_OPENCL_C_VERSION>(queried);
    return is_before_1_2(language) ? too_old(language) : "";
}

/// The first number of an extension's query. Zero if the driver does not answer.
template <class Number = cl_uint>
uint64_t extension_info(const cl::Device& queried, cl_device_info name) {
    std::array<Number, 16> values{};
    return clGetDeviceInfo(queried(), name, sizeof values, values.data(), nullptr) == CL_SUCCESS ? values[0] : 0;
}

/// For a device that is this processor. A driver's compiler may be too old to know these instructions by name.
void add_host_instructions([[maybe_unused]] device_facts& facts) {
#ifdef __x86_64__
    constexpr unsigned avx_vnni = 1U << 4U;
    std::array<unsigned, 4> words{};
    if (__get_cpuid_count(7, 1, words.data(), &words[1], &words[2], &words[3]) != 0 && (words[0] & avx_vnni) != 0)
        facts.dot_product_width = 32;
    if (__builtin_cpu_supports("avx512vnni")) facts.dot_product_width = 64;
    facts.supports_bf16 = __builtin_cpu_supports("avx512bf16");
#endif
}

/// Adds what kernels are chosen by. OpenCL 1.2 leaves most of it to each vendor's extensions.
void add_arithmetic(device_facts& facts, const cl::Device& queried, const std::string& extensions) {
    const auto has = [&](const std::string& name) { return extensions.find(' ' + name + ' ') != std::string::npos; };
    facts.supports_f16 = has("cl_khr_fp16");
    facts.supports_f64 = has("cl_khr_fp64");
    facts.supports_sub_groups = has("cl_intel_subgroups");
    facts.float_vector_width = info<CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT>(queried);
    facts.half_vector_width = facts.supports_f16 ? info<CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF>(queried) : 0;
    facts.byte_vector_width = info<CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR>(queried);
    if (has("cl_khr_integer_dot_product") || has("cl_arm_integer_dot_product_int8")) facts.dot_product_width = 4;
    if (facts.type == device_type::cpu && facts.shares_host_memory) add_host_instructions(facts);
    if (has("cl_nv_device_attribute_query")) {
        facts.sub_group_size = extension_info(queried, CL_DEVICE_WARP_SIZE_NV);
        if (10 * extension_info(queried, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
                extension_info(queried, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV) >=
            61)
            facts.dot_product_width = 4;
    }
    if (has("cl_amd_device_attribute_query"))
        facts.sub_group_size = extension_info(queried, CL_DEVICE_WAVEFRONT_WIDTH_AMD);
    // Intel's compilers take 8, 16 or 32 for each kernel, by the registers that it needs.
    if (facts.supports_sub_groups) facts.sub_group_size = 16;
    if (facts.type == device_type::gpu && has("cl_intel_subgroups")) {
        // The driver counts execution units. A work-group runs on one sub-slice, which has several.
        const uint64_t together =
            has("cl_intel_device_attribute_query") ? extension_info(queried, CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL) : 0;
        facts.compute_units = std::max<uint64_t>(facts.compute_units / (together != 0 ? together : 8), 1);
    }
}

device_facts facts_of(const cl::Device& queried) {
    const cl::Platform platform(info<CL_DEVICE_PLATFORM>(queried));
    const cl_device_type type = info<CL_DEVICE_TYPE>(queried);
    device_facts facts;
    facts.backend = backend::opencl;
    facts.type = device_type::accelerator;
    if ((type & CL_DEVICE_TYPE_CPU) != 0) facts.type = device_type::cpu;
    if ((type & CL_DEVICE_TYPE_GPU) != 0) facts.type = device_type::gpu;
    facts.name = core::trimmed(info<CL_DEVICE_NAME>(queried));
    facts.platform = platform_name(queried);
    facts.driver_version = info<CL_DRIVER_VERSION>(queried);
    facts.compute_units = info<CL_DEVICE_MAX_COMPUTE_UNITS>(queried);
    facts.global_memory_bytes = info<CL_DEVICE_GLOBAL_MEM_SIZE>(queried);
    facts.max_buffer_bytes = info<CL_DEVICE_MAX_MEM_ALLOC_SIZE>(queried);
    facts.local_memory_bytes = info<CL_DEVICE_LOCAL_MEM_SIZE>(queried);
    facts.max_work_group_size = info<CL_DEVICE_MAX_WORK_GROUP_SIZE>(queried);
    facts.compiler_identity = info<CL_PLATFORM_VERSION>(platform) + '\n' + info<CL_DEVICE_VERSION>(queried);
    std::vector<size_t> local_sizes = info<CL_DEVICE_MAX_WORK_ITEM_SIZES>(queried);
    local_sizes.resize(3, 1);
    std::copy_n(local_sizes.begin(), 3, facts.max_local_size.begin());
    facts.max_group_count.fill(std::numeric_limits<uint32_t>::max());
    facts.max_constant_bytes = info<CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE>(queried);
    // OpenCL 1.0 lacks the query.
    facts.shares_host_memory =
        !is_before_1_2(info<CL_DEVICE_VERSION>(queried)) && info<CL_DEVICE_HOST_UNIFIED_MEMORY>(queried) != CL_FALSE;
    add_arithmetic(facts, queried, ' ' + info<CL_DEVICE_EXTENSIONS>(queried) + ' ');
    facts.supports_images = info<CL_DEVICE_IMAGE_SUPPORT>(queried) != CL_FALSE;
    if (facts.supports_images && !is_before_1_2(info<CL_DEVICE_VERSION>(queried))) {
        facts.max_plane_size = {info<CL_DEVICE_IMAGE2D_MAX_WIDTH>(queried),
                                info<CL_DEVICE_IMAGE2D_MAX_HEIGHT>(queried)};
        facts.max_volume_size = {info<CL_DEVICE_IMAGE3D_MAX_WIDTH>(queried),
                                 info<CL_DEVICE_IMAGE3D_MAX_HEIGHT>(queried),
                                 info<CL_DEVICE_IMAGE3D_MAX_DEPTH>(queried)};
        facts.max_image_layers = info<CL_DEVICE_IMAGE_MAX_ARRAY_SIZE>(queried);
    }
    facts.rough_division = rounding_option_of(queried) == rough_division_option;
    const bool is_pocl = facts.platform == pocl_platform;
    facts.works_in_host_storage = is_pocl && facts.type == device_type::cpu && facts.shares_host_memory;
    facts.misaligns_structs = is_pocl && facts.type == device_type::cpu;
    // Oclgrind's compiler is not thread-safe.
    facts.parallel_builds = facts.platform != "Oclgrind";
    // Oclgrind runs kernels on the thread that submits them, and aborts if two threads do so at once.
    facts.parallel_submissions = facts.platform != "Oclgrind";
    return facts;
}

} // namespace

std::string rounding_option_of(const cl::Device& target) {
    // By default a GPU's quotient may be 2.5 units off, and floor(165.0f / 15) then 10. CPUs round correctly.
    if (info<CL_DEVICE_TYPE>(target) == CL_DEVICE_TYPE_CPU) return "";
    const bool is_offered = (info<CL_DEVICE_SINGLE_FP_CONFIG>(target) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
    // Intel's driver does not offer the option where the hardware lacks it, but takes it and corrects each quotient.
    const std::string platform = platform_name(target);
    const bool is_emulated = platform.starts_with("Intel(R) OpenCL") && platform.ends_with("Graphics");
    return std::string(is_offered || is_emulated ? "-cl-fp32-correctly-rounded-divide-sqrt" : rough_division_option);
}

std::vector<device_entry> list_devices() {
    std::vector<device_entry> entries;
    for (const cl::Device& found : all_devices()) {
        entries.push_back({facts_of(found), problem_of(found), [found] {
                               const std::vector<cl::Device> one{found};
                               return make_device(
                                   create<cl::Context>("clCreateContext", one, nullptr, nullptr, nullptr), found);
                           }});
    }
    return entries;
}

std::vector<device_entry> context_devices(void* native_context, void* native_queue) {
    cl::Context context(static_cast<cl_context>(native_context), true);
    std::vector<cl::Device> members;
    if (native_queue != nullptr) {
        const cl::CommandQueue queue(static_cast<cl_command_queue>(native_queue), true);
        context = info<CL_QUEUE_CONTEXT>(queue);
        if (native_context != nullptr && context() != native_context) {
            core::refuse("native_queue belongs to another context than native_context");
        }
        members = {info<CL_QUEUE_DEVICE>(queue)};
    } else {
        members = info<CL_CONTEXT_DEVICES>(context);
    }
    const std::vector<cl::Device> listed = all_devices();
    std::vector<device_entry> entries;
    for (const cl::Device& member : members) {
        entries.push_back(
            {facts_of(member), problem_of(member), [context, member] { return make_device(context, member); }});
        const auto is_member = [&](const cl::Device& other) { return other() == member(); };
        entries.back().facts.index =
            static_cast<size_t>(std::find_if(listed.begin(), listed.end(), is_member) - listed.begin());
    }
    return entries;
}

} // namespace clgraft::driver::opencl

#include "backends/opencl/objects.hpp"
#include "backends/opencl/precompiler.hpp"
#include "ir/build_options.hpp"
#include "ir/errors.hpp"
#include "ir/text.hpp"

#include <optional>
#include <thread>

namespace clgraft::driver::opencl {
namespace {

/// Counts a build while it lives.
class build_under_way {
public:
    build_under_way() = default;
    build_under_way(const build_under_way&) = delete;
    build_under_way& operator=(const build_under_way&) = delete;
    ~build_under_way() { --builds; }

    bool began_alone() const { return began_alone_; }

private:
    static inline std::atomic<int> builds = 0;
    bool began_alone_ = builds++ == 0;
};

template <cl_uint Name>
auto argument_info(const cl::Kernel& code, cl_uint index) {
    cl_int result = CL_SUCCESS;
    auto value = code.getArgInfo<Name>(index, &result);
    check(result, "clGetKernelArgInfo");
    return value;
}

template <cl_uint Name>
auto group_info(const cl::Kernel& code, const cl::Device& target) {
    cl_int result = CL_SUCCESS;
    auto value = code.getWorkGroupInfo<Name>(target, &result);
    check(result, "clGetKernelWorkGroupInfo");
    return value;
}

/// PoCL renames whatever is called after a built-in function, such as a kernel "mix" or a parameter "step".
std::string own_name(const std::string& reported) { return reported.substr(reported.starts_with("_cl_") ? 4 : 0); }

parameter describe_parameter(const cl::Kernel& code, cl_uint index) {
    parameter result;
    result.name = own_name(argument_info<CL_KERNEL_ARG_NAME>(code, index));
    result.type = argument_info<CL_KERNEL_ARG_TYPE_NAME>(code, index);
    result.type = std::string(core::trimmed(result.type.substr(0, result.type.find('*'))));
    if (result.type.starts_with("unsigned ")) result.type.replace(0, 9, "u");
    if (result.type.starts_with("signed ")) result.type.erase(0, 7);
    result.points_to_const = (argument_info<CL_KERNEL_ARG_TYPE_QUALIFIER>(code, index) & CL_KERNEL_ARG_TYPE_CONST) != 0;
    switch (argument_info<CL_KERNEL_ARG_ADDRESS_QUALIFIER>(code, index)) {
    case CL_KERNEL_ARG_ADDRESS_GLOBAL: result.kind = parameter_kind::global_pointer; break;
    case CL_KERNEL_ARG_ADDRESS_CONSTANT: result.kind = parameter_kind::constant_pointer; break;
    case CL_KERNEL_ARG_ADDRESS_LOCAL: result.kind = parameter_kind::local_pointer; break;
    default: result.kind = parameter_kind::value;
    }
    // Images and pipes have an access qualifier.
    if (const auto access = argument_info<CL_KERNEL_ARG_ACCESS_QUALIFIER>(code, index);
        access != CL_KERNEL_ARG_ACCESS_NONE) {
        // Some drivers put the qualifier before the name.
        result.type.erase(0, result.type.rfind(' ') + 1);
        result.kind = result.type.starts_with("image") ? parameter_kind::image : parameter_kind::other;
        result.points_to_const = access == CL_KERNEL_ARG_ACCESS_READ_ONLY;
        result.is_write_only = access == CL_KERNEL_ARG_ACCESS_WRITE_ONLY;
    }
    if (result.type == "sampler_t") result.kind = parameter_kind::sampler;
    return result;
}

kernel_signature describe_kernel(const cl::Kernel& code, const cl::Device& target) {
    kernel_signature result;
    result.symbol = info<CL_KERNEL_FUNCTION_NAME>(code);
    const cl_uint count = info<CL_KERNEL_NUM_ARGS>(code);
    for (cl_uint index = 0; index < count; ++index) result.parameters.push_back(describe_parameter(code, index));
    result.max_group_size = group_info<CL_KERNEL_WORK_GROUP_SIZE>(code, target);
    result.static_local_bytes = group_info<CL_KERNEL_LOCAL_MEM_SIZE>(code, target);
    result.required_local_size = group_info<CL_KERNEL_COMPILE_WORK_GROUP_SIZE>(code, target);
    return result;
}

std::string cause_of_failure(cl_int code, const std::string& options, const std::string& log) {
    if (code == CL_INVALID_BUILD_OPTIONS) return fmt::format("the compiler rejects the build options \"{}\"", options);
    if (core::lower_case(log).find("error") != std::string::npos) return "the kernel does not compile";
    return "the driver failed to build the kernel, and reports no error in its source. See whether the disk under the "
           "driver's cache or temporary files is full";
}

bool can_precompile(const cl::Device& target) {
    return std::thread::hardware_concurrency() > 1 && platform_name(target) == pocl_platform;
}

struct opencl_module final : module {
    cl::Program program;
    cl::Device target;
    std::optional<precompiler> ahead;

    std::unique_ptr<kernel> create_kernel(const std::string& entry_point) override {
        auto result = std::make_unique<opencl_kernel>();
        result->signature = &kernels.at(entry_point);
        result->handle = create<cl::Kernel>("clCreateKernel", program, result->signature->symbol.c_str());
        return result;
    }

    void expect_binary() override {
        // Starting a process takes as long as compiling a few kernels.
        constexpr size_t least_kernels = 4;
        if (!ahead && kernels.size() >= least_kernels && can_precompile(target))
            ahead.emplace(info<CL_PROGRAM_SOURCE>(program), program.getBuildInfo<CL_PROGRAM_BUILD_OPTIONS>(target),
                          target);
    }

    std::string binary() override {
        if (ahead) ahead->wait();
        ahead.reset();
        // The caller's context may have more devices than ours, each with a slot in these lists.
        const std::vector<cl::Device> devices = info<CL_PROGRAM_DEVICES>(program);
        const auto binaries = info<CL_PROGRAM_BINARIES>(program);
        for (size_t i = 0; i < std::min(devices.size(), binaries.size()); ++i) {
            if (devices[i]() == target()) return {binaries[i].begin(), binaries[i].end()};
        }
        return {};
    }
};

} // namespace

void opencl_kernel::set_buffer(size_t index, const buffer& argument) {
    check(clSetKernelArg(handle(), static_cast<cl_uint>(index), sizeof(cl_mem), &argument.native), "clSetKernelArg");
    if (direct) direct->set_buffer(index, argument);
}

void opencl_kernel::set_scalar(size_t index, std::string_view bytes) {
    const cl_int code = clSetKernelArg(handle(), static_cast<cl_uint>(index), bytes.size(), bytes.data());
    if (code == CL_INVALID_ARG_SIZE) {
        core::refuse("argument {} is a scalar of {} bytes, but the parameter has another size", index, bytes.size());
    }
    check(code, "clSetKernelArg");
    if (direct) direct->set_scalar(index, bytes);
}

void opencl_kernel::set_local(size_t index, size_t bytes) {
    check(clSetKernelArg(handle(), static_cast<cl_uint>(index), std::max<size_t>(bytes, 1), nullptr), "clSetKernelArg");
}

std::shared_ptr<module> build_module(const device_context& owner, const std::string& source,
                                     const std::string& options) {
    check_room_to_compile(owner.device, source.size());
    auto result = std::make_shared<opencl_module>();
    result->target = owner.device;
    result->program = create<cl::Program>("clCreateProgramWithSource", owner.context, source, false);
    const std::string all_options =
        options + " -cl-kernel-arg-info" + (core::relaxes_math(options) ? "" : " " + owner.rounding_option);
    // A shorter source is built about as soon as a process has started.
    constexpr size_t long_source = 64 << 10;
    const cl_int code = [&] {
        const build_under_way own;
        if (!own.began_alone() && source.size() >= long_source && can_precompile(owner.device))
            result->ahead.emplace(source, all_options, owner.device).wait_for_build();
        return result->program.build(owner.device, all_options.c_str());
    }();
    if (code == CL_BUILD_PROGRAM_FAILURE || code == CL_INVALID_BUILD_OPTIONS) {
        const std::string log = result->program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(owner.device);
        throw error(status::build_failed, cause_of_failure(code, options, log), {}, log);
    }
    check(code, "clBuildProgram");
    if (info<CL_PROGRAM_NUM_KERNELS>(result->program) == 0) return result;
    std::vector<cl::Kernel> all;
    check(result->program.createKernels(&all), "clCreateKernelsInProgram");
    for (const cl::Kernel& one : all) {
        kernel_signature signature = describe_kernel(one, owner.device);
        const std::string name = own_name(signature.symbol);
        result->kernels.emplace(name, std::move(signature));
    }
    return result;
}

std::shared_ptr<module> load_module(const device_context& owner, std::string_view binary, signature_table kernels) {
    auto result = std::make_shared<opencl_module>();
    result->target = owner.device;
    result->kernels = std::move(kernels);
    const size_t size = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    cl_int code = CL_SUCCESS;
    result->program =
        cl::Program(clCreateProgramWithBinary(owner.context(), 1, &result->target(), &size, &bytes, nullptr, &code));
    check(code, "clCreateProgramWithBinary");
    check(result->program.build(owner.device), "clBuildProgram");
    // Some drivers look at a binary only when a kernel is asked for.
    for (const auto& entry : result->kernels) result->create_kernel(entry.first);
    return result;
}

} // namespace clgraft::driver::opencl

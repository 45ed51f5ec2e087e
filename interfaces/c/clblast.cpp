// CLBlast as a host operator, written against the public interface as a plug-in would be.
#include "clblast.hpp"

#include "fork.hpp"
#include "ir/errors.hpp"
#include "linear/clblast.hpp"

#include <clblast_c.h>
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <thread>

namespace clgraft::api {
namespace {

using core::refuse;

struct library {
    decltype(&CLBlastSgemmWithTempBuffer) multiply = nullptr;
    decltype(&CLBlastSGemmTempBufferSize) scratch_bytes = nullptr;
    decltype(&CLBlastSgemmStridedBatched) multiply_batch = nullptr;
    decltype(&CLBlastClearCache) clear_cache = nullptr;
    decltype(&CLBlastOverrideParameters) set_parameters = nullptr;
    /// clblast::RetrieveParameters, which the C API lacks.
    int (*get_parameters)(cl_device_id, const std::string&, int, std::unordered_map<std::string, size_t>&) = nullptr;
    /// Before 1.6.3, its second kernel gives wrong products with tiles that are not square.
    bool has_faulty_tiles = true;
};

/// CLBlast cannot be asked for its version, but it installs itself as libclblast.so.1.MINOR.PATCH. A copy with another
/// name counts as old.
bool is_older(const library& found, const char* file_name) {
    Dl_info origin{};
    if (dladdr(reinterpret_cast<void*>(found.multiply), &origin) == 0) return true;
    std::error_code ignored;
    const std::string own = std::filesystem::canonical(origin.dli_fname, ignored).filename();
    return !own.starts_with("libclblast.so.1.") || strverscmp(own.c_str(), file_name) < 0;
}

/// Held for every call. CLBlast's caches are global, and two threads that fill one entry fail.
std::mutex calling;
/// Empty until it is loaded, and again from the start of the process's exit.
library loaded;

/// The cached programs keep their contexts alive, and at exit would be released after the driver has gone.
void release_programs(bool exiting) {
    const std::lock_guard lock(calling);
    if (loaded.clear_cache != nullptr) loaded.clear_cache();
    if (exiting) loaded.clear_cache = nullptr;
}

void release_at_exit() try {
    // This thread's own storage has been destroyed by now, and Oclgrind writes to it in every call.
    if (!is_forked()) std::thread(release_programs, true).join();
} catch (const std::system_error&) {
    // CLBlast then releases them itself.
}

/// Linked in, the library's tables would cost every process milliseconds to set up. Call this with the lock held.
const library& clblast() {
    if (loaded.multiply != nullptr) return loaded;
    const auto require = [](void* found) {
        if (found != nullptr) return found;
        core::fail(status::unsupported,
                   "CLBlast cannot be loaded ({}). Install it (Debian: libclblast1), or choose gemm=own", dlerror());
    };
    void* opened = require(dlopen("libclblast.so.1", RTLD_NOW | RTLD_LOCAL));
    const auto find = [&]<class Function>(Function& target, const char* name) {
        target = reinterpret_cast<Function>(require(dlsym(opened, name)));
    };
    library found;
    find(found.multiply, "CLBlastSgemmWithTempBuffer");
    find(found.scratch_bytes, "CLBlastSGemmTempBufferSize");
    find(found.multiply_batch, "CLBlastSgemmStridedBatched");
    find(found.clear_cache, "CLBlastClearCache");
    find(found.set_parameters, "CLBlastOverrideParameters");
    find(found.get_parameters,
         "_ZN7clblast18RetrieveParametersEP13_cl_device_idRKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEENS_"
         "9PrecisionERSt13unordered_mapIS7_mSt4hashIS7_ESt8equal_toIS7_ESaISt4pairIS8_mEEE");
    found.has_faulty_tiles = is_older(found, "libclblast.so.1.6.3");
    if (std::atexit(release_at_exit) != 0) throw std::bad_alloc();
    return loaded = found;
}

void check(int code) {
    if (code == CLBlastSuccess) return;
    const bool is_memory = code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY;
    core::fail(is_memory ? status::out_of_memory : status::device_failed, "CLBlast or its driver gave the status {}",
               code);
}

/// Row-major and dense.
struct product {
    explicit product(const op_call& call) {
        const std::string_view flags = call.data();
        const std::vector<layout> inputs = call.input_layouts();
        if (call.backend() != backend::opencl) core::fail(status::unsupported, "it needs an OpenCL device");
        if (flags.size() != 2 || flags.find_first_not_of("NT") != std::string_view::npos)
            refuse("its data must be NN, NT, TN or TT, got \"{}\"", flags);
        if (call.compute_data_type() != data_type::f32)
            refuse("it computes in f32, not {}", to_string(call.compute_data_type()));
        if (inputs.size() != 2) refuse("it takes 2 inputs, got {}", inputs.size());
        for (const layout& input : inputs) {
            if (input.data_type != data_type::f32 || !input.is_dense() || input.rank() < 2 || input.count() == 0)
                refuse("it takes dense f32 matrices that are not empty, got {}", to_string(input));
        }
        std::vector<int64_t> a = inputs[0].dims();
        std::vector<int64_t> b = inputs[1].dims();
        a_pitch = static_cast<size_t>(a.back());
        b_pitch = static_cast<size_t>(b.back());
        if (flags[0] == 'T') a_form = CLBlastTransposeYes, std::iter_swap(a.end() - 2, a.end() - 1);
        if (flags[1] == 'T') b_form = CLBlastTransposeYes, std::iter_swap(b.end() - 2, b.end() - 1);
        if (!std::equal(a.begin(), a.end() - 2, b.begin(), b.end() - 2) || a.back() != b[b.size() - 2])
            refuse("it cannot multiply {} by {}", to_string(expr_list(a)), to_string(expr_list(b)));
        if (!primitives::fits_clblast(a, b))
            refuse("{} by {} is too large for it", to_string(expr_list(a)), to_string(expr_list(b)));
        rows = static_cast<size_t>(a[a.size() - 2]);
        depth = static_cast<size_t>(a.back());
        columns = static_cast<size_t>(a.back() = b.back());
        batch = static_cast<size_t>(inputs[0].count()) / rows / depth;
        output = {data_type::f32, a};
    }

    bool in_one_call() const { return batch > 1 && depth % primitives::clblast_batch_depth == 0; }

    size_t batch = 1;
    size_t rows = 0;
    size_t columns = 0;
    size_t depth = 0;
    size_t a_pitch = 0;
    size_t b_pitch = 0;
    CLBlastTranspose a_form = CLBlastTransposeNo;
    CLBlastTranspose b_form = CLBlastTransposeNo;
    layout output;
};

/// Where CLBlast lays operands out for its fast kernel. The products of one queue take turns in it.
struct scratch {
    std::unique_ptr<_cl_mem, decltype(&clReleaseMemObject)> buffer{nullptr, clReleaseMemObject};
    size_t bytes = 0;
};

struct node_state {
    product shape;
    std::shared_ptr<scratch> space;

    /// With no rows, CLBlast builds its program and then refuses the size.
    CLBlastStatusCode enqueue(cl_command_queue queue, size_t rows, cl_mem a, cl_mem b, cl_mem y) const {
        const product& p = shape;
        const size_t a_step = p.rows * p.depth;
        const size_t b_step = p.depth * p.columns;
        const size_t y_step = p.rows * p.columns;
        if (p.in_one_call()) {
            return clblast().multiply_batch(CLBlastLayoutRowMajor, p.a_form, p.b_form, rows, p.columns, p.depth, 1, a,
                                            0, p.a_pitch, a_step, b, 0, p.b_pitch, b_step, 0, y, 0, p.columns, y_step,
                                            p.batch, &queue, nullptr);
        }
        CLBlastStatusCode code = CLBlastSuccess;
        for (size_t i = 0; i < p.batch && code == CLBlastSuccess; ++i) {
            code = clblast().multiply(CLBlastLayoutRowMajor, p.a_form, p.b_form, rows, p.columns, p.depth, 1, a,
                                      i * a_step, p.a_pitch, b, i * b_step, p.b_pitch, 0, y, i * y_step, p.columns,
                                      &queue, nullptr, space->buffer.get());
        }
        return code;
    }
};

/// CLBlast's tables have such tiles for some devices. Call this with the lock held.
void avoid_faulty_tiles(cl_device_id device) {
    if (!clblast().has_faulty_tiles) return;
    std::unordered_map<std::string, size_t> current;
    check(clblast().get_parameters(device, "Xgemm", CLBlastPrecisionSingle, current));
    if (current["GEMMK"] == 0 || current["MWG"] == current["NWG"]) return;
    std::array names{"GEMMK", "KREG", "KWG", "KWI", "MDIMA", "MDIMC", "MWG", "NDIMB",
                     "NDIMC", "NWG",  "SA",  "SB",  "STRM",  "STRN",  "VWM", "VWN"};
    const std::array<size_t, 16> values{0, 1, 32, 2, 16, 16, 64, 8, 8, 64, 1, 1, 0, 0, 4, 4};
    check(clblast().set_parameters(device, "Xgemm", CLBlastPrecisionSingle, names.size(), names.data(), values.data()));
}

/// One for each engine.
class clblast_user {
public:
    clblast_user() = default;
    clblast_user(const clblast_user&) = delete;
    clblast_user& operator=(const clblast_user&) = delete;
    ~clblast_user() {
        if (has_programs_) release_programs(false);
    }

    std::shared_ptr<node_state> prepare(const op_call& call) {
        const std::lock_guard lock(calling);
        auto* queue = static_cast<cl_command_queue>(call.native().queue);
        std::erase_if(spaces_, [](const auto& item) { return item.second.expired(); });
        auto state = std::make_shared<node_state>(node_state{product(call), spaces_[queue].lock()});
        if (!state->space) spaces_[queue] = state->space = std::make_shared<scratch>();
        has_programs_ = true;
        avoid_faulty_tiles(static_cast<cl_device_id>(call.native().device));
        if (const int code = state->enqueue(queue, 0, nullptr, nullptr, nullptr); code != CLBlastInvalidDimension)
            check(code);

        // A matrix that is not at the start of its buffer is always laid out anew.
        const product& p = state->shape;
        const size_t offset = p.batch > 1 ? 1 : 0;
        size_t bytes = 0;
        if (!p.in_one_call()) {
            check(clblast().scratch_bytes(CLBlastLayoutRowMajor, p.a_form, p.b_form, p.rows, p.columns, p.depth, offset,
                                          p.a_pitch, offset, p.b_pitch, offset, p.columns, &queue, &bytes));
        }
        if (bytes <= state->space->bytes) return state;
        cl_int code = CL_SUCCESS;
        cl_mem larger =
            clCreateBuffer(static_cast<cl_context>(call.native().context), CL_MEM_READ_WRITE, bytes, nullptr, &code);
        check(code);
        state->space->buffer.reset(larger);
        state->space->bytes = bytes;
        return state;
    }

private:
    std::map<cl_command_queue, std::weak_ptr<scratch>> spaces_;
    bool has_programs_ = false;
};

void execute(const op_call& call) {
    const auto& state = *static_cast<const node_state*>(call.state());
    const std::lock_guard lock(calling);
    check(state.enqueue(static_cast<cl_command_queue>(call.native().queue), state.shape.rows,
                        static_cast<cl_mem>(call.inputs()[0]), static_cast<cl_mem>(call.inputs()[1]),
                        static_cast<cl_mem>(call.outputs()[0])));
}

std::vector<layout> infer(const op_call& call) {
    if (const size_t count = call.output_layouts().size(); count != 1) refuse("it has 1 output, not {}", count);
    const product shape(call);
    // Without the library the plan fails, rather than its run. The tuner and stored results then pass this way over.
    const std::lock_guard lock(calling);
    clblast();
    return {shape.output};
}

} // namespace

void register_clblast(core::operator_registry& operators) {
    const auto implementation = std::make_shared<op_implementation>(op_implementation{
        primitives::clblast_op_id, execute, infer,
        [user = std::make_shared<clblast_user>()](const op_call& call) { return user->prepare(call); }});
    operators.add(std::array{to_dto(*implementation)}, implementation);
}

} // namespace clgraft::api

// A stand-in for a CUDA device. Its buffers are the host's, so that a plan can read the inputs that decide its shapes.
#include "backends/cuda/cuda.hpp"
#include "backends/cuda/objects.hpp"
#include "ir/errors.hpp"

#include <sys/mman.h>

#include <cstring>
#include <regex>

namespace clgraft::driver::cuda {
namespace {

[[noreturn]] void refuse_to_run() {
    core::fail(
        status::no_device,
        "an architecture such as sm_90 only serves to compile and plan; to run, select a device such as \"cuda\"");
}

/// Pages cost nothing until they are written.
struct reserved_buffer final : buffer {
    explicit reserved_buffer(size_t size) {
        native = mmap(nullptr, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (native == MAP_FAILED) core::fail(status::out_of_memory, "the host cannot reserve {} bytes", size);
        bytes = size;
        region.space = native;
    }
    ~reserved_buffer() override { munmap(native, bytes + 1); }
};

struct idle_kernel final : kernel {
    void set_buffer(size_t /*index*/, const buffer& /*argument*/) override {}
    void set_scalar(size_t /*index*/, std::string_view /*bytes*/) override {}
    void set_local(size_t /*index*/, size_t /*bytes*/) override {}
};

struct unloaded_module final : module {
    std::string code;

    std::unique_ptr<kernel> create_kernel(const std::string& /*entry_point*/) override {
        return std::make_unique<idle_kernel>();
    }
    std::string binary() override { return code; }
};

struct idle_stream final : stream {
    std::shared_ptr<event> launch(kernel& /*code*/, const launch_size& /*size*/, bool /*timed*/) override {
        refuse_to_run();
    }
    // A new buffer holds zeros, and any other fill or copy is part of a run.
    void fill(buffer& /*target*/, std::string_view /*pattern*/, size_t /*bytes*/) override {}
    void copy(buffer& /*target*/, buffer& /*source*/, size_t /*bytes*/) override { refuse_to_run(); }
    void write(buffer& target, const void* data, size_t bytes) override { std::memcpy(target.native, data, bytes); }
    void* map(buffer& target, size_t /*bytes*/, bool /*for_writing*/) override { return target.native; }
    void unmap(buffer& /*target*/, void* /*mapped*/) override {}
    std::shared_ptr<event> record(bool /*timed*/) override { refuse_to_run(); }
    void wait(event& /*earlier*/) override {}
    void finish() override {}
};

/// The numbers of the first match after `heading`, and before the next `end`. None if there is no match.
std::vector<size_t> numbers_after(const std::string& text, const std::string& heading, std::string_view end,
                                  const char* pattern) {
    const size_t start = std::min(text.find(heading), text.size());
    const std::string part = text.substr(start, text.find(end, start + heading.size()) - start);
    std::smatch found;
    std::regex_search(part, found, std::regex(pattern));
    std::vector<size_t> numbers;
    for (size_t i = 1; i < found.size() && found[i].matched; ++i) numbers.push_back(std::stoul(found[i]));
    return numbers;
}

/// Works out what a driver would report, from the assembler's log and the kernel's launch bounds.
void add_limits(kernel_signature& signature, const compiled_code& code) {
    constexpr size_t warp = 32;
    const auto logged = [&](const char* pattern) {
        const auto numbers =
            numbers_after(code.log, "Compiling entry function '" + signature.symbol + "'", "Compiling entry", pattern);
        return numbers.empty() ? 0 : numbers.front();
    };
    signature.static_local_bytes = logged(R"((\d+) bytes smem)");
    // A block has 65,536 registers. Threads get them eight at a time, and warps are placed four at a time.
    const size_t registers = std::max<size_t>((logged(R"(Used (\d+) registers)") + 7) / 8 * 8, 1);
    size_t bound = 1;
    const auto sides =
        numbers_after(code.ptx, ".entry " + signature.symbol + "(", "{", R"(\.maxntid (\d+)(?:, (\d+), (\d+))?)");
    for (const size_t side : sides) bound *= side;
    signature.max_group_size = std::min<size_t>(sides.empty() ? 1024 : std::min<size_t>(bound, 1024),
                                                65536 / registers / (4 * warp) * 4 * warp);
}

class planning_device final : public device {
public:
    explicit planning_device(int architecture) : architecture_(architecture) {}

    std::shared_ptr<buffer> allocate(size_t bytes) override { return std::make_shared<reserved_buffer>(bytes); }
    std::shared_ptr<buffer> slice(const std::shared_ptr<buffer>& /*whole*/, size_t /*offset*/,
                                  size_t /*bytes*/) override {
        refuse_to_run();
    }
    std::shared_ptr<buffer> wrap_native(void* /*native*/, size_t /*bytes*/) override { refuse_to_run(); }
    std::shared_ptr<buffer> wrap_host(void* /*data*/, size_t /*bytes*/) override { refuse_to_run(); }
    std::shared_ptr<event> wrap_event(void* /*native*/) override { refuse_to_run(); }
    std::shared_ptr<stream> open_stream(void* /*native*/, bool /*profiling*/) override {
        return std::make_shared<idle_stream>();
    }

    std::shared_ptr<module> build(const std::string& source, const std::string& options,
                                  const std::vector<std::string>& entry_points) override {
        compiled_code code = compile(source, options + " --ptxas-options=-v", entry_points, architecture_);
        for (auto& item : code.kernels) add_limits(item.second, code);
        return load(code.binary, std::move(code.kernels));
    }

    std::shared_ptr<module> load(std::string_view binary, signature_table kernels) override {
        auto result = std::make_shared<unloaded_module>();
        result->code = binary;
        result->kernels = std::move(kernels);
        return result;
    }

private:
    int architecture_;
};

} // namespace

std::optional<device_entry> planning_target(const std::string& spec) {
    // The most shared memory that a block can ask for, in KiB.
    static const std::map<int, size_t> shared_kib{
        {50, 48}, {52, 48},  {53, 48}, {60, 48},  {61, 48},   {62, 48},   {70, 96},   {72, 96},  {75, 64}, {80, 163},
        {86, 99}, {87, 163}, {89, 99}, {90, 227}, {100, 227}, {103, 227}, {110, 227}, {120, 99}, {121, 99}};
    std::smatch parts;
    if (spec.size() > 16 || spec.find("sm_") == std::string::npos ||
        !std::regex_match(spec, parts, std::regex(R"((?:cuda:)?sm_(\d{1,4}))")))
        return {};
    const int architecture = std::stoi(parts[1]);
    if (!shared_kib.contains(architecture)) {
        core::fail(status::no_device, "sm_{} is unknown; the architectures are: {}", architecture,
                   core::quoted_list(shared_kib, [](const auto& item) { return fmt::format("sm_{}", item.first); }));
    }
    if (const std::string& problem = nvrtc(architecture).problem; !problem.empty())
        throw error(status::no_device, problem);
    device_facts facts = facts_of_architecture(architecture);
    // Past those of the devices that there are.
    facts.index = 1000 + static_cast<size_t>(architecture);

    facts.name = fmt::format("sm_{}", architecture);
    facts.platform = "NVRTC";

    facts.only_plans = true;
    // An architecture does not decide these three. They are those of a large card.
    facts.compute_units = 128;
    facts.global_memory_bytes = facts.max_buffer_bytes = uint64_t{80} << 30U;
    facts.local_memory_bytes = shared_kib.at(architecture) << 10U;
    facts.max_work_group_size = 1024;
    facts.max_local_size = {1024, 1024, 64};
    facts.max_group_count = {0x7fffffff, 65535, 65535};
    facts.max_constant_bytes = 65536;
    return device_entry{facts, {}, [architecture] { return std::make_shared<planning_device>(architecture); }};
}

} // namespace clgraft::driver::cuda

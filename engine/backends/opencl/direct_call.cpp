#include "backends/opencl/direct_call.hpp"

#include "backends/opencl/objects.hpp"
#include "ir/files.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <cstring>
#include <regex>

namespace clgraft::driver::opencl {
namespace {

/// What such a function knows of its launch. The releases agree on these members. Those that follow are for printf,
/// variables at program scope and get_work_dim, which no chained kernel uses.
struct launch_context {
    std::array<uint64_t, 3> groups{1, 1, 1};
    std::array<uint64_t, 3> offset{};
    std::array<uint64_t, 3> local{1, 1, 1};
    std::array<uint64_t, 8> unused{};
};

/// Each argument is the address of a value.
using group_function = void (*)(const void* const* arguments, launch_context* context, uint64_t x, uint64_t y,
                                uint64_t z);

constexpr size_t max_arguments = 256;
/// The driver may have specialised a library for grids below this size.
constexpr size_t small_grid = 65535;

uint64_t libraries_ever_loaded() {
    uint64_t count = 0;
    const auto note = [](dl_phdr_info* first, size_t /*size*/, void* noted) {
        *static_cast<uint64_t*>(noted) = first->dlpi_adds;
        return 1;
    };
    dl_iterate_phdr(note, &count);
    return count;
}

/// Null unless the kernel's library for groups of one work-item is loaded, or the one for groups of any size.
std::shared_ptr<void> find_function(const std::string& symbol) {
    struct search {
        std::string folder;
        std::string found;
    } state{fmt::format("/{}/", symbol), {}};
    const auto look_at = [](dl_phdr_info* library, size_t /*size*/, void* given) {
        search& wanted = *static_cast<search*>(given);
        const std::string_view path = library->dlpi_name;
        const size_t folder = path.find(wanted.folder);
        if (folder == std::string_view::npos) return 0;
        const std::string_view local_size = path.substr(folder + wanted.folder.size());
        if (!local_size.starts_with("1-1-1-") && !local_size.starts_with("0-0-0/")) return 0;
        wanted.found = path;
        return 1;
    };
    if (dl_iterate_phdr(look_at, &state) == 0) return nullptr;
    void* const library = dlopen(state.found.c_str(), RTLD_NOW | RTLD_NOLOAD);
    if (library == nullptr) return nullptr;
    const std::shared_ptr<void> held(library, dlclose);
    return {held, dlsym(library, fmt::format("_pocl_kernel_{}_workgroup", symbol).c_str())};
}

} // namespace

bool takes_direct_calls(const cl::Context& context, const cl::Device& target) {
    // The other CPU drivers of PoCL run one command at a time, so no helper would come.
    static const std::regex threaded("(pthread|cpu)-(?!tbb|minimal).*");
    static const std::regex known_release(R"([3-7]\..*)");
    return sizeof(void*) == sizeof(uint64_t) && core::environment("CLGRAFT_CHAINS") != "off" &&
           platform_name(target) == pocl_platform && std::regex_match(info<CL_DEVICE_NAME>(target), threaded) &&
           std::regex_match(info<CL_DRIVER_VERSION>(target), known_release) &&
           (info<CL_DEVICE_EXECUTION_CAPABILITIES>(target) & CL_EXEC_NATIVE_KERNEL) != 0 &&
           info<CL_CONTEXT_NUM_DEVICES>(context) == 1;
}

direct_call::direct_call(const kernel_signature& signature)
    : symbol_(signature.symbol), has_local_variables_(signature.static_local_bytes != 0),
      arguments_(signature.parameters.size()) {}

void direct_call::set_buffer(size_t index, const buffer& argument) {
    arguments_[index] = {};
    if (argument.host != nullptr)
        arguments_[index] = {reinterpret_cast<uintptr_t>(argument.host), static_cast<cl_mem>(argument.native)};
}

void direct_call::set_scalar(size_t index, std::string_view bytes) {
    arguments_[index] = {};
    if (bytes.size() <= sizeof(uint64_t)) std::memcpy(&arguments_[index].word.emplace(), bytes.data(), bytes.size());
}

bool direct_call::add_to(chain& work, const launch_size& size) {
    const auto is_word = [](const argument& item) { return item.word.has_value(); };
    if (size.rank != 1 || size.local[0] != 1 || size.offset[0] != 0 || size.global[0] >= small_grid ||
        has_local_variables_ || arguments_.size() > max_arguments || !std::ranges::all_of(arguments_, is_word))
        return false;
    if (!function_) {
        const uint64_t loaded = libraries_ever_loaded();
        if (std::exchange(searched_at_, loaded) != loaded) function_ = find_function(symbol_);
        if (!function_) return false;
    }
    std::vector<uint64_t> words;
    words.reserve(arguments_.size());
    for (const argument& item : arguments_) {
        words.push_back(*item.word);
        if (item.memory != nullptr) work.buffers.emplace_back(item.memory, true);
    }
    auto run = [function = function_, words = std::move(words), groups = size.global[0]](size_t group) {
        std::array<const void*, max_arguments> addresses; // NOLINT(*-member-init): as many are set as the kernel reads
        for (size_t i = 0; i < words.size(); ++i) addresses[i] = &words[i];
        launch_context context{{groups, 1, 1}};
        reinterpret_cast<group_function>(function.get())(addresses.data(), &context, group, 0, 0);
    };
    work.steps.push_back({size.global[0], std::move(run)});
    return true;
}

} // namespace clgraft::driver::opencl

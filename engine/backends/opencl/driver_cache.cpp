#include "backends/opencl/objects.hpp"
#include "ir/errors.hpp"
#include "ir/files.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace clgraft::driver::opencl {
namespace {

/// By PoCL's own rule.
std::string pocl_cache_folder() {
    if (std::string chosen = core::environment("POCL_CACHE_DIR"); !chosen.empty()) return chosen;
    if (const std::string caches = core::environment("XDG_CACHE_HOME"); !caches.empty()) return caches + "/pocl/kcache";
    const std::string home = core::environment("HOME");
    return (home.empty() ? "/tmp" : home + "/.cache") + "/pocl/kcache";
}

} // namespace

void check_room_to_compile(const cl::Device& target, size_t source_bytes) {
    if (platform_name(target) != pocl_platform) return;
    // Its preprocessed source alone takes 1 MiB.
    const size_t bytes = (size_t{2} << 20U) + 2 * source_bytes;
    const std::string folder = pocl_cache_folder();
    // Taking the room also meets a quota or a lack of inodes, which the disk's free space would not show.
    std::string name = folder + "/clgraft-XXXXXX";
    const int file = mkostemp(name.data(), O_CLOEXEC);
    int cause = errno;
    if (file >= 0) {
        unlink(name.c_str());
        cause = posix_fallocate(file, 0, static_cast<off_t>(bytes));
        close(file);
    }
    if (cause != ENOSPC && cause != EDQUOT && cause != EROFS && cause != EFBIG) return;
    core::fail(
        status::device_failed,
        "PoCL needs {} bytes in its cache folder {} to compile, and cannot write them: {}. Make room there, or set "
        "POCL_CACHE_DIR to another folder",
        bytes, folder, std::generic_category().message(cause));
}

} // namespace clgraft::driver::opencl

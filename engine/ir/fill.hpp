#pragma once

#include <algorithm>
#include <string_view>

namespace clgraft::core {

/// Repeats the pattern over the storage. `bytes` is a multiple of its size, above zero.
inline void fill_with(std::string_view pattern, char* storage, size_t bytes) {
    if (pattern.find_first_not_of('\0') == std::string_view::npos) {
        std::fill_n(storage, bytes, 0);
        return;
    }
    std::ranges::copy(pattern, storage);
    for (size_t done = pattern.size(); done < bytes; done *= 2)
        std::copy_n(storage, std::min(done, bytes - done), storage + done);
}

} // namespace clgraft::core

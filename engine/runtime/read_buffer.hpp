#pragma once

#include "backends/backend.hpp"

#include <cstring>

namespace clgraft::core {

/// The first bytes of a buffer, once the queue's work has ended, as a string or a vector of bytes.
template <class Bytes>
Bytes read_buffer(driver::stream& queue, driver::buffer& source, size_t bytes) {
    Bytes result(bytes, typename Bytes::value_type{});
    if (bytes == 0) return result;
    void* mapped = queue.map(source, bytes, false);
    std::memcpy(result.data(), mapped, bytes);
    queue.unmap(source, mapped);
    return result;
}

} // namespace clgraft::core

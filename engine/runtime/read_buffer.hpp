#pragma once

#include "backends/backend.hpp"

#include <span>

namespace clgraft::core {

/// Calls `use` with the first bytes of a buffer, once the queue's work has ended.
template <class Use>
void with_mapped(driver::stream& queue, driver::buffer& target, size_t bytes, bool for_writing, Use use) {
    if (bytes == 0 || target.host != nullptr) {
        queue.finish();
        return use(std::span(static_cast<std::byte*>(target.host), bytes));
    }
    void* mapped = queue.map(target, bytes, for_writing);
    try {
        use(std::span(static_cast<std::byte*>(mapped), bytes));
    } catch (...) {
        queue.unmap(target, mapped);
        throw;
    }
    queue.unmap(target, mapped);
}

/// The same bytes, as a string or a vector of bytes.
template <class Bytes>
Bytes read_buffer(driver::stream& queue, driver::buffer& source, size_t bytes) {
    Bytes result;
    with_mapped(queue, source, bytes, false, [&](std::span<std::byte> mapped) {
        const auto* first = reinterpret_cast<const typename Bytes::value_type*>(mapped.data());
        result.assign(first, first + bytes);
    });
    return result;
}

} // namespace clgraft::core

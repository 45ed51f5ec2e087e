#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace clgraft {

/// Immutable bytes. Copies share them.
class blob {
public:
    blob() = default;
    blob(std::vector<std::byte> bytes) {
        auto owned = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
        bytes_ = *owned;
        owner_ = std::move(owned);
    }
    /// Views bytes that `owner` keeps alive.
    blob(std::shared_ptr<const void> owner, std::span<const std::byte> bytes)
        : owner_(std::move(owner)), bytes_(bytes) {}

    static blob copy_of(const void* data, size_t size) {
        const auto* first = static_cast<const std::byte*>(data);
        return std::vector<std::byte>(first, first + size);
    }
    template <class Range>
    static blob copy_of(const Range& items) {
        return copy_of(std::data(items), std::size(items) * sizeof *std::data(items));
    }

    const std::byte* data() const { return bytes_.data(); }
    size_t size() const { return bytes_.size(); }
    std::string_view text() const { return {reinterpret_cast<const char*>(data()), size()}; }
    bool operator==(const blob& other) const { return text() == other.text(); }

private:
    std::shared_ptr<const void> owner_;
    std::span<const std::byte> bytes_;
};

} // namespace clgraft

#pragma once

#include <algorithm>
#include <list>
#include <memory>

namespace clgraft::core {

/// The last few plans that were used, so that memory stays bounded however many shapes come.
template <class Item>
class recent {
public:
    /// Null if there is none. A hit counts as a use.
    template <class Test>
    std::shared_ptr<Item> find(Test matches) {
        const auto found = std::find_if(items_.begin(), items_.end(), [&](const auto& item) { return matches(*item); });
        if (found == items_.end()) return nullptr;
        items_.splice(items_.begin(), items_, found);
        return items_.front();
    }

    void add(std::shared_ptr<Item> item) {
        items_.push_front(std::move(item));
        if (items_.size() > capacity) items_.pop_back();
    }

    auto begin() const { return items_.begin(); }
    auto end() const { return items_.end(); }

private:
    static constexpr size_t capacity = 8;
    std::list<std::shared_ptr<Item>> items_;
};

} // namespace clgraft::core

// Structured arrays for pointers to structs and vectors. They are tensors of bytes, with a last axis for one record.
#pragma once

#include "binder/parameters.hpp"
#include "document.hpp"

namespace clgraft::binder {

/// How the caller's records become the kernel's.
class record_map {
public:
    /// `descr` is the text of the setting "record". Refuses fields that are not those of the parameter.
    record_map(const parameter& declared, std::string descr);
    /// The records as the compiler lays them out, if it tells how.
    static std::optional<record_map> of(const parameter& declared);

    const std::string& descr() const { return descr_; }
    int64_t given_bytes() const { return std::ssize(to_given_); }
    int64_t own_bytes() const { return std::ssize(to_own_); }

    /// Each adds the nodes that move the bytes, if they need moving, and returns the name of the result.
    std::string pack(formats::document& graph, const std::string& source) const {
        return move(graph, source, to_own_, " packed");
    }
    std::string unpack(formats::document& graph, const std::string& source) const {
        return move(graph, source, to_given_, " unpacked");
    }

private:
    std::string move(formats::document& graph, const std::string& source, const std::vector<int32_t>& places,
                     const char* suffix) const;

    std::string descr_;
    /// For each byte of the one layout, its place in the other.
    std::vector<int32_t> to_own_;
    std::vector<int32_t> to_given_;
    bool is_same_ = true;
};

} // namespace clgraft::binder

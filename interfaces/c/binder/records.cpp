#include "binder/records.hpp"

#include "ir/errors.hpp"
#include "ir/kernel_types.hpp"
#include "npy/records.hpp"

#include <clgraft/primitives.hpp>

namespace clgraft::binder {
namespace {

using formats::record_layout;

record_layout layout_of(const parameter& declared) {
    record_layout own{declared.underlying.bytes, {}};
    if (declared.underlying.name == "array") return own;
    for (const driver::type_facts::field& field : declared.underlying.fields)
        own.fields.push_back({field.offset, core::type_named(field.type)});
    return own;
}

/// A kernel has no bool in a buffer, and sees bf16 as its bits.
bool is_of_one_type(const record_layout::field& a, const record_layout::field& b) {
    return core::kernel_type_name(a.type) == core::kernel_type_name(b.type) ||
           (size_of(a.type) == size_of(b.type) && (a.type == data_type::boolean || b.type == data_type::boolean));
}

std::string types_in(const record_layout& record) {
    std::string text;
    for (size_t i = 0; i < std::min<size_t>(record.fields.size(), 32); ++i)
        text += (i == 0 ? "" : ", ") + to_string(record.fields[i].type);
    return fmt::format("{} bytes{}{}", record.bytes, text.empty() ? "" : " with ", text);
}

} // namespace

record_map::record_map(const parameter& declared, std::string descr) : descr_(std::move(descr)) {
    const record_layout given = formats::parse_record(descr_);
    const record_layout own = layout_of(declared);
    to_given_.resize(given.bytes);
    to_own_.resize(own.bytes != 0 ? own.bytes : given.bytes);
    // Where each field is in its place, any others stand for padding.
    const auto is_in_place = [&](const record_layout::field& wanted) {
        return std::ranges::any_of(given.fields, [&](const auto& field) {
            return field.offset == wanted.offset && is_of_one_type(field, wanted) && !field.big_endian;
        });
    };
    is_same_ = to_own_.size() == given.bytes && std::ranges::all_of(own.fields, is_in_place);
    if (is_same_) return;
    if (!std::ranges::equal(given.fields, own.fields, is_of_one_type)) {
        core::refuse("the records of \"{}\" are {}, but {} is {}", declared.name, types_in(given), declared.type,
                     types_in(own));
    }
    for (size_t i = 0; i < own.fields.size(); ++i) {
        const size_t bytes = size_of(own.fields[i].type);
        for (size_t byte = 0; byte < bytes; ++byte) {
            const size_t from = given.fields[i].offset + (given.fields[i].big_endian ? bytes - 1 - byte : byte);
            to_own_[own.fields[i].offset + byte] = static_cast<int32_t>(from);
            to_given_[from] = static_cast<int32_t>(own.fields[i].offset + byte);
        }
    }
}

std::optional<record_map> record_map::of(const parameter& declared) {
    const record_layout own = layout_of(declared);
    if (own.fields.empty() || declared.underlying.name != "struct") return {};
    return record_map(declared, formats::describe_record(own));
}

std::string record_map::move(formats::document& graph, const std::string& source, const std::vector<int32_t>& places,
                             const char* suffix) const {
    if (is_same_) return source;
    std::string id = source + suffix;
    std::ranges::replace(id, ':', ' ');
    graph.add(clgraft::pack(data(id + " places", layout(data_type::i32, {places.size()}), blob::copy_of(places))));
    gather moved(id, {source, id + " places"});
    moved.axis = -1;
    graph.add(clgraft::pack(moved));
    return id;
}

} // namespace clgraft::binder

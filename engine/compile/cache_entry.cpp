#include "compile/cache_entry.hpp"

#include <nlohmann/json.hpp>

#include <cstring>

namespace clgraft::driver {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(type_facts::field, offset, type)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(type_facts, name, bytes, fields)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(parameter, name, kind, type, points_to_const, is_write_only, underlying)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(kernel_signature, symbol, parameters, max_group_size, static_local_bytes,
                                   required_local_size, is_template)
} // namespace clgraft::driver

namespace clgraft::core {
namespace {

digest checksum(const digest& key, std::string_view payload) {
    return hasher().add(key).add(digest::of(payload)).result();
}

} // namespace

std::string encode_entry(const digest& key, const cache_entry& entry) {
    nlohmann::json description{{"kernels", entry.kernels}};
    if (entry.shared_program) description["shared_program"] = entry.shared_program->words;
    std::string cbor;
    nlohmann::json::to_cbor(description, cbor);
    const uint64_t length = cbor.size();
    const std::string payload =
        std::string(reinterpret_cast<const char*>(&length), sizeof length) + cbor + entry.binary;
    return std::string(checksum(key, payload).bytes()) + payload;
}

std::optional<cache_entry> decode_entry(const digest& key, std::string_view bytes) {
    uint64_t length = 0;
    if (bytes.size() < sizeof(digest) + sizeof length) return {};
    std::string_view payload = bytes.substr(sizeof(digest));
    if (!bytes.starts_with(checksum(key, payload).bytes())) return {};
    std::memcpy(&length, payload.data(), sizeof length);
    payload.remove_prefix(sizeof length);
    if (length > payload.size()) return {};
    try {
        const auto description = nlohmann::json::from_cbor(payload.substr(0, length));
        cache_entry entry{
            {}, description.at("kernels").get<driver::signature_table>(), std::string(payload.substr(length))};
        if (description.contains("shared_program"))
            description.at("shared_program").get_to(entry.shared_program.emplace().words);
        return entry;
    } catch (const nlohmann::json::exception&) {
        return {};
    }
}

} // namespace clgraft::core

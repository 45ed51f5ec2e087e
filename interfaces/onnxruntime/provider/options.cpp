#include "options.hpp"

#include <fmt/ranges.h>

#include <filesystem>
#include <sstream>

namespace clgraft::ort {
namespace {

constexpr std::string_view key_prefix = "ep.clgraftexecutionprovider.";

/// An engine or a later run must not depend on the working folder.
std::string absolute(const std::string& path) { return path.empty() ? "" : std::filesystem::absolute(path).string(); }

std::vector<std::string> paths_in(const std::string& list) {
    std::vector<std::string> paths;
    std::istringstream items(list);
    for (std::string item; std::getline(items, item, ';');) {
        if (!item.empty()) paths.push_back(absolute(item));
    }
    return paths;
}

} // namespace

provider_options read_provider_options(const ort_api& api, const OrtSessionOptions* session) {
    provider_options result;
    using text = const std::string&;
    const std::map<std::string, std::function<void(text)>> setters{
        {"device", [&](text value) { result.device = value; }},
        {"bindings", [&](text value) { result.bindings = paths_in(value); }},
        {"custom_layers", [&](text value) { result.custom_layers = paths_in(value); }},
        {"cache_dir", [&](text value) { result.cache_dir = absolute(value); }},
        {"tuning_file", [&](text value) { result.tuning_file = value == "off" ? value : absolute(value); }},
        {"precision",
         [&](text value) {
             if (value != "f32" && value != "f16" && value != "bf16")
                 refuse("the provider option precision must be f32, f16 or bf16, got \"{}\"", value);
             result.precision = parse_data_type(value);
         }},
        {"keep_small_groups", [&](text value) {
             if (value != "0" && value != "1")
                 refuse("the provider option keep_small_groups must be 0 or 1, got \"{}\"", value);
             result.keeps_scraps = value == "1";
         }}};

    const auto entries = api.own(api.query<OrtKeyValuePairs*>(&OrtApi::GetSessionOptionsConfigEntries, session),
                                 &OrtApi::ReleaseKeyValuePairs);
    const char* const* keys = nullptr;
    const char* const* values = nullptr;
    size_t count = 0;
    api->GetKeyValuePairs(entries.get(), &keys, &values, &count);
    for (size_t i = 0; i < count; ++i) {
        const std::string key = keys[i];
        if (!key.starts_with(key_prefix)) continue;
        const auto setter = setters.find(key.substr(key_prefix.size()));
        if (setter == setters.end()) {
            std::vector<std::string> known;
            for (const auto& item : setters) known.push_back(item.first);
            refuse("there is no provider option \"{}\"; the options are: {}", key.substr(key_prefix.size()),
                   fmt::join(known, ", "));
        }
        setter->second(values[i]);
    }
    result.embedded = read_settings(api, session);
    result.embedded.kernel_dir = absolute(result.embedded.kernel_dir);
    return result;
}

} // namespace clgraft::ort

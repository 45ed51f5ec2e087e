#include "binder/settings.hpp"

#include "ir/errors.hpp"

namespace clgraft::binder {
namespace {

enum class carries { nothing, text, layout, either };

struct setting_row {
    std::string_view key;
    carries value;
    /// The parameters that it is for, and the same in words. None: it is for the whole kernel.
    unsigned roles;
    std::string_view described;
};

constexpr std::array setting_rows{
    setting_row{"input", carries::layout, role::input | role::updated, "a buffer"},
    setting_row{"takes_array", carries::nothing, role::input | role::updated, "a buffer"},
    setting_row{"in_place", carries::nothing, role::updated, "a buffer that the kernel can write"},
    setting_row{"record", carries::text, role::tensors, "an input or output"},
    setting_row{"shape", carries::either, role::outputs | role::generated, "an output, or an input to generate,"},
    setting_row{"reference", carries::layout, role::outputs, "an output"},
    setting_row{"type", carries::text, role::tensors, "an input or output"},
    setting_row{"value", carries::text, role::scalar | role::sampler, "a scalar"},
    setting_row{"bytes", carries::text, role::local | role::scratch, "a local or scratch buffer"},
    setting_row{"fill", carries::text, role::output, "an output"},
    setting_row{"partial", carries::nothing, role::output, "an output"},
    setting_row{"reinterpret", carries::nothing, role::tensors, "an input or output"},
    setting_row{"names_only", carries::nothing, 0, ""},
    setting_row{"fault", carries::text, 0, ""},
};

const setting_row& row_for(const std::string& key) {
    for (const setting_row& row : setting_rows) {
        if (row.key == key) return row;
    }
    core::refuse("unknown setting \"{}\"; the settings are: {}", key,
                 core::quoted_list(setting_rows, [](const setting_row& row) { return row.key; }));
}

bool has_value(const kernel_setting& item, carries wanted) {
    const bool has_sizes = item.layout && item.layout->source == shape_source::given;
    if (wanted == carries::either) return has_sizes == item.text.empty();
    return wanted == carries::layout ? has_sizes : (wanted == carries::nothing) == item.text.empty();
}

void replace_all(std::string& text, std::string_view slot, std::string_view with) {
    for (size_t at = text.find(slot); at != std::string::npos; at = text.find(slot, at + with.size()))
        text.replace(at, slot.size(), with);
}

} // namespace

settings::settings(kernel_request request) : request_(std::move(request)) {
    for (const kernel_setting& item : all()) {
        const setting_row& row = row_for(item.key);
        if (!has_value(item, row.value) || (row.roles == 0 && !item.parameter.empty()))
            core::refuse("expected {}", form(item.key, item.parameter, "VALUE"));
        if (find(item.key, item.parameter) == &item) continue;
        if (item.parameter.empty()) core::refuse("{} is given twice with no name", name(item.key));
        core::refuse("{} names \"{}\" twice", name(item.key), item.parameter);
    }
}

const kernel_setting* settings::find(std::string_view key, std::string_view parameter) const {
    for (const kernel_setting& item : all()) {
        if (item.key == key && item.parameter == parameter) return &item;
    }
    return nullptr;
}

void settings::complete_name(std::string_view key, const std::vector<parameter>& parameters, unsigned only) {
    const auto fits = [&](const parameter& item) { return item.is_any(only); };
    if (std::count_if(parameters.begin(), parameters.end(), fits) != 1) return;
    const std::string& found = std::find_if(parameters.begin(), parameters.end(), fits)->name;
    for (kernel_setting& item : request_.settings) {
        const bool goes_with_it = item.key == key || (key == "input" && item.key == "record");
        if (goes_with_it && item.parameter.empty() && !has(item.key, found)) item.parameter = found;
    }
}

void settings::check_fit(const std::vector<parameter>& parameters, const std::string& heading) const {
    for (const kernel_setting& item : all()) {
        const setting_row& row = row_for(item.key);
        const auto takes = [&](const parameter& taker) {
            return taker.name == item.parameter && taker.is_any(row.roles);
        };
        if (row.roles == 0 || std::any_of(parameters.begin(), parameters.end(), takes)) continue;
        if (item.parameter.empty())
            core::refuse("expected {}, with a parameter of {}", form(item.key, "NAME", "VALUE"), heading);
        core::refuse("{} names \"{}\", which is not {} of {}", name(item.key), item.parameter, row.described, heading);
    }
}

std::string settings::name(const std::string& key) const {
    const std::string whole = form(key, "", "");
    return whole.substr(0, whole.find_first_of(" ="));
}

std::string settings::form(const std::string& key, std::string_view parameter, std::string_view value) const {
    const auto given = request_.forms.find(key);
    if (given == request_.forms.end())
        return fmt::format("{}{}{}={}", key, parameter.empty() ? "" : " of ", parameter, value);
    std::string text = given->second;
    replace_all(text, "{name}", parameter);
    replace_all(text, "{value}", value);
    return text;
}

} // namespace clgraft::binder

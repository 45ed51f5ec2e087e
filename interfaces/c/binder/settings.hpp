// What the user has said of a kernel's parameters, and the words in which to ask for more.
#pragma once

#include "binder/parameters.hpp"

#include <clgraft/lone_kernel.hpp>

namespace clgraft::binder {

class settings {
public:
    /// Refuses an unknown key, a setting that lacks its value, and one that is given twice.
    explicit settings(kernel_request request);

    bool for_calls() const { return request_.for_calls; }
    const std::vector<kernel_setting>& all() const { return request_.settings; }
    /// Null if it is not given.
    const kernel_setting* find(std::string_view key, std::string_view parameter) const;
    bool has(std::string_view key, std::string_view parameter) const { return find(key, parameter) != nullptr; }

    /// Gives a setting that names no parameter to the only one with one of these roles, if there is just one.
    void complete_name(std::string_view key, const std::vector<parameter>& parameters, unsigned only);
    /// Refuses a setting that none of the parameters can take. `heading` shows them.
    void check_fit(const std::vector<parameter>& parameters, const std::string& heading) const;

    /// In the caller's words: "--arg", and "--arg n=3".
    std::string name(const std::string& key) const;
    std::string form(const std::string& key, std::string_view parameter, std::string_view value) const;

private:
    kernel_request request_;
};

} // namespace clgraft::binder

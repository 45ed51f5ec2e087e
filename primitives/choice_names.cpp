#include "choice_names.hpp"

#include "ir/errors.hpp"
#include "ir/variants.hpp"

namespace clgraft::primitives {
namespace {

/// Every name that a built-in or one of ONNX's operators passes to `lowering::choose`.
constexpr std::array built_in_choices{"attention_split", "bf16_product", "byte_product", "cache",     "channel_filter",
                                      "convolution",     "depthwise",    "form",         "gemm",      "gemm_block_kib",
                                      "gemm_operands",   "gemm_split",   "gemm_tile",    "normalise", "register_tile",
                                      "sub_groups"};

void add_choice_names(const custom_gpu_primitive& kernel, std::set<std::string>& names) {
    names.insert(core::local_size_choice);
    for (const tunable& item : kernel.tunables) names.insert(item.name);
    for (const kernel_variant& variant : kernel.variants) {
        names.insert(core::variant_choice);
        for (const tunable& item : variant.tunables) names.insert(item.name);
    }
}

} // namespace

void check_choice_names(const std::vector<core::node>& nodes, const core::selection& chosen) {
    for (const auto& [key, option] : chosen) {
        const size_t dot = key.rfind('.');
        const bool is_for_all = dot == std::string::npos;
        const std::string id = key.substr(0, dot);
        if (!is_for_all && std::ranges::count(nodes, id, &core::node::id) == 0)
            core::refuse("no node has the choice \"{}\": there is no node \"{}\"", key, id);
        std::set<std::string> names;
        for (const core::node& item : nodes) {
            if (!is_for_all && item.id != id) continue;
            if (item.kernel) add_choice_names(*item.kernel, names);
            if (item.lower) names.insert(built_in_choices.begin(), built_in_choices.end());
        }
        if (!names.contains(is_for_all ? key : key.substr(dot + 1)))
            core::refuse("no node has the choice \"{}\"; the choices may be: {}", key, core::quoted_list(names));
    }
}

} // namespace clgraft::primitives

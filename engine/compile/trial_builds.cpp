#include "compile/trial_builds.hpp"

#include "compile/templates.hpp"
#include "ir/errors.hpp"
#include "ir/kernel_types.hpp"

namespace clgraft::core {
namespace {

bool has_tensor_of(const kernel_call& call, data_type type) {
    const auto is_of = [&](const tensor_layout& tensor) { return tensor.data_type == type; };
    return std::ranges::any_of(call.inputs, is_of) || std::ranges::any_of(call.outputs, is_of);
}

/// Such a kernel would go wrong if its tensors changed type under it.
bool knows_of_halves(const kernel_call& call, const expanded_source& source) {
    const auto handles_bits = [](const std::string& word) {
        constexpr std::array starts{"vload_half", "vloada_half", "vstore_half",       "vstorea_half",
                                    "as_short",   "as_ushort",   "clgraft_from_half", "clgraft_to_half"};
        return element_of(word) == "half" || word == "__half" ||
               std::ranges::any_of(starts, [&](const char* start) { return word.starts_with(start); });
    };
    return std::ranges::any_of(source.words, handles_bits) ||
           std::ranges::any_of(call.arguments, &kernel_argument::reinterpret);
}

/// The cache does not keep failures, and PoCL prints a line for each.
class failed_builds {
public:
    static failed_builds& of_process() {
        static auto& all = *new failed_builds;
        return all;
    }

    bool contains(const digest& key) {
        const std::lock_guard lock(mutex_);
        return keys_.contains(key);
    }

    void insert(const digest& key) {
        const std::lock_guard lock(mutex_);
        keys_.insert(key);
    }

private:
    std::mutex mutex_;
    std::set<digest> keys_;
};

} // namespace

data_type trial_builds::complete(kernel_call& call, backend kind) {
    const bool has_hook = sources_.expand(call.descriptor, kind)->words.contains("CLGRAFT_OUTPUT");
    const data_type type = add_tensor_types(call, call.inputs, kind, sources_);
    if (!has_hook) return type;
    // With these, a kernel with a store hook compiles as it does when nothing is fused into it.
    const std::string name(hooked_parameter);
    call.descriptor.defines.insert(call.descriptor.defines.end(),
                                   {{"CLGRAFT_OUTPUT", (kind == backend::cuda ? "float* " : "global float* ") + name},
                                    {"CLGRAFT_PASS_OUTPUT", name},
                                    {"CLGRAFT_STORE(index, value)", "((void)(index), (void)(value))"},
                                    {"CLGRAFT_STORE_N(index, values, count)", "((void)(index), (void)(values))"}});
    return type;
}

driver::signature_table trial_builds::signatures(kernel_call call, const driver::device_facts& device,
                                                 kernel_cache& kernels) {
    complete(call, device.backend);
    return kernels.get({make_kernel_source(call, call.descriptor.id, device, sources_)}).front().module->kernels;
}

data_type trial_builds::type_to_widen(const kernel_call& given, const driver::device_facts& device,
                                      kernel_cache& kernels) {
    // On CUDA, `half` needs a header.
    const bool may_lack_f16 =
        (!device.supports_f16 || device.backend == backend::cuda) && has_tensor_of(given, data_type::f16);
    if ((!may_lack_f16 && !has_tensor_of(given, data_type::bf16)) || !has_source(given.descriptor, device.backend))
        return data_type::unset;
    kernel_call call = given;
    const data_type of_template = complete(call, device.backend);
    const bool has_half_define = std::ranges::any_of(call.descriptor.defines, [](const define& item) {
        return item.name.ends_with("_TYPE") && item.value == "half";
    });
    const bool tries_f16 = may_lack_f16 && (has_half_define || of_template == data_type::f16) &&
                           !knows_of_halves(call, *sources_.expand(call.descriptor, device.backend));
    if (!tries_f16 && of_template != data_type::bf16) return data_type::unset;
    if (of_template == data_type::bf16 && call.template_type.empty()) return data_type::bf16;

    const kernel_source source = make_kernel_source(call, call.descriptor.id, device, sources_);
    try {
        if (!failed_builds::of_process().contains(source.key)) {
            const std::shared_ptr<driver::module> built = kernels.get({source}).front().module;
            const bool is_template = !built->kernels.empty() && built->kernels.begin()->second.is_template;
            return is_template && of_template == data_type::bf16 ? data_type::bf16 : data_type::unset;
        }
    } catch (const error& failure) {
        if (failure.code() != status::build_failed) throw;
        failed_builds::of_process().insert(source.key);
    }
    // A source that is at fault in another way fails again, with that error.
    return tries_f16 ? data_type::f16 : data_type::bf16;
}

} // namespace clgraft::core

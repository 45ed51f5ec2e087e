#include "ir/variants.hpp"

#include "ir/text.hpp"

#include <charconv>

namespace clgraft::core {
namespace {

bool has_opencl_source(const kernel_variant& variant) {
    return !variant.kernels_code.empty() || !variant.kernel_files.empty();
}

bool has_cuda_source(const kernel_variant& variant) {
    return !variant.cuda_code.empty() || !variant.cuda_files.empty();
}

/// An item with a name replaces those of that name.
template <class Item>
void add_items(std::vector<Item>& items, const std::vector<Item>& added) {
    if constexpr (requires(Item item) { item.name.size(); }) {
        for (const Item& item : added)
            std::erase_if(items, [&](const Item& old) { return leading_word(old.name) == leading_word(item.name); });
    }
    items.insert(items.end(), added.begin(), added.end());
}

/// Applies a variant's member to the general kernel's member of the same key.
template <class Given>
void apply_field(custom_gpu_primitive& general, std::string_view name, const Given& given) {
    detail::shared_kernel_fields<clgraft_custom_gpu_primitive>(
        general, [&]<class Member>(detail::field_key key, Member& member, auto... /*in_c*/) {
            if constexpr (std::is_same_v<Member, Given>) {
                if (key.name != name) return;
                if constexpr (requires { add_items(member, given); }) {
                    if (key.role == detail::field_role::cumulative) return add_items(member, given);
                }
                member = given;
            }
        });
}

/// A backtracking search. It binds the tunables of the constraint that lacks fewest, so that it fails early.
class constraint_solver {
public:
    constraint_solver(const custom_gpu_primitive& kernel, named_integers fixed, const expression_scope& scope)
        : values_(std::move(fixed)), scope_(scope) {
        scope_.tunables = &values_;
        for (const std::string& text : kernel.constraints) {
            constraint& added = constraints_.emplace_back(constraint{text, {}});
            const std::vector<std::string> names = names_in(text);
            for (const tunable& item : kernel.tunables) {
                if (std::find(names.begin(), names.end(), item.name) != names.end()) added.tunables.push_back(&item);
            }
        }
    }

    /// `latest` is the tunable that was bound last. The constraints that were complete before it hold.
    bool solve(const tunable* latest) {
        const auto is_free = [&](const tunable* item) { return !values_.contains(item->name); };
        const tunable* next = nullptr;
        ptrdiff_t fewest = std::numeric_limits<ptrdiff_t>::max();
        for (const auto& [test, tunables] : constraints_) {
            const ptrdiff_t lacking = std::count_if(tunables.begin(), tunables.end(), is_free);
            const bool is_new =
                latest == nullptr || std::find(tunables.begin(), tunables.end(), latest) != tunables.end();
            if (lacking == 0 && is_new && evaluate(test, scope_) == 0) return false;
            if (lacking == 0 || lacking >= fewest) continue;
            fewest = lacking;
            next = *std::find_if(tunables.begin(), tunables.end(), is_free);
        }
        if (next == nullptr) return true;
        for (const int64_t value : next->values) {
            values_[next->name] = value;
            if (solve(next)) return true;
        }
        values_.erase(next->name);
        return false;
    }

private:
    struct constraint {
        expr test;
        std::vector<const tunable*> tunables;
    };

    named_integers values_;
    expression_scope scope_;
    std::vector<constraint> constraints_;
};

} // namespace

custom_gpu_primitive with_variant(custom_gpu_primitive general, const kernel_variant& variant) {
    // Members that only make sense together give way together.
    if (has_opencl_source(variant) || has_cuda_source(variant))
        general.kernels_code = general.kernel_files = general.cuda_code = general.cuda_files = {};
    if (!variant.kernel_entry_point.empty() || !variant.cuda_entry_point.empty())
        general.kernel_entry_point = general.cuda_entry_point = "";
    if (!variant.gws.empty()) general.lws.clear();
    detail::shared_kernel_fields<clgraft_kernel_variant>(
        variant, [&]<class Member>(detail::field_key key, const Member& given, auto... /*in_c*/) {
            if (given != Member{}) apply_field(general, key.name, given);
        });
    general.variants.clear();
    return general;
}

bool applies(const kernel_variant& variant, const expression_scope& scope) {
    const bool is_for_other_backend =
        scope.device->backend == backend::cuda
            ? has_opencl_source(variant) && !has_cuda_source(variant)
            : (has_cuda_source(variant) && !has_opencl_source(variant)) ||
                  (!variant.cuda_entry_point.empty() && variant.kernel_entry_point.empty());
    return !is_for_other_backend && (variant.guard.empty() || evaluate(variant.guard, scope) != 0);
}

bool is_satisfiable(const custom_gpu_primitive& kernel, named_integers fixed, const expression_scope& scope) {
    return constraint_solver(kernel, std::move(fixed), scope).solve(nullptr);
}

std::vector<int64_t> numbers_of(std::string_view option) {
    std::vector<int64_t> numbers;
    const char* const end = option.data() + option.size();
    for (const char* next = option.data();; ++next) {
        const std::from_chars_result read = std::from_chars(next, end, numbers.emplace_back());
        next = read.ptr;
        if (read.ec != std::errc{} || (next != end && *next != 'x')) return {};
        if (next == end) return numbers;
    }
}

} // namespace clgraft::core

#include "runtime/sharing.hpp"

namespace clgraft::core {

sharing sharing_table::between(size_t output, size_t input) {
    if (plan_ == nullptr) return sharing::none;
    const auto [known, is_new] = known_.try_emplace({output, input}, sharing::none);
    if (is_new && plan_->updates_in_place(output, input)) {
        const auto is_users = [&](const task& reader) {
            return !reader.is_generated && std::ranges::count(reader.inputs, plan_->inputs[input]) != 0;
        };
        known->second = std::ranges::any_of(plan_->tasks, is_users) ? sharing::by_user : sharing::by_built_in;
    }
    return known->second;
}

} // namespace clgraft::core

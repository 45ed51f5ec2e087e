#pragma once

#include "plan/plan.hpp"

#include <map>

namespace clgraft::core {

/// Whether an output may be an input's buffer, and what kernel then writes it.
enum class sharing { none, by_built_in, by_user };

/// A plan's answers, which hold at all the shapes that it serves. Each is kept, since it takes a walk over the tasks.
class sharing_table {
public:
    /// Nothing is shared.
    sharing_table() = default;
    /// The plan must outlive this.
    explicit sharing_table(const plan& planned) : plan_(&planned) {}

    /// By their places among the plan's outputs and inputs.
    sharing between(size_t output, size_t input);

private:
    const plan* plan_ = nullptr;
    std::map<std::pair<size_t, size_t>, sharing> known_;
};

} // namespace clgraft::core

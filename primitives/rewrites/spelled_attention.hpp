// Attention as exporters spell it out: two products around a softmax.
#pragma once

#include "rewrites/matcher.hpp"

namespace clgraft::primitives::rewrites {

/// Something that is added to the scores: a tensor; or where a bool tensor has this value, a constant that hides them.
struct score_mask {
    core::value_id tensor = 0;
    std::optional<core::value_id> filler = {};
    bool fills_where = false;
};

/// Its inputs are the queries, the keys and the values. They broadcast as in a product, and so do the masks.
struct spelled_attention {
    double scale = 1;
    /// The one nearest to the softmax comes first.
    std::vector<score_mask> masks = {};
    /// The keys have their positions last.
    bool has_transposed_keys = true;
    /// If not zero, the keys and values have so many heads, which the model repeats.
    int64_t key_heads = 0;
    /// The model turns weights of NaN into zeros.
    bool clears_nan = false;
};

struct attention_match {
    const core::operation* softmax = nullptr;
    const core::operation* root = nullptr;
    core::value_list inputs = {};
    spelled_attention described = {};
};

/// No node outside a match reads its scores or weights.
std::vector<attention_match> find_attentions(const typed_graph& source);

} // namespace clgraft::primitives::rewrites

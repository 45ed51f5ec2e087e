// What language models are made of. Tensors with heads have the shape [batch, heads, positions, head size], in any
// order.
#pragma once

#include <clgraft/primitive.hpp>

#include <string_view>

namespace clgraft {

/// A weight is (q - zero point) * scale, with a scale and a zero point for each block of a row.
struct block_quantized : built_in {
    int64_t bits = 4;
    int64_t block_size = 32;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("bits", self.bits, "2, 4 or 8. A byte holds its first value in its low bits.");
        field("block_size", self.block_size, "A power of two, from 16 up.");
    }
};

struct quantized_gemm : block_quantized {
    static constexpr std::string_view kind = "quantized_gemm";
    bool int8_activations = false;

    using block_quantized::block_quantized;

    static void fields(auto& self, auto&& field) {
        block_quantized::fields(self, field);
        field("int8_activations", self.int8_activations,
              "Allow x to be rounded to 8 bits, in blocks of at most 32. That moves a result by about 0.5%.");
    }
};

struct quantized_gather : block_quantized {
    static constexpr std::string_view kind = "quantized_gather";

    using block_quantized::block_quantized;
};

struct residual_rms_norm : built_in {
    static constexpr std::string_view kind = "residual_rms_norm";
    double epsilon = 1e-5;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) { field("epsilon", self.epsilon, ""); }
};

struct rotary_embedding : built_in {
    static constexpr std::string_view kind = "rotary_embedding";
    bool interleaved = false;

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("interleaved", self.interleaved, "Pair neighbouring elements, not element i with element i + pairs.");
    }
};

struct kv_cache : built_in {
    static constexpr std::string_view kind = "kv_cache";
    expr_list length;
    std::string rotary = "none";

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("length", self.length, "One expression: the results' positions. None: the past and the new ones.");
        field("rotary", self.rotary, "`none`, `halves` or `interleaved`: the pairs that are rotated.");
    }
};

struct attention : built_in {
    static constexpr std::string_view kind = "attention";
    std::vector<std::string> extra_inputs;
    double scale = 0;
    double soft_cap = 0;
    bool causal = false;
    int64_t look_back = -1;
    int64_t look_ahead = -1;
    expr_list first_position;
    bool padded_queries = false;
    std::string empty_rows = "zero";
    std::string scores = "none";

    using built_in::built_in;

    static void fields(auto& self, auto&& field) {
        field("extra_inputs", self.extra_inputs, "What follows the values, in order: `mask`, `lengths` or both.");
        field("scale", self.scale, "The factor of the scores. Zero: 1 / sqrt(head size).");
        field("soft_cap", self.soft_cap, "If not zero, a score becomes `cap tanh(score / cap)` before the mask.");
        field("causal", self.causal, "A query sees no key after its own position.");
        field("look_back", self.look_back, "A sliding window: how many keys before its own a query sees. -1: all.");
        field("look_ahead", self.look_ahead, "The same for the keys after its own.");
        field("first_position", self.first_position,
              "One expression: the position of query 0. None: the last query has that of the last key.");
        field("padded_queries", self.padded_queries,
              "Where a length is below the number of queries, the surplus ones are the last, not the first.");
        field("empty_rows", self.empty_rows,
              "What a query that sees no key gives: `zero` or `nan`. With `always_zero`, so does one that has a "
              "score of NaN.");
        field("scores", self.scores,
              "A second output `[batch, heads, queries, keys]`: `none`, `scaled`, `capped`, `masked` or `weights`.");
    }
};

} // namespace clgraft

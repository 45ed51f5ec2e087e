// A plug-in with one host operator, "sample.nms": greedy non-maximum suppression. Each choice depends on all earlier
// ones, which suits the host better than a kernel. It needs clgraft's headers and OpenCL, but not libclgraft.
//
// Inputs   boxes f32[N, 4] as x1, y1, x2, y2; scores f32[N]
// Outputs  i32[max_boxes], the indices of the boxes that are kept, best first, then -1; i32[], their number
// Data     "max_boxes=3 iou_threshold=0.5 score_threshold=0.1"; the thresholds are optional
#include <CL/cl.h>
#include <clgraft/op_implementation.hpp>

#include <charconv>
#include <limits>
#include <sstream>

namespace {

using namespace clgraft;

struct settings {
    int32_t max_boxes = 0;
    /// A box goes if its intersection over union with one that is kept is above this.
    float iou_threshold = 0.5F;
    /// Only boxes that score above this count, and so none that scores NaN.
    float score_threshold = -std::numeric_limits<float>::infinity();
};

struct box {
    float x1, y1, x2, y2;

    float area() const { return std::max(x2 - x1, 0.0F) * std::max(y2 - y1, 0.0F); }
};

template <class Number>
bool read_setting(std::string_view word, std::string_view prefix, Number& value) {
    if (!word.starts_with(prefix)) return false;
    const auto [end, failure] = std::from_chars(word.data() + prefix.size(), word.data() + word.size(), value);
    return failure == std::errc() && end == word.data() + word.size();
}

settings parse_settings(std::string_view text) {
    settings result;
    std::istringstream words{std::string(text)};
    for (std::string word; words >> word;) {
        if (!read_setting(word, "max_boxes=", result.max_boxes) &&
            !read_setting(word, "iou_threshold=", result.iou_threshold) &&
            !read_setting(word, "score_threshold=", result.score_threshold)) {
            throw std::invalid_argument("expected max_boxes=N, iou_threshold=X or score_threshold=X, got " + word);
        }
    }
    if (result.max_boxes <= 0) throw std::invalid_argument("the data must set max_boxes above zero");
    const bool is_fraction = result.iou_threshold >= 0 && result.iou_threshold <= 1;
    if (!is_fraction) throw std::invalid_argument("iou_threshold must be from 0 to 1");
    return result;
}

bool overlap(const box& a, const box& b, float threshold) {
    const box both{std::max(a.x1, b.x1), std::max(a.y1, b.y1), std::min(a.x2, b.x2), std::min(a.y2, b.y2)};
    return both.area() > threshold * (a.area() + b.area() - both.area());
}

std::vector<int32_t> suppress(const std::vector<box>& boxes, const std::vector<float>& scores, const settings& given) {
    std::vector<int32_t> candidates;
    for (int32_t i = 0; i < std::ssize(scores); ++i) {
        if (scores[i] > given.score_threshold) candidates.push_back(i);
    }
    std::stable_sort(candidates.begin(), candidates.end(), [&](int32_t a, int32_t b) { return scores[a] > scores[b]; });
    std::vector<int32_t> kept;
    for (const int32_t next : candidates) {
        const auto hides_it = [&](int32_t other) { return overlap(boxes[other], boxes[next], given.iou_threshold); };
        if (std::none_of(kept.begin(), kept.end(), hides_it)) kept.push_back(next);
        if (std::ssize(kept) == given.max_boxes) break;
    }
    return kept;
}

/// A blocking copy on the node's own queue comes after the kernels that make its inputs, and before those that follow.
template <class Enqueue, class Item>
void copy(Enqueue enqueue, const op_call& call, void* buffer, std::vector<Item>& items) {
    if (items.empty()) return;
    const cl_int code = enqueue(static_cast<cl_command_queue>(call.native().queue), static_cast<cl_mem>(buffer),
                                CL_TRUE, 0, items.size() * sizeof(Item), items.data(), 0, nullptr, nullptr);
    if (code != CL_SUCCESS) throw error(status::device_failed, "a copy failed with code " + std::to_string(code));
}

std::vector<layout> infer(const op_call& call) {
    if (call.backend() != backend::opencl || call.compute_data_type() != data_type::f32)
        throw error(status::unsupported, "it computes in f32, on OpenCL devices");
    const std::vector<layout> inputs = call.input_layouts();
    const int64_t count = inputs.size() == 2 ? inputs[1].count() : 0;
    // Comparing whole layouts also refuses another order, or padding.
    if (inputs != std::vector<layout>{{data_type::f32, {count, 4}}, {data_type::f32, {count}}})
        throw std::invalid_argument("it takes dense boxes f32[N, 4] and scores f32[N]");
    if (count > std::numeric_limits<int32_t>::max()) throw std::invalid_argument("there are too many boxes for i32");
    return {{data_type::i32, {parse_settings(call.data()).max_boxes}}, {data_type::i32, {}}};
}

/// What one node of one network keeps between runs.
struct workspace {
    settings given;
    std::vector<box> boxes;
    std::vector<float> scores;
};

std::shared_ptr<void> prepare(const op_call& call) {
    const auto count = static_cast<size_t>(call.input_layouts()[1].count());
    return std::make_shared<workspace>(
        workspace{parse_settings(call.data()), std::vector<box>(count), std::vector<float>(count)});
}

void execute(const op_call& call) {
    workspace& state = *static_cast<workspace*>(call.state());
    copy(clEnqueueReadBuffer, call, call.inputs()[0], state.boxes);
    copy(clEnqueueReadBuffer, call, call.inputs()[1], state.scores);
    std::vector<int32_t> kept = suppress(state.boxes, state.scores, state.given);
    std::vector<int32_t> count{static_cast<int32_t>(kept.size())};
    kept.resize(static_cast<size_t>(state.given.max_boxes), -1);
    copy(clEnqueueWriteBuffer, call, call.outputs()[0], kept);
    copy(clEnqueueWriteBuffer, call, call.outputs()[1], count);
}

} // namespace

const clgraft_op_implementation* clgraft_plugin_ops(size_t* count) {
    static op_implementation nms{"sample.nms", execute, infer, prepare};
    static const clgraft_op_implementation operators = to_dto(nms);
    *count = 1;
    return &operators;
}

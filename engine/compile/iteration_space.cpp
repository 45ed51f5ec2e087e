#include "compile/iteration_space.hpp"

namespace clgraft::core {
namespace {

// Leaves room for a work-item's share past the end.
constexpr int64_t narrow_limit = (int64_t{1} << 31) - (int64_t{1} << 20);

/// For each axis of a shape of this rank, the tensor's stride along it.
dim_list broadcast_strides(const tensor_layout& tensor, size_t rank) {
    dim_list strides = tensor.pitches();
    for (size_t axis = 0; axis < strides.size(); ++axis) {
        if (tensor.shape[axis] == 1) strides[axis] = 0;
    }
    strides.insert(strides.begin(), rank - strides.size(), 0);
    return strides;
}

bool is_linear(const iteration_space::access& tensor, const dim_list& sizes) {
    dim pitch = 1;
    for (size_t dimension = 0; dimension < sizes.size(); pitch *= sizes[dimension++]) {
        if (tensor.strides[dimension] != pitch) return false;
    }
    return tensor.offset == 0;
}

} // namespace

iteration_space make_iteration_space(const tensor_layout& walked, std::span<const tensor_layout> tensors) {
    iteration_space space;
    space.count = walked.count();
    std::vector<dim_list> strides;
    for (const tensor_layout& tensor : tensors) {
        strides.push_back(broadcast_strides(tensor, walked.rank()));
        space.tensors.push_back({tensor.offset(), {}});
        space.wide = space.wide || tensor.padded_count() > narrow_limit;
    }

    const std::vector<int64_t> order = walked.memory_order();
    for (auto next = order.rbegin(); next != order.rend() && space.count > 1; ++next) {
        const auto axis = static_cast<size_t>(*next);
        const dim size = walked.shape[axis];
        if (size == 1) continue;
        bool continues = !space.sizes.empty();
        for (size_t i = 0; continues && i < tensors.size(); ++i) {
            continues = strides[i][axis] == space.tensors[i].strides.back() * space.sizes.back();
        }
        if (continues) {
            space.sizes.back() *= size;
            continue;
        }
        space.sizes.push_back(size);
        for (size_t i = 0; i < tensors.size(); ++i) space.tensors[i].strides.push_back(strides[i][axis]);
    }
    // One element, or none, takes the form of the usual flat walk, and so shares its binary.
    if (space.sizes.empty()) {
        space.sizes.push_back(space.count);
        for (iteration_space::access& tensor : space.tensors) tensor.strides.push_back(1);
    }
    for (iteration_space::access& tensor : space.tensors) tensor.linear = is_linear(tensor, space.sizes);
    return space;
}

} // namespace clgraft::core

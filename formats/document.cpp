#include "document.hpp"

#include "ir/errors.hpp"
#include "nodes.hpp"
#include "onnx/operators/kinds.hpp"

#include <cmath>

namespace clgraft::formats {
namespace {

/// `==` takes 0.0 and -0.0 for the same.
void add_signs(const std::vector<kernel_argument>& arguments, core::hasher& key) {
    for (const kernel_argument& item : arguments) {
        key.add(std::signbit(item.real) ? "-" : "+");
        add_signs(item.members, key);
    }
}

/// Two equal kernels with the same key can stand for each other.
core::digest sharing_key(const custom_gpu_primitive& kernel) {
    core::hasher key;
    key.add(kernel.kernel_entry_point).add(kernel.cuda_entry_point);
    for (const std::string& piece : kernel.kernels_code) key.add(piece);
    add_signs(kernel.kernel_arguments, key);
    for (const kernel_variant& variant : kernel.variants) add_signs(variant.kernel_arguments, key);
    return key.result();
}

} // namespace

void check_node_count(size_t count) {
    constexpr size_t max_node_count = 1000000;
    if (count > max_node_count) core::refuse("a topology has at most {} nodes", max_node_count);
}

const primitives::primitive_kind& find_kind(std::string_view name) {
    if (const auto* kind = primitives::find_kind(name)) return *kind;
    if (const auto* kind = primitives::find_onnx_kind(name)) return *kind;
    core::refuse(
        "unknown type \"{}\"; the types are: \"custom_gpu_primitive\", {}, and \"onnx.\" with an ONNX operator", name,
        core::quoted_list(primitives::all_kinds(), [](const auto& kind) { return kind.name; }));
}

core::node make_node(any_primitive described) {
    auto* generic = std::get_if<primitive>(&described);
    core::node result = core::with_node(std::visit([](const auto& item) { return item.id; }, described), [&] {
        if (generic == nullptr) return primitives::make_node(std::get<custom_gpu_primitive>(std::move(described)));
        const primitives::primitive_kind& kind = find_kind(generic->kind);
        core::node made = kind.make_node(*generic);
        made.own_attributes = kind.own_attributes;
        made.description = std::make_shared<const primitive>(std::move(*generic));
        return made;
    });
    if (result.id.empty()) core::fail(status::attribute_not_set, "a node has no id");
    for (size_t i = 0; i < result.input.size(); ++i) {
        if (result.input[i].empty()) core::with_node(result.id, [&] { core::refuse("input {} is null", i); });
    }
    return result;
}

void document::add(any_primitive described, std::vector<std::string> tensor_names) {
    check_node_count(nodes_.size() + 1);
    core::node made = make_node(std::move(described));
    if (!ids_.insert(made.id).second) core::with_node(made.id, [] { core::refuse("another node has the same id"); });
    made.tensor_names = std::move(tensor_names);
    if (made.kernel) {
        std::shared_ptr<const custom_gpu_primitive>& latest = kernels_[sharing_key(*made.kernel)];
        if (!latest || *latest != *made.kernel) latest = made.kernel;
        made.kernel = latest;
    }
    nodes_.push_back(std::move(made));
}

any_primitive document::description(size_t index) const {
    if (index >= nodes_.size()) core::refuse("there is no node {}; the topology has {}", index, nodes_.size());
    const core::node& item = nodes_[index];
    if (item.description) return *item.description;
    custom_gpu_primitive kernel = *item.kernel;
    kernel.id = item.id;
    kernel.input = item.input;
    kernel.device = item.device;
    return kernel;
}

} // namespace clgraft::formats

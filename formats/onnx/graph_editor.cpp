#include "onnx/graph_editor.hpp"

#include "onnx/operators/kinds.hpp"

#include <cstring>

namespace clgraft::formats::onnx {

graph_editor::graph_editor(model& target) : target_(target), facts_(target) {
    for (const auto& input : target.inputs) writers_[input.first] = nullptr;
    for (const auto& constant : target.constants) writers_[constant.first] = nullptr;
    for (node& item : target.nodes) {
        facts_.visit(item);
        for (const std::string& name : item.inputs) readers_[name].push_back(&item);
        for (const std::string& name : item.outputs) writers_[name] = &item;
    }
    writers_.erase("");
}

node* graph_editor::writer(const std::string& name) const {
    const auto found = writers_.find(name);
    return found != writers_.end() ? found->second : nullptr;
}

const std::vector<node*>& graph_editor::readers(const std::string& name) const {
    static const std::vector<node*> none;
    const auto found = readers_.find(name);
    return found != readers_.end() ? found->second : none;
}

const tensor* graph_editor::constant(const std::string& name) const {
    const std::string* source = &name;
    // Bounded, since cycles are only refused later.
    for (int step = 0; step < 16 && writer(*source) != nullptr && is_plain(*writer(*source), "Identity", 1); ++step)
        source = writer(*source)->inputs.data();
    const auto found = target_.constants.find(*source);
    return found != target_.constants.end() && found->second.problem.empty() ? &found->second : nullptr;
}

bool graph_editor::is_private(const node& item, const std::set<const node*>& group) const {
    return std::all_of(item.outputs.begin(), item.outputs.end(), [&](const std::string& name) {
        const std::vector<node*>& all = readers(name);
        return std::count(target_.outputs.begin(), target_.outputs.end(), name) == 0 &&
               std::all_of(all.begin(), all.end(), [&](const node* reader) { return group.contains(reader); });
    });
}

std::string graph_editor::claim(const std::string& wanted) {
    std::string name =
        numbers_.free_name(wanted, "#", [&](const std::string& other) { return writers_.contains(other); });
    writers_[name] = nullptr;
    return name;
}

std::string graph_editor::add_constant(const std::string& wanted, tensor held) {
    return target_.constants.emplace(claim(wanted), std::move(held)).first->first;
}

std::string graph_editor::add_before(const node& position, node added) {
    added.outputs = {claim(added.name)};
    return added_[&position].emplace_back(std::move(added)).outputs.front();
}

void graph_editor::finish() {
    std::vector<node> all;
    for (node& item : target_.nodes) {
        for (node& added : added_[&item]) all.push_back(std::move(added));
        all.push_back(std::move(item));
    }
    target_.nodes = std::move(all);
}

std::vector<double> elements_of(const tensor& held, size_t limit) {
    std::vector<double> result;
    with_element_type(held.layout.data_type, [&](auto zero) {
        std::conditional_t<std::is_same_v<decltype(zero), bool>, uint8_t, decltype(zero)> element{};
        if (held.values.size() / sizeof element > limit) return;
        for (size_t offset = 0; offset < held.values.size(); offset += sizeof element) {
            std::memcpy(static_cast<void*>(&element), held.values.data() + offset, sizeof element);
            result.push_back(static_cast<double>(element));
        }
    });
    return result;
}

bool is_plain(const node& item, std::string_view type, size_t inputs, const std::set<std::string>& attributes) {
    const auto is_allowed = [&](const auto& given) {
        return attributes.contains(given.first) && given.second.problem.empty() && given.second.reference.empty();
    };
    return item.is(type) && item.opset >= primitives::oldest_onnx_opset &&
           item.opset <= primitives::newest_onnx_opset && item.inputs.size() == inputs && item.outputs.size() == 1 &&
           std::all_of(item.attributes.begin(), item.attributes.end(), is_allowed);
}

} // namespace clgraft::formats::onnx

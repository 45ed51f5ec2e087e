#include "ir/errors.hpp"
#include "onnx/passes.hpp"

#include <set>

namespace clgraft::formats::onnx {
namespace {

using core::refuse;

tensor constant_of(const node& source) {
    if (source.attributes.size() != 1 || source.outputs.size() != 1 || !source.inputs.empty())
        refuse("a Constant has one attribute, one output and no input");
    const auto& [name, item] = *source.attributes.begin();
    if (!item.problem.empty()) return {{}, {}, item.problem};
    const auto* real = std::get_if<double>(&item.value);
    const auto* reals = std::get_if<std::vector<double>>(&item.value);
    const auto* integer = std::get_if<int64_t>(&item.value);
    const auto* integers = std::get_if<std::vector<int64_t>>(&item.value);
    if (name == "value" && item.tensor_layout) return {*item.tensor_layout, std::get<blob>(item.value)};
    if (name == "value_float" && real != nullptr)
        return {{data_type::f32, {}}, blob::copy_of(std::array{static_cast<float>(*real)})};
    if (name == "value_floats" && reals != nullptr)
        return {{data_type::f32, {reals->size()}}, blob::copy_of(std::vector<float>(reals->begin(), reals->end()))};
    if (name == "value_int" && integer != nullptr) return {{data_type::i64, {}}, blob::copy_of(std::array{*integer})};
    if (name == "value_ints" && integers != nullptr)
        return {{data_type::i64, {integers->size()}}, blob::copy_of(*integers)};
    return {
        {}, {}, fmt::format("is given by \"{}\" as {}, which is not supported", name, attribute_type_name(item.value))};
}

/// For each tensor, the node that writes it; null for an input or a constant.
std::map<std::string, const node*> index_sources(const model& source) {
    std::map<std::string, const node*> sources;
    const auto add = [&](const std::string& name, const node* writer) {
        if (!sources.emplace(name, writer).second) refuse("the tensor \"{}\" has two sources", name);
    };
    for (const auto& input : source.inputs) add(input.first, nullptr);
    for (const auto& constant : source.constants) add(constant.first, nullptr);
    for (const node& item : source.nodes) {
        for (const std::string& name : item.outputs) {
            if (!name.empty()) core::with_node(item.name, [&] { add(name, &item); });
        }
    }
    return sources;
}

/// For a name that no tensor has.
std::string tap_advice(const model& source, const std::map<std::string, const node*>& tensors,
                       const std::string& name) {
    if (const auto found = std::ranges::find(source.nodes, name, &node::name); found != source.nodes.end())
        return "that is a node, which gives " + core::quoted_list(found->outputs);
    std::vector<std::string> names;
    for (const auto& item : tensors) names.push_back(item.first);
    // The longest start and end in common, so that one slip anywhere still finds the name.
    std::ranges::stable_sort(names, std::greater(), [&](const std::string& other) {
        return (std::ranges::mismatch(name, other).in1 - name.begin()) +
               (std::mismatch(name.rbegin(), name.rend(), other.rbegin(), other.rend()).first - name.rbegin());
    });
    names.resize(std::min<size_t>(names.size(), 8));
    return "the nearest names are " + core::quoted_list(names);
}

} // namespace

std::set<std::string> tensor_names(const model& source) {
    std::set<std::string> names;
    for (const auto& input : source.inputs) names.insert(input.first);
    for (const auto& constant : source.constants) names.insert(constant.first);
    for (const node& item : source.nodes) names.insert(item.outputs.begin(), item.outputs.end());
    return names;
}

std::vector<size_t> in_order(const model& source) {
    const std::vector<node>& nodes = source.nodes;
    std::map<std::string_view, size_t> writers;
    for (size_t index = 0; index < nodes.size(); ++index) {
        for (const std::string& name : nodes[index].outputs) writers[name] = index;
    }
    writers.erase("");
    // Depth first and without recursion.
    std::vector<size_t> order;
    std::vector<bool> is_seen(nodes.size());
    std::vector<std::pair<size_t, size_t>> path;
    const auto enter = [&](size_t index) {
        if (!is_seen[index]) path.emplace_back(index, 0);
        is_seen[index] = true;
    };
    for (size_t root = 0; root < nodes.size(); ++root) {
        for (enter(root); !path.empty();) {
            const auto [current, next] = path.back();
            const node& item = nodes[current];
            if (next == item.inputs.size() + item.originals.size()) {
                order.push_back(current);
                path.pop_back();
                continue;
            }
            ++path.back().second;
            const std::string& name =
                next < item.inputs.size() ? item.inputs[next] : item.originals[next - item.inputs.size()];
            if (const auto writer = writers.find(name); writer != writers.end()) enter(writer->second);
        }
    }
    return order;
}

void add_taps(model& target, const std::vector<std::string>& names) {
    if (names.empty()) return;
    const std::map<std::string, const node*> sources = index_sources(target);
    for (const std::string& name : names) {
        if (!sources.contains(name))
            refuse("the model has no tensor \"{}\"; {}", name, tap_advice(target, sources, name));
        if (std::ranges::count(target.outputs, name) == 0) target.outputs.push_back(name);
    }
}

void merge_selections(model& target) {
    std::map<std::string, std::string> first_for_mask;
    std::map<std::string, std::string> replaced;
    for (const node& item : target.nodes) {
        if (!item.is("NonZero") || item.is_original || item.inputs.size() != 1 || item.outputs.size() != 1) continue;
        replaced[item.outputs[0]] = first_for_mask.try_emplace(item.inputs[0], item.outputs[0]).first->second;
    }
    for (node& item : target.nodes) {
        for (std::string& name : item.inputs) {
            if (const auto found = replaced.find(name); found != replaced.end()) name = found->second;
        }
    }
}

void tidy(model& target) {
    const std::map<std::string, const node*> sources = index_sources(target);
    std::set<std::string> needed;
    std::vector<const node*> pending;
    const auto need = [&](const std::string& name, std::string_view use) {
        if (!sources.contains(name)) refuse("{} \"{}\" is no input, initializer or output of a node", use, name);
        if (needed.insert(name).second && sources.at(name) != nullptr) pending.push_back(sources.at(name));
    };
    for (const std::string& name : target.outputs) need(name, "the graph's output");
    while (!pending.empty()) {
        const node& reader = *pending.back();
        pending.pop_back();
        for (const std::string& name : reader.needs()) {
            if (!name.empty()) core::with_node(reader.name, [&] { need(name, "its input"); });
        }
    }
    std::erase_if(target.constants, [&](const auto& item) { return !needed.contains(item.first); });
    std::erase_if(target.nodes, [&](const node& item) {
        const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
        if (std::none_of(item.outputs.begin(), item.outputs.end(), is_needed)) return true;
        if (!item.is("Constant")) return false;
        target.constants.emplace(item.outputs.front(), core::with_node(item.name, [&] { return constant_of(item); }));
        return true;
    });
}

} // namespace clgraft::formats::onnx

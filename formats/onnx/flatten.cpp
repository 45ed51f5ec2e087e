#include "ir/errors.hpp"
#include "onnx/passes.hpp"

#include <set>

namespace clgraft::formats::onnx {
namespace {

using core::refuse;

constexpr size_t max_call_depth = 100;
constexpr size_t max_inlined_nodes = 1000000;
constexpr size_t max_inlined_bytes = size_t{256} << 20U;

/// About what a copy takes. Tensors are shared.
size_t bytes_of(const node& item) {
    size_t bytes = 0;
    const auto add_texts = [&](const std::vector<std::string>& texts) {
        for (const std::string& text : texts) bytes += sizeof(std::string) + text.size();
    };
    add_texts({item.name, item.type, item.domain, item.overload});
    add_texts(item.inputs);
    add_texts(item.outputs);
    for (const auto& [name, held] : item.attributes) {
        bytes += name.size() + sizeof held;
        if (const auto* text = std::get_if<std::string>(&held.value)) bytes += text->size();
        if (const auto* texts = std::get_if<std::vector<std::string>>(&held.value)) add_texts(*texts);
        if (const auto* integers = std::get_if<std::vector<int64_t>>(&held.value)) bytes += 8 * integers->size();
        if (const auto* reals = std::get_if<std::vector<double>>(&held.value)) bytes += 8 * reals->size();
    }
    return bytes;
}

class inliner {
public:
    inliner(model& target, const std::function<bool(node&)>& keep)
        : target_(target), keep_(keep), tensors_(tensor_names(target)) {}

    void add(node current) {
        const auto called = target_.functions.find({current.domain, current.type, current.overload});
        const bool is_call = called != target_.functions.end();
        if (is_call) {
            for (const auto& [name, fallback] : called->second.attributes) {
                if (fallback) current.attributes.emplace(name, *fallback);
            }
        }
        if (keep_(current) || !is_call) return target_.nodes.push_back(std::move(current));
        core::with_node(current.name, [&] { expand(current, called->second); });
    }

private:
    void check_call(const node& call, const function& called) {
        if (std::find(open_.begin(), open_.end(), &called) != open_.end())
            refuse("the function {} calls itself", call.full_type());
        if (open_.size() == max_call_depth) refuse("functions are nested more than {} deep", max_call_depth);
        if ((inlined_ += called.nodes.size()) > max_inlined_nodes)
            refuse("the model's functions expand to more than {} nodes", max_inlined_nodes);
        if (call.inputs.size() > called.inputs.size() || call.outputs.size() > called.outputs.size()) {
            refuse("the function {} has {} inputs and {} outputs, but the node has {} and {}", call.full_type(),
                   called.inputs.size(), called.outputs.size(), call.inputs.size(), call.outputs.size());
        }
        for (const auto& item : call.attributes) {
            if (called.attributes.contains(item.first)) continue;
            refuse("the function {} has no attribute \"{}\"; it has: {}", call.full_type(), item.first,
                   core::quoted_keys(called.attributes));
        }
    }

    /// A reference to an attribute that the call lacks leaves the inner node without it.
    static attribute_map resolved(const attribute_map& inner, const attribute_map& of_call) {
        attribute_map result;
        for (const auto& [name, item] : inner) {
            if (item.reference.empty()) {
                result.emplace(name, item);
            } else if (of_call.contains(item.reference)) {
                result.emplace(name, of_call.at(item.reference));
            }
        }
        return result;
    }

    void expand(const node& call, const function& called) {
        check_call(call, called);
        std::map<std::string, std::string> outer{{"", ""}};
        for (size_t i = 0; i < called.inputs.size(); ++i)
            outer[called.inputs[i]] = i < call.inputs.size() ? call.inputs[i] : "";
        for (size_t i = 0; i < call.outputs.size(); ++i) {
            if (call.outputs[i].empty()) continue;
            // An output may be an input, or another output.
            const auto [known, is_new] = outer.emplace(called.outputs[i], call.outputs[i]);
            if (!is_new) target_.nodes.push_back(added_node(call.outputs[i], "Identity", {known->second}));
        }
        const auto rename = [&](std::vector<std::string>& names) {
            const auto is_taken = [&](const std::string& name) { return tensors_.contains(name); };
            for (std::string& name : names) {
                if (!outer.contains(name))
                    outer[name] = *tensors_.insert(numbers_.free_name(call.name + "/" + name, "#", is_taken)).first;
                name = outer[name];
            }
            while (!names.empty() && names.back().empty()) names.pop_back();
        };
        open_.push_back(&called);
        for (node inner : called.nodes) {
            inner.name = call.name + "/" + inner.name;
            inner.is_original = call.is_original;
            rename(inner.inputs);
            rename(inner.outputs);
            inner.attributes = resolved(inner.attributes, call.attributes);
            if ((copied_bytes_ += bytes_of(inner)) > max_inlined_bytes)
                refuse("the model's functions expand to more than {} MiB", max_inlined_bytes >> 20U);
            add(std::move(inner));
        }
        for (const auto& [name, said] : called.declared) {
            if (outer.contains(name)) target_.declared.emplace(outer[name], said);
        }
        open_.pop_back();
    }

    model& target_;
    const std::function<bool(node&)>& keep_;
    std::set<std::string> tensors_;
    std::vector<const function*> open_;
    size_t inlined_ = 0;
    size_t copied_bytes_ = 0;
    name_numbers numbers_;
};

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

} // namespace

std::set<std::string> tensor_names(const model& source) {
    std::set<std::string> names;
    for (const auto& input : source.inputs) names.insert(input.first);
    for (const auto& constant : source.constants) names.insert(constant.first);
    for (const node& item : source.nodes) names.insert(item.outputs.begin(), item.outputs.end());
    return names;
}

void inline_functions(model& target, const std::function<bool(node&)>& keep) {
    inliner expanding(target, keep);
    for (node& item : std::exchange(target.nodes, {})) expanding.add(std::move(item));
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
            refuse("the model has no tensor \"{}\"; it has: {}", name, core::quoted_keys(sources));
        if (std::ranges::count(target.outputs, name) == 0) target.outputs.push_back(name);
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

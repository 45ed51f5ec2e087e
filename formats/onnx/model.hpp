// An ONNX model as the importer's passes see it: a flat list of nodes, joined by the names of tensors.
#pragma once

#include <clgraft/primitive.hpp>

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <tuple>

namespace clgraft::formats::onnx {

struct binding;
struct function;

struct tensor {
    clgraft::layout layout;
    blob values = {};
    /// Why it cannot be held. That is an error only if the tensor is used.
    std::string problem = {};
};

/// An attribute, or a reference to one of the enclosing function's.
struct node_attribute {
    attribute value;
    /// Set for a tensor, whose bytes are the value.
    std::optional<layout> tensor_layout = {};
    std::string reference = {};
    /// As for a tensor.
    std::string problem = {};
    /// Set for a graph. Its initializers are Constant nodes.
    std::shared_ptr<const function> body = {};
    /// It has its default value, and may not be the author's.
    bool is_implied = false;
};

using attribute_map = std::map<std::string, node_attribute>;

/// Who made a node, which decides whether a binding can take its place.
enum class origin { model, recognised, importer };

struct node {
    /// Its own name, else that of its first output.
    std::string name;
    std::string type;
    /// An empty name is an optional one that is left out. Neither list ends with one.
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    attribute_map attributes = {};
    /// The version of its domain; zero if that is not imported.
    int64_t opset = 0;
    /// Empty for ONNX's own.
    std::string domain = {};
    std::string overload = {};
    onnx::origin origin = origin::model;
    const binding* bound = nullptr;
    /// It is bound, and the document lists it among the sites of its grafts.
    bool is_site = false;
    /// For a site: beside each output, the tensor that the replaced nodes give. None if they cannot run.
    std::vector<std::string> originals = {};
    /// It works out such a tensor.
    bool is_original = false;

    /// The tensors that must exist for it.
    std::vector<std::string> needs() const {
        std::vector<std::string> all = inputs;
        all.insert(all.end(), originals.begin(), originals.end());
        return all;
    }

    /// Whether it is this operator of ONNX's, with ONNX's meaning.
    bool is(std::string_view op_type) const { return type == op_type && domain.empty() && bound == nullptr; }
    std::string full_type() const { return domain.empty() ? type : domain + "::" + type; }

    /// Null if the attribute is absent. Refuses one of another type.
    template <class Value>
    const Value* find(const std::string& key) const {
        const auto found = attributes.find(key);
        if (found == attributes.end()) return nullptr;
        const Value* value = std::get_if<Value>(&found->second.value);
        if (value != nullptr) return value;
        throw error(status::invalid_value,
                    "node \"" + name + "\": \"" + key + "\" takes " + attribute_type_name(Value()) + ", got " +
                        attribute_type_name(found->second.value),
                    name);
    }

    template <class Value>
    Value value_or(const std::string& key, const Value& fallback) const {
        const auto* value = find<Value>(key);
        return value != nullptr ? *value : fallback;
    }
};

/// An operator of the importer's own making, named after its one output.
inline node added_node(const std::string& output, std::string type, std::vector<std::string> inputs,
                       attribute_map attributes = {}) {
    constexpr int64_t opset_with_gelu = 20;
    node result{output, std::move(type), std::move(inputs), {output}, std::move(attributes), opset_with_gelu};
    result.origin = origin::importer;
    return result;
}

/// The domain of the operators that If, Loop and Scan become: see operators/control.cpp.
inline constexpr std::string_view control_domain = "clgraft";

/// What the model says of a tensor.
struct declaration {
    data_type type = data_type::unset;
    /// A size that the inputs do not decide is empty.
    std::optional<std::vector<std::optional<expr>>> shape = {};
};

struct function {
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    /// Each with its default, if it has one.
    std::map<std::string, std::optional<node_attribute>> attributes;
    std::vector<node> nodes;
    std::map<std::string, declaration> declared = {};
};

struct model {
    std::vector<std::pair<std::string, layout>> inputs;
    std::vector<std::string> outputs;
    std::map<std::string, tensor> constants;
    std::vector<node> nodes;
    std::map<std::string, declaration> declared;
    /// By domain, name and overload.
    std::map<std::tuple<std::string, std::string, std::string>, function> functions;
};

/// Remembers the numbers that it has given, so that many equal names cost no more than as many different ones.
class name_numbers {
public:
    /// `wanted`, or it with a number after `separator` that makes it free.
    template <class IsTaken>
    std::string free_name(const std::string& wanted, std::string_view separator, IsTaken is_taken) {
        std::string name = wanted;
        while (is_taken(name)) name = wanted + std::string(separator) + std::to_string(2 + given_[wanted]++);
        return name;
    }

    /// The same for a set of names, which it then joins.
    std::string claim(std::set<std::string>& taken, const std::string& wanted, std::string_view separator) {
        const auto is_taken = [&](const std::string& name) { return taken.contains(name); };
        return *taken.insert(free_name(wanted, separator, is_taken)).first;
    }

private:
    std::map<std::string, size_t> given_;
};

/// From a code of TensorProto.DataType. Unset for a type that the engine lacks.
data_type type_from_code(int64_t code);

/// Each weight is read into the one buffer that its tensor then owns.
model read_model(const std::filesystem::path& path);
/// By the location of external data. The model's tensors then point into these bytes, and do not own them.
using lent_weights = std::map<std::string, std::span<const std::byte>>;
/// External data in files is refused if `folder` is empty.
model read_model(std::span<const std::byte> bytes, const std::filesystem::path& folder, const lent_weights& lent = {});

} // namespace clgraft::formats::onnx

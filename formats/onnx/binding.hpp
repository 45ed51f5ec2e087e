// Users' code in place of a model's nodes.
#pragma once

#include "onnx/passes.hpp"
#include "onnx/typed_model.hpp"

#include <clgraft/onnx.hpp>

#include <set>

namespace clgraft::formats::onnx {

/// What a binding can ask while it takes a node's place.
class binding_context {
public:
    binding_context(const model& target, typed_model& typed, const onnx_options& options)
        : target_(target), typed_(typed), options_(options) {}

    /// Refuses an entry of output_layouts that no output has asked for.
    void finish() const;

    facts facts_of(const std::string& name) const { return typed_.of(name); }
    /// The type that the model gives this output, or else the replaced operators. It may be unset.
    data_type type_of(const node& source, size_t index);
    /// A name for a tensor within an implementation.
    std::string claim_name(const std::string& wanted) { return typed_.claim_name(wanted); }
    void notice(const node& about, const std::string& message) const;
    /// Returns the name of a new constant.
    std::string add_constant(const std::string& wanted, tensor held) {
        return typed_.add_constant(wanted, std::move(held));
    }
    /// Null for a tensor that is no constant.
    const tensor* constant(const std::string& name) const;
    /// Sets what the outputs of the kernel in `made` leave unset: docs/onnx.md has the order. Its arguments must be
    /// there, since an output whose shape is a guess is marked so. `positions` has, for each of the kernel's
    /// outputs, which of the node's it is; by default they are in order.
    void complete_outputs(translation& made, const node& source,
                          const std::vector<std::optional<size_t>>& positions = {});

private:
    /// A shape that the model states in doubtful circumstances is checked as a guess is, but its gaps may be excused.
    enum class trust { known, stated, guessed };

    const layout* find_given(const node& source, size_t index);
    trust complete_shape(layout& output, translation& made, const node& source, size_t index);
    /// Gives the output the layout of what is replaced, unless that cannot run.
    bool take_own_shape(layout& output, translation& made, const node& source, size_t index);

    const model& target_;
    typed_model& typed_;
    const onnx_options& options_;
    std::set<std::string> given_and_found_;
};

struct binding {
    /// Where the user wrote it.
    std::string place;
    std::string op_type;
    std::string node_name;
    std::map<std::string, attribute> when;
    std::function<translation(const node&, binding_context&)> translate;
    /// For a custom layer, its file. Such a file is a library, of which a model need only use a part.
    std::string library = {};
    /// As in onnx_binding.
    std::optional<onnx_group> between = {};
    bool every_match = false;
    bool is_proved = false;
    bool differs = false;
    double tolerance = 0;
};

void give_notice(const onnx_options& options, const std::string& message);

binding make_binding(onnx_binding described, std::string place);

/// These take the text of a file, its name for messages, and the folder of the paths in it.
std::vector<binding> read_bindings_json(std::string_view text, const std::string& place,
                                        const std::filesystem::path& base_dir);
std::vector<binding> read_custom_layers(std::string_view text, const std::string& place,
                                        const std::filesystem::path& base_dir, const onnx_options& options);

bool is_built_in(const node& item);
/// Whether it is one of the operators that libclgraft_ort adds to ONNX Runtime.
bool is_runtime_operator(const node& source);
/// An embedded kernel's files are confined to `folder`, and refused if that is empty.
translation translate_runtime_operator(const node& source, const onnx_options& options,
                                       const std::filesystem::path& folder);

/// A node's attribute as a binding sees it: a small tensor is a list, and the operators that are also recognised have
/// ONNX's defaults. Refuses one that cannot be passed on.
std::optional<attribute> attribute_of(const node& source, const std::string& name);
/// The same, or else the number that ONNX gives the operator by default.
std::optional<attribute> attribute_or_default(const node& source, const std::string& name);
/// A small tensor's elements. `name` is for messages.
attribute as_list(const tensor& held, const std::string& name);
/// The node's attributes that are not among `taken`, and that say more than their absence would.
std::vector<std::string> attributes_left(const node& source, const std::set<std::string>& taken);
/// The items of a list, or the value alone.
std::vector<attribute> items_of(const attribute& value);
bool is_list(const attribute& value);
/// Equal, with reals as the floats that ONNX holds.
bool is_same_value(const attribute& a, const attribute& b);
/// As C source, with commas between a list's items. Floats are exact. Text must be plain: a model is not code.
std::string as_source(const attribute& value, const std::string& name);

} // namespace clgraft::formats::onnx

#include "ir/errors.hpp"
#include "onnx/passes.hpp"

#include <clgraft/primitives/basic.hpp>

#include <set>

namespace clgraft::formats::onnx {
namespace {

using core::output_name;
using core::refuse;

size_t output_count(const any_primitive& described, const node& source) {
    if (const auto* kernel = std::get_if<custom_gpu_primitive>(&described)) return kernel->output_count();
    const auto& generic = std::get<primitive>(described);
    if (generic.kind == custom_op::kind) return unpack<custom_op>(generic).output_layouts.size();
    return generic.kind.starts_with("onnx.") ? source.outputs.size() : 1;
}

/// Whether its outputs may have an order or padding that its readers would see, which no tensor of ONNX's has.
bool has_own_layouts(const any_primitive& described) {
    const auto* kernel = std::get_if<custom_gpu_primitive>(&described);
    if (kernel == nullptr) return !std::get<primitive>(described).kind.starts_with("onnx.");
    std::vector<layout> all = kernel->output_layouts();
    all.insert(all.end(), kernel->input_layouts.begin(), kernel->input_layouts.end());
    return !std::all_of(all.begin(), all.end(), [](const layout& item) { return item.is_dense(); });
}

bool is_guessed(const any_primitive& described) {
    const auto* kernel = std::get_if<custom_gpu_primitive>(&described);
    return kernel != nullptr && kernel->has_guess();
}

class document_maker {
public:
    explicit document_maker(const model& source)
        : source_(source), graph_outputs_(source.outputs.begin(), source.outputs.end()) {
        result_.outputs = source.outputs;
        taken_ = graph_outputs_;
        for (const auto& [name, declared] : source.inputs) {
            taken_.insert(name);
            ports_[name] = name;
            result_.add(pack(input_layout(name, declared)));
        }
        for (const std::string& name : taken_) {
            if (name.find('\0') != std::string::npos) refuse("the name of an input or output holds a NUL character");
        }
    }

    /// Nodes may come in any order, so all are named before any is connected.
    void place(const node& source, translation made) {
        if (made.companion) place(*made.companion, translate_operator(*made.companion));
        const size_t count = output_count(made.described, source);
        const bool follows_guess = std::any_of(made.inputs.begin(), made.inputs.end(),
                                               [&](const std::string& name) { return after_guess_.contains(name); });
        if (follows_guess || is_guessed(made.described))
            after_guess_.insert(source.outputs.begin(), source.outputs.end());
        const auto is_checked = [&](const std::string& name) { return follows_guess && has_stated_shape(name); };
        const bool is_direct = !has_own_layouts(made.described);
        const bool is_its_output = is_direct && graph_outputs_.contains(source.name) &&
                                   source.outputs[0] == source.name && !is_checked(source.name);
        const std::string id = claim(source.name, count, is_its_output);
        std::visit([&](auto& item) { item.id = id; }, made.described);
        placed_.push_back(std::move(made));
        for (size_t i = 0; i < std::min(count, source.outputs.size()); ++i) {
            const std::string& name = source.outputs[i];
            const std::string port = output_name(id, i);
            if (name.empty()) continue;
            ports_[name] = port;
            if (graph_outputs_.contains(name) ? port == name : is_direct) continue;
            ports_[name] = graph_outputs_.contains(name) ? name : claim(name, 1, false);
            // An Identity costs nothing, unless it has to make the tensor dense.
            primitive alias = is_checked(name)
                                  ? shape_check(name)
                                  : std::get<primitive>(translate_operator(added_node(name, "Identity", {})).described);
            alias.id = ports_[name];
            alias.input = {port};
            placed_.push_back({std::move(alias), {}});
        }
    }

    void add_constant(const std::string& name, const tensor& held) {
        if (!held.problem.empty()) core::fail(status::unsupported, "the tensor \"{}\" {}", name, held.problem);
        ports_[name] = graph_outputs_.contains(name) ? name : claim(name, 1, false);
        result_.add(pack(data(ports_[name], held.layout, held.values)));
    }

    document finish() {
        for (translation& made : placed_) {
            std::visit(
                [&](auto& item) {
                    for (const std::string& name : made.inputs) item.input.push_back(ports_.at(name));
                },
                made.described);
            result_.add(std::move(made.described));
        }
        return std::move(result_);
    }

private:
    bool has_stated_shape(const std::string& name) const {
        const auto said = source_.declared.find(name);
        return graph_outputs_.contains(name) && said != source_.declared.end() && said->second.shape &&
               !may_be_stale(*said->second.shape, source_);
    }

    /// A kernel can fill a guessed output of the wrong shape. The model's own outputs then show it.
    primitive shape_check(const std::string& name) const {
        return pack(
            reorder({}, {}, {data_type::unset, sizes_or_those_of_input(source_.declared.at(name).shape.value())}));
    }

    /// An id that leaves the names of all its outputs free.
    std::string claim(const std::string& wanted, size_t outputs, bool owns_name) {
        std::string id = numbers_.free_name(wanted, "#", [&](const std::string& candidate) {
            for (size_t i = owns_name && candidate == wanted ? 1 : 0; i < outputs; ++i) {
                if (taken_.contains(output_name(candidate, i))) return true;
            }
            return false;
        });
        for (size_t i = 0; i < outputs; ++i) taken_.insert(output_name(id, i));
        return id;
    }

    const model& source_;
    std::set<std::string> graph_outputs_;
    /// The tensors whose shapes may depend on a guess.
    std::set<std::string> after_guess_;
    std::set<std::string> taken_;
    name_numbers numbers_;
    /// For each tensor, the output of the document that holds it.
    std::map<std::string, std::string> ports_;
    std::vector<translation> placed_;
    document result_;
};

/// Refuses to leave out an output that something reads.
void check_outputs(const node& source, size_t provided, const std::set<std::string>& read) {
    for (size_t i = provided; i < source.outputs.size(); ++i) {
        if (source.outputs[i].empty() || !read.contains(source.outputs[i])) continue;
        refuse("the model uses its output {}, \"{}\", but what runs in its place has {} outputs", i, source.outputs[i],
               provided);
    }
}

} // namespace

bool may_be_stale(const std::vector<std::optional<expr>>& sizes, const model& owner) {
    const auto is_fixed = [](const auto& shape) {
        return std::all_of(shape.begin(), shape.end(),
                           [](const std::optional<expr>& size) { return size && size->is_number(); });
    };
    return is_fixed(sizes) && !std::all_of(owner.inputs.begin(), owner.inputs.end(),
                                           [&](const auto& input) { return is_fixed(input.second.shape); });
}

expr_list sizes_or_those_of_input(const std::vector<std::optional<expr>>& sizes) {
    expr_list shape;
    for (const std::optional<expr>& size : sizes)
        shape.push_back(size.value_or(fmt::format("dim(0, {})", shape.size())));
    return shape;
}

translation translate_operator(const node& source) {
    if (source.opset == 0) refuse("the model imports no opset of ONNX's operators");
    primitive made{{}, "onnx." + source.type, {}};
    std::vector<std::string> inputs;
    std::vector<int64_t> absent;
    for (size_t i = 0; i < source.inputs.size(); ++i) {
        if (source.inputs[i].empty()) {
            absent.push_back(static_cast<int64_t>(i));
        } else {
            inputs.push_back(source.inputs[i]);
        }
    }
    for (const auto& [name, item] : source.attributes) {
        if (!item.problem.empty()) core::fail(status::unsupported, "the attribute \"{}\" {}", name, item.problem);
        if (!item.reference.empty()) refuse("the attribute \"{}\" refers to a function's, outside any function", name);
        if (is_node_setting(name)) refuse("{} has no attribute \"{}\"", source.type, name);
        made.attributes[name] = item.value;
        if (item.tensor_layout) made.attributes[name + "_layout"] = *item.tensor_layout;
    }
    made.attributes["opset"] = source.opset;
    made.attributes["output_count"] = static_cast<int64_t>(source.outputs.size());
    if (!absent.empty()) made.attributes["absent_inputs"] = absent;
    return {std::move(made), std::move(inputs)};
}

document make_document(const model& source, const std::function<translation(const node&)>& translate) {
    std::set<std::string> read(source.outputs.begin(), source.outputs.end());
    for (const node& item : source.nodes) read.insert(item.inputs.begin(), item.inputs.end());
    document_maker maker(source);
    for (const node& item : source.nodes) {
        core::with_node(item.name, [&] {
            translation made = translate(item);
            check_outputs(item, output_count(made.described, item), read);
            maker.place(item, std::move(made));
        });
    }
    for (const auto& [name, held] : source.constants) maker.add_constant(name, held);
    return maker.finish();
}

} // namespace clgraft::formats::onnx

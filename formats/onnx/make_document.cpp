#include "ir/errors.hpp"
#include "onnx/binding.hpp"

#include <clgraft/primitives/basic.hpp>

#include <set>

namespace clgraft::formats::onnx {
namespace {

using core::output_name;
using core::refuse;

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
            result_.add(pack(input_layout(name, declared)), {name});
        }
        for (const std::string& name : taken_) {
            if (name.find('\0') != std::string::npos) refuse("the name of an input or output holds a NUL character");
        }
    }

    /// Nodes may come in any order, so all are named before any is connected.
    void place(const node& source, const translation& made) {
        const size_t first = placed_.size();
        made.for_each([&](const translation& part) {
            if (part.companion) place_part(*part.companion, translate_operator(*part.companion));
            place_part(source, part);
        });
        if (!source.is_site) return;
        const binding& bound = *source.bound;
        core::graft& item =
            grafts_.try_emplace(&bound, core::graft{bound.place, bound.is_proved, bound.differs, bound.tolerance})
                .first->second;
        core::graft_site& site = item.sites.emplace_back(core::graft_site{source.name});
        for (size_t i = first; i < placed_.size(); ++i)
            site.nodes.push_back(std::visit([](const auto& part) { return part.id; }, placed_[i].described));
        for (size_t i = 0; i < source.outputs.size(); ++i) {
            const std::string& name = source.outputs[i];
            if (ports_.contains(name))
                site.outputs.push_back({name, ports_.at(name), source.originals.empty() ? "" : source.originals[i]});
        }
    }

    bool has(const std::string& tensor) const { return ports_.contains(tensor); }

    void add_constant(const std::string& name, const tensor& held) {
        if (!held.problem.empty()) core::fail(status::unsupported, "the tensor \"{}\" {}", name, held.problem);
        ports_[name] = graph_outputs_.contains(name) ? name : claim(name, 1, false);
        result_.add(pack(data(ports_[name], held.layout, held.values)), {name});
    }

    document finish() {
        for (translation& made : placed_) {
            std::visit(
                [&](auto& item) {
                    for (const std::string& name : made.inputs) item.input.push_back(ports_.at(name));
                },
                made.described);
            result_.add(std::move(made.described), std::move(made.outputs).value_or(std::vector<std::string>()));
        }
        for (auto& [bound, item] : grafts_) {
            for (core::graft_site& site : item.sites) {
                for (auto& output : site.outputs)
                    output.original = output.original.empty() ? "" : ports_.at(output.original);
            }
            result_.grafts.push_back(std::move(item));
        }
        return std::move(result_);
    }

private:
    void place_part(const node& source, const translation& made) {
        const std::vector<std::string>& outputs = made.outputs_for(source);
        const bool follows_guess = std::any_of(made.inputs.begin(), made.inputs.end(),
                                               [&](const std::string& name) { return after_guess_.contains(name); });
        if (follows_guess || is_guessed(made.described)) after_guess_.insert(outputs.begin(), outputs.end());
        const auto is_checked = [&](const std::string& name) { return follows_guess && has_stated_shape(name); };
        const bool is_direct = !has_own_layouts(made.described);
        const std::string wanted = source.name + made.suffix;
        const bool is_its_output = is_direct && graph_outputs_.contains(wanted) && !outputs.empty() &&
                                   outputs[0] == wanted && !is_checked(wanted);
        const size_t count = output_count(made.described, outputs.size());
        const std::string id = claim(wanted, count, is_its_output);
        placed_.push_back({made.described, made.inputs, {}, outputs});
        std::visit([&](auto& item) { item.id = id; }, placed_.back().described);
        for (size_t i = 0; i < std::min(count, outputs.size()); ++i) {
            const std::string& name = outputs[i];
            const std::string port = output_name(id, i);
            if (name.empty()) continue;
            ports_[name] = port;
            const bool is_inner = made.outputs && std::ranges::count(source.outputs, name) == 0;
            if (graph_outputs_.contains(name) ? port == name : is_direct || is_inner) continue;
            ports_[name] = graph_outputs_.contains(name) ? name : claim(name, 1, false);
            // An Identity costs nothing, unless it has to make the tensor dense.
            primitive alias = is_checked(name)
                                  ? shape_check(name)
                                  : std::get<primitive>(translate_operator(added_node(name, "Identity", {})).described);
            alias.id = ports_[name];
            alias.input = {port};
            placed_.push_back({std::move(alias), {}, {}, std::vector{name}});
        }
    }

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
    /// Until the end, their originals are the names of tensors.
    std::map<const binding*, core::graft> grafts_;
    document result_;
};

/// Refuses to leave out an output that something reads.
void check_outputs(const node& source, const document_maker& maker, const std::set<std::string>& read) {
    for (size_t i = 0; i < source.outputs.size(); ++i) {
        const std::string& name = source.outputs[i];
        if (name.empty() || !read.contains(name) || maker.has(name)) continue;
        refuse("the model uses its output {}, \"{}\", but what runs in its place lacks it. A binding can list the "
               "positions that it gives under \"outputs\"",
               i, name);
    }
}

} // namespace

size_t output_count(const any_primitive& described, size_t usual) {
    if (const auto* kernel = std::get_if<custom_gpu_primitive>(&described)) return kernel->output_count();
    const auto& generic = std::get<primitive>(described);
    if (generic.kind == custom_op::kind) return unpack<custom_op>(generic).output_layouts.size();
    const auto stated = generic.attributes.find("output_count");
    const auto* count = stated != generic.attributes.end() ? std::get_if<int64_t>(&stated->second) : nullptr;
    if (count != nullptr && *count > 0) check_node_count(static_cast<size_t>(*count));
    return count != nullptr && *count > 0 ? static_cast<size_t>(*count) : generic.kind.starts_with("onnx.") ? usual : 1;
}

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

document make_document(const model& source, const std::function<translation(const node&)>& translate) {
    std::set<std::string> read(source.outputs.begin(), source.outputs.end());
    for (const node& item : source.nodes) read.insert(item.inputs.begin(), item.inputs.end());
    document_maker maker(source);
    for (const node& item : source.nodes) {
        core::with_node(item.name, [&] {
            maker.place(item, translate(item));
            check_outputs(item, maker, read);
        });
    }
    for (const auto& [name, held] : source.constants) maker.add_constant(name, held);
    return maker.finish();
}

} // namespace clgraft::formats::onnx

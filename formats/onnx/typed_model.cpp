#include "onnx/typed_model.hpp"

namespace clgraft::formats::onnx {
namespace {

std::vector<layout> input_layouts(const model& source) {
    std::vector<layout> layouts;
    for (const auto& input : source.inputs) layouts.push_back(input.second);
    return layouts;
}

} // namespace

typed_model::typed_model(const model& source)
    : source_(source), types_(input_layouts(source), {}), graph_{types_.result()},
      graph_outputs_(source.outputs.begin(), source.outputs.end()) {
    graph_.has_rank = [this](core::value_id id) { return types_.has_rank(id); };
    for (const auto& [name, declared] : source.inputs) set(name, types_.add_input(name, declared));
    for (const auto& [name, held] : source.constants)
        set(name,
            held.problem.empty() ? std::optional(types_.add_constant(name, held.layout, held.values)) : std::nullopt);
    for (const node& item : source.nodes) {
        for (const std::string& name : item.outputs) tensors_.try_emplace(name);
    }
}

core::inference::tensor typed_model::find(const std::string& name) const {
    const auto found = tensors_.find(name);
    return found != tensors_.end() ? found->second : std::nullopt;
}

void typed_model::set(const std::string& name, core::inference::tensor found) {
    if (const auto said = source_.declared.find(name);
        said != source_.declared.end() && !(found && types_.has_rank(*found))) {
        const data_type type = found ? types_.describe(found).data_type : said->second.type;
        // The sizes that a model states may be left from an earlier export.
        if (type != data_type::unset && said->second.shape)
            found = types_.add_stated(name, type, std::vector<std::optional<expr>>(said->second.shape->size()));
        if (type != data_type::unset && !found) found = types_.add_unranked(name, type);
    }
    tensors_[name] = found;
    if (!found) return;
    names_.emplace(*found, name);
    if (graph_outputs_.contains(name)) graph_.readers[*found].insert("");
}

core::inference::outcome typed_model::infer(const std::string& id, const translation& made) try {
    any_primitive described = made.described;
    std::visit(
        [&](auto& item) {
            item.id = id;
            item.input = made.inputs;
        },
        described);
    std::vector<core::inference::tensor> inputs;
    for (const std::string& name : made.inputs) inputs.push_back(find(name));
    return types_.add(make_node(std::move(described)), inputs);
} catch (const error& failure) {
    return {{}, failure};
}

std::optional<error> typed_model::add(size_t index, const translation* made) {
    const node& item = source_.nodes[index];
    const std::string id = std::to_string(index);
    const auto set_all = [&](const std::vector<std::string>& names,
                             const std::vector<core::inference::tensor>& outputs) {
        for (size_t i = 0; i < names.size(); ++i) {
            if (!names[i].empty()) set(names[i], i < outputs.size() ? outputs[i] : std::nullopt);
        }
    };
    if (item.bound != nullptr) graph_.kept.insert(id);
    if (made == nullptr) set_all(item.outputs, {});
    std::optional<error> problem;
    if (made != nullptr) {
        made->for_each([&](const translation& part) {
            if (part.companion)
                set_all(part.companion->outputs, infer(id, translate_operator(*part.companion)).outputs);
            const core::inference::outcome found = infer(id, part);
            set_all(part.outputs_for(item), found.outputs);
            if (!problem) problem = found.problem;
        });
    }
    // A node that only hands its input on does not read it.
    const bool is_alias = item.bound == nullptr && item.outputs.size() == 1 && !item.inputs.empty() &&
                          find(item.outputs.front()) == find(item.inputs.front());
    for (const std::string& name : is_alias ? std::vector<std::string>() : item.needs()) {
        if (const core::inference::tensor input = find(name)) graph_.readers[*input].insert(id);
    }
    return problem;
}

void typed_model::add(const node& item) {
    const std::vector<core::inference::tensor> outputs = infer(item.name, translate_operator(item)).outputs;
    set(item.outputs.front(), outputs.empty() ? std::nullopt : outputs.front());
}

facts typed_model::of(const std::string& name) const {
    const layout found = types_.describe(find(name));
    facts result{found.data_type, found.source == shape_source::given ? std::optional(found.rank()) : std::nullopt};
    if (const auto said = source_.declared.find(name); said != source_.declared.end()) {
        if (result.type == data_type::unset) result.type = said->second.type;
        if (!result.rank && said->second.shape) result.rank = said->second.shape->size();
    }
    return result;
}

data_type typed_model::type_given_by(const node& item) try {
    graph_.kept.insert("unbound");
    const std::vector<core::inference::tensor> outputs = infer("unbound", translate_operator(item)).outputs;
    return outputs.empty() ? data_type::unset : types_.describe(outputs.front()).data_type;
} catch (const error&) {
    return data_type::unset;
}

std::string typed_model::name_of(core::value_id id) const { return names_.contains(id) ? names_.at(id) : ""; }

std::string typed_model::claim_name(const std::string& wanted) {
    const auto is_taken = [&](const std::string& other) { return tensors_.contains(other); };
    return tensors_.try_emplace(numbers_.free_name(wanted, "#", is_taken)).first->first;
}

std::string typed_model::add_constant(const std::string& wanted, tensor held) {
    const std::string name = claim_name(wanted);
    set(name, types_.add_constant(name, held.layout, held.values));
    return added_.emplace(name, std::move(held)).first->first;
}

} // namespace clgraft::formats::onnx

// The part of `inliner` for If, Loop and Scan. All that a body reads, except constants, comes through a gate or through
// the beginning of its loop. Its nodes can then stand among the others, and still run only when the body does.
#include "ir/errors.hpp"
#include "onnx/inliner.hpp"
#include "onnx/typed_model.hpp"

namespace clgraft::formats::onnx {
namespace {

using core::refuse;
using integers = std::vector<int64_t>;

const function& body_of(const node& owner, const std::string& name, size_t inputs, size_t outputs) {
    const auto found = owner.attributes.find(name);
    if (found == owner.attributes.end() || !found->second.body)
        core::fail(status::attribute_not_set, "{} needs the graph \"{}\"", owner.type, name);
    const function& body = *found->second.body;
    if (body.inputs.size() != inputs || body.outputs.size() < outputs) {
        refuse("its graph \"{}\" must have {} inputs and at least {} outputs, but has {} and {}", name, inputs, outputs,
               body.inputs.size(), body.outputs.size());
    }
    return body;
}

void require_known_attributes(const node& owner, const std::set<std::string>& known) {
    for (const auto& item : owner.attributes) {
        if (!known.contains(item.first))
            core::fail(status::unsupported, "the attribute \"{}\" is not supported; {} has: {}", item.first, owner.type,
                       core::quoted_list(known));
    }
}

void require_present(const node& owner, size_t first) {
    const auto absent = std::find(owner.inputs.begin() + static_cast<ptrdiff_t>(first), owner.inputs.end(), "");
    if (absent != owner.inputs.end()) refuse("{} needs input {}", owner.type, absent - owner.inputs.begin());
}

/// One of Scan's lists, whose default is all zeros.
integers scan_list(const node& owner, const std::string& name, size_t count) {
    integers list = owner.value_or(name, integers(count));
    if (list.size() != count) refuse("\"{}\" must have {} entries, got {}", name, count, list.size());
    if (name.ends_with("directions") && std::ranges::any_of(list, [](int64_t item) { return item != 0 && item != 1; }))
        refuse("the entries of \"{}\" are 0 or 1", name);
    return list;
}

node control_node(const std::string& name, std::string type, std::vector<std::string> inputs,
                  std::vector<std::string> outputs, attribute_map attributes = {}) {
    node made = added_node(name, std::move(type), std::move(inputs), std::move(attributes));
    made.outputs = std::move(outputs);
    made.domain = control_domain;
    return made;
}

} // namespace

inliner::scope inliner::body_scope(const node& owner, scope* around) {
    scope inner{.outer = around, .is_original = owner.is_original};
    if (around != nullptr) std::tie(inner.prefix, inner.arguments) = std::tie(around->prefix, around->arguments);
    return inner;
}

std::string inliner::integer_constant(const std::string& wanted, int64_t value) {
    return emit(wanted, "Constant", {}, {{"value_int", {value}}});
}

std::string inliner::true_constant(const std::string& wanted) {
    return emit(wanted, "Constant", {}, {{"value", {blob::copy_of(std::array{true}), layout(data_type::boolean, {})}}});
}

void inliner::expand_if(const node& owner, scope* around) {
    require_known_attributes(owner, {"then_branch", "else_branch"});
    if (owner.inputs.size() != 1) refuse("If takes one input, got {}", owner.inputs.size());
    const std::string& condition = owner.inputs.front();
    std::vector<name_list> choices(owner.outputs.size(), {condition});
    for (const std::string side : {"then", "else"}) {
        const function& body = body_of(owner, side + "_branch", 0, owner.outputs.size());
        scope inner = body_scope(owner, around);
        inner.admit = [&](const std::string& name) {
            return emit(fmt::format("{}/{}/{}", owner.name, side, name), "Gate", {condition, name},
                        {{"when", {int64_t{side == "then"}}}});
        };
        inner.anchor = [&] { return inner.admit(true_constant(owner.name + "/true")); };
        add_nodes(body, inner);
        for (size_t i = 0; i < choices.size(); ++i) choices[i].push_back(look_up(&inner, body.outputs[i]));
    }
    for (size_t i = 0; i < choices.size(); ++i) {
        if (!owner.outputs[i].empty())
            emit(control_node(i == 0 ? owner.name : fmt::format("{}/{}", owner.name, i), "Choice", choices[i],
                              {owner.outputs[i]}));
    }
}

void inliner::add_loop(const node& owner, scope* around, name_list begin, size_t carried, name_list outputs,
                       const std::function<name_list(const name_list&)>& start,
                       const std::function<name_list(name_list, const name_list&)>& finish) {
    const function& body = *owner.attributes.at("body").body;
    name_list given;
    for (size_t i = 0; i < begin.size(); ++i)
        given.push_back(new_name(fmt::format("{}/{}", owner.name, i == 0 ? "turn" : i == 1 ? "true" : begin[i])));
    scope inner = body_scope(owner, around);
    inner.admit = [&](const std::string& name) {
        begin.push_back(name);
        return given.emplace_back(new_name(owner.name + "/" + name));
    };
    inner.anchor = [&] { return given[1]; };
    const name_list inputs = start(given);
    for (size_t i = 0; i < inputs.size(); ++i) {
        // The body's own name then serves bindings and taps.
        inner.names[body.inputs[i]] = emit(inner.prefix + body.inputs[i], "Identity", {inputs[i]});
    }
    add_nodes(body, inner);
    name_list results;
    for (const std::string& name : body.outputs) results.push_back(look_up(&inner, name));
    results = finish(std::move(results), given);
    results.insert(results.begin(), given.front());
    outputs.resize(std::max(outputs.size(), carried));
    results.resize(outputs.size() + 2);
    const attribute_map count{{"carried", {static_cast<int64_t>(carried)}}};
    for (std::string& name : outputs) name = name.empty() ? new_name(owner.name + "/unused") : name;
    emit(control_node(owner.name + "/begin", "LoopBegin", begin, given, count));
    emit(control_node(owner.name, "LoopEnd", results, outputs, count));
}

void inliner::expand_loop(const node& owner, scope* around) {
    require_known_attributes(owner, {"body"});
    name_list begin = owner.inputs;
    begin.resize(std::max<size_t>(begin.size(), 2));
    if (begin.size() > 2) require_present(owner, 2);
    const function& body = body_of(owner, "body", begin.size(), std::max(owner.outputs.size() + 1, begin.size() - 1));
    const bool has_condition = !begin[1].empty();
    if (begin[0].empty()) begin[0] = integer_constant(owner.name + "/turns", std::numeric_limits<int64_t>::max());
    if (begin[1].empty()) begin[1] = true_constant(owner.name + "/starts");
    const auto start = [&](name_list given) {
        for (size_t i = 0; i < 2; ++i) {
            // Some exporters declare these two as lists of one element.
            const auto& said = body.declared.at(body.inputs[i]).shape;
            if (said && said->size() == 1)
                given[i] = emit(given[i], "Unsqueeze", {given[i], integer_constant(owner.name + "/axis", 0)});
        }
        return given;
    };
    add_loop(owner, around, begin, begin.size() - 2, owner.outputs, start,
             [&](name_list results, const name_list& given) {
                 // As the standard has it, a loop without a condition ignores the body's.
                 if (!has_condition) results.front() = given[1];
                 return results;
             });
}

void inliner::expand_scan(const node& owner, scope* around) {
    if (owner.opset < 9)
        core::fail(status::unsupported, "opset {} is not supported; Scan needs 9 or later", owner.opset);
    require_known_attributes(owner, {"body", "num_scan_inputs", "scan_input_axes", "scan_input_directions",
                                     "scan_output_axes", "scan_output_directions"});
    const int64_t stated = owner.value_or("num_scan_inputs", int64_t{0});
    if (stated < 1 || stated > std::ssize(owner.inputs))
        refuse("\"num_scan_inputs\" must be from 1 to {}, got {}", owner.inputs.size(), stated);
    require_present(owner, 0);
    const size_t carried = owner.inputs.size() - static_cast<size_t>(stated);
    const function& body = body_of(owner, "body", owner.inputs.size(), std::max(owner.outputs.size(), carried));
    const integers axes = scan_list(owner, "scan_input_axes", owner.inputs.size() - carried);
    const integers reversed = scan_list(owner, "scan_input_directions", axes.size());
    // With the scanned axis first, and its items in the order of the turns.
    name_list sequences;
    name_list lengths;
    for (size_t i = 0; i < axes.size(); ++i) {
        sequences.push_back(emit(owner.name + "/items", "Turns", {owner.inputs[carried + i]},
                                 {{"axis", {axes[i]}}, {"reversed", {reversed[i]}}}));
        lengths.push_back(emit(owner.name + "/length", "Shape", {sequences.back()}, {{"end", {int64_t{1}}}}));
    }
    // Taking the longest makes a shorter one an error.
    name_list begin{emit(owner.name + "/turns", "Max", lengths), true_constant(owner.name + "/starts")};
    begin.insert(begin.end(), owner.inputs.begin(), owner.inputs.begin() + static_cast<ptrdiff_t>(carried));
    begin.insert(begin.end(), sequences.begin(), sequences.end());
    name_list outputs = owner.outputs;
    for (size_t i = carried; i < outputs.size(); ++i) outputs[i] = new_name(owner.name + "/kept");
    add_loop(
        owner, around, begin, carried, outputs,
        [&](const name_list& given) {
            name_list inputs(given.begin() + 2, given.begin() + 2 + static_cast<ptrdiff_t>(carried));
            for (size_t i = 2 + carried; i < given.size(); ++i)
                inputs.push_back(emit(owner.name + "/item", "Gather", {given[i], given[0]}));
            return inputs;
        },
        [](name_list results, const name_list& given) {
            results.insert(results.begin(), given[1]);
            return results;
        });
    const integers output_axes = scan_list(owner, "scan_output_axes", body.outputs.size() - carried);
    const integers prepended = scan_list(owner, "scan_output_directions", output_axes.size());
    for (size_t i = carried; i < outputs.size(); ++i) {
        if (owner.outputs[i].empty()) continue;
        emit(control_node(
            owner.outputs[i], "Turns", {outputs[i]}, {owner.outputs[i]},
            {{"axis", {output_axes[i - carried]}}, {"reversed", {prepended[i - carried]}}, {"undone", {int64_t{1}}}}));
    }
}

void describe_empty_loops(model& target, const typed_model& typed) {
    for (node& item : target.nodes) {
        if (item.domain != control_domain || item.type != "LoopEnd" || item.origin != origin::importer) continue;
        std::vector<layout> empty;
        for (auto i = static_cast<size_t>(item.value_or("carried", int64_t{0})) + 2; i < item.inputs.size(); ++i) {
            const facts known = typed.of(item.inputs[i]);
            if (known.type == data_type::unset) break;
            const expr_list inferred = typed.layout_of(item.inputs[i]).shape;
            const auto said = target.declared[item.inputs[i]].shape.value_or(std::vector<std::optional<expr>>());
            layout& made = empty.emplace_back(known.type, expr_list{0});
            for (size_t axis = 0; axis < known.rank.value_or(0); ++axis) {
                expr size = axis < inferred.size() ? inferred[axis] : "?";
                if (size.text() == "?" && axis < said.size()) size = said[axis].value_or("?");
                made.shape.push_back(size.text() == "?" ? 0 : size);
            }
        }
        item.attributes["empty"] = {empty};
    }
}

} // namespace clgraft::formats::onnx

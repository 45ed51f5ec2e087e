#include "onnx/parts.hpp"

#include "ir/errors.hpp"
#include "ir/layouts.hpp"
#include "ir/paged_store.hpp"
#include "onnx/inliner.hpp"
#include "onnx/sites.hpp"
#include "onnx/standard_operators.hpp"
#include "onnx/translator.hpp"

namespace clgraft::formats::onnx {
namespace {

using name_set = std::set<std::string>;

/// Only the device's copy of a weight is to take memory, and the other runtime frees its own.
void take_weights(model& target, const lent_weights& lent) {
    std::vector<blob*> weights;
    for (auto& item : target.constants) weights.push_back(&item.second.values);
    core::page_out(weights, size_t{1} << 20U);
    std::set<const std::byte*> starts;
    for (const auto& item : lent) starts.insert(item.second.data());
    for (node& item : target.nodes) {
        for (auto& [name, held] : item.attributes) {
            if (blob* values = std::get_if<blob>(&held.value)) weights.push_back(values);
            // What is left of these belongs to nodes that cannot run.
            held.body.reset();
        }
    }
    for (blob* values : weights) {
        if (starts.contains(values->data())) *values = blob::copy_of(values->data(), values->size());
    }
}

/// The other runtime may keep a node that nothing reads, and then asks for its inputs.
void keep_unread_nodes(model& target) {
    name_set read(target.outputs.begin(), target.outputs.end());
    for (const node& item : target.nodes) read.insert(item.inputs.begin(), item.inputs.end());
    for (const node& item : target.nodes) {
        const auto is_read = [&](const std::string& name) { return !name.empty() && read.contains(name); };
        if (!item.outputs.empty() && std::ranges::none_of(item.outputs, is_read))
            target.outputs.push_back(item.outputs.back());
    }
}

/// For each dimension of the whole model that the part's inputs have, its size in the part. Nothing where they differ.
std::map<std::string, std::optional<expr>> dimensions_in(const model& part, const model& whole) {
    std::map<std::string, std::optional<expr>> sizes;
    for (const auto& [name, given] : part.inputs) {
        std::vector<std::optional<expr>> said;
        if (const auto found = whole.declared.find(name); found != whole.declared.end())
            said = found->second.shape.value_or(said);
        if (const auto input = std::ranges::find(whole.inputs, name, &std::pair<std::string, layout>::first);
            input != whole.inputs.end())
            said.assign(input->second.shape.begin(), input->second.shape.end());
        for (size_t axis = 0; said.size() == given.rank() && axis < said.size(); ++axis) {
            const std::string dimension = said[axis].value_or(0).text();
            auto& size = sizes.try_emplace(dimension, given.shape[axis]).first->second;
            if (size != given.shape[axis]) size.reset();
        }
    }
    return sizes;
}

void restate_sizes(model& part, const model& whole) {
    std::map<std::string, std::optional<expr>> sizes = dimensions_in(part, whole);
    for (const auto& input : part.inputs) part.declared.erase(input.first);
    for (auto& [name, said] : part.declared) {
        if (!said.shape) continue;
        for (std::optional<expr>& size : *said.shape) {
            if (size && !size->is_number()) size = sizes[size->text()];
        }
    }
}

} // namespace

/// Takes the model through the importer's steps, and lays what each finds to the node of the graph that it came from.
class divisible_model::surveyor {
public:
    explicit surveyor(divisible_model& target) : target_(target), whole_(target.whole_), verdicts_(target.verdicts_) {}

    void expand() {
        std::exception_ptr of_bindings;
        const std::function<bool(node&)> keep = [&](node& item) {
            mark_implied(item);
            try {
                return target_.bindings_.keeps(item);
            } catch (const error&) {
                of_bindings = std::current_exception();
                throw;
            }
        };
        inliner expanding(whole_, keep);
        for (node& item : std::exchange(whole_.nodes, {})) {
            verdict& made = verdicts_.emplace_back(verdict{.unit = verdicts_.size()});
            const size_t first = whole_.nodes.size();
            names_.push_back(item.name);
            try {
                expanding.add(item);
            } catch (const error& failure) {
                if (of_bindings) throw;
                made.problem = failure.what();
                whole_.nodes.resize(first);
                whole_.nodes.push_back(std::move(item));
            }
            for (size_t i = first; i < whole_.nodes.size(); ++i) {
                for (const std::string& name : whole_.nodes[i].outputs)
                    sources_[name] = {made.unit, whole_.nodes[i].inputs};
            }
        }
        sources_.erase("");
    }

    /// A group whose tensors the model lacks may be meant for another graph.
    void replace_groups() {
        const name_set tensors = tensor_names(whole_);
        std::set<const binding*> left_out;
        for (const binding& item : target_.bindings_.all()) {
            std::string& reason = target_.unmatched_.emplace_back();
            const onnx_group ends = item.between.value_or(onnx_group());
            for (const std::string& name : ends.inputs) {
                if (!tensors.contains(name)) reason = fmt::format("the model has no tensor \"{}\"", name);
            }
            for (const std::string& name : ends.outputs) {
                if (!sources_.contains(name)) reason = fmt::format("no node gives a tensor \"{}\"", name);
            }
            if (reason.empty()) continue;
            reason = fmt::format("{} matches no group: {}", item.place, reason);
            left_out.insert(&item);
        }
        onnx::replace_groups(whole_, target_.bindings_.all(), left_out);
    }

    void judge() {
        model typed = whole_;
        onnx_options quiet = target_.options_;
        quiet.on_notice = nullptr;
        translator nodes(typed, quiet, quiet.base_dir);
        for (size_t i = 0; i < typed.nodes.size(); ++i) {
            const node& item = typed.nodes[i];
            if (item.bound != nullptr) tie(item, {item.inputs.begin(), item.inputs.end()});
            blame(item, nodes.problems()[i]);
        }
        binder bindings = target_.bindings_;
        if (bindings.all().empty()) return;
        nodes.rewrite(bindings);
        const name_set left = tensor_names(typed);
        for (const node& item : typed.nodes) {
            if (item.origin != origin::recognised || item.bound == nullptr) continue;
            tie(item, left);
            target_.bound_patterns_.insert(item.outputs.front());
        }
        for (size_t i = 0; i < bindings.all().size(); ++i)
            target_.unmatched_[i] += bindings.why_unmatched(bindings.all()[i]);
        for (size_t i = 0; i < verdicts_.size(); ++i) verdicts_[i].unit = unit_of(i);
    }

private:
    struct source {
        size_t owner = 0;
        std::vector<std::string> inputs;
    };

    /// Nothing for a node that the importer has added.
    std::optional<size_t> owner_of(const node& item) const {
        for (const std::string& name : item.outputs) {
            if (const auto found = sources_.find(name); found != sources_.end()) return found->second.owner;
        }
        return {};
    }

    void blame(const node& item, const std::string& problem) {
        const std::optional<size_t> owner = owner_of(item);
        if (problem.empty() || !owner || !verdicts_[*owner].problem.empty()) return;
        verdicts_[*owner].problem =
            item.name == names_[*owner] ? problem : fmt::format("{} \"{}\": {}", item.full_type(), item.name, problem);
    }

    size_t unit_of(size_t index) const {
        while (verdicts_[index].unit != index) index = verdicts_[index].unit;
        return index;
    }

    /// Makes one unit of the nodes that a bound one stands for: all that its outputs need, back to `ends`.
    void tie(const node& item, const name_set& ends) {
        const std::optional<size_t> owner = owner_of(item);
        name_set seen;
        for (std::vector<std::string> pending = item.outputs; owner && !pending.empty();) {
            const auto found = sources_.find(pending.back());
            pending.pop_back();
            if (found == sources_.end() || !seen.insert(found->first).second) continue;
            const size_t a = unit_of(*owner);
            const size_t b = unit_of(found->second.owner);
            verdicts_[std::max(a, b)].unit = std::min(a, b);
            verdicts_[found->second.owner].is_bound = true;
            std::ranges::copy_if(found->second.inputs, std::back_inserter(pending),
                                 [&](const std::string& name) { return !ends.contains(name); });
        }
    }

    divisible_model& target_;
    model& whole_;
    std::vector<verdict>& verdicts_;
    /// Of the graph's nodes.
    std::vector<std::string> names_;
    /// For each tensor, as it was before any group was replaced.
    std::map<std::string, source> sources_;
};

divisible_model::divisible_model(std::span<const std::byte> bytes, const lent_weights& lent, onnx_options options)
    : options_(std::move(options)), bindings_(options_), whole_(read_model(bytes, options_.base_dir, lent)) {
    if (!options_.taps.empty() || !options_.output_layouts.empty())
        core::refuse("a model that is imported in parts takes neither taps nor output_layouts");
    keep_unread_nodes(whole_);
    surveyor steps(*this);
    steps.expand();
    tidy(whole_);
    steps.replace_groups();
    whole_.functions.clear();
    take_weights(whole_, lent);
    steps.judge();
}

document divisible_model::import_part(const onnx_group& ends, const std::vector<layout>& layouts) const {
    if (ends.outputs.empty()) core::refuse("a part needs an output");
    model part = whole_;
    part.inputs.clear();
    for (size_t i = 0; i < layouts.size(); ++i) {
        if (layouts[i].source != shape_source::given || !layouts[i].is_dense())
            core::refuse("the layout for \"{}\" must have a shape, and be dense", ends.inputs[i]);
        part.inputs.emplace_back(ends.inputs[i], layouts[i]);
        part.constants.erase(ends.inputs[i]);
    }
    const name_set inputs(ends.inputs.begin(), ends.inputs.end());
    std::erase_if(part.nodes, [&](const node& item) {
        return std::ranges::any_of(item.outputs, [&](const std::string& name) { return inputs.contains(name); });
    });
    part.outputs = ends.outputs;
    restate_sizes(part, whole_);
    tidy(part);
    translator nodes(part, options_, options_.base_dir);
    binder bindings = bindings_;
    nodes.rewrite(bindings);
    for (const node& item : part.nodes) {
        if (item.bound == nullptr && bound_patterns_.contains(item.outputs.front()))
            core::fail(status::unsupported, "the bound pattern that gives \"{}\" is not recognised within its part",
                       item.outputs.front());
    }
    return nodes.to_document();
}

} // namespace clgraft::formats::onnx

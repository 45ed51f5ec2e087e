#include "study/node_facts.hpp"

#include "ir/text.hpp"

namespace clgraft::study {
namespace {

/// Zero where a size is not known.
double size_at(const layout& described, size_t from_end) {
    if (from_end > described.rank()) return 1;
    const expr& size = described.shape[described.rank() - from_end];
    return size.is_number() ? static_cast<double>(size.value()) : 0;
}

/// `skipped` axes at the front do not count.
double elements_in(const layout& described, size_t skipped = 0) {
    double count = described.source == shape_source::given ? 1 : 0;
    for (size_t from_end = 1; from_end + skipped <= described.rank(); ++from_end) count *= size_at(described, from_end);
    return count;
}

} // namespace

node_facts::node_facts(const core::network& source) : topology_(source.compiled().topology()) {
    std::vector<layout> given;
    for (const auto& input : source.ready_inputs()) given.push_back(input->get_layout());
    inferred_ = core::infer(topology_, source.compiled().shapes_of(given).dimensions);
    for (size_t i = 0; i < topology_.nodes.size(); ++i) indices_[topology_.nodes[i].id] = i;
}

std::string node_facts::operator_of(size_t index) const {
    const core::node& item = topology_.nodes[index];
    if (item.kernel)
        return item.kernel->kernel_entry_point.empty() ? item.kernel->cuda_entry_point
                                                       : item.kernel->kernel_entry_point;
    const std::string& kind = item.description->kind;
    return kind.starts_with("onnx.") ? kind.substr(kind.find_last_of(".:") + 1) : kind;
}

bool node_facts::is_own(size_t index) const {
    const core::node& item = topology_.nodes[index];
    return item.kernel || item.description->kind == "elementwise" || item.description->kind == "custom_op";
}

bool node_facts::picks_elements(size_t index) const {
    const std::string kind = core::lower_case(operator_of(index));
    return !is_own(index) && (kind.find("gather") != std::string::npos || kind == "slice");
}

double node_facts::flops_of(size_t index) const {
    const std::vector<core::port>& sources = topology_.sources[index];
    if (is_own(index) || sources.size() < 2) return 0;
    const std::string kind = operator_of(index);
    const layout& first = layout_of(sources[0]);
    const layout& result = layout_of({index, 0});
    const double per_filter = elements_in(layout_of(sources[1]), 1);
    if (kind == "Conv" || kind == "convolution" || kind == "fully_connected")
        return 2 * elements_in(result) * per_filter;
    if (kind == "ConvTranspose" || kind == "deconvolution") return 2 * elements_in(first) * per_filter;
    if (kind == "MatMulNBits" || kind == "quantized_gemm") return 2 * elements_in(result) * size_at(first, 1);
    if (core::lower_case(kind).ends_with("attention")) {
        // Two products. The present keys, if it gives them, include the past ones.
        const bool has_present = kind != "attention" && inferred_[index].outputs.size() > 1;
        return 4 * elements_in(result) * size_at(layout_of(has_present ? core::port{index, 1} : sources[1]), 2);
    }
    if (kind != "MatMul" && kind != "Gemm" && kind != "gemm") return 0;
    // A may be transposed, and then its last axis is the result's last but one.
    const bool has_matrices = first.rank() > 1 && layout_of(sources[1]).rank() > 1;
    return 2 * elements_in(result) * size_at(first, has_matrices && size_at(first, 2) != size_at(result, 2) ? 2 : 1);
}

std::string node_facts::tensor_name(const core::port& source) const {
    const core::node& item = topology_.nodes[source.node];
    const bool is_named = source.output < item.tensor_names.size() && !item.tensor_names[source.output].empty();
    return is_named ? item.tensor_names[source.output] : core::output_name(item.id, source.output);
}

std::string node_facts::shapes_of(size_t first, size_t last) const {
    const auto& kernel = topology_.nodes[first].kernel;
    std::vector<std::string> inputs;
    for (const core::port& source : topology_.sources[first]) inputs.push_back(to_string(layout_of(source)));
    inputs.resize(inputs.size() - (kernel ? kernel->shape_inputs : 0));
    return fmt::format("{} -> {}", fmt::join(inputs, ", "),
                       inferred_[last].outputs.empty() ? "nothing" : to_string(layout_of({last, 0})));
}

std::vector<node_facts::source_kind> node_facts::classify() const {
    std::vector<source_kind> kinds;
    for (size_t i = 0; i < topology_.nodes.size(); ++i) {
        source_kind kind = topology_.nodes[i].declared_input ? source_kind::data : source_kind::constant;
        for (const core::port& source : topology_.sources[i]) kind = std::max(kind, kinds[source.node]);
        const bool reads_shape = !is_own(i) && (operator_of(i) == "Shape" || operator_of(i) == "Size");
        kinds.push_back(reads_shape ? source_kind::shapes : kind);
    }
    return kinds;
}

std::vector<node_facts::cone> node_facts::cones() const {
    const size_t count = topology_.nodes.size();
    const std::vector<source_kind> kinds = classify();
    // For each node, the last node of the cone that all its readers are in.
    const size_t none = count;
    const size_t several = count + 1;
    std::vector<size_t> read_by(count, none);
    for (const core::port& output : topology_.outputs) read_by[output.node] = several;
    std::map<size_t, cone> found;
    for (size_t i = count; i-- > 0;) {
        if (kinds[i] != source_kind::data || read_by[i] == none) continue;
        const bool can_join = !topology_.nodes[i].declared_input && !is_own(i) && flops_of(i) == 0;
        const size_t last = !can_join                                                      ? several
                            : read_by[i] == several || topology_.nodes[i].output_count > 1 ? i
                                                                                           : read_by[i];
        if (can_join) found[last].members.push_back(i);
        for (const core::port& source : topology_.sources[i])
            read_by[source.node] = read_by[source.node] == none || read_by[source.node] == last ? last : several;
    }
    std::vector<cone> all;
    for (auto& item : found) {
        std::ranges::reverse(item.second.members);
        name_ends(all.emplace_back(std::move(item.second)), kinds);
    }
    return all;
}

void node_facts::name_ends(cone& found, const std::vector<source_kind>& kinds) const {
    std::set<std::string> named;
    for (const source_kind wanted : {source_kind::data, source_kind::shapes, source_kind::constant}) {
        for (const size_t member : found.members) {
            for (const core::port& source : topology_.sources[member]) {
                if (kinds[source.node] != wanted || std::ranges::binary_search(found.members, source.node)) continue;
                const layout& described = layout_of(source);
                const bool is_inner = wanted == source_kind::constant &&
                                      !(is_floating(described.data_type) && elements_in(described) > 1);
                if (!is_inner && named.insert(tensor_name(source)).second) found.inputs.push_back(tensor_name(source));
            }
        }
    }
    for (size_t i = 0; i < topology_.nodes[found.members.back()].output_count; ++i)
        found.outputs.push_back(tensor_name({found.members.back(), i}));
}

} // namespace clgraft::study

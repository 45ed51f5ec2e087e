#include "runtime/program.hpp"

#include "runtime/segment_tree.hpp"

#include "ir/errors.hpp"
#include "ir/layouts.hpp"
#include "ir/variants.hpp"

namespace clgraft::core {
namespace {

constexpr size_t max_streams = 64;

template <class Map>
const auto& look_up(const Map& named, const std::string& name, std::string_view what) {
    const auto found = named.find(name);
    if (found == named.end()) refuse("\"{0}\" is not among the {1}, which are: {2}", name, what, quoted_keys(named));
    return found->second;
}

} // namespace

program::program(std::shared_ptr<engine> owner, checked_topology topology, const program_options& options,
                 std::vector<graft> grafts)
    : owner_(std::move(owner)), recipe_{std::move(topology), options, {}, {}, &owner_->operators()},
      devices_{&owner_->primary()}, winners_(owner_->tuning().results(), !options.check),
      parts_(std::make_shared<plan_parts>()) {
    carried_ = carry(recipe_.topology, options.carried);
    if (!grafts.empty()) {
        proof_.is_due =
            std::ranges::any_of(grafts, [](const graft& item) { return item.is_proved && !item.sites.empty(); });
        grafted_ = std::make_unique<grafted_topology>(grafted_topology{std::move(recipe_.topology), std::move(grafts)});
        recipe_.topology = grafted_->without_originals();
    }
    prepare();
}

program::program(const program& other, checked_topology topology, const program_options& options,
                 std::vector<carried_tensor> carried)
    : owner_(other.owner_), recipe_{std::move(topology), options, {}, {}, &owner_->operators()},
      carried_(std::move(carried)), devices_{&owner_->primary()}, winners_(owner_->tuning().results(), !options.check),
      parts_(other.parts_) {
    prepare();
}

program::~program() = default;

void program::use_segments() {
    const std::lock_guard lock(plans_mutex_);
    if (!segments_) segments_ = std::make_unique<segment_tree>(*this);
    is_segmented_ = true;
}

void program::prepare() {
    const program_options& options = recipe_.options;
    if (options.streams > max_streams)
        refuse("{} streams were asked for; the most is {}", options.streams, max_streams);
    std::map<std::string, size_t> device_of_spec;
    std::set<std::pair<const custom_gpu_primitive*, backend>> read;
    for (const node& item : recipe_.topology.nodes) {
        with_node(item.id, [&] {
            if (!device_of_spec.contains(item.device)) {
                device_slot* slot = &owner_->device(item.device);
                const auto index =
                    static_cast<size_t>(std::find(devices_.begin(), devices_.end(), slot) - devices_.begin());
                if (index == devices_.size()) devices_.push_back(slot);
                device_of_spec[item.device] = index;
            }
            recipe_.node_devices.push_back(device_of_spec[item.device]);
            if (!item.kernel) return;
            const backend kind = devices_[recipe_.node_devices.back()]->device->facts.backend;
            if (!read.emplace(item.kernel.get(), kind).second) return;
            const std::lock_guard making(parts_->mutex);
            parts_->sources.expand(*item.kernel, kind);
            for (const kernel_variant& variant : item.kernel->variants)
                parts_->sources.expand(with_variant(*item.kernel, variant), kind);
        });
        if (!item.parameters.empty()) nodes_with_parameters_[item.id] = &item;
        const auto numbered = item.parameters.find(std::string(run_number_parameter));
        if (numbered != item.parameters.end() && numbered->second == argument_kind::u64)
            numbered_nodes_.push_back(item.id);
    }
    for (device_slot* slot : devices_)
        recipe_.devices.push_back(
            {&slot->device->facts, &slot->kernels, calibration_of(winners_.results(), slot->device->facts)});
    for (const std::string& name : recipe_.topology.output_names) output_indices_.emplace(name, output_indices_.size());

    std::vector<layout> fixed;
    for (size_t i = 0; i < recipe_.topology.inputs.size(); ++i) {
        input_indices_[input(i).id] = i;
        if (const auto described = fixed_layout(i)) fixed.push_back(*described);
    }
    if (has_loop(topology())) return use_segments();
    if (fixed.size() != topology().inputs.size() || topology().is_segment) return;
    struct depends_on_values {};
    try {
        const auto unknown = [](size_t /*index*/) -> blob { throw depends_on_values(); };
        plan_for(shapes_of(fixed), unknown, {{}, [](size_t /*index*/) { return std::nullopt; }},
                 winner_policy::presumed);
    } catch (const depends_on_values&) {
        // A network makes the plan when it has them.
    } catch (const cut_needed&) {
        use_segments();
    }
}

size_t program::input_index(const std::string& name) const { return look_up(input_indices_, name, "inputs"); }
size_t program::output_index(const std::string& name) const { return look_up(output_indices_, name, "outputs"); }

argument_kind program::parameter_kind(const std::string& id, const std::string& name) const {
    const node& found = *look_up(nodes_with_parameters_, id, "nodes with parameters");
    return with_node(id, [&] { return look_up(found.parameters, name, "parameters"); });
}

source_library program::sources() {
    const std::lock_guard making(parts_->mutex);
    return parts_->sources;
}

std::optional<layout> program::fixed_layout(size_t index) const {
    const layout& declared = *input(index).declared_input;
    const bool is_fixed =
        std::all_of(declared.shape.begin(), declared.shape.end(), [](const expr& size) { return size.is_number(); });
    return is_fixed ? std::optional(core::fixed_layout(declared)) : std::nullopt;
}

input_shapes program::shapes_of(std::vector<layout> inputs) const {
    named_sizes dimensions = bind_dimensions(topology(), inputs);
    return {std::move(inputs), std::move(dimensions)};
}

std::shared_ptr<const tuned_plan> program::plan_for(const input_shapes& shapes, const input_reader& read_input,
                                                    const run_scalars& run, winner_policy policy) {
    const auto find = [&] {
        const std::lock_guard lock(plans_mutex_);
        return plans_.find([&](const tuned_plan& candidate) {
            return candidate.serves(shapes, read_input) && candidate.has_winners_for(winners_, run, policy);
        });
    };
    if (auto known = find()) return known;
    const std::lock_guard making(parts_->mutex);
    if (auto known = find()) return known;
    auto made = std::make_shared<tuned_plan>(
        make_tuned_plan(recipe_, shapes, read_input, parts_->sources, winners_, run, policy));
    made->constants.resize(made->values.size());
    // A checked run folds the constants itself, since those kernels need guards too.
    if (!is_checked()) parts_->constants.provide(*made, devices_);
    const std::lock_guard lock(plans_mutex_);
    plans_.add(made);
    return made;
}

graph program::standalone_graph(const plan& made) {
    const std::lock_guard making(parts_->mutex);
    return core::standalone_graph(recipe_, made, parts_->sources);
}

std::vector<std::string> program::device_specs() const {
    std::vector<std::string> specs(devices_.size());
    for (size_t i = 0; i < recipe_.node_devices.size(); ++i) {
        if (recipe_.node_devices[i] != 0) specs[recipe_.node_devices[i]] = recipe_.topology.nodes[i].device;
    }
    return specs;
}

} // namespace clgraft::core

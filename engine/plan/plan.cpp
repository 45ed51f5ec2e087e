#include "plan/plan.hpp"

#include "compile/trial_builds.hpp"

#include "compile/generate.hpp"
#include "compile/standalone.hpp"
#include "ir/errors.hpp"
#include "ir/layouts.hpp"

#include <bit>

namespace clgraft::core {
namespace {

void simplify(graph& lowered, const program_options& options) {
    drop_dead_operations(lowered);
    mark_folded_operations(lowered);
    if (options.fusion) fuse(lowered);
}

void check_buffer_sizes(const operation& op, const graph& owner, const device_info& device) {
    for (const value_id id : op.inputs) check_buffer_size(owner.values[id].layout, device);
    for (const value_id id : op.outputs) check_buffer_size(owner.values[id].layout, device);
}

bool has_guess(const operation& op) {
    const auto* call = std::get_if<kernel_call>(&op.body);
    return call != nullptr && call->has_guess();
}

/// Padding reads as zeros, unless the kernel asks for its own fill. So does a guessed output, since its check cannot
/// tell whether other data would leave gaps.
std::vector<task::fill> fills_of(const operation& op, const graph& owner) {
    std::map<value_id, std::string> patterns;
    for (const value_id id : op.outputs) {
        const tensor_layout& described = owner.values[id].layout;
        if (described.padding.empty() || std::holds_alternative<transfer>(op.body)) continue;
        patterns[id] = encode_element(described.data_type, int64_t{0});
    }
    std::map<value_id, value_id> sources;
    if (const auto* call = std::get_if<kernel_call>(&op.body)) {
        for (const call_argument& argument : call->arguments) {
            if (argument.from_input) sources[op.outputs[argument.index]] = op.inputs[*argument.from_input];
            if (argument.fill == fill_kind::none && argument.guessed.empty()) continue;
            const value_id id = op.outputs[argument.index];
            const data_type type = owner.values[id].layout.data_type;
            argument.size.value();
            patterns[id] = std::visit([&](auto value) { return encode_element(type, value); }, argument.sample());
        }
    }
    std::vector<task::fill> fills;
    const auto add = [&](task::fill made) {
        const dim bytes = owner.values[made.source.value_or(made.target)].layout.bytes();
        made.bytes = static_cast<size_t>(bytes.sample());
        if (bytes != 0) fills.push_back(std::move(made));
    };
    for (const auto& [id, pattern] : patterns) {
        if (!sources.contains(id)) add({id, pattern});
    }
    for (const auto& [id, source] : sources) {
        if (id != source) add({id, {}, 0, source});
    }
    return fills;
}

digest identify(const task& folded, const operation& op, const kernel_source& source, const graph& owner) {
    const auto& launch = std::get<kernel_launch>(folded.work);
    const auto place = [](const std::vector<value_id>& ids, value_id id) {
        return std::find(ids.begin(), ids.end(), id) - ids.begin();
    };
    hasher fields;
    fields.add(source.key).add(source.entry_point).add(launch.size.rank);
    for (size_t i = 0; i < 3; ++i)
        fields.add(launch.size.global[i]).add(launch.size.local[i]).add(launch.size.offset[i]);
    for (const auto& [position, view] : launch.images)
        fields.add(position)
            .add(view.size[0])
            .add(view.size[1])
            .add(view.channels)
            .add(to_string(view.type))
            .add(view.is_normalised);
    for (const kernel_launch::argument& argument : launch.arguments) {
        fields.add(argument.index());
        if (const auto* id = std::get_if<value_id>(&argument))
            fields.add(place(op.inputs, *id)).add(place(op.outputs, *id));
        if (const auto* scalar = std::get_if<std::string>(&argument)) fields.add(*scalar);
        if (const auto* local = std::get_if<kernel_launch::local_memory>(&argument)) fields.add(local->bytes);
        if (const auto* mode = std::get_if<sampler_mode>(&argument))
            fields.add(mode->normalised).add(static_cast<int>(mode->address)).add(mode->linear);
    }
    for (const value_id id : op.outputs) fields.add(to_string(owner.values[id].layout));
    for (const task::fill& fill : folded.fills)
        fields.add(place(op.outputs, fill.target))
            .add(fill.pattern)
            .add(fill.source ? place(op.inputs, *fill.source) : -1);
    return fields.result();
}

/// One device's kernels, in the order of their operations.
struct device_kernels {
    std::vector<kernel_source> sources;
    std::vector<compiled_program> programs;
    size_t next = 0;
};

/// Returns whether any limit fell. A limit is a power of two, as kernels may expect of a device's.
bool lower_limits(group_limits& limits, const graph& owner, const std::vector<device_kernels>& kernels,
                  const lowering_setup& setup) {
    bool has_fallen = false;
    std::vector<size_t> counts(kernels.size());
    for (const operation& op : owner.operations) {
        const auto* call = std::get_if<kernel_call>(&op.body);
        if (call == nullptr) continue;
        const size_t index = counts[op.device]++;
        const compiled_program& compiled = kernels[op.device].programs[index];
        const auto found =
            compiled.module->kernels.find(kernels[op.device].sources[index].entry_point + compiled.suffix);
        if (found == compiled.module->kernels.end()) continue;
        const driver::kernel_signature& signature = found->second;
        // A user's sizes may overflow an integer.
        double group = 1;
        for (const int64_t size : call->lws) group *= static_cast<double>(size);
        if (call->lws.empty()) {
            for (const size_t size : signature.required_local_size) group *= static_cast<double>(size);
        }
        const uint64_t fitting = std::bit_floor(std::max<uint64_t>(signature.max_group_size, 1));
        if (group <= static_cast<double>(signature.max_group_size) ||
            fitting >= group_limit(limits, op.nodes.front(), setup.devices[op.device]))
            continue;
        limits[op.nodes.front()] = fitting;
        has_fallen = true;
    }
    return has_fallen;
}

/// The devices as one node after another sees them.
class limited_devices {
public:
    limited_devices(const group_limits& limits, const lowering_setup& setup)
        : limits_(limits), own_(setup.devices), seen_(own_) {}

    /// Valid until the next call.
    const device_info& of(const operation& op) {
        seen_[op.device].max_work_group_size = group_limit(limits_, op.nodes.front(), own_[op.device]);
        return seen_[op.device];
    }

private:
    const group_limits& limits_;
    const std::vector<device_info>& own_;
    std::vector<device_info> seen_;
};

/// All but its nodes, inputs and outputs, which the caller moves over.
task make_task(operation& op, graph& owner, device_kernels& kernels, const driver::device_facts& device) {
    task result{{}, op.device, {}, {}, fills_of(op, owner), transfer{}, {}};
    if (const auto* on_host = std::get_if<host_call>(&op.body)) result.work = *on_host;

    const auto* call = std::get_if<kernel_call>(&op.body);
    if (call == nullptr) return result;
    const size_t index = kernels.next++;
    result.work = make_launch(op, owner, kernels.sources[index], kernels.programs[index], device);
    const auto& launch = std::get<kernel_launch>(result.work);
    result.has_guess = call->has_guess();
    result.is_generated = call->generated;
    for (size_t i = 0; i < call->arguments.size(); ++i) {
        if (call->arguments[i].kind == argument_kind::fault)
            result.fault = {std::get<value_id>(launch.arguments[i]), call->arguments[i].message};
    }
    // Such a tensor has a buffer of its own, of its very size.
    for (const value_id id : launch.in_constant_memory) owner.values[id].layout.bytes().value();
    check_buffer_sizes(op, owner, device);
    if (op.folded) result.identity = identify(result, op, kernels.sources[index], owner);
    return result;
}

schedule schedule_tasks(plan& target, const program_options& options) {
    schedule_input input{{}, {}, std::max<size_t>(options.streams, 1), options.buffer_reuse};
    input.tensors.reserve(target.values.size());
    input.tasks.reserve(target.tasks.size());
    for (const planned_value& tensor : target.values) input.tensors.push_back({tensor.bytes, tensor.device, false});
    for (const task& item : target.tasks) {
        input.tasks.push_back({item.device, item.inputs, item.outputs});
        for (const value_id id : item.outputs) input.tensors[id].intermediate = true;
        if (item.fault) input.tensors[item.fault->record].intermediate = false;
    }
    for (const value_id id : target.outputs) input.tensors[id].intermediate = false;
    for (const task& item : target.tasks) {
        const auto* launch = std::get_if<kernel_launch>(&item.work);
        if (launch == nullptr) continue;
        for (const value_id id : launch->in_constant_memory) {
            if (std::exchange(input.tensors[id].intermediate, false)) target.unshared.insert(id);
        }
    }
    return make_schedule(input);
}

std::vector<planned_value> in_numbers(std::vector<value> values) {
    std::vector<planned_value> result;
    result.reserve(values.size());
    for (value& item : values) {
        result.push_back({std::move(item.name), item.layout.sample(), static_cast<size_t>(item.layout.bytes().sample()),
                          item.device, std::move(item.data), item.recipe != nullptr});
    }
    return result;
}

} // namespace

input_shapes plan::with_listed(input_shapes shapes, const input_reader& read_input) const {
    for (const size_t index : dependence.listed_inputs) {
        const layout& described = shapes.layouts[index];
        // A guard on its shape then fails.
        if (described != input_layouts[index]) continue;
        const blob& elements = shapes.listed[index] = read_input(index);
        size_t place = 0;
        for (const dim& element : whole_elements({described, elements, {}}).value_or(dim_list()))
            shapes.dimensions[element_name(index, place++)] = element;
    }
    return shapes;
}

bool plan::is_sized_for(const input_shapes& shapes) const {
    return shapes.layouts == input_layouts && std::ranges::all_of(shapes.listed, [&](const auto& item) {
               return input_values.at(item.first) == item.second;
           });
}

bool plan::serves(const input_shapes& shapes, const input_reader& read_input) const {
    const auto holds = [&](const input_shapes& seen) {
        return is_sized_for(seen) || (resizing && resizing->evaluate(seen.dimensions));
    };
    return (dependence.listed_inputs.empty() ? holds(shapes) : holds(with_listed(shapes, read_input))) &&
           std::ranges::all_of(input_values, [&](const auto& item) {
               return dependence.listed_inputs.contains(item.first) || read_input(item.first) == item.second;
           });
}

bool plan::updates_in_place(size_t output, size_t input) const {
    const value_id source = inputs[input];
    const auto reads_it = [&](const task& item) { return std::ranges::count(item.inputs, source) != 0; };
    const auto reader = std::ranges::find_if(tasks, reads_it);
    if (reader == tasks.end() || std::any_of(reader + 1, tasks.end(), reads_it)) return false;
    const auto is_passed = [&](const kernel_launch::argument& argument) {
        return std::holds_alternative<value_id>(argument) && std::get<value_id>(argument) == source;
    };
    const auto copy = std::ranges::find(reader->fills, source, &task::fill::source);
    return copy != reader->fills.end() && copy->target == outputs[output] &&
           std::ranges::count(reader->fills, source, &task::fill::source) == 1 &&
           std::ranges::none_of(std::get<kernel_launch>(reader->work).arguments, is_passed);
}

lowering_setup make_setup(const plan_recipe& recipe, const named_sizes& dimensions, bool traced,
                          source_library& sources) {
    lowering_setup setup{{}, dimensions, recipe.topology.defaults, recipe.operators};
    setup.type_to_widen = [devices = recipe.devices, trials = std::make_shared<trial_builds>(sources)](
                              const kernel_call& call, const device_info& seen) {
        const plan_device& device =
            *std::ranges::find(devices, seen.index, [](const plan_device& item) { return item.facts->index; });
        return trials->type_to_widen(call, *device.facts, *device.kernels);
    };
    setup.is_segment = recipe.topology.is_segment;
    if (traced) {
        setup.trace = std::make_shared<trace>();
        for (auto& [name, size] : setup.dimensions) size = setup.trace->dimension(name, size.value());
    }
    for (const plan_device& device : recipe.devices) {
        setup.calibrations.push_back(device.calibration);
        device_info& seen = setup.devices.emplace_back(*device.facts);
        if (recipe.options.kernel_style == kernel_style::cpu) seen.type = device_type::cpu;
        if (recipe.options.kernel_style == kernel_style::gpu) seen.type = device_type::gpu;
    }
    setup.choices = parse_selection(recipe.options.choices);
    setup.precision = recipe.options.precision;
    return setup;
}

uint64_t group_limit(const group_limits& limits, const std::string& node, const device_info& device) {
    const auto found = limits.find(node);
    return found != limits.end() ? std::min(found->second, device.max_work_group_size) : device.max_work_group_size;
}

graph lower_within(const group_limits& limits, const plan_recipe& recipe, const lowering_setup& setup,
                   const input_reader& read_input) {
    lowering_setup seen = setup;
    seen.advise = [&](const node& next, const lowering& builder, const value_list& arguments) {
        const size_t device = builder.device_index();
        seen.devices[device].max_work_group_size = group_limit(limits, next.id, setup.devices[device]);
        return setup.advise ? setup.advise(next, builder, arguments) : nullptr;
    };
    return lower(recipe.topology, read_input, recipe.node_devices, seen);
}

plan make_plan(const plan_recipe& recipe, const input_shapes& shapes, const input_reader& read_input,
               source_library& sources, const decltype(lowering_setup::advise)& advise) {
    lowering_setup setup = make_setup(recipe, shapes.dimensions, true, sources);
    setup.advise = advise;
    std::map<size_t, blob> values;
    const auto read_and_note = [&](size_t index) { return values[index] = read_input(index); };
    for (group_limits limits;;) {
        try {
            graph lowered = lower_within(limits, recipe, setup, read_and_note);
            plan result = plan_graph(recipe, setup, std::move(lowered), sources, &limits);
            result.input_layouts = shapes.layouts;
            // A checked run keeps every tensor on the host, and so is made anew for each shape.
            if (recipe.options.check) result.resizing.reset();
            result.input_values = std::move(values);
            return result;
        } catch (const limits_lowered&) {
            // A limit only ever falls, so this ends.
        }
    }
}

plan plan_graph(const plan_recipe& recipe, const lowering_setup& setup, graph lowered, source_library& sources,
                group_limits* limits) {
    plan result;
    if (limits != nullptr) result.limits = *limits;
    simplify(lowered, recipe.options);

    limited_devices seen(result.limits, setup);
    std::vector<device_kernels> kernels(recipe.devices.size());
    kernels.front().sources.reserve(lowered.operations.size());
    std::vector<std::shared_ptr<const task_details>> details;
    for (operation& op : lowered.operations) {
        with_node(op.nodes.front(), [&] {
            const driver::device_facts& device = *recipe.devices[op.device].facts;
            check_buffer_sizes(op, lowered, device);
            generate_kernel(op, lowered, seen.of(op), device.rough_division, sources);
            auto* call = std::get_if<kernel_call>(&op.body);
            if (call != nullptr)
                kernels[op.device].sources.push_back(make_kernel_source(*call, op.nodes.front(), device, sources));
            if (std::holds_alternative<view>(op.body)) return;
            const kernel_source* source = call != nullptr ? &kernels[op.device].sources.back() : nullptr;
            details.push_back(recipe.options.check || has_guess(op) ? make_details(op, lowered, source) : nullptr);
            // The source has all that is still needed of it, and it is cheapest to free while it is in the cache.
            if (call != nullptr) std::exchange(call->descriptor, {});
        });
    }
    resolve_views(lowered);
    // A check compares a kernel's inputs before and after it.
    if (!recipe.options.check && recipe.options.buffer_reuse) share_buffers(lowered);
    for (size_t i = 0; i < kernels.size(); ++i) {
        kernels[i].programs = recipe.devices[i].kernels->get(kernels[i].sources);
        result.device_names.push_back(recipe.devices[i].facts->name);
    }
    if (limits != nullptr && lower_limits(*limits, lowered, kernels, setup)) throw limits_lowered{};
    const auto sizes = lowered.trace ? std::make_shared<resizing>(lowered) : nullptr;
    result.tasks.reserve(lowered.operations.size());
    for (operation& op : lowered.operations) {
        task made = with_node(op.nodes.front(), [&] {
            return make_task(op, lowered, kernels[op.device], *recipe.devices[op.device].facts);
        });
        made.nodes = std::move(op.nodes);
        made.inputs = std::move(op.inputs);
        made.outputs = std::move(op.outputs);
        made.details = details[result.tasks.size() + result.folded_tasks.size()];
        if (const auto* call = std::get_if<kernel_call>(&op.body); sizes && call != nullptr && !op.folded)
            sizes->add_launch(result.tasks.size(), *call);
        (op.folded ? result.folded_tasks : result.tasks).push_back(std::move(made));
        // Freed while it is in the processor's cache, its memory serves the next tasks.
        op.body.emplace<view>();
    }
    lowered.operations = std::vector<operation>();
    result.choices = std::move(lowered.choices);
    result.dependence = std::move(lowered.dependence);
    result.inputs = std::move(lowered.inputs);
    result.outputs = std::move(lowered.outputs);
    if (sizes) sizes->add_values(lowered, result);
    result.resizing = sizes;
    result.values = in_numbers(std::move(lowered.values));
    result.schedule = schedule_tasks(result, recipe.options);
    std::vector<const driver::device_facts*> devices;
    for (const plan_device& device : recipe.devices) devices.push_back(device.facts);
    check_memory(result, devices);
    return result;
}

graph standalone_graph(const plan_recipe& recipe, const plan& made, source_library& sources) {
    std::map<std::string, selection> chosen;
    for (const choice& item : made.choices) {
        if (item.chosen != item.options->front()) chosen[item.node][item.name] = item.chosen;
    }
    lowering_setup setup = make_setup(recipe, bind_dimensions(recipe.topology, made.input_layouts), true, sources);
    setup.advise = [&](const node& next, const lowering& /*builder*/, const value_list& /*inputs*/) {
        return &chosen[next.id];
    };
    const auto read_input = [&](size_t index) { return made.input_values.at(index); };
    graph lowered = lower_within(made.limits, recipe, setup, read_input);
    if (!std::equal(lowered.choices.begin(), lowered.choices.end(), made.choices.begin(), made.choices.end(),
                    [](const choice& a, const choice& b) { return a.chosen == b.chosen; }))
        fail(status::internal_error, "lowering the topology again did not repeat the plan's choices");
    simplify(lowered, recipe.options);
    limited_devices seen(made.limits, setup);
    for (operation& op : lowered.operations) {
        generate_kernel(op, lowered, seen.of(op), recipe.devices[op.device].facts->rough_division, sources);
        make_standalone(op, lowered, setup.devices[op.device].backend, sources);
    }
    return lowered;
}

} // namespace clgraft::core

#include "runtime/network.hpp"

#include "runtime/segment_runner.hpp"

#include "ir/errors.hpp"
#include "ir/layouts.hpp"
#include "runtime/check/checked_run.hpp"
#include "runtime/proof.hpp"

namespace clgraft::core {
namespace {

uint64_t next_sequence() {
    static std::atomic<uint64_t> last = 0;
    return ++last;
}

/// One of a run's memories, as a range of bytes.
struct extent {
    uintptr_t space = 0;
    size_t start = 0;
    size_t end = 0;
    bool is_output = false;
    const std::string* name = nullptr;
};

void refuse_overlaps(std::vector<extent> extents) {
    std::erase_if(extents, [](const extent& item) { return item.start == item.end; });
    std::sort(extents.begin(), extents.end(),
              [](const extent& a, const extent& b) { return std::tie(a.space, a.start) < std::tie(b.space, b.start); });
    for (auto first = extents.begin(); first != extents.end(); ++first) {
        for (auto other = first + 1;
             other != extents.end() && other->space == first->space && other->start < first->end; ++other) {
            if (!first->is_output && !other->is_output) continue;
            const auto [output, second] = first->is_output ? std::pair(first, other) : std::pair(other, first);
            refuse("the memory of the output \"{}\" overlaps that of the {} \"{}\"", *output->name,
                   second->is_output ? "output" : "input", *second->name);
        }
    }
}

/// For a run that could not be submitted whole, and has been waited for.
bool may_have_overwritten(fault_records& records) try {
    records.collect();
    return records.has_overwrite();
} catch (const error&) {
    return true;
}

} // namespace

network::network(std::shared_ptr<program> compiled, const network_config& config, winner_check confirm)
    : program_(std::move(compiled)), confirm_(confirm), profiling_(config.profiling),
      on_caller_queue_(config.native_queue != nullptr), sequence_(next_sequence()),
      own_resources_(std::make_unique<network_resources>(
          program_->devices(), config.native_queue != nullptr ? config.native_queue : program_->owner()->caller_queue(),
          config.profiling)),
      resources_(*own_resources_), inputs_(program_->topology().inputs.size()), carried_(*program_, inputs_),
      caller_outputs_(program_->topology().outputs.size()), staging_(inputs_, caller_outputs_),
      terminate_(own_terminate_) {
    if (profiling_ && program_->is_checked()) refuse("a checked program cannot be profiled");
}

network::network(std::shared_ptr<program> compiled, network& owner)
    : program_(std::move(compiled)), confirm_(owner.confirm_), profiling_(owner.profiling_), on_caller_queue_(false),
      sequence_(owner.sequence_), resources_(owner.resources_), inputs_(program_->topology().inputs.size()),
      carried_(*program_, inputs_), caller_outputs_(program_->topology().outputs.size()),
      staging_(inputs_, caller_outputs_), terminate_(owner.terminate_) {}

network::~network() {
    // Waiting on the events, not the queues, leaves a caller's queue alone: it may be gone, or busy with other work.
    while (!in_flight_.empty()) {
        try {
            in_flight_.front().done->wait();
            retire_oldest_run();
        } catch (const std::exception&) {
            in_flight_.pop_front();
        }
    }
}

void network::set_input(const std::string& name, std::shared_ptr<memory> input) {
    const size_t index = program_->input_index(name);
    with_node(name, [&] {
        if (input && input->owner() != program_->owner()) refuse("the memory belongs to another engine");
        if (carried_.has_input(index)) return carried().set(index, input.get());
        if (input && !input->buffer()->readable) refuse("the memory is write-only for kernels");
        if (input) check_input(*program_->input(index).declared_input, input->get_layout());
        if (!input) let_go(inputs_[index]);
        if (current_ && (!input || current_->plan().input_layouts[index] != input->get_layout())) current_.reset();
        inputs_[index] = std::move(input);
    });
    if (segments_) segments_->forget_visits();
    carried_.start();
}

void network::take_inputs(memory_list inputs) {
    inputs_ = std::move(inputs);
    if (current_ && !std::ranges::equal(current_->plan().input_layouts, inputs_, {}, {}, &memory::get_layout))
        current_.reset();
}

void network::set_parameters(const parameter_values& parameters) {
    if (parameters == parameters_) return;
    parameters_ = parameters;
    is_settled_ = false;
    for (const auto& bound : bound_plans_) {
        for (const auto& [key, value] : parameters_) bound->set_parameter(key.first, key.second, value);
    }
}

carried_state& network::carried() {
    current_.reset();
    return carried_;
}

size_t network::own_output(const std::string& name) const {
    const size_t index = program_->output_index(name);
    if (carried_.has_output(index))
        refuse("the output \"{}\" is carried, so it stays on the device; get_carried gives a copy", name);
    return index;
}

std::unique_ptr<network> network::sibling(checked_topology form, const program_options& options, bool profiling) const {
    return with_same_inputs(std::make_shared<program>(*program_, std::move(form), options), profiling);
}

std::unique_ptr<network> network::profiled_twin(const program_options& options) const {
    auto made = with_same_inputs(
        std::make_shared<program>(*program_, program_->topology(), options, program_->carried()), true);
    made->keeps_carried_lengths_ = true;
    return made;
}

std::unique_ptr<network> network::with_same_inputs(std::shared_ptr<program> compiled, bool profiling) const {
    auto made = std::make_unique<network>(std::move(compiled), network_config{profiling}, confirm_);
    for (size_t i = 0; i < inputs_.size(); ++i) made->set_input(program_->input(i).id, inputs_[i]);
    made->set_parameters(parameters_);
    return made;
}

void network::set_output(const std::string& name, std::shared_ptr<memory> output) {
    const size_t index = own_output(name);
    if (output && output->owner() != program_->owner())
        refuse("the memory for the output \"{}\" belongs to another engine", name);
    if (output && !output->buffer()->writable)
        refuse("the memory for the output \"{}\" is read-only for kernels", name);
    if (!output) let_go(caller_outputs_[index]);
    caller_outputs_[index] = std::move(output);
}

void network::let_go(std::shared_ptr<memory>& kept) {
    if (!kept) return;
    retire_ended_runs();
    for (const auto& bound : bound_plans_) bound->detach(*kept);
    if (segments_) segments_->let_go(kept);
    kept.reset();
}

void network::set_parameter(const std::string& node, const std::string& name, const number& value) {
    const argument_kind kind = program_->parameter_kind(node, name);
    const std::string bytes = with_node(node, [&] {
        std::string encoded = encode_scalar(kind, value);
        if (!is_floating(scalar_type(kind)) || std::holds_alternative<double>(value)) return encoded;
        kernel_argument rounded{kind};
        decode_scalar(encoded, rounded);
        std::visit(
            [&](auto whole) {
                // A long double holds both exactly.
                if (static_cast<long double>(rounded.real) != static_cast<long double>(whole))
                    refuse("{1} cannot hold the integer {0}; give it as {0}.0 to have it rounded", whole,
                           to_string(kind));
            },
            value);
        return encoded;
    });
    parameters_[{node, name}] = bytes;
    for (const auto& bound : bound_plans_) bound->set_parameter(node, name, bytes);
    if (current_ && !current_->tuned->conditional.empty()) is_settled_ = false;
}

memory& network::required_input(size_t index) const {
    if (!inputs_[index])
        with_node(program_->input(index).id, [] { fail(status::attribute_not_set, "this input is not set"); });
    return *inputs_[index];
}

void network::await_inputs(const event_list& wait_for) const {
    // The caller's own work may still be writing them.
    for (const std::shared_ptr<event>& earlier : wait_for) earlier->native->wait();
    if (on_caller_queue_) resources_.main_queue().finish();
}

std::vector<presumed_winner> network::select_plan(const event_list& wait_for, winner_policy policy) {
    std::map<size_t, blob> values;
    const input_reader read_input = [&](size_t index) {
        if (const auto known = values.find(index); known != values.end()) return known->second;
        await_inputs(wait_for);
        return values[index] = read_elements(required_input(index));
    };
    const auto is_unchanged = [&](const auto& item) { return read_input(item.first) == item.second; };
    if (current_ && is_settled_ && policy != winner_policy::fixed &&
        std::ranges::all_of(current_->plan().input_values, is_unchanged))
        return {};
    current_.reset();
    carried_.settle();
    for (size_t i = 0; !carried_.empty() && i < inputs_.size(); ++i) {
        if (!carried_.has_input(i) && !program_->fixed_layout(i)) required_input(i);
    }
    carried_.require_all();
    const run_scalars run{
        parameters_, [&](size_t index) { return inputs_[index] ? std::optional(read_input(index)) : std::nullopt; }};
    std::vector<layout> layouts;
    for (size_t i = 0; i < inputs_.size(); ++i) {
        const std::optional<layout> fixed = inputs_[i] ? std::nullopt : program_->fixed_layout(i);
        layouts.push_back(fixed ? *fixed : required_input(i).get_layout());
    }
    input_shapes shapes = program_->shapes_of(std::move(layouts));
    const winner_table& winners = program_->winners();
    std::shared_ptr<prepared_plan> bound = bound_plans_.find([&](const prepared_plan& item) {
        return item.plan().serves(shapes, read_input) && item.tuned->has_winners_for(winners, run, policy);
    });
    if (!bound) {
        const std::shared_ptr<const tuned_plan> planned = program_->plan_for(shapes, read_input, run, policy);
        bound = std::make_shared<prepared_plan>(planned, resources_);
        bound->tuned = planned.get();
        if (!program_->is_checked()) bound->shares = sharing_table(*planned);
        for (const auto& [key, value] : parameters_) bound->set_parameter(key.first, key.second, value);
        bound_plans_.add(bound);
    }
    bound->fit(bound->plan().with_listed(std::move(shapes), read_input));
    const std::vector<node_results>& conditional = bound->tuned->conditional;
    std::vector<presumed_winner> presumed = winners.presumed(conditional, run);
    // Under another policy, a winner may have been left out that the next run should have.
    is_settled_ = policy == winner_policy::presumed && presumed.empty() &&
                  std::none_of(conditional.begin(), conditional.end(),
                               [](const node_results& found) { return found.scalars.reads_inputs(); });
    current_ = std::move(bound);
    return presumed;
}

bool network::plans_whole(const std::function<void()>& select) {
    if (program_->segments() != nullptr) return false;
    try {
        select();
        return true;
    } catch (const cut_needed&) {
        program_->use_segments();
        return false;
    }
}

segment_runner& network::start_segments(const event_list& wait_for) {
    carried_.settle();
    for (size_t i = 0; i < inputs_.size(); ++i) {
        if (!carried_.has_input(i)) required_input(i);
    }
    carried_.require_all();
    await_inputs(wait_for);
    if (!segments_) segments_ = std::make_unique<segment_runner>(*this);
    return *segments_;
}

void network::prepare() {
    if (!plans_whole([&] { select_plan({}, winner_policy::presumed); })) return;
    for (size_t i = 0; i < caller_outputs_.size(); ++i) {
        if (!caller_outputs_[i] && !carried_.has_output(i) && !current_->has_output(i))
            current_->free_output(i, program_->owner());
    }
}

std::vector<const plan*> network::plans() {
    prepare();
    if (program_->segments() == nullptr) return {&current_->plan()};
    terminate_ = false;
    if (!segments_ || segments_->visits().empty()) start_segments({}).run_to_last();
    std::vector<const plan*> all;
    for (const visit& item : segments_->visits()) all.push_back(&item.bound->plan());
    return all;
}

std::vector<network::visit> network::rehearse(const std::function<bool()>& goes_on) {
    terminate_ = false;
    start_segments({}).run_to_last(goes_on);
    std::vector<visit> visits = segments_->visits();
    segments_->forget_visits();
    for (visit& item : visits) item.bound.reset();
    return visits;
}

void network::prepare_run(const event_list& wait_for) {
    const std::vector<presumed_winner> presumed = select_plan(wait_for, winner_policy::presumed);
    if (presumed.empty()) return;
    confirm_(*program_, presumed, ready_inputs(wait_for), parameters_, terminate_);
    select_plan(wait_for, winner_policy::compared);
}

const network::memory_list& network::ready_inputs(const event_list& wait_for) const {
    for (size_t i = 0; i < inputs_.size(); ++i) required_input(i);
    await_inputs(wait_for);
    return inputs_;
}

layout network::output_layout(const std::string& name) {
    const size_t index = program_->output_index(name);
    if (!plans_whole([&] { select_plan({}, winner_policy::presumed); })) return {};
    const plan& current = current_->plan();
    return current.values[current.outputs[index]].layout;
}

graph network::standalone_graph() {
    if (!plans_whole([&] { select_plan({}, winner_policy::fixed); }))
        fail(status::unsupported,
             "the program has loops, or sizes that its data decides, so no one graph of kernels stands for it");
    graph result = program_->standalone_graph(current_->plan());
    for (operation& op : result.operations) {
        auto* call = std::get_if<kernel_call>(&op.body);
        if (call == nullptr) continue;
        for (const parameter_binding& binding : call->parameters) {
            const auto set = parameters_.find({binding.node, binding.name});
            if (set == parameters_.end()) continue;
            size_t place = 0;
            for_each_scalar(call->descriptor.kernel_arguments[binding.argument], [&](kernel_argument& scalar) {
                if (place++ == binding.member.value_or(0)) decode_scalar(binding.as_passed(set->second), scalar);
            });
        }
    }
    return result;
}

network::memory_list network::choose_outputs() {
    const plan& current = current_->plan();
    memory_list outputs = caller_outputs_;
    while (outputs.size() < current.outputs.size())
        outputs.push_back(current_->free_output(outputs.size(), program_->owner()));
    for (size_t i = 0; i < caller_outputs_.size(); ++i) {
        if (carried_.has_output(i)) continue;
        const layout& expected = current.values[current.outputs[i]].layout;
        if (!outputs[i]) {
            outputs[i] = current_->free_output(i, program_->owner());
        } else if (outputs[i]->get_layout() != expected) {
            refuse("the output \"{}\" is {}, but its memory is {}", program_->topology().output_names[i],
                   to_string(expected), to_string(outputs[i]->get_layout()));
        }
    }
    return outputs;
}

void network::check_memories(const memory_list& outputs) const {
    std::vector<extent> extents;
    const auto check = [&](const memory& used, bool is_output, const std::string& name) {
        if (used.is_mapped_against(is_output)) {
            refuse("the memory of the {} \"{}\" is still mapped; release the mapping before the run",
                   is_output ? "output" : "input", name);
        }
        const driver::buffer& buffer = *used.buffer();
        extents.push_back({reinterpret_cast<uintptr_t>(buffer.region.space), buffer.region.start,
                           buffer.region.start + buffer.bytes, is_output, &name});
    };
    for (size_t i = 0; i < inputs_.size(); ++i) {
        const memory& input = required_input(i);
        if (!carried_.has_input(i) && std::ranges::count(caller_outputs_, inputs_[i]) == 0)
            check(input, false, program_->input(i).id);
    }
    for (size_t i = 0; i < caller_outputs_.size(); ++i) {
        if (!carried_.has_output(i)) check(*outputs[i], true, program_->topology().output_names[i]);
    }
    refuse_overlaps(std::move(extents));
}

bool network::order_after(const std::vector<std::shared_ptr<event>>& wait_for, const memory_list& outputs) {
    driver::stream& queue = resources_.main_queue();
    bool is_idle = own_resources_ && wait_for.empty() && in_flight_.empty() && !on_caller_queue_ &&
                   !program_->owner()->caller_queue();
    for (const std::shared_ptr<event>& earlier : wait_for) {
        // Events do not cross contexts.
        if (earlier->owner == program_->owner()) {
            queue.wait(*earlier->native);
        } else {
            earlier->native->wait();
        }
    }
    const auto follow_users = [&](const memory_list& memories, bool writing) {
        for (const std::shared_ptr<memory>& used : memories) {
            for (const auto& pending : used->conflicts(writing, sequence_)) {
                if (!pending->is_complete()) {
                    queue.wait(*pending);
                    is_idle = false;
                } else if (!writing) {
                    // It throws if the run that should have written this input failed.
                    pending->wait();
                }
            }
        }
    };
    follow_users(inputs_, false);
    follow_users(outputs, true);
    return is_idle;
}

std::shared_ptr<driver::event> network::note_run(const std::shared_ptr<driver::event>& done, const memory_list& outputs,
                                                 std::shared_ptr<fault_records> records) {
    run_end::duties left{.records = std::move(records)};
    if (current_->note_run()) left.stores = program_->devices();
    for (device_slot* slot : left.stores) slot->kernels.note_first_run();
    for (const std::shared_ptr<memory>& input : inputs_) {
        auto source = std::dynamic_pointer_cast<run_end>(input->writer());
        if (source && source->may_have_fault()) left.sources.push_back(std::move(source));
    }
    run_in_flight& run = in_flight_.emplace_back(run_in_flight{done, current_, current_->working_buffers()});
    if (left.records || !left.stores.empty() || !left.sources.empty()) {
        left.plan = current_->shared_plan();
        left.owner = program_->owner();
        run.end = std::make_shared<run_end>(done, std::move(left));
    }
    // A fault spoils the outputs. The inputs stay as good as they were.
    const std::shared_ptr<driver::event> result = run.end ? run.end : done;
    const auto hold = [&](const memory_list& memories, bool writing) {
        for (const std::shared_ptr<memory>& used : memories) {
            run.buffers.push_back(used->buffer());
            used->note_use(writing, {writing ? result : done, sequence_});
        }
    };
    hold(inputs_, false);
    hold(outputs, true);
    return result;
}

void network::retire_oldest_run() {
    if (in_flight_.front().end) in_flight_.front().end->settle();
    in_flight_.pop_front();
}

void network::retire_ended_runs() {
    while (!in_flight_.empty() && in_flight_.front().done->is_complete()) retire_oldest_run();
}

std::shared_ptr<event> network::execute(const std::vector<std::shared_ptr<event>>& wait_for) {
    terminate_ = false;
    latest_outputs_.clear();
    latest_entries_.reset();
    return plans_whole([&] { prepare_run(wait_for); }) ? run_prepared(wait_for) : run_segments(wait_for);
}

std::shared_ptr<event> network::run_segments(const event_list& wait_for) {
    segment_runner& runner = start_segments(wait_for);
    if (program_->proof().is_due) prove_grafts(*this);
    network& last = runner.run_to_last();
    for (const visit& item : runner.visits()) prove_reached_grafts(*this, item.bound->plan());
    memory_list outputs = caller_outputs_;
    std::shared_ptr<event> result;
    try {
        sharing_table nothing_shared;
        carried_.choose_outputs(last.current_->plan(), nothing_shared, outputs);
        last.caller_outputs_ = outputs;
        result = runner.run_last(last, latest_entries_);
    } catch (...) {
        std::ranges::fill(last.caller_outputs_, nullptr);
        if (!carried_.empty()) carried().abandon(outputs, false);
        throw;
    }
    std::ranges::fill(last.caller_outputs_, nullptr);
    if (!carried_.empty() && !keeps_carried_lengths_) carried().advance(outputs, last.in_flight_.back().end);
    latest_outputs_ = std::exchange(last.latest_outputs_, {});
    absent_outputs_ = last.absent_outputs_;
    return result;
}

std::shared_ptr<event> network::run_prepared(const event_list& wait_for) {
    retire_ended_runs();
    const plan& current = current_->plan();
    memory_list outputs = choose_outputs();
    check_memories(outputs);
    if (program_->proof().is_due || program_->proof().has_unreached) {
        await_inputs(wait_for);
        prove_grafts(*this);
        prove_reached_grafts(*this, current);
    }
    for (const std::string& node : program_->numbered_nodes())
        current_->set_parameter(node, std::string(run_number_parameter),
                                encode_scalar(argument_kind::u64, program_->next_run_number()));
    absent_outputs_ = current.dependence.absent_outputs;
    auto result = std::make_shared<event>(event{program_->owner(), nullptr});
    if (profiling_) {
        result->timings.emplace();
        for (const task& item : current.tasks) {
            const bool is_copy = std::holds_alternative<transfer>(item.work);
            const std::string name = is_copy ? "copy of " + current.values[item.inputs.front()].name : item.label();
            result->timings->push_back({name, current.device_names[item.device], 0, {}, {}});
        }
    }
    std::shared_ptr<fault_records> records;
    try {
        carried_.choose_outputs(current, current_->shares, outputs);
        const memory_list targets = staging_.choose_targets(outputs, *current_, current_->shares);
        const memory_list sources = staging_.choose_sources();
        memory_list written = outputs;
        if (!program_->is_checked()) records = current_->attach(sources, targets);
        const bool is_idle = order_after(wait_for, outputs);
        staging_.copy_in(resources_.main_queue(), sources, written);
        if (program_->is_checked()) {
            latest_entries_ = run_checked(*current_, resources_, sources, targets, terminate_);
        } else {
            current_->fill_outputs(is_idle && !profiling_);
            executor_.submit(*current_, terminate_, profiling_ ? &*result->timings : nullptr);
        }
        staging::copy_out(resources_.main_queue(), targets, outputs, written);
        result->native = note_run(resources_.main_queue().record(false), written, records);
    } catch (...) {
        resources_.drain();
        if (!carried_.empty()) carried().abandon(outputs, records && may_have_overwritten(*records));
        throw;
    }
    if (!carried_.empty() && !keeps_carried_lengths_) carried().advance(outputs, in_flight_.back().end);
    latest_outputs_ = std::move(outputs);
    return result;
}

const std::vector<check_entry>& network::check_entries() const {
    if (!program_->is_checked()) refuse("the program was not made with the option \"check\"");
    if (!latest_entries_) refuse("there is no report yet: the network has not run, or its latest run failed");
    return *latest_entries_;
}

std::shared_ptr<memory> network::output(const std::string& name) const {
    const size_t index = own_output(name);
    if (latest_outputs_.empty())
        refuse("there is no output \"{}\" yet: the network has not run, or its latest run failed", name);
    if (lacks_output(name)) refuse("the output \"{}\" is in a branch or a loop that this run has not entered", name);
    return latest_outputs_[index];
}

} // namespace clgraft::core

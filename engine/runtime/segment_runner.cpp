#include "runtime/segment_runner.hpp"

#include "ir/errors.hpp"
#include "ir/layouts.hpp"

namespace clgraft::core {
namespace {

int64_t read_integer(memory& source, std::string_view what) {
    const layout& described = source.get_layout();
    const auto elements = described.count() == 1 && !is_floating(described.data_type)
                              ? whole_elements({described, read_elements(source), {}})
                              : std::nullopt;
    if (!elements) refuse("{} must be one integer or bool, got {}", what, to_string(described));
    return elements->front().value();
}

std::shared_ptr<memory> make_tensor(const std::shared_ptr<engine>& owner, const layout& described,
                                    std::string_view bytes) {
    std::shared_ptr<memory> made = memory::allocate(owner, described);
    made->write(bytes.data(), bytes.size());
    return made;
}

/// The start of `whole`, whose pool does not use it again meanwhile.
std::shared_ptr<memory> start_of(const std::shared_ptr<memory>& whole, size_t axis, int64_t length) {
    layout described = whole->get_layout();
    check_length(length, std::exchange(described.shape[axis], length).value());
    return {new memory(whole->owner(), fixed_layout(described), whole->buffer()),
            [whole](memory* part) { delete part; }};
}

/// What a loop keeps of each turn.
struct kept_tensor {
    /// That of one turn.
    layout described;
    std::string bytes;

    void add(memory& next, bool is_first) {
        const layout dense(next.get_layout().data_type, next.get_layout().shape);
        if (is_first) described = dense;
        if (dense != described)
            refuse("a tensor that it keeps was {} in the first turn, and is now {}", to_string(described),
                   to_string(dense));
        const uint64_t most = next.owner()->primary().device->facts.max_buffer_bytes;
        if (bytes.size() + dense.bytes() > most)
            fail(status::out_of_memory, "what it keeps has outgrown the device's largest buffer, of {} bytes", most);
        bytes += read_elements(next).text();
    }
};

/// Tells an engine's observer of a loop, as if it were one long launch.
class observed_loop {
public:
    observed_loop(launch_observer* observer, const std::string& node) : observer_(observer) { report(node.c_str()); }
    observed_loop(const observed_loop&) = delete;
    observed_loop& operator=(const observed_loop&) = delete;
    ~observed_loop() { report(nullptr); }

private:
    void report(const char* node) const {
        if (observer_ == nullptr) return;
        const std::lock_guard lock(observer_->mutex);
        observer_->callback(observer_->user_data, node);
    }

    launch_observer* observer_;
};

} // namespace

network& segment_runner::run_to_last(std::function<bool()> rehearsal_goes_on) {
    rehearsal_goes_on_ = std::move(rehearsal_goes_on);
    visits_.clear();
    visited_.clear();
    timings_.clear();
    entries_.clear();
    latest_.reset();
    const std::vector<size_t>& inputs = owner_.compiled().topology().inputs;
    for (size_t i = 0; i < inputs.size(); ++i) tensors_[{inputs[i], 0}] = owner_.inputs_[i];
    try {
        network* last = run(tree_.steps());
        tensors_.clear();
        return *last;
    } catch (...) {
        tensors_.clear();
        visits_.clear();
        throw;
    }
}

std::shared_ptr<event> segment_runner::run_last(network& last, std::optional<std::vector<check_entry>>& entries) {
    std::shared_ptr<event> done = execute(last);
    if (done->timings) done->timings = std::move(timings_);
    if (owner_.compiled().is_checked()) entries = std::move(entries_);
    return done;
}

void segment_runner::let_go(const std::shared_ptr<memory>& kept) {
    for (const auto& item : networks_) {
        std::ranges::replace(item.second->inputs_, kept, nullptr);
        std::shared_ptr<memory> copy = kept;
        item.second->let_go(copy);
    }
}

std::shared_ptr<memory> segment_runner::tensor(const port& source) const {
    const auto found = tensors_.find(source);
    return found != tensors_.end() ? found->second : nullptr;
}

network::memory_list segment_runner::inputs_of(size_t node) const {
    memory_list inputs;
    for (const port& source : owner_.compiled().topology().sources[node]) inputs.push_back(tensor(source));
    return inputs;
}

network* segment_runner::run(const std::vector<segment_tree::step>& steps) {
    network* last = nullptr;
    for (const segment_tree::step& next : steps) {
        if (next.part != nullptr) last = run(*next.part);
        if (next.part == nullptr) run_loop(next);
    }
    return last;
}

network* segment_runner::run(segment_tree::stage& first) {
    for (std::vector<segment_tree::stage*> pending{&first}; !pending.empty();) {
        segment_tree::stage& stage = *pending.back();
        const segment& part = stage.described;
        pending.pop_back();
        if (part.nodes.empty() && !part.is_last) continue;
        const auto chosen = tree_.choose(stage, [&](const port& source) { return tensor(source).get(); });
        if (!chosen.compiled) {
            pending.insert(pending.end(), {chosen.tail, chosen.head});
            continue;
        }
        try {
            network& ready = prepare(part, chosen.compiled);
            if (part.is_last) return &ready;
            // Whoever waits for a plan's first run stores its programs.
            const bool is_new = !ready.current_->has_run();
            latest_ = execute(ready)->native;
            if (is_new) latest_->wait();
            hand_on(part, ready);
        } catch (const cut_needed& needed) {
            tree_.cut(stage, needed);
            networks_.erase(chosen.compiled.get());
            pending.push_back(&stage);
        }
    }
    return nullptr;
}

network& segment_runner::prepare(const segment& part, const std::shared_ptr<program>& compiled) {
    std::unique_ptr<network>& ready = networks_[compiled.get()];
    if (!ready) ready = std::make_unique<network>(compiled, owner_);
    memory_list inputs = owner_.inputs_;
    for (const port& source : part.inputs) {
        if (std::shared_ptr<memory> handed = tensor(source)) inputs.push_back(std::move(handed));
    }
    ready->take_inputs(std::move(inputs));
    ready->set_parameters(owner_.parameters_);
    ready->prepare_run({});
    if (visited_.insert(&ready->current_->plan()).second)
        visits_.push_back({compiled, ready->current_, rehearsal_goes_on_ ? ready->inputs_ : memory_list()});
    return *ready;
}

std::shared_ptr<event> segment_runner::execute(network& part) {
    std::shared_ptr<event> done = part.run_prepared({});
    // The segments that wrote them can then use the same memories in the next run.
    std::ranges::fill(part.inputs_, nullptr);
    if (done->timings) timings_.insert(timings_.end(), done->timings->begin(), done->timings->end());
    for (const check_entry& entry : part.latest_entries_.value_or(std::vector<check_entry>())) {
        // A loop repeats its faults.
        const auto is_same = [&](const check_entry& other) {
            return std::tie(other.kind, other.node, other.argument) == std::tie(entry.kind, entry.node, entry.argument);
        };
        if (std::ranges::none_of(entries_, is_same)) entries_.push_back(entry);
    }
    return done;
}

void segment_runner::hand_on(const segment& part, network& ran) {
    const memory_list outputs = std::exchange(ran.latest_outputs_, {});
    const data_dependence& dependence = ran.current_->plan().dependence;
    for (size_t i = 0; i < part.outputs.size(); ++i)
        tensors_[part.outputs[i]] = dependence.absent_outputs.contains(i) ? nullptr : outputs[i];
    for (const auto& item : dependence.shortened_outputs) {
        const port& output = part.outputs[item.first];
        tensors_[output] = with_node(owner_.compiled().topology().nodes[output.node].id, [&] {
            return start_of(outputs[item.first], item.second.axis,
                            read_integer(*outputs[item.second.length], "the length"));
        });
    }
}

void segment_runner::run_loop(const segment_tree::step& loop) {
    const std::shared_ptr<engine>& device = owner_.compiled().owner();
    const node& end = owner_.compiled().topology().nodes[loop.end];
    const size_t carried = end.loop->carried_count;
    memory_list values = inputs_of(loop.begin);
    for (size_t i = 0; i < end.output_count; ++i) tensors_.erase({loop.end, i});
    if (std::ranges::count(values, nullptr) != 0) return;

    const auto checked = [&](auto action) { return with_node(end.id, action); };
    const int64_t most_turns = checked([&] { return read_integer(*values[0], "the number of turns"); });
    bool goes_on = checked([&] { return read_integer(*values[1], "the condition") != 0; });
    values[1] = make_tensor(device, {data_type::boolean, {}}, "\1");
    std::vector<kept_tensor> kept(end.output_count - carried);
    std::optional<observed_loop> observed;
    int64_t turn = 0;
    for (; goes_on && turn < most_turns; ++turn) {
        if (owner_.terminate_ || (rehearsal_goes_on_ && !rehearsal_goes_on_()))
            fail(status::cancelled, "the run was cancelled");
        // The first turn compiles, which is not the loop's time.
        if (turn == 1) observed.emplace(device->primary().observer, end.id);
        values[0] = make_tensor(device, {data_type::i64, {}}, encode_element(data_type::i64, turn));
        for (size_t i = 0; i < values.size(); ++i) tensors_[{loop.begin, i}] = values[i];
        run(loop.body);
        // The host must not get ahead of the device without end.
        if (latest_) latest_->wait();
        const memory_list results = inputs_of(loop.end);
        checked([&] {
            if (std::ranges::count(results, nullptr) != 0)
                refuse("one of its inputs is in a branch that was not taken");
            goes_on = read_integer(*results[1], "the condition") != 0;
            std::copy_n(results.begin() + 2, carried, values.begin() + 2);
            for (size_t i = 0; i < kept.size(); ++i) kept[i].add(*results[2 + carried + i], turn == 0);
        });
    }
    for (size_t i = 0; i < carried; ++i) tensors_[{loop.end, i}] = values[2 + i];
    for (size_t i = 0; i < kept.size(); ++i) {
        layout& described = kept[i].described;
        described.shape.insert(described.shape.begin(), turn);
        tensors_[{loop.end, carried + i}] = checked([&] {
            if (turn == 0 && i >= end.loop->empty.size())
                refuse("it has made no turn, and the type of its output {} is not known", carried + i);
            if (turn != 0) return make_tensor(device, described, kept[i].bytes);
            std::vector<layout> given;
            for (const std::shared_ptr<memory>& input : owner_.inputs_) given.push_back(input->get_layout());
            const named_sizes dimensions = owner_.compiled().shapes_of(given).dimensions;
            return make_tensor(device, resolve_layout(end.loop->empty[i], {&dimensions}).value(), {});
        });
    }
}

} // namespace clgraft::core

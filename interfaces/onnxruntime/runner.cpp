#include "runner.hpp"

#include "ort_api.hpp"

namespace clgraft::ort {
namespace {

// An application may bring a new stream for every run.
constexpr size_t max_idle_workers = 64;

std::string size_name(size_t input, size_t axis) { return fmt::format("input{}_dim{}", input, axis); }

/// With the tensors' types and ranks. A named size is called after the first place that has it.
std::vector<input_info> first_assumptions(std::vector<input_info> declared, const std::vector<tensor>& inputs) {
    std::map<std::string, std::string> names;
    for (size_t i = 0; i < inputs.size(); ++i) {
        expr_list shape = declared[i].layout.shape;
        if (shape.size() != inputs[i].layout.rank()) shape.assign(inputs[i].layout.rank(), "?");
        for (size_t axis = 0; axis < shape.size(); ++axis) {
            if (shape[axis].is_number()) continue;
            const std::string own = size_name(i, axis);
            shape[axis] = shape[axis].text() == "?" ? own : names.try_emplace(shape[axis].text(), own).first->second;
        }
        declared[i].layout = {inputs[i].layout.data_type, shape};
    }
    return declared;
}

/// The inputs and axes whose sizes are not as assumed.
std::vector<std::pair<size_t, size_t>> misfits(const std::vector<input_info>& assumed,
                                               const std::vector<tensor>& inputs) {
    std::vector<std::pair<size_t, size_t>> places;
    std::map<std::string_view, int64_t> sizes;
    for (size_t i = 0; i < inputs.size(); ++i) {
        for (size_t axis = 0; axis < inputs[i].layout.rank(); ++axis) {
            const expr& size = assumed[i].layout.shape[axis];
            const int64_t given = inputs[i].layout.shape[axis].value();
            if (given != (size.is_number() ? size.value() : sizes.try_emplace(size.text(), given).first->second))
                places.emplace_back(i, axis);
        }
    }
    return places;
}

} // namespace

void runner::prepare(const shared_engine& owner) {
    std::vector<tensor> typical;
    for (const input_info& input : declared_) {
        if (input.layout.source != shape_source::given) return;
        for (expr& size : typical.emplace_back(tensor{input.layout}).layout.shape) size = size.is_number() ? size : 1;
    }
    const std::lock_guard lock(mutex_);
    form_for(owner, typical);
}

const std::shared_ptr<runner::form>& runner::form_for(const shared_engine& owner, const std::vector<tensor>& inputs) {
    form_key key{&owner, {}};
    for (const tensor& input : inputs) key.second.emplace_back(input.layout.data_type, input.layout.rank());
    std::shared_ptr<form>& known = forms_[key];
    if (known && misfits(known->inputs, inputs).empty()) return known;

    std::vector<input_info> assumed = known ? known->inputs : first_assumptions(declared_, inputs);
    for (const auto& [input, axis] : misfits(assumed, inputs))
        assumed[input].layout.shape[axis] = size_name(input, axis);
    topology graph = make_(assumed);
    idle_.remove_if([&](const worker& item) { return item.source == known; });
    return known = std::make_shared<form>(form{std::move(assumed), std::move(graph), choices_});
}

runner::worker runner::take_worker(const shared_engine& owner, void* stream, const std::vector<tensor>& inputs) {
    const std::lock_guard lock(mutex_);
    const std::shared_ptr<form>& source = form_for(owner, inputs);
    const auto idle = std::find_if(idle_.begin(), idle_.end(),
                                   [&](const worker& item) { return item.stream == stream && item.source == source; });
    if (idle != idle_.end()) {
        worker taken = std::move(*idle);
        idle_.erase(idle);
        return taken;
    }

    const program& compiled =
        source->compiled
            ? *source->compiled
            : source->compiled.emplace(owner.get(), source->graph,
                                       program_options{.choices = source->choices, .precision = options_.precision});
    worker made{source, stream, network(compiled, {.native_queue = stream}), compiled.outputs(),
                tensor_binder(owner, options_.alignment, options_.find_on_device)};
    // Asked for an output's layout, a network allocates the output unless one is bound.
    const memory placeholder = empty_memory(owner, layout(data_type::u8, {0}));
    for (const std::string& name : made.outputs) made.net.set_output_memory(name, placeholder);
    return made;
}

void runner::give_back(worker finished) {
    // Destroying a network waits for its runs, so that happens after the lock is released.
    std::list<worker> evicted;
    const std::lock_guard lock(mutex_);
    // The form of a worker that is out of date holds a second copy of the weights.
    const bool is_current =
        std::ranges::any_of(forms_, [&](const auto& item) { return item.second == finished.source; });
    (is_current ? idle_ : evicted).push_front(std::move(finished));
    if (idle_.size() > max_idle_workers) evicted.splice(evicted.end(), idle_, std::prev(idle_.end()));
}

void runner::run(shared_engine& owner, void* stream, const std::vector<tensor>& inputs,
                 const output_allocator& allocate) {
    while (!attempt(owner, stream, inputs, allocate)) {
    }
}

bool runner::attempt(shared_engine& owner, void* stream, const std::vector<tensor>& inputs,
                     const output_allocator& allocate) {
    worker current = take_worker(owner, stream, inputs);
    tensor_binder& memories = current.memories;
    memories.start();
    for (size_t i = 0; i < inputs.size(); ++i) {
        if (const memory* bound = memories.bind(inputs[i], false))
            current.net.set_input_data(declared_[i].name, *bound);
    }
    // In a program with segments, only the run tells the shapes.
    std::vector<size_t> unshaped;
    for (size_t i = 0; i < current.outputs.size(); ++i) {
        const layout described = current.net.get_output_layout(current.outputs[i]);
        if (described.source != shape_source::given) {
            current.net.reset_output_memory(current.outputs[unshaped.emplace_back(i)]);
        } else if (const memory* bound = memories.bind(allocate(i, described), true)) {
            current.net.set_output_memory(current.outputs[i], *bound);
        }
    }
    if (memories.replaces_input() && current.source->choices != options_.choices_in_place) {
        const std::lock_guard lock(mutex_);
        if (std::exchange(choices_, options_.choices_in_place) != options_.choices_in_place) {
            forms_.clear();
            idle_.clear();
        }
        return false;
    }
    const event done = current.net.enqueue();
    const bool is_opencl = owner.device().backend != backend::cuda;
    if (is_opencl || options_.may_fault) done.wait();
    if (is_opencl) memories.fetch_outputs();
    for (const size_t i : unshaped) {
        const memory result = current.net.get_output(current.outputs[i]);
        const layout described = result.get_layout();
        memories.deliver(result, allocate(i, described));
    }
    owner.note_run();
    give_back(std::move(current));
    return true;
}

} // namespace clgraft::ort

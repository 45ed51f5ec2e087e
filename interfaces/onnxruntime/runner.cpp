#include "runner.hpp"

#include "ort_api.hpp"

#include <clgraft/memory_view.h>

#include <cstring>

namespace clgraft::ort {
namespace {

// An application may bring a new stream for every run.
constexpr size_t max_idle_workers = 64;

memory empty_memory(const shared_engine& owner, const layout& described) {
    // Given a null pointer the engine allocates a byte, and freeing that would wait for a CUDA device.
    alignas(64) static std::byte never_accessed;
    return memory::wrap_native(owner.get(), described,
                               owner.device().backend == backend::cuda ? &never_accessed : nullptr);
}

/// Gives the tensors of one run their memories: the inputs in order, then the outputs.
class binder {
public:
    binder(const shared_engine& owner, const runner_options& options, std::map<size_t, memory>& copies)
        : owner_(owner), options_(options), copies_(copies) {}

    memory bind(const tensor& given, bool is_output) {
        const size_t bytes = given.layout.bytes();
        return bound_.emplace_back(binding{given, bytes, choose(given, bytes, is_output), is_output}).storage;
    }

    bool replaces_input() const { return replaces_input_; }

    /// After the run: makes sure that the host's storage has the results.
    void fetch_outputs() const {
        for (const binding& item : bound_) {
            if (!item.is_output || item.bytes == 0 || item.given.is_on_device) continue;
            void* mapped = detail::query<void*>(clgraft_memory_map, item.storage.get(), CLGRAFT_ACCESS_READ);
            if (mapped != item.given.data) std::memcpy(item.given.data, mapped, item.bytes);
            detail::check(clgraft_memory_unmap(item.storage.get(), mapped));
        }
    }

    /// For an output that the network has kept in a memory of its own.
    void deliver(const memory& result, const tensor& target) const {
        const size_t bytes = target.layout.bytes();
        if (bytes == 0) return;
        detail::check(target.is_on_device
                          ? clgraft_memory_copy(result.get(), options_.find_on_device(owner_.get(), target).get())
                          : clgraft_memory_read(result.get(), target.data, bytes));
    }

private:
    struct binding {
        tensor given;
        size_t bytes;
        memory storage;
        bool is_output;
    };

    memory choose(const tensor& given, size_t bytes, bool is_output) {
        const engine& target = owner_.get();
        if (bytes == 0) return empty_memory(owner_, given.layout);
        if (owner_.device().backend == backend::cuda) return memory::wrap_native(target, given.layout, given.data);

        // A network holds its memories until its next run, when ONNX Runtime may have freed the storage. That does no
        // harm on a CPU, but another device's driver may have pinned the pages.
        const auto start = reinterpret_cast<uintptr_t>(given.data);
        bool in_place = owner_.device().type == device_type::cpu && start % options_.alignment == 0;
        for (const binding& other : bound_) {
            // A network can replace an input by an output, as a decoder's cache wants.
            if (!other.is_output && other.given.data == given.data && other.given.layout == given.layout) {
                replaces_input_ = replaces_input_ || is_output;
                return other.storage;
            }
            // OpenCL leaves two buffers on the same host storage undefined.
            const auto other_start = reinterpret_cast<uintptr_t>(other.given.data);
            if (start < other_start + other.bytes && other_start < start + bytes) in_place = false;
        }
        if (given.is_on_device) return options_.find_on_device(target, given);
        if (in_place) return memory::wrap_host(target, given.layout, given.data, bytes);

        auto copy = copies_.find(bound_.size());
        if (copy == copies_.end() || copy->second.get_layout() != given.layout)
            copy = copies_.insert_or_assign(bound_.size(), memory::allocate(target, given.layout)).first;
        if (!is_output) copy->second.write_bytes(given.data, bytes);
        return copy->second;
    }

    const shared_engine& owner_;
    const runner_options& options_;
    std::map<size_t, memory>& copies_;
    std::vector<binding> bound_;
    bool replaces_input_ = false;
};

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

    const program& compiled = source->compiled ? *source->compiled
                                               : source->compiled.emplace(owner.get(), source->graph,
                                                                          program_options{.choices = source->choices});
    worker made{source, stream, network(compiled, {.native_queue = stream}), compiled.outputs()};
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
    binder memories(owner, options_, current.copies);
    for (size_t i = 0; i < inputs.size(); ++i)
        current.net.set_input_data(declared_[i].name, memories.bind(inputs[i], false));
    // In a program with segments, only the run tells the shapes.
    std::vector<size_t> unshaped;
    for (size_t i = 0; i < current.outputs.size(); ++i) {
        const layout described = current.net.get_output_layout(current.outputs[i]);
        if (described.source == shape_source::given) {
            current.net.set_output_memory(current.outputs[i], memories.bind(allocate(i, described), true));
        } else {
            current.net.reset_output_memory(current.outputs[unshaped.emplace_back(i)]);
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

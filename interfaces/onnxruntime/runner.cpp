#include "runner.hpp"

#include "descriptor.hpp"
#include "ort_api.hpp"

#include <clgraft/primitives.hpp>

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
    binder(const shared_engine& owner, size_t alignment, std::map<size_t, memory>& copies)
        : owner_(owner), alignment_(alignment), copies_(copies) {}

    memory bind(const tensor& given, bool is_output) {
        memory chosen = choose(given, is_output);
        bound_.push_back({given, chosen, is_output});
        return chosen;
    }

    /// After the run: makes sure that the host's storage has the results.
    void fetch_outputs() const {
        for (const binding& item : bound_) {
            if (!item.is_output || item.given.layout.bytes() == 0) continue;
            const auto mapped = item.storage.pointer<const std::byte>();
            if (mapped.data() != item.given.data) std::memcpy(item.given.data, mapped.data(), mapped.size());
        }
    }

private:
    struct binding {
        tensor given;
        memory storage;
        bool is_output;
    };

    memory choose(const tensor& given, bool is_output) {
        const engine& target = owner_.get();
        const size_t bytes = given.layout.bytes();
        if (bytes == 0) return empty_memory(owner_, given.layout);
        if (owner_.device().backend == backend::cuda) return memory::wrap_native(target, given.layout, given.data);

        // A network holds its memories until its next run, when ONNX Runtime may have freed the storage. That does no
        // harm on a CPU, but another device's driver may have pinned the pages.
        const auto start = reinterpret_cast<uintptr_t>(given.data);
        bool in_place = owner_.device().type == device_type::cpu && start % alignment_ == 0;
        for (const binding& other : bound_) {
            if (!is_output && other.given.data == given.data && other.given.layout == given.layout)
                return other.storage;
            // OpenCL leaves two buffers on the same host storage undefined.
            const auto other_start = reinterpret_cast<uintptr_t>(other.given.data);
            if (start < other_start + other.given.layout.bytes() && other_start < start + bytes) in_place = false;
        }
        if (in_place) return memory::wrap_host(target, given.layout, given.data, bytes);

        auto copy = copies_.find(bound_.size());
        if (copy == copies_.end() || copy->second.get_layout() != given.layout)
            copy = copies_.insert_or_assign(bound_.size(), memory::allocate(target, given.layout)).first;
        if (!is_output) copy->second.write_bytes(given.data, bytes);
        return copy->second;
    }

    const shared_engine& owner_;
    size_t alignment_;
    std::map<size_t, memory>& copies_;
    std::vector<binding> bound_;
};

} // namespace

runner::worker runner::take_worker(const shared_engine& owner, void* stream, const std::vector<tensor>& inputs) {
    program_key key{&owner, {}};
    for (const tensor& input : inputs) key.second.emplace_back(input.layout.data_type, input.layout.rank());
    const std::lock_guard lock(mutex_);
    const auto idle = std::find_if(idle_.begin(), idle_.end(),
                                   [&](const worker& item) { return item.stream == stream && item.key == key; });
    if (idle != idle_.end()) {
        worker taken = std::move(*idle);
        idle_.erase(idle);
        return taken;
    }

    auto known = programs_.find(key);
    if (known == programs_.end()) {
        topology graph;
        for (size_t i = 0; i < inputs.size(); ++i) {
            layout any_size = inputs[i].layout;
            for (size_t axis = 0; axis < any_size.rank(); ++axis)
                any_size.shape[axis] = fmt::format("input{}_dim{}", i, axis);
            graph.add(input_layout(input_name(i), any_size));
        }
        build_(graph);
        known = programs_.emplace(key, program(owner.get(), graph)).first;
    }
    worker made{key, stream, network(known->second, {.native_queue = stream}), known->second.outputs()};
    // Asked for an output's layout, a network allocates the output unless one is bound.
    const memory placeholder = empty_memory(owner, layout(data_type::u8, {0}));
    for (const std::string& name : made.outputs) made.net.set_output_memory(name, placeholder);
    return made;
}

void runner::give_back(worker finished) {
    // Destroying a network waits for its runs, so that happens after the lock is released.
    std::list<worker> evicted;
    const std::lock_guard lock(mutex_);
    idle_.push_front(std::move(finished));
    if (idle_.size() > max_idle_workers) evicted.splice(evicted.end(), idle_, std::prev(idle_.end()));
}

void runner::run(shared_engine& owner, void* stream, const std::vector<tensor>& inputs,
                 const output_allocator& allocate) {
    worker current = take_worker(owner, stream, inputs);
    binder memories(owner, alignment_, current.copies);
    for (size_t i = 0; i < inputs.size(); ++i)
        current.net.set_input_data(input_name(i), memories.bind(inputs[i], false));
    for (size_t i = 0; i < current.outputs.size(); ++i) {
        const layout described = current.net.get_output_layout(current.outputs[i]);
        current.net.set_output_memory(current.outputs[i], memories.bind({described, allocate(i, described)}, true));
    }
    const event done = current.net.enqueue();
    const bool is_on_host = owner.device().backend != backend::cuda;
    if (is_on_host || may_fault_) done.wait();
    if (is_on_host) memories.fetch_outputs();
    owner.note_run();
    give_back(std::move(current));
}

} // namespace clgraft::ort

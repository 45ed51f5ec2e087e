// The recording driver's streams, events, modules and launches.
#include "state.hpp"

#include <chrono>
#include <utility>

struct CUfunc_st {
    CUmodule module = nullptr;
    std::string symbol;
    int max_threads = 1024;
    int static_bytes = 0;
    int dynamic_limit = 0;
};

namespace recording {
namespace {

using steady = std::chrono::steady_clock;

std::shared_ptr<work_queue> make_queue() {
    std::erase_if(state().queues, [](const auto& queue) { return queue.expired(); });
    auto made = std::make_shared<work_queue>();
    state().queues.push_back(made);
    return made;
}

struct stream_resource : resource {
    std::shared_ptr<work_queue> queue = make_queue();
};

struct event_resource : resource {
    bool timed = false;
    bool was_polled = false;
    std::shared_ptr<work_queue> queue;
    size_t position = 0;
    steady::time_point time;

    bool is_complete() const { return !queue || queue->done >= position; }
};

struct module_resource : resource {
    /// Nothing for PTX, or a cubin from the real NVRTC.
    std::optional<image> compiled;
    std::shared_ptr<host_code> code;
    std::map<std::string, CUfunc_st> functions;
};

bool is_default(CUstream stream) {
    return stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

} // namespace

void work_queue::add(std::function<void()> work) {
    pending.push_back(std::move(work));
    ++submitted;
}

void work_queue::run_until(size_t count) {
    while (done < count) {
        const std::function<void()> work = std::move(pending.front());
        pending.pop_front();
        ++done;
        work();
    }
}

std::shared_ptr<work_queue> queue_of(CUstream stream) {
    if (!is_default(stream)) return find<stream_resource>(stream)->queue;
    static const auto* const defaults = new std::array{make_queue(), make_queue()};
    return defaults->at(current()->ordinal);
}

void finish_all() {
    for (const auto& known : state().queues) {
        if (const auto queue = known.lock()) queue->run_until(queue->submitted);
    }
}

} // namespace recording

using namespace recording;

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
    return entry(__func__, [&] {
        require(flags == CU_STREAM_NON_BLOCKING, "a blocking stream waits for the default one");
        create<stream_resource>(stream);
    });
}

CUresult cuStreamDestroy(CUstream stream) {
    return entry(__func__, [&] {
        const auto queue = find<stream_resource>(stream)->queue;
        queue->run_until(queue->submitted);
        state().resources.erase(stream);
    });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
    return entry(__func__,
                 [&] { *context = is_default(stream) ? current() : find<stream_resource>(stream, true)->context; });
}

CUresult cuStreamSynchronize(CUstream stream) {
    return entry(__func__, [&] { queue_of(stream)->run_until(queue_of(stream)->submitted); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
    return entry(__func__, [&] {
        const auto awaited = find<event_resource>(event, true);
        require(awaited->queue != nullptr, "the event has not been recorded");
        queue_of(stream)->add([queue = awaited->queue, position = awaited->position] { queue->run_until(position); });
    });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
    return entry(__func__, [&] { create<event_resource>(event).timed = (flags & CU_EVENT_DISABLE_TIMING) == 0; });
}

CUresult cuEventDestroy(CUevent event) {
    return entry(__func__, [&] { state().resources.erase(find<event_resource>(event).get()); });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    return entry(__func__, [&] {
        const auto recorded = find<event_resource>(event);
        recorded->queue = queue_of(stream);
        recorded->queue->add([recorded] { recorded->time = steady::now(); });
        recorded->position = recorded->queue->submitted;
    });
}

CUresult cuEventQuery(CUevent event) {
    return entry(__func__, [&] {
        const auto asked = find<event_resource>(event, true);
        if (asked->is_complete()) return;
        // Work gets done by the second look, so that polling ends.
        if (!std::exchange(asked->was_polled, true)) throw CUDA_ERROR_NOT_READY;
        asked->queue->run_until(asked->position);
    });
}

CUresult cuEventSynchronize(CUevent event) {
    return entry(__func__, [&] {
        const auto awaited = find<event_resource>(event, true);
        if (awaited->queue) awaited->queue->run_until(awaited->position);
    });
}

// The header's name stands for a later version, which drivers before CUDA 12.8 lack.
#undef cuEventElapsedTime
extern "C" [[gnu::visibility("default")]] CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
    return entry(__func__, [&] {
        const auto first = find<event_resource>(start);
        const auto last = find<event_resource>(end);
        require(first->timed && last->timed && first->is_complete() && last->is_complete(),
                "the events must be timed and complete");
        *milliseconds = std::chrono::duration<float, std::milli>(last->time - first->time).count();
    });
}

CUresult cuModuleLoadData(CUmodule* module, const void* binary) {
    return entry(__func__, [&] {
        const std::string_view text = static_cast<const char*>(binary);
        const bool is_recorded = text.starts_with(image::magic);
        require(is_recorded || text.starts_with("\177ELF") || text.find(".target") != std::string::npos,
                "it is neither a cubin nor PTX");
        module_resource& loaded = create<module_resource>(module);
        if (is_recorded) loaded.compiled = image::decode(text.data());
    });
}

CUresult cuModuleUnload(CUmodule module) {
    return entry(__func__, [&] { state().resources.erase(find<module_resource>(module).get()); });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    return entry(__func__, [&] {
        const auto owner = find<module_resource>(module);
        const std::string symbol = name;
        *function = &owner->functions.try_emplace(symbol, CUfunc_st{module, symbol}).first->second;
        if (!owner->compiled) return;
        require(owner->compiled->kernels.contains(symbol), "the module has no such function");
        const std::string& ptx = owner->compiled->ptx;
        const size_t heading = ptx.find(".entry " + symbol + "(");
        const size_t bound = ptx.find(".maxntid ", heading);
        if (bound < ptx.find('{', heading)) (*function)->max_threads = std::stoi(ptx.substr(ptx.find(' ', bound)));
        const std::string& log = owner->compiled->log;
        const size_t report = log.find("Used ", log.find("entry function '" + symbol + "'"));
        const size_t unit = log.find(" bytes smem", report);
        if (unit < log.find('\n', report)) (*function)->static_bytes = std::stoi(log.substr(log.rfind(' ', unit - 1)));
        (*function)->dynamic_limit = 49152 - (*function)->static_bytes;
    });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
    return entry(__func__, [&] {
        find<module_resource>(function->module);
        *value = std::map<int, int>{{CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function->max_threads},
                                    {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function->static_bytes}}
                     .at(attribute);
    });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    return entry(__func__, [&] {
        find<module_resource>(function->module);
        require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, "this attribute is not recorded");
        require(value + function->static_bytes <= most_shared_bytes, "the device has less shared memory");
        function->dynamic_limit = value;
    });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** parameters,
                        void** /*extra*/) {
    return entry(__func__, [&] {
        const launch shape{
            function->symbol, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream};
        for (size_t axis = 0; axis < 3; ++axis)
            require(shape.grid[axis] - 1 < max_grid[axis] && shape.block[axis] - 1 < max_block[axis],
                    "a size is out of range");
        require(static_cast<int>(block_x * block_y * block_z) <= function->max_threads, "the block is too large");
        require(static_cast<int>(shared_bytes) <= function->dynamic_limit,
                "the function may not use so much shared memory");
        const auto owner = find<module_resource>(function->module);
        require(owner->compiled.has_value(), "a kernel runs only on device 0, with CLGRAFT_NVRTC naming this library");
        if (!owner->code) owner->code = std::make_shared<host_code>(*owner->compiled);
        state().recent.launches.push_back(shape);
        queue_of(stream)->add(
            [shape, loaded = std::weak_ptr(owner->code), arguments = owner->code->capture(shape.symbol, parameters)] {
                require(!loaded.expired(), "a module was unloaded before its launch ran");
                loaded.lock()->run(shape, arguments);
            });
    });
}

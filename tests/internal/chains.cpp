// Many steps in one command, on PoCL.
#include "backends/devices.hpp"
#include "backends/opencl/objects.hpp"
#include "ir/files.hpp"
#include "support.hpp"

#include <clgraft/memory_view.h>

#include <random>
#include <thread>

using namespace clgraft;
using namespace test;
namespace opencl = driver::opencl;

namespace {

struct chained_device {
    std::shared_ptr<driver::device> device = driver::open_device(core::environment("CLGRAFT_DEVICE"), nullptr, nullptr);
    std::shared_ptr<driver::stream> stream = device->open_stream(nullptr, false);
    cl::CommandQueue queue{static_cast<cl_command_queue>(stream->native.queue), true};
    cl::Context context = queue.getInfo<CL_QUEUE_CONTEXT>();
    cl::Device target = queue.getInfo<CL_QUEUE_DEVICE>();
};

bool has_chains() { return shared_engine().device().platform == opencl::pocl_platform; }

} // namespace

TEST_CASE("a chain runs each share once, and after all of the step before") {
    if (!has_chains()) return;
    const chained_device opened;
    const cl::CommandQueue helpers(opened.context, opened.target, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    std::mt19937 random(1);
    // Some crews are larger than the driver's, so that seats stay empty.
    for (const size_t threads : {1, 2, 3, 7, 64}) {
        std::vector<std::vector<int>> runs(300);
        std::atomic<int> early = 0;
        opencl::chain work;
        for (size_t step = 0; step < runs.size(); ++step) {
            runs[step].resize(random() % 3 == 0 ? 1 : 1 + random() % 40);
            const auto run = [&, step](size_t share) {
                if (step > 0 && std::ranges::count(runs[step - 1], 0) != 0) ++early;
                // The helpers leave meanwhile, and must be called again.
                if (step % 100 == 50 && share == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
                ++runs[step][share];
            };
            work.steps.push_back({runs[step].size(), run});
        }
        opencl::enqueue_chain(opened.queue, {helpers, threads}, std::move(work));
        opened.queue.finish();
        CHECK(early == 0);
        for (const std::vector<int>& step : runs) CHECK(step == std::vector(step.size(), 1));
    }
}

TEST_CASE("a chain that the driver fails unrun lets go of its buffers") {
    if (!has_chains()) return;
    chained_device opened;
    const auto x = opened.device->allocate(64);
    const cl::Memory handle(static_cast<cl_mem>(x->native), true);
    const cl_uint references = handle.getInfo<CL_MEM_REFERENCE_COUNT>();
    cl::UserEvent gate(opened.context);
    const std::vector<cl::Event> awaited{gate};
    // PoCL 3 ends the process if it fails a command whose event nobody holds.
    cl::Event barrier;
    opened.queue.enqueueBarrierWithWaitList(&awaited, &barrier);
    opened.stream->fill(*x, "a", x->bytes);
    opened.stream->release_held();
    CHECK(handle.getInfo<CL_MEM_REFERENCE_COUNT>() > references);
    gate.setStatus(CL_OUT_OF_RESOURCES);
    opened.queue.finish();
    SECTION("at the stream's next use") { opened.stream->release_held(); }
    SECTION("at the stream's end") { opened.stream.reset(); }
    CHECK(handle.getInfo<CL_MEM_REFERENCE_COUNT>() == references);
}

TEST_CASE("a kernel that the driver has launched is called directly, in order with all else on its stream") {
    if (!has_chains()) return;
    const chained_device opened;
    const std::string source =
        "kernel void NAME(global const long* x, char small, global long* y, float scale, long large) {"
        "const size_t i = get_global_id(0);"
        "y[i] = x[get_global_size(0) - 1 - i] * (long)scale + small + large + i; }";
    const auto module = opened.device->build(source, "-DNAME=unit_of_the_chain_test", {});
    const auto own = module->create_kernel("unit_of_the_chain_test");
    const auto plain = module->create_kernel("unit_of_the_chain_test");
    own->allow_chaining();

    // The copies and the fill take several shares, of which the last is short.
    constexpr size_t count = 40001;
    constexpr int64_t large = int64_t{1} << 40;
    const auto x = opened.device->allocate(8 * count);
    const auto y = opened.device->allocate(8 * count);
    const auto bytes_of = [](const auto& value) {
        return std::string(reinterpret_cast<const char*>(&value), sizeof value);
    };
    std::vector<int64_t> expected(count, 0x0102030405);
    opened.stream->fill(*x, bytes_of(expected[0]), x->bytes);
    const driver::launch_size size{1, {count, 1, 1}, {1, 1, 1}};
    for (int8_t turn = 0; turn < 8; ++turn) {
        driver::kernel& code = turn == 4 ? *plain : *own;
        code.set_buffer(0, *x);
        code.set_scalar(1, bytes_of(static_cast<int8_t>(-turn)));
        code.set_buffer(2, *y);
        code.set_scalar(3, bytes_of(3.0F));
        code.set_scalar(4, bytes_of(large));
        opened.stream->launch(code, size, false);
        opened.stream->copy(*x, *y, x->bytes);
        if (turn == 0) opened.stream->finish();
        std::ranges::reverse(expected);
        for (size_t i = 0; i < count; ++i) expected[i] = expected[i] * 3 - turn + large + static_cast<int64_t>(i);
    }
    opened.stream->record(false)->wait();
    CHECK(std::equal(expected.begin(), expected.end(), static_cast<const int64_t*>(x->host)));

    opencl::direct_call& call = static_cast<opencl::opencl_kernel&>(*own).direct.value();
    opencl::chain work;
    CHECK(call.add_to(work, size));
    CHECK_FALSE(call.add_to(work, {1, {count, 1, 1}, {13, 1, 1}}));
    CHECK_FALSE(call.add_to(work, {1, {count, 1, 1}, {1, 1, 1}, {1, 0, 0}}));
    CHECK(work.steps.size() == 1);
}

TEST_CASE("a memory is not copied onto a part of itself") {
    const floats values = random_floats(3000);
    const memory whole = tensor(f32({3000}), values);
    const auto view_at = [&](size_t offset, int64_t count) {
        dto_storage storage;
        return memory(
            detail::query<clgraft_memory*>(clgraft_memory_view, whole.get(), offset, to_dto(f32({count}), storage)));
    };
    CHECK(clgraft_memory_copy(view_at(0, 1025).get(), view_at(4096, 1025).get()) == CLGRAFT_STATUS_INVALID_VALUE);
    CHECK(whole.read<float>() == values);
    CHECK(clgraft_memory_copy(view_at(0, 1024).get(), view_at(4096, 1024).get()) == CLGRAFT_STATUS_OK);
    floats expected = values;
    std::copy_n(values.begin(), 1024, expected.begin() + 1024);
    CHECK(whole.read<float>() == expected);
}

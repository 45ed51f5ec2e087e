// Devices, memories, events, lifetimes, and the caller's own OpenCL objects.
#include "support.hpp"

#include <CL/opencl.hpp>

using namespace clgraft;
using namespace test;

namespace {

const layout three = f32({3});

topology increment() { return {input_layout("x", three), kernel("y", {"x"}, unary("x[i] + 1"), three)}; }

cl::Device native_device() { return cl::Device(static_cast<cl_device_id>(shared_engine().native().device), true); }

/// An event that completes when the test says so.
struct gate {
    explicit gate(const engine& device = shared_engine())
        : native(cl::Context(static_cast<cl_context>(device.native().context), true)),
          wrapped(event::wrap_native(device, native())) {}
    void open() { native.setStatus(CL_COMPLETE); }

    cl::UserEvent native;
    event wrapped;
};

} // namespace

TEST_CASE("a device is chosen by index, type, backend or part of its name") {
    const std::vector<device_info> all = list_devices();
    const device_info& first = all.front();
    for (const std::string& spec :
         {std::string("0"), to_string(first.type), to_string(first.type) + ":0", std::string(" OpenCL "), first.name}) {
        CHECK(engine(engine_config{.device = spec}).device().name == first.name);
    }
    check_fails([] { engine(engine_config{.device = "abacus"}); }, {"abacus", first.name}, status::no_device);
    check_fails([&] { engine(engine_config{.device = std::to_string(all.size())}); }, {"no device matches"},
                status::no_device);
    check_fails([] { engine(engine_config{.device = "cpu:99"}); }, {"cpu:99"}, status::no_device);
}

TEST_CASE("handles keep alive what they need") {
    std::optional<mapping<const float>> mapped;
    {
        const engine device;
        network net(device, increment());
        net.set_input_data("x", tensor(three, floats{1, 2, 3}, device));
        mapped = net.execute().at("y").get_memory().pointer<const float>();
    }
    CHECK(floats(mapped->begin(), mapped->end()) == floats{2, 3, 4});
}

TEST_CASE("a run is asynchronous, waits for events, and keeps its input") {
    network net(shared_engine(), increment());
    gate start;
    net.set_input_data("x", tensor(three, floats{1, 2, 3}));
    const network_output first = net.execute({start.wrapped}).at("y");
    net.set_input_data("x", memory::allocate(shared_engine(), three));
    const network_output second = net.execute().at("y");
    CHECK(!first.get_event().is_complete());
    CHECK(!second.get_event().is_complete());
    start.open();
    CHECK(second.get_memory().read<float>() == floats{1, 1, 1});
    CHECK(first.get_event().is_complete());
    CHECK(first.get_memory().read<float>() == floats{2, 3, 4});
}

TEST_CASE("an output stays unchanged while it is held, and its buffer is used again once it is not") {
    network net(shared_engine(), increment());
    std::vector<memory> held{memory::allocate(shared_engine(), three)};
    for (int turn = 0; turn < 6; ++turn) {
        net.set_input_data("x", held.back());
        net.enqueue();
        held.push_back(net.get_output("y"));
    }
    for (size_t turn = 0; turn < held.size(); ++turn)
        CHECK(held[turn].read<float>() == floats(3, static_cast<float>(turn)));
    void* buffer = net.execute().at("y").get_memory().native();
    CHECK(net.execute().at("y").get_memory().native() == buffer);
}

TEST_CASE("networks that share a memory are ordered by it") {
    const program compiled(shared_engine(), increment());
    network producer(compiled);
    network consumer(compiled);
    producer.set_input_data("x", tensor(three, floats{1, 2, 3}));
    const memory between = memory::allocate(shared_engine(), three);
    producer.set_output_memory("y", between);
    consumer.set_input_data("x", between);

    gate before_write;
    producer.enqueue({before_write.wrapped});
    const event read = consumer.enqueue();
    CHECK(!read.is_complete());
    before_write.open();
    CHECK(consumer.get_output("y").read<float>() == floats{3, 4, 5});

    gate before_read;
    consumer.enqueue({before_read.wrapped});
    producer.set_input_data("x", tensor(three, floats{10, 20, 30}));
    const event overwritten = producer.enqueue();
    CHECK(!overwritten.is_complete());
    before_read.open();
    CHECK(consumer.get_output("y").read<float>() == floats{3, 4, 5});
    CHECK(between.read<float>() == floats{11, 21, 31});
}

TEST_CASE("mapped memory is written in place, and a run refuses it until it is unmapped") {
    network net(shared_engine(), increment());
    const memory x = memory::allocate(shared_engine(), three);
    net.set_input_data("x", x);
    {
        const mapping<float> mapped = x.pointer<float>();
        mapped[1] = 5;
        check_fails([&] { net.execute(); }, {"\"x\"", "mapped"});
    }
    CHECK(net.execute().at("y").get_memory().read<float>() == floats{1, 6, 1});
    check_fails([&] { x.pointer<int32_t>(); }, {"f32"});
    check_fails([&] { x.write(floats{1}); }, {"12 bytes", "4"});
}

TEST_CASE("mappings of one memory see each other's writes") {
    // On the caller's queue, even a CPU's memory goes through the driver's mapping.
    const engine queued(engine_config{.native_queue = shared_engine().native().queue});
    const memory held = tensor(f32({3}), floats{1, 2, 3}, queued);
    {
        const auto first = held.pointer<float>();
        first[0] = 7;
        CHECK(held.read<float>() == floats{7, 2, 3});
        held.write(floats{4, 5, 6});
        CHECK(first[2] == 6);
    }
    CHECK(held.read<float>() == floats{4, 5, 6});
    const auto reading = held.pointer<const float>();
    check_fails([&] { held.write(floats{0, 0, 0}); }, {"mapped for reading"});
}

TEST_CASE("a caller's output must fit, and must not overlap an input") {
    network net(shared_engine(), increment());
    const memory x = memory::allocate(shared_engine(), three);
    net.set_input_data("x", x);
    net.set_output_memory("y", memory::wrap_native(shared_engine(), three, x.native()));
    check_fails([&] { net.execute(); }, {"\"y\"", "overlaps", "\"x\""});
    net.set_output_memory("y", memory::allocate(shared_engine(), f32({4})));
    check_fails([&] { net.execute(); }, {"f32[3]", "f32[4]"});
    net.reset_output_memory("y");
    CHECK(net.execute().at("y").get_memory().read<float>() == floats{1, 1, 1});
}

TEST_CASE("host storage is used in place") {
    floats storage{1, 2, 3, 0, 0, 0};
    const auto view = [&](size_t start) {
        return memory::wrap_host(shared_engine(), three, storage.data() + start, 12);
    };
    network net(shared_engine(), increment());
    net.set_input_data("x", view(0));
    net.set_output_memory("y", view(2));
    check_fails([&] { net.execute(); }, {"overlaps"});
    net.set_output_memory("y", view(3));
    const mapping<const float> mapped = net.execute().at("y").get_memory().pointer<const float>();
    CHECK(mapped.data() == storage.data() + 3);
    CHECK(storage == floats{1, 2, 3, 2, 3, 4});
}

TEST_CASE("the caller's context, queue and buffers are used without a copy") {
    const cl::Context context(native_device());
    const cl::CommandQueue queue(context, native_device());
    const engine device(engine_config{.native_queue = queue()});
    CHECK(device.native().context == context());
    CHECK(engine(engine_config{.native_context = context()}).native().context == context());

    constexpr size_t alignment = 4096;
    cl::Buffer whole(context, CL_MEM_READ_WRITE, 2 * alignment);
    const cl_buffer_region upper{alignment, 12};
    const cl::Buffer part = whole.createSubBuffer(CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &upper);
    const cl::Buffer input(context, CL_MEM_READ_ONLY, 12);
    network net(device, increment());
    net.set_input_data("x", memory::wrap_native(device, three, input()));
    net.set_output_memory("y", memory::wrap_native(device, three, part()));

    // Only the caller's queue orders the write, the run and the read.
    gate start(device);
    const std::vector<cl::Event> after_start{start.native};
    floats values{1, 2, 3};
    queue.enqueueWriteBuffer(input, CL_FALSE, 0, 12, values.data(), &after_start);
    net.enqueue();
    start.open();
    floats results(3);
    queue.enqueueReadBuffer(part, CL_TRUE, 0, 12, results.data());
    CHECK(results == floats{2, 3, 4});

    network wide(device, {input_layout("x", f32({alignment / 2})), kernel("y", {"x"}, unary("x[i] + 1"), three)});
    wide.set_input_data("x", memory::wrap_native(device, f32({alignment / 2}), whole()));
    wide.set_output_memory("y", memory::wrap_native(device, three, part()));
    check_fails([&] { wide.execute(); }, {"overlaps"});
    check_fails([&] { net.set_output_memory("y", memory::wrap_native(device, three, input())); }, {"read-only"});
    check_fails([&] { memory::wrap_native(device, f32({4}), input()); }, {"16 bytes", "12"});
    check_fails([&] { memory::wrap_native(shared_engine(), three, input()); }, {"another context"});
    const cl::CommandQueue unordered(context, native_device(), CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    check_fails([&] { engine(engine_config{.native_queue = unordered()}); }, {"in-order"});
}

// Which thread runs what, and how a run stops. Signals order the threads; nothing depends on how long a step takes.
#include "host_ops.hpp"

#include <condition_variable>
#include <future>
#include <set>

namespace {

using namespace clgraft;
using test::host_node;

/// Named signals between threads. The time limit only turns a hang into a failure.
class signals {
public:
    void raise(std::string_view name) {
        const std::lock_guard lock(mutex_);
        raised_.emplace(name);
        changed_.notify_all();
    }
    void await(const std::string& name) {
        std::unique_lock lock(mutex_);
        if (!changed_.wait_for(lock, std::chrono::minutes(2), [&] { return raised_.contains(name); }))
            throw std::runtime_error("the signal never came: " + name);
    }
    bool is_raised(const std::string& name) {
        const std::lock_guard lock(mutex_);
        return raised_.contains(name);
    }

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::set<std::string> raised_;
};

custom_gpu_primitive plus_one(const std::string& id, const std::string& input) {
    return test::kernel(id, {input},
                        "kernel void k(global const int* x, global int* y) {"
                        "    y[get_global_id(0)] = x[get_global_id(0)] + 1; }",
                        layout::like(0));
}

/// Two branches, "a" and "b", each of a kernel, a host operator, a kernel and a host operator: "a1", "a2", "b1", "b2".
/// An operator raises its node's name once it has its input, and then does the test's action for that node.
struct two_branches {
    two_branches() {
        owner.register_op({"test.act", [this](const op_call& call) {
                               const test::ints values = test::read_input(call, 0);
                               seen.raise(call.node());
                               const auto action = actions.find(std::string(call.node()));
                               if (action != actions.end()) action->second(call);
                               test::write_output(call, 0, values);
                           }});
        graph.add(input_layout("x", test::i32({3})));
        for (const std::string branch : {"a", "b"}) {
            graph.add(plus_one(branch + "k1", "x"), host_node(branch + "1", {branch + "k1"}, "test.act"),
                      plus_one(branch + "k2", branch + "1"), host_node(branch + "2", {branch + "k2"}, "test.act"));
        }
    }

    network make(size_t streams) const {
        network net(owner, graph, {.streams = streams});
        net.set_input_data("x", test::tensor(test::i32({3}), test::ints{5, -9, 40}, owner));
        return net;
    }

    void check_runs(network& net, int32_t first = 70) const {
        const memory x = test::tensor(test::i32({3}), test::ints{first, 1, -3}, owner);
        for (const auto& output : test::run(net, {"a2", "b2"}, {{"x", x}}, owner))
            CHECK(output.second.read<int32_t>() == test::ints{first + 2, 3, -1});
    }

    signals seen;
    std::map<std::string, std::function<void(const op_call&)>> actions;
    engine owner;
    topology graph;
};

} // namespace

TEST_CASE_METHOD(two_branches, "a one-stream plan runs on the calling thread") {
    std::vector<std::thread::id> threads;
    for (const char* node : {"a1", "a2", "b1", "b2"})
        actions[node] = [&](const op_call&) { threads.push_back(std::this_thread::get_id()); };
    network net = make(1);
    check_runs(net);
    CHECK((threads == std::vector(4, std::this_thread::get_id())));
}

TEST_CASE_METHOD(two_branches, "a host operator that blocks holds up only its own stream") {
    const auto [blocked, other] = GENERATE(table<std::string, std::string>({{"a", "b"}, {"b", "a"}}));
    std::array<void*, 2> queues{};
    actions[blocked + "1"] = [&, last = other + "2"](const op_call& call) {
        queues[0] = call.native().queue;
        seen.await(last);
    };
    actions[other + "1"] = [&, first = blocked + "1"](const op_call& call) {
        queues[1] = call.native().queue;
        seen.await(first);
    };
    network net = make(2);
    check_runs(net);
    CHECK(queues[0] != queues[1]);
}

TEST_CASE_METHOD(two_branches, "a cancel from another thread stops submission, and the network runs again") {
    const size_t streams = GENERATE(1U, 2U);
    actions["a1"] = actions["b1"] = [&](const op_call&) { seen.await("cancelled"); };
    network net = make(streams);
    auto canceller = std::async(std::launch::async, [&] {
        seen.await("a1");
        net.cancel();
        seen.raise("cancelled");
    });
    test::check_fails([&] { net.enqueue(); }, {"cancelled"}, status::cancelled);
    canceller.get();
    CHECK_FALSE(seen.is_raised("a2"));
    CHECK_FALSE(seen.is_raised("b2"));
    test::check_fails([&] { net.get_output("a2"); }, {"latest run failed"});
    check_runs(net);
}

TEST_CASE_METHOD(two_branches, "a cancel counts during the last step, and not between runs") {
    network net = make(1);
    actions["b2"] = [&](const op_call&) { net.cancel(); };
    test::check_fails([&] { net.enqueue(); }, {"cancelled"}, status::cancelled);
    actions.clear();
    net.cancel();
    check_runs(net);
}

TEST_CASE_METHOD(two_branches, "cancels at any moment leave the network sound") {
    network net = make(2);
    std::atomic<bool> done = false;
    auto canceller = std::async(std::launch::async, [&] {
        for (; !done; std::this_thread::sleep_for(std::chrono::microseconds(700))) net.cancel();
    });
    for (int32_t run = 0; run < 100; ++run) {
        try {
            check_runs(net, run);
        } catch (const error& failure) {
            CHECK(failure.code() == status::cancelled);
        }
    }
    done = true;
    canceller.get();
    check_runs(net);
}

TEST_CASE_METHOD(two_branches, "after a failed step all streams drain, and the network runs again") {
    const auto [failing, other] = GENERATE(table<std::string, std::string>({{"a1", "b1"}, {"b1", "a1"}}));
    // The other stream's operator leaves its queue waiting for an event that a third thread completes after the
    // failure.
    cl_event gate = clCreateUserEvent(static_cast<cl_context>(owner.native().context), nullptr);
    cl_event behind_gate = nullptr;
    actions[other] = [&, awaited = failing](const op_call& call) {
        seen.await(awaited);
        clEnqueueMarkerWithWaitList(test::queue_of(call), 1, &gate, &behind_gate);
        seen.raise("queued");
        throw error(status::unsupported, "it left work in its queue");
    };
    actions[failing] = [&](const op_call&) {
        seen.await("queued");
        seen.raise("failing");
        throw error(status::unsupported, "it failed too");
    };
    network net = make(2);
    auto opener = std::async(std::launch::async, [&] {
        seen.await("failing");
        // Without the pause a missing drain could go unseen. A sound one passes whatever its length.
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        clSetUserEventStatus(gate, CL_COMPLETE);
    });
    const error failure = test::check_fails([&] { net.enqueue(); }, {"test.act failed: it "}, status::unsupported);
    cl_int state = CL_QUEUED;
    clGetEventInfo(behind_gate, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, nullptr);
    CHECK(state == CL_COMPLETE);
    opener.get();
    CHECK((failure.node() == "a1" || failure.node() == "b1"));
    CHECK_FALSE(seen.is_raised("a2"));
    CHECK_FALSE(seen.is_raised("b2"));
    clReleaseEvent(behind_gate);
    clReleaseEvent(gate);

    actions.clear();
    check_runs(net);
}

TEST_CASE_METHOD(two_branches, "the first error is returned, with its node") {
    network net = make(1);
    actions["a1"] = [&](const op_call&) {
        net.cancel();
        throw error(status::file_error, "the first error");
    };
    actions["b1"] = [](const op_call&) { throw error(status::unsupported, "a later error"); };
    const error failure = test::check_fails([&] { net.enqueue(); }, {"the first error"}, status::file_error);
    CHECK(failure.node() == "a1");
    CHECK_FALSE(seen.is_raised("b1"));
    actions.clear();
    check_runs(net);
}

TEST_CASE("networks of one program on different threads share its constants") {
    const engine owner;
    constexpr size_t count = 3;
    signals seen;
    std::mutex mutex;
    std::vector<void*> constants;
    std::set<void*> intermediates;
    owner.register_op({"test.meet", [&](const op_call& call) {
                           {
                               const std::lock_guard lock(mutex);
                               constants.push_back(call.inputs()[0]);
                               intermediates.insert(call.outputs()[0]);
                               if (constants.size() == count) seen.raise("all are running");
                           }
                           seen.await("all are running");
                           test::copy_input(call);
                       }});
    const program compiled(owner, topology(data("table", test::i32({3}), test::ints{4, -6, 8}),
                                           host_node("meet", {"table"}, "test.meet"), plus_one("y", "meet")));
    const cache_stats before = owner.get_cache_stats();
    std::vector<std::future<test::ints>> threads(count);
    for (std::future<test::ints>& thread : threads) {
        thread = std::async(std::launch::async,
                            [&] { return network(compiled).execute().at("y").get_memory().read<int32_t>(); });
    }
    for (std::future<test::ints>& thread : threads) CHECK(thread.get() == test::ints{5, -5, 9});
    CHECK(constants == std::vector(count, constants.front()));
    CHECK(intermediates.size() == count);
    CHECK(owner.get_cache_stats().compiles == before.compiles);
    CHECK(owner.get_cache_stats().hits == before.hits);
}

#include "random_network.hpp"

#include <future>

namespace {

using namespace clgraft;
using test::random_network;

/// Submits runs with new inputs, and at times new shapes, before it waits for any. Returns how many outputs are wrong.
size_t wrong_outputs(const engine& owner, const program& compiled, const random_network& model, unsigned seed) {
    network net(compiled);
    std::vector<test::ints> inputs;
    std::vector<memory> memories;
    for (const size_t count : {37U, 37U, 37U, 90U, 37U}) {
        inputs.push_back(random_network::make_input(count, ++seed));
        memories.push_back(test::tensor(test::i32({count}), inputs.back(), owner));
    }
    std::vector<std::map<primitive_id, network_output>> runs;
    for (const memory& input : memories) {
        net.set_input_data("x", input);
        runs.push_back(net.execute());
    }
    size_t wrong = 0;
    for (size_t run = 0; run < runs.size(); ++run) {
        for (const auto& [name, expected] : model.reference(inputs[run]))
            wrong += runs[run].at(name).get_memory().read<int32_t>() != expected ? 1 : 0;
    }
    return wrong;
}

void check_random_graphs(const std::vector<std::string>& devices, unsigned graphs) {
    const engine owner = random_network::make_engine(devices.front());
    bool used_all_streams = false;
    for (unsigned seed = 0; seed < graphs; ++seed) {
        const random_network model(seed, devices, seed % 2 * 25);
        for (const size_t streams : {1U, 2U, 4U}) {
            for (const bool reuse : {true, false}) {
                CAPTURE(devices, seed, streams, reuse);
                const program compiled(owner, model.graph(), {.streams = streams, .buffer_reuse = reuse});
                REQUIRE(wrong_outputs(owner, compiled, model, seed) == 0);
            }
        }
        network widest(owner, model.graph(), {.streams = 4});
        widest.set_input_data("x", memory::allocate(owner, test::i32({37})));
        const std::string last_stream = "stream " + std::to_string(3 * devices.size());
        used_all_streams = used_all_streams || widest.describe_plan().find(last_stream) != std::string::npos;
    }
    CHECK(used_all_streams);
}

/// Each of the first two devices is the engine's own in turn.
void check_two_devices(bool of_two_platforms, unsigned graphs) {
    const std::vector<device_info> devices = list_devices();
    if (devices.size() < 2 || (devices[0].platform != devices[1].platform) != of_two_platforms)
        return test::skip("there are no two such devices");
    check_random_graphs({"0", "1"}, graphs);
    check_random_graphs({"1", "0"}, graphs);
}

} // namespace

TEST_CASE("random graphs give the reference's bits on any number of streams") { check_random_graphs({""}, 24); }

TEST_CASE("random graphs span two devices", "[.][two_devices]") { check_two_devices(false, 8); }

TEST_CASE("random graphs span two platforms", "[.][two_platforms]") { check_two_devices(true, 3); }

TEST_CASE("many networks of one program run at once") {
    const engine owner = random_network::make_engine();
    const random_network model(3, {""}, 25);
    const program compiled(owner, model.graph(), {.streams = GENERATE(1U, 3U)});
    std::vector<std::future<size_t>> threads(6);
    for (unsigned i = 0; i < threads.size(); ++i)
        threads[i] = std::async(std::launch::async, [&, i] { return wrong_outputs(owner, compiled, model, 100 * i); });
    for (std::future<size_t>& thread : threads) CHECK(thread.get() == 0);
    const cache_stats stats = owner.get_cache_stats();
    CHECK(stats.compiles <= 1);
}

TEST_CASE("one input memory is rewritten between runs, and the outputs go to the caller's memories") {
    const engine owner = random_network::make_engine();
    const random_network model(4, {""}, 0);
    const program compiled(owner, model.graph(), {.streams = 4});
    network net(compiled);
    const memory x = memory::allocate(owner, test::i32({37}));
    net.set_input_data("x", x);
    std::vector<test::named_memories> runs(6);
    for (unsigned run = 0; run < runs.size(); ++run) {
        for (const std::string& name : compiled.outputs()) {
            const layout described = net.get_output_layout(name);
            const test::ints poison(static_cast<size_t>(described.count()), -1);
            runs[run].emplace(name, test::tensor(described, poison, owner));
        }
    }
    for (unsigned run = 0; run < runs.size(); ++run) {
        x.write(random_network::make_input(37, run));
        for (const auto& [name, output] : runs[run]) net.set_output_memory(name, output);
        net.enqueue();
    }
    for (unsigned run = 0; run < runs.size(); ++run) {
        for (const auto& [name, expected] : model.reference(random_network::make_input(37, run)))
            CHECK(runs[run].at(name).read<int32_t>() == expected);
    }
}

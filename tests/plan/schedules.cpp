#include "catch.hpp"
#include "checker.hpp"

#include <algorithm>
#include <random>

namespace {

using namespace clgraft::core;
using test::fault_kind;

/// Adds a task with one output, and returns that tensor.
size_t add_task(schedule_input& input, std::vector<size_t> reads, size_t bytes = 64, size_t device = 0) {
    input.tensors.push_back({bytes, device, true});
    input.tasks.push_back({device, std::move(reads), {input.tensors.size() - 1}});
    return input.tensors.size() - 1;
}

/// Tensor 0 is the graph's input.
schedule_input empty_graph(size_t streams) { return {{{64, 0, false}}, {}, streams, true}; }

size_t add_chain(schedule_input& input, size_t source, size_t length) {
    for (size_t i = 0; i < length; ++i) source = add_task(input, {source});
    return source;
}

schedule_input random_graph(unsigned seed) {
    std::mt19937 random(seed);
    const auto below = [&](size_t limit) { return static_cast<size_t>(random() % limit); };
    schedule_input input = empty_graph(1 + below(8));
    input.reuse_buffers = below(4) != 0;
    const size_t devices = 1 + below(3);
    // A short reach makes long, narrow graphs, and a long one wide graphs.
    const size_t reach = 1 + below(30);
    for (size_t left = below(40); left > 0; --left) {
        schedule_input::task task{below(devices), {}, {}};
        for (size_t reads = below(4); reads > 0; --reads)
            task.reads.push_back(input.tensors.size() - 1 - below(std::min(reach, input.tensors.size())));
        for (size_t writes = below(3) != 0 ? 1 : below(4); writes > 0; --writes) {
            task.writes.push_back(input.tensors.size());
            input.tensors.push_back({below(4) * 100, task.device, below(8) != 0});
        }
        input.tasks.push_back(task);
    }
    return input;
}

std::string verdict(const schedule_input& input, const schedule& plan) {
    const auto found = test::find_fault(input, plan);
    return found ? found->message : "safe";
}

bool has_fault(const schedule_input& input, const schedule& plan, fault_kind kind) {
    const auto found = test::find_fault(input, plan);
    return found && found->kind == kind;
}

template <class Step>
std::vector<schedule::position> places_of(const schedule& plan) {
    std::vector<schedule::position> places;
    for (size_t s = 0; s < plan.streams.size(); ++s)
        for (size_t i = 0; i < plan.streams[s].steps.size(); ++i)
            if (std::holds_alternative<Step>(plan.streams[s].steps[i])) places.push_back({s, i});
    return places;
}

/// The triggers go on listing the barriers that are left.
schedule without(schedule plan, schedule::position gone) {
    std::vector<step>& steps = plan.streams[gone.stream].steps;
    steps.erase(steps.begin() + static_cast<ptrdiff_t>(gone.step));
    for (std::vector<schedule::position>& listed : plan.triggers) {
        std::erase_if(listed,
                      [&](const auto& place) { return place.stream == gone.stream && place.step == gone.step; });
        for (schedule::position& place : listed)
            if (place.stream == gone.stream && place.step > gone.step) --place.step;
    }
    return plan;
}

std::vector<size_t> streams_of_tasks(const schedule& plan) {
    const std::vector<schedule::position> launches = places_of<launch_step>(plan);
    std::vector<size_t> streams(launches.size());
    for (const auto [stream, index] : launches)
        streams[std::get<launch_step>(plan.streams[stream].steps[index]).task] = stream;
    return streams;
}

/// Removes each such step of many plans in turn.
template <class Step>
void check_each_is_needed(fault_kind expected) {
    size_t removed = 0;
    for (unsigned seed = 0; seed < 120; ++seed) {
        const schedule_input input = random_graph(seed);
        const schedule plan = make_schedule(input);
        for (const schedule::position place : places_of<Step>(plan)) {
            CAPTURE(seed, place.stream, place.step);
            REQUIRE(has_fault(input, without(plan, place), expected));
            ++removed;
        }
    }
    CHECK(removed > 1000);
}

} // namespace

TEST_CASE("the schedules of random graphs are safe and have no needless wait") {
    size_t saved_buffers = 0;
    for (unsigned seed = 0; seed < 5000; ++seed) {
        CAPTURE(seed);
        const schedule_input input = random_graph(seed);
        const schedule plan = make_schedule(input);
        REQUIRE(verdict(input, plan) == "safe");
        const auto intermediates = static_cast<size_t>(
            std::count_if(input.tensors.begin(), input.tensors.end(), [](const auto& t) { return t.intermediate; }));
        if (!input.reuse_buffers) REQUIRE(plan.buffers.size() == intermediates);
        saved_buffers += intermediates - plan.buffers.size();
    }
    CHECK(saved_buffers > 10000);
}

TEST_CASE("the checker catches any wait that is removed") { check_each_is_needed<wait_step>(fault_kind::unordered); }

TEST_CASE("the checker catches any barrier that is removed") {
    check_each_is_needed<barrier_step>(fault_kind::early_wait);
}

TEST_CASE("the checker catches any trigger that is removed") {
    check_each_is_needed<trigger_step>(fault_kind::deadlock);
}

TEST_CASE("the checker catches other faults") {
    schedule_input input = empty_graph(2);
    const size_t left = add_task(input, {0});
    const size_t left_end = add_task(input, {left});
    const size_t right = add_task(input, {0});
    add_task(input, {left_end, right});
    schedule plan = make_schedule(input);
    REQUIRE(verdict(input, plan) == "safe");

    SECTION("a buffer that another stream may still read") {
        plan.buffer_of[right] = plan.buffer_of[left];
        CHECK(has_fault(input, plan, fault_kind::unordered));
        // On one stream the same sharing is right.
        input.streams_per_device = 1;
        const schedule serial = make_schedule(input);
        CHECK(serial.buffer_of[right] == serial.buffer_of[left]);
        CHECK(verdict(input, serial) == "safe");
    }
    SECTION("a task that writes the buffer that it reads") {
        plan.buffer_of[left_end] = plan.buffer_of[left];
        CHECK(has_fault(input, plan, fault_kind::unordered));
    }
    SECTION("a buffer that is too small") {
        --plan.buffers[0].bytes;
        CHECK(has_fault(input, plan, fault_kind::malformed));
    }
    SECTION("a wait that comes twice") {
        const auto [stream, index] = places_of<wait_step>(plan).back();
        std::vector<step>& steps = plan.streams[stream].steps;
        steps.push_back(step(steps[index]));
        CHECK(has_fault(input, plan, fault_kind::implied_wait));
    }
    SECTION("two streams that each wait for the other") {
        std::vector<step>& steps = plan.streams[0].steps;
        std::swap(steps[places_of<trigger_step>(plan).front().step], steps.back());
        CHECK(has_fault(input, plan, fault_kind::deadlock));
    }
}

TEST_CASE("a chain of 100 needs two buffers, one stream and no step but launches") {
    schedule_input input = empty_graph(GENERATE(1U, 4U));
    input.tensors[add_chain(input, 0, 100)].intermediate = false;
    const schedule plan = make_schedule(input);
    CHECK(plan.buffers.size() == 2);
    REQUIRE(plan.streams.size() == 1);
    CHECK(plan.streams[0].steps.size() == 100);
}

TEST_CASE("independent branches get a stream each, and share evenly when there are too few") {
    constexpr size_t branches = 4;
    constexpr size_t length = 5;
    const size_t allowed = GENERATE(2U, 4U, 8U);
    schedule_input input = empty_graph(allowed);
    const size_t stem = add_task(input, {0});
    std::vector<size_t> ends;
    for (size_t i = 0; i < branches; ++i) ends.push_back(add_chain(input, stem, length));
    add_task(input, ends);
    const schedule plan = make_schedule(input);
    REQUIRE(plan.streams.size() == std::min(allowed, branches));

    const std::vector<size_t> streams = streams_of_tasks(plan);
    std::vector<size_t> load(plan.streams.size());
    for (size_t task = 1; task <= branches * length; ++task) {
        CHECK(streams[task] == streams[task - (task - 1) % length]);
        ++load[streams[task]];
    }
    CHECK(load == std::vector(load.size(), branches * length / load.size()));
}

TEST_CASE("more forks and joins need no more streams or buffers") {
    const auto plan_of = [](int blocks) {
        schedule_input input = empty_graph(8);
        for (size_t last = 0; blocks > 0; --blocks) {
            const size_t left = add_chain(input, last, 3);
            last = add_task(input, {left, add_chain(input, last, 2)});
        }
        return make_schedule(input);
    };
    CHECK(plan_of(50).streams.size() == 2);
    CHECK(plan_of(50).buffers.size() == plan_of(3).buffers.size());
}

TEST_CASE("each step prints itself") {
    CHECK(to_string(barrier_step{1}) == "Barrier 1");
    CHECK(to_string(wait_step{2}) == "WaitOnEP 2");
    CHECK(to_string(launch_step{3}) == "LaunchKernel 3");
    CHECK(to_string(activate_step{4}) == "ActivateNotification 4");
    CHECK(to_string(trigger_step{5}) == "TriggerDownstream 5");
}

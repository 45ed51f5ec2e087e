#include "branches.hpp"
#include "failing_layer.hpp"

#include <malloc.h>

#include <future>

using namespace clgraft;
using namespace test;

namespace {

constexpr int soak_threads = 8;

/// Each thread makes and destroys networks of varying shapes. Returns the number of wrong results.
int soak(const program& compiled, int networks_each, int runs_each) {
    const auto work = [&](int thread) {
        int wrong = 0;
        for (int made = 0; made < networks_each; ++made) {
            floats x(3 * static_cast<size_t>(1 + (made + thread) % 12));
            const memory input = memory::allocate(shared_engine(), f32({x.size() / 3, 3}));
            network net(compiled);
            net.set_input_data("x", input);
            for (int run = 0; run < runs_each; ++run) {
                for (size_t i = 0; i < x.size(); ++i)
                    x[i] = static_cast<float>(thread * run - made) + static_cast<float>(i);
                input.write(x);
                wrong += net.execute().at("y").get_memory().read<float>() != branches_of(x) ? 1 : 0;
            }
        }
        return wrong;
    };
    std::vector<std::future<int>> threads(soak_threads);
    for (int thread = 0; thread < soak_threads; ++thread)
        threads[thread] = std::async(std::launch::async, work, thread);
    int wrong = 0;
    for (std::future<int>& thread : threads) wrong += thread.get();
    return wrong;
}

int64_t heap_bytes() {
    const struct mallinfo2 heap = mallinfo2();
    return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

} // namespace

TEST_CASE("100,000 runs of 1,000 networks on 8 threads keep steady memory") {
    const program compiled(shared_engine(), branches(), {.streams = 2});
    REQUIRE(soak(compiled, 24, 10) == 0);
    const int64_t bytes = heap_bytes();
    const long references = failing_layer::references();
    CHECK(soak(compiled, 125, 100) == 0);
    // Less than the smallest allocation for every fourth run.
    CHECK(heap_bytes() - bytes < 800'000);
    CHECK(failing_layer::references() == references);
    // One network that lives long must not gather anything either.
    CHECK(soak(compiled, 1, 2000) == 0);
    CHECK(heap_bytes() - bytes < 800'000);
}

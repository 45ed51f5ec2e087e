#include "ir/trace.hpp"
#include "support.hpp"

#include <random>

using namespace clgraft;
using core::dim;

namespace {

int64_t floored(int64_t a, int64_t b) {
    return static_cast<int64_t>(std::floor(static_cast<double>(a) / static_cast<double>(b)));
}

/// A random program over three sizes, with branches. It is written once, for dims and for integers.
template <class Size>
std::vector<Size> random_program(unsigned seed, std::vector<Size> all) {
    using std::max;
    using std::min;
    std::mt19937 random(seed);
    const auto below = [&](size_t limit) { return random() % limit; };
    for (int step = 0; step < 14; ++step) {
        const Size a = all[below(all.size())];
        const Size b = below(3) == 0 ? Size(static_cast<int64_t>(below(9)) - 2) : all[below(all.size())];
        const Size small = min(max(a, Size(-50)), Size(50));
        const auto quotient = [](const Size& x, const Size& y) -> Size {
            if constexpr (std::is_same_v<Size, dim>) return x / y;
            if constexpr (!std::is_same_v<Size, dim>) return floored(x, y);
        };
        switch (below(9)) {
        case 0: all.push_back(a + b); break;
        case 1: all.push_back(a - b); break;
        case 2: all.push_back(step < 3 ? a * b : small * 3); break;
        case 3: all.push_back(b == 0 ? a : quotient(a, b)); break;
        case 4: all.push_back(b == 0 ? a : quotient(small * b + 1, b)); break;
        case 5: all.push_back(min(a, b)); break;
        case 6: all.push_back(max(a, b)); break;
        case 7: all.push_back(a < b ? a + 1 : b); break;
        default: all.push_back(a == b ? Size(7) : a);
        }
    }
    return all;
}

} // namespace

TEST_CASE("wherever its guards hold, a trace gives what integers would") {
    std::mt19937 random(1);
    const auto sizes = [&] {
        const auto next = [&] { return static_cast<int64_t>(random() % 12); };
        return std::vector<int64_t>{next(), next(), next()};
    };
    int served = 0;
    int refused = 0;
    int wrong = 0;
    for (unsigned seed = 0; seed < 300; ++seed) {
        core::trace traced;
        const std::vector<int64_t> first = sizes();
        const std::vector<dim> results = random_program<dim>(
            seed, {traced.dimension("a", first[0]), traced.dimension("b", first[1]), traced.dimension("c", first[2])});
        for (int turn = 0; turn < 20; ++turn) {
            const std::vector<int64_t> given = turn == 0 ? first : sizes();
            const auto values = traced.evaluate({{"a", given[0]}, {"b", given[1]}, {"c", given[2]}});
            ++(values ? served : refused);
            if (values ? core::dim_list(results.begin(), results.end()).at(*values) != random_program(seed, given)
                       : turn == 0)
                ++wrong;
        }
    }
    CHECK(wrong == 0);
    CHECK(served > 1000);
    CHECK(refused > 1000);
}

TEST_CASE("equal sizes are one expression, and need no guard") {
    core::trace traced;
    const dim n = traced.dimension("N", 5);
    const dim m = traced.dimension("M", 3);
    CHECK(((n + 1) * 384 / 32 - 12).is(n * 12));
    CHECK(min(n, std::numeric_limits<int64_t>::max()).is(n));
    CHECK((n * 6 + 5) % 3 == 2);
    CHECK(n + m >= n);
    CHECK(traced.evaluate({{"N", 0}, {"M", 100}}));
    CHECK((n * m * 4 / (m * 2)).is(2 * n));
    CHECK(!traced.evaluate({{"N", 1}, {"M", 0}}));
}

TEST_CASE("a size that would overflow fails the guards") {
    core::trace traced;
    const dim n = traced.dimension("N", 2);
    const dim cube = n * n * n;
    CHECK(cube.at(traced.evaluate({{"N", 1 << 20}}).value()) == int64_t{1} << 60);
    CHECK(!traced.evaluate({{"N", 1 << 21}}));
    test::check_fails([&] { static_cast<void>(cube * (int64_t{1} << 61)); }, {"overflows"});
}

TEST_CASE("without values, only what holds at every size is true") {
    core::trace traced;
    const dim n = traced.dimension("N", {});
    CHECK_FALSE((n == 1));
    CHECK_FALSE((n != 1));
    CHECK((n + 1 != n));
    CHECK((2 * n - 3).expression() == "2 * N - 3");
    CHECK(((n + 1) / 2 * 3).expression() == "3 * ((N + 1) / 2)");
    CHECK(broadcast_size(min(n, 512), n).is(n));
    CHECK((traced.unknown() + n).expression() == "?");
    CHECK(!traced.has_guess());
    n.value();
    CHECK(traced.has_guess());
}

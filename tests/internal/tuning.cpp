// The tuner's decisions, on made-up times.
#include "support.hpp"
#include "tune/duel.hpp"
#include "tune/search_order.hpp"
#include "tune/share_program.hpp"

#include <random>

using namespace clgraft;
using namespace test;

TEST_CASE("a duel tells a faster challenger from a lucky one") {
    std::mt19937 random(1);
    const auto wins = [&](double share, double noise) {
        std::lognormal_distribution<double> time(0, noise);
        int count = 0;
        for (int i = 0; i < 1000; ++i)
            count +=
                core::duel([&] { return time(random); }, [&] { return share * time(random); }).challenger_wins ? 1 : 0;
        return count;
    };
    CHECK(wins(1, 0.3) <= 5);
    CHECK(wins(0.99, 0.001) == 0);
    CHECK(wins(0.9, 0.02) == 1000);
    CHECK(wins(0.5, 0.2) > 990);
}

TEST_CASE("the order finds the bottom of a smooth space early, and in the end offers all of it") {
    const auto options =
        std::make_shared<const std::vector<std::string>>(std::vector<std::string>{"1", "2", "4", "8", "16"});
    const std::map<std::string, double> best{{"A", 8}, {"B", 2}, {"C", 16}};
    core::search_order order;
    size_t tried = 0;
    size_t found_at = 0;
    for (std::optional<core::selection> way = core::selection{{"A", "1"}, {"B", "16"}, {"C", "1"}}; way;
         way = order.propose()) {
        std::vector<core::choice> choices;
        double distance = 0;
        for (const auto& [name, option] : *way) {
            choices.push_back({"node", name, options, option});
            distance += std::fabs(std::log2(std::stod(option) / best.at(name)));
        }
        order.set_time(order.add(choices).value(), 1 + distance);
        ++tried;
        if (distance == 0) found_at = tried;
    }
    CHECK(tried == 125);
    CHECK(found_at <= 25);
}

TEST_CASE("the names that a kernel declares at file scope are renamed, and no others") {
    core::kernel_call call{
        kernel("y", {},
               "#define SIZE 4\n"
               "typedef struct { float x; } box;\n"
               "enum shade { dark = SIZE, light };\n"
               "constant float table[SIZE] = {M_PI_F}, other = FLT_MAX;\n"
               "constant char text[] = \"{ brace(\";\n"
               "__attribute__((always_inline)) inline float4 helper(float v) { float inner = v; return sqrt(inner); }\n"
               "kernel void k(global float* y) { y[0] = helper(1).x; }\n",
               f32({1}))};
    core::source_library sources;
    core::make_shareable(call, sources);
    std::string expected;
    for (const std::string name : {"box", "dark", "helper", "k", "light", "other", "shade", "table", "text"})
        expected.append("#define ").append(name).append(" unit_own_").append(name).append("\n");
    CHECK(call.descriptor.kernels_code.front() == expected);
}

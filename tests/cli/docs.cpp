// The manual's topologies run as they are printed.
#include "gelu_reference.hpp"
#include "job.hpp"

using namespace clgraft;
using namespace test;

namespace {

/// Runs the page's JSON block of this index on x, and checks the one output and the number of launches.
void check_example(const std::string& page, size_t index, const layout& described,
                   const std::function<double(const floats& x, size_t i)>& expected_at, double atol = 2e-5,
                   double rtol = 1e-5) {
    INFO(page << ", example " << index);
    const std::string text = read_text(source_path(page));
    const std::string fence = "```json\n";
    size_t start = 0;
    for (size_t i = 0; i <= index; ++i) start = text.find(fence, start) + fence.size();
    const job work;
    work.write("net.json", text.substr(start, text.find("```", start) - start));
    const floats x = random_floats(static_cast<size_t>(described.count()));
    save_npy(work.path("x.npy"), {described, blob::copy_of(x)});
    const json report = work.report({"run", "net.json", "-i", "x.npy", "-o", "."});
    CHECK(report["launches"] == 1);

    const host_array output = load_npy(work.path(report["outputs"][0]["file"]));
    const auto* first = reinterpret_cast<const float*>(output.values.data());
    std::vector<double> expected(static_cast<size_t>(output.layout.count()));
    REQUIRE(!expected.empty());
    for (size_t i = 0; i < expected.size(); ++i) expected[i] = expected_at(x, i);
    check_close({first, first + expected.size()}, expected, atol, rtol);
}

} // namespace

TEST_CASE("the manual's examples give what it says") {
    const layout rows = f32({5, 3});
    const auto gelu_of_sum = [](const floats& x, size_t i) {
        return gelu_reference(x[i] + std::array{0.5F, 0.0F, -0.5F}.at(i % 3));
    };
    check_example("docs/topology.md", 0, rows, gelu_of_sum, gelu_atol, gelu_rtol);
    check_example("docs/kernels.md", 0, f32({150}), [](const floats& x, size_t i) {
        double total = 0;
        for (size_t j = 64 * i; j < std::min(64 * (i + 1), x.size()); ++j) total += x[j];
        return total;
    });
    for (const int64_t size : {12, 7})
        check_example("docs/tuning.md", 0, f32({size}), [](const floats& x, size_t i) { return x[i] * x[i]; });
    check_example("docs/elementwise.md", 0, rows, [](const floats& x, size_t i) {
        const double v = gelu_reference(2.0 * x[i] + std::array{0.25, -0.5, 1.0}.at(i % 3));
        return v > 1 ? std::exp(-v) : 1 - std::exp(-v);
    });
    const auto gelu_reversed = [](const floats& x, size_t i) { return gelu_reference(x[6 - i]); };
    check_example("docs/elementwise.md", 1, f32({7}), gelu_reversed, gelu_atol, gelu_rtol);
}

TEST_CASE("the README's command runs") {
    const std::string text = read_text(source_path("README.md"));
    const size_t start = text.find("\nscripts/run run ") + std::string_view("\nscripts/run").size();
    const std::string arguments = text.substr(start, text.find('\n', start) - start);
    const process_result result =
        process({"sh", "-c", "\"$0\"" + arguments, built_path("clgraft")}, {}, source_path("")).wait();
    INFO(result.err);
    CHECK(result.code == 0);
    check_contains(result.out, {"y", "f32"});
}

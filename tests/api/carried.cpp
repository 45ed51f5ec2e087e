// Outputs that are the next run's inputs.
#include "support.hpp"

using namespace clgraft;
using namespace test;

namespace {

program_options carrying(std::vector<std::string> carried, program_options options = {}) {
    options.carried = std::move(carried);
    return options;
}

/// "all" is [2, length, 3], and "y" its sum along the length. `index` picks from a table of two.
topology history() {
    concatenation all("all", {"past", "x"});
    all.axis = 1;
    reduction y("y", {"all"});
    y.mode = "sum";
    y.axes = {1};
    topology graph(input_layout("x", f32({"B", "S", 3})), input_layout("past", f32({"B", "P", 3})),
                   input_layout("index", i32({})), data("table", f32({2}), floats{1, 2}),
                   gather("picked", {"table", "index"}), all, y);
    graph.set_outputs({"y", "all", "picked"});
    return graph;
}

/// The rows that a history should have.
struct expected_rows {
    std::array<floats, 2> rows;

    memory append(int64_t count, unsigned seed) {
        const floats x = random_floats(6 * count, seed);
        for (size_t i = 0; i < x.size(); ++i) rows.at(i / (3 * count)).push_back(x[i]);
        return tensor(f32({2, count, 3}), x);
    }

    floats all() const {
        floats both = rows[0];
        both.insert(both.end(), rows[1].begin(), rows[1].end());
        return both;
    }

    std::vector<double> sums() const {
        std::vector<double> y(6);
        for (size_t b = 0; b < 2; ++b) {
            for (size_t i = 0; i < rows.at(b).size(); ++i) y[3 * b + i % 3] += rows.at(b)[i];
        }
        return y;
    }
};

memory index_of(int32_t value) { return tensor(i32({}), ints{value}); }

/// Appends x to each row of its input 0, which is [2, length] in this order.
custom_gpu_primitive appender(const axis_order& order) {
    custom_gpu_primitive made(
        "all", {"past", "x"},
        {"kernel void k(global float* all, global const float* x, int length, int row, int step) {"
         "    all[get_global_id(0) * row + length * step] = x[get_global_id(0)] * NUM_INPUTS / 2; }"},
        "k",
        {arg::output(0).starting_as(0), arg::input(1), arg::i32("dim(0, 1)"), arg::i32(order.empty() ? "P + 1" : "1"),
         arg::i32(order.empty() ? 1 : 2)},
        "", {data_type::f32, {2, "P + 1"}, order}, {2});
    made.input_layouts = {layout::unshaped(data_type::unset, order), layout::like(1)};
    return made;
}

} // namespace

TEST_CASE("a carried tensor grows, and can be cut back, set and reset", "[portable]") {
    for (const program_options& options :
         {program_options{}, {.streams = 2, .kernel_style = kernel_style::gpu}, {.check = true}}) {
        const program compiled(shared_engine(), history(), carrying({"all=past"}, options));
        CHECK(compiled.outputs() == std::vector<std::string>{"y", "picked"});
        CHECK(compiled.inputs().size() == 2);
        CHECK(compiled.carried().at(0).axis == 1);
        network net(compiled);
        expected_rows expected;
        const auto step = [&](int64_t count) {
            const auto results =
                run(net, {"y"}, {{"x", expected.append(count, net.carried_length() + 1)}, {"index", index_of(0)}});
            check_close(results.at("y").read<float>(), expected.sums(), 1e-3, 0);
            CHECK(net.get_carried("past").read<float>() == expected.all());
            if (options.check) CHECK(net.get_check_report().findings.empty());
        };
        for (const int64_t count : {4, 1, 1, 0, 400, 1}) step(count);
        CHECK(net.carried_length() == 407);
        const memory kept = net.get_carried("all");
        const expected_rows before = expected;

        net.cut_carried(5);
        for (floats& row : expected.rows) row.resize(15);
        step(2);
        net.reset_carried();
        expected = {};
        step(3);
        net.set_input_data("past", kept);
        expected = before;
        step(1);
        CHECK(kept.read<float>() == before.all());
        check_fails([&] { net.cut_carried(409); }, {"\"past\"", "408", "409"});
        check_fails([&] { net.get_output("all"); }, {"get_carried"});
    }
}

TEST_CASE("a run that fails leaves what is carried as it was", "[portable]") {
    network net(shared_engine(), history(), carrying({"all=past"}));
    expected_rows expected;
    const auto submit = [&](const memory& x, int32_t index) {
        net.set_input_data("x", x);
        net.set_input_data("index", index_of(index));
        return net.enqueue();
    };
    const memory lost = expected_rows().append(2, 9);
    check_fails([&] { submit(lost, 7).wait(); }, {"picked", "7"});
    CHECK(net.carried_length() == 0);
    submit(expected.append(3, 1), 0).wait();
    check_fails([&] { submit(lost, 7).wait(); }, {"picked", "7"});
    check_fails([&] { submit(tensor(f32({1, 1, 3}), floats(3)), 0); }, {"\"past\"", "B = 1"});
    submit(expected.append(1, 2), 0).wait();

    // Nobody has waited for this one, so the next call tells.
    submit(lost, 8);
    check_fails([&] { submit(lost, 0); }, {"picked", "8"});
    submit(expected.append(1, 3), 0);
    CHECK(net.get_carried("all").read<float>() == expected.all());
}

TEST_CASE("a user's kernel appends to a carried tensor", "[simulate]") {
    for (const axis_order& order : {axis_order{}, axis_order{1, 0}}) {
        for (const bool check : {false, true}) {
            const topology graph(input_layout("x", f32({2})), input_layout("past", f32({2, "P"})), appender(order));
            network net(shared_engine(), graph, carrying({"all=past"}, {.check = check}));
            for (const float value : {1.0F, 2.0F, 3.0F}) {
                net.set_input_data("x", tensor(f32({2}), floats{value, -value}));
                net.enqueue();
                if (check) CHECK(net.get_check_report().findings.empty());
            }
            CHECK(net.get_carried("all").read<float>() == floats{1, 2, 3, -1, -2, -3});
            if (!order.empty()) CHECK(launches(net) == 1);
        }
    }
}

TEST_CASE("a check finds appended elements that a kernel leaves unwritten") {
    custom_gpu_primitive half = appender({1, 0});
    half.gws = {1};
    network net(shared_engine(), topology(input_layout("x", f32({2})), input_layout("past", f32({2, "P"})), half),
                carrying({"all=past"}, {.check = true}));
    net.set_input_data("x", tensor(f32({2}), floats{1, 2}));
    net.set_input_data("past", tensor(f32({2, 3}), floats(6)));
    net.enqueue();
    REQUIRE(net.get_check_report().findings.size() == 1);
    CHECK(net.get_check_report().findings[0].index == std::vector<int64_t>{1, 3});
}

TEST_CASE("a state of one size starts as zeros, and is never left half changed") {
    const custom_gpu_primitive count("count.next", {"count", "x"},
                                     {"#include <clgraft/fault.h>\n"
                                      "kernel void k(global float* n, global const float* x, CLGRAFT_FAULTS) { *n += "
                                      "1; if (*x < 0) CLGRAFT_FAULT(0); }"},
                                     "k", {arg::output(0).starting_as(0), arg::input(1), arg::fault("negative")}, "",
                                     layout());
    const topology graph(input_layout("x", f32({"N"})), input_layout("sum", f32({"N"})),
                         input_layout("count", f32({1})), eltwise("sum.next", {"sum", "x"}, "sum"), count);
    network net(shared_engine(), graph, carrying({"*.next=*"}));
    net.set_input_data("x", tensor(f32({2}), floats{1, 2}));
    for (int i = 0; i < 5; ++i) net.enqueue();
    CHECK(net.get_carried("sum").read<float>() == floats{5, 10});
    CHECK(net.get_carried("count").read<float>() == floats{5});
    check_fails([&] { net.cut_carried(1); }, {"does not grow"});

    net.set_input_data("x", tensor(f32({2}), floats{-1, 2}));
    check_fails([&] { net.enqueue().wait(); }, {"negative"});
    CHECK(net.get_carried("sum").read<float>() == floats{5, 10});
    check_fails([&] { net.enqueue(); }, {"\"count\"", "reset it"});
    net.reset_carried();
    net.set_input_data("x", tensor(f32({3}), floats{4, 5, 6}));
    net.enqueue();
    CHECK(net.get_carried("sum").read<float>() == floats{4, 5, 6});
}

TEST_CASE("a carry that cannot work is refused") {
    const std::map<std::string, std::string> messages{{"all", "OUTPUT=INPUT"},
                                                      {"a*=past", "OUTPUT=INPUT"},
                                                      {"nothing=past", "names no output"},
                                                      {"all=future", "not among the inputs"},
                                                      {"y=past", "cannot take"}};
    for (const auto& item : messages)
        check_fails([&] { program(shared_engine(), history(), carrying({item.first})); }, {item.second});
    check_fails([&] { program(shared_engine(), history(), carrying({"all=past", "all=x"})); }, {"twice"});
}

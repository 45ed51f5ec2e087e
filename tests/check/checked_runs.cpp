#include "host_ops.hpp"

#include <bit>
#include <random>

using namespace clgraft;
using namespace test;

namespace {

const char* const source = R"(
kernel void faulty(global float* x, global float* y, global float* spare, int width, int pitch, int start, int skip,
                   int target, int at, float value) {
    const int i = get_global_id(0);
    if (i != skip) y[start + i / width * pitch + i % width] = 2 * x[i];
    if (i == 0 && target >= 0) (target == 0 ? x : target == 1 ? y : spare)[at] = value;
}
kernel void reads(global const float* x, global float* y, global float* spare, int mode) {
    const int i = get_global_id(0);
    if (mode == 0) y[i] += x[i];
    if (mode == 1) y[i] = x[i] + spare[0];
    if (mode == 2) y[i] = x[i + 1];
}
kernel void bytes(global const uchar* x, global uchar* y, int step) {
    y[get_global_id(0) * step] = x[get_global_id(0)];
})";

const program_options checked{.check = true};

struct fault {
    /// The element that the kernel leaves out.
    int skip = -1;
    /// The argument into which it writes once more, where, and what.
    int target = -1;
    int at = 0;
    float value = 7;
};

/// Doubles an input of 3 by 5.
custom_gpu_primitive faulty(const std::string& input, const fault& wrong, const layout& output = f32({3, 5})) {
    return {"mine",
            {input},
            {source},
            "faulty",
            {arg::input(0), arg::output(0), arg::scratch_bytes(8), arg::i32(5), arg::i32(output.pitches()[0]),
             arg::i32(output.offset()), arg::i32(wrong.skip), arg::i32(wrong.target), arg::i32(wrong.at),
             arg::f32(wrong.value).named("value")},
            "",
            output,
            {15},
            {1}};
}

custom_gpu_primitive byte_copy(const layout& output, int64_t items, int step) {
    return {"mine",
            {"x"},
            {source},
            "bytes",
            {arg::input(0).reinterpreted(), arg::output(0).reinterpreted(), arg::i32(step)},
            "",
            output,
            {items},
            {1}};
}

const floats x_values = random_floats(15);
const input_layout x_node("x", f32({3, 5}));

struct outcome {
    check_report report;
    named_memories outputs;
};

outcome run_checked(const topology& graph, const memory& x = tensor(x_node.layout, x_values),
                    const program_options& options = checked) {
    const program compiled(shared_engine(), graph, options);
    network net(compiled);
    named_memories outputs = run(net, compiled.outputs(), {{"x", x}});
    return {net.get_check_report(), outputs};
}

check_entry only(const std::vector<check_entry>& entries) {
    for (const check_entry& entry : entries) UNSCOPED_INFO(entry.message);
    REQUIRE(entries.size() == 1);
    return entries.front();
}

void check_entry_is(const check_entry& entry, check_kind kind, int64_t argument, int64_t offset,
                    const std::vector<int64_t>& index = {}, uint64_t count = 1) {
    INFO(entry.message);
    CHECK(to_string(entry.kind) == to_string(kind));
    CHECK(entry.node == "mine");
    CHECK(entry.argument == argument);
    CHECK(entry.offset == offset);
    CHECK(entry.index == index);
    CHECK(entry.count == count);
}

floats doubled() {
    floats result = x_values;
    for (float& value : result) value *= 2;
    return result;
}

} // namespace

TEST_CASE("a correct kernel has no entry, and its usual results") {
    for (const layout& output : {f32({3, 5}), layout(data_type::f32, {3, 5}, {}, {{1, 2}, {0, 1}})}) {
        const outcome result = run_checked(topology(x_node, faulty("x", {.target = 2, .at = 1}, output)));
        CHECK(result.report.findings.empty());
        CHECK(result.report.notices.empty());
        CHECK(result.outputs.at("mine").read<float>() == doubled());
        const auto storage = result.outputs.at("mine").pointer<const float>();
        CHECK(std::count(storage.begin(), storage.end(), 0.0F) == output.padded_count() - 15);
    }
}

TEST_CASE("no values that a kernel writes are taken for a fault") {
    // Every position of the poison's period meets every byte.
    const layout described(data_type::u8, {256 * 4096});
    std::vector<uint8_t> values(256 * 4096);
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<uint8_t>(i / 4096);
    const outcome result = run_checked(
        topology(input_layout("x", described), byte_copy(described, described.count(), 1)), tensor(described, values));
    CHECK(result.report.findings.empty());
    CHECK(result.report.notices.empty());
    CHECK(result.outputs.at("mine").read<uint8_t>() == values);
}

TEST_CASE("a stray write is named by argument and element, whatever its value") {
    const float value = GENERATE(0.0F, 7.0F, NAN);
    const auto found = [&](int target, int at) {
        const memory x = tensor(x_node.layout, x_values);
        const outcome result = run_checked(topology(x_node, faulty("x", {-1, target, at, value})), x);
        CHECK(x.read<float>() == x_values);
        return only(result.report.findings);
    };
    check_entry_is(found(1, 15), check_kind::write_past, 1, 15);
    check_entry_is(found(1, 9000), check_kind::write_past, 1, 9000);
    check_entry_is(found(1, -3), check_kind::write_before, 1, -3);
    check_entry_is(found(0, 16), check_kind::write_past, 0, 16);
    check_entry_is(found(0, -1), check_kind::write_before, 0, -1);
    check_entry_is(found(0, 0), check_kind::input_changed, 0, 0, {0, 0});
    check_entry_is(found(2, 2), check_kind::write_past, 2, 8, {}, 4);

    const check_entry entry = found(1, 15);
    CHECK(entry.parameter == "y");
    CHECK(entry.tensor == "mine");
    check_contains(entry.message, {"node \"mine\"", "past the end", "argument 1 (y)", "f32[3, 5]", "offset 15"});
}

TEST_CASE("a write into padding is found, even of the zero that it holds") {
    const layout padded(data_type::f32, {3, 5}, {}, {{1, 2}, {0, 1}});
    custom_gpu_primitive node = faulty("x", {-1, 1, 9, GENERATE(0.0F, 7.0F)}, padded);
    if (GENERATE(false, true)) node.kernel_arguments[1] = arg::output(0).filled(7.0);
    const outcome result = run_checked(topology(x_node, node));
    check_entry_is(only(result.report.findings), check_kind::write_in_padding, 1, 9, {0, -1});
    CHECK(result.report.notices.empty());
}

TEST_CASE("an element that is never written is found, unless the output is filled or partial") {
    custom_gpu_primitive node = faulty("x", {.skip = 8});
    const outcome result = run_checked(topology(x_node, node, gelu("next", "mine")));
    check_entry_is(only(result.report.findings), check_kind::never_written, 1, 8, {1, 3});
    CHECK(result.report.notices.empty());

    const layout padded(data_type::f32, {3, 5}, {}, {{1, 2}, {0, 1}});
    check_entry_is(only(run_checked(topology(x_node, faulty("x", {.skip = 8}, padded))).report.findings),
                   check_kind::never_written, 1, 21, {1, 3});

    for (const kernel_argument& output : {arg::output(0).filled(-1.0), arg::output(0).partly_written()}) {
        node.kernel_arguments[1] = output;
        const outcome allowed = run_checked(topology::from_json(topology(x_node, node).to_json()));
        CHECK(allowed.report.findings.empty());
        CHECK(allowed.report.notices.empty());
        floats expected = doubled();
        expected[8] = output.partial ? 0 : -1;
        CHECK(allowed.outputs.at("mine").read<float>() == expected);
    }
    node.kernel_arguments[0].partial = true;
    check_fails([&] { run_checked(topology(x_node, node)); }, {"argument 0", "only an output can be partial"});
}

TEST_CASE("so are elements written only in part, and those of a launch with no work-items") {
    const data_type type = GENERATE(data_type::f16, data_type::i32, data_type::i64);
    const layout output(type, {2, 3}, {1, 0});
    const outcome result = run_checked(topology(x_node, byte_copy(output, 6, static_cast<int>(size_of(type)))));
    check_entry_is(only(result.report.findings), check_kind::never_written, 1, 0, {0, 0}, 6);
    check_entry_is(only(run_checked(topology(x_node, byte_copy(output, 0, 1))).report.findings),
                   check_kind::never_written, 1, 0, {0, 0}, 6);
    const auto all_but_three = static_cast<int64_t>(3 * size_of(type));
    check_entry_is(only(run_checked(topology(x_node, byte_copy(output, all_but_three, 1))).report.findings),
                   check_kind::never_written, 1, 3, {1, 1}, 3);
}

TEST_CASE("results that follow undefined memory are a finding that names it, unless the output is partial") {
    const auto report = [](int mode, const kernel_argument& output) {
        const custom_gpu_primitive node("mine", {"x"}, {source}, "reads",
                                        {arg::input(0), output, arg::scratch_bytes(4), arg::i32(mode)}, "",
                                        x_node.layout, {15}, {1});
        return run_checked(topology(x_node, node)).report;
    };
    const auto finding = [&](int mode) { return only(report(mode, arg::output(0)).findings); };
    check_entry_is(finding(0), check_kind::follows_undefined, 1, 0, {0, 0}, 15);
    check_contains(finding(0).message, {"undefined contents of argument 1 (y)"});
    check_contains(finding(1).message, {"undefined contents of argument 2 (spare)"});
    check_entry_is(finding(2), check_kind::follows_undefined, 1, 14, {2, 4});
    check_contains(finding(2).message, {"outside argument 0 (x)"});

    const check_report partial = report(2, arg::output(0).partly_written());
    CHECK(partial.findings.empty());
    check_entry_is(only(partial.notices), check_kind::results_differ, 1, 14, {2, 4});
}

TEST_CASE("that is also found where results vary by themselves, and only in the output that follows") {
    const engine own;
    float noise = 0;
    own.register_op({"test.adds", [&](const op_call& call) {
                         int32_t bits = 0;
                         clEnqueueReadBuffer(queue_of(call), static_cast<cl_mem>(call.outputs()[0]), CL_TRUE, 0,
                                             sizeof bits, &bits, 0, nullptr, nullptr);
                         noise += 1000;
                         write_output(call, 0, {std::bit_cast<int32_t>(std::bit_cast<float>(bits) + noise)});
                         write_output(call, 1, {std::bit_cast<int32_t>(noise)});
                     }});
    topology graph;
    graph.add(custom_op("mine", {}, "test.adds", {f32({1}), f32({1})}, {}, data_type::f32));
    network net(own, graph, checked);
    net.execute();
    const check_report report = net.get_check_report();
    CHECK(only(report.findings).kind == check_kind::follows_undefined);
    CHECK(only(report.findings).tensor == "mine");
    CHECK(only(report.notices).kind == check_kind::results_differ);
    CHECK(only(report.notices).tensor == "mine:1");
}

TEST_CASE("the first node to make NaN or an infinity gets a notice") {
    floats values(15, 1);
    values[7] = 0;
    const topology graph(x_node, elementwise("a", {"x"}, "1 / x0"), elementwise("b", {"a"}, "x0 + 1"),
                         elementwise("c", {"b"}, "x0 * 0"), elementwise("d", {"c", "x"}, "x0 + x1"));
    const program_options unfused{.fusion = false, .check = true};
    const check_report report = run_checked(graph, tensor(x_node.layout, values), unfused).report;
    CHECK(report.findings.empty());
    REQUIRE(report.notices.size() == 2);
    check_contains(report.notices[0].message, {"node \"a\"", "infinity", "[1, 2]"});
    check_contains(report.notices[1].message, {"node \"c\"", "NaN", "[1, 2]"});
    check_contains(only(run_checked(graph, tensor(x_node.layout, values)).report.notices).message,
                   {"a + b + c + d", "NaN"});
    values[7] = NAN;
    CHECK(run_checked(graph, tensor(x_node.layout, values), unfused).report.notices.empty());
}

TEST_CASE("a fused kernel's arguments are counted as the user wrote them") {
    custom_gpu_primitive node("mine", {"x"},
                              {"kernel void k(CLGRAFT_OUTPUT, global float* x, int skip) {\n"
                               "    const int i = get_global_id(0);\n"
                               "    if (i != skip) CLGRAFT_STORE(i, x[i]);\n"
                               "    if (i == 0) x[15] = 1;\n}"},
                              "k", {arg::output(0), arg::input(0), arg::i32(4)}, "", x_node.layout, {15}, {1});
    node.store_hook = true;
    const auto findings = [&] {
        const topology graph(x_node, node, data("bias", f32({5}), floats(5, 1)), eltwise("y", {"mine", "bias"}, "sum"));
        return run_checked(graph).report.findings;
    };
    const std::vector<check_entry> found = findings();
    REQUIRE(found.size() == 2);
    check_entry_is(found[0], check_kind::write_past, 1, 15);
    CHECK(found[0].parameter == "x");
    check_entry_is(found[1], check_kind::never_written, 0, 4, {0, 4});
    check_contains(found[1].message, {"mine + y"});
    node.kernel_arguments[0].partial = true;
    check_entry_is(only(findings()), check_kind::write_past, 1, 15);
}

TEST_CASE("elements are counted in the shape that the kernel sees, whatever views follow") {
    reshape before("before", {"x"});
    before.shape = {5, 3};
    reshape after("after", {"mine"});
    after.shape = {15};
    const outcome result = run_checked(topology(x_node, before, faulty("before", {8, 0, 0}), after));
    REQUIRE(result.report.findings.size() == 2);
    check_contains(result.report.findings[0].message, {"changes", "\"before\", f32[5, 3]"});
    check_entry_is(result.report.findings[1], check_kind::never_written, 1, 8, {1, 3});
    CHECK(result.outputs.at("after").read<float>()[9] == doubled()[9]);
}

TEST_CASE("kernels that fold constants are checked, on any number of streams") {
    custom_gpu_primitive folded = faulty("weights", {-1, 1, 15});
    folded.kernel_arguments.back().name.clear();
    custom_gpu_primitive other = faulty("x", {});
    other.id = "other";
    custom_gpu_primitive third = faulty("x", {.skip = 0});
    third.id = "third";
    const topology graph(x_node, data("weights", x_node.layout, x_values), folded, other, third,
                         eltwise("y", {"mine", "other"}, "sum"));
    network net(shared_engine(), graph, {.streams = GENERATE(size_t{1}, size_t{3}), .check = true});
    net.set_input_data("x", tensor(x_node.layout, x_values));
    for (int attempt = 0; attempt < 2; ++attempt) {
        CHECK(net.execute().at("y").get_memory().read<float>()[3] == 4 * x_values[3]);
        const check_report report = net.get_check_report();
        REQUIRE(report.findings.size() == 2);
        check_entry_is(report.findings[0], check_kind::write_past, 1, 15);
        CHECK(report.findings[1].node == "third");
    }
}

TEST_CASE("a checked run uses the parameters that are set, and each has its own report") {
    network net(shared_engine(), topology(x_node, faulty("x", {-1, 0, 2, x_values[2]})), checked);
    check_fails([&] { net.get_check_report(); }, {"no report yet"});
    net.set_input_data("x", tensor(x_node.layout, x_values));
    net.execute();
    CHECK(net.get_check_report().findings.empty());
    net.set_parameter("mine", "value", 9.0);
    net.execute();
    check_entry_is(only(net.get_check_report().findings), check_kind::input_changed, 0, 2, {0, 2});

    const topology graph(x_node, faulty("x", {}));
    check_fails([&] { network(shared_engine(), graph).get_check_report(); }, {"\"check\""});
    check_fails([&] { network(program(shared_engine(), graph, checked), {.profiling = true}); }, {"profiled"});
}

TEST_CASE("host operators are checked, and results that vary are no finding") {
    const engine own;
    std::mt19937 random;
    size_t written = 0;
    own.register_op({"test.random", [&](const op_call& call) {
                         ints values(written);
                         for (int32_t& value : values) value = static_cast<int32_t>(random());
                         write_output(call, 0, values);
                     }});
    const layout described(data_type::u8, {1 << 20});
    const custom_op node("mine", {}, "test.random", {described}, {}, data_type::i32);
    topology graph;
    graph.add(node);
    network net(own, graph, checked);
    const auto report = [&](int64_t words) {
        written = static_cast<size_t>(words);
        net.execute();
        return net.get_check_report();
    };
    const int64_t all = described.count() / 4;
    const check_report correct = report(all);
    CHECK(correct.findings.empty());
    check_contains(only(correct.notices).message, {"differ between runs", "data race"});
    check_entry_is(only(report(all + 1).findings), check_kind::write_past, -1, 4 * all, {}, 4);
    check_entry_is(only(report(all - 1).findings), check_kind::never_written, -1, 4 * all - 4, {4 * all - 4}, 4);
}

TEST_CASE("the launch callback brackets each launch, folded ones too") {
    std::vector<std::string> calls;
    const auto record = [](void* list, const char* node) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(node != nullptr ? node : "end");
    };
    const engine watched(engine_config{.on_launch = record, .launch_user_data = &calls});
    watched.register_op({"test.fail", [](const op_call& /*call*/) { throw std::runtime_error("no"); }});
    const topology graph(x_node, data("w", x_node.layout, x_values), elementwise("folded", {"w"}, "x0 + 1"),
                         elementwise("a", {"x", "folded"}, "x0 + x1"), elementwise("b", {"a"}, "x0 + 1"),
                         host_node("host", {"b"}, "test.fail"));
    network net(watched, graph);
    net.set_input_data("x", tensor(x_node.layout, x_values, watched));
    CHECK_THROWS(net.execute());
    CHECK(calls == std::vector<std::string>{"folded", "end", "a + b", "end", "host", "end"});
}

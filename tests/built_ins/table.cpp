#include "table.hpp"

#include "table_tensors.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <deque>
#include <set>

namespace test {

using namespace clgraft;

namespace {

/// Each is "NODE.NAME=OPTION".
using forced_choices = std::vector<std::string>;

std::string setting(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

/// A case with its data, and the variants of it that are still to run.
struct prepared_case {
    const table_case* source = nullptr;
    /// What the ids of its nodes start with.
    std::string prefix;
    host_tensors inputs;
    host_tensors expected;
    std::map<std::string, guarded_memory> memories;
    std::deque<forced_choices> waiting;
    std::set<std::string> tried;

    std::string input_id(size_t index) const { return fmt::format("{}x{}", prefix, index); }

    std::string node_id(size_t index) const {
        const std::string& own = source->nodes[index].id;
        return prefix + (own.empty() ? fmt::format("node{}", index) : own);
    }

    std::string output_id(size_t index) const {
        return node_id(source->nodes.size() - 1) + (index == 0 ? "" : fmt::format(":{}", index));
    }

    bool is_small() const {
        size_t count = 0;
        for (const host_tensor& item : inputs) count += item.values.size();
        for (const host_tensor& item : expected) count += item.values.size();
        return source->is_small.value_or(count <= 4096);
    }
};

using case_list = std::vector<prepared_case*>;

prepared_case prepare(const table_case& source, size_t position) {
    INFO(source.name);
    prepared_case result;
    result.source = &source;
    result.prefix = fmt::format("{} #{}/", source.name, position);
    std::replace(result.prefix.begin(), result.prefix.end(), '=', ' ');
    for (const input_spec& spec : source.inputs) {
        const size_t index = result.inputs.size();
        result.inputs.push_back(make_values(spec, static_cast<unsigned>(position * 16 + index + 1)));
        if (spec.is_constant) continue;
        const std::vector<std::byte> bytes = encode(result.inputs.back());
        const guarded_memory stored(spec.layout);
        stored.get().write_bytes(bytes.data(), bytes.size());
        result.memories.emplace(result.input_id(index), stored);
    }
    result.expected = source.reference(result.inputs);
    REQUIRE(!result.expected.empty());
    return result;
}

/// What stands for each size of the inputs that are no constants.
using size_map = std::function<expr(int64_t)>;

layout with_sizes(layout described, const size_map& sizes) {
    for (expr& size : described.shape) size = sizes && size.value() > 1 ? sizes(size.value()) : size;
    return described;
}

void add_nodes(topology& graph, const prepared_case& item, const size_map& sizes = {}) {
    std::vector<std::string> before;
    for (size_t i = 0; i < item.inputs.size(); ++i) {
        const input_spec& spec = item.source->inputs[i];
        before.push_back(item.input_id(i));
        if (spec.is_constant) {
            graph.add(data(before.back(), spec.layout, blob(encode(item.inputs[i]))));
        } else {
            graph.add(input_layout(before.back(), with_sizes(spec.layout, sizes)));
        }
    }
    for (size_t i = 0; i < item.source->nodes.size(); ++i) {
        primitive node = item.source->nodes[i];
        node.id = item.node_id(i);
        for (std::string& input : node.input) input.insert(0, item.prefix);
        if (node.input.empty()) node.input = before;
        graph.add(node);
        before = {node.id};
    }
}

topology topology_of(const case_list& batch) {
    topology graph;
    std::vector<std::string> outputs;
    for (const prepared_case* item : batch) {
        add_nodes(graph, *item);
        for (size_t i = 0; i < item->expected.size(); ++i) outputs.push_back(item->output_id(i));
    }
    graph.set_outputs(outputs);
    return graph;
}

void set_inputs(network& net, const case_list& batch) {
    for (const prepared_case* item : batch) {
        for (const auto& [id, stored] : item->memories) net.set_input_data(id, stored.get());
    }
}

/// Runs once, and compares. `label` says what kind of run this is.
void check_results(network& net, const case_list& batch, const std::string& label) {
    std::map<std::string, guarded_memory> outputs;
    for (const prepared_case* item : batch) {
        for (size_t i = 0; i < item->expected.size(); ++i) {
            const std::string id = item->output_id(i);
            net.set_output_memory(id, outputs.emplace(id, net.get_output_layout(id)).first->second.get());
        }
    }
    net.enqueue().wait();
    for (const prepared_case* item : batch) {
        for (size_t i = 0; i < item->expected.size(); ++i) {
            const guarded_memory& result = outputs.at(item->output_id(i));
            std::string fault = compare(result.get(), item->expected[i], item->source->allowed);
            if (!result.guards_are_intact()) fault += "; a guard region was written";
            INFO(fmt::format("{}, {}, forcing {}", item->output_id(i), label, item->waiting.front()));
            INFO(fault);
            CHECK(fault.empty());
        }
    }
}

/// The same as a checked run, in which a built-in has no finding and gives the same results at each launch.
void check_checked(const case_list& batch, program_options options, const std::string& label) {
    options.check = true;
    network net(shared_engine(), topology_of(batch), options);
    set_inputs(net, batch);
    check_results(net, batch, label + ", checked");
    const check_report report = net.get_check_report();
    for (const check_entry& finding : report.findings) FAIL_CHECK(label << ": " << finding.message);
    for (const check_entry& notice : report.notices) {
        if (notice.kind != check_kind::not_finite) FAIL_CHECK(label << ": " << notice.message);
    }
}

/// Queues each option that the plan lists and that has not been tried, with the forced choices that led to it.
void find_variants(prepared_case& item, const nlohmann::json& choices) {
    const forced_choices current = item.waiting.front();
    // The steps of a decomposition have cases of their own.
    if (!current.empty() && current.back().ends_with("=decomposed")) return;
    forced_choices leading;
    for (const nlohmann::json& choice : choices) {
        const auto node = choice.at("node").get<std::string>();
        if (!node.starts_with(item.prefix)) continue;
        const std::string key = fmt::format("{}.{}=", node, choice.at("name").get<std::string>());
        const std::string chosen = key + choice.at("chosen").get<std::string>();
        item.tried.insert(chosen);
        nlohmann::json options = choice.at("options");
        // A plan lists this one only when it is selected.
        if (choice.at("name") == "form" && item.is_small()) options.push_back("decomposed");
        for (const nlohmann::json& option : options) {
            if (!item.tried.insert(key + option.get<std::string>()).second) continue;
            item.waiting.emplace_back(leading).push_back(key + option.get<std::string>());
        }
        if (std::find(current.begin(), current.end(), chosen) != current.end()) leading.push_back(chosen);
    }
}

/// Each round takes the next variant of every case that has one.
void check_variants(case_list batch, kernel_style style, bool only_compile) {
    for (prepared_case* item : batch) {
        item->waiting.emplace_back();
        item->tried.clear();
    }
    while (!batch.empty()) {
        program_options options{.buffer_reuse = !checks_accesses(shared_engine()), .kernel_style = style};
        for (const prepared_case* item : batch)
            options.choices.insert(options.choices.end(), item->waiting.front().begin(), item->waiting.front().end());
        network net(shared_engine(), topology_of(batch), options);
        set_inputs(net, batch);
        net.prepare();
        const std::string label = style == kernel_style::cpu ? "CPU style" : "GPU style";
        if (!only_compile) check_results(net, batch, label);
        if (!only_compile && !checks_accesses(shared_engine())) check_checked(batch, options, label);
        const nlohmann::json plan = nlohmann::json::parse(net.describe_plan(plan_format::json));
        for (prepared_case* item : batch) {
            find_variants(*item, plan.at("choices"));
            item->waiting.pop_front();
        }
        std::erase_if(batch, [](const prepared_case* item) { return item->waiting.empty(); });
    }
}

/// Other sizes that the case also takes, by its own. Each that can grows by one or more, or doubles.
std::map<int64_t, int64_t> other_sizes(const prepared_case& item) {
    std::map<int64_t, int64_t> others;
    for (const auto& input : item.memories) {
        for (const int64_t size : input.second.get().get_layout().dims()) others[size] = size;
    }
    const auto is_sound = [&] {
        topology graph;
        add_nodes(graph, item, [&](int64_t size) { return others.at(size); });
        return std::ranges::all_of(infer(graph), [](const node_info& node) { return node.problem.empty(); });
    };
    for (auto& [own, other] : others) {
        for (const int64_t tried : {own + 2, 2 * own, own}) {
            other = tried;
            if (is_sound()) break;
        }
    }
    return others;
}

/// With names for its sizes, a case is planned for other sizes first, and then run at its own. Inference must give
/// those from the names.
void check_resized(prepared_case& item, kernel_style style) {
    topology graph;
    add_nodes(graph, item, [](int64_t size) { return fmt::format("n{}", size); });
    const std::map<int64_t, int64_t> others = other_sizes(item);
    std::map<std::string, int64_t> dimensions;
    for (const auto& sizes : others) dimensions[fmt::format("n{}", sizes.first)] = sizes.first;
    INFO(item.prefix);
    const node_info last = infer(graph).back();
    CHECK(last.problem.empty());
    for (size_t i = 0; i < item.expected.size() && last.outputs.at(i).source == shape_source::given; ++i) {
        for (size_t axis = 0; axis < last.outputs[i].rank(); ++axis) {
            const expr& size = last.outputs[i].shape[axis];
            if (size != expr("?")) CHECK(evaluate_expression(size, dimensions) == item.expected[i].shape.at(axis));
        }
    }
    network net(shared_engine(), graph, {.kernel_style = style});
    for (const auto& [id, stored] : item.memories) {
        const layout other = with_sizes(stored.get().get_layout(), [&](int64_t size) { return others.at(size); });
        net.set_input_data(id, memory::allocate(shared_engine(), other));
    }
    net.prepare();
    set_inputs(net, {&item});
    item.waiting.emplace_back();
    check_results(net, {&item}, "resized");
    item.waiting.clear();
}

/// The lowered topology, saved and loaded, must give the same bits. Its kernels compile one by one, as a user's do, so
/// by default this takes one case for each kind of node: the one with the most results.
void check_lowered(const case_list& all) {
    std::map<std::string, prepared_case*> by_kind;
    for (prepared_case* item : all) {
        prepared_case*& best = by_kind[item->source->nodes.front().kind];
        if (best == nullptr || item->expected.front().values.size() > best->expected.front().values.size()) best = item;
    }
    case_list batch = all;
    if (setting("CLGRAFT_LOWERED_CASES") != "all")
        std::erase_if(batch, [&](prepared_case* item) { return item != by_kind[item->source->nodes.front().kind]; });
    if (batch.empty()) return;
    named_memories inputs;
    for (const prepared_case* item : batch) {
        for (const auto& [id, stored] : item->memories) inputs.emplace(id, stored.get());
    }
    check_round_trip(topology_of(batch), inputs);
}

} // namespace

topology check_round_trip(const topology& graph, const named_memories& inputs, const program_options& options,
                          const engine& owner) {
    const program compiled(owner, graph, options);
    network original(compiled);
    const named_memories expected = run(original, compiled.outputs(), inputs, owner);
    const scratch_folder folder;
    original.lowered().save(folder.path("lowered.json"));
    topology lowered = topology::load(folder.path("lowered.json"));
    for (const any_primitive& node : lowered.nodes()) {
        const std::set<std::string> allowed{"input_layout", "data", "custom_op", "reshape", "permute"};
        if (const auto* generic = std::get_if<primitive>(&node)) CHECK(allowed.contains(generic->kind));
    }
    const program reloaded(owner, lowered, {.buffer_reuse = options.buffer_reuse});
    REQUIRE(reloaded.outputs() == compiled.outputs());
    network again(reloaded);
    for (const auto& [name, actual] : run(again, reloaded.outputs(), inputs, owner)) {
        INFO(name + ", lowered");
        CHECK(to_string(actual.get_layout()) == to_string(expected.at(name).get_layout()));
        CHECK(actual.read_bytes() == expected.at(name).read_bytes());
    }
    return lowered;
}

void check_cases(const std::vector<table_case>& cases) {
    const std::string large = setting("CLGRAFT_LARGE_CASES");
    const bool samples = !setting("CLGRAFT_SAMPLE_CASES").empty();
    const bool only_gpu = setting("CLGRAFT_CASE_STYLE") == "gpu";
    std::deque<prepared_case> prepared;
    case_list to_run;
    case_list to_compile;
    for (size_t i = 0; i < cases.size(); ++i) {
        if (cases[i].name.find(setting("CLGRAFT_CASE")) == std::string::npos || (samples && i % 5 != 0)) continue;
        const auto has_doubles = [](const input_spec& spec) { return spec.layout.data_type == data_type::f64; };
        if (!shared_engine().device().supports_f64 && std::ranges::any_of(cases[i].inputs, has_doubles)) continue;
        prepared_case& item = prepared.emplace_back(prepare(cases[i], i));
        if (large.empty() || item.is_small()) {
            to_run.push_back(&item);
        } else if (large == "compile") {
            to_compile.push_back(&item);
        }
    }
    try {
        for (const kernel_style style : {kernel_style::cpu, kernel_style::gpu}) {
            if (style == kernel_style::cpu && (only_gpu || shared_engine().device().backend == backend::cuda)) continue;
            check_variants(to_run, style, false);
            check_variants(to_compile, style, true);
        }
        if (checks_accesses(shared_engine()) || samples || only_gpu) return;
        check_lowered(to_run);
        const bool takes_turns = shared_engine().device().backend != backend::cuda;
        for (size_t i = 0; i < to_run.size(); ++i) {
            if (to_run[i]->is_small())
                check_resized(*to_run[i], takes_turns && i % 2 == 0 ? kernel_style::cpu : kernel_style::gpu);
        }
    } catch (const error& failure) {
        FAIL(failure.what() << '\n' << failure.build_log());
    }
}

} // namespace test

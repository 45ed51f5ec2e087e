// ONNX's own node cases, from the folder $CLGRAFT_ONNX_NODE_CASES.
#include "tensors.hpp"

#include <fmt/format.h>
#include <onnx_schema.pb.h>

#include <set>
#include <sstream>

using namespace clgraft;

namespace {

namespace fs = std::filesystem;
namespace schema = clgraft::onnx_schema;

// The tolerances of ONNX's own runner.
constexpr double atol = 1e-7;
constexpr double rtol = 1e-3;
// It allows this for all of bf16. Only attention needs it, whose expected values were rounded after each step.
constexpr double bf16_rtol = 0x1p-6;

const std::map<int, data_type> types{
    {1, data_type::f32},  {2, data_type::u8},   {3, data_type::i8},      {4, data_type::u16},  {5, data_type::i16},
    {6, data_type::i32},  {7, data_type::i64},  {9, data_type::boolean}, {10, data_type::f16}, {11, data_type::f64},
    {12, data_type::u32}, {13, data_type::u64}, {16, data_type::bf16}};

/// The names in the first column of the manual's table, so that the manual is tested too.
const std::set<std::string>& documented_operators() {
    static const std::set<std::string> names = [] {
        const std::string page = test::read_text(test::source_path("docs/onnx-operators.md"));
        std::istringstream lines(page.substr(page.find("## Operators")));
        std::set<std::string> found;
        std::string line;
        for (std::getline(lines, line); std::getline(lines, line) && !line.starts_with("## ");) {
            if (!line.starts_with("| `")) continue;
            std::istringstream cell(line.substr(0, line.find('|', 1)));
            for (std::string between, name; std::getline(cell, between, '`') && std::getline(cell, name, '`');)
                found.insert(name);
        }
        return found;
    }();
    return names;
}

template <class Message>
Message parse(const fs::path& file) {
    Message message;
    if (!message.ParseFromString(test::read_text(file))) FAIL("cannot parse " << file);
    return message;
}

test::values read_tensor(const fs::path& file) {
    const auto tensor = parse<schema::TensorProto>(file);
    const layout described(types.at(tensor.data_type()), std::vector(tensor.dims().begin(), tensor.dims().end()));
    const auto& floats = tensor.float_data();
    const auto& words = tensor.int32_data();
    if (!floats.empty()) return {described, blob::copy_of(floats.data(), described.bytes())};
    if (!tensor.int64_data().empty()) return {described, blob::copy_of(tensor.int64_data().data(), described.bytes())};
    if (words.empty()) return {described, blob::copy_of(tensor.raw_data())};
    if (described.data_type == data_type::f16)
        return {described, blob::copy_of(std::vector<uint16_t>(words.begin(), words.end()))};
    return test::values::of(described.data_type, described.shape, std::vector(words.begin(), words.end()));
}

struct standard_case {
    std::string name;
    fs::path folder;
    schema::GraphProto graph;

    bool is_in_scope() const {
        const auto has_our_type = [](const schema::ValueInfoProto& value) {
            return types.contains(value.type().tensor_type().elem_type());
        };
        return std::all_of(graph.input().begin(), graph.input().end(), has_our_type) &&
               std::all_of(graph.output().begin(), graph.output().end(), has_our_type);
    }

    /// The first operator that the manual does not list, or an empty name.
    std::string missing_operator() const {
        for (const schema::NodeProto& node : graph.node()) {
            if (!node.domain().empty() || !documented_operators().contains(node.op_type())) return node.op_type();
        }
        return {};
    }

    test::values tensor(std::string_view role, int index) const {
        return read_tensor(folder / "test_data_set_0" / fmt::format("{}_{}.pb", role, index));
    }
};

std::vector<standard_case> cases_in(const fs::path& root) {
    std::vector<standard_case> cases;
    for (const fs::path& folder : std::set<fs::path>(fs::directory_iterator(root), {})) {
        standard_case item{folder.filename(), folder, parse<schema::ModelProto>(folder / "model.onnx").graph()};
        if (item.is_in_scope()) cases.push_back(std::move(item));
    }
    return cases;
}

/// Runs the cases as one topology, so that their kernels compile together. Each goes through JSON on its way.
test::named_memories run_together(std::span<const standard_case> cases) {
    topology all;
    test::named_memories inputs;
    std::vector<std::string> outputs;
    for (const standard_case& item : cases) {
        const std::string prefix = item.name + "/";
        for (any_primitive& node : topology::from_json(topology::load(item.folder / "model.onnx").to_json()).nodes()) {
            auto& renamed = std::get<primitive>(node);
            renamed.id.insert(0, prefix);
            for (std::string& source : renamed.input) source.insert(0, prefix);
            all.add(renamed);
        }
        for (int i = 0; i < item.graph.input_size(); ++i)
            inputs.emplace(prefix + item.graph.input(i).name(), item.tensor("input", i).on_device());
        for (const auto& output : item.graph.output()) outputs.push_back(prefix + output.name());
    }
    all.set_outputs(outputs);
    return test::run(all, inputs);
}

/// Checks every result, and gives the message for each case that is refused.
std::map<std::string, std::string> check_cases(std::span<const standard_case> cases) {
    test::named_memories results;
    try {
        results = run_together(cases);
    } catch (const error& failure) {
        if (cases.size() == 1) return {{cases[0].name, failure.what()}};
        auto refused = check_cases(cases.first(cases.size() / 2));
        refused.merge(check_cases(cases.subspan(cases.size() / 2)));
        return refused;
    }
    for (const standard_case& item : cases) {
        for (int i = 0; i < item.graph.output_size(); ++i) {
            const std::string name = item.name + "/" + item.graph.output(i).name();
            INFO(name);
            // These expect NumPy's own random numbers.
            if (item.name.starts_with("test_bernoulli")) continue;
            const bool is_rough = item.name.starts_with("test_attention") && item.name.ends_with("_bf16");
            test::check_values(test::values::of(results.at(name)), item.tensor("output", i), atol,
                               is_rough ? bf16_rtol : rtol);
        }
    }
    return {};
}

std::map<std::string, std::string> check_in_batches(std::span<const standard_case> cases) {
    constexpr size_t batch = 48;
    std::map<std::string, std::string> refused;
    for (size_t first = 0; first < cases.size(); first += batch)
        refused.merge(check_cases(cases.subspan(first, std::min(batch, cases.size() - first))));
    return refused;
}

std::map<std::string, std::string> listed_reasons() {
    std::map<std::string, std::string> reasons;
    std::istringstream lines(test::read_text(test::source_path("tests/onnx_nodes/refused.txt")));
    for (std::string line; std::getline(lines, line);) {
        if (!line.starts_with('#')) reasons[line.substr(0, line.find(": "))] = line.substr(line.find(": ") + 2);
    }
    return reasons;
}

} // namespace

TEST_CASE("the manual lists 183 operators, and each but those with bodies is a kind") {
    CHECK(documented_operators().size() == 183);
    for (const std::string& type : documented_operators()) {
        if (type == "If" || type == "Loop" || type == "Scan") continue;
        const primitive bare{{"node"}, "onnx." + type, {}};
        test::check_fails([&] { topology().add(bare); }, {"opset"}, status::attribute_not_set);
    }
}

TEST_CASE("each of ONNX's node cases passes, or is refused for its listed reason") {
    const char* folder = std::getenv("CLGRAFT_ONNX_NODE_CASES");
    if (folder == nullptr) return test::skip("set CLGRAFT_ONNX_NODE_CASES to what scripts/onnx-node-cases prints");
    std::vector<standard_case> cases = cases_in(folder);
    CHECK(cases.size() == 1956);
    const std::map<std::string, std::string> reasons = listed_reasons();
    const auto key_of = [](const standard_case& item) {
        return item.missing_operator().empty() ? item.name : item.missing_operator();
    };
    const auto listed = std::stable_partition(
        cases.begin(), cases.end(), [&](const standard_case& item) { return !reasons.contains(key_of(item)); });
    CHECK(listed - cases.begin() == 1843);
    std::set<std::string> used;
    for (const auto& [name, message] : check_in_batches({cases.begin(), listed})) FAIL_CHECK(name << ": " << message);
    for (const standard_case& item : std::span(listed, cases.end())) {
        INFO(item.name);
        test::check_contains(check_cases({&item, 1})[item.name], {reasons.at(*used.insert(key_of(item)).first)});
    }
    CHECK(used.size() == reasons.size());
}

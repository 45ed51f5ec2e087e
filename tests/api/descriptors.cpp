// Descriptors through the C DTOs and JSON. No device is needed.
#include "support.hpp"

using namespace clgraft;
using namespace test;

namespace {

custom_gpu_primitive kernel_with_every_field() {
    custom_gpu_primitive full(
        "id: \"é\"", {"a", "b:1"}, {"line 1", "", "line 3"}, "entry",
        {arg::input(1).reinterpreted(), arg::output(0).filled(-HUGE_VAL), arg::output(1).filled(INT64_MAX),
         arg::scratch_bytes("4 * N"), arg::local_bytes(64), arg::f32(0.1).named("rate"), arg::i32(-7), arg::u32("N"),
         arg::i64(INT64_MIN), arg::u64(9), arg::output(2).starting_as(0).partly_written(), arg::fault("bad {}")},
        "-DX=1", {data_type::f16, {"N", 3, 4, 5}, format::yxfb, {{0, 0, 1, 2}, {0, 1, 0, 0}}}, {"N", 2}, {1, 2});
    full.kernel_arguments[1].guessed = "advice";
    full.device = "gpu:1";
    full.kernel_files = {"a b.cl"};
    full.include_dirs = {"one", "two"};
    full.extra_output_layouts = {layout::like(1, data_type::i64), {data_type::boolean, {}}};
    full.input_layouts = {layout::unshaped(data_type::u8, {1, 0}), layout::like(1)};
    full.defines = {{"A", "1.5f"}, {"B(x)", "x + 1"}, {"C", "N / 2", true}};
    full.attributes = {{"axis", -1}};
    full.store_hook = true;
    full.shape_inputs = 1;
    full.cuda_code = {"cuda"};
    full.cuda_files = {"k.cu"};
    full.cuda_entry_point = "cuda_entry";
    full.cuda_build_options = "--use_fast_math";
    full.tunables = {{"T", {4, -1}}};
    full.constraints = {"T < N"};
    full.variants = {{"bare"},
                     {"full",
                      "N > 1",
                      "fast",
                      "cuda_fast",
                      {"code"},
                      {"f.cl"},
                      {"cuda"},
                      {"f.cu"},
                      "-DA",
                      "-DB",
                      {arg::output(0).starting_as(1)},
                      {"N"},
                      {"U"},
                      {{"A", "2"}},
                      {{"U", {8}}},
                      {"U > T"}}};
    return full;
}

topology with_node(const std::string& node) {
    return topology::from_json(R"({"version": 1, "nodes": [)" + node + "]}");
}

custom_gpu_primitive kernel_taking(std::vector<kernel_argument> arguments) {
    return {"k", {"a", "b"}, {}, "", std::move(arguments), "", layout::like(0)};
}

std::string json_of(const custom_gpu_primitive& kernel) {
    topology graph;
    graph.add(kernel);
    return graph.to_json();
}

/// Counts how often each byte of a C struct is named by a list of fields.
template <class Dto>
struct byte_uses {
    std::vector<int> uses = std::vector<int>(sizeof(Dto));

    template <class Value>
    void add(Value Dto::*member) {
        const Dto dto{};
        const auto first = reinterpret_cast<const char*>(&(dto.*member)) - reinterpret_cast<const char*>(&dto);
        // NOLINTNEXTLINE(bugprone-sizeof-expression): a member may be a pointer.
        for (int& count : std::span(uses).subspan(first, sizeof(Value))) ++count;
    }

    void operator()(detail::field_key /*key*/, const auto& /*member*/, auto... in_c) { (add(in_c), ...); }

    void check_once_with(auto... others) {
        (add(others), ...);
        CHECK(uses == std::vector<int>(sizeof(Dto), 1));
    }
};

} // namespace

TEST_CASE("the nine-argument constructor has clDNN's members and defaults") {
    const custom_gpu_primitive made("id", {"in"}, {"code"}, "entry",
                                    {{argument_kind::input, 0}, {argument_kind::output, 0}}, "-DX", f32({2, 3}));
    CHECK(made.id == "id");
    CHECK(made.input == std::vector<primitive_id>{"in"});
    CHECK(made.kernels_code == std::vector<std::string>{"code"});
    CHECK(made.kernel_entry_point == "entry");
    CHECK(made.kernel_arguments == std::vector{arg::input(0), arg::output(0)});
    CHECK(made.build_options == "-DX");
    CHECK(made.output_layout == f32({2, 3}));
    CHECK(made.gws.empty());
    CHECK(made.lws.empty());
    const std::vector<size_t> sizes{6, 0};
    CHECK(custom_gpu_primitive("", {}, {}, "", {}, "", {}, sizes, sizes).lws == expr_list{6, 0});
}

TEST_CASE("a kernel survives its DTO, which does not point into the original") {
    dto_storage storage;
    auto original = std::make_unique<custom_gpu_primitive>(kernel_with_every_field());
    const clgraft_custom_gpu_primitive* dto = to_dto(*original, storage);
    *original = {};
    original.reset();
    CHECK(from_dto(dto) == kernel_with_every_field());
    CHECK(std::string(dto->gws[0].text) == "N");
    CHECK(dto->output_count == 3);
}

TEST_CASE("every kind of node survives the library and JSON") {
    elementwise snippet("e", {"x", "d"}, "a * b + c // note\n", data_type::i32, {{"c", 0.1}});
    snippet.input_names = {"a", "b"};
    topology graph(kernel_with_every_field(), input_layout("x", {data_type::i8, {"N", 2}, {1, 0}}),
                   data("d", f32({2, 2}), floats{0.1F, -HUGE_VALF, 1e-40F, -0.0F}),
                   data("big", {data_type::i64, {2}}, std::vector<int64_t>{INT64_MAX, INT64_MIN}),
                   data("h", {data_type::f16, {1}}, std::vector{half(0.333)}), snippet, gelu("g", "x", "tanh"),
                   reorder("r", "x", layout::unshaped(data_type::f16, format::byxf)),
                   activation("a", "x", "clip", {{"low", -HUGE_VAL}}), eltwise("s", {"x", "x"}, "sum"));
    graph.set_outputs({"g", "s"});
    graph.set_defaults({data_type::f32, data_type::f16, data_type::u8});
    CHECK(std::get<custom_gpu_primitive>(graph.nodes().front()) == kernel_with_every_field());
    CHECK(unpack<elementwise>(std::get<primitive>(graph.nodes().at(5))).parameters == snippet.parameters);

    const topology again = topology::from_json(graph.to_json());
    CHECK(again.nodes() == graph.nodes());
    CHECK(again.to_json() == graph.to_json());
    check_contains(again.to_json(), {R"("outputs": ["g","s"])", R"("io_data_type":"u8")"});
}

TEST_CASE("the lists of fields name each member of the C structs once") {
    const custom_gpu_primitive kernel = kernel_with_every_field();
    using c = clgraft_custom_gpu_primitive;
    byte_uses<c> of_kernel;
    custom_gpu_primitive::fields(kernel, of_kernel);
    of_kernel.check_once_with(&c::struct_size, &c::id, &c::inputs, &c::input_count, &c::device);

    byte_uses<clgraft_kernel_variant> of_variant;
    kernel_variant::fields(kernel.variants[0], of_variant);
    of_variant.check_once_with(&clgraft_kernel_variant::struct_size);

    byte_uses<clgraft_kernel_argument> of_argument;
    kernel_argument::value_fields(kernel.kernel_arguments[0], of_argument);
    kernel_argument::fields(kernel.kernel_arguments[0], of_argument);
    of_argument.check_once_with(&clgraft_kernel_argument::struct_size);
}

TEST_CASE("JSON has the required keys of a kernel, and no defaults") {
    custom_gpu_primitive kernel = kernel_taking({});
    kernel.variants = {{""}};
    check_contains(json_of(kernel),
                   {R"({"id":"k","type":"custom_gpu_primitive","inputs":["a","b"],"kernel_arguments":[],)"
                    R"("output_layouts":[{"like":0}],"variants":[{"name":""}]})"});

    const auto lacks = [](const std::string& keys, const std::string& words) {
        check_fails([&] { with_node(R"({"id": "k", "type": "custom_gpu_primitive", )" + keys + "}"); }, {words},
                    status::attribute_not_set);
    };
    lacks(R"("output_layouts": [{}])", R"("kernel_arguments" is missing)");
    lacks(R"("kernel_arguments": [])", R"("output_layouts" is missing)");
    lacks(R"("kernel_arguments": [], "output_layouts": [])", "at least one output layout");
    lacks(R"("kernel_arguments": [], "output_layouts": [{}], "variants": [{}])", R"("name" is missing)");
}

TEST_CASE("a kernel's paths, and no other strings, are relative to the topology's folder") {
    custom_gpu_primitive expected = kernel_with_every_field();
    expected.kernel_files = {"/base/a b.cl"};
    expected.cuda_files = {"/base/k.cu"};
    expected.include_dirs = {"/base/one", "/base/two", "/base"};
    expected.variants[1].kernel_files = {"/base/f.cl"};
    expected.variants[1].cuda_files = {"/base/f.cu"};
    const topology read = topology::from_json(json_of(kernel_with_every_field()), "/base");
    CHECK(std::get<custom_gpu_primitive>(read.nodes().front()) == expected);
}

TEST_CASE("an output that starts as input 0 differs from one that starts as none") {
    const custom_gpu_primitive kernel =
        kernel_taking({arg::output(0).starting_as(0), arg::output(0).starting_as(1), arg::output(0)});
    dto_storage storage;
    const clgraft_custom_gpu_primitive* dto = to_dto(kernel, storage);
    CHECK(dto->kernel_arguments[0].from_input_plus_one == 1);
    CHECK(dto->kernel_arguments[1].from_input_plus_one == 2);
    CHECK(dto->kernel_arguments[2].from_input_plus_one == 0);
    CHECK(from_dto(dto) == kernel);

    const std::string text = json_of(kernel);
    check_contains(text, {R"([{"output":0,"from_input":0},{"output":0,"from_input":1},{"output":0}])"});
    CHECK(std::get<custom_gpu_primitive>(topology::from_json(text).nodes().front()) == kernel);

    check_fails([&] { to_dto(kernel_taking({arg::output(0).starting_as(SIZE_MAX)}), storage); }, {"out of range"});
}

TEST_CASE("an argument from before from_input starts as no input") {
    dto_storage storage;
    clgraft_custom_gpu_primitive dto = *to_dto(kernel_taking({arg::output(0).starting_as(1)}), storage);
    clgraft_kernel_argument shorter = *dto.kernel_arguments;
    shorter.struct_size = offsetof(clgraft_kernel_argument, from_input_plus_one);
    dto.kernel_arguments = &shorter;
    const topology graph;
    REQUIRE(clgraft_topology_add_kernel(graph.get(), &dto) == CLGRAFT_STATUS_OK);
    CHECK(std::get<custom_gpu_primitive>(graph.nodes().front()) == kernel_taking({arg::output(0)}));
}

TEST_CASE("a shorter or longer DTO is read by its size") {
    dto_storage storage;
    struct {
        clgraft_custom_gpu_primitive known;
        int64_t future;
    } longer{*to_dto(kernel_with_every_field(), storage), 0};
    const topology graph;

    longer.known.struct_size = offsetof(clgraft_custom_gpu_primitive, device);
    REQUIRE(clgraft_topology_add_kernel(graph.get(), &longer.known) == CLGRAFT_STATUS_OK);
    CHECK(std::get<custom_gpu_primitive>(graph.nodes().back()).defines.empty());
    CHECK(std::get<custom_gpu_primitive>(graph.nodes().back()).lws == expr_list{1, 2});

    longer.known.id = "second";
    longer.known.struct_size = sizeof longer;
    longer.future = 1;
    CHECK(clgraft_topology_add_kernel(graph.get(), &longer.known) == CLGRAFT_STATUS_UNSUPPORTED);
    longer.future = 0;
    CHECK(clgraft_topology_add_kernel(graph.get(), &longer.known) == CLGRAFT_STATUS_OK);
    longer.known.struct_size = 0;
    CHECK(clgraft_topology_add_kernel(graph.get(), &longer.known) == CLGRAFT_STATUS_INVALID_VALUE);
    check_contains(clgraft_last_error()->message, {"struct_size"});
    CHECK(graph.nodes().size() == 2);
}

TEST_CASE("null arguments to the C API are errors") {
    clgraft_topology* graph = nullptr;
    CHECK(clgraft_topology_create(nullptr) == CLGRAFT_STATUS_INVALID_VALUE);
    CHECK(clgraft_topology_load(nullptr, &graph) == CLGRAFT_STATUS_INVALID_VALUE);
    CHECK(graph == nullptr);
    CHECK(clgraft_topology_add(topology().get(), nullptr) == CLGRAFT_STATUS_INVALID_VALUE);
    CHECK(clgraft_topology_set_outputs(topology().get(), nullptr, 2) == CLGRAFT_STATUS_INVALID_VALUE);
    CHECK(clgraft_network_execute(nullptr, nullptr, 0, nullptr) == CLGRAFT_STATUS_INVALID_VALUE);
    check_contains(clgraft_last_error()->message, {"network", "null"});
    clgraft_network_release(nullptr);
}

TEST_CASE("attributes that are unknown or of the wrong type are refused") {
    topology graph;
    check_fails(
        [&] {
            graph.add(primitive{{"g", {"x"}}, "gelu", {{"aproximate", "tanh"}}});
        },
        {"\"g\"", "aproximate", "approximate"});
    check_fails(
        [&] {
            graph.add(primitive{{"g", {"x"}}, "gelu", {{"approximate", int64_t{1}}}});
        },
        {"text", "integer"});
    check_fails([&] { graph.add(primitive{{"g", {"x"}}, "jelu", {}}); }, {"jelu", "gelu"});
    check_fails([&] { graph.add(primitive{{"g", {"x", "y"}}, "gelu", {}}); }, {"1", "2"});
    check_fails([&] { graph.add(gelu("g", "x", "fast")); }, {"fast", "tanh"});
    check_fails([&] { graph.add(activation("a", "x", "elu", {{"beta", 1}})); }, {"beta", "alpha"});
    check_fails([&] { graph.add(data("d", f32({3}), floats{1, 2})); }, {"12", "8"});
    check_fails([&] { graph.add(gelu("", "x")); }, {"no id"}, status::attribute_not_set);
    CHECK(graph.nodes().empty());
    graph.add(gelu("g", "x"));
    check_fails([&] { graph.add(gelu("g", "y")); }, {"\"g\"", "same id"});
}

TEST_CASE("mistakes in JSON name their place") {
    const auto fails = [](const std::string& node, const std::vector<std::string>& words) {
        check_fails([&] { with_node(node); }, words);
    };
    const std::string kernel = R"({"id": "k", "type": "custom_gpu_primitive", "output_layouts": [{"like": 0}], )";
    fails(kernel + R"("kernel_arguments": [], "lsw": [2]})", {"\"k\"", "lsw", "lws"});
    fails(kernel + R"("kernel_argumnets": []})", {"kernel_argumnets"});
    fails(kernel + R"("kernel_arguments": [{"input": 0, "output": 0}]})", {"item 0", "exactly one"});
    fails(kernel + R"("kernel_arguments": [{"i32": 1.5}]})", {"i32", "1.5"});
    fails(kernel + R"("kernel_arguments": [{"input": -1}]})", {"input", "-1"});
    fails(kernel + R"("kernel_arguments": [{"output": 0, "from_input": -1}]})", {"from_input", "-1"});
    fails(kernel + R"("kernel_arguments": [], "gws": [18446744073709551615]})", {"gws", "64 bits"});
    fails(kernel + R"("kernel_arguments": [], "gws": [1], "gws": [2]})", {"gws", "twice"});
    fails(R"({"id": "x", "type": "input_layout", "layout": {"data_type": "float", "shape": [1]}})",
          {"\"x\"", "float", "f32"});
    fails(R"({"id": "x", "type": "input_layout", "layout": {"shap": [1]}})", {"layout", "shap"});
    fails(R"({"id": "d", "type": "data", "values": [[1, 2], [3]]})", {"\"d\"", "differ"});
    fails(R"({"id": "d", "type": "data", "values": [[1, 2, 3], [4, 5, 6]], "layout": {"shape": [3, 2]}})",
          {"[3, 2]", "[2, 3]"});
    fails(R"({"id": "d", "type": "data", "values": [300], "layout": {"data_type": "u8"}})", {"u8", "300"});
    fails(R"({"id": "g", "type": "gelu",})", {"line 1", "JSON"});
    fails(std::string(1000, '[') + std::string(1000, ']'), {"nested"});
    check_fails([] { topology::from_json(R"({"version": 2, "nodes": []})"); }, {"version 2"}, status::unsupported);
}

TEST_CASE("JSON is read as people type it") {
    const topology typed = topology::from_json(
        "\xef\xbb\xbf{\"version\": 1.0, // a note\r\n\"nodes\": [{\"id\": \"d\", \"type\": \"data\",\r\n"
        "\"values\": [1, 2.5, \"inf\", 4], \"layout\": {\"shape\": [2.0, \"2\"], \"order\": \"YXFB\"}}]}\r\n");
    const auto read = unpack<data>(std::get<primitive>(typed.nodes().front()));
    CHECK(read.values == blob::copy_of(floats{1, 2.5, HUGE_VALF, 4}));
    CHECK(read.layout.order == axis_order(format::yxfb));
}

TEST_CASE("the reference page of the primitives is up to date") {
    INFO("update it with: scripts/run primitives > docs/primitives.md");
    CHECK(read_text(source_path("docs/primitives.md")) == describe_primitives());
}

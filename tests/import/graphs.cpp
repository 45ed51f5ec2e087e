#include "model_builder.hpp"

using namespace clgraft;
using namespace test;
namespace fs = std::filesystem;

namespace {

/// y = x + w, where w is in another file.
model_builder with_external_data(const std::map<std::string, std::string>& entries) {
    model_builder model;
    schema::TensorProto& weights = model.initializer("w", {3}, {});
    weights.clear_raw_data();
    weights.set_data_location(schema::TensorProto::EXTERNAL);
    for (const auto& [key, value] : entries) {
        auto& entry = *weights.add_external_data();
        entry.set_key(key);
        entry.set_value(value);
    }
    model.output(model.op("Add", {model.input("x", {3}), "w"}));
    return model;
}

schema::FunctionProto& add_function(model_builder& model, const std::string& name, const names& inputs,
                                    const names& outputs) {
    schema::FunctionProto& added = *model.proto.add_functions();
    added.set_domain("my");
    added.set_name(name);
    for (const std::string& item : inputs) added.add_input(item);
    for (const std::string& item : outputs) added.add_output(item);
    return added;
}

} // namespace

TEST_CASE("inputs and outputs keep their names, whichever output of a node they are") {
    model_builder model;
    const std::string x = model.input("in put:0", {2, 3});
    // Output 1 of a node named "a" would be "a:1", which here is another tensor.
    model.node("Split", {x}, {"a", "b\"é", "a:2"}, {{"axis", int64_t{1}}});
    model.node("Neg", {"a"}, {"a:1"}).set_name("in put:0");
    model.initializer("w", {2}, {8, 9});
    for (const char* name : {"a", "b\"é", "a:2", "a:1", "w", "in put:0"}) model.output(name);
    const named_memories results = run(model.load(), {{x, tensor(f32({2, 3}), floats{1, 2, 3, 4, 5, 6})}});
    const std::map<std::string, floats> expected{{"a", {1, 4}},     {"b\"é", {2, 5}}, {"a:2", {3, 6}},
                                                 {"a:1", {-1, -4}}, {"w", {8, 9}},    {x, {1, 2, 3, 4, 5, 6}}};
    REQUIRE(results.size() == expected.size());
    for (const auto& [name, values] : expected) CHECK(results.at(name).read<float>() == values);
}

TEST_CASE("errors name the model's own node") {
    model_builder model;
    model.node("Add", {model.input("x", {2, 3}), model.constant({4}, {1, 2, 3, 4})}, {"y"}).set_name("/block.0/Add");
    model.output("y");
    CHECK(check_fails([&] { program(shared_engine(), model.load()); }, {}).node() == "/block.0/Add");
}

TEST_CASE("any text names a dimension, and unknown ones are independent") {
    model_builder model;
    model.input("x", {"batch size", "batch_size", "past + 1", "2d"});
    model.input("y:0", {"batch size", -1, "?", "?"});
    model.output("x");
    const std::vector<input_info> inputs = program(shared_engine(), model.load()).inputs();
    CHECK(to_string(inputs.at(0).layout.shape) == "[batch_size_2, batch_size, past_1, _2d]");
    CHECK(to_string(inputs.at(1).layout.shape) == "[batch_size_2, y_0_1, y_0_2, y_0_3]");
}

TEST_CASE("an initializer that is also an input is a constant") {
    model_builder model;
    model.initializer(model.input("w", {3}), {3}, {1, 2, 3});
    model.output(model.op("Add", {model.input("x", {3}), "w"}));
    CHECK(run_on(model.load(), {3}, {10, 20, 30}) == floats{11, 22, 33});
}

TEST_CASE("tensors are read from each of ONNX's fields") {
    model_builder model;
    const auto add = [&](const std::string& name, int type) -> schema::TensorProto& {
        schema::TensorProto& added = model.initializer(name, {2}, {});
        added.clear_raw_data();
        added.set_data_type(type);
        model.output(name);
        return added;
    };
    const auto fill = [](auto* field, auto first, auto second) {
        field->Add(first);
        field->Add(second);
    };
    fill(add("f32", schema::TensorProto::FLOAT).mutable_float_data(), 1.5F, -2.F);
    fill(add("f16", schema::TensorProto::FLOAT16).mutable_int32_data(), 0x3c00, 0xc000);
    fill(add("i8", schema::TensorProto::INT8).mutable_int32_data(), -128, 127);
    fill(add("i32", schema::TensorProto::INT32).mutable_int32_data(), -70000, 5);
    fill(add("i64", schema::TensorProto::INT64).mutable_int64_data(), int64_t{1} << 40, int64_t{-1});
    fill(add("bool", schema::TensorProto::BOOL).mutable_int32_data(), 1, 0);
    model.node("Constant", {}, {"list"}, {{"value_ints", integers{3, -4}}});
    model.output("list");
    std::map<std::string, blob> values;
    for (const any_primitive& item : model.load().nodes())
        values[std::get<primitive>(item).id] = unpack<data>(std::get<primitive>(item)).values;
    CHECK(values.at("f32") == blob::copy_of(floats{1.5, -2}));
    CHECK(values.at("f16") == blob::copy_of(std::vector{half(1), half(-2)}));
    CHECK(values.at("i8") == blob::copy_of(std::vector<int8_t>{-128, 127}));
    CHECK(values.at("i32") == blob::copy_of(ints{-70000, 5}));
    CHECK(values.at("i64") == blob::copy_of(integers{int64_t{1} << 40, -1}));
    CHECK(values.at("bool") == blob::copy_of(std::vector<uint8_t>{1, 0}));
    CHECK(values.at("list") == blob::copy_of(integers{3, -4}));
}

TEST_CASE("an input that is left out in the middle keeps the others in place") {
    model_builder model;
    model.output(model.op("Clip", {model.input("x", {3}), "", model.scalar(2), ""}));
    CHECK(run_on(model.load(), {3}, {-5, 1, 5}) == floats{-5, 1, 2});
}

TEST_CASE("an imported model survives being written as JSON") {
    model_builder model;
    model.output(
        model.op("LeakyRelu", {model.op("Add", {model.input("x", {"N"}), model.scalar(1)})}, {{"alpha", 0.25}}));
    CHECK(run_on(topology::from_json(model.load().to_json()), {2}, {-5, 1}) == floats{-1, 2});
}

TEST_CASE("one message lists every operator that is missing, except where nothing needs it") {
    model_builder model;
    const std::string first = model.op("my::Warp", {model.op("Det", {model.input("x", {3})})});
    model.op("Unused", {first});
    model.output(model.op("my::Warp", {first}));
    const error failure = check_fails(
        [&] { model.load(); }, {"Det at the node \"t0\"", "my::Warp at the node \"t1\" and 1 more", "--bindings"},
        status::unsupported);
    CHECK(std::string(failure.what()).find("Unused") == std::string::npos);
}

TEST_CASE("a model that is wrong is refused with the cause") {
    model_builder model;
    model.input("x", {3});
    model.output("y");
    SECTION("no source") {
        model.node("Add", {"x", "lost"}, {"y"});
        model.check_refused({"node \"y\"", "\"lost\" is no input"});
    }
    SECTION("two sources") {
        model.node("Neg", {"x"}, {"y"});
        model.node("Abs", {"x"}, {"y"});
        model.check_refused({"\"y\" has two sources"});
    }
    SECTION("a cycle") {
        model.node("Add", {"x", "z"}, {"y"});
        model.node("Erf", {"y"}, {"z"});
        check_fails([&] { program(shared_engine(), model.load()); }, {"cycle"});
    }
    SECTION("too few values") {
        model.node("Add", {"x", model.constant({3}, {1, 2})}, {"y"});
        model.check_refused({"\"w0\"", "12 bytes", "has 8"}, {}, status::unsupported);
    }
    SECTION("a type that the engine lacks") {
        model.initializer("y", {1}, {0, 0}).set_data_type(schema::TensorProto::COMPLEX64);
        model.check_refused({"\"y\"", "COMPLEX64"}, {}, status::unsupported);
    }
    SECTION("an input of unknown rank") {
        model.graph().mutable_input(0)->mutable_type()->mutable_tensor_type()->clear_shape();
        model.check_refused({"\"x\" has no shape"}, {}, status::unsupported);
    }
    SECTION("a Split whose last output is left out") {
        model.node("Split", {"x"}, {"y", ""});
        model.check_refused({"must name its last output"});
    }
    SECTION("an attribute that would pass for the importer's") {
        model.node("Neg", {"x"}, {"y"}, {{"opset", int64_t{9}}});
        model.check_refused({"no attribute \"opset\""});
    }
}

TEST_CASE("a file that is no model is refused with the cause") {
    const scratch_folder folder;
    const std::string whole = with_external_data({}).bytes();
    for (const auto& [content, cause] :
         std::map<std::string, std::string>{{"", "empty"},
                                            {whole.substr(0, whole.size() / 2), "cut short"},
                                            {"<!DOCTYPE html><html>", "not an ONNX model"},
                                            {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
                                            {"PK\3\4", "zip archive"}}) {
        check_fails([&, &text = content] { topology::load(folder.write("m.ONNX", text)); }, {"m.ONNX", cause});
    }
    check_fails([&] { load_onnx(folder.path("none.onnx")); }, {"none.onnx", "No such file"}, status::file_error);
    check_fails([&] { load_onnx(folder.path()); }, {"Is a directory"}, status::file_error);
}

TEST_CASE("external data comes from the model's folder alone") {
    const scratch_folder folder;
    const std::string values(blob::copy_of(floats{9, 1, 2, 3}).text());
    folder.write("model/data/w.bin", values);
    const std::string outside = folder.write("model-2/w.bin", values);
    fs::create_symlink(outside, folder.path("model/link.bin"));
    const auto load = [&](const std::map<std::string, std::string>& entries) {
        return topology::load(folder.write("model/m.onnx", with_external_data(entries).bytes()));
    };
    const std::map<std::string, std::string> good{{"location", "data/w.bin"}, {"offset", "4"}, {"length", "12"}};
    CHECK(run_on(load(good), {3}, {10, 20, 30}) == floats{11, 22, 33});
    for (const std::string& location : {outside, std::string("../model-2/w.bin"), std::string("link.bin")})
        check_fails([&] { load({{"location", location}}); }, {"outside the model's folder"}, status::unsupported);
    check_fails([&] { load({{"location", "w.bin"}}); }, {"w.bin", "No such file"}, status::unsupported);
    check_fails([&] { load({{"location", "data/w.bin"}, {"offset", "8"}}); }, {"only 16 bytes"}, status::unsupported);
    check_fails([&] { load({{"location", "data/w.bin"}, {"length", "16"}}); }, {"12 bytes"}, status::unsupported);

    with_external_data(good).check_refused({"base_dir"}, {}, status::unsupported);
    CHECK(run_on(with_external_data(good).load({.base_dir = folder.path("model/")}), {3}, {0, 0, 0}) ==
          floats{1, 2, 3});

    // A download cache links both files into one folder of blobs.
    fs::create_directory(folder.path("snapshot"));
    fs::create_symlink(folder.write("blobs/1", with_external_data({{"location", "w"}}).bytes()),
                       folder.path("snapshot/m.onnx"));
    fs::create_symlink(folder.write("blobs/2", values), folder.path("snapshot/w"));
    CHECK(run_on(topology::load(folder.path("snapshot/m.onnx")), {3}, {0, 0, 0}) == floats{9, 1, 2});
}

TEST_CASE("functions are inlined, with their attributes, defaults and overloads") {
    model_builder model;
    auto& leaky = add_function(model, "F", {"a"}, {"b"});
    set_attribute(*leaky.add_attribute_proto(), "slope", 0.5);
    set_node(*leaky.add_node(), "LeakyRelu", {"a"}, {"b"}, {{"alpha", "@slope"}});
    auto& scaled = add_function(model, "F", {"a"}, {"b"});
    scaled.set_overload("scaled");
    scaled.add_attribute("by");
    set_node(*scaled.add_node(), "Constant", {}, {"x"}, {{"value_float", "@by"}});
    set_node(*scaled.add_node(), "my::F", {"a"}, {"inner"}, {{"slope", "@by"}});
    set_node(*scaled.add_node(), "Mul", {"inner", "x"}, {"b"});
    auto& optional = add_function(model, "G", {"a", "low", "high"}, {"clipped", "a"});
    set_node(*optional.add_node(), "Clip", {"a", "low", "high"}, {"clipped"});

    model.input("x", {2});
    model.node("my::F", {"x"}, {"default"});
    model.node("my::F", {"x"}, {"given"}, {{"slope", 0.25}});
    model.node("my::F", {"x"}, {"overload"}, {{"by", 3.0}}).set_overload("scaled");
    model.node("my::G", {"x", "", model.scalar(1)}, {"clipped", "same"});
    const std::map<std::string, floats> expected{
        {"default", {-4, 2}}, {"given", {-2, 2}}, {"overload", {-72, 6}}, {"clipped", {-8, 1}}, {"same", {-8, 2}}};
    for (const auto& item : expected) model.output(item.first);
    SECTION("as they are") {
        const named_memories results = run(model.load(), {{"x", tensor(f32({2}), floats{-8, 2})}});
        for (const auto& [name, values] : expected) CHECK(results.at(name).read<float>() == values);
    }
    SECTION("an attribute that the function lacks") {
        model.op("my::F", {"x"}, {{"slop", 1.0}});
        model.check_refused({"no attribute \"slop\"", "\"slope\""});
    }
    SECTION("a function declares the shape of a bound node's output") {
        auto& head = add_function(model, "H", {"a"}, {"b"});
        set_node(*head.add_node(), "my::First", {"a"}, {"inner"});
        set_node(*head.add_node(), "Neg", {"inner"}, {"b"});
        head.add_value_info()->set_name("inner");
        head.mutable_value_info(0)->mutable_type()->mutable_tensor_type()->mutable_shape()->add_dim()->set_dim_value(1);
        model.graph().clear_output();
        model.output(model.op("my::H", {"x"}));
        custom_gpu_primitive copy = kernel("", {}, unary("x[i]"), layout());
        copy.kernel_arguments = {arg::input(0), arg::output(0)};
        CHECK(run_on(model.load({.bindings = {{.op_type = "First", .implementation = copy}}}), {2}, {3, 4}) ==
              floats{-3});
    }
    SECTION("recursion") {
        set_node(*leaky.add_node(), "my::F", {"a"}, {"again"});
        model.check_refused({"my::F calls itself"});
    }
}

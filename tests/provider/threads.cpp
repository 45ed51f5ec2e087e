// The provider's lifetimes, for the sanitizers: concurrent runs, several sessions, and registering it again.
#include "disguising_layer.hpp"
#include "support.hpp"

#include <onnx_schema.pb.h>
#include <onnxruntime_cxx_api.h>

#include <cmath>
#include <future>
#include <set>

namespace {

namespace schema = clgraft::onnx_schema;

constexpr int64_t width = 5;
constexpr std::array<float, width> weights{0.5F, -2, 3, 0.25F, 1.5F};

void declare(schema::ValueInfoProto& target, const char* name) {
    target.set_name(name);
    auto& type = *target.mutable_type()->mutable_tensor_type();
    type.set_elem_type(schema::TensorProto::FLOAT);
    type.mutable_shape()->add_dim()->set_dim_param("N");
    type.mutable_shape()->add_dim()->set_dim_value(width);
}

/// y = w x + sin(x). With `is_split`, a Det of one element stands between the two, which stays with ONNX Runtime.
std::string model(bool is_split) {
    schema::ModelProto made;
    made.set_ir_version(8);
    made.add_opset_import()->set_version(12);
    schema::GraphProto& graph = *made.mutable_graph();
    graph.set_name("test");
    declare(*graph.add_input(), "x");
    declare(*graph.add_output(), "y");
    schema::TensorProto& held = *graph.add_initializer();
    held.set_name("w");
    held.set_data_type(schema::TensorProto::FLOAT);
    held.add_dims(width);
    held.mutable_float_data()->Add(weights.begin(), weights.end());
    const auto add = [&](const char* type, std::initializer_list<const char*> inputs, const char* output) {
        schema::NodeProto* node = graph.add_node();
        node->set_op_type(type);
        for (const char* name : inputs) node->add_input(name);
        node->add_output(output);
        return node;
    };
    add("Mul", {"x", "w"}, "scaled");
    if (is_split) {
        schema::AttributeProto& axes = *add("Unsqueeze", {"scaled"}, "matrices")->add_attribute();
        axes.set_name("axes");
        axes.set_type(schema::AttributeProto::INTS);
        for (const int64_t axis : {2, 3}) axes.add_ints(axis);
        add("Det", {"matrices"}, "same");
    }
    add("Sin", {"x"}, "wave");
    add("Add", {is_split ? "same" : "scaled", "wave"}, "y");
    return made.SerializeAsString();
}

Ort::Session make_session(Ort::Env& environment, Ort::ConstEpDevice device, bool is_split) {
    Ort::SessionOptions options;
    // The sanitizer cannot follow the runtime's own pool of threads.
    options.SetIntraOpNumThreads(1).SetLogSeverityLevel(ORT_LOGGING_LEVEL_ERROR);
    if (!is_split) options.AddConfigEntry("session.disable_cpu_ep_fallback", "1");
    options.AppendExecutionProvider_V2(environment, {device},
                                       std::unordered_map<std::string, std::string>{{"keep_small_groups", "1"}});
    const std::string bytes = model(is_split);
    return {environment, bytes.data(), bytes.size(), options};
}

/// How many values are wrong. Catch2's checks serve only the main thread.
int count_errors(Ort::Session& session, int64_t seed) {
    int errors = 0;
    for (int64_t turn = 0; turn < 12; ++turn) {
        const std::array shape{1 + (seed + turn) % 4, width};
        std::vector<float> x(static_cast<size_t>(shape[0] * width));
        for (size_t i = 0; i < x.size(); ++i) x[i] = std::cos(static_cast<float>(i + 31 * seed + 7 * turn));
        const Ort::Value input = Ort::Value::CreateTensor(
            Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault), x.data(), x.size(), shape.data(), 2);
        const std::array names{"x", "y"};
        const std::vector<Ort::Value> y = session.Run(Ort::RunOptions(), names.data(), &input, 1, &names[1], 1);
        for (size_t i = 0; i < x.size(); ++i) {
            const float wanted = weights.at(i % width) * x[i] + std::sin(x[i]);
            errors += std::abs(y[0].GetTensorData<float>()[i] - wanted) < 1e-5F ? 0 : 1;
        }
    }
    return errors;
}

void use_from_threads(Ort::Env& environment, Ort::ConstEpDevice device) {
    std::array shared{make_session(environment, device, false), make_session(environment, device, true)};
    std::vector<std::future<int>> results;
    for (int64_t seed = 0; seed < 6; ++seed) {
        results.push_back(std::async(std::launch::async, [&, seed] {
            if (seed < 4) return count_errors(shared.at(static_cast<size_t>(seed % 2)), seed);
            Ort::Session own = make_session(environment, device, seed % 2 != 0);
            return count_errors(own, seed);
        }));
    }
    for (std::future<int>& errors : results) CHECK(errors.get() == 0);
}

} // namespace

TEST_CASE("threads share sessions and make their own, on each device, before and after the library is unloaded") {
    // The provider has an allocator only for a device that is no CPU.
    const disguising_layer::as_gpu first_device;
    for (int round = 0; round < 2; ++round) {
        Ort::Env environment;
        environment.RegisterExecutionProviderLibrary("clgraft", CLGRAFT_PROVIDER_LIBRARY);
        std::set<std::string> types;
        for (const Ort::ConstEpDevice& device : environment.GetEpDevices()) {
            if (std::string(device.EpName()) != "ClgraftExecutionProvider") continue;
            use_from_threads(environment, device);
            types.insert(device.EpMetadata().GetValue("type"));
        }
        CHECK(types == std::set<std::string>{"cpu", "gpu"});
        environment.UnregisterExecutionProviderLibrary("clgraft");
    }
}

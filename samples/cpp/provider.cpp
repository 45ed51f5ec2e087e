// Usage: LIBRARY MODEL, where LIBRARY is the path of libclgraft_ep.so.
// Runs a model of one float input in ONNX Runtime, with clgraft as its execution provider. The input is all ones.
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <string>
#include <vector>

namespace {

/// The first GPU among the provider's devices, or else its first device.
Ort::ConstEpDevice choose_device(const Ort::Env& environment) {
    std::vector<Ort::ConstEpDevice> devices = environment.GetEpDevices();
    std::erase_if(devices, [](const auto& item) { return std::string(item.EpName()) != "ClgraftExecutionProvider"; });
    if (devices.empty()) throw std::runtime_error("there is no OpenCL device");
    const auto gpu = std::ranges::find_if(
        devices, [](const auto& item) { return std::string(item.EpMetadata().GetValue("type")) == "gpu"; });
    return gpu != devices.end() ? *gpu : devices.front();
}

} // namespace

int main(int argc, char** argv) try {
    if (argc != 3) throw std::runtime_error("usage: LIBRARY MODEL");
    Ort::Env environment;
    Ort::SessionOptions options;

    environment.RegisterExecutionProviderLibrary("clgraft", argv[1]);
    const Ort::ConstEpDevice device = choose_device(environment);
    options.AppendExecutionProvider_V2(environment, {device}, Ort::KeyValuePairs());

    Ort::Session session(environment, argv[2], options);
    std::vector<int64_t> shape = session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();
    std::ranges::replace(shape, -1, 1);
    Ort::Value input = Ort::Value::CreateTensor<float>(Ort::AllocatorWithDefaultOptions(), shape.data(), shape.size());
    std::fill_n(input.GetTensorMutableData<float>(), input.GetTensorTypeAndShapeInfo().GetElementCount(), 1.0F);
    const std::string input_name = session.GetInputNames().at(0);
    const std::string output_name = session.GetOutputNames().at(0);
    const char* const inputs = input_name.c_str();
    const char* const outputs = output_name.c_str();
    const std::vector<Ort::Value> results = session.Run(Ort::RunOptions(), &inputs, &input, 1, &outputs, 1);

    std::printf("on %s\n%s starts with", device.EpMetadata().GetValue("name"), outputs);
    const size_t count = results[0].GetTensorTypeAndShapeInfo().GetElementCount();
    for (size_t i = 0; i < std::min<size_t>(count, 5); ++i) std::printf(" %.4f", results[0].GetTensorData<float>()[i]);
    std::printf("\n");
} catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
}

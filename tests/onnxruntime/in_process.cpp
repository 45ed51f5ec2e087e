// Usage: MODEL default|allowed|own_domain VALUE...
// Runs a model from the float vector x to y, with the operators registered through the C++ header, and prints y.
#include <clgraft/onnxruntime.hpp>

#include <iostream>
#include <vector>

namespace {

// Made before main, so they are destroyed after everything that the drivers set up.
Ort::Env environment;
Ort::CustomOpDomain own_domain("custom.ops");
Ort::Session session(nullptr);

Ort::SessionOptions make_options(const std::string& mode) {
    Ort::SessionOptions options;
    if (mode == "allowed") {
        options.Add(clgraft::ort::GetCustomOpDomain({.allow_embedded_kernels = true}));
    } else if (mode == "own_domain") {
        clgraft::ort::RegisterCustomOps(own_domain);
        options.Add(own_domain);
    } else {
        options.Add(clgraft::ort::GetCustomOpDomain());
    }
    return options;
}

} // namespace

int main(int argc, char** argv) try {
    if (argc < 3) return 2;
    session = Ort::Session(environment, argv[1], make_options(argv[2]));
    std::vector<float> values;
    for (int i = 3; i < argc; ++i) values.push_back(std::stof(argv[i]));
    const int64_t count = argc - 3;
    const Ort::Value x = Ort::Value::CreateTensor(Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault),
                                                  values.data(), values.size(), &count, 1);
    const char* input = "x";
    const char* output = "y";
    const std::vector<Ort::Value> results = session.Run(Ort::RunOptions(), &input, &x, 1, &output, 1);
    std::cout.precision(9);
    for (int64_t i = 0; i < count; ++i) std::cout << results[0].GetTensorData<float>()[i] << '\n';
} catch (const Ort::Exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
}

// Built-in primitives against CLBlast, cuBLAS and PyTorch. Each ratio is our speed as a share of the peer's. A CPU gets
// smaller sizes; scripts/bench is the thorough comparison there.
#include "native.hpp"

#include <fmt/format.h>

namespace {

using namespace clgraft;

/// A graph from the input "x", built layer by layer. Weights are small constants, which cost what any others do.
class layers {
public:
    explicit layers(const expr_list& shape) : input_(data_type::f32, shape) { graph_.add(input_layout("x", input_)); }

    template <class Primitive>
    std::string add(Primitive node, std::vector<std::string> inputs) {
        node.id = fmt::format("n{}", ++count_);
        node.input = std::move(inputs);
        graph_.add(node);
        multiplies_ = multiplies_ || std::is_same_v<Primitive, gemm> || std::is_same_v<Primitive, fully_connected>;
        return node.id;
    }

    std::string weights(const expr_list& shape) {
        const layout described(data_type::f32, shape);
        std::vector<float> values(static_cast<size_t>(described.count()));
        // The engine would share equal constants.
        for (size_t i = 0; i < values.size(); ++i)
            values[i] = static_cast<float>((i * 7 + count_) % 1009) * 2e-5F - 0.01F;
        return add(data({}, described, blob::copy_of(values)), {});
    }

    std::string convolve(const std::string& x, int64_t channels, int64_t filters, int64_t size, int64_t stride = 1) {
        convolution node;
        node.strides = {stride, stride};
        node.pads_begin = node.pads_end = {size / 2, size / 2};
        return add(node, {x, weights({filters, channels, size, size}), weights({filters})});
    }

    std::string relu(const std::string& x) { return add(activation({}, {}, "relu"), {x}); }

    bench::side side(const engine& device) const {
        program_options options;
        if (multiplies_) options.choices = {"gemm=own"};
        network net(device, graph_, options);
        net.set_input_data("x", bench::random_tensor(device, input_));
        return bench::network_side("clgraft", device, net);
    }

private:
    layout input_;
    topology graph_;
    size_t count_ = 0;
    bool multiplies_ = false;
};

layers resnet50(int64_t batch) {
    layers net({batch, 3, 224, 224});
    pooling pool;
    pool.size = {3, 3};
    pool.strides = {2, 2};
    pool.pads_begin = pool.pads_end = {1, 1};
    std::string x = net.add(pool, {net.relu(net.convolve("x", 3, 64, 7, 2))});
    int64_t channels = 64;
    for (const auto& [width, count] : std::map<int64_t, int>{{64, 3}, {128, 4}, {256, 6}, {512, 3}}) {
        for (int index = 0; index < count; ++index, channels = 4 * width) {
            const int64_t stride = index == 0 && width > 64 ? 2 : 1;
            std::string y = net.relu(net.convolve(x, channels, width, 1));
            y = net.convolve(net.relu(net.convolve(y, width, width, 3, stride)), width, 4 * width, 1);
            if (index == 0) x = net.convolve(x, channels, 4 * width, 1, stride);
            x = net.relu(net.add(elementwise({}, {}, "x0 + x1"), {y, x}));
        }
    }
    reduction mean;
    mean.mode = "mean";
    mean.axes = {2, 3};
    net.add(fully_connected(), {net.add(mean, {x}), net.weights({1000, channels}), net.weights({1000})});
    return net;
}

layers one_product(int64_t size) {
    layers net({size, size});
    net.add(gemm(), {"x", net.weights({size, size})});
    return net;
}

layers one_convolution(int64_t batch) {
    layers net({batch, 128, 28, 28});
    net.convolve("x", 128, 128, 3);
    return net;
}

template <class Primitive>
layers over_rows(int64_t rows) {
    Primitive node;
    if constexpr (std::is_same_v<Primitive, reduction>) node.axes = {-1};
    layers net({rows, 1024});
    net.add(node, {"x"});
    return net;
}

bool add_against_pytorch(const std::string& work, layers (*make)(int64_t), int64_t on_cpu, int64_t on_gpu) {
    return bench::add(work + "_against_pytorch", 15, [=](benchmark::State& state) {
        const engine device = bench::open_engine();
        const int64_t size = device.device().type == device_type::cpu ? on_cpu : on_gpu;
        const bench::side ours = make(size).side(device);
        ours.measure();
        try {
            bench::compare(state, bench::pytorch(device, work, size), ours);
        } catch (const std::runtime_error& failure) {
            throw std::runtime_error(fmt::format("{}; ours takes {:.3f} ms", failure.what(), ours.measure()));
        }
    });
}

/// Both operands vary, and the two sides' results are compared.
void gemm_against_library(benchmark::State& state, backend kind) {
    const engine device = bench::open_engine(kind);
    const int64_t size = device.device().type == device_type::cpu ? 1024 : 4096;
    const layout square(data_type::f32, {size, size});
    const memory a = bench::random_tensor(device, square);
    const memory b = bench::random_tensor(device, square, 2);
    const memory ours = memory::allocate(device, square);
    const memory theirs = memory::allocate(device, square);
    const auto side = [&](const std::string& option, const memory& product) {
        program_options options;
        options.choices = {"gemm=" + option};
        network net(device, {input_layout("a", square), input_layout("b", square), gemm("y", {"a", "b"})}, options);
        net.set_input_data("a", a);
        net.set_input_data("b", b);
        net.set_output_memory("y", product);
        return bench::network_side(option, device, net);
    };
    const bench::side peer =
        kind == backend::cuda ? bench::cublas_product(device, a, b, theirs) : side("clblast", theirs);
    const bench::side own = side("own", ours);
    peer.measure();
    own.measure();
    const std::vector<float> actual = ours.read<float>();
    const std::vector<float> expected = theirs.read<float>();
    const float limit = 1e-4F * *std::max_element(expected.begin(), expected.end());
    const auto agree = [&](float one, float other) { return std::abs(one - other) <= limit; };
    if (!std::equal(actual.begin(), actual.end(), expected.begin(), agree))
        throw std::runtime_error("the results differ");
    bench::compare(state, peer, own);
}

const bool built_ins_registered =
    bench::add("gemm_against_clblast", 15, [](auto& state) { gemm_against_library(state, backend::opencl); }) &&
    bench::add("cuda_gemm_against_cublas", 15, [](auto& state) { gemm_against_library(state, backend::cuda); }) &&
    add_against_pytorch("gemm", one_product, 1024, 4096) && add_against_pytorch("resnet50", resnet50, 1, 16) &&
    add_against_pytorch("convolution", one_convolution, 1, 16) &&
    add_against_pytorch("reduction", over_rows<reduction>, 4096, 65536) &&
    add_against_pytorch("softmax", over_rows<softmax>, 4096, 65536) &&
    add_against_pytorch("layer_norm", over_rows<layer_norm>, 4096, 65536) &&
    add_against_pytorch("permute", over_rows<permute>, 4096, 65536);

} // namespace

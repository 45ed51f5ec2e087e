// GELU on a CUDA device against the driver's own copy, and against PyTorch.
#include "native.hpp"

namespace {

using namespace clgraft;

struct gelu_case {
    engine device = bench::open_engine(backend::cuda);
    layout described{data_type::f32, {int64_t{1} << 28}};
    memory x = bench::random_tensor(device, described);
    memory y = memory::allocate(device, described);

    bench::side our_side() const {
        network net(device, {input_layout("x", described), gelu("y", "x")});
        net.set_input_data("x", x);
        net.set_output_memory("y", y);
        return bench::network_side("gelu", device, net);
    }
};

void against_memcpy(benchmark::State& state) {
    const gelu_case shared;
    bench::compare(state, bench::cuda_copy(shared.device, shared.x, shared.y), shared.our_side());
}

void against_pytorch(benchmark::State& state) {
    const gelu_case shared;
    bench::compare(state, bench::pytorch(shared.device, "gelu", shared.described.count()), shared.our_side());
}

const bool cuda_registered = bench::add("cuda_gelu_against_memcpy", 31, against_memcpy) &&
                             bench::add("cuda_gelu_against_pytorch", 31, against_pytorch);

} // namespace

#include "random_network.hpp"

#include "host_ops.hpp"

#include <random>

namespace test {
namespace {

using namespace clgraft;

// Adding to z shows whether its fill came at the right time. `rounds` makes some nodes much slower than others.
constexpr const char* mix_source = R"(
kernel void mix_in(global const int* a, global const int* b, global int* y, global int* z,
                   int a_count, int b_count, int count, int rounds) {
    int i = get_global_id(0);
    if (i >= count) return;
    uint value = (uint)a[(i + 1) % a_count] * 3u + (uint)b[i * 7 % b_count];
    for (int round = 0; round < rounds; ++round) value = (value ^ value >> 13) * 1664525u + 1u;
    y[i] = value;
    z[i] += value >> 3;
})";
constexpr int32_t z_fill = 5;

std::pair<ints, ints> mix(const ints& a, const ints& b, size_t count, int32_t rounds) {
    std::pair<ints, ints> result;
    for (size_t i = 0; i < count; ++i) {
        uint32_t value = static_cast<uint32_t>(a[(i + 1) % a.size()]) * 3 + static_cast<uint32_t>(b[i * 7 % b.size()]);
        for (int32_t round = 0; round < rounds; ++round) value = (value ^ value >> 13) * 1664525 + 1;
        result.first.push_back(static_cast<int32_t>(value));
        result.second.push_back(z_fill + static_cast<int32_t>(value >> 3));
    }
    return result;
}

void mix_on_host(const op_call& call) {
    const auto [y, z] = mix(read_input(call, 0), read_input(call, 1),
                            static_cast<size_t>(call.output_layouts()[0].count()), std::stoi(std::string(call.data())));
    write_output(call, 0, y);
    write_output(call, 1, z);
}

} // namespace

random_network::random_network(unsigned seed, const std::vector<std::string>& devices, unsigned host_percent)
    : table_(make_input(11, seed)) {
    std::mt19937 random(seed);
    const auto below = [&](size_t limit) { return static_cast<size_t>(random() % limit); };
    const size_t reach = 4 + below(20);
    const auto recent = [&] { return names_.size() - 1 - below(std::min(reach, names_.size())); };
    graph_.add(input_layout("x", i32({"N"})), data("table", i32({11}), table_));
    for (size_t left = 10 + below(25); left > 0; --left) {
        const node made{below(5) == 0 ? below(2) : recent(), recent(), below(3) * 19, below(4) == 0 ? 300 : 1};
        const std::string id = "n" + std::to_string(nodes_.size());
        const std::string count = "N + " + std::to_string(made.extra);
        const std::vector<std::string> inputs{names_[made.a], names_[made.b]};
        const std::string& device = devices[below(devices.size())];
        if (below(100) < host_percent) {
            custom_op op(id, inputs, "test.mix", {i32({count}), i32({count})},
                         blob::copy_of(std::to_string(made.rounds)), data_type::i32);
            op.device = device;
            graph_.add(op);
        } else {
            custom_gpu_primitive launch(id, inputs, {mix_source}, "mix_in",
                                        {arg::input(0), arg::input(1), arg::output(0), arg::output(1).filled(z_fill),
                                         arg::i32("count(0)"), arg::i32("count(1)"), arg::i32(count),
                                         arg::i32(made.rounds)},
                                        "", i32({count}), {"round_up(" + count + ", 16)"}, {16});
            launch.extra_output_layouts = {i32({count})};
            launch.device = device;
            graph_.add(launch);
        }
        nodes_.push_back(made);
        names_.insert(names_.end(), {id, id + ":1"});
        if (left <= 3 || below(6) == 0) outputs_.push_back(names_.size() - 1 - below(2));
    }
    std::vector<std::string> outputs;
    for (const size_t index : outputs_) outputs.push_back(names_[index]);
    graph_.set_outputs(outputs);
}

engine random_network::make_engine(const std::string& device) {
    engine made(engine_config{.device = device});
    made.register_op({"test.mix", mix_on_host});
    return made;
}

ints random_network::make_input(size_t count, unsigned seed) {
    std::mt19937 random(seed);
    ints values(count);
    for (int32_t& value : values) value = static_cast<int32_t>(random());
    return values;
}

random_network::results random_network::reference(const ints& x) const {
    std::vector<ints> tensors{x, table_};
    for (const node& item : nodes_) {
        const auto [y, z] = mix(tensors[item.a], tensors[item.b], x.size() + item.extra, item.rounds);
        tensors.insert(tensors.end(), {y, z});
    }
    results expected;
    for (const size_t index : outputs_) expected[names_[index]] = tensors[index];
    return expected;
}

} // namespace test

#include "device_trial.hpp"

#include "arrays.hpp"
#include "timing.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <numeric>
#include <random>

namespace cli {
namespace {

using namespace clgraft;

/// Fills `held` too.
blob random_elements(const case_input& wanted, size_t count, std::minstd_rand& random, std::vector<float>& held) {
    const bool is_whole = !is_floating(wanted.type);
    std::uniform_real_distribution<float> draw(static_cast<float>(wanted.low),
                                               static_cast<float>(wanted.high) + (is_whole ? 1.0F : 0.0F));
    return with_element_type(wanted.type, [&](auto zero) {
        using element = std::conditional_t<std::is_same_v<decltype(zero), bool>, uint8_t, decltype(zero)>;
        std::vector<element> elements(count);
        held.resize(count);
        for (size_t i = 0; i < count; ++i) {
            const double value = draw(random);
            elements[i] = static_cast<element>(is_whole ? std::min(std::floor(value), wanted.high) : value);
            held[i] = static_cast<float>(elements[i]);
        }
        return blob::copy_of(elements);
    });
}

std::vector<double> elements_of(const memory& source) {
    const blob bytes = source.read_bytes();
    return with_element_type(source.get_layout().data_type, [&](auto element) {
        std::vector<double> values(bytes.size() / sizeof element);
        for (size_t i = 0; i < values.size(); ++i) {
            std::copy_n(bytes.data() + i * sizeof element, sizeof element, reinterpret_cast<std::byte*>(&element));
            values[i] = static_cast<double>(element);
        }
        return values;
    });
}

} // namespace

device_trial::device_trial(const engine& owner, const device_case& described, kernel_style style)
    : case_(described), owner_(owner), style_(style) {
    std::minstd_rand random(static_cast<uint32_t>(described.name.size()));
    primitive node = described.node;
    node.id = "y";
    for (const case_input& wanted : described.inputs) {
        const std::string& id = node.input.emplace_back(fmt::format("x{}", node.input.size()));
        layout stored(wanted.type, wanted.shape);
        if (wanted.is_channels_last) stored.order = {0, 2, 3, 1};
        values_.push_back({wanted.shape, {}});
        const blob elements =
            random_elements(wanted, static_cast<size_t>(stored.count()), random, values_.back().values);
        input_bytes_ += elements.size();
        if (wanted.is_constant) {
            graph_.add(data(id, stored, elements));
        } else {
            graph_.add(input_layout(id, stored));
            inputs_.emplace(id, memory::allocate(owner, stored))
                .first->second.write_bytes(elements.data(), elements.size());
        }
    }
    // In the order that the next layer would take, so that no transposing is timed.
    if (described.inputs.front().is_channels_last) {
        node.id = "layer";
        layout kept;
        kept.order = {0, 2, 3, 1};
        graph_.add(reorder("y", node.id, kept));
    }
    graph_.add(node);
    graph_.set_outputs({"y"});
}

network device_trial::make_network(const std::vector<std::string>& choices) const {
    network net(owner_, graph_, {.kernel_style = style_, .choices = choices});
    for (const auto& [id, input] : inputs_) net.set_input_data(id, input);
    return net;
}

double device_trial::check(network& net) const {
    constexpr size_t samples = 256;
    const layout described = net.get_output_layout("y");
    const memory output = memory::allocate(owner_, described);
    output.write_bytes(std::string(described.bytes(), '\xff').data(), described.bytes());
    net.set_output_memory("y", output);
    net.enqueue().wait();

    const std::vector<double> actual = elements_of(output);
    std::minstd_rand random(static_cast<uint32_t>(actual.size()));
    const auto unwritten = std::ranges::find_if_not(actual, [](double value) { return std::isfinite(value); });
    std::map<size_t, double> expected{{0, 0}, {std::min<size_t>(unwritten - actual.begin(), actual.size() - 1), 0}};
    for (size_t i = 0; i < samples; ++i) expected[random() % actual.size()] = 0;
    double squares = 0;
    for (auto& [index, value] : expected) {
        value = case_.reference(values_, place_at(index, described.dims()));
        squares += value * value;
    }
    const double typical = std::sqrt(squares / static_cast<double>(expected.size()));
    const double allowed = !is_floating(described.data_type) ? 0 : is_narrow_float(described.data_type) ? 1e-3 : 2e-5;
    const bool is_as_on_cpu = style_ != kernel_style::gpu && owner_.device().type == device_type::cpu;
    const auto breaks_promise = [&, promise = case_.promise](double found, double value) {
        return promise && (is_as_on_cpu || !promise->is_for_cpu_alone) &&
               std::abs(found - value) > promise->absolute + promise->relative * std::abs(value);
    };
    double largest = 0;
    for (const auto& [index, value] : expected) {
        const double share = std::abs(actual[index] - value) / (std::abs(value) + typical);
        if (std::isnan(share) || share > allowed || breaks_promise(actual[index], value))
            throw error(status::mismatch, fmt::format("the result at {} is {}, but should be {}",
                                                      place_at(index, described.dims()), actual[index], value));
        largest = std::max(largest, share);
    }
    return largest;
}

double device_trial::milliseconds(network& net) {
    const auto time = [&](int runs) {
        const auto start = std::chrono::steady_clock::now();
        for (int i = 1; i < runs; ++i) net.enqueue();
        net.enqueue().wait();
        return milliseconds_since(start) / runs;
    };
    return time(static_cast<int>(std::clamp(20 / time(1), 1.0, 200.0)));
}

std::string device_trial::speed(network& net, double milliseconds) const {
    const layout output = net.get_output_layout("y");
    const std::string bytes =
        fmt::format("{:.4g} GB/s", static_cast<double>(input_bytes_ + output.bytes()) / milliseconds / 1e6);
    if (case_.depth == 0) return bytes;
    return fmt::format("{:.4g} GFLOP/s, {}", 2 * static_cast<double>(output.count() * case_.depth) / milliseconds / 1e6,
                       bytes);
}

} // namespace cli

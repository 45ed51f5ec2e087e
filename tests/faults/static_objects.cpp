// A program that leaves its engine and network to exit(). Its argument says which, and how far they get.
#include <clgraft/clgraft.hpp>

#include <iostream>
#include <thread>

using namespace clgraft;

namespace {

network tripling(const engine& device) {
    network net(device, topology(input_layout("x", {data_type::f32, {2}}), elementwise("y", {"x"}, "3 * x0")));
    net.set_input_data("x", memory::from<float>(device, {data_type::f32, {2}}, {1, 2}));
    return net;
}

float last_result(network& net) { return net.execute().at("y").get_memory().read<float>().back(); }

std::optional<network> global;

void run_static_network() {
    static network net = tripling(engine());
    std::cout << last_result(net);
}

} // namespace

int main(int /*count*/, char** arguments) try {
    const std::string_view mode = arguments[1];
    if (mode == "global") std::cout << last_result(global.emplace(tripling(engine())));
    if (mode == "static") run_static_network();
    if (mode == "on a thread") {
        std::thread([] {
            run_static_network();
            std::exit(0);
        }).join();
    }
    if (mode == "never run") {
        static const engine device;
        std::cout << 3 * tripling(device).get_output_layout("y").count();
    }
} catch (const std::exception& failure) {
    std::cerr << failure.what();
    return 1;
}

// What the public API cannot bring about: an entry that only the driver rejects, and a driver that builds in parallel.
#include "compile/kernel_cache.hpp"
#include "backends/devices.hpp"
#include "support.hpp"

#include <condition_variable>
#include <thread>

using namespace clgraft;
using namespace test;

namespace {

core::kernel_source source_of(const std::string& expression, const driver::device_facts& device) {
    core::source_library library;
    return core::make_kernel_source({kernel("y", {"x"}, unary(expression), f32({1}))}, "y", device, library);
}

struct empty_module final : driver::module {
    std::unique_ptr<driver::kernel> create_kernel(const std::string& /*entry_point*/) override { return nullptr; }
    std::string binary() override { return {}; }
};

/// Its builds end only once two are under way, or the wait gives up.
struct meeting_device final : driver::device {
    std::mutex mutex;
    std::condition_variable arrival;
    int arrived = 0;
    int met = 0;

    std::shared_ptr<driver::module> build(const std::string& /*source*/, const std::string& /*options*/,
                                          const std::vector<std::string>& /*entry_points*/) override {
        std::unique_lock lock(mutex);
        ++arrived;
        arrival.notify_all();
        met += arrival.wait_for(lock, std::chrono::seconds(60), [&] { return arrived == 2; }) ? 1 : 0;
        return std::make_shared<empty_module>();
    }
    std::shared_ptr<driver::buffer> allocate(size_t /*bytes*/) override { return nullptr; }
    std::shared_ptr<driver::buffer> slice(const std::shared_ptr<driver::buffer>& /*whole*/, size_t /*offset*/,
                                          size_t /*bytes*/) override {
        return nullptr;
    }
    std::shared_ptr<driver::buffer> wrap_native(void* /*native*/, size_t /*bytes*/) override { return nullptr; }
    std::shared_ptr<driver::buffer> wrap_host(void* /*data*/, size_t /*bytes*/) override { return nullptr; }
    std::shared_ptr<driver::stream> open_stream(void* /*native*/, bool /*profiling*/) override { return nullptr; }
    std::shared_ptr<driver::event> wrap_event(void* /*native*/) override { return nullptr; }
    std::shared_ptr<driver::module> load(std::string_view /*binary*/, driver::signature_table /*kernels*/) override {
        return nullptr;
    }
};

} // namespace

TEST_CASE("an entry with a good checksum that the driver rejects is rebuilt") {
    const scratch_folder folder;
    const std::shared_ptr<driver::device> device = driver::open_device("opencl", nullptr, nullptr);
    const core::kernel_source source = source_of("x[i]", device->facts);
    core::cache_services services;
    services.disk.emplace(folder.path(), 0).store(source.key, {{}, {}, std::string(4096, 'x')});
    REQUIRE(services.disk->load(source.key));

    core::kernel_cache first(device, services);
    CHECK(first.get({source}).front().module->kernels.contains("k"));
    first.store();
    core::kernel_cache(device, services).get({source});
    CHECK(services.compiles == 1);
    CHECK(services.hits == 1);
}

TEST_CASE("another device or driver has another key") {
    const driver::device_facts base;
    for (std::string driver::device_facts::*field : std::initializer_list<std::string driver::device_facts::*>{
             &device_info::name, &device_info::platform, &device_info::driver_version,
             &driver::device_facts::compiler_identity}) {
        driver::device_facts other = base;
        other.*field = "other";
        CHECK(!(source_of("1", other).key == source_of("1", base).key));
    }
}

TEST_CASE("users' kernels are built apart, and at once where the driver gains from it") {
    if (std::thread::hardware_concurrency() < 2) return skip("it needs two cores");
    const auto device = std::make_shared<meeting_device>();
    core::cache_services services;
    core::kernel_cache(device, services).get({source_of("1", device->facts), source_of("2", device->facts)});
    CHECK(device->met == 2);
}

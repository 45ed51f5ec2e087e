#include "backends/devices.hpp"

#include "backends/cuda/cuda.hpp"
#include "backends/opencl/opencl.hpp"
#include "ir/errors.hpp"
#include "ir/text.hpp"

#include <optional>

namespace clgraft::driver {
namespace {

using device_list = std::vector<device_entry>;

void append(device_list& devices, device_list more) {
    for (device_entry& entry : more) {
        entry.facts.index = devices.size();
        devices.push_back(std::move(entry));
    }
}

std::string describe(const device_list& devices) {
    std::string text;
    for (const device_entry& entry : devices) {
        const device_facts& facts = entry.facts;
        text += fmt::format("\n  {}: {} ({}, {})", facts.index, facts.name, to_string(facts.type),
                            to_string(facts.backend));
        if (!entry.problem.empty()) text += ", which cannot be used: " + entry.problem;
    }
    return text;
}

template <class Test>
device_list filtered(device_list devices, Test keep) {
    std::erase_if(devices, [&](const device_entry& entry) { return !keep(entry.facts); });
    return devices;
}

/// Those that can be used; or all of them if none can, so that the error has one to explain.
device_list preferring_usable(device_list devices) {
    const auto has_problem = [](const device_entry& entry) { return !entry.problem.empty(); };
    if (!std::all_of(devices.begin(), devices.end(), has_problem)) std::erase_if(devices, has_problem);
    return devices;
}

std::optional<device_entry> match(const device_list& devices, const std::string& written) {
    const std::string spec = core::lower_case(std::string(core::trimmed(written)));
    if (devices.empty()) return {};
    if (spec.empty()) {
        const device_list usable = preferring_usable(devices);
        const device_list gpus = filtered(usable, [](const auto& facts) { return facts.type == device_type::gpu; });
        return gpus.empty() ? usable.front() : gpus.front();
    }

    const size_t colon = spec.find(':');
    const std::string group = spec.substr(0, colon);
    if (group == "cpu" || group == "gpu" || group == "accelerator" || group == "opencl" || group == "cuda") {
        const device_list members = filtered(devices, [&](const auto& facts) {
            return to_string(facts.type) == group || to_string(facts.backend) == group;
        });
        if (colon == std::string::npos && !members.empty()) return preferring_usable(members).front();
        for (size_t i = 0; i < members.size(); ++i) {
            if (spec.substr(colon + 1) == std::to_string(i)) return members[i];
        }
        return {};
    }

    // A short number is an index alone: "1" must not select an H100. A longer one, like 4090, is part of a name.
    const bool is_index = core::is_whole_number(spec) && spec.size() <= 2;
    device_list named = filtered(devices, [&](const device_facts& facts) {
        if (is_index) return facts.index == std::stoul(spec);
        return core::lower_case(facts.name + '\n' + facts.platform).find(spec) != std::string::npos;
    });
    if (named.empty()) return {};
    const device_list exact = filtered(named, [&](const auto& facts) { return core::lower_case(facts.name) == spec; });
    if (!exact.empty()) return preferring_usable(exact).front();
    named = preferring_usable(std::move(named));
    if (std::any_of(named.begin(), named.end(),
                    [&](const auto& other) { return other.facts.name != named[0].facts.name; })) {
        core::refuse("\"{}\" matches several devices; give an index or more of the name:{}", written, describe(named));
    }
    return named.front();
}

bool names_cuda(const std::string& spec) {
    return core::lower_case(std::string(core::trimmed(spec.substr(0, spec.find(':'))))) == "cuda";
}

device_entry require_match(const device_list& devices, const std::string& spec) {
    std::optional<device_entry> found = match(devices, spec);
    if (!found) core::fail(status::no_device, "no device matches \"{}\"; the devices are:{}", spec, describe(devices));
    if (!found->problem.empty()) {
        core::fail(status::no_device, "{} cannot be used: {}. The devices are:{}", found->facts.name, found->problem,
                   describe(devices));
    }
    return std::move(*found);
}

} // namespace

device_list list_devices() {
    device_list devices;
    append(devices, opencl::list_devices());
    append(devices, cuda::list_devices());
    if (devices.empty())
        core::fail(status::no_device, "{}\nAlso, {}", opencl::explain_absence(), cuda::explain_absence());
    return devices;
}

device_entry find_device(const std::string& spec) {
    if (auto target = cuda::planning_target(core::lower_case(std::string(core::trimmed(spec)))))
        return std::move(*target);
    // The other backends are slow to start, so they are asked only if OpenCL has no match.
    device_list devices;
    append(devices, opencl::list_devices());
    if (auto found = match(devices, spec); found && found->problem.empty()) return std::move(*found);
    if (names_cuda(spec) && cuda::list_devices().empty()) {
        core::fail(status::no_device, "no device matches \"{}\": there is {}{}{}", spec, cuda::explain_absence(),
                   devices.empty() ? "" : ". The devices are:", describe(devices));
    }
    return require_match(list_devices(), spec);
}

std::shared_ptr<device> open_device(const std::string& spec, void* native_context, void* native_queue) {
    if (native_context != nullptr && names_cuda(spec))
        core::refuse("native_context is for OpenCL alone: on CUDA the engine uses the device's primary context");
    const bool is_cuda = native_context == nullptr && native_queue != nullptr && !spec.empty() &&
                         find_device(spec).facts.backend == backend::cuda;
    const bool adopts = (native_context != nullptr || native_queue != nullptr) && !is_cuda;
    const device_entry entry =
        adopts ? require_match(opencl::context_devices(native_context, native_queue), spec) : find_device(spec);
    std::shared_ptr<device> opened = entry.open();
    opened->facts = entry.facts;
    return opened;
}

} // namespace clgraft::driver

// What libclgraft_ep exports: a factory that lists the OpenCL devices, and makes a provider for each session.
#include "provider.hpp"

namespace clgraft::ort {
namespace {

constexpr const char* index_key = "index";

/// The PCI vendor, as far as the names tell it. Zero otherwise.
uint32_t vendor_of(const device_info& device) {
    const std::string names = device.name + " " + device.platform;
    for (const auto& [word, id] : {std::pair("NVIDIA", 0x10DEU), {"AMD", 0x1002U}, {"Intel", 0x8086U}}) {
        if (names.find(word) != std::string::npos) return id;
    }
    return 0;
}

/// It lasts as long as the process, so a session or a tensor may outlive the library's registration.
class factory : public OrtEpFactory {
public:
    factory(const ort_api& api, abilities runtime) : OrtEpFactory{}, api_(api), runtime_(runtime) {
        ort_version_supported = provider_api_version;
        GetName = [](const OrtEpFactory*) noexcept { return provider_name.data(); };
        GetVendor = [](const OrtEpFactory*) noexcept { return "clgraft"; };
        GetVendorId = [](const OrtEpFactory*) noexcept { return memory_vendor_id; };
        GetVersion = [](const OrtEpFactory*) noexcept { return clgraft_version(); };
        GetSupportedDevices = [](OrtEpFactory* self, const OrtHardwareDevice* const* hardware, size_t hardware_count,
                                 OrtEpDevice** devices, size_t room, size_t* count) noexcept {
            return guard(self, [&](factory& own) { *count = own.list({hardware, hardware_count}, {devices, room}); });
        };
        CreateEp = [](OrtEpFactory* self, const OrtHardwareDevice* const* /*hardware*/,
                      const OrtKeyValuePairs* const* metadata, size_t count, const OrtSessionOptions* session,
                      const OrtLogger* logger, OrtEp** made) noexcept {
            return guard(self, [&](factory& own) { *made = own.create({metadata, count}, session, logger); });
        };
        ReleaseEp = [](OrtEpFactory*, OrtEp* made) noexcept { delete static_cast<provider*>(made); };
        offer_memory();
        offer_operators();
    }

    /// Of the runtime's environment, while the library is being registered.
    const OrtLogger* logger = nullptr;

private:
    template <class Action>
    static OrtStatus* guard(OrtEpFactory* self, Action action) noexcept {
        auto& own = *static_cast<factory*>(self);
        return own.api_.guard([&] { action(own); });
    }

    void offer_memory() {
        CreateAllocator = [](OrtEpFactory* self, const OrtMemoryInfo* info, const OrtKeyValuePairs* /*options*/,
                             OrtAllocator** made) noexcept {
            return guard(self, [&](const factory& own) {
                const OrtEpApi& devices = *own.api_->GetEpApi();
                *made = info != nullptr ? device_memory::behind(own.api_, devices.MemoryInfo_GetMemoryDevice(info))
                                        : nullptr;
            });
        };
        ReleaseAllocator = [](OrtEpFactory*, OrtAllocator* made) noexcept {
            if (made != nullptr) static_cast<device_memory*>(made)->trim();
        };
        CreateDataTransfer = [](OrtEpFactory* self, OrtDataTransferImpl** made) noexcept {
            return guard(self, [&](const factory& own) { *made = make_data_transfer(own.api_); });
        };
        // Each group has ended when it returns.
        IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
        CreateSyncStreamForDevice = [](OrtEpFactory* self, const OrtMemoryDevice*, const OrtKeyValuePairs*,
                                       OrtSyncStreamImpl** made) noexcept {
            return guard(self, [&](const factory&) { *made = nullptr; });
        };
    }

    /// They are there for the types and shapes. The importer makes their kernels.
    void offer_operators() {
        GetNumCustomOpDomains = [](OrtEpFactory* self, size_t* count) noexcept {
            return guard(self, [&](const factory&) { *count = 1; });
        };
        GetCustomOpDomains = [](OrtEpFactory* self, OrtCustomOpDomain** domains, size_t count) noexcept {
            return guard(self, [&](const factory& own) {
                std::fill_n(domains, count, registration_for(own.api_, {}, {provider_name}).domain);
            });
        };
    }

    /// A CPU works in ONNX Runtime's own tensors.
    device_memory* memory_of(const device_info& device) const {
        return device.type != device_type::cpu ? &device_memory::of(api_, device.index) : nullptr;
    }

    /// A device must be attached to hardware that the runtime has found: a GPU of its vendor, or else the processor.
    const OrtHardwareDevice* attach(const device_info& device, std::vector<const OrtHardwareDevice*>& free) const {
        const auto gpu = std::ranges::find_if(free, [&](const OrtHardwareDevice* item) {
            return device.type == device_type::gpu && api_->HardwareDevice_Type(item) == OrtHardwareDeviceType_GPU &&
                   api_->HardwareDevice_VendorId(item) == vendor_of(device);
        });
        if (gpu != free.end()) {
            const OrtHardwareDevice* taken = *gpu;
            free.erase(gpu);
            return taken;
        }
        const auto cpu = std::ranges::find(free, OrtHardwareDeviceType_CPU, api_->HardwareDevice_Type);
        if (cpu == free.end()) refuse("ONNX Runtime lists no processor");
        return *cpu;
    }

    size_t list(std::span<const OrtHardwareDevice* const> hardware, std::span<OrtEpDevice*> listed) const {
        std::vector<device_info> devices;
        try {
            devices = list_devices();
        } catch (const error& failure) {
            // The application may still want to run, on other providers.
            log(api_, logger, ORT_LOGGING_LEVEL_WARNING, failure.what());
        }
        std::erase_if(devices, [](const device_info& item) { return item.backend != backend::opencl; });
        if (devices.size() > listed.size()) {
            log(api_, logger, ORT_LOGGING_LEVEL_WARNING,
                fmt::format("ONNX Runtime lists only {} of the {} OpenCL devices", listed.size(), devices.size()));
            devices.resize(listed.size());
        }
        std::vector<const OrtHardwareDevice*> free(hardware.begin(), hardware.end());
        for (size_t i = 0; i < devices.size(); ++i) listed[i] = describe(devices[i], attach(devices[i], free));
        return devices.size();
    }

    OrtEpDevice* describe(const device_info& device, const OrtHardwareDevice* hardware) const {
        OrtKeyValuePairs* pairs = nullptr;
        api_->CreateKeyValuePairs(&pairs);
        const auto metadata = api_.own(pairs, &OrtApi::ReleaseKeyValuePairs);
        const device_memory* tensors = memory_of(device);
        std::map<std::string, std::string> facts{{index_key, std::to_string(device.index)},
                                                 {"name", device.name},
                                                 {"type", to_string(device.type)},
                                                 {"platform", device.platform}};
        if (tensors != nullptr) facts["memory_vendor_id"] = std::to_string(memory_vendor_id);
        for (const auto& [key, value] : facts) api_->AddKeyValuePair(pairs, key.c_str(), value.c_str());
        const OrtEpApi& devices = *api_->GetEpApi();
        OrtEpDevice* made = nullptr;
        api_.check(devices.CreateEpDevice(const_cast<factory*>(this), hardware, pairs, nullptr, &made));
        if (tensors != nullptr) api_.check(devices.EpDevice_AddAllocatorInfo(made, tensors->info()));
        return made;
    }

    provider* create(std::span<const OrtKeyValuePairs* const> metadata, const OrtSessionOptions* session,
                     const OrtLogger* session_logger) const {
        provider_options options = read_provider_options(api_, session);
        const device_info given = list_devices().at(std::stoul(api_->GetKeyValue(metadata.front(), index_key)));
        const device_info chosen = options.device.empty() ? given : shared_engine::of(options.device).device();
        if (chosen.backend != backend::opencl)
            refuse("the provider needs an OpenCL device, but \"{}\" is a CUDA one", chosen.name);
        if (chosen.index != given.index && memory_of(given) != nullptr) {
            refuse("the provider was added for device {}, \"{}\", which then holds the tensors, but the option "
                   "\"device\" selects device {}. Add it for that device",
                   given.index, given.name, chosen.index);
        }
        shared_engine& owner = shared_engine::of(std::to_string(chosen.index), options.cache_dir, options.tuning_file);
        return new provider(api_, runtime_, session_logger, std::move(options), {&owner, memory_of(given)});
    }

    ort_api api_;
    abilities runtime_;
};

} // namespace
} // namespace clgraft::ort

using namespace clgraft::ort;

extern "C" CLGRAFT_API OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* base,
                                                    const OrtLogger* logger, OrtEpFactory** factories, size_t room,
                                                    size_t* count) {
    const OrtApi* table = base->GetApi(provider_api_version);
    const ort_api api(table != nullptr ? table : base->GetApi(1));
    return api.guard([&] {
        if (table == nullptr)
            refuse("the execution provider needs ONNX Runtime 1.24 or later, and this is {}", base->GetVersionString());
        if (room == 0) refuse("ONNX Runtime has no room for a factory");
        static std::mutex mutex;
        static auto& known = *new std::map<const OrtApi*, factory>;
        const std::lock_guard lock(mutex);
        factory& made = known.try_emplace(table, api, abilities::of(base->GetVersionString())).first->second;
        made.logger = logger;
        factories[0] = &made;
        *count = 1;
    });
}

extern "C" CLGRAFT_API OrtStatus* ReleaseEpFactory(OrtEpFactory* /*factory*/) { return nullptr; }

#include "disguising_layer.hpp"

#include <CL/cl_layer.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstring>
#include <mutex>

using disguising_layer::current;

namespace {

cl_icd_dispatch driver;
cl_icd_dispatch ours;

cl_int give(std::string_view bytes, size_t size, void* value, size_t* needed) {
    if (value != nullptr && size < bytes.size()) return CL_INVALID_VALUE;
    if (value != nullptr) bytes.copy(static_cast<char*>(value), bytes.size());
    if (needed != nullptr) *needed = bytes.size();
    return CL_SUCCESS;
}

template <auto Member, class Object>
cl_int answer_query(Object queried, cl_uint query, size_t size, void* value, size_t* needed) {
    static const auto* const first = queried;
    const auto found = current().answers.find(query);
    if (queried == first && found != current().answers.end()) return give(found->second, size, value, needed);
    return (driver.*Member)(queried, query, size, value, needed);
}

cl_int build_program(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
                     void (*notify)(cl_program, void*), void* user_data) {
    static std::mutex mutex;
    std::unique_lock lock(mutex);
    ++current().builds;
    current().last_options = options != nullptr ? options : "";
    const std::string extended = current().last_options + " " + current().options;
    lock.unlock();
    return driver.clBuildProgram(program, count, devices, extended.c_str(), notify, user_data);
}

} // namespace

disguising_layer::settings& disguising_layer::current() {
    static auto* const instance = new settings;
    return *instance;
}

[[gnu::visibility("default")]] cl_int clGetLayerInfo(cl_layer_info name, size_t size, void* value, size_t* needed) {
    const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
    return give({reinterpret_cast<const char*>(&version), sizeof version}, size, value, needed);
}

[[gnu::visibility("default")]] cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch* target, cl_uint* own_entries,
                                                  const cl_icd_dispatch** table) {
    *own_entries = std::min<cl_uint>(entries, sizeof driver / sizeof(void*));
    std::memcpy(&driver, target, *own_entries * sizeof(void*));
    ours = driver;
    ours.clGetDeviceInfo = answer_query<&cl_icd_dispatch::clGetDeviceInfo>;
    ours.clGetPlatformInfo = answer_query<&cl_icd_dispatch::clGetPlatformInfo>;
    ours.clBuildProgram = build_program;
    if (const char* text = std::getenv("CLGRAFT_DISGUISE")) {
        for (const nlohmann::json& answer : nlohmann::json::parse(text)) {
            const std::vector<unsigned char> bytes = answer.at(1);
            current().answers[answer.at(0)].assign(bytes.begin(), bytes.end());
        }
    }
    *table = &ours;
    current().is_active = true;
    return CL_SUCCESS;
}

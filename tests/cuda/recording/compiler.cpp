// Stands before NVRTC, to which this library is linked, and keeps the source with each cubin.
#include "image.hpp"

#include <dlfcn.h>
#include <nlohmann/json.hpp>

#include <mutex>

#pragma GCC visibility push(default)
#include <nvrtc.h>
#pragma GCC visibility pop

#define REAL(name) reinterpret_cast<decltype(&(name))>(dlsym(dlopen(REAL_NVRTC, RTLD_NOW), #name))

namespace recording {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(image, source, options, kernels, ptx, log)

std::string image::encode() const { return std::string(magic) + nlohmann::json(*this).dump(); }
image image::decode(const char* text) { return nlohmann::json::parse(text + magic.size()).get<image>(); }

} // namespace recording

namespace {

struct program_state {
    recording::image image;
    std::vector<std::string> names;
    std::string encoded;
};

program_state& state_of(nvrtcProgram program) {
    static std::mutex mutex;
    static std::map<nvrtcProgram, program_state> states;
    const std::lock_guard lock(mutex);
    return states[program];
}

template <class GetSize, class Get>
std::string read(nvrtcProgram program, GetSize get_size, Get get) {
    size_t size = 0;
    get_size(program, &size);
    std::string bytes(size, '\0');
    if (size != 0) get(program, bytes.data());
    return bytes;
}

} // namespace

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* name, int header_count,
                               const char* const* headers, const char* const* header_names) {
    const nvrtcResult result = REAL(nvrtcCreateProgram)(program, source, name, header_count, headers, header_names);
    state_of(*program) = {};
    state_of(*program).image.source = source;
    return result;
}

nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char* const expression) {
    if (*expression != '&') state_of(program).names.emplace_back(expression);
    return REAL(nvrtcAddNameExpression)(program, expression);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
    std::vector<const char*> extended(options, options + count);
    extended.push_back("--ptxas-options=-v");
    const nvrtcResult result = REAL(nvrtcCompileProgram)(program, count + 1, extended.data());
    if (result != NVRTC_SUCCESS) return result;

    program_state& state = state_of(program);
    state.image.options.assign(options, options + count);
    state.image.ptx = read(program, nvrtcGetPTXSize, nvrtcGetPTX).c_str();
    state.image.log = read(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog).c_str();
    for (const std::string& expression : state.names) {
        const char* symbol = nullptr;
        nvrtcGetLoweredName(program, expression.c_str(), &symbol);
        state.image.kernels[symbol] = expression;
    }
    const std::string cubin = read(program, REAL(nvrtcGetCUBINSize), REAL(nvrtcGetCUBIN));
    if (!cubin.empty()) state.encoded = state.image.encode();
    recording::note_compilation({cubin, state.image.ptx, state.image.log});
    return result;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
    *size = state_of(program).encoded.size();
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
    state_of(program).encoded.copy(cubin, std::string::npos);
    return NVRTC_SUCCESS;
}

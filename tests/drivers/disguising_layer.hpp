// A layer for the OpenCL loader, which $OPENCL_LAYERS puts between clgraft and the driver. It makes the first device
// pass for another. $CLGRAFT_DISGUISE may give the first answers, in JSON: pairs of a query and a list of bytes.
#pragma once

#include <CL/cl.h>

#include <map>
#include <string>

namespace disguising_layer {

struct settings {
    /// The bytes with which queries about the first device and its platform are answered.
    std::map<cl_uint, std::string> answers;
    /// Added to the options of every build.
    std::string options;
    /// Kept by the layer.
    std::string last_options;
    int builds = 0;
    bool is_active = false;
};

[[gnu::visibility("default")]] settings& current();

/// While it lives, the first device is a GPU called "Disguised", which does not offer correctly rounded division.
struct as_gpu {
    as_gpu() {
        answer(CL_DEVICE_TYPE, cl_device_type{CL_DEVICE_TYPE_GPU});
        answer(CL_DEVICE_SINGLE_FP_CONFIG, cl_device_fp_config{CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN});
        answer_text(CL_DEVICE_NAME, "Disguised");
    }
    as_gpu(const as_gpu&) = delete;
    as_gpu& operator=(const as_gpu&) = delete;
    ~as_gpu() {
        current().answers.clear();
        current().options.clear();
    }

    template <class Value>
    static void answer(cl_uint query, Value value) {
        current().answers[query].assign(reinterpret_cast<const char*>(&value), sizeof value);
    }
    static void answer_text(cl_uint query, const std::string& text) { current().answers[query] = text + '\0'; }
};

} // namespace disguising_layer

#include "onnx_file.hpp"

#include "console.hpp"
#include "flag_values.hpp"

#include <clgraft/onnx.hpp>

namespace cli {

using namespace clgraft;

bool is_onnx_file(const std::string& path) { return extension_of(path) == ".onnx"; }

topology load_onnx_file(const options& given) {
    onnx_options chosen{.binding_files = given.onnx.bindings,
                        .custom_layer_files = given.onnx.custom_layers,
                        .allow_embedded_kernels = given.onnx.allow_embedded_kernels,
                        .on_notice = [](void* /*user_data*/, const char* message) { notice(message); },
                        .rewrites = !given.onnx.no_rewrites,
                        .taps = given.taps,
                        .keep_originals = given.compares};
    for (const std::string& item : given.onnx.layer_outputs) {
        const size_t equals = item.find('=');
        if (equals == std::string::npos) refuse("--layer-output {}: expected NAME=[TYPE:]SIZES", item);
        if (!chosen.output_layouts.emplace(item.substr(0, equals), parse_shape(item.substr(equals + 1))).second)
            refuse("--layer-output names \"{}\" twice", item.substr(0, equals));
    }
    return load_onnx(given.model, chosen);
}

} // namespace cli

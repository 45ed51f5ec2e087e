#include "onnx_file.hpp"

#include "console.hpp"

#include <clgraft/onnx.hpp>

#include <filesystem>
#include <strings.h>

namespace cli {
namespace {

using namespace clgraft;

layout parse_shape(std::string text, const std::vector<std::string>& /*inputs*/) {
    const size_t colon = text.find(':');
    layout result(colon != std::string::npos ? parse_data_type(text.substr(0, colon)) : data_type::unset, {});
    text = text.substr(colon + 1) + ",";
    int depth = 0;
    for (size_t start = 0, at = 0; at < text.size(); ++at) {
        depth += (text[at] == '(' ? 1 : 0) - (text[at] == ')' ? 1 : 0);
        if (text[at] != ',' || depth != 0) continue;
        result.shape.emplace_back(text.substr(start, at - start));
        start = at + 1;
    }
    return result;
}

} // namespace

topology load_graph(const options& given) {
    if (strcasecmp(std::filesystem::path(given.model).extension().c_str(), ".onnx") != 0) {
        if (given.onnx != onnx_flags()) refuse("flags such as --bindings and --custom-layers are for an .onnx model");
        return topology::load(given.model);
    }
    onnx_options chosen{.binding_files = given.onnx.bindings,
                        .custom_layer_files = given.onnx.custom_layers,
                        .allow_embedded_kernels = given.onnx.allow_embedded_kernels,
                        .on_notice = [](void* /*user_data*/, const char* message) { notice(message); }};
    for (const std::string& item : given.onnx.layer_outputs) {
        const size_t equals = item.find('=');
        if (equals == std::string::npos) refuse("--layer-output {}: expected NAME=[TYPE:]SIZES", item);
        if (!chosen.output_layouts.emplace(item.substr(0, equals), parse_shape(item.substr(equals + 1), {})).second)
            refuse("--layer-output names \"{}\" twice", item.substr(0, equals));
    }
    return load_onnx(given.model, chosen);
}

} // namespace cli

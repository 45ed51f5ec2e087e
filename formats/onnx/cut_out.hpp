#pragma once

#include <clgraft/onnx.hpp>

#include <filesystem>

namespace clgraft::formats::onnx {

struct small_model {
    /// Those of an ONNX file.
    std::string bytes;
    std::vector<std::string> operators;
};

/// A group of the model's nodes as a model of its own, with the same names. `layouts` has those of the group's inputs
/// and outputs. A size that is neither a number nor a name is left open.
small_model cut_out(const std::filesystem::path& path, const onnx_group& ends,
                    const std::map<std::string, layout>& layouts);

} // namespace clgraft::formats::onnx
